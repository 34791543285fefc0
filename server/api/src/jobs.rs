//! The queue between those who want a preview or a cook and the workers.
//!
//! A job is a pure function of a revision, so none is stored: after a restart whoever still wants one
//! asks again.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use setdress_blob::Payload;
use setdress_model::Id;
use setdress_protocol::api::{Fault, Grant, JOB_LEASE_SECONDS, Job, LostBlobCount, Problem, Task, problem};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, timeout},
};

const LEASE: Duration = Duration::from_secs(JOB_LEASE_SECONDS);
/// How long a worker's request for a job waits, and how long a job waits when no worker has been heard.
const POLL: Duration = Duration::from_secs(10);
/// A worker asks for its next job within this long.
const TURNAROUND: Duration = Duration::from_secs(2);
/// A job that has outlived this many workers is taken to be what ends them.
const MAX_ATTEMPTS: u32 = 2;
const MAX_JOBS: usize = 1024;
const CACHE_BYTES: u64 = 64 << 20;
const CACHE_RESULTS: usize = 1024;

/// What a job made.
#[derive(Clone)]
pub(crate) struct JobOutput {
    pub payload: Payload,
    /// Figures about it, as JSON in ASCII.
    pub details: String,
}

/// A result, and the revision that it shows.
pub(crate) type Outcome = Result<(u64, JobOutput), Problem>;

struct QueuedJob {
    job: Job,
    /// Whether all who wait asked for the newest revision, and so would take a newer one.
    follows: bool,
    waiting: Vec<oneshot::Sender<Outcome>>,
    /// When its worker was last heard, if it has one.
    heard: Option<Instant>,
    worker: Option<Arc<Grant>>,
    attempts: u32,
}

#[derive(Default)]
struct JobState {
    entries: Vec<QueuedJob>,
    done: VecDeque<(Job, JobOutput)>,
    /// What each waiting worker may work on. The other end of each is held while it waits.
    idle: Vec<Weak<Grant>>,
    /// The same for those that have only just stopped waiting, and when they did.
    recent: Vec<(Arc<Grant>, Instant)>,
    /// The newest revision of each level whose preview has been announced.
    announced: HashMap<String, u64>,
}

impl JobState {
    fn has_worker(&self, level: &str) -> bool {
        let held = self.entries.iter().filter(|entry| entry.heard.is_some());
        let busy = held.filter_map(|entry| entry.worker.clone());
        let recent = self.recent.iter().map(|(grant, _)| Arc::clone(grant));
        self.idle.iter().filter_map(Weak::upgrade).chain(busy).chain(recent).any(|grant| grant.covers(level))
    }

    /// Frees the jobs of silent workers, and forgets those that nobody waits for.
    fn sweep(&mut self) {
        self.idle.retain(|grant| grant.strong_count() > 0);
        self.recent.retain(|(_, since)| since.elapsed() < TURNAROUND);
        for entry in &mut self.entries {
            entry.heard.take_if(|heard| heard.elapsed() > LEASE);
            if entry.heard.is_none() && entry.attempts >= MAX_ATTEMPTS {
                let problem = problem!(
                    Unavailable,
                    "{MAX_ATTEMPTS} workers stopped while on this job, as one does that runs out of memory; their logs have the cause"
                );
                entry.waiting.drain(..).for_each(|waiter| drop(waiter.send(Err(problem.clone()))));
            }
            entry.waiting.retain(|waiter| !waiter.is_closed());
        }
        self.entries.retain(|entry| entry.heard.is_some() || !entry.waiting.is_empty());
    }
}

#[derive(Default)]
pub(crate) struct Jobs {
    state: Mutex<JobState>,
    added: Arc<Notify>,
}

impl Jobs {
    /// Waits for a result. With `follows`, a newer revision may take this one's place while it waits.
    pub async fn run(&self, level: &str, revision: u64, task: Task, follows: bool) -> Outcome {
        let (sender, mut receiver) = oneshot::channel();
        {
            let mut state = self.state.lock();
            let alike = |job: &Job| job.level == level && job.task == task;
            if let Some((_, output)) =
                state.done.iter().find(|(job, _)| alike(job) && job.revision == revision)
            {
                return Ok((revision, output.clone()));
            }
            state.sweep();
            // Whoever sends an order may be able to fulfil it themselves, and should not be kept waiting.
            if matches!(task, Task::Picture { .. }) && !state.has_worker(level) {
                return Err(no_worker());
            }
            let serves = |it: &&mut QueuedJob| {
                alike(&it.job) && (it.job.revision == revision || follows && it.follows && it.heard.is_none())
            };
            if let Some(entry) = state.entries.iter_mut().find(serves) {
                (entry.job.revision, entry.follows) =
                    (entry.job.revision.max(revision), entry.follows && follows);
                entry.waiting.push(sender);
            } else if state.entries.len() >= MAX_JOBS {
                return Err(problem!(TooFast, "{MAX_JOBS} jobs are waiting already; try again later"));
            } else {
                let job = Job { id: Id::random(), level: level.to_owned(), revision, task };
                let waiting = vec![sender];
                state.entries.push(QueuedJob {
                    job,
                    follows,
                    waiting,
                    heard: None,
                    worker: None,
                    attempts: 0,
                });
            }
        }
        loop {
            self.added.notify_waiters();
            if let Ok(outcome) = timeout(POLL, &mut receiver).await {
                return outcome
                    .unwrap_or_else(|_| Err(problem!(Unavailable, "the level has just changed; try again")));
            }
            let mut state = self.state.lock();
            state.sweep();
            if !state.has_worker(level) {
                return Err(no_worker());
            }
        }
    }

    /// Whether this is the newest preview of the level so far. It is true only once.
    pub fn is_newest_preview(&self, level: &str, revision: u64) -> bool {
        let mut state = self.state.lock();
        let announced = state.announced.entry(level.to_owned()).or_default();
        std::mem::replace(announced, revision.max(*announced)) < revision
    }

    /// Waits a while for a job on a level that `grant` covers.
    pub async fn take(&self, grant: &Grant) -> Option<Job> {
        let grant = Arc::new(grant.clone());
        self.state.lock().idle.push(Arc::downgrade(&grant));
        let next = async {
            loop {
                let added = self.added.notified();
                if let Some(job) = self.assign(&grant) {
                    return job;
                }
                added.await;
            }
        };
        let job = timeout(POLL, next).await.ok();
        self.state.lock().recent.push((Arc::new(Grant::clone(&grant)), Instant::now()));
        job
    }

    fn assign(&self, grant: &Grant) -> Option<Job> {
        let mut state = self.state.lock();
        state.sweep();
        let entry =
            state.entries.iter_mut().find(|entry| entry.heard.is_none() && grant.covers(&entry.job.level))?;
        (entry.heard, entry.attempts) = (Some(Instant::now()), entry.attempts + 1);
        entry.worker = Some(Arc::new(grant.clone()));
        Some(entry.job.clone())
    }

    /// Notes that a job's worker is still at it.
    pub fn renew(&self, id: Id) {
        let mut state = self.state.lock();
        if let Some(entry) = state.entries.iter_mut().find(|entry| entry.job.id == id) {
            entry.heard = Some(Instant::now());
        }
    }

    /// A failure is not kept, and nor is a result that lacks blobs, so the next request tries again. A job that
    /// may fit in another worker goes back in the queue.
    pub fn finish(&self, id: Id, result: Result<JobOutput, Problem>) {
        let mut state = self.state.lock();
        if result.as_ref().is_err_and(|problem| problem.fault == Some(Fault::WorkerMemory))
            && let Some(entry) =
                state.entries.iter_mut().find(|it| it.job.id == id && it.attempts < MAX_ATTEMPTS)
        {
            entry.heard = None;
            let worker = entry.worker.take();
            state.recent.extend(worker.map(|grant| (grant, Instant::now())));
            return self.added.notify_waiters();
        }
        let finished = state.entries.extract_if(.., |entry| entry.job.id == id).next();
        let Some(QueuedJob { job, waiting, worker, .. }) = finished else { return };
        state.recent.extend(worker.map(|grant| (grant, Instant::now())));
        waiting
            .into_iter()
            .for_each(|waiter| drop(waiter.send(result.clone().map(|output| (job.revision, output)))));
        if let Ok(output) = result
            && serde_json::from_str::<LostBlobCount>(&output.details).is_err()
        {
            state.done.push_front((job, output));
            let mut bytes = 0;
            let kept = state.done.iter().take(CACHE_RESULTS).take_while(|(_, output)| {
                bytes += output.payload.size();
                bytes <= CACHE_BYTES
            });
            let kept = kept.count();
            state.done.truncate(kept);
        }
    }

    /// Drops the jobs and results of these names, which now stand for another level or another history.
    pub fn forget(&self, levels: &[String]) {
        let mut state = self.state.lock();
        state.entries.retain(|entry| !levels.contains(&entry.job.level));
        state.done.retain(|(job, _)| !levels.contains(&job.level));
        state.announced.retain(|level, _| !levels.contains(level));
    }

    pub fn count(&self) -> usize {
        self.state.lock().entries.len()
    }
}

fn no_worker() -> Problem {
    problem!(Unavailable, "no worker is connected; start one with `setdress worker`")
}
