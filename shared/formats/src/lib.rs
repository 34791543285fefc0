//! The one table of file formats, for the command line and the server. A new format adds its line here.
//!
//! Level JSON is not in it: that is the level itself, and needs no converting or matching.

use std::{collections::HashMap, path::Path};

use setdress_import::{Format, Imported};
use setdress_model::{BlobHash, Kind, field};

static FORMATS: &[&Format] = &[&setdress_gltf::GLB, &setdress_gltf::GLTF];

static IMAGES: &[&str] = &["png", "jpg", "jpeg", "webp", "ktx2", "tga", "tif", "tiff", "bmp", "exr", "hdr"];

/// What the server exports, and what a file of no known extension is read as.
pub static DEFAULT: &Format = &setdress_gltf::GLB;

/// All the formats in words, such as `.glb, .gltf`. Those that `describe` says the same of are listed once.
pub fn listed(describe: fn(&Format) -> String) -> String {
    let mut descriptions: Vec<_> = FORMATS.iter().map(|format| describe(format)).collect();
    descriptions.dedup();
    descriptions.join(", ")
}

pub fn extensions() -> String {
    listed(|format| format!(".{}", format.extension))
}

pub fn image_extensions() -> String {
    format!(".{}", IMAGES.join(", ."))
}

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

/// A name for the image of each texture of the model at `path`: that of its own file, as `files` has it, or else what
/// the model calls it, or else the model's.
pub fn image_names(
    path: &Path,
    model: &Imported,
    files: &HashMap<BlobHash, String>,
) -> Vec<(BlobHash, String)> {
    let model_name = path.file_name().unwrap_or_default().to_string_lossy();
    let textures = model.level.of_kind(Kind::Texture);
    let in_model = |texture| {
        let name = (for_reading(path).image_name)(texture)?;
        let stem = name.rsplit_once('.').filter(|_| is_image(name.as_ref())).map_or(&*name, |(stem, _)| stem);
        (!stem.is_empty()).then(|| stem.to_owned())
    };
    let names = textures.iter().enumerate().filter_map(|(index, (_, texture))| {
        let image = texture.get(&field::IMAGE)?.as_blob()?;
        let name = files.get(&image).cloned().or_else(|| in_model(*texture));
        Some((
            image,
            name.unwrap_or_else(|| match textures.len() {
                1 => stem(&model_name).to_owned(),
                _ => format!("{} {}", stem(&model_name), index + 1),
            }),
        ))
    });
    names.collect()
}
