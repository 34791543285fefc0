//! The one table of file formats, for the command line and the server. A new format adds its line here.
//!
//! Level JSON is not in it: that is the level itself, and needs no converting or matching.

use std::path::Path;

use setdress_import::Format;
use setdress_model::{Object, field};

pub static FORMATS: &[&Format] = &[&setdress_gltf::GLB, &setdress_gltf::GLTF];

pub static IMAGES: &[&str] = &["png", "jpg", "jpeg", "webp", "ktx2"];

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

/// A file's name without its format's extension. Some kits have two, as in `wall.gltf.glb`.
pub fn stem(mut name: &str) -> &str {
    while let Some((stem, _)) = name.rsplit_once('.').filter(|_| by_extension(name).is_some()) {
        name = stem;
    }
    name
}

/// Whether a file's extension is that of an image that can be a texture.
pub fn is_image(file: &Path) -> bool {
    file.extension().is_some_and(|ending| IMAGES.iter().any(|image| ending.eq_ignore_ascii_case(image)))
}

/// What the file that a texture came from calls its image.
pub fn image_name(texture: &Object) -> Option<String> {
    let name = texture.get(&field::GLTF)?.get("image")?.get("name")?.as_str()?.to_owned();
    let stem = name.rsplit_once('.').filter(|_| is_image(name.as_ref())).map_or(&*name, |(stem, _)| stem);
    (!stem.is_empty()).then(|| stem.to_owned())
}
