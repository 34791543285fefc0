//! What a file is a later version of.

use std::fmt;

use setdress_model::{Kind, Level, field};

use super::geometry::Surfaces;
use super::likeness::{same_numbers, same_transform, stem, unless_gone};
use super::matching::Matcher;
use super::record::{Placing, Record};
use super::{Merge, Placement};
use crate::blobs::fetch;
use crate::error::Result;
use crate::portable::Portable;
use crate::{Base, BlobSource};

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

impl Origin {
    pub(super) fn is_export(&self) -> bool {
        matches!(self, Self::Export { .. } | Self::Unknown)
    }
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

/// The origin, the base, and the export that the base comes from.
type Found = (Origin, Record, Option<Portable>);

pub fn find(merge: &Merge, current: &Level, blobs: &dyn BlobSource) -> Result<Found> {
    let unrelated = (Origin::Unrelated, Record::default(), None);
    let imports = merge
        .level
        .object(setdress_model::Id::LEVEL)
        .map(|own| own.entries(&field::IMPORTS))
        .unwrap_or_default();
    let load = |(source, hash): &(std::sync::Arc<str>, setdress_model::Value)| -> Result<Found> {
        let record =
            hash.as_blob().map(|hash| Record::decode(&fetch(blobs, hash)?)).transpose()?.unwrap_or_default();
        Ok((Origin::Import { source: source.to_string() }, record, None))
    };
    let (own, others): (Vec<_>, Vec<_>) = imports.iter().partition(|(source, _)| **source == *merge.source);
    let own = own.first().map(|entry| load(entry)).transpose()?;
    match merge.placement {
        Placement::AsBefore => {}
        Placement::Separate => return Ok(unrelated),
        Placement::Under(_) | Placement::Prefab(_) => {
            return Ok(own.filter(|own| own.1.exported_from.is_none()).unwrap_or(unrelated));
        }
    }
    if let Some((base, level)) = merge.exported_from {
        let (origin, record, portable) = export(base, level);
        // A file that is edited and imported again and again keeps its first stamp.
        let again = own.map(|own| own.1).filter(|own| own.exported_from == Some(base));
        return Ok((origin, again.unwrap_or(record), portable));
    }

    let mut judge = Judge { merge, surfaces: Surfaces::new(blobs) };
    let mut best = match own {
        Some(own) if merge.maybe_exported_from.is_empty() => return Ok(own),
        Some(own) => Some((judge.distance(&own.1.level)?.0, own)),
        None => None,
    };
    let followed = best.as_ref().and_then(|(_, own)| own.1.exported_from);
    let exports = merge
        .maybe_exported_from
        .iter()
        .filter(|(base, _)| Some(*base) != followed)
        .map(|(base, level)| Ok(export(*base, level)));
    // Another artist's file from the same export is no base: what they changed would be changed back.
    let renamed = others
        .into_iter()
        .map(load)
        .filter(|found| !found.as_ref().is_ok_and(|found| found.1.exported_from.is_some()));
    for candidate in renamed.take(if best.is_some() { 0 } else { usize::MAX }).chain(exports) {
        let candidate = candidate?;
        if let (distance, true) = judge.distance(&candidate.1.level)?
            && best.as_ref().is_none_or(|(least, _)| distance < *least)
        {
            best = Some((distance, candidate));
        }
    }
    Ok(match best {
        Some((_, found)) => found,
        None if merge.file.stamps.values().any(|id| current.is_live(*id)) || judge.distance(current)?.1 => {
            (Origin::Unknown, Record { placings: vec![Placing::default()], ..Record::default() }, None)
        }
        None => unrelated,
    })
}

fn export(base: Base, level: &Level) -> Found {
    let portable = Portable::of(level);
    let live = portable.level.all().filter(|(id, _)| portable.level.is_live(*id));
    let level = live.map(|(id, object)| (id, object.without(&[field::IMPORTS]))).collect();
    let record = Record { level, exported_from: Some(base), placings: vec![Placing::default()] };
    (Origin::Export { revision: base.revision }, record, Some(portable))
}

struct Judge<'a> {
    merge: &'a Merge<'a>,
    surfaces: Surfaces<'a>,
}

impl Judge<'_> {
    /// How many objects differ between the file and `other`, and whether it passes for a version of it.
    fn distance(&mut self, other: &Level) -> Result<(usize, bool)> {
        let file = &self.merge.file.level;
        let mut matcher = Matcher::new(self.merge.file, other);
        matcher.pair_all();
        let pairs = |kind| {
            file.of_kind(kind)
                .into_iter()
                .filter_map(|(id, object)| Some((object, other.get(*matcher.pairs.get(&id)?)?)))
        };
        let count = |level: &Level, kind| {
            level.all().filter(|(id, object)| object.kind() == Some(kind) && level.is_live(*id)).count()
        };

        let is_namesake = |new: &str, old: &str| old.is_empty() || stem(new) == stem(old);
        let namesakes: Vec<_> =
            pairs(Kind::Node).filter(|(new, old)| is_namesake(new.name(), old.name())).collect();
        let unmoved = namesakes.iter().filter(|(new, old)| same_transform(new, old)).count();
        let is_repainted = |(new, old): &(&setdress_model::Object, &setdress_model::Object)| {
            [field::BASE_COLOR, field::METALLIC, field::ROUGHNESS]
                .iter()
                .any(|field| !same_numbers(&new.value(field), &old.value(field)))
        };
        let nodes = count(file, Kind::Node);
        let distance = nodes + count(other, Kind::Node) - namesakes.len() - unmoved
            + pairs(Kind::Material).filter(is_repainted).count();
        if namesakes.len() * 2 <= nodes {
            return Ok((distance, false));
        }
        let (mut compared, mut alike) = (0, 0);
        for (new, old) in pairs(Kind::Mesh).take(MESH_SAMPLE) {
            compared += 1;
            alike += usize::from(unless_gone(self.surfaces.same_extent(old, new))?);
        }
        Ok((distance, alike * 2 >= compared && (compared > 0 || count(file, Kind::Mesh) == 0)))
    }
}
