//! What an artist does to a file's nodes in an editor.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

pub fn index(json: &Json, name: &str) -> usize {
    json["nodes"].as_array().unwrap().iter().position(|node| node["name"] == name).unwrap()
}

pub fn children(json: &Json, node: usize) -> Vec<usize> {
    serde_json::from_value(json["nodes"][node]["children"].clone()).unwrap_or_default()
}

fn push(list: &mut Json, entry: Json) -> usize {
    let mut entries = list.as_array().cloned().unwrap_or_default();
    entries.push(entry);
    let last = entries.len() - 1;
    *list = json!(entries);
    last
}

/// Changes each list of children or roots.
fn relist(json: &mut Json, change: impl Fn(usize) -> Option<usize>) {
    for (list, key) in [("nodes", "children"), ("scenes", "nodes")] {
        for entry in json[list].as_array_mut().unwrap().iter_mut().filter(|it| it.get(key).is_some()) {
            let old: Vec<usize> = serde_json::from_value(entry[key].take()).unwrap();
            entry[key] = old.into_iter().filter_map(&change).collect();
        }
    }
}

pub fn add_root(json: &mut Json, node: Json) -> usize {
    let index = push(&mut json["nodes"], node);
    push(&mut json["scenes"][0]["nodes"], json!(index));
    index
}

pub fn reparent(json: &mut Json, node: usize, parent: Option<usize>) {
    relist(json, |child| (child != node).then_some(child));
    match parent {
        Some(parent) => push(&mut json["nodes"][parent]["children"], json!(node)),
        None => push(&mut json["scenes"][0]["nodes"], json!(node)),
    };
}

/// Deletes a node with all below it.
pub fn delete(json: &mut Json, node: usize) {
    let (mut gone, mut pending) = (Vec::new(), vec![node]);
    while let Some(node) = pending.pop() {
        gone.push(node);
        pending.extend(children(json, node));
    }
    gone.sort_unstable();
    relist(json, |node| gone.binary_search(&node).err().map(|earlier| node - earlier));
    for node in gone.into_iter().rev() {
        json["nodes"].as_array_mut().unwrap().remove(node);
    }
}

/// Copies a root with all below it.
pub fn duplicate(json: &mut Json, node: usize) -> usize {
    fn copy(json: &mut Json, node: usize) -> usize {
        let mut new = json["nodes"][node].clone();
        if new.get("children").is_some() {
            new["children"] = children(json, node).into_iter().map(|child| copy(json, child)).collect();
        }
        push(&mut json["nodes"], new)
    }
    let new = copy(json, node);
    reparent(json, new, None);
    new
}

/// Numbers namesakes as Blender does, and drops the custom properties unless they are asked for.
pub fn save_as_blender(json: &mut Json, with_extras: bool) {
    json["asset"]["generator"] = json!("Khronos glTF Blender I/O");
    let mut counts = HashMap::<String, usize>::new();
    let mut pending: Vec<usize> = serde_json::from_value(json["scenes"][0]["nodes"].clone()).unwrap();
    pending.reverse();
    while let Some(node) = pending.pop() {
        let name = json["nodes"][node]["name"].as_str().unwrap().to_owned();
        let count = counts.entry(name.clone()).or_default();
        if *count > 0 {
            json["nodes"][node]["name"] = json!(format!("{name}.{count:03}"));
        }
        *count += 1;
        pending.extend(children(json, node).into_iter().rev());
    }
    for list in ["nodes", "scenes", "meshes", "materials"].into_iter().filter(|_| !with_extras) {
        for entry in json[list].as_array_mut().unwrap() {
            entry.as_object_mut().unwrap().remove("extras");
        }
    }
}
