//! What a blob holds, and which fields may name it.

use std::{
    io::{self, BufRead},
    mem::discriminant,
};

use serde::{Deserialize, Serialize};
use setdress_geometry::{Array, Curves, Geometry, POSITION};
use setdress_model::{Field, field, schema::world::MAX_SAMPLES};

use crate::{
    Payload,
    image::{self, Format},
};

/// What decoding one texel of a JPEG, WebP or KTX2 image takes at most.
const TEXEL_BYTES: u64 = 10;
/// The same for an EXR or HDR image, with the eight-bit copy that is made of it.
pub const HDR_TEXEL_BYTES: u64 = 20;

/// It is stored beside each blob.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// With its width and height.
    Image([u32; 2]),
    /// The same for EXR and HDR.
    HdrImage([u32; 2]),
    Geometry,
    Array,
    Curves,
    /// It starts as one of those or has no content, and this is what is wrong with it.
    Unreadable(String),
    Other,
}

pub const LFS_POINTER: &str = "the file is a Git LFS pointer; fetch its content with `git lfs pull`";

pub fn is_lfs_pointer(head: &[u8]) -> bool {
    head.starts_with(b"version https://git-lfs.")
}

/// Why a file that starts like this has no content of any format.
pub fn missing_content(head: &[u8]) -> Option<&'static str> {
    if head.is_empty() { Some("the file is empty") } else { is_lfs_pointer(head).then_some(LFS_POINTER) }
}

fn is_numbers(head: &[u8]) -> bool {
    matches!(head.first_chunk(), Some(b"SDGE" | b"SDAR" | b"SDCV"))
}

impl Form {
    /// About how many bytes of memory [`Self::of`] takes.
    pub fn cost(blob: &Payload) -> io::Result<u64> {
        let mut reader = blob.reader();
        let head = reader.fill_buf()?;
        Ok(match Format::of(head) {
            None if is_numbers(head) => 3 * blob.size(),
            None => 0,
            Some(Format::Png) => blob.size(),
            Some(format) => {
                let texel_bytes = if format.is_hdr() { HDR_TEXEL_BYTES } else { TEXEL_BYTES };
                let [width, height] = image::size(reader).unwrap_or_default();
                blob.size() + u64::from(width * height) * texel_bytes
            }
        })
    }

    pub fn of(blob: &Payload) -> io::Result<Self> {
        let mut reader = blob.reader();
        let head = reader.fill_buf()?;
        if let Some(why) = missing_content(head) {
            return Ok(Self::Unreadable(why.to_owned()));
        }
        if Format::of(head).is_none() && !is_numbers(head) {
            return Ok(Self::Other);
        }
        let bytes = blob.in_memory().map_or_else(|| blob.to_vec().map(Into::into), Ok)?;
        let text = |error: setdress_geometry::Error| error.to_string();
        let form = match bytes.first_chunk() {
            Some(b"SDGE") => Geometry::decode(&bytes).map_err(text).and_then(|geometry| {
                let is_finite = geometry.attributes.get(POSITION).is_none_or(Array::is_finite);
                is_finite
                    .then_some(Self::Geometry)
                    .ok_or("a vertex position is not a finite number".to_owned())
            }),
            Some(b"SDAR") => Array::decode(&bytes).map(|_| Self::Array).map_err(text),
            Some(b"SDCV") => Curves::decode(&bytes).map(|_| Self::Curves).map_err(text),
            _ if Format::of(&bytes).is_some_and(Format::is_hdr) => image::check(&bytes).map(Self::HdrImage),
            _ => image::check(&bytes).map(Self::Image),
        };
        Ok(form.unwrap_or_else(Self::Unreadable))
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Image(_) => "a PNG, JPEG, WebP or KTX2 image",
            Self::HdrImage(_) => "an EXR or HDR image",
            Self::Geometry => "geometry",
            Self::Array => "an array",
            Self::Curves => "animation curves",
            Self::Unreadable(_) | Self::Other => "of no known form",
        }
    }

    fn wanted_by(field: &Field) -> Option<Self> {
        Some(match field.whole() {
            field::IMAGE | field::HEIGHTMAP => Self::Image([0; 2]),
            field::GEOMETRY => Self::Geometry,
            field::INVERSE_BIND_MATRICES => Self::Array,
            field::CURVES => Self::Curves,
            _ => return None,
        })
    }

    /// Whether the field takes only blobs of one form.
    pub fn is_needed_by(field: &Field) -> bool {
        Self::wanted_by(field).is_some()
    }

    /// Says why `field` cannot name a blob of this form, in words that follow "the blob".
    pub fn check(&self, field: &Field) -> Result<(), String> {
        let Some(wanted) = Self::wanted_by(field) else { return Ok(()) };
        match self {
            Self::Unreadable(why) => Err(format!("cannot be read: {why}")),
            Self::Image([width, height])
                if *field == field::HEIGHTMAP && i64::from(*width.max(height)) > MAX_SAMPLES =>
            {
                Err(format!("is {width}x{height}, and a heightmap has at most {MAX_SAMPLES} to a side"))
            }
            Self::HdrImage(_) if *field == field::IMAGE => Ok(()),
            _ if discriminant(self) == discriminant(&wanted) => Ok(()),
            _ => Err(format!("is not {}: it is {}", wanted.name(), self.name())),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use ::image::{ImageFormat, Rgb, RgbImage};

    use super::*;
    use crate::placeholder;

    fn form(bytes: &[u8]) -> Form {
        Form::of(&bytes.to_vec().into()).unwrap()
    }

    #[test]
    fn an_image_of_any_format_is_whole_and_cut_off_anywhere_it_is_not() {
        let picture = RgbImage::from_fn(40, 30, |x, y| Rgb([(x * y) as u8, x as u8, 7]));
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
            let mut file = Cursor::new(Vec::new());
            picture.write_to(&mut file, format).unwrap();
            let file = file.into_inner();
            assert_eq!(form(&file), Form::Image([40, 30]));
            assert_eq!(form(&[&file[..], b"a camera's trailer"].concat()), Form::Image([40, 30]));
            for length in 0..file.len() - 4 {
                assert!(form(&file[..length]).check(&field::IMAGE).is_err(), "{format:?} of {length} bytes");
            }
        }
    }

    #[test]
    fn a_field_takes_only_its_own_form() {
        let (image, geometry) =
            (form(&placeholder::image()), form(&placeholder::geometry().encode().unwrap()));
        assert_eq!((image.check(&field::HEIGHTMAP), geometry.check(&field::GEOMETRY)), (Ok(()), Ok(())));
        assert!(image.check(&field::GEOMETRY).unwrap_err().starts_with("is not geometry"));
        assert!(geometry.check(&field::CURVES).unwrap_err().ends_with("it is geometry"));
        assert!(form(b"\0\0\0\x1cftypavif").check(&field::IMAGE).unwrap_err().contains("AVIF"));
        assert_eq!(form(b"anything").check(&field::GLTF_BLOBS.entry("a")), Ok(()));
    }
}
