//! Geometry, decoded and ready to upload.

use serde::{Deserialize, Serialize};

/// Vertices that all levels of detail share. An attribute is empty, or has a value for each position.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: [f32; 3],
    pub max: [f32; 3],
}

/// Offsets to add to each vertex, times a weight. Either may be empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MorphTarget {
    pub positions: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
}

/// One level of detail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lod {
    /// How far it strays from the full detail, in the units of the positions.
    pub error: f32,
    pub indices: Vec<u32>,
}
