//! The queue between those who want a preview or a cook and the workers.
//!
//! A job is a pure function of a revision, so none is stored: after a restart whoever still wants one
//! asks again.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use setdress_model::Id;
use setdress_protocol::api::{Code, Grant, JOB_LEASE_SECONDS, Job, Output, Problem, Task};
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, timeout},
};

const LEASE: Duration = Duration::from_secs(JOB_LEASE_SECONDS);
/// How long a worker's request for a job waits, and how long a job waits when no worker has been heard.
const POLL: Duration = Duration::from_secs(10);
/// A job that has outlived this many workers is taken to be what ends them.
const MAX_ATTEMPTS: u32 = 3;
const MAX_JOBS: usize = 1024;
const CACHE_BYTES: usize = 64 << 20;
const CACHE_RESULTS: usize = 1024;

/// A result, and the revision that it shows.
pub(crate) type Outcome = Result<(u64, Output), Problem>;

struct Entry {
    job: Job,
    /// Whether all who wait asked for the newest revision, and so would take a newer one.
    follows: bool,
    waiting: Vec<oneshot::Sender<Outcome>>,
    /// When its worker was last heard, if it has one.
    heard: Option<Instant>,
    attempts: u32,
}

#[derive(Default)]
struct State {
    entries: Vec<Entry>,
    done: VecDeque<(Job, Output)>,
    heard: Option<Instant>,
}

impl State {
    /// Frees the jobs of silent workers, and forgets those that nobody waits for.
    fn sweep(&mut self) {
        for entry in &mut self.entries {
            entry.heard.take_if(|heard| heard.elapsed() > LEASE);
            if entry.heard.is_none() && entry.attempts >= MAX_ATTEMPTS {
                let problem = Code::Unavailable
                    .because(format_args!("{MAX_ATTEMPTS} workers stopped while on this job"));
                entry.waiting.drain(..).for_each(|waiter| drop(waiter.send(Err(problem.clone()))));
            }
            entry.waiting.retain(|waiter| !waiter.is_closed());
        }
        self.entries.retain(|entry| entry.heard.is_some() || !entry.waiting.is_empty());
    }
}

#[derive(Default)]
pub(crate) struct Jobs {
    state: Mutex<State>,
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
            let serves = |it: &&mut Entry| {
                alike(&it.job) && (it.job.revision == revision || follows && it.follows && it.heard.is_none())
            };
            if let Some(entry) = state.entries.iter_mut().find(serves) {
                (entry.job.revision, entry.follows) =
                    (entry.job.revision.max(revision), entry.follows && follows);
                entry.waiting.push(sender);
            } else if state.entries.len() >= MAX_JOBS {
                return Err(Code::TooFast
                    .because(format_args!("{MAX_JOBS} jobs are waiting already; try again later")));
            } else {
                let job = Job { id: Id::random(), level: level.to_owned(), revision, task };
                state.entries.push(Entry { job, follows, waiting: vec![sender], heard: None, attempts: 0 });
            }
        }
        loop {
            self.added.notify_waiters();
            if let Ok(outcome) = timeout(POLL, &mut receiver).await {
                return outcome.unwrap_or_else(|_| Err(Code::Unavailable.because("the job was dropped")));
            }
            let mut state = self.state.lock();
            state.sweep();
            if state.heard.is_none_or(|heard| heard.elapsed() > 2 * LEASE) {
                return Err(
                    Code::Unavailable.because("no worker is connected; start one with `setdress worker`")
                );
            }
        }
    }

    /// Waits a while for a job on a level that `grant` covers.
    pub async fn take(&self, grant: &Grant) -> Option<Job> {
        let next = async {
            loop {
                let added = self.added.notified();
                if let Some(job) = self.assign(grant) {
                    return job;
                }
                added.await;
            }
        };
        timeout(POLL, next).await.ok()
    }

    fn assign(&self, grant: &Grant) -> Option<Job> {
        let mut state = self.state.lock();
        state.heard = Some(Instant::now());
        state.sweep();
        let entry =
            state.entries.iter_mut().find(|entry| entry.heard.is_none() && grant.covers(&entry.job.level))?;
        (entry.heard, entry.attempts) = (Some(Instant::now()), entry.attempts + 1);
        Some(entry.job.clone())
    }

    /// Notes that a job's worker is still at it.
    pub fn renew(&self, id: Id) {
        let mut state = self.state.lock();
        state.heard = Some(Instant::now());
        state
            .entries
            .iter_mut()
            .filter(|entry| entry.job.id == id)
            .for_each(|entry| entry.heard = Some(Instant::now()));
    }

    /// A failure is not kept, so the next request tries again.
    pub fn finish(&self, id: Id, result: Result<Output, Problem>) {
        let mut state = self.state.lock();
        let Some(Entry { job, waiting, .. }) =
            state.entries.extract_if(.., |entry| entry.job.id == id).next()
        else {
            return;
        };
        waiting
            .into_iter()
            .for_each(|waiter| drop(waiter.send(result.clone().map(|output| (job.revision, output)))));
        if let Ok(output) = result {
            state.done.push_front((job, output));
            let mut bytes = 0;
            let kept = state.done.iter().take(CACHE_RESULTS).take_while(|(_, output)| {
                bytes += output.bytes.len();
                bytes <= CACHE_BYTES
            });
            let kept = kept.count();
            state.done.truncate(kept);
        }
    }

    pub fn count(&self) -> usize {
        self.state.lock().entries.len()
    }
}
