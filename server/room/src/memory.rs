//! The memory that open levels take, and the budget that they share.
//!
//! Each level in memory has a [`LevelMemory`], which counts until its room and all its views have gone. Sizes are
//! estimates. A level opens only once there is room for it, but an edit cannot wait for that. So the budget may be
//! overdrawn for a moment, until the server has closed idle levels and cleared caches. Small edits may overdraw it
//! for good, up to a ceiling. Levels open up to that ceiling too, or one that had grown there could not come back.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use setdress_model::{Delta, Level, Write};
use setdress_protocol::{
    UpdateGrowth,
    api::{Fault, Problem, problem},
};
use setdress_store::{LevelRecord, Store};

use crate::history::Timeline;

/// What a room takes with nothing in it.
const ROOM_BYTES: u64 = 128 << 10;
/// What an object takes beside its fields, and what an item of the document takes beside its value.
const OBJECT_BYTES: u64 = 250;
const ITEM_BYTES: u64 = 100;
/// Fields are held as objects, and again in the document's log.
const COPIES: u64 = 2;
/// Growth by less than this may pass the budget, up to the ceiling.
const SMALL_GROWTH_BYTES: u64 = 1 << 20;
/// The ceiling is this fraction of the budget above it.
const MARGIN_DIVISOR: u64 = 8;
/// A level asks for this much at a time, so that most edits need not look at the other levels.
const ALLOWANCE_BYTES: u64 = 64 << 10;
/// A level with no connection cannot be counted on to close for this long after an edit.
const IN_USE_FOR: Duration = Duration::from_secs(1);
/// After a refused edit, levels make themselves smaller for this long. It lets one that is being edited fall quiet.
const FULL_FOR: Duration = Duration::from_secs(60);
/// Committing an edit takes a few times its size, and a short one can make many copies. Those of this size take turns.
const LARGE_EDIT_BYTES: u64 = 16 << 20;
/// The space and key of the record that says what a level takes.
const SIZE: &str = "memory";

pub struct MemoryBudget {
    limit: u64,
    /// What a level may take while it is the only one.
    limit_alone: u64,
    levels: Mutex<Vec<Weak<LevelMemory>>>,
    /// When an edit of any level was last refused.
    refused: Mutex<Option<Instant>>,
    /// The level whose batch has a large edit in it.
    large_edit: Mutex<Option<Weak<LevelMemory>>>,
    large_edit_ended: Condvar,
}

/// One level's part of the budget.
pub struct LevelMemory {
    name: String,
    budget: Arc<MemoryBudget>,
    usage: Mutex<MemoryUsage>,
    pub(crate) timeline: OnceLock<Weak<Timeline>>,
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct MemoryUsage {
    pub room: u64,
    /// The newest terrain and scatter.
    pub world: u64,
    pub cached_states: u64,
    pub cached_worlds: u64,
    /// The earlier documents of stock clients, which go within seconds.
    pub outdated: u64,
    pub has_peers: bool,
    /// What small edits may add before the ceiling is looked at again.
    pub allowance: u64,
    pub edited: Option<Instant>,
    /// What the store has as the room's size.
    pub noted: Option<u64>,
}

impl MemoryUsage {
    fn needed(self) -> u64 {
        self.room + self.world
    }

    fn total(self) -> u64 {
        self.needed() + self.cached_states + self.cached_worlds + self.outdated
    }

    fn is_in_use(self) -> bool {
        self.has_peers || self.edited.is_some_and(|time| time.elapsed() < IN_USE_FOR)
    }
}

impl MemoryBudget {
    pub fn new(limit: u64, limit_alone: u64) -> Arc<Self> {
        Arc::new(Self {
            limit,
            limit_alone,
            levels: Mutex::default(),
            refused: Mutex::default(),
            large_edit: Mutex::default(),
            large_edit_ended: Condvar::new(),
        })
    }

    /// The part of a level that is about to be loaded. `noted` is its [`noted_size`].
    pub fn add_level(self: &Arc<Self>, name: &str, noted: Option<u64>) -> Arc<LevelMemory> {
        let usage = MemoryUsage { noted, ..MemoryUsage::default() }.into();
        let level = Arc::new(LevelMemory {
            name: name.to_owned(),
            budget: self.clone(),
            usage,
            timeline: OnceLock::new(),
        });
        let mut levels = self.levels.lock();
        levels.retain(|level| level.strong_count() > 0);
        levels.push(Arc::downgrade(&level));
        level
    }

    fn levels(&self) -> Vec<Arc<LevelMemory>> {
        self.levels.lock().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn used(&self) -> u64 {
        self.levels().iter().map(|level| level.usage().total()).sum()
    }

    pub fn is_overdrawn(&self) -> bool {
        self.used() > self.limit
    }

    /// How much of the requests' budget a level has taken, as only one that is alone may.
    pub fn borrowed(&self) -> u64 {
        let largest = self.levels().iter().map(|level| level.usage().needed()).max();
        largest.unwrap_or(0).saturating_sub(self.ceiling())
    }

    /// Drops the past states and worlds of every level, and says whether there were any. It blocks.
    pub fn clear_caches(&self) -> bool {
        let timelines = self.levels().into_iter().filter_map(|level| level.timeline.get()?.upgrade());
        timelines.filter(|timeline| timeline.clear_caches()).count() > 0
    }

    /// What several levels may take together at the very most.
    fn ceiling(&self) -> u64 {
        self.limit_alone.min(self.limit + self.limit / MARGIN_DIVISOR)
    }
}

impl LevelMemory {
    pub(crate) fn usage(&self) -> MemoryUsage {
        *self.usage.lock()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut MemoryUsage)) {
        change(&mut self.usage.lock());
    }

    fn others(&self, levels: &[Weak<Self>]) -> Vec<MemoryUsage> {
        let others = levels.iter().filter(|level| !std::ptr::eq(level.as_ptr(), self));
        others.filter_map(|level| Some(level.upgrade()?.usage())).collect()
    }

    /// What the other levels that have connections need.
    fn connected_others(&self) -> u64 {
        let others = self.others(&self.budget.levels.lock());
        others.iter().filter(|it| it.has_peers).map(|it| it.needed()).sum()
    }

    /// Whether the level may take `own` bytes beside what the `others` take, if they may have `most` together.
    fn check(&self, own: u64, others: u64, most: u64) -> Result<(), Problem> {
        let [needed, taken, limit] = [own, others, self.budget.limit].map(|bytes| bytes.div_ceil(1 << 20));
        let cause = if own > self.budget.limit_alone {
            format!("this server has {limit} MiB for open levels")
        } else if others > 0 && own + others > most {
            format!("levels in use have {taken} of this server's {limit} MiB")
        } else {
            return Ok(());
        };
        let problem =
            problem!(Unavailable, "{} needs {needed} MiB of memory, and {cause} (--level-memory)", self.name);
        Err(problem.with_fault(Fault::LevelMemory))
    }

    /// Refuses a size that would not fit even if every level without a connection were closed.
    pub fn check_size(&self, bytes: u64) -> Result<(), Problem> {
        self.check(bytes, self.connected_others(), self.budget.ceiling())
    }

    /// The same for this much more than the level takes now.
    pub(crate) fn check_growth(&self, bytes: u64) -> Result<(), Problem> {
        if is_large(bytes) { self.check_size(self.usage().needed() + bytes) } else { Ok(()) }
    }

    /// Counts an edit that is about to be made, unless there is no room for it.
    pub(crate) fn grow(self: &Arc<Self>, bytes: u64) -> Result<(), Problem> {
        self.wait_for_turn(bytes);
        let mut allowance = self.usage().allowance;
        let note_refusal = |_: &Problem| {
            self.update(|usage| usage.allowance = 0);
            *self.budget.refused.lock() = Some(Instant::now());
        };
        if is_large(bytes) {
            let size = self.usage().needed() + bytes;
            self.check(size, self.connected_others(), self.budget.limit).inspect_err(note_refusal)?;
        } else if bytes > allowance {
            allowance = bytes + ALLOWANCE_BYTES;
            self.check_ceiling(allowance).inspect_err(note_refusal)?;
        }
        self.update(|usage| {
            usage.room += bytes;
            (usage.allowance, usage.edited) = (allowance.saturating_sub(bytes), Some(Instant::now()));
        });
        Ok(())
    }

    fn check_ceiling(&self, bytes: u64) -> Result<(), Problem> {
        let MemoryBudget { limit, limit_alone, levels, .. } = &*self.budget;
        let others = self.others(&levels.lock());
        let others: u64 = others.iter().filter(|it| it.is_in_use()).map(|it| it.needed()).sum();
        let ceiling = if others > 0 { self.budget.ceiling() } else { *limit_alone };
        if self.usage().needed() + others + bytes <= ceiling {
            return Ok(());
        }
        let limit = limit.div_ceil(1 << 20);
        let problem = problem!(
            Unavailable,
            "the server's {limit} MiB of memory for open levels are full, so edits must wait (--level-memory)"
        );
        Err(problem.with_fault(Fault::LevelMemory))
    }

    /// Waits until no other level is committing a large edit, if this is one. The turn lasts for the [`BatchGuard`].
    fn wait_for_turn(self: &Arc<Self>, edit_bytes: u64) {
        if edit_bytes >= LARGE_EDIT_BYTES {
            let (own, mut holder) = (Arc::downgrade(self), self.budget.large_edit.lock());
            let is_taken =
                |holder: &mut Option<Weak<Self>>| holder.as_ref().is_some_and(|it| !it.ptr_eq(&own));
            self.budget.large_edit_ended.wait_while(&mut holder, is_taken);
            *holder = Some(own);
        }
    }

    /// Takes this much for the room, if it is free now.
    pub fn reserve(&self, bytes: u64) -> Result<(), Problem> {
        // The lock keeps two levels from taking the same room.
        let levels = self.budget.levels.lock();
        self.check(bytes, self.others(&levels).iter().map(|it| it.total()).sum(), self.budget.ceiling())?;
        self.update(|usage| usage.room = bytes);
        Ok(())
    }

    pub(crate) fn is_overdrawn(&self) -> bool {
        self.budget.is_overdrawn()
    }

    /// Whether an edit of any level has lately been refused for lack of memory.
    pub(crate) fn is_budget_full(&self) -> bool {
        self.budget.refused.lock().is_some_and(|time| time.elapsed() < FULL_FOR)
    }

    pub(crate) fn limit_alone(&self) -> u64 {
        self.budget.limit_alone
    }
}

/// Gives back the turn of a large edit when its batch ends, however it does.
pub struct BatchGuard(pub(crate) Arc<LevelMemory>);

impl Drop for BatchGuard {
    fn drop(&mut self) {
        let budget = &self.0.budget;
        if budget.large_edit.lock().take_if(|holder| holder.as_ptr() == Arc::as_ptr(&self.0)).is_some() {
            budget.large_edit_ended.notify_one();
        }
    }
}

/// What a level and its document take.
pub(crate) fn room_size(objects: usize, items: usize, log_bytes: usize) -> u64 {
    ROOM_BYTES + objects as u64 * OBJECT_BYTES + items as u64 * ITEM_BYTES + log_bytes as u64 * COPIES
}

/// The same before it has a document.
pub(crate) fn new_room_size(level: &Level) -> u64 {
    rebuilt_size(level, level.len())
}

/// The least that an earlier document of this many items takes, with its level.
pub(crate) fn rebuilt_size(level: &Level, items: usize) -> u64 {
    room_size(level.len(), items, level.all().map(|(_, object)| object.bytes().len()).sum())
}

/// What these writes would add to a room, if they make this many objects.
pub(crate) fn growth(writes: &[Write], created: usize) -> u64 {
    let values = writes.iter().map(Write::size).sum::<usize>() as u64;
    // A new object's fields share one item.
    let items = if created > 0 { created } else { writes.len() } as u64;
    created as u64 * OBJECT_BYTES + items * ITEM_BYTES + values * COPIES
}

/// The same for taking back these deltas.
pub(crate) fn undo_growth<'a>(deltas: impl Iterator<Item = &'a Delta>) -> u64 {
    deltas.map(|delta| ITEM_BYTES + delta.before.bytes().len() as u64 * COPIES).sum()
}

/// The same for a Yjs update.
pub(crate) fn update_growth(UpdateGrowth { objects, items, bytes }: UpdateGrowth) -> u64 {
    room_size(objects, items, bytes) - ROOM_BYTES
}

/// Whether an edit that adds this much is refused for good when the budget is full. A smaller one can wait.
pub(crate) fn is_large(bytes: u64) -> bool {
    bytes >= SMALL_GROWTH_BYTES
}

/// What a level took when it was last in memory. One from an earlier release has none.
pub fn noted_size(store: &Store, level: &LevelRecord) -> Result<Option<u64>, Problem> {
    Ok(store.record(level, SIZE, SIZE)?)
}

/// With a full disk a level must still open, and without the note it is only measured later.
pub(crate) fn note_size(store: &Store, level: &LevelRecord, bytes: u64) {
    if let Err(error) = store.change_record(level, SIZE, SIZE, |_| Ok::<_, setdress_store::Error>(bytes)) {
        tracing::debug!(level = level.name, %error, "the level's size could not be noted");
    }
}

/// Whether a noted size is too far from the true one.
pub(crate) fn is_stale(noted: Option<u64>, bytes: u64) -> bool {
    noted.is_none_or(|noted| noted.abs_diff(bytes) > SMALL_GROWTH_BYTES.max(noted / 8))
}
