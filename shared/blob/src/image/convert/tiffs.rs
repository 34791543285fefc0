//! What the `image` crate does not read of a TIFF: a palette, some floats, and the meaning of its fourth channel.

use std::io::{Cursor, ErrorKind};

use image::{DynamicImage, Rgb, RgbImage, Rgba, Rgba32FImage, metadata::Orientation};
use tiff::{
    ColorType, TiffError,
    decoder::{Decoder, DecodingResult, Limits},
    tags::Tag,
};

use crate::image::{CUT_OFF, check_size};

/// What `ExtraSamples` says of a channel: nothing, or that it is an opacity by which the colours are multiplied or not.
const UNSPECIFIED: u16 = 0;
const ASSOCIATED_ALPHA: u16 = 1;
const STRAIGHT_ALPHA: u16 = 2;
/// Values of `PhotometricInterpretation`.
const GREY: u16 = 1;
const PALETTE: u16 = 3;
/// A value of `SampleFormat`.
const FLOAT: u16 = 3;
/// The type of a tag that holds 16-bit numbers.
const SHORT: u16 = 3;

type Tiff<'a> = Decoder<Cursor<&'a [u8]>>;

/// Photoshop saves an alpha channel as a fourth one of no stated meaning, which the decoder would drop.
pub fn with_spare_channel_as_alpha(file: &[u8]) -> Option<Vec<u8>> {
    with_tag_changed(file, Tag::ExtraSamples, UNSPECIFIED, STRAIGHT_ALPHA)
}

pub fn has_associated_alpha(file: &[u8]) -> bool {
    Decoder::new(Cursor::new(file))
        .is_ok_and(|mut tiff| first_of(&mut tiff, Tag::ExtraSamples) == Some(ASSOCIATED_ALPHA))
}

/// A TIFF with a palette, with 16-bit floats or with grey floats. Any other file gives nothing.
pub fn decode_unusual(file: &[u8]) -> Result<Option<DynamicImage>, String> {
    // The decoder knows no palette, but reads its indices as greys.
    let indexed = with_tag_changed(file, Tag::PhotometricInterpretation, PALETTE, GREY);
    let Ok(mut tiff) = Decoder::new(Cursor::new(indexed.as_deref().unwrap_or(file))) else { return Ok(None) };
    let is_float = first_of(&mut tiff, Tag::SampleFormat) == Some(FLOAT);
    let mut image: DynamicImage = match tiff.colortype() {
        Ok(ColorType::Gray(bits @ (1 | 2 | 4 | 8))) if indexed.is_some() => {
            decode_indexed(tiff, bits.into())?
        }
        Ok(ColorType::Gray(16 | 32)) if is_float => decode_floats(tiff, 1)?,
        Ok(ColorType::RGB(16)) if is_float => decode_floats(tiff, 3)?,
        Ok(ColorType::RGBA(16)) if is_float => decode_floats(tiff, 4)?,
        _ => return Ok(None),
    };
    let stated = Decoder::new(Cursor::new(file)).ok().and_then(|mut it| first_of(&mut it, Tag::Orientation));
    if let Some(orientation) = stated.and_then(|it| Orientation::from_exif(it.try_into().ok()?)) {
        image.apply_orientation(orientation);
    }
    Ok(Some(image))
}

fn decode_indexed(mut tiff: Tiff, bits: usize) -> Result<DynamicImage, String> {
    // All the reds, then the greens, then the blues.
    let palette = tiff.get_tag_u16_vec(Tag::ColorMap).map_err(cause)?;
    let ([width, height], samples) = read(tiff)?;
    let (row_bytes, colors) = ((width as usize * bits).div_ceil(8), 1 << bits);
    let indices = match samples {
        DecodingResult::U8(all)
            if palette.len() == 3 * colors && all.len() == row_bytes * height as usize =>
        {
            all
        }
        _ => return Err("its palette does not fit its texels".to_owned()),
    };
    let texel = |x: u32, y: u32| {
        let bit = x as usize * bits;
        let index = usize::from(indices[y as usize * row_bytes + bit / 8] >> (8 - bits - bit % 8)) % colors;
        Rgb([0, 1, 2].map(|channel| (palette[channel * colors + index] >> 8) as u8))
    };
    Ok(RgbImage::from_fn(width, height, texel).into())
}

fn decode_floats(tiff: Tiff, channels: usize) -> Result<DynamicImage, String> {
    let ([width, height], samples) = read(tiff)?;
    let samples: Vec<f32> = match samples {
        DecodingResult::F16(halves) => halves.into_iter().map(f32::from).collect(),
        DecodingResult::F32(floats) => floats,
        _ => Vec::new(),
    };
    if samples.len() != (width * height) as usize * channels {
        return Err("its channels are stored apart; save it with them interleaved, or as EXR".to_owned());
    }
    let texel = |x: u32, y: u32| match samples[(y * width + x) as usize * channels..][..channels] {
        [red, green, blue, alpha] => Rgba([red, green, blue, alpha]),
        [red, green, blue] => Rgba([red, green, blue, 1.0]),
        ref grey => Rgba([grey[0], grey[0], grey[0], 1.0]),
    };
    Ok(Rgba32FImage::from_fn(width, height, texel).into())
}

fn read(mut tiff: Tiff) -> Result<([u32; 2], DecodingResult), String> {
    let (width, height) = tiff.dimensions().map_err(cause)?;
    let (size, mut limits) = (check_size(width, height)?, Limits::default());
    limits.decoding_buffer_size += (width * height) as usize * 8;
    limits.intermediate_buffer_size = limits.decoding_buffer_size;
    Ok((size, tiff.with_limits(limits).read_image().map_err(cause)?))
}

fn cause(error: TiffError) -> String {
    match error {
        TiffError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => CUT_OFF.to_owned(),
        error => error.to_string(),
    }
}

fn first_of(tiff: &mut Tiff, tag: Tag) -> Option<u16> {
    tiff.find_tag_unsigned_vec(tag).ok()??.first().copied()
}

/// The file with `new` for a tag of its first directory, if that is the one number `old`.
fn with_tag_changed(file: &[u8], tag: Tag, old: u16, new: u16) -> Option<Vec<u8>> {
    let (directory, bytes, one): (_, fn(u16) -> [u8; 2], _) = match *file {
        [b'I', b'I', 42, 0, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]), u16::to_le_bytes, [1, 0]),
        [b'M', b'M', 0, 42, a, b, c, d, ..] => (u32::from_be_bytes([a, b, c, d]), u16::to_be_bytes, [0, 1]),
        _ => return None,
    };
    // An entry has a tag, a type, a count of 32 bits, and the value.
    let entry = [tag.to_u16(), SHORT, one[0], one[1], old].map(bytes).concat();
    let (count, entries) = file.get(directory as usize..)?.split_first_chunk()?;
    let count = if file[0] == b'I' { u16::from_le_bytes(*count) } else { u16::from_be_bytes(*count) };
    let index = entries.chunks(12).take(count.into()).position(|it| it.starts_with(&entry))?;
    let mut file = file.to_vec();
    file[directory as usize + 2 + 12 * index + 8..][..2].copy_from_slice(&bytes(new));
    Some(file)
}
