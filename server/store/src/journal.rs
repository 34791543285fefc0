//! The journal: everything that ever happened to a level, a row for each commit.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rusqlite::{OptionalExtension, Transaction, params};
use serde::{Deserialize, Serialize};
use setdress_protocol::Progress;

use crate::{
    Error, LevelRecord, Result, Revisions, Store,
    database::{count, signed},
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
    pub document: Progress,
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
        let document =
            rmp_serde::to_vec(&(&batch.document, &batch.dismissed)).expect("a batch has a MessagePack form");
        Self { position: batch.position, revisions: seal(&batch.revisions.bytes), document: seal(&document) }
    }

    pub fn insert(&self, transaction: &Transaction, level: i64) -> Result<()> {
        let Position { revision, sequence } = self.position;
        let mut insert = transaction.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, ?)")?;
        insert.execute(params![level, signed(revision), signed(sequence), self.revisions, self.document])?;
        Ok(())
    }
}

type Outcome = Arc<OnceLock<Result<(), Arc<Error>>>>;

/// The rows that wait while another commit syncs. Whoever comes next commits them all at once, so many
/// busy levels cost few syncs.
#[derive(Default)]
pub(crate) struct Commits {
    waiting: Mutex<Vec<(i64, Row, Outcome)>>,
    committing: Mutex<()>,
}

fn position(row: &rusqlite::Row) -> rusqlite::Result<Position> {
    Ok(Position { revision: count(row, 0)?, sequence: count(row, 1)? })
}

fn column(row: &rusqlite::Row, index: usize, level: &LevelRecord) -> Result<Vec<u8>> {
    let revision = position(row)?.revision;
    let sealed = row.get_ref(index)?.as_blob().map_err(rusqlite::Error::from)?;
    Ok(unseal(sealed, || format!("the journal of {} at revision {revision}", level.name))?.into_owned())
}

impl Store {
    /// Commits a batch. When this returns, it survives a crash or a power cut.
    pub fn append(&self, level: &LevelRecord, batch: &Batch) -> Result<()> {
        let outcome = Outcome::default();
        let row = Row::of(batch);
        self.commits.waiting.lock().push((level.key, row, outcome.clone()));
        let _turn = self.commits.committing.lock();
        if outcome.get().is_none() {
            let group = std::mem::take(&mut *self.commits.waiting.lock());
            let written =
                self.database.write(|it| group.iter().try_for_each(|(level, row, _)| row.insert(it, *level)));
            let written = written.map_err(Arc::new);
            group.into_iter().for_each(|(.., outcome)| _ = outcome.set(written.clone()));
        }
        let lost = || Err(Arc::new(Error::Damaged("a commit was cut short".to_owned())));
        outcome.get().cloned().unwrap_or_else(lost).map_err(Error::Commit)
    }

    /// Where a level's journal ends.
    pub fn head(&self, level: &LevelRecord) -> Result<Position> {
        self.database.read(|it| {
            let query = "SELECT revision, sequence FROM journal WHERE level = ? ORDER BY revision DESC, sequence DESC LIMIT 1";
            Ok(it.prepare_cached(query)?.query_row([level.key], position).optional()?.unwrap_or_default())
        })
    }

    /// Calls `each` with every commit after `start`, in order. A missing one is an error.
    pub fn replay<E: From<Error>>(
        &self,
        level: &LevelRecord,
        start: Position,
        mut each: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        self.database.read(|it| {
            let mut query = it.prepare_cached(
                "SELECT revision, sequence, revisions, document FROM journal
                 WHERE level = ? AND (revision, sequence) > (?, ?) ORDER BY revision, sequence",
            )?;
            let mut rows = query.query([level.key, signed(start.revision), signed(start.sequence)])?;
            let mut last = start;
            while let Some(row) = rows.next()? {
                let position = position(row)?;
                let revisions = Revisions::read(column(row, 2, level)?, position.revision)?;
                let gap = || {
                    Error::Damaged(format!(
                        "the journal of {} breaks off after revision {}",
                        level.name, last.revision
                    ))
                };
                if position.sequence != last.sequence + 1 || *revisions.numbers().start() != last.revision + 1
                {
                    return Err(gap());
                }
                let (document, dismissed) =
                    rmp_serde::from_slice(&column(row, 3, level)?).map_err(|_| gap())?;
                if let Err(error) = each(Batch { position, revisions, document, dismissed }) {
                    return Ok(Err(error));
                }
                last = position;
            }
            Ok(Ok(()))
        })?
    }

    /// The commit that holds revision `number` and, up to about `bytes`, those that follow towards `towards`.
    pub fn revisions(
        &self,
        level: &LevelRecord,
        number: u64,
        towards: u64,
        bytes: usize,
    ) -> Result<Vec<Revisions>> {
        const UP: &str =
            "SELECT revision, sequence, revisions FROM journal WHERE level = ?1 AND revision >= ?2
                          ORDER BY revision, sequence";
        const DOWN: &str =
            "SELECT revision, sequence, revisions FROM journal WHERE level = ?1 AND revision <=
                            (SELECT min(revision) FROM journal WHERE level = ?1 AND revision >= ?2)
                            ORDER BY revision DESC, sequence DESC";
        let found = self.database.read(|it| {
            let mut query = it.prepare_cached(if towards >= number { UP } else { DOWN })?;
            let mut rows = query.query([level.key, signed(number)])?;
            let (mut found, mut size) = (Vec::new(), 0);
            while let Some(row) = rows.next()? {
                let revisions = Revisions::read(column(row, 2, level)?, position(row)?.revision)?;
                size += revisions.size();
                let done = size >= bytes || revisions.numbers().contains(&towards);
                if revisions.size() > 0 {
                    found.push(revisions);
                    if done {
                        break;
                    }
                }
            }
            Ok(found)
        })?;
        match found.first() {
            Some(first) if first.numbers().contains(&number) => Ok(found),
            _ => Err(Error::Damaged(format!("the journal of {} lacks revision {number}", level.name))),
        }
    }
}
