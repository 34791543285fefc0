//! The Blender extension that goes with this server. It holds nothing of any level, and needs no token.

use axum::{http::header, routing::get};

use super::Routes;

pub(super) fn routes() -> Routes {
    let headers = [(header::CONTENT_TYPE, "application/zip"), (header::CACHE_CONTROL, "no-cache")];
    Routes::new().route("/setdress-blender.zip", get(async move || (headers, setdress_blender::ZIP)))
}
