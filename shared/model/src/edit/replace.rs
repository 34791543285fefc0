//! Using one asset in place of another.
//!
//! Everywhere, that is rewriting each reference to it. In a selection, what a node has from a prefab, a mesh or a
//! material is shared with others outside it, so the node overrides that instead.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{
    Command,
    planner::{Planned, Planner},
};
use crate::{Address, Field, Id, Kind, Level, Object, Value, field};

struct Replacement {
    old: Id,
    new: Id,
    /// One is a mesh and the other a prefab.
    changes_kind: bool,
    /// What the new asset is made of. That keeps the old one, as a variant must keep its base.
    spared: HashSet<Id>,
}

impl Replacement {
    /// The fields of `object` that name the old asset, with their new values.
    fn changes(&self, object: &Object) -> Vec<(Field, Value)> {
        // An animation's links say what it moves, which is no use of that.
        let is_use = |field: &Field| match field.whole() {
            field::GLTF_LINKS => object.kind() != Some(Kind::Animation),
            _ => field.spec().is_some_and(|spec| !spec.weak),
        };
        if !object.references().any(|id| id == self.old) {
            return Vec::new();
        }
        let uses = object.fields().filter(|(field, value)| is_use(field) && value.ids().contains(&self.old));
        uses.map(|(field, value)| (field, value.map_ids(|id| if id == self.old { self.new } else { id })))
            .collect()
    }
}

impl Planner<'_> {
    pub(super) fn replace(&mut self, ids: &[Id], command: &Command) -> Planned {
        let replacement = self.replacement(command)?;
        let (mut users, mut selection) = (BTreeSet::new(), BTreeSet::new());
        if ids.contains(&Id::LEVEL) {
            let level = &*self.level;
            let (linked, own): (Vec<_>, Vec<_>) =
                level.dependants(replacement.old).partition(|user| level.linked_asset(*user).is_some());
            users.extend(own.into_iter().filter_map(|user| level.address_of(user)));
            // A linked asset is its library's to change, so what shows it overrides it.
            if !linked.is_empty() {
                selection = showing_linked_assets(level);
            }
        } else {
            selection = self.selection(ids, &command.part)?;
            self.check_terrains(&replacement, ids, &selection)?;
        }
        for address in users.union(&selection).filter(|it| !replacement.spared.contains(&it.object)) {
            if !selection.contains(address) {
                let changes = replacement.changes(&self.level.own_fields(address.id()));
                self.write_replaced(&replacement, address, changes)?;
            } else if let Some(shown) = self.level.resolve(address) {
                let mut changes = replacement.changes(&shown.object);
                changes.extend(self.slot_overrides(&replacement, &shown.object));
                self.write_replaced(&replacement, address, changes)?;
            }
        }
        Ok(())
    }

    fn replacement(&self, command: &Command) -> Result<Replacement, String> {
        let (old, new) =
            (command.asset.ok_or("asset: it is missing")?, command.with.ok_or("with: it is missing")?);
        let old_kind = self.kind(old).map_err(|why| format!("asset: {why}"))?;
        let new_kind = self.kind(new).map_err(|why| format!("with: {why}"))?;
        let is_model = |kind| matches!(kind, Kind::Mesh | Kind::Prefab);
        let [old_name, new_name] = [old, new].map(|id| self.level.title(id));
        if !is_model(old_kind) && !matches!(old_kind, Kind::Material | Kind::Texture) {
            Err(format!("asset: {old_name} is a {old_kind}, and not a prefab, mesh, material or texture"))
        } else if old_kind != new_kind && !(is_model(old_kind) && is_model(new_kind)) {
            Err(format!("with: the {new_kind} {new_name} cannot stand in for the {old_kind} {old_name}"))
        } else if old == new {
            Err(format!("with: {new_name} is the asset that is to be replaced"))
        } else if !self.level.is_live(new) {
            Err(format!("with: {new_name} is deleted"))
        } else {
            let spared = made_of(self.level, new, old);
            Ok(Replacement { old, new, changes_kind: old_kind != new_kind, spared })
        }
    }

    /// The objects or their part, and all below: children, parts of instances, and what belongs to their terrains.
    fn selection(&self, ids: &[Id], part: &[Id]) -> Result<BTreeSet<Address>, String> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::new());
        for &id in ids {
            let address = self.address(id, part)?;
            let Some(node) = address.part.last() else {
                pending.push(id);
                continue;
            };
            let (depth, below) = (address.part.len() - 1, self.level.descendants(*node));
            let below: HashSet<Id> = below.into_iter().chain([*node]).collect();
            found.extend(self.level.parts(address.object).into_iter().filter(|it| {
                it.part.starts_with(&address.part[..depth])
                    && it.part.get(depth).is_some_and(|it| below.contains(it))
            }));
        }
        while let Some(id) = pending.pop() {
            if found.insert(id.into()) {
                found.extend(self.level.parts(id));
                pending.extend(self.level.live_children(Some(id)));
                pending.extend(self.level.get(id).and_then(|node| node.id(&field::TERRAIN)));
            }
        }
        Ok(found)
    }

    /// Refuses to change a selected node's terrain that another node shows too.
    fn check_terrains(
        &self,
        replacement: &Replacement,
        ids: &[Id],
        selection: &BTreeSet<Address>,
    ) -> Planned {
        for terrain in selection.iter().map(|it| it.object).filter(|it| !ids.contains(it)) {
            let is_changed = |id| !replacement.changes(&self.level.own_fields(id)).is_empty();
            if let Some(other) = self.level.placers(terrain).find(|node| !selection.contains(&(*node).into()))
                && self.level.descendants(terrain).into_iter().any(is_changed)
            {
                let [terrain, other] = [terrain, other].map(|id| self.level.title(id));
                return Err(format!(
                    "id: the terrain {terrain} is shared with {other}; select that too, or unshare it"
                ));
            }
        }
        Ok(())
    }

    /// What a node must override where its mesh has the old material, or its material the old texture.
    fn slot_overrides(&self, replacement: &Replacement, node: &Object) -> Vec<(Field, Value)> {
        let slots = match node.id(&field::MESH).and_then(|mesh| self.level.get(mesh)) {
            _ if node.has(&field::SHAPE) => 1,
            Some(mesh) => mesh.geometry_slots().len(),
            None => 0,
        };
        let mut overrides = Vec::new();
        for slot in 0..slots {
            let (Some(material), parameters) = self.level.slot_material(node, slot) else { continue };
            if material == replacement.old && node.id(&field::MATERIALS.entry(slot)) != Some(material) {
                overrides.push((field::MATERIALS.entry(slot), replacement.new.into()));
            }
            let Some(material) = self.level.resolve(&material.into()) else { continue };
            for (field, value) in replacement.changes(&material.object) {
                let parameter = field::PARAMETERS.entry(slot).entry(&field);
                if !parameters.has(&field) && parameter.fit(&value).is_ok() {
                    overrides.push((parameter, value));
                }
            }
        }
        overrides
    }

    fn write_replaced(
        &mut self,
        replacement: &Replacement,
        address: &Address,
        changes: Vec<(Field, Value)>,
    ) -> Planned {
        let (id, is_part) = (address.id(), !address.part.is_empty());
        for (field, value) in changes {
            let target = match field.whole() {
                _ if !replacement.changes_kind => field.clone(),
                field::SOURCES | field::EXCEPTIONS => field.clone(),
                field::MESH if self.level.own(id, &field::PREFAB).is_none() => field::PREFAB,
                field::PREFAB if self.level.own(id, &field::MESH).is_none() => field::MESH,
                _ => {
                    let (user, new) = (self.title_at(address), self.level.title(replacement.new));
                    let kind = self.kind(replacement.new)?;
                    return Err(format!("with: the {kind} {new} cannot be the {field} of {user}"));
                }
            };
            if is_part && [&field, &target].contains(&&field::PREFAB) {
                let (part, instance) = (self.title_at(address), self.level.title(address.object));
                return Err(format!(
                    "id: {part} is a part of {instance}, and an instance cannot override which prefabs it holds; \
                     replace it in the prefab, or unpack the instance"
                ));
            }
            if is_part {
                self.make_override(address)?;
            }
            if target != field {
                self.write(id, field, None::<Id>);
            }
            self.write(id, target, value);
        }
        Ok(())
    }

    fn title_at(&self, address: &Address) -> String {
        self.level.title(address.part.last().copied().unwrap_or(address.object))
    }
}

/// The level's own nodes that draw a linked mesh or material, and their parts that come from linked prefabs.
fn showing_linked_assets(level: &Level) -> BTreeSet<Address> {
    let (mut found, is_linked) = (BTreeSet::new(), |id: Id| level.linked_asset(id).is_some());
    for (id, node) in level.of_kind(Kind::Node).into_iter().filter(|(id, _)| !is_linked(*id)) {
        found.extend(level.parts(id).into_iter().filter(|it| is_linked(it.part[0])));
        let of_mesh = node.id(&field::MESH).into_iter().flat_map(|mesh| level.own_fields(mesh).uses());
        if node.uses().chain(of_mesh).any(|(_, used)| is_linked(used)) {
            found.insert(id.into());
        }
    }
    found
}

/// A material and its bases, or a prefab with its nodes and the prefabs nested in it, as far as `old`.
fn made_of(level: &Level, asset: Id, old: Id) -> HashSet<Id> {
    let (mut found, mut pending) = (HashSet::default(), vec![asset]);
    while let Some(id) = pending.pop() {
        if let Some(object) = level.get(id).filter(|_| id != old && found.insert(id)) {
            let is_same_kind = |used: &Id| level.kind(*used) == level.kind(asset);
            pending.extend(object.uses().map(|(_, used)| used).filter(is_same_kind));
            pending.extend(level.live_children(Some(id)));
        }
    }
    found
}
