//! glTF in and out of a level, with no I/O: the caller reads and writes the files.
//!
//! [`import`] turns a file into a level and its blobs, and [`export`] does the reverse. Both list
//! whatever they cannot keep as [`Warning`]s.
//!
//! ```
//! use setdress_gltf::{ExportOptions, export, import, no_files};
//!
//! let file = br#"{"asset": {"version": "2.0"}, "nodes": [{"name": "Spawn", "extras": {"team": 2}}]}"#;
//! let imported = import(file, &no_files)?;
//! let exported = export(&imported.level, &imported.blobs, &ExportOptions::default())?;
//! assert_eq!(import(&exported.file, &no_files)?.level, imported.level);
//! # Ok::<(), setdress_gltf::Error>(())
//! ```

mod blobs;
mod carried;
mod error;
mod export;
mod file;
mod import;
mod merge;
mod names;
mod portable;
mod specular_glossiness;
mod warning;

pub use blobs::{BlobSource, Blobs};
pub use error::{Error, Problem};
pub use export::{Container, ExportOptions, Exported, export};
pub use file::uri::{Resolver, no_files};
pub use import::{Imported, import};
pub use merge::{Merge, Origin, Placement, Plan, copy_assets, merge_verbatim};
pub use names::Base;
pub use warning::{Loss, Warning};
