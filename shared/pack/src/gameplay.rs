//! Colliders, triggers and markers.
//!
//! They are in a node's `components`, under keys that no component's name can be. So a loader that knows nothing of
//! them reads the pack all the same.

use glam::Affine3A;
use serde::{Deserialize, Serialize};

use crate::*;

/// What a node has for the game, beside its own components.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gameplay {
    #[serde(rename = "$collider", skip_serializing_if = "Option::is_none")]
    pub collider: Option<Collider>,
    #[serde(rename = "$marker", skip_serializing_if = "Option::is_none")]
    pub marker: Option<Marker>,
}

/// A volume in its node's space, which holds even if the node is hidden. A node with [`Instances`] has it at each
/// of those.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collider {
    #[serde(flatten)]
    pub shape: ColliderShape,
    /// Whether it only notices what enters it, and blocks nothing.
    pub trigger: bool,
}

/// [`World::collider_triangles`] gives the geometry of the last two.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ColliderShape {
    Box {
        center: [f32; 3],
        size: [f32; 3],
    },
    Sphere {
        center: [f32; 3],
        radius: f32,
    },
    /// Along Y. The height includes both caps.
    Capsule {
        center: [f32; 3],
        radius: f32,
        height: f32,
    },
    /// The convex hull of a mesh or, with none, of the meshes below the node.
    Convex {
        mesh: Option<Id>,
    },
    /// The triangles of the same.
    Mesh {
        mesh: Option<Id>,
    },
}

/// A place that the game needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Marker {
    /// Where a player starts, facing the node's -Z.
    Spawn,
    Point,
}

impl ColliderShape {
    /// The mesh that it names.
    pub fn mesh(self) -> Option<Id> {
        match self {
            Self::Convex { mesh } | Self::Mesh { mesh } => mesh,
            _ => None,
        }
    }
}

impl Node {
    /// Its collider and its marker. This reads JSON, so keep what you need again.
    pub fn gameplay(&self) -> Result<Gameplay, PackError> {
        let Some(components) = &self.components else { return Ok(Gameplay::default()) };
        serde_json::from_str(components)
            .map_err(|error| PackError::Damaged(format!("the components of node {:?}: {error}", self.name)))
    }
}

impl World {
    /// The triangles that a node's convex or mesh collider is made from, at rest and in the node's space. Any other
    /// node has none.
    pub fn collider_triangles(&self, level: &CookedLevel, id: Id) -> Result<Vec<[[f32; 3]; 3]>, PackError> {
        let Some(placed) = self.node(id) else { return Ok(Vec::new()) };
        let meshes = match placed.node.gameplay()?.collider.map(|collider| collider.shape) {
            Some(ColliderShape::Convex { mesh } | ColliderShape::Mesh { mesh }) => match mesh {
                Some(mesh) => vec![(mesh, Affine3A::IDENTITY)],
                None => self.meshes_below(id),
            },
            _ => Vec::new(),
        };
        let mut triangles = Vec::new();
        for (mesh, matrix) in meshes {
            let is_mirrored = matrix.matrix3.determinant() < 0.0;
            for primitive in level.mesh(mesh)?.primitives {
                let geometry = level.geometry(primitive.geometry)?;
                if geometry.topology != Topology::Triangles {
                    continue;
                }
                let point = |index: u32| matrix.transform_point3(geometry.positions[index as usize].into());
                for &[a, b, c] in geometry.lods[0].indices.as_chunks().0 {
                    let corners = if is_mirrored { [a, c, b] } else { [a, b, c] };
                    triangles.push(corners.map(|index| point(index).to_array()));
                }
            }
        }
        Ok(triangles)
    }

    /// Each with its place in the node's space. What is hidden below the node or is scattered does not count.
    fn meshes_below(&self, id: Id) -> Vec<(Id, Affine3A)> {
        let (mut meshes, mut pending) = (Vec::new(), vec![(id, Affine3A::IDENTITY)]);
        while let Some((parent, above)) = pending.pop() {
            for Placed { node, .. } in self.children(parent).filter_map(|child| self.node(child)) {
                // In a damaged pack a node can be its own ancestor.
                if !node.hidden && node.instances.is_none() && node.id != id {
                    let matrix = above * node.transform.matrix();
                    meshes.extend(node.mesh.map(|mesh| (mesh, matrix)));
                    pending.push((node.id, matrix));
                }
            }
        }
        meshes
    }
}
