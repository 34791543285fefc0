//! Importing into a level that exists: a three-way merge of the file, its base and the level.
//!
//! 1. [`origin`] finds the base: the revision that the file was exported from, or its previous import.
//! 2. [`matching`] pairs the file's objects with the base's.
//! 3. [`edits`] lays over the base what the file's author really changed, as against what the
//!    exporter rounded, renamed, reordered or left out.
//! 4. [`writes`] turns those changes into writes. The ruling holds any that a colleague's work is in
//!    the way of.

mod baked;
mod blender;
mod carried;
mod edits;
mod geometry;
mod likeness;
mod matching;
mod motion;
mod origin;
mod record;
mod rigs;
mod verbatim;
mod writes;

use std::borrow::Cow;
use std::io;

use foldhash::{HashMap, HashSet};
use setdress_model::{BlobHash, Delta, Id, Kind, Level, Object, Seen, Write, field};

use self::edits::{Edited, Editor};
use self::geometry::Surfaces;
use self::matching::Matcher;
use self::origin::Candidate;
pub use self::origin::Origin;
use self::record::{Placing, Record};
pub use self::verbatim::{copy_assets, merge_verbatim};
use self::writes::Writer;
use crate::error::Result;
use crate::portable::Portable;
use crate::warning::{Loss, Warning};
use crate::{Base, BlobSource, Blobs, Imported};

/// Where a file's nodes go.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Placement {
    /// Where they went before, or else at the root.
    #[default]
    AsBefore,
    /// Below this node, as a further copy if they are elsewhere already.
    Under(Id),
    /// Into a prefab of this name.
    Prefab(String),
    /// At the root, as new objects, whatever the file resembles.
    Separate,
}

pub struct Merge<'a> {
    pub level: &'a Level,
    /// The level's blobs.
    pub blobs: &'a dyn BlobSource,
    pub file: &'a Imported,
    /// What to remember the file by, such as the end of its path.
    pub source: &'a str,
    pub placement: Placement,
    /// The state of this level that the file is known to be an export of.
    pub exported_from: Option<(Base, &'a Level)>,
    /// Otherwise, states that it may be an export of. Blender drops stamps by default.
    pub maybe_exported_from: &'a [(Base, Level)],
    /// Whether to delete all that the file lacks, even where it looks left out by the exporter.
    pub prune: bool,
}

#[derive(Debug)]
pub struct Plan {
    /// Empty if the file brings nothing new.
    pub writes: Vec<Write>,
    /// Blobs that the writes name beside the file's own.
    pub blobs: Blobs,
    pub origin: Origin,
    /// Nodes that the file lacks and that stay, since the exporter seems to have left them out.
    pub spared: Vec<Id>,
    pub warnings: Vec<Warning>,
}

/// The file's blobs, and behind them the level's.
struct Both<'a>(&'a Blobs, &'a dyn BlobSource);

impl BlobSource for Both<'_> {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>> {
        self.0.blob(hash).or_else(|_| self.1.blob(hash))
    }
}

impl Imported {
    /// The file as a new level, which remembers it for the next import of `source`.
    pub fn into_level(mut self, source: &str) -> (Level, Blobs) {
        let record =
            Record { level: self.level.clone(), placings: vec![Placing::default()], ..Record::default() };
        let hash = record.store(&mut self.blobs);
        let own = Object::default().with(field::IMPORTS.entry(source), hash);
        self.level.apply(&[Delta::creating(Id::LEVEL, own)]);
        (self.level, self.blobs)
    }
}

/// A file compared with one candidate for its base.
struct Trial {
    candidate: Candidate,
    /// The candidate's objects, and those that the file shares only with the level.
    base: Level,
    /// The latter.
    unsure: HashSet<Id>,
    edited: Edited,
    /// How many objects differ, and then how far the candidate is from an original.
    distance: (usize, u32),
}

impl Merge<'_> {
    pub fn plan(&self) -> Result<Plan> {
        let bases =
            self.maybe_exported_from.iter().map(|(_, level)| level).chain(self.exported_from.map(|it| it.1));
        let levels: Vec<&Level> = bases.chain([self.level]).collect();
        let unbaked =
            (self.placement == Placement::AsBefore).then(|| baked::without_baked(self.file, &levels));
        let Some((level, place)) = unbaked.flatten() else { return self.plan_whole() };
        let Imported { blobs, base, stamps, generator, .. } = self.file;
        let file = Imported {
            blobs: level
                .blobs()
                .into_iter()
                .filter_map(|hash| Some((hash, blobs.get(&hash)?.clone())))
                .collect(),
            warnings: Vec::new(),
            base: *base,
            stamps: stamps
                .iter()
                .filter(|(id, _)| level.object(**id).is_some())
                .map(|(a, b)| (*a, *b))
                .collect(),
            generator: generator.clone(),
            level,
        };
        let mut plan = Merge { file: &file, placement: Placement::AsBefore, ..*self }.plan_whole()?;
        let loss =
            Loss::LeftOut("what was baked is not imported, since the level has the strokes that made it");
        plan.warnings.push(Warning { loss, place, count: 1 });
        Ok(plan)
    }

    fn plan_whole(&self) -> Result<Plan> {
        let mut current = Portable::of(self.level);
        let Trial { candidate, base, unsure, edited, .. } = self.closest(&current.level)?;
        let Candidate { origin, mut record, exported, .. } = candidate;
        if let Some(exported) = exported {
            current.variants.extend(exported.variants);
            current.parts.extend(exported.parts);
            // An earlier import of the file may have made some of them assets of their own.
            current.variants.retain(|id, _| !self.level.is_live(*id));
        }
        if matches!(origin, Origin::Import { .. }) && record.exported_from.is_none() {
            record.placings.retain(|placing| placing.is_live(&base, self.level));
        }

        let mut writer = Writer::new(self.level, &current, &unsure);
        for placing in &record.placings {
            writer.change(&placing.place(&base), &placing.place(&edited.level), placing.container.is_none());
        }
        if let Some(placing) = self.new_placing(&record, &base, &edited.level, &mut writer) {
            let assets = base.all().filter(|(id, object)| *id != Id::LEVEL && !record::is_placed(object));
            let assets = assets.map(|(id, object)| (id, object.clone())).collect();
            writer.change(&assets, &placing.place(&edited.level), placing.container.is_none());
            record.placings.push(placing);
        }

        let (mut writes, warnings) = writer.finish();
        let mut blobs = Blobs::new();
        if !writes.is_empty() {
            let generation = record.generation.saturating_add(1);
            let hash = Record { level: edited.level, generation, ..record }.store(&mut blobs);
            let field = field::IMPORTS.entry(self.source);
            writes.push(Write { object: Id::LEVEL, field, seen: Seen::Current, value: Some(hash.into()) });
        }
        Ok(Plan { writes, blobs, origin, spared: edited.spared, warnings })
    }

    /// The base is the candidate from which the fewest edits lead to the file.
    fn closest(&self, current: &Level) -> Result<Trial> {
        let blobs = Both(&self.file.blobs, self.blobs);
        let surfaces = &mut Surfaces::new(&blobs);
        let nodes = origin::count(&self.file.level, Kind::Node);
        let resembles = |other: &Level, surfaces: &mut Surfaces| -> Result<_> {
            // Most of a level's imports are props, too small to be worth matching with a whole level.
            let matcher =
                (origin::count(other, Kind::Node) * 2 > nodes).then(|| Matcher::run(self.file, other));
            matcher.map_or(Ok(false), |matcher| {
                origin::resembles(&self.file.level, other, &matcher.pairs, surfaces)
            })
        };
        let mut best: Option<Trial> = None;
        for candidate in origin::candidates(self)? {
            let candidate = candidate?;
            if !candidate.is_guess || resembles(&candidate.record.level, surfaces)? {
                let trial = self.compare(candidate, current, surfaces)?;
                best = best.into_iter().chain([trial]).min_by_key(|trial| trial.distance);
            }
            if best.as_ref().is_some_and(|best| best.distance.0 == 0) {
                break;
            }
        }
        if let Some(best) = best {
            return Ok(best);
        }
        let is_of_level =
            self.file.stamps.values().any(|id| current.is_live(*id)) || resembles(current, surfaces)?;
        self.compare(
            if is_of_level { Candidate::unknown() } else { Candidate::unrelated() },
            current,
            surfaces,
        )
    }

    fn compare(&self, candidate: Candidate, current: &Level, surfaces: &mut Surfaces) -> Result<Trial> {
        let (base, file, unsure) = self.align(&candidate, current);
        let edited = Editor::new(&base, &file, self.file, surfaces).edited(self.prune)?;
        let differences = base.diff(&edited.level).len() + unsure.len() + edited.spared.len();
        // Another file's record may hold a colleague's edits, which this file would take back.
        let is_anothers = candidate.is_guess && candidate.exported.is_none();
        let distance =
            (differences, if is_anothers { candidate.record.generation.saturating_add(1) } else { 0 });
        Ok(Trial { candidate, base, unsure, edited, distance })
    }

    /// Gives the base, the file with the base's ids, and the objects whose base is only a guess.
    fn align(
        &self,
        Candidate { origin, record, .. }: &Candidate,
        current: &Level,
    ) -> (Level, Level, HashSet<Id>) {
        let mut matcher = Matcher::run(self.file, &record.level);
        let mut base = record.level.clone();
        let mut unsure = HashSet::default();
        // The file may also hold what the level has gained since the base.
        if *origin != Origin::Unrelated && record.placings == [Placing::default()] && !matcher.is_complete() {
            let known: HashSet<Id> = matcher.pairs.values().copied().collect();
            matcher.widen(current);
            unsure.extend(matcher.pairs.values().filter(|id| !known.contains(id)));
            let gained = unsure.iter().filter_map(|id| Some(Delta::creating(*id, current.get(*id)?.clone())));
            base.apply(&gained.collect::<Vec<_>>());
        }
        let is_taken = |id: Id| self.level.object(id).or(base.object(id)).or(current.object(id)).is_some();
        let new_id = |id: Id| {
            let choices = std::iter::successors(Some(id), |id| Some(id.derive(self.source)));
            choices.into_iter().find(|choice| {
                !is_taken(*choice) && (*choice == id || self.file.level.object(*choice).is_none())
            })
        };
        let ids: HashMap<Id, Id> = (self.file.level.all().map(|(id, _)| id))
            .map(|id| (id, matcher.pairs.get(&id).copied().or_else(|| new_id(id)).unwrap_or(id)))
            .collect();
        (base, record::renamed(&self.file.level, |id| ids.get(&id).copied().unwrap_or(id)), unsure)
    }

    /// The further place that the file's nodes go to, unless they are there already.
    fn new_placing(
        &self,
        record: &Record,
        base: &Level,
        file: &Level,
        writer: &mut Writer,
    ) -> Option<Placing> {
        let containers = || record.placings.iter().map(|placing| placing.container);
        let container = match &self.placement {
            Placement::AsBefore | Placement::Separate if !record.placings.is_empty() => return None,
            Placement::AsBefore | Placement::Separate => None,
            Placement::Under(node) if containers().any(|container| container == Some(*node)) => return None,
            Placement::Under(node) => Some(*node),
            Placement::Prefab(_)
                if containers().flatten().any(|id| self.level.kind(id) == Some(Kind::Prefab)) =>
            {
                return None;
            }
            Placement::Prefab(name) => Some(writer.add_prefab(name)),
        };
        let salts = std::iter::successors(Some(container.unwrap_or(Id::LEVEL)), |salt| {
            Some(salt.derive(self.source))
        });
        let placings = [None]
            .into_iter()
            .filter(|_| base.is_empty())
            .chain(salts.map(Some))
            .map(|salt| Placing { container, salt });
        placings.into_iter().find(|placing| placing.is_vacant(file, self.level))
    }
}
