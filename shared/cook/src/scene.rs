//! The nodes of the main scene, each cooked on its own and gathered in chunks.

mod chunks;
mod needs;
mod node;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use setdress_model::{Address, Id, Level};
use setdress_pack::CookedLevel;

use chunks::Chunks;
use needs::Needs;
use node::CookedNode;

#[derive(Default)]
pub(crate) struct Scene {
    /// The nodes that ship.
    chunks: Chunks,
    /// The nodes that are editor-only or below one that is.
    stripped: HashSet<Id>,
    pub needs: Needs,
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
        self.needs = Needs::default();
        nodes.iter().for_each(|node| self.needs.add(&node.needs));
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
        if !assets.is_empty() {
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
        shipped.iter().for_each(|node| self.needs.add(&node.needs));
        for old in self.chunks.replace(&ids, shipped, cooked) {
            self.needs.remove(&old.needs);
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
