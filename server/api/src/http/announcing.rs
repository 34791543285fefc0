//! Announcing what a request has done.

use setdress_protocol::api::{Code, Happening, Problem};
use setdress_store::blocking;

use super::extract::LevelContext;
use crate::activity::Audience;

/// The space of the records that hold each level's last failed build.
const FAILED_BUILD: &str = "failed build";
const MAX_CAUSE_BYTES: usize = 16 << 10;

impl LevelContext {
    /// Tells the level's open pages, the webhooks, and the inboxes of `audience` and of whoever is mentioned.
    pub async fn announce(&self, what: Happening, audience: Audience) {
        let (app, name, author) = (self.app.clone(), self.level.clone(), self.author());
        let announced = blocking(move || {
            if let Some(level) = app.store.level(&name)? {
                app.announce(&level, author, what, audience);
            }
            Ok(())
        });
        announced.await.unwrap_or_else(|problem| tracing::warn!(%problem, "nobody could be told"));
    }

    /// Announces that a build failed, unless the level is not at fault or it was the last to fail too.
    pub async fn announce_failed_build(&self, revision: u64, profile: &str, problem: &Problem) {
        if !matches!(problem.code, Code::Invalid | Code::Failed | Code::TooLarge) {
            return;
        }
        let text = problem.error[..problem.error.floor_char_boundary(MAX_CAUSE_BYTES)].to_owned();
        let (app, author, build) = (self.app.clone(), self.author(), (revision, profile.to_owned()));
        let announced = self.read(move |view| {
            let mut is_new = false;
            let (_, profile) = app.store.change_record(view.record(), FAILED_BUILD, "last", |last| {
                is_new = last.as_ref() != Some(&build);
                Ok::<_, Problem>(build)
            })?;
            if is_new {
                let what = Happening::BuildFailed { revision, profile, text };
                app.announce(view.record(), author, what, Audience::Nobody);
            }
            Ok(())
        });
        announced.await.unwrap_or_else(|problem| tracing::warn!(%problem, "nobody could be told"));
    }
}
