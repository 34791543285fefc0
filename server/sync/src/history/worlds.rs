//! A level's terrain and scatter, at the states that were lately asked for.

use foldhash::HashSet;
use parking_lot::Mutex;
use setdress_model::{BlobHash, Level};
use setdress_protocol::api::{Code, Problem};
use setdress_world::World;

use super::Timeline;

/// How many states are kept, so that a client can fetch what a draft names while others draft too.
const KEPT_WORLDS: usize = 32;
/// How many tiles and batches they may have between them that are not shared: about 200 MB.
const KEPT_PIECES: usize = 1024;

#[derive(Default)]
pub(crate) struct Worlds {
    /// One evaluation runs at a time, so all who ask after an edit share the work.
    turn: Mutex<()>,
    /// The oldest first.
    kept: Mutex<Vec<Kept>>,
}

struct Kept {
    /// A draft has none.
    revision: Option<u64>,
    world: World,
    /// How many tiles and batches it does not share with the world that it was made from.
    pieces: usize,
}

impl Timeline {
    /// The world of `level`, which is the state at `revision`.
    pub fn world(&self, revision: u64, level: &Level) -> Result<World, Problem> {
        let nearest = || {
            let kept = self.worlds.kept.lock();
            let saved = kept.iter().filter_map(|it| Some((it.revision?.abs_diff(revision), &it.world)));
            saved.min_by_key(|(distance, _)| *distance).map(|(distance, world)| (distance, world.clone()))
        };
        if let Some((0, world)) = nearest() {
            return Ok(world);
        }
        let _turn = self.worlds.turn.lock();
        match nearest() {
            Some((0, world)) => Ok(world),
            other => self.evaluate(&other.unwrap_or_default().1, Some(revision), level),
        }
    }

    /// The world of a level that is not saved, from that of the state that it was made from.
    pub fn draft(&self, saved: &World, level: &Level) -> Result<World, Problem> {
        let _turn = self.worlds.turn.lock();
        self.evaluate(saved, None, level)
    }

    /// The worlds in memory, the newest first.
    pub fn worlds(&self) -> Vec<World> {
        self.worlds.kept.lock().iter().rev().map(|kept| kept.world.clone()).collect()
    }

    fn evaluate(&self, start: &World, revision: Option<u64>, level: &Level) -> Result<World, Problem> {
        let mut world = start.clone();
        let blobs = |hash| self.store.granted_blob(&self.record.name, hash);
        world.follow(level, &blobs).map_err(|error| Code::Invalid.because(error))?;
        let shared: HashSet<BlobHash> = start.hashes().collect();
        let pieces = world.hashes().filter(|hash| !shared.contains(hash)).count();

        let mut kept = self.worlds.kept.lock();
        // The newest saved state stays, since drafts and later revisions start from it.
        let head = kept.iter().map(|it| it.revision).chain([revision]).max().flatten();
        let spare = |it: &Kept| it.revision.is_none() || it.revision != head;
        while let Some(oldest) = kept.iter().position(spare)
            && (kept.len() >= KEPT_WORLDS
                || kept.iter().filter(|it| spare(it)).map(|it| it.pieces).sum::<usize>() > KEPT_PIECES)
        {
            kept.remove(oldest);
        }
        kept.push(Kept { revision, world: world.clone(), pieces });
        Ok(world)
    }
}
