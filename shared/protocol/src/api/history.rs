//! The log, replay, blame, reverts and merges.
//!
//! Wherever a request names a state, it takes a revision number, a tag or a time.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Field, Id, Value};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Conflict, ObjectChange, Time};

/// One revision or, when folded, a run of one author's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogEntry {
    pub revision: u64,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub label: String,
    /// The earliest revision of a folded run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<u64>,
    /// How many revisions a folded run has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits: Option<u64>,
    /// How many of its writes were held.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub held: usize,
    /// For a merge: who had made its changes on the branch. Its `author` is whoever merged it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub contributors: Vec<Author>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// Only this account's edits, and the merges that brought work of theirs.
    pub author: Option<String>,
    /// Only edits of this object.
    pub object: Option<Id>,
    /// And of all that is below it.
    pub subtree: bool,
    /// Only what came after this state.
    pub since: Option<String>,
    /// Only up to this state. For the next page, give the `next` of the last.
    pub until: Option<String>,
    /// How many entries: 100 unless given, and at most 10,000.
    pub limit: Option<usize>,
    /// Make one entry of each run of one author's edits.
    pub fold: bool,
}

/// Newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogPage {
    pub entries: Vec<LogEntry>,
    /// Where the next page starts, if there may be one.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AtQuery {
    /// A revision, tag or time. The newest revision unless given.
    pub at: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RangeQuery {
    /// The state to start from. It may be later than `to`.
    pub from: Option<String>,
    /// The newest revision unless given.
    pub to: Option<String>,
    /// The most objects in a diff, or steps in a replay: 1,000 unless given, and at most 100,000.
    pub limit: Option<usize>,
    /// For a diff's next page, the `next` of the last.
    pub after: Option<Id>,
}

/// One revision, played forwards or taken back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Step)]
pub struct ReplayStep {
    pub edit: LogEntry,
    /// What a thin client applies. Its `revision` is the state after the step.
    pub changes: super::Changes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    pub from: u64,
    pub to: u64,
    /// If the last does not reach `to`, ask again from there.
    pub steps: Vec<ReplayStep>,
}

/// Who last wrote a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Blame {
    pub field: Field,
    pub value: Option<Value>,
    pub revision: u64,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub label: String,
    /// If `author` only merged it: who had written it on the branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub contributor: Option<Author>,
}

/// What to take back, as a new revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Revert {
    /// One edit. What has changed since stands.
    Edit(String),
    /// One author's edits after `since`, up to `until`. What others have changed since stands.
    Author { name: String, since: String, until: Option<String> },
    /// One object, and all below it if asked, back to how it was.
    Object {
        id: Id,
        to: String,
        #[serde(default)]
        subtree: bool,
    },
    /// The whole level, back to how it was.
    Level { to: String },
    /// The deletion of these objects, and of the parents and assets that they need. Nothing else changes.
    Restore(Vec<Id>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BranchRequest {
    /// The name of the new level.
    pub name: String,
    pub at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeRequest {
    /// The level to take changes from.
    pub from: String,
    /// The last state of it to take. Give the `source` of a dry run, to merge just what that showed.
    pub at: Option<String>,
    /// The `outcome` of a dry run. The merge is refused if it would now do anything else.
    pub outcome: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Merge {
    /// Its `held` are the clashes.
    pub answer: Answer,
    /// The revision of the other level that it takes.
    pub source: u64,
    /// Stands for exactly what it changes.
    pub outcome: String,
    /// How many objects it changes.
    pub changed: usize,
    /// The first 1,000 of them: deletions, then changes, then additions.
    pub objects: Vec<ObjectChange>,
    /// The clashes again, with their names and the values of both sides.
    pub conflicts: Vec<Conflict>,
}
