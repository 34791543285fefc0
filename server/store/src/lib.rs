//! All that a Setdress server keeps: one SQLite database and a folder of blobs.
//!
//! ```text
//! setdress.sqlite   levels, journals, tokens, and records such as tags and comments
//! blobs/            geometry and images, named by hash
//! checkpoints/      a cache that makes levels quick to open; the journal can rebuild all of it
//! owner.token
//! ```
//!
//! Every call blocks. What a call has written is on disk when it returns.

mod backup;
mod blobs;
mod checkpoints;
mod database;
mod files;
mod journal;
mod levels;
mod records;
mod revision;
mod seal;
mod tokens;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

pub use backup::{backup, restore};
pub use checkpoints::{Checkpoint, Series};
pub use journal::{Batch, Position};
pub use levels::LevelRecord;
pub use revision::{Action, Revision, Revisions, Stacks};
pub use tokens::{OWNER_TOKEN_FILE, new_token};

use database::Database;
use setdress_protocol::api::{Code, Problem};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another server is using the data folder {}", .0.display())]
    InUse(PathBuf),
    #[error("{} holds no Setdress data", .0.display())]
    NoData(PathBuf),
    #[error("{} is not empty; choose a new folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("the data is in format {0}, which is newer than this version of Setdress reads")]
    Newer(u32),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the database failed: {0}")]
    Database(#[from] rusqlite::Error),
    /// A commit that other levels' edits were part of too.
    #[error("{0}")]
    Commit(std::sync::Arc<Error>),
    #[error("stored data is damaged: {0}")]
    Damaged(String),
    #[error("{0} exists already")]
    Exists(String),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Exists(_)) { Code::Conflict } else { Code::Unavailable }.because(error)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Store {
    folder: PathBuf,
    database: Database,
    commits: journal::Commits,
    /// Held for as long as the store is open, and freed by the system if the process dies.
    _lock: Option<File>,
}

impl Store {
    /// Opens a data folder, or makes one, for this process alone.
    pub fn open(folder: &Path) -> Result<Self> {
        files::make_private_folder(folder)?;
        let path = folder.join("lock");
        let lock = File::create(&path).map_err(files::at(&path))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::InUse(folder.to_owned())),
            Err(TryLockError::Error(error)) => return Err(files::at(&path)(error)),
            Ok(()) => {}
        }
        // Files that a crash left half written.
        let scratch = folder.join(files::SCRATCH);
        files::unless_missing(fs::remove_dir_all(&scratch)).map_err(files::at(&scratch))?;
        Ok(Self {
            database: Database::open(folder)?,
            folder: folder.to_owned(),
            commits: Default::default(),
            _lock: Some(lock),
        })
    }

    /// Opens an existing data folder beside the server that may be using it, to read or to add a token.
    pub fn open_beside(folder: &Path) -> Result<Self> {
        if !folder.join(database::FILE).is_file() {
            return Err(Error::NoData(folder.to_owned()));
        }
        Ok(Self {
            database: Database::open(folder)?,
            folder: folder.to_owned(),
            commits: Default::default(),
            _lock: None,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}
