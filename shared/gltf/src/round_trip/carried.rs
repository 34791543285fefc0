//! Merges what two versions of an object carry, extension by extension.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use setdress_import::tolerance::same_numbers;
use setdress_import::{Loss, Result, SameTarget};
use setdress_model::{Level, Object, Value, field};

use super::GltfRoundTrip;
use crate::carried::entries::LISTS;
use crate::carried::{LINK, NOWHERE, Path, Targets, graph, note, with_index};
use crate::file::document::INTERACTIVITY;

/// One extension or other member of the `gltf` field, with the links and blobs inside it.
#[derive(PartialEq)]
struct CarriedItem {
    json: Value,
    /// By their pointers from the item.
    targets: Targets,
}

/// By the keys that lead to each.
type Items = BTreeMap<Vec<Arc<str>>, CarriedItem>;

fn items(object: &Object) -> Items {
    fn gather(keys: Vec<Arc<str>>, json: &Value, into: &mut Vec<(Vec<Arc<str>>, Value)>) {
        let opens = match &keys[..] {
            [] => true,
            [.., last] if &**last == "extensions" => true,
            [part] if ["file", "asset"].contains(&&**part) => true,
            [_] => json.get("extensions").is_some() && &*keys[0] != "extras",
            _ => false,
        };
        if !opens || json.as_map().is_none() {
            return into.push((keys, json.clone()));
        }
        for (key, member) in json.as_map().unwrap_or_default() {
            gather([&keys[..], std::slice::from_ref(key)].concat(), member, into);
        }
    }
    let Some(json) = object.get(&field::GLTF) else { return Items::new() };
    let mut found = Vec::new();
    gather(Vec::new(), &json, &mut found);
    let all = Targets::of(object);
    let item = |(keys, json): (Vec<Arc<str>>, Value)| {
        let mut targets = Targets::default();
        targets.add_moved(&all, &Path::pointer_of(&keys), "");
        (keys, CarriedItem { json, targets })
    };
    found.into_iter().map(item).collect()
}

fn extension_name(keys: &[Arc<str>]) -> Option<&Arc<str>> {
    if let [.., list, name] = keys { (&**list == "extensions").then_some(name) } else { None }
}

/// The names of the extensions that an object carries.
pub fn extensions(object: &Object) -> impl Iterator<Item = Arc<str>> + use<> {
    items(object).into_keys().filter_map(|keys| extension_name(&keys).cloned())
}

/// Whether each member that both have is the same. An editor writes only what is not its default.
fn agree(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Map(_), Value::Map(members)) => {
            members.iter().all(|(key, new)| old.get(key).is_some_and(|old| agree(old, new)))
        }
        _ => same_numbers(old, new),
    }
}

/// Whether they are equal, but that `new` points at nothing where an export found a target gone.
fn same_json(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::List(old), Value::List(new)) => {
            old.len() == new.len() && old.iter().zip(&**new).all(|(old, new)| same_json(old, new))
        }
        (Value::Map(old), Value::Map(new)) => {
            old.len() == new.len() && old.iter().zip(&**new).all(|(a, b)| a.0 == b.0 && same_json(&a.1, &b.1))
        }
        (Value::Text(text), _) if text.contains(LINK) && with_index(text, NOWHERE) == *new => true,
        _ => old == new,
    }
}

/// Whether it is a top-level list as release 0.1 stored it. Objects that no file shows may still index into it.
fn is_stored_list(keys: &[Arc<str>], item: &CarriedItem) -> bool {
    let name = extension_name(keys).filter(|_| &*keys[0] == "file");
    name.is_some_and(|name| {
        LISTS.iter().any(|list| list.extension == &**name && item.json.get(list.name).is_some())
    })
}

/// A list of extension names only grows, since an export leaves out of it what it does not need.
fn add_names(items: &mut Items, keys: Vec<Arc<str>>, new: &CarriedItem) {
    let lists = items.get(&keys).into_iter().chain([new]).filter_map(|item| item.json.as_list());
    let names: BTreeSet<&str> = lists.flatten().filter_map(Value::as_str).collect();
    let json = Value::list(names);
    items.insert(keys, CarriedItem { json, targets: Targets::default() });
}

fn replace(items: &mut Items, keys: Vec<Arc<str>>, item: CarriedItem) {
    let below =
        items.range(keys.clone()..).map(|(other, _)| other).take_while(|other| other.starts_with(&keys));
    let above = (0..keys.len()).map(|length| keys[..length].to_vec());
    for other in below.cloned().chain(above).collect::<Vec<_>>() {
        items.remove(&other);
    }
    items.insert(keys, item);
}

/// The carried fields of `old`, with the edits that `new` has.
pub fn merge(
    trip: &GltfRoundTrip,
    base: &Level,
    old: &Object,
    new: &Object,
    same_target: SameTarget,
) -> Result<Object> {
    let (mut merged, new) = (items(old), items(new));
    // An export leaves out an extension that names something deleted, but may still list its entries.
    let is_broken =
        |item: &CarriedItem| item.targets.0.values().filter_map(Value::as_id).any(|id| !base.is_live(id));
    let blobs = LazyCell::new(|| base.blobs());
    let is_known =
        |item: &CarriedItem| item.targets.0.values().filter_map(Value::as_blob).all(|it| blobs.contains(&it));
    merged.retain(|keys, item| {
        new.contains_key(keys)
            || is_broken(item)
            || extension_name(keys).is_none_or(|name| !trip.extensions.contains(name))
            || is_stored_list(keys, item)
    });
    for (keys, item) in new {
        let is_same = match merged.get(&keys) {
            Some(old)
                if same_json(&old.json, &item.json) || trip.by_blender && agree(&old.json, &item.json) =>
            {
                same_targets(old, &item, same_target)?
            }
            _ => false,
        };
        // Blender makes up names for images and drops the file's own notes.
        if is_same || trip.by_blender && extension_name(&keys).is_none() {
            continue;
        }
        match keys.first().map(|key| &**key) {
            Some(note::ENTRY_ORDER) => {}
            Some(key) if key.starts_with(note::UNUSED_ENTRY) && is_known(&item) => {}
            Some(note::USED | note::REQUIRED) => add_names(&mut merged, keys, &item),
            _ => replace(&mut merged, keys, item),
        }
    }
    Ok(fields(&merged).overlaid(&old.only(&[field::GLTF_GRAPHS])))
}

/// The carried fields of `level`, with what it lacks of a file's own, and what there is no room for.
pub fn add(
    level: &Object,
    exported: &Object,
    old: Option<&Object>,
    new: &Object,
    is_part: bool,
) -> (Object, Vec<Loss>) {
    let (mut merged, mut losses) = (items(level), Vec::new());
    let (before, after) = (old.map(items).unwrap_or_default(), items(new));
    let mut graphs = level.only(&[field::GLTF_GRAPHS]);
    merged.retain(|keys, own| is_part || after.contains_key(keys) || before.get(keys) != Some(own));
    for (keys, item) in after {
        let (own, earlier) = (merged.get(&keys), before.get(&keys));
        if own == Some(&item) || earlier == Some(&item) {
            continue;
        }
        if keys.iter().map(|key| &**key).eq(graph::PLACE)
            && let Some(graph) = new.main_graph()
        {
            let old_graph = old.and_then(Object::main_graph);
            if let Some(field) = old_graph.as_ref().and_then(|it| graphs.find_graph(it)) {
                graphs = graphs.with(field, graph);
                continue;
            } else if !is_part && old_graph.is_some() && old_graph == exported.main_graph() {
                // The author edited the graph that an export joined, which cannot be taken apart again.
                graphs = exported.only(&[field::GLTF_GRAPHS]);
                replace(&mut merged, keys, item);
                continue;
            } else if graphs.find_graph(&graph).is_some() {
                continue;
            } else if old_graph.is_none() {
                graphs = graphs.with(graphs.key_for_graph(&graph), graph);
                continue;
            } else if own != earlier {
                losses.push(Loss::Superseded(INTERACTIVITY.to_owned()));
                continue;
            }
        }
        match keys.first().map_or("", |key| key) {
            note::USED | note::REQUIRED => add_names(&mut merged, keys, &item),
            // A prop writes to the level's own field only if it must, so that two can come in on two branches.
            note::MAIN_SCENE | note::ENTRY_ORDER if is_part || own.is_some() => {}
            key if is_part && key.starts_with(note::UNUSED_ENTRY) => losses.push(Loss::Unused),
            _ if own.is_none() || own == earlier => replace(&mut merged, keys, item),
            _ => losses.extend(keys.last().map(|key| Loss::Superseded(key.to_string()))),
        }
    }
    (fields(&merged).overlaid(&graphs), losses)
}

fn same_targets(old: &CarriedItem, new: &CarriedItem, same_target: SameTarget) -> Result<bool> {
    for (pointer, target) in &new.targets.0 {
        match old.targets.0.get(pointer) {
            Some(old_target) if same_target(old_target, target)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

fn fields(items: &Items) -> Object {
    let mut targets = Targets::default();
    for (keys, item) in items {
        targets.add_moved(&item.targets, "", &Path::pointer_of(keys));
    }
    let entries: Vec<_> = items.iter().map(|(keys, item)| (&keys[..], &item.json)).collect();
    targets.put_in(&Object::default(), if entries.is_empty() { Value::Null } else { nest(&entries) })
}

/// Builds JSON from its members, sorted by their keys.
fn nest(entries: &[(&[Arc<str>], &Value)]) -> Value {
    if let [([], json)] = entries {
        return (*json).clone();
    }
    Value::map(entries.chunk_by(|a, b| a.0.first() == b.0.first()).filter_map(|group| {
        let inner: Vec<_> = group.iter().filter_map(|(keys, json)| Some((keys.get(1..)?, *json))).collect();
        Some((group[0].0.first()?.clone(), nest(&inner)))
    }))
}
