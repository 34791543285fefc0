//! Animated PNG and GIF. Each frame holds only the pixels that differ from the one before.

use serde::{Deserialize, Serialize};
use setdress_render::{Picture, Size};

use crate::Result;

/// From 1 to 30: how coarsely a GIF frame is sampled for its palette.
const PALETTE_SPEED: i32 = 10;

/// A format that browsers play.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnimationFormat {
    /// Exact colours.
    Png,
    /// 256 colours a frame, for the places that take nothing else.
    Gif,
}

enum FrameEncoder<'a> {
    Png(png::Writer<&'a mut Vec<u8>>),
    Gif(gif::Encoder<&'a mut Vec<u8>>),
}

pub(crate) struct AnimationWriter<'a> {
    encoder: FrameEncoder<'a>,
    last: Option<Picture>,
}

impl<'a> AnimationWriter<'a> {
    /// The animation loops. `size` has been checked, so each side fits a GIF's sixteen bits.
    pub fn new(format: AnimationFormat, size: Size, frames: u32, file: &'a mut Vec<u8>) -> Result<Self> {
        let encoder = match format {
            AnimationFormat::Png => {
                let mut encoder = png::Encoder::new(file, size.width, size.height);
                encoder.set_color(png::ColorType::Rgba);
                encoder.set_deflate_compression(png::DeflateCompression::Level(2));
                encoder.set_animated(frames, 0)?;
                encoder.set_blend_op(png::BlendOp::Over)?;
                FrameEncoder::Png(encoder.write_header()?)
            }
            AnimationFormat::Gif => {
                let mut encoder = gif::Encoder::new(file, size.width as u16, size.height as u16, &[])?;
                encoder.set_repeat(gif::Repeat::Infinite)?;
                FrameEncoder::Gif(encoder)
            }
        };
        Ok(Self { encoder, last: None })
    }

    pub fn add(&mut self, picture: Picture, seconds: f32) -> Result<()> {
        let mut changed = picture.rgba.clone();
        if let Some(last) = &self.last {
            let pixels = changed.as_chunks_mut::<4>().0.iter_mut().zip(last.rgba.as_chunks().0);
            for (pixel, old) in pixels {
                if pixel == old {
                    *pixel = [0; 4];
                }
            }
        }
        let hundredths = (seconds * 100.0).round() as u16;
        match &mut self.encoder {
            FrameEncoder::Png(writer) => {
                writer.set_frame_delay(hundredths, 100)?;
                writer.write_image_data(&changed)?;
            }
            FrameEncoder::Gif(encoder) => {
                encoder.write_frame(&gif::Frame { delay: hundredths, ..indexed(&changed, picture.size) })?
            }
        }
        self.last = Some(picture);
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self.encoder {
            FrameEncoder::Png(writer) => writer.finish()?,
            FrameEncoder::Gif(encoder) => drop(encoder.into_inner()?),
        }
        Ok(())
    }
}

/// Spends the whole palette on the pixels that changed; the last index is transparent.
fn indexed(rgba: &[u8], size: Size) -> gif::Frame<'static> {
    const CLEAR: u8 = u8::MAX;
    let pixels = rgba.as_chunks::<4>().0;
    let opaque: Vec<[u8; 4]> = pixels.iter().copied().filter(|pixel| pixel[3] != 0).collect();
    // The palette is learnt, and needs more samples than a small change has pixels.
    let samples: Vec<[u8; 4]> = opaque.iter().copied().cycle().take(opaque.len().max(1 << 16)).collect();
    let palette = color_quant::NeuQuant::new(PALETTE_SPEED, usize::from(CLEAR), samples.as_flattened());
    let index = |pixel: &[u8; 4]| if pixel[3] == 0 { CLEAR } else { palette.index_of(pixel) as u8 };
    let mut colors = palette.color_map_rgb();
    colors.extend([0; 3]);
    let indices: Vec<u8> = pixels.iter().map(index).collect();
    gif::Frame::from_palette_pixels(size.width as u16, size.height as u16, indices, colors, Some(CLEAR))
}
