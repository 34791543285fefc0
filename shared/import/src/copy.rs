//! Copying assets from one level to another, and bringing such a copy up to date.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use setdress_model::{
    Address, Delta, Home, Id, Kind, Level, Object, PROVENANCE, Seen, Value, Write, field, merge::writes_for,
    order,
};

/// Writes that are to be merged into a level, and the state that they were prepared against.
#[derive(Default)]
pub struct PlannedChange {
    pub base: Option<Level>,
    pub writes: Vec<Write>,
}

/// The writes that copy `assets` of `source` into `level`, with all that they use and contain and all
/// that moves them, and the id that each of them has there. What `level` has already, unchanged, is not copied again.
pub fn copy_assets(level: &Level, source: &Level, assets: &[Id]) -> (Vec<Write>, Vec<Id>) {
    let Copies { mut objects, ids, graphs } = copies(level, source, assets, &HashSet::default());
    objects.retain(|(_, id, _)| level.object(*id).is_none());
    // Animations keep their order among themselves, since viewers play the first.
    let mut animations: Vec<_> =
        objects.iter_mut().filter(|(.., object)| object.kind() == Some(Kind::Animation)).collect();
    animations.sort_by_key(|(original, ..)| source.order(*original));
    let last = level.ids_of_kind(Kind::Animation).map(|id| level.order(id)).max();
    let mut last = last.unwrap_or_default().to_owned();
    for (.., animation) in animations {
        last = order::after(&last);
        *animation = animation.with(field::ORDER, last.as_str());
    }
    let deltas: Vec<_> = objects.into_iter().map(|(_, id, object)| Delta::creating(id, object)).collect();
    let mut writes: Vec<Write> = deltas.iter().flat_map(Write::of).collect();
    let own = level.own_fields(Id::LEVEL);
    for graph in graphs {
        if own.find_graph(&graph).is_none() && own.main_graph().as_ref() != Some(&graph) {
            let field = own.key_for_graph(&graph);
            writes.push(Write { object: Id::LEVEL, field, seen: Seen::Current, value: Some(graph) });
        }
    }
    (writes, assets.iter().filter_map(|id| ids.get(id).copied()).collect())
}

/// The level's copy of an asset of the level `from`, if it has one.
pub fn earlier_copy(level: &Level, from: Id, asset: Id) -> Option<Id> {
    let candidates = std::iter::successors(Some(asset), |id| Some(id.derive("copy")));
    let is_copy = |id: &Id| level.get(*id).and_then(Object::copied_from).is_some_and(|(it, _)| it == from);
    candidates.take_while(|id| level.object(*id).is_some()).filter(is_copy).last()
}

/// What the level `from` has changed in these assets, and in all that they use, since their [earlier
/// copies](earlier_copy). `state` gives that level at a revision, and `source` is what it is at `revision`.
pub fn update_copies<E>(
    level: &Level,
    (from, revision, source): (Id, u64, &Level),
    assets: &[Id],
    state: impl Fn(u64) -> Result<Level, E>,
) -> Result<PlannedChange, E> {
    let copied_at = |id: Id| level.object(id)?.copied_from().filter(|(it, _)| *it == from).map(|(_, at)| at);
    let (mut base, mut made) = (HashMap::default(), HashMap::default());
    for (asset, copy) in assets.iter().filter_map(|id| Some((*id, earlier_copy(level, from, *id)?))) {
        let earlier: HashSet<Id> =
            AssetClosure::of(&Level::default(), level, &[copy]).objects.into_iter().collect();
        // What it shares with another copy may have been updated with that.
        let base_of = |id: Id| copied_at(unit_of(level, id)).max(copied_at(copy));
        let revisions: BTreeSet<u64> = earlier.iter().filter_map(|id| base_of(*id)).collect();
        for at in revisions {
            let then = copies(level, &state(at)?, &[asset], &earlier).objects;
            for (original, id, object) in then.into_iter().filter(|(_, id, _)| base_of(*id) == Some(at)) {
                let object = object.overlaid(&level.own_fields(id).only(&PROVENANCE));
                // An asset that is only no longer used stays.
                if source.is_live(original) && object.kind().is_some_and(Kind::is_asset) {
                    made.entry(id).or_insert_with(|| object.clone());
                }
                base.insert(id, object);
            }
        }
        for (_, id, object) in copies(level, source, &[asset], &earlier).objects {
            made.insert(id, object.overlaid(&level.own_fields(id).only(&PROVENANCE)));
        }
    }
    let base: Level = base.into_iter().collect();
    if base == made.clone().into_iter().collect() {
        return Ok(PlannedChange::default());
    }
    for object in made.values_mut().filter(|object| object.kind().is_some_and(Kind::is_asset)) {
        *object = object.with_copied_from(from, revision);
    }
    let writes = writes_for(level, &base, &base.diff(&made.into_iter().collect()));
    Ok(PlannedChange { base: Some(base), writes })
}

/// Some objects of a source as they are to be in a level.
struct Copies {
    /// Each with its id in the source, and in the level.
    objects: Vec<(Id, Id, Object)>,
    ids: HashMap<Id, Id>,
    graphs: Vec<Value>,
}

/// An asset keeps its id unless the level has something else under that, which is not among the `earlier` copies.
fn copies(level: &Level, source: &Level, assets: &[Id], earlier: &HashSet<Id>) -> Copies {
    let AssetClosure { source, objects: mut dependencies, graphs } = AssetClosure::of(level, source, assets);
    let source = &source;
    let mut ids: HashMap<Id, Id> = dependencies.iter().map(|id| (*id, *id)).collect();
    // Components name their type by its name, so the level's own type of that name serves.
    for id in source.component_types() {
        if let Some(own) = level.component_type(source.name(id)) {
            dependencies.retain(|it| *it != id);
            ids.insert(id, own);
        }
    }
    let mapped_by = |id: Id, ids: &HashMap<Id, Id>| {
        let renamed = |id: Id| ids.get(&id).copied().unwrap_or(id);
        // A part's id follows from those of its instance and its node.
        let Address { object, part } = source.address_of(id).unwrap_or(id.into());
        Address { object: renamed(object), part: part.into_iter().map(renamed).collect() }.id()
    };
    let copy = |id: Id, ids: &HashMap<Id, Id>| {
        let mapped = |id: Id| mapped_by(id, ids);
        let is_there = |target| ids.contains_key(&target) || level.is_live(target);
        (mapped(id), content(&without_lost_components(&source.own_fields(id), is_there).map_ids(mapped)))
    };
    // A skin and its prefab name each other.
    let mut skins = HashMap::<Id, Vec<Id>>::default();
    for id in dependencies.iter().filter(|id| source.kind(**id) == Some(Kind::Skin)) {
        let prefab = source.own_fields(*id).references().find_map(|joint| source.prefab_around(Some(joint)));
        if let Some(prefab) = prefab.filter(|prefab| ids.contains_key(prefab)) {
            skins.entry(prefab).or_default().push(*id);
        }
    }
    // A prefab with its nodes and skins is one unit. What a unit uses is settled before it, as far as cycles allow.
    let in_prefabs: HashSet<Id> = skins.values().flatten().copied().collect();
    let is_unit =
        |id: Id| source.kind(id).is_some_and(Kind::is_asset) || undrawn_root(source, id) == Some(id);
    for asset in dependencies.iter().filter(|id| is_unit(**id) && !in_prefabs.contains(id)) {
        let mut members: Vec<Id> = [*asset].into_iter().chain(source.descendants(*asset)).collect();
        members.extend(skins.get(asset).into_iter().flatten());
        let overrides = members.iter().flat_map(|id| source.users_by(*id, field::INSTANCE));
        let whole: Vec<Id> = members.iter().copied().chain(overrides).collect();
        loop {
            let copies: Vec<_> = whole.iter().map(|id| copy(*id, &ids)).collect();
            let is_free = copies.iter().all(|(id, _)| level.object(*id).is_none());
            let is_equal = |(id, copy): &(Id, Object)| level.get(*id).map(content).as_ref() == Some(copy);
            if is_free || earlier.contains(&ids[asset]) || copies.iter().all(is_equal) {
                break;
            }
            let mut further: Vec<Id> = members.iter().map(|id| ids[id].derive("copy")).collect();
            ids.insert(*asset, further.swap_remove(0));
            ids.extend(order::assign_copy_ids(members[1..].iter().copied(), further));
        }
    }
    let objects = dependencies.iter().map(|original| {
        let (id, object) = copy(*original, &ids);
        (*original, id, object)
    });
    let graphs = graphs.iter().map(|graph| graph.map_ids(|id| mapped_by(id, &ids))).collect();
    Copies { objects: objects.collect(), ids, graphs }
}

/// A component may name a node of the source's own scene, which stays behind.
pub(crate) fn without_lost_components(object: &Object, is_there: impl Fn(Id) -> bool) -> Object {
    let lost =
        object.uses().filter(|(field, target)| field.whole() == field::COMPONENTS && !is_there(*target));
    object.patched(&lost.map(|(field, _)| (field, true.into())).collect(), &Object::default())
}

/// Some assets with all that they use, and all that moves them although they do not name it.
pub(crate) struct AssetClosure {
    /// The source, with its animations cut down to the channels that come along.
    pub source: Level,
    /// Each comes after all that it leads to.
    pub objects: Vec<Id>,
    pub graphs: Vec<Value>,
}

impl AssetClosure {
    pub fn of(level: &Level, source: &Level, assets: &[Id]) -> Self {
        let is_asset = |id: &Id| source.kind(*id).is_some_and(Kind::is_asset);
        let mut copied: HashSet<Id> = dependencies(source, assets).into_iter().collect();
        // Release 0.1 took a graph's own `node` keys for links, which say nothing about what it is for.
        let main = source.own_fields(Id::LEVEL).main_graph().filter(|graph| {
            let links = graph.get("links").and_then(Value::as_map).unwrap_or_default();
            links.iter().all(|(pointer, _)| !pointer.ends_with("/node"))
        });
        let mut graphs: Vec<Value> = main.into_iter().chain(source.added_graphs()).collect();
        graphs.retain(|graph| source.is_graph_of(graph, |node| copied.contains(&node)));
        let mut moving: Vec<Id> = graphs.iter().flat_map(Value::ids).filter(is_asset).collect();
        copied.extend(&moving);

        let mut cut_source = source.clone();
        for (id, animation) in
            source.of_kind(Kind::Animation).into_iter().filter(|(id, _)| !copied.contains(id))
        {
            // What the level has already must not begin to move.
            let is_driven = |it: &Id| copied.contains(it) && !(is_asset(it) && level.is_live(*it));
            if let Some(cut) =
                source.animation_for(animation, |it| Vec::from_iter(Some(it).filter(is_driven)))
            {
                cut_source.apply(Delta::between(id, animation, &cut).as_slice());
                moving.push(id);
            }
        }
        Self { objects: dependencies(&cut_source, &[&moving, assets].concat()), source: cut_source, graphs }
    }
}

/// Where an asset came from, and its place in one level's list, mean nothing in another level.
fn content(object: &Object) -> Object {
    let object = object.without(&PROVENANCE);
    if object.kind().is_some_and(Kind::is_asset) { object.without(&[field::ORDER]) } else { object }
}

/// What an object comes with: the asset that it is or is in, or the root of a further scene.
pub(crate) fn unit_of(level: &Level, id: Id) -> Id {
    let id = level.address_of(id).map_or(id, |address| address.object);
    match level.home(id) {
        Home::Level => id,
        Home::In(container) => undrawn_root(level, id).unwrap_or(container),
        Home::Deleted => level.ancestors(id).last().unwrap_or(id),
    }
}

/// The topmost node at or above one that is outside the main scene, as colliders and levels of detail often are.
fn undrawn_root(level: &Level, node: Id) -> Option<Id> {
    let Home::In(scene) = level.home(node) else { return None };
    if level.kind(scene) != Some(Kind::Scene) {
        return None;
    }
    [node].into_iter().chain(level.ancestors(node)).find(|id| level.parent(*id) == Some(scene))
}

/// The assets, what they use, the nodes of prefabs, and those nodes' overrides and component types, and the
/// undrawn nodes that they link to. Each comes after all that it leads to.
fn dependencies(source: &Level, assets: &[Id]) -> Vec<Id> {
    let (mut seen, mut found) = (HashSet::default(), Vec::new());
    let mut pending: Vec<_> = assets.iter().map(|id| (*id, false)).collect();
    while let Some((id, is_explored)) = pending.pop() {
        if is_explored {
            found.push(id);
        } else if let Some(object) = source.get(id).filter(|_| seen.insert(id)) {
            let is_shared = |kind: Kind| kind.is_asset() || kind == Kind::ComponentType;
            let used = source.named_by(object).filter(|used| source.kind(*used).is_some_and(is_shared));
            let inside = source.live_children(Some(id)).chain(source.users_by(id, field::INSTANCE));
            let linked = object.links().filter_map(|target| undrawn_root(source, target));
            pending.push((id, true));
            pending.extend(used.chain(inside).chain(linked).map(|id| (id, false)));
            // Their scene comes without its other nodes.
            let scene = source.parent(id).filter(|parent| source.kind(*parent) == Some(Kind::Scene));
            pending.extend(scene.filter(|scene| seen.insert(*scene)).map(|scene| (scene, true)));
        }
    }
    found
}
