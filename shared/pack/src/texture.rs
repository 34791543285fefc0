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
    /// The longest side that a texture may have.
    pub const MAX_SIDE: u32 = 16_384;

    /// The width and height of a mip, in texels.
    pub fn mip_size(&self, mip: usize) -> (u32, u32) {
        ((self.width >> mip).max(1), (self.height >> mip).max(1))
    }

    /// The same texture with no block compression, for a device that lacks its format.
    /// A two-channel format gives 0 in blue, as it does on a GPU.
    pub fn to_rgba8(&self) -> Self {
        let decode_block: fn(&[u8], &mut [u32]) = match self.format {
            TextureFormat::Rgba8 => return self.clone(),
            TextureFormat::Bc7 => texture2ddecoder::decode_bc7_block,
            TextureFormat::Bc5 => texture2ddecoder::decode_bc5_block,
            TextureFormat::Etc2Rgb => texture2ddecoder::decode_etc2_rgb_block,
            TextureFormat::Etc2Rgba => texture2ddecoder::decode_etc2_rgba8_block,
            TextureFormat::EacRg => decode_eac_rg_block,
        };
        let decode_mip = |(mip, blocks): (usize, &Bytes)| {
            let (width, height) = self.mip_size(mip);
            let (width, height) = (width as usize, height as usize);
            let mut texels = vec![[0; 4]; width * height];
            for (index, block) in blocks.chunks_exact(self.format.block().1).enumerate() {
                let mut decoded = [0xff00_0000; 16];
                decode_block(block, &mut decoded);
                let (left, top) = (index % width.div_ceil(4) * 4, index / width.div_ceil(4) * 4);
                for (position, texel) in decoded.into_iter().enumerate() {
                    let (x, y) = (left + position % 4, top + position / 4);
                    if x < width && y < height {
                        let [blue, green, red, alpha] = texel.to_le_bytes();
                        texels[y * width + x] = [red, green, blue, alpha];
                    }
                }
            }
            Bytes::from(texels.into_flattened())
        };
        let mips = self.mips.iter().enumerate().map(decode_mip).collect();
        Self { format: TextureFormat::Rgba8, mips, ..*self }
    }

    /// Checks that the mips are the size that a GPU will expect.
    pub(crate) fn check(&self) -> Result<(), String> {
        let (side, block_bytes) = self.format.block();
        let fits = |length: u32| (1..=Self::MAX_SIDE).contains(&length) && length.is_multiple_of(side);
        if !fits(self.width) || !fits(self.height) {
            return Err(format!("{:?} cannot be {}x{}", self.format, self.width, self.height));
        }
        if self.mips.is_empty() || self.mips.len() > self.width.max(self.height).ilog2() as usize + 1 {
            return Err(format!("it cannot have {} mips", self.mips.len()));
        }
        for (mip, bytes) in self.mips.iter().enumerate() {
            let (width, height) = self.mip_size(mip);
            if bytes.len() != (width.div_ceil(side) * height.div_ceil(side)) as usize * block_bytes {
                return Err(format!("mip {mip} has the wrong size"));
            }
        }
        Ok(())
    }
}

/// The decoder's own EAC function reads indices in the wrong byte order. At 8 bits, each half of the
/// block reads as an alpha block does.
fn decode_eac_rg_block(block: &[u8], texels: &mut [u32]) {
    let [red, green] = [&block[..8], &block[8..]].map(|half| {
        let mut decoded = [0; 16];
        texture2ddecoder::decode_etc2_a8_block(half, &mut decoded);
        decoded.map(|texel| texel.to_le_bytes()[3])
    });
    for (index, texel) in texels.iter_mut().enumerate() {
        *texel = u32::from_le_bytes([0, green[index], red[index], 255]);
    }
}
