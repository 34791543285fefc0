//! Tags and comments.

use axum::{Json, extract::Request};
use setdress_protocol::api::{AtQuery, NewThread, Right, Tag, Thread, ThreadUpdate};
use setdress_room::View;
use utoipa_axum::routes;

use super::{
    JsonResult, Routes,
    extract::{LevelContext, Query},
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(tags))
        .routes(routes!(tag))
        .routes(routes!(threads, comment))
        .routes(routes!(update_thread))
}

/// Every tag, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/tags", params(("level" = String, Path)), responses((status = 200, body = Vec<Tag>)))]
async fn tags(context: LevelContext) -> JsonResult<Vec<Tag>> {
    Ok(Json(context.read(View::tags).await?))
}

/// Names a state. A tag never moves.
#[utoipa::path(put, path = "/api/levels/{level}/tags/{name}", params(("level" = String, Path), ("name" = String, Path), AtQuery), responses((status = 200, body = Tag)))]
async fn tag(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<Tag> {
    context.require(Right::Comment)?;
    let (name, author) = (context.parameter::<String>("name")?, context.author());
    Ok(Json(context.read(move |view| view.tag(&name, query.at.as_deref(), author)).await?))
}

/// Every thread of comments, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/comments", params(("level" = String, Path)), responses((status = 200, body = Vec<Thread>)))]
async fn threads(context: LevelContext) -> JsonResult<Vec<Thread>> {
    Ok(Json(context.read(View::threads).await?))
}

/// Starts a thread.
#[utoipa::path(post, path = "/api/levels/{level}/comments", params(("level" = String, Path)), request_body = NewThread, responses((status = 200, body = Thread)))]
async fn comment(context: LevelContext, request: Request) -> JsonResult<Thread> {
    let thread: NewThread = context.json(Right::Comment, request).await?;
    let author = context.author();
    Ok(Json(context.read(move |view| view.start_thread(thread, author)).await?))
}

/// Replies to a thread, resolves it or opens it again.
#[utoipa::path(post, path = "/api/levels/{level}/comments/{thread}", params(("level" = String, Path), ("thread" = u64, Path)), request_body = ThreadUpdate, responses((status = 200, body = Thread)))]
async fn update_thread(context: LevelContext, request: Request) -> JsonResult<Thread> {
    let update: ThreadUpdate = context.json(Right::Comment, request).await?;
    let (id, author) = (context.parameter("thread")?, context.author());
    Ok(Json(context.read(move |view| view.update_thread(id, update, author)).await?))
}
