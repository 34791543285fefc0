//! What a file may be a later version of.

use std::fmt;

use foldhash::HashMap;
use setdress_model::{Id, Kind, Level, field};

use super::geometry::Surfaces;
use super::likeness::{stem, unless_gone};
use super::record::{Placing, Record};
use super::{Merge, Placement};
use crate::Base;
use crate::blobs::fetch;
use crate::error::Result;
use crate::portable::Portable;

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
    pub exported: Option<Portable>,
    /// Whether it counts only if the file [`resembles`] it.
    pub is_guess: bool,
}

impl Candidate {
    pub fn unrelated() -> Self {
        Self { origin: Origin::Unrelated, record: Record::default(), exported: None, is_guess: false }
    }

    pub fn unknown() -> Self {
        let record = Record { placings: vec![Placing::default()], ..Record::default() };
        Self { origin: Origin::Unknown, record, ..Self::unrelated() }
    }

    fn export(base: Base, level: &Level, is_guess: bool) -> Self {
        let portable = Portable::of(level);
        let live = portable.level.all().filter(|(id, _)| portable.level.is_live(*id));
        let level = live.map(|(id, object)| (id, object.without(&[field::IMPORTS]))).collect();
        let record = Record { level, exported_from: Some(base), ..Self::unknown().record };
        Self {
            origin: Origin::Export { revision: base.revision },
            record,
            exported: Some(portable),
            is_guess,
        }
    }
}

type Candidates<'a> = Box<dyn Iterator<Item = Result<Candidate>> + 'a>;

/// The possible bases. Of two that fit equally well, the earlier is the one to take.
pub fn candidates<'a>(merge: &'a Merge) -> Result<Candidates<'a>> {
    let only = |candidate| -> Candidates { Box::new(std::iter::once(Ok(candidate))) };
    let imports = merge.level.object(Id::LEVEL).map(|own| own.entries(&field::IMPORTS)).unwrap_or_default();
    let mut imports: Vec<_> = imports
        .into_iter()
        .filter_map(|(source, hash)| Some((source.to_string(), hash.as_blob()?)))
        .collect();
    let load = |(source, hash): (String, _)| -> Result<Candidate> {
        let (record, is_guess) = (Record::decode(&fetch(merge.blobs, hash)?)?, source != merge.source);
        Ok(Candidate { origin: Origin::Import { source }, record, exported: None, is_guess })
    };
    let own = imports.extract_if(.., |(source, _)| source == merge.source).next().map(load).transpose()?;
    let followed = own.as_ref().and_then(|own| own.record.exported_from);
    match (&merge.placement, merge.exported_from) {
        (Placement::Separate, _) => return Ok(only(Candidate::unrelated())),
        (Placement::Under(_) | Placement::Prefab(_), _) => {
            return Ok(only(own.filter(|_| followed.is_none()).unwrap_or_else(Candidate::unrelated)));
        }
        (Placement::AsBefore, Some((base, level))) => {
            let export = Candidate::export(base, level, false);
            // A file that is edited and imported again and again keeps its first stamp.
            return Ok(only(match own.filter(|_| followed == Some(base)) {
                Some(own) => Candidate { record: own.record, ..export },
                None => export,
            }));
        }
        (Placement::AsBefore, None) => {}
    }
    // Taking too early a state for the base makes conflicts, but too late a one undoes work.
    let mut exports: Vec<_> =
        merge.maybe_exported_from.iter().filter(|(base, _)| Some(*base) != followed).collect();
    exports.sort_by_key(|(base, _)| base.revision);
    let exports = exports.into_iter().map(|(base, level)| Ok(Candidate::export(*base, level, true)));
    let renamed = imports.into_iter().take(if own.is_some() { 0 } else { usize::MAX }).map(load);
    Ok(Box::new(own.map(Ok).into_iter().chain(exports).chain(renamed)))
}

pub fn count(level: &Level, kind: Kind) -> usize {
    level.all().filter(|(id, object)| object.kind() == Some(kind) && level.is_live(*id)).count()
}

/// Whether most of the file's nodes are in `other` under their names, with meshes of the same size.
pub fn resembles(
    file: &Level,
    other: &Level,
    pairs: &HashMap<Id, Id>,
    surfaces: &mut Surfaces,
) -> Result<bool> {
    let paired = |kind| {
        file.of_kind(kind).into_iter().filter_map(|(id, object)| Some((object, other.get(*pairs.get(&id)?)?)))
    };
    let namesakes =
        paired(Kind::Node).filter(|(new, old)| old.name().is_empty() || stem(new.name()) == stem(old.name()));
    if namesakes.count() * 2 <= count(file, Kind::Node) {
        return Ok(false);
    }
    let (mut compared, mut alike) = (0, 0);
    for (new, old) in paired(Kind::Mesh).take(MESH_SAMPLE) {
        compared += 1;
        alike += usize::from(unless_gone(surfaces.same_extent(old, new))?);
    }
    Ok(alike * 2 >= compared && (compared > 0 || count(file, Kind::Mesh) == 0))
}
