//! The Blender extension, as the build script packed it.

/// What Blender's "Install from Disk" takes.
pub static ZIP: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/setdress.zip"));
