//! Labels for edits that came without one.

use crate::{Delta, Id, Kind, Level, field};

/// A few words for what `deltas` did, such as "Move Crate". They are in order of id, and `level` has them applied.
pub fn describe(level: &Level, deltas: &[Delta]) -> String {
    let Some((first, rest)) = deltas.split_first() else { return "No change".to_owned() };
    // A stroke may bring its brush along.
    let mut others = deltas.iter().filter(|delta| delta.after.kind() != Some(Kind::Texture));
    if let (Some(only), None) = (others.next(), others.next())
        && let Some(label) = stroke(level, only)
    {
        return label;
    }
    if let Some(group) = deltas.iter().find(|delta| delta.creates()).map(|delta| delta.id)
        && !rest.is_empty()
        && deltas
            .iter()
            .all(|it| it.id == group || !it.creates() && it.after.id(&field::PARENT) == Some(group))
    {
        return format!("Group {}", counted(level, deltas.iter().filter(|delta| delta.id != group)));
    }
    if let Some(label) = prefab_operation(level, deltas).or_else(|| applied(level, deltas)) {
        return label;
    }
    let shared = Some(verb(first)).filter(|first| rest.iter().all(|delta| verb(delta) == *first));
    let verb = shared.unwrap_or("Edit");
    // Adding a node with its mesh and material is adding one thing.
    let is_node = |id: &Id| level.kind(*id) == Some(Kind::Node);
    let mut nodes = deltas.iter().map(|delta| delta.id).filter(is_node);
    match (verb, nodes.next(), nodes.next()) {
        ("Add", Some(node), None) => format!("Add {}", level.title(node)),
        _ => [verb, " ", &counted(level, deltas.iter())].concat(),
    }
}

/// Making a prefab of a node, or unpacking an instance.
fn prefab_operation(level: &Level, deltas: &[Delta]) -> Option<String> {
    let is_made = |id: Id| deltas.binary_search_by_key(&id, |it| it.id).is_ok_and(|at| deltas[at].creates());
    deltas.iter().filter(|delta| !delta.creates()).find_map(|delta| {
        let parent = delta.after.id(&field::PARENT);
        if parent.is_some_and(|it| level.kind(it) == Some(Kind::Prefab) && is_made(it)) {
            return Some(format!("Make a prefab of {}", level.title(delta.id)));
        }
        let has_lost_prefab = delta.before.has(&field::PREFAB) && !delta.after.has(&field::PREFAB);
        (has_lost_prefab && level.all_children(delta.id).any(is_made))
            .then(|| format!("Unpack {}", level.title(delta.id)))
    })
}

/// Applying an instance's overrides to its prefab.
fn applied(level: &Level, deltas: &[Delta]) -> Option<String> {
    deltas.iter().filter(|delta| delta.after.is_empty()).find_map(|delta| {
        let part = level.address_of(delta.id)?;
        let (source, prefab) = (part.source()?.id(), level.prefab_of(part.object)?);
        let arrival = &deltas[deltas.binary_search_by_key(&source, |it| it.id).ok()?];
        let has_moved = delta.before.names().any(|field| arrival.after.has(&field));
        has_moved.then(|| format!("Apply {} to {}", level.title(part.object), level.title(prefab)))
    })
}

/// What a new stroke does, such as "Raise Hills".
fn stroke(level: &Level, delta: &Delta) -> Option<String> {
    let parent = level.parent(delta.id).filter(|_| delta.after.kind() == Some(Kind::Stroke))?;
    let mut tool = delta.after.value(&field::TOOL).as_str()?.to_owned();
    tool.get_mut(..1)?.make_ascii_uppercase();
    Some(format!("{tool} {}", level.title(delta.after.id(&field::LAYER).unwrap_or(parent))))
}

/// One object's name, or how many there are.
fn counted<'a>(level: &Level, mut deltas: impl Iterator<Item = &'a Delta>) -> String {
    match (deltas.next(), deltas.count()) {
        (Some(only), 0) => level.title(only.id),
        (_, more) => format!("{} objects", more + 1),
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
        (field::SIZE, "Resize"),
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
