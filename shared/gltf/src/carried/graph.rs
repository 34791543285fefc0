//! Where the behaviour graphs of `KHR_interactivity` name objects of the file.
//!
//! A graph's `node` keys index its own operations. It reaches the file through JSON pointers, values of type `ref`,
//! `nodeIndex` settings, and integers that flow into an animation's socket or a pointer template's parameter.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use setdress_model::{Kind, Value};

use super::{LINK, Path, Reference, TargetList, as_index, list_at, member, pointer_target, with_member};

/// The keys that lead to the extension in what the level carries.
pub const PLACE: [&str; 3] = setdress_model::GRAPH_PLACE;

#[derive(Default)]
pub struct Indices {
    /// By JSON pointer from the extension.
    pub references: BTreeMap<String, Reference>,
    /// Whether some index is only known while the graph runs.
    pub has_unfollowed: bool,
    /// The pointers of the sockets and variables that are an index and have no value.
    unstated: BTreeSet<String>,
}

impl Indices {
    pub fn of(extension: &Value) -> Self {
        // Early drafts have another layout.
        let mut found = Self { has_unfollowed: extension.get("nodes").is_some(), ..Self::default() };
        for (index, json) in list_at(extension, &["graphs"]).iter().enumerate() {
            GraphSearch::new(json, format!("/graphs/{index}"), &mut found).run();
        }
        found
    }
}

/// An integer with no value is 0. This writes that out wherever it is an index, so that it can follow its object.
pub fn with_stated_indices(extension: &Value) -> Value {
    fn stated(json: &Value, pointer: &str, unstated: &BTreeSet<String>) -> Value {
        let below =
            |key: &str, item| stated(item, &format!("{pointer}{}", Path::pointer_of(&[key])), unstated);
        match json {
            _ if unstated.contains(pointer) => with_member(json, &["value"], Value::list([Value::Int(0)])),
            Value::List(items) => {
                Value::list(items.iter().enumerate().map(|(at, it)| below(&at.to_string(), it)))
            }
            Value::Map(members) => Value::map(members.iter().map(|(key, it)| (key.clone(), below(key, it)))),
            leaf => leaf.clone(),
        }
    }
    let unstated = Indices::of(extension).unstated;
    if unstated.is_empty() { extension.clone() } else { stated(extension, "", &unstated) }
}

/// The values of one of a node's settings.
pub fn setting<'a>(node: &'a Value, name: &str) -> &'a [Value] {
    list_at(node, &["configuration", name, "value"])
}

fn sockets(owner: &Value) -> &[(std::sync::Arc<str>, Value)] {
    owner.get("values").and_then(Value::as_map).unwrap_or_default()
}

/// A search through one graph.
struct GraphSearch<'a> {
    graph: &'a Value,
    pointer: String,
    /// The variables that some operation sets. The others are constants.
    assigned: HashSet<usize>,
    has_refs: bool,
    found: &'a mut Indices,
}

impl<'a> GraphSearch<'a> {
    fn new(graph: &'a Value, pointer: String, found: &'a mut Indices) -> Self {
        let has_refs = list_at(graph, &["types"]).iter().any(|it| signature(it) == Some("ref"));
        let mut search = Self { graph, pointer, assigned: HashSet::default(), has_refs, found };
        for node in list_at(graph, &["nodes"]) {
            if search.operation(node) != "variable/get" {
                let variables = setting(node, "variable").iter().chain(setting(node, "variables"));
                search.assigned.extend(variables.filter_map(as_index));
            }
        }
        search
    }

    fn item(&self, list: &str, index: Option<&Value>) -> Option<&'a Value> {
        list_at(self.graph, &[list]).get(as_index(index?)?)
    }

    fn type_of(&self, holder: &Value) -> Option<&'a str> {
        signature(self.item("types", holder.get("type"))?)
    }

    fn operation(&self, node: &Value) -> &'a str {
        let declaration = self.item("declarations", node.get("declaration"));
        declaration.and_then(|it| it.get("op")?.as_str()).unwrap_or_default()
    }

    fn run(&mut self) {
        for (index, variable) in list_at(self.graph, &["variables"]).iter().enumerate() {
            self.ref_value(&format!("/variables/{index}"), variable);
        }
        for list in ["events", "nodes"] {
            for (index, owner) in list_at(self.graph, &[list]).iter().enumerate() {
                for (name, socket) in sockets(owner) {
                    self.ref_value(&format!("/{list}/{index}/values{}", Path::pointer_of(&[name])), socket);
                }
            }
        }
        for (index, node) in list_at(self.graph, &["nodes"]).iter().enumerate() {
            self.node(&format!("/nodes/{index}"), node);
        }
    }

    /// Notes the index in the `value` list of what lies at `place`.
    fn add(&mut self, place: &str, reference: Option<Reference>) {
        let Some(reference) = reference else { return };
        let (pointer, target) = (format!("{}{place}/value/0", self.pointer), reference.target);
        // One constant cannot follow two objects.
        self.found.has_unfollowed |=
            self.found.references.entry(pointer).or_insert(reference).target != target;
    }

    fn add_number(&mut self, place: &str, holder: &Value, target: TargetList) {
        if holder.get("value").is_none() && self.type_of(holder) == Some("int") {
            self.found.unstated.insert(format!("{}{place}", self.pointer));
            self.found.has_unfollowed = true;
        }
        self.add(place, list_at(holder, &["value"]).first().and_then(|leaf| Reference::number(target, leaf)));
    }

    fn ref_value(&mut self, place: &str, holder: &Value) {
        if self.type_of(holder) == Some("ref") {
            self.add(
                place,
                list_at(holder, &["value"]).first().and_then(|it| Reference::pointer(it.as_str()?)),
            );
        }
    }

    fn node(&mut self, place: &str, node: &Value) {
        if let Some(holder) = member(node, &["configuration", "nodeIndex"]) {
            self.add_number(
                &format!("{place}/configuration/nodeIndex"),
                holder,
                TargetList::Object(Kind::Node),
            );
        }
        if let Some(template) = setting(node, "pointer").first().and_then(Value::as_str) {
            self.template(place, node, template);
        }
        match self.operation(node) {
            // A graph that has references passes animations as those.
            operation if operation.starts_with("animation/") => {
                self.socket(place, node, "animation", TargetList::Object(Kind::Animation), self.has_refs)
            }
            "math/eq" => {
                for (one, other) in [("a", "b"), ("b", "a")] {
                    let output = member(node, &["values", one, "socket"]).and_then(Value::as_str);
                    if matches!(output, Some("selectedNodeIndex" | "hoverNodeIndex")) {
                        self.socket(place, node, other, TargetList::Object(Kind::Node), false);
                    }
                }
            }
            _ => {}
        }
    }

    fn template(&mut self, place: &str, node: &Value, template: &str) {
        // These count positions in lists that edits change.
        self.found.has_unfollowed |= template.contains("/children/") || template.starts_with("/scenes/");
        let Some((target, range)) = pointer_target(template) else { return };
        let segment = &template[range];
        match segment.strip_prefix(['[', '{']).and_then(|rest| rest.strip_suffix([']', '}'])) {
            Some(_) if segment == LINK => {}
            Some(name) => {
                // Braces held integers too, before there were references.
                let is_reference = self.has_refs && segment.starts_with('{');
                self.socket(place, node, &name.replace("~1", "/").replace("~0", "~"), target, is_reference);
            }
            None => self.add(&format!("{place}/configuration/pointer"), Reference::pointer(template)),
        }
    }

    /// Follows an input that takes an index into `target` back to its constant.
    fn socket(&mut self, place: &str, node: &Value, name: &str, target: TargetList, is_reference: bool) {
        let Some(socket) = member(node, &["values", name]) else { return };
        let Some(source) = self.item("nodes", socket.get("node")) else {
            return self.add_number(&format!("{place}/values{}", Path::pointer_of(&[name])), socket, target);
        };
        let variable = setting(source, "variable").first();
        match (self.operation(source), variable.and_then(as_index), self.item("variables", variable)) {
            ("variable/get", Some(index), Some(holder)) if !self.assigned.contains(&index) => {
                self.add_number(&format!("/variables/{index}"), holder, target);
            }
            // These give indices of the file that is running.
            ("pointer/get" | "event/onSelect" | "event/onHoverIn" | "event/onHoverOut", ..) => {}
            _ => self.found.has_unfollowed |= !is_reference,
        }
    }
}

fn signature(value_type: &Value) -> Option<&str> {
    value_type.get("signature")?.as_str()
}
