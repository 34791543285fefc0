//! Decoding and resizing images.

use std::sync::LazyLock;

use glam::{Vec3, Vec4, Vec4Swizzles};
use rayon::prelude::*;
use setdress_blob::image::{self, Meaning};
use smallvec::SmallVec;

use super::ImageContent;

/// Fine enough that each of the darkest sRGB values has several steps.
const LINEAR_STEPS: usize = 1 << 14;
/// The weight of a wholly clear texel's colour, so that a clear region keeps its own.
const CLEAR_WEIGHT: f32 = 1.0 / 4096.0;

static FROM_SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| setdress_blob::image::srgb_to_linear(byte as f64 / 255.0) as f32)
});

static TO_SRGB: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let encode = |step: usize| {
        let value = step as f64 / LINEAR_STEPS as f64;
        let encoded = if value <= 0.0031308 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 };
        (encoded * 255.0).round() as u8
    };
    (0..=LINEAR_STEPS).map(encode).collect()
});

pub(super) struct MipImage {
    pub width: u32,
    pub height: u32,
    /// RGBA, row by row from the top.
    pub texels: Vec<[u8; 4]>,
}

impl MipImage {
    pub fn decode(file: &[u8], content: ImageContent) -> Result<Self, String> {
        let meaning = if content.is_srgb() { Meaning::Color } else { Meaning::Data };
        let image = image::decode_bytes(file, meaning)?;
        Ok(Self {
            width: image.width(),
            height: image.height(),
            texels: bytemuck::pod_collect_to_vec(&image),
        })
    }

    pub fn halved(&self, content: ImageContent) -> Self {
        self.resized((self.width / 2).max(1), (self.height / 2).max(1), content)
    }

    /// Each new texel is the mean of the area that it covers.
    pub fn resized(&self, width: u32, height: u32, content: ImageContent) -> Self {
        let (columns, rows) = (taps(self.width, width), taps(self.height, height));
        let tables = (&*FROM_SRGB, &TO_SRGB[..]);
        let mut texels = vec![[0; 4]; (width * height) as usize];
        texels.par_chunks_mut(width as usize).zip(rows).with_min_len(32).for_each(|(output, row)| {
            for (output, column) in output.iter_mut().zip(&columns) {
                let mut sum = Vec4::ZERO;
                for &(y, row_weight) in &row {
                    let line = &self.texels[y * self.width as usize..];
                    for &(x, weight) in column {
                        sum += to_linear(line[x], content, tables.0) * (row_weight * weight);
                    }
                }
                *output = from_linear(sum, content, tables.1);
            }
        });
        Self { width, height, texels }
    }
}

/// For each of `to` texels along one axis, those of `from` that it overlaps and their shares.
fn taps(from: u32, to: u32) -> Vec<SmallVec<[(usize, f32); 4]>> {
    let (from, to) = (from as usize, to as usize);
    let overlaps = |target: usize| {
        let (start, end) = (target * from, (target + 1) * from);
        let share =
            |source: usize| (end.min((source + 1) * to) - start.max(source * to)) as f32 / from as f32;
        (start / to..end.div_ceil(to)).map(|source| (source, share(source))).collect()
    };
    (0..to).map(overlaps).collect()
}

/// The texel in a form that can be averaged.
#[inline]
fn to_linear(texel: [u8; 4], content: ImageContent, from_srgb: &[f32; 256]) -> Vec4 {
    if !content.is_srgb() {
        return Vec4::from(texel.map(f32::from)) * (1.0 / 255.0);
    }
    let alpha = f32::from(texel[3]) * (1.0 / 255.0);
    let weight = if content == ImageContent::ColorAndOpacity { alpha + CLEAR_WEIGHT } else { 1.0 };
    let channel = |index: usize| from_srgb[usize::from(texel[index])] * weight;
    Vec4::new(channel(0), channel(1), channel(2), alpha)
}

#[inline]
fn from_linear(mean: Vec4, content: ImageContent, to_srgb: &[u8]) -> [u8; 4] {
    let byte = |value: f32| (value * 255.0 + 0.5) as u8;
    let color = match content {
        ImageContent::ColorAndOpacity => mean.xyz() / (mean.w + CLEAR_WEIGHT),
        ImageContent::Normals => (mean.xyz() * 2.0 - 1.0).normalize_or(Vec3::Z) * 0.5 + 0.5,
        ImageContent::Color | ImageContent::Data => mean.xyz(),
    };
    let srgb = |value: f32| to_srgb[((value * LINEAR_STEPS as f32 + 0.5) as usize).min(LINEAR_STEPS)];
    let channel = |value| if content.is_srgb() { srgb(value) } else { byte(value) };
    [channel(color.x), channel(color.y), channel(color.z), byte(mean.w)]
}
