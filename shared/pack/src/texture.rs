//! Textures in the form that a GPU samples.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// An image and its mips, with the top row first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Texture {
    pub format: TextureFormat,
    /// Whether red, green and blue are sRGB-encoded.
    pub srgb: bool,
    /// Both sides are multiples of 4 in a block format.
    pub width: u32,
    pub height: u32,
    /// Largest first, down to one texel. Each is whole rows of blocks, with no padding.
    pub mips: Vec<Bytes>,
}

/// The two-channel formats hold a normal's x and y, from which a shader derives z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextureFormat {
    Rgba8,
    Bc7,
    Bc5,
    Etc2Rgb,
    Etc2Rgba,
    EacRg,
}

impl TextureFormat {
    /// A block's side in texels, and its size in bytes.
    pub fn block(self) -> (u32, usize) {
        match self {
            Self::Rgba8 => (1, 4),
            Self::Etc2Rgb => (4, 8),
            Self::Bc7 | Self::Bc5 | Self::Etc2Rgba | Self::EacRg => (4, 16),
        }
    }
}

impl Texture {
    /// The width and height of a mip, in texels.
    pub fn mip_size(&self, mip: usize) -> (u32, u32) {
        ((self.width >> mip).max(1), (self.height >> mip).max(1))
    }
}
