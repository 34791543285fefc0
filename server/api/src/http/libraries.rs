//! Linking another level's assets, updating, following and unlinking them.

use axum::{Json, extract::Request};
use setdress_protocol::api::{
    Answer, AssetLink, AtQuery, Code, Edge, FollowRequest, LibraryStatus, LinkRequest, Linked, Problem,
    Right, UnlinkRequest, UpdateRequest, Updated, problem,
};
use setdress_room::{LibraryChange, RevisionInfo};
use setdress_store::{Action, Follower};

use super::{
    JsonResult,
    extract::{LevelContext, Query},
};
use crate::libraries::{find_library, library_statuses, linking_cost, linking_levels};

endpoints!(libraries, link, update, follow, unlink, linked_by);

impl LevelContext {
    async fn submit_links(&self, LibraryChange { label, change }: LibraryChange) -> Result<Answer, Problem> {
        self.submit(RevisionInfo::new(Action::Edit, label), change).await
    }

    /// One of the level's libraries, by name or id, without its update.
    async fn library(&self, text: String) -> Result<LibraryStatus, Problem> {
        let (store, grant) = (self.app.store.clone(), self.access.grant.clone());
        self.read(move |view| {
            find_library(&library_statuses(&store, view, &grant)?, &view.record().name, &text).cloned()
        })
        .await
    }
}

/// The libraries that the level links, each with the update that waits.
#[utoipa::path(get, path = "/api/levels/{level}/libraries", params(("level" = String, Path)), responses((status = 200, body = Vec<LibraryStatus>)))]
async fn libraries(context: LevelContext) -> JsonResult<Vec<LibraryStatus>> {
    let (room, all) = (context.room().await?, UpdateRequest::default());
    Ok(Json(context.app.pending_updates(&room, &context.access.grant, &all).await?.statuses))
}

/// Links assets of another level, as one edit. What the level links already stays as it is.
#[utoipa::path(post, path = "/api/levels/{level}/libraries/link", params(("level" = String, Path)), request_body = LinkRequest, responses((status = 200, body = Linked)))]
async fn link(context: LevelContext, request: Request) -> JsonResult<Linked> {
    let request: LinkRequest = context.json(Right::Edit, request).await?;
    if request.assets.as_ref().is_some_and(Vec::is_empty) {
        return Err(problem!(Invalid, "assets: name at least one, or leave it out to link all").into());
    }
    let found = context.app.find_level(context.access.clone(), &request.library, false).await?;
    let library = context.app.rooms.view(&found.record?.name).await?;
    let level = context.room().await?.view().await?;
    context.app.check_no_circle(level.record(), &library).await?;
    context.wait_for_memory(linking_cost(&library)).await;
    let store = context.app.store.clone();
    let prepare = move || {
        let (prepared, id) = (level.prepare_link(&library, &request)?, library.record().id);
        // Following outlasts an unlinking only for the sake of its undo.
        if !level.level.libraries().contains_key(&id) {
            store.change_follower(level.record(), id, |_| None)?;
        }
        Ok(prepared)
    };
    let (change, linked) = context.blocking(prepare).await?;
    Ok(Json(Linked { answer: context.submit_links(change).await?, ..linked }))
}

/// Takes the libraries' changes as one edit. The deletion of what the level uses becomes the caller's conflict.
///
/// A library that the caller may not open is passed over, unless that leaves none.
#[utoipa::path(post, path = "/api/levels/{level}/libraries/update", params(("level" = String, Path)), request_body = UpdateRequest, responses((status = 200, body = Updated)))]
async fn update(context: LevelContext, request: Request) -> JsonResult<Updated> {
    let request: UpdateRequest = context.json(Right::Read, request).await?;
    context.require(if request.dry_run { Right::Read } else { Right::Edit })?;
    if request.at.is_some() && request.library.is_none() {
        return Err(problem!(Invalid, "at: give the library that it is a state of").into());
    }
    context.release_memory();
    let mut pending =
        context.app.pending_updates(&context.room().await?, &context.access.grant, &request).await?;
    let libraries = std::mem::take(&mut pending.statuses);
    let mut problems = libraries.iter().filter_map(|library| library.problem.clone());
    if libraries.iter().all(|library| library.problem.is_some())
        && let Some(problem) = problems.find(|it| it.code != Code::NotFound || request.library.is_some())
    {
        return Err(problem.into());
    }
    let answer = match pending.update.take() {
        _ if request.dry_run => None,
        None => Some(Answer { revision: pending.view.revision, ..Answer::default() }),
        Some(update) => {
            let view = pending.view.clone();
            let update = context.blocking(move || view.grant_blobs(&update.change).map(|()| update)).await?;
            Some(context.submit_links(update).await?)
        }
    };
    Ok(Json(Updated { answer, libraries }))
}

/// Has the level take a library's updates by itself, for as long as the caller could, or ends that.
#[utoipa::path(post, path = "/api/levels/{level}/libraries/follow", params(("level" = String, Path)), request_body = FollowRequest, responses((status = 200, body = LibraryStatus)))]
async fn follow(context: LevelContext, request: Request) -> JsonResult<LibraryStatus> {
    let FollowRequest { library, follow } = context.json(Right::Edit, request).await?;
    let library = context.library(library).await?;
    if let Some(problem) = library.problem.clone().filter(|_| follow) {
        return Err(problem.into());
    }
    let follower = follow.then(|| context.author());
    let stored = follower.clone().map(|account| Follower { account, seen: 0 });
    let (store, level, id) = (context.app.store.clone(), context.record.clone()?, library.id);
    context.blocking(move || Ok(store.change_follower(&level, id, |_| stored)?)).await?;
    Ok(Json(LibraryStatus { follower, paused: None, ..library }))
}

/// Makes linked assets the level's own, as one edit. They keep their ids, and so their users.
#[utoipa::path(post, path = "/api/levels/{level}/libraries/unlink", params(("level" = String, Path)), request_body = UnlinkRequest, responses((status = 200, body = Answer)))]
async fn unlink(context: LevelContext, request: Request) -> JsonResult<Answer> {
    let UnlinkRequest { library, assets } = context.json(Right::Edit, request).await?;
    let change = match (library, assets.is_empty()) {
        (None, false) => context.read(move |view| view.prepare_make_local(&assets)).await?,
        (Some(library), true) => {
            let library = context.library(library).await?;
            context.read(move |view| Ok(view.prepare_unlink(library.id, &library.name))).await?
        }
        _ => return Err(problem!(Invalid, "give either a library or assets").into()),
    };
    Ok(Json(context.submit_links(change).await?))
}

/// Which levels link each of this level's assets, directly or through other libraries. It has only the levels that
/// the caller may open, and none that is archived.
#[utoipa::path(get, path = "/api/levels/{level}/assets/links", params(("level" = String, Path), AtQuery), responses((status = 200, body = Vec<AssetLink>)))]
async fn linked_by(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<Vec<AssetLink>> {
    let (store, library) = (context.app.store.clone(), context.room().await?.view().await?);
    let look_up = move || {
        let levels = linking_levels(&store, library.record().id)?;
        Ok((library.as_of(library.find(query.at.as_deref(), Edge::End)?)?, levels))
    };
    let ((library, levels), mut found) = (context.blocking(look_up).await?, Vec::new());
    for level in levels.iter().filter(|level| context.access.grant.covers(&level.name)) {
        let (library, other) = (library.clone(), context.app.rooms.view(&level.name).await?);
        context.wait_for_memory(linking_cost(&library)).await;
        found.extend(context.blocking(move || library.assets_linked_by(&other)).await?);
    }
    found.sort_by(|a, b| (a.kind, &a.name, a.asset, &a.level).cmp(&(b.kind, &b.name, b.asset, &b.level)));
    Ok(Json(found))
}
