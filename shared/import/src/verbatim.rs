//! Objects that come from another level or from level JSON, and so need no matching.

use foldhash::{HashMap, HashSet};
use setdress_model::{Address, Delta, Id, Kind, Level, Object, Seen, Write, field};

/// The writes that bring the changes from `base` to `file` into `level`. Ids say what is what.
pub fn merge_verbatim(level: &Level, base: &Level, file: &Level) -> Vec<Write> {
    let nothing = Object::default();
    let mut writes = Vec::new();
    for (id, new) in file.live() {
        let old = base.get(id).unwrap_or(&nothing).without(&[field::DELETED]);
        let changes = Delta::between(id, &old, new);
        writes.extend(changes.iter().flat_map(Write::of).filter(|it| it.field.whole() != field::IMPORTS));
        if !base.is_live(id) && level.own(id, &field::DELETED).is_some() {
            let seen = Seen::Value(base.own(id, &field::DELETED));
            writes.push(Write { object: id, field: field::DELETED, seen, value: None });
        }
    }
    for (id, old) in
        base.live().into_iter().filter(|(id, _)| file.object(*id).is_none() && level.is_live(*id))
    {
        if matches!(base.kind(id), Some(Kind::Level | Kind::Override)) {
            let own = old.without(&[field::KIND, field::INSTANCE, field::PART, field::IMPORTS]);
            if old.id(&field::INSTANCE).is_none_or(|instance| file.is_live(instance)) {
                writes.extend(Delta::between(id, &own, &nothing).iter().flat_map(Write::of));
            }
        } else if base.parent(id).is_none_or(|parent| file.is_live(parent)) {
            let is_as_before =
                [id].into_iter().chain(level.descendants(id)).all(|id| level.object(id) == base.object(id));
            let seen = if is_as_before { Seen::Current } else { Seen::Stale };
            writes.push(Write { object: id, field: field::DELETED, seen, value: Some(true.into()) });
        }
    }
    writes.retain(|write| write.value != level.own(write.object, &write.field));
    writes
}

/// The writes that copy `assets` of `source` into `level`, with all that they use and contain, and the
/// id that each of them has there. What `level` has already, unchanged, is not copied again.
pub fn copy_assets(level: &Level, source: &Level, assets: &[Id]) -> (Vec<Write>, Vec<Id>) {
    let dependencies = dependencies(source, assets);
    let mut ids: HashMap<Id, Id> = dependencies.iter().map(|id| (*id, *id)).collect();
    let copy = |id: Id, ids: &HashMap<Id, Id>| {
        let mapped = |id: Id| ids.get(&id).copied().unwrap_or(id);
        let Address { object, part } = source.address_of(id).unwrap_or(id.into());
        let address = Address { object: mapped(object), part: part.into_iter().map(mapped).collect() };
        (address.id(), unordered(&source.object(id).cloned().unwrap_or_default().map_ids(mapped)))
    };
    // A prefab and its nodes are one unit. What a unit uses is settled before it, as far as cycles allow.
    for asset in dependencies.iter().filter(|id| source.kind(**id).is_some_and(Kind::is_asset)) {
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

/// The assets, what they use, the nodes of prefabs, and those nodes' overrides and component types.
/// Each comes after all that it leads to.
fn dependencies(source: &Level, assets: &[Id]) -> Vec<Id> {
    let (mut seen, mut found) = (HashSet::default(), Vec::new());
    let mut pending: Vec<_> = assets.iter().map(|id| (*id, false)).collect();
    while let Some((id, is_explored)) = pending.pop() {
        if is_explored {
            found.push(id);
        } else if let Some(object) = source.get(id).filter(|_| seen.insert(id)) {
            let used = object.references().filter(|used| source.kind(*used).is_some_and(Kind::is_asset));
            let inside = source.live_children(Some(id)).chain(source.users_by(id, field::INSTANCE));
            let types =
                source.component_types().filter(|it| object.has(&field::COMPONENTS.entry(source.name(*it))));
            pending.push((id, true));
            pending.extend(used.chain(inside).chain(types).map(|id| (id, false)));
        }
    }
    found
}
