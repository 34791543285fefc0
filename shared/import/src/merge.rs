//! Importing into a level that exists: a three-way merge of the file, its base and the level.
//!
//! 1. [`compare`] finds the base, pairs the file's objects with it, and says what the author changed, as
//!    against what the exporter rounded, renamed, reordered or left out. It makes no writes.
//! 2. [`writes`] puts the base and those changes in the level's own ids and terms, and never sees the file.
//! 3. The caller hands both to [`setdress_model::merge`], which alone decides what a colleague's work is in the
//!    way of.

mod compare;
mod image;
mod kinds;
mod kit;
mod record;
mod writes;

use foldhash::HashMap;
use setdress_model::{Delta, Id, Kind, Level, Object, Write, field};

use self::compare::namesakes::SameNameImport;
pub use self::compare::namesakes::{FOLDER_KEY_END, file_name, imported_ids, places_of};
pub use self::compare::origin::ChosenBase;
use self::compare::{Comparer, baked};
pub use self::image::ImageImport;
pub use self::kit::Kit;
use self::record::{PlacedCopy, Record, is_per_copy, with_ids};
pub use self::record::{imported_files, map_record};
use crate::identity::Salt;
use crate::meshes::MeshComparer;
use crate::{Base, BlobSource, Blobs, Format, Imported, Loss, Result, Warning};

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
    pub format: &'a Format,
    /// What to remember the file by, such as the end of its path.
    pub source: &'a str,
    /// The keys of the level's `imports` that the person who is importing wrote last.
    pub own_imports: &'a [String],
    /// Whether they say that it is the file that was imported as `source` before, whatever it holds now.
    pub is_same_file: bool,
    pub placement: Placement,
    /// The state of this level that the file is known to be an export of.
    pub exported_from: Option<(Base, &'a Level)>,
    /// Otherwise, states that it may be an export of. Blender drops stamps by default.
    pub maybe_exported_from: &'a [(Base, Level)],
    /// Finds the state that an earlier import took its file to be an export of.
    pub state_of: &'a dyn Fn(Base) -> Option<Level>,
    /// Whether to delete all that the file lacks, even where it looks left out by the exporter.
    pub prune: bool,
}

#[derive(Debug)]
pub struct Plan {
    /// The level as the file's author knew it.
    pub base: Level,
    /// What they made of that. It is empty if the file brings nothing new.
    pub writes: Vec<Write>,
    /// Blobs that the writes name beside the file's own.
    pub blobs: Blobs,
    pub origin: ChosenBase,
    /// Whether it is added beside another file of its name, of which it does not seem to be a version.
    pub is_beside_namesake: bool,
    /// The prefab that holds the file's nodes.
    pub prefab: Option<Id>,
    /// Nodes that the file lacks and that stay, since the exporter seems to have left them out.
    pub spared: Vec<Id>,
    pub warnings: Vec<Warning>,
}

impl Imported {
    /// The file as a new level, which remembers it for the next import of `source`.
    pub fn into_level(mut self, source: &str) -> (Level, Blobs) {
        let salt = Salt::of(&self);
        self.level = with_ids(&self.level, |id| salt.new_id(id));
        let record =
            Record { level: self.level.clone(), copies: vec![PlacedCopy::default()], ..Record::default() };
        let hash = record.store(&mut self.blobs);
        let own = Object::default().with(field::IMPORTS.entry(source), hash);
        self.level.apply(&[Delta::creating(Id::LEVEL, own)]);
        (self.level, self.blobs)
    }
}

impl Merge<'_> {
    /// For a file that shares nothing with others.
    pub fn plan(&self) -> Result<Plan> {
        self.plan_in(&mut Kit::default())
    }

    pub fn plan_in(&self, kit: &mut Kit) -> Result<Plan> {
        let unbaked = baked::without_baked(self);
        let file = unbaked.as_ref().map_or(self.file, |(file, _)| file);
        let merge = &Merge { file, placement: self.placement.clone(), ..*self };
        let round_trip = &*(self.format.round_trip)(file);
        let namesakes = SameNameImport::all(self.level, self.blobs, self.source, self.own_imports)?;
        let current = round_trip.as_exported(&merge.within_reach(&namesakes));
        let blobs: (&dyn BlobSource, _) = (&file.blobs, self.blobs);
        let salt = Salt::of(file);
        let comparer =
            Comparer { merge, round_trip, salt, current: &current, meshes: MeshComparer::new(&blobs) };

        let mut changes = comparer.changes(namesakes)?;
        kit.name_textures(&mut changes.edited, &changes.base);
        let sharing = kit.share(merge, salt, &mut changes);
        let mut plan =
            writes::plan(merge, round_trip, salt, current, changes, sharing, &mut kit.asset_orders);

        if let Some((_, place)) = unbaked {
            let reason = "what was baked is not imported, since the level has the strokes that made it";
            plan.warnings.push(Warning { loss: Loss::LeftOut(reason), place, count: 1 });
        }
        Ok(plan)
    }

    /// The part of the level whose export the merge has to see. That of a file that is only ever a prefab is its assets,
    /// which keeps a kit of many files from costing as many exports of the whole level.
    fn within_reach(&self, namesakes: &[SameNameImport]) -> Level {
        let records = || namesakes.iter().map(|it| &it.record);
        let is_prefab =
            |copy: &PlacedCopy| copy.container.and_then(|id| self.level.kind(id)) == Some(Kind::Prefab);
        let is_piece = matches!(self.placement, Placement::Prefab(_))
            && self.file.stamps.is_empty()
            && records().flat_map(|record| &record.copies).all(is_prefab);
        if !is_piece {
            return self.level.clone();
        }
        let mut pending: Vec<Id> =
            records().flat_map(|record| record.level.all()).map(|(id, _)| id).collect();
        let mut assets = HashMap::default();
        while let Some(id) = pending.pop() {
            let is_asset = |it: &&Object| !is_per_copy(it) && it.kind().is_some_and(Kind::is_asset);
            if let Some(asset) = self.level.get(id).filter(is_asset)
                && assets.insert(id, asset.clone()).is_none()
            {
                pending.extend(asset.references());
            }
        }
        assets.into_iter().collect()
    }
}
