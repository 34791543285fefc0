//! The glTF file format, with no knowledge of levels.

pub mod accessor;
pub mod buffers;
pub mod container;
pub mod document;
mod draco;
pub mod image;
mod meshopt;
pub mod primitive;
pub mod uri;
pub mod writer;
