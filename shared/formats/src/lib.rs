//! The one table of file formats, for the command line and the server. A new format adds its line here.
//!
//! Level JSON is not in it: that is the level itself, and needs no converting or matching.

use std::path::Path;

use setdress_import::Format;

pub static FORMATS: &[&Format] = &[&setdress_gltf::GLB, &setdress_gltf::GLTF];

/// What the server exports, and what a file of no known extension is read as.
pub static DEFAULT: &Format = &setdress_gltf::GLB;

/// The format that a file's extension names, in any case.
pub fn by_extension(file: impl AsRef<Path>) -> Option<&'static Format> {
    let extension = file.as_ref().extension()?;
    FORMATS.iter().copied().find(|format| extension.eq_ignore_ascii_case(format.extension))
}

pub fn for_reading(file: impl AsRef<Path>) -> &'static Format {
    by_extension(file).unwrap_or(DEFAULT)
}

/// A file's name without its format's extension.
pub fn stem(name: &str) -> &str {
    FORMATS.iter().find_map(|format| name.strip_suffix(format.extension)?.strip_suffix('.')).unwrap_or(name)
}
