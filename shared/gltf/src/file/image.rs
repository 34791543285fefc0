//! What glTF calls each image format.

use setdress_blob::image;

pub struct ImageType {
    of: image::Format,
    pub mime_type: &'static str,
    pub file_ending: &'static str,
    /// The texture extension that names an image of this format, unless core glTF allows it.
    pub extension: Option<&'static str>,
}

const fn format(
    of: image::Format,
    mime_type: &'static str,
    file_ending: &'static str,
    extension: Option<&'static str>,
) -> ImageType {
    ImageType { of, mime_type, file_ending, extension }
}

pub const FORMATS: [ImageType; 6] = [
    format(image::Format::Png, "image/png", "png", None),
    format(image::Format::Jpeg, "image/jpeg", "jpg", None),
    format(image::Format::Webp, "image/webp", "webp", Some("EXT_texture_webp")),
    format(image::Format::Ktx2, "image/ktx2", "ktx2", Some("KHR_texture_basisu")),
    format(image::Format::Avif, "image/avif", "avif", Some("EXT_texture_avif")),
    format(image::Format::Dds, "image/vnd-ms.dds", "dds", Some("MSFT_texture_dds")),
];

pub fn format_of(file: &[u8]) -> Option<&'static ImageType> {
    let found = image::Format::of(file)?;
    FORMATS.iter().find(|format| format.of == found)
}
