//! Tells what a file's author changed from what its exporter did.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use setdress_model::{Delta, Field, Home, Id, Kind, Level, Object, Transform, Value, field};

use super::geometry::{Surfaces, slots};
use super::likeness::{same_numbers, same_pose, same_position};
use super::{blender, carried, rigs};
use crate::Imported;
use crate::error::Result;
use crate::names::{TEXTURE_SLOTS, is_expressed};

/// The base with the author's changes.
pub struct Edited {
    pub level: Level,
    /// Nodes that the file lacks, and that are still in `level`.
    pub spared: Vec<Id>,
}

pub struct Editor<'a, 'b> {
    base: &'a Level,
    /// With the base's ids.
    file: &'a Level,
    surfaces: &'a mut Surfaces<'b>,
    by_blender: bool,
    /// The fields and extensions that the exporter is seen to write. It may have left out any other.
    written: HashSet<(Option<Kind>, Field)>,
    extensions: HashSet<Arc<str>>,
    /// Whether an asset of the file stands in for another of the base.
    stand_ins: HashMap<(Id, Id), bool>,
}

/// What an exporter may leave out of a whole file, by option or for want of support.
static OPTIONAL: [Field; 9] = [
    field::EXTRAS,
    field::LIGHT,
    field::CAMERA,
    field::SKIN,
    field::VISIBLE,
    field::EDITOR_ONLY,
    field::COMPONENTS,
    field::MATERIALS,
    field::WEIGHTS,
];

impl<'a, 'b> Editor<'a, 'b> {
    pub fn new(
        base: &'a Level,
        file: &'a Level,
        imported: &Imported,
        surfaces: &'a mut Surfaces<'b>,
    ) -> Self {
        let (mut written, mut extensions) = (HashSet::default(), HashSet::default());
        for (_, object) in file.all() {
            // Blender writes the names of morph targets as extras, even when it writes no others.
            let own = |field: &&Field| {
                object.has(field)
                    && (**field != field::EXTRAS
                        || object.entries(field).iter().any(|(key, _)| &**key != "targetNames"))
            };
            written.extend(OPTIONAL.iter().filter(own).map(|field| (object.kind(), field.clone())));
            extensions.extend(carried::extensions(object));
        }
        for kind in
            imported.stamps.keys().map(|id| imported.level.kind(*id)).chain(imported.base.map(|_| None))
        {
            written.extend([(kind, field::EXTRAS), (kind, field::EDITOR_ONLY), (kind, field::COMPONENTS)]);
        }
        let by_blender = imported.generator.contains("Blender");
        Self { base, file, surfaces, by_blender, written, extensions, stand_ins: HashMap::default() }
    }

    pub fn edited(mut self, prune: bool) -> Result<Edited> {
        let (mut level, nothing) = (self.base.clone(), Object::default());
        let rigs = if self.by_blender {
            rigs::unchanged(self.base, self.file, self.surfaces.blobs)?
        } else {
            HashMap::default()
        };
        let mut deltas = Vec::new();
        for (id, new) in self.file.all() {
            deltas.extend(
                match self.base.object(id).or((id == Id::LEVEL && !self.base.is_empty()).then_some(&nothing))
                {
                    Some(old) if old != new => Delta::between(
                        id,
                        old,
                        &self.edit(old, new, rigs.get(&id).map_or(&[], Vec::as_slice))?,
                    ),
                    Some(_) => None,
                    None if self.by_blender
                        && new.kind() == Some(Kind::Scene)
                        && self.file.children(Some(id)).is_empty() =>
                    {
                        None
                    }
                    None => Some(Delta::creating(id, new.clone())),
                },
            );
        }
        level.apply(&deltas);

        let missing = |kind| {
            self.base
                .all()
                .filter(move |(id, object)| object.kind() == Some(kind) && self.file.object(*id).is_none())
        };
        let nodes = self.base.all().filter(|(_, object)| object.kind() == Some(Kind::Node)).count();
        let (mut spared, mut gone): (Vec<_>, Vec<_>) =
            missing(Kind::Node).partition(|(id, node)| !prune && self.is_left_out(*id, node));
        // A file that lacks most of the nodes is an export of a selection.
        let is_selection = !prune && gone.len() * 2 > nodes;
        if is_selection {
            spared.append(&mut gone);
        }
        let has_animations = self.file.all().any(|(_, object)| object.kind() == Some(Kind::Animation));
        gone.extend(
            missing(Kind::Animation).filter(|_| prune || has_animations && !is_selection && !self.by_blender),
        );
        gone.extend(missing(Kind::Scene).filter(|_| prune));
        let removal = |(id, object): (Id, &Object)| Delta::between(id, object, &nothing);
        let mut doomed: BTreeSet<Id> = gone.iter().map(|(id, _)| *id).collect();
        // What was spared goes after all if something above it is deleted.
        let mut pending = Vec::from_iter(doomed.iter().copied());
        while let Some(parent) = pending.pop() {
            let lacking = self.base.live_children(Some(parent)).filter(|id| self.file.object(*id).is_none());
            pending.extend(lacking.filter(|id| doomed.insert(*id)));
        }
        spared.retain(|(id, _)| !doomed.contains(id));
        level.apply(
            &doomed.iter().filter_map(|id| removal((*id, self.base.object(*id)?))).collect::<Vec<_>>(),
        );

        // Assets go with their last user, and stand-ins never come.
        for kind in [Kind::Mesh, Kind::Skin, Kind::Light, Kind::Camera, Kind::Material, Kind::Texture] {
            let is_used = |level: &Level, id| level.users(id).next().is_some();
            let is_spare = |(id, _): &(Id, &Object)| match (self.base.object(*id), self.file.object(*id)) {
                (Some(_), Some(_)) => false,
                (Some(_), None) => prune || is_used(self.base, *id),
                (None, _) => is_used(self.file, *id),
            };
            let spare: Vec<_> = level
                .of_kind(kind)
                .into_iter()
                .filter(|entry| is_spare(entry) && !is_used(&level, entry.0))
                .filter_map(removal)
                .collect();
            level.apply(&spare);
        }
        let mut spared: Vec<_> = spared.into_iter().map(|(id, _)| id).collect();
        spared.sort_unstable();
        Ok(Edited { level, spared })
    }

    fn is_written(&self, kind: Option<Kind>, field: &Field) -> bool {
        !OPTIONAL.contains(field) || self.written.contains(&(kind, field.clone()))
    }

    fn is_left_out(&self, id: Id, node: &Object) -> bool {
        let lacks_its_point = [field::LIGHT, field::CAMERA]
            .iter()
            .any(|field| node.has(field) && !self.is_written(Some(Kind::Node), field));
        let lacks_its_scene =
            matches!(self.base.home(id), Home::In(scene) if self.file.object(scene).is_none());
        lacks_its_point || lacks_its_scene || node.has(&field::VISIBLE) && !node.flag(&field::VISIBLE)
    }

    /// `old` with the real changes of `new`, which are not in the `known` fields.
    fn edit(&mut self, old: &Object, new: &Object, known: &[Field]) -> Result<Object> {
        let mut new = new.clone();
        let mut settled: Vec<Field> = carried::FIELDS.iter().chain(known).cloned().collect();
        match old.kind() {
            Some(Kind::Node) => {
                settled.extend(same_placement(old, &new));
                // Extras that are not a map have no room for these.
                if new.get(&field::GLTF).is_some_and(|carried| carried.get("extras").is_some()) {
                    settled.extend([field::COMPONENTS, field::EDITOR_ONLY]);
                }
            }
            Some(Kind::Mesh) if !known.contains(&field::GEOMETRY) => {
                settled.extend(self.same_slots(old, &mut new)?)
            }
            // The materials belong to the slots, which are kept.
            Some(Kind::Mesh) if slots(old).len() != slots(&new).len() => settled.push(field::MATERIALS),
            Some(Kind::Material) if same_numbers(&glow(old), &glow(&new)) => {
                settled.extend([field::EMISSIVE, field::EMISSIVE_STRENGTH])
            }
            _ => {}
        }
        if self.by_blender {
            let habits = blender::Habits { base: self.base, file: self.file, blobs: self.surfaces.blobs };
            new = habits.undone(old, &new)?;
        }
        let (mut unset, mut set) = (Vec::new(), Vec::new());
        for (field, before, after) in Delta::between(Id::LEVEL, old, &new).iter().flat_map(Delta::changes) {
            let is_left_out =
                !is_expressed(&field) || after.is_none() && !self.is_written(old.kind(), &field.whole());
            if !settled.contains(&field.whole()) && !is_left_out && !self.is_same(&field, &before, &after)? {
                unset.extend(before.map(|value| (field.clone(), value)));
                set.extend(after.map(|value| (field, value)));
            }
        }
        let edited = old.patched(&unset.into_iter().collect(), &set.into_iter().collect());
        if old.has(&field::GLTF) || new.has(&field::GLTF) {
            let (extensions, by_blender) = (self.extensions.clone(), self.by_blender);
            let mut failure = None;
            let same_target = |old: &Value, new: &Value| {
                self.same_target(old, new).unwrap_or_else(|error| failure.replace(error).is_some())
            };
            let carried = carried::edited(old, &new, &extensions, by_blender, same_target);
            return failure.map_or_else(|| Ok(edited.without(&carried::FIELDS).overlaid(&carried)), Err);
        }
        Ok(edited)
    }

    fn is_same(&mut self, field: &Field, old: &Option<Value>, new: &Option<Value>) -> Result<bool> {
        if [field::EXTRAS, field::COMPONENTS].contains(&field.whole()) {
            return Ok(false);
        }
        let [old, new] = [old, new].map(|value| Value::from(value.clone().or_else(|| field.default_value())));
        Ok(match (&old, &new) {
            (_, Value::Text(new)) if *field == field::NAME && new.is_empty() => true,
            (Value::Id(_), Value::Id(_)) if *field != field::PARENT => self.same_target(&old, &new)?,
            _ if TEXTURE_SLOTS.iter().any(|slot| slot.uv == *field) => {
                same_numbers(&whole_uv(&old), &whole_uv(&new))
            }
            _ if *field == field::WEIGHTS => {
                same_numbers(&old, &new)
                    || [old, new].iter().all(|list| {
                        list.as_list().unwrap_or_default().iter().all(|it| it.as_f32() == Some(0.0))
                    })
            }
            _ => same_numbers(&old, &new),
        })
    }

    /// An exporter may split an asset into equal ones, or join equal ones into one.
    fn same_target(&mut self, old: &Value, new: &Value) -> Result<bool> {
        let Some((old_id, new_id)) = old.as_id().zip(new.as_id()).filter(|(old, new)| old != new) else {
            return Ok(old == new);
        };
        let (Some(old), Some(new)) = (self.base.object(old_id), self.file.object(new_id)) else {
            return Ok(false);
        };
        let both_kept = self.file.object(old_id).is_some() && self.base.object(new_id).is_some();
        if old.kind() != new.kind()
            || !old.kind().is_some_and(Kind::is_asset)
            || both_kept && old.kind() != Some(Kind::Texture)
        {
            return Ok(false);
        }
        if !self.stand_ins.contains_key(&(old_id, new_id)) {
            // The entry also ends a cycle of links.
            self.stand_ins.insert((old_id, new_id), false);
            let is_same = self.edit(old, new, self.by_blender.then_some(field::NAME).as_slice())? == *old;
            self.stand_ins.insert((old_id, new_id), is_same);
        }
        Ok(self.stand_ins[&(old_id, new_id)])
    }

    /// Gives unchanged slots of `new` their old blobs. Blender also joins the slots of one material.
    fn same_slots(&mut self, old: &Object, new: &mut Object) -> Result<Vec<Field>> {
        let (old_slots, mut new_slots) = (slots(old), slots(new));
        for (old, new) in old_slots.iter().zip(&mut new_slots) {
            if self.surfaces.same(&[*old], &[*new])? {
                *new = *old;
            }
        }
        if old_slots != new_slots {
            let [mut old_groups, new_groups] = [old, new].map(|mesh| {
                let (mut groups, materials) =
                    (BTreeMap::<Option<Id>, Vec<_>>::new(), mesh.value(&field::MATERIALS));
                for (slot, hash) in slots(mesh).into_iter().enumerate() {
                    groups
                        .entry(materials.get(&slot.to_string()).and_then(Value::as_id))
                        .or_default()
                        .push(hash);
                }
                groups
            });
            let mut is_same = true;
            for (material, group) in new_groups {
                is_same = is_same
                    && self.surfaces.same(&old_groups.remove(&material).unwrap_or_default(), &group)?;
            }
            if is_same && self.surfaces.same(&old_groups.into_values().flatten().collect::<Vec<_>>(), &[])? {
                return Ok(vec![field::GEOMETRY, field::MATERIALS]);
            }
        }
        *new = new.with(field::GEOMETRY, Value::list(new_slots));
        Ok(Vec::new())
    }
}

/// What a material gives off. Editors share it out between colour and strength as they like.
fn glow(material: &Object) -> Value {
    let strength = material.value(&field::EMISSIVE_STRENGTH).as_f32().unwrap_or(1.0);
    material
        .value(&field::EMISSIVE)
        .as_floats::<3>()
        .map(|color| color.map(|channel| channel * strength))
        .into()
}

/// The parts of a node's transform that have not changed.
fn same_placement(old: &Object, new: &Object) -> Vec<Field> {
    let [old, new] = [old, new].map(Transform::of);
    let is_same_pose = |other: Transform| same_pose(&old.matrix(), &other.matrix());
    let same = [
        (field::TRANSLATION, same_position(&old.matrix(), &new.matrix())),
        (field::ROTATION, is_same_pose(new) || is_same_pose(Transform { rotation: new.rotation, ..old })),
        (field::SCALE, is_same_pose(new) || is_same_pose(Transform { scale: new.scale, ..old })),
    ];
    same.into_iter().filter_map(|(field, is_same)| is_same.then_some(field)).collect()
}

fn whole_uv(uv: &Value) -> Value {
    let defaults = [
        ("set", Value::Int(0)),
        ("offset", [0.0, 0.0].into()),
        ("rotation", 0.0.into()),
        ("scale", [1.0, 1.0].into()),
    ];
    Value::map(defaults.map(|(member, default)| (member, uv.get(member).cloned().unwrap_or(default))))
}
