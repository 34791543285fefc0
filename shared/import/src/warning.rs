//! What an import or export could not keep as it was.

use std::collections::BTreeMap;
use std::fmt;

use setdress_blob::LostBlobs;
use setdress_model::Level;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Loss {
    #[error("the property {0:?} is not kept")]
    Property(String),
    #[error("the extension {0} is not kept")]
    Extension(String),
    #[error("data that nothing uses is not kept")]
    Unused,
    #[error("a matrix with shear or perspective became the nearest translation, rotation and scale")]
    Shear,
    #[error("{field} is out of range and was brought into it")]
    OutOfRange { field: &'static str },
    #[error("{format} has no place for {field}; level JSON keeps it")]
    Inexpressible { format: &'static str, field: &'static str },
    #[error("the extension {0} is left out, since it names something that is no longer in the level")]
    BrokenLink(String),
    #[error(
        "the extension {extension} is not known; its {key:?} is guessed to be an index, and follows what it names"
    )]
    GuessedIndex { extension: String, key: String },
    #[error(
        "the extension {0} is not known; whole numbers in it are left as they are, even if they are indices"
    )]
    UnknownNumbers(String),
    #[error(
        "objects are numbered anew, so indices in the extension {0} that were guessed or not followed may be wrong"
    )]
    Renumbered(String),
    #[error("the {0} of the file as a whole is not kept, since the level has its own")]
    Superseded(String),
    #[error("{0}; the file has a placeholder or nothing in its place")]
    Unreadable(String),
    #[error("{file} {cause}; the model comes in without it")]
    MissingFile { file: String, cause: String },
    #[error("{file} is not where the model has it, so {path:?} is used; check that it is the same picture")]
    GuessedFile { file: String, path: String },
    #[error("{0}")]
    Unbaked(String),
    #[error("{0}")]
    LeftOut(&'static str),
}

/// One kind of loss, however often it occurred.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    pub loss: Loss,
    /// Where it first occurred.
    pub place: String,
    pub count: usize,
}

impl Warning {
    /// Says what uses the blobs that an export of `level` did without, if there are any.
    pub fn of_lost(lost: &LostBlobs, level: &Level) -> Option<Self> {
        Some(Self { loss: Loss::Unreadable(lost.warning(level)?), place: "the level".to_owned(), count: 1 })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.count - 1 {
            0 => write!(formatter, "{}: {}", self.place, self.loss),
            others => write!(formatter, "{} and {others} more: {}", self.place, self.loss),
        }
    }
}

/// Gathers losses by kind, so that a million nodes with one flaw give one line.
#[derive(Default)]
pub struct Warnings(BTreeMap<Loss, (String, usize)>);

impl Warnings {
    pub fn add(&mut self, place: impl fmt::Display, loss: Loss) {
        self.0.entry(loss).or_insert_with(|| (place.to_string(), 0)).1 += 1;
    }

    /// Whether the file has a placeholder, or nothing, in the place of some data.
    pub fn has_unreadable(&self) -> bool {
        self.0.keys().any(|loss| matches!(loss, Loss::Unreadable(_)))
    }

    pub fn finish(self) -> Vec<Warning> {
        self.0.into_iter().map(|(loss, (place, count))| Warning { loss, place, count }).collect()
    }
}
