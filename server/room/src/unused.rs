//! Deleting an asset together with those that were there only for it.

use setdress_model::{Delta, Id, Kind, Level, Object, Seen, Write, field};

/// Deletes `id` in `level`. Gives the writes that delete the assets which only it used, as far as they `may_go`.
pub(crate) fn delete_with_unused(
    level: &mut Level,
    id: Id,
    may_go: impl Fn(&Level, Id) -> bool,
) -> Vec<Write> {
    let (mut pending, mut writes) = (delete(level, id), Vec::new());
    while let Some(used) = pending.pop() {
        if level.kind(used).is_some_and(Kind::is_asset) && is_unused(level, used) && may_go(level, used) {
            pending.extend(delete(level, used));
            writes.push(deletion(used));
        }
    }
    writes
}

pub(crate) fn is_unused(level: &Level, id: Id) -> bool {
    level.is_live(id) && level.dependants(id).next().is_none()
}

pub(crate) fn deletion(id: Id) -> Write {
    Write { seen: Seen::Value(None), ..Write::deleting(id) }
}

/// Gives all that it used.
fn delete(level: &mut Level, id: Id) -> Vec<Id> {
    let inside = level.descendants(id).into_iter().chain([id]);
    let used = inside.flat_map(|it| level.own_fields(it).uses()).map(|(_, used)| used).collect();
    level.apply(&[Delta::creating(id, Object::default().with(field::DELETED, true))]);
    used
}
