//! Announcements. One transaction puts each in the inboxes, in the webhooks' queues, and in a short log that every
//! server follows for its own connections.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use setdress_protocol::api::{Activity, ActivityKind};

use crate::{
    LevelRecord, Result, Store,
    database::{Sql, signed, to_json},
    inbox, webhooks,
};

/// Far more than can come between two looks of a server.
const KEPT: u64 = 2000;

#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub level: Id,
    pub level_name: String,
    /// What the level's connections are to hear.
    pub activity: Option<Activity>,
    /// Whose inboxes have changed.
    pub told: Vec<Author>,
}

pub struct Recipient {
    pub account: Author,
    pub mentioned: bool,
}

/// Writes take turns, so the ids appear in order.
pub(crate) fn log(sql: Sql, announcement: &Announcement) -> Result<()> {
    let id = sql.count("INSERT INTO activity (value) VALUES (?1) RETURNING id", &[&to_json(announcement)])?;
    sql.execute("DELETE FROM activity WHERE id <= ?1", &[&signed(id.saturating_sub(KEPT))]).map(drop)
}

impl Store {
    pub fn announce(&self, level: &LevelRecord, activity: Activity, recipients: &[Recipient]) -> Result<()> {
        self.database.write(|it| {
            recipients.iter().try_for_each(|recipient| inbox::add(it, level, recipient, None, &activity))?;
            webhooks::enqueue(it, &activity)?;
            let told = recipients.iter().map(|recipient| recipient.account.clone()).collect();
            // What one artist has lost is for them alone.
            let activity = Some(activity).filter(|it| !matches!(it.what, ActivityKind::WorkLeftOut(_)));
            log(it, &Announcement { level: level.id, level_name: level.name.clone(), activity, told })
        })
    }

    pub fn last_announcement(&self) -> Result<u64> {
        self.database.read(|it| it.count("SELECT coalesce(max(id), 0) FROM activity", &[]))
    }

    pub fn announcements_after(&self, id: u64) -> Result<Vec<(u64, Announcement)>> {
        let query = "SELECT id, value FROM activity WHERE id > ?1 ORDER BY id";
        self.database.read(|it| {
            it.all(query, &[&signed(id)], |row| Ok((row.count(0)?, row.json(1, "an announcement")?)))
        })
    }
}
