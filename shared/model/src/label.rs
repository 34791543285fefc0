//! Labels for edits that came without one.

use crate::{Delta, Id, Kind, Level, field};

/// A few words for what `deltas` did, such as "Move Crate". `level` has them applied.
pub fn describe(level: &Level, deltas: &[Delta]) -> String {
    let Some((first, rest)) = deltas.split_first() else { return "No change".to_owned() };
    let shared = Some(verb(first)).filter(|first| rest.iter().all(|delta| verb(delta) == *first));
    let verb = shared.unwrap_or("Edit");
    // Adding a node with its mesh and material is adding one thing.
    let is_node = |id: &Id| level.kind(*id) == Some(Kind::Node);
    let mut nodes = deltas.iter().map(|delta| delta.id).filter(is_node);
    match (rest.len(), verb, nodes.next(), nodes.next()) {
        (0, ..) => [verb, " ", &level.title(first.id)].concat(),
        (_, "Add", Some(node), None) => format!("Add {}", level.title(node)),
        _ => format!("{verb} {} objects", deltas.len()),
    }
}

fn verb(delta: &Delta) -> &'static str {
    if delta.creates() && delta.after.kind() != Some(Kind::Override) {
        return "Add";
    }
    let verbs = [
        (field::DELETED, if delta.deletes() { "Delete" } else { "Restore" }),
        (field::PARENT, "Reparent"),
        (field::TRANSLATION, "Move"),
        (field::ROTATION, "Rotate"),
        (field::SCALE, "Scale"),
        (field::NAME, "Rename"),
        (field::ORDER, "Reorder"),
    ];
    match verbs.into_iter().find(|(field, _)| delta.touches(field)) {
        Some((_, verb)) => verb,
        None if !delta.touches(&field::VISIBLE) => "Change",
        None if delta.after.flag(&field::VISIBLE) => "Show",
        None => "Hide",
    }
}
