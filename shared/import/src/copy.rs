//! Copying assets from one level to another.

use foldhash::{HashMap, HashSet};
use setdress_model::{Address, Delta, Home, Id, Kind, Level, Object, Seen, Value, Write, field, order};

/// The writes that copy `assets` of `source` into `level`, with all that they use and contain and all
/// that moves them, and the id that each of them has there. What `level` has already, unchanged, is not copied again.
pub fn copy_assets(level: &Level, source: &Level, assets: &[Id]) -> (Vec<Write>, Vec<Id>) {
    let Motion { source, assets: moving, graphs } = &Motion::of(level, source, assets);
    let mut dependencies = dependencies(source, &[moving, assets].concat());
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
        // A component may name a node of the source's own scene, which stays behind.
        let object = source.own_fields(id);
        let lost = object.uses().filter(|(field, target)| {
            field.whole() == field::COMPONENTS && !ids.contains_key(target) && !level.is_live(*target)
        });
        let lost = lost.map(|(field, _)| (field, true.into())).collect();
        (mapped(id), unordered(&object.patched(&lost, &Object::default()).map_ids(mapped)))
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
            if is_free || copies.iter().all(|(id, copy)| level.get(*id).map(unordered).as_ref() == Some(copy))
            {
                break;
            }
            let mut further: Vec<Id> = members.iter().map(|id| ids[id].derive("copy")).collect();
            ids.insert(*asset, further.swap_remove(0));
            ids.extend(order::assign_copy_ids(members[1..].iter().copied(), further));
        }
    }
    let mut copies: Vec<_> = dependencies.iter().map(|id| (source.order(*id), copy(*id, &ids))).collect();
    copies.retain(|(_, (id, _))| level.object(*id).is_none());
    // Animations keep their order among themselves, since viewers play the first.
    let mut animations: Vec<_> =
        copies.iter_mut().filter(|(_, (_, object))| object.kind() == Some(Kind::Animation)).collect();
    animations.sort_by_key(|(order, _)| *order);
    let last = level.ids_of_kind(Kind::Animation).map(|id| level.order(id)).max();
    let mut last = last.unwrap_or_default().to_owned();
    for (_, (_, animation)) in animations {
        last = order::after(&last);
        *animation = animation.with(field::ORDER, last.as_str());
    }
    let deltas: Vec<_> = copies.into_iter().map(|(_, (id, object))| Delta::creating(id, object)).collect();
    let mut writes: Vec<Write> = deltas.iter().flat_map(Write::of).collect();
    let own = level.own_fields(Id::LEVEL);
    for graph in graphs.iter().map(|graph| graph.map_ids(|id| mapped_by(id, &ids))) {
        if own.find_graph(&graph).is_none() && own.main_graph().as_ref() != Some(&graph) {
            let field = own.key_for_graph(&graph);
            writes.push(Write { object: Id::LEVEL, field, seen: Seen::Current, value: Some(graph) });
        }
    }
    (writes, assets.iter().filter_map(|id| ids.get(id).copied()).collect())
}

/// What moves the copied objects. They do not name it, so it is not among what they use.
struct Motion {
    /// The source, with its animations cut down to the channels that come along.
    source: Level,
    /// Those animations, and the assets that the graphs name.
    assets: Vec<Id>,
    graphs: Vec<Value>,
}

impl Motion {
    fn of(level: &Level, source: &Level, assets: &[Id]) -> Self {
        let is_asset = |id: &Id| source.kind(*id).is_some_and(Kind::is_asset);
        let mut copied: HashSet<Id> = dependencies(source, assets).into_iter().collect();
        // Release 0.1 took a graph's own `node` keys for links, which say nothing about what it is for.
        let main = source.own_fields(Id::LEVEL).main_graph().filter(|graph| {
            let links = graph.get("links").and_then(Value::as_map).unwrap_or_default();
            links.iter().all(|(pointer, _)| !pointer.ends_with("/node"))
        });
        let mut graphs: Vec<Value> = main.into_iter().chain(source.added_graphs()).collect();
        graphs.retain(|graph| source.is_graph_of(graph, |node| copied.contains(&node)));
        let named: Vec<Id> = graphs.iter().flat_map(Value::ids).filter(is_asset).collect();
        copied.extend(&named);

        let mut motion = Self { source: source.clone(), assets: named, graphs };
        for (id, animation) in
            source.of_kind(Kind::Animation).into_iter().filter(|(id, _)| !copied.contains(id))
        {
            // What the level has already must not begin to move.
            let is_driven = |it: &Id| copied.contains(it) && !(is_asset(it) && level.is_live(*it));
            if let Some(cut) =
                source.animation_for(animation, |it| Vec::from_iter(Some(it).filter(is_driven)))
            {
                motion.source.apply(Delta::between(id, animation, &cut).as_slice());
                motion.assets.push(id);
            }
        }
        motion
    }
}

/// An asset's place in one level's list means nothing in another's.
fn unordered(object: &Object) -> Object {
    if object.kind().is_some_and(Kind::is_asset) { object.without(&[field::ORDER]) } else { object.clone() }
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
