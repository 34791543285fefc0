//! Installing plugins, and using them on a level.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request},
};
use serde::Deserialize;
use setdress_model::BlobHash;
use setdress_plugins::{Draft, Host, Plugins, declare_types, run_action, run_checks};
use setdress_protocol::api::{
    ActionAnswer, ActionRequest, Answer, AtQuery, CheckReport, Code, Edge, INSTALL_KEY, MAX_PACKAGE_BYTES,
    Offer, Plugin, Problem, Right, problem,
};
use setdress_room::{Caller, Room};
use setdress_store::blocking;
use tokio_util::sync::CancellationToken;

use super::{
    HttpResult, JsonResult, State, body,
    extract::{LevelContext, Query},
};
use crate::{App, listener::Listener, rooms::stopping, tokens::Access};

/// Enough for a selection of 50,000 objects.
const MAX_ACTION_BYTES: u64 = 2 << 20;

endpoints!(installed, may_install, install, remove, offers, act, declare, checks);

impl Host for LevelContext {
    fn plugins(&self) -> &Plugins {
        &self.app.plugins
    }

    fn level(&self) -> &str {
        &self.level
    }

    fn caller(&self) -> Caller {
        Caller { grant: self.access.grant.clone(), peer: None }
    }

    fn draft(&self) -> Option<Arc<Draft>> {
        self.access.draft.clone()
    }

    async fn in_room<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Room) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let reservation = self.reservation();
        self.room().await?.run(move |room| (work(room), reservation).0).await
    }

    async fn url(&self) -> Result<String, Problem> {
        let url = self.app.local_url.get_or_try_init(|| Listener::serve_locally(self.app.clone())).await;
        url.cloned().map_err(|error| Code::Unavailable.because(error))
    }

    fn add_token(&self, plugin: &str, draft: Arc<Draft>) -> (String, CancellationToken) {
        self.app.tokens.add_plugin(plugin, &self.level, draft)
    }

    fn remove_token(&self, token: &str) {
        self.app.tokens.forget(token);
    }

    async fn interrupted(&self) -> Problem {
        self.app.stopping.run_until_cancelled(self.access.ended()).await.unwrap_or_else(stopping)
    }
}

/// Every installed plugin.
#[utoipa::path(get, path = "/api/plugins", responses((status = 200, body = Vec<Plugin>)))]
async fn installed(app: State, access: Access) -> JsonResult<Vec<Plugin>> {
    access.require_manager("plugins")?;
    Ok(Json(app.plugins.installed().await?))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct InstallQuery {
    /// The only levels that it is for, with commas between them.
    levels: Option<String>,
}

/// A plugin is any program, so a token alone must not be enough to install one.
fn require_machine(app: &App, request: &Request) -> Result<(), Problem> {
    // Hashes are compared, so that the time that it takes says nothing about the key.
    let given = request.headers().get(INSTALL_KEY).map(|key| BlobHash::of(key.as_bytes()));
    if app.config.remote_installs || given == Some(BlobHash::of(app.install_key.as_bytes())) {
        return Ok(());
    }
    Err(problem!(
        Forbidden,
        "installing a plugin needs access to the server's own machine: run `setdress plugin install` there, with the server's --data"
    ))
}

/// Refuses as installing a plugin would, with the same header. Ask it before a long build.
#[utoipa::path(get, path = "/api/plugin-access", responses((status = 200)))]
async fn may_install(app: State, access: Access, request: Request) -> JsonResult<()> {
    access.require_manager("plugins")?;
    require_machine(&app, &request)?;
    Ok(Json(app.plugins.require_enabled()?))
}

/// Installs a plugin from its package, in the place of any of the same name. The header `setdress-install-key`
/// must hold the content of `install.key` in the server's data folder.
#[utoipa::path(post, path = "/api/plugins", params(InstallQuery), request_body(content = Vec<u8>, content_type = "application/msgpack"), responses((status = 200, body = Plugin)))]
async fn install(
    app: State,
    access: Access,
    Query(query): Query<InstallQuery>,
    request: Request,
) -> JsonResult<Plugin> {
    access.require_manager("plugins")?;
    require_machine(&app, &request)?;
    let levels = query.levels.map(|names| names.split(',').map(str::to_owned).collect());
    let payload = body::receive(request, MAX_PACKAGE_BYTES as u64).await?;
    let _reservation = app.memory.reserve(4 * payload.size()).await;
    let package = blocking(move || payload.to_vec().map_err(body::temporary)).await?;
    let plugin = app.plugins.install(access.grant.name.clone(), package, levels).await?;
    app.spread_change().await?;
    let (by, name) = (&*access.grant.name, &plugin.manifest.name);
    tracing::info!(by, name, package = %plugin.package, "installed a plugin");
    Ok(Json(plugin))
}

/// Removes a plugin, and ends its runs. Levels keep its component types.
#[utoipa::path(delete, path = "/api/plugins/{plugin}", params(("plugin" = String, Path)), responses((status = 200)))]
async fn remove(app: State, access: Access, Path(name): Path<String>) -> JsonResult<()> {
    access.require_manager("plugins")?;
    app.plugins.remove(&name).await?;
    app.spread_change().await?;
    tracing::info!(by = &*access.grant.name, name, "removed a plugin");
    Ok(Json(()))
}

/// The actions, checks and component types that plugins offer on this level.
#[utoipa::path(get, path = "/api/levels/{level}/plugins", params(("level" = String, Path)), responses((status = 200, body = Vec<Offer>)))]
async fn offers(context: LevelContext) -> JsonResult<Vec<Offer>> {
    context.room().await?;
    Ok(Json(context.app.plugins.for_level(&context.level).await?.into_iter().map(Offer::from).collect()))
}

/// Runs an action. All that it edits lands as one revision of the caller's, or else nothing does.
#[utoipa::path(post, path = "/api/levels/{level}/plugins/{plugin}/actions/{action}", params(("level" = String, Path), ("plugin" = String, Path), ("action" = String, Path)), request_body = ActionRequest, responses((status = 200, body = ActionAnswer)))]
async fn act(context: LevelContext, request: Request) -> JsonResult<ActionAnswer> {
    context.require(Right::Edit)?;
    // It is held while the action waits for its turn, with no reservation.
    let payload = body::receive(request, MAX_ACTION_BYTES).await?;
    let request = context.blocking(move || body::parse(&payload)).await?;
    let (plugin, action) = (context.parameter::<String>("plugin")?, context.parameter::<String>("action")?);
    Ok(Json(run_action(&context, &plugin, &action, request).await?))
}

/// Copies a plugin's component types into the level, or brings its copies up to date.
#[utoipa::path(post, path = "/api/levels/{level}/plugins/{plugin}/components", params(("level" = String, Path), ("plugin" = String, Path)), responses((status = 200, body = Answer)))]
async fn declare(context: LevelContext) -> JsonResult<Answer> {
    context.require(Right::Edit)?;
    Ok(Json(declare_types(&context, &context.parameter::<String>("plugin")?).await?))
}

/// Runs the checks that a cook of this state must pass.
#[utoipa::path(get, path = "/api/levels/{level}/checks", params(("level" = String, Path), AtQuery), responses((status = 200, body = CheckReport)))]
async fn checks(context: LevelContext, Query(query): Query<AtQuery>) -> HttpResult {
    let revision = context.read(move |view| view.find(query.at.as_deref(), Edge::End)).await?;
    let report = run_checks(&context, revision).await?;
    Ok(blocking(move || body::respond_json(&report)).await?)
}
