//! The log of who changed tokens and levels. An entry is written in the transaction of its change.

use setdress_protocol::api::{AuditEntry, AuditPage};

use crate::{
    Result, Store,
    database::{Row, Sql, signed, to_json},
};

/// Gives the entry's number.
pub(crate) fn add(sql: Sql, entry: &AuditEntry) -> Result<u64> {
    sql.count("INSERT INTO audit (value) VALUES (?1) RETURNING id", &[&to_json(entry)])
}

pub(crate) fn latest(sql: Sql) -> Result<u64> {
    sql.count("SELECT coalesce(max(id), 0) FROM audit", &[])
}

impl Store {
    pub fn audit(&self, before: Option<u64>, limit: usize) -> Result<AuditPage> {
        let query = "SELECT id, value FROM audit WHERE id < ?1 ORDER BY id DESC LIMIT ?2";
        let read = |row: Row| Ok(AuditEntry { id: row.count(0)?, ..row.json(1, "the audit log")? });
        let (before, wanted) = (signed(before.unwrap_or(u64::MAX)), signed(limit as u64 + 1));
        let mut entries = self.database.read(|it| it.all(query, &[&before, &wanted], read))?;
        let has_more = entries.len() > limit;
        entries.truncate(limit);
        Ok(AuditPage { next: entries.last().filter(|_| has_more).map(|entry| entry.id), entries })
    }
}
