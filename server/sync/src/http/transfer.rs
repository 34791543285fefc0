//! Files in and out of a level, and assets between levels.

mod import;
mod job;
mod report;

use std::collections::BTreeSet;

use axum::{Json, http::HeaderName, response::Response};
use setdress_gltf::{Base, ExportOptions};
use setdress_model::{BlobHash, Kind, Write};
use setdress_protocol::api::{
    Answer, Asset, AssetQuery, AssetUser, AtQuery, Call, Code, Copied, CopyRequest, Edge, Heading, Problem,
    Reply, Right,
};
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa_axum::routes;

use super::{
    Answered, Refusal, Routes,
    extract::{Body, Query, Visit},
    levels::at_revision,
};
use crate::{blocking, history::View};

/// The space and key of the record of a level's latest exported revisions, newest first.
const EXPORTS: &str = "exports";
const KEPT_EXPORTS: usize = 8;

/// One for each kind of thing that an export could not keep.
const WARNING: HeaderName = HeaderName::from_static("setdress-warning");

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(import::import))
        .routes(routes!(export))
        .routes(routes!(note_export))
        .routes(routes!(assets))
        .routes(routes!(users))
        .routes(routes!(copy))
}

/// An import or export holds several copies of a level, so only a few run at once.
async fn turn() -> Result<SemaphorePermit<'static>, Problem> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    TURNS.acquire().await.map_err(|error| Code::Unavailable.because(error))
}

fn refusal(error: setdress_gltf::Error) -> Problem {
    match error.problem {
        setdress_gltf::Problem::TooLarge(_) => Code::TooLarge.because(error),
        _ => Code::Invalid.because(error),
    }
}

fn blobs_in(writes: &[Write]) -> BTreeSet<BlobHash> {
    let mut found = BTreeSet::new();
    let values = writes.iter().flat_map(|write| &write.value);
    values.for_each(|value| value.for_each_leaf(&mut |leaf| found.extend(leaf.as_blob())));
    found
}

async fn submit(visit: &Visit, label: String, writes: Vec<Write>) -> Result<Answer, Problem> {
    match visit.call(Call::Writes(Heading::new(label), writes.into_iter().map(Into::into).collect())).await? {
        Reply::Answer(answer) => Ok(answer),
        Reply::Refused(problem) => Err(problem),
        _ => Err(Code::Unavailable.because("the room gave no answer to the edit")),
    }
}

fn exported_revisions(view: &View) -> Result<Vec<u64>, Problem> {
    Ok(view.timeline.store.record(view.record(), EXPORTS, EXPORTS)?.unwrap_or_default())
}

fn remember_export(view: &View, revision: u64) -> Result<(), Problem> {
    let add = |earlier: Option<Vec<u64>>| {
        let earlier = earlier.into_iter().flatten().filter(|earlier| *earlier != revision);
        Ok([revision].into_iter().chain(earlier).take(KEPT_EXPORTS).collect())
    };
    view.timeline.store.change_record(view.record(), EXPORTS, EXPORTS, add).map(drop)
}

/// Any state as binary glTF, stamped for a later import.
#[utoipa::path(get, path = "/api/levels/{level}/export.glb", params(("level" = String, Path), AtQuery), responses((status = 200, body = Vec<u8>, content_type = "model/gltf-binary")))]
async fn export(visit: Visit, Query(query): Query<AtQuery>) -> Result<Response, Refusal> {
    let may_import = visit.require(Right::Edit).is_ok();
    let _turn = turn().await?;
    let write = visit.read(move |view| {
        let (revision, level) = view.state_at(query.at.as_deref())?;
        let options =
            ExportOptions { stamp: Some(Base { level: view.record().id, revision }), ..Default::default() };
        let blobs = |hash| view.timeline.store.granted_blob(&view.record().name, hash);
        let exported = setdress_gltf::export(&level, &blobs, &options).map_err(refusal)?;
        if may_import {
            remember_export(view, revision)?;
        }
        let mut response = at_revision(revision, "model/gltf-binary", exported.file);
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

/// Says that a client has exported a revision. An import of a file that has lost its stamps, as
/// Blender's do by default, looks for its base among the latest such revisions.
#[utoipa::path(post, path = "/api/levels/{level}/exports", params(("level" = String, Path)), request_body = u64, responses((status = 200)))]
async fn note_export(visit: Visit, Body(revision): Body<u64>) -> Answered<()> {
    visit.require(Right::Edit)?;
    let note = move |view: &View| remember_export(view, view.find(Some(&revision.to_string()), Edge::End)?);
    Ok(Json(visit.read(note).await?))
}

/// The level's assets, by kind and name.
#[utoipa::path(get, path = "/api/levels/{level}/assets", params(("level" = String, Path), AssetQuery), responses((status = 200, body = Vec<Asset>)))]
async fn assets(visit: Visit, Query(query): Query<AssetQuery>) -> Answered<Vec<Asset>> {
    Ok(Json(visit.read(move |view| Ok(query.run(&view.state_at(query.at.as_deref())?.1))).await?))
}

/// All that uses an asset, directly or through other assets.
#[utoipa::path(get, path = "/api/levels/{level}/assets/{asset}/users", params(("level" = String, Path), ("asset" = String, Path), AtQuery), responses((status = 200, body = Vec<AssetUser>)))]
async fn users(visit: Visit, Query(query): Query<AtQuery>) -> Answered<Vec<AssetUser>> {
    let asset = visit.parameter("asset")?;
    let find = visit.read(move |view| {
        let (_, level) = view.state_at(query.at.as_deref())?;
        level.kind(asset).ok_or_else(|| Code::NotFound.because(format_args!("there is no asset {asset}")))?;
        Ok(AssetUser::all(&level, asset))
    });
    Ok(Json(find.await?))
}

/// Copies assets from another level, as one edit. It changes nothing that this level has.
#[utoipa::path(post, path = "/api/levels/{level}/assets/copy", params(("level" = String, Path)), request_body = CopyRequest, responses((status = 200, body = Copied)))]
async fn copy(visit: Visit, Body(request): Body<CopyRequest>) -> Answered<Copied> {
    visit.require(Right::Edit)?;
    visit.access.require_level(&request.from)?;
    let (source, target) = (visit.app.rooms.view(&request.from).await?, visit.room().await?.view().await?);
    let (label, writes, copies) = blocking(move || {
        let CopyRequest { from, at, assets } = request;
        let (_, source) = source.state_at(at.as_deref())?;
        if let Some(stray) =
            assets.iter().find(|id| !source.get(**id).and_then(|it| it.kind()).is_some_and(Kind::is_asset))
        {
            return Err(Code::NotFound.because(format_args!("{from} has no asset {stray}")));
        }
        let (writes, copies) = setdress_gltf::copy_assets(&target.level, &source, &assets);
        target.timeline.store.grant_blobs(&target.record().name, blobs_in(&writes))?;
        let what =
            if let [asset] = assets[..] { source.title(asset) } else { format!("{} assets", assets.len()) };
        Ok((format!("Copy {what:.200} from {from}"), writes, copies))
    })
    .await?;
    Ok(Json(Copied { answer: submit(&visit, label, writes).await?, copies }))
}
