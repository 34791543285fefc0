//! The SQLite database: one writer, and as many readers as are needed.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::{Error, Result, files};

pub(crate) const FILE: &str = "setdress.sqlite";
/// The version of the data folder as a whole.
const FORMAT: u32 = 1;
const IDLE_READERS: usize = 4;

const TABLES: &str = "
    CREATE TABLE levels (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE,
        fork_level TEXT, fork_revision INTEGER,
        -- The journal's rows up to here belong to earlier documents.
        epoch_start INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE TABLE journal (
        level INTEGER NOT NULL, revision INTEGER NOT NULL, sequence INTEGER NOT NULL,
        revisions BLOB NOT NULL, document BLOB NOT NULL
    ) STRICT;
    CREATE UNIQUE INDEX journal_order ON journal (level, revision, sequence);
    CREATE TABLE level_blobs (level TEXT NOT NULL, hash BLOB NOT NULL, PRIMARY KEY (level, hash)) STRICT, WITHOUT ROWID;
    CREATE TABLE records (
        level INTEGER NOT NULL, space TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (level, space, key)
    ) STRICT;
    CREATE TABLE tokens (
        id INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB NOT NULL UNIQUE, granted TEXT NOT NULL, created INTEGER NOT NULL
    ) STRICT;
";

pub(crate) struct Database {
    path: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    // With a write-ahead log, only FULL syncs each commit.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA journal_size_limit = 67108864;",
    )?;
    Ok(connection)
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        // SQLite would take a truncated file for a new database, and the levels for never having been.
        let emptied = std::fs::metadata(&path).map_or(true, |file| file.len() == 0);
        if emptied && ["blobs", "checkpoints"].iter().any(|name| folder.join(name).exists()) {
            return Err(Error::Damaged(format!("{} is missing or empty; restore a backup", path.display())));
        }
        let database = Self { writer: connect(&path)?.into(), path, readers: Mutex::default() };
        match database.read(|it| Ok(it.query_row("PRAGMA user_version", [], |row| row.get(0))?))? {
            0 => {
                database.write(|it| {
                    Ok(it.execute_batch(&format!("{TABLES} PRAGMA user_version = {FORMAT};"))?)
                })?;
                files::sync_folder(folder)?;
            }
            FORMAT => {}
            newer => return Err(Error::Newer(newer)),
        }
        Ok(database)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = query(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        result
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

/// A count as SQLite holds it.
pub(crate) fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Reads a column that [`signed`] wrote.
pub(crate) fn count(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(column)?.max(0).unsigned_abs())
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::Damaged(format!("{what}: {error}")))
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a record has a JSON form")
}
