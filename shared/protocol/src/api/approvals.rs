//! Approvals.

use serde::{Deserialize, Serialize};
use setdress_model::Author;
use utoipa::{IntoParams, ToSchema};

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
    /// It counts the level's approvals, from 1.
    #[serde(default)]
    #[schema(required)]
    pub id: u64,
    pub revision: u64,
    pub profile: String,
    /// The hash of what a worker cooked the revision to, as `setdress verify` prints it.
    pub content: String,
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub note: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<Withdrawal>,
    /// An asset that was purged from the revision afterwards, so that it no longer cooks to the approved content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purged: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Withdrawal {
    #[schema(value_type = String)]
    pub author: Author,
    pub time: Time,
    pub note: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WithdrawalRequest {
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApprovalsQuery {
    /// Also list those that were withdrawn.
    pub withdrawn: bool,
    pub profile: Option<String>,
    /// Only those of the cooked content with this hash.
    pub content: Option<String>,
    /// Only those of revisions after this one.
    pub since: Option<u64>,
    /// Only those that tell where this revision stands: its own, those of the nearest approved revision before it,
    /// and those of the newest approved revision. A purged one never stands in for either of those two.
    pub around: Option<u64>,
    /// Only those that are older than the one with this id.
    pub before: Option<u64>,
    /// Only the newest of them, up to this many.
    pub limit: Option<usize>,
}
