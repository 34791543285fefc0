//! Tags and comments. Each change is announced on the thread that stores it, so a caller who hangs up cannot part
//! the two.

use axum::{Json, extract::Request};
use setdress_protocol::api::{
    ActivityKind, AtQuery, NewThread, Right, Tag, TagsQuery, Thread, ThreadCounts, ThreadQuery, ThreadUpdate,
};
use setdress_room::View;

use super::{
    JsonResult,
    extract::{LevelContext, Query},
};
use crate::activity::Audience;

endpoints!(tags, tag, threads, comment, thread_counts, thread, update_thread, people);

/// The tags, oldest first. For the page before, give the first one's name as `before`.
#[utoipa::path(get, path = "/api/levels/{level}/tags", params(("level" = String, Path), TagsQuery), responses((status = 200, body = Vec<Tag>)))]
async fn tags(context: LevelContext, Query(query): Query<TagsQuery>) -> JsonResult<Vec<Tag>> {
    Ok(Json(context.read(move |view| view.tags(&query)).await?))
}

/// Names a state. A tag never moves.
#[utoipa::path(put, path = "/api/levels/{level}/tags/{name}", params(("level" = String, Path), ("name" = String, Path), AtQuery), responses((status = 200, body = Tag)))]
async fn tag(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<Tag> {
    context.require(Right::Comment)?;
    let (app, name, author) = (context.app.clone(), context.parameter::<String>("name")?, context.author());
    let tagged = context.read(move |view| {
        let is_new = !view.has_tag(&name)?;
        let tag = view.tag(&name, query.at.as_deref(), author.clone())?;
        if is_new {
            let what = ActivityKind::TagAdded { name, revision: tag.revision };
            app.announce(view.record(), author, what, Audience::Nobody);
        }
        Ok(tag)
    });
    Ok(Json(tagged.await?))
}

/// The threads of comments, oldest first. For the page before, give the first one's id as `before`.
#[utoipa::path(get, path = "/api/levels/{level}/comments", params(("level" = String, Path), ThreadQuery), responses((status = 200, body = Vec<Thread>)))]
async fn threads(context: LevelContext, Query(query): Query<ThreadQuery>) -> JsonResult<Vec<Thread>> {
    Ok(Json(context.read(move |view| view.threads(&query)).await?))
}

/// How many threads there are.
#[utoipa::path(get, path = "/api/levels/{level}/comments/counts", params(("level" = String, Path)), responses((status = 200, body = ThreadCounts)))]
async fn thread_counts(context: LevelContext) -> JsonResult<ThreadCounts> {
    Ok(Json(context.read(View::thread_counts).await?))
}

/// One thread.
#[utoipa::path(get, path = "/api/levels/{level}/comments/{thread}", params(("level" = String, Path), ("thread" = u64, Path)), responses((status = 200, body = Thread)))]
async fn thread(context: LevelContext) -> JsonResult<Thread> {
    let id = context.parameter("thread")?;
    Ok(Json(context.read(move |view| view.thread(id)).await?))
}

/// Starts a thread.
#[utoipa::path(post, path = "/api/levels/{level}/comments", params(("level" = String, Path)), request_body = NewThread, responses((status = 200, body = Thread)))]
async fn comment(context: LevelContext, request: Request) -> JsonResult<Thread> {
    let new: NewThread = context.json(Right::Comment, request).await?;
    let (app, author, text) = (context.app.clone(), context.author(), new.text.clone());
    let started = context.read(move |view| {
        let thread = view.start_thread(new, author.clone())?;
        app.announce(
            view.record(),
            author,
            ActivityKind::Comment { thread: thread.id, text },
            Audience::Nobody,
        );
        Ok(thread)
    });
    Ok(Json(started.await?))
}

/// Replies to a thread, resolves it or opens it again. A reply goes to all who have written or been named in it.
#[utoipa::path(post, path = "/api/levels/{level}/comments/{thread}", params(("level" = String, Path), ("thread" = u64, Path)), request_body = ThreadUpdate, responses((status = 200, body = Thread)))]
async fn update_thread(context: LevelContext, request: Request) -> JsonResult<Thread> {
    let update: ThreadUpdate = context.json(Right::Comment, request).await?;
    let (app, id, author) = (context.app.clone(), context.parameter("thread")?, context.author());
    let updated = context.read(move |view| {
        let (was_resolved, reply) = (view.thread(id)?.resolved_by.is_some(), update.text.clone());
        let thread = view.update_thread(id, update, author.clone())?;
        let announce = |what, audience| app.announce(view.record(), author.clone(), what, audience);
        if let Some(text) = reply {
            let taking_part = thread.comments.iter().flat_map(|it| it.mentions.iter().chain([&it.author]));
            announce(
                ActivityKind::Comment { thread: id, text },
                Audience::Accounts(taking_part.cloned().collect()),
            );
        }
        match (was_resolved, thread.resolved_by.is_some()) {
            (false, true) => announce(ActivityKind::ThreadResolved { thread: id }, Audience::Nobody),
            (true, false) => announce(ActivityKind::ThreadReopened { thread: id }, Audience::Nobody),
            _ => {}
        }
        Ok(thread)
    });
    Ok(Json(updated.await?))
}

/// The accounts that can open the level, and so can be mentioned in it.
#[utoipa::path(get, path = "/api/levels/{level}/people", params(("level" = String, Path)), responses((status = 200, body = Vec<String>)))]
async fn people(context: LevelContext) -> JsonResult<Vec<String>> {
    context.require(Right::Comment)?;
    let (store, level) = (context.app.store.clone(), context.level.clone());
    let people =
        context.blocking(move || Ok(setdress_room::people(&store.tokens()?, &level, Right::Read))).await?;
    Ok(Json(people.iter().map(ToString::to_string).collect()))
}
