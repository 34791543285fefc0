//! The results of slow cooking steps, which workers leave for each other.

use axum::{
    Json,
    extract::{Path, Request},
};
use setdress_model::Id;
use setdress_protocol::api::{Code, MAX_BLOB_BYTES, Problem, Right, problem};

use super::{HttpResult, JsonResult, State, body};
use crate::tokens::Access;

endpoints!(fetch, offer, clear);

/// A result may come from any level and end up in any, so only a worker of all levels takes part.
fn require_sharing(access: &Access) -> Result<(), Problem> {
    access.grant.role.require(Right::Work)?;
    if access.grant.levels.is_some() {
        return Err(problem!(Forbidden, "a token that is limited to levels cannot share cooked results"));
    }
    Ok(())
}

fn key_of(access: &Access, key: &str) -> Result<Id, Problem> {
    require_sharing(access)?;
    key.parse().map_err(|error| Code::Invalid.because(error))
}

/// For workers: a step's result, by the hash of its inputs.
#[utoipa::path(get, path = "/api/cooked/{key}", params(("key" = String, Path)), responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn fetch(app: State, access: Access, Path(key): Path<String>) -> HttpResult {
    let key = key_of(&access, &key)?;
    let found = app.store.run(move |store| store.cooked(key)).await?;
    let found = found.ok_or_else(|| problem!(NotFound, "no worker has cooked that"))?;
    Ok(body::respond("application/octet-stream", &found))
}

/// For workers: keeps a step's result for a while.
#[utoipa::path(put, path = "/api/cooked/{key}", params(("key" = String, Path)), request_body(content = Vec<u8>, content_type = "application/octet-stream"), responses((status = 200)))]
async fn offer(app: State, access: Access, Path(key): Path<String>, request: Request) -> JsonResult<()> {
    let (key, bytes) = (key_of(&access, &key)?, body::receive(request, MAX_BLOB_BYTES as u64).await?);
    Ok(Json(app.store.run(move |store| store.put_cooked(key, &bytes)).await?))
}

/// For workers: drops all results, after a purge that came while they were cooking.
#[utoipa::path(delete, path = "/api/cooked", responses((status = 200)))]
async fn clear(app: State, access: Access) -> JsonResult<()> {
    require_sharing(&access)?;
    Ok(Json(app.store.run(|store| store.clear_cooked()).await?))
}
