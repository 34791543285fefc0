//! Materials, with inheritance resolved.

use serde::{Deserialize, Serialize};

use crate::{Id, Json};

/// A shader variant and the data that it reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Material {
    pub name: String,
    /// The same in every shader format, and for all materials that can share a pipeline.
    pub variant: Id,
    pub alpha_mode: AlphaMode,
    pub double_sided: bool,
    /// The material block, laid out as the variant's properties say.
    pub constants: Vec<u8>,
    /// The slots that have a texture.
    pub textures: Vec<TextureBinding>,
    pub extras: Option<Json>,
}

/// What a material's alpha means, as in glTF.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlphaMode {
    #[default]
    Opaque,
    Mask,
    Blend,
}

/// The texture in one of a shader's slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextureBinding {
    pub slot: u32,
    pub texture: Id,
    pub sampler: Sampler,
}

/// How a texture is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sampler {
    pub magnify: Filter,
    pub minify: Filter,
    /// `None` reads only the largest mip.
    pub mipmap: Option<Filter>,
    pub wrap: [Wrap; 2],
}

impl Default for Sampler {
    fn default() -> Self {
        let filter = Filter::Linear;
        Self { magnify: filter, minify: filter, mipmap: Some(filter), wrap: [Wrap::Repeat; 2] }
    }
}

/// How neighbouring texels, or mips, are mixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Nearest,
    Linear,
}

/// What lies past a texture's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wrap {
    Repeat,
    Mirror,
    Clamp,
}
