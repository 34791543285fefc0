//! Approvals.

use serde::{Deserialize, Serialize};
use setdress_model::Author;
use utoipa::ToSchema;

use super::Time;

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
