//! What a node's `collider` comes to.

use setdress_model::{Field, Id, Object, field};

/// The fields of a node that make its collider.
pub static COLLIDER_FIELDS: [Field; 7] = [
    field::COLLIDER,
    field::COLLIDER_SIZE,
    field::COLLIDER_RADIUS,
    field::COLLIDER_HEIGHT,
    field::COLLIDER_OFFSET,
    field::COLLIDER_MESH,
    field::TRIGGER,
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collider {
    pub volume: Volume,
    /// Zero for one that is made from triangles.
    pub center: [f32; 3],
    pub is_trigger: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Volume {
    Box {
        size: [f32; 3],
    },
    Sphere {
        radius: f32,
    },
    /// Its height includes both caps.
    Capsule {
        radius: f32,
        height: f32,
    },
    /// With no live mesh, those that the node draws or, if it draws nothing, those that are drawn below it.
    Triangles {
        mesh: Option<Id>,
        is_convex: bool,
    },
}

impl Collider {
    /// The collider of a resolved node, if it has one.
    pub fn of(node: &Object) -> Option<Self> {
        let kind = node.text(&field::COLLIDER)?;
        let radius = node.float(&field::COLLIDER_RADIUS);
        let volume = match kind {
            "box" => Volume::Box { size: node.vector(&field::COLLIDER_SIZE) },
            "sphere" => Volume::Sphere { radius },
            "capsule" => {
                Volume::Capsule { radius, height: node.float(&field::COLLIDER_HEIGHT).max(2.0 * radius) }
            }
            _ => Volume::Triangles { mesh: node.id(&field::COLLIDER_MESH), is_convex: kind == "convex" },
        };
        let center = match volume {
            Volume::Triangles { .. } => [0.0; 3],
            _ => node.vector(&field::COLLIDER_OFFSET),
        };
        Some(Self { volume, center, is_trigger: node.flag(&field::TRIGGER) })
    }
}
