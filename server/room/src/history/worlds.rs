//! A level's terrain and scatter, at the states that were lately asked for.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use parking_lot::Mutex;
use setdress_blob::{Form, HDR_TEXEL_BYTES};
use setdress_model::{BlobHash, Command, Context, Edit, Kind, Level, rule};
use setdress_protocol::api::{Code, CostCheck, Problem};
use setdress_store::Store;
use setdress_world::World;

use super::{Timeline, View};

/// How many states are kept, so that a client can fetch what a draft names while others draft too.
const CACHED_WORLDS: usize = 32;
/// How much they may take between them, beside the newest.
const CACHED_BYTES: u64 = 200 << 20;
/// What a tile or a batch takes, about.
const PIECE_BYTES: u64 = 200 << 10;
/// Once this many objects differ, two states share hardly any of their maps.
const UNSHARING_CHANGES: u64 = 256;
/// A draft cannot be evaluated again from its hashes, so it stays this long even if memory is short.
const DRAFT_LIFE: Duration = Duration::from_secs(5);
/// What a texel of a heightmap or a brush takes once it is read, and at most while it is decoded.
const TEXEL_BYTES: u64 = 2;
const DECODED_TEXEL_BYTES: u64 = 8;

#[derive(Default)]
pub(crate) struct Worlds {
    /// One evaluation runs at a time, so all who ask after an edit share the work.
    turn: Mutex<()>,
    /// The oldest first.
    cached: Mutex<Vec<CachedWorld>>,
}

struct CachedWorld {
    /// A draft has none.
    revision: Option<u64>,
    draft: Option<Draft>,
    world: World,
    /// What it takes by itself.
    size: u64,
    /// What it does not share with the world that it was made from.
    own_size: u64,
    made: Instant,
}

/// The revision of the newest saved state. It stays, since drafts and later revisions start from it.
fn newest(cached: &[CachedWorld]) -> Option<u64> {
    cached.iter().filter_map(|it| it.revision).max()
}

impl CachedWorld {
    fn is_spare(&self, newest: Option<u64>) -> bool {
        self.revision.is_none() || self.revision != newest
    }
}

fn newest_size(cached: &[CachedWorld]) -> u64 {
    let latest = newest(cached);
    cached.iter().find(|it| !it.is_spare(latest)).map_or(0, |it| it.size)
}

fn spare_size(cached: &[CachedWorld], newest: Option<u64>) -> u64 {
    cached.iter().filter(|it| it.is_spare(newest)).map(|it| it.own_size).sum()
}

/// What decoding these heightmaps and brushes takes at its peak. They are decoded one at a time, and kept.
pub fn decoding_cost(store: &Store, images: impl IntoIterator<Item = BlobHash>) -> Result<u64, Problem> {
    let (mut texels, mut most) = (0, 0);
    for hash in images {
        let ([width, height], decoded_bytes) = match store.form(&hash)? {
            Some(Form::Image(size)) => (size, DECODED_TEXEL_BYTES),
            Some(Form::HdrImage(size)) => (size, HDR_TEXEL_BYTES),
            _ => continue,
        };
        texels += u64::from(width * height);
        most = most.max(u64::from(width * height) * decoded_bytes);
    }
    Ok(texels * TEXEL_BYTES + most)
}

/// A revision, and the commands of each edit that is laid over it.
type Draft = (u64, Vec<Vec<Command>>);

impl View {
    /// The world of the state that `at` names, with its revision.
    pub fn world_at(&self, at: Option<&str>, check_cost: CostCheck) -> Result<(u64, World), Problem> {
        let (revision, level) = self.state_at(at)?;
        Ok((revision, self.timeline.world(revision, &level, check_cost)?))
    }

    /// The world as it would be after edits that are not made, such as strokes that are still being drawn: those
    /// that `others` show, and then the caller's `own`.
    pub fn draft_world(
        &self,
        others: Vec<Vec<Command>>,
        own: Option<Edit>,
        check_cost: CostCheck,
    ) -> Result<World, Problem> {
        let (mut level, mut laid) = (self.level.clone(), Vec::new());
        let mut lay = |edit: Edit| {
            let plan = edit.plan(&mut level).map_err(|error| Code::Invalid.because(error))?;
            rule(&mut level, plan.writes, &Context::open());
            laid.push(edit.commands);
            Ok::<_, Problem>(())
        };
        for commands in others {
            // It may have landed meanwhile, or lost its terrain. Only its author needs to hear of that.
            lay(Edit::new("", commands)).ok();
        }
        own.map(lay).transpose()?;
        let saved = self.timeline.world(self.revision, &self.level, check_cost)?;
        if laid.is_empty() {
            return Ok(saved);
        }
        let (worlds, draft) = (&self.timeline.worlds, Some((self.revision, laid)));
        let _turn = worlds.turn.lock();
        // All who watch the same strokes share one evaluation.
        let known = worlds.cached.lock().iter().find(|it| it.draft == draft).map(|it| it.world.clone());
        known.map_or_else(|| self.timeline.evaluate(&saved, None, draft, &level, None, check_cost), Ok)
    }

    /// The world of `result`, which a review request would make of this level with the work of the level `source`.
    pub fn result_world(
        &self,
        result: &Level,
        source: &str,
        check_cost: CostCheck,
    ) -> Result<World, Problem> {
        let saved = self.timeline.world(self.revision, &self.level, check_cost)?;
        // It is kept as a draft, since its pieces cannot be evaluated again from their hashes.
        let (worlds, draft) = (&self.timeline.worlds, Some((self.revision, Vec::new())));
        let _turn = worlds.turn.lock();
        let is_same = |it: &&CachedWorld| it.draft == draft && it.world.level() == result;
        let known = worlds.cached.lock().iter().find(is_same).map(|it| it.world.clone());
        known
            .map_or_else(|| self.timeline.evaluate(&saved, None, draft, result, Some(source), check_cost), Ok)
    }

    /// The worlds in memory, the newest first.
    pub fn cached_worlds(&self) -> Vec<World> {
        self.timeline.worlds.cached.lock().iter().rev().map(|cached| cached.world.clone()).collect()
    }
}

impl Timeline {
    /// The world of `level`, which is the state at `revision`.
    fn world(&self, revision: u64, level: &Level, check_cost: CostCheck) -> Result<World, Problem> {
        let nearest = || {
            let cached = self.worlds.cached.lock();
            let saved = cached.iter().filter_map(|it| Some((it.revision?.abs_diff(revision), &it.world)));
            saved.min_by_key(|(distance, _)| *distance).map(|(distance, world)| (distance, world.clone()))
        };
        if let Some((0, world)) = nearest() {
            return Ok(world);
        }
        let _turn = self.worlds.turn.lock();
        match nearest() {
            Some((0, world)) => Ok(world),
            other => {
                self.evaluate(&other.unwrap_or_default().1, Some(revision), None, level, None, check_cost)
            }
        }
    }

    /// Blobs that this level lacks come from the level `source`.
    fn evaluate(
        &self,
        start: &World,
        revision: Option<u64>,
        draft: Option<Draft>,
        level: &Level,
        source: Option<&str>,
        check_cost: CostCheck,
    ) -> Result<World, Problem> {
        let size = World::cost(level);
        let (latest, kept) = {
            let cached = self.worlds.cached.lock();
            (newest(&cached), newest_size(&cached))
        };
        // An edit redoes only what it reaches, unless it changes a terrain itself.
        let is_step = (revision.is_none() || revision > latest)
            && start.level().of_kind(Kind::Terrain) == level.of_kind(Kind::Terrain);
        let (images, known) = (World::needed_blobs(level), World::needed_blobs(start.level()));
        let decoding =
            decoding_cost(&self.store, images.into_iter().filter(|it| !is_step || !known.contains(it)))?;
        check_cost(decoding.max(if is_step { size.saturating_sub(kept) } else { size }))?;
        self.check_growth(size.saturating_sub(kept))?;
        if let Some(memory) = self.memory.get() {
            // It counts from now, so that idle levels make way meanwhile and no other level takes the same room.
            memory.update(|usage| usage.world = size.max(kept));
        }

        let mut world = start.clone();
        let blobs = |hash| match (self.store.granted_blob(&self.record.name, hash), source) {
            (Err(_), Some(source)) => self.store.granted_blob(source, hash),
            (found, _) => found,
        };
        if let Err(error) = world.update(level, &blobs) {
            self.count_worlds(&self.worlds.cached.lock());
            return Err(Code::Invalid.because(error));
        }
        let shared: HashSet<BlobHash> = start.hashes().collect();
        let pieces = world.hashes().filter(|hash| !shared.contains(hash)).count();
        let changes = if latest.is_some() { start.level().diff(level).len() as u64 } else { 0 };
        let own_size = size.min(pieces as u64 * PIECE_BYTES)
            + self.state_size() * changes.min(UNSHARING_CHANGES) / UNSHARING_CHANGES;

        let (mut cached, latest) = (self.worlds.cached.lock(), latest.max(revision));
        while let Some(oldest) = cached.iter().position(|it| it.is_spare(latest))
            && (cached.len() >= CACHED_WORLDS || spare_size(&cached, latest) > CACHED_BYTES)
        {
            cached.remove(oldest);
        }
        cached.push(CachedWorld {
            revision,
            draft,
            world: world.clone(),
            size,
            own_size,
            made: Instant::now(),
        });
        self.count_worlds(&cached);
        Ok(world)
    }

    /// Drops all that can be spared, and says whether there was any.
    pub(super) fn clear_worlds(&self) -> bool {
        let mut cached = self.worlds.cached.lock();
        let (count, latest) = (cached.len(), newest(&cached));
        cached.retain(|it| !it.is_spare(latest) || it.draft.is_some() && it.made.elapsed() < DRAFT_LIFE);
        self.count_worlds(&cached);
        cached.len() < count
    }

    fn count_worlds(&self, cached: &[CachedWorld]) {
        let (Some(memory), latest) = (self.memory.get(), newest(cached)) else { return };
        memory.update(|usage| {
            (usage.world, usage.cached_worlds) = (newest_size(cached), spare_size(cached, latest))
        });
    }
}
