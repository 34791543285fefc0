//! Taking changes back without taking anyone else's with them.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::{
    Context, Delta, Field, Held, Id, Kind, Level, Object, Reason, Seen, Write, field,
    level::OVERRIDE_IDENTITY, rule,
};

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

/// The writes that take back `steps`, newest first. The ruling holds those whose field has changed since.
///
/// An object that was created is deleted and keeps its fields, so that a redo has nothing to rebuild. It
/// stays if it has been changed or built on since. The level ends as it began.
pub fn take_back<S: AsRef<[Delta]>>(
    level: &mut Level,
    steps: impl IntoIterator<Item = S>,
    context: &Context,
) -> Vec<Write> {
    let mut accepted = Vec::new();
    let mut left = BTreeMap::<(Id, Field), Write>::new();
    for step in steps {
        let mut writes = invert(level, step.as_ref(), context);
        // Below a value that stands, nothing older is the author's to take back.
        writes.retain(|write| left.is_empty() || !left.contains_key(&(write.object, write.field.clone())));
        let ruling = rule(level, writes, context);
        accepted.extend(ruling.accepted);
        for Held { object, field, value, reason, .. } in ruling.held {
            let seen = if reason == Reason::Changed { Seen::Stale } else { Seen::Current };
            left.insert((object, field.clone()), Write { object, field, seen, value });
        }
    }
    let net = compose(&accepted);
    let ends_live: Vec<bool> = net.iter().map(|delta| level.is_live(delta.id)).collect();
    level.unapply(&accepted);
    let mut writes: Vec<Write> =
        net.iter().zip(ends_live).flat_map(|(delta, ends_live)| carry(level, delta, ends_live)).collect();
    writes.iter().for_each(|write| drop(left.remove(&(write.object, write.field.clone()))));
    writes.extend(left.into_values());
    writes
}

/// The writes that make the objects in `deltas`, which lead from `level` to `target`, as they are there.
/// What did not exist then is deleted.
pub fn restore(level: &Level, target: &Level, deltas: &[Delta]) -> Vec<Write> {
    let mut writes = Vec::new();
    for delta in deltas {
        let (object, own) = (delta.id, level.object(delta.id).cloned().unwrap_or_default());
        // A node that was below a deleted one, and still is, goes with it.
        let goes_anyway =
            target.object(object).is_some() && !delta.deletes() && !delta.touches(&field::PARENT);
        match own.kind() {
            Some(Kind::Override) if !level.is_live(object) && !target.is_live(object) => {}
            Some(Kind::Override) => writes.extend(overridden(delta)),
            _ if target.is_live(object) => writes.extend(carry(level, delta, true)),
            _ if goes_anyway || own.is_empty() || own.flag(&field::DELETED) => {}
            _ => writes.push(deletion(object, Seen::Current)),
        }
    }
    writes
}

/// The writes that make, in `level`, a change that was worked out elsewhere and in several steps.
///
/// Those steps may have brought the object back, or changed it while it was there, with no trace in `delta`.
pub fn carry(level: &Level, delta: &Delta, ends_live: bool) -> Vec<Write> {
    let mut writes: Vec<Write> = Write::of(delta).collect();
    match (level.kind(delta.id).is_some() && !level.is_live(delta.id), ends_live) {
        (true, true) if delta.touches(&field::PARENT) && !delta.touches(&field::DELETED) => {
            writes.push(Write {
                object: delta.id,
                field: field::DELETED,
                seen: Seen::Value(None),
                value: None,
            });
        }
        // One that is restored only to go with its parent must be there when that parent returns.
        (true, false) if !delta.before.flag(&field::DELETED) => {
            writes.retain(|write| write.field == field::DELETED);
        }
        _ => {}
    }
    writes
}

/// An override is never unmade, since a colleague may use it for another field.
fn overridden(delta: &Delta) -> impl Iterator<Item = Write> {
    Write::of(delta).filter(|write| !OVERRIDE_IDENTITY.contains(&write.field))
}

pub fn deletion(object: Id, seen: Seen) -> Write {
    Write { object, field: field::DELETED, seen, value: Some(true.into()) }
}

fn invert(level: &mut Level, deltas: &[Delta], context: &Context) -> Vec<Write> {
    let mut writes = Vec::new();
    let mut created = Vec::new();
    for delta in deltas {
        match delta.after.kind() {
            None => writes.extend(Write::of(&delta.inverse())),
            Some(Kind::Override) => writes.extend(overridden(&delta.inverse())),
            Some(_) => created.push(delta),
        }
    }
    if created.is_empty() {
        return writes;
    }
    let trial = rule(level, writes.clone(), context);
    let kept = still_needed(level, &created);
    level.unapply(&trial.accepted);
    let seen = |id| if kept.contains(&id) { Seen::Stale } else { Seen::Current };
    writes.extend(created.iter().map(|delta| deletion(delta.id, seen(delta.id))));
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
        // An instance needs the nodes of its prefab as much as the prefab, and a stroke the whole terrain.
        let contents = match level.kind(id) {
            Some(Kind::Prefab) => level.descendants(id),
            Some(Kind::Terrain) => level.descendants(id).into_iter().chain(level.users(id)).collect(),
            _ => Vec::new(),
        };
        let needs = level.object(id).into_iter().flat_map(Object::references).chain(contents);
        pending.extend(needs.filter(|need| ids.contains(need) && kept.insert(*need)));
    }
    kept
}
