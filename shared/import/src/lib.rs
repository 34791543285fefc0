//! What every file format shares. This crate knows no format, and does no I/O.
//!
//! A format's crate reads a file into an [`Imported`] scene, which is an ordinary level with its blobs,
//! and writes a level back out. It lists what it cannot keep as [`Warning`]s, and offers all this as a
//! [`Format`].
//!
//! The hard part is the second import of a file, into a level that a team has edited since. [`Merge`]
//! finds the state that the file started from, works out what its author really changed, and gives
//! both to the model's merge. What a format and its exporters do to untouched objects reaches the merge
//! through [`RoundTrip`]. Objects that already have a level's ids need no matching: see
//! [`merge_verbatim`], [`copy_assets`] and [`link_assets`].

mod blobs;
mod budget;
mod copy;
mod draft;
mod error;
mod evidence;
mod format;
mod identity;
mod images;
mod link;
mod merge;
pub mod meshes;
pub mod origin;
pub mod search;
mod shader;
pub mod stamp;
pub mod tolerance;
mod verbatim;
mod warning;

pub use blobs::{BlobSource, Blobs};
pub use budget::Budget;
pub use copy::{PlannedChange, copy_assets, earlier_copy, update_copies};
pub use draft::Draft;
pub use error::{AtPlace, Error, Problem, Result};
pub use evidence::ClaimedExport;
pub use format::{
    AssetVariant, Exported, ExportedLevel, Format, Imported, Quirks, Resolver, RoundTrip, SameTarget,
    Versions, Writer, no_files, path_segments,
};
pub use identity::{Identities, Label};
pub use images::ImageConverter;
pub use link::{LibraryState, UpdateNeeded, Updates, is_stand_in, link_assets, unlink_assets};
pub use merge::{
    ChosenBase, FOLDER_KEY_END, ImageImport, Kit, Merge, Placement, Plan, file_name, imported_files,
    imported_ids, map_record, places_of,
};
pub use shader::{ShaderImport, ShaderMerge};
pub use stamp::Base;
pub use verbatim::merge_verbatim;
pub use warning::{Loss, Warning, Warnings};
