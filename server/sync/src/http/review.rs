//! Tags, comments and approvals.

use axum::Json;
use serde::de::DeserializeOwned;
use setdress_protocol::api::{
    Approval, ApprovalRequest, AtQuery, Code, Comment, Edge, NewThread, Problem, Right, Tag, Task, Thread,
    ThreadUpdate, Time, check_name,
};
use utoipa_axum::routes;

use super::{
    Answered, Routes,
    extract::{Body, Query, Visit},
};
use crate::history::{TAGS, revision_number};

const THREADS: &str = "thread";
const APPROVALS: &str = "approval";
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_COMMENTS: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(tags))
        .routes(routes!(tag))
        .routes(routes!(threads, comment))
        .routes(routes!(update_thread))
        .routes(routes!(approvals, approve))
}

async fn list<T: DeserializeOwned + Send + 'static>(visit: Visit, space: &'static str) -> Answered<Vec<T>> {
    Ok(Json(visit.read(move |view| Ok(view.timeline.store.records(view.record(), space)?)).await?))
}

/// Every tag, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/tags", params(("level" = String, Path)), responses((status = 200, body = Vec<Tag>)))]
async fn tags(visit: Visit) -> Answered<Vec<Tag>> {
    list(visit, TAGS).await
}

/// Names a state. A tag never moves.
#[utoipa::path(put, path = "/api/levels/{level}/tags/{name}", params(("level" = String, Path), ("name" = String, Path), AtQuery), responses((status = 200, body = Tag)))]
async fn tag(visit: Visit, Query(query): Query<AtQuery>) -> Answered<Tag> {
    visit.require(Right::Comment)?;
    let (name, author) = (visit.parameter::<String>("name")?, visit.access.grant.name.clone());
    check_name("tag", &name)?;
    let is_time = Time::parse(&name, Edge::End, &jiff::ZonedDateTime::now()).is_some();
    if is_time || revision_number(&name).is_some() || name.eq_ignore_ascii_case("head") {
        return Err(Code::Invalid
            .because(format_args!("{name:?} would be read as a revision or a time; choose another name"))
            .into());
    }
    let tag = visit.read(move |view| {
        let revision = view.find(query.at.as_deref(), Edge::End)?;
        view.timeline.store.change_record(view.record(), TAGS, &name, |old: Option<Tag>| match old {
            None => Ok(Tag { name: name.clone(), revision, author, time: Time::now() }),
            Some(old) if old.revision == revision => Ok(old),
            Some(old) => Err(Code::Conflict
                .because(format_args!("the tag {name} names revision {} already", old.revision))),
        })
    });
    Ok(Json(tag.await?))
}

fn within_limit(text: String) -> Result<String, Problem> {
    Some(text).filter(|text| text.len() <= MAX_TEXT_BYTES).ok_or_else(|| {
        Code::TooLarge.because(format_args!("the text is over the limit of {MAX_TEXT_BYTES} bytes"))
    })
}

fn written_by(visit: &Visit, text: String) -> Result<Comment, Problem> {
    if text.trim().is_empty() {
        return Err(Code::Invalid.because("a comment needs some text"));
    }
    Ok(Comment { author: visit.access.grant.name.clone(), time: Time::now(), text: within_limit(text)? })
}

/// Every thread of comments, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/comments", params(("level" = String, Path)), responses((status = 200, body = Vec<Thread>)))]
async fn threads(visit: Visit) -> Answered<Vec<Thread>> {
    list(visit, THREADS).await
}

/// Starts a thread.
#[utoipa::path(post, path = "/api/levels/{level}/comments", params(("level" = String, Path)), request_body = NewThread, responses((status = 200, body = Thread)))]
async fn comment(visit: Visit, Body(thread): Body<NewThread>) -> Answered<Thread> {
    visit.require(Right::Comment)?;
    let NewThread { text, object, point, camera, at } = thread;
    let comments = vec![written_by(&visit, text)?];
    let points = [point, camera.map(|it| it.position), camera.map(|it| it.target)];
    if !points.iter().flatten().flatten().all(|number| number.is_finite()) {
        return Err(Code::Invalid.because("a point or a camera has a number that is too large").into());
    }
    let start = visit.read(move |view| {
        let revision = view.find(at.as_deref(), Edge::End)?;
        object.map(|id| view.existing(id)).transpose()?;
        let thread = |id| Thread { id, revision, object, point, camera, resolved_by: None, comments };
        Ok(view.timeline.store.add_record(view.record(), THREADS, thread)?)
    });
    Ok(Json(start.await?))
}

/// Replies to a thread, resolves it or opens it again.
#[utoipa::path(post, path = "/api/levels/{level}/comments/{thread}", params(("level" = String, Path), ("thread" = u64, Path)), request_body = ThreadUpdate, responses((status = 200, body = Thread)))]
async fn update_thread(visit: Visit, Body(update): Body<ThreadUpdate>) -> Answered<Thread> {
    visit.require(Right::Comment)?;
    let (id, author) = (visit.parameter::<u64>("thread")?, visit.access.grant.name.clone());
    let reply = update.text.map(|text| written_by(&visit, text)).transpose()?;
    let change = move |thread: Option<Thread>| {
        let mut thread =
            thread.ok_or_else(|| Code::NotFound.because(format_args!("there is no thread {id}")))?;
        thread.comments.extend(reply);
        thread.resolved_by =
            update.resolved.map_or(thread.resolved_by, |resolved| resolved.then_some(author));
        let within = thread.comments.len() <= MAX_COMMENTS;
        within.then_some(thread).ok_or_else(|| {
            Code::TooLarge.because(format_args!("a thread may have at most {MAX_COMMENTS} comments"))
        })
    };
    Ok(Json(
        visit
            .read(move |view| {
                view.timeline.store.change_record(view.record(), THREADS, &id.to_string(), change)
            })
            .await?,
    ))
}

/// Every approval, oldest first.
#[utoipa::path(get, path = "/api/levels/{level}/approvals", params(("level" = String, Path)), responses((status = 200, body = Vec<Approval>)))]
async fn approvals(visit: Visit) -> Answered<Vec<Approval>> {
    list(visit, APPROVALS).await
}

/// Approves a state, with the hash of what a worker cooks it to.
#[utoipa::path(post, path = "/api/levels/{level}/approvals", params(("level" = String, Path)), request_body = ApprovalRequest, responses((status = 200, body = Approval)))]
async fn approve(visit: Visit, Body(request): Body<ApprovalRequest>) -> Answered<Approval> {
    visit.require(Right::Approve)?;
    let (note, profile) =
        (within_limit(request.note)?, request.profile.unwrap_or_else(|| "desktop".to_owned()));
    let revision = visit.read(move |view| view.find(request.at.as_deref(), Edge::End)).await?;
    let (_, output) = visit.run_job(revision, Task::Content { profile: profile.clone() }, false).await?;
    let (content, author) =
        (String::from_utf8_lossy(&output.bytes).into_owned(), visit.access.grant.name.clone());
    let approval = Approval { revision, profile, content, author, time: Time::now(), note };
    Ok(Json(
        visit
            .read(move |view| Ok(view.timeline.store.add_record(view.record(), APPROVALS, |_| approval)?))
            .await?,
    ))
}
