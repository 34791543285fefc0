//! The list of levels.

use rusqlite::{OptionalExtension, params};
use setdress_model::Id;
use setdress_protocol::api::Origin;

use crate::{
    Batch, Error, Result, Store,
    database::{count, signed},
    journal::Row,
};

#[derive(Clone, Debug, PartialEq)]
pub struct LevelRecord {
    pub(crate) key: i64,
    pub id: Id,
    pub name: String,
    pub fork: Option<Origin>,
    /// The commits up to this sequence number belong to earlier documents. Their revisions still count.
    pub epoch_start: u64,
}

const COLUMNS: &str = "SELECT key, id, name, fork_level, fork_revision, epoch_start FROM levels";

fn record(row: &rusqlite::Row) -> rusqlite::Result<LevelRecord> {
    let id = |text: String| {
        text.parse().map_err(|error| {
            rusqlite::Error::FromSqlConversionFailure(1, rusqlite::types::Type::Text, Box::new(error))
        })
    };
    let fork = row
        .get::<_, Option<String>>(3)?
        .map(|level| Ok::<_, rusqlite::Error>(Origin { level: id(level)?, revision: count(row, 4)? }));
    Ok(LevelRecord {
        key: row.get(0)?,
        id: id(row.get(1)?)?,
        name: row.get(2)?,
        fork: fork.transpose()?,
        epoch_start: count(row, 5)?,
    })
}

impl Store {
    /// Makes a level together with its first commit.
    pub fn create_level(&self, name: &str, fork: Option<Origin>, first: &Batch) -> Result<LevelRecord> {
        let (id, row) = (Id::random(), Row::of(first));
        self.database.write(|it| {
            let inserted = it.execute(
                "INSERT INTO levels (id, name, fork_level, fork_revision) VALUES (?, ?, ?, ?) ON CONFLICT (name) DO NOTHING",
                params![id.to_string(), name, fork.map(|it| it.level.to_string()), fork.map(|it| signed(it.revision))],
            )?;
            if inserted == 0 {
                return Err(Error::Exists(format!("the level {name}")));
            }
            let key = it.last_insert_rowid();
            row.insert(it, key)?;
            Ok(LevelRecord { key, id, name: name.to_owned(), fork, epoch_start: 0 })
        })
    }

    pub fn level(&self, name: &str) -> Result<Option<LevelRecord>> {
        self.database.read(|it| {
            Ok(it
                .prepare_cached(&format!("{COLUMNS} WHERE name = ?"))?
                .query_row([name], record)
                .optional()?)
        })
    }

    /// In order of name.
    pub fn levels(&self) -> Result<Vec<LevelRecord>> {
        self.database.read(|it| {
            Ok(it
                .prepare(&format!("{COLUMNS} ORDER BY name"))?
                .query_map([], record)?
                .collect::<Result<_, _>>()?)
        })
    }

    /// Makes every level start a new document from what it is now. No level may be open.
    pub(crate) fn start_epochs(&self) -> Result<()> {
        let update =
            "UPDATE levels SET epoch_start = (SELECT max(sequence) FROM journal WHERE level = levels.key)";
        self.database.write(|it| Ok(it.execute_batch(update)?))
    }
}
