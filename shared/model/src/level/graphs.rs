//! The behaviour graphs of `KHR_interactivity`, as far as edits and copies need to know them.
//!
//! A level that is made from a file has that file's graph, the **main** one, in `gltf`. Every other graph is one
//! key of `gltf_graphs`, with its links inside it, so that it is merged, undone and copied by itself.

use super::{Level, PartIndex};
use crate::{Field, Id, Kind, Object, Value, field};

/// The keys that lead to the main graph's extension in the level's `gltf`.
pub const GRAPH_PLACE: [&str; 3] = ["file", "extensions", "KHR_interactivity"];

impl Object {
    /// The main graph of a level's own object, in the form that `gltf_graphs` has.
    pub fn main_graph(&self) -> Option<Value> {
        let json = self.get(&field::GLTF)?;
        let extension = GRAPH_PLACE.iter().try_fold(&json, |json, key| json.get(key))?;
        let place = format!("/{}", GRAPH_PLACE.join("/"));
        let targets = |field| {
            let entries = self.entries(&field);
            Value::map(entries.iter().filter_map(|(key, it)| Some((key.strip_prefix(&place)?, it.clone()))))
        };
        Some(Value::map([
            ("extension", extension.clone()),
            ("links", targets(field::GLTF_LINKS)),
            ("blobs", targets(field::GLTF_BLOBS)),
        ]))
    }

    /// The key of `gltf_graphs` that holds this graph.
    pub fn find_graph(&self, graph: &Value) -> Option<Field> {
        let (key, _) = self.entries(&field::GLTF_GRAPHS).into_iter().find(|(_, other)| other == graph)?;
        Some(field::GLTF_GRAPHS.entry(key))
    }

    /// A free key of `gltf_graphs`. It follows from the graph, so two branches agree on it only for the same one.
    pub fn key_for_graph(&self, graph: &Value) -> Field {
        let mut id = Id::LEVEL.derive(graph.to_string());
        while self.has(&field::GLTF_GRAPHS.entry(id)) {
            id = id.derive("graph");
        }
        field::GLTF_GRAPHS.entry(id)
    }
}

impl Level {
    /// The graphs in `gltf_graphs`.
    pub fn added_graphs(&self) -> Vec<Value> {
        self.own_fields(Id::LEVEL).entries(&field::GLTF_GRAPHS).into_iter().map(|(_, graph)| graph).collect()
    }

    /// The nodes that a graph names, or moves by the animations that it names.
    pub fn graph_nodes(&self, graph: &Value) -> Vec<Id> {
        let mut named = graph.ids();
        named.sort_unstable();
        named.dedup();
        let animations = named.iter().filter_map(|id| self.get(*id));
        let animations = animations.filter(|object| object.kind() == Some(Kind::Animation));
        let driven: Vec<Id> = animations.flat_map(Object::channel_targets).flatten().collect();
        named.into_iter().chain(driven).filter(|id| self.may_be_node(*id)).collect()
    }

    /// Whether a graph is about these nodes alone, so that it goes where they are copied to.
    pub fn is_graph_of(&self, graph: &Value, is_included: impl Fn(Id) -> bool) -> bool {
        let nodes = self.graph_nodes(graph);
        !nodes.is_empty() && nodes.into_iter().all(is_included)
    }

    /// If all the nodes that a graph names are in one prefab: the graph for each instance that `parts` has.
    pub fn graph_instances<'a>(
        &'a self,
        graph: &'a Value,
        parts: &'a PartIndex,
    ) -> Option<impl Iterator<Item = Value> + use<'a>> {
        let mut nodes = graph.ids().into_iter().filter(|id| self.may_be_node(*id));
        let first = nodes.next()?;
        let prefab = self.prefab_around(Some(first))?;
        let instances = parts.of(first).iter().filter_map(|part| self.instance_of(part));
        nodes
            .all(|node| self.prefab_around(Some(node)) == Some(prefab))
            .then(|| instances.map(|instance| graph.map_ids(|id| self.id_in(&instance, id))))
    }
}
