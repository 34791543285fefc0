//! The memory that requests may take, beside [that of the open levels](setdress_room::MemoryBudget).
//!
//! A request works out what it will need before it starts. It is refused if that is over the limit, and otherwise
//! waits for its turn. Small requests have a queue of their own, so that a large export never holds them up.

use std::sync::Arc;

use dashmap::DashMap;
use setdress_model::Author;
use setdress_protocol::api::{Grant, Problem, Right, problem};
use setdress_room::{MemoryBudget, View};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) const MAX_SMALL_BYTES: u64 = 32 << 20;
/// How much all small requests may take at once, and all large ones. One that needs more runs alone.
const SMALL_QUEUE_BYTES: u64 = 128 << 20;
const LARGE_QUEUE_BYTES: u64 = 1 << 30;
const MESSAGE_TURNS: usize = 6;
/// So that one account's slow links cannot take them all.
const ACCOUNT_TURNS: usize = 2;

/// What reading, comparing or encoding one object of a level takes.
pub(crate) const OBJECT_BYTES: u64 = 1000;
/// How many times its size a message takes while it is parsed and carried out.
pub(crate) const MESSAGE_FACTOR: u64 = 16;

pub(crate) type Reservation = OwnedSemaphorePermit;

/// Permits are kibibytes.
pub(crate) struct Memory {
    limit: u64,
    levels: Arc<MemoryBudget>,
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
    /// Turns to receive a large websocket message, or to send a long list. Editors have their own, which no viewer's slow link can take.
    editor_turns: Arc<Semaphore>,
    other_turns: Arc<Semaphore>,
    account_turns: DashMap<Author, Arc<Semaphore>>,
}

impl Memory {
    pub fn new(limit: u64, levels: Arc<MemoryBudget>) -> Self {
        let queue = |bytes: u64| Arc::new(Semaphore::new((bytes >> 10) as usize));
        Self {
            limit,
            levels,
            small: queue(SMALL_QUEUE_BYTES),
            large: queue(limit.min(LARGE_QUEUE_BYTES)),
            editor_turns: Semaphore::new(MESSAGE_TURNS).into(),
            other_turns: Semaphore::new(MESSAGE_TURNS).into(),
            account_turns: DashMap::new(),
        }
    }

    /// Waits for a turn to hold a large websocket message.
    pub async fn message_turn(&self, grant: &Grant) -> [Reservation; 2] {
        let own = self
            .account_turns
            .entry(grant.name.clone())
            .or_insert_with(|| Semaphore::new(ACCOUNT_TURNS).into())
            .clone();
        let shared = if grant.role.has(Right::Edit) { &self.editor_turns } else { &self.other_turns };
        [acquire(&own, 1).await, acquire(shared, 1).await]
    }

    /// The most that a request may have now.
    pub fn limit(&self) -> u64 {
        self.limit.saturating_sub(self.levels.borrowed()).max(MAX_SMALL_BYTES)
    }

    /// Refuses `work` if it needs more than any request may have.
    pub fn check(&self, work: &str, bytes: u64) -> Result<(), Problem> {
        if bytes <= MAX_SMALL_BYTES { Ok(()) } else { check(work, bytes, self.limit()) }
    }

    /// Waits until there is room for this much.
    pub async fn reserve(&self, bytes: u64) -> Reservation {
        let (queue, bytes) = match bytes {
            ..=MAX_SMALL_BYTES => (&self.small, bytes),
            _ => (&self.large, bytes.saturating_add(self.levels.borrowed())),
        };
        let permits = bytes.min(self.limit).min(LARGE_QUEUE_BYTES) >> 10;
        acquire(queue, permits as u32).await
    }
}

async fn acquire(queue: &Arc<Semaphore>, permits: u32) -> Reservation {
    queue.clone().acquire_many_owned(permits).await.expect("the semaphores are never closed")
}

/// What copying, comparing or encoding all of a level's objects takes, however large their values are.
pub(crate) fn working_cost(view: &View) -> u64 {
    (view.level.len() as u64 * OBJECT_BYTES).max(view.size())
}

pub(crate) fn check(work: &str, bytes: u64, limit: u64) -> Result<(), Problem> {
    if bytes > limit {
        let (needed, limit) = (bytes.div_ceil(1 << 20), limit >> 20);
        return Err(problem!(
            TooLarge,
            "{work} would take {needed} MiB of memory or more, and this server's limit for a request is {limit} MiB (--request-memory)"
        ));
    }
    Ok(())
}
