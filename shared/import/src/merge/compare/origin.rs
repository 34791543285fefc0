//! What a file may be a later version of.

use std::fmt;

use setdress_model::{Kind, Level, field};

use super::instances::Parts;
use super::matching::Matcher;
use super::namesakes::{SameNameImport, imports, split_key};
use crate::merge::record::{PlacedCopy, Record};
use crate::meshes::MeshComparer;
use crate::tolerance::{false_if_blob_missing, stem};
use crate::{Base, ExportedLevel, Imported, Merge, Placement, Result, RoundTrip};

/// How many meshes are compared to tell a renamed file from a stranger with the same node names.
const MESH_SAMPLE: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ChosenBase {
    Export {
        revision: u64,
    },
    /// The previous import of this file, or of one that it is much like.
    Import {
        source: String,
    },
    /// It holds the level's objects, but as of when is not known. Each difference becomes a conflict.
    Unknown,
    Unrelated,
}

impl fmt::Display for ChosenBase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Export { revision } => write!(formatter, "the export of revision {revision}"),
            Self::Import { source } => write!(formatter, "the previous import of {source}"),
            Self::Unknown => formatter.write_str("an unknown revision of the level"),
            Self::Unrelated => formatter.write_str("nothing in the level"),
        }
    }
}

/// A possible base.
pub struct BaseCandidate {
    pub origin: ChosenBase,
    pub record: Record,
    /// The key of the record that the import replaces.
    pub key: Option<String>,
    /// The state that it comes from, and its export.
    pub exported: Option<(Level, ExportedLevel)>,
    /// Whether it counts only if the file [`resembles`] it.
    pub is_guess: bool,
}

impl BaseCandidate {
    pub fn unrelated() -> Self {
        Self {
            origin: ChosenBase::Unrelated,
            record: Record::default(),
            key: None,
            exported: None,
            is_guess: false,
        }
    }

    pub fn unknown() -> Self {
        let record = Record { copies: vec![PlacedCopy::default()], ..Record::default() };
        Self { origin: ChosenBase::Unknown, record, ..Self::unrelated() }
    }

    fn export(base: Base, state: &Level, round_trip: &dyn RoundTrip, is_guess: bool) -> Self {
        let exported = round_trip.as_exported(state);
        let live = exported.level.all().filter(|(id, _)| exported.level.is_live(*id));
        let level = live.map(|(id, object)| (id, object.without(&[field::IMPORTS]))).collect();
        let record = Record { level, exported_from: Some(base), ..Self::unknown().record };
        let origin = ChosenBase::Export { revision: base.revision };
        Self { origin, record, key: None, exported: Some((state.clone(), exported)), is_guess }
    }

    /// The record of another file, or of a colleague's copy of an export.
    fn guess(key: &str, record: Record) -> Self {
        let origin = ChosenBase::Import { source: split_key(key).0.to_owned() };
        Self { origin, record, key: None, exported: None, is_guess: true }
    }

    fn same_file(SameNameImport { key, record, is_own }: SameNameImport) -> Self {
        let is_guess = !is_own && record.exported_from.is_some();
        let guess = Self::guess(&key, record);
        if is_guess { guess } else { Self { key: Some(key), is_guess, ..guess } }
    }
}

type Candidates<'a> = Box<dyn Iterator<Item = Result<BaseCandidate>> + 'a>;

/// The possible bases. Of two that fit equally well, the earlier is the one to take.
///
/// `earlier` has the imports of this very file.
pub fn candidates<'a>(
    merge: &'a Merge,
    round_trip: &'a dyn RoundTrip,
    mut earlier: Vec<SameNameImport>,
) -> Candidates<'a> {
    let listed = |all: Vec<SameNameImport>| all.into_iter().map(BaseCandidate::same_file).map(Ok);
    let is_export_of =
        |it: &SameNameImport, base| it.record.exported_from.is_some_and(|it| it.is_same_revision(base));
    if merge.placement != Placement::AsBefore {
        earlier.retain(|it| it.record.exported_from.is_none());
        return Box::new(listed(earlier));
    } else if let Some((base, state)) = merge.exported_from {
        let export = BaseCandidate::export(base, state, round_trip, false);
        // A file that is edited and imported again and again keeps its first stamp.
        earlier.retain(|it| is_export_of(it, base));
        return match earlier.iter().position(|it| it.is_own).map(|at| earlier.swap_remove(at)) {
            Some(SameNameImport { key, record, .. }) => {
                Box::new(std::iter::once(Ok(BaseCandidate { record, key: Some(key), ..export })))
            }
            None => Box::new(std::iter::once(Ok(export)).chain(listed(earlier))),
        };
    }
    // Taking too early a state for the base makes conflicts, but too late a one undoes work.
    let mut exports: Vec<_> = merge.maybe_exported_from.iter().collect();
    exports.retain(|(base, _)| !earlier.iter().any(|it| it.is_own && is_export_of(it, *base)));
    exports.sort_by_key(|(base, _)| base.revision);
    let exports =
        exports.into_iter().map(|(base, state)| Ok(BaseCandidate::export(*base, state, round_trip, true)));
    // The file may have been imported under another name.
    let mut others = imports(merge.level);
    let is_known = earlier.iter().any(|it| it.is_own || it.record.exported_from.is_none());
    others.retain(|(key, _)| !is_known && split_key(key).0 != merge.source);
    let load =
        |(key, hash): (String, _)| Ok(BaseCandidate::guess(&key, Record::decode(&merge.blobs.fetch(hash)?)?));
    Box::new(listed(earlier).chain(exports).chain(others.into_iter().map(load)))
}

/// What two meshes must have in common to count as one.
#[derive(Clone, Copy)]
pub enum MeshSignature {
    Extent,
    Surface,
}

pub fn count(level: &Level, kind: Kind) -> usize {
    level.all().filter(|(id, object)| object.kind() == Some(kind) && level.is_live(*id)).count()
}

/// Whether most of the file's nodes are in `other` under their names, with meshes that are alike.
pub fn resembles(
    file: &Imported,
    other: &Level,
    likeness: MeshSignature,
    meshes: &mut MeshComparer,
) -> Result<bool> {
    let nodes = count(&file.level, Kind::Node);
    // Most of a level's imports are props, too small to be worth matching with a whole level.
    if count(other, Kind::Node) * 2 <= nodes {
        return Ok(false);
    }
    let (pairs, file) = (Matcher::run(file, other, &Parts::default()).pairs, &file.level);
    let paired = |kind| {
        file.of_kind(kind).into_iter().filter_map(|(id, object)| Some((object, other.get(*pairs.get(&id)?)?)))
    };
    let namesakes =
        paired(Kind::Node).filter(|(new, old)| old.name().is_empty() || stem(new.name()) == stem(old.name()));
    if namesakes.count() * 2 <= nodes {
        return Ok(false);
    }
    let (mut compared, mut alike) = (0, 0);
    for (new, old) in paired(Kind::Mesh).take(MESH_SAMPLE) {
        compared += 1;
        alike += usize::from(match likeness {
            MeshSignature::Extent => false_if_blob_missing(meshes.same_extent(old, new))?,
            MeshSignature::Surface => meshes.same(&old.geometry_slots(), &new.geometry_slots())?,
        });
    }
    Ok(alike * 2 >= compared && (compared > 0 || count(file, Kind::Mesh) == 0))
}
