//! Taking changes back without taking anyone else's with them.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::{Context, Delta, Id, Kind, Level, Object, Seen, Write, field, level::OVERRIDE_IDENTITY, rule};

/// Several changes in the order that they were made, as one delta for each object.
pub fn compose<'a>(deltas: impl IntoIterator<Item = &'a Delta>) -> Vec<Delta> {
    let mut sides = BTreeMap::<Id, (Object, Object)>::new();
    for delta in deltas {
        let (before, after) = sides.entry(delta.id).or_default();
        // The old value counts only for a field that had not changed yet.
        *before = delta.before.patched(after, &Object::default()).overlaid(before);
        *after = after.patched(&delta.before, &delta.after);
    }
    sides.into_iter().filter_map(|(id, (before, after))| Delta::between(id, &before, &after)).collect()
}

/// The writes that take `deltas` back. The ruling holds those whose field has changed since.
///
/// An object that was created is deleted and keeps its fields, so that a redo has nothing to rebuild. It
/// stays if it has been changed or built on since. The level ends as it began.
pub fn invert(level: &mut Level, deltas: &[Delta], context: &Context) -> Vec<Write> {
    let mut writes = Vec::new();
    let mut created = Vec::new();
    for delta in deltas {
        match delta.after.kind() {
            None => writes.extend(Write::of(&delta.inverse())),
            // A colleague may use the same override for another field.
            Some(Kind::Override) => {
                writes.extend(
                    Write::of(&delta.inverse()).filter(|write| !OVERRIDE_IDENTITY.contains(&write.field)),
                );
            }
            Some(_) => created.push(delta),
        }
    }
    if created.is_empty() {
        return writes;
    }
    let trial = rule(level, writes.clone(), context);
    let kept = still_needed(level, &created);
    level.unapply(&trial.accepted);
    writes.extend(created.iter().map(|delta| Write {
        object: delta.id,
        field: field::DELETED,
        seen: if kept.contains(&delta.id) { Seen::Stale } else { Seen::Current },
        value: Some(true.into()),
    }));
    writes
}

/// The created objects that hold later work, and those that they depend on.
fn still_needed(level: &Level, created: &[&Delta]) -> HashSet<Id> {
    let ids: HashSet<Id> = created.iter().map(|delta| delta.id).collect();
    let overrides_something =
        |id: Id| level.object(id).is_some_and(|it| !it.without(&OVERRIDE_IDENTITY).is_empty());
    let built_on = |delta: &Delta| {
        let Some(object) = level.get(delta.id) else { return false };
        let mut dependants = level.live_children(Some(delta.id)).chain(level.users(delta.id));
        *object != delta.after || dependants.any(|id| !ids.contains(&id) && overrides_something(id))
    };
    let mut pending: Vec<Id> = created.iter().filter(|delta| built_on(delta)).map(|delta| delta.id).collect();
    let mut kept: HashSet<Id> = pending.iter().copied().collect();
    while let Some(id) = pending.pop() {
        // An instance needs the nodes of its prefab as much as the prefab.
        let contents = if level.kind(id) == Some(Kind::Prefab) { level.descendants(id) } else { Vec::new() };
        let needs = level.object(id).into_iter().flat_map(Object::references).chain(contents);
        pending.extend(needs.filter(|need| ids.contains(need) && kept.insert(*need)));
    }
    kept
}
