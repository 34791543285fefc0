//! Running a studio: the list of levels, their life, purges, and the log of who did those things.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use utoipa::{IntoParams, ToSchema};

use super::{LevelInfo, Role, Time};

/// How many entries a page of the overview or of the audit log has unless it is given a limit, and at most.
pub const STUDIO_PAGE: usize = 50;
pub const MAX_STUDIO_PAGE: usize = 500;

/// Splits a level's place in a path: its name, or `NAME@ID` for the one level that has or had that name.
pub fn split_level_address(address: &str) -> (&str, Option<Id>) {
    let pinned = address.split_once('@').and_then(|(name, id)| Some((name, Some(id.parse().ok()?))));
    pinned.unwrap_or((address, None))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct OverviewQuery {
    /// Only levels with this in their name, in any case, and their branches.
    pub search: Option<String>,
    /// Lists the archived levels in the place of the others.
    pub archived: bool,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// How many levels, not counting branches: 50 unless given, and at most 500.
    pub limit: Option<usize>,
}

/// A page of levels, the most lately edited first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    pub families: Vec<LevelFamily>,
    /// How many there are on all pages.
    pub total: usize,
    pub next: Option<String>,
}

/// A level, and all the branches that stem from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LevelFamily {
    pub level: LevelSummary,
    /// The most lately edited first.
    pub branches: Vec<LevelSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LevelSummary {
    pub info: LevelInfo,
    /// It is missing if the level's journal cannot be read.
    pub latest: Option<LatestEdit>,
    /// For a branch: whether the level that it was forked from has been deleted.
    pub is_orphan: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LatestEdit {
    pub revision: u64,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub label: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RenameRequest {
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TokensQuery {
    /// Only those with this in their account's name, in any case.
    pub search: Option<String>,
    /// Only those that are older than the one with this id.
    pub before: Option<u64>,
    /// Only the newest of them, up to this many.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleChange {
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PurgeRequest {
    pub asset: Id,
    /// Without it nothing is erased, and the answer says what would be.
    #[serde(default)]
    pub confirm: bool,
    /// The `scope` of an earlier answer. If the purge would now touch anything else, it is refused. Without it,
    /// only the level and its related branches lose the data.
    pub scope: Option<Id>,
}

/// What a purge erases.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PurgeReport {
    pub asset: Id,
    /// Its kind and name, such as `the texture Bark`.
    pub title: String,
    /// How many blobs and shader files it has had, and their size.
    pub files: usize,
    pub bytes: u64,
    /// There are none if all that is left is to finish a purge that was interrupted.
    pub levels: Vec<PurgedLevel>,
    /// The unrelated levels that have the same data, and keep it because the request has no `scope`.
    pub kept_in: Vec<String>,
    /// Other shaders that import one of its modules, which they keep.
    pub module_users: Vec<String>,
    /// It stands for the levels and assets that are listed here.
    pub scope: Id,
    pub is_done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PurgedLevel {
    pub name: String,
    /// The first revision that has any of the data.
    pub since: u64,
    /// The other assets that have or had the same data, and lose it too.
    pub shared_with: Vec<String>,
    /// The approved revisions that have it, and so no longer cook to the approved content.
    pub approvals: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditAction {
    Invite,
    ChangeRole,
    Revoke,
    /// A branch was opened to the tokens that are limited to its level.
    ShareBranch,
    Rename,
    Archive,
    Unarchive,
    Protect,
    Unprotect,
    Delete,
    RemoveTag,
    Purge,
    AddWebhook,
    RemoveWebhook,
    StopWebhook,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    #[serde(default)]
    pub id: u64,
    pub time: Time,
    #[schema(value_type = String)]
    pub by: Author,
    pub action: AuditAction,
    /// The name that the account or the level had, or the webhook's number.
    pub subject: String,
    /// What was done, in words that follow `by`.
    pub text: String,
}

impl AuditEntry {
    pub fn new(by: &Author, action: AuditAction, subject: &str, text: String) -> Self {
        Self { id: 0, time: Time::now(), by: by.clone(), action, subject: subject.to_owned(), text }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// The `next` of the page before.
    pub before: Option<u64>,
    /// 50 unless given, and at most 500.
    pub limit: Option<usize>,
}

/// Newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditPage {
    pub entries: Vec<AuditEntry>,
    pub next: Option<u64>,
}
