//! Merging one level into another.

use axum::{Json, extract::Request};
use setdress_model::Context;
use setdress_protocol::api::{Merge, MergeRequest, Origin, Problem, Right, problem};
use setdress_room::{OpenLevel, PreparedMerge, RevisionInfo, View};
use setdress_store::Action;

use super::{JsonResult, extract::LevelContext};
use crate::memory::working_cost;

endpoints!(merge);

impl LevelContext {
    /// Another level that the caller may open.
    pub(super) async fn other_level(&self, name: &str) -> Result<View, Problem> {
        self.access.require_level(name)?;
        if name == self.level {
            return Err(problem!(Invalid, "a level cannot be merged into itself"));
        }
        self.app.rooms.view(name).await
    }

    /// Runs `work` on this level and `source`, with the memory for comparing them. It can open other levels, since
    /// the state that the two last had in common may be a third one's.
    pub(super) async fn read_both<T: Send + 'static>(
        &self,
        source: View,
        work: impl FnOnce(&View, &View, OpenLevel) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let level = self.read(|view| Ok(view.clone())).await?;
        self.reserve("comparing these levels", working_cost(&level) + working_cost(&source)).await?;
        let (rooms, runtime) = (self.app.rooms.clone(), tokio::runtime::Handle::current());
        self.blocking(move || work(&level, &source, &|name| runtime.block_on(rooms.view(name)))).await
    }
}

/// Merges another branch's changes in. Clashes become the caller's conflicts.
#[utoipa::path(post, path = "/api/levels/{level}/merge", params(("level" = String, Path)), request_body = MergeRequest, responses((status = 200, body = Merge)))]
async fn merge(context: LevelContext, request: Request) -> JsonResult<Merge> {
    let asked: MergeRequest = context.json(Right::Read, request).await?;
    let (from, dry_run) = (asked.from.clone(), asked.dry_run);
    context.require(if dry_run { Right::Read } else { Right::Edit })?;
    let source = context.other_level(&from).await?;
    let level = source.record().id;
    let (author, locks) = (context.author(), context.room().await?.run(|room| Ok(room.locks())).await?);
    let prepare = context.read_both(source, move |target, source, open| {
        target
            .propose_merge(source, asked.at.as_deref(), open)?
            .prepare_merge(&asked, &Context::trial(&author, &locks))
    });
    let PreparedMerge { mut preview, change, credits } = prepare.await?;
    if !dry_run {
        let revision = preview.source;
        let info = RevisionInfo::new(
            Action::Merge(Origin { level, revision }),
            format!("Merge {from} at {revision}"),
        );
        preview.answer = context.submit(RevisionInfo { credits, ..info }, change).await?;
    }
    Ok(Json(preview))
}
