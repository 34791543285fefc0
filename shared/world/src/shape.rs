//! What a node's `shape` comes to.

use setdress_geometry::{BasicShape, Geometry};
use setdress_model::{Object, field};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SizedShape {
    shape: BasicShape,
    size: [f32; 3],
}

impl SizedShape {
    /// The shape of a resolved node, if it has one.
    pub fn of(node: &Object) -> Option<Self> {
        let (name, size) = (node.text(&field::SHAPE)?, node.vector(&field::SIZE));
        let steps = node.get(&field::STEPS).and_then(|steps| steps.as_int());
        let steps = steps.map_or_else(|| BasicShape::usual_steps(size[1]), |steps| steps as u32);
        Some(Self { shape: BasicShape::named(name, steps, node.number(&field::SIDES) as u32)?, size })
    }

    pub fn geometry(&self) -> Geometry {
        self.shape.geometry(self.size)
    }

    pub fn blob(&self) -> Vec<u8> {
        self.geometry().encode().expect("a shape is small and well formed")
    }
}
