//! The one table of file formats, for the command line and the server. A new format adds its line here.
//!
//! Level JSON is not in it: that is the level itself, and needs no converting or matching.

use std::{collections::HashMap, path::Path};

use setdress_import::{Format, Imported, Writer};
use setdress_model::{BlobHash, Kind, field};

static FORMATS: &[&Format] = &[&setdress_gltf::GLB, &setdress_gltf::GLTF, &FBX, &OBJ];

/// A level leaves as glTF, so that is also what an FBX or OBJ file that comes back is compared with.
const FBX: Format = Format {
    name: "FBX",
    extension: "fbx",
    read: setdress_fbx::read_fbx,
    writer: None,
    can_hold: setdress_fbx::fbx_can_hold,
    round_trip: setdress_gltf::GLB.round_trip,
    image_name: |texture| Some(texture.name().to_owned()),
};

const OBJ: Format = Format {
    name: "OBJ",
    extension: "obj",
    read: setdress_fbx::read_obj,
    can_hold: setdress_fbx::obj_can_hold,
    ..FBX
};

static IMAGES: &[&str] = &["png", "jpg", "jpeg", "webp", "ktx2", "tga", "tif", "tiff", "bmp", "exr", "hdr"];

/// What the server exports with.
pub static DEFAULT_WRITER: &Writer = &setdress_gltf::GLB_WRITER;

/// The formats that can be written, in words. Those that `describe` says the same of are listed once.
pub fn list_written(describe: fn(&Format, &Writer) -> String) -> String {
    let described = FORMATS.iter().filter_map(|format| Some(describe(format, format.writer.as_ref()?)));
    let mut descriptions: Vec<_> = described.collect();
    descriptions.dedup();
    descriptions.join(", ")
}

/// Those of the formats that can be read, such as `.glb, .gltf`.
pub fn extensions() -> String {
    FORMATS.iter().map(|format| format!(".{}", format.extension)).collect::<Vec<_>>().join(", ")
}

pub fn image_extensions() -> String {
    format!(".{}", IMAGES.join(", ."))
}

/// The format that a file's extension names, in any case.
pub fn by_extension(file: impl AsRef<Path>) -> Option<&'static Format> {
    let extension = file.as_ref().extension()?;
    FORMATS.iter().copied().find(|format| extension.eq_ignore_ascii_case(format.extension))
}

/// A file of no known extension is read as glTF.
pub fn for_reading(file: impl AsRef<Path>) -> &'static Format {
    by_extension(file).unwrap_or(&setdress_gltf::GLB)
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
