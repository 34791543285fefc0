//! Asking for a worker's work, and the worker's side of it.

use axum::{
    Json,
    extract::{Path, Request},
    http::HeaderValue,
};
use setdress_blob::Spool;
use setdress_model::Id;
use setdress_protocol::api::{
    AtQuery, Code, DETAILS, Edge, Event, Job, PreviewQuery, Problem, Right, Task, ThumbnailQuery, parse_size,
    problem,
};

use super::{
    HttpResult, JsonResult, State,
    body::{self, MAX_ORDER_BYTES},
    extract::{LevelContext, Query},
    levels::at_revision,
};
use crate::{jobs::JobOutput, tokens::Access};

const PREVIEW_SIZE: (u32, u32) = (1280, 720);
const THUMBNAIL_SIZE: (u32, u32) = (256, 256);

endpoints!(preview, thumbnail, order, run, take, renew, finish, fail);

async fn result(context: &LevelContext, at: Option<String>, task: Task) -> HttpResult {
    let (follows, media_type) = (at.is_none(), task.media_type());
    let revision = context.read(move |view| view.find(at.as_deref(), Edge::End)).await?;
    let (revision, output) = context.run_job(revision, task.clone(), follows).await?;
    let (width, height) = PREVIEW_SIZE;
    let is_default = task == Task::Preview { width, height, camera: None, view: None, against: None };
    if is_default && context.app.jobs.is_newest_preview(&context.level, revision) {
        let announce = move |room: &mut setdress_room::Room| {
            room.broadcast_event(&Event::Preview { revision });
            Ok(())
        };
        context.room().await?.run(announce).await?;
    }
    let mut response = at_revision(revision, body::respond(media_type, &output.payload));
    if let Ok(details) = HeaderValue::from_str(&output.details) {
        response.headers_mut().insert(DETAILS, details);
    }
    Ok(response)
}

pub(super) fn size_or(size: Option<String>, default: (u32, u32)) -> Result<(u32, u32), Problem> {
    size.as_deref().map_or(Ok(default), parse_size).map_err(|why| Code::Invalid.because(why))
}

/// The worker's picture of a state. The request waits for it.
#[utoipa::path(get, path = "/api/levels/{level}/preview.png", params(("level" = String, Path), PreviewQuery), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn preview(context: LevelContext, Query(query): Query<PreviewQuery>) -> HttpResult {
    let PreviewQuery { at, size, camera, view, against } = query;
    let (width, height) = size_or(size, PREVIEW_SIZE)?;
    let against = match against {
        Some(state) => Some(context.read(move |view| view.find(Some(&state), Edge::Start)).await?),
        None => None,
    };
    result(&context, at, Task::Preview { width, height, camera, view, against }).await
}

/// The worker's picture of one mesh, material, prefab or node on its own.
#[utoipa::path(get, path = "/api/levels/{level}/thumbnail.png", params(("level" = String, Path), ThumbnailQuery), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn thumbnail(context: LevelContext, Query(query): Query<ThumbnailQuery>) -> HttpResult {
    let (width, height) = size_or(query.size, THUMBNAIL_SIZE)?;
    result(&context, query.at, Task::Thumbnail { object: query.object, width, height }).await
}

/// Has a worker fulfil an order: views, picking, a comparison, a time-lapse, a bisect or a cost report.
#[utoipa::path(post, path = "/api/levels/{level}/orders", params(("level" = String, Path), AtQuery), request_body = Object, responses((status = 200, body = Object)))]
async fn order(context: LevelContext, Query(query): Query<AtQuery>, request: Request) -> HttpResult {
    let request =
        String::from_utf8(body::load(&body::receive(request, MAX_ORDER_BYTES as u64).await?)?.into())
            .map_err(|_| problem!(Invalid, "an order is JSON in UTF-8"))?;
    result(&context, query.at, Task::Picture { request }).await
}

/// Has a worker do a task on a state, and waits for the result.
#[utoipa::path(post, path = "/api/levels/{level}/jobs", params(("level" = String, Path), AtQuery), request_body = Task, responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn run(context: LevelContext, Query(query): Query<AtQuery>, request: Request) -> HttpResult {
    let task: Task = body::small_json(request).await?;
    // The worker may be able to open a branch that the caller cannot.
    if task.reads_other_levels() {
        return Err(problem!(Invalid, "ask for that below the review request's own path").into());
    }
    result(&context, query.at, task).await
}

/// For workers: waits some seconds for a job, and gives `null` if none came.
#[utoipa::path(post, path = "/api/jobs", responses((status = 200, body = Option<Job>)))]
async fn take(app: State, access: Access) -> JsonResult<Option<Job>> {
    access.grant.role.require(Right::Work)?;
    Ok(Json(app.stopping.run_until_cancelled(app.jobs.take(&access.grant)).await.flatten()))
}

/// A job's id is random, and known only to the workers that were given it.
fn job_of(access: &Access, id: &str) -> Result<Id, Problem> {
    access.grant.role.require(Right::Work)?;
    id.parse().map_err(|error| Code::Invalid.because(error))
}

/// For workers: keeps a job from going to another.
#[utoipa::path(post, path = "/api/jobs/{job}/renew", params(("job" = String, Path)), responses((status = 200)))]
async fn renew(app: State, access: Access, Path(job): Path<String>) -> JsonResult<()> {
    app.jobs.renew(job_of(&access, &job)?);
    Ok(Json(()))
}

/// For workers: a job's result.
#[utoipa::path(post, path = "/api/jobs/{job}/result", params(("job" = String, Path)), request_body(content = Vec<u8>, content_type = "application/octet-stream"), responses((status = 200)))]
async fn finish(app: State, access: Access, Path(job): Path<String>, request: Request) -> JsonResult<()> {
    let id = job_of(&access, &job)?;
    let details =
        request.headers().get(DETAILS).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    app.jobs.finish(id, Ok(JobOutput { payload: body::receive(request, Spool::MAX_BYTES).await?, details }));
    Ok(Json(()))
}

/// For workers: why a job failed.
#[utoipa::path(post, path = "/api/jobs/{job}/failure", params(("job" = String, Path)), request_body = Problem, responses((status = 200)))]
async fn fail(app: State, access: Access, Path(job): Path<String>, request: Request) -> JsonResult<()> {
    let id = job_of(&access, &job)?;
    app.jobs.finish(id, Err(body::small_json(request).await?));
    Ok(Json(()))
}
