//! The Rust client for Setdress.
//!
//! A [`Client`] is a server and a token. It gives a [`Remote`] for each level, which asks the server over
//! HTTP and holds nothing: use it for single edits, history, review, blobs and previews.
//!
//! A [`Session`] holds a replica of one level. It checks an edit by the same rules as the server, shows it at
//! once, and puts it in an outbox. The edit leaves the outbox only when the server has it on disk, so the
//! session can work offline and send it again after a crash. If a colleague changed the same field first, the
//! server keeps the write as a conflict, and the replica takes the value that stands.
//!
//! That logic is in [`replica::Replica`], which does no networking, so that a simulation can drive it.
//!
//! ```no_run
//! use setdress_sdk::{Client, model::{Command, Edit, Kind, field}};
//!
//! # async fn example() -> setdress_sdk::Result<()> {
//! let client = Client::new("http://127.0.0.1:7700", "TOKEN")?;
//! let session = client.level("harbour").open().await?;
//! let receipt = session.edit(Edit::new("Add a crate", [Command::add(Kind::Node).set(field::NAME, "Crate")]))?;
//! println!("saved as revision {}", receipt.saved().await?.revision);
//! # Ok(()) }
//! ```

mod activity;
mod client;
mod remote;
pub mod replica;
mod session;

pub use client::Client;
pub use remote::Remote;
pub use replica::Status;
pub use session::{Events, Receipt, Session, SessionEvent};
pub use setdress_model as model;
pub use setdress_protocol::api;

use api::{Code, Fault, Problem};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The server said no, or the replica did in its place. Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("cannot reach the server at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("this needs the server, and the session is offline")]
    Offline,
    #[error("{0}")]
    Address(String),
    #[error("the server's answer makes no sense: {0}")]
    Protocol(String),
    #[error("the offline copy failed: {0}")]
    Disk(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn code(&self) -> Option<Code> {
        if let Self::Refused(problem) = self { Some(problem.code) } else { None }
    }

    /// Whether the server's store has lost the blob that was asked for.
    pub fn is_lost_blob(&self) -> bool {
        matches!(self, Self::Refused(problem) if problem.fault == Some(Fault::LostBlob))
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Offline)
            || matches!(self.code(), Some(Code::Unavailable | Code::TooFast))
    }

    fn protocol(cause: impl std::fmt::Display) -> Self {
        Self::Protocol(cause.to_string())
    }
}
