//! Announcing what a request has done.

use setdress_protocol::api::Happening;
use setdress_store::blocking;

use super::extract::LevelContext;
use crate::activity::Audience;

impl LevelContext {
    /// Tells the level's open pages, the webhooks, and the inboxes of `audience` and of whoever is mentioned.
    /// What has been done stands whether or not anyone can be told, so a failure is only logged.
    pub async fn announce(&self, what: Happening, audience: Audience) {
        let (app, name, author) = (self.app.clone(), self.level.clone(), self.author());
        let announced = blocking(move || {
            if let Some(level) = app.store.level(&name)? {
                app.announce(&level, author, what, audience);
            }
            Ok(())
        });
        announced.await.unwrap_or_else(|problem| tracing::warn!(%problem, "an event could not be announced"));
    }
}
