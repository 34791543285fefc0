//! Small JSON records about a level that are no part of it: tags, comments, approvals and the like.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, LevelRecord, Result, Store,
    database::{count, from_json, to_json},
};

fn get<T: DeserializeOwned>(
    connection: &Connection,
    level: &LevelRecord,
    space: &str,
    key: &str,
) -> Result<Option<T>> {
    let mut query =
        connection.prepare_cached("SELECT value FROM records WHERE level = ? AND space = ? AND key = ?")?;
    let text: Option<String> =
        query.query_row(params![level.key, space, key], |row| row.get(0)).optional()?;
    text.map(|text| from_json(&text, space)).transpose()
}

fn put(
    connection: &Connection,
    level: &LevelRecord,
    space: &str,
    key: &str,
    value: &impl Serialize,
) -> Result<()> {
    let upsert = "INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value";
    Ok(connection.execute(upsert, params![level.key, space, key, to_json(value)]).map(drop)?)
}

impl Store {
    pub fn record<T: DeserializeOwned>(
        &self,
        level: &LevelRecord,
        space: &str,
        key: &str,
    ) -> Result<Option<T>> {
        self.database.read(|it| get(it, level, space, key))
    }

    /// Oldest first.
    pub fn records<T: DeserializeOwned>(&self, level: &LevelRecord, space: &str) -> Result<Vec<T>> {
        self.database.read(|it| {
            let mut query =
                it.prepare_cached("SELECT value FROM records WHERE level = ? AND space = ? ORDER BY rowid")?;
            query
                .query_map(params![level.key, space], |row| row.get::<_, String>(0))?
                .map(|text| from_json(&text?, space))
                .collect()
        })
    }

    /// Replaces a record, or its absence, with what `change` makes of it. No other change comes between.
    pub fn change_record<T: Serialize + DeserializeOwned, E: From<Error>>(
        &self,
        level: &LevelRecord,
        space: &str,
        key: &str,
        change: impl FnOnce(Option<T>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.database.write(|it| match change(get(it, level, space, key)?) {
            Ok(value) => put(it, level, space, key, &value).map(|()| Ok(value)),
            Err(error) => Ok(Err(error)),
        })?
    }

    /// Adds the record that `make` makes for the next number in a space, counting from 1.
    pub fn add_record<T: Serialize>(
        &self,
        level: &LevelRecord,
        space: &str,
        make: impl FnOnce(u64) -> T,
    ) -> Result<T> {
        self.database.write(|it| {
            let query = "SELECT count(*) + 1 FROM records WHERE level = ? AND space = ?";
            let number = it.query_row(query, params![level.key, space], |row| count(row, 0))?;
            let value = make(number);
            put(it, level, space, &number.to_string(), &value).map(|()| value)
        })
    }
}
