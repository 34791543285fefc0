//! The browser client's files. The build script bundles the TypeScript in `src`, and this crate embeds the
//! result, so that one binary serves the page that matches its API.

pub struct File {
    /// Where it is served, such as `/assets/index-1a2b3c.js`.
    pub path: &'static str,
    pub media_type: &'static str,
    pub bytes: &'static [u8],
}

pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
