//! Reading PNG, JPEG, WebP, EXR, HDR, and KTX2 with Basis Universal data. An error completes "the image cannot be
//! read:".

mod convert;
mod hdr;
mod stand_in;

use std::io::{BufRead, Cursor, Seek};

use basisu::{DecodeFlags, TargetFormat, Transcoder};
pub use image::DynamicImage;
use image::{ImageReader, Limits, RgbaImage};
use memchr::memmem;

pub use self::convert::{convert, is_importable, needs_converting};
pub use self::hdr::{Meaning, decode_bytes};
pub use self::stand_in::{stand_in, stands_in_for};
use crate::{LFS_POINTER, is_lfs_pointer};

/// The most texels along a side.
pub const MAX_SIDE: u32 = 16_384;

const NOT_BASIS: &str = "it is not KTX2 with whole Basis Universal data";
const CUT_OFF: &str = "it is cut off";

/// It is told by a file's first bytes: declared types and file endings are often wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    Jpeg,
    Webp,
    Ktx2,
    Exr,
    Radiance,
    Avif,
    Dds,
}

impl Format {
    pub fn of(file: &[u8]) -> Option<Self> {
        let signatures: [(Self, usize, &[u8]); 9] = [
            (Self::Png, 0, b"\x89PNG\r\n\x1a\n"),
            (Self::Jpeg, 0, b"\xff\xd8\xff"),
            (Self::Webp, 8, b"WEBP"),
            (Self::Ktx2, 0, b"\xabKTX 20\xbb\r\n\x1a\n"),
            (Self::Exr, 0, b"\x76\x2f\x31\x01"),
            (Self::Radiance, 0, b"#?RADIANCE"),
            (Self::Radiance, 0, b"#?RGBE"),
            (Self::Avif, 4, b"ftypavi"),
            (Self::Dds, 0, b"DDS "),
        ];
        let has =
            |offset, signature| file.get(offset..).is_some_and(|rest: &[u8]| rest.starts_with(signature));
        signatures
            .into_iter()
            .find(|(_, offset, signature)| has(*offset, signature))
            .map(|(format, ..)| format)
    }

    /// Whether it holds linear floats.
    pub fn is_hdr(self) -> bool {
        matches!(self, Self::Exr | Self::Radiance)
    }
}

fn word(file: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*file.get(offset..)?.first_chunk()?))
}

/// Whether a file lacks its end. A JPEG decoder would fill in what is missing.
pub fn is_cut_off(file: &[u8]) -> bool {
    match Format::of(file) {
        Some(Format::Png) => memmem::rfind(file, b"\0\0\0\0IEND").is_none(),
        // No scan holds the marker that ends the image, but a thumbnail before it does.
        Some(Format::Jpeg) => jpeg_scan(file).is_none_or(|scan| memmem::find(scan, b"\xff\xd9").is_none()),
        Some(Format::Webp) => word(file, 4).is_none_or(|size| size as usize + 8 > file.len()),
        Some(Format::Ktx2) => ktx2_end(file).is_none_or(|end| end > file.len() as u64),
        _ => false,
    }
}

/// Where the data of the last level ends. An entry of 24 bytes for each level follows the header of 80.
fn ktx2_end(file: &[u8]) -> Option<u64> {
    let long = |offset: usize| Some(u64::from_le_bytes(*file.get(offset..)?.first_chunk()?));
    let mut entries = (0..word(file, 40)?.max(1) as usize).map(|level| 80 + 24 * level);
    entries.try_fold(0, |end: u64, entry| Some(end.max(long(entry)?.checked_add(long(entry + 8)?)?)))
}

/// All from the start of the first scan on.
fn jpeg_scan(file: &[u8]) -> Option<&[u8]> {
    let mut rest = file.get(2..)?;
    loop {
        rest = match *rest {
            [0xff, 0xda, ..] => return Some(rest),
            [0xff, 1..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?
            }
            _ => rest.get(1..)?,
        };
    }
}

/// The width and height that a file's header gives.
pub fn size(mut file: impl BufRead + Seek) -> Result<[u32; 2], String> {
    let head = file.fill_buf().map_err(|error| error.to_string())?;
    let (width, height) = match Format::of(head) {
        None if is_lfs_pointer(head) => return Err(LFS_POINTER.to_owned()),
        None => return Err("it is not PNG, JPEG, WebP, KTX2, EXR or HDR".to_owned()),
        Some(format @ (Format::Avif | Format::Dds)) => {
            let name = format!("{format:?}").to_uppercase();
            return Err(format!("{name} cannot be drawn or cooked; save it as PNG, JPEG, WebP or KTX2"));
        }
        Some(Format::Ktx2) => word(head, 20).zip(word(head, 24)).ok_or(NOT_BASIS)?,
        Some(Format::Exr) => hdr::exr_header(file)?.size,
        Some(Format::Radiance) => hdr::radiance_size(file)?,
        Some(_) => reader(file)?.into_dimensions().map_err(|error| error.to_string())?,
    };
    check_size(width, height)
}

fn check_size(width: u32, height: u32) -> Result<[u32; 2], String> {
    if width.min(height) == 0 || width.max(height) > MAX_SIDE {
        return Err(format!("it is {width}x{height}, and each side must be 1 to {MAX_SIDE}"));
    }
    Ok([width, height])
}

fn limits([width, height]: [u32; 2]) -> Limits {
    let mut limits = Limits::default();
    limits.max_alloc = Some(u64::from(width * height) * 16 + (64 << 20));
    limits
}

fn reader<R: BufRead + Seek>(file: R) -> Result<ImageReader<R>, String> {
    ImageReader::new(file).with_guessed_format().map_err(|error| error.to_string())
}

pub fn decode(file: &[u8]) -> Result<DynamicImage, String> {
    let [width, height] = size(Cursor::new(file))?;
    let format = Format::of(file);
    if format == Some(Format::Exr) {
        return hdr::decode_exr(Cursor::new(file));
    } else if format == Some(Format::Radiance) {
        return hdr::decode_radiance(file);
    } else if format == Some(Format::Ktx2) {
        let unreadable = |_| if is_cut_off(file) { CUT_OFF } else { NOT_BASIS };
        let transcoder = Transcoder::new(file).map_err(unreadable)?;
        let texels = transcoder.transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE).map_err(unreadable)?;
        let image = RgbaImage::from_raw(width, height, texels).ok_or("its texels do not match its size")?;
        return Ok(image.into());
    }
    let mut reader = reader(Cursor::new(file))?;
    reader.limits(limits([width, height]));
    reader.decode().map_err(|error| if is_cut_off(file) { CUT_OFF.to_owned() } else { error.to_string() })
}

/// Reads a file to its end, and gives its size. A PNG takes the memory of one row.
pub(crate) fn check(file: &[u8]) -> Result<[u32; 2], String> {
    if is_cut_off(file) {
        return Err(CUT_OFF.to_owned());
    }
    let size = size(Cursor::new(file))?;
    if Format::of(file) != Some(Format::Png) {
        return decode(file).map(|_| size);
    }
    let mut rows = png::Decoder::new(Cursor::new(file)).read_info().map_err(|error| error.to_string())?;
    while rows.next_row().map_err(|error| error.to_string())?.is_some() {}
    Ok(size)
}

/// As an 8-bit PNG with opacity.
pub fn write_png(image: DynamicImage, file: impl std::io::Write) -> Result<(), png::EncodingError> {
    let mut encoder = png::Encoder::new(file, image.width(), image.height());
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&image.into_rgba8())?;
    writer.finish()
}

/// The light that a value on the sRGB curve stands for. Both go from 0 to 1.
pub fn srgb_to_linear(value: f64) -> f64 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}
