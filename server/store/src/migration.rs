//! Moving all of one store into another, row for row and blob for blob.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde::Serialize;
use setdress_model::BlobHash;

use crate::{
    Error, Result, Series, Store, blobs,
    database::{Database, Parameter, Row, Sql},
};

/// How much is inserted in one round trip.
const PAGE_ROWS: usize = 512;
const PAGE_BYTES: usize = 8 << 20;
/// A bucket is far away, and quick only when asked for several things at once.
const BLOBS_AT_ONCE: usize = 8;

#[derive(Clone, Copy)]
enum ColumnType {
    Integer,
    Text,
    Bytes,
}
use ColumnType::{Bytes, Integer, Text};

struct Table {
    name: &'static str,
    columns: &'static [(&'static str, ColumnType)],
    /// Which rows move.
    filter: &'static str,
    order: &'static str,
}

const TABLES: &[Table] = &[
    Table {
        name: "levels",
        columns: &[
            ("key", Integer),
            ("id", Text),
            ("name", Text),
            ("fork_level", Text),
            ("fork_revision", Integer),
            ("epoch_start", Integer),
            ("state", Text),
            ("protected", Integer),
            ("generation", Integer),
        ],
        filter: "true",
        order: "key",
    },
    Table {
        name: "journal",
        columns: &[
            ("level", Integer),
            ("revision", Integer),
            ("sequence", Integer),
            ("revisions", Bytes),
            ("document", Bytes),
        ],
        filter: "true",
        order: "level, revision, sequence",
    },
    Table {
        name: "level_blobs",
        columns: &[("level", Text), ("hash", Bytes), ("state", Text), ("since", Integer)],
        filter: "level <> ''",
        order: "hash, level",
    },
    Table {
        name: "records",
        columns: &[("level", Integer), ("space", Text), ("key", Text), ("value", Text)],
        filter: "level <> 0",
        order: "rowid",
    },
    Table {
        name: "tokens",
        columns: &[("id", Integer), ("hash", Bytes), ("granted", Text), ("created", Integer)],
        filter: "true",
        order: "id",
    },
    Table {
        name: "former_names",
        columns: &[("name", Text), ("level", Integer), ("generation", Integer)],
        filter: "true",
        order: "generation",
    },
    Table { name: "audit", columns: &[("id", Integer), ("value", Text)], filter: "true", order: "id" },
    Table { name: "activity", columns: &[("id", Integer), ("value", Text)], filter: "true", order: "id" },
    Table {
        name: "inbox",
        columns: &[
            ("id", Integer),
            ("account", Text),
            ("level", Integer),
            ("subject", Text),
            ("unread", Integer),
            ("value", Text),
        ],
        filter: "true",
        order: "id",
    },
    Table {
        name: "webhooks",
        columns: &[("id", Integer), ("secret", Text), ("value", Text)],
        filter: "true",
        order: "id",
    },
    Table {
        name: "deliveries",
        columns: &[("id", Integer), ("webhook", Integer), ("due", Integer), ("body", Text), ("value", Text)],
        filter: "true",
        order: "id",
    },
];

type Cells = Vec<Box<dyn Parameter>>;

impl Table {
    fn names(&self) -> String {
        self.columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    }

    fn cells(&self, row: Row, digest: &mut blake3::Hasher) -> Result<Cells> {
        fn cell<T: Parameter + Serialize + 'static>(
            value: T,
            digest: &mut blake3::Hasher,
        ) -> Box<dyn Parameter> {
            rmp_serde::encode::write(digest, &value).expect("a column has a MessagePack form");
            Box::new(value)
        }
        let read = |(index, (_, kind)): (usize, &(_, ColumnType))| {
            Ok(match kind {
                Integer => cell(row.get::<Option<i64>>(index)?, digest),
                Text => cell(row.get::<Option<String>>(index)?, digest),
                Bytes => {
                    let bytes = row.bytes(index)?;
                    digest.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
                    Box::new(bytes.to_vec())
                }
            })
        };
        self.columns.iter().enumerate().map(read).collect()
    }

    /// Reads it a page at a time, and gives a hash of all that was read.
    fn read(&self, sql: Sql, mut take: impl FnMut(&[Cells]) -> Result<()>) -> Result<blake3::Hash> {
        let Self { name, filter, order, .. } = self;
        let (mut digest, mut page, mut start) = (blake3::Hasher::new(), Vec::new(), 0);
        sql.each(
            &format!("SELECT {} FROM {name} WHERE {filter} ORDER BY {order}", self.names()),
            &[],
            |row| {
                page.push(self.cells(row, &mut digest)?);
                if page.len() == PAGE_ROWS || digest.count() - start > PAGE_BYTES as u64 {
                    take(&std::mem::take(&mut page))?;
                    start = digest.count();
                }
                Ok(ControlFlow::<()>::Continue(()))
            },
        )?;
        take(&page).map(|()| digest.finalize())
    }

    fn copy(&self, source: Sql, target: Sql) -> Result<()> {
        let Self { name, filter, columns, .. } = self;
        // A server that was only tried out has left its owner's token.
        target.execute(&format!("DELETE FROM {name} WHERE {filter}"), &[])?;
        let values: Vec<_> = (1..=columns.len()).map(|number| format!("?{number}")).collect();
        let insert = format!("INSERT INTO {name} ({}) VALUES ({})", self.names(), values.join(", "));
        let written = self.read(source, |page| {
            let rows = page.iter().map(|cells| cells.iter().map(|cell| &**cell).collect::<Vec<_>>());
            target.execute_each(&insert, rows).map(drop)
        })?;
        let same = self.read(target, |_| Ok(()))? == written;
        same.then_some(()).ok_or_else(|| Error::Damaged(format!("the copy of the table {name} differs")))
    }
}

fn require_no_levels(target: Sql) -> Result<()> {
    let refusal =
        || Error::Invalid("there are levels at the destination already; choose an empty one".to_owned());
    if target.exists("SELECT 1 FROM levels LIMIT 1", &[])? { Err(refusal()) } else { Ok(()) }
}

/// In one transaction, which commits only when every table has been read back and found equal.
pub(crate) fn copy_tables(source: Sql, target: &Database) -> Result<()> {
    target.write(|target| {
        require_no_levels(target)?;
        TABLES.iter().try_for_each(|table| table.copy(source, target))?;
        if let Sql::Postgres(_) = target {
            let numbered = TABLES.iter().filter(|table| ["key", "id"].contains(&table.order));
            for Table { name: table, order: column, .. } in numbered {
                let restart = format!(
                    "SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}"
                );
                target.execute(&restart, &[])?;
            }
        }
        Ok(())
    })
}

fn copy_blobs(source: &Store, target: &Store, hashes: &[BlobHash], progress: &OnProgress) -> Result<()> {
    let (taken, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let Some(hash) = hashes.get(taken.fetch_add(1, Ordering::Relaxed)) {
            // What an interrupted run has copied stays.
            if target.open_blob(hash).is_err() {
                target.objects.put(&blobs::name(hash), &source.open_blob(hash)?)?;
                target.open_blob(hash)?;
            }
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, hashes.len());
        }
        Ok(())
    };
    let stop_others = |_: &Error| taken.store(hashes.len(), Ordering::Relaxed);
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..BLOBS_AT_ONCE).map(|_| scope.spawn(|| work().inspect_err(stop_others))).collect();
        threads
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

type OnProgress<'a> = dyn Fn(usize, usize) + Sync + 'a;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Moved {
    pub levels: usize,
    pub blobs: usize,
}

/// Copies a store that no server is using into one that has no levels, and reads all of it back. The
/// source stays as it is. The target gets all of the levels or none, so a failed run can be repeated.
///
/// Documents carry on, so replicas need not start afresh. `progress` hears how many of how many blobs are done.
pub fn migrate(source: &Store, target: &Store, progress: &OnProgress) -> Result<Moved> {
    let require_rest = || match source.has_members()? || target.has_members()? {
        true => Err(Error::Invalid("a server is using the database; stop them all first".to_owned())),
        false => Ok(()),
    };
    require_rest()?;
    target.database.read(require_no_levels)?;
    let blobs = source.database.snapshot(|snapshot| {
        let hashes = Vec::from_iter(blobs::granted(snapshot)?);
        copy_blobs(source, target, &hashes, progress)?;
        require_rest()?;
        copy_tables(snapshot, &target.database).map(|()| hashes.len())
    })?;
    let levels = target.levels()?;
    for (level, series) in levels.iter().flat_map(|level| [(level, Series::Level), (level, Series::Room)]) {
        for checkpoint in source.checkpoints(level, series)? {
            match source.checkpoint(level, &checkpoint) {
                Ok(bytes) => _ = target.put_checkpoint(level, series, checkpoint.position, &bytes)?,
                Err(error) => tracing::warn!(level = level.name, %error, "a checkpoint stays behind"),
            }
        }
    }
    Ok(Moved { levels: levels.len(), blobs })
}
