//! The nodes of the main scene, each cooked on its own and gathered in chunks.

mod chunks;
mod node;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use setdress_model::{Address, Id, Level};
use setdress_pack::CookedLevel;

use chunks::Chunks;
use node::CookedNode;

use crate::assets::Need;
use crate::counts::Counts;

#[derive(Default)]
pub(crate) struct Scene {
    /// The nodes that ship.
    chunks: Chunks,
    /// The nodes that are editor-only or below one that is.
    stripped: HashSet<Id>,
    pub demand: Demand,
}

/// What the nodes that ship need and read, in all.
#[derive(Default)]
pub(crate) struct Demand {
    pub needs: Counts<Need>,
    reads: Counts<Id>,
}

impl Demand {
    fn add(&mut self, node: &CookedNode) {
        node.needs.iter().for_each(|need| self.needs.add(need));
        node.reads.iter().for_each(|id| self.reads.add(id));
    }

    fn remove(&mut self, node: &CookedNode) {
        node.needs.iter().for_each(|need| self.needs.remove(need));
        node.reads.iter().for_each(|id| self.reads.remove(id));
    }
}

impl Scene {
    /// Cooks every node, and returns how many there are.
    pub fn rebuild(&mut self, level: &Level, cooked: &mut CookedLevel) -> usize {
        let objects: Vec<_> = level.all().collect();
        let mut nodes: Vec<_> =
            objects.into_par_iter().filter_map(|(id, object)| node::cook_own(level, id, object)).collect();
        let parts = nodes.par_iter().filter(|node| node.is_instance).flat_map(|node| level.parts(node.id));
        nodes.extend(parts.filter_map(|address| node::cook(level, address)).collect::<Vec<_>>());
        let count = nodes.len();
        self.stripped = stripped_among(&nodes, &HashSet::default());
        if !self.stripped.is_empty() {
            nodes.retain(|node| !self.stripped.contains(&node.id));
        }
        nodes.iter().for_each(|node| self.demand.add(node));
        self.chunks.nodes().for_each(|old| self.demand.remove(old));
        self.chunks.replace_all(nodes, cooked);
        count
    }

    /// Cooks again the `touched` nodes and those that read one of `assets`, and returns how many that was.
    pub fn update(
        &mut self,
        level: &Level,
        mut touched: Vec<(Id, Address)>,
        assets: &HashSet<Id>,
        cooked: &mut CookedLevel,
    ) -> usize {
        if assets.iter().any(|id| self.demand.reads.contains(id)) {
            let readers = self.chunks.nodes().filter(|node| node.reads.iter().any(|id| assets.contains(id)));
            touched.extend(readers.map(|node| (node.id, node.address.clone())));
            touched.sort_unstable_by_key(|(id, _)| *id);
            touched.dedup_by_key(|(id, _)| *id);
        }
        let (ids, addresses): (Vec<_>, Vec<_>) = touched.into_iter().unzip();
        let nodes: Vec<_> = addresses
            .into_par_iter()
            .with_min_len(64)
            .filter_map(|address| node::cook(level, address))
            .collect();
        let stripped = stripped_among(&nodes, &self.stripped);
        let flips = |node: &CookedNode| match stripped.contains(&node.id) {
            true => self.chunks.contains(node.id),
            false => self.stripped.contains(&node.id),
        };
        // What is below such a node flips with it. That is too rare to keep an index of children for.
        if nodes.iter().any(|node| flips(node)) {
            return self.rebuild(level, cooked);
        }
        for id in &ids {
            self.stripped.remove(id);
        }
        let shipped: Vec<_> = nodes.into_iter().filter(|node| !stripped.contains(&node.id)).collect();
        self.stripped.extend(stripped);
        shipped.iter().for_each(|node| self.demand.add(node));
        for old in self.chunks.replace(&ids, shipped, cooked) {
            self.demand.remove(&old);
        }
        ids.len()
    }
}

/// Which of `nodes` are stripped, given which of the other nodes are.
fn stripped_among(nodes: &[Box<CookedNode>], others: &HashSet<Id>) -> HashSet<Id> {
    let mut pending: Vec<Id> = nodes.iter().filter(|node| node.editor_only).map(|node| node.id).collect();
    if pending.is_empty() && others.is_empty() {
        return HashSet::default();
    }
    let among: HashSet<Id> = nodes.iter().map(|node| node.id).collect();
    let mut children = HashMap::<Id, Vec<Id>>::default();
    for (parent, id) in nodes.iter().filter_map(|node| Some((node.parent?, node.id))) {
        if among.contains(&parent) {
            children.entry(parent).or_default().push(id);
        } else if others.contains(&parent) {
            pending.push(id);
        }
    }
    let mut stripped = HashSet::default();
    while let Some(id) = pending.pop() {
        stripped.insert(id);
        pending.extend(children.remove(&id).unwrap_or_default());
    }
    stripped
}
