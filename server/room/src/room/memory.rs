//! Counting a room against the [budget](crate::MemoryBudget). One that is never given a part of it has no limit.

use std::sync::Arc;

use setdress_protocol::api::{Call, Problem};

use super::{Caller, Room, conflicts::chooser};
use crate::{
    LevelMemory,
    memory::{BatchGuard, is_large, is_stale, new_room_size, note_size, room_size, update_growth},
};

/// What a conflict or a lock takes in a reply, beside its values and names.
const LISTED_BYTES: u64 = 1000;
/// Those are copied, and then written out.
const LISTED_COPIES: u64 = 4;
/// What a notice's object takes in a reply.
const ID_BYTES: u64 = 100;

impl Room {
    /// About how many bytes the level, its document and its conflicts take.
    pub fn size(&self) -> u64 {
        self.document_size() + self.index.conflicts_size()
    }

    fn document_size(&self) -> u64 {
        room_size(self.level.len(), self.authority.items(), self.authority.log_bytes())
    }

    /// About how many bytes the reply to a call that lists things takes while it is made.
    pub fn listing_cost(&self, caller: &Caller, call: &Call) -> u64 {
        let cost = |bytes: usize| LISTED_BYTES.max(bytes as u64 * LISTED_COPIES);
        match call {
            Call::Conflicts => self.index.listed_conflict_sizes(&self.level, |_, _, _| true).map(cost).sum(),
            Call::DismissConflicts(selection) => {
                self.index.listed_conflict_sizes(&self.level, chooser(caller, selection)).map(cost).sum()
            }
            Call::Locks | Call::Lock(_) | Call::Unlock(_) => {
                self.locks.iter().map(|lock| cost(self.level.name(lock.object).len())).sum()
            }
            Call::Notices => self.index.noticed_objects(&caller.grant.name) as u64 * ID_BYTES,
            Call::Peers => self.presences.size(),
            _ => 0,
        }
    }

    /// Counts what a Yjs update is about to add, unless there is no room for it. Its sender can then try again.
    pub(super) fn grow_by_update(&self, update: &[u8]) -> Result<(), Problem> {
        // One that does not parse is refused for that.
        self.timeline.grow(self.authority.growth(update).map_or(0, update_growth))
    }

    /// Whether any level's edits are refused for lack of memory, and a new document would free much of this one's.
    pub(super) fn needs_smaller_document(&self) -> bool {
        let has_overwrites = self.authority.items() > self.level.len();
        if !has_overwrites || !self.timeline.memory.get().is_some_and(|memory| memory.is_budget_full()) {
            return false;
        }
        let freed = self.document_size().saturating_sub(new_room_size(&self.level));
        is_large(freed) && freed > self.document_size() / 4
    }

    /// Stores a size if it has changed much, so that the next opening knows it beforehand. It blocks.
    pub fn note_size(&self, memory: &LevelMemory, bytes: u64) {
        if is_stale(memory.usage().noted, bytes) {
            note_size(&self.store, &self.record, bytes);
            memory.update(|usage| usage.noted = Some(bytes));
        }
    }

    /// From now on `memory` counts the room, its views and their caches.
    pub fn count_in(&self, memory: Arc<LevelMemory>) {
        memory.timeline.get_or_init(|| Arc::downgrade(&self.timeline));
        self.timeline.memory.get_or_init(|| memory);
        self.count_memory();
    }

    /// Hold it through each batch and its commit.
    pub fn guard_batch(&self) -> Option<BatchGuard> {
        self.timeline.memory.get().cloned().map(BatchGuard)
    }

    /// Call it after each batch. It blocks.
    pub fn count_memory(&self) {
        let Some(memory) = self.timeline.memory.get() else { return };
        // An edit can pass the ceiling by adding more than it was counted for. The level must still open again.
        self.note_size(memory, self.size().min(memory.limit_alone()));
        let (bytes, outdated) = (self.size() + self.presences.size(), self.outdated_peers_size());
        memory.update(|usage| {
            // An edit can add more than it was counted for, as when its writes are held.
            usage.allowance = usage.allowance.saturating_sub(bytes.saturating_sub(usage.room));
            (usage.room, usage.outdated, usage.has_peers) = (bytes, outdated, !self.is_unused());
        });
    }
}
