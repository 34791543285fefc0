//! The store's part of a purge: the one time that rows of a journal are written again.

use std::{collections::BTreeSet, fs, ops::Range};

use serde::{Deserialize, Serialize};
use setdress_model::{BlobHash, Id};
use setdress_protocol::{
    DocumentGrowth,
    api::{Approval, AuditEntry, Time},
};

use crate::{
    Batch, LevelRecord, Position, Result, Store, audit, blobs, checkpoints,
    database::{Database, Row, Sql, signed},
    files, journal, lifecycle,
    plugins::PACKAGES,
    records::{self, APPROVALS, RecordSpace},
};

/// It has the one record [`LATEST`], a random id that each purge replaces.
const PURGES: RecordSpace = RecordSpace { level: -1, space: "purge" };
const LATEST: &str = "latest";
/// Each [`UnfinishedPurge`], by its asset.
const UNFINISHED: RecordSpace = RecordSpace { level: -1, space: "unfinished purge" };
/// Where the server's own worker keeps what it has cooked, in the data folder.
pub const COOK_CACHE: &str = "cache";

/// What is left to remove once the journals have been written again. It is stored with them, to outlive a crash.
#[derive(Serialize, Deserialize)]
pub struct UnfinishedPurge {
    pub asset: Id,
    /// The asset's kind and name.
    pub title: String,
    pub blobs: BTreeSet<BlobHash>,
    /// Whether any of the data was in the database itself.
    pub has_text: bool,
}

type Erase<'a> = dyn Fn(&mut Batch) -> Result<bool> + 'a;

/// What a purge does to one level.
pub struct Erasure<'a> {
    pub level: &'a LevelRecord,
    /// The commits that have any of the data, as far as `searched`. All that follow are looked at too.
    pub commits: &'a [Position],
    pub searched: Position,
    /// The revisions whose states have the data.
    pub states: &'a [Range<u64>],
    /// Takes the data out of a commit, and says whether it had any.
    pub erase: Box<Erase<'a>>,
}

impl Erasure<'_> {
    fn rewrite_journal(&self, sql: Sql) -> Result<()> {
        let later =
            "SELECT revision, sequence FROM journal WHERE level = ?1 AND (revision, sequence) > (?2, ?3)
                     ORDER BY revision, sequence";
        let Position { revision, sequence } = self.searched;
        let later =
            sql.all(later, &[&self.level.key, &signed(revision), &signed(sequence)], journal::position)?;
        let mut is_changed = false;
        for position in self.commits.iter().chain(&later) {
            let mut batch = journal::read(sql, self.level, *position)?;
            if (self.erase)(&mut batch)? {
                journal::Row::of(&batch).replace(sql, self.level.key)?;
                is_changed = true;
            }
        }
        if !is_changed {
            return Ok(());
        }
        // The document no longer reads as the level. An empty one has the next room start another.
        let head = later.last().copied().unwrap_or(self.searched);
        let restart = Batch {
            position: Position { sequence: head.sequence + 1, ..head },
            document: DocumentGrowth { begins: true, ..DocumentGrowth::default() },
            ..Batch::default()
        };
        journal::Row::of(&restart).insert(sql, self.level.key)
    }

    fn mark_approvals(&self, sql: Sql, title: &str) -> Result<()> {
        for (key, mut approval) in approvals_of(sql, self.level, self.states)? {
            approval.purged = Some(title.to_owned());
            records::put(sql, RecordSpace { level: self.level.key, space: APPROVALS }, &key, &approval)?;
        }
        Ok(())
    }
}

fn approvals_of(sql: Sql, level: &LevelRecord, states: &[Range<u64>]) -> Result<Vec<(String, Approval)>> {
    let query = "SELECT key, value FROM records WHERE level = ?1 AND space = ?2";
    let read = |row: Row| Ok((row.get::<String>(0)?, row.json::<Approval>(1, APPROVALS)?));
    let mut approvals = sql.all(query, &[&level.key, &APPROVALS], read)?;
    approvals.retain(|(_, approval)| states.iter().any(|it| it.contains(&approval.revision)));
    Ok(approvals)
}

impl Store {
    /// The names of the levels that may name any of these blobs.
    pub fn holders(&self, hashes: &BTreeSet<BlobHash>) -> Result<BTreeSet<String>> {
        self.database.read(|it| {
            let mut holders = BTreeSet::new();
            for hash in hashes {
                let query = "SELECT level FROM level_blobs WHERE hash = ?1";
                holders.extend(it.all(query, &[&&hash.0[..]], |row| row.get::<String>(0))?);
            }
            Ok(holders)
        })
    }

    pub fn blob_bytes(&self, hashes: &BTreeSet<BlobHash>) -> Result<u64> {
        Ok(self.objects.sizes(&Vec::from_iter(hashes.iter().map(blobs::name)))?.into_iter().flatten().sum())
    }

    /// Those of these revisions that have been approved.
    pub fn approved_among(&self, level: &LevelRecord, states: &[Range<u64>]) -> Result<BTreeSet<u64>> {
        let approvals = self.database.read(|it| approvals_of(it, level, states))?;
        Ok(approvals.iter().map(|(_, approval)| approval.revision).collect())
    }

    /// Rewrites these levels' histories, all or none, and takes the blobs from them.
    pub fn erase(&self, erasures: &[Erasure], purge: &UnfinishedPurge, entry: &AuditEntry) -> Result<()> {
        let hashes = Vec::from_iter(purge.blobs.iter().copied());
        self.database.write(|it| {
            let generation = audit::add(it, entry)?;
            for erasure in erasures {
                lifecycle::start_generation(it, erasure.level, generation)?;
                erasure.rewrite_journal(it)?;
                erasure.mark_approvals(it, &purge.title)?;
                let withdraw =
                    "UPDATE level_blobs SET state = 'withdrawn', since = ?3 WHERE level = ?1 AND hash = ?2";
                blobs::for_each(it, withdraw, &erasure.level.name, &hashes, Time(0))?;
            }
            for erasure in erasures {
                checkpoints::remove_all(it, &self.folder, erasure.level)?;
            }
            records::put(it, UNFINISHED, &purge.asset.to_string(), purge)?;
            records::put(it, PURGES, LATEST, &Id::random())
        })
    }

    pub fn unfinished_purge(&self, asset: Id) -> Result<Option<UnfinishedPurge>> {
        self.database.read(|it| records::get(it, UNFINISHED, &asset.to_string()))
    }

    /// Finishes those that were interrupted.
    pub fn finish_purges(&self) -> Result<()> {
        let unfinished: Vec<UnfinishedPurge> = self.database.read(|it| records::all(it, UNFINISHED))?;
        unfinished.iter().try_for_each(|purge| self.finish_purge(purge))
    }

    /// Removes blobs that no history names any more, all that has been cooked, and what was overwritten in SQLite's
    /// files. PostgreSQL's are its administrator's to vacuum. It can be repeated.
    pub fn finish_purge(&self, purge: &UnfinishedPurge) -> Result<()> {
        for hash in &purge.blobs {
            self.database.write(|it| {
                // A level that has been sent one again since may have named it again.
                let delete = "DELETE FROM level_blobs WHERE hash = ?1 AND level <> ?2
                              AND (state = 'withdrawn' OR level NOT IN (SELECT name FROM levels))";
                it.execute(delete, &[&&hash.0[..], &PACKAGES])?;
                self.remove_if_ungranted(it, hash).map(drop)
            })?;
        }
        let cache = self.folder.join(COOK_CACHE);
        files::unless_missing(fs::remove_dir_all(&cache)).map_err(files::at(&cache))?;
        self.clear_cooked()?;
        if purge.has_text
            && let Database::Sqlite(sqlite) = &self.database
        {
            sqlite.scrub()?;
        }
        self.database.write(|it| records::remove(it, UNFINISHED, &purge.asset.to_string()))
    }

    /// Keeps a blob that a purge puts in the place of another, and lets these levels name it.
    pub fn put_replacement<'a>(
        &self,
        bytes: Vec<u8>,
        mut levels: impl Iterator<Item = &'a LevelRecord>,
    ) -> Result<()> {
        let hashes = [self.put_blob(&bytes.into())?];
        // The search for what revisions name has already passed those that will name it.
        self.database.write(|it| levels.try_for_each(|level| blobs::keep(it, &level.name, &hashes)))
    }

    /// It changes with each purge, and tells whoever keeps a cache to drop it.
    pub fn latest_purge(&self) -> Result<Option<Id>> {
        self.database.read(|it| records::get(it, PURGES, LATEST))
    }
}
