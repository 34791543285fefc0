//! The scene with its hierarchy applied, kept current as patches come and go.

use std::collections::{BTreeSet, HashMap, HashSet};

use glam::{Affine3A, Mat3A, Mat4, Quat, Vec3, Vec3A, Vec4, Vec4Swizzles};

use crate::*;

/// A node, with what its ancestors do to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub node: Node,
    /// From the node's space to the world's.
    pub matrix: Affine3A,
    /// Whether neither it nor an ancestor is hidden.
    pub visible: bool,
}

/// Every node of a level, by id.
#[derive(Clone, Debug, Default)]
pub struct World {
    level: CookedLevel,
    nodes: HashMap<Id, Placed>,
    /// Pairs of parent and child.
    children: BTreeSet<(Id, Id)>,
    skinned: BTreeSet<Id>,
}

impl Transform {
    /// The same transform as a matrix.
    pub fn matrix(&self) -> Affine3A {
        let rotation = Quat::from_vec4(Vec4::from(self.rotation).normalize_or(Vec4::W));
        Affine3A::from_scale_rotation_translation(self.scale.into(), rotation, self.translation.into())
    }
}

impl World {
    /// A node, if the level has it.
    pub fn node(&self, id: Id) -> Option<&Placed> {
        self.nodes.get(&id)
    }

    /// All nodes, in no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = &Placed> {
        self.nodes.values()
    }

    /// The ids of a node's children, in order of id.
    pub fn children(&self, parent: Id) -> impl Iterator<Item = Id> {
        self.children.range((parent, Id([0; 16]))..=(parent, Id([0xff; 16]))).map(|&(_, child)| child)
    }

    /// Catches up with `level`, at the cost of what changed. Returns, in order, the nodes that were added,
    /// removed or edited, those below one that moved, and the skinned ones whose pose may differ.
    /// If it fails, nothing has changed.
    pub fn update(&mut self, level: &CookedLevel) -> Result<Vec<Id>, PackError> {
        let changes = level.changes_since(&self.level);
        let nodes_in = |level: &CookedLevel| {
            let chunks = changes.iter().filter(|key| key.kind == Kind::Chunk && level.entry(**key).is_some());
            chunks.map(|key| level.chunk(key.id).map(|chunk| chunk.nodes)).collect::<Result<Vec<_>, _>>()
        };
        let (before, after) = (nodes_in(&self.level)?, nodes_in(level)?);
        let joints: HashMap<Id, Vec<Id>> = level
            .ids(Kind::Skin)
            .map(|id| Ok((id, level.skin(id)?.joints)))
            .collect::<Result<_, PackError>>()?;

        let mut gone: HashSet<Id> = before.iter().flatten().map(|node| node.id).collect();
        let mut changed = HashSet::new();
        for node in after.into_iter().flatten() {
            gone.remove(&node.id);
            if self.node(node.id).is_none_or(|placed| placed.node != node) {
                changed.insert(node.id);
                self.remove(node.id);
                self.insert(node);
            }
        }
        for &id in &gone {
            self.remove(id);
        }
        changed.extend(gone);
        self.place(&mut changed);

        let moved = |(id, joints): (&Id, &Vec<Id>)| {
            let edited = changes.binary_search(&Kind::Skin.key(*id)).is_ok();
            (edited || joints.iter().any(|joint| changed.contains(joint))).then_some(*id)
        };
        let skins: HashSet<Id> = joints.iter().filter_map(moved).collect();
        let reposed = |id: &&Id| self.nodes[*id].node.skin.is_some_and(|skin| skins.contains(&skin));
        changed.extend(self.skinned.iter().filter(reposed));
        self.level = level.clone();
        let mut changed: Vec<_> = changed.into_iter().collect();
        changed.sort_unstable();
        Ok(changed)
    }

    fn insert(&mut self, node: Node) {
        self.children.extend(node.parent.map(|parent| (parent, node.id)));
        self.skinned.extend(node.skin.map(|_| node.id));
        self.nodes.insert(node.id, Placed { node, matrix: Affine3A::IDENTITY, visible: false });
    }

    fn remove(&mut self, id: Id) {
        if let Some(Placed { node: Node { parent: Some(parent), .. }, .. }) = self.nodes.remove(&id) {
            self.children.remove(&(parent, id));
        }
        self.skinned.remove(&id);
    }

    /// Adds all that is below `changed` to it, and places each of them once, parents first.
    fn place(&mut self, changed: &mut HashSet<Id>) {
        let mut pending: Vec<Id> = changed.iter().copied().collect();
        while let Some(id) = pending.pop() {
            pending.extend(self.children(id).filter(|&child| changed.insert(child)));
        }
        let is_current = |id: Id| !changed.contains(&id) || !self.nodes.contains_key(&id);
        let starts =
            |id: &&Id| self.node(**id).is_some_and(|placed| placed.node.parent.is_none_or(is_current));
        pending.extend(changed.iter().filter(starts));
        while let Some(id) = pending.pop() {
            let parent = self.nodes[&id].node.parent.and_then(|parent| self.node(parent));
            let (above, shown) =
                parent.map_or((Affine3A::IDENTITY, true), |above| (above.matrix, above.visible));
            if let Some(placed) = self.nodes.get_mut(&id) {
                placed.matrix = above * placed.node.transform.matrix();
                placed.visible = shown && !placed.node.hidden;
            }
            pending.extend(self.children(id));
        }
    }

    /// Applies a node's morph weights and skin to `geometry`, a primitive of its mesh. The result is in the
    /// node's space, and has no joints or morph targets left.
    pub fn pose(&self, level: &CookedLevel, id: Id, geometry: &mut Geometry) -> Result<(), PackError> {
        let Some(Placed { node, matrix, .. }) = self.node(id) else { return Ok(()) };
        match node.mesh {
            Some(mesh) if node.weights.is_empty() => morph(geometry, &level.mesh(mesh)?.weights),
            _ => morph(geometry, &node.weights),
        }
        if let Some(skin) = node.skin.filter(|_| matrix.matrix3.determinant() != 0.0) {
            let (skin, to_node) = (level.skin(skin)?, Mat4::from(matrix.inverse()));
            let joint_matrix = |(&joint, inverse_bind)| match self.node(joint) {
                Some(joint) => to_node * Mat4::from(joint.matrix) * Mat4::from_cols_array(inverse_bind),
                None => Mat4::IDENTITY,
            };
            let matrices: Vec<_> =
                skin.joints.iter().zip(&skin.inverse_bind_matrices).map(joint_matrix).collect();
            bend(geometry, &matrices);
        }
        (geometry.joints, geometry.weights) = Default::default();
        geometry.bounds = Bounds::around(&geometry.positions);
        Ok(())
    }
}

fn morph(geometry: &mut Geometry, weights: &[f32]) {
    for (target, &weight) in std::mem::take(&mut geometry.morph_targets).iter().zip(weights) {
        let positions = geometry.positions.iter_mut().zip(&target.positions);
        for (value, &offset) in positions.chain(geometry.normals.iter_mut().zip(&target.normals)) {
            *value = (Vec3::from(*value) + weight * Vec3::from(offset)).into();
        }
    }
    geometry.normals.iter_mut().for_each(|normal| *normal = Vec3::from(*normal).normalize_or(Vec3::Z).into());
}

fn bend(geometry: &mut Geometry, matrices: &[Mat4]) {
    let vertices = geometry.positions.iter_mut().zip(geometry.joints.iter().zip(&geometry.weights));
    for (vertex, (position, (joints, weights))) in vertices.enumerate() {
        if weights.iter().sum::<f32>() == 0.0 {
            continue;
        }
        let weighted =
            |(&joint, &weight)| *matrices.get(usize::from(joint)).unwrap_or(&Mat4::IDENTITY) * weight;
        let matrix = Affine3A::from_mat4(joints.iter().zip(weights).map::<Mat4, _>(weighted).sum());
        *position = matrix.transform_point3((*position).into()).into();
        if let Some(normal) = geometry.normals.get_mut(vertex) {
            // The cofactors are the inverse transpose but for a factor, and exist for a flattened joint too.
            let (x, y, z) = (matrix.x_axis, matrix.y_axis, matrix.z_axis);
            let cofactors = Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y));
            let turned = cofactors * Vec3A::from(*normal) * matrix.matrix3.determinant().signum();
            *normal = turned.normalize_or(Vec3A::Z).into();
        }
        if let Some(tangent) = geometry.tangents.get_mut(vertex) {
            let turned = matrix.transform_vector3(Vec4::from(*tangent).xyz());
            *tangent = turned.normalize_or(Vec3::X).extend(tangent[3]).into();
        }
    }
}
