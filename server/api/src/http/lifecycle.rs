//! Renaming, archiving, protecting and deleting levels, removing tags, and purging assets.

use std::sync::Arc;

use axum::{Json, extract::Request, http::HeaderName, response::IntoResponse};
use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id, Kind};
use setdress_protocol::api::{
    ActivityKind, LevelInfo, Problem, PurgeReport, PurgeRequest, RenameRequest, Right, Tag, problem,
};
use setdress_store::{LevelRecord, Store, blocking};

use super::{
    HttpResult, JsonResult, State, body,
    extract::{LevelContext, Query},
    levels::check_new_name,
};
use crate::{activity::Audience, tokens::Access};

endpoints!(
    rename,
    archive,
    unarchive,
    protect,
    unprotect,
    delete,
    remove_tag,
    purgeable,
    purge,
    latest_purge
);

/// Makes a change to the level and announces it. Gives the level as it is then, or as it last was.
async fn change(
    context: &LevelContext,
    what: Option<ActivityKind>,
    work: impl FnOnce(&Store, &LevelRecord, &Author) -> setdress_store::Result<()> + Send + 'static,
) -> JsonResult<LevelInfo> {
    let (app, level, by) = (context.app.clone(), context.record.clone()?, context.author());
    let changing = context.app.change(move || {
        let revision = app.store.head(&level)?.revision;
        work(&app.store, &level, &by)?;
        let level = app.store.level_by_id(level.id)?.map_or(level, Arc::new);
        if let Some(what) = what {
            app.announce(&level, by, what, Audience::Nobody);
        }
        Ok(level.info(revision))
    });
    Ok(Json(changing.await?))
}

/// Only an owner may rename or archive a protected level.
fn right_to_change(context: &LevelContext) -> Right {
    if context.record.as_ref().is_ok_and(|level| level.protected) { Right::Manage } else { Right::Edit }
}

/// Gives a level or a branch another name. Open clients, tokens and plugins go with it.
#[utoipa::path(post, path = "/api/levels/{level}/rename", params(("level" = String, Path)), request_body = RenameRequest, responses((status = 200, body = LevelInfo)))]
async fn rename(context: LevelContext, request: Request) -> JsonResult<LevelInfo> {
    context.require_despite_protection(right_to_change(&context))?;
    let RenameRequest { name } = body::small_json(request).await?;
    check_new_name(&context, &name).await?;
    let what = ActivityKind::LevelRenamed { old_name: context.level.clone() };
    change(&context, Some(what), move |store, level, by| store.rename_level(level, &name, by)).await
}

async fn set_archived(context: LevelContext, archived: bool, what: ActivityKind) -> JsonResult<LevelInfo> {
    context.access.role.require(right_to_change(&context))?;
    if context.record.clone()?.archived == archived {
        return change(&context, None, |_, _, _| Ok(())).await;
    }
    change(&context, Some(what), move |store, level, by| store.set_archived(level, archived, by)).await
}

/// Takes a level out of the list, and lets it only be read.
#[utoipa::path(post, path = "/api/levels/{level}/archive", params(("level" = String, Path)), responses((status = 200, body = LevelInfo)))]
async fn archive(context: LevelContext) -> JsonResult<LevelInfo> {
    set_archived(context, true, ActivityKind::LevelArchived).await
}

/// Restores an archived level.
#[utoipa::path(post, path = "/api/levels/{level}/unarchive", params(("level" = String, Path)), responses((status = 200, body = LevelInfo)))]
async fn unarchive(context: LevelContext) -> JsonResult<LevelInfo> {
    set_archived(context, false, ActivityKind::LevelRestored).await
}

async fn set_protected(context: LevelContext, protected: bool) -> JsonResult<LevelInfo> {
    context.require(Right::Manage)?;
    let set = move |store: &Store, level: &LevelRecord, by: &Author| {
        if level.protected == protected { Ok(()) } else { store.set_protected(level, protected, by) }
    };
    change(&context, None, set).await
}

/// Lets a level change only by approved merges, whatever anyone's role.
#[utoipa::path(post, path = "/api/levels/{level}/protect", params(("level" = String, Path)), responses((status = 200, body = LevelInfo)))]
async fn protect(context: LevelContext) -> JsonResult<LevelInfo> {
    set_protected(context, true).await
}

/// Lets a protected level be edited again.
#[utoipa::path(post, path = "/api/levels/{level}/unprotect", params(("level" = String, Path)), responses((status = 200, body = LevelInfo)))]
async fn unprotect(context: LevelContext) -> JsonResult<LevelInfo> {
    set_protected(context, false).await
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct DeleteQuery {
    /// The level's name once more.
    confirm: Option<String>,
}

/// Deletes an archived level and all of its history, for good. Its branches stay.
#[utoipa::path(delete, path = "/api/levels/{level}", params(("level" = String, Path), DeleteQuery), responses((status = 200, body = LevelInfo)))]
async fn delete(context: LevelContext, Query(query): Query<DeleteQuery>) -> JsonResult<LevelInfo> {
    context.access.role.require(Right::Manage)?;
    let name = &context.level;
    if !context.record.clone()?.archived {
        return Err(problem!(Conflict, "only an archived level can be deleted; archive {name} first").into());
    } else if query.confirm.as_ref() != Some(name) {
        return Err(
            problem!(Invalid, "to delete {name} and its history for good, confirm with its name").into()
        );
    }
    change(&context, Some(ActivityKind::LevelDeleted), Store::delete_level).await
}

/// Removes a tag. Its revision stays.
#[utoipa::path(delete, path = "/api/levels/{level}/tags/{name}", params(("level" = String, Path), ("name" = String, Path)), responses((status = 200, body = Tag)))]
async fn remove_tag(context: LevelContext) -> JsonResult<Tag> {
    context.require(Right::Comment)?;
    let (app, level, by) = (context.app.clone(), context.record.clone()?, context.author());
    let name: String = context.parameter("name")?;
    let removed = blocking(move || {
        let tag = app.store.remove_tag(&level, &name, &by)?;
        let tag = tag.ok_or_else(|| problem!(NotFound, "{} has no tag {name:?}", level.name))?;
        app.announce(&level, by, ActivityKind::TagRemoved { name, revision: tag.revision }, Audience::Nobody);
        Ok(tag)
    });
    Ok(Json(removed.await?))
}

#[derive(Serialize, utoipa::ToSchema)]
struct PurgeableAsset {
    id: Id,
    kind: Kind,
    name: String,
    deleted: bool,
}

/// The assets that have data of their own, deleted ones too, by name.
#[utoipa::path(get, path = "/api/levels/{level}/purge", params(("level" = String, Path)), responses((status = 200, body = Vec<PurgeableAsset>)))]
async fn purgeable(context: LevelContext) -> JsonResult<Vec<PurgeableAsset>> {
    context.access.require_manager("purges")?;
    let list = context.read(|view| {
        let (level, mut assets) = (&view.level, Vec::new());
        for &kind in Kind::ALL.iter().filter(|kind| kind.has_data()) {
            let asset = |id| PurgeableAsset { id, kind, name: level.title(id), deleted: !level.is_live(id) };
            assets.extend(level.ids_of_kind(kind).map(asset));
        }
        assets.sort_by_cached_key(|asset| (asset.name.to_lowercase(), asset.id));
        Ok(assets)
    });
    Ok(Json(list.await?))
}

/// Erases an asset's data from every revision of the level and its related branches and, with `scope`, of every
/// level that has it. Without `confirm`, says what that touches.
#[utoipa::path(post, path = "/api/levels/{level}/purge", params(("level" = String, Path)), request_body = PurgeRequest, responses((status = 200, body = PurgeReport)))]
async fn purge(context: LevelContext, request: Request) -> JsonResult<PurgeReport> {
    context.access.require_manager("purges")?;
    let request: PurgeRequest = body::small_json(request).await?;
    let (app, by, runtime) = (context.app.clone(), context.author(), tokio::runtime::Handle::current());
    let purging = context.read_whole(move |view| -> Result<_, Problem> {
        let mut purge = view.plan_purge(request.asset)?;
        if let Some(scope) = request.scope {
            purge.agree_to(scope)?;
        }
        if !request.confirm {
            return purge.report();
        }
        let report = purge.run(&by, || runtime.block_on(app.spread_change()))?;
        tracing::info!(by = &*by, level = view.record().name, asset = %request.asset, "purged");
        Ok(report)
    });
    Ok(Json(purging.await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct PurgeQuery {
    /// What this gave last time. If there has been a purge since, a browser is told to empty its cache.
    seen: Option<Id>,
}

/// An id that changes with each purge, or `null` before the first. Whoever keeps a cache drops it when it does.
#[utoipa::path(get, path = "/api/purges/latest", params(PurgeQuery), responses((status = 200, body = Option<Id>)))]
async fn latest_purge(
    app: State,
    _: Access,
    Query(query): Query<PurgeQuery>,
) -> HttpResult<impl IntoResponse> {
    let latest = app.store.run(|store| store.latest_purge()).await?;
    let clearing = [(HeaderName::from_static("clear-site-data"), "\"cache\"")];
    Ok(((latest.is_some() && latest != query.seen).then_some(clearing), Json(latest)))
}
