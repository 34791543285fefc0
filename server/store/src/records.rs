//! Small JSON records about a level that are no part of it: tags, comments, approvals and the like.

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, LevelRecord, Result, Store,
    database::{Sql, is_key, require_key, signed, to_json},
};

pub const APPROVALS: &str = "approval";
pub const TAGS: &str = "tag";

/// One space of one level's records. Those of the level 0 are about the store itself, and stay behind when its
/// data moves. Those of the level -1 are about blobs.
#[derive(Clone, Copy)]
pub(crate) struct RecordSpace<'a> {
    pub level: i64,
    pub space: &'a str,
}

pub(crate) fn get<T: DeserializeOwned>(sql: Sql, records: RecordSpace, key: &str) -> Result<Option<T>> {
    if !is_key(key) {
        return Ok(None);
    }
    let query = "SELECT value FROM records WHERE level = ?1 AND space = ?2 AND key = ?3";
    sql.one(query, &[&records.level, &records.space, &key], |row| row.json(0, records.space))
}

pub(crate) fn all<T: DeserializeOwned>(sql: Sql, records: RecordSpace) -> Result<Vec<T>> {
    let query = "SELECT value FROM records WHERE level = ?1 AND space = ?2 ORDER BY rowid";
    sql.all(query, &[&records.level, &records.space], |row| row.json(0, records.space))
}

pub(crate) fn put(sql: Sql, records: RecordSpace, key: &str, value: &impl Serialize) -> Result<()> {
    require_key(key)?;
    let upsert = "INSERT INTO records (level, space, key, value) VALUES (?1, ?2, ?3, ?4)
                  ON CONFLICT (level, space, key) DO UPDATE SET value = excluded.value";
    sql.execute(upsert, &[&records.level, &records.space, &key, &to_json(value)]).map(drop)
}

pub(crate) fn remove(sql: Sql, records: RecordSpace, key: &str) -> Result<()> {
    let delete = "DELETE FROM records WHERE level = ?1 AND space = ?2 AND key = ?3";
    sql.execute(delete, &[&records.level, &records.space, &key]).map(drop)
}

impl Store {
    pub fn record<T: DeserializeOwned>(
        &self,
        level: &LevelRecord,
        space: &str,
        key: &str,
    ) -> Result<Option<T>> {
        self.database.read(|it| get(it, RecordSpace { level: level.key, space }, key))
    }

    /// Oldest first.
    pub fn records<T: DeserializeOwned>(&self, level: &LevelRecord, space: &str) -> Result<Vec<T>> {
        self.database.read(|it| all(it, RecordSpace { level: level.key, space }))
    }

    /// Of the records whose JSON has `part` in it, the newest `limit` before the one with the key `before`.
    /// Oldest first. A `%` in `part` stands for any text.
    pub fn records_with<T: DeserializeOwned>(
        &self,
        level: &LevelRecord,
        space: &str,
        part: &str,
        before: Option<&str>,
        limit: u64,
    ) -> Result<Vec<T>> {
        let query = "SELECT value FROM records WHERE level = ?1 AND space = ?2 AND value LIKE ?3 AND rowid <
            coalesce((SELECT rowid FROM records WHERE level = ?1 AND space = ?2 AND key = ?4), ?5)
            ORDER BY rowid DESC LIMIT ?6";
        let pattern = format!("%{part}%");
        let mut found = self.database.read(|it| {
            it.all(query, &[&level.key, &space, &pattern, &before, &i64::MAX, &signed(limit)], |row| {
                row.json(0, space)
            })
        })?;
        found.reverse();
        Ok(found)
    }

    /// How many records have `part` in their JSON.
    pub fn count_records_with(&self, level: &LevelRecord, space: &str, part: &str) -> Result<u64> {
        let query = "SELECT count(*) FROM records WHERE level = ?1 AND space = ?2 AND value LIKE ?3";
        self.database.read(|it| it.count(query, &[&level.key, &space, &format!("%{part}%")]))
    }

    /// Replaces a record, or its absence, with what `change` makes of it. No other change comes between.
    pub fn change_record<T: Serialize + DeserializeOwned, E: From<Error>>(
        &self,
        level: &LevelRecord,
        space: &str,
        key: &str,
        change: impl FnOnce(Option<T>) -> Result<T, E>,
    ) -> Result<T, E> {
        let records = RecordSpace { level: level.key, space };
        self.database.write(|it| match change(get(it, records, key)?) {
            Ok(value) => put(it, records, key, &value).map(|()| Ok(value)),
            Err(error) => Ok(Err(error)),
        })?
    }

    /// Writes a record that belongs to whoever has [claimed](Self::claim) the level, and only during their term.
    pub fn put_record_under_lease(
        &self,
        level: &LevelRecord,
        space: &str,
        key: &str,
        value: &impl Serialize,
    ) -> Result<()> {
        self.database.write(|it| {
            let held = "SELECT FROM leases WHERE name = ?1 AND term = ?2 FOR SHARE";
            if self.server_id().is_some() && !it.exists(held, &[&level.name, &level.term])? {
                return Err(Error::LeaseLost(level.name.clone()));
            }
            put(it, RecordSpace { level: level.key, space }, key, value)
        })
    }

    /// Adds the record that `make` makes for the next number in a space, counting from 1.
    pub fn add_record<T: Serialize>(
        &self,
        level: &LevelRecord,
        space: &str,
        make: impl FnOnce(u64) -> T,
    ) -> Result<T> {
        self.database.write(|it| {
            let query = "SELECT count(*) + 1 FROM records WHERE level = ?1 AND space = ?2";
            let number = it.count(query, &[&level.key, &space])?;
            let value = make(number);
            put(it, RecordSpace { level: level.key, space }, &number.to_string(), &value).map(|()| value)
        })
    }
}
