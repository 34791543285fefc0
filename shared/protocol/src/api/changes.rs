//! Resolved objects, as thin clients get them. Instances multiply, so a few objects can come to gigabytes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::{Address, Field, Id, Level, Object, Resolved};
use utoipa::ToSchema;

use super::{CostCheck, Problem, RESOLVED_BYTES, resolving_cost};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Changes {
    pub revision: u64,
    pub objects: BTreeMap<Id, Object>,
    /// For each inherited field, the object that it comes from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub from: BTreeMap<Id, BTreeMap<Field, Id>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Id>,
}

impl Changes {
    pub fn empty(revision: u64) -> Self {
        Self { revision, ..Self::default() }
    }

    /// How the objects at these addresses stand in `level`.
    pub fn of(level: &Level, revision: u64, touched: impl IntoIterator<Item = (Id, Address)>) -> Self {
        Self::first(level, revision, &mut touched.into_iter(), u64::MAX)
    }

    /// The same for as many of them as take about `budget` bytes of memory.
    pub fn first(
        level: &Level,
        revision: u64,
        touched: &mut impl Iterator<Item = (Id, Address)>,
        budget: u64,
    ) -> Self {
        let (mut changes, mut cost) = (Self::empty(revision), 0);
        while cost < budget
            && let Some((id, address)) = touched.next()
        {
            cost += changes.resolve(level, id, &address);
        }
        changes
    }

    /// The same for all of them, unless `check` refuses what they come to. Gives that cost too.
    pub fn checked(
        level: &Level,
        revision: u64,
        touched: impl IntoIterator<Item = (Id, Address), IntoIter: ExactSizeIterator>,
        check: CostCheck,
    ) -> Result<(Self, u64), Problem> {
        let (mut changes, mut cost, touched) = (Self::empty(revision), 0, touched.into_iter());
        check(touched.len() as u64 * RESOLVED_BYTES)?;
        for (id, address) in touched {
            cost += changes.resolve(level, id, &address);
            check(cost)?;
        }
        Ok((changes, cost))
    }

    fn resolve(&mut self, level: &Level, id: Id, address: &Address) -> u64 {
        if let Some(resolved) = level.resolve(address) {
            return self.insert(resolved);
        }
        self.removed.push(id);
        RESOLVED_BYTES
    }

    /// Gives the memory that it costs.
    pub fn insert(&mut self, resolved: Resolved) -> u64 {
        let cost = resolving_cost(&resolved.object);
        self.objects.insert(resolved.id, resolved.object);
        if !resolved.from.is_empty() {
            self.from.insert(resolved.id, resolved.from);
        }
        cost
    }
}
