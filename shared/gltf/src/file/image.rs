//! Image formats, told by their first bytes: declared types and file endings are often wrong.

pub struct Format {
    pub mime_type: &'static str,
    pub file_ending: &'static str,
    /// The texture extension that names an image of this format, unless core glTF allows it.
    pub extension: Option<&'static str>,
    signature: (usize, &'static [u8]),
}

const fn format(
    mime_type: &'static str,
    file_ending: &'static str,
    extension: Option<&'static str>,
    signature: (usize, &'static [u8]),
) -> Format {
    Format { mime_type, file_ending, extension, signature }
}

pub const FORMATS: [Format; 6] = [
    format("image/png", "png", None, (0, b"\x89PNG\r\n\x1a\n")),
    format("image/jpeg", "jpg", None, (0, b"\xff\xd8\xff")),
    format("image/webp", "webp", Some("EXT_texture_webp"), (8, b"WEBP")),
    format("image/ktx2", "ktx2", Some("KHR_texture_basisu"), (0, b"\xabKTX 20\xbb\r\n\x1a\n")),
    format("image/avif", "avif", Some("EXT_texture_avif"), (4, b"ftypavi")),
    format("image/vnd-ms.dds", "dds", Some("MSFT_texture_dds"), (0, b"DDS ")),
];

pub fn format_of(image: &[u8]) -> Option<&'static Format> {
    FORMATS.iter().find(|Format { signature: (offset, signature), .. }| {
        image.get(*offset..).is_some_and(|rest| rest.starts_with(signature))
    })
}
