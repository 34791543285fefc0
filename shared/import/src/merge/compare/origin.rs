//! What a file may be a later version of.

use std::fmt;

use setdress_model::{Id, Kind, Level, field};

use super::matching::Matcher;
use crate::merge::record::{PlacedCopy, Record};
use crate::meshes::MeshComparer;
use crate::tolerance::{false_if_blob_missing, stem};
use crate::{Base, ExportedLevel, Imported, Merge, Placement, Result, RoundTrip};

/// How many meshes are compared to tell a renamed file from a stranger with the same node names.
const MESH_SAMPLE: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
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

impl fmt::Display for Origin {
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
pub struct Candidate {
    pub origin: Origin,
    pub record: Record,
    /// The export that it comes from.
    pub exported: Option<ExportedLevel>,
    /// Whether it counts only if the file [`resembles`] it.
    pub is_guess: bool,
}

impl Candidate {
    pub fn unrelated() -> Self {
        Self { origin: Origin::Unrelated, record: Record::default(), exported: None, is_guess: false }
    }

    pub fn unknown() -> Self {
        let record = Record { copies: vec![PlacedCopy::default()], ..Record::default() };
        Self { origin: Origin::Unknown, record, ..Self::unrelated() }
    }

    fn export(base: Base, exported: ExportedLevel, is_guess: bool) -> Self {
        let live = exported.level.all().filter(|(id, _)| exported.level.is_live(*id));
        let level = live.map(|(id, object)| (id, object.without(&[field::IMPORTS]))).collect();
        let record = Record { level, exported_from: Some(base), ..Self::unknown().record };
        Self {
            origin: Origin::Export { revision: base.revision },
            record,
            exported: Some(exported),
            is_guess,
        }
    }
}

type Candidates<'a> = Box<dyn Iterator<Item = Result<Candidate>> + 'a>;

/// The possible bases. Of two that fit equally well, the earlier is the one to take.
pub fn candidates<'a>(merge: &'a Merge, round_trip: &'a dyn RoundTrip) -> Result<Candidates<'a>> {
    let only = |candidate| -> Candidates { Box::new(std::iter::once(Ok(candidate))) };
    let imports = merge.level.object(Id::LEVEL).map(|own| own.entries(&field::IMPORTS)).unwrap_or_default();
    let mut imports: Vec<_> = imports
        .into_iter()
        .filter_map(|(source, hash)| Some((source.to_string(), hash.as_blob()?)))
        .collect();
    let load = |(source, hash): (String, _)| -> Result<Candidate> {
        let (record, is_guess) = (Record::decode(&merge.blobs.fetch(hash)?)?, source != merge.source);
        Ok(Candidate { origin: Origin::Import { source }, record, exported: None, is_guess })
    };
    let own = imports.extract_if(.., |(source, _)| source == merge.source).next().map(load).transpose()?;
    let own_base = own.as_ref().and_then(|own| own.record.exported_from);
    match (&merge.placement, merge.exported_from) {
        (Placement::Separate, _) => return Ok(only(Candidate::unrelated())),
        (Placement::Under(_) | Placement::Prefab(_), _) => {
            return Ok(only(own.filter(|_| own_base.is_none()).unwrap_or_else(Candidate::unrelated)));
        }
        (Placement::AsBefore, Some((base, level))) => {
            let export = Candidate::export(base, round_trip.as_exported(level), false);
            // A file that is edited and imported again and again keeps its first stamp.
            return Ok(only(match own.filter(|_| own_base == Some(base)) {
                Some(own) => Candidate { record: own.record, ..export },
                None => export,
            }));
        }
        (Placement::AsBefore, None) => {}
    }
    // Taking too early a state for the base makes conflicts, but too late a one undoes work.
    let mut exports: Vec<_> =
        merge.maybe_exported_from.iter().filter(|(base, _)| Some(*base) != own_base).collect();
    exports.sort_by_key(|(base, _)| base.revision);
    let exports = exports
        .into_iter()
        .map(|(base, level)| Ok(Candidate::export(*base, round_trip.as_exported(level), true)));
    Ok(match own {
        Some(own) => Box::new(only(own).chain(exports)),
        // The file may have been imported under another name.
        None => Box::new(exports.chain(imports.into_iter().map(load))),
    })
}

fn count(level: &Level, kind: Kind) -> usize {
    level.all().filter(|(id, object)| object.kind() == Some(kind) && level.is_live(*id)).count()
}

/// Whether most of the file's nodes are in `other` under their names, with meshes of the same size.
pub fn resembles(file: &Imported, other: &Level, meshes: &mut MeshComparer) -> Result<bool> {
    let nodes = count(&file.level, Kind::Node);
    // Most of a level's imports are props, too small to be worth matching with a whole level.
    if count(other, Kind::Node) * 2 <= nodes {
        return Ok(false);
    }
    let (pairs, file) = (Matcher::run(file, other).pairs, &file.level);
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
        alike += usize::from(false_if_blob_missing(meshes.same_extent(old, new))?);
    }
    Ok(alike * 2 >= compared && (compared > 0 || count(file, Kind::Mesh) == 0))
}
