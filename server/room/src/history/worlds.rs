//! A level's terrain and scatter, at the states that were lately asked for.

use foldhash::HashSet;
use parking_lot::Mutex;
use setdress_model::{BlobHash, Command, Context, Edit, Level, rule};
use setdress_protocol::api::{Code, CostCheck, Edge, Problem};
use setdress_world::World;

use super::{Timeline, View};

/// How many states are kept, so that a client can fetch what a draft names while others draft too.
const CACHED_WORLDS: usize = 32;
/// How many tiles and batches they may have between them that are not shared: about 200 MB.
const CACHED_PIECES: usize = 1024;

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
    /// How many tiles and batches it does not share with the world that it was made from.
    pieces: usize,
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
        known.map_or_else(|| self.timeline.evaluate(&saved, None, draft, &level, check_cost), Ok)
    }

    /// Whether the world of a state is in memory, or is a step forward from the newest that is.
    pub fn is_world_near(&self, at: Option<&str>) -> Result<bool, Problem> {
        let revision = self.find(at, Edge::End)?;
        let saved: Vec<u64> =
            self.timeline.worlds.cached.lock().iter().filter_map(|it| it.revision).collect();
        Ok(saved.contains(&revision) || saved.iter().max().is_some_and(|newest| *newest < revision))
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
            other => self.evaluate(&other.unwrap_or_default().1, Some(revision), None, level, check_cost),
        }
    }

    fn evaluate(
        &self,
        start: &World,
        revision: Option<u64>,
        draft: Option<Draft>,
        level: &Level,
        check_cost: CostCheck,
    ) -> Result<World, Problem> {
        check_cost(World::cost(level))?;
        let mut world = start.clone();
        let blobs = |hash| self.store.granted_blob(&self.record.name, hash);
        world.update(level, &blobs).map_err(|error| Code::Invalid.because(error))?;
        let shared: HashSet<BlobHash> = start.hashes().collect();
        let pieces = world.hashes().filter(|hash| !shared.contains(hash)).count();

        let mut cached = self.worlds.cached.lock();
        // The newest saved state stays, since drafts and later revisions start from it.
        let head = cached.iter().map(|it| it.revision).chain([revision]).max().flatten();
        let spare = |it: &CachedWorld| it.revision.is_none() || it.revision != head;
        while let Some(oldest) = cached.iter().position(spare)
            && (cached.len() >= CACHED_WORLDS
                || cached.iter().filter(|it| spare(it)).map(|it| it.pieces).sum::<usize>() > CACHED_PIECES)
        {
            cached.remove(oldest);
        }
        cached.push(CachedWorld { revision, draft, world: world.clone(), pieces });
        Ok(world)
    }
}
