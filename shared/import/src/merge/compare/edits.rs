//! Tells what a file's author changed from what its exporter did.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use setdress_blob::image::stands_in_for;
use setdress_model::{BlobHash, Delta, Field, Home, Id, Kind, Level, Object, Transform, Value, field};

use crate::merge::kinds::{standalone_assets, used_assets};
use crate::meshes::MeshComparer;
use crate::tolerance::{same_numbers, same_pose, same_position, without_implied_components};
use crate::{Merge, Placement, Quirks, Result, RoundTrip, Versions};

pub struct EditFinder<'a, 'b> {
    versions: Versions<'a>,
    round_trip: &'a dyn RoundTrip,
    can_hold: fn(&Field) -> bool,
    /// Whether the file becomes a prefab.
    is_piece: bool,
    quirks: Quirks,
    meshes: &'a mut MeshComparer<'b>,
    /// The [`OPTIONAL`] fields that the exporter is seen to write. It may have left out the others.
    written: HashSet<(Option<Kind>, Field)>,
    /// Whether an asset of the base is equal to another of the file.
    equal_assets: HashMap<(Id, Id), bool>,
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

impl<'a, 'b> EditFinder<'a, 'b> {
    pub fn new(
        versions: Versions<'a>,
        Merge { file: imported, format, placement, .. }: &Merge,
        ids: &HashMap<Id, Id>,
        round_trip: &'a dyn RoundTrip,
        meshes: &'a mut MeshComparer<'b>,
    ) -> Result<Self> {
        let (mut quirks, mut written) = (round_trip.quirks(versions)?, HashSet::default());
        for (id, fields) in &imported.unknown {
            quirks.unchanged.entry(*ids.get(id).unwrap_or(id)).or_default().extend_from_slice(fields);
        }
        let is_authors = |key: &str| !quirks.own_extras.contains(&key);
        for (_, object) in versions.file.all() {
            for field in OPTIONAL.iter().filter(|field| object.has(field)) {
                if *field != field::EXTRAS || object.entries(field).iter().any(|(key, _)| is_authors(key)) {
                    written.insert((object.kind(), field.clone()));
                }
            }
        }
        // Where stamps have survived, so have all custom properties.
        let stamped = imported.stamps.keys().map(|id| imported.level.kind(*id));
        for kind in stamped.chain(imported.base.map(|_| None)) {
            written.extend([(kind, field::EXTRAS), (kind, field::EDITOR_ONLY), (kind, field::COMPONENTS)]);
        }
        Ok(Self {
            versions,
            round_trip,
            can_hold: format.can_hold,
            is_piece: matches!(placement, Placement::Prefab(_)),
            quirks,
            meshes,
            written,
            equal_assets: HashMap::default(),
        })
    }

    /// The base with the author's changes, and the nodes that stay in it although the file lacks them.
    pub fn edited(mut self, prune: bool) -> Result<(Level, Vec<Id>)> {
        let mut level = self.versions.base.clone();
        level.apply(&self.additions_and_updates()?);
        let (deleted, spared) = self.deletions(prune);
        remove(&mut level, deleted);

        // Assets go with their last user, and one that only equals an old asset is not added.
        let Versions { base, file, .. } = self.versions;
        let is_used = |level: &Level, id| level.users(id).next().is_some();
        let may_go = |id: Id| match (base.object(id), file.object(id)) {
            (Some(_), Some(_)) => false,
            (Some(_), None) => prune || is_used(base, id),
            (None, _) => is_used(file, id),
        };
        for kind in used_assets() {
            let unused = level.ids_of_kind(kind).filter(|id| may_go(*id) && !is_used(&level, *id)).collect();
            remove(&mut level, unused);
        }
        Ok((level, spared))
    }

    fn additions_and_updates(&mut self) -> Result<Vec<Delta>> {
        let (Versions { base, file, .. }, nothing) = (self.versions, Object::default());
        let mut deltas = Vec::new();
        for (id, new) in file.all() {
            let old = match base.object(id) {
                None if id == Id::LEVEL && !base.is_empty() => Some(&nothing),
                old => old,
            };
            let is_empty_scene = || new.kind() == Some(Kind::Scene) && file.children(Some(id)).is_empty();
            match old {
                Some(old) if old == new => {}
                Some(old) => {
                    let unchanged = self.quirks.unchanged.remove(&id).unwrap_or_default();
                    deltas.extend(Delta::between(id, old, &self.edit(old, new, &unchanged)?));
                }
                None if self.quirks.adds_empty_scenes && is_empty_scene() => {}
                None => deltas.push(Delta::creating(id, new.clone())),
            }
        }
        Ok(deltas)
    }

    /// What the author deleted, and the nodes that the exporter seems to have left out.
    fn deletions(&self, prune: bool) -> (BTreeSet<Id>, Vec<Id>) {
        let Versions { base, file, .. } = self.versions;
        let is_missing = |id: &Id| file.object(*id).is_none();
        let missing = |kind| base.ids_of_kind(kind).filter(is_missing);
        let (mut spared, mut pending): (Vec<_>, Vec<_>) =
            missing(Kind::Node).partition(|id| !prune && self.is_left_out(*id));
        // A file that lacks most of the nodes is an export of a selection. A piece with as many others was remade.
        let [before, after] = [base, file].map(|level| level.ids_of_kind(Kind::Node).count());
        let is_remade = self.is_piece && after >= before;
        let is_selection = !prune && !is_remade && pending.len() * 2 > before;
        if is_selection {
            spared.append(&mut pending);
        }
        for kind in standalone_assets() {
            let is_dropped = kind == Kind::Animation && self.quirks.drops_animations;
            if prune || file.ids_of_kind(kind).next().is_some() && !is_selection && !is_dropped {
                pending.extend(missing(kind));
            }
        }
        if prune {
            pending.extend(missing(Kind::Scene));
        }
        // What was spared goes after all if something above it is deleted.
        let mut deleted = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if deleted.insert(id) {
                pending.extend(base.live_children(Some(id)).filter(is_missing));
            }
        }
        spared.retain(|id| !deleted.contains(id));
        spared.sort_unstable();
        (deleted, spared)
    }

    fn is_written(&self, kind: Option<Kind>, field: &Field) -> bool {
        !OPTIONAL.contains(field) || self.written.contains(&(kind, field.clone()))
    }

    fn is_left_out(&self, id: Id) -> bool {
        let Versions { base, file, .. } = self.versions;
        let Some(node) = base.object(id) else { return false };
        let is_unwritten = |field: &Field| node.has(field) && !self.is_written(Some(Kind::Node), field);
        let lacks_its_scene = matches!(base.home(id), Home::In(scene) if file.object(scene).is_none());
        let is_hidden = node.has(&field::VISIBLE) && !node.flag(&field::VISIBLE);
        is_unwritten(&field::LIGHT) || is_unwritten(&field::CAMERA) || lacks_its_scene || is_hidden
    }

    /// `old` with the real changes of `new`, which are not in the `unchanged` fields.
    fn edit(&mut self, old: &Object, new: &Object, unchanged: &[Field]) -> Result<Object> {
        let (round_trip, mut new) = (self.round_trip, without_implied_components(old, new));
        let carried = round_trip.carried_fields();
        let mut ignored = [carried, unchanged].concat();
        match old.kind() {
            Some(Kind::Node) => ignored.extend(same_placement(old, &new)),
            Some(Kind::Mesh) if !unchanged.contains(&field::GEOMETRY) => {
                ignored.extend(self.same_slots(old, &mut new)?)
            }
            // The materials belong to the slots, which are kept.
            Some(Kind::Mesh) if old.geometry_slots().len() != new.geometry_slots().len() => {
                ignored.push(field::MATERIALS)
            }
            Some(Kind::Material) if same_numbers(&emitted_color(old), &emitted_color(&new)) => {
                ignored.extend([field::EMISSIVE, field::EMISSIVE_STRENGTH])
            }
            _ => {}
        }
        let new = round_trip.undo_quirks(self.versions, old, new)?;
        let (mut unset, mut set) = (Vec::new(), Vec::new());
        for (field, before, after) in Delta::between(Id::LEVEL, old, &new).iter().flat_map(Delta::changes) {
            let is_left_out =
                !(self.can_hold)(&field) || after.is_none() && !self.is_written(old.kind(), &field.whole());
            if !ignored.contains(&field.whole()) && !is_left_out && !self.is_same(&field, &before, &after)? {
                unset.extend(before.map(|value| (field.clone(), value)));
                set.extend(after.map(|value| (field, value)));
            }
        }
        let edited = old.patched(&unset.into_iter().collect(), &set.into_iter().collect());
        if !carried.iter().any(|field| old.has(field) || new.has(field)) {
            return Ok(edited);
        }
        let merged = round_trip
            .merge_carried(self.versions.base, old, &new, &mut |old, new| self.same_target(old, new))?;
        Ok(edited.without(carried).overlaid(&merged))
    }

    fn is_same(&mut self, field: &Field, old: &Option<Value>, new: &Option<Value>) -> Result<bool> {
        if [field::EXTRAS, field::COMPONENTS].contains(&field.whole()) {
            return Ok(false);
        }
        let [old, new] = [old, new].map(|value| Value::from(value.clone().or_else(|| field.default_value())));
        Ok(match (&old, &new) {
            (_, Value::Text(new)) if *field == field::NAME && new.is_empty() => true,
            (Value::Id(_), Value::Id(_)) if *field != field::PARENT => self.same_target(&old, &new)?,
            _ if *field == field::IMAGE => old == new || self.is_export_of(&old, &new),
            _ if is_uv(field) => same_numbers(&uv_with_defaults(&old), &uv_with_defaults(&new)),
            _ if *field == field::WEIGHTS && are_zeros(&old) && are_zeros(&new) => true,
            _ => same_numbers(&old, &new),
        })
    }

    /// Whether `new` is the PNG that an export makes of the EXR or HDR image `old`, which it must not replace.
    fn is_export_of(&self, old: &Value, new: &Value) -> bool {
        let new = new.as_blob().and_then(|hash| self.versions.blobs.blob(hash).ok());
        new.zip(old.as_blob()).is_some_and(|(new, old)| stands_in_for(&new, old))
    }

    /// An exporter may split an asset into equal ones, or join equal ones into one.
    fn same_target(&mut self, old: &Value, new: &Value) -> Result<bool> {
        let Some((old_id, new_id)) = old.as_id().zip(new.as_id()).filter(|(old, new)| old != new) else {
            return Ok(old == new);
        };
        let Versions { base, file, .. } = self.versions;
        let (Some(old), Some(new)) = (base.object(old_id), file.object(new_id)) else { return Ok(false) };
        let both_kept = file.object(old_id).is_some() && base.object(new_id).is_some();
        if old.kind() != new.kind()
            || !old.kind().is_some_and(Kind::is_asset)
            || both_kept && old.kind() != Some(Kind::Texture)
        {
            return Ok(false);
        }
        if let Some(is_same) = self.equal_assets.get(&(old_id, new_id)) {
            return Ok(*is_same);
        }
        // The entry also ends a cycle of links.
        self.equal_assets.insert((old_id, new_id), false);
        let unchanged = if self.quirks.renames_split_assets { vec![field::NAME] } else { Vec::new() };
        let is_same = self.edit(old, new, &unchanged)? == *old;
        self.equal_assets.insert((old_id, new_id), is_same);
        Ok(is_same)
    }

    /// Gives unchanged slots of `new` their old blobs. Blender also joins the slots of one material.
    fn same_slots(&mut self, old: &Object, new: &mut Object) -> Result<Vec<Field>> {
        let (old_slots, mut new_slots) = (old.geometry_slots(), new.geometry_slots());
        for (old, new) in old_slots.iter().zip(&mut new_slots) {
            if self.meshes.same(&[*old], &[*new])? {
                *new = *old;
            }
        }
        if old_slots != new_slots {
            let mut old_groups = slots_by_material(old);
            let mut is_same = true;
            for (material, group) in slots_by_material(new) {
                is_same =
                    is_same && self.meshes.same(&old_groups.remove(&material).unwrap_or_default(), &group)?;
            }
            if is_same && self.meshes.same(&old_groups.into_values().flatten().collect::<Vec<_>>(), &[])? {
                return Ok(vec![field::GEOMETRY, field::MATERIALS]);
            }
        }
        *new = new.with(field::GEOMETRY, Value::list(new_slots));
        Ok(Vec::new())
    }
}

fn remove(level: &mut Level, ids: BTreeSet<Id>) {
    let removal = |id| Delta::between(id, level.object(id)?, &Object::default());
    let removals: Vec<_> = ids.into_iter().filter_map(removal).collect();
    level.apply(&removals);
}

fn slots_by_material(mesh: &Object) -> BTreeMap<Option<Id>, Vec<BlobHash>> {
    let (mut groups, materials) = (BTreeMap::<_, Vec<_>>::new(), mesh.value(&field::MATERIALS));
    for (slot, hash) in mesh.geometry_slots().into_iter().enumerate() {
        groups.entry(materials.get(&slot.to_string()).and_then(Value::as_id)).or_default().push(hash);
    }
    groups
}

/// What a material gives off. Editors share it out between colour and strength as they like.
fn emitted_color(material: &Object) -> Value {
    let strength = material.value(&field::EMISSIVE_STRENGTH).as_f32().unwrap_or(1.0);
    let color = material.value(&field::EMISSIVE).as_floats::<3>();
    color.map(|color| color.map(|channel| channel * strength)).into()
}

fn are_zeros(list: &Value) -> bool {
    list.as_list().unwrap_or_default().iter().all(|item| item.as_f32() == Some(0.0))
}

fn is_uv(field: &Field) -> bool {
    field.spec().map(|spec| &spec.ty) == field::BASE_COLOR_UV.spec().map(|spec| &spec.ty)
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

fn uv_with_defaults(uv: &Value) -> Value {
    let defaults = [
        ("set", Value::Int(0)),
        ("offset", [0.0, 0.0].into()),
        ("rotation", 0.0.into()),
        ("scale", [1.0, 1.0].into()),
    ];
    Value::map(defaults.map(|(member, default)| (member, uv.get(member).cloned().unwrap_or(default))))
}
