//! Making held writes land after all, and bringing back what is deleted.

use foldhash::{HashMap, HashSet};
use glam::DAffine3;

use super::{
    Base, Space, TRANSFORM, Writes,
    placement::is_near,
    sides::{Side, Sides},
    structure::WriteDependencies,
};
use crate::{
    Address, Context, Delta, Held, Id, Kind, Level, Object, Reason, Seen, Transform, Value, Write, field,
    rule,
};

fn blind(held: &Held) -> Write {
    Write { object: held.object, field: held.field.clone(), seen: Seen::Current, value: held.value.clone() }
}

/// Adds to `chosen` those of one author's other held writes that the chosen ones cannot land without.
/// `all` is sorted by object and field, and `chosen` has positions in it.
pub fn needed_with(level: &Level, all: &[Held], chosen: &mut HashSet<usize>) {
    let writes = Writes(all.iter().map(blind).collect());
    let dependencies = WriteDependencies::new(level, &Sides::new(level, None, &writes.0), &writes, true);
    let mut needs = HashMap::<usize, Vec<usize>>::default();
    for (needed, dependants) in dependencies.dependants {
        dependants.into_iter().for_each(|at| needs.entry(at).or_default().push(needed));
    }
    let mut pending: Vec<usize> = chosen.iter().copied().collect();
    while let Some(at) = pending.pop() {
        let Write { object, field, .. } = &writes.0[at];
        let mut needed = needs.remove(&at).unwrap_or_default();
        if *field == field::KIND {
            needed.extend(writes.range(*object));
        } else if super::PLACEMENT.contains(field) && writes.get(*object, &field::PARENT).is_some() {
            needed.extend(super::PLACEMENT.iter().filter_map(|field| writes.position(*object, field)));
        }
        pending.extend(needed.into_iter().filter(|at| chosen.insert(*at)));
    }
}

/// Whether one node's held writes were to give it a new parent and leave it where it was in `base`.
pub fn only_reparents(level: &Level, base: &dyn Base, held: &[Held]) -> bool {
    let node = held[0].object;
    let sides = Sides::new(level, Some(base), &held.iter().map(blind).collect::<Vec<_>>());
    let Some(space) = held.iter().find_map(|held| held.space) else { return false };
    let meant = space.matrix() * Transform::of(&sides.object(level, Side::Made, node)).matrix();
    let extent =
        [space.matrix(), meant].map(|it| it.translation.abs().max_element()).into_iter().fold(1.0, f64::max);
    sides.space(level, Side::Base, Some(node), None).is_some_and(|was| is_near(was, meant, extent))
}

/// The writes that put held values in the place of what stands. `held` is sorted by object.
///
/// They bring back what the values need, and convert each transform to the parent that its node has now.
/// The nodes in `staying` get their held parent and keep their place in the world. The level ends as it began.
pub fn apply_held(level: &mut Level, held: &[Held], staying: &[Id]) -> Vec<Write> {
    let mut known = HashMap::default();
    let places: Vec<_> = staying
        .iter()
        .map(|id| (*id, level.prefab_around(Some(*id)), level.world_matrix(*id, &mut known)))
        .collect();
    let (mut writes, mut needed, mut parents, mut displaced) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for group in held.chunk_by(|a, b| a.object == b.object) {
        let id = group[0].object;
        let has = |field| group.iter().any(|held| held.field == field);
        let space = group.iter().find_map(|held| held.space).filter(|space| {
            level.kind(id) == Some(Kind::Node) && !has(field::PARENT) && space.parent != level.parent(id)
        });
        if let Some(space) = space {
            displaced.push((id, space, group));
        }
        for held in group.iter().filter(|held| space.is_none() || !TRANSFORM.contains(&held.field)) {
            let mut write = blind(held);
            if held.reason == Reason::Linked && write.sets_link() {
                write.hold_as_link();
            }
            if let Some(value) = write.value.as_ref().and_then(|value| write.field.fit(value).ok()) {
                if write.field == field::PARENT { &mut parents } else { &mut needed }.extend(value.ids());
                if write.field.whole() == field::COMPONENTS {
                    write.value = Some(follow_into_prefabs(level, id, &value, &mut writes));
                }
            }
            writes.push(write);
        }
        if !group.iter().any(|held| blind(held).deletes()) {
            needed.push(id);
        }
    }
    // The author's own writes come last, and so have the last word.
    let mut all = restore_with_parents(level, &needed, &parents);
    all.append(&mut writes);
    let trial = rule(level, all.clone(), &Context::open());
    for (id, space, group) in displaced {
        match converted(level, id, &space, group) {
            Some(writes) => all.extend(writes),
            None => {
                let detail = format!("{} would have to shear, or has moved into a prefab", level.title(id));
                let held = group.iter().filter(|held| TRANSFORM.contains(&held.field));
                all.extend(held.map(|held| Write {
                    seen: Seen::Held(held.reason, detail.as_str().into()),
                    ..blind(held)
                }));
            }
        }
    }
    let places: HashMap<Id, DAffine3> = places
        .into_iter()
        .filter(|(id, prefab, _)| level.prefab_around(Some(*id)) == *prefab)
        .map(|(id, _, place)| (id, place))
        .collect();
    all.extend(keep_in_place(level, &places));
    for held in held
        .iter()
        .filter(|it| level.kind(it.object) == Some(Kind::Override) && !level.is_in_effect(it.object))
    {
        let seen = Seen::Held(held.reason, "the instance no longer has this part".into());
        all.push(Write { seen, ..blind(held) });
    }
    level.unapply(&trial.accepted);
    all
}

/// A transform that is held again as it was written is still in the space that it was written in. `earlier` is
/// sorted by object.
pub fn keep_spaces(earlier: &[Held], again: &mut [Held]) {
    for held in again {
        let start = earlier.partition_point(|it| it.object < held.object);
        let mut of_object = earlier[start..].iter().take_while(|it| it.object == held.object);
        if let Some(same) = of_object.find(|it| it.field == held.field && it.value == held.value) {
            held.space = same.space.or(held.space);
        }
    }
}

/// The writes that put nodes at these places in the world, where that takes no shear.
fn keep_in_place(level: &Level, places: &HashMap<Id, DAffine3>) -> Vec<Write> {
    let local = |id: Id| Transform::of(&level.own_fields(id));
    let mut writes = Vec::new();
    for (&id, place) in places {
        let mut space = DAffine3::IDENTITY;
        for above in level.ancestors(id) {
            if let Some(kept) = places.get(&above) {
                space = *kept * space;
                break;
            }
            space = local(above).matrix() * space;
        }
        for (field, value) in local(id).changed_to(space.inverse() * *place).iter().flat_map(|it| it.fields())
        {
            writes.push(Write { object: id, field, seen: Seen::Current, value: Some(value) });
        }
    }
    writes
}

/// The writes that put a node where it would be with these held values, under the parent that they were for.
fn converted(level: &Level, id: Id, space: &Space, held: &[Held]) -> Option<Vec<Write>> {
    let mut known = HashMap::default();
    // A node that has become a prefab is placed by the instance that took its place.
    let id = match level.parent(id).filter(|parent| level.kind(*parent) == Some(Kind::Prefab)) {
        Some(prefab) if space.prefab != Some(prefab) => {
            let instances = level.users_by(prefab, field::PREFAB);
            instances.min_by_key(|it| (level.parent(*it) != space.parent, level.order(*it), *it))?
        }
        _ if level.prefab_around(Some(id)) != space.prefab => return None,
        _ => id,
    };
    let present =
        level.parent(id).map_or(DAffine3::IDENTITY, |parent| level.world_matrix(parent, &mut known));
    let current = Transform::of(level.object(id)?);
    let as_written =
        current.changed_to(space.matrix().inverse() * present * current.matrix()).unwrap_or(current);
    let mut object: Object = as_written.fields().into_iter().collect();
    for Held { field, value, .. } in held.iter().filter(|held| TRANSFORM.contains(&held.field)) {
        object = object.with(field.clone(), field.fit(&value.clone().or(field.default_value())?).ok()?);
    }
    let wanted = current.changed_to(present.inverse() * space.matrix() * Transform::of(&object).matrix())?;
    let changed = wanted.fields().into_iter().zip(current.fields()).filter(|(new, old)| new != old);
    Some(
        changed
            .map(|((field, value), _)| Write { object: id, field, seen: Seen::Current, value: Some(value) })
            .collect(),
    )
}

/// A component's value, with each node that has since become part of a prefab replaced by its one part.
fn follow_into_prefabs(level: &Level, user: Id, value: &Value, writes: &mut Vec<Write>) -> Value {
    let mut parts = HashMap::<Id, Address>::default();
    for target in
        value.ids().into_iter().filter(|target| level.is_live(*target) && !level.reaches(user, *target))
    {
        let instances = level.prefab_around(Some(target)).map(|prefab| level.users_by(prefab, field::PREFAB));
        if let Some(instance) = instances.and_then(|it| it.min_by_key(|it| (level.order(*it), *it))) {
            let part = Address::from(target).inside(instance);
            writes.extend(Write::of(&Delta::creating(part.id(), part.empty_override())));
            parts.insert(target, part);
        }
    }
    value.map_ids(|id| parts.get(&id).map_or(id, Address::id))
}

/// The writes that bring back these objects with all that they need: their parents, and what they use.
///
/// A node comes back with all below it. A parent that only has to hold one brings back no other child.
pub fn restore(level: &Level, ids: &[Id]) -> Vec<Write> {
    restore_with_parents(level, ids, &[])
}

fn restore_with_parents(level: &Level, ids: &[Id], parents: &[Id]) -> Vec<Write> {
    // What comes back, and whether with all below it.
    let mut returning = HashMap::<Id, bool>::default();
    let mut pending: Vec<(Id, bool)> = ids.iter().map(|id| (*id, true)).collect();
    pending.extend(parents.iter().map(|id| (*id, false)));
    for id in ids {
        pending.extend(level.supports(*id).into_iter().map(|needed| (needed, false)));
    }
    while let Some((id, whole)) = pending.pop() {
        let Some(object) = level.object(id).filter(|_| !level.is_live(id)) else { continue };
        let whole = whole || object.kind() != Some(Kind::Node);
        if returning.get(&id).is_some_and(|known| *known || !whole) {
            continue;
        }
        returning.insert(id, whole);
        pending.extend(level.parent(id).into_iter().chain(level.supports(id)).map(|needed| (needed, false)));
        pending.extend(object.uses().map(|(_, target)| (target, true)));
        let overrides =
            level.all_users(id).filter(|user| level.own(*user, &field::INSTANCE) == Some(id.into()));
        pending.extend(
            overrides
                .flat_map(|it| level.object(it))
                .flat_map(Object::uses)
                .map(|(_, target)| (target, true)),
        );
        if whole {
            pending.extend(
                level.all_children(id).filter(|it| !level.is_marked_deleted(*it)).map(|child| (child, true)),
            );
        }
    }
    let mut writes = Vec::new();
    for (&id, &whole) in &returning {
        if level.is_marked_deleted(id) {
            writes.push(Write::restoring(id));
        }
        if !whole {
            writes.extend(
                level.all_children(id).filter(|child| !returning.contains_key(child)).map(Write::deleting),
            );
        }
    }
    writes
}
