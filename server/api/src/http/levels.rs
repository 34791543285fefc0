//! Listing, reading and making levels.

use std::io::Write;

use axum::{
    Json,
    extract::Request,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use setdress_blob::Spool;
use setdress_model::{Edit, LevelJson, Value, schema};
use setdress_protocol::api::{
    self, AtQuery, BranchRequest, Code, LevelInfo, MAX_BLOB_BYTES, PACKED, Problem, REVISION, Right,
    check_name, problem,
};
use setdress_room::{blob_faults, read_level};
use setdress_store::{LevelRecord, Store, blocking};

use super::{
    HttpResult, JsonResult, State, body,
    extract::{LevelContext, Query, is_packed},
};
use crate::tokens::Access;

/// How many times the size of its upload a level takes while it is made.
pub(super) const LEVEL_FACTOR: u64 = 8;
/// What one value of level JSON can take while it is read.
const VALUE_BYTES: u64 = 96;

endpoints!(levels, level, create, revision, level_schema, branch);

fn info(store: &Store, record: LevelRecord) -> Result<LevelInfo, Problem> {
    Ok(record.info(store.head(&record)?.revision))
}

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct LevelsQuery {
    /// Lists archived levels too.
    archived: bool,
}

/// The levels that the token opens, by name. `/api/overview` has them in pages, with their latest edits.
#[utoipa::path(get, path = "/api/levels", params(LevelsQuery), responses((status = 200, body = Vec<LevelInfo>)))]
async fn levels(app: State, access: Access, Query(query): Query<LevelsQuery>) -> JsonResult<Vec<LevelInfo>> {
    let list = move || {
        let mut levels = app.store.levels_at_head()?;
        levels.retain(|(level, _)| access.grant.covers(&level.name) && (query.archived || !level.archived));
        Ok(levels.iter().map(|(level, revision)| level.info(*revision)).collect())
    };
    Ok(Json(blocking(list).await?))
}

/// Says which revision a response shows.
pub(super) fn at_revision(revision: u64, response: impl IntoResponse) -> Response {
    ([(REVISION, revision.to_string())], response).into_response()
}

/// The level JSON of any state.
#[utoipa::path(get, path = "/api/levels/{level}", params(("level" = String, Path), AtQuery), responses((status = 200, body = LevelJson)))]
async fn level(context: LevelContext, headers: HeaderMap, Query(query): Query<AtQuery>) -> HttpResult {
    let packed = is_packed(&headers, header::ACCEPT);
    let encode = context.read_state(query.at, move |revision, level| {
        let response = if packed {
            // With a full disk, a copy matters more than the memory that a slow reader keeps.
            let bytes = api::pack_level(level);
            let spooled = Spool::collect(|out| out.write_all(&bytes));
            Ok(body::respond(PACKED, &spooled.unwrap_or_else(|_| bytes.into())))
        } else {
            body::respond_with("application/json", |out| level.write_json(revision, None, out))
        };
        Ok(at_revision(revision, response?))
    });
    Ok(encode.await?)
}

/// The level, with the revision that a tag or a time names in the place of its newest.
#[utoipa::path(get, path = "/api/levels/{level}/info", params(("level" = String, Path), AtQuery), responses((status = 200, body = LevelInfo)))]
async fn revision(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<LevelInfo> {
    let find =
        context.read(move |view| Ok(view.record().info(view.find(query.at.as_deref(), api::Edge::End)?)));
    Ok(Json(find.await?))
}

/// The built-in kinds, and the level's own component types.
#[utoipa::path(get, path = "/api/levels/{level}/schema", params(("level" = String, Path), AtQuery), responses((status = 200, body = Value)))]
async fn level_schema(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<Value> {
    Ok(Json(match query.at.is_none() && context.access.draft.is_none() {
        true => context.read(|view| Ok(schema::describe(&view.level))).await?,
        false => context.read_state(query.at, |_, level| Ok(schema::describe(level))).await?,
    }))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct CreateQuery {
    /// The label of the first revision.
    label: Option<String>,
}

/// Makes a level from level JSON, or an empty one from an empty body. Upload its blobs first.
#[utoipa::path(put, path = "/api/levels/{level}", params(("level" = String, Path), CreateQuery), request_body = Option<LevelJson>, responses((status = 200, body = LevelInfo)))]
async fn create(
    context: LevelContext,
    Query(query): Query<CreateQuery>,
    request: Request,
) -> JsonResult<LevelInfo> {
    context.require(Right::Edit)?;
    check_name("level", &context.level)?;
    let label = query.label.unwrap_or_else(|| "Create the level".to_owned());
    Edit::check_label(&label).map_err(|error| Code::Invalid.because(error))?;
    let packed = is_packed(request.headers(), header::CONTENT_TYPE);
    let payload = body::receive(request, MAX_BLOB_BYTES as u64).await?;
    context.reserve("making this level", payload.size() * LEVEL_FACTOR).await?;
    if !packed && payload.size() > api::SMALL_MESSAGE_BYTES {
        let counted = payload.clone();
        // The level's own reader names a fault in the JSON better.
        let values = context
            .blocking(move || Ok(api::count_values(&body::load(&counted)?, true).unwrap_or(0)))
            .await?;
        context
            .reserve("making this level", (values as u64 * VALUE_BYTES).max(payload.size() * LEVEL_FACTOR))
            .await?;
    }
    let (store, name, author) = (context.app.store.clone(), context.level.clone(), context.author());
    let make = move || {
        let level = read_level(&body::load(&payload)?, packed)?;
        for hash in level.all_blobs() {
            if !store.has_blob(&name, &hash)? {
                return Err(problem!(Invalid, "blob {hash} has not been uploaded to this level"));
            }
        }
        let objects = level.all().map(|(id, object)| (id, object.clone()));
        if let Some(fault) = blob_faults(objects, |hash| store.form(hash))?.first() {
            return Err(Code::Invalid.because(fault));
        }
        info(&store, setdress_room::create(&store, &name, None, author, label, &level)?)
    };
    Ok(Json(context.blocking(make).await?))
}

/// Checks the name that a branch or a rename gives. Tokens and plugins may list names that no level has yet. To take
/// one would open this level to others, and the work that they meant to put there to the caller.
pub(super) async fn check_new_name(context: &LevelContext, name: &str) -> Result<(), Problem> {
    check_name("level", name)?;
    let (store, wanted) = (context.app.store.clone(), name.to_owned());
    if !context.access.grant.covers(name) && blocking(move || Ok(store.is_in_limits(&wanted)?)).await? {
        return Err(problem!(
            Forbidden,
            "the name {name} is kept for others; choose another, or ask an owner"
        ));
    }
    Ok(())
}

/// Forks the level at any state, as a new level. If the caller is limited to levels, all who are limited to this one can
/// open the branch.
#[utoipa::path(post, path = "/api/levels/{level}/branches", params(("level" = String, Path)), request_body = BranchRequest, responses((status = 200, body = LevelInfo)))]
async fn branch(context: LevelContext, request: Request) -> JsonResult<LevelInfo> {
    context.require_despite_protection(Right::Edit)?;
    let request: BranchRequest = context.json(Right::Read, request).await?;
    check_new_name(&context, &request.name).await?;
    let is_limited = context.access.grant.levels.is_some();
    let (author, store, share) = (context.author(), context.app.store.clone(), context.branch_sharer());
    let forked = context.read_whole(move |view| {
        let branch = view.branch(&request.name, request.at.as_deref(), author)?;
        if is_limited {
            share(&branch.name)?;
        }
        info(&store, branch)
    });
    Ok(Json(forked.await?))
}
