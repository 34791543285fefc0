//! Webhooks: addresses that the server posts activity to.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use utoipa::ToSchema;

use super::{ActivityKind, Time};

/// A family of events that a webhook can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Edits,
    Comments,
    Requests,
    Approvals,
    Builds,
    Tags,
    Levels,
}

impl Topic {
    pub const ALL: [Self; 7] = [
        Self::Edits,
        Self::Comments,
        Self::Requests,
        Self::Approvals,
        Self::Builds,
        Self::Tags,
        Self::Levels,
    ];

    pub fn name(self) -> &'static str {
        ["edits", "comments", "requests", "approvals", "builds", "tags", "levels"][self as usize]
    }

    /// What is for one account alone has none.
    pub fn of(what: &ActivityKind) -> Option<Self> {
        use ActivityKind::*;
        Some(match what {
            Edits { .. } | UpdateWaits { .. } => Self::Edits,
            Comment { .. } | ThreadResolved { .. } | ThreadReopened { .. } => Self::Comments,
            RequestAsked(_)
            | RequestCommented(_)
            | RequestUpdated(_)
            | RequestApproved(_)
            | RequestChangesWanted(_)
            | RequestMerged(_)
            | RequestClosed(_) => Self::Requests,
            ApprovalGiven { .. } | ApprovalWithdrawn { .. } => Self::Approvals,
            BuildFailed { .. } => Self::Builds,
            TagAdded { .. } | TagRemoved { .. } => Self::Tags,
            LevelRenamed { .. } | LevelArchived | LevelRestored | LevelDeleted => Self::Levels,
            Conflicts { .. } | WorkLeftOut(_) | WorkDeleted { .. } => return None,
        })
    }
}

impl std::str::FromStr for Topic {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|topic| topic.name() == name.trim());
        found.ok_or_else(|| format!("a topic is one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    pub url: String,
    /// With none it gets all.
    #[serde(default)]
    pub topics: Vec<Topic>,
    /// The name of the only level that it hears of.
    pub level: Option<String>,
}

/// A webhook, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    pub id: u64,
    pub url: String,
    pub topics: Vec<Topic>,
    /// The only level that it hears of, by its present name or, once deleted, its first.
    pub level: Option<String>,
    pub level_id: Option<Id>,
    #[schema(value_type = String)]
    pub author: Author,
    pub created: Time,
    /// When its author was found to be an owner no more. It has been sent nothing since.
    pub stopped: Option<Time>,
}

/// A new webhook. Its secret is never shown again.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct AddedWebhook {
    pub webhook: Webhook,
    pub secret: String,
}

/// One event on its way to one webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    /// The `webhook-id` header, which is the same in every attempt.
    pub id: Id,
    pub time: Time,
    pub summary: String,
    pub state: DeliveryState,
    pub attempts: u32,
    /// How the last attempt ended.
    pub outcome: Option<String>,
    pub next_attempt: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Waiting,
    Delivered,
    Failed,
}
