//! All that a Setdress server keeps. By default that is one SQLite database and a folder of blobs:
//!
//! ```text
//! setdress.sqlite   levels, journals, tokens, and records such as tags and comments
//! blobs/            geometry and images, named by hash
//! checkpoints/      a cache that makes levels quick to open; the journal can rebuild all of it
//! cooked/           a cache that workers share
//! plugins/          a cache of the files of plugins, which are kept as blobs
//! scratch/          files that are being written, uploaded or sent
//! owner.token
//! install.key
//! ```
//!
//! With [`Urls`], PostgreSQL holds the database and the checkpoints, and a bucket the blobs and what is
//! cooked. Servers that share them take turns at each level through leases.
//!
//! Every call blocks. What a call has written is on disk when it returns.

mod activity;
mod audit;
mod backup;
mod blobs;
mod checkpoints;
mod collection;
mod cooked;
mod database;
mod erasure;
mod files;
mod inbox;
mod journal;
mod leases;
mod levels;
mod libraries;
mod lifecycle;
mod migration;
mod objects;
mod opening;
mod plugins;
mod records;
mod revision;
mod runtime;
mod seal;
mod summaries;
pub mod tls;
mod tokens;
mod webhooks;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

pub use activity::{Announcement, Recipient};
pub use backup::copy;
pub use checkpoints::{Checkpoint, Series};
pub use collection::Collected;
pub use database::FORMAT;
pub use erasure::{COOK_CACHE, Erasure, UnfinishedPurge};
pub use files::SCRATCH;
pub use inbox::OutstandingItems;
pub use journal::{Batch, Position};
pub use leases::{Member, Renewal};
pub use levels::LevelRecord;
pub use libraries::{Follower, LibraryLink};
pub use lifecycle::ChangedLevel;
pub use migration::{Moved, migrate};
pub use opening::Urls;
pub use records::{APPROVALS, TAGS};
pub use revision::{Action, Credit, Notified, Revision, Revisions, Stacks};
pub use runtime::blocking;
pub use tokens::{INSTALL_KEY_FILE, OWNER_TOKEN_FILE, new_token};
pub use webhooks::{Attempt, NewEdits, new_delivery};

use database::Database;
use setdress_model::shown_path;
use setdress_protocol::api::{Code, Fault, Problem};

/// Each message has its cause in it. None has a `source`, which would be printed again.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another server is using the data folder {}", shown_path(.0))]
    InUse(PathBuf),
    #[error("{} holds no Setdress data", shown_path(.0))]
    NoData(PathBuf),
    #[error("{} is not empty; choose a new folder", shown_path(.0))]
    NotEmpty(PathBuf),
    #[error("the data is in format {0}, which is newer than this version of Setdress reads")]
    Newer(u32),
    #[error("{}: {cause}", shown_path(path))]
    File { path: PathBuf, cause: io::Error },
    #[error("a temporary file failed: {0}")]
    Temporary(io::Error),
    #[error("the database failed: {0}")]
    Database(rusqlite::Error),
    #[error("PostgreSQL failed: {0}")]
    Postgres(String),
    #[error("the S3 store failed: {0}")]
    Bucket(String),
    #[error("another server has taken over the level {0}")]
    LeaseLost(String),
    #[error("the level {0} has just had its name, state or history changed; try again")]
    Changed(String),
    #[error("that is the last owner's token that lasts; make another owner first")]
    LastOwner,
    #[error("{0}")]
    Invalid(String),
    /// A commit that other levels' edits were part of too.
    #[error("{0}")]
    Commit(std::sync::Arc<Error>),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    #[error("{0} exists already")]
    Exists(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Temporary(error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase) => {
                Self::Damaged(format!("{} is cut off or corrupt ({error})", database::FILE))
            }
            _ => Self::Database(error),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Exists(_) | Error::LastOwner => Code::Conflict,
            Error::Invalid(_) => Code::Invalid,
            _ => Code::Unavailable,
        };
        code.because(&error).with_fault(error.fault())
    }
}

impl Error {
    fn fault(&self) -> Option<Fault> {
        match self {
            Self::Changed(_) => Some(Fault::LevelChanged),
            Self::Commit(error) => error.fault(),
            _ => None,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Store {
    folder: PathBuf,
    database: Database,
    objects: objects::Objects,
    commits: journal::Commits,
    /// Held for as long as the store is open, and freed by the system if the process dies.
    _lock: Option<File>,
}

impl Store {
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
