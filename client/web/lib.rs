//! The browser client's files, as the build script bundled them.

pub struct File {
    /// Where it is served, such as `/assets/index-1a2b3c.js`.
    pub path: &'static str,
    pub media_type: &'static str,
    pub bytes: &'static [u8],
}

pub static FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
