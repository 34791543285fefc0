//! The tree that the nodes' `parent` fields describe.

use foldhash::{HashMap, HashSet};
use glam::DAffine3;

use super::Level;
use crate::{Id, Kind, Object, Transform, field, order};

/// What an object is ultimately in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The main scene, for a node.
    Level,
    /// This prefab, further scene, terrain or scatter.
    In(Id),
    /// It is deleted, or below something that is.
    Deleted,
}

impl Level {
    pub fn home(&self, id: Id) -> Home {
        self.homes.get(&id).copied().unwrap_or(Home::Level)
    }

    /// The node, prefab or scene above a node. A root has none.
    pub fn parent(&self, id: Id) -> Option<Id> {
        self.written_parent(id).filter(|_| !self.lifted.contains(&id))
    }

    /// The parent, its parent, and so on.
    pub fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(self.parent(id), |id| self.parent(*id))
    }

    /// Whether the node is a root only because its `parent` is missing or leads back to it.
    pub fn is_lifted(&self, id: Id) -> bool {
        self.lifted.contains(&id)
    }

    /// The live children of `parent`, or the roots, in order.
    pub fn children(&self, parent: Option<Id>) -> Vec<Id> {
        let mut children: Vec<_> = self.live_children(parent).map(|id| (self.order(id), id)).collect();
        children.sort_unstable();
        children.into_iter().map(|(_, id)| id).collect()
    }

    /// The live children of `parent`, or the roots, in no particular order.
    pub fn live_children(&self, parent: Option<Id>) -> impl Iterator<Item = Id> {
        let is_root = move |id: &Id| parent.is_none() && self.kind(*id) == Some(Kind::Node);
        let lifted = self.lifted.iter().copied().filter(is_root);
        let placed =
            self.indexes().children.to(parent.unwrap_or(Id::LEVEL)).filter(|id| !self.lifted.contains(id));
        placed.chain(lifted).filter(|id| self.home(*id) != Home::Deleted)
    }

    /// Every live node below `id`, each after its parent.
    pub fn descendants(&self, id: Id) -> Vec<Id> {
        below(id, |parent| self.live_children(Some(parent)))
    }

    /// Every node below `id`, deleted or not, each after its parent.
    pub fn all_descendants(&self, id: Id) -> Vec<Id> {
        below(id, |parent| self.all_children(parent))
    }

    /// The children of `id`, deleted or not, in no particular order.
    pub fn all_children(&self, id: Id) -> impl Iterator<Item = Id> {
        self.indexes().children.to(id).filter(move |child| id != Id::LEVEL && !self.lifted.contains(child))
    }

    /// An object and all that a person takes to be in it, deleted or not: what is below it, the overrides of
    /// those nodes, and the terrains that they place.
    pub fn subtree(&self, id: Id) -> Vec<Id> {
        let whole = |id| [id].into_iter().chain(self.all_descendants(id));
        let nodes: Vec<Id> = whole(id).collect();
        let terrains: HashSet<Id> =
            nodes.iter().filter_map(|node| self.object(*node)?.id(&field::TERRAIN)).collect();
        let overrides = nodes.iter().flat_map(|node| self.users_by(*node, field::INSTANCE));
        nodes.iter().copied().chain(overrides).chain(terrains.into_iter().flat_map(whole)).collect()
    }

    /// The live nodes that place `id`, if it is a terrain.
    pub(crate) fn placers(&self, id: Id) -> impl Iterator<Item = Id> {
        let terrain = (self.kind(id) == Some(Kind::Terrain)).then_some(id);
        terrain.into_iter().flat_map(|id| self.users_by(id, field::TERRAIN))
    }

    pub fn order(&self, id: Id) -> &str {
        self.object(id).and_then(|node| node.text(&field::ORDER)).unwrap_or("a0")
    }

    /// An `order` after that of every child of `parent`.
    pub fn next_order(&self, parent: Option<Id>) -> String {
        order::after(self.indexes().last_orders.get(&parent.unwrap_or(Id::LEVEL)).map_or("", |last| last))
    }

    /// The transform from a node's space to that of its home. `known` spares many nodes the same walk.
    pub fn world_matrix(&self, id: Id, known: &mut HashMap<Id, DAffine3>) -> DAffine3 {
        let unknown: Vec<Id> =
            [id].into_iter().chain(self.ancestors(id)).take_while(|id| !known.contains_key(id)).collect();
        let top = unknown.last().map_or(Some(id), |last| self.parent(*last));
        let above = top.map_or(DAffine3::IDENTITY, |top| known[&top]);
        unknown.into_iter().rev().fold(above, |above, id| {
            let world =
                above * self.object(id).map_or(DAffine3::IDENTITY, |node| Transform::of(node).matrix());
            known.insert(id, world);
            world
        })
    }

    fn written_parent(&self, id: Id) -> Option<Id> {
        self.object(id).filter(|object| object.kind().is_some_and(Kind::has_parent))?.id(&field::PARENT)
    }

    /// Those of the level's `parents` that are no node, and one of each cycle. It needs no index.
    pub(super) fn unusual(&self, parents: &HashSet<Id>) -> impl Iterator<Item = Id> {
        let mut walks = HashMap::<Id, usize>::default();
        parents.iter().enumerate().filter_map(move |(walk, &start)| {
            if self.kind(start) != Some(Kind::Node) {
                return Some(start);
            }
            self.walk_up(Some(start), walk, &mut walks)
        })
    }

    /// Marks `next` and all above it as reached by `walk`, up to one that is marked. Gives that if it closes a cycle.
    fn walk_up(&self, mut next: Option<Id>, walk: usize, walks: &mut HashMap<Id, usize>) -> Option<Id> {
        while let Some(id) = next.filter(|id| !walks.contains_key(id)) {
            walks.insert(id, walk);
            next = self.written_parent(id);
        }
        next.filter(|id| walks[id] == walk)
    }

    /// Brings `lifted` and `homes` up to date with these objects' places. Gives those that either changed for.
    pub(super) fn settle(&mut self, mut moved: Vec<Id>) -> Vec<Id> {
        if moved.is_empty() {
            return moved;
        }
        let was_lifted = std::mem::take(&mut self.lifted);
        moved.extend(&was_lifted);
        self.lift(&moved);
        moved.extend(&self.lifted);

        let mut rehomed: Vec<Id> = was_lifted.symmetric_difference(&self.lifted).copied().collect();
        while let Some(id) = moved.pop() {
            let home = self.derive_home(id);
            if home != self.home(id) {
                if matches!(home, Home::In(_)) {
                    self.prefab_sizes.take();
                }
                if home == Home::Level {
                    self.homes.remove(&id)
                } else {
                    self.homes.insert(id, home)
                };
                rehomed.push(id);
                moved.extend(self.indexes().children.to(id));
            }
        }
        rehomed
    }

    fn derive_home(&self, id: Id) -> Home {
        if self.is_marked_deleted(id) {
            return Home::Deleted;
        }
        match self.parent(id).map(|parent| (parent, self.home(parent))) {
            None => Home::Level,
            Some((parent, Home::Level)) if self.kind(parent) != Some(Kind::Node) => Home::In(parent),
            Some((_, home)) => home,
        }
    }

    /// Finds the orphans among `moved`, and every cycle through them. Each node is walked once.
    fn lift(&mut self, moved: &[Id]) {
        let mut walks = HashMap::<Id, usize>::default();
        for (walk, &start) in moved.iter().enumerate() {
            let Some(parent) = self.written_parent(start) else { continue };
            let kinds = self.object(parent).and_then(Object::kind).zip(self.kind(start));
            if !kinds.is_some_and(|(parent, child)| parent.holds(child)) {
                self.lifted.insert(start);
                continue;
            }
            // A leaf closes no cycle, which spares a deep tree the walk for most edits.
            let first = self.indexes().children.to(start).next().map(|_| start);
            let mut in_cycle = self.walk_up(first, walk, &mut walks);
            while let Some(id) = in_cycle.filter(|id| self.lifted.insert(*id)) {
                in_cycle = self.written_parent(id);
            }
        }
    }
}

/// The key of an object in the index of children. Only nodes are roots.
pub(super) fn listed_under(kind: Option<Kind>, parent: Option<Id>) -> Option<Id> {
    match kind? {
        Kind::Node => parent.or(Some(Id::LEVEL)),
        kind => parent.filter(|parent| kind.has_parent() && *parent != Id::LEVEL),
    }
}

fn below<I: Iterator<Item = Id>>(id: Id, children: impl Fn(Id) -> I) -> Vec<Id> {
    let mut found: Vec<Id> = children(id).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next).copied() {
        found.extend(children(parent));
        next += 1;
    }
    found
}
