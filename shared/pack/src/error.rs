//! Why a pack cannot be read or mounted.

use crate::{FORMAT_VERSION, Id, Key, MAX_BLOCK_BYTES, ShaderFormat};

/// A failure to read, write, mount or verify a pack.
#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this is not a Setdress pack")]
    NotAPack,
    #[error("the pack has format version {0}, and this loader reads version {FORMAT_VERSION}")]
    Version(u32),
    #[error("the pack is cut short")]
    Truncated,
    #[error("the pack is damaged: {0}")]
    Damaged(String),
    #[error("{key} is damaged: {reason}")]
    DamagedEntry { key: Key, reason: String },
    #[error("{0} bytes are more than the {MAX_BLOCK_BYTES} that one block of a pack can hold")]
    TooLarge(usize),
    #[error("this is a patch for content {0}: mount its bases first")]
    NoBase(Id),
    #[error("wrong base: this is a patch for content {expected}, but the packs before it give {found}")]
    WrongBase { expected: Id, found: Id },
    #[error("this is a whole level, not a patch, so it cannot be mounted over another pack")]
    NotAPatch,
    #[error("a shader library named {0:?} is mounted already")]
    LibraryClash(String),
    #[error(
        "{0:?} cannot name a shader library: use up to 200 lower-case letters, digits, '-', '_' and '.', \
         with '/' after a mount point"
    )]
    LibraryName(String),
    #[error("{0} is not in the level")]
    Missing(Key),
    #[error("{user} needs {missing}, which is not in the level")]
    Dangling { user: String, missing: String },
    #[error("material {material:?} has no {} shader: variant {variant} is missing", format.name())]
    MissingShader { material: String, format: ShaderFormat, variant: Id },
}
