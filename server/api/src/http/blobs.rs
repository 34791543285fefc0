//! Blobs, which are reached only through a level that may name them.

use axum::{Json, extract::Request, http::header, response::IntoResponse};
use serde::Deserialize;
use setdress_blob::{Form, Payload};
use setdress_model::{BlobHash, field, shown_path};
use setdress_protocol::api::{MAX_BLOB_BYTES, Problem, Right, check_name, problem};
use setdress_room::Content;

use super::{
    HttpResult, JsonResult, body,
    extract::{LevelContext, Query},
    uploads,
};

endpoints!(upload, upload_image, missing, download);

/// Stores a blob durably, and gives its hash. The level need not exist yet.
#[utoipa::path(post, path = "/api/levels/{level}/blobs", params(("level" = String, Path)), request_body(content = Vec<u8>, content_type = "application/octet-stream"), responses((status = 200, body = BlobHash)))]
async fn upload(context: LevelContext, request: Request) -> JsonResult<BlobHash> {
    context.require_drafting()?;
    check_name("level", &context.level)?;
    let blob = body::receive(request, MAX_BLOB_BYTES as u64).await?;
    context.reserve_for_blob("checking this blob", &blob).await?;
    keep(&context, blob, |_| Ok(())).await
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ImageQuery {
    /// The file's name, for messages.
    name: Option<String>,
}

/// Stores an image of any format that an import takes, and gives the hash for a texture's `image`.
#[utoipa::path(post, path = "/api/levels/{level}/images", params(("level" = String, Path), ImageQuery), request_body(content = Vec<u8>, content_type = "application/octet-stream"), responses((status = 200, body = BlobHash)))]
async fn upload_image(
    context: LevelContext,
    Query(query): Query<ImageQuery>,
    request: Request,
) -> JsonResult<BlobHash> {
    context.require(Right::Edit)?;
    check_name("level", &context.level)?;
    let name = shown_path(query.name.as_deref().unwrap_or("the file"));
    let mut upload = uploads::receive(&context, query.name, false, request).await?;
    let image = match upload.files.pop().map(|file| file.content) {
        Some(Ok(Content::Image(hash))) => upload.blobs.remove(&hash),
        _ => None,
    };
    let image = image.ok_or_else(|| problem!(Invalid, "{name}: it is not an image"))?;
    let check =
        move |form: &Form| form.check(&field::IMAGE).map_err(|why| problem!(Invalid, "{name}: it {why}"));
    keep(&context, image.into(), check).await
}

async fn keep(
    context: &LevelContext,
    blob: Payload,
    check: impl FnOnce(&Form) -> Result<(), Problem> + Send + 'static,
) -> JsonResult<BlobHash> {
    let (store, mut level) = (context.app.store.clone(), context.level.clone());
    let id = context.record.as_ref().ok().map(|record| record.id);
    let keep = move || {
        let form = Form::of(&blob).map_err(body::temporary)?;
        check(&form)?;
        let hash = store.put_blob(&blob)?;
        // The level may be renamed at any moment, and takes along only what it has by then.
        let mut admitted = None;
        loop {
            if let Some(id) = id {
                level = store
                    .level_by_id(id)?
                    .ok_or_else(|| problem!(NotFound, "{level} has been deleted"))?
                    .name;
            }
            if admitted.replace(level.clone()).as_ref() == Some(&level) {
                return Ok(hash);
            }
            store.admit_blobs(&level, &[(hash, form.clone())])?;
        }
    };
    Ok(Json(context.blocking(keep).await?))
}

/// Which of these blobs have yet to be uploaded to this level, or have been lost since.
#[utoipa::path(post, path = "/api/levels/{level}/blobs/missing", params(("level" = String, Path)), request_body = Vec<BlobHash>, responses((status = 200, body = Vec<BlobHash>)))]
async fn missing(context: LevelContext, request: Request) -> JsonResult<Vec<BlobHash>> {
    let hashes: Vec<BlobHash> = context.json(Right::Read, request).await?;
    let (store, level) = (context.app.store.clone(), context.level.clone());
    Ok(Json(context.blocking(move || Ok(store.missing_blobs(&level, hashes)?)).await?))
}

/// A blob's bytes.
#[utoipa::path(get, path = "/api/levels/{level}/blobs/{hash}", params(("level" = String, Path), ("hash" = String, Path)), responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn download(context: LevelContext) -> HttpResult<impl IntoResponse> {
    let blob = body::respond("application/octet-stream", &context.blob(context.parameter("hash")?).await?);
    Ok(([(header::CACHE_CONTROL, "private, max-age=31536000, immutable")], blob))
}
