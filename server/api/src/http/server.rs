//! The server itself, and its tokens.

use axum::{
    Json,
    extract::{Path, Request},
};
use setdress_model::{Level, Value, schema};
use setdress_protocol::api::{Code, Grant, Invitation, TokenInfo, problem};
use setdress_store::blocking;
use utoipa_axum::routes;

use super::{HttpResult, JsonResult, Routes, State, body};
use crate::tokens::Access;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(metrics))
        .routes(routes!(description))
        .routes(routes!(builtin_schema))
        .routes(routes!(me))
        .routes(routes!(tokens, invite))
        .routes(routes!(revoke))
}

/// Says that the server is ready.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Figures for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
async fn metrics(app: State, _: Access) -> HttpResult<String> {
    let standbys = app.cluster.as_ref().map_or(0, |cluster| cluster.lagging_standbys());
    let gauges = [
        ("rooms", "Levels in memory.", app.rooms.count()),
        ("connections", "Open websockets.", app.config.max_connections - app.websockets.available_permits()),
        ("jobs", "Jobs that wait or run.", app.jobs.count()),
        ("lagging_standbys", "PostgreSQL standbys that commits do not wait for.", standbys as usize),
    ];
    Ok(app.metrics.render(&gauges).map_err(|error| Code::Unavailable.because(error))?)
}

/// This description.
#[utoipa::path(get, path = "/api/openapi.json", responses((status = 200, body = Object)))]
async fn description(_: Access) -> Json<utoipa::openapi::OpenApi> {
    Json(super::openapi())
}

/// The built-in kinds and their fields.
#[utoipa::path(get, path = "/api/schema", responses((status = 200, body = Value)))]
async fn builtin_schema(_: Access) -> Json<Value> {
    Json(schema::describe(&Level::default()))
}

/// What the caller's token allows.
#[utoipa::path(get, path = "/api/me", responses((status = 200, body = Grant)))]
async fn me(access: Access) -> Json<Grant> {
    Json((*access.grant).clone())
}

/// Every token, without its secret.
#[utoipa::path(get, path = "/api/tokens", responses((status = 200, body = Vec<TokenInfo>)))]
async fn tokens(app: State, access: Access) -> JsonResult<Vec<TokenInfo>> {
    access.require_manager("tokens")?;
    Ok(Json(blocking(move || Ok(app.store.tokens()?)).await?))
}

/// Makes a token.
#[utoipa::path(post, path = "/api/tokens", request_body = Grant, responses((status = 200, body = Invitation)))]
async fn invite(app: State, access: Access, request: Request) -> JsonResult<Invitation> {
    access.require_manager("tokens")?;
    let grant: Grant = body::small_json(request).await?;
    let invitation = app.tokens.add(grant.clone()).await?;
    let (by, name) = (&*access.grant.name, &*grant.name);
    tracing::info!(by, name, role = %grant.role, id = invitation.id, "invited");
    Ok(Json(invitation))
}

/// Revokes a token, closes its sockets, and ends the locks of an account that has no other.
#[utoipa::path(delete, path = "/api/tokens/{id}", params(("id" = u64, Path)), responses((status = 200)))]
async fn revoke(app: State, access: Access, Path(id): Path<String>) -> JsonResult<()> {
    access.require_manager("tokens")?;
    let id = id.parse().map_err(|_| problem!(Invalid, "a token is revoked by its number"))?;
    app.tokens.revoke(id).await?;
    app.rooms.release_revoked_locks().await;
    app.wait_for_token_change().await;
    tracing::info!(by = &*access.grant.name, id, "revoked a token");
    Ok(Json(()))
}
