//! The browser client and the Blender extension. Their files hold nothing of any level, and need no token.

use axum::{http::header, routing::get};

use super::Routes;

/// The page runs its own files and talks to its own server. Pictures are made from fetched bytes.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Clone, Copy, Debug)]
pub struct StaticFile {
    pub path: &'static str,
    pub media_type: &'static str,
    pub bytes: &'static [u8],
}

pub(super) fn routes(files: &[StaticFile]) -> Routes {
    let mut routes = Routes::new();
    for &StaticFile { path, media_type, bytes } in files {
        // The bundler names these by their content.
        let caching =
            if path.starts_with("/assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
        let headers = [
            (header::CONTENT_TYPE, media_type),
            (header::CACHE_CONTROL, caching),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        routes = routes.route(path.trim_end_matches("index.html"), get(async move || (headers, bytes)));
    }
    routes
}
