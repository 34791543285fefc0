//! What is below a node, as a number. It outlasts a renaming and a move of the node, and is the same in a duplicate.

use std::cell::RefCell;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use setdress_model::{Id, Level, field};

use crate::tolerance::stem;

pub struct Outlines<'a> {
    level: &'a Level,
    meshes: RefCell<HashMap<Id, MeshSums>>,
}

/// The meshes below a node, as sums of hashes. Each is zero if there are none.
#[derive(Clone, Copy, Default)]
struct MeshSums {
    /// With how they nest.
    rigid: u64,
    /// Without, since Blender hangs them from their armature.
    skinned: u64,
}

impl<'a> Outlines<'a> {
    pub fn new(level: &'a Level) -> Self {
        Self { level, meshes: RefCell::default() }
    }

    /// Meshes count alone where there are any, since an exporter may leave out lights and cameras. A node with no
    /// children has no outline.
    pub fn of(&self, id: Id) -> Option<u64> {
        let (level, hasher, known) = (self.level, FixedState::default(), &mut *self.meshes.borrow_mut());
        level.live_children(Some(id)).next()?;
        let is_skinned = |node| level.own(node, &field::SKIN).is_some();
        let mut unknown = vec![id];
        let mut next = 0;
        while let Some(&node) = unknown.get(next).filter(|_| !known.contains_key(&id)) {
            unknown.extend(level.live_children(Some(node)).filter(|child| !known.contains_key(child)));
            next += 1;
        }
        for &node in unknown[..next].iter().rev() {
            let mut sum = MeshSums::default();
            for child in level.live_children(Some(node)) {
                let (MeshSums { rigid, skinned }, mesh) = (known[&child], self.mesh(child));
                sum.skinned = sum.skinned.wrapping_add(skinned);
                if is_skinned(child) {
                    sum.skinned = sum.skinned.wrapping_add(hasher.hash_one(mesh));
                } else if mesh.is_some() || rigid != 0 {
                    sum.rigid = sum.rigid.wrapping_add(hasher.hash_one((mesh, rigid)));
                }
            }
            known.insert(node, sum);
        }
        let MeshSums { rigid, skinned } = known[&id];
        let children = level.live_children(Some(id)).filter(|child| !is_skinned(*child));
        let names = children.map(|child| hasher.hash_one(label(level.name(child))));
        let below = if rigid == 0 { names.fold(0, u64::wrapping_add) } else { rigid };
        Some(hasher.hash_one((self.mesh(id), below, skinned)))
    }

    /// The name of a node's mesh, or else its own.
    fn mesh(&self, node: Id) -> Option<&'a str> {
        let mesh = label(self.level.name(self.level.object(node)?.id(&field::MESH)?));
        Some(if mesh.is_empty() { label(self.level.name(node)) } else { mesh })
    }
}

/// A name, unless Blender has made it up for what had none.
fn label(name: &str) -> &str {
    let is_made_up =
        |(word, number): (&str, &str)| ["Mesh", "Node"].contains(&word) && number.parse::<u32>().is_ok();
    if stem(name).split_once('_').is_some_and(is_made_up) { "" } else { stem(name) }
}
