//! What each platform wants of a cook.

use setdress_pack::ShaderFormat::{self, Essl300, Essl310, Hlsl, Msl, Spirv};

/// The shader and texture formats of one platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: &'static str,
    /// Each named profile has SPIR-V, the portable library that Setdress's own renderer reads.
    pub shader_formats: &'static [ShaderFormat],
    pub compression: Compression,
    /// A larger texture is halved until it fits.
    pub max_texture_side: u32,
}

/// A family of texture formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// BC7, and BC5 for normal maps.
    Bc,
    /// ETC2, and EAC for normal maps.
    Etc2,
    /// Plain RGBA.
    None,
}

impl Profile {
    pub const DESKTOP: Self = Self {
        name: "desktop",
        shader_formats: &[Spirv, Hlsl, Msl, Essl300],
        compression: Compression::Bc,
        max_texture_side: 8192,
    };
    pub const MOBILE: Self = Self {
        name: "mobile",
        shader_formats: &[Spirv, Msl, Essl300, Essl310],
        compression: Compression::Etc2,
        max_texture_side: 2048,
    };
    /// No block format is sure to be there in a browser.
    pub const WEB: Self = Self {
        name: "web",
        shader_formats: &[Spirv, Essl300],
        compression: Compression::None,
        max_texture_side: 2048,
    };
    pub const ALL: [Self; 3] = [Self::DESKTOP, Self::MOBILE, Self::WEB];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|profile| profile.name == name)
    }
}
