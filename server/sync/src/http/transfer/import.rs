//! Making a level from a file, or merging a file into one. An upload never reads the server's files.

use axum::{Json, extract::Request, http::header};
use setdress_gltf::{Base, Imported, no_files};
use setdress_model::{BlobHash, Edit, Id};
use setdress_protocol::api::{
    self, Code, ImportQuery, ImportReport, MAX_BLOB_BYTES, Parcel, ParcelFormat, Problem, Right, check_name,
};
use setdress_store::LevelRecord;

use super::{
    job::{Job, Upload},
    refusal,
    report::settle,
    submit, turn,
};
use crate::{
    blocking,
    http::{
        Answered,
        extract::{Query, Visit, body, is_packed},
        levels::read_level,
    },
    room::MAX_OBJECTS,
};

fn read_upload(bytes: &[u8], packed: bool) -> Result<Upload, Problem> {
    let fallback_name = format!("upload {:.8}", BlobHash::of(bytes).to_string());
    if !packed {
        return Ok(Upload {
            file: setdress_gltf::import(bytes, &no_files).map_err(refusal)?,
            json_revision: None,
            fallback_name,
        });
    }
    let Parcel { level, blobs, format } = api::from_msgpack(bytes)?;
    let blobs = blobs.into_iter().map(|bytes| (BlobHash::of(&bytes), bytes.into())).collect();
    let mut file = Imported { level: read_level(&level, true)?, blobs, ..Imported::default() };
    let json_revision = match format {
        ParcelFormat::Json { revision } => Some(revision),
        ParcelFormat::Gltf { base, stamps, generator } => {
            file.base = base.map(|base| Base { level: base.level, revision: base.revision });
            (file.stamps, file.generator) = (stamps.into_iter().collect(), generator);
            None
        }
    };
    Ok(Upload { file, json_revision, fallback_name })
}

/// Makes the level from a `.glb` or a self-contained `.gltf`, or merges the file's changes into it.
#[utoipa::path(post, path = "/api/levels/{level}/import", params(("level" = String, Path), ImportQuery), request_body(content = Vec<u8>, content_type = "model/gltf-binary"), responses((status = 200, body = ImportReport)))]
pub(super) async fn import(
    visit: Visit,
    Query(query): Query<ImportQuery>,
    request: Request,
) -> Answered<ImportReport> {
    visit.require(Right::Edit)?;
    check_name("level", &visit.level)?;
    Edit::check_label(query.label.as_deref().unwrap_or_default())
        .map_err(|error| Code::Invalid.because(error))?;
    if [query.under.is_some(), query.as_prefab.is_some(), query.separate, query.base.is_some()]
        .iter()
        .filter(|it| **it)
        .count()
        > 1
    {
        return Err(Code::Invalid.because("give only one of under, as_prefab, separate and base").into());
    }
    let packed = is_packed(request.headers(), header::CONTENT_TYPE);
    let bytes = body(request, MAX_BLOB_BYTES).await?;
    let _turn = turn().await?;
    let store = visit.app.store.clone();
    let (upload, mut levels) = blocking(move || Ok((read_upload(&bytes, packed)?, store.levels()?))).await?;
    if upload.file.level.len() > MAX_OBJECTS {
        return Err(Code::TooLarge
            .because(format_args!("a level may have at most {MAX_OBJECTS} objects"))
            .into());
    }
    let view = match levels.iter().any(|level| level.name == visit.level) {
        true => Some(visit.room().await?.view().await?),
        false => None,
    };
    let stamped = match view
        .as_ref()
        .zip(upload.file.base)
        .and_then(|(view, base)| relative(&levels, view.record().id, base.level))
    {
        Some(level) if visit.access.grant.covers(&level.name) => {
            Some(visit.app.rooms.view(&level.name).await?)
        }
        _ => None,
    };
    levels.retain(|level| visit.access.grant.covers(&level.name));

    let source =
        query.name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| upload.fallback_name.clone());
    let file_name = source.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
    let label = query.label.clone().unwrap_or_else(|| format!("Import {file_name:.200}"));
    let job = Job {
        store: visit.app.store.clone(),
        name: visit.level.clone(),
        query,
        source,
        file_name,
        view,
        stamped,
        levels,
    };
    let (author, first_label) = (visit.access.grant.name.clone(), label.clone());
    let (mut report, writes) = blocking(move || job.run(upload, author, first_label)).await?;
    if !writes.is_empty() {
        let answer = submit(&visit, label, writes).await?;
        report.revision = answer.revision;
        settle(&mut report, answer.held);
    }
    Ok(Json(report))
}

/// The level of the id `stamped`, if that is `own` or another branch of the same tree.
fn relative(levels: &[LevelRecord], own: Id, stamped: Id) -> Option<&LevelRecord> {
    let find = |id: Id| levels.iter().find(|level| level.id == id);
    let root =
        |id| std::iter::successors(Some(id), |id| Some(find(*id)?.fork?.level)).take(levels.len() + 1).last();
    find(stamped).filter(|_| root(own) == root(stamped))
}
