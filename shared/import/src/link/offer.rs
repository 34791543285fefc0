//! A library's assets as a level that links them is to have them.
//!
//! A linked object's id derives from its library's and its own, and stays the same through further libraries. So two
//! branches that link an asset agree on it, and an asset that comes by two ways comes once.

use std::collections::BTreeMap;

use foldhash::HashSet;
use setdress_model::{Address, Id, Kind, Level, Library, Link, Object, PROVENANCE, Value, field};

use crate::copy::{AssetClosure, unit_of, without_lost_components};

/// A linked id starts with this many bytes of the original, so that siblings of equal `order` sort alike.
const KEPT_BYTES: usize = 6;

/// A library at one revision.
pub struct LibraryState<'a> {
    pub id: Id,
    pub name: String,
    pub revision: u64,
    pub level: Level,
    /// The revision in which an asset was made, or last brought back.
    pub arrival: Box<dyn Fn(Id) -> u64 + 'a>,
}

impl LibraryState<'_> {
    /// The id that one of its objects has, or would have, in a level that links it.
    pub fn id_in(&self, level: &Level, id: Id) -> Id {
        let Address { object, part } = self.level.address_of(id).unwrap_or(id.into());
        let own = |id| self.plain_id_in(level, id);
        Address { object: own(object), part: part.into_iter().map(own).collect() }.id()
    }

    fn plain_id_in(&self, level: &Level, id: Id) -> Id {
        let unit = unit_of(&self.level, id);
        // The level may have had it from this library before that made it local.
        let was_passed_on = |own: &Object| {
            let unlinked = own.text(&field::UNLINKED_FROM).and_then(Id::from_canonical);
            own.link().map(|link| link.through).or(unlinked) == Some(self.id)
        };
        let is_passed_on = self.level.link(unit).is_some() || level.object(unit).is_some_and(was_passed_on);
        let mut bytes = *self.id.derive(id).as_bytes();
        bytes[..KEPT_BYTES].copy_from_slice(&id.as_bytes()[..KEPT_BYTES]);
        let linked = if is_passed_on { id } else { Id::from_bytes(bytes) };
        // Components name their type by its name, so the level's own type of that name serves.
        if self.level.kind(id) == Some(Kind::ComponentType) {
            return level.component_type(self.level.name(id)).unwrap_or(linked);
        }
        linked
    }

    /// Whether an object can be linked by itself. A skin or an animation means nothing without its nodes.
    pub fn is_linkable(&self, id: Id) -> bool {
        let kind = self.level.get(id).and_then(Object::kind);
        kind.is_some_and(|kind| kind.is_asset() && !matches!(kind, Kind::Skin | Kind::Animation))
    }

    pub fn assets(&self) -> impl Iterator<Item = Id> {
        let kinds = Kind::ALL.iter().filter(|kind| kind.is_asset());
        kinds.flat_map(|kind| self.level.of_kind(*kind)).map(|(id, _)| id)
    }

    pub(super) fn shared_assets(&self) -> Vec<Id> {
        self.assets().filter(|id| self.is_shared(*id)).collect()
    }

    /// What a level gets that links all of a library. Any other asset comes with what uses it.
    fn is_shared(&self, id: Id) -> bool {
        self.level.kind(id).is_some_and(|kind| kind.has(&field::FOLDER) || kind == Kind::ComponentType)
    }

    /// The id in `level` of everything here that could have a link there.
    pub(super) fn all_ids_in(&self, level: &Level) -> Vec<Id> {
        let scenes = self.level.of_kind(Kind::Scene).into_iter();
        let undrawn = scenes.flat_map(|(id, _)| self.level.live_children(Some(id)).chain([id]));
        self.assets().chain(undrawn).map(|id| self.id_in(level, id)).collect()
    }

    /// The assets that an update is about: those that the level links and, if it links all, the new ones.
    pub(super) fn wanted_by(&self, level: &Level, entry: &Library) -> Vec<Id> {
        let is_wanted = |id: &Id| {
            let own = self.id_in(level, *id);
            // The level may have deleted one that it had no use for.
            let is_new = || level.object(own).is_none() || (self.arrival)(*id) > entry.revision;
            match level.get(own) {
                Some(object) => object.link().is_some(),
                None => entry.all && self.is_shared(*id) && is_new(),
            }
        };
        self.assets().filter(|id| self.is_linkable(*id)).filter(is_wanted).collect()
    }

    pub(super) fn entry(&self, all: bool) -> Library {
        Library { name: self.name.clone(), revision: self.revision, all }
    }
}

/// An asset with all that is in it. It is linked and updated as a whole.
pub(super) struct Unit {
    pub link: Link,
    pub objects: Vec<(Id, Object)>,
}

/// Some of a library's assets with all that they need, under their ids in the level.
pub(super) struct OfferedAssets {
    pub units: BTreeMap<Id, Unit>,
    /// What they name although the library has deleted it, or keeps it in its scene. Each is marked as deleted.
    pub absent: Vec<(Id, Object)>,
    pub graphs: Vec<Value>,
}

impl OfferedAssets {
    pub fn of(level: &Level, library: &LibraryState, assets: &[Id]) -> Self {
        let AssetClosure { source, objects, graphs } =
            AssetClosure::of(&Level::default(), &library.level, assets);
        let included: HashSet<Id> = objects.iter().copied().collect();
        let own_id = |id| library.id_in(level, id);
        let graphs = graphs.iter().map(|graph| graph.map_ids(own_id)).collect();
        let mut offer = Self { units: BTreeMap::new(), absent: Vec::new(), graphs };
        let (through, revision) = (library.id, library.revision);
        for id in objects {
            let object = without_lost_components(&source.own_fields(id), |target| included.contains(&target));
            for target in object.references().filter(|target| !included.contains(target)) {
                let kind = source.kind(target).filter(|kind| kind.is_asset()).unwrap_or(Kind::Node);
                let absent = Object::default().with(field::KIND, kind).with(field::DELETED, true);
                offer.absent.push((own_id(target), absent));
            }
            let unit = unit_of(&source, id);
            let origin = source.link(unit).unwrap_or(Link { level: through, revision, through, version: 0 });
            let new = || Unit { link: Link { through, version: 0, ..origin }, objects: Vec::new() };
            let object = object.without(&PROVENANCE).map_ids(own_id);
            offer.units.entry(own_id(unit)).or_insert_with(new).objects.push((own_id(id), object));
        }
        offer
    }
}
