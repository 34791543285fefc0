//! The level at any revision: from the nearest known state, forwards or backwards.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use setdress_model::Level;
use setdress_protocol::api::{self, Problem};
use setdress_store::{Checkpoint, LevelRecord, Position, Revision, Series, Store};

use super::{Cursor, proposal::ReviewCache, worlds::Worlds};
use crate::LevelMemory;

/// How many states that were lately asked for are kept, so that a step costs only what it changes.
const KEPT_STATES: usize = 3;
/// A state shares most objects with the room, and takes about this much less for its own maps.
const STATES_PER_ROOM: u64 = 4;
/// Replaying one revision takes about as long as reading this many objects from a checkpoint.
const OBJECTS_PER_REVISION: u64 = 8;

pub(crate) struct Timeline {
    pub store: Arc<Store>,
    pub record: Arc<LevelRecord>,
    checkpoints: Mutex<Vec<Checkpoint>>,
    recent: Mutex<VecDeque<(u64, Level)>>,
    pub(super) first_heading: OnceLock<Revision>,
    pub(super) worlds: Worlds,
    pub(super) reviews: ReviewCache,
    /// It is here so that the level counts for as long as any view of it lasts.
    pub memory: OnceLock<Arc<LevelMemory>>,
}

impl Timeline {
    pub fn new(store: Arc<Store>, record: Arc<LevelRecord>) -> Result<Self, Problem> {
        let checkpoints = store.checkpoints(&record, Series::Level)?;
        Ok(Self {
            store,
            record,
            checkpoints: checkpoints.into(),
            recent: Mutex::default(),
            first_heading: OnceLock::new(),
            worlds: Worlds::default(),
            reviews: ReviewCache::default(),
            memory: OnceLock::new(),
        })
    }

    /// What the room takes, in bytes.
    pub fn room_size(&self) -> u64 {
        self.memory.get().map_or(0, |memory| memory.usage().room)
    }

    /// What keeping another state takes, if it has little in common with those in memory.
    pub(super) fn state_size(&self) -> u64 {
        self.room_size() / STATES_PER_ROOM
    }

    pub fn check_growth(&self, bytes: u64) -> Result<(), Problem> {
        self.memory.get().map_or(Ok(()), |memory| memory.check_growth(bytes))
    }

    /// Counts what an edit is about to add, unless there is no room for it.
    pub fn grow(&self, bytes: u64) -> Result<(), Problem> {
        self.memory.get().map_or(Ok(()), |memory| memory.grow(bytes))
    }

    /// Drops the states, worlds and reviews that only make the past quick, and says whether there were any.
    pub fn clear_caches(&self) -> bool {
        let (states, had_reviews) = (std::mem::take(&mut *self.recent.lock()), self.reviews.clear());
        self.count_states();
        self.clear_worlds() || !states.is_empty() || had_reviews
    }

    pub(super) fn count_states(&self) {
        if let Some(memory) = self.memory.get() {
            let recent = self.recent.lock();
            let bytes = (recent.len() + self.reviews.state_count()) as u64 * self.state_size();
            memory.update(|usage| usage.cached_states = bytes);
        }
    }

    pub fn latest_checkpoint(&self) -> u64 {
        self.checkpoints.lock().iter().map(|checkpoint| checkpoint.position.revision).max().unwrap_or(0)
    }

    /// About how much disk one more checkpoint would take.
    pub fn checkpoint_bytes(&self) -> usize {
        self.checkpoints.lock().last().map_or(0, |checkpoint| checkpoint.bytes as usize)
    }

    pub fn save(&self, revision: u64, level: &Level) -> Result<(), Problem> {
        let position = Position { revision, sequence: 0 };
        let checkpoint =
            self.store.put_checkpoint(&self.record, Series::Level, position, &api::pack_level(level))?;
        self.checkpoints.lock().push(checkpoint);
        Ok(())
    }

    /// The level at `revision`, with nothing in memory to start from.
    pub fn load(&self, revision: u64) -> Result<Level, Problem> {
        self.replay_to(revision, (0, Level::default()))
    }

    /// The level at `revision`, given its newest state.
    pub fn seek(&self, revision: u64, (newest, head): (u64, &Level)) -> Result<Level, Problem> {
        if revision == newest {
            return Ok(head.clone());
        } else if revision == 0 {
            return Ok(Level::default());
        }
        let start = {
            let recent = self.recent.lock();
            let known = recent.iter().map(|(number, level)| (*number, level)).chain([(newest, head)]);
            let (number, level) =
                known.min_by_key(|(number, _)| number.abs_diff(revision)).unwrap_or((newest, head));
            (number, level.clone())
        };
        let level = self.replay_to(revision, start)?;
        self.remember(revision, &level);
        Ok(level)
    }

    pub(super) fn remember(&self, revision: u64, level: &Level) {
        if self.memory.get().is_some_and(|memory| memory.is_overdrawn()) {
            return;
        }
        let mut recent = self.recent.lock();
        if recent.iter().all(|(number, _)| *number != revision) {
            recent.truncate(KEPT_STATES - 1);
            recent.push_front((revision, level.clone()));
            drop(recent);
            self.count_states();
        }
    }

    fn replay_to(&self, revision: u64, (mut at, mut level): (u64, Level)) -> Result<Level, Problem> {
        let loading = level.len() as u64 / OBJECTS_PER_REVISION;
        while let Some(checkpoint) = self.nearest(revision)
            && (at == 0 && revision > 0
                || checkpoint.position.revision.abs_diff(revision) + loading < at.abs_diff(revision))
        {
            match self.read(&checkpoint, &mut level) {
                Ok(()) => at = checkpoint.position.revision,
                Err(error) => {
                    tracing::warn!(level = self.record.name, %error, "a checkpoint is damaged; using the journal");
                    self.checkpoints.lock().retain(|other| *other != checkpoint);
                    self.store.remove_checkpoint(&self.record, &checkpoint)?;
                }
            }
        }
        let mut cursor = Cursor::new(self, Some(if at < revision { revision } else { revision + 1 }));
        for number in at + 1..=revision {
            level.apply(&cursor.deltas(number)?);
        }
        for number in (revision + 1..=at).rev() {
            level.unapply(&cursor.deltas(number)?);
        }
        Ok(level)
    }

    fn nearest(&self, revision: u64) -> Option<Checkpoint> {
        self.checkpoints
            .lock()
            .iter()
            .min_by_key(|checkpoint| checkpoint.position.revision.abs_diff(revision))
            .copied()
    }

    /// Turns `level` into a checkpoint's. Most objects are often the same, and keep their indexes.
    fn read(&self, checkpoint: &Checkpoint, level: &mut Level) -> Result<(), Box<dyn std::error::Error>> {
        let bytes = self.store.checkpoint(&self.record, checkpoint)?;
        level.assign(&api::packed_objects(&bytes)?);
        Ok(())
    }
}
