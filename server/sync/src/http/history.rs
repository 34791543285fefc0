//! The log, differences, replay, blame, reverts and merges.

use axum::{
    Json,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use setdress_model::{Context, Level, Value, rule};
use setdress_protocol::api::{
    self, Answer, AtQuery, Blame, Code, Diff, LogPage, LogQuery, Merge, MergeRequest, ObjectChange, Origin,
    PACKED, Problem, RangeQuery, Replay, Revert, Right,
};
use setdress_store::Action;
use utoipa_axum::routes;

use super::{
    Answered, Refusal, Routes,
    extract::{Body, Query, Visit, is_packed},
    levels::at_revision,
};
use crate::{
    blocking,
    history::{View, merge_base, merge_writes},
    room::Step,
};

const LISTED_CHANGES: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(log))
        .routes(routes!(diff))
        .routes(routes!(replay))
        .routes(routes!(blame))
        .routes(routes!(revert))
        .routes(routes!(merge))
}

/// A page of the log, newest first.
#[utoipa::path(get, path = "/api/levels/{level}/log", params(("level" = String, Path), LogQuery), responses((status = 200, body = LogPage)))]
async fn log(visit: Visit, Query(query): Query<LogQuery>) -> Answered<LogPage> {
    Ok(Json(visit.read(move |view| view.log(&query)).await?))
}

/// What differs between two states, by object and field.
#[utoipa::path(get, path = "/api/levels/{level}/diff", params(("level" = String, Path), RangeQuery), responses((status = 200, body = Diff)))]
async fn diff(
    visit: Visit,
    headers: HeaderMap,
    Query(query): Query<RangeQuery>,
) -> Result<Response, Refusal> {
    let packed = is_packed(&headers, header::ACCEPT);
    let compare = visit.read(move |view| match packed {
        true => view
            .deltas(&query)
            .map(|(revision, deltas)| at_revision(revision, PACKED, api::pack_deltas(&deltas))),
        false => Ok(Json(view.diff(&query)?).into_response()),
    });
    Ok(compare.await?)
}

/// A page of steps from one state towards another, forwards or backwards.
#[utoipa::path(get, path = "/api/levels/{level}/replay", params(("level" = String, Path), RangeQuery), responses((status = 200, body = Replay)))]
async fn replay(visit: Visit, Query(query): Query<RangeQuery>) -> Result<Response, Refusal> {
    Ok(visit.read(move |view| Ok(Json(view.replay(&query)?).into_response())).await?)
}

/// Who last wrote each field of an object.
#[utoipa::path(get, path = "/api/levels/{level}/blame/{object}", params(("level" = String, Path), ("object" = String, Path), AtQuery), responses((status = 200, body = Vec<Blame>)))]
async fn blame(visit: Visit, Query(query): Query<AtQuery>) -> Answered<Vec<Blame>> {
    let object = visit.parameter("object")?;
    Ok(Json(visit.read(move |view| view.blame(object, query.at.as_deref())).await?))
}

/// Takes changes back, as a new revision.
#[utoipa::path(post, path = "/api/levels/{level}/revert", params(("level" = String, Path)), request_body = Revert, responses((status = 200, body = Answer)))]
async fn revert(visit: Visit, Body(revert): Body<Revert>) -> Answered<Answer> {
    visit.require(Right::Edit)?;
    let (caller, (label, writes)) = (visit.caller(), visit.read(move |view| view.revert(&revert)).await?);
    Ok(Json(
        visit
            .room()
            .await?
            .ask(move |room| room.submit(&caller, Step::new(Action::Revert, label), writes))
            .await?,
    ))
}

/// The state that two levels last had in common, which may be a third level's.
async fn base_of(visit: &Visit, target: &View, source: &View) -> Result<Level, Problem> {
    let store = visit.app.store.clone();
    let levels = blocking(move || Ok(store.levels()?)).await?;
    let base = merge_base(target, source, &levels)?;
    let name = levels.iter().find(|level| level.id == base.level).map_or("", |level| &level.name);
    let view = visit.app.rooms.view(name).await?;
    blocking(move || view.state(base.revision)).await
}

/// Merges another branch's changes in, field by field. Clashes become the caller's conflicts.
#[utoipa::path(post, path = "/api/levels/{level}/merge", params(("level" = String, Path)), request_body = MergeRequest, responses((status = 200, body = Merge)))]
async fn merge(visit: Visit, Body(request): Body<MergeRequest>) -> Answered<Merge> {
    visit.require(if request.dry_run { Right::Read } else { Right::Edit })?;
    visit.access.require_level(&request.from)?;
    if request.from == visit.level {
        return Err(Code::Invalid.because("a level cannot be merged into itself").into());
    }
    let room = visit.room().await?;
    let (source, target) = (visit.app.rooms.view(&request.from).await?, room.view().await?);
    let base = base_of(&visit, &target, &source).await?;
    let origin = Origin { level: source.record().id, revision: source.revision };
    let (mut merge, writes) = blocking(move || {
        let writes = merge_writes(&base, &source.level, &target.level);
        let mut merged = target.level.clone();
        let trial = rule(&mut merged, writes.clone(), &Context::open());
        let mut changes =
            trial.accepted.iter().filter_map(|delta| ObjectChange::of(delta, &target.level, &merged));
        let objects: Vec<_> = changes.by_ref().take(LISTED_CHANGES).collect();
        let changed = objects.len() + changes.count();
        if !request.dry_run {
            let mut blobs = Vec::new();
            let values = writes.iter().filter_map(|write| write.value.as_ref());
            values.for_each(|value| value.for_each_leaf(&mut |leaf: &Value| blobs.extend(leaf.as_blob())));
            target.timeline.store.grant_blobs(&target.record().name, blobs)?;
        }
        Ok((
            Merge {
                answer: Answer { revision: target.revision, held: trial.held, ..Answer::default() },
                changed,
                objects,
            },
            writes,
        ))
    })
    .await?;
    if !request.dry_run {
        let (caller, label) = (visit.caller(), format!("Merge {} at {}", request.from, origin.revision));
        merge.answer = room
            .ask(move |room| room.submit(&caller, Step::new(Action::Merge(origin), label), writes))
            .await?;
    }
    Ok(Json(merge))
}
