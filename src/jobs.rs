//! Has an order fulfilled: by the server's worker if there is one that can, and otherwise here.

use std::{io, sync::Arc};

use anyhow::{Result, bail};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use setdress_cook::CookCache;
use setdress_model::{BlobHash, Level};
use setdress_render::{Camera, Request, Size, Viewpoint};
use setdress_sdk::{
    Remote,
    api::{Code, LogEntry, Task},
};
use setdress_worker::{self as worker, JobRequest, LevelWorker, ServerHistory};
use tokio::runtime::Handle;

use crate::{
    commands::Context,
    files,
    output::Progress,
    source::{Loaded, Source},
};

/// The arguments that choose a view.
#[derive(clap::Args)]
pub struct View {
    /// The picture's size [default: 1280x720, or 960x540 for a film]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// A camera of the level [default: its first, or else an overview]
    #[arg(long, value_name = "NAME", group = "viewpoint")]
    camera: Option<String>,
    /// Frame the whole level, even if it has cameras
    #[arg(long, group = "viewpoint")]
    overview: bool,
    /// Look from one point at another; a seventh number is the vertical field of view in degrees
    #[arg(long, value_name = "X,Y,Z,X,Y,Z", group = "viewpoint", allow_hyphen_values = true)]
    view: Option<Viewpoint>,
}

impl View {
    /// `base` with what was given.
    pub fn over(&self, base: Request) -> Request {
        let given = self.camera.clone().map(Camera::Named).or(self.view.map(Camera::At));
        let camera = given.or(self.overview.then_some(Camera::Overview));
        Request { size: self.size.unwrap_or(base.size), camera: camera.unwrap_or(base.camera), ..base }
    }
}

/// What an order is about.
pub enum Subject {
    File(Box<Loaded>),
    Revision(Remote, u64),
}

impl Subject {
    pub async fn of(source: &Source, context: &Context) -> Result<Self> {
        match source.file() {
            Some(_) => Ok(Self::File(Box::new(source.load(context).await?))),
            None => Self::at(context.connection.level(&source.level)?, source.at.as_deref()).await,
        }
    }

    pub async fn at(remote: Remote, state: Option<&str>) -> Result<Self> {
        let revision = remote.info(state).await?.revision;
        Ok(Self::Revision(remote, revision))
    }

    pub fn revision(&self) -> u64 {
        match self {
            Self::File(file) => file.revision,
            Self::Revision(_, revision) => *revision,
        }
    }

    /// The revision of another state of the same level.
    pub async fn find(&self, state: &str) -> Result<u64> {
        match self {
            Self::File(_) => bail!("a file has no other states; import it as a level first"),
            Self::Revision(remote, _) => Ok(remote.info(Some(state)).await?.revision),
        }
    }

    pub async fn level(&self) -> Result<Level> {
        match self {
            Self::File(file) => Ok(file.level.clone()),
            Self::Revision(remote, revision) => Ok(remote.level_at(Some(&revision.to_string())).await?.1),
        }
    }

    /// `T` is what [`JobRequest`] says that the order gives.
    pub async fn order<T: DeserializeOwned>(self, order: JobRequest, doing: &str) -> Result<T> {
        let (progress, revision) = (Arc::new(Progress::new(doing)), self.revision());
        let source: Box<dyn worker::LevelHistory + Send> = match self {
            Self::File(file) => Box::new(File(file)),
            Self::Revision(remote, _) => {
                let task = Task::Picture { request: serde_json::to_string(&order)? };
                match remote.run(Some(&revision.to_string()), &task).await {
                    Err(error) if error.code() == Some(Code::Unavailable) => {}
                    answer => return Ok(serde_json::from_slice(&answer?.1.bytes)?),
                }
                Box::new(ServerHistory::new(remote, Handle::current()))
            }
        };
        let answer = tokio::task::spawn_blocking(move || {
            let cache =
                files::cook_cache().map(|folder| CookCache::new(folder, CookCache::DEFAULT_MAX_BYTES));
            let mut studio =
                LevelWorker::new(cache).with_progress(Box::new(move |done, all| progress.set(done, all)));
            studio.execute(&*source, revision, &order)
        });
        Ok(serde_json::from_slice(&answer.await??)?)
    }
}

/// A level with one state and no history.
struct File(Box<Loaded>);

impl worker::LevelHistory for File {
    fn level(&self, _: u64) -> worker::Result<Level> {
        Ok(self.0.level.clone())
    }

    fn entry(&self, _: u64) -> worker::Result<LogEntry> {
        Err(worker::Error::Request("a file has no history".into()))
    }

    fn blob(&self, hash: BlobHash) -> io::Result<Bytes> {
        let missing =
            || io::Error::new(io::ErrorKind::NotFound, "a level's JSON holds no assets; export it as .glb");
        Ok(self.0.blobs.get(&hash).ok_or_else(missing)?.clone().into())
    }
}
