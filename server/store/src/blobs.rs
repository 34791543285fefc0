//! Geometry and images, stored once under their hash, and the levels that may name each.

use std::{collections::BTreeSet, io};

use setdress_blob::{Form, Payload};
use setdress_model::{BlobHash, Field};
use setdress_protocol::api::Time;

use crate::{
    Error, Result, Store,
    database::{Parameter, Row, Sql, is_key, require_key, signed},
    files,
    records::{self, RecordSpace},
};

/// No level has this name. A grant to it only keeps a blob from being collected for a while.
pub(crate) const NO_LEVEL: &str = "";

/// The form of each blob, by its hash.
pub(crate) const FORMS: RecordSpace = RecordSpace { level: -1, space: "forms" };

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

fn grant(sql: Sql, level: &str, hashes: &[BlobHash]) -> Result<()> {
    require_key(level)?;
    let upsert = "INSERT INTO level_blobs VALUES (?1, ?2, 'uploaded', ?3) ON CONFLICT (hash, level)
                  DO UPDATE SET state = 'uploaded', since = ?3 WHERE level_blobs.state <> 'named'";
    for_each(sql, upsert, level, hashes, Time::now())
}

/// Grants blobs for good, without waiting for a revision that names them.
pub(crate) fn keep(sql: Sql, level: &str, hashes: &[BlobHash]) -> Result<()> {
    let upsert = "INSERT INTO level_blobs VALUES (?1, ?2, 'named', ?3) ON CONFLICT (hash, level)
                  DO UPDATE SET state = 'named', since = ?3";
    for_each(sql, upsert, level, hashes, Time::now())
}

fn require_match(found: BlobHash, hash: &BlobHash) -> Result<()> {
    (found == *hash)
        .then_some(())
        .ok_or_else(|| Error::Damaged(format!("blob {hash} does not match its hash")))
}

impl Error {
    /// The same error, with the cure if a level's blob is lost or damaged.
    pub fn with_cure(self) -> Self {
        match self {
            Self::Damaged(what) => {
                Self::Damaged(format!("{what}; importing its original file again mends it"))
            }
            other => other,
        }
    }

    /// Whether reading a blob failed because of that blob. In an outage the others would fail too.
    pub fn is_fault_of_blob(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::File { .. })
    }

    /// Whether that blob is missing or does not match its hash. A file that cannot be read now may be whole.
    pub fn is_lost_blob(&self) -> bool {
        matches!(self, Self::Damaged(_))
    }
}

impl Store {
    /// Stores a blob. No level may name it until it is [granted](Self::grant_blobs).
    pub fn put_blob(&self, blob: &Payload) -> Result<BlobHash> {
        Ok(self.put_blobs(std::slice::from_ref(blob))?[0])
    }

    /// The same for many.
    pub fn put_blobs(&self, blobs: &[Payload]) -> Result<Vec<BlobHash>> {
        let hashes = files::several_at_once(blobs, |blob| self.put_unsynced_blob(blob))?;
        // One that was there already may have been written a moment ago, by a call that has yet to sync it.
        self.objects.sync(&Vec::from_iter(hashes.iter().map(name)))?;
        Ok(hashes)
    }

    fn put_unsynced_blob(&self, blob: &Payload) -> Result<BlobHash> {
        let hash = blob.hash()?;
        // An abandoned copy must not be collected between being found here and being granted.
        let unnamed = "SELECT 1 FROM level_blobs WHERE hash = ?1 AND state <> 'named' LIMIT 1";
        if self.database.read(|it| it.exists(unnamed, &[&&hash.0[..]]))? {
            self.grant_blobs(NO_LEVEL, [hash])?;
        }
        match self.open_blob(&hash) {
            Ok(_) => {}
            Err(error) if !error.is_fault_of_blob() => return Err(error),
            // A damaged copy is written again, so a new upload mends it.
            Err(_) => self.objects.put_unsynced(&name(&hash), blob)?,
        }
        Ok(hash)
    }

    fn unchecked_blob(&self, hash: &BlobHash) -> Result<Payload> {
        self.objects.get(&name(hash))?.ok_or_else(|| Error::Damaged(format!("blob {hash} is missing")))
    }

    /// A blob, checked against its hash.
    pub fn open_blob(&self, hash: &BlobHash) -> Result<Payload> {
        let blob = self.unchecked_blob(hash)?;
        let found = blob.hash().map_err(|cause| Error::File { path: name(hash).into(), cause })?;
        require_match(found, hash).map(|()| blob)
    }

    /// The same in memory.
    pub fn blob(&self, hash: &BlobHash) -> Result<Vec<u8>> {
        let bytes = self.unchecked_blob(hash)?.to_vec()?;
        require_match(BlobHash::of(&bytes), hash).map(|()| bytes)
    }

    /// Those of the blobs that the level may not name, or that have been lost or damaged since. One whose form is
    /// unknown counts too, since uploading it notes that.
    pub fn missing_blobs(&self, level: &str, hashes: Vec<BlobHash>) -> Result<Vec<BlobHash>> {
        let mut granted = Vec::new();
        for hash in BTreeSet::from_iter(&hashes) {
            granted.extend((self.has_blob(level, hash)? && self.form(hash)?.is_some()).then_some(*hash));
        }
        let names: Vec<_> = granted.iter().map(name).collect();
        let is_whole = |index: usize, blob: Payload| blob.hash().is_ok_and(|found| found == granted[index]);
        let are_whole = self.objects.are_whole(&names, is_whole)?;
        let is_missing = |hash: &_| !granted.binary_search(hash).is_ok_and(|index| are_whole[index]);
        Ok(hashes.into_iter().filter(is_missing).collect())
    }

    /// The size of the largest of these blobs.
    pub fn largest_blob(&self, hashes: impl IntoIterator<Item = BlobHash>) -> Result<u64> {
        let names: Vec<_> = hashes.into_iter().map(|hash| name(&hash)).collect();
        Ok(self.objects.sizes(&names)?.into_iter().flatten().max().unwrap_or(0))
    }

    /// Lets a level name blobs that have just come in, and notes what each holds.
    pub fn admit_blobs(&self, level: &str, forms: &[(BlobHash, Form)]) -> Result<()> {
        self.database.write(|it| {
            forms.iter().try_for_each(|(hash, form)| records::put(it, FORMS, &hash.to_string(), form))?;
            grant(it, level, &Vec::from_iter(forms.iter().map(|(hash, _)| *hash)))
        })
    }

    /// The blobs that were stored before forms were.
    pub fn blobs_without_form(&self) -> Result<Vec<BlobHash>> {
        let mut found = Vec::new();
        for hash in self.granted_blobs()? {
            found.extend(self.form(&hash)?.is_none().then_some(hash));
        }
        Ok(found)
    }

    pub fn note_form(&self, hash: &BlobHash, form: &Form) -> Result<()> {
        self.database.write(|it| records::put(it, FORMS, &hash.to_string(), form))
    }

    /// What a blob holds, unless it was stored before forms were.
    pub fn form(&self, hash: &BlobHash) -> Result<Option<Form>> {
        self.database.read(|it| records::get(it, FORMS, &hash.to_string()))
    }

    /// Why a field of the level cannot name a blob, if it cannot.
    pub fn blob_fault(&self, level: &str, field: &Field, hash: &BlobHash) -> Result<Option<String>> {
        if !self.has_blob(level, hash)? {
            return Ok(Some(format!("blob {hash} has not been uploaded to this level")));
        }
        Ok(self.form(hash)?.and_then(|form| form.check(field).err()).map(|why| format!("blob {hash} {why}")))
    }

    /// Lets the level of this name, which need not exist yet, name these stored blobs. One that no
    /// revision comes to name is [collected](Self::collect) in the end.
    pub fn grant_blobs(&self, level: &str, hashes: impl IntoIterator<Item = BlobHash>) -> Result<()> {
        self.database.write(|it| grant(it, level, &Vec::from_iter(hashes)))
    }

    pub fn has_blob(&self, level: &str, hash: &BlobHash) -> Result<bool> {
        let query = "SELECT 1 FROM level_blobs WHERE level = ?1 AND hash = ?2 AND state <> 'withdrawn'";
        Ok(![NO_LEVEL, crate::plugins::PACKAGES].contains(&level)
            && is_key(level)
            && self.database.read(|it| it.exists(query, &[&level, &&hash.0[..]]))?)
    }

    /// A blob, if the level may name it. A file or a record can name any hash. One that is lost is not found either.
    pub fn granted_blob(&self, level: &str, hash: BlobHash) -> io::Result<Vec<u8>> {
        if !self.has_blob(level, &hash).map_err(io::Error::other)? {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.blob(&hash).map_err(|error| {
            let kind = if error.is_lost_blob() { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
            io::Error::new(kind, error.with_cure())
        })
    }

    /// Every blob that is kept for some level.
    pub fn granted_blobs(&self) -> Result<BTreeSet<BlobHash>> {
        self.database.read(granted)
    }
}
