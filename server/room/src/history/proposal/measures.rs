//! What each change does to the level: its sort, its place and how far it reaches.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::{HashMap, HashSet};
use glam::{DAffine3, DVec3};
use setdress_geometry::Bounds;
use setdress_model::{Field, Id, Kind, Level, OVERRIDE_IDENTITY, field, merge::TRANSFORM};
use setdress_protocol::api::{ChangeKind, FieldChange, ObjectChange};

use super::places::BoundsCache;

/// A move of this many metres is a far one, unless the object is as large itself.
pub(super) const FAR: f64 = 10.0;
/// Growing or shrinking this many times over is no mere adjustment.
const RESIZED: f64 = 3.0;

/// In the order that matters to a reviewer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verb {
    MovedFar,
    Resized,
    Deleted,
    Hidden,
    Added,
    Restored,
    /// With the names of what it no longer has.
    Cleared(BTreeSet<String>),
    /// With the names of what changed.
    Changed(BTreeSet<String>),
    Regrouped,
    /// Moved, turned or scaled, and nothing else.
    Adjusted,
}

#[derive(Clone)]
pub(super) struct MeasuredChange {
    pub change: ObjectChange,
    pub verb: Verb,
    /// Its name without the number that tells it from its like.
    pub stem: String,
    /// Where it is or, if it is deleted, where it was.
    pub place: Option<Bounds>,
    pub earlier_place: Option<Bounds>,
    pub shift: DVec3,
    /// By how much it was scaled, along the axis that changed most.
    pub growth: f64,
    /// For a deleted node, how many went with it.
    pub below: usize,
    /// For a changed or deleted asset, the level's nodes that use it.
    pub users: Arc<[Id]>,
    /// Whether it brings light to a level that had none, and so had the default sun.
    pub is_first_light: bool,
}

impl MeasuredChange {
    /// Its longest side, in metres.
    pub fn size(&self) -> f64 {
        self.place.map_or(0.0, |place| place.size().max_element())
    }
}

pub(super) fn measure(
    changes: Vec<ObjectChange>,
    [earlier, later]: &mut [BoundsCache; 2],
) -> Vec<MeasuredChange> {
    let mut users = HashMap::<Id, Arc<[Id]>>::default();
    let lit = |level: &Level| nodes_using(level, level.ids_of_kind(Kind::Light));
    let first_lights: HashSet<Id> = if lit(earlier.level).is_empty() {
        lit(later.level).into_iter().collect()
    } else {
        HashSet::default()
    };
    let mut measured = Vec::new();
    for change in changes {
        let (id, is_deleted) = (change.object, change.change == ChangeKind::Deleted);
        let level = if is_deleted { earlier.level } else { later.level };
        let earlier_place = if change.change == ChangeKind::Added { None } else { earlier.place(id) };
        let place = if is_deleted { earlier_place } else { later.place(id) };
        let is_node = change.kind == Some(Kind::Node);
        let (shift, growth) = match change.change {
            ChangeKind::Changed if is_node && place.is_some() => motion(earlier.matrix(id), later.matrix(id)),
            _ => (DVec3::ZERO, 1.0),
        };
        let users = if place.is_none() && change.change != ChangeKind::Added {
            let asset = level.prefab_around(Some(id)).unwrap_or(id);
            users.entry(asset).or_insert_with(|| nodes_using(level, [asset]).into()).clone()
        } else {
            Arc::default()
        };
        let is_far = shift.length() > FAR.max(place.map_or(0.0, |it| it.size().length()));
        let verb = match change.change {
            ChangeKind::Deleted => Verb::Deleted,
            ChangeKind::Added if change.restored => Verb::Restored,
            // The part comes with its instance. All that is new is how it differs from its prefab's.
            ChangeKind::Added if change.kind == Some(Kind::Override) => verb_of_fields(&change),
            ChangeKind::Added => Verb::Added,
            ChangeKind::Changed if is_far => Verb::MovedFar,
            ChangeKind::Changed if !(1.0 / RESIZED..RESIZED).contains(&growth) => Verb::Resized,
            ChangeKind::Changed => verb_of_fields(&change),
        };
        let below = if is_deleted && is_node { level.descendants(id).len() } else { 0 };
        let stem = stem(&change, level);
        measured.push(MeasuredChange {
            change,
            verb,
            stem,
            place,
            earlier_place,
            shift,
            growth,
            below,
            users,
            is_first_light: first_lights.contains(&id),
        });
    }
    measured
}

fn motion(was: DAffine3, is: DAffine3) -> (DVec3, f64) {
    let ratios = [0, 1, 2].map(|axis| is.matrix3.col(axis).length() / was.matrix3.col(axis).length());
    let growth =
        ratios.into_iter().filter(|it| it.is_finite()).max_by(|a, b| a.ln().abs().total_cmp(&b.ln().abs()));
    (is.translation - was.translation, growth.unwrap_or(1.0))
}

fn verb_of_fields(change: &ObjectChange) -> Verb {
    let is_identity = |it: &&Field| change.kind == Some(Kind::Override) && OVERRIDE_IDENTITY.contains(it);
    let fields = || change.fields.iter().map(|it| &it.field).filter(|it| !is_identity(it));
    if change.change == ChangeKind::Added && fields().next().is_none() {
        return Verb::Added;
    }
    let is_placement = |it: &&Field| TRANSFORM.contains(it) || **it == field::PARENT || **it == field::ORDER;
    if fields().all(|it| is_placement(&it)) {
        if fields().any(|it| *it == field::PARENT) {
            return Verb::Regrouped;
        } else if fields().any(|it| TRANSFORM.contains(it)) {
            return Verb::Adjusted;
        }
    }
    if change.fields.iter().any(|it| it.field == field::VISIBLE && it.after == Some(false.into())) {
        return Verb::Hidden;
    }
    let names = fields().map(field_name).collect();
    let is_cleared = |it: &FieldChange| it.after.is_none() && it.field.default_value().is_none();
    if change.fields.iter().all(is_cleared) { Verb::Cleared(names) } else { Verb::Changed(names) }
}

fn field_name(field: &Field) -> String {
    let text = field.to_string();
    let name = match text.split('.').collect::<Vec<_>>()[..] {
        _ if TRANSFORM.contains(field) => "place",
        ["materials", ..] => "material",
        ["visible"] => "visibility",
        ["components" | "values", key, ..] | ["parameters", .., key] | [key, ..] => key,
        [] => "",
    };
    name.replace('_', " ")
}

fn stem(change: &ObjectChange, level: &Level) -> String {
    match change.kind {
        Some(kind)
            if level.name(change.object).is_empty()
                && ![Kind::Override, Kind::Stroke, Kind::Level].contains(&kind) =>
        {
            format!("unnamed {}", kind.name())
        }
        _ => {
            let stem = change
                .name
                .trim_end_matches(|letter: char| letter.is_ascii_digit() || " ._-#()".contains(letter));
            if stem.is_empty() { &change.name } else { stem }.to_owned()
        }
    }
}

/// The nodes of the level that use some assets, directly or through other assets and prefabs.
pub(super) fn nodes_using(level: &Level, assets: impl IntoIterator<Item = Id>) -> Vec<Id> {
    let (mut pending, mut seen, mut nodes) = (Vec::from_iter(assets), HashSet::default(), Vec::new());
    while let Some(asset) = pending.pop() {
        for user in level.users(asset) {
            let user = level.address_of(user).map_or(user, |address| address.object);
            let user = level.prefab_around(Some(user)).unwrap_or(user);
            if seen.insert(user) {
                if level.kind(user) == Some(Kind::Node) { &mut nodes } else { &mut pending }.push(user);
            }
        }
    }
    nodes
}
