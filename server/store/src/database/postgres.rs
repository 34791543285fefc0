//! The PostgreSQL database, which many servers share, through a pool of connections.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    ops::ControlFlow,
    time::Duration,
};

use futures_util::{TryStreamExt, future::try_join_all};
use parking_lot::{Condvar, Mutex};
use setdress_model::Id;
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Config, NoTls, Statement, error::SqlState, types::ToSql};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{FORMAT, Parameters, Sql, postgres_url, signed};
use crate::{Error, Result, runtime};

const TABLES: &str = include_str!("postgres.sql");
/// A server has this many connections at most, and one more for its lease.
const MAX_SESSIONS: usize = 16;
/// How long an answer, or a free connection, may take.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A commit must be on disk, and on that of any synchronous standby, before it is acknowledged, whatever the
/// database's default. A stricter setting stays.
const SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') IN ('off', 'local', 'remote_write')";
/// The lock is released if its holder stalls, since every other writer waits for it.
const BEGIN_WRITE: &str = "
    BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s';
    SELECT pg_advisory_xact_lock(hashtext('setdress'), hashtext(current_schema()))";
const BEGIN_SNAPSHOT: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";
/// A renewal that a crash of the database loses is made again, so none waits for the disk.
const RENEWAL_SETTINGS: &str = "SET synchronous_commit = off; SET lock_timeout = '500ms'";

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        })
    }
}

fn silent() -> Error {
    Error::Postgres("it does not answer".to_owned())
}

pub(crate) struct Postgres {
    /// Names this process among the servers, and its connections too.
    pub server: Id,
    config: Config,
    tls: Option<MakeRustlsConnect>,
    pool: Mutex<Pool>,
    freed: Condvar,
    /// A connection apart, so that renewing the lease never queues behind other work.
    renewal: Mutex<Option<Session>>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Session>,
    lent: usize,
}

/// A place in the pool, which a panic gives back too.
struct PoolSlot<'a>(&'a Postgres);

impl Drop for PoolSlot<'_> {
    fn drop(&mut self) {
        self.0.pool.lock().lent -= 1;
        self.0.freed.notify_one();
    }
}

impl Postgres {
    /// With `create`, a database that has no tables of ours gets them.
    pub fn open(url: &str, create: bool) -> Result<Self> {
        let ((mut config, tls), server) = (postgres_url::parse(url.trim())?, Id::random());
        config.application_name(format!("setdress {server}"));
        let (pool, freed, renewal) = Default::default();
        let postgres = Self { server, config, tls, pool, freed, renewal };
        postgres.write(|session| {
            let sql = Sql::Postgres(session);
            let listed =
                "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'setdress'";
            if !sql.exists(listed, &[])? {
                if !create {
                    return Err(Error::Invalid("the database holds no Setdress data".to_owned()));
                }
                session.batch(TABLES)?;
                sql.execute("INSERT INTO setdress VALUES (?1)", &[&signed(FORMAT.into())])?;
            }
            match u32::try_from(sql.count("SELECT format FROM setdress", &[])?).unwrap_or(u32::MAX) {
                1..=FORMAT => Ok(()),
                newer => Err(Error::Newer(newer)),
            }
        })?;
        Ok(postgres)
    }

    fn connect(&self, timeout: Duration) -> Result<Session> {
        let connecting = async {
            // What ends a connection reaches whoever is waiting on it.
            Ok::<_, Error>(match self.tls.clone() {
                Some(tls) => self.config.connect(tls).await.map(|(client, it)| (client, tokio::spawn(it)))?,
                None => self.config.connect(NoTls).await.map(|(client, it)| (client, tokio::spawn(it)))?,
            })
        };
        let (client, task) = runtime::wait(async { tokio::time::timeout(timeout, connecting).await })
            .map_err(|_| silent())??;
        let (statements, broken) = Default::default();
        let session = Session { client, task: task.abort_handle(), statements, broken, timeout };
        session.batch(SETTINGS).map(|()| session)
    }

    pub fn session<T>(&self, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        let mut pool = self.pool.lock();
        if self.freed.wait_while_for(&mut pool, |pool| pool.lent == MAX_SESSIONS, TIMEOUT).timed_out() {
            return Err(silent());
        }
        pool.lent += 1;
        pool.idle.retain(Session::is_sound);
        let idle = pool.idle.pop();
        drop(pool);
        let _slot = PoolSlot(self);
        let session = idle.map_or_else(|| self.connect(TIMEOUT), Ok)?;
        let result = work(&session);
        if session.is_sound() {
            self.pool.lock().idle.push(session);
        }
        result
    }

    fn transaction<T>(&self, begin: &str, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        self.session(|session| {
            let result = session.batch(begin).and_then(|()| work(session));
            let result = result.and_then(|value| session.batch("COMMIT").map(|()| value));
            // Closing the connection rolls back, even if it no longer answers.
            session.broken.set(session.broken.get() || result.is_err());
            result
        })
    }

    pub fn write<T>(&self, changes: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        self.transaction(BEGIN_WRITE, changes)
    }

    pub fn snapshot<T>(&self, query: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        self.transaction(BEGIN_SNAPSHOT, query)
    }

    /// Runs `work` on the connection that is kept for the lease.
    pub fn renewal<T>(&self, timeout: Duration, work: impl FnOnce(Sql) -> Result<T>) -> Result<T> {
        let mut kept = self.renewal.lock();
        let fresh = || self.connect(timeout).and_then(|it| it.batch(RENEWAL_SETTINGS).map(|()| it));
        let session = kept.take().filter(Session::is_sound).map_or_else(fresh, Ok)?;
        work(Sql::Postgres(kept.insert(session)))
    }
}

/// One connection.
pub(crate) struct Session {
    client: Client,
    task: AbortHandle,
    statements: RefCell<HashMap<String, Statement>>,
    /// Whether it was left in the middle of something.
    broken: Cell<bool>,
    timeout: Duration,
}

impl Drop for Session {
    fn drop(&mut self) {
        // A sound one says goodbye by itself.
        if self.broken.get() {
            self.task.abort();
        }
    }
}

fn on_the_wire<'a>(parameters: &Parameters<'a>) -> Vec<&'a dyn ToSql> {
    parameters.iter().map(|it| *it as &dyn ToSql).collect()
}

impl Session {
    fn is_sound(&self) -> bool {
        !self.broken.get() && !self.client.is_closed()
    }

    fn wait<T>(&self, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let answer = runtime::wait(async { tokio::time::timeout(self.timeout, answer).await });
        let answer = answer.inspect_err(|_| self.broken.set(true)).map_err(|_| silent())?;
        // The next connection may find the database that has taken over.
        if answer.as_ref().is_err_and(|error| error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION)) {
            self.broken.set(true);
        }
        Ok(answer?)
    }

    fn batch(&self, statements: &str) -> Result<()> {
        self.wait(self.client.batch_execute(statements))
    }

    fn prepare(&self, text: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.borrow().get(text) {
            return Ok(statement.clone());
        }
        let statement = self.wait(self.client.prepare(&text.replace('?', "$")))?;
        self.statements.borrow_mut().insert(text.to_owned(), statement.clone());
        Ok(statement)
    }

    pub(super) fn execute_each<'a>(
        &self,
        statement: &str,
        lists: impl IntoIterator<Item: AsRef<Parameters<'a>>>,
    ) -> Result<u64> {
        let statement = self.prepare(statement)?;
        // Each is sent when it is first polled, and so they go in order.
        let all = lists.into_iter().map(|it| self.client.execute_raw(&statement, on_the_wire(it.as_ref())));
        Ok(self.wait(try_join_all(all))?.into_iter().sum())
    }

    pub(super) fn each<B>(
        &self,
        query: &str,
        parameters: &Parameters,
        mut visit: impl FnMut(&tokio_postgres::Row) -> Result<ControlFlow<B>>,
    ) -> Result<Option<B>> {
        let rows = self.wait(self.client.query_raw(&self.prepare(query)?, on_the_wire(parameters)))?;
        let mut rows = std::pin::pin!(rows);
        while let Some(row) = self.wait(rows.try_next())? {
            let step = visit(&row);
            if !matches!(step, Ok(ControlFlow::Continue(()))) {
                // The rest is on its way, and may be a whole journal.
                self.broken.set(true);
                return step.map(ControlFlow::break_value);
            }
        }
        Ok(None)
    }
}
