//! A line of text along the bottom of a picture.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont, point};
use setdress_render::Picture;

/// It has Latin, Greek and Cyrillic. Other scripts show as boxes.
static FONT: LazyLock<FontRef<'static>> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid"));

/// Text that does not fit ends in an ellipsis.
pub(crate) fn caption(picture: &mut Picture, text: &str) {
    let (width, height) = (picture.size.width, picture.size.height);
    let font = FONT.as_scaled((width.min(height * 2) as f32 / 48.0).max(11.0));
    let margin = (font.height() * 0.35).round();
    let top = height.saturating_sub((font.height() + 2.0 * margin) as u32);
    let pixels = picture.rgba.as_chunks_mut::<4>().0;
    pixels[(top * width) as usize..].iter_mut().for_each(|pixel| mix(pixel, [16, 18, 24], 0.8));

    let mut pen = point(2.0 * margin, (top as f32 + margin + font.ascent()).round());
    for character in text.chars().map(|character| if character.is_control() { ' ' } else { character }) {
        let is_cut = pen.x + 2.0 * font.height() > width as f32;
        let mut glyph = font.scaled_glyph(if is_cut { '…' } else { character });
        glyph.position = pen;
        pen.x += font.h_advance(glyph.id);
        if let Some(outline) = font.outline_glyph(glyph) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, coverage| {
                let (x, y) = (x.wrapping_add_signed(corner.x as i32), y.wrapping_add_signed(corner.y as i32));
                if x < width && y < height {
                    mix(&mut pixels[(y * width + x) as usize], [255; 3], coverage.min(1.0));
                }
            });
        }
        if is_cut {
            break;
        }
    }
}

/// Moves a pixel towards `color` by `share` of the way.
pub(crate) fn mix(pixel: &mut [u8; 4], color: [u8; 3], share: f32) {
    for (channel, target) in pixel.iter_mut().zip(color) {
        *channel = (f32::from(*channel) + (f32::from(target) - f32::from(*channel)) * share).round() as u8;
    }
}
