//! Edits as authors state them: commands that land together, as one revision and one undo step.

mod apply;
mod base;
mod carried;
mod motion;
mod operations;
mod planner;
mod replace;
mod reuse;
mod world;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Field, Id, Kind, Level, Value, Write};
use planner::Planner;
pub use world::point_key;

/// The longest label, in bytes.
const MAX_LABEL: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// An edit that is sent twice under one id lands once.
    #[serde(default = "Id::random")]
    pub id: Id,
    /// What the log shows. Without one, it is derived from what changed.
    #[serde(default, deserialize_with = "text_or_null", skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// Edits in a row with the same gesture, such as the steps of a slider, undo as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gesture: Option<Id>,
    /// The revision that the author saw. Whatever others have done since then is protected from the edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<u64>,
    /// The `history` of the welcome that `base` came after. A level that is restored uses revision numbers again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<u64>,
    pub commands: Vec<Command>,
}

fn text_or_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// `add`, `update` and `delete` are the commands. The rest are shorthand for several of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Add,
    Update,
    Delete,
    Duplicate,
    Group,
    Reorder,
    Reparent,
    MakePrefab,
    MakeVariant,
    Revert,
    Apply,
    Unpack,
    Unshare,
    EditInstance,
    Replace,
}

/// One step of an edit. Which members it takes depends on `op`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub op: Op,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    /// Further objects to do the same to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<Id>,
    /// A node of the instance's prefab, after the nested instances that lead to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub part: Vec<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// New values by field. `null` unsets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub set: BTreeMap<Field, Value>,
    /// What the author saw in those fields. A write that expects nothing replaces whatever is there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub expect: BTreeMap<Field, Value>,
    /// For `reparent`: the new parent, or none for the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Id>,
    /// For `reorder`: the sibling to go before, or none for the end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Id>,
    /// For `update`: the key or tag of the road's point that new ones follow, or "" for the start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// For `apply`: the fields to apply, or none for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// For `replace`: the asset to stop using.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asset: Option<Id>,
    /// For `replace`: the asset to use instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub with: Option<Id>,
    /// For `delete`: delete it although it is in use.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
}

impl Command {
    pub fn new(op: Op, ids: impl IntoIterator<Item = Id>) -> Self {
        let mut ids = ids.into_iter();
        Self {
            op,
            id: ids.next(),
            ids: ids.collect(),
            part: Vec::new(),
            kind: None,
            set: BTreeMap::new(),
            expect: BTreeMap::new(),
            parent: None,
            before: None,
            after: None,
            fields: Vec::new(),
            asset: None,
            with: None,
            force: false,
        }
    }

    pub fn add(kind: Kind) -> Self {
        Self { kind: Some(kind), ..Self::new(Op::Add, []) }
    }

    pub fn update(id: Id) -> Self {
        Self::new(Op::Update, [id])
    }

    pub fn delete(id: Id) -> Self {
        Self::new(Op::Delete, [id])
    }

    /// Moves nodes under `parent` and keeps them where they are in the world.
    pub fn reparent(ids: impl IntoIterator<Item = Id>, parent: Option<Id>) -> Self {
        Self { parent, ..Self::new(Op::Reparent, ids) }
    }

    pub fn reorder(ids: impl IntoIterator<Item = Id>, before: Option<Id>) -> Self {
        Self { before, ..Self::new(Op::Reorder, ids) }
    }

    /// Uses `with` in place of `asset` in these objects and below them. [`Id::LEVEL`] stands for everywhere.
    pub fn replace(ids: impl IntoIterator<Item = Id>, asset: Id, with: Id) -> Self {
        Self { asset: Some(asset), with: Some(with), ..Self::new(Op::Replace, ids) }
    }

    pub fn id(self, id: Id) -> Self {
        Self { id: Some(id), ..self }
    }

    pub fn part(self, part: impl IntoIterator<Item = Id>) -> Self {
        Self { part: part.into_iter().collect(), ..self }
    }

    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    pub fn set(mut self, field: impl Into<Field>, value: impl Into<Value>) -> Self {
        self.set.insert(field.into(), value.into());
        self
    }

    pub fn unset(self, field: impl Into<Field>) -> Self {
        self.set(field, Value::Null)
    }

    pub fn expect(mut self, field: impl Into<Field>, value: impl Into<Value>) -> Self {
        self.expect.insert(field.into(), value.into());
        self
    }
}

/// An edit that is refused whole.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("the label is longer than the limit of {MAX_LABEL} bytes")]
    Label,
    #[error("commands[{index}]: {why}")]
    Command { index: usize, why: String },
    /// A delete without `force` of an object that `users` refer to.
    #[error("commands[{index}]: {why}; set \"force\": true to delete it anyway")]
    InUse { index: usize, why: String, object: Id, users: Vec<Id> },
}

/// What an edit comes down to.
#[derive(Debug, Default)]
pub struct Plan {
    pub writes: Vec<Write>,
    /// What each command made, in order: the object added, the copies, the group, the prefab or the variant.
    pub created: Vec<Id>,
}

impl Edit {
    pub fn new(label: impl Into<String>, commands: impl IntoIterator<Item = Command>) -> Self {
        Self {
            id: Id::random(),
            label: label.into(),
            gesture: None,
            base: None,
            history: None,
            commands: commands.into_iter().collect(),
        }
    }

    /// The id of the `count`th object that the edit of this id makes without being given one.
    pub fn made_up_id(edit: Id, count: usize) -> Id {
        edit.derive((count as u64).to_le_bytes())
    }

    pub fn check_label(label: &str) -> Result<(), EditError> {
        if label.len() > MAX_LABEL { Err(EditError::Label) } else { Ok(()) }
    }

    /// The writes that these commands make in `level`. The ids that it makes up derive from the edit's.
    ///
    /// The level ends as it began. It is borrowed mutably so that a command sees what earlier ones did.
    pub fn plan(&self, level: &mut Level) -> Result<Plan, EditError> {
        Self::check_label(&self.label)?;
        let mut planner = Planner::new(level, self);
        let planned = self.commands.iter().enumerate().try_for_each(|(index, command)| {
            planner.command(index, command).map_err(|why| EditError::Command { index, why })
        });
        planner.finish(planned)
    }
}
