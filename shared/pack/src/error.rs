//! Why a pack cannot be read or mounted.

use crate::Key;

/// A failure to read, write or mount a pack.
#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("{0} is not in the level")]
    Missing(Key),
    #[error("{key} is damaged: {reason}")]
    DamagedEntry { key: Key, reason: String },
}
