//! The server itself.

use axum::Json;
use setdress_model::{Level, Value, schema};
use setdress_protocol::api::{Code, Grant};

use super::{HttpResult, State};
use crate::tokens::Access;

endpoints!(health, metrics, description, builtin_schema, me);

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
        ("level_memory_bytes", "What the levels in memory take, about.", app.rooms.memory_used() as usize),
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
