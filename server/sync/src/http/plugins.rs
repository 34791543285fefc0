//! Installing plugins, and using them on a level.

use axum::{
    Json,
    extract::{Path, Request},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use setdress_model::{Address, Id, Kind, Level};
use setdress_protocol::api::{
    ActionAnswer, ActionRequest, Answer, AtQuery, Changes, CheckReport, Edge, ExcerptRequest,
    MAX_PACKAGE_BYTES, Offer, Plugin, Problem, Right,
};
use utoipa_axum::routes;

use super::{
    Answered, Refusal, Routes, State,
    extract::{Body, Query, Visit, body},
};
use crate::{blocking, plugins, tokens::Access};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(installed, install))
        .routes(routes!(remove))
        .routes(routes!(offers))
        .routes(routes!(act))
        .routes(routes!(declare))
        .routes(routes!(checks))
        .routes(routes!(excerpt))
}

/// Every installed plugin.
#[utoipa::path(get, path = "/api/plugins", responses((status = 200, body = Vec<Plugin>)))]
async fn installed(app: State, access: Access) -> Answered<Vec<Plugin>> {
    access.require_manager("plugins")?;
    Ok(Json(blocking(move || Ok(app.store.plugins()?)).await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct InstallQuery {
    /// The only levels that it is for, with commas between them.
    levels: Option<String>,
}

/// Installs a plugin from its package, in the place of any of the same name.
#[utoipa::path(post, path = "/api/plugins", params(InstallQuery), request_body(content = Vec<u8>, content_type = "application/msgpack"), responses((status = 200, body = Plugin)))]
async fn install(
    app: State,
    access: Access,
    Query(query): Query<InstallQuery>,
    request: Request,
) -> Answered<Plugin> {
    access.require_manager("plugins")?;
    let levels = query.levels.map(|names| names.split(',').map(str::to_owned).collect());
    let package = body(request, MAX_PACKAGE_BYTES).await?;
    let plugin = plugins::install(&app, access.grant.name.clone(), package, levels).await?;
    let (by, name) = (&*access.grant.name, &plugin.manifest.name);
    tracing::info!(by, name, package = %plugin.package, "installed a plugin");
    Ok(Json(plugin))
}

/// Removes a plugin, and ends its runs. Levels keep its component types.
#[utoipa::path(delete, path = "/api/plugins/{plugin}", params(("plugin" = String, Path)), responses((status = 200)))]
async fn remove(app: State, access: Access, Path(name): Path<String>) -> Answered<()> {
    access.require_manager("plugins")?;
    plugins::remove(&app, &name).await?;
    tracing::info!(by = &*access.grant.name, name, "removed a plugin");
    Ok(Json(()))
}

/// The actions, checks and component types that plugins offer on this level.
#[utoipa::path(get, path = "/api/levels/{level}/plugins", params(("level" = String, Path)), responses((status = 200, body = Vec<Offer>)))]
async fn offers(visit: Visit) -> Answered<Vec<Offer>> {
    visit.room().await?;
    Ok(Json(visit.errand().plugins().await?.into_iter().map(Offer::from).collect()))
}

/// Runs an action. All that it edits lands as one revision of the caller's, or else nothing does.
#[utoipa::path(post, path = "/api/levels/{level}/plugins/{plugin}/actions/{action}", params(("level" = String, Path), ("plugin" = String, Path), ("action" = String, Path)), request_body = ActionRequest, responses((status = 200, body = ActionAnswer)))]
async fn act(visit: Visit, request: Result<Body<ActionRequest>, Refusal>) -> Answered<ActionAnswer> {
    visit.require(Right::Edit)?;
    let (plugin, action) = (visit.parameter::<String>("plugin")?, visit.parameter::<String>("action")?);
    Ok(Json(visit.errand().act(&plugin, &action, request?.0).await?))
}

/// Copies a plugin's component types into the level, or brings its copies up to date.
#[utoipa::path(post, path = "/api/levels/{level}/plugins/{plugin}/components", params(("level" = String, Path), ("plugin" = String, Path)), responses((status = 200, body = Answer)))]
async fn declare(visit: Visit) -> Answered<Answer> {
    visit.require(Right::Edit)?;
    Ok(Json(plugins::declare(&visit.errand(), &visit.parameter::<String>("plugin")?).await?))
}

/// Runs the checks that a cook of this state must pass.
#[utoipa::path(get, path = "/api/levels/{level}/checks", params(("level" = String, Path), AtQuery), responses((status = 200, body = CheckReport)))]
async fn checks(visit: Visit, Query(query): Query<AtQuery>) -> Result<Response, Refusal> {
    let revision = visit.read(move |view| view.find(query.at.as_deref(), Edge::End)).await?;
    let report = visit.errand().check(revision).await?;
    Ok(blocking(move || Ok(Json(report).into_response())).await?)
}

/// Some objects, resolved, with the nodes above them and the assets that they use. It costs what it
/// holds, however large the level is.
#[utoipa::path(post, path = "/api/levels/{level}/excerpt", params(("level" = String, Path), AtQuery), request_body = ExcerptRequest, responses((status = 200, body = Changes)))]
async fn excerpt(
    visit: Visit,
    Query(query): Query<AtQuery>,
    Body(request): Body<ExcerptRequest>,
) -> Result<Response, Refusal> {
    let answer =
        move |revision, level: &Level| Ok(Json(excerpt_of(level, revision, request)?).into_response());
    Ok(visit.read_state(query.at, answer).await?)
}

fn excerpt_of(level: &Level, revision: u64, request: ExcerptRequest) -> Result<Changes, Problem> {
    plugins::require_live(level, &request.objects)?;
    let mut wanted: Vec<Address> = request.objects.iter().filter_map(|id| level.address_of(*id)).collect();
    let (mut open, mut opened) =
        (if request.below { request.objects } else { Vec::new() }, foldhash::HashSet::default());
    while let Some(id) = open.pop() {
        if opened.insert(id) {
            wanted.extend(level.parts(id).into_iter().chain([id.into()]));
            open.extend(level.live_children(Some(id)));
        }
    }
    let mut changes = Changes { revision, ..Changes::default() };
    while let Some(address) = wanted.pop() {
        let is_new = !changes.objects.contains_key(&address.id());
        let Some(resolved) = is_new.then(|| level.resolve(&address)).flatten() else { continue };
        let assets =
            resolved.object.references().filter(|id: &Id| level.kind(*id).is_some_and(Kind::is_asset));
        wanted.extend(assets.chain(level.parent(address.id())).map(Address::from));
        changes.insert(resolved);
    }
    Ok(changes)
}
