//! The nodes of the main scene, gathered in chunks and cooked a chunk at a time.

mod chunks;
mod gameplay;
mod node;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use setdress_model::{Address, Home, Id, Kind, Level, Object, field};
use setdress_pack::CookedLevel;

pub(crate) use chunks::Chunks;

/// Fewer nodes are found sooner than another thread wakes.
const NODES_PER_TASK: usize = 1024;

#[derive(Default)]
pub(crate) struct SceneCooker {
    /// The nodes that ship.
    pub chunks: Chunks,
    /// The nodes that are editor-only or below one that is.
    stripped: HashSet<Id>,
}

/// A live node of the main scene, resolved.
struct SceneNode {
    id: Id,
    object: Object,
}

impl SceneNode {
    fn at(level: &Level, address: &Address) -> Option<Self> {
        if address.part.is_empty() {
            return Self::own(level, address.object, level.object(address.object)?);
        }
        let part = level.resolve(address).filter(|_| level.home(address.object) == Home::Level)?;
        Some(Self { id: part.id, object: part.object })
    }

    /// One of the level's own objects, which as a node inherits nothing.
    fn own(level: &Level, id: Id, object: &Object) -> Option<Self> {
        let is_in_scene = object.kind() == Some(Kind::Node) && level.home(id) == Home::Level;
        is_in_scene.then(|| Self { id, object: object.clone() })
    }
}

impl SceneCooker {
    /// Cooks every node, and returns how many that was.
    pub fn rebuild(&mut self, level: &Level, cooked: &mut CookedLevel) -> usize {
        let objects: Vec<_> = level.all().collect();
        let own = objects.par_iter().with_min_len(NODES_PER_TASK);
        let mut nodes: Vec<_> = own.filter_map(|(id, object)| SceneNode::own(level, *id, object)).collect();
        let instances: Vec<_> =
            nodes.iter().filter(|node| node.object.has(&field::PREFAB)).map(|node| node.id).collect();
        let parts = instances.into_par_iter().flat_map(|id| level.parts(id));
        nodes.par_extend(parts.filter_map(|address| SceneNode::at(level, &address)));
        self.stripped = stripped_among(level, &nodes, &HashSet::default());
        nodes.retain(|node| !self.stripped.contains(&node.id));
        self.chunks.replace_all(nodes, level, cooked)
    }

    /// Cooks again the chunks that hold a `touched` node or read one of `assets`, and returns how many nodes
    /// that was.
    pub fn update(
        &mut self,
        level: &Level,
        touched: Vec<(Id, Address)>,
        assets: &HashSet<Id>,
        cooked: &mut CookedLevel,
    ) -> usize {
        let (ids, addresses): (Vec<_>, Vec<_>) = touched.into_iter().unzip();
        let nodes = addresses.par_iter().with_min_len(64).filter_map(|address| SceneNode::at(level, address));
        let mut nodes: Vec<_> = nodes.collect();
        let stripped = stripped_among(level, &nodes, &self.stripped);
        let flips = |node: &SceneNode| {
            if stripped.contains(&node.id) {
                self.chunks.contains(node.id)
            } else {
                self.stripped.contains(&node.id)
            }
        };
        // What is below such a node flips with it. That is too rare to keep an index of children for.
        if nodes.iter().any(flips) {
            return self.rebuild(level, cooked);
        }
        for id in &ids {
            self.stripped.remove(id);
        }
        nodes.retain(|node| !stripped.contains(&node.id));
        self.stripped.extend(stripped);
        self.chunks.replace(&ids, nodes, assets, level, cooked)
    }
}

/// Which of `nodes` are stripped, given which of the other nodes are.
fn stripped_among(level: &Level, nodes: &[SceneNode], others: &HashSet<Id>) -> HashSet<Id> {
    let editor_only = nodes.iter().filter(|node| node.object.flag(&field::EDITOR_ONLY));
    let mut pending: Vec<Id> = editor_only.map(|node| node.id).collect();
    if pending.is_empty() && others.is_empty() {
        return HashSet::default();
    }
    let among: HashSet<Id> = nodes.iter().map(|node| node.id).collect();
    let mut children = HashMap::<Id, Vec<Id>>::default();
    let placed = nodes.iter().filter(|node| !level.is_lifted(node.id));
    for (parent, id) in placed.filter_map(|node| Some((node.object.id(&field::PARENT)?, node.id))) {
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
