//! Blobs as bytes: what one holds, whether it is whole, and what is drawn in the place of one that is not.
//!
//! The server finds a blob's [`Form`] once, as it comes in. An edit can then be checked without reading the blob.
//!
//! Uploads, exports and packs can be larger than a server's memory. They are written to a [`Spool`], which gives
//! a [`Payload`] to read them back from.

mod form;
pub mod image;
mod lost;
pub mod placeholder;
mod spool;

pub use form::{Form, HDR_TEXEL_BYTES, LFS_POINTER, is_lfs_pointer, missing_content};
pub use lost::{LostBlobs, NO_DATA};
pub use spool::{Payload, Spool};
