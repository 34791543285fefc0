//! Repairs what release 0.1 carried wrongly, on the way out. The stored level does not change.
//!
//! It took a behaviour graph's `node` keys for scene nodes and left the graph's real indices as numbers. It also
//! left indices into extensions' lists as numbers, and dropped the lists of props. The records of the imported
//! files still have those lists, and each object's `order` there is its index in the file.

use foldhash::HashMap;
use setdress_import::{BlobSource, Loss, Warnings, imported_files};
use setdress_model::{Delta, Id, Kind, Level, Object, Value, field, order};

use crate::carried::entries::{EntryList, LISTS};
use crate::carried::extensions::LeafPlace;
use crate::carried::{NOWHERE, Path, TargetList, Targets, as_index, graph, list_at, member, with_member};
use crate::file::document::INTERACTIVITY;

pub fn repaired(level: &Level, blobs: &dyn BlobSource, warnings: &mut Warnings) -> Level {
    let mut repaired = level.clone();
    if has_plain_entry_indices(level) {
        for file in imported_files(level, blobs) {
            restore_lists(&mut repaired, level, &file);
        }
    }
    let own = repaired.own_fields(Id::LEVEL);
    if has_plain_graph(&own) {
        let has_graph = |file: &Level| has_plain_graph(&file.own_fields(Id::LEVEL));
        let graph_of =
            |level: &Level| member(&level.own_fields(Id::LEVEL).value(&field::GLTF), &graph::PLACE).cloned();
        let files = imported_files(level, blobs).filter(has_graph);
        let file = files.min_by_key(|file| graph_of(file) != graph_of(level));
        let numbering = Numbering::of(file.as_ref().unwrap_or(level));
        replace(&mut repaired, Id::LEVEL, &relink_graph(&own, &numbering, warnings));
    }
    repaired
}

fn replace(level: &mut Level, id: Id, new: &Object) {
    let delta = Delta::between(id, &level.own_fields(id), new);
    level.apply(delta.as_slice());
}

/// `json`, which `keys` lead to, with each plain index into an extension's list replaced where `change` knows better.
fn renumbered(
    json: &Value,
    keys: &[&str],
    mut change: impl FnMut(EntryList, usize) -> Option<usize>,
) -> Value {
    Path::new("", keys).map(json, |path, leaf| {
        let Some((index, property)) = as_index(leaf).zip(LeafPlace::at(&path.keys)) else {
            return leaf.clone();
        };
        let changed = property.targets(Kind::Node).into_iter().find_map(|target| match target {
            TargetList::Entry(list) => change(list, index),
            _ => None,
        });
        changed.map_or_else(|| leaf.clone(), |index| Value::Int(index as i64))
    })
}

fn has_plain_entry_indices(level: &Level) -> bool {
    let mut is_found = false;
    for json in level.all().filter_map(|(_, object)| object.get(&field::GLTF)) {
        renumbered(&json, &[], |_, _| {
            is_found = true;
            None
        });
    }
    is_found
}

/// Adds the lists of one imported file to the level's, and has the file's objects index those.
fn restore_lists(repaired: &mut Level, level: &Level, file: &Level) {
    let (own, theirs) = (repaired.own_fields(Id::LEVEL), file.own_fields(Id::LEVEL));
    let (mut json, mut targets) = (own.value(&field::GLTF), Targets::of(&own));
    let (stored, file_json) = (level.own_fields(Id::LEVEL).value(&field::GLTF), theirs.value(&field::GLTF));
    let lists =
        |json: &Value| Vec::from_iter(LISTS.iter().map(|list| list_at(json, &list.stored_keys()).to_vec()));
    if lists(&stored) == lists(&file_json) {
        return;
    }
    let (file_targets, mut indices) = (Targets::of(&theirs), HashMap::default());
    for &list in LISTS {
        let (keys, place) = (list.stored_keys(), Path::pointer_of(&list.stored_keys()));
        let mut entries = list_at(&json, &keys).to_vec();
        let known: HashMap<_, _> = entries.iter().map(|entry| list.identity(entry)).zip(0..).collect();
        for (old, entry) in list_at(&file_json, &keys).iter().enumerate() {
            let entry = renumbered(entry, &keys, |list, index| indices.get(&(list, index)).copied());
            let from = format!("{place}/{old}");
            let equal =
                known.get(&list.identity(&entry)).filter(|_| file_targets.within(&from).next().is_none());
            indices.insert((list, old), equal.copied().unwrap_or(entries.len()));
            if equal.is_none() {
                targets.add_moved(&file_targets, &from, &format!("{place}/{}", entries.len()));
                entries.push(entry);
            }
        }
        if !entries.is_empty() {
            json = with_member(&json, &keys, Value::list(entries));
        }
    }
    replace(repaired, Id::LEVEL, &targets.put_in(&own, json));
    for (id, object) in file.all().filter(|(id, _)| *id != Id::LEVEL) {
        if let Some(json) =
            object.get(&field::GLTF).filter(|it| level.own(id, &field::GLTF).as_ref() == Some(it))
        {
            let json = renumbered(&json, &[], |list, index| indices.get(&(list, index)).copied());
            replace(repaired, id, &level.own_fields(id).with(field::GLTF, json));
        }
    }
}

/// The index that each object had in its file, as far as its `order` still tells.
struct Numbering {
    indices: HashMap<Id, usize>,
    /// `None` where several objects claim one index.
    ids: HashMap<(Kind, usize), Option<Id>>,
}

impl Numbering {
    fn of(file: &Level) -> Self {
        let by_order: HashMap<_, _> = (0..file.len()).map(|index| (order::nth(index), index)).collect();
        let mut numbering = Self { indices: HashMap::default(), ids: HashMap::default() };
        for (id, object) in file.all() {
            if let Some((kind, index)) =
                object.kind().zip(object.text(&field::ORDER).and_then(|it| by_order.get(it)))
            {
                numbering.indices.insert(id, *index);
                numbering.ids.entry((kind, *index)).and_modify(|other| *other = None).or_insert(Some(id));
            }
        }
        numbering
    }
}

fn is_graph_node(pointer: &str) -> bool {
    pointer.ends_with("/node")
}

fn has_plain_graph(own: &Object) -> bool {
    let json = own.value(&field::GLTF);
    member(&json, &graph::PLACE).is_some_and(|extension| {
        Targets::of(own).within(&Path::pointer_of(&graph::PLACE)).any(|(pointer, _)| is_graph_node(pointer))
            || graph::Indices::of(extension).references.values().any(|it| it.index != NOWHERE)
    })
}

fn relink_graph(own: &Object, numbering: &Numbering, warnings: &mut Warnings) -> Object {
    let (json, mut targets) = (own.value(&field::GLTF), Targets::of(own));
    let (stored, place) =
        (member(&json, &graph::PLACE).unwrap_or(&Value::Null), Path::pointer_of(&graph::PLACE));
    let mut is_whole = true;
    let restored = Path::new(&place, &[]).map(stored, |path, leaf| {
        let node =
            targets.0.get(&path.pointer).and_then(Value::as_id).filter(|_| is_graph_node(&path.pointer));
        let index = node.and_then(|node| numbering.indices.get(&node));
        is_whole &= node.is_some() == index.is_some();
        index.map_or_else(|| leaf.clone(), |index| Value::Int(*index as i64))
    });
    let references = graph::Indices::of(&restored).references;
    let linked = Path::default().map(&restored, |path, leaf| {
        let Some(reference) = references.get(&path.pointer) else { return leaf.clone() };
        let TargetList::Object(kind) = reference.target else { return leaf.clone() };
        let Some(Some(id)) = numbering.ids.get(&(kind, reference.index)) else {
            is_whole &= reference.index == NOWHERE;
            return leaf.clone();
        };
        targets.0.insert(format!("{place}{}", path.pointer), (*id).into());
        reference.placeholder.as_str().into()
    });
    if !is_whole {
        warnings.add("the level", Loss::Renumbered(INTERACTIVITY.to_owned()));
    }
    targets.put_in(own, with_member(&json, &graph::PLACE, linked))
}
