//! Counting a room against the [budget](crate::MemoryBudget). One that is never given a part of it has no limit.

use std::sync::Arc;

use setdress_protocol::api::Call;

use super::Room;
use crate::{
    LevelMemory,
    memory::{BatchGuard, is_stale, note_size, room_size},
};

/// What a conflict or a lock takes in a reply.
const LISTED_BYTES: u64 = 1000;

impl Room {
    /// About how many bytes the level and its document take.
    pub fn size(&self) -> u64 {
        room_size(self.level.len(), self.authority.items(), self.authority.log_bytes())
    }

    /// About how many bytes the reply to a call that lists things takes while it is made.
    pub fn listing_cost(&self, call: &Call) -> u64 {
        match call {
            Call::Conflicts => {
                let accounts = self.index.last_revisions().into_keys();
                accounts.map(|account| self.index.conflict_count(&account) as u64).sum::<u64>() * LISTED_BYTES
            }
            Call::Locks => self.locks.iter().len() as u64 * LISTED_BYTES,
            Call::Peers => self.presences.size(),
            _ => 0,
        }
    }

    /// Stores the size if it has changed much, so that the next opening knows it beforehand. It blocks.
    pub fn note_size(&self, memory: &LevelMemory) {
        let bytes = self.size();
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
        self.note_size(memory);
        let bytes = self.size() + self.outdated_peers_size() + self.presences.size();
        memory.update(|usage| (usage.room, usage.has_peers) = (bytes, !self.is_unused()));
    }
}
