//! Blobs, which are reached only through a level that may name them.

use axum::{Json, extract::Request, http::header, response::IntoResponse};
use setdress_model::BlobHash;
use setdress_protocol::api::{MAX_BLOB_BYTES, check_name};
use setdress_store::blocking;
use utoipa_axum::routes;

use super::{
    HttpResult, JsonResult, Routes,
    extract::{Body, LevelContext, body},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(upload)).routes(routes!(missing)).routes(routes!(download))
}

/// Stores a blob durably, and gives its hash. The level need not exist yet.
#[utoipa::path(post, path = "/api/levels/{level}/blobs", params(("level" = String, Path)), request_body(content = Vec<u8>, content_type = "application/octet-stream"), responses((status = 200, body = BlobHash)))]
async fn upload(context: LevelContext, request: Request) -> JsonResult<BlobHash> {
    context.require_drafting()?;
    check_name("level", &context.level)?;
    let bytes = body(request, MAX_BLOB_BYTES).await?;
    let keep = move || {
        let hash = context.app.store.put_blob(&bytes)?;
        Ok(context.app.store.grant_blobs(&context.level, [hash]).map(|()| hash)?)
    };
    Ok(Json(blocking(keep).await?))
}

/// Which of these blobs have yet to be uploaded to this level.
#[utoipa::path(post, path = "/api/levels/{level}/blobs/missing", params(("level" = String, Path)), request_body = Vec<BlobHash>, responses((status = 200, body = Vec<BlobHash>)))]
async fn missing(context: LevelContext, Body(hashes): Body<Vec<BlobHash>>) -> JsonResult<Vec<BlobHash>> {
    let lacks = move |hash| {
        context.app.store.has_blob(&context.level, &hash).map(|has| (!has).then_some(hash)).transpose()
    };
    Ok(Json(blocking(move || Ok(hashes.into_iter().filter_map(lacks).collect::<Result<_, _>>()?)).await?))
}

/// A blob's bytes.
#[utoipa::path(get, path = "/api/levels/{level}/blobs/{hash}", params(("level" = String, Path), ("hash" = String, Path)), responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn download(context: LevelContext) -> HttpResult<impl IntoResponse> {
    let hash = context.parameter("hash")?;
    let read = move || context.blob(&hash);
    Ok(([(header::CACHE_CONTROL, "private, max-age=31536000, immutable")], blocking(read).await?))
}
