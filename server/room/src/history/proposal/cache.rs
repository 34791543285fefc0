//! What has lately been worked out for a level's review requests. One page asks about the same proposal many times.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use setdress_protocol::api::{Choices, Problem};

use super::{ReviewedChange, StateKey, comparison::Comparison};

#[derive(Default)]
pub(crate) struct ReviewCache {
    pub(super) comparisons: Recent<[StateKey; 3], Arc<Comparison>, 3>,
    pub(super) chosen: Recent<([StateKey; 3], Choices), Arc<Comparison>, 2>,
    pub(super) outcomes: Recent<([StateKey; 3], Choices), ReviewedChange, 2>,
    /// Whether an approval stands, by the request, its number of steps, and the states of the level and the branch.
    pub(super) approvals: Recent<(u64, usize, [StateKey; 2]), bool, 1000>,
}

impl ReviewCache {
    /// How many states of the level it keeps in memory.
    pub fn state_count(&self) -> usize {
        self.comparisons.entries.lock().len()
            + self.chosen.entries.lock().len()
            + self.outcomes.entries.lock().len()
    }

    /// Drops those, and says whether there were any.
    pub fn clear(&self) -> bool {
        let count = self.state_count();
        self.comparisons.entries.lock().clear();
        self.chosen.entries.lock().clear();
        self.outcomes.entries.lock().clear();
        count > 0
    }
}

/// The `KEPT` values that were last asked for.
pub(super) struct Recent<Key, Value, const KEPT: usize> {
    /// One value is made at a time, so all who ask at once share the work.
    turn: Mutex<()>,
    /// The latest first.
    entries: Mutex<VecDeque<(Key, Value)>>,
}

impl<Key, Value, const KEPT: usize> Default for Recent<Key, Value, KEPT> {
    fn default() -> Self {
        Self { turn: Mutex::default(), entries: Mutex::default() }
    }
}

impl<Key: PartialEq, Value: Clone, const KEPT: usize> Recent<Key, Value, KEPT> {
    pub fn get(&self, key: &Key) -> Option<Value> {
        self.entries.lock().iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    pub fn get_or_make(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<Value, Problem>,
    ) -> Result<Value, Problem> {
        let at_once = self.get(&key);
        let _turn = at_once.is_none().then(|| self.turn.lock());
        let value = at_once.or_else(|| self.get(&key)).map_or_else(make, Ok)?;
        let mut entries = self.entries.lock();
        entries.retain(|(known, _)| *known != key);
        entries.truncate(KEPT - 1);
        entries.push_front((key, value.clone()));
        Ok(value)
    }
}
