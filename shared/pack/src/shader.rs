//! Shader libraries: for each format, the variants in use and their stages, stored once by hash.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Id;

/// A language that shaders ship in. The position of each variant is its number in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShaderFormat {
    Spirv,
    Hlsl,
    Msl,
    Essl300,
    Essl310,
    /// Made from HLSL by an external compiler.
    Dxil,
    /// Made from MSL by an external compiler.
    Metallib,
    /// Made from SPIR-V by an external optimiser.
    SpirvOptimized,
}

impl ShaderFormat {
    /// The format's name in messages and paths.
    pub fn name(self) -> &'static str {
        match self {
            Self::Spirv => "spirv",
            Self::Hlsl => "hlsl",
            Self::Msl => "msl",
            Self::Essl300 => "essl300",
            Self::Essl310 => "essl310",
            Self::Dxil => "dxil",
            Self::Metallib => "metallib",
            Self::SpirvOptimized => "spirv_optimized",
        }
    }

    /// The portable format that this native one is made from, and that a loader falls back to.
    pub fn portable(self) -> Option<Self> {
        match self {
            Self::Dxil => Some(Self::Hlsl),
            Self::Metallib => Some(Self::Msl),
            Self::SpirvOptimized => Some(Self::Spirv),
            _ => None,
        }
    }

    /// How the name of a file that holds such a stage ends.
    pub fn extension(self, stage: StageKind) -> &'static str {
        match (self, stage) {
            (Self::Spirv | Self::SpirvOptimized, _) => "spv",
            (Self::Dxil | Self::Metallib, _) => self.name(),
            (Self::Hlsl, _) => "hlsl",
            (Self::Msl, _) => "metal",
            (Self::Essl300 | Self::Essl310, StageKind::Vertex) => "vert",
            (Self::Essl300 | Self::Essl310, StageKind::Fragment) => "frag",
        }
    }
}

/// A shader with the keywords that it really uses, in one format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub shader: String,
    pub keywords: Vec<String>,
    /// The layout of a material's constants.
    pub properties: Vec<Property>,
    /// The shader's textures, by slot. Slot `n` is at bindings `2n` and `2n + 1` (its sampler) of group 2.
    pub textures: Vec<String>,
    pub passes: Vec<Pass>,
    /// How far the shader can move a vertex, in world units. Bounds must allow for it.
    pub reach: f32,
}

impl Variant {
    /// The stages that its passes name, perhaps more than once.
    pub fn stages(&self) -> impl Iterator<Item = Id> {
        self.passes.iter().flat_map(|pass| [Some(pass.vertex), pass.fragment]).flatten()
    }
}

/// A run of `f32` in the material block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Property {
    pub name: String,
    pub offset_bytes: u32,
    pub components: u32,
}

/// What a pipeline draws.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    /// The picture, under any lights.
    Forward,
    /// The picture, more cheaply, when the only light is one sun.
    Sunlit,
    /// Depth as a light sees it.
    Shadow,
    /// A number for each object.
    Picking,
}

/// The [`Stage`]s of one pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub kind: PassKind,
    pub vertex: Id,
    pub fragment: Option<Id>,
}

/// The code of one entry point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub kind: StageKind,
    pub entry_point: String,
    pub bindings: Vec<Binding>,
    pub code: Bytes,
}

/// Where in a pipeline a stage runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StageKind {
    Vertex,
    Fragment,
}

/// Where a resource of the source is found in the code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub group: u32,
    pub binding: u32,
    /// Its name in the code, which is how GLSL ES 3.0 binds.
    pub name: String,
    /// Its register, argument index or binding point in this format.
    pub slot: u32,
}
