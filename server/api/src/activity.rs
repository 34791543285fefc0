//! The one way to announce what has happened: to open pages, inboxes and webhooks.

use setdress_model::Author;
use setdress_protocol::api::{Activity, Happening};
use setdress_store::LevelRecord;

use crate::App;

/// Whose inbox gets an event, beside those that it mentions. Never its author's, nor that of an account that
/// cannot open the level.
pub(crate) enum Audience {
    Nobody,
    Accounts(Vec<Author>),
    /// All who may approve.
    Approvers,
}

impl App {
    /// It blocks.
    pub(crate) fn announce(&self, level: &LevelRecord, author: Author, what: Happening, _audience: Audience) {
        let activity = Activity::new(&level.name, level.id, author, what);
        tracing::debug!(level = activity.level, activity.summary);
    }
}
