//! The job loop.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use setdress_cook::{CookCache, Packing, pack};
use setdress_model::Id;
use setdress_render::{Camera, Error::Hung, Request, Size};
use setdress_sdk::Client;
use setdress_sdk::api::{Code, Fault, JOB_LEASE_SECONDS, Job, LostBlobCount, Output, Problem, Task};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::memory::own_usage;
use crate::{Error, JobRequest, LevelHistory, LevelWorker, MemoryLimit, Result, ServerHistory};

/// How many levels a runner keeps cooked and on the GPU.
const LEVELS_KEPT: usize = 4;
/// And for how long after a level's last job.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// A server that is stopping or restarting is not worth a warning.
const FAILURES_TO_MENTION: u32 = 4;
const RENEWAL: Duration = Duration::from_secs(JOB_LEASE_SECONDS / 3);
const RETRY: Duration = Duration::from_millis(500);
/// How long a worker that is past its memory has to say so. Its jobs go on growing meanwhile.
const LAST_WORD: Duration = Duration::from_millis(500);

/// The jobs in hand, each with the bytes that the worker had in use as it began.
type JobsInHand = Arc<std::sync::Mutex<HashMap<Id, u64>>>;

/// Takes jobs until the future is dropped, through any time that the server is away. `cache` keeps
/// slow cooking steps on disk.
///
/// It fails if the server refuses the token, or after a job has hung the graphics driver or passed the limit of
/// `memory`, which only the end of the process can cure.
pub async fn run(client: Client, cache: Option<CookCache>, memory: Option<MemoryLimit>) -> Result<()> {
    let in_hand = JobsInHand::default();
    let working = take_jobs(client.clone(), cache, in_hand.clone());
    let Some(memory) = memory else { return working.await };
    let limit = tokio::select! { ended = working => return ended, limit = memory.passed() => limit };
    let jobs = in_hand.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let is_alone = jobs.len() == 1 && matches!(memory, MemoryLimit::Fixed(_));
    for (id, used) in jobs {
        // Beside another job, a busy server or much that earlier jobs have left, it may yet fit in the next worker.
        let problem = if is_alone && used < limit / 2 {
            Code::TooLarge.because(Error::Memory(limit))
        } else {
            Problem::from(Error::Memory(limit)).with_fault(Fault::WorkerMemory)
        };
        drop(tokio::time::timeout(LAST_WORD, client.finish_job(id, Err(problem))).await);
    }
    Err(Error::Memory(limit))
}

async fn take_jobs(client: Client, cache: Option<CookCache>, in_hand: JobsInHand) -> Result<()> {
    // Previews have a runner of their own, so that a long cook or time-lapse does not hold them up.
    let runner = || {
        let (client, cache, in_hand) = (client.clone(), cache.clone(), in_hand.clone());
        Arc::new(JobRunner { client, cache, in_hand, levels: Mutex::default() })
    };
    let (quick, slow) = (runner(), runner());
    let mut slow_jobs = JoinSet::new();
    let (mut failures, mut purge, mut has_worked) = (0_u32, None, false);
    loop {
        while let Some(joined) = slow_jobs.try_join_next() {
            match joined {
                Ok(served) => served?,
                Err(error) => tracing::error!("a job ended without an answer: {error}"),
            }
        }
        quick.close_idle_levels();
        slow.close_idle_levels();
        let taken = client.take_job().await;
        failures = if taken.is_ok() { 0 } else { failures.saturating_add(1) };
        if taken.is_ok()
            && let Ok(Some(latest)) = client.latest_purge().await
            && purge.replace(latest) != Some(latest)
        {
            forget_purged(latest, [&quick, &slow], has_worked).await;
        }
        has_worked |= matches!(taken, Ok(Some(_)));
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

/// Drops all that may have been cooked from a purged asset, once the job in hand has ended.
async fn forget_purged(purge: Id, runners: [&JobRunner; 2], has_worked: bool) {
    for runner in runners {
        runner.levels.lock().await.clear();
    }
    let [JobRunner { client, cache, .. }, _] = runners;
    if let Some(Err(error)) = cache.as_ref().map(|cache| cache.clear_for(purge)) {
        tracing::error!("the cook's cache may still have a purged asset: {error}");
    }
    // That job may have offered results after the server had dropped them.
    if has_worked && let Err(error) = client.clear_cooked().await {
        tracing::debug!("the shared results stay: {error}");
    }
}

fn is_slow(task: &Task) -> bool {
    match task {
        Task::Preview { .. } | Task::Thumbnail { .. } | Task::RequestPicture { .. } => false,
        Task::Picture { request } => parse(request).is_ok_and(|request| request.is_slow()),
        Task::Content { .. } | Task::Pack { .. } | Task::RequestCost { .. } => true,
    }
}

/// Does one job at a time.
struct JobRunner {
    client: Client,
    cache: Option<CookCache>,
    in_hand: JobsInHand,
    /// The most recently used last.
    levels: Mutex<Vec<OpenLevel>>,
}

/// All that a runner remembers of one level.
struct OpenLevel {
    name: String,
    used: Instant,
    history: ServerHistory,
    worker: LevelWorker,
}

impl JobRunner {
    fn close_idle_levels(&self) {
        // A runner that is at work is left until next time.
        if let Ok(mut levels) = self.levels.try_lock() {
            levels.retain(|level| level.used.elapsed() < KEPT_FOR);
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
        // Sending a large result takes a while too.
        let working = async {
            let result = self.work(&job).await;
            let can_go_on = match result {
                Err(Error::Render(Hung(seconds))) => Err(Hung(seconds).into()),
                _ => Ok(()),
            };
            (self.client.finish_job(job.id, result.map_err(Problem::from)).await, can_go_on)
        };
        let (handed_in, can_go_on) = tokio::select! { ended = working => ended, never = renewing => never };
        self.in_hand.lock().unwrap_or_else(PoisonError::into_inner).remove(&job.id);
        if let Err(error) = handed_in {
            tracing::warn!(job = %job.id, "a job's result could not be handed in: {error}");
            // Left in silence, the job would be done again, and then be taken for one that ends its workers.
            let problem =
                error.code().map(|code| code.because(format_args!("the result was not taken: {error}")));
            if let Some(problem) = problem {
                drop(self.client.finish_job(job.id, Err(problem)).await);
            }
        }
        can_go_on
    }

    async fn work(&self, job: &Job) -> Result<Output> {
        let mut levels = self.levels.lock().await;
        self.in_hand.lock().unwrap_or_else(PoisonError::into_inner).insert(job.id, own_usage().0);
        let known = levels.iter().position(|level| level.name == job.level);
        let mut level = known.map(|index| levels.remove(index)).unwrap_or_else(|| OpenLevel {
            name: job.level.clone(),
            used: Instant::now(),
            history: ServerHistory::new(self.client.level(&job.level), Handle::current()),
            worker: LevelWorker::new(self.cache.clone()),
        });
        let (revision, task) = (job.revision, job.task.clone());
        let (result, level) =
            tokio::task::spawn_blocking(move || (level.work(revision, task), level)).await?;
        levels.push(OpenLevel { used: Instant::now(), ..level });
        let surplus = levels.len().saturating_sub(LEVELS_KEPT);
        levels.drain(..surplus);
        result
    }
}

impl OpenLevel {
    fn work(&mut self, revision: u64, task: Task) -> Result<Output> {
        let Self { history, worker, .. } = self;
        history.check_history()?;
        // A job that failed has left its own.
        history.take_lost_count();
        let bytes = match task {
            Task::Preview { width, height, camera, view, against } => {
                let camera = match (camera, view) {
                    (None, None) => Camera::Level,
                    (Some(name), None) => Camera::Named(name),
                    (None, Some(viewpoint)) => Camera::At(viewpoint.parse()?),
                    (Some(_), Some(_)) => {
                        return Err(Error::Request("give a camera or a view, not both".into()));
                    }
                };
                let view = Request { size: Size { width, height }, camera, ..Request::default() };
                match against {
                    Some(before) => worker.compare(history, before, revision, &view)?.png.0,
                    None => worker.preview(history, revision, &view)?.png.0,
                }
            }
            Task::Thumbnail { object, width, height } => {
                let level = history.level(revision)?;
                worker.thumbnail(history, &level, object, Size { width, height }.check()?)?.png.0
            }
            Task::Picture { request } => worker.execute(history, revision, &parse(&request)?)?.into(),
            Task::Content { profile } => {
                worker.cook(history, revision, &profile)?.content().to_string().into()
            }
            Task::Pack { profile, base } => {
                let base = base.map(|base| worker.cook(history, base, &profile)).transpose()?;
                let cooked = worker.cook(history, revision, &profile)?;
                pack(&cooked, base.as_ref(), &Packing::default())?.to_bytes()?.into()
            }
            Task::RequestPicture { of, width, height, region, marked } => {
                let corners = region.map(|corners| corners.map(|corner| corner.map(|metres| metres as f32)));
                let camera = corners.map_or(Camera::Level, Camera::Region);
                let view = Request { size: Size { width, height }, camera, ..Request::default() };
                worker.request_picture(history, revision, &of, &view, marked)?
            }
            Task::RequestCost { of } => {
                serde_json::to_vec(&worker.request_cost(history, revision, &of)?)?.into()
            }
        };
        let details = match history.take_lost_count() {
            0 => String::new(),
            lost_blobs => serde_json::to_string(&LostBlobCount { lost_blobs })?,
        };
        Ok(Output { bytes, details })
    }
}

fn parse(request: &str) -> Result<JobRequest> {
    setdress_model::from_json(request.as_bytes())
        .map_err(|error| Error::Request(format!("the request is not an order: {error}")))
}
