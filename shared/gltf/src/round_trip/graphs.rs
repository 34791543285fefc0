//! Joins a prop's behaviour graph to the level's. A viewer runs only one graph of a file.

use foldhash::HashMap;
use setdress_model::Value;

use super::carried::Item;
use crate::carried::graph::setting;
use crate::carried::{Path, as_index, list_at, with_member};

/// A graph's lists, each after those that it indexes.
const LISTS: [&str; 5] = ["types", "variables", "events", "declarations", "nodes"];

/// The new index of each item of the added graph, by its list.
type Indices = HashMap<&'static str, Vec<usize>>;

/// The extension `own`, with the graph of `other` added to its default one. `None` unless `other` has just one.
pub fn join(own: &Item, other: &Item) -> Option<Item> {
    let [added] = list_at(&other.json, &["graphs"]) else { return None };
    let mut graphs = list_at(&own.json, &["graphs"]).to_vec();
    let default = own.json.get("graph").map_or(Some(0), as_index)?;
    let (graph, mut targets) = (graphs.get_mut(default)?, own.targets.clone());

    // Nodes index each other, and are never shared.
    let first_node = list_at(graph, &["nodes"]).len();
    let nodes = (first_node..).take(list_at(added, &["nodes"]).len()).collect();
    let mut indices = Indices::from_iter([("nodes", nodes)]);
    for list in LISTS {
        let mut items = list_at(graph, &[list]).to_vec();
        let known: HashMap<_, _> = items.iter().map(|item| identity(list, item)).zip(0..).collect();
        let mut positions = Vec::new();
        for (old, item) in list_at(added, &[list]).iter().enumerate() {
            let mut new = renumbered(item, &indices);
            if let Some(index) = identity(list, &new).and_then(|key| known.get(&Some(key))) {
                positions.push(*index);
                continue;
            }
            let (from, to) =
                (format!("/graphs/0/{list}/{old}"), format!("/graphs/{default}/{list}/{}", items.len()));
            if setting(item, "variables").is_empty() {
                targets.add_moved(&other.targets, &from, &to);
            } else {
                // An operation that sets variables names its inputs by their indices.
                let mut sockets = Vec::new();
                for (name, socket) in new.get("values").and_then(Value::as_map).unwrap_or_default() {
                    let variable = indices["variables"].get(name.parse::<usize>().ok()?)?;
                    targets.add_moved(
                        &other.targets,
                        &format!("{from}/values/{name}"),
                        &format!("{to}/values/{variable}"),
                    );
                    sockets.push((variable.to_string(), socket.clone()));
                }
                new = with_member(&new, &["values"], Value::map(sockets));
            }
            positions.push(items.len());
            items.push(new);
        }
        indices.insert(list, positions);
        if !items.is_empty() {
            *graph = with_member(graph, &[list], Value::list(items));
        }
    }
    Some(Item { json: with_member(&own.json, &["graphs"], Value::list(graphs)), targets })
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

fn renumbered(item: &Value, indices: &Indices) -> Value {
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
