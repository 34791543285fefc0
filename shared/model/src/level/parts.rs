//! How many parts a level's instances come to. Nested prefabs multiply, so a few objects can make billions.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Level, MAX_PREFAB_DEPTH};
use crate::{Id, Kind, field};

/// How many parts all of a level's instances may have together.
pub const MAX_PARTS: usize = 2_000_000;

/// How large their fields may be together in a cook, which holds a copy for each part.
const MAX_PART_BYTES: usize = 512 << 20;

/// How many parts an instance of each live prefab has.
pub(super) type PrefabSizes = Arc<HashMap<Id, usize>>;

impl Level {
    /// How many parts [`Self::resolved`] gives.
    pub fn part_count(&self) -> usize {
        self.count_parts(|prefab| self.users_by(prefab, field::PREFAB).count())
    }

    /// No less than that. It counts deleted instances too, and so takes no walk over them.
    pub fn part_count_bound(&self) -> usize {
        self.count_parts(|prefab| self.indexes().users.count(prefab))
    }

    /// Says so if the level has over [`MAX_PARTS`].
    pub fn check_part_count(&self) -> Result<(), String> {
        if self.part_count_bound() <= MAX_PARTS {
            return Ok(());
        }
        match self.part_count() {
            ..=MAX_PARTS => Ok(()),
            count => Err(format!(
                "the instances of prefabs would have {count} parts in all, and the limit is {MAX_PARTS}"
            )),
        }
    }

    /// Says so if the fields that instances take from their prefabs are too large to hold at once.
    pub fn check_part_bytes(&self) -> Result<(), String> {
        let sizes = self.measure_prefabs(&|node| self.object(node).map_or(0, |it| it.bytes().len()));
        if total(&sizes, |prefab| self.indexes().users.count(prefab)) <= MAX_PART_BYTES {
            return Ok(());
        }
        match total(&sizes, |prefab| self.users_by(prefab, field::PREFAB).count()) {
            ..=MAX_PART_BYTES => Ok(()),
            bytes => Err(format!(
                "the parts of its instances have {} MiB of fields, such as extras, and the limit is {} MiB",
                bytes >> 20,
                MAX_PART_BYTES >> 20
            )),
        }
    }

    fn count_parts(&self, instances: impl Fn(Id) -> usize) -> usize {
        total(self.prefab_sizes.get_or_init(|| self.measure_prefabs(&|_| 1).into()), instances)
    }

    /// The sum of `weight` over the parts of an instance of each prefab.
    fn measure_prefabs(&self, weight: &dyn Fn(Id) -> usize) -> HashMap<Id, usize> {
        let mut sizes = HashMap::default();
        for (prefab, _) in self.of_kind(Kind::Prefab) {
            self.measure(prefab, 0, weight, &mut sizes);
        }
        sizes
    }

    fn measure(
        &self,
        prefab: Id,
        depth: usize,
        weight: &dyn Fn(Id) -> usize,
        sizes: &mut HashMap<Id, usize>,
    ) -> usize {
        if let Some(size) = sizes.get(&prefab) {
            return *size;
        }
        // A replica can hold a cycle for a moment.
        sizes.insert(prefab, 0);
        let nodes = self.descendants(prefab);
        let inner =
            nodes.iter().filter_map(|node| self.prefab_of(*node)).filter(|_| depth < MAX_PREFAB_DEPTH);
        let own = nodes.iter().copied().map(weight).sum();
        let size =
            inner.map(|inner| self.measure(inner, depth + 1, weight, sizes)).fold(own, usize::saturating_add);
        sizes.insert(prefab, size);
        size
    }
}

fn total(sizes: &HashMap<Id, usize>, instances: impl Fn(Id) -> usize) -> usize {
    sizes.iter().map(|(prefab, size)| size.saturating_mul(instances(*prefab))).fold(0, usize::saturating_add)
}
