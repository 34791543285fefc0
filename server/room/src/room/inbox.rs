//! What the level holds for each account's inbox: its conflicts, and its work that others have deleted.

use std::collections::BTreeMap;

use setdress_model::Author;
use setdress_protocol::api::{Activity, ActivityKind, Notice, NoticeKind};
use setdress_store::{LevelRecord, OutstandingItems};

use super::Room;

impl Room {
    pub fn record_of_level(&self) -> &LevelRecord {
        &self.record
    }

    /// What stands for each account for which that may have changed. The first call gives every account's.
    pub fn take_standing(&mut self) -> OutstandingItems {
        let accounts = std::mem::take(&mut self.stale_inboxes);
        accounts.into_iter().map(|account| (account.clone(), self.standing(account))).collect()
    }

    fn standing(&self, account: Author) -> BTreeMap<String, Activity> {
        let activity = |author, what| Activity::new(&self.record.name, self.record.id, author, what);
        let mut items = BTreeMap::new();
        for Notice { kind, revision, by, time, text, .. } in self.index.notices(&account, &self.level) {
            if kind == NoticeKind::Deleted {
                let deleted = activity(by, ActivityKind::WorkDeleted { revision, text });
                items.insert(format!("deleted {revision:020}"), Activity { time, ..deleted });
            }
        }
        if let Some(revision) = self.index.last_conflict(&account) {
            let count = self.index.conflict_count(&account);
            items.insert(
                "conflicts".to_owned(),
                activity(account, ActivityKind::Conflicts { count, revision }),
            );
        }
        items
    }
}
