//! Listing, reading and making levels.

use axum::{
    Json,
    extract::Request,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use setdress_model::{Edit, Level, LevelError, LevelJson, Value, schema, validate};
use setdress_protocol::api::{
    self, AtQuery, BranchRequest, Code, LevelInfo, MAX_BLOB_BYTES, Origin, PACKED, Problem, REVISION, Right,
    check_name,
};
use setdress_store::{LevelRecord, Store};
use utoipa_axum::routes;

use super::{
    Answered, Refusal, Routes, State,
    extract::{Body, Query, Visit, body, is_packed},
};
use crate::{
    blocking,
    room::{self, MAX_OBJECTS},
    tokens::Access,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(levels))
        .routes(routes!(level, create))
        .routes(routes!(revision))
        .routes(routes!(level_schema))
        .routes(routes!(branch))
}

fn info(store: &Store, record: LevelRecord) -> Result<LevelInfo, Problem> {
    Ok(LevelInfo {
        revision: store.head(&record)?.revision,
        id: record.id,
        name: record.name,
        fork: record.fork,
    })
}

/// The levels that the token opens.
#[utoipa::path(get, path = "/api/levels", responses((status = 200, body = Vec<LevelInfo>)))]
async fn levels(app: State, access: Access) -> Answered<Vec<LevelInfo>> {
    let list = move || {
        let covered = app.store.levels()?.into_iter().filter(|record| access.grant.covers(&record.name));
        covered.map(|record| info(&app.store, record)).collect()
    };
    Ok(Json(blocking(list).await?))
}

/// Bytes that show one revision.
pub(super) fn at_revision(revision: u64, media_type: &'static str, body: impl IntoResponse) -> Response {
    ([(header::CONTENT_TYPE, media_type)], [(REVISION, revision.to_string())], body).into_response()
}

/// The level JSON of any state.
#[utoipa::path(get, path = "/api/levels/{level}", params(("level" = String, Path), AtQuery), responses((status = 200, body = LevelJson)))]
async fn level(visit: Visit, headers: HeaderMap, Query(query): Query<AtQuery>) -> Result<Response, Refusal> {
    let packed = is_packed(&headers, header::ACCEPT);
    let encode = visit.read_state(query.at, move |revision, level| {
        Ok(match packed {
            true => at_revision(revision, PACKED, api::pack_level(level)),
            false => at_revision(revision, "application/json", level.to_json(revision)),
        })
    });
    Ok(encode.await?)
}

/// The level, with the revision that a tag or a time names in the place of its newest.
#[utoipa::path(get, path = "/api/levels/{level}/info", params(("level" = String, Path), AtQuery), responses((status = 200, body = LevelInfo)))]
async fn revision(visit: Visit, Query(query): Query<AtQuery>) -> Answered<LevelInfo> {
    let find = visit.read(move |view| {
        let LevelRecord { id, name, fork, .. } = view.record().clone();
        Ok(LevelInfo { id, name, fork, revision: view.find(query.at.as_deref(), api::Edge::End)? })
    });
    Ok(Json(find.await?))
}

/// The built-in kinds, and the level's own component types.
#[utoipa::path(get, path = "/api/levels/{level}/schema", params(("level" = String, Path), AtQuery), responses((status = 200, body = Value)))]
async fn level_schema(visit: Visit, Query(query): Query<AtQuery>) -> Answered<Value> {
    Ok(Json(visit.read_state(query.at, |_, level| Ok(schema::describe(level))).await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct CreateQuery {
    /// The label of the first revision.
    label: Option<String>,
}

pub(super) fn read_level(bytes: &[u8], packed: bool) -> Result<Level, Problem> {
    let invalid = |error: LevelError| Code::Invalid.because(error);
    if bytes.is_empty() {
        return Ok(Level::default());
    } else if !packed {
        return Ok(Level::from_json(bytes).map_err(invalid)?.0);
    }
    let object = |(id, bytes)| {
        Ok((
            id,
            api::checked(bytes).map_err(|why| Code::Invalid.because(format_args!("object {id}: {why}")))?,
        ))
    };
    let objects = api::packed_objects(bytes).map_err(|error| Code::Invalid.because(error))?;
    let level = objects.into_iter().map(object).collect::<Result<_, Problem>>()?;
    validate(&level).map(|()| level).map_err(invalid)
}

/// Makes a level from level JSON, or an empty one from an empty body. Upload its blobs first.
#[utoipa::path(put, path = "/api/levels/{level}", params(("level" = String, Path), CreateQuery), request_body = Option<LevelJson>, responses((status = 200, body = LevelInfo)))]
async fn create(visit: Visit, Query(query): Query<CreateQuery>, request: Request) -> Answered<LevelInfo> {
    visit.require(Right::Edit)?;
    check_name("level", &visit.level)?;
    let label = query.label.unwrap_or_else(|| "Create the level".to_owned());
    Edit::check_label(&label).map_err(|error| Code::Invalid.because(error))?;
    let packed = is_packed(request.headers(), header::CONTENT_TYPE);
    let bytes = body(request, MAX_BLOB_BYTES).await?;
    let make = move || {
        let (store, level) = (&visit.app.store, read_level(&{ bytes }, packed)?);
        if level.len() > MAX_OBJECTS {
            return Err(
                Code::TooLarge.because(format_args!("a level may have at most {MAX_OBJECTS} objects"))
            );
        }
        for hash in level.all_blobs() {
            if !store.has_blob(&visit.level, &hash)? {
                return Err(
                    Code::Invalid.because(format_args!("blob {hash} has not been uploaded to this level"))
                );
            }
        }
        info(store, room::create(store, &visit.level, None, visit.access.grant.name.clone(), label, &level)?)
    };
    Ok(Json(blocking(make).await?))
}

/// Forks the level at any state, as a new level.
#[utoipa::path(post, path = "/api/levels/{level}/branches", params(("level" = String, Path)), request_body = BranchRequest, responses((status = 200, body = LevelInfo)))]
async fn branch(visit: Visit, Body(request): Body<BranchRequest>) -> Answered<LevelInfo> {
    visit.require(Right::Edit)?;
    check_name("level", &request.name)?;
    visit.access.require_level(&request.name)?;
    let author = visit.access.grant.name.clone();
    let fork = visit.read(move |view| {
        let (store, (revision, level)) = (&view.timeline.store, view.state_at(request.at.as_deref())?);
        // Checked first, so that a level that has the name gains no blobs.
        if store.level(&request.name)?.is_some() {
            return Err(Code::Conflict.because(format_args!("the level {} exists already", request.name)));
        }
        store.grant_blobs(&request.name, level.all_blobs())?;
        let (fork, label) = (
            Origin { level: view.record().id, revision },
            format!("Branch from {} at {revision}", view.record().name),
        );
        info(store, room::create(store, &request.name, Some(fork), author, label, &level)?)
    });
    Ok(Json(fork.await?))
}
