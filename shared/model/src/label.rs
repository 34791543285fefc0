//! Labels for edits that came without one.

use std::collections::BTreeSet;

use crate::{Delta, Field, Id, Kind, Level, field};

/// How many different things a label lists before it only counts the rest.
const MAX_CLAUSES: usize = 3;
const REGENERATE: &str = "Regenerate";

/// A few words for what `deltas` did, such as "Move Crate". They are in order of id, and `level` has them applied.
pub fn describe(level: &Level, deltas: &[Delta]) -> String {
    if deltas.is_empty() {
        return "No change".to_owned();
    }
    // A stroke may bring its brush along.
    let mut others = deltas.iter().filter(|delta| delta.after.kind() != Some(Kind::Texture));
    if let (Some(only), None) = (others.next(), others.next())
        && let Some(label) = stroke(level, only)
    {
        return label;
    }
    if let Some(group) = deltas.iter().find(|delta| delta.creates()).map(|delta| delta.id)
        && deltas.len() > 1
        && deltas
            .iter()
            .all(|it| it.id == group || !it.creates() && it.after.id(&field::PARENT) == Some(group))
    {
        let members = deltas.iter().map(|delta| delta.id).filter(|id| *id != group).collect();
        return format!("Group {}", counted(level, &members));
    }
    if let Some(label) = prefab_operation(level, deltas).or_else(|| applied(level, deltas)) {
        return label;
    }
    listed(level, deltas)
}

/// Each thing that was done, such as "Move Crate and rename 2 objects".
fn listed(level: &Level, deltas: &[Delta]) -> String {
    // Adding a node with its mesh and material is adding one thing.
    let has_main = deltas.len() > 1 && !deltas.iter().all(|delta| is_incidental(level, delta, deltas));
    let mut clauses: Vec<(String, BTreeSet<Id>)> = Vec::new();
    for delta in deltas.iter().filter(|delta| !has_main || !is_incidental(level, delta, deltas)) {
        let (verb, subject) = match regenerated(level, delta) {
            Some(asset) => (REGENERATE.to_owned(), asset),
            None => (verb(delta), delta.id),
        };
        match clauses.iter_mut().find(|(known, _)| *known == verb) {
            Some((_, subjects)) => subjects.extend([subject]),
            None => clauses.push((verb, BTreeSet::from([subject]))),
        }
    }
    // A result follows from the rest of the edit.
    clauses.sort_by_key(|(verb, subjects)| {
        (verb == REGENERATE, std::cmp::Reverse(subjects.len()), verb.clone())
    });
    if clauses.len() > MAX_CLAUSES {
        let rest = clauses.split_off(MAX_CLAUSES - 1);
        clauses.push(("Change".to_owned(), rest.into_iter().flat_map(|(_, subjects)| subjects).collect()));
    }
    let (mut label, last) = (String::with_capacity(64), clauses.len() - 1);
    for (index, (verb, subjects)) in clauses.into_iter().enumerate() {
        label += &match index {
            0 => verb,
            _ if index == last => format!(" and {}", verb.to_lowercase()),
            _ => format!(", {}", verb.to_lowercase()),
        };
        label.push(' ');
        label += &counted(level, &subjects);
    }
    label
}

/// Whether it is an asset, or a node in one, that only comes or goes with the rest of the edit.
fn is_incidental(level: &Level, delta: &Delta, deltas: &[Delta]) -> bool {
    if level.kind(delta.id).is_some_and(Kind::is_asset) {
        let is_renamed_result = is_generated(level, delta.id) && delta.touches(&field::NAME);
        return delta.creates() || delta.touches(&field::DELETED) || is_renamed_result;
    }
    let prefab = level.parent(delta.id).filter(|parent| is_generated(level, *parent));
    let at = prefab.and_then(|prefab| deltas.binary_search_by_key(&prefab, |it| it.id).ok());
    at.is_some_and(|at| deltas[at].creates())
}

fn is_generated(level: &Level, id: Id) -> bool {
    level.object(id).is_some_and(|it| it.has(&field::GENERATED_BY))
}

/// The generated asset that is changed, or that a node has begun to show.
fn regenerated(level: &Level, delta: &Delta) -> Option<Id> {
    let shown = [field::MESH, field::PREFAB].map(|it| delta.after.id(&it).filter(|_| !delta.creates()));
    let changed = delta.touches(&field::GEOMETRY).then_some(delta.id);
    let mut assets = [level.parent(delta.id), changed].into_iter().chain(shown).flatten();
    assets.find(|id| is_generated(level, *id))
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
fn counted(level: &Level, ids: &BTreeSet<Id>) -> String {
    match ids.first() {
        Some(only) if ids.len() == 1 => level.title(*only),
        _ => format!("{} objects", ids.len()),
    }
}

fn verb(delta: &Delta) -> String {
    if delta.creates() && delta.after.kind() != Some(Kind::Override) {
        return "Add".to_owned();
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
        (field::VISIBLE, if delta.after.flag(&field::VISIBLE) { "Show" } else { "Hide" }),
        (field::GEOMETRY, "Reshape"),
    ];
    if let Some((_, verb)) = verbs.into_iter().find(|(field, _)| delta.touches(field)) {
        return verb.to_owned();
    }
    // A new override also says which part it is of.
    let fields = delta.fields().filter(|it| ![field::KIND, field::INSTANCE, field::PART].contains(it));
    let nouns: BTreeSet<_> = fields.map(|it| noun(&it)).collect();
    match nouns.first() {
        Some(only) if nouns.len() == 1 => format!("Change the {only} of"),
        _ => "Change".to_owned(),
    }
}

fn noun(field: &Field) -> String {
    match field.whole().to_string().as_str() {
        "materials" => "material".to_owned(),
        "extras" => "custom properties".to_owned(),
        name => name.replace('_', " "),
    }
}
