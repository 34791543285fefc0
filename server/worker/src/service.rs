//! The job loop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use setdress_cook::{Cache, Packing, pack};
use setdress_render::{Camera, Error::Hung, Request, Size};
use setdress_sdk::Client;
use setdress_sdk::api::{JOB_LEASE_SECONDS, Job, Output, Problem, Task};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::{Error, Follower, Order, Result, Source, Studio};

/// How many levels a lane keeps cooked and on the GPU.
const LEVELS_KEPT: usize = 4;
/// And for how long after a level's last job.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// A server that is stopping or restarting is not worth a warning.
const FAILURES_TO_MENTION: u32 = 4;
const RENEWAL: Duration = Duration::from_secs(JOB_LEASE_SECONDS / 3);
const RETRY: Duration = Duration::from_millis(500);

/// Takes jobs until the future is dropped, through any time that the server is away. `cache` keeps
/// slow cooking steps on disk.
///
/// It fails if the server refuses the token, or after a job has hung the graphics driver, which only
/// the end of the process can cure.
pub async fn run(client: Client, cache: Option<Cache>) -> Result<()> {
    // Previews have a lane of their own, so that a long cook or film does not hold them up.
    let [quick, slow] = [(); 2]
        .map(|()| Arc::new(Lane { client: client.clone(), cache: cache.clone(), desks: Mutex::default() }));
    let mut slow_jobs = JoinSet::new();
    let mut failures = 0_u32;
    loop {
        while let Some(Ok(served)) = slow_jobs.try_join_next() {
            served?;
        }
        [&quick, &slow].into_iter().for_each(|lane| lane.tidy());
        let taken = client.take_job().await;
        failures = if taken.is_ok() { 0 } else { failures.saturating_add(1) };
        match taken {
            Ok(Some(job)) if is_slow(&job.task) => drop(slow_jobs.spawn(Arc::clone(&slow).serve(job))),
            Ok(Some(job)) => Arc::clone(&quick).serve(job).await?,
            Ok(None) => {}
            Err(error) if error.is_transient() => {
                if failures == FAILURES_TO_MENTION {
                    tracing::warn!("the worker is waiting for the server: {error}");
                }
                tokio::time::sleep(RETRY).await;
            }
            Err(error) => return Err(error.into()),
        }
    }
}

fn is_slow(task: &Task) -> bool {
    match task {
        Task::Preview { .. } | Task::Thumbnail { .. } => false,
        Task::Picture { request } => parse(request).is_ok_and(|order| order.is_slow()),
        Task::Content { .. } | Task::Pack { .. } => true,
    }
}

/// Does one job at a time.
struct Lane {
    client: Client,
    cache: Option<Cache>,
    /// The most recently used last.
    desks: Mutex<Vec<Desk>>,
}

/// All that a lane remembers of one level.
struct Desk {
    name: String,
    used: Instant,
    source: Follower,
    studio: Studio,
}

impl Lane {
    fn tidy(&self) {
        // A lane that is at work is tidied next time.
        if let Ok(mut desks) = self.desks.try_lock() {
            desks.retain(|desk| desk.used.elapsed() < KEPT_FOR);
        }
    }

    /// A job's failure goes to the server. It is returned as well only if the worker cannot go on.
    async fn serve(self: Arc<Self>, job: Job) -> Result<()> {
        let renewing = async {
            loop {
                tokio::time::sleep(RENEWAL).await;
                if let Err(error) = self.client.renew_job(job.id).await {
                    tracing::warn!(job = %job.id, "a job could not be renewed: {error}");
                }
            }
        };
        let result = tokio::select! { result = self.work(&job) => result, never = renewing => never };
        let fate = match result {
            Err(Error::Render(Hung(seconds))) => Err(Hung(seconds).into()),
            _ => Ok(()),
        };
        if let Err(error) = self.client.finish_job(job.id, result.map_err(Problem::from)).await {
            tracing::warn!(job = %job.id, "a job's result could not be handed in: {error}");
        }
        fate
    }

    async fn work(&self, job: &Job) -> Result<Output> {
        let mut desks = self.desks.lock().await;
        let known = desks.iter().position(|desk| desk.name == job.level);
        let mut desk = known.map(|index| desks.remove(index)).unwrap_or_else(|| Desk {
            name: job.level.clone(),
            used: Instant::now(),
            source: Follower::new(self.client.level(&job.level), Handle::current()),
            studio: Studio::new(self.cache.clone()),
        });
        let (revision, task) = (job.revision, job.task.clone());
        let (result, desk) = tokio::task::spawn_blocking(move || (desk.work(revision, task), desk)).await?;
        desks.push(Desk { used: Instant::now(), ..desk });
        let surplus = desks.len().saturating_sub(LEVELS_KEPT);
        desks.drain(..surplus);
        result
    }
}

impl Desk {
    fn work(&mut self, revision: u64, task: Task) -> Result<Output> {
        let Self { source, studio, .. } = self;
        source.check_history()?;
        let bytes = match task {
            Task::Preview { width, height, camera, view, against } => {
                let camera = match (camera, view) {
                    (None, None) => Camera::Level,
                    (Some(name), None) => Camera::Named(name),
                    (None, Some(viewpoint)) => Camera::At(viewpoint.parse()?),
                    (Some(_), Some(_)) => {
                        return Err(Error::Order("give a camera or a view, not both".into()));
                    }
                };
                let view = Request { size: Size { width, height }, camera, ..Request::default() };
                match against {
                    Some(before) => studio.compare(source, before, revision, &view)?.png.0,
                    None => studio.preview(source, revision, &view)?.png.0,
                }
            }
            Task::Thumbnail { object, width, height } => {
                studio
                    .thumbnail(source, &source.level(revision)?, object, Size { width, height }.check()?)?
                    .png
                    .0
            }
            Task::Picture { request } => studio.fulfil(source, revision, &parse(&request)?)?.into(),
            Task::Content { profile } => {
                studio.cook(source, revision, &profile)?.content().to_string().into()
            }
            Task::Pack { profile, base } => {
                let base = base.map(|base| studio.cook(source, base, &profile)).transpose()?;
                pack(&studio.cook(source, revision, &profile)?, base.as_ref(), &Packing::default())?
                    .to_bytes()?
                    .into()
            }
        };
        Ok(Output { bytes, details: String::new() })
    }
}

fn parse(order: &str) -> Result<Order> {
    setdress_model::from_json(order.as_bytes())
        .map_err(|error| Error::Order(format!("the request is not an order: {error}")))
}
