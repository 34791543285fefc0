//! The Blender extension. The build script zips the Python in `setdress`, and this crate embeds the zip, so
//! that each server offers the extension that matches its API.

/// What Blender's "Install from Disk" takes.
pub static ZIP: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/setdress.zip"));
