//! The scene: nodes and what hangs on them. Units and axes are glTF's.

use serde::{Deserialize, Serialize};

use crate::{Id, ShaderFormat};

/// JSON text, kept exactly as the level holds it.
pub type Json = String;

/// What holds for the whole level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub name: String,
    pub extras: Option<Json>,
    /// The platform profile that the level was cooked for.
    pub profile: String,
    /// Every material's variant exists in each of these.
    pub shader_formats: Vec<ShaderFormat>,
    /// Draws primitives that have no material, and those whose shader is missing.
    pub default_material: Id,
    pub environment: Environment,
}

/// The light that comes from no node. Colours are linear.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub sky_color: [f32; 3],
    pub ground_color: [f32; 3],
    /// Scales the light that the sky and the ground give.
    pub ambient_intensity: f32,
    /// Scales all light before tone mapping.
    pub exposure: f32,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            sky_color: [0.62, 0.72, 0.88],
            ground_color: [0.36, 0.33, 0.3],
            ambient_intensity: 0.7,
            exposure: 1.0,
        }
    }
}

/// Some of the level's nodes, sorted by id. A node's chunk follows from its id, not from its place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub nodes: Vec<Node>,
}

/// A placed object, with prefabs resolved. Its parent may be in any chunk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: Id,
    pub parent: Option<Id>,
    /// Siblings sort by this, then by id.
    pub order: String,
    pub name: String,
    /// Relative to the parent.
    pub transform: Transform,
    /// Hides this node and all below it.
    pub hidden: bool,
    pub mesh: Option<Id>,
    /// Materials that replace the mesh's own. A node's own parameter values are cooked into these.
    pub materials: Vec<SlotOverride>,
    pub skin: Option<Id>,
    /// Morph weights; the mesh's own apply when there are none.
    pub weights: Vec<f32>,
    pub light: Option<Box<Light>>,
    pub camera: Option<Box<Camera>>,
    pub extras: Option<Json>,
    /// An object of the level's own component types, by name. It holds the node's [`Node::gameplay`] too.
    pub components: Option<Json>,
    /// With [`Instances`](crate::Instances), the mesh is drawn at each of those in place of here.
    pub instances: Option<Id>,
}

impl Node {
    /// The material that this node draws `primitive` with, the one in `slot` of its mesh.
    pub fn material(&self, slot: usize, primitive: &Primitive) -> Option<Id> {
        let replacement = self.materials.iter().find(|replacement| replacement.slot as usize == slot);
        replacement.map(|replacement| replacement.material).or(primitive.material)
    }
}

/// Scale, then rotation (a quaternion: x, y, z, w), then translation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transform {
    pub translation: [f32; 3],
    pub rotation: [f32; 4],
    pub scale: [f32; 3],
}

impl Default for Transform {
    fn default() -> Self {
        Self { translation: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0], scale: [1.0; 3] }
    }
}

/// The material of one of a mesh's primitives, on one node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotOverride {
    pub slot: u32,
    pub material: Id,
}

/// A light that shines along its node's -Z, in the units of `KHR_lights_punctual`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Light {
    pub name: String,
    pub shape: LightShape,
    pub color: [f32; 3],
    pub intensity: f32,
    pub range: Option<f32>,
    pub casts_shadows: bool,
    pub extras: Option<Json>,
}

/// Angles are in radians, from the axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LightShape {
    Directional,
    Point,
    Spot { inner_angle: f32, outer_angle: f32 },
}

/// A camera that looks along its node's -Z.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Camera {
    pub name: String,
    pub projection: Projection,
    pub near: f32,
    pub far: Option<f32>,
    pub extras: Option<Json>,
}

/// The field of view is in radians.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Projection {
    Perspective { vertical_field_of_view: f32, aspect_ratio: Option<f32> },
    Orthographic { half_width: f32, half_height: f32 },
}

/// Geometry paired with materials. A primitive's index is its material slot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mesh {
    pub name: String,
    pub primitives: Vec<Primitive>,
    pub weights: Vec<f32>,
    pub extras: Option<Json>,
}

/// One draw. Equal geometry has one id, whichever meshes use it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Primitive {
    pub geometry: Id,
    /// [`Settings::default_material`] applies when there is none.
    pub material: Option<Id>,
}

/// The joints that a geometry's joint indices name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skin {
    pub name: String,
    /// Node ids. A joint whose node is not in the level leaves its vertices at rest.
    pub joints: Vec<Id>,
    /// One column-major matrix for each joint.
    pub inverse_bind_matrices: Vec<[f32; 16]>,
    pub extras: Option<Json>,
}

/// Keyframes, as in glTF.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Animation {
    pub name: String,
    pub channels: Vec<Channel>,
    pub extras: Option<Json>,
}

/// The keyframes of one property of a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    /// The node or, for one in a prefab, its copy in each instance. One that is not in the level is skipped.
    pub nodes: Vec<Id>,
    /// `translation`, `rotation`, `scale` or `weights`.
    pub path: String,
    /// `LINEAR`, `STEP` or `CUBICSPLINE`.
    pub interpolation: String,
    pub times: Vec<f32>,
    pub values: Vec<f32>,
}
