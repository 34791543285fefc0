//! Telling authors when a colleague's change affects their work.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use setdress_model::{
    Author, Field, Home, Id, Level, field,
    merge::{Merged, TRANSFORM},
};
use setdress_protocol::api::{Notice, NoticeKind, Time};
use setdress_store::Notified;

use super::HistoryIndex;

/// For how long after working on an object an author is told what becomes of it.
const NOTICE_MILLISECONDS: u64 = 7 * 24 * 60 * 60 * 1000;
const MAX_NOTICE_OBJECTS: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredNotice {
    pub revision: u64,
    pub by: Author,
    pub time: Time,
    pub objects: Vec<Id>,
    pub kind: NoticeKind,
}

impl HistoryIndex {
    /// Who, beside its author, is to hear of a change that `level` has applied and the index has not.
    pub fn to_notify(&self, level: &Level, merged: &Merged, author: &str, now: Time) -> Vec<Notified> {
        let mut found = BTreeMap::<(Author, NoticeKind), Vec<Id>>::new();
        // Tells of `id` whoever lately wrote one of these fields of `worked_on`.
        let mut tell = |kind, id: Id, worked_on: Id, counts: &dyn Fn(&Field) -> bool| {
            for (writer, write) in self.writers(worked_on) {
                if **writer != *author && write.time.0 + NOTICE_MILLISECONDS > now.0 && counts(&write.field) {
                    let objects = found.entry((writer.clone(), kind)).or_default();
                    if objects.last() != Some(&id) {
                        objects.push(id);
                    }
                }
            }
        };
        let deleted = merged.ruling.rehomed.iter().copied().filter(|id| level.home(*id) == Home::Deleted);
        for id in level.gone_with(deleted.collect()) {
            if !level.object(id).is_some_and(|object| object.is_idle_override()) {
                for worked_on in [id].into_iter().chain(level.referrers(id)) {
                    tell(NoticeKind::Deleted, id, worked_on, &|_| true);
                }
            }
        }
        for &id in &merged.kept_in_place {
            let old_parent = merged.ruling.delta(id).and_then(|delta| delta.before.id(&field::PARENT));
            for moved in [id].into_iter().chain(old_parent) {
                tell(NoticeKind::Reparented, id, moved, &|field| TRANSFORM.contains(field));
            }
        }
        for &id in &merged.revived {
            tell(NoticeKind::Restored, id, id, &|field| *field == field::DELETED);
        }
        let notified = |((author, kind), mut objects): ((Author, NoticeKind), Vec<Id>)| {
            if kind == NoticeKind::Deleted {
                // To bring one of them back is to bring back all below it.
                let all: HashSet<Id> = objects.iter().copied().collect();
                objects.retain(|id| !level.ancestors(*id).any(|above| all.contains(&above)));
            }
            objects.truncate(MAX_NOTICE_OBJECTS);
            Notified { author, objects, kind }
        };
        found.into_iter().map(notified).collect()
    }

    /// An author's notices, oldest first. One of a deletion ends when its objects are back, and any other in time.
    pub fn notices(&self, author: &str, level: &Level) -> Vec<Notice> {
        let mut notices = Vec::new();
        for &StoredNotice { revision, ref by, time, ref objects, kind } in self.stored_notices(author) {
            let still_holds = |id: &Id| match kind {
                NoticeKind::Deleted => !level.is_in_sight(*id),
                NoticeKind::Reparented | NoticeKind::Restored => {
                    level.is_live(*id) && time.0 + NOTICE_MILLISECONDS > self.time.0
                }
            };
            let objects: Vec<Id> = objects.iter().copied().filter(still_holds).collect();
            let Some(first) = objects.first() else { continue };
            let what = level.title(*first) + if objects.len() > 1 { " and more" } else { "" };
            let text = match kind {
                NoticeKind::Deleted => {
                    format!("{by} deleted {what} that you had worked on, in revision {revision}")
                }
                NoticeKind::Reparented => {
                    format!(
                        "{by} changed the parent of {what}, in revision {revision}; it is still where you put it"
                    )
                }
                NoticeKind::Restored => {
                    format!("{by} used {what} that you had deleted, in revision {revision}; it is back")
                }
            };
            notices.push(Notice { kind, revision, by: by.clone(), time, objects, text });
        }
        notices
    }
}
