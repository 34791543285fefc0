//! Which of the servers that share a database may write each level.
//!
//! A server renews one row of its own, however many levels it has. Once that has expired, by the
//! database's clock, any other server deletes it, and its leases go with it. Each opening of a level has
//! a term of its own, which every commit checks. So no server's clock, and no pause, can make two writers.

use std::{net::IpAddr, time::Duration};

use setdress_model::Id;

use crate::{
    Error, LevelRecord, Result, Store,
    database::{Postgres, Row, Sql, is_key, signed},
    tokens,
};

/// How to reach a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: Id,
    /// A host and port.
    pub address: String,
    /// The certificate that it shows, in DER.
    pub certificate: Vec<u8>,
}

/// What a server learns each time that it renews.
#[derive(Debug)]
pub struct Renewal {
    /// If not, it has just joined, and holds no lease whatever it held before.
    pub continued: bool,
    pub members: Vec<Id>,
    /// This changes whenever a token or a level has: the count of tokens, and the latest entry of the audit log.
    pub changes: (u64, u64),
    /// How many standbys follow the database without a commit waiting for them.
    pub lagging_standbys: u64,
}

/// After a restart of the database, servers get one lease's time to find it again.
const EXPIRED: &str = "expires < now() AND pg_postmaster_start_time() + make_interval(secs => ?1) < now()";

/// Only a role with `pg_monitor` sees each standby's state, and any other must go by its name. Tools that
/// follow the log are listed too, and can never be promoted.
const LAGGING_STANDBYS: &str = r#"
    SELECT count(*) FROM pg_stat_replication
    WHERE application_name NOT IN ('pg_basebackup', 'pg_receivewal')
    AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = pid AND slot_type = 'logical')
    AND NOT coalesce(
        sync_state IN ('sync', 'quorum'),
        ARRAY['*', lower(application_name)]
            && regexp_split_to_array(lower(current_setting('synchronous_standby_names')), '[ ,()"]+')
    )"#;

fn member(row: Row) -> Result<Member> {
    Ok(Member {
        id: row.id(0)?,
        address: row.get(1)?,
        certificate: row.get::<Option<_>>(2)?.unwrap_or_default(),
    })
}

/// Their connections are ended first, since one that stalled halfway through a commit holds locks.
fn evict_expired(sql: Sql, seconds: f64) -> Result<()> {
    let end = format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity, servers
         WHERE application_name = 'setdress ' || id AND usename = current_user AND {EXPIRED}"
    );
    sql.execute(&end, &[&seconds])?;
    let delete = format!("DELETE FROM servers WHERE {EXPIRED} RETURNING address");
    for address in sql.all(&delete, &[&seconds], |row| row.get::<String>(0))? {
        tracing::warn!(address, "a server has let its lease expire, and its levels are free");
    }
    Ok(())
}

impl Store {
    /// What this process is called among the servers, if the database is one that they can share.
    pub fn server_id(&self) -> Option<Id> {
        self.database.postgres().map(|postgres| postgres.server)
    }

    fn shared(&self) -> Result<&Postgres> {
        self.database.postgres().ok_or_else(|| Error::Invalid("only PostgreSQL can be shared".to_owned()))
    }

    /// This machine's address as the database sees it.
    pub fn own_address(&self) -> Result<Option<IpAddr>> {
        let query = "SELECT host(inet_client_addr())";
        let text = self
            .shared()?
            .session(|it| Sql::Postgres(it).one(query, &[], |row| row.get::<Option<String>>(0)))?;
        Ok(text.flatten().and_then(|text| text.parse().ok()))
    }

    /// Joins the servers, or stays among them, for `lease` from now. Meanwhile `token` is a worker's on all.
    pub fn renew(&self, own: &Member, token: &str, lease: Duration) -> Result<Renewal> {
        let (id, seconds) = (own.id.to_string(), lease.as_secs_f64());
        self.shared()?.renewal(lease, |sql| {
            let renew = "UPDATE servers SET expires = now() + make_interval(secs => ?2) WHERE id = ?1";
            let continued = sql.execute(renew, &[&id, &seconds])? == 1;
            if !continued {
                let join = "INSERT INTO servers VALUES (?1, ?2, ?3, ?4, now() + make_interval(secs => ?5))";
                sql.execute(join, &[&id, &own.address, &own.certificate, &tokens::hash(token), &seconds])?;
            }
            if sql.exists(&format!("SELECT FROM servers WHERE {EXPIRED} LIMIT 1"), &[&seconds])?
                && let Err(error) = evict_expired(sql, seconds)
            {
                tracing::warn!(%error, "an expired server could not be removed yet");
            }
            let members = sql.all("SELECT id FROM servers", &[], |row| row.id(0))?;
            let counts = "SELECT count(*), (SELECT coalesce(max(id), 0) FROM audit) FROM tokens";
            let changes = sql.one(counts, &[], |row| Ok((row.count(0)?, row.count(1)?)))?;
            let lagging_standbys = sql.count(LAGGING_STANDBYS, &[])?;
            Ok(Renewal { continued, members, changes: changes.unwrap_or_default(), lagging_standbys })
        })
    }

    /// Leaves the servers, and gives up every lease.
    pub fn leave(&self) -> Result<()> {
        let id = self.shared()?.server.to_string();
        self.database.read(|it| it.execute("DELETE FROM servers WHERE id = ?1", &[&id]).map(drop))
    }

    /// Who holds the lease of this name.
    pub fn holder(&self, name: &str) -> Result<Option<Member>> {
        if self.server_id().is_none() || !is_key(name) {
            return Ok(None);
        }
        let query = "SELECT id, address, certificate FROM leases JOIN servers ON server = id WHERE name = ?1";
        self.database.read(|it| it.one(query, &[&name], member))
    }

    /// Takes the lease of this name if it is free.
    pub fn reserve(&self, name: &str) -> Result<()> {
        let (id, insert) =
            (self.shared()?.server.to_string(), "INSERT INTO leases VALUES (?1, ?2) ON CONFLICT DO NOTHING");
        self.database.read(|it| it.execute(insert, &[&name, &id]).map(drop))
    }

    /// Starts a new term on a level whose lease is free or this server's. Only the record that this gives
    /// can be appended to.
    pub fn claim(&self, level: &LevelRecord) -> Result<LevelRecord> {
        let Some(id) = self.server_id() else { return Ok(level.clone()) };
        // The lock makes a new generation wait, so that it ends this term too.
        let upsert = "INSERT INTO leases SELECT ?1::text, ?2::text
                      WHERE EXISTS (SELECT FROM levels WHERE key = ?3 AND generation = ?4 FOR SHARE)
                      ON CONFLICT (name) DO UPDATE SET term = DEFAULT WHERE leases.server = ?2 RETURNING term";
        let (id, generation) = (id.to_string(), signed(level.generation));
        match self
            .database
            .read(|it| it.one(upsert, &[&level.name, &id, &level.key, &generation], |row| row.get(0)))?
        {
            None => self.require_current(level).and(Err(Error::LeaseLost(level.name.clone()))),
            term => Ok(LevelRecord { term, ..level.clone() }),
        }
    }

    /// Ends the term of a claimed level, unless a later one has begun.
    pub fn release(&self, level: &LevelRecord) -> Result<()> {
        let Some(term) = level.term else { return Ok(()) };
        let delete = "DELETE FROM leases WHERE name = ?1 AND term = ?2";
        self.database.read(|it| it.execute(delete, &[&level.name, &term]).map(drop))
    }

    /// Whether any server is running on the database.
    pub(crate) fn has_members(&self) -> Result<bool> {
        let query = "SELECT FROM servers WHERE expires > now() LIMIT 1";
        Ok(self.server_id().is_some() && self.database.read(|it| it.exists(query, &[]))?)
    }
}
