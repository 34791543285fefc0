//! Review requests: someone asks for a branch, or a range of revisions, to be looked at.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Field, Id};
use utoipa::{IntoParams, ToSchema};

use super::{ChangeCounts, Conflict, Costs, ObjectChange, Origin, Time};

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
    /// It was approved, but would now do something else or cannot be merged at all.
    Outdated,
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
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
    /// For an update: the names of the objects that it changed again, and whose choices it therefore ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecided: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRequestStep {
    pub action: RequestAction,
    #[serde(default)]
    pub text: String,
    /// For `update`: the last state to review. The newest revision unless given.
    pub at: Option<String>,
    /// For `approve` and `want_changes`. The request's own unless given.
    pub choices: Option<Choices>,
    /// For `approve`: the `outcome` of the review that the reviewer saw, with those choices.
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
    /// Only those for the branch of this id.
    pub branch: Option<Id>,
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
    /// The `revision` of an earlier review, to go on reading that one. The level's newest unless given.
    pub revision: Option<u64>,
    /// Only those in the area at this place in `areas`.
    pub area: Option<usize>,
    /// Only those in the group at this place in that area's `groups`.
    pub group: Option<usize>,
    pub author: Option<String>,
    /// Only those with this in their name, in any case.
    pub search: Option<String>,
    /// The revision of the work that `update` starts from. That of the last review unless given.
    pub seen: Option<u64>,
    /// How many changes to pass over.
    pub offset: usize,
    /// 200 unless given, and at most 100,000.
    pub limit: Option<usize>,
}

/// Which result of a request is meant. A review's own three values name just the one that it showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResultQuery {
    /// The request's own unless given.
    pub choices: Option<Choices>,
    /// The level's newest unless given.
    pub revision: Option<u64>,
    /// If it is given, any other result is refused.
    pub outcome: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ResultPictureQuery {
    /// The place in the review's `areas` of the one to frame. With none, it is the level's own view.
    pub area: Option<usize>,
    /// The number of a clash to frame instead.
    pub clash: Option<u64>,
    /// The `WIDTHxHEIGHT` of each side: 640x360 unless given.
    pub size: Option<String>,
    /// Leaves the changes unmarked.
    pub plain: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ResultCost {
    pub before: Costs,
    /// Its `patch_bytes` are those of a patch from the one to the other.
    pub after: Costs,
    /// A sentence for each part of the level's budget that the result passes.
    pub over_budget: Vec<String>,
}

/// All that a request would do, as things stand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Review {
    pub request: ReviewRequest,
    /// The level's revision that it was worked out for.
    pub revision: u64,
    /// Where the work began, and where it ends.
    pub before: NamedState,
    pub after: NamedState,
    /// How many edits have come since `after`, and are not under review.
    pub newer: u64,
    /// What has changed in the work since it was last reviewed.
    pub update: Option<ReviewUpdate>,
    /// Of what would land with these choices.
    pub counts: ChangeCounts,
    /// What lands of each author's work.
    #[schema(value_type = BTreeMap<String, AuthorWork>)]
    pub authors: BTreeMap<Author, AuthorWork>,
    /// Those that stand out come first, and then the busiest. The choices move none, but may add one at the end.
    pub areas: Vec<Area>,
    /// A page of the changes, in the order of the areas and their groups. One that lands is given as it lands.
    pub changes: Vec<ObjectChange>,
    /// The least and the greatest corner of each of those that has a place.
    #[schema(value_type = BTreeMap<Id, Vec<Vec<f64>>>)]
    pub places: BTreeMap<Id, [[f64; 3]; 2]>,
    /// How many there are on all pages of the query.
    pub total: usize,
    /// Where both sides have changed. `value` is the branch's, by `author`, and `theirs` the level's.
    pub clashes: Vec<Conflict>,
    /// The names of the objects that these values refer to.
    pub names: BTreeMap<Id, String>,
    /// With their names, the objects whose changes the choices leave out.
    pub left_out: BTreeMap<Id, String>,
    /// The same for those whose changes do not land because of the choices.
    pub also_left_out: BTreeMap<Id, String>,
    /// The same for those of which only some fields do not.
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuthorWork {
    #[serde(flatten)]
    pub counts: ChangeCounts,
    /// The `text` of each of their groups, over all areas.
    pub summary: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ReviewUpdate {
    /// The revision of the work that was seen before.
    pub since: u64,
    pub groups: Vec<ChangeGroup>,
    /// The first 100 changes.
    pub changes: Vec<ObjectChange>,
}

/// Changes of one sort by the same people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChangeGroup {
    #[schema(value_type = Vec<String>)]
    pub authors: Vec<Author>,
    /// What they did, such as `added 48 Fort wall and Fort`. It is of those that land, if any do.
    pub text: String,
    /// Of all of them, as they were made.
    pub counts: ChangeCounts,
    /// How many of them do not land with the choices.
    pub left_out: usize,
}

/// Changes that are near one another, or that stand out from all the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Area {
    pub name: String,
    /// Whether it may well be a mistake, or reaches far: a long move, a lone deletion, an asset with many users.
    pub stands_out: bool,
    /// The weightiest first.
    pub groups: Vec<ChangeGroup>,
    /// The least and the greatest corner of the box around them. Changes to assets and settings have none.
    #[schema(value_type = Option<Vec<Vec<f64>>>)]
    pub bounds: Option<[[f64; 3]; 2]>,
    /// Of those that land.
    pub counts: ChangeCounts,
    #[schema(value_type = Vec<String>)]
    pub authors: Vec<Author>,
}
