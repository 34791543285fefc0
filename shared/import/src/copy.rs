//! Copying assets from one level to another.

use foldhash::{HashMap, HashSet};
use setdress_model::{Address, Delta, Home, Id, Kind, Level, Object, Write, field};

/// The writes that copy `assets` of `source` into `level`, with all that they use and contain, and the
/// id that each of them has there. What `level` has already, unchanged, is not copied again.
pub fn copy_assets(level: &Level, source: &Level, assets: &[Id]) -> (Vec<Write>, Vec<Id>) {
    let mut dependencies = dependencies(source, assets);
    let mut ids: HashMap<Id, Id> = dependencies.iter().map(|id| (*id, *id)).collect();
    // Components name their type by its name, so the level's own type of that name serves.
    for id in source.component_types() {
        if let Some(own) = level.component_type(source.name(id)) {
            dependencies.retain(|it| *it != id);
            ids.insert(id, own);
        }
    }
    let copy = |id: Id, ids: &HashMap<Id, Id>| {
        let renamed = |id: Id| ids.get(&id).copied().unwrap_or(id);
        // A part's id follows from those of its instance and its node.
        let mapped = |id: Id| {
            let Address { object, part } = source.address_of(id).unwrap_or(id.into());
            Address { object: renamed(object), part: part.into_iter().map(renamed).collect() }.id()
        };
        // A component may name a node of the source's own scene, which stays behind.
        let object = source.own_fields(id);
        let lost = object.uses().filter(|(field, target)| {
            field.whole() == field::COMPONENTS && !ids.contains_key(target) && !level.is_live(*target)
        });
        let lost = lost.map(|(field, _)| (field, true.into())).collect();
        (mapped(id), unordered(&object.patched(&lost, &Object::default()).map_ids(mapped)))
    };
    // A prefab and its nodes are one unit. What a unit uses is settled before it, as far as cycles allow.
    let is_unit =
        |id: Id| source.kind(id).is_some_and(Kind::is_asset) || undrawn_root(source, id) == Some(id);
    for asset in dependencies.iter().filter(|id| is_unit(**id)) {
        let members: Vec<Id> = [*asset].into_iter().chain(source.descendants(*asset)).collect();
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
            ids.extend(setdress_model::order::assign_copy_ids(members[1..].iter().copied(), further));
        }
    }
    let copies = dependencies.iter().map(|id| copy(*id, &ids)).filter(|(id, _)| level.object(*id).is_none());
    let deltas: Vec<_> = copies.map(|(id, object)| Delta::creating(id, object)).collect();
    let writes = deltas.iter().flat_map(Write::of).collect();
    (writes, assets.iter().filter_map(|id| ids.get(id).copied()).collect())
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
            let links = object.entries(&field::GLTF_LINKS);
            let linked = links.iter().filter_map(|(_, target)| undrawn_root(source, target.as_id()?));
            pending.push((id, true));
            pending.extend(used.chain(inside).chain(linked).map(|id| (id, false)));
            // Their scene comes without its other nodes.
            let scene = source.parent(id).filter(|parent| source.kind(*parent) == Some(Kind::Scene));
            pending.extend(scene.filter(|scene| seen.insert(*scene)).map(|scene| (scene, true)));
        }
    }
    found
}
