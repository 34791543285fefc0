//! Joins the level's behaviour graphs into one. A viewer runs only one graph of a file.

use foldhash::HashMap;
use setdress_import::{Loss, Warnings};
use setdress_model::{Id, Kind, Level, Object, Value, field};

use super::links::Linker;
use crate::carried::graph::{PLACE, setting};
use crate::carried::{Path, Targets, as_index, list_at, with_member};
use crate::file::document::INTERACTIVITY;

/// A graph's lists, each after those that it indexes.
const LISTS: [&str; 5] = ["types", "variables", "events", "declarations", "nodes"];

/// How many bytes of JSON the graphs may come to. A prefab's is repeated for each instance.
const MAX_BYTES: usize = 16 << 20;

/// The new index of each item of the added graph, by its list.
type RenumberedItems = HashMap<&'static str, Vec<usize>>;

/// The own object of the `flat` level, with the added graphs in its main one. Those that have none of their nodes
/// in the file stay in `gltf_graphs`.
pub fn joined(level: &Level, flat: &Level, linker: &mut Linker) -> Object {
    let own = flat.own_fields(Id::LEVEL);
    let mut joined = own.main_graph().map(|graph| Joined::new(&graph));
    let (mut left_out, mut bytes) = (Vec::new(), 0);
    for (key, graph) in own.entries(&field::GLTF_GRAPHS) {
        let (size, mut has_nodes, mut is_placed) = (graph.to_string().len(), false, false);
        let is_of_assets = |id: &Id| level.kind(*id).is_some_and(Kind::is_asset);
        let names_nodes = !graph.ids().iter().all(is_of_assets) || !flat.graph_nodes(&graph).is_empty();
        let parts = linker.index;
        let instances = level.graph_instances(&graph, parts);
        let single = instances.is_none().then(|| {
            let followed: HashMap<_, _> =
                graph.ids().into_iter().map(|id| (id, linker.part_for(id, None))).collect();
            graph.map_ids(|id| followed[&id])
        });
        for placed in instances.into_iter().flatten().chain(single) {
            if names_nodes && !flat.graph_nodes(&placed).into_iter().any(|node| flat.is_live(node)) {
                continue;
            }
            (bytes, has_nodes) = (bytes + size, true);
            if is_placed && bytes > MAX_BYTES {
                let reason = "a prefab's behaviour graph is not exported for instances past 16 MiB of graphs";
                linker.warnings.add("the level", Loss::LeftOut(reason));
                break;
            }
            is_placed |= match &mut joined {
                Some(joined) => joined.add(&placed, linker.warnings),
                None => joined.replace(Joined::new(&placed)).is_none(),
            };
        }
        if !has_nodes {
            let reason =
                "a behaviour graph whose nodes are deleted, or in a prefab with no instance, is not exported";
            linker.warnings.add("the level", Loss::LeftOut(reason));
        }
        if !is_placed {
            left_out.push((field::GLTF_GRAPHS.entry(key), graph));
        }
    }
    let own = own.without(&[field::GLTF_GRAPHS]).overlaid(&left_out.into_iter().collect());
    let Some((extension, added)) = joined.map(Joined::finish) else { return own };
    let mut targets = Targets::of(&own);
    targets.add_moved(&added, "", &Path::pointer_of(&PLACE));
    targets.put_in(&own, with_member(&own.value(&field::GLTF), &PLACE, extension))
}

/// A stored graph's extension, and what its placeholders stand for.
fn unpacked(graph: &Value) -> (Value, Targets) {
    let targets = ["links", "blobs"].into_iter().filter_map(|key| graph.get(key)?.as_map()).flatten();
    let targets = targets.map(|(pointer, target)| (pointer.to_string(), target.clone()));
    (graph.get("extension").cloned().into(), Targets(targets.collect()))
}

/// The index of the graph that a viewer runs. Early drafts have another layout, and none.
fn default_graph(extension: &Value) -> Option<usize> {
    let index = extension.get("graph").map_or(Some(0), as_index);
    index.filter(|index| *index < list_at(extension, &["graphs"]).len())
}

/// An extension whose default graph is growing.
struct Joined {
    extension: Value,
    targets: Targets,
    graphs: Vec<Value>,
    /// The default graph's lists.
    lists: [Vec<Value>; LISTS.len()],
    /// The index of each item that has an [`identity`], by its list.
    known: HashMap<(&'static str, String), usize>,
}

impl Joined {
    fn new(graph: &Value) -> Self {
        let (extension, targets) = unpacked(graph);
        let graphs = list_at(&extension, &["graphs"]).to_vec();
        let default = default_graph(&extension).map_or(&Value::Null, |index| &graphs[index]);
        let (lists, mut known) = (LISTS.map(|list| list_at(default, &[list]).to_vec()), HashMap::default());
        for (list, items) in LISTS.into_iter().zip(&lists) {
            known.extend(
                items.iter().zip(0..).filter_map(|(it, index)| Some(((list, identity(list, it)?), index))),
            );
        }
        Self { extension, targets, graphs, lists, known }
    }

    /// Adds a stored graph, and says whether it could.
    fn add(&mut self, graph: &Value, warnings: &mut Warnings) -> bool {
        let (extension, targets) = unpacked(graph);
        let Some((own, default)) = default_graph(&self.extension).zip(default_graph(&extension)) else {
            warnings.add("the level", Loss::Superseded(INTERACTIVITY.to_owned()));
            return false;
        };
        for (index, graph) in list_at(&extension, &["graphs"]).iter().enumerate() {
            let from = format!("/graphs/{index}");
            if index == default {
                self.extend(graph, &targets, &from, &format!("/graphs/{own}"));
            } else {
                self.targets.add_moved(&targets, &from, &format!("/graphs/{}", self.graphs.len()));
                self.graphs.push(graph.clone());
            }
        }
        true
    }

    /// Adds the items of the graph at `from` to those of the default graph, which is at `to`.
    fn extend(&mut self, added: &Value, targets: &Targets, from: &str, to: &str) {
        // Nodes index each other, and are never shared.
        let [.., own_nodes] = &self.lists;
        let nodes = (own_nodes.len()..).take(list_at(added, &["nodes"]).len()).collect();
        let mut indices = RenumberedItems::from_iter([("nodes", nodes)]);
        for (list, items) in LISTS.into_iter().zip(&mut self.lists) {
            let mut positions = Vec::new();
            for (old, item) in list_at(added, &[list]).iter().enumerate() {
                let mut new = renumbered(item, &indices);
                let known =
                    identity(list, &new).map(|key| *self.known.entry((list, key)).or_insert(items.len()));
                positions.push(known.unwrap_or(items.len()));
                if known.is_some_and(|index| index < items.len()) {
                    continue;
                }
                let (from, to) = (format!("{from}/{list}/{old}"), format!("{to}/{list}/{}", items.len()));
                if setting(item, "variables").is_empty() {
                    self.targets.add_moved(targets, &from, &to);
                } else {
                    // An operation that sets variables names its inputs by their indices.
                    let mut sockets = Vec::new();
                    for (name, socket) in new.get("values").and_then(Value::as_map).unwrap_or_default() {
                        let index =
                            name.parse::<usize>().ok().and_then(|it| indices.get("variables")?.get(it));
                        let variable = index.map_or_else(|| name.to_string(), usize::to_string);
                        let (from, to) = (format!("{from}/values/{name}"), format!("{to}/values/{variable}"));
                        self.targets.add_moved(targets, &from, &to);
                        sockets.push((variable, socket.clone()));
                    }
                    new = with_member(&new, &["values"], Value::map(sockets));
                }
                items.push(new);
            }
            indices.insert(list, positions);
        }
    }

    fn finish(mut self) -> (Value, Targets) {
        let Some(default) = default_graph(&self.extension) else { return (self.extension, self.targets) };
        for (list, items) in LISTS.into_iter().zip(self.lists).filter(|(_, items)| !items.is_empty()) {
            self.graphs[default] = with_member(&self.graphs[default], &[list], Value::list(items));
        }
        (with_member(&self.extension, &["graphs"], Value::list(self.graphs)), self.targets)
    }
}

/// What no two items of the list may have in common.
fn identity(list: &str, item: &Value) -> Option<String> {
    match list {
        "types" => item.get("signature")?.as_str().filter(|it| *it != "custom").map(str::to_owned),
        "events" => item.get("id").map(Value::to_string),
        "declarations" => Some(
            Value::list(["op", "extension", "inputValueSockets"].map(|key| item.get(key).cloned()))
                .to_string(),
        ),
        _ => None,
    }
}

fn renumbered(item: &Value, indices: &RenumberedItems) -> Value {
    Path::default().map(item, |path, leaf| {
        let list = match path.keys[..] {
            ["type"] | ["values" | "inputValueSockets" | "outputValueSockets", _, "type"] => "types",
            ["configuration", "type", "value"] => "types",
            ["configuration", "variable" | "variables", "value"] => "variables",
            ["configuration", "event", "value"] => "events",
            ["declaration"] => "declarations",
            ["values" | "flows", _, "node"] => "nodes",
            _ => return leaf.clone(),
        };
        let index = as_index(leaf).and_then(|old| indices.get(list)?.get(old));
        index.map_or_else(|| leaf.clone(), |index| Value::Int(*index as i64))
    })
}
