//! Tags, comments and approvals.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use utoipa::ToSchema;

use super::{Time, Viewpoint};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tag {
    pub name: String,
    pub revision: u64,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewThread {
    pub text: String,
    /// The object that it is pinned to.
    #[serde(default)]
    pub object: Option<Id>,
    /// The point that it is pinned to.
    #[serde(default)]
    #[schema(min_items = 3, max_items = 3)]
    pub point: Option<[f32; 3]>,
    #[serde(default)]
    pub camera: Option<Viewpoint>,
    /// The state that it is about. The newest revision unless given.
    #[serde(default)]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalRequest {
    pub at: Option<String>,
    /// The platform profile to cook for: `desktop` unless given.
    pub profile: Option<String>,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Approval {
    pub revision: u64,
    pub profile: String,
    /// The hash of what a worker cooked the revision to, as `setdress verify` prints it.
    pub content: String,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub note: String,
}
