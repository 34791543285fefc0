//! Announcing failed builds.

use axum::{Json, extract::Request};
use setdress_protocol::api::{ActivityKind, AtQuery, Code, Edge, PROFILES, Problem, Right, problem};

use super::{
    JsonResult,
    extract::{LevelContext, Query},
};
use crate::activity::Audience;

/// The space of the records that hold each level's last failed build.
const FAILED_BUILD: &str = "failed build";
const MAX_CAUSE_BYTES: usize = 16 << 10;

endpoints!(failed_build);

/// Announces that a build of a state failed on the caller's machine. Editors, owners and workers may.
#[utoipa::path(post, path = "/api/levels/{level}/failed-builds/{profile}", params(("level" = String, Path), ("profile" = String, Path), AtQuery), request_body = Problem, responses((status = 200)))]
async fn failed_build(
    context: LevelContext,
    Query(query): Query<AtQuery>,
    request: Request,
) -> JsonResult<()> {
    if !context.access.role.has(Right::Work) {
        context.require_despite_protection(Right::Edit)?;
    }
    let problem = context.json(Right::Read, request).await?;
    let profile: String = context.parameter("profile")?;
    if !PROFILES.contains(&&*profile) {
        return Err(problem!(Invalid, "a profile is one of {}", PROFILES.join(", ")).into());
    }
    let revision = context.read(move |view| view.find(query.at.as_deref(), Edge::End)).await?;
    context.announce_failed_build(revision, &profile, &problem).await;
    Ok(Json(()))
}

impl LevelContext {
    /// Announces that a build failed, unless the level is not at fault or it was the last to fail too.
    pub async fn announce_failed_build(&self, revision: u64, profile: &str, problem: &Problem) {
        // Anyone may ask a worker for a profile that does not exist, and could say anything by its name.
        if !matches!(problem.code, Code::Invalid | Code::Failed | Code::TooLarge)
            || !PROFILES.contains(&profile)
        {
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
                let what = ActivityKind::BuildFailed { revision, profile, text };
                app.announce(view.record(), author, what, Audience::Nobody);
            }
            Ok(())
        });
        announced.await.unwrap_or_else(|problem| tracing::warn!(%problem, "nobody could be told"));
    }
}
