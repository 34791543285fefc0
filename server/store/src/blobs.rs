//! Geometry and images, stored once under their hash, and the levels that may name each.

use std::{collections::HashSet, fs, path::PathBuf};

use rusqlite::params;
use setdress_model::BlobHash;

use crate::{Error, Result, Store, files};

pub(crate) fn relative_path(hash: &BlobHash) -> PathBuf {
    let name = hash.to_string();
    ["blobs", &name[..2], &name].iter().collect()
}

fn hash(row: &rusqlite::Row) -> rusqlite::Result<BlobHash> {
    row.get(0).map(BlobHash)
}

impl Store {
    /// Stores a blob. No level may name it until it is [granted](Self::grant_blobs).
    pub fn put_blob(&self, bytes: &[u8]) -> Result<BlobHash> {
        let hash = BlobHash::of(bytes);
        // A damaged copy is written again, so a new upload mends it.
        if self.blob(&hash).is_err() {
            files::write(&self.folder, &relative_path(&hash), bytes)?;
        }
        Ok(hash)
    }

    /// A blob's bytes, checked against its hash.
    pub fn blob(&self, hash: &BlobHash) -> Result<Vec<u8>> {
        let path = self.folder.join(relative_path(hash));
        let bytes = fs::read(&path).map_err(files::at(&path))?;
        if BlobHash::of(&bytes) == *hash {
            Ok(bytes)
        } else {
            Err(Error::Damaged(format!("blob {hash} does not match its hash")))
        }
    }

    /// Lets the level of this name, which need not exist yet, name these stored blobs.
    pub fn grant_blobs(&self, level: &str, hashes: impl IntoIterator<Item = BlobHash>) -> Result<()> {
        self.database.write(|it| {
            let mut insert = it.prepare_cached("INSERT OR IGNORE INTO level_blobs VALUES (?, ?)")?;
            hashes.into_iter().try_for_each(|hash| Ok(insert.execute(params![level, hash.0]).map(drop)?))
        })
    }

    pub fn has_blob(&self, level: &str, hash: &BlobHash) -> Result<bool> {
        self.database.read(|it| {
            Ok(it
                .prepare_cached("SELECT 1 FROM level_blobs WHERE level = ? AND hash = ?")?
                .exists(params![level, hash.0])?)
        })
    }

    /// Every blob that some level may name.
    pub fn granted_blobs(&self) -> Result<HashSet<BlobHash>> {
        self.database.read(|it| {
            Ok(it.prepare("SELECT hash FROM level_blobs")?.query_map([], hash)?.collect::<Result<_, _>>()?)
        })
    }
}
