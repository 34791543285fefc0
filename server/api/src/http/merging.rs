//! Merging one level into another.

use axum::{Json, extract::Request};
use setdress_model::Context;
use setdress_protocol::api::{Edge, Merge, MergeRequest, Origin, Problem, Right, problem};
use setdress_room::{PreparedMerge, Proposal, RevisionInfo, View, merge_base};
use setdress_store::Action;
use utoipa_axum::routes;

use super::{JsonResult, Routes, extract::LevelContext};
use crate::memory::working_cost;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(merge))
}

impl LevelContext {
    /// Another level that the caller may open.
    pub(super) async fn other_level(&self, name: &str) -> Result<View, Problem> {
        self.access.require_level(name)?;
        if name == self.level {
            return Err(problem!(Invalid, "a level cannot be merged into itself"));
        }
        self.app.rooms.view(name).await
    }

    /// The merge of `source`, up to the state `at`, into `target`. It reserves the memory for working that out.
    pub(super) async fn propose_merge(
        &self,
        target: View,
        source: View,
        at: Option<String>,
    ) -> Result<Proposal, Problem> {
        self.wait_for_memory(working_cost(&target) + working_cost(&source)).await;
        let newest = source.revision;
        let after =
            self.blocking(move || source.as_of(source.find(at.as_deref(), Edge::End)?.max(1))).await?;
        let levels = self.app.levels().await?;
        // The state that they last had in common may be a third level's.
        let (level, revision) = merge_base(&target, &after, &levels)?;
        let holder = self.app.rooms.view(&level.name).await?;
        let before = self.blocking(move || holder.as_of(revision)).await?;
        Ok(Proposal { target, before, after, newest })
    }
}

/// Merges another branch's changes in. Clashes become the caller's conflicts.
#[utoipa::path(post, path = "/api/levels/{level}/merge", params(("level" = String, Path)), request_body = MergeRequest, responses((status = 200, body = Merge)))]
async fn merge(context: LevelContext, request: Request) -> JsonResult<Merge> {
    let MergeRequest { from, at, outcome, dry_run } = context.json(Right::Read, request).await?;
    context.require(if dry_run { Right::Read } else { Right::Edit })?;
    let source = context.other_level(&from).await?;
    let room = context.room().await?;
    let Proposal { target, before, after, .. } =
        context.propose_merge(room.view().await?, source, at).await?;
    let origin = Origin { level: after.record().id, revision: after.revision };
    let (author, locks) = (context.author(), room.run(|room| Ok(room.locks())).await?);
    let prepare =
        move || target.prepare_merge(before.level, &after, &Context::trial(&author, &locks), dry_run);
    let PreparedMerge { mut preview, change } = context.blocking(prepare).await?;
    if outcome.is_some_and(|seen| seen != preview.outcome) {
        return Err(
            problem!(Conflict, "what the merge would do has changed since you looked; look again").into()
        );
    }
    if !dry_run {
        let label = format!("Merge {from} at {}", origin.revision);
        preview.answer = context.submit(RevisionInfo::new(Action::Merge(origin), label), change).await?;
    }
    Ok(Json(preview))
}
