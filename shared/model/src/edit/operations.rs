//! Everyday operations on the tree, as adds and updates.

use foldhash::{HashMap, HashSet};
use glam::{DAffine3, DVec3};

use super::{
    Command,
    carried::CARRIED,
    planner::{Planned, Planner},
};
use crate::{Address, Field, Id, Kind, Object, Transform, Value, field, merge::TRANSFORM, order};

impl Planner<'_> {
    pub(super) fn live(&self, id: Id) -> Result<Object, String> {
        self.level.get(id).cloned().ok_or_else(|| format!("id: {} is deleted", self.level.title(id)))
    }

    pub(super) fn nodes(&self, ids: &[Id]) -> Planned {
        ids.iter().try_for_each(|id| match self.live(*id)?.kind() {
            Some(Kind::Node) => Ok(()),
            _ => Err(format!("id: {} is not a node", self.level.title(*id))),
        })
    }

    /// Those of `ids` that are not below another of them.
    pub(super) fn topmost(&self, ids: &[Id]) -> Vec<Id> {
        let mut covered: HashMap<Id, bool> = ids.iter().map(|id| (*id, true)).collect();
        let is_top = |id: &Id| {
            let mut path = Vec::new();
            let below = self.level.ancestors(*id).find_map(|above| {
                path.push(above);
                covered.get(&above).copied()
            });
            covered.extend(path.into_iter().map(|above| (above, below == Some(true))));
            below != Some(true)
        };
        ids.iter().copied().filter(is_top).collect()
    }

    /// The overrides of an instance that are in effect or may be again, with their addresses.
    pub(super) fn overrides(&self, instance: Id) -> Vec<(Address, Object)> {
        let mut ids: Vec<Id> = self.level.users_by(instance, field::INSTANCE).collect();
        ids.sort_unstable();
        ids.into_iter()
            .filter_map(|id| Some((self.level.address_of(id)?, self.level.object(id)?.clone())))
            .collect()
    }

    /// Copies objects with all below them. A reference to something copied points at its copy.
    pub(super) fn duplicate(&mut self, ids: &[Id], command: &Command) -> Planned {
        let roots = self.topmost(ids);
        let mut originals: Vec<Id> =
            roots.iter().flat_map(|id| [*id].into_iter().chain(self.level.descendants(*id))).collect();
        let mut copies = self.copy_ids(&originals);
        for id in &originals {
            let overridden = self.overrides(*id).into_iter().map(|(address, _)| address);
            for Address { object, part } in overridden.chain(self.level.parts(*id)) {
                let copy = |id: &Id| copies.get(id).copied().unwrap_or(*id);
                let copied = Address { object: copy(&object), part: part.iter().map(copy).collect() };
                copies.insert(Address { object, part }.id(), copied.id());
            }
        }
        let mut carried = self.carried_in_copies(&originals, &roots, command);
        carried.retain(|id| !copies.contains_key(id));
        copies.extend(self.copy_ids(&carried));
        originals.extend(&carried);
        self.duplicate_motion(&mut copies)?;
        let copy_of = |id| copies.get(&id).copied().unwrap_or(id);
        for id in originals {
            let object = self.live(id)?;
            if matches!(object.kind(), Some(Kind::Override | Kind::ComponentType) | None) {
                return Err(format!("id: {} cannot be duplicated", self.level.title(id)));
            }
            self.create(copies[&id], &object.map_ids(copy_of))?;
            for (address, overrides) in self.overrides(id) {
                let address =
                    Address { object: copies[&id], part: address.part.into_iter().map(copy_of).collect() };
                self.create(address.id(), &overrides.map_ids(copy_of).overlaid(&address.empty_override()))?;
            }
        }
        self.name_terrains(&carried, &copies, command.set.get(&field::NAME).and_then(Value::as_str));
        for root in roots {
            if self.kind(root)?.has_parent() {
                let order = self.next_order(self.level.parent(root));
                self.write(copies[&root], field::ORDER, order);
            }
            self.plan.created.push(copies[&root]);
            self.set(&copies[&root].into(), command)?;
        }
        Ok(())
    }

    /// What the originals and their overrides carry, but for what the command gives the copies of `roots` instead.
    fn carried_in_copies(&self, originals: &[Id], roots: &[Id], command: &Command) -> Vec<Id> {
        let roots: HashSet<&Id> = roots.iter().collect();
        let given: Vec<Field> = CARRIED.iter().filter(|it| command.set.contains_key(*it)).cloned().collect();
        let mut carriers = Vec::new();
        for id in originals {
            let own = self.level.own_fields(*id);
            carriers.push(if !given.is_empty() && roots.contains(id) { own.without(&given) } else { own });
            carriers.extend(self.overrides(*id).into_iter().map(|(_, overridden)| overridden));
        }
        self.carried_by(carriers)
    }

    /// Puts nodes under a new one at their centre, which takes the place of the first.
    pub(super) fn group(&mut self, ids: &[Id], command: &Command) -> Planned {
        self.nodes(ids)?;
        let members = self.topmost(ids);
        let (group, parent) = (self.new_id(), self.level.parent(members[0]));
        let mut known = HashMap::default();
        let sum: DVec3 = members.iter().map(|id| self.level.world_matrix(*id, &mut known).translation).sum();
        let centre = self.space_of(parent, &mut known)?.transform_point3(sum / members.len() as f64);
        let fields = [
            (field::NAME, "Group".into()),
            (field::PARENT, parent.into()),
            (field::ORDER, self.level.order(members[0]).into()),
            (field::TRANSLATION, centre.to_array().into()),
        ];
        self.create(group, &Object::new(Kind::Node, fields)?)?;
        self.plan.created.push(group);
        self.set(&group.into(), command)?;
        self.preview();
        self.reparent(&members, Some(group))
    }

    /// The transform from the world to the space of `parent`.
    fn space_of(&self, parent: Option<Id>, known: &mut HashMap<Id, DAffine3>) -> Result<DAffine3, String> {
        let Some(parent) = parent else { return Ok(DAffine3::IDENTITY) };
        Some(self.level.world_matrix(parent, known).inverse())
            .filter(DAffine3::is_finite)
            .ok_or_else(|| format!("parent: {} has a scale of zero", self.level.title(parent)))
    }

    pub(super) fn reparent(&mut self, ids: &[Id], parent: Option<Id>) -> Planned {
        if let Some(id) = ids.iter().find(|id| self.kind(**id) != Ok(Kind::Node)) {
            return Err(format!("id: {} is not a node", self.level.title(*id)));
        } else if let Some(parent) = parent
            && !self.kind(parent).map_err(|why| format!("parent: {why}"))?.holds_nodes()
        {
            return Err(format!("parent: {} cannot hold nodes", self.level.title(parent)));
        }
        let above: HashSet<Id> =
            parent.into_iter().flat_map(|it| [it].into_iter().chain(self.level.ancestors(it))).collect();
        if let Some(id) = ids.iter().find(|id| above.contains(id)) {
            return Err(format!("parent: {} would be inside itself", self.level.title(*id)));
        }
        let mut known = HashMap::default();
        let space = self.space_of(parent, &mut known)?;
        self.note_references_at_risk(ids, parent);
        for &id in ids {
            let (old, old_parent) = (self.level.object(id).map(Transform::of), self.level.parent(id));
            let Some(old) = old.filter(|_| old_parent != parent) else { continue };
            let local = space * self.level.world_matrix(id, &mut known);
            let new = self.unless_sheared(id, old.changed_to(local))?;
            let old_space =
                old_parent.map_or(DAffine3::IDENTITY, |it| self.level.world_matrix(it, &mut known));
            self.convert_overrides(id, space * old_space, new)?;
            let order = self.next_order(parent);
            self.write(id, field::PARENT, parent);
            self.write(id, field::ORDER, order);
            for ((field, value), (_, old)) in new.fields().into_iter().zip(old.fields()) {
                if value != old {
                    self.write(id, field, value);
                }
            }
        }
        Ok(())
    }

    fn unless_sheared(&self, id: Id, transform: Option<Transform>) -> Result<Transform, String> {
        let title = || self.level.title(id);
        transform.ok_or_else(|| {
            format!("{} would have to shear to stay as it is, since a parent is scaled unevenly", title())
        })
    }

    /// Keeps in place the parts that instances have moved, when their node gets a new parent in its prefab.
    /// `conversion` leads from the old parent's space to the new one's, and `new` is the node's new transform.
    fn convert_overrides(&mut self, node: Id, conversion: DAffine3, new: Transform) -> Planned {
        let mut overrides: Vec<Id> = self.level.users(node).collect();
        overrides.sort_unstable();
        for id in overrides {
            let own = self.level.object(id).map(|it| it.only(&TRANSFORM)).unwrap_or_default();
            let address =
                self.level.address_of(id).filter(|it| it.part.last() == Some(&node) && !own.is_empty());
            let Some(part) = address.and_then(|address| self.level.resolve(&address)) else { continue };
            let old = Transform::of(&part.object);
            let converted = self.unless_sheared(id, old.changed_to(conversion * old.matrix()))?;
            for ((field, value), (_, inherited)) in converted.fields().into_iter().zip(new.fields()) {
                if own.has(&field) || value != inherited {
                    self.write(id, field, value);
                }
            }
        }
        Ok(())
    }

    /// Moves siblings to just before another, or to the end.
    pub(super) fn reorder(&mut self, ids: &[Id], before: Option<Id>) -> Planned {
        let all: Vec<Id> = ids.iter().copied().chain(before).collect();
        let is_in_terrain =
            |id: &Id| self.level.parent(*id).and_then(|it| self.level.kind(it)).is_some_and(Kind::is_world);
        if !all.iter().all(|id| is_in_terrain(id) && self.level.is_live(*id)) {
            self.nodes(&all)?;
        }
        let parent = self.level.parent(ids[0]);
        if let Some(stranger) = all.iter().find(|id| self.level.parent(**id) != parent) {
            return Err(format!("{} has another parent; reparent it first", self.level.title(*stranger)));
        }
        let moved: HashSet<Id> = ids.iter().copied().collect();
        let placed: Vec<(Id, String)> = match before {
            None => ids.iter().map(|id| (*id, self.next_order(parent))).collect(),
            Some(before) if moved.contains(&before) => {
                return Err("before: it is one of the nodes to move".to_owned());
            }
            Some(before) => {
                let level = &*self.level;
                let high = (level.order(before), before);
                let others = level.live_children(parent).filter(|id| !moved.contains(id));
                let low = others.map(|id| (level.order(id), id)).filter(|place| *place < high).max();
                match order::spread(low.map_or("", |(order, _)| order), high.0, ids.len()) {
                    Some(keys) => ids.iter().copied().zip(keys).collect(),
                    // Two authors can pick one key, which leaves no room between. Then all are numbered afresh.
                    None => {
                        let others = level.children(parent).into_iter().filter(|id| !moved.contains(id));
                        let all = others
                            .flat_map(|id| ids.iter().copied().filter(move |_| id == before).chain([id]));
                        all.enumerate().map(|(index, id)| (id, order::nth(index))).collect()
                    }
                }
            }
        };
        placed.into_iter().for_each(|(id, order)| self.write(id, field::ORDER, order));
        Ok(())
    }
}
