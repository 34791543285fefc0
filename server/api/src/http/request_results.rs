//! What a review request would do, and the pictures, the cost and the checks of its result. None of it changes anything.

use std::io::Write;

use axum::{Json, extract::Request};
use setdress_plugins::run_checks_on;
use setdress_protocol::api::{
    self, Changes, CheckReport, CostCheck, PACKED, Problem, ResultCost, ResultPictureQuery, ResultQuery,
    Review, ReviewQuery, ReviewRequest, Right, Task, WorldManifest,
};
use setdress_room::{PictureSubject, View};
use setdress_world::World;

use super::{
    HttpResult, JsonResult, body,
    extract::{LevelContext, Query},
    jobs::size_or,
    levels::at_revision,
    viewing::respond_with_changes,
    world::{describe, read_world},
};

const PICTURE_SIZE: (u32, u32) = (640, 360);

endpoints!(
    review,
    request_result,
    request_changes,
    request_world,
    request_picture,
    request_cost,
    request_checks
);

/// What a request would do: its changes by author and by area, and its clashes.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/review", params(("level" = String, Path), ("request" = u64, Path)), request_body = ReviewQuery, responses((status = 200, body = Review)))]
async fn review(context: LevelContext, request: Request) -> HttpResult {
    let query: ReviewQuery = context.json(Right::Read, request).await?;
    let request = context.with_present_state(context.review_request().await?).await;
    let world = world_to_aim_at(&context, &request, query.revision).await?;
    let review = context.read_proposal(&request, query.revision, move |proposal, request| {
        body::respond_json(&proposal.review(request, &query, world)?)
    });
    Ok(review.await?)
}

/// The world that a request's strokes and roads lie on, if it has any.
async fn world_to_aim_at(
    context: &LevelContext,
    request: &ReviewRequest,
    revision: Option<u64>,
) -> Result<Option<World>, Problem> {
    let work = context.read_proposal(request, revision, |proposal, _| {
        Ok((proposal.level_with_terrain_work()?, proposal.after.record().name.clone()))
    });
    let (Some(level), source) = work.await? else { return Ok(None) };
    let world = read_world(context, 0, move |view, check| view.result_world(&level, &source, check)).await;
    // One that is too large to evaluate does not stand in the way of a review.
    Ok(world
        .inspect_err(|problem| tracing::debug!(%problem, "a review's cameras are aimed without the terrain"))
        .ok())
}

/// For workers: the packed deltas that turn the revision in the response's header into the request's result.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/result", params(("level" = String, Path), ("request" = u64, Path)), request_body = ResultQuery, responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn request_result(context: LevelContext, request: Request) -> HttpResult {
    let query: ResultQuery = context.json(Right::Read, request).await?;
    let request = context.review_request().await?;
    let pack = context.read_proposal(&request, query.revision, move |proposal, request| {
        let bytes = api::pack_deltas(&proposal.result_deltas(&request, &query)?);
        Ok(at_revision(proposal.start().revision, body::respond_with(PACKED, |out| out.write_all(&bytes))?))
    });
    Ok(pack.await?)
}

/// The resolved objects that turn a state of this level into the request's result. `revision` names that state.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/changes", params(("level" = String, Path), ("request" = u64, Path)), request_body = ResultQuery, responses((status = 200, body = Changes)))]
async fn request_changes(context: LevelContext, request: Request) -> HttpResult {
    let query: ResultQuery = context.json(Right::Read, request).await?;
    let request = context.review_request().await?;
    let work = context.read_proposal(&request, query.revision, move |proposal, request| {
        Ok((proposal.start().clone(), proposal.result(&request, &query)?.result))
    });
    let (start, result) = work.await?;
    let resolve = context.read_resolving("listing these changes", true, move |_, check| {
        respond_with_changes(&start.level, result.clone(), start.revision, check)
    });
    Ok(resolve.await?)
}

/// The tiles of terrain and the batches of instances of the request's result.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/world", params(("level" = String, Path), ("request" = u64, Path)), request_body = ResultQuery, responses((status = 200, body = WorldManifest)))]
async fn request_world(context: LevelContext, request: Request) -> JsonResult<WorldManifest> {
    let query: ResultQuery = context.json(Right::Read, request).await?;
    let request = context.review_request().await?;
    let work = context.read_proposal(&request, query.revision, move |proposal, request| {
        Ok((proposal.result(&request, &query)?.result, proposal.after.record().name.clone()))
    });
    let (result, source) = work.await?;
    let list = move |view: &View, check: CostCheck| {
        Ok(describe(view.revision, &view.result_world(&result, &source, check)?))
    };
    Ok(Json(read_world(&context, 0, list).await?))
}

/// The worker's picture of the level without the request and with it, side by side from one camera.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/picture", params(("level" = String, Path), ("request" = u64, Path), ResultPictureQuery), request_body = ResultQuery, responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn request_picture(
    context: LevelContext,
    Query(picture): Query<ResultPictureQuery>,
    request: Request,
) -> HttpResult {
    let (width, height) = size_or(picture.size.clone(), PICTURE_SIZE)?;
    let query: ResultQuery = context.json(Right::Read, request).await?;
    let request = context.review_request().await?;
    let world = world_to_aim_at(&context, &request, query.revision).await?;
    let job = context.read_proposal(&request, query.revision, move |proposal, request| {
        let choices = query.choices.as_ref().unwrap_or(&request.choices);
        let PictureSubject { region, nodes: marked } = proposal.picture(&picture, choices, world)?;
        let of = proposal.pin_result(&request, query)?.into();
        Ok((proposal.start().revision, Task::RequestPicture { of, width, height, region, marked }))
    });
    run(&context, job.await?).await
}

/// What the level costs to draw and to ship, without the request and with it.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/cost", params(("level" = String, Path), ("request" = u64, Path)), request_body = ResultQuery, responses((status = 200, body = ResultCost)))]
async fn request_cost(context: LevelContext, request: Request) -> HttpResult {
    let query: ResultQuery = context.json(Right::Read, request).await?;
    let request = context.review_request().await?;
    let job = context.read_proposal(&request, query.revision, move |proposal, request| {
        Ok((
            proposal.start().revision,
            Task::RequestCost { of: proposal.pin_result(&request, query)?.into() },
        ))
    });
    run(&context, job.await?).await
}

async fn run(context: &LevelContext, (revision, task): (u64, Task)) -> HttpResult {
    let media_type = task.media_type();
    let (_, output) = context.run_job(revision, task, false).await?;
    Ok(at_revision(revision, body::respond(media_type, &output.payload)))
}

/// Runs this level's checks on the request's result.
#[utoipa::path(post, path = "/api/levels/{level}/requests/{request}/checks", params(("level" = String, Path), ("request" = u64, Path)), request_body = ResultQuery, responses((status = 200, body = CheckReport)))]
async fn request_checks(context: LevelContext, request: Request) -> JsonResult<CheckReport> {
    let query: ResultQuery = context.json(Right::Read, request).await?;
    let request = context.review_request().await?;
    let work = context.read_proposal(&request, query.revision, move |proposal, request| {
        Ok((proposal.target.revision, proposal.result(&request, &query)?.result))
    });
    let (revision, result) = work.await?;
    context.release_memory();
    Ok(Json(run_checks_on(&context, revision, async { Ok(result) }).await?))
}
