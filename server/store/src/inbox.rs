//! Each account's inbox, across all levels.
//!
//! Most items tell of something that happened once. One with a subject tells of how a level stands, such as that
//! conflicts wait, and goes when that no longer holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::Author;
use setdress_protocol::api::{Activity, ActivityKind, Grant, InboxItem, InboxPage, InboxQuery, MarkRead};

use crate::{
    Announcement, LevelRecord, Recipient, Result, Store, activity,
    database::{Row, Sql, signed, to_json},
};

/// How many read items an account keeps. Unread ones all stay.
const KEPT_READ: i64 = 1000;
const OF_ACCOUNT: &str =
    "FROM inbox JOIN levels ON levels.key = level WHERE account = ?1 AND state <> 'deleted'";

/// For some accounts, all that stands for each in one level, by subject.
pub type OutstandingItems = BTreeMap<Author, BTreeMap<String, Activity>>;

#[derive(Serialize, Deserialize)]
struct StoredItem {
    mentioned: bool,
    activity: Activity,
}

enum InboxChange<'a> {
    Add(&'a str, &'a Activity),
    Update(i64, Activity),
    Remove(i64),
}

pub(crate) fn add(
    sql: Sql,
    level: &LevelRecord,
    recipient: &Recipient,
    subject: Option<&str>,
    activity: &Activity,
) -> Result<()> {
    let insert = "INSERT INTO inbox (account, level, subject, unread, value) VALUES (?1, ?2, ?3, 1, ?4)";
    let value = to_json(&StoredItem { mentioned: recipient.mentioned, activity: activity.clone() });
    sql.execute(insert, &[&&*recipient.account, &level.key, &subject, &value]).map(drop)
}

fn item(row: Row) -> Result<InboxItem> {
    let StoredItem { mentioned, activity } = row.json(3, "an inbox item")?;
    let activity = activity.in_level(&row.get::<String>(2)?);
    Ok(InboxItem { id: row.count(0)?, unread: row.count(1)? > 0, mentioned, activity })
}

/// A new conflict is news. Fewer of the old ones is not.
fn is_news(old: &ActivityKind, new: &ActivityKind) -> bool {
    matches!((old, new), (ActivityKind::Conflicts { revision: old, .. }, ActivityKind::Conflicts { revision: new, .. }) if new > old)
}

/// What brings the level's items in line with `standing`.
fn changes<'a>(
    sql: Sql,
    level: &LevelRecord,
    standing: &'a OutstandingItems,
) -> Result<Vec<(&'a Author, InboxChange<'a>)>> {
    let query = "SELECT account, subject, id, value FROM inbox WHERE level = ?1 AND subject > ''";
    let read = |row: Row| Ok(((row.get(0)?, row.get(1)?), (row.get(2)?, row.json(3, "an inbox item")?)));
    let mut stored: BTreeMap<(String, String), (i64, StoredItem)> =
        sql.all(query, &[&level.key], read)?.into_iter().collect();
    let mut changes = Vec::new();
    for (account, items) in standing {
        for (subject, new) in items {
            match stored.remove(&(account.to_string(), subject.clone())).map(|(id, it)| (id, it.activity)) {
                Some((_, old)) if old.what == new.what => {}
                Some((id, old)) if !is_news(&old.what, &new.what) => {
                    changes
                        .push((account, InboxChange::Update(id, Activity { time: old.time, ..new.clone() })));
                }
                old => {
                    changes.extend(old.map(|(id, _)| (account, InboxChange::Remove(id))));
                    changes.push((account, InboxChange::Add(subject, new)));
                }
            }
        }
    }
    for ((account, _), (id, _)) in stored {
        changes
            .extend(standing.get_key_value(&*account).map(|(account, _)| (account, InboxChange::Remove(id))));
    }
    Ok(changes)
}

impl Store {
    /// Up to `limit` of an account's items, in the levels that this token of its opens.
    pub fn inbox(&self, grant: &Grant, query: &InboxQuery, limit: usize) -> Result<InboxPage> {
        let account = &*grant.name;
        let least = i64::from(query.unread.unwrap_or(false));
        let counts = format!("SELECT name, count(*) {OF_ACCOUNT} AND unread = 1 GROUP BY name");
        let rows = format!(
            "SELECT inbox.id, unread, name, value {OF_ACCOUNT} AND unread >= ?2 AND inbox.id < ?3
             ORDER BY inbox.id DESC LIMIT ?4"
        );
        self.database.snapshot(|it| {
            let mut counts =
                it.all(&counts, &[&account], |row| Ok((row.get::<String>(0)?, row.count(1)?)))?;
            counts.retain(|(level, _)| grant.covers(level));
            let (mut items, mut before) = (Vec::new(), query.before.unwrap_or(u64::MAX));
            while items.len() <= limit {
                let found = it.all(&rows, &[&account, &least, &signed(before), &(limit as i64 + 1)], item)?;
                let Some(last) = found.last() else { break };
                before = last.id;
                items.extend(found.into_iter().filter(|item| grant.covers(&item.activity.level)));
            }
            let next = (items.len() > limit).then(|| items[limit - 1].id);
            items.truncate(limit);
            let unread = counts.iter().map(|(_, count)| count).sum();
            Ok(InboxPage { items, next, unread, unread_by_level: counts.into_iter().collect() })
        })
    }

    /// Says how many items it marked.
    pub fn mark_read(&self, grant: &Grant, which: &MarkRead) -> Result<u64> {
        let (account, ids) = (&*grant.name, which.ids.iter().collect::<std::collections::HashSet<_>>());
        let is_chosen = |id: &u64| ids.contains(id) || which.up_to.is_some_and(|last| *id <= last);
        self.database.write(|it| {
            let query = format!("SELECT inbox.id, name {OF_ACCOUNT} AND unread = 1");
            let unread = it.all(&query, &[&account], |row| Ok((row.count(0)?, row.get::<String>(1)?)))?;
            let chosen = unread.iter().filter(|(id, level)| is_chosen(id) && grant.covers(level));
            let chosen: Vec<i64> = chosen.map(|(id, _)| signed(*id)).collect();
            let update = "UPDATE inbox SET unread = 0 WHERE id = ?1";
            let marked = it.execute_each(update, chosen.iter().map(|id| [id as _]))?;
            let trim = "DELETE FROM inbox WHERE account = ?1 AND unread = 0 AND subject IS NULL AND id <=
                (SELECT id FROM inbox WHERE account = ?1 AND unread = 0 ORDER BY id DESC LIMIT 1 OFFSET ?2)";
            it.execute(trim, &[&account, &KEPT_READ]).map(|_| marked)
        })
    }

    /// Replaces these accounts' items about how the level stands. What has been read stays read.
    pub fn set_standing(&self, level: &LevelRecord, standing: &OutstandingItems) -> Result<()> {
        if self.database.read(|it| changes(it, level, standing))?.is_empty() {
            return Ok(());
        }
        self.database.write(|it| {
            let mut told = Vec::new();
            for (account, change) in changes(it, level, standing)? {
                match change {
                    InboxChange::Add(subject, activity) => {
                        let recipient = Recipient { account: account.clone(), mentioned: false };
                        add(it, level, &recipient, Some(subject), activity)?;
                    }
                    InboxChange::Update(id, activity) => {
                        let value = to_json(&StoredItem { mentioned: false, activity });
                        it.execute("UPDATE inbox SET value = ?2 WHERE id = ?1", &[&id, &value])?;
                    }
                    InboxChange::Remove(id) => _ = it.execute("DELETE FROM inbox WHERE id = ?1", &[&id])?,
                }
                told.push(account.clone());
            }
            told.dedup();
            activity::log(
                it,
                &Announcement { level: level.id, level_name: level.name.clone(), activity: None, told },
            )
        })
    }
}
