//! The limit on what a file may expand to as it is read.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Problem, Result};

/// A few bytes can ask for any amount of zeros. Real files, even with many sparse morph
/// targets or Draco at its best, stay far below these.
const EXPANSION_FLOOR: usize = 256 << 20;
const EXPANSION_RATIO: usize = 256;
/// Past this, a file may only grow to a few times its size.
const EXPANSION_CEILING: u64 = 4 << 30;

/// How many bytes a file may still expand to.
pub struct Budget {
    limit: usize,
    spent: AtomicUsize,
}

impl Budget {
    pub fn for_input(bytes: usize) -> Self {
        let ceiling = usize::try_from(EXPANSION_CEILING).unwrap_or(usize::MAX).max(bytes.saturating_mul(4));
        Self {
            limit: bytes.saturating_mul(EXPANSION_RATIO).clamp(EXPANSION_FLOOR, ceiling),
            spent: AtomicUsize::new(0),
        }
    }

    pub fn left(&self) -> usize {
        self.limit.saturating_sub(self.spent.load(Ordering::Relaxed))
    }

    /// Call before allocating `count` items of `size` bytes.
    pub fn spend(&self, count: usize, size: usize) -> Result<()> {
        let add = |spent: usize| spent.checked_add(count.checked_mul(size)?).filter(|sum| *sum <= self.limit);
        self.spent.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map(drop).map_err(|_| {
            let limit = self.limit >> 20;
            Problem::TooLarge(format!(
                "{count} items take the file past {limit} MiB, the most that a file of its size may expand to"
            ))
            .into()
        })
    }
}
