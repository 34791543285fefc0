//! Operations on prefabs and inheritance, as adds and updates.

use foldhash::{HashMap, HashSet};

use super::{
    Command,
    planner::{Planned, Planner},
};
use crate::merge::{PLACEMENT, TRANSFORM};
use crate::{Id, Kind, Object, PROVENANCE, field, level::OVERRIDE_IDENTITY, order};

impl Planner<'_> {
    /// Moves each node into a new prefab, and leaves an instance where it stood.
    pub(super) fn make_prefab(&mut self, ids: &[Id], command: &Command) -> Planned {
        self.nodes(ids)?;
        for id in self.topmost(ids) {
            let (node, prefab, instance) = (self.live(id)?, self.new_id(), self.new_id());
            let keeps_transform = self.is_placed_from_outside(id);
            let moved = PLACEMENT.into_iter().filter(|field| !keeps_transform || !TRANSFORM.contains(field));
            let copied =
                moved.clone().chain([field::NAME]).filter_map(|it| Some((it.clone(), node.get(&it)?)));
            self.create(prefab, &Object::new(Kind::Prefab, [(field::NAME, node.name().into())])?)?;
            self.create(instance, &Object::new(Kind::Node, copied.chain([(field::PREFAB, prefab.into())]))?)?;
            moved.for_each(|field| self.write(id, field, None::<Id>));
            self.write(id, field::PARENT, prefab);
            self.plan.created.extend([prefab, instance]);
            self.set(&prefab.into(), command)?;
            let has_outward_references = self.move_outward_references(id, instance)?;
            self.readdress_overrides(id, instance)?;
            if has_outward_references {
                self.preview();
            }
            self.refer_to_parts(id, instance)?;
        }
        Ok(())
    }

    /// Whether an animation, the level's behaviour graph or a level of detail has transforms for the node in its
    /// parent's space. An instance that took over the node's transform would add its own to those.
    fn is_placed_from_outside(&self, node: Id) -> bool {
        let has_lods = |id: Id| {
            let links = self.level.own_fields(id).entries(&field::GLTF_LINKS);
            links.iter().any(|(pointer, _)| pointer.starts_with("/extensions/MSFT_lod/"))
        };
        let places =
            |user| user == Id::LEVEL || self.level.kind(user) == Some(Kind::Animation) || has_lods(user);
        has_lods(node) || self.level.users(node).any(places)
    }

    /// A node, all below it and their overrides, in order of id.
    fn with_all_inside(&self, root: Id) -> Vec<Id> {
        let mut inside: Vec<Id> = [root].into_iter().chain(self.level.descendants(root)).collect();
        let overrides: Vec<Id> =
            inside.iter().flat_map(|id| self.level.users_by(*id, field::INSTANCE)).collect();
        inside.extend(overrides);
        inside.sort_unstable();
        inside
    }

    /// The new prefab cannot name the other nodes of one that `root` was in, but an override of `instance` can.
    /// Says whether there were any such references.
    fn move_outward_references(&mut self, root: Id, instance: Id) -> Result<bool, String> {
        let (inside, first) = (self.with_all_inside(root), self.plan.writes.len());
        for &user in &inside {
            let (object, address) = (self.level.own_fields(user), self.level.address_of(user));
            for (field, target) in object.uses() {
                let node = self.level.address_of(target).map(|it| it.object);
                let is_in_outer_prefab = node.is_some_and(|node| {
                    self.level.kind(node) == Some(Kind::Node)
                        && self.level.prefab_around(Some(node)).is_some()
                        && inside.binary_search(&node).is_err()
                });
                if let Some(part) =
                    address.as_ref().filter(|_| is_in_outer_prefab).map(|it| it.inside(instance))
                {
                    self.make_override(&part)?;
                    self.write(part.id(), field.clone(), object.value(&field));
                    self.write(user, field, None::<Id>);
                }
            }
        }
        Ok(self.plan.writes.len() > first)
    }

    /// What used a node, or anything below it, from outside now uses its part of the new `instance`.
    fn refer_to_parts(&mut self, root: Id, instance: Id) -> Planned {
        let inside = self.with_all_inside(root);
        let is_outside = |user: &Id| inside.binary_search(user).is_err();
        let mut parts = HashMap::default();
        for &id in &inside {
            if let Some(address) = self.level.address_of(id)
                && self.level.dependants(id).any(|user| is_outside(&user))
            {
                let part = address.inside(instance);
                self.make_override(&part)?;
                parts.insert(id, part.id());
            }
        }
        self.repoint(&parts, is_outside);
        Ok(())
    }

    /// If `root` was in a prefab, that prefab's instances now reach it through `instance`. So must their overrides.
    fn readdress_overrides(&mut self, root: Id, instance: Id) -> Planned {
        let mut moved = Vec::new();
        for node in [root].into_iter().chain(self.level.descendants(root)) {
            for id in self.level.users(node).filter(|it| self.level.is_in_effect(*it)) {
                let Some(mut address) = self.level.address_of(id).filter(|it| it.object != instance) else {
                    continue;
                };
                let Some(at) = address.part.iter().position(|it| *it == node) else { continue };
                address.part.insert(at, instance);
                moved.push((id, address));
            }
        }
        moved.sort_unstable();
        let successors: HashMap<Id, Id> = moved.iter().map(|(id, address)| (*id, address.id())).collect();
        for (id, address) in &moved {
            let overridden = self.level.own_fields(*id).without(&OVERRIDE_IDENTITY);
            self.make_override(address)?;
            for (field, value) in overridden.map_ids(|it| successors.get(&it).copied().unwrap_or(it)).fields()
            {
                let mut target = address.clone();
                // The instance has taken the root's place.
                if PLACEMENT.contains(&field) && target.part.pop_if(|it| *it == root).is_some() {
                    self.make_override(&target)?;
                }
                self.write(*id, field.clone(), None::<Id>);
                self.write(target.id(), field, value);
            }
        }
        self.repoint(&successors, |user| !successors.contains_key(user));
        Ok(())
    }

    /// Has each chosen user of these objects use its successor.
    fn repoint(&mut self, successors: &HashMap<Id, Id>, is_chosen: impl Fn(&Id) -> bool) {
        let users: HashSet<Id> = successors.keys().flat_map(|id| self.level.dependants(*id)).collect();
        let mut users: Vec<Id> = users.into_iter().filter(is_chosen).collect();
        users.sort_unstable();
        for &user in &users {
            let object = self.level.own_fields(user);
            for (field, _) in object.uses().filter(|(_, target)| successors.contains_key(target)) {
                let value = object.value(&field).map_ids(|id| successors.get(&id).copied().unwrap_or(id));
                self.write(user, field, value);
            }
        }
        // The next node of the command may be named in the same field.
        if !users.is_empty() {
            self.preview();
        }
    }

    /// A material's variant inherits from it. A prefab's holds one instance of it, to override.
    pub(super) fn make_variant(&mut self, id: Id, command: &Command) -> Planned {
        let (source, variant) = (self.live(id)?, self.new_id());
        let name = (field::NAME, format!("{} variant", self.level.title(id)).into());
        self.plan.created.push(variant);
        match source.kind() {
            Some(Kind::Material) => {
                self.create(variant, &Object::new(Kind::Material, [name, (field::BASE, id.into())])?)?
            }
            Some(Kind::Prefab) => {
                let instance = self.new_id();
                let fields = [
                    (field::NAME, source.name().into()),
                    (field::PARENT, variant.into()),
                    (field::ORDER, order::nth(0).into()),
                    (field::PREFAB, id.into()),
                ];
                self.create(variant, &Object::new(Kind::Prefab, [name])?)?;
                self.create(instance, &Object::new(Kind::Node, fields)?)?;
                self.plan.created.push(instance);
            }
            _ => return Err(format!("id: {} is neither a material nor a prefab", self.level.title(id))),
        }
        if let Some(folder) = source.get(&field::FOLDER) {
            self.write(variant, field::FOLDER, folder);
        }
        self.set(&variant.into(), command)
    }

    /// Unsets all that a part, an instance, a node's materials or a derived material overrides.
    pub(super) fn revert(&mut self, id: Id, part: &[Id]) -> Planned {
        let address = self.address(id, part)?;
        let own = self.level.own_fields(address.id());
        let overridden: Vec<(Id, Object)> = match own.kind() {
            _ if !address.part.is_empty() => vec![(address.id(), own)],
            Some(Kind::Node) => {
                let slots = own.differing(&own.without(&[field::MATERIALS, field::PARAMETERS]));
                self.overrides(id)
                    .into_iter()
                    .map(|(address, object)| (address.id(), object))
                    .chain([(id, slots)])
                    .collect()
            }
            Some(Kind::Material) if own.has(&field::BASE) => {
                vec![(
                    id,
                    own.without(&[field::NAME, field::FOLDER, field::BASE, field::DELETED])
                        .without(&PROVENANCE),
                )]
            }
            _ => return Err(format!("id: {} inherits nothing", self.level.title(id))),
        };
        for (id, object) in overridden {
            object
                .without(&OVERRIDE_IDENTITY)
                .fields()
                .for_each(|(field, _)| self.write(id, field, None::<Id>));
        }
        Ok(())
    }

    /// Turns an instance's parts, nested ones too, into nodes of its own that look the same.
    pub(super) fn unpack(&mut self, id: Id) -> Planned {
        self.nodes(&[id])?;
        if self.level.prefab_of(id).is_none() {
            return Err(format!("id: {} is not an instance of a prefab", self.level.title(id)));
        }
        let resolved = |address| {
            let part = self.level.resolve(&address)?.object;
            Some((address, part.without(&[field::PREFAB, field::INSTANCE, field::PART])))
        };
        let mut parts: Vec<_> = self.level.parts(id).into_iter().filter_map(resolved).collect();
        let nodes = self.new_ids(parts.iter().map(|(address, part)| (address.id(), part)));
        self.unpack_motion(id, &mut parts, &nodes)?;
        self.unpack_carried(parts.iter_mut().map(|(_, part)| part))?;
        for (address, part) in parts {
            self.create(nodes[&address.id()], &part)?;
        }
        let cleared = self.overrides(id);
        let own: HashSet<Id> = cleared.iter().map(|(address, _)| address.id()).collect();
        self.repoint(&nodes, |user| !own.contains(user));
        for (address, overrides) in cleared {
            overrides
                .without(&OVERRIDE_IDENTITY)
                .fields()
                .for_each(|(field, _)| self.write(address.id(), field, None::<Id>));
        }
        self.write(id, field::PREFAB, None::<Id>);
        Ok(())
    }
}
