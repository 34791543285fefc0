//! Origin nodes, for translations that 32 bits cannot hold, such as map coordinates.
//!
//! Such a node goes below a new node at the nearest point of a coarse grid, and keeps only its offset from there.
//! The grid does not depend on the file, so every version of a file gets the same origins.

use glam::{DVec3, Vec3};
use setdress_geometry::{Array, Curve, Interpolation, Shape};
use setdress_model::Id;

/// In metres. Two nodes that each round by less stay within a millimetre of their distance.
pub const TOLERANCE: f64 = 5e-4;
/// Its multiples are exact in 32 bits for 500,000 km, and offsets from them are good to a tenth of a millimetre.
const GRID: f64 = 4000.0;

/// The warning for a node that is placed below an origin.
pub const MOVED: &str =
    "it is too far out for 32-bit numbers, so it is placed below an origin node that keeps it exact";

pub fn nearest_point(position: DVec3) -> Vec3 {
    // Adding zero turns -0 into 0.
    ((position / GRID).round() * GRID).as_vec3() + 0.0
}

/// The most that 32 bits change any axis by.
pub fn rounding(position: DVec3) -> f64 {
    (position.as_vec3().as_dvec3() - position).abs().max_element()
}

pub fn name([x, y, z]: [f32; 3]) -> String {
    format!("Origin {x} {y} {z}")
}

#[derive(Clone, Copy)]
pub struct OriginNode {
    pub id: Id,
    pub position: DVec3,
}

impl OriginNode {
    /// A curve of translations, as offsets from here.
    pub fn shift(self, curve: Curve) -> Curve {
        if curve.values.shape() != Shape::Vec3 {
            return curve;
        }
        let mut values = curve.values.elements([0.0; 3]);
        // Tangents stay as they are.
        let (first, step) = if curve.interpolation == Interpolation::CubicSpline { (1, 3) } else { (0, 1) };
        for value in values.iter_mut().skip(first).step_by(step) {
            *value = (Vec3::from(*value).as_dvec3() - self.position).as_vec3().to_array();
        }
        Curve { values: Array::from_floats(&values), ..curve }
    }
}
