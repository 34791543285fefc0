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

impl Level {
    /// The innermost instance that a part belongs to.
    pub fn instance_of(&self, part: &Address) -> Option<Instance> {
        let (node, path) = part.part.split_last()?;
        let Home::In(prefab) = self.home(*node) else { return None };
        Some(Instance { address: Address { object: part.object, part: path.to_vec() }, prefab })
    }

    /// The skin with the instance's joints in place of its prefab's.
    pub fn skin_in(&self, Instance { address, prefab }: &Instance, skin: &Object) -> Object {
        skin.map_ids(|joint| {
            let copy = Address { object: address.object, part: [&address.part[..], &[joint]].concat() };
            if self.home(joint) == Home::In(*prefab) { copy.id() } else { joint }
        })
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
