//! What the commands that ask a worker for something share.

use anyhow::Result;
use serde::de::DeserializeOwned;
use setdress_model::{Id, Kind, Level};
use setdress_render::{Camera, Request, Size, Viewpoint};
use setdress_worker::{JobRequest, JobTarget, LevelFile, LevelWorker};

use crate::{
    commands::Context,
    files,
    output::Progress,
    source::{LevelSource, Loaded, find_object},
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
    /// Frame this node, or a part such as Instance/Part, and all below it
    #[arg(long, value_name = "OBJECT", group = "viewpoint")]
    look_at: Option<String>,
    /// Look from one point at another; a seventh number is the vertical field of view in degrees
    #[arg(long, value_name = "X,Y,Z,X,Y,Z", group = "viewpoint", allow_hyphen_values = true)]
    view: Option<Viewpoint>,
}

impl View {
    /// `base` with what was given.
    pub async fn over(&self, target: &JobTarget, base: Request) -> Result<Request> {
        let given = match &self.look_at {
            Some(name) => {
                let node = find_node(&target.level().await?, name)?.to_string();
                Some(Camera::Around { node, name: name.clone() })
            }
            None => self.camera.clone().map(Camera::Named).or(self.view.map(Camera::At)),
        };
        let camera = given.or(self.overview.then_some(Camera::Overview));
        Ok(Request { size: self.size.unwrap_or(base.size), camera: camera.unwrap_or(base.camera), ..base })
    }
}

/// The node that `text` means or, if there is none, the part of an instance. Any other object is left for the
/// renderer to refuse.
fn find_node(level: &Level, text: &str) -> Result<Id> {
    let flat = level.flattened();
    let nodes = flat.all().filter(|(id, _)| level.kind(*id) == Some(Kind::Node));
    let nodes = nodes.map(|(id, node)| (id, node.clone())).collect();
    find_object(&nodes, text).or_else(|_| find_object(&flat, text))
}

pub async fn target(source: &LevelSource, context: &Context) -> Result<JobTarget> {
    if source.file().is_none() {
        return Ok(JobTarget::at(context.connection.level(&source.level)?, source.at.as_deref()).await?);
    }
    let Loaded { level, revision, blobs, .. } = source.load(context).await?;
    Ok(JobTarget::File(Box::new(LevelFile { level, revision, blobs })))
}

/// Runs a job under a progress bar that says what it is `doing`.
pub async fn run<T: DeserializeOwned>(target: JobTarget, request: JobRequest, doing: &str) -> Result<T> {
    let progress = Progress::new(doing);
    let cache = files::cook_cache(None);
    let local = LevelWorker::new(cache).with_progress(Box::new(move |done, all| progress.set(done, all)));
    Ok(target.run(request, local).await?)
}
