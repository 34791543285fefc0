//! Merges what two versions of an object carry, extension by extension.

use std::collections::BTreeMap;
use std::sync::Arc;

use setdress_import::tolerance::same_numbers;
use setdress_import::{Result, SameTarget};
use setdress_model::{Field, Object, Value, field};

use super::GltfRoundTrip;
use crate::carried::Path;

pub static FIELDS: [Field; 3] = [field::GLTF, field::GLTF_LINKS, field::GLTF_BLOBS];

/// One extension or other member of the `gltf` field, with the links and blobs inside it.
struct Item {
    json: Value,
    targets: Vec<(Field, Value)>,
}

/// By the keys that lead to each.
type Items = BTreeMap<Vec<Arc<str>>, Item>;

fn items(object: &Object) -> Items {
    fn gather(keys: Vec<Arc<str>>, json: &Value, into: &mut Vec<(Vec<Arc<str>>, Value)>) {
        let opens = match &keys[..] {
            [] => true,
            [.., last] if &**last == "extensions" => true,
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
    let targets: BTreeMap<_, _> = object
        .fields()
        .filter(|(field, _)| FIELDS[1..].contains(&field.whole()))
        .map(|(field, value)| (format!("{}/", field.key().unwrap_or_default()), (field, value)))
        .collect();
    let item = |(keys, json): (Vec<Arc<str>>, Value)| {
        let prefix = Path::pointer_of(&keys) + "/";
        let inside = targets.range(prefix.clone()..).take_while(|(pointer, _)| pointer.starts_with(&prefix));
        (keys, Item { json, targets: inside.map(|(_, target)| target.clone()).collect() })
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

/// The carried fields of `old`, with the edits that `new` has.
pub fn merge(trip: &GltfRoundTrip, old: &Object, new: &Object, same_target: SameTarget) -> Result<Object> {
    let (mut merged, new) = (items(old), items(new));
    merged.retain(|keys, _| {
        new.contains_key(keys) || extension_name(keys).is_none_or(|name| !trip.extensions.contains(name))
    });
    for (keys, item) in new {
        let is_same = match merged.get(&keys) {
            Some(old) if old.json == item.json || trip.by_blender && agree(&old.json, &item.json) => {
                same_targets(old, &item, same_target)?
            }
            _ => false,
        };
        // Blender makes up names for images and drops the file's own notes.
        if !is_same && (!trip.by_blender || extension_name(&keys).is_some()) {
            merged.retain(|other, _| !other.starts_with(&keys) && !keys.starts_with(other));
            merged.insert(keys, item);
        }
    }
    let entries: Vec<_> = merged.iter().map(|(keys, item)| (&keys[..], &item.json)).collect();
    let json = (!entries.is_empty()).then(|| (field::GLTF, nest(&entries)));
    Ok(json.into_iter().chain(merged.values().flat_map(|item| item.targets.clone())).collect())
}

fn same_targets(old: &Item, new: &Item, same_target: SameTarget) -> Result<bool> {
    for (field, target) in &new.targets {
        match old.targets.iter().find(|(old_field, _)| old_field == field) {
            Some((_, old_target)) if same_target(old_target, target)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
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
