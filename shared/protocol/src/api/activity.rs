//! What happens in a studio. Open pages, the inbox and webhooks are all told of it in this one form.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Id};
use utoipa::{IntoParams, ToSchema};

use super::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Activity {
    pub time: Time,
    /// The level's name.
    pub level: String,
    /// It stays the same when the level is renamed.
    pub level_id: Id,
    #[schema(value_type = String)]
    pub author: Author,
    /// What happened, in one line.
    pub summary: String,
    /// What follows the server's address in a link to the very thing.
    pub link: String,
    #[serde(flatten)]
    pub what: ActivityKind,
}

/// `text` is always what a person or a tool wrote, such as a comment, a note or an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ActivityKind {
    /// The revisions after `from`, up to `revision`. Only webhooks get these.
    Edits {
        from: u64,
        revision: u64,
        #[schema(value_type = Vec<String>)]
        authors: Vec<Author>,
    },
    /// A new thread, or a reply.
    Comment {
        thread: u64,
        text: String,
    },
    ThreadResolved {
        thread: u64,
    },
    ThreadReopened {
        thread: u64,
    },
    RequestAsked(RequestNews),
    RequestCommented(RequestNews),
    RequestUpdated(RequestNews),
    RequestApproved(RequestNews),
    RequestChangesWanted(RequestNews),
    RequestMerged(RequestNews),
    RequestClosed(RequestNews),
    ApprovalGiven {
        revision: u64,
        profile: String,
        text: String,
    },
    ApprovalWithdrawn {
        revision: u64,
        profile: String,
        text: String,
    },
    TagAdded {
        name: String,
        revision: u64,
    },
    TagRemoved {
        name: String,
        revision: u64,
    },
    BuildFailed {
        revision: u64,
        profile: String,
        text: String,
    },
    /// A library that the level follows has an update with conflicts, which somebody must take by hand.
    UpdateWaits {
        library: String,
    },
    LevelRenamed {
        old_name: String,
    },
    LevelArchived,
    LevelRestored,
    LevelDeleted,
    /// The account's held values, of which the newest is from `revision`. Only its inbox has this.
    Conflicts {
        count: usize,
        revision: u64,
    },
    /// A request was merged without some of the account's work, which `text` names. Only its inbox has this.
    WorkLeftOut(RequestNews),
    /// A colleague deleted what the account had worked on. Only its inbox has this.
    WorkDeleted {
        revision: u64,
        text: String,
    },
}

/// A step in a review request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RequestNews {
    pub request: u64,
    pub title: String,
    /// What was written with this step, if anything.
    pub text: String,
}

impl Activity {
    pub fn new(level: &str, level_id: Id, author: Author, what: ActivityKind) -> Self {
        let (summary, link) = (what.summary(&author), what.link(level));
        Self { time: Time::now(), level: level.to_owned(), level_id, author, summary, link, what }
    }

    /// The same, under the name that its level has now.
    pub fn in_level(self, level: &str) -> Self {
        Self { level: level.to_owned(), link: self.what.link(level), ..self }
    }
}

impl ActivityKind {
    pub fn request(&self) -> Option<&RequestNews> {
        match self {
            Self::RequestAsked(news)
            | Self::RequestCommented(news)
            | Self::RequestUpdated(news)
            | Self::RequestApproved(news)
            | Self::RequestChangesWanted(news)
            | Self::RequestMerged(news)
            | Self::RequestClosed(news)
            | Self::WorkLeftOut(news) => Some(news),
            _ => None,
        }
    }

    /// What a person wrote with it, which may mention others.
    pub fn note(&self) -> &str {
        match self {
            Self::Comment { text, .. }
            | Self::ApprovalGiven { text, .. }
            | Self::ApprovalWithdrawn { text, .. } => text,
            Self::WorkLeftOut(_) => "",
            other => other.request().map_or("", |news| &news.text),
        }
    }

    fn summary(&self, author: &str) -> String {
        let of_request = |verb, RequestNews { request, title, .. }: &RequestNews| {
            format!("{author} {verb} request {request}: {title}")
        };
        match self {
            Self::Edits { from, revision, authors } if from + 1 == *revision => {
                format!("{} made revision {revision}", authors.join(", "))
            }
            Self::Edits { from, revision, authors } => {
                format!("{} made revisions {} to {revision}", authors.join(", "), from + 1)
            }
            Self::Comment { thread, .. } => format!("{author} commented in thread {thread}"),
            Self::ThreadResolved { thread } => format!("{author} resolved thread {thread}"),
            Self::ThreadReopened { thread } => format!("{author} reopened thread {thread}"),
            Self::RequestAsked(news) => of_request("asked for review in", news),
            Self::RequestCommented(news) => of_request("commented on", news),
            Self::WorkLeftOut(RequestNews { request, title, .. }) => {
                format!("Some of your work was left out or replaced in request {request}: {title}")
            }
            Self::RequestUpdated(news) => of_request("updated", news),
            Self::RequestApproved(news) => of_request("approved", news),
            Self::RequestChangesWanted(news) => of_request("wants changes in", news),
            Self::RequestMerged(news) => of_request("merged", news),
            Self::RequestClosed(news) => of_request("closed", news),
            Self::ApprovalGiven { revision, profile, .. } => {
                format!("{author} approved revision {revision} for {profile}")
            }
            Self::ApprovalWithdrawn { revision, profile, .. } => {
                format!("{author} withdrew the approval of revision {revision} for {profile}")
            }
            Self::TagAdded { name, revision } => format!("{author} tagged revision {revision} as {name}"),
            Self::TagRemoved { name, .. } => format!("{author} removed the tag {name}"),
            Self::BuildFailed { revision, profile, .. } => {
                format!("The build of revision {revision} for {profile} failed")
            }
            Self::UpdateWaits { library } => {
                format!("An update from {library} has conflicts, and following waits for it")
            }
            Self::LevelRenamed { old_name } => format!("{author} renamed the level, which was {old_name}"),
            Self::LevelArchived => format!("{author} archived the level"),
            Self::LevelRestored => format!("{author} restored the level"),
            Self::LevelDeleted => format!("{author} deleted the level"),
            Self::Conflicts { count: 1, .. } => "1 conflict waits for you".to_owned(),
            Self::Conflicts { count, .. } => format!("{count} conflicts wait for you"),
            Self::WorkDeleted { text, .. } => text.clone(),
        }
    }

    /// A level's name needs no escaping.
    fn link(&self, level: &str) -> String {
        let place = match self {
            Self::Comment { thread, .. }
            | Self::ThreadResolved { thread }
            | Self::ThreadReopened { thread } => {
                format!("&thread={thread}")
            }
            Self::Edits { from, revision, .. } => format!("&at={revision}&since={from}"),
            Self::WorkDeleted { revision, .. } => format!("&at={revision}&since={}", revision - 1),
            Self::ApprovalGiven { revision, .. }
            | Self::ApprovalWithdrawn { revision, .. }
            | Self::TagAdded { revision, .. }
            | Self::TagRemoved { revision, .. } => format!("&at={revision}&tab=history"),
            Self::BuildFailed { revision, .. } => format!("&at={revision}&tab=build"),
            Self::UpdateWaits { .. } => "&tab=libraries".to_owned(),
            Self::Conflicts { .. } => "&tab=conflicts".to_owned(),
            other => other.request().map(|news| format!("&request={}", news.request)).unwrap_or_default(),
        };
        format!("#level={level}{place}")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InboxItem {
    pub id: u64,
    pub unread: bool,
    /// Whether it is there because its text names the account.
    pub mentioned: bool,
    pub activity: Activity,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct InboxQuery {
    /// Leave out what has been read.
    pub unread: Option<bool>,
    /// The `next` of the page before.
    pub before: Option<u64>,
    /// 50 unless given, and at most 1,000.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InboxPage {
    /// Newest first.
    pub items: Vec<InboxItem>,
    /// Where the next page starts, if there is one.
    pub next: Option<u64>,
    /// How many items are unread, on all pages.
    pub unread: u64,
    /// The same by level.
    pub unread_by_level: std::collections::BTreeMap<String, u64>,
}

/// Which items to mark as read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MarkRead {
    pub ids: Vec<u64>,
    /// This item and all older ones. What came after the caller looked stays unread.
    pub up_to: Option<u64>,
}
