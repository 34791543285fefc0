//! Geometry, decoded and ready to upload.

use glam::Vec3;
use serde::{Deserialize, Serialize};

/// Vertices that all levels of detail share. An attribute is empty, or has a value for each position.
///
/// It is stored rounded and compressed, so what is read back is close to what was written, not equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Geometry {
    pub topology: Topology,
    /// Around the positions at rest.
    pub bounds: Bounds,
    pub positions: Vec<[f32; 3]>,
    /// Triangles with no normals are shaded flat.
    pub normals: Vec<[f32; 3]>,
    /// Present where a material needs them.
    pub tangents: Vec<[f32; 4]>,
    pub uvs: [Vec<[f32; 2]>; 2],
    /// Linear, with alpha.
    pub colors: Vec<[f32; 4]>,
    pub joints: Vec<[u16; 4]>,
    pub weights: Vec<[f32; 4]>,
    pub morph_targets: Vec<MorphTarget>,
    /// Full detail first, and never empty.
    pub lods: Vec<Lod>,
}

/// What indices form. Strips, loops and fans are cooked to lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topology {
    #[default]
    Triangles,
    Lines,
    Points,
}

impl Topology {
    /// How many indices make one triangle, line or point.
    pub fn corners(self) -> usize {
        match self {
            Self::Triangles => 3,
            Self::Lines => 2,
            Self::Points => 1,
        }
    }
}

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub min: [f32; 3],
    pub max: [f32; 3],
}

impl Bounds {
    /// The smallest box around `points`, or an empty one at the origin.
    pub fn around(points: &[[f32; 3]]) -> Self {
        let first = Vec3::from(points.first().copied().unwrap_or_default());
        let (min, max) = (points.iter().copied().map(Vec3::from))
            .fold((first, first), |(min, max), point| (min.min(point), max.max(point)));
        Self { min: min.into(), max: max.into() }
    }

    /// The length of the longest side.
    pub fn extent(&self) -> f32 {
        (Vec3::from(self.max) - Vec3::from(self.min)).max_element()
    }
}

/// Offsets to add to each vertex, times a weight. Either may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MorphTarget {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
}

/// One level of detail.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lod {
    /// How far it strays from the full detail, in the units of the positions.
    pub error: f32,
    pub indices: Vec<u32>,
}
