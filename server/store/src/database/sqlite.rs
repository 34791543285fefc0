//! The SQLite database: one writer, and as many readers as are needed.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::FORMAT;
use crate::{Error, Result, files};

pub(crate) const FILE: &str = "setdress.sqlite";
const TABLES: &str = include_str!("sqlite.sql");
const IDLE_READERS: usize = 4;

pub(crate) struct Sqlite {
    path: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    // With a write-ahead log, only FULL syncs each commit.
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        // SQLite would take a truncated file for a new database, and the levels for never having been.
        let emptied = std::fs::metadata(&path).map_or(true, |file| file.len() == 0);
        if emptied
            && ["blobs", "checkpoints", crate::OWNER_TOKEN_FILE].iter().any(|name| folder.join(name).exists())
        {
            return Err(Error::Damaged(format!("{} is missing or empty; restore a backup", path.display())));
        }
        if emptied {
            // SQLite would make it readable by all, and gives its other files the same mode.
            files::write(folder, Path::new(FILE), &[])?;
        }
        let database = Self { writer: connect(&path)?.into(), path, readers: Mutex::default() };
        match database.format()? {
            0 => {
                database.write(|it| {
                    Ok(it.execute_batch(&format!("{TABLES} PRAGMA user_version = {FORMAT};"))?)
                })?;
                files::sync_folder(folder)?;
            }
            1..=FORMAT => {}
            newer => return Err(Error::Newer(newer)),
        }
        Ok(database)
    }

    pub fn format(&self) -> Result<u32> {
        self.read(|it| Ok(it.query_row("PRAGMA user_version", [], |row| row.get(0))?))
    }

    /// A server keeps a write-ahead log. A backup has none, so that it can be read from read-only media.
    pub fn keep_log(&self, keep: bool) -> Result<()> {
        // Only the last connection can end the log.
        self.readers.lock().clear();
        Ok(self.writer.lock().pragma_update(None, "journal_mode", if keep { "WAL" } else { "DELETE" })?)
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
