//! The SQLite database: one writer, and as many readers as are needed.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::{
    Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior,
    backup::{Backup, StepResult},
    config::DbConfig,
    ffi,
};
use setdress_model::shown_path;
use tempfile::TempDir;

use super::{ADDITIONS, FORMAT};
use crate::{Error, Result, files};

pub(crate) const FILE: &str = "setdress.sqlite";
const TABLES: &str = include_str!("sqlite.sql");
const IDLE_READERS: usize = 4;

pub(crate) struct Sqlite {
    path: PathBuf,
    /// Whether the index of the log is in memory, which shuts other processes out.
    is_exclusive: bool,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
    /// Where the database is, if it is a copy.
    _copy: Option<TempDir>,
}

fn connect(path: &Path, is_exclusive: bool) -> Result<Connection> {
    let connection = if is_exclusive {
        Connection::open_with_flags_and_vfs(path, OpenFlags::default(), "unix-excl")?
    } else {
        Connection::open(path)?
    };
    connection.busy_timeout(Duration::from_secs(30))?;
    // With a write-ahead log, only FULL syncs each commit.
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    // Otherwise a query with a range is planned anew for each of its values, which costs more than running it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

fn upgrade() -> String {
    let additions = ADDITIONS.replace("SERIAL", "INTEGER PRIMARY KEY AUTOINCREMENT");
    format!("{additions} PRAGMA user_version = {FORMAT};")
}

/// Even reading needs the index of the log, which is a file that goes when the last connection closes.
fn lacks_room_for_index(error: &rusqlite::Error) -> bool {
    let codes = [ffi::SQLITE_IOERR_SHMOPEN, ffi::SQLITE_IOERR_SHMSIZE];
    error.sqlite_error().is_some_and(|error| codes.contains(&error.extended_code.get()))
}

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        // SQLite would take a truncated file for a new database, and the levels for never having been.
        let emptied = std::fs::metadata(&path).map_or(true, |file| file.len() == 0);
        if emptied
            && ["blobs", "checkpoints", crate::OWNER_TOKEN_FILE].iter().any(|name| folder.join(name).exists())
        {
            return Err(Error::Damaged(format!(
                "{} is missing or empty; restore a backup",
                shown_path(&path)
            )));
        }
        if emptied {
            // SQLite would make it readable by all, and gives its other files the same mode.
            files::write(folder, Path::new(FILE), std::io::empty())?;
        }
        let (writer, is_exclusive) = match connect(&path, false) {
            Err(Error::Database(error)) if cfg!(unix) && lacks_room_for_index(&error) => {
                tracing::warn!(
                    "the disk is full; stop this server to back it up, and restart it once there is room"
                );
                (connect(&path, true)?, true)
            }
            writer => (writer?, false),
        };
        let database =
            Self { writer: writer.into(), path, is_exclusive, readers: Mutex::default(), _copy: None };
        match database.format()? {
            0 => {
                database.write(|it| Ok(it.execute_batch(&format!("{TABLES} {}", upgrade()))?))?;
                files::sync_folder(folder)?;
            }
            1..=FORMAT => {}
            newer => return Err(Error::Newer(newer)),
        }
        Ok(database)
    }

    /// The same for a folder that may be read-only, and stays as it is. One of an earlier format is read from a copy.
    ///
    /// To read a database with a write-ahead log, SQLite must make an index beside it. If it cannot, and no
    /// server has made one, then no server is running, and a copy is whole.
    pub fn open_existing(folder: &Path) -> Result<Self> {
        match Self::open(folder) {
            Err(Error::Database(error))
                if matches!(error.sqlite_error_code(), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)) => {
            }
            Ok(database) if !database.is_current()? => {
                let copy = TempDir::new()?;
                return Ok(database.copy_to(copy.path())?.kept_in(copy));
            }
            other => return other,
        }
        let copy = TempDir::new()?;
        for name in [FILE.to_owned(), format!("{FILE}-wal")] {
            let path = folder.join(&name);
            if let Some(file) = files::unless_missing(std::fs::File::open(&path)).map_err(files::at(&path))? {
                files::write(copy.path(), Path::new(&name), file)?;
            }
        }
        let database = Self::open(copy.path())?.kept_in(copy);
        database.upgrade().map(|()| database)
    }

    fn kept_in(self, copy: TempDir) -> Self {
        Self { _copy: Some(copy), ..self }
    }

    /// Copies it, as of one moment, into an empty folder, and opens the copy in this format.
    pub fn copy_to(&self, folder: &Path) -> Result<Self> {
        files::write(folder, Path::new(FILE), std::io::empty())?;
        self.read(|source| {
            let mut target = Connection::open(folder.join(FILE))?;
            // In one step, so that it reads one snapshot and a busy server cannot make it start again.
            match Backup::new(source, &mut target)?.step(-1)? {
                StepResult::Done => Ok(()),
                other => Err(Error::Damaged(format!("the database could not be copied: {other:?}"))),
            }
        })?;
        let copy = Self::open(folder)?;
        copy.upgrade().map(|()| copy)
    }

    fn is_current(&self) -> Result<bool> {
        self.read(|it| Ok(it.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'audit'")?.exists([])?))
    }

    pub fn upgrade(&self) -> Result<()> {
        if self.is_current()? { Ok(()) } else { self.write(|it| Ok(it.execute_batch(&upgrade())?)) }
    }

    fn format(&self) -> Result<u32> {
        self.read(|it| Ok(it.query_row("PRAGMA user_version", [], |row| row.get(0))?))
    }

    /// A server keeps a write-ahead log. A backup has none, so that it can be read from read-only media.
    pub fn keep_log(&self, keep: bool) -> Result<()> {
        // Only the last connection can end the log.
        self.readers.lock().clear();
        Ok(self.writer.lock().pragma_update(None, "journal_mode", if keep { "WAL" } else { "DELETE" })?)
    }

    /// Writes the file afresh and empties the log, so that neither keeps what has been overwritten.
    pub fn scrub(&self) -> Result<()> {
        let writer = self.writer.lock();
        writer.execute_batch("VACUUM")?;
        let is_busy: bool = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if is_busy {
            tracing::warn!("a long read keeps purged text in SQLite's log until the server has been stopped");
        }
        Ok(())
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path, self.is_exclusive), Ok)?;
        let result = query(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        result
    }

    pub fn writer(&self) -> MutexGuard<'_, Connection> {
        self.writer.lock()
    }

    /// Makes all of these changes durable, or none.
    pub fn write<T>(&self, changes: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = changes(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}
