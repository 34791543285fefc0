//! A replica's records in one SQLite file, which survives a crash at any moment.

use std::path::Path;

use rusqlite::{Connection, ErrorCode};
use setdress_model::shown_path;

use super::ReplicaRecord;
use crate::{Error, Result};

const FILE: &str = "replica.sqlite";
/// Format 2 adds records to format 1.
const FORMAT: u32 = 2;
/// The file is rewritten once it has grown by this, and to twice its size.
const LEAST_GROWTH_BYTES: usize = 4 << 20;

pub(super) struct Disk {
    connection: Connection,
    /// The size of the first record, and of those after it.
    base: usize,
    growth: usize,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::Disk("another session is using its folder".to_owned()),
            _ => Self::Disk(error.to_string()),
        }
    }
}

fn encode(record: &ReplicaRecord) -> Vec<u8> {
    rmp_serde::to_vec(record).expect("a record has a MessagePack form")
}

impl Disk {
    /// Opens the file for this process alone, and calls `each` with its records.
    pub fn open(folder: &Path, mut each: impl FnMut(ReplicaRecord) -> Result<()>) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .map_err(|error| Error::Disk(format!("{}: {error}", shown_path(folder))))?;
        let connection = Connection::open(folder.join(FILE))?;
        connection.busy_timeout(std::time::Duration::ZERO)?;
        connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA fullfsync = ON;",
        )?;
        let format: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
        if format > FORMAT {
            return Err(Error::Disk(format!(
                "it is in format {format}, which is newer than this version of Setdress reads"
            )));
        }
        connection.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS records (record BLOB NOT NULL); PRAGMA user_version = {FORMAT};"
        ))?;
        let mut sizes = Vec::new();
        for bytes in connection
            .prepare("SELECT record FROM records ORDER BY rowid")?
            .query_map([], |row| row.get::<_, Vec<u8>>(0))?
        {
            let bytes = bytes?;
            sizes.push(bytes.len());
            each(
                rmp_serde::from_slice(&bytes)
                    .map_err(|error| Error::Disk(format!("a record is damaged: {error}")))?,
            )?;
        }
        Ok(Self { connection, base: sizes.first().copied().unwrap_or(0), growth: sizes.iter().skip(1).sum() })
    }

    /// Says whether it is time to [replace](Self::replace) the records.
    ///
    /// Only a `durable` record is sure to outlast a power cut: the server has the rest.
    pub fn append(&mut self, record: &ReplicaRecord, durable: bool) -> Result<bool> {
        let bytes = encode(record);
        self.connection.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
        self.connection.prepare_cached("INSERT INTO records VALUES (?)")?.execute([&bytes])?;
        self.growth += bytes.len();
        Ok(self.growth > LEAST_GROWTH_BYTES.max(self.base))
    }

    pub fn replace(&mut self, whole: &ReplicaRecord) -> Result<()> {
        let bytes = encode(whole);
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        let transaction = self.connection.transaction()?;
        transaction.execute("DELETE FROM records", [])?;
        transaction.execute("INSERT INTO records VALUES (?)", [&bytes])?;
        transaction.commit()?;
        (self.base, self.growth) = (bytes.len(), 0);
        Ok(())
    }
}
