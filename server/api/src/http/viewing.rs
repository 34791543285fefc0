//! What a thin client needs to show a level and cannot work out by itself.

use std::fmt::Debug;

use axum::{Json, http::header, response::IntoResponse};
use basisu::{DecodeFlags, TargetFormat, Transcoder};
use serde::Deserialize;
use setdress_model::Level;
use setdress_protocol::api::{AtQuery, Changes, Edge, ExcerptRequest, Problem, problem};
use setdress_store::blocking;
use utoipa_axum::routes;

use super::{
    HttpResult, Routes,
    extract::{Body, LevelContext, Query},
};

/// As texels, an image of this many takes 256 MiB.
const MAX_TEXELS: u64 = 8192 * 8192;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(changes)).routes(routes!(excerpt)).routes(routes!(transcoded))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ChangesQuery {
    /// The state that the client has. Revision 0 is the empty level.
    from: String,
    /// The state that it wants, earlier or later. The newest revision unless given.
    to: Option<String>,
}

/// The resolved objects that turn one state into another, however far apart they are.
#[utoipa::path(get, path = "/api/levels/{level}/changes", params(("level" = String, Path), ChangesQuery), responses((status = 200, body = Changes)))]
async fn changes(context: LevelContext, Query(query): Query<ChangesQuery>) -> HttpResult {
    let resolve = context.read(move |view| {
        let before = view.state(view.find(Some(&query.from), Edge::End)?)?;
        let (revision, mut after) = view.state_at(query.to.as_deref())?;
        let touched = after.touched(&before.diff(&after));
        Ok(Json(Changes::of(&after, revision, touched)).into_response())
    });
    Ok(resolve.await?)
}

/// Some objects, resolved, with the nodes above them and the assets that they use. It costs what it
/// holds, however large the level is.
#[utoipa::path(post, path = "/api/levels/{level}/excerpt", params(("level" = String, Path), AtQuery), request_body = ExcerptRequest, responses((status = 200, body = Changes)))]
async fn excerpt(
    context: LevelContext,
    Query(query): Query<AtQuery>,
    Body(request): Body<ExcerptRequest>,
) -> HttpResult {
    let answer = move |revision, level: &Level| Ok(Json(request.run(level, revision)?).into_response());
    Ok(context.read_state(query.at, answer).await?)
}

/// A KTX2 image as PNG, for clients that have no Basis Universal decoder.
#[utoipa::path(get, path = "/api/levels/{level}/blobs/{hash}/transcoded.png", params(("level" = String, Path), ("hash" = String, Path)), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn transcoded(context: LevelContext) -> HttpResult<impl IntoResponse> {
    let hash = context.parameter("hash")?;
    let transcode = move || ktx2_to_png(&context.blob(&hash)?);
    let headers = [
        (header::CONTENT_TYPE, "image/png"),
        (header::CACHE_CONTROL, "private, max-age=31536000, immutable"),
    ];
    Ok((headers, blocking(transcode).await?))
}

fn unreadable(error: impl Debug) -> Problem {
    problem!(Invalid, "the blob is not KTX2 with whole Basis Universal data ({error:?})")
}

fn ktx2_to_png(file: &[u8]) -> Result<Vec<u8>, Problem> {
    let transcoder = Transcoder::new(file).map_err(unreadable)?;
    let (width, height) = transcoder.base_dimensions();
    if u64::from(width) * u64::from(height) > MAX_TEXELS {
        return Err(problem!(TooLarge, "{width}x{height} is over {MAX_TEXELS} texels"));
    }
    let texels = transcoder.transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE).map_err(unreadable)?;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header().map_err(unreadable)?;
    writer.write_image_data(&texels).and_then(|()| writer.finish()).map_err(unreadable)?;
    Ok(file)
}
