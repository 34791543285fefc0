//! The custom properties that an export adds to a file, and that an import takes out again.

use std::fmt;

use setdress_model::{Id, Level};

/// On each object: its id.
pub const ID: &str = "setdress_id";
/// On the main scene: its [`Base`], as `LEVEL-ID@REVISION#FINGERPRINT`.
pub const BASE: &str = "setdress_base";
/// On the main scene of any export that has placeholders. An import refuses such a file, or they would become assets.
pub const PLACEHOLDERS: &str = "setdress_placeholders";
pub const EDITOR_ONLY: &str = "setdress_editor_only";
/// On a node: its components, as level JSON has them.
pub const COMPONENTS: &str = "setdress_components";
/// On the main scene: the declared properties of each component type, by its name.
pub const COMPONENT_TYPES: &str = "setdress_component_types";

/// The state of a level that a file was exported from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Base {
    /// The level's permanent id.
    pub level: Id,
    pub revision: u64,
    /// The state's [`Level::fingerprint`]. Release 0.1 wrote none.
    pub state: Option<Id>,
}

impl Base {
    pub fn of(level: Id, revision: u64, state: &Level) -> Self {
        Self { level, revision, state: Some(state.fingerprint()) }
    }

    /// A stamp that someone has cleared or mistyped counts as none.
    pub fn parse(stamp: &str) -> Option<Self> {
        let (level, revision) = stamp.split_once('@')?;
        let (revision, state) = revision.split_once('#').unwrap_or((revision, ""));
        Some(Self { level: level.parse().ok()?, revision: revision.parse().ok()?, state: state.parse().ok() })
    }

    /// Within one history, such as a level's and its records', the number says which state it is.
    pub(crate) fn is_same_revision(self, other: Self) -> bool {
        (self.level, self.revision) == (other.level, other.revision)
    }
}

impl fmt::Display for Base {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}@{}", self.level, self.revision)?;
        self.state.map_or(Ok(()), |state| write!(formatter, "#{state}"))
    }
}
