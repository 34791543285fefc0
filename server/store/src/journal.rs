//! The journal: everything that ever happened to a level, a row for each commit.

use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use setdress_protocol::DocumentGrowth;

use crate::{
    Error, LevelRecord, Result, Revisions, Store,
    database::{self, Sql, signed},
    lifecycle,
    seal::{seal, unseal},
};

/// A place in a level's journal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The newest revision so far.
    pub revision: u64,
    /// How many commits there have been. Some hold no revision.
    pub sequence: u64,
}

/// One commit.
#[derive(Debug, Default)]
pub struct Batch {
    /// Where it ends.
    pub position: Position,
    pub revisions: Revisions,
    pub document: DocumentGrowth,
    /// The conflicts that ended without a write.
    pub dismissed: Vec<u64>,
}

pub(crate) struct Row {
    position: Position,
    revisions: Vec<u8>,
    document: Vec<u8>,
}

impl Row {
    pub fn of(batch: &Batch) -> Self {
        let mut document = Vec::with_capacity(256);
        rmp_serde::encode::write(&mut document, &(&batch.document, &batch.dismissed))
            .expect("a batch has a MessagePack form");
        Self { position: batch.position, revisions: seal(&batch.revisions.bytes), document: seal(&document) }
    }

    pub fn insert(&self, sql: Sql, level: i64) -> Result<()> {
        let (revision, sequence) = (signed(self.position.revision), signed(self.position.sequence));
        let insert = "INSERT INTO journal VALUES (?1, ?2, ?3, ?4, ?5)";
        sql.execute(insert, &[&level, &revision, &sequence, &self.revisions, &self.document]).map(drop)
    }

    /// Puts it in the place of the row at its position.
    pub fn replace(&self, sql: Sql, level: i64) -> Result<()> {
        let (revision, sequence) = (signed(self.position.revision), signed(self.position.sequence));
        let update = "UPDATE journal SET revisions = ?4, document = ?5 WHERE level = ?1 AND revision = ?2 AND sequence = ?3";
        sql.execute(update, &[&level, &revision, &sequence, &self.revisions, &self.document]).map(drop)
    }

    /// Inserts it only in the generation that the level was opened in. Says whether it did.
    fn insert_in_generation(&self, sql: Sql, level: &LevelRecord) -> Result<bool> {
        let (revision, sequence) = (signed(self.position.revision), signed(self.position.sequence));
        let inserted = sql.execute(
            "INSERT INTO journal SELECT key, ?2, ?3, ?4, ?5 FROM levels WHERE key = ?1 AND generation = ?6",
            &[&level.key, &revision, &sequence, &self.revisions, &self.document, &signed(level.generation)],
        )?;
        Ok(inserted == 1)
    }

    /// Inserts it only under the lease that the level was opened with. The lock makes a server that is
    /// taking over wait, so that it loads this row too.
    fn insert_under_lease(&self, sql: Sql, level: &LevelRecord) -> Result<()> {
        let (revision, sequence) = (signed(self.position.revision), signed(self.position.sequence));
        let inserted = sql.execute(
            "INSERT INTO journal SELECT ?1::bigint, ?2::bigint, ?3::bigint, ?4::bytea, ?5::bytea
             WHERE EXISTS (SELECT FROM leases WHERE name = ?6 AND term = ?7 FOR SHARE)",
            &[&level.key, &revision, &sequence, &self.revisions, &self.document, &level.name, &level.term],
        )?;
        if inserted == 1 {
            return Ok(());
        }
        lifecycle::require_current(sql, level).and(Err(Error::LeaseLost(level.name.clone())))
    }
}

type Outcome = Arc<OnceLock<Result<(), Arc<Error>>>>;

/// The rows that wait while SQLite syncs another commit. Whoever comes next commits them all at once, so many
/// busy levels cost few syncs.
#[derive(Default)]
pub(crate) struct Commits {
    waiting: Mutex<Vec<(LevelRecord, Row, Outcome)>>,
    committing: Mutex<()>,
}

pub(crate) fn position(row: database::Row) -> Result<Position> {
    Ok(Position { revision: row.count(0)?, sequence: row.count(1)? })
}

fn column(row: database::Row, index: usize, level: &LevelRecord) -> Result<Vec<u8>> {
    let revision = position(row)?.revision;
    Ok(unseal(row.bytes(index)?, || format!("the journal of {} at revision {revision}", level.name))?
        .into_owned())
}

fn batch(row: database::Row, level: &LevelRecord) -> Result<Batch> {
    let position = position(row)?;
    let revisions = Revisions::read(column(row, 2, level)?, position.revision)?;
    let (document, dismissed) = rmp_serde::from_slice(&column(row, 3, level)?)
        .map_err(|_| broken_off(level, revisions.numbers().start() - 1))?;
    Ok(Batch { position, revisions, document, dismissed })
}

fn broken_off(level: &LevelRecord, revision: u64) -> Error {
    Error::Damaged(format!("the journal of {} breaks off after revision {revision}", level.name))
}

/// The commit that ends at this position.
pub(crate) fn read(sql: Sql, level: &LevelRecord, position: Position) -> Result<Batch> {
    let query = "SELECT revision, sequence, revisions, document FROM journal
                 WHERE level = ?1 AND revision = ?2 AND sequence = ?3";
    let (revision, sequence) = (signed(position.revision), signed(position.sequence));
    let found = sql.one(query, &[&level.key, &revision, &sequence], |row| batch(row, level))?;
    found.ok_or_else(|| broken_off(level, position.revision))
}

impl Store {
    /// Commits a batch. When this returns, it survives a crash or a power cut.
    pub fn append(&self, level: &LevelRecord, batch: &Batch) -> Result<()> {
        let row = Row::of(batch);
        if self.database.postgres().is_some() {
            // PostgreSQL groups commits by itself.
            return self.database.write_one(|it| row.insert_under_lease(it, level));
        }
        let outcome = Outcome::default();
        self.commits.waiting.lock().push((level.clone(), row, outcome.clone()));
        let _turn = self.commits.committing.lock();
        if outcome.get().is_none() {
            let group = std::mem::take(&mut *self.commits.waiting.lock());
            let insert = |sql: Sql| {
                for (level, row, outcome) in &group {
                    if !row.insert_in_generation(sql, level)? {
                        _ = outcome.set(Err(Error::Changed(level.name.clone()).into()));
                    }
                }
                Ok(())
            };
            let written =
                if group.len() == 1 { self.database.write_one(insert) } else { self.database.write(insert) };
            let written = written.map_err(Arc::new);
            group.into_iter().for_each(|(.., outcome)| _ = outcome.set(written.clone()));
        }
        let lost = || Err(Arc::new(Error::Damaged("a commit was cut short".to_owned())));
        outcome.get().cloned().unwrap_or_else(lost).map_err(Error::Commit)
    }

    /// Where a level's journal ends.
    pub fn head(&self, level: &LevelRecord) -> Result<Position> {
        let query = "SELECT revision, sequence FROM journal WHERE level = ?1
                     ORDER BY revision DESC, sequence DESC LIMIT 1";
        Ok(self.database.read(|it| it.one(query, &[&level.key], position))?.unwrap_or_default())
    }

    /// Calls `each` with every commit after `start`, in order. A missing one is an error.
    pub fn replay<E: From<Error>>(
        &self,
        level: &LevelRecord,
        start: Position,
        mut each: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let query = "SELECT revision, sequence, revisions, document FROM journal
                     WHERE level = ?1 AND (revision, sequence) > (?2, ?3) ORDER BY revision, sequence";
        let mut last = start;
        let visit = |row: database::Row| {
            let batch = batch(row, level)?;
            if batch.position.sequence != last.sequence + 1
                || *batch.revisions.numbers().start() != last.revision + 1
            {
                return Err(broken_off(level, last.revision));
            }
            last = batch.position;
            let outcome = each(batch);
            Ok(outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue))
        };
        let (revision, sequence) = (signed(start.revision), signed(start.sequence));
        let failure = self.database.read(|it| it.each(query, &[&level.key, &revision, &sequence], visit))?;
        failure.map_or(Ok(()), Err)
    }

    /// The commit that holds revision `number` and, up to about `bytes`, those that follow towards `towards`.
    pub fn revisions(
        &self,
        level: &LevelRecord,
        number: u64,
        towards: u64,
        bytes: usize,
    ) -> Result<Vec<Revisions>> {
        const ROWS: &str = "SELECT revision, sequence, revisions FROM journal
            WHERE level = ?1 AND length(revisions) > 0 AND revision >= ?2
              AND revision <= coalesce((SELECT min(revision) FROM journal WHERE level = ?1 AND revision >= ?3), ?3)";
        let order = if towards >= number { "ORDER BY revision" } else { "ORDER BY revision DESC" };
        let (low, high) = (signed(number.min(towards)), signed(number.max(towards)));
        let read = |row: database::Row| Revisions::read(column(row, 2, level)?, position(row)?.revision);
        let found = self.database.read(|it| {
            if let Sql::Postgres(_) = it {
                // It sends all that it is asked for, so it must be told where to stop.
                let query = format!(
                    "SELECT revision, sequence, revisions FROM (
                         SELECT *, sum(length(revisions)) OVER ({order}) - length(revisions) AS before
                         FROM ({ROWS} {order} LIMIT ?4::bigint / 64 + 1) AS page
                     ) AS page WHERE before <= ?4 {order}"
                );
                return it.all(&query, &[&level.key, &low, &high, &signed(bytes as u64)], read);
            }
            let (mut found, mut size) = (Vec::new(), 0);
            it.each(&format!("{ROWS} {order}"), &[&level.key, &low, &high], |row| {
                found.push(read(row).inspect(|revisions| size += revisions.size())?);
                Ok(if size >= bytes { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            Ok(found)
        })?;
        match found.first() {
            Some(first) if first.numbers().contains(&number) => Ok(found),
            _ => Err(Error::Damaged(format!("the journal of {} lacks revision {number}", level.name))),
        }
    }
}
