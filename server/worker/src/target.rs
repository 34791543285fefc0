//! Has a job done: by the server's worker if there is one that can, and otherwise in this process.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use setdress_model::{BlobHash, Level};
use setdress_sdk::Remote;
use setdress_sdk::api::{Code, LogEntry, Task};
use tokio::runtime::Handle;

use crate::{Error, JobRequest, LevelHistory, LevelWorker, Result, ServerHistory};

/// The state of a level that a job is about.
pub enum JobTarget {
    File(Box<LevelFile>),
    Server(Remote, u64),
}

/// A level with one state and no history.
pub struct LevelFile {
    pub level: Level,
    pub revision: u64,
    pub blobs: BTreeMap<BlobHash, Vec<u8>>,
}

impl JobTarget {
    /// A state of a level on a server, or else its newest.
    pub async fn at(remote: Remote, state: Option<&str>) -> Result<Self> {
        let revision = remote.info(state).await?.revision;
        Ok(Self::Server(remote, revision))
    }

    pub fn revision(&self) -> u64 {
        match self {
            Self::File(file) => file.revision,
            Self::Server(_, revision) => *revision,
        }
    }

    /// The revision of another state of the same level.
    pub async fn find(&self, state: &str) -> Result<u64> {
        match self {
            Self::File(_) => {
                Err(Error::Request("a file has no other states; import it as a level first".into()))
            }
            Self::Server(remote, _) => Ok(remote.info(Some(state)).await?.revision),
        }
    }

    pub async fn level(&self) -> Result<Level> {
        match self {
            Self::File(file) => Ok(file.level.clone()),
            Self::Server(remote, revision) => Ok(remote.level_at(Some(&revision.to_string())).await?.1),
        }
    }

    /// `T` is what [`JobRequest`] says that the request gives. `local` does the job if the server cannot.
    pub async fn run<T: DeserializeOwned>(self, request: JobRequest, mut local: LevelWorker) -> Result<T> {
        let revision = self.revision();
        let history: Box<dyn LevelHistory + Send> = match self {
            Self::File(file) => file,
            Self::Server(remote, _) => {
                let task = Task::Picture { request: serde_json::to_string(&request)? };
                match remote.run(Some(&revision.to_string()), &task).await {
                    Err(error) if error.code() == Some(Code::Unavailable) => {}
                    answer => return Ok(serde_json::from_slice(&answer?.1.bytes)?),
                }
                Box::new(ServerHistory::new(remote, Handle::current()))
            }
        };
        let answer = tokio::task::spawn_blocking(move || local.execute(&*history, revision, &request));
        Ok(serde_json::from_slice(&answer.await??)?)
    }
}

impl LevelHistory for LevelFile {
    fn level(&self, _: u64) -> Result<Level> {
        Ok(self.level.clone())
    }

    fn entry(&self, _: u64) -> Result<LogEntry> {
        Err(Error::Request("a file has no history".into()))
    }

    fn blob(&self, hash: BlobHash) -> io::Result<Bytes> {
        let missing =
            || io::Error::new(io::ErrorKind::NotFound, "a level's JSON holds no assets; export it as .glb");
        Ok(self.blobs.get(&hash).ok_or_else(missing)?.clone().into())
    }
}
