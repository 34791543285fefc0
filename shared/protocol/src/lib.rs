//! A Setdress level as a yrs document, and the messages that carry it. Nothing here does I/O.
//!
//! A Yjs update cannot be turned down without leaving its sender behind for good. So the server takes every
//! well-formed update, rules on the writes in it, and writes the level's own value over any that it holds.
//!
//! - [`Document`] reads and writes a level in the one root map.
//! - [`Update`] is the strict check that runs before yrs sees any bytes.
//! - [`Authority`] is the server's document: it turns updates into writes, and rulings into corrections.
//! - [`Frame`] is the Yjs sync and awareness protocol, and [`api`] is all that Setdress adds.

pub mod api;
mod authority;
mod clients;
mod document;
mod frame;
mod key;
mod lib0;
mod update;

pub use authority::{
    Authority, Catchup, DocumentGrowth, LateWrites, Log, PendingUpdate, Rejection, Snapshot, UpdateGrowth,
};
pub use clients::REPLICA_CLIENTS;
pub use document::Document;
pub use frame::{AwarenessEntry, Frame};
use key::Key;
pub use lib0::Malformed;
pub use update::{Clocks, Update};

/// The name of the document's one root map.
pub const ROOT: &str = "level";
