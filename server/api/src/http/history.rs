//! The log, differences, replay, blame and reverts.

use std::io::Write;

use axum::{
    Json,
    extract::Request,
    http::{HeaderMap, header},
};
use setdress_plugins::Host;
use setdress_protocol::api::{
    self, Answer, AtQuery, Blame, Diff, DiffQuery, LogPage, LogQuery, PACKED, RangeQuery, Replay, Revert,
    Right,
};

use super::{
    HttpResult, JsonResult, body,
    extract::{LevelContext, Query, is_packed},
    levels::at_revision,
};

endpoints!(log, diff, replay, blame, revert);

/// A page of the log, newest first.
#[utoipa::path(get, path = "/api/levels/{level}/log", params(("level" = String, Path), LogQuery), responses((status = 200, body = LogPage)))]
async fn log(context: LevelContext, Query(query): Query<LogQuery>) -> JsonResult<LogPage> {
    Ok(Json(context.read(move |view| view.log(&query)).await?))
}

/// What differs between two states, by object and field.
#[utoipa::path(get, path = "/api/levels/{level}/diff", params(("level" = String, Path), DiffQuery), responses((status = 200, body = Diff)))]
async fn diff(context: LevelContext, headers: HeaderMap, Query(query): Query<DiffQuery>) -> HttpResult {
    let packed = is_packed(&headers, header::ACCEPT);
    let compare = context.read_whole(move |view| {
        if packed {
            let (revision, deltas) = view.deltas(&query.range())?;
            let bytes = api::pack_deltas(&deltas);
            return Ok(at_revision(revision, body::respond_with(PACKED, |out| out.write_all(&bytes))?));
        }
        body::respond_json(&view.diff(&query)?)
    });
    Ok(compare.await?)
}

/// A page of steps from one state towards another, forwards or backwards.
#[utoipa::path(get, path = "/api/levels/{level}/replay", params(("level" = String, Path), RangeQuery), responses((status = 200, body = Replay)))]
async fn replay(context: LevelContext, Query(query): Query<RangeQuery>) -> HttpResult {
    let steps = context.read_resolving("this step", true, move |view, check| {
        body::respond_json(&view.replay(&query, check)?)
    });
    Ok(steps.await?)
}

/// Who last wrote each field of an object.
#[utoipa::path(get, path = "/api/levels/{level}/blame/{object}", params(("level" = String, Path), ("object" = String, Path), AtQuery), responses((status = 200, body = Vec<Blame>)))]
async fn blame(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<Vec<Blame>> {
    let object = context.parameter("object")?;
    Ok(Json(context.read_whole(move |view| view.blame(object, query.at.as_deref())).await?))
}

/// Takes changes back, as a new revision.
#[utoipa::path(post, path = "/api/levels/{level}/revert", params(("level" = String, Path)), request_body = Revert, responses((status = 200, body = Answer)))]
async fn revert(context: LevelContext, request: Request) -> JsonResult<Answer> {
    let revert: Revert = context.json(Right::Edit, request).await?;
    let (caller, revert) =
        (context.caller(), context.read_whole(move |view| view.prepare_revert(&revert)).await?);
    Ok(Json(context.in_room(move |room| room.revert(&caller, revert)).await?))
}
