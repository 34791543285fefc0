//! What differs between two states, as people read it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::{Address, Author, Delta, Field, Id, Kind, Level, OVERRIDE_IDENTITY, Value, field};
use utoipa::{IntoParams, ToSchema};

use super::RangeQuery;

/// A node that is this near to where it was has stayed there. The level keeps single precision.
const TOLERANCE: f64 = 1e-4;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    /// The state to start from. It may be later than `to`.
    pub from: Option<String>,
    /// The newest revision unless given.
    pub to: Option<String>,
    /// The most objects: 1,000 unless given, and at most 100,000.
    pub limit: Option<usize>,
    /// For the next page, the `next` of the last.
    pub after: Option<Id>,
    /// Only the objects that were added, changed or deleted.
    pub change: Option<ChangeKind>,
}

impl DiffQuery {
    pub fn range(&self) -> RangeQuery {
        RangeQuery { from: self.from.clone(), to: self.to.clone(), limit: self.limit, after: self.after }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Changed,
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FieldChange {
    pub field: Field,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Who wrote it last, between the two states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub author: Option<Author>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ObjectChange {
    pub object: Id,
    pub name: String,
    pub kind: Option<Kind>,
    pub change: ChangeKind,
    pub fields: Vec<FieldChange>,
    /// Who made the change. Someone whose work on it was all replaced is not among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub authors: Vec<Author>,
    /// The instance that it is a part of, or the prefab that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    /// For a variant of a material or a prefab: the name of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant_of: Option<String>,
    /// For a node with a new parent: it is where it was, whatever its new transform says.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stayed: bool,
    /// For a node with a new parent or translation: how many metres it has gone in the level.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance: Option<f32>,
    /// For an addition: it had been deleted, and is back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
}

impl ObjectChange {
    /// `delta` as people read it, unless it changes only bookkeeping or what neither state shows. It names no authors.
    pub fn of(delta: &Delta, before: &Level, after: &Level) -> Option<Self> {
        let id = delta.id;
        if id == Id::LEVEL && delta.fields().all(|field| field::IMPORTS.contains(&field)) {
            return None;
        }
        let part = after.address_of(id).or_else(|| before.address_of(id)).filter(|it| !it.part.is_empty());
        // A part is there before anyone overrides it, and after.
        let is_there = |level: &Level| match &part {
            Some(part) => level.resolve(part).is_some(),
            None => level.is_live(id),
        };
        let (change, level) = match (is_there(before), is_there(after)) {
            (false, false) => return None,
            (true, false) => (ChangeKind::Deleted, before),
            (false, true) => (ChangeKind::Added, after),
            (true, true) => (ChangeKind::Changed, after),
        };
        let fields = match (change, &part) {
            (ChangeKind::Deleted, _) => Vec::new(),
            (ChangeKind::Changed, Some(part)) => part_changes(delta, part, before, after),
            _ => delta
                .changes()
                .filter(|(field, ..)| *field != field::DELETED && !field::IMPORTS.contains(field))
                .map(FieldChange::from)
                .collect(),
        };
        if part.is_some() && change == ChangeKind::Changed && fields.is_empty() {
            return None;
        }
        let named = if level.kind(id).is_some() { level } else { before };
        let is_placed_anew = change == ChangeKind::Changed
            && named.kind(id) == Some(Kind::Node)
            && (delta.touches(&field::PARENT) || delta.touches(&field::TRANSLATION));
        let places =
            is_placed_anew.then(|| [before, after].map(|it| it.world_matrix(id, &mut Default::default())));
        Some(Self {
            object: id,
            name: named.title(id),
            kind: named.kind(id),
            change,
            fields,
            authors: Vec::new(),
            within: within(level, id, part.as_ref()),
            variant_of: original(named, id).map(|original| named.title(original)),
            stayed: delta.touches(&field::PARENT)
                && places.is_some_and(|[was, is]| was.abs_diff_eq(is, TOLERANCE)),
            distance: places
                .map(|[was, is]| was.translation.distance(is.translation) as f32)
                .filter(|it| it.is_finite()),
            restored: change == ChangeKind::Added && before.kind(id).is_some(),
        })
    }
}

/// What a material or a prefab is a variant of. A prefab's variant holds nothing but one instance of it.
fn original(level: &Level, id: Id) -> Option<Id> {
    match level.kind(id)? {
        Kind::Material => level.object(id)?.id(&field::BASE),
        Kind::Prefab => match Vec::from_iter(level.children(Some(id)))[..] {
            [only] => level.prefab_of(only),
            _ => None,
        },
        _ => None,
    }
}

fn within(level: &Level, id: Id, part: Option<&Address>) -> Option<String> {
    let Some(part) = part else { return Some(level.title(level.prefab_around(level.parent(id))?)) };
    Some(match level.prefab_around(Some(part.object)) {
        Some(prefab) if original(level, prefab).is_some() => level.title(prefab),
        Some(prefab) => format!("{} in {}", level.title(part.object), level.title(prefab)),
        None => level.title(part.object),
    })
}

impl From<(Field, Option<Value>, Option<Value>)> for FieldChange {
    fn from((field, before, after): (Field, Option<Value>, Option<Value>)) -> Self {
        Self { field, before, after, author: None }
    }
}

/// Where an override is unset, the part has its prefab's value.
fn part_changes(delta: &Delta, part: &Address, before: &Level, after: &Level) -> Vec<FieldChange> {
    let [before, after] =
        [before, after].map(|level| level.resolve(part).map(|it| it.object).unwrap_or_default());
    let overridden = delta.fields().filter(|it| !OVERRIDE_IDENTITY.contains(it) && *it != field::DELETED);
    overridden.map(|field| (field.clone(), before.get(&field), after.get(&field)).into()).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChangeCounts {
    pub added: usize,
    pub changed: usize,
    pub deleted: usize,
}

impl ChangeCounts {
    pub fn add(&mut self, change: ChangeKind) {
        match change {
            ChangeKind::Added => self.added += 1,
            ChangeKind::Changed => self.changed += 1,
            ChangeKind::Deleted => self.deleted += 1,
        }
    }

    pub fn total(self) -> usize {
        self.added + self.changed + self.deleted
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    pub from: u64,
    pub to: u64,
    /// In order of id. A deleted node stands for all below it.
    pub objects: Vec<ObjectChange>,
    pub next: Option<Id>,
    /// Of all pages, and of every sort of change.
    pub counts: ChangeCounts,
    /// The names of the objects that these values refer to, deleted ones too.
    pub names: BTreeMap<Id, String>,
}
