//! Accounts, tokens and levels.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use utoipa::ToSchema;

use super::{Problem, Time, problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads.
    Viewer,
    /// Also comments, tags and approves.
    Reviewer,
    /// Edits, comments and tags, and makes levels.
    Editor,
    /// Does everything, and manages tokens.
    Owner,
    /// Reads, and takes jobs.
    Worker,
}

/// What a role may be asked for beyond reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    Read,
    Comment,
    Approve,
    Edit,
    Work,
    Manage,
}

impl Role {
    pub const ALL: [Self; 5] = [Self::Viewer, Self::Reviewer, Self::Editor, Self::Owner, Self::Worker];

    pub fn name(self) -> &'static str {
        ["viewer", "reviewer", "editor", "owner", "worker"][self as usize]
    }

    pub fn has(self, right: Right) -> bool {
        matches!(
            (self, right),
            (Self::Owner, _)
                | (_, Right::Read)
                | (Self::Reviewer, Right::Comment | Right::Approve)
                | (Self::Editor, Right::Comment | Right::Edit)
                | (Self::Worker, Right::Work)
        )
    }

    pub fn require(self, right: Right) -> Result<(), Problem> {
        let verb = ["read", "comment or tag", "approve", "edit", "take jobs", "do this; ask an owner"]
            [right as usize];
        self.has(right).then_some(()).ok_or_else(|| problem!(Forbidden, "the role {self} may not {verb}"))
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

impl std::str::FromStr for Role {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Self::ALL.map(Self::name).join(", ");
        Self::ALL
            .into_iter()
            .find(|role| role.name() == name)
            .ok_or_else(|| format!("a role is one of {}", names()))
    }
}

/// What a token allows. Tokens with one name are one account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    #[schema(value_type = String)]
    pub name: Author,
    pub role: Role,
    /// The only levels that it opens, by name. Without this it opens all.
    #[serde(default)]
    pub levels: Option<Vec<String>>,
    #[serde(default)]
    pub expires: Option<Time>,
}

impl Grant {
    pub fn new(name: &str, role: Role) -> Self {
        Self { name: name.into(), role, levels: None, expires: None }
    }

    /// Checks a new token's names. An account's shows in logs and terminals, so it is one plain line.
    pub fn check(&self) -> Result<(), Problem> {
        let name = &*self.name;
        if name.is_empty() || name.len() > 64 || name.trim() != name || name.chars().any(char::is_control) {
            return Err(problem!(
                Invalid,
                "a name is one line of 1 to 64 bytes, with no space at either end"
            ));
        }
        self.levels.iter().flatten().try_for_each(|level| check_name("level", level))
    }

    /// Whether it can make tokens now.
    pub fn manages_server(&self) -> bool {
        self.role == Role::Owner
            && self.levels.is_none()
            && self.expires.is_none_or(|time| time > Time::now())
    }

    /// The role and what it is limited to, such as `editor of harbour, quay`.
    pub fn describe(&self) -> String {
        match self.levels.as_deref() {
            None => self.role.to_string(),
            Some([]) => format!("{} of no level", self.role),
            Some(levels) => format!("{} of {}", self.role, levels.join(", ")),
        }
    }

    pub fn covers(&self, level: &str) -> bool {
        self.levels.as_ref().is_none_or(|levels| levels.iter().any(|name| name == level))
    }
}

/// A token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenInfo {
    pub id: u64,
    pub grant: Grant,
    pub created: Time,
}

/// A new token. The server keeps only its hash.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Invitation {
    pub id: u64,
    pub token: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LevelInfo {
    pub id: Id,
    pub name: String,
    pub revision: u64,
    /// Where it was forked, if it is a branch.
    pub fork: Option<Origin>,
    /// An archived level can only be read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    /// A protected level changes only by approved merges.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
}

/// A revision of some level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    pub level: Id,
    pub revision: u64,
}

/// Checks the name of a level or a tag. Such names go into URLs and file names as they are.
pub fn check_name(what: &str, name: &str) -> Result<(), Problem> {
    let valid = name.starts_with(char::is_alphanumeric)
        && name.len() <= 128
        && name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
    valid.then_some(()).ok_or_else(|| {
        problem!(Invalid, "{:?} is no name for a {what}: use up to 128 letters, digits, '-', '_' and '.', starting with a letter or digit",
            name.chars().take(140).collect::<String>())
    })
}
