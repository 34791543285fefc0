//! Block compression. The encoders are plain Rust, so every processor gives the same bytes.

use basisu::fastenc::{bc7f, etc1f};
use basisu::uastc::bc4::encode_bc4;
use bytes::Bytes;
use rayon::prelude::*;
use setdress_pack::TextureFormat;

use super::MipImage;

type Texels = [[u8; 4]; 16];

/// The negative modifiers of each EAC table, from the OpenGL ES 3.0 specification. The positive ones
/// follow them, each the bitwise complement of one.
const EAC_MODIFIERS: [[i32; 4]; 16] = [
    [-3, -6, -9, -15],
    [-3, -7, -10, -13],
    [-2, -5, -8, -13],
    [-2, -4, -6, -13],
    [-3, -6, -8, -12],
    [-3, -7, -9, -11],
    [-4, -7, -8, -11],
    [-3, -5, -8, -11],
    [-2, -6, -8, -10],
    [-2, -5, -8, -10],
    [-2, -4, -8, -10],
    [-2, -5, -7, -10],
    [-3, -4, -7, -10],
    [-1, -2, -3, -10],
    [-4, -6, -8, -9],
    [-3, -5, -7, -9],
];

pub(super) fn encode(picture: MipImage, format: TextureFormat) -> Bytes {
    let encode_block: fn(&Texels, &mut [u8]) = match format {
        TextureFormat::Rgba8 => return picture.texels.into_flattened().into(),
        TextureFormat::Bc7 => |texels, block| block.copy_from_slice(&bc7(texels)),
        TextureFormat::Bc5 => {
            |texels, block| block.copy_from_slice([bc4(texels, 0), bc4(texels, 1)].as_flattened())
        }
        TextureFormat::Etc2Rgb => |texels, block| block.copy_from_slice(&etc(texels)),
        TextureFormat::Etc2Rgba => {
            |texels, block| block.copy_from_slice([eac(texels, 3), etc(texels)].as_flattened())
        }
        TextureFormat::EacRg => {
            |texels, block| block.copy_from_slice([eac(texels, 0), eac(texels, 1)].as_flattened())
        }
    };
    let (width, height, block_bytes) = (picture.width as usize, picture.height as usize, format.block().1);
    let row_bytes = width.div_ceil(4) * block_bytes;
    let mut blocks = vec![0; row_bytes * height.div_ceil(4)];
    blocks.par_chunks_mut(row_bytes).enumerate().with_min_len(8).for_each(|(row, blocks)| {
        let mut previous: Option<(Texels, &[u8])> = None;
        for (column, block) in blocks.chunks_exact_mut(block_bytes).enumerate() {
            let texels: Texels = std::array::from_fn(|index| {
                let (x, y) = (column * 4 + index % 4, row * 4 + index / 4);
                picture.texels[y.min(height - 1) * width + x.min(width - 1)]
            });
            match previous {
                Some((same, encoded)) if same == texels => block.copy_from_slice(encoded),
                _ => encode_block(&texels, block),
            }
            previous = Some((texels, block));
        }
    });
    blocks.into()
}

fn bc7(texels: &Texels) -> [u8; 16] {
    let mut block = [0; 16];
    bc7f::fast_pack_bc7_auto_rgba(&mut block, texels, bc7f::flags::DEFAULT);
    block
}

fn bc4(texels: &Texels, channel: usize) -> [u8; 8] {
    let mut block = [0; 8];
    encode_bc4(&mut block, &texels.map(|texel| texel[channel]));
    block
}

/// An ETC1 block, which ETC2 reads alike.
fn etc(texels: &Texels) -> [u8; 8] {
    let mut block = [0; 8];
    etc1f::pack_etc1(&mut block, texels, &mut etc1f::PackEtc1State::new());
    block
}

/// Stretches each table over the block's range, and keeps the one that fits best.
fn eac(texels: &Texels, channel: usize) -> [u8; 8] {
    // EAC lists texels column by column.
    let values: [i32; 16] = std::array::from_fn(|index| texels[index % 4 * 4 + index / 4][channel].into());
    let (low, high) = values.iter().fold((255, 0), |(low, high), &value| (value.min(low), value.max(high)));
    let mut best = (i32::MAX, 0);
    for (table, negative) in (0..).zip(EAC_MODIFIERS) {
        let span = !negative[3] - negative[3];
        let multiplier = ((high - low + span / 2) / span).clamp(1, 15);
        let base = ((low + high + multiplier) / 2).min(255);
        let modifier = |index: usize| if index < 4 { negative[index] } else { !negative[index - 4] };
        let palette: [i32; 8] =
            std::array::from_fn(|index| (base + modifier(index) * multiplier).clamp(0, 255));
        let (mut error, mut bits) = (0, (base << 8 | multiplier << 4 | table) as u64);
        for value in values {
            // The low three bits carry the index along with its error.
            let nearest = (0..8)
                .map(|index| (palette[index] - value).pow(2) << 3 | index as i32)
                .fold(i32::MAX, i32::min);
            error += nearest >> 3;
            bits = bits << 3 | (nearest & 7) as u64;
        }
        best = best.min((error, bits));
    }
    best.1.to_be_bytes()
}
