//! Keeping a plugin's program out of the server's files and off the network, so that its token is its only way in.
//!
//! On Linux, Landlock decides which files and ports it may open. A seccomp filter refuses the calls that Landlock
//! does not see.

#[cfg(target_os = "linux")]
mod linux;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use linux::{confine, confinement_gaps};

/// What one run may reach.
pub struct Confinement {
    /// What it may neither read nor list, but for its own folder.
    pub hidden: Vec<PathBuf>,
    /// The only TCP port that it may connect to. With none, it has the whole network.
    pub port: Option<u16>,
    /// How many bytes of memory each of its processes may take.
    pub memory: u64,
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_: &Confinement, _: &std::path::Path) -> Result<(), Box<dyn std::error::Error>> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn confinement_gaps() -> Option<&'static str> {
    Some("plugins are confined only on Linux; here they can reach all that the server's user can")
}
