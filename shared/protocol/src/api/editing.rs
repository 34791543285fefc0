//! Edits, their answers, conflicts, locks and presence.

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Command, Field, Held, Id, Reason, Value};
use utoipa::ToSchema;

use super::Time;

/// What became of an edit. It is sent once the edit is on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    /// The edit's revision or, if it changed nothing, the level's.
    pub revision: u64,
    /// How many objects it changed. With none, and with held writes, nothing of it has landed.
    #[serde(default)]
    pub changed: usize,
    /// The writes that did not land. Each is now a conflict of the author's.
    pub held: Vec<Held>,
    /// For an undo, redo or revert: the fields that were left alone because they have changed since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Held>,
    /// The colleagues' work that is in the way of those in `held` and `skipped`, where it is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clashes: Vec<Clash>,
    /// What the commands made, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<Id>,
    /// The revision's label. There is none if the edit changed nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// What is wrong with one command of a refused edit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    /// Its index.
    pub command: usize,
    /// The field whose value is at fault.
    pub field: Option<Field>,
    /// The cause in words, without the command and the field.
    pub why: String,
    /// For a delete without `force`: the object that is in use.
    pub in_use: Option<Id>,
    /// The first 1,000 objects that use it, and how many do.
    pub users: Vec<Id>,
    pub user_count: usize,
}

/// A colleague's work that is in the way of a write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Clash {
    /// The object and the field of the write.
    pub object: Id,
    pub field: Field,
    pub kind: ClashKind,
    /// The colleague, if it is still known who.
    #[schema(value_type = Option<String>)]
    pub by: Option<Author>,
    /// The object that they worked on, and what it is called.
    pub subject: Id,
    pub name: String,
}

/// What the colleague did to the subject of a [`Clash`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClashKind {
    Changed,
    Added,
    Reparented,
    Deleted,
    /// They made the subject use what the write removes.
    Used,
    /// They had deleted it, and it is back because the edit uses it. The held write would delete it again.
    Revived,
}

/// A held write, kept until its author applies it, dismisses it or writes the field again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Conflict {
    pub id: u64,
    pub object: Id,
    /// What the object is called.
    pub name: String,
    pub field: Field,
    /// Mine: what the author wrote.
    pub value: Option<Value>,
    /// Theirs: what stands now.
    pub theirs: Option<Value>,
    #[schema(value_type = String)]
    pub author: Author,
    pub reason: Reason,
    pub detail: String,
    /// The colleague's work that is in its way, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub clash: Option<Clash>,
    /// The edit that it was part of. Conflicts are listed by edit.
    pub revision: u64,
    pub label: String,
}

/// Which conflicts to apply or dismiss.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    pub ids: Vec<u64>,
    /// All of the caller's from this edit.
    pub revision: Option<u64>,
    /// All of the caller's.
    pub all: bool,
}

/// What a colleague's change did to an author's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    /// It deleted objects that the author had lately worked on.
    #[default]
    Deleted,
    /// It gave a new parent to nodes that the author had moved. They are still where the author put them.
    Reparented,
    /// It uses objects that the author had deleted, so they are back.
    Restored,
}

/// Word to an author that a colleague's change affected their work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    #[serde(default)]
    pub kind: NoticeKind,
    /// The revision that did it.
    pub revision: u64,
    #[schema(value_type = String)]
    pub by: Author,
    pub time: Time,
    /// Some of the objects.
    pub objects: Vec<Id>,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LockRequest {
    pub objects: Vec<Id>,
    /// Lock all below them too.
    #[serde(default)]
    pub subtree: bool,
    /// How long it lasts: 15 minutes unless given, and at most a day.
    #[serde(default)]
    pub seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UnlockRequest {
    /// With none, all of the caller's locks.
    pub objects: Vec<Id>,
    /// Break other people's locks on them. Only an owner may.
    pub force: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LockInfo {
    pub object: Id,
    pub name: String,
    #[schema(value_type = String)]
    pub holder: Author,
    pub subtree: bool,
    pub expires: Time,
}

/// What one connection shows of itself. It is the Yjs awareness state too, and is never stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Presence {
    /// The account's name. The server sets it, whatever a client says.
    pub name: String,
    /// `#rrggbb`. The server picks one for a client that does not.
    pub color: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub camera: Option<Viewpoint>,
    pub selection: Vec<Id>,
    /// Nodes that are being moved, and that will be written on release.
    pub drags: Vec<Drag>,
    /// A change to terrain or scatter that is being dragged, as the commands that will be sent on release.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub draft: Vec<Command>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Viewpoint {
    #[schema(min_items = 3, max_items = 3)]
    pub position: [f32; 3],
    #[schema(min_items = 3, max_items = 3)]
    pub target: [f32; 3],
    /// Vertical, in radians.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub field_of_view: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Drag {
    pub object: Id,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(min_items = 3, max_items = 3, nullable = false)]
    pub translation: Option<[f32; 3]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(min_items = 4, max_items = 4, nullable = false)]
    pub rotation: Option<[f32; 4]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(min_items = 3, max_items = 3, nullable = false)]
    pub scale: Option<[f32; 3]>,
}

/// One connection's presence, or its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Peer {
    pub peer: u64,
    pub presence: Option<Presence>,
}
