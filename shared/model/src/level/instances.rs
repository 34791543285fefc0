//! Skins and animations name a prefab's nodes. In each instance they mean that instance's own.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Address, Home, Level};
use crate::{Id, Object};

/// One instance of a prefab, which may itself be a part of another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub address: Address,
    prefab: Id,
}

/// The parts that prefabs' nodes have become in some instances. It has only the nodes that something names.
#[derive(Default)]
pub struct PartIndex {
    by_node: HashMap<Id, Vec<Address>>,
    by_node_and_instance: HashMap<(Id, Id), Vec<Address>>,
}

impl PartIndex {
    pub fn new<'a>(level: &Level, parts: impl IntoIterator<Item = &'a Address>) -> Self {
        let parts = parts.into_iter().filter_map(|part| Some((*part.part.last()?, part)));
        let mut named: Vec<_> = parts.filter(|(node, _)| level.all_users(*node).next().is_some()).collect();
        named.sort_by_cached_key(|(_, part)| (level.order(part.object), *part));
        let mut index = Self::default();
        for (node, part) in named {
            index.by_node.entry(node).or_default().push(part.clone());
            index.by_node_and_instance.entry((node, part.object)).or_default().push(part.clone());
        }
        index
    }

    /// The nodes that have parts, in no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.by_node.keys().copied()
    }

    /// A node's parts, in the order of their instances.
    pub fn of(&self, node: Id) -> &[Address] {
        self.by_node.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The node's part in the instance of `user`, sharing as many nested instances with it as can be.
    pub fn nearest(&self, node: Id, user: &Address) -> Option<&Address> {
        let shared = |part: &&Address| part.part.iter().zip(&user.part).take_while(|(a, b)| a == b).count();
        self.by_node_and_instance.get(&(node, user.object))?.iter().max_by_key(shared)
    }
}

impl Level {
    /// The innermost instance that a part belongs to.
    pub fn instance_of(&self, part: &Address) -> Option<Instance> {
        let (node, path) = part.part.split_last()?;
        let Home::In(prefab) = self.home(*node) else { return None };
        Some(Instance { address: Address { object: part.object, part: path.to_vec() }, prefab })
    }

    /// The skin with the instance's joints in place of its prefab's.
    pub fn skin_in(&self, instance: &Instance, skin: &Object) -> Object {
        skin.map_ids(|joint| self.id_in(instance, joint))
    }

    /// The instance's part for a node of its prefab. Any other id stays as it is.
    pub(super) fn id_in(&self, Instance { address, prefab }: &Instance, id: Id) -> Id {
        if self.home(id) != Home::In(*prefab) {
            return id;
        }
        Address { object: address.object, part: [&address.part[..], &[id]].concat() }.id()
    }

    /// All that an animation of `node` drives, by resolved id: the node, and its part in each instance.
    pub fn copies(&self, node: Id) -> BTreeMap<Id, Address> {
        let mut found = HashMap::default();
        self.spread(node.into(), &mut found);
        found.into_iter().collect()
    }

    /// Those of a node's [`copies`](Self::copies) that are in the main scene, in order of id.
    pub fn appearances(&self, node: Id) -> Vec<Id> {
        self.copies(node)
            .into_iter()
            .filter(|(_, address)| self.is_in_scene(address))
            .map(|(id, _)| id)
            .collect()
    }
}
