//! One image: decoded, with mips made in linear light, and block-compressed.

mod blocks;
mod picture;

use setdress_pack::{Texture, TextureFormat};

use crate::{Cause, Compression, Profile};
use picture::MipImage;

/// An image of no more texels is most likely a palette, whose colours must stay exact. It is cheap as it is.
const MAX_PALETTE_TEXELS: u32 = 64 * 64;

/// How a material reads an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TextureUsage {
    pub content: ImageContent,
    /// It is magnified with no filter, so its texels show as squares.
    pub sharp: bool,
}

/// What an image's numbers mean, which decides how they are averaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ImageContent {
    Color,
    /// The colour of a clear texel means nothing, and must not bleed into its neighbours.
    ColorAndOpacity,
    Data,
    Normals,
}

impl ImageContent {
    fn is_srgb(self) -> bool {
        matches!(self, Self::Color | Self::ColorAndOpacity)
    }
}

pub(crate) fn cook(file: &[u8], usage: TextureUsage, profile: &Profile) -> Result<Texture, Cause> {
    let mut picture = MipImage::decode(file, usage.content).map_err(Cause::Image)?;
    while picture.width.max(picture.height) > profile.max_texture_side {
        picture = picture.halved(usage.content);
    }
    let format = choose_format(&picture, usage, profile.compression);
    // Graphics APIs want whole blocks. Padding would shift the texture coordinates, and stretching does not.
    let side = format.block().0;
    let (width, height) = (picture.width.next_multiple_of(side), picture.height.next_multiple_of(side));
    if (width, height) != (picture.width, picture.height) {
        picture = picture.resized(width, height, usage.content);
    }
    let smaller = |mip: &MipImage| (mip.texels.len() > 1).then(|| mip.halved(usage.content));
    let mips = std::iter::successors(Some(picture), smaller).map(|mip| blocks::encode(mip, format)).collect();
    Ok(Texture { format, srgb: usage.content.is_srgb(), width, height, mips })
}

fn choose_format(picture: &MipImage, usage: TextureUsage, compression: Compression) -> TextureFormat {
    let whole_blocks = picture.width.is_multiple_of(4) && picture.height.is_multiple_of(4);
    let exact = picture.width * picture.height <= MAX_PALETTE_TEXELS || usage.sharp && !whole_blocks;
    match (compression, usage.content) {
        _ if exact => TextureFormat::Rgba8,
        (Compression::None, _) => TextureFormat::Rgba8,
        (Compression::Bc, ImageContent::Normals) => TextureFormat::Bc5,
        (Compression::Bc, _) => TextureFormat::Bc7,
        (Compression::Etc2, ImageContent::Normals) => TextureFormat::EacRg,
        (Compression::Etc2, _) if picture.texels.iter().all(|texel| texel[3] == u8::MAX) => {
            TextureFormat::Etc2Rgb
        }
        (Compression::Etc2, _) => TextureFormat::Etc2Rgba,
    }
}
