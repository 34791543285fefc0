//! Loading levels within their [budget](MemoryBudget), and making room in it.

use std::{sync::Arc, time::Duration};

use setdress_protocol::api::Problem;
use setdress_room::{LevelMemory, Room, noted_size};
use setdress_store::{LevelRecord, Store, blocking};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep},
};

use super::{Input, Rooms};

/// How long a level waits for memory that only requests under way are holding.
const MAX_WAIT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(50);
/// How soon the server notices that open levels have grown past the budget.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// [`Room::load`] or [`Room::peek`].
type Loader = fn(Arc<Store>, LevelRecord, u32) -> Result<Room, Problem>;

impl Rooms {
    pub(super) async fn load(&self, record: LevelRecord, loader: Loader) -> Result<Box<Room>, Problem> {
        let (store, level) = (self.store.clone(), record.clone());
        let noted = blocking(move || noted_size(&store, &level)).await?;
        // Only loading shows what such a level takes, so no two are loaded at once.
        let _turn = if noted.is_none() { Some(self.measuring.lock().await) } else { None };
        let memory = self.budget.add_level(&record.name, noted);
        self.reserve(&memory, noted.unwrap_or(0)).await?;
        let (store, measured) = (self.store.clone(), memory.clone());
        let load = move || {
            // A change that came before the room was listed could not close it.
            store.require_current(&record)?;
            let room = loader(store, record, fastrand::u32(..))?;
            if noted.is_none() {
                room.note_size(&measured, room.size());
            }
            Ok(Box::new(room))
        };
        let room = blocking(load).await?;
        if noted.is_none() {
            self.reserve(&memory, room.size()).await?;
        }
        room.count_in(memory);
        Ok(room)
    }

    /// Makes room for a level. It is refused at once if levels that have connections leave none.
    async fn reserve(&self, memory: &LevelMemory, bytes: u64) -> Result<(), Problem> {
        let deadline = Instant::now() + MAX_WAIT;
        loop {
            memory.check_size(bytes)?;
            let Err(refusal) = memory.reserve(bytes) else { return Ok(()) };
            let turn = self.freeing.lock().await;
            if memory.reserve(bytes).is_ok() {
                return Ok(());
            } else if self.unload_oldest_idle().await || self.clear_caches().await {
                continue;
            } else if Instant::now() > deadline || self.closing.is_cancelled() {
                return Err(refusal);
            }
            drop(turn);
            sleep(RETRY).await;
        }
    }

    /// Makes up for what open levels grow by, until the server stops.
    pub async fn keep_within_budget(self: Arc<Self>) {
        while self.closing.run_until_cancelled(sleep(CHECK_INTERVAL)).await.is_some() {
            let _turn = self.freeing.lock().await;
            // A level that is alone may pass the budget.
            while self.budget.is_overdrawn() && self.open.len() > 1 && self.unload_oldest_idle().await {}
            if self.budget.is_overdrawn() {
                self.clear_caches().await;
            }
        }
    }

    /// Unloads the level that has been idle for longest, and says whether one went.
    async fn unload_oldest_idle(&self) -> bool {
        let idle = self.open.iter().filter(|room| room.is_idle());
        let Some((_, name)) =
            idle.filter_map(|room| Some(((*room.status.used.lock())?, room.key().clone()))).min()
        else {
            return false;
        };
        let (sender, unloaded) = oneshot::channel();
        // A copy of the handle would keep the room in use.
        if let Some(room) = self.open.get(&name) {
            drop(room.inbox.try_send(Input::Unload(sender)));
        } else {
            return true;
        }
        unloaded.await.is_ok()
    }

    async fn clear_caches(&self) -> bool {
        let budget = self.budget.clone();
        blocking(move || Ok(budget.clear_caches())).await == Ok(true)
    }

    /// What the open levels take, in bytes.
    pub fn memory_used(&self) -> u64 {
        self.budget.used()
    }
}
