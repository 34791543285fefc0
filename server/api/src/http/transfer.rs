//! Files in and out of a level, and assets between levels.

use axum::{Json, extract::Request, http::HeaderName};
use setdress_blob::{Form, HDR_TEXEL_BYTES};
use setdress_model::{Kind, Level, field};
use setdress_protocol::api::{
    Asset, AssetQuery, AssetUser, AtQuery, Code, Copied, CopyRequest, Edge, ImportQuery, ImportReport,
    Problem, RESOLVED_BYTES, Right, check_name, resolving_cost,
};
use setdress_room::{PreparedCopy, RevisionInfo, View, decoding_cost, settle_report};
use setdress_store::Action;
use setdress_world::World;

use super::{
    HttpResult, JsonResult, body,
    extract::{LevelContext, Query},
    levels::at_revision,
    uploads,
};
use crate::{App, memory::working_cost};

/// One for each kind of thing that an export could not keep.
const WARNING: HeaderName = HeaderName::from_static("setdress-warning");
/// How many times its size a blob takes while an export writes it.
const BLOB_FACTOR: u64 = 3;

endpoints!(import, export, note_export, assets, users, copy);

/// Makes the level from files, or merges their changes into it, as one revision.
///
/// The body is one file, or a form with a part for each, whose file name is its relative path.
#[utoipa::path(post, path = "/api/levels/{level}/import", params(("level" = String, Path), ImportQuery), request_body(content((Vec<u8> = "model/gltf-binary"), (Vec<u8> = "multipart/form-data"))), responses((status = 200, body = ImportReport)))]
async fn import(
    context: LevelContext,
    Query(query): Query<ImportQuery>,
    request: Request,
) -> JsonResult<ImportReport> {
    context.require(Right::Edit)?;
    check_name("level", &context.level)?;
    query.check()?;
    let upload = uploads::receive(&context, query.name.clone(), query.prune, request).await?;
    let import = context
        .app
        .gather_import(&context.level, context.room(), &context.access.grant, query, &upload)
        .await?;
    let label = import.label.clone();
    let (mut report, change) = context.blocking(move || import.run(upload)).await?;
    if let Some(change) = change {
        let answer = context.submit(RevisionInfo::new(Action::Edit, label), change).await?;
        report.revision = answer.revision;
        settle_report(&mut report, answer.held);
    }
    Ok(Json(report))
}

/// Any state as binary glTF, stamped for a later import.
#[utoipa::path(get, path = "/api/levels/{level}/export.glb", params(("level" = String, Path), AtQuery), responses((status = 200, body = Vec<u8>, content_type = "model/gltf-binary")))]
async fn export(context: LevelContext, Query(query): Query<AtQuery>) -> HttpResult {
    let may_import = context.require(Right::Edit).is_ok();
    let app = context.app.clone();
    let measure = move |revision, level: &Level| Ok((revision, export_cost(&app, level)?));
    // A plugin's draft is not exported.
    let (revision, cost) = context.read_state(query.at.or(Some("head".to_owned())), measure).await?;
    context.reserve("this export, which `setdress export` can make on your own machine,", cost).await?;
    let write = context.read(move |view| {
        let (_, exported) = view.export(Some(&revision.to_string()))?;
        // With a full disk, a copy matters more than finding its base again.
        if may_import && let Err(problem) = view.remember_export(revision) {
            tracing::warn!(%problem, "an export could not be noted");
        }
        let mut response = at_revision(revision, body::respond("model/gltf-binary", &exported.file));
        // Escaped, since names are users' text.
        let warnings = exported
            .warnings
            .iter()
            .take(16)
            .map(|warning| format!("{:.400}", warning.to_string().escape_default().to_string()));
        response.headers_mut().extend(warnings.filter_map(|text| Some((WARNING, text.try_into().ok()?))));
        Ok(response)
    });
    Ok(write.await?)
}

/// It stops counting once that is past the limit.
fn export_cost(app: &App, level: &Level) -> Result<u64, Problem> {
    let limit = app.memory.limit();
    let least = (level.len().saturating_add(level.part_count()) as u64).saturating_mul(RESOLVED_BYTES);
    if least > limit {
        return Ok(least);
    }
    let world = World::cost(level).max(decoding_cost(&app.store, World::needed_blobs(level))?);
    let mut cost =
        world + BLOB_FACTOR * app.store.largest_blob(level.all_blobs())? + transcoding_cost(app, level)?;
    let mut objects = level.resolved();
    while cost <= limit
        && let Some(resolved) = objects.next()
    {
        cost += resolving_cost(&resolved.object);
    }
    Ok(cost)
}

/// An export turns EXR and HDR images into PNG, one at a time.
fn transcoding_cost(app: &App, level: &Level) -> Result<u64, Problem> {
    let mut most = 0;
    for (_, texture) in level.of_kind(Kind::Texture) {
        if let Some(hash) = texture.get(&field::IMAGE).and_then(|image| image.as_blob())
            && let Some(Form::HdrImage([width, height])) = app.store.form(&hash)?
        {
            most = most.max(u64::from(width * height) * HDR_TEXEL_BYTES);
        }
    }
    Ok(most)
}

/// Says that a client has exported a revision. An import of a file that has lost its stamps, as
/// Blender's do by default, looks for its base among the latest such revisions.
#[utoipa::path(post, path = "/api/levels/{level}/exports", params(("level" = String, Path)), request_body = u64, responses((status = 200)))]
async fn note_export(context: LevelContext, request: Request) -> JsonResult<()> {
    let revision: u64 = context.json(Right::Edit, request).await?;
    let note = move |view: &View| view.remember_export(view.find(Some(&revision.to_string()), Edge::End)?);
    Ok(Json(context.read(note).await?))
}

/// The level's assets, by kind and name.
#[utoipa::path(get, path = "/api/levels/{level}/assets", params(("level" = String, Path), AssetQuery), responses((status = 200, body = Vec<Asset>)))]
async fn assets(context: LevelContext, Query(query): Query<AssetQuery>) -> HttpResult {
    let list = move |view: &View| body::respond_json(&query.run(&view.state_at(query.at.as_deref())?.1));
    Ok(context.read_whole(list).await?)
}

/// All that uses an asset, directly or through other assets.
#[utoipa::path(get, path = "/api/levels/{level}/assets/{asset}/users", params(("level" = String, Path), ("asset" = String, Path), AtQuery), responses((status = 200, body = Vec<AssetUser>)))]
async fn users(context: LevelContext, Query(query): Query<AtQuery>) -> HttpResult {
    let asset = context.parameter("asset")?;
    let find = context.read_whole(move |view| {
        let (_, level) = view.state_at(query.at.as_deref())?;
        level.kind(asset).ok_or_else(|| Code::NotFound.because(format_args!("there is no asset {asset}")))?;
        body::respond_json(&AssetUser::all(&level, asset))
    });
    Ok(find.await?)
}

/// Copies assets from another level, as one edit. An earlier copy of one takes that level's changes since.
#[utoipa::path(post, path = "/api/levels/{level}/assets/copy", params(("level" = String, Path)), request_body = CopyRequest, responses((status = 200, body = Copied)))]
async fn copy(context: LevelContext, request: Request) -> JsonResult<Copied> {
    let request: CopyRequest = context.json(Right::Edit, request).await?;
    context.access.require_level(&request.from)?;
    let (source, target) =
        (context.app.rooms.view(&request.from).await?, context.room().await?.view().await?);
    context.wait_for_memory(working_cost(&source) + working_cost(&target)).await;
    let PreparedCopy { label, change, copies } = context
        .blocking(move || target.prepare_copy(&source, request.at.as_deref(), &request.assets))
        .await?;
    let answer = context.submit(RevisionInfo::new(Action::Edit, label), change).await?;
    Ok(Json(Copied { answer, copies }))
}
