//! glTF in and out of a level, with no I/O: the caller reads and writes the files.
//!
//! [`import`] turns a file into a level and its blobs, and [`export`] does the reverse. What Setdress
//! does not interpret, such as an unknown extension, is carried in the level and written out again.
//! Whatever cannot be kept is listed as a warning.
//!
//! Merging a file into a level is the work of [`setdress_import`]. This crate only tells it what a
//! trip through glTF, and through Blender's exporter, does to objects that nobody has touched.
//!
//! ```
//! use setdress_gltf::{ExportOptions, export, import};
//! use setdress_import::no_files;
//!
//! let file = br#"{"asset": {"version": "2.0"}, "nodes": [{"name": "Spawn", "extras": {"team": 2}}]}"#;
//! let imported = import(file, &no_files)?;
//! let exported = export(&imported.level, &imported.blobs, &ExportOptions::default())?;
//! assert_eq!(import(&exported.file.to_vec()?, &no_files)?.level, imported.level);
//! # Ok::<(), setdress_import::Error>(())
//! ```

mod carried;
mod export;
mod fields;
mod file;
mod flatten;
mod import;
mod physics;
mod rewrite;
mod round_trip;
mod shapes;
mod specular_glossiness;

pub use export::{Container, ExportOptions, export};
pub use import::import;
use setdress_import::{Format, Writer, invalid};
use setdress_model::field;

pub const GLB_WRITER: Writer = Writer {
    companions: None,
    write: |level, blobs, _, stamp| export(level, blobs, &ExportOptions { container: Container::Glb, stamp }),
};

pub const GLB: Format = Format {
    name: "glTF",
    extension: "glb",
    read: |_, file, resolver| import(file, resolver),
    writer: Some(GLB_WRITER),
    can_hold: fields::is_expressed,
    round_trip: round_trip::of,
    image_name: |texture| Some(texture.get(&field::GLTF)?.get("image")?.get("name")?.as_str()?.to_owned()),
};

pub const GLTF: Format = Format {
    extension: "gltf",
    writer: Some(Writer {
        companions: Some("FILE.bin and FILE.images/"),
        write: |level, blobs, path, stamp| {
            let stem = path.file_stem().and_then(|stem| stem.to_str());
            let stem = stem.ok_or_else(|| invalid!("a .gltf needs a name in UTF-8"))?.to_owned();
            export(level, blobs, &ExportOptions { container: Container::Gltf { stem }, stamp })
        },
    }),
    ..GLB
};
