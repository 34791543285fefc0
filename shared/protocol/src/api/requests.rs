//! Review requests: someone asks for a branch, or a range of revisions, to be looked at.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Field, Id};
use utoipa::{IntoParams, ToSchema};

use super::{ChangeCounts, Conflict, ObjectChange, Origin, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewReviewRequest {
    pub title: String,
    pub text: String,
    /// The branch to merge into this level. Give this or `from`.
    pub branch: Option<String>,
    /// The state after which this level's own edits are to be reviewed.
    pub from: Option<String>,
    /// The last state to review, of the branch if there is one. The newest revision unless given.
    pub at: Option<String>,
    /// Whose inbox it goes to. With none, that of all who may approve.
    #[schema(value_type = Vec<String>)]
    pub reviewers: Vec<Author>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewSubject {
    /// The level of this id.
    Branch(Id),
    /// The edits after this revision.
    Since(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestState {
    Open,
    ChangesWanted,
    /// It waits to be merged.
    Approved,
    /// It has been merged or, for a range, approved with nothing left to take back.
    Done,
    Closed,
}

impl RequestState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Closed)
    }
}

/// What a reviewer has decided about single changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    /// The objects whose changes are not to be merged or, in a range, are to be taken back.
    pub leave_out: Vec<Id>,
    /// The clashes in which the branch's value is to stand. In all others the level's does.
    pub take: Vec<ClashChoice>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClashChoice {
    pub object: Id,
    pub field: Field,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReviewRequest {
    pub id: u64,
    pub title: String,
    pub subject: ReviewSubject,
    /// The last revision that is under review. Later edits are no part of it until it is updated.
    pub revision: u64,
    #[schema(value_type = Vec<String>)]
    pub reviewers: Vec<Author>,
    pub state: RequestState,
    /// Oldest first. The first is the asking.
    pub steps: Vec<RequestStep>,
    /// Those of the latest approval or wish for changes.
    pub choices: Choices,
    /// While it is approved, the `outcome` of the review that was approved.
    pub outcome: Option<String>,
    /// Once it has ended, the level's revision just before that.
    pub ended_after: Option<u64>,
}

impl ReviewRequest {
    pub fn author(&self) -> &Author {
        &self.steps[0].author
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestAction {
    Ask,
    Comment,
    /// Brings later edits under review, which ends any approval.
    Update,
    Approve,
    WantChanges,
    /// Merges what was approved or, for a range, takes back what was left out.
    Merge,
    Close,
}

impl RequestAction {
    /// What its author did, in words.
    pub fn done(self) -> &'static str {
        match self {
            Self::Ask => "asked",
            Self::Comment => "commented",
            Self::Update => "updated it",
            Self::Approve => "approved",
            Self::WantChanges => "wants changes",
            Self::Merge => "merged it",
            Self::Close => "closed it",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RequestStep {
    pub action: RequestAction,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub text: String,
    /// The revision that was under review then.
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRequestStep {
    pub action: RequestAction,
    #[serde(default)]
    pub text: String,
    /// For `update`: the last state to review. The newest revision unless given.
    #[serde(default)]
    pub at: Option<String>,
    /// For `approve` and `want_changes`. The request's own unless given.
    #[serde(default)]
    pub choices: Option<Choices>,
    /// For `approve`: the `outcome` of the review that the reviewer saw, with those choices.
    #[serde(default)]
    pub outcome: Option<String>,
}

impl NewRequestStep {
    pub fn new(action: RequestAction, text: impl Into<String>) -> Self {
        Self { action, text: text.into(), at: None, choices: None, outcome: None }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RequestsQuery {
    /// Also list those that have ended.
    pub ended: bool,
    /// For the next page, the lowest id of the last.
    pub before: Option<u64>,
    /// 100 unless given, and at most 1,000.
    pub limit: Option<usize>,
}

/// Which of a review's changes to list, and the choices to work out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewQuery {
    /// The request's own unless given.
    pub choices: Option<Choices>,
    /// Only those in the area at this place in `areas`.
    pub area: Option<usize>,
    pub author: Option<String>,
    /// How many changes to pass over.
    pub offset: usize,
    /// 200 unless given, and at most 100,000.
    pub limit: Option<usize>,
}

/// All that a request would do, as things stand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Review {
    pub request: ReviewRequest,
    /// The states to compare for pictures and cost: where the work began, and where it ends.
    pub before: NamedState,
    pub after: NamedState,
    /// How many edits have come since `after`, and are not under review.
    pub newer: u64,
    pub counts: ChangeCounts,
    #[schema(value_type = BTreeMap<String, ChangeCounts>)]
    pub authors: BTreeMap<Author, ChangeCounts>,
    /// The busiest first.
    pub areas: Vec<Area>,
    /// A page of the changes: deletions first, then changes, then additions.
    pub changes: Vec<ObjectChange>,
    /// How many there are on all pages of the query.
    pub total: usize,
    /// Where both sides have changed. `value` is the branch's, and `theirs` the level's.
    pub clashes: Vec<Conflict>,
    /// The names of the objects that these values refer to.
    pub names: BTreeMap<Id, String>,
    /// With their names, the objects whose changes cannot land without one that is left out.
    pub also_left_out: BTreeMap<Id, String>,
    /// The same for those of which only some fields cannot.
    pub partly_left_out: BTreeMap<Id, String>,
    /// The numbers of the clashes in which the branch's side would stand. One may need others, or be left out.
    pub taken: Vec<u64>,
    /// Why these choices cannot be carried out, if they cannot.
    pub obstacle: Option<String>,
    /// Stands for the changes and the clashes, whatever the choices. It differs once there is more to look at.
    pub listing: String,
    /// Stands for exactly what a merge would do with these choices.
    pub outcome: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NamedState {
    /// The level's name.
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Changes that are near one another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Area {
    pub name: String,
    /// The least and the greatest corner of the box around them. Changes to assets and settings have none.
    #[schema(value_type = Option<Vec<Vec<f64>>>)]
    pub bounds: Option<[[f64; 3]; 2]>,
    pub counts: ChangeCounts,
    #[schema(value_type = Vec<String>)]
    pub authors: Vec<Author>,
}
