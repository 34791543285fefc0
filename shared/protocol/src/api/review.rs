//! Tags and comments.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use utoipa::{IntoParams, ToSchema};

use super::{Time, Viewpoint};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tag {
    pub name: String,
    pub revision: u64,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TagsQuery {
    /// Only those of revisions after this one.
    pub since: Option<u64>,
    /// Only those that are older than the tag of this name.
    pub before: Option<String>,
    /// Only the newest of them, up to this many.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewThread {
    pub text: String,
    /// The object that it is pinned to.
    pub object: Option<Id>,
    /// The point that it is pinned to.
    #[serde(default)]
    #[schema(min_items = 3, max_items = 3)]
    pub point: Option<[f32; 3]>,
    pub camera: Option<Viewpoint>,
    /// The state that it is about. The newest revision unless given.
    pub at: Option<String>,
}

/// A reply, a change of state, or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ThreadUpdate {
    pub text: Option<String>,
    pub resolved: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Comment {
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub text: String,
    /// The accounts that it names with `@`, and that were told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub mentions: Vec<Author>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Thread {
    pub id: u64,
    pub revision: u64,
    pub object: Option<Id>,
    #[schema(min_items = 3, max_items = 3)]
    pub point: Option<[f32; 3]>,
    pub camera: Option<Viewpoint>,
    #[schema(value_type = Option<String>)]
    pub resolved_by: Option<Author>,
    pub comments: Vec<Comment>,
}

/// Which threads to list. With none of these it is all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ThreadQuery {
    /// Only the resolved ones, or only the open ones.
    pub resolved: Option<bool>,
    /// Only those that are older than this thread.
    pub before: Option<u64>,
    /// Only the newest of them, up to this many.
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ThreadCounts {
    pub open: u64,
    pub resolved: u64,
}
