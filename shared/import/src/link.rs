//! Linking a library's assets into a level, and updating them.
//!
//! Linked assets are read-only, so the level itself holds the base of an update: they are the library as it was last
//! taken. An update is the difference between them and what the library [offers](offer) now. It needs no history of
//! either level, and so is right after any undo, merge, restore or purge.
//!
//! All else in the level is left out of that base. So to the merge every placement and override is work that the
//! library's author has not seen, and what it needs is not deleted.

mod offer;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use setdress_model::{
    Delta, FILING, Id, Kind, Level, Library, Link, OVERRIDE_IDENTITY, Object, PROVENANCE, Write, field,
    merge::writes_for,
};

pub use offer::LibraryState;
use offer::{OfferedAssets, Unit};

use crate::copy::{PlannedChange, unit_of};

/// A node that the asset needs is part of another one that the level has, and that an update would change.
#[derive(Debug, PartialEq)]
pub struct UpdateNeeded;

/// Links these assets, or all, with what they use. What the level has already is left as it is. So is what it has
/// made local, unless that is to be `relinked`, and so replaced.
pub fn link_assets(
    level: &Level,
    library: &LibraryState,
    assets: Option<&[Id]>,
    relinked: bool,
) -> Result<PlannedChange, UpdateNeeded> {
    let offer =
        OfferedAssets::of(level, library, &assets.map_or_else(|| library.shared_assets(), <[Id]>::to_vec));
    let mut plan = LinkPlan::new(level, [&offer]);
    for (&id, unit) in &offer.units {
        if level.is_live(id) && !(relinked && is_stand_in(level, id)) {
            continue;
        } else if unit.objects.iter().any(|(it, _)| level.is_live(*it) && unit_of(level, *it) != id) {
            return Err(UpdateNeeded);
        }
        plan.take(id, unit, &HashSet::default());
    }
    plan.add_graphs(library.id, &offer);
    let mut entry = library.entry(assets.is_none());
    if let Some(known) = plan.own.libraries().remove(&library.id).filter(|_| assets.is_some()) {
        entry = Library { name: entry.name, ..known };
    }
    plan.own = plan.own.with(field::LIBRARIES.entry(library.id), entry);
    Ok(plan.finish())
}

/// Whether the level has an asset of its own under an id that a library offers. A component type stands in by its name
/// alone, so that counts only if it was once linked.
pub fn is_stand_in(level: &Level, id: Id) -> bool {
    level.get(id).is_some_and(|own| {
        own.link().is_none() && (own.kind() != Some(Kind::ComponentType) || own.has(&field::UNLINKED_FROM))
    })
}

/// What a level's libraries have for it. They are looked at together, since several may offer one asset.
pub struct Updates<'a> {
    level: &'a Level,
    libraries: &'a [LibraryState<'a>],
    entries: BTreeMap<Id, Library>,
    offers: Vec<OfferedAssets>,
    /// All that any of the libraries still has.
    present: HashSet<Id>,
}

impl<'a> Updates<'a> {
    pub fn new(level: &'a Level, libraries: &'a [LibraryState<'a>]) -> Self {
        let entries = level.libraries();
        let offer = |library: &LibraryState| {
            let entry = entries.get(&library.id).cloned().unwrap_or_default();
            OfferedAssets::of(level, library, &library.wanted_by(level, &entry))
        };
        let offers = libraries.iter().map(offer).collect();
        let present = libraries.iter().flat_map(|it| it.all_ids_in(level)).collect();
        Self { level, libraries, entries, offers, present }
    }

    /// The change that takes the updates of the chosen libraries, and those of them that have one.
    pub fn plan(&self, chosen: &[Id]) -> (PlannedChange, BTreeSet<Id>) {
        let Self { level, libraries, entries, offers, present } = self;
        let (mut plan, mut changed) = (LinkPlan::new(level, offers), BTreeSet::new());
        let mut taken = newest(level, offers);
        taken.retain(|_, unit| chosen.contains(&unit.link.through));
        let members = taken.values().flat_map(|unit| &unit.objects).map(|(id, _)| *id).collect();
        for (id, unit) in taken {
            changed.extend(plan.take(id, unit, &members).then_some(unit.link.through));
        }
        for (id, Link { through, .. }) in level.linked_assets() {
            if chosen.contains(&through)
                && !present.contains(&id)
                && !members.contains(&id)
                && plan.remove(id)
            {
                changed.insert(through);
            }
        }
        for (library, offer) in libraries.iter().zip(offers).filter(|(it, _)| chosen.contains(&it.id)) {
            if plan.remove_graphs(library.id, offer) | plan.add_graphs(library.id, offer) {
                changed.insert(library.id);
            }
            if changed.contains(&library.id) {
                let all = entries.get(&library.id).is_some_and(|entry| entry.all);
                plan.own = plan.own.with(field::LIBRARIES.entry(library.id), library.entry(all));
            }
        }
        (plan.finish(), changed)
    }
}

/// The writes that make these linked assets the level's own, and end its link to a library if one is given.
pub fn unlink_assets(level: &Level, assets: &[Id], library: Option<Id>) -> Vec<Write> {
    let mut deltas = Vec::new();
    for &id in assets {
        let own = level.own_fields(id);
        let through = own.link().map(|link| link.through.to_string());
        deltas.extend(Delta::between(
            id,
            &own,
            &own.without(&PROVENANCE).with(field::UNLINKED_FROM, through),
        ));
    }
    if let Some(entry) = library.map(|library| field::LIBRARIES.entry(library)) {
        let before = level.own(Id::LEVEL, &entry).map(|value| (entry, value)).into_iter().collect();
        deltas.extend(Delta::between(Id::LEVEL, &before, &Object::default()));
    }
    deltas.iter().flat_map(Write::of).collect()
}

/// The version to take of each asset, which several libraries offer if they link a common one.
///
/// The library that it last came through may take it back to an older version. Any other must have a newer one.
fn newest<'a>(level: &Level, offers: &'a [OfferedAssets]) -> BTreeMap<Id, &'a Unit> {
    let mut chosen = BTreeMap::<Id, &Unit>::new();
    for (&id, unit) in offers.iter().flat_map(|offer| &offer.units) {
        let Link { level: origin, revision, through, .. } = unit.link;
        let is_usual = level.link(id).is_some_and(|own| own.through == through);
        let may_replace = match level.get(id).map(Object::link) {
            None => true,
            // It has been made local, and stands in for the library's.
            Some(None) => false,
            Some(Some(own)) => is_usual || own.level == origin && own.revision <= revision,
        };
        let is_best = chosen.get(&id).is_none_or(|other| (revision, is_usual) > (other.link.revision, false));
        if may_replace && is_best {
            chosen.insert(id, unit);
        }
    }
    chosen
}

struct LinkPlan<'a> {
    level: &'a Level,
    base: HashMap<Id, Object>,
    deltas: Vec<Delta>,
    /// The level's own object, as it is to be.
    own: Object,
}

impl<'a> LinkPlan<'a> {
    /// What is offered and not taken is in the base as its library has it, since its author has seen that.
    fn new<'o>(level: &'a Level, offers: impl IntoIterator<Item = &'o OfferedAssets>) -> Self {
        let mut base = HashMap::default();
        for offer in offers {
            for (id, absent) in &offer.absent {
                base.entry(*id).or_insert_with(|| absent.clone());
            }
            base.extend(offer.units.values().flat_map(|unit| unit.objects.iter().cloned()));
        }
        Self { level, base, deltas: Vec::new(), own: level.own_fields(Id::LEVEL) }
    }

    fn set(&mut self, id: Id, new: &Object) {
        let old = self.level.own_fields(id);
        self.deltas.extend(Delta::between(id, &old, new));
        self.base.insert(id, old);
    }

    /// Makes an asset what its library has. `others` are the objects of all that is taken, to which a node may
    /// have moved. Says whether that changes anything.
    fn take(&mut self, asset: Id, unit: &Unit, others: &HashSet<Id>) -> bool {
        let (level, first) = (self.level, self.deltas.len());
        let members: HashSet<Id> = unit.objects.iter().map(|(id, _)| *id).collect();
        let (mut root, old) = (Object::default(), level.own_fields(asset));
        for (id, object) in &unit.objects {
            if *id == asset {
                root = object.clone();
            } else {
                self.set(*id, object);
            }
            for child in level.all_children(*id).filter(|it| !members.contains(it) && !others.contains(it)) {
                // The roots of a further scene are linked each by itself.
                if level.link(child).is_none() {
                    self.remove(child);
                }
            }
            // Any other node is named only by its placements' overrides, of which there may be thousands.
            let instance = Some(*id).filter(|id| level.own(*id, &field::PREFAB).is_some());
            for dropped in
                instance.into_iter().flat_map(|id| overrides_of(level, id)).filter(|it| !members.contains(it))
            {
                self.set(dropped, &level.own_fields(dropped).only(&OVERRIDE_IDENTITY));
            }
        }
        if !old.is_empty() && old.kind().is_some_and(Kind::is_asset) {
            // Each level sorts its assets as it likes.
            root = root.without(&FILING).overlaid(&old.only(&FILING));
        }
        let is_changed = self.deltas.len() > first || root != old.without(&[field::LIBRARY]);
        let version = old.link().map_or(0, |link| link.version);
        let link = Link { version, ..unit.link }.next();
        self.set(asset, &if is_changed { root.with(field::LIBRARY, link) } else { old });
        is_changed
    }

    /// Deletes an object, unless an earlier update has. If something is using it, only the mark lands.
    fn remove(&mut self, id: Id) -> bool {
        let level = self.level;
        let is_settled = |id| level.is_marked_deleted(id) || level.own(id, &field::ORPHANED).is_some();
        if is_settled(id) {
            return false;
        }
        let mut pending = vec![id];
        while let Some(inside) = pending.pop() {
            self.base.insert(inside, level.own_fields(inside));
            pending.extend(level.all_children(inside).filter(|it| !is_settled(*it)));
            pending.extend(overrides_of(level, inside));
        }
        self.set(id, &level.own_fields(id).with(field::DELETED, true).with(field::ORPHANED, true));
        true
    }

    /// Their keys start with the library's id, so that an update can tell which are its.
    fn add_graphs(&mut self, library: Id, offer: &OfferedAssets) -> bool {
        let before = self.own.clone();
        for graph in offer.graphs.iter().filter(|graph| before.find_graph(graph).is_none()) {
            let key = format!("{library} {}", library.derive(graph.to_string()));
            self.own = self.own.with(field::GLTF_GRAPHS.entry(key), graph.clone());
        }
        self.own != before
    }

    fn remove_graphs(&mut self, library: Id, offer: &OfferedAssets) -> bool {
        let (level, prefix) = (self.level, format!("{library} "));
        let is_local = |node: Id| level.is_live(node) && level.linked_asset(node).is_none();
        let mut graphs = self.own.entries(&field::GLTF_GRAPHS);
        graphs.retain(|(key, graph)| {
            key.starts_with(&prefix)
                && !offer.graphs.contains(graph)
                && !level.graph_nodes(graph).into_iter().any(is_local)
        });
        let dropped: Object =
            graphs.into_iter().map(|(key, it)| (field::GLTF_GRAPHS.entry(key), it)).collect();
        self.own = self.own.patched(&dropped, &Object::default());
        !dropped.is_empty()
    }

    fn finish(mut self) -> PlannedChange {
        // An asset that only loses a node to another changes too.
        let level = self.level;
        let written: HashSet<Id> = self.deltas.iter().map(|delta| delta.id).collect();
        let left: BTreeSet<Id> = written.iter().filter_map(|id| level.linked_asset(*id)).collect();
        for asset in left.into_iter().filter(|asset| !written.contains(asset)) {
            self.set(asset, &level.own_fields(asset).with(field::LIBRARY, level.link(asset).map(Link::next)));
        }
        self.set(Id::LEVEL, &self.own.clone());
        let base: Level = self.base.into_iter().collect();
        PlannedChange { writes: writes_for(self.level, &base, &self.deltas), base: Some(base) }
    }
}

/// Those of a deleted instance too.
fn overrides_of(level: &Level, node: Id) -> impl Iterator<Item = Id> {
    level.all_users(node).filter(move |user| level.own(*user, &field::INSTANCE) == Some(node.into()))
}
