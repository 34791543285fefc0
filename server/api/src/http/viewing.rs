//! What a thin client needs to show a level and cannot work out by itself.

use axum::{
    extract::Request,
    http::header,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use setdress_blob::image::{self, Format, Meaning};
use setdress_model::Level;
use setdress_protocol::api::{
    AtQuery, Changes, Code, CostCheck, Edge, ExcerptRequest, Problem, Right, problem,
};

use super::{
    HttpResult, body,
    extract::{LevelContext, Query},
};

endpoints!(changes, excerpt, transcoded);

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
    let resolve = context.read_resolving("listing these changes", true, move |view, check| {
        let before = view.state(view.find(Some(&query.from), Edge::End)?)?;
        let (revision, after) = view.state_at(query.to.as_deref())?;
        respond_with_changes(&before, after, revision, check)
    });
    Ok(resolve.await?)
}

/// With the resolved objects that turn `before` into `after`.
pub(super) fn respond_with_changes(
    before: &Level,
    mut after: Level,
    revision: u64,
    check: CostCheck,
) -> Result<Response, Problem> {
    // A level from before the limit on parts can have too many even to list.
    [before, &after]
        .into_iter()
        .try_for_each(Level::check_part_count)
        .map_err(|why| Code::TooLarge.because(why))?;
    let touched = after.touched(&before.diff(&after));
    body::respond_json(&Changes::checked(&after, revision, touched, check)?.0)
}

/// Some objects, resolved, with the nodes above them and the assets that they use. It costs what it
/// holds, however large the level is.
#[utoipa::path(post, path = "/api/levels/{level}/excerpt", params(("level" = String, Path), AtQuery), request_body = ExcerptRequest, responses((status = 200, body = Changes)))]
async fn excerpt(context: LevelContext, Query(query): Query<AtQuery>, request: Request) -> HttpResult {
    let request: ExcerptRequest = context.json(Right::Read, request).await?;
    let draft = context.access.draft.clone().filter(|_| query.at.is_none());
    let answer = context.read_resolving("this excerpt", query.at.is_some(), move |view, check| {
        let (revision, level) = match &draft {
            Some(draft) => (draft.revision, draft.level()),
            None => view.state_at(query.at.as_deref())?,
        };
        body::respond_json(&request.run(&level, revision, check)?)
    });
    Ok(answer.await?)
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct TranscodeQuery {
    /// The image holds normals, roughness or the like, so its floats are not put on the sRGB curve.
    #[serde(default)]
    data: bool,
}

/// A KTX2, EXR or HDR image as PNG, for clients that cannot decode those.
#[utoipa::path(get, path = "/api/levels/{level}/blobs/{hash}/transcoded.png", params(("level" = String, Path), ("hash" = String, Path), TranscodeQuery), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn transcoded(
    context: LevelContext,
    Query(query): Query<TranscodeQuery>,
) -> HttpResult<impl IntoResponse> {
    let blob = context.blob(context.parameter("hash")?).await?;
    let unreadable = |why| problem!(Invalid, "the blob is not a whole KTX2, EXR or HDR image: {why}");
    context.reserve_for_blob("transcoding this image", &blob).await?;
    let transcode = move || {
        let file = body::load(&blob)?;
        if !Format::of(&file).is_some_and(|it| it == Format::Ktx2 || it.is_hdr()) {
            return Err(unreadable("it has another format".to_owned()));
        }
        let meaning = if query.data { Meaning::Data } else { Meaning::Color };
        let texels = image::decode_bytes(&file, meaning).map_err(unreadable)?.into();
        body::respond_with("image/png", |out| Ok(image::write_png(texels, out)?))
    };
    Ok((
        [(header::CACHE_CONTROL, "private, max-age=31536000, immutable")],
        context.blocking(transcode).await?,
    ))
}
