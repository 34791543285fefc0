//! FBX and OBJ files as levels, with no I/O: the caller reads the files.
//!
//! `ufbx` parses both formats into one kind of scene, and brings its units, axes, pivots and inherit modes into
//! glTF's terms. This crate turns that scene into the objects that the same model would give as glTF, so that
//! [`setdress_import`] merges it in the same way.
//!
//! ```
//! use setdress_import::no_files;
//! use setdress_model::Kind;
//!
//! let file = b"o Sail\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";
//! let imported = setdress_fbx::read_obj("sail.obj", file, &no_files)?;
//! assert_eq!(imported.level.of_kind(Kind::Node)[0].1.name(), "Sail");
//! # Ok::<(), setdress_import::Error>(())
//! ```

mod animations;
mod fields;
mod geometry;
mod images;
mod importer;
mod lights_cameras;
mod load;
mod materials;
mod math;
mod meshes;
mod nodes;
mod packing;
mod properties;
mod rig;
mod textures;

pub use fields::{fbx_can_hold, obj_can_hold};
use setdress_import::search::Search;
use setdress_import::{Budget, Imported, Resolver, Result, Warnings};

use crate::importer::Importer;

/// Reads binary or ASCII FBX. Its textures are also looked for in a `.fbm` folder that is named as the file is.
pub fn read_fbx(name: &str, file: &[u8], resolver: Resolver) -> Result<Imported> {
    let budget = Budget::for_input(file.len());
    let scene = load::fbx(file, &budget)?;
    Importer::new(&scene, Search::new(name, resolver), budget, Warnings::default()).run()
}

/// Reads an OBJ with the material libraries that it names, or else the one that is named as the file is.
pub fn read_obj(name: &str, file: &[u8], resolver: Resolver) -> Result<Imported> {
    let budget = Budget::for_input(file.len());
    let (mut search, mut warnings) = (Search::new(name, resolver), Warnings::default());
    let scene = load::obj(file, &mut search, &budget, &mut warnings)?;
    Importer::new(&scene, search, budget, warnings).run()
}
