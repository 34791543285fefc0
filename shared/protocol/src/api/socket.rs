//! Requests and events on a websocket.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor},
};
use setdress_model::{Author, Edit, Id, Object};
use utoipa::ToSchema;

use super::{
    Activity, Answer, Changes, Conflict, LockInfo, LockRequest, Notice, PackedWrite, Peer, Presence, Problem,
    Role, Selection, UnlockRequest,
};

/// A call, and the number that its reply will carry. One without a number gets a reply only if it fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    #[serde(default)]
    pub id: Option<u64>,
    pub call: Call,
}

/// All that can be asked of an open level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Call {
    /// Asks for events on the Yjs websocket, where stock clients get none.
    Hello,
    Edit(Edit),
    /// An edit that is already writes, such as a re-import.
    Writes(Heading, Vec<PackedWrite>),
    /// An edit that is a Yjs update.
    Update(Heading, Bytes),
    Undo,
    Redo,
    Conflicts,
    ApplyConflicts(Selection),
    DismissConflicts(Selection),
    Notices,
    Lock(LockRequest),
    Unlock(UnlockRequest),
    Locks,
    Presence(Presence),
    Peers,
}

/// What an edit has beside its writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Heading {
    pub id: Id,
    pub label: String,
    pub gesture: Option<Id>,
    pub intent: Intent,
    /// The revision that its author saw.
    #[serde(default)]
    pub base: Option<u64>,
    /// As in an [`Edit`].
    #[serde(default)]
    pub history: Option<u64>,
    /// Where its author saw the nodes that it places, and all above them. A replica says so while earlier edits are
    /// unanswered, since it shows those as landed although they may be held or converted.
    #[serde(default)]
    pub placements: BTreeMap<Id, Object>,
}

impl Heading {
    pub fn new(label: impl Into<String>) -> Self {
        Self {
            id: Id::random(),
            label: label.into(),
            gesture: None,
            intent: Intent::Edit,
            base: None,
            history: None,
            placements: BTreeMap::new(),
        }
    }
}

/// A replica undoes by itself while it is offline, and says so afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Edit,
    /// It takes back the step that ended with this edit.
    Undo(Id),
    /// It takes back this undo.
    Redo(Id),
}

impl Intent {
    /// The label of an edit with this intent that takes back the step called `label`.
    pub fn label(self, label: &str) -> String {
        let step = ["Undo ", "Redo "].iter().find_map(|verb| label.strip_prefix(verb)).unwrap_or(label);
        format!("{} {step:.200}", if matches!(self, Self::Redo(_)) { "Redo" } else { "Undo" })
    }
}

/// What can be read of a request with no memory spent on its argument, even if that does not parse.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RequestOutline {
    pub id: Option<u64>,
    call: CallName,
}

#[derive(Default)]
struct CallName(String);

impl RequestOutline {
    pub fn of(bytes: &[u8], is_json: bool) -> Self {
        let outline =
            if is_json { serde_json::from_slice(bytes).ok() } else { super::from_msgpack(bytes).ok() };
        outline.unwrap_or_default()
    }

    /// Whether it is the one call that any role may make, and that can be large.
    pub fn is_presence(&self) -> bool {
        self.call.0 == "presence"
    }
}

impl<'de> Deserialize<'de> for CallName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for CallName {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a call")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((name, IgnoredAny)) = entries.next_entry()? {
            self.0 = name;
        }
        Ok(self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Done,
    Answer(Answer),
    Conflicts(Vec<Conflict>),
    Notices(Vec<Notice>),
    Locks(Vec<LockInfo>),
    Peers(Vec<Peer>),
    Refused(Problem),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The first event.
    Welcome {
        level: Id,
        #[schema(value_type = String)]
        name: Author,
        role: Role,
        peer: u64,
        /// It changes when the level is restored from a backup.
        history: u64,
    },
    /// For thin clients: objects that are new or changed, whole and resolved.
    Changes(Changes),
    /// All of the level has been sent, as of this revision. A replica gets one after each batch of updates too.
    Ready {
        revision: u64,
    },
    Reply {
        id: Option<u64>,
        reply: Reply,
    },
    Presence(Vec<Peer>),
    /// Every lock, whenever one changes.
    Locks(Vec<LockInfo>),
    /// How many conflicts the account has, on joining and whenever they change.
    Conflicts(usize),
    Notice(Notice),
    /// The worker has drawn this revision's default preview, so asking for it now costs no wait.
    Preview {
        revision: u64,
    },
    /// What has happened beside the level's objects, such as a comment. Only with `?activity=true`.
    Activity(Box<Activity>),
    /// The account's inbox has changed, in the level with this id. Only with `?activity=true`.
    Inbox {
        level: Id,
    },
    /// A library that the level has linked has changed, so an update may wait. Only with `?activity=true`.
    Library {
        level: Id,
    },
    /// For replicas: a step of this account's, from any client, so that they can undo it offline.
    Step {
        heading: Heading,
        #[schema(value_type = Vec<u8>)]
        deltas: Bytes,
    },
}
