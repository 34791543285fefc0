//! SQL on SQLite or PostgreSQL. Statements are written once, with parameters as `?1`, `?2` and so on.

mod postgres;
mod postgres_url;
mod sqlite;

use std::ops::ControlFlow;

use tokio_postgres::types as wire;

use crate::{Error, Result};
pub(crate) use postgres::Postgres;
pub(crate) use sqlite::{FILE, Sqlite};

/// The version of the stored data as a whole. Format 2 adds optional parts to revisions, and the [`ADDITIONS`].
pub const FORMAT: u32 = 2;
const ADDITIONS: &str = include_str!("database/additions.sql");
/// PostgreSQL cannot index much more.
const MAX_KEY_BYTES: usize = 1024;

pub(crate) enum Database {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

impl Database {
    /// Runs statements, each of which stands alone.
    pub fn read<T>(&self, query: impl FnOnce(Sql) -> Result<T>) -> Result<T> {
        match self {
            Self::Sqlite(sqlite) => sqlite.read(|it| query(Sql::Sqlite(it))),
            Self::Postgres(postgres) => postgres.session(|it| query(Sql::Postgres(it))),
        }
    }

    /// Runs queries that all see one moment, however long they take.
    pub fn snapshot<T>(&self, query: impl FnOnce(Sql) -> Result<T>) -> Result<T> {
        match self {
            Self::Sqlite(sqlite) => sqlite.read(|it| query(Sql::Sqlite(&*it.unchecked_transaction()?))),
            Self::Postgres(postgres) => postgres.snapshot(|it| query(Sql::Postgres(it))),
        }
    }

    /// Makes all of these changes durable, or none. No other such call runs meanwhile, on any server.
    pub fn write<T>(&self, changes: impl FnOnce(Sql) -> Result<T>) -> Result<T> {
        match self {
            Self::Sqlite(sqlite) => sqlite.write(|it| changes(Sql::Sqlite(it))),
            Self::Postgres(postgres) => postgres.write(|it| changes(Sql::Postgres(it))),
        }
    }

    /// Runs one statement that writes, which is a transaction by itself.
    pub fn write_one<T>(&self, statement: impl FnOnce(Sql) -> Result<T>) -> Result<T> {
        match self {
            Self::Sqlite(sqlite) => statement(Sql::Sqlite(&sqlite.writer())),
            Self::Postgres(_) => self.read(statement),
        }
    }

    /// Brings the data to this format before anything is written, so that an earlier version refuses it clearly.
    pub fn upgrade(&self) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.upgrade(),
            Self::Postgres(_) => {
                let mark = format!("UPDATE setdress SET format = {FORMAT} WHERE format < {FORMAT}");
                self.write(|it| it.execute(&mark, &[]).map(drop))
            }
        }
    }

    pub fn postgres(&self) -> Option<&Postgres> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(postgres) => Some(postgres),
        }
    }
}

pub(crate) trait Parameter: rusqlite::ToSql + wire::ToSql + Sync {}
impl<T: rusqlite::ToSql + wire::ToSql + Sync> Parameter for T {}

pub(crate) type Parameters<'a> = [&'a dyn Parameter];

/// A connection to either engine.
#[derive(Clone, Copy)]
pub(crate) enum Sql<'a> {
    Sqlite(&'a rusqlite::Connection),
    Postgres(&'a postgres::Session),
}

fn for_sqlite<'a>(parameters: &'a Parameters<'a>) -> impl rusqlite::Params {
    rusqlite::params_from_iter(parameters.iter().map(|it| *it as &dyn rusqlite::ToSql))
}

impl Sql<'_> {
    /// Says how many rows it changed.
    pub fn execute(self, statement: &str, parameters: &Parameters) -> Result<u64> {
        self.execute_each(statement, [parameters])
    }

    /// The same for each list of parameters, with no round trip between one and the next.
    pub fn execute_each<'a>(
        self,
        statement: &str,
        lists: impl IntoIterator<Item: AsRef<Parameters<'a>>>,
    ) -> Result<u64> {
        match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare_cached(statement)?;
                lists.into_iter().map(|it| Ok(statement.execute(for_sqlite(it.as_ref()))? as u64)).sum()
            }
            Self::Postgres(session) => session.execute_each(statement, lists),
        }
    }

    /// Visits rows as they arrive, until `visit` breaks off.
    pub fn each<B>(
        self,
        query: &str,
        parameters: &Parameters,
        mut visit: impl FnMut(Row) -> Result<ControlFlow<B>>,
    ) -> Result<Option<B>> {
        match self {
            Self::Sqlite(connection) => {
                let mut query = connection.prepare_cached(query)?;
                let mut rows = query.query(for_sqlite(parameters))?;
                while let Some(row) = rows.next()? {
                    if let ControlFlow::Break(value) = visit(Row::Sqlite(row))? {
                        return Ok(Some(value));
                    }
                }
                Ok(None)
            }
            Self::Postgres(session) => session.each(query, parameters, |row| visit(Row::Postgres(row))),
        }
    }

    pub fn all<T>(
        self,
        query: &str,
        parameters: &Parameters,
        mut read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(query, parameters, |row| {
            read(row).map(|it| all.push(it)).map(ControlFlow::<()>::Continue)
        })?;
        Ok(all)
    }

    /// For a statement that gives one row at most.
    pub fn one<T>(
        self,
        query: &str,
        parameters: &Parameters,
        read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(query, parameters, read)?.pop())
    }

    pub fn exists(self, query: &str, parameters: &Parameters) -> Result<bool> {
        Ok(self.one(query, parameters, |_| Ok(()))?.is_some())
    }

    /// For a statement that always gives one count.
    pub fn count(self, query: &str, parameters: &Parameters) -> Result<u64> {
        Ok(self.one(query, parameters, |row| row.count(0))?.unwrap_or_default())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

impl<'a> Row<'a> {
    pub fn get<T: rusqlite::types::FromSql + wire::FromSqlOwned>(self, column: usize) -> Result<T> {
        Ok(match self {
            Self::Sqlite(row) => row.get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub fn bytes(self, column: usize) -> Result<&'a [u8]> {
        Ok(match self {
            Self::Sqlite(row) => row.get_ref(column)?.as_blob().map_err(rusqlite::Error::from)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    /// Reads a column that [`signed`] wrote.
    pub fn count(self, column: usize) -> Result<u64> {
        Ok(self.get::<i64>(column)?.max(0).unsigned_abs())
    }

    pub fn id(self, column: usize) -> Result<setdress_model::Id> {
        self.get::<String>(column)?.parse().map_err(|error| Error::Damaged(format!("an id: {error}")))
    }

    pub fn json<T: serde::de::DeserializeOwned>(self, column: usize, what: &str) -> Result<T> {
        serde_json::from_str(&self.get::<String>(column)?)
            .map_err(|error| Error::Damaged(format!("{what}: {error}")))
    }
}

/// A count as the engines hold it.
pub(crate) fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// Whether both engines can keep something under this name. Nothing is ever kept under any other.
pub(crate) fn is_key(text: &str) -> bool {
    text.len() <= MAX_KEY_BYTES && !text.contains('\0')
}

pub(crate) fn require_key(text: &str) -> Result<()> {
    let why = || format!("a name has at most {MAX_KEY_BYTES} bytes, none of them zero");
    is_key(text).then_some(()).ok_or_else(|| Error::Invalid(why()))
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("a record has a JSON form")
}
