//! Removing abandoned uploads, and never a blob that a revision names.
//!
//! A grant starts as `uploaded`. It becomes `named`, for good, once a revision of its level is found to
//! name the blob. If none does for long enough it is `withdrawn`, so that no new edit can. An edit that
//! was already on its way is found by a later pass, and only such a pass drops the grant. A blob goes with
//! its last grant.

use std::collections::BTreeSet;

use setdress_model::{BlobHash, Value};
use setdress_protocol::api::Time;

use crate::{
    Error, Position, Result, Store,
    blobs::{self, NO_LEVEL},
    database::{Sql, signed},
    records::{self, RecordSpace},
};

pub(crate) const DAY: u64 = 24 * 60 * 60 * 1000;
/// An editor may upload a mesh and go offline for weeks before the edit that places it is sent.
const ABANDONED_AFTER: u64 = 30 * DAY;
const WITHDRAWN_FOR: u64 = DAY;
/// The record of how far a level's journal has been searched.
const SEARCHED: (&str, &str) = ("collection", "searched");

/// How many things a pass removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Collected {
    pub blobs: usize,
    pub cooked: usize,
}

impl Store {
    /// One pass, which is safe beside any other work.
    pub fn collect(&self, now: Time) -> Result<Collected> {
        let mut collected = Collected::default();
        self.collect_cooked(now, &mut collected)?;
        self.adopt_strays()?;
        let abandoned = signed(now.0.saturating_sub(ABANDONED_AFTER));
        let due = "SELECT DISTINCT level FROM level_blobs
                   WHERE state = 'withdrawn' OR state = 'uploaded' AND since < ?1";
        for level in self.database.read(|it| it.all(due, &[&abandoned], |row| row.get::<String>(0)))? {
            if let Err(error) = self.find_named(&level, now) {
                tracing::warn!(level, %error, "a level could not be searched, so all its blobs are kept");
                continue;
            }
            collected.blobs += self.drop_withdrawn(&level, now)?;
            let withdraw = "UPDATE level_blobs SET state = 'withdrawn', since = ?3
                            WHERE level = ?1 AND state = 'uploaded' AND since < ?2";
            if self.database.write(|it| it.execute(withdraw, &[&level, &abandoned, &signed(now.0)]))? > 0 {
                self.find_named(&level, now)?;
            }
        }
        Ok(collected)
    }

    /// A crash can leave a blob that was never granted. It gets a grant now, to be abandoned like any other.
    fn adopt_strays(&self) -> Result<()> {
        let listed = self.objects.list("blobs")?;
        let known = self.database.read(|it| it.all("SELECT hash FROM level_blobs", &[], blobs::hash))?;
        let known = BTreeSet::from_iter(known);
        let hashes = listed.iter().filter_map(|blob| blob.name.rsplit('/').next()?.parse().ok());
        self.grant_blobs(NO_LEVEL, hashes.filter(|hash| !known.contains(hash)))
    }

    /// Marks what the revisions since the last search name, in accepted writes and in held ones.
    fn find_named(&self, name: &str, now: Time) -> Result<()> {
        let Some(level) = self.level(name)? else { return Ok(()) };
        let (space, key) = SEARCHED;
        let mut searched: Position = self.record(&level, space, key)?.unwrap_or_default();
        let mut named = BTreeSet::<BlobHash>::new();
        self.replay(&level, searched, |batch| {
            for number in batch.revisions.numbers() {
                let revision = batch.revisions.get(number)?;
                named.extend(revision.deltas.iter().flat_map(|delta| delta.after.blobs()));
                for value in revision.held.iter().filter_map(|held| held.value.as_ref()) {
                    value.for_each_leaf(&mut |leaf: &Value| named.extend(leaf.as_blob()));
                }
            }
            searched = batch.position;
            Ok::<_, Error>(())
        })?;
        self.database.write(|it| {
            let mark = "UPDATE level_blobs SET state = 'named', since = ?3
                        WHERE level = ?1 AND hash = ?2 AND state <> 'named'";
            blobs::for_each(it, mark, name, &Vec::from_iter(named), now)?;
            records::put(it, RecordSpace { level: level.key, space }, key, &searched)
        })
    }

    /// Says how many blobs went.
    fn drop_withdrawn(&self, level: &str, now: Time) -> Result<usize> {
        const DUE: &str = "FROM level_blobs WHERE level = ?1 AND state = 'withdrawn' AND since < ?2";
        let (before, mut removed) = (signed(now.0.saturating_sub(WITHDRAWN_FOR)), 0);
        let due = self
            .database
            .read(|it| it.all(&format!("SELECT hash {DUE}"), &[&level, &before], blobs::hash))?;
        for hash in due {
            // In one write, so that an upload of the same bytes comes wholly before it or after it.
            self.database.write(|it| {
                let key = &hash.0[..];
                if it.execute(&format!("DELETE {DUE} AND hash = ?3"), &[&level, &before, &key])? > 0
                    && self.remove_if_ungranted(it, &hash)?
                {
                    removed += 1;
                }
                Ok(())
            })?;
        }
        Ok(removed)
    }

    /// Says whether the blob went.
    pub(crate) fn remove_if_ungranted(&self, sql: Sql, hash: &BlobHash) -> Result<bool> {
        if sql.exists("SELECT 1 FROM level_blobs WHERE hash = ?1 LIMIT 1", &[&&hash.0[..]])? {
            return Ok(false);
        }
        records::remove(sql, blobs::FORMS, &hash.to_string())?;
        self.objects.remove(&blobs::name(hash)).map(|()| true)
    }
}
