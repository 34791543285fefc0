//! The difference between two states, as writes.

use std::sync::Arc;

use super::{
    Base, PLACEMENT, TRANSFORM,
    links::keep_newer_links,
    sides::{Side, Sides},
};
use crate::{Delta, Id, Kind, Level, Reason, Seen, Write, field, level::OVERRIDE_IDENTITY};

/// The writes that bring to `level` the change that `deltas` make to `base`.
///
/// Deltas that sum up many edits can say things that no one edit may: that an object ceases to exist, or that
/// it moves into one that is deleted. What counts is which objects are live before and after.
pub fn writes_for(level: &Level, base: &dyn Base, deltas: &[Delta]) -> Vec<Write> {
    let sides = Sides::of_deltas(level, base, deltas);
    let mut writes = Vec::new();
    for delta in deltas {
        let id = delta.id;
        let [old, new, now] =
            [Side::Base, Side::Made, Side::Current].map(|side| sides.object(level, side, id));
        let (was_live, ends_live) =
            (sides.is_live(level, Side::Base, id), sides.is_live(level, Side::Made, id));
        if old.kind().or(new.kind()) == Some(Kind::Override) {
            let instance = old.id(&field::INSTANCE).or(new.id(&field::INSTANCE));
            if instance.is_some_and(|instance| sides.is_live(level, Side::Made, instance)) {
                // An override is never unmade, since a colleague may use it for another field.
                writes.extend(Write::of(delta).filter(|write| !OVERRIDE_IDENTITY.contains(&write.field)));
                if now.is_empty() && !new.is_empty() {
                    writes.extend(Write::of(&Delta::creating(id, new.only(&OVERRIDE_IDENTITY))));
                }
            }
        } else if ends_live && !level.is_live(id) && (old.is_empty() || now.is_empty()) {
            // The level never had it, or has only what is left of a change that was taken back.
            writes.extend(Delta::between(id, &now, &new).iter().flat_map(Write::of));
            if !now.is_empty() && !now.flag(&field::DELETED) {
                writes.push(Write::restoring(id));
            }
        } else if ends_live {
            writes.extend(Write::of(delta));
            if !was_live
                && !old.is_empty()
                && delta.touches(&field::PARENT)
                && !delta.touches(&field::DELETED)
            {
                writes.push(Write::restoring(id));
            }
        } else if !old.is_empty() && !now.is_empty() {
            let parent = new.id(&field::PARENT).filter(|_| delta.touches(&field::PARENT));
            let is_displaced =
                new.is_empty() || parent.is_some_and(|it| !sides.is_live(level, Side::Made, it));
            if was_live && level.is_live(id) && !is_displaced {
                // If the other side has moved it out of what is deleted, where it was left in there means nothing.
                let has_left =
                    !delta.touches(&field::PARENT) && old.id(&field::PARENT) != now.id(&field::PARENT);
                writes
                    .extend(Write::of(delta).filter(|write| !has_left || !TRANSFORM.contains(&write.field)));
            } else if is_displaced || delta.deletes() {
                writes.push(Write::deleting(id));
            }
        }
    }
    writes
}

/// The writes that bring to `level` what `source` has changed since `base`, where the two last met.
pub fn branch_writes(level: &Level, base: &Level, source: &Level) -> Vec<Write> {
    // The base has objects that never reached the source, if they were held there. The source did not delete them.
    let never_arrived = |id: Id| source.kind(id).is_none();
    let mut deltas = base.diff(source);
    deltas.retain(|delta| !never_arrived(delta.id));
    let mut writes = writes_for(level, base, &deltas);
    // A node that was deleted by moving it into a deleted group comes back with that group.
    for delta in deltas.iter().filter(|delta| source.is_live(delta.id) && delta.before.flag(&field::DELETED))
    {
        for id in source.descendants(delta.id) {
            if let (Some(now), Some(new)) = (level.object(id), source.object(id))
                && level.is_marked_deleted(id)
                && level.parent(id) != source.parent(id)
            {
                writes.extend(Delta::between(id, now, new).iter().flat_map(Write::of));
            }
        }
    }
    // With no base to tell, a field that only the source has may be one that the level has removed.
    let is_on_both =
        |id: Id| base.kind(id).is_none() && level.is_live(id) && level.kind(id) == Some(Kind::Node);
    for write in writes
        .iter_mut()
        .filter(|write| is_on_both(write.object) && !level.own_fields(write.object).has(&write.field))
    {
        write.seen = Seen::Stale;
    }
    for write in writes.iter_mut().filter(|write| PLACEMENT.contains(&write.field)) {
        if let Some(parent) = base.parent(write.object).filter(|parent| never_arrived(*parent)) {
            let detail: Arc<str> = format!("the other level never took in {}", base.title(parent)).into();
            write.seen = Seen::Held(Reason::Changed, detail);
        }
    }
    keep_newer_links(level, base, source, &mut writes);
    writes
}
