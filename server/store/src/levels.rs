//! The list of levels.

use setdress_model::Id;
use setdress_protocol::api::{LevelInfo, Origin, Problem, problem};

use crate::{
    Batch, Error, Result, Store,
    database::{self, is_key, require_key, signed},
    journal::Row,
};

#[derive(Clone, Debug, PartialEq)]
pub struct LevelRecord {
    pub(crate) key: i64,
    /// The lease that its commits are made under, where servers share the database.
    pub(crate) term: Option<i64>,
    pub id: Id,
    pub name: String,
    pub fork: Option<Origin>,
    /// The commits up to this sequence number belong to earlier documents. Their revisions still count.
    pub epoch_start: u64,
    pub archived: bool,
    pub protected: bool,
    /// It grows with each change to its name or state, and each purge. Only the present one can be written to.
    pub generation: u64,
}

impl LevelRecord {
    /// Why nobody may edit it, if that is so.
    pub fn read_only(&self) -> Option<Problem> {
        let name = &self.name;
        if self.archived {
            return Some(problem!(
                Forbidden,
                "{name} is archived, and can only be read until it is restored"
            ));
        }
        self.protected
            .then(|| problem!(Forbidden, "{name} is protected: make a branch, and ask for a review of it"))
    }

    pub fn info(&self, revision: u64) -> LevelInfo {
        LevelInfo {
            id: self.id,
            name: self.name.clone(),
            revision,
            fork: self.fork,
            archived: self.archived,
            protected: self.protected,
        }
    }
}

pub(crate) const COLUMNS: &str =
    "key, id, name, fork_level, fork_revision, epoch_start, state, generation, protected";
pub(crate) const COLUMN_COUNT: usize = 9;

fn select(condition: &str) -> String {
    format!("SELECT {COLUMNS} FROM levels WHERE state <> 'deleted' AND {condition}")
}

pub(crate) fn record(row: database::Row) -> Result<LevelRecord> {
    let origin = |_: String| Ok::<_, Error>(Origin { level: row.id(3)?, revision: row.count(4)? });
    Ok(LevelRecord {
        key: row.get(0)?,
        term: None,
        id: row.id(1)?,
        name: row.get(2)?,
        fork: row.get::<Option<String>>(3)?.map(origin).transpose()?,
        epoch_start: row.count(5)?,
        archived: row.get::<String>(6)? == "archived",
        generation: row.count(7)?,
        protected: row.count(8)? > 0,
    })
}

impl Store {
    /// Makes a level together with its first commit.
    pub fn create_level(&self, name: &str, fork: Option<Origin>, first: &Batch) -> Result<LevelRecord> {
        require_key(name)?;
        let (id, row) = (Id::random(), Row::of(first));
        self.database.write(|it| {
            let insert = format!(
                "INSERT INTO levels (id, name, fork_level, fork_revision) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (name) DO NOTHING RETURNING {COLUMNS}"
            );
            let (origin, revision) = fork.map(|it| (it.level.to_string(), signed(it.revision))).unzip();
            let level = it.one(&insert, &[&id.to_string(), &name, &origin, &revision], record)?;
            let level = level.ok_or_else(|| Error::Exists(format!("the level {name}")))?;
            row.insert(it, level.key).map(|()| level)
        })
    }

    pub fn level(&self, name: &str) -> Result<Option<LevelRecord>> {
        if !is_key(name) {
            return Ok(None);
        }
        self.database.read(|it| it.one(&select("name = ?1"), &[&name], record))
    }

    pub fn level_by_id(&self, id: Id) -> Result<Option<LevelRecord>> {
        self.database.read(|it| it.one(&select("id = ?1"), &[&id.to_string()], record))
    }

    /// The levels that once had this name, deleted ones too, the latest first.
    pub fn formerly_named(&self, name: &str) -> Result<Vec<Id>> {
        if !is_key(name) {
            return Ok(Vec::new());
        }
        let query = "SELECT id FROM former_names JOIN levels ON level = key
                     WHERE former_names.name = ?1 ORDER BY former_names.generation DESC";
        self.database.read(|it| it.all(query, &[&name], |row| row.id(0)))
    }

    /// Archived ones too, in order of name.
    pub fn levels(&self) -> Result<Vec<LevelRecord>> {
        self.database.read(|it| it.all(&select("true ORDER BY name"), &[], record))
    }

    /// The revision that a level had in the backup that it was last restored from, if it was.
    pub fn restored_at(&self, level: &LevelRecord) -> Result<Option<u64>> {
        let query = "SELECT coalesce(max(revision), 0) FROM journal WHERE level = ?1 AND sequence <= ?2";
        let revision = self.database.read(|it| it.count(query, &[&level.key, &signed(level.epoch_start)]))?;
        Ok((level.epoch_start > 0).then_some(revision))
    }

    /// Makes every level start a new document from what it is now. No level may be open.
    pub(crate) fn start_epochs(&self) -> Result<()> {
        let update = "UPDATE levels SET epoch_start =
                      (SELECT coalesce(max(sequence), 0) FROM journal WHERE level = levels.key)";
        self.database.write(|it| it.execute(update, &[]).map(drop))
    }
}
