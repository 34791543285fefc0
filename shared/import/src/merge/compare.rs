//! The first half of a merge: which state a file started from, and what its author changed.

pub mod baked;
mod edits;
pub mod instances;
mod matching;
pub mod namesakes;
pub mod origin;
mod outline;

use foldhash::HashSet;
use setdress_model::{Delta, Id, Level};

use self::edits::EditFinder;
use self::instances::Duplicate;
use self::matching::Matcher;
use self::namesakes::SameNameImport;
use self::origin::{BaseCandidate, ChosenBase, MeshSignature};
use super::Merge;
use super::record::{self, PlacedCopy};
use crate::identity::Salt;
use crate::meshes::MeshComparer;
use crate::{ExportedLevel, Placement, Result, RoundTrip, Versions};

/// What a file changed, in the format's terms and with the base's ids.
pub struct FileChanges {
    pub candidate: BaseCandidate,
    /// The candidate's objects, the `unsure` ones, and the `duplicates` as they were made.
    pub base: Level,
    /// The base with the author's changes.
    pub edited: Level,
    /// Objects that the file shares only with the level, so that either side may have changed them.
    pub unsure: HashSet<Id>,
    /// Nodes that the file lacks, and that are still in `edited`.
    pub spared: Vec<Id>,
    pub duplicates: Vec<Duplicate>,
    /// The parts of the instances in `base`, and of those in the level.
    pub parts: instances::Parts,
    /// Whether the level has another file of this name, and nothing that this one is a version of.
    pub is_beside_namesake: bool,
}

impl FileChanges {
    /// How many objects differ, and then how far the candidate is from an original.
    fn distance(&self) -> (usize, u32) {
        let BaseCandidate { is_guess, origin, record, .. } = &self.candidate;
        let differences = self.base.diff(&self.edited).len()
            + self.unsure.len()
            + self.spared.len()
            + self.duplicates.len();
        // Another file's record may hold a colleague's edits, which this file would take back.
        let is_of_another_file = *is_guess && matches!(origin, ChosenBase::Import { .. });
        (differences, if is_of_another_file { record.generation.saturating_add(1) } else { 0 })
    }
}

pub struct Comparer<'a> {
    pub merge: &'a Merge<'a>,
    pub round_trip: &'a dyn RoundTrip,
    pub salt: Salt<'a>,
    /// The level as it would be exported now.
    pub current: &'a ExportedLevel,
    pub meshes: MeshComparer<'a>,
}

impl Comparer<'_> {
    /// The changes, with the key to record them under.
    pub fn changes(mut self, namesakes: Vec<SameNameImport>) -> Result<FileChanges> {
        let merge = self.merge;
        // Each export that someone brings back under one name takes the place of their last.
        let last_export = namesakes.iter().find(|it| it.is_own && it.record.exported_from.is_some());
        let last_export = last_export.map(|it| it.key.clone());
        let (mut earlier, mut has_strangers) = (Vec::new(), false);
        for namesake in namesakes {
            if merge.exported_from.is_some() || namesake.is_same_file(merge, &mut self.meshes)? {
                earlier.push(namesake);
            } else {
                has_strangers = true;
            }
        }
        let likeness = if has_strangers { MeshSignature::Surface } else { MeshSignature::Extent };
        let mut changes = self.closest(earlier, likeness)?;

        let BaseCandidate { origin, record, key, .. } = &mut changes.candidate;
        changes.is_beside_namesake =
            has_strangers && *origin == ChosenBase::Unrelated && merge.placement != Placement::Separate;
        let free = || namesakes::free_key(merge.level, merge.source);
        *key = key.take().or(last_export.filter(|_| record.exported_from.is_some())).or_else(free);
        Ok(changes)
    }

    /// The base is the candidate from which the fewest edits lead to the file.
    fn closest(&mut self, earlier: Vec<SameNameImport>, likeness: MeshSignature) -> Result<FileChanges> {
        let (merge, current) = (self.merge, &self.current.level);
        let (mut closest, mut least) = (None, (usize::MAX, u32::MAX));
        for candidate in origin::candidates(merge, self.round_trip, earlier) {
            let candidate = candidate?;
            if candidate.is_guess
                && !origin::resembles(merge.file, &candidate.record.level, likeness, &mut self.meshes)?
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
        let is_of_level = merge.placement == Placement::AsBefore
            && (merge.file.stamps.values().any(|id| current.is_live(*id))
                || origin::resembles(merge.file, current, likeness, &mut self.meshes)?);
        self.compare(if is_of_level { BaseCandidate::unknown() } else { BaseCandidate::unrelated() })
    }

    fn compare(&mut self, mut candidate: BaseCandidate) -> Result<FileChanges> {
        let (merge, current) = (self.merge, &self.current.level);
        if candidate.exported.is_none()
            && let Some(state) = candidate.record.exported_from.and_then(merge.state_of)
        {
            let exported = self.round_trip.as_exported(&state);
            candidate.exported = Some((state, exported));
        }
        let mut parts = self.current.parts.clone();
        parts.extend(candidate.exported.iter().flat_map(|(_, exported)| exported.parts.clone()));

        let mut matcher = Matcher::run(merge.file, &candidate.record.level, &parts);
        let (mut base, mut unsure) = (candidate.record.level.clone(), HashSet::default());
        // The file may also hold what the level has gained since the base.
        let is_whole_level = candidate.record.copies == [PlacedCopy::default()];
        if candidate.origin != ChosenBase::Unrelated && is_whole_level && !matcher.is_complete() {
            let known: HashSet<Id> = matcher.pairs.values().copied().collect();
            matcher.widen(current);
            unsure.extend(matcher.pairs.values().filter(|id| !known.contains(id)));
            let gained = unsure.iter().filter_map(|id| Some(Delta::creating(*id, current.get(*id)?.clone())));
            base.apply(&gained.collect::<Vec<_>>());
        }
        let mut ids = matcher.pairs;
        let free_id = |id, base: &Level| self.free_id(self.salt.new_id(id), base);
        let duplicates = instances::add_duplicates(merge.file, &mut base, &mut parts, &mut ids, free_id);

        // In the file, each paired object gets its partner's id, and each other one a free id.
        for (id, _) in merge.file.level.all() {
            ids.entry(id).or_insert_with(|| free_id(id, &base));
        }
        let mut file = record::with_ids(&merge.file.level, |id| ids.get(&id).copied().unwrap_or(id));
        instances::mend_references(merge.file, &mut file, &ids, &parts);
        instances::drop_duplicated_channels(&mut file, &duplicates);
        let versions = Versions { base: &base, file: &file, blobs: self.meshes.blobs };
        let finder = EditFinder::new(versions, merge, &ids, self.round_trip, &mut self.meshes)?;
        let (mut edited, spared) = finder.edited(merge.prune)?;

        // A part that has left its instance is a node of its own.
        let taken_out = instances::taken_out(&base, &edited, &parts);
        if !taken_out.is_empty() {
            let own_id = |id: Id| self.free_id(id.derive("taken out"), &base);
            edited = record::with_ids(&edited, |id| if taken_out.contains(&id) { own_id(id) } else { id });
        }
        Ok(FileChanges {
            candidate,
            base,
            edited,
            unsure,
            spared,
            duplicates,
            parts,
            is_beside_namesake: false,
        })
    }

    /// `id` or, if that is taken, another for a new object.
    fn free_id(&self, id: Id, base: &Level) -> Id {
        let (file, levels) = (&self.merge.file.level, [self.merge.level, base, &self.current.level]);
        let mut free = id;
        while levels.iter().any(|it| it.object(free).is_some()) || free != id && file.object(free).is_some() {
            free = self.salt.derive(free);
        }
        free
    }
}
