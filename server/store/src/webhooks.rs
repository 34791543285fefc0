//! Webhooks, and the queue of what is to be posted to each.

use std::collections::BTreeSet;

use setdress_model::{Author, Id};
use setdress_protocol::api::{
    Activity, ActivityKind, AuditAction, AuditEntry, Delivery, DeliveryState, Grant, Time, Topic, Webhook,
};

use crate::{
    Error, LevelRecord, Result, Store, audit,
    database::{Row, Sql, signed, to_json},
    records::{self, RecordSpace},
    tokens,
};

const MAX_WEBHOOKS: usize = 100;
/// How many finished deliveries a webhook keeps, and how many may wait. Beyond those the oldest go.
const KEPT_DELIVERIES: i64 = 100;
const MAX_WAITING: i64 = 10_000;
/// Each level has a record of the last revision that webhooks were told of.
const SPACE: &str = "webhooks";
const EDITS: &str = "edits";
const JOURNAL_PAGE_BYTES: usize = 1 << 20;

/// A delivery that one server has taken on.
pub struct Attempt {
    row: i64,
    pub delivery: Delivery,
    pub body: String,
}

/// The revisions of a level after `from`, of which webhooks have yet to hear.
pub struct NewEdits {
    pub level: Id,
    pub from: u64,
    pub revision: u64,
}

fn webhook(row: Row) -> Result<Webhook> {
    Ok(Webhook { id: row.count(0)?, ..row.json(1, "a webhook")? })
}

fn all(sql: Sql) -> Result<Vec<Webhook>> {
    sql.all("SELECT id, value FROM webhooks ORDER BY id", &[], webhook)
}

fn running(sql: Sql) -> Result<Vec<Webhook>> {
    Ok(all(sql)?.into_iter().filter(|webhook| webhook.stopped.is_none()).collect())
}

/// The log is kept for good, so it has only the URL's host: the rest is often a secret.
fn log(sql: Sql, by: &Author, action: AuditAction, webhook: &Webhook) -> Result<()> {
    let host = webhook.url.split('/').nth(2).and_then(|it| it.rsplit('@').next()).unwrap_or_default();
    let name = format!("webhook {} to {host}", webhook.id);
    let text = match action {
        AuditAction::AddWebhook => format!("added {name}"),
        AuditAction::RemoveWebhook => format!("removed {name}"),
        _ => format!("stopped {name}, because {} is no longer an owner", webhook.author),
    };
    audit::add(sql, &AuditEntry::new(by, action, &webhook.id.to_string(), text)).map(drop)
}

/// Stops, for good, each webhook whose author is no longer an owner, and drops what waits for it. A token can
/// also just expire, so this comes before each delivery too.
pub(crate) fn stop_ownerless(sql: Sql) -> Result<()> {
    let owners = tokens::all(sql)?.into_iter().map(|token| token.grant).filter(Grant::manages_server);
    let owners: BTreeSet<_> = owners.map(|grant| grant.name).collect();
    for mut webhook in running(sql)?.into_iter().filter(|webhook| !owners.contains(&webhook.author)) {
        webhook.stopped = Some(Time::now());
        let id = signed(webhook.id);
        sql.execute("UPDATE webhooks SET value = ?2 WHERE id = ?1", &[&id, &to_json(&webhook)])?;
        sql.execute("DELETE FROM deliveries WHERE webhook = ?1 AND due IS NOT NULL", &[&id])?;
        log(sql, &"Setdress".into(), AuditAction::StopWebhook, &webhook)?;
    }
    Ok(())
}

fn wants_edits(sql: Sql) -> Result<bool> {
    Ok(running(sql)?.iter().any(|webhook| webhook.topics.contains(&Topic::Edits)))
}

fn insert(sql: Sql, webhook: u64, delivery: &Delivery, body: &str) -> Result<()> {
    let insert = "INSERT INTO deliveries (webhook, due, body, value) VALUES (?1, ?2, ?3, ?4)";
    let due = delivery.next_attempt.map(|time| signed(time.0));
    sql.execute(insert, &[&signed(webhook), &due, &body, &to_json(delivery)]).map(drop)
}

fn trim(sql: Sql, webhook: u64) -> Result<()> {
    for (which, kept) in [("due IS NULL", KEPT_DELIVERIES), ("due IS NOT NULL", MAX_WAITING)] {
        let delete = format!(
            "DELETE FROM deliveries WHERE webhook = ?1 AND {which} AND id <=
             (SELECT id FROM deliveries WHERE webhook = ?1 AND {which} ORDER BY id DESC LIMIT 1 OFFSET ?2)"
        );
        sql.execute(&delete, &[&signed(webhook), &kept])?;
    }
    Ok(())
}

pub fn new_delivery(summary: &str) -> Delivery {
    let (time, state, summary) = (Time::now(), DeliveryState::Waiting, summary.to_owned());
    Delivery { id: Id::random(), time, summary, state, attempts: 0, outcome: None, next_attempt: Some(time) }
}

/// Queues an event for every webhook that wants it.
pub(crate) fn enqueue(sql: Sql, activity: &Activity) -> Result<()> {
    let Some(topic) = Topic::of(&activity.what) else { return Ok(()) };
    for webhook in running(sql)? {
        if webhook.topics.contains(&topic) && webhook.level_id.is_none_or(|id| id == activity.level_id) {
            let summary = format!("{}: {}", activity.level, activity.summary);
            insert(sql, webhook.id, &new_delivery(&summary), &to_json(activity))?;
        }
    }
    Ok(())
}

impl Store {
    /// Oldest first.
    pub fn webhooks(&self) -> Result<Vec<Webhook>> {
        self.database.write(|it| stop_ownerless(it).and_then(|()| all(it)))
    }

    /// A webhook with its secret.
    pub fn webhook(&self, id: u64) -> Result<Option<(Webhook, String)>> {
        let query = "SELECT id, value, secret FROM webhooks WHERE id = ?1";
        self.database.read(|it| it.one(query, &[&signed(id)], |row| Ok((webhook(row)?, row.get(2)?))))
    }

    /// Gives it with its id.
    pub fn add_webhook(&self, webhook: Webhook, secret: &str) -> Result<Webhook> {
        self.database.write(|it| {
            if all(it)?.len() >= MAX_WEBHOOKS {
                return Err(Error::Invalid(format!("a server may have at most {MAX_WEBHOOKS} webhooks")));
            }
            if !wants_edits(it)? {
                // Nobody has followed the journals, and what is in them already is no news.
                it.execute("DELETE FROM records WHERE space = ?1", &[&SPACE])?;
                let start = "INSERT INTO records (level, space, key, value) SELECT key, ?1, ?2,
                    CAST(coalesce((SELECT max(revision) FROM journal WHERE level = levels.key), 0) AS TEXT)
                    FROM levels WHERE state <> 'deleted'";
                it.execute(start, &[&SPACE, &EDITS])?;
            }
            let insert = "INSERT INTO webhooks (secret, value) VALUES (?1, ?2) RETURNING id";
            let added = Webhook { id: it.count(insert, &[&secret, &to_json(&webhook)])?, ..webhook };
            log(it, &added.author, AuditAction::AddWebhook, &added).map(|()| added)
        })
    }

    /// Removes it with all that waits for it. Says whether there was one.
    pub fn remove_webhook(&self, id: u64, by: &Author) -> Result<bool> {
        self.database.write(|it| {
            let Some(webhook) = all(it)?.into_iter().find(|webhook| webhook.id == id) else {
                return Ok(false);
            };
            it.execute("DELETE FROM deliveries WHERE webhook = ?1", &[&signed(id)])?;
            it.execute("DELETE FROM webhooks WHERE id = ?1", &[&signed(id)])?;
            log(it, by, AuditAction::RemoveWebhook, &webhook).map(|()| true)
        })
    }

    /// A webhook's latest deliveries, newest first.
    pub fn deliveries(&self, webhook: u64) -> Result<Vec<Delivery>> {
        let query = "SELECT value FROM deliveries WHERE webhook = ?1 ORDER BY id DESC LIMIT ?2";
        self.database
            .read(|it| it.all(query, &[&signed(webhook), &KEPT_DELIVERIES], |row| row.json(0, "a delivery")))
    }

    /// The webhooks that have a delivery due.
    pub fn due_webhooks(&self, now: Time) -> Result<Vec<u64>> {
        let query = "SELECT DISTINCT webhook FROM deliveries WHERE due <= ?1";
        self.database.read(|it| it.all(query, &[&signed(now.0)], |row| row.count(0)))
    }

    /// Takes the webhook's delivery that has been due for longest. No other server gets it before `until`.
    pub fn take_delivery(&self, webhook: u64, now: Time, until: Time) -> Result<Option<Attempt>> {
        let take = "UPDATE deliveries SET due = ?3 WHERE id =
            (SELECT id FROM deliveries WHERE webhook = ?1 AND due <= ?2 ORDER BY due, id LIMIT 1)
            RETURNING id, value, body";
        let read = |row: Row| {
            Ok(Attempt { row: row.get(0)?, delivery: row.json(1, "a delivery")?, body: row.get(2)? })
        };
        self.database.write(|it| {
            stop_ownerless(it)?;
            it.one(take, &[&signed(webhook), &signed(now.0), &signed(until.0)], read)
        })
    }

    /// Stores how an attempt went, and so when the next is due.
    pub fn finish_delivery(&self, webhook: u64, attempt: &Attempt) -> Result<()> {
        let due = attempt.delivery.next_attempt.map(|time| signed(time.0));
        let body = if due.is_some() { &*attempt.body } else { "" };
        self.database.write(|it| {
            let update = "UPDATE deliveries SET due = ?2, body = ?3, value = ?4 WHERE id = ?1";
            it.execute(update, &[&attempt.row, &due, &body, &to_json(&attempt.delivery)])?;
            trim(it, webhook)
        })
    }

    /// Lists a delivery that was never in the queue.
    pub fn add_finished_delivery(&self, webhook: u64, delivery: &Delivery) -> Result<()> {
        self.database.write(|it| insert(it, webhook, delivery, "").and_then(|()| trim(it, webhook)))
    }

    pub fn new_edits(&self) -> Result<Vec<NewEdits>> {
        let query = "SELECT id,
            coalesce((SELECT value FROM records WHERE level = levels.key AND space = ?1 AND records.key = ?2), '0'),
            coalesce((SELECT max(revision) FROM journal WHERE level = levels.key), 0)
            FROM levels WHERE state <> 'deleted'";
        let read =
            |row: Row| Ok(NewEdits { level: row.id(0)?, from: row.json(1, SPACE)?, revision: row.count(2)? });
        self.database.read(|it| {
            let mut levels =
                if wants_edits(it)? { it.all(query, &[&SPACE, &EDITS], read)? } else { Vec::new() };
            levels.retain(|edits| edits.revision > edits.from);
            Ok(levels)
        })
    }

    /// Queues them as one event, unless another server has done so.
    pub fn announce_edits(
        &self,
        level: &LevelRecord,
        &NewEdits { from, revision, .. }: &NewEdits,
    ) -> Result<()> {
        let (mut authors, mut last, mut next) = (BTreeSet::new(), Author::default(), from + 1);
        while next <= revision {
            for commit in self.revisions(level, next, revision, JOURNAL_PAGE_BYTES)? {
                let numbers = next..=revision.min(*commit.numbers().end());
                for number in numbers {
                    (last, next) = (commit.heading(number)?.author, number + 1);
                    authors.insert(last.clone());
                }
            }
        }
        let what = ActivityKind::Edits { from, revision, authors: authors.into_iter().collect() };
        let records = RecordSpace { level: level.key, space: SPACE };
        self.database.write(|it| {
            if records::get(it, records, EDITS)?.unwrap_or(0) != from {
                return Ok(());
            }
            records::put(it, records, EDITS, &revision)?;
            enqueue(it, &Activity::new(&level.name, level.id, last, what))
        })
    }
}
