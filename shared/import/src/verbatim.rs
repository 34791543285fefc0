//! Level JSON, whose objects have the level's own ids and so need no matching.

use setdress_model::merge::writes_for;
use setdress_model::{Delta, Id, Kind, Level, OVERRIDE_IDENTITY, Object, Seen, Write, field};

use crate::tolerance::without_implied_components;

/// The writes by which the file's author made `file` of `base`. They are to be merged into `level` against that base.
pub fn merge_verbatim(level: &Level, base: &Level, file: &Level) -> Vec<Write> {
    // The records of imports are the level's own affair.
    let known = |id| base.object(id).map(|it| it.without(&[field::IMPORTS])).unwrap_or_default();
    let mut deltas = Vec::new();
    for (id, new) in file.live().into_iter().filter(|(id, new)| base.object(*id) != Some(new)) {
        let old = known(id);
        deltas.extend(Delta::between(
            id,
            &old,
            &without_implied_components(&old, new).without(&[field::IMPORTS]),
        ));
    }
    for (id, _) in base.live().into_iter().filter(|(id, _)| file.object(*id).is_none()) {
        let old = known(id);
        let new = match base.kind(id) {
            Some(Kind::Level | Kind::Override) => old.only(&OVERRIDE_IDENTITY),
            _ if base.parent(id).is_none_or(|it| file.is_live(it)) && level.is_live(id) => {
                old.with(field::DELETED, true)
            }
            _ => continue,
        };
        deltas.extend(Delta::between(id, &old, &new));
    }
    let mut writes = writes_for(level, base, &deltas);
    // A file cannot vouch for access to a library, so what it adds of one is the level's own.
    writes.retain(|write| !write.sets_link());
    // Level JSON leaves no record, so what an earlier import of it added is not in the base. Someone deleted that.
    let was_added = |id: Id| base.object(id).is_none_or(Object::is_empty);
    for write in writes.iter_mut().filter(|it| it.field == field::DELETED && was_added(it.object)) {
        write.seen = Seen::Stale;
    }
    writes
}
