//! Geometry and images, stored once under their hash, and the levels that may name each.

use std::{collections::BTreeSet, io};

use setdress_model::BlobHash;
use setdress_protocol::api::Time;

use crate::{
    Error, Result, Store,
    database::{Parameter, Row, Sql, is_key, require_key, signed},
};

/// No level has this name. A grant to it only keeps a blob from being collected for a while.
pub(crate) const NO_LEVEL: &str = "";

pub(crate) fn name(hash: &BlobHash) -> String {
    format!("blobs/{:.2}/{hash}", hash.to_string())
}

pub(crate) fn hash(row: Row) -> Result<BlobHash> {
    row.bytes(0)?
        .try_into()
        .map(BlobHash)
        .map_err(|_| Error::Damaged("a blob's hash is cut short".to_owned()))
}

pub(crate) fn granted(sql: Sql) -> Result<BTreeSet<BlobHash>> {
    Ok(sql.all("SELECT hash FROM level_blobs WHERE level <> ?1", &[&NO_LEVEL], hash)?.into_iter().collect())
}

/// Runs a statement for each blob, with the level as `?1`, the hash as `?2` and the time as `?3`.
pub(crate) fn for_each(sql: Sql, statement: &str, level: &str, hashes: &[BlobHash], now: Time) -> Result<()> {
    let (hashes, now): (Vec<&[u8]>, _) = (hashes.iter().map(|it| &it.0[..]).collect(), signed(now.0));
    sql.execute_each(statement, hashes.iter().map(|hash| [&level as &dyn Parameter, hash, &now])).map(drop)
}

impl Store {
    /// Stores a blob. No level may name it until it is [granted](Self::grant_blobs).
    pub fn put_blob(&self, bytes: &[u8]) -> Result<BlobHash> {
        let hash = BlobHash::of(bytes);
        // An abandoned copy must not be collected between being found here and being granted.
        let unnamed = "SELECT 1 FROM level_blobs WHERE hash = ?1 AND state <> 'named' LIMIT 1";
        if self.database.read(|it| it.exists(unnamed, &[&&hash.0[..]]))? {
            self.grant_blobs(NO_LEVEL, [hash])?;
        }
        match self.blob(&hash) {
            Ok(_) => {}
            Err(error @ Error::Bucket(_)) => return Err(error),
            // A damaged copy is written again, so a new upload mends it.
            Err(_) => self.objects.put(&name(&hash), bytes)?,
        }
        Ok(hash)
    }

    /// A blob's bytes, checked against its hash.
    pub fn blob(&self, hash: &BlobHash) -> Result<Vec<u8>> {
        match self.objects.get(&name(hash))? {
            Some(bytes) if BlobHash::of(&bytes) == *hash => Ok(bytes),
            Some(_) => Err(Error::Damaged(format!("blob {hash} does not match its hash"))),
            None => Err(Error::Damaged(format!("blob {hash} is missing"))),
        }
    }

    /// Lets the level of this name, which need not exist yet, name these stored blobs. One that no
    /// revision comes to name is [collected](Self::collect) in the end.
    pub fn grant_blobs(&self, level: &str, hashes: impl IntoIterator<Item = BlobHash>) -> Result<()> {
        require_key(level)?;
        let upsert = "INSERT INTO level_blobs VALUES (?1, ?2, 'uploaded', ?3) ON CONFLICT (hash, level)
                      DO UPDATE SET state = 'uploaded', since = ?3 WHERE level_blobs.state <> 'named'";
        let hashes = Vec::from_iter(hashes);
        self.database.write(|it| for_each(it, upsert, level, &hashes, Time::now()))
    }

    pub fn has_blob(&self, level: &str, hash: &BlobHash) -> Result<bool> {
        let query = "SELECT 1 FROM level_blobs WHERE level = ?1 AND hash = ?2 AND state <> 'withdrawn'";
        Ok(![NO_LEVEL, crate::plugins::PACKAGES].contains(&level)
            && is_key(level)
            && self.database.read(|it| it.exists(query, &[&level, &&hash.0[..]]))?)
    }

    /// A blob, if the level may name it. A file or a record can name any hash.
    pub fn granted_blob(&self, level: &str, hash: BlobHash) -> io::Result<Vec<u8>> {
        if !self.has_blob(level, &hash).map_err(io::Error::other)? {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.blob(&hash).map_err(io::Error::other)
    }

    /// Every blob that is kept for some level.
    pub fn granted_blobs(&self) -> Result<BTreeSet<BlobHash>> {
        self.database.read(granted)
    }
}
