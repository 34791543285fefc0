//! The first half of a merge: which state a file started from, and what its author changed.

pub mod baked;
mod edits;
mod matching;
pub mod origin;

use foldhash::{HashMap, HashSet};
use setdress_model::{Delta, Id, Level};

use self::edits::EditFinder;
use self::matching::Matcher;
use self::origin::{Candidate, Origin};
use super::Merge;
use super::record::{self, PlacedCopy};
use crate::meshes::MeshComparer;
use crate::{Result, RoundTrip, Versions};

/// What a file changed, in the format's terms and with the base's ids.
pub struct Changes {
    pub candidate: Candidate,
    /// The candidate's objects, and the `unsure` ones.
    pub base: Level,
    /// The base with the author's changes.
    pub edited: Level,
    /// Objects that the file shares only with the level, so that either side may have changed them.
    pub unsure: HashSet<Id>,
    /// Nodes that the file lacks, and that are still in `edited`.
    pub spared: Vec<Id>,
}

impl Changes {
    /// How many objects differ, and then how far the candidate is from an original.
    fn distance(&self) -> (usize, u32) {
        let Candidate { is_guess, exported, record, .. } = &self.candidate;
        let differences = self.base.diff(&self.edited).len() + self.unsure.len() + self.spared.len();
        // Another file's record may hold a colleague's edits, which this file would take back.
        let is_of_another_file = *is_guess && exported.is_none();
        (differences, if is_of_another_file { record.generation.saturating_add(1) } else { 0 })
    }
}

pub struct Comparer<'a> {
    pub merge: &'a Merge<'a>,
    pub round_trip: &'a dyn RoundTrip,
    /// The level as it would be exported now.
    pub current: &'a Level,
    pub meshes: MeshComparer<'a>,
}

impl Comparer<'_> {
    /// The base is the candidate from which the fewest edits lead to the file.
    pub fn changes(mut self) -> Result<Changes> {
        let (mut closest, mut least) = (None, (usize::MAX, u32::MAX));
        for candidate in origin::candidates(self.merge, self.round_trip)? {
            let candidate = candidate?;
            if candidate.is_guess
                && !origin::resembles(self.merge.file, &candidate.record.level, &mut self.meshes)?
            {
                continue;
            }
            let changes = self.compare(candidate)?;
            match changes.distance() {
                (0, _) => return Ok(changes),
                distance if distance < least => (closest, least) = (Some(changes), distance),
                _ => {}
            }
        }
        if let Some(changes) = closest {
            return Ok(changes);
        }
        let is_of_level = self.merge.file.stamps.values().any(|id| self.current.is_live(*id))
            || origin::resembles(self.merge.file, self.current, &mut self.meshes)?;
        self.compare(if is_of_level { Candidate::unknown() } else { Candidate::unrelated() })
    }

    fn compare(&mut self, candidate: Candidate) -> Result<Changes> {
        let mut matcher = Matcher::run(self.merge.file, &candidate.record.level);
        let (mut base, mut unsure) = (candidate.record.level.clone(), HashSet::default());
        // The file may also hold what the level has gained since the base.
        let is_whole_level = candidate.record.copies == [PlacedCopy::default()];
        if candidate.origin != Origin::Unrelated && is_whole_level && !matcher.is_complete() {
            let known: HashSet<Id> = matcher.pairs.values().copied().collect();
            matcher.widen(self.current);
            unsure.extend(matcher.pairs.values().filter(|id| !known.contains(id)));
            let gained =
                unsure.iter().filter_map(|id| Some(Delta::creating(*id, self.current.get(*id)?.clone())));
            base.apply(&gained.collect::<Vec<_>>());
        }
        let file = self.with_ids_of(&base, matcher.pairs);
        let versions = Versions { base: &base, file: &file, blobs: self.meshes.blobs };
        let finder = EditFinder::new(versions, self.merge.file, self.round_trip, &mut self.meshes)?;
        let (edited, spared) = finder.edited(self.merge.prune)?;
        Ok(Changes { candidate, base, edited, unsure, spared })
    }

    /// The file, in which each paired object has its partner's id, and each other one a free id.
    fn with_ids_of(&self, base: &Level, mut ids: HashMap<Id, Id>) -> Level {
        let (file, levels) = (&self.merge.file.level, [self.merge.level, base, self.current]);
        let is_taken = |id: Id| levels.iter().any(|level| level.object(id).is_some());
        for (id, _) in file.all() {
            ids.entry(id).or_insert_with(|| {
                let mut free = id;
                while is_taken(free) || free != id && file.object(free).is_some() {
                    free = free.derive(self.merge.source);
                }
                free
            });
        }
        record::with_ids(file, |id| ids.get(&id).copied().unwrap_or(id))
    }
}
