//! A structural edit lands whole or not at all: no empty group, no prefab without its node, and no heightmap
//! under the strokes that it includes.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{
    Attempt, ChangeKind, Writes,
    sides::{Side, Sides},
};
use crate::{
    Id, Kind, Level, Reason, Ruling, Write, field,
    schema::world::{EXTENT, sculpted_terrain},
};

/// Whether other writes can depend on this one.
pub fn is_structural(write: &Write) -> bool {
    matches!(write.field, field::KIND | field::DELETED | field::PARENT | field::PREFAB | field::HEIGHTMAP)
}

/// Whether a write takes away an override, as applying it to the prefab does.
pub(super) fn ends_override(level: &Level, write: &Write) -> bool {
    write.value.is_none() && level.kind(write.object) == Some(Kind::Override)
}

impl Attempt<'_> {
    /// Holds the nodes of an unpacking that the other side has done too, which would double every part.
    pub(super) fn hold_second_unpacking(&mut self, level: &Level) {
        let has_prefab = |side, id| self.sides.object(level, side, id).has(&field::PREFAB);
        let unpacked = self.writes.0.iter().filter(|it| it.field == field::PREFAB && it.value.is_none());
        let twice: HashSet<Id> = unpacked
            .map(|it| it.object)
            .filter(|id| {
                level.kind(*id).is_some() && has_prefab(Side::Base, *id) && !has_prefab(Side::Current, *id)
            })
            .collect();
        if twice.is_empty() {
            return;
        }
        for at in 0..self.writes.0.len() {
            let Write { object, ref field, .. } = self.writes.0[at];
            if *field == field::KIND
                && let Some(instance) =
                    self.sides.parent(level, Side::Made, object).filter(|it| twice.contains(it))
            {
                let detail = format!("someone else unpacked {}", level.title(instance));
                self.writes.hold_at(at, Reason::Changed, &detail.into());
            }
        }
    }

    /// A heightmap includes the strokes that were deleted with it. So it would bring back one that the other side has
    /// deleted, or stretch them over a terrain that it has resized. And a branch's change to such a stroke would
    /// bring that back on top of it.
    pub(super) fn hold_strokes_in_heightmaps(&mut self, level: &Level) {
        let Self { sides, writes, merge, .. } = self;
        let may_revive = merge.kind == ChangeKind::Branch;
        if merge.base.is_none() || !may_revive && !writes.0.iter().any(|it| it.field == field::HEIGHTMAP) {
            return;
        }
        let object = |side, id| sides.object(level, side, id);
        for at in 0..writes.0.len() {
            let (stroke, deletes) = (writes.0[at].object, writes.0[at].deletes());
            let Some(terrain) = sculpted_terrain(&object(Side::Current, stroke)) else { continue };
            let [base, made, current] = [Side::Base, Side::Made, Side::Current].map(|it| object(it, terrain));
            let is_gone = sides.is_live(level, Side::Base, stroke)
                && object(Side::Current, stroke).flag(&field::DELETED);
            let heightmap = current.get(&field::HEIGHTMAP);
            if deletes && made.get(&field::HEIGHTMAP) != heightmap {
                let is_resized = |it| ![base.value(it), made.value(it)].contains(&current.value(it));
                let detail = if base.get(&field::HEIGHTMAP) != heightmap {
                    format!("someone else changed the heightmap of {}", level.title(terrain))
                } else if is_gone {
                    format!("someone else deleted {}, which the heightmap includes", level.title(stroke))
                } else if EXTENT.iter().any(is_resized) {
                    format!("someone else resized {}", level.title(terrain))
                } else {
                    continue;
                };
                writes.hold(terrain, &field::HEIGHTMAP, Reason::Changed, &detail.into());
            } else if !deletes && may_revive && is_gone && base.get(&field::HEIGHTMAP) != heightmap {
                let detail = format!(
                    "{} is now part of the heightmap of {}",
                    level.title(stroke),
                    level.title(terrain)
                );
                writes.hold_at(at, Reason::Changed, &detail.into());
            }
        }
    }

    /// Holds the writes that make no sense without one that is held.
    pub(super) fn hold_structures(&mut self, level: &Level, ruling: &Ruling) -> bool {
        if ruling.held.is_empty() {
            return false;
        }
        let dependencies =
            WriteDependencies::new(level, &self.sides, &self.writes, self.merge.base.is_some());
        let equal: HashSet<usize> =
            ruling.equal.iter().filter_map(|(id, it)| self.writes.position(*id, it)).collect();
        let mut held: Vec<_> = ruling
            .held
            .iter()
            .filter_map(|it| Some((self.writes.position(it.object, &it.field)?, it)))
            .collect();
        // A write to an object that was not made is held only as a consequence, so its cause comes first.
        held.sort_by_key(|(_, held)| level.kind(held.object).is_none() && held.field != field::KIND);
        let (mut visited, mut revised) = (HashSet::default(), false);
        for (start, cause) in held {
            let detail: Arc<str> = cause.detail.as_str().into();
            let mut pending = vec![start];
            while let Some(at) = pending.pop() {
                if equal.contains(&at) || !visited.insert(at) {
                    continue;
                }
                let dependants = dependencies.dependants.get(&at).map_or(&[][..], Vec::as_slice);
                if at != start || !dependants.is_empty() {
                    revised |= self.writes.hold_at(at, cause.reason, &detail);
                }
                if at != start && self.writes.0[at].object != cause.object {
                    self.merged.held_structure.extend([cause.object, self.writes.0[at].object]);
                }
                pending.extend(dependants);
            }
        }
        revised
    }
}

/// Which of a change's writes need which. Writes are named by their position.
pub(super) struct WriteDependencies {
    /// For each write, those that cannot land without it.
    pub dependants: HashMap<usize, Vec<usize>>,
}

impl WriteDependencies {
    /// With `strict`, a new node needs its parent. Otherwise it lands at the root without one.
    pub fn new(level: &Level, sides: &Sides, writes: &Writes, strict: bool) -> Self {
        let mut finder = DependencyFinder {
            level,
            sides,
            writes,
            dependencies: Self { dependants: HashMap::default() },
            adopting: HashSet::default(),
            unpacked: HashMap::default(),
        };
        for (at, write) in writes.0.iter().enumerate() {
            finder.link_to_new_objects(at, write, strict);
            if write.field == field::PARENT && finder.creation(write.object).is_none() {
                finder.link_to_parents(at, write.object);
            }
        }
        for (at, write) in writes.0.iter().enumerate() {
            finder.link_to_prefab(at, write);
            finder.link_to_heightmap(at, write);
            finder.link_to_source(at, write);
        }
        finder.dependencies
    }
}

struct DependencyFinder<'a> {
    level: &'a Level,
    sides: &'a Sides<'a>,
    writes: &'a Writes,
    dependencies: WriteDependencies,
    /// What the change makes or deletes, and moves existing nodes into or out of.
    adopting: HashSet<Id>,
    /// For a node that the change makes or deletes, the write that unpacks it from an instance or undoes that.
    unpacked: HashMap<Id, Option<usize>>,
}

impl DependencyFinder<'_> {
    fn needs(&mut self, write: usize, needed: usize) {
        if write != needed {
            self.dependencies.dependants.entry(needed).or_default().push(write);
        }
    }

    fn need_each_other(&mut self, a: usize, b: usize) {
        self.needs(a, b);
        self.needs(b, a);
    }

    /// The write that makes an object.
    fn creation(&self, id: Id) -> Option<usize> {
        let is_new = || self.sides.object(self.level, Side::Current, id).kind().is_none();
        self.writes.position(id, &field::KIND).filter(|_| is_new())
    }

    /// The write that makes, restores or deletes an object.
    fn creation_or_deletion(&self, id: Id) -> Option<usize> {
        self.creation(id).or_else(|| self.writes.position(id, &field::DELETED))
    }

    fn made_parent(&self, id: Id) -> Option<Id> {
        self.sides.parent(self.level, Side::Made, id)
    }

    /// A write needs its own object, and each that it names. A new object needs all that it names.
    fn link_to_new_objects(&mut self, at: usize, write: &Write, strict: bool) {
        let own = self.creation(write.object);
        let named =
            write.value.as_ref().and_then(|value| write.field.fit(value).ok()).map(|value| value.ids());
        let named = named.unwrap_or_default();
        let creations: Vec<usize> = named.iter().filter_map(|id| self.creation(*id)).collect();
        for creation in &creations {
            self.needs(at, *creation);
        }
        // A new terrain would be nowhere without the node that places it.
        if write.field == field::TERRAIN {
            creations.iter().for_each(|terrain| self.needs(*terrain, at));
        }
        let Some(own) = own else { return };
        self.needs(at, own);
        let is_node = self.sides.object(self.level, Side::Made, write.object).kind() == Some(Kind::Node);
        let may_go_to_root = !strict && is_node && write.field == field::PARENT && creations.is_empty();
        if !named.is_empty() && !may_go_to_root {
            self.needs(own, at);
        }
    }

    /// Grouping makes a parent and moves nodes into it. Taking that back moves them out and deletes it.
    fn link_to_parents(&mut self, at: usize, node: Id) {
        let is_deleted = self.sides.object(self.level, Side::Current, node).flag(&field::DELETED)
            && self.writes.get(node, &field::DELETED).is_none();
        if let Some(old) = self.sides.parent(self.level, Side::Current, node).filter(|_| !is_deleted)
            && let Some(deletion) = self.creation_or_deletion(old).filter(|at| self.writes.0[*at].deletes())
        {
            self.need_each_other(at, deletion);
            self.adopting.insert(old);
        }
        let mut above = self.made_parent(node);
        while let Some(parent) = above
            && let Some(arrival) =
                self.creation_or_deletion(parent).filter(|at| !self.writes.0[*at].deletes())
        {
            self.need_each_other(at, arrival);
            above = self.made_parent(parent).filter(|_| self.adopting.insert(parent));
            self.adopting.insert(parent);
        }
    }

    /// An instance stands in for the node that became its prefab, and unpacked nodes for their instance's parts.
    fn link_to_prefab(&mut self, at: usize, write: &Write) {
        let made = self.sides.object(self.level, Side::Made, write.object);
        if let Some(unpacking) = made.id(&field::INSTANCE).and_then(|instance| self.prefab_change(instance)) {
            self.need_each_other(at, unpacking);
        }
        if self.creation_or_deletion(write.object) != Some(at) {
            return;
        }
        if let Some(prefab) = made.id(&field::PREFAB).filter(|prefab| self.adopting.contains(prefab))
            && let Some(life) = self.creation_or_deletion(prefab)
        {
            self.need_each_other(at, life);
        }
        if let Some(unpacking) = self.unpacked_by(write.object) {
            self.need_each_other(at, unpacking);
        }
    }

    /// An override that is applied leaves its instance only if it reaches the prefab.
    fn link_to_source(&mut self, at: usize, write: &Write) {
        let value = |side, id| self.sides.object(self.level, side, id).get(&write.field);
        if ends_override(self.level, write)
            && let Some(source) = self.level.address_of(write.object).and_then(|part| part.source())
            && let Some(arrival) = self.writes.position(source.id(), &write.field)
            && let Some(old) = value(Side::Base, write.object)
            && let Some(new) = value(Side::Made, source.id())
            // References between parts have become the prefab's.
            && old.map_ids(|_| Id::LEVEL) == new.map_ids(|_| Id::LEVEL)
        {
            self.need_each_other(at, arrival);
        }
    }

    /// A heightmap needs its range and its extent, and stands in for the strokes that go when it comes.
    fn link_to_heightmap(&mut self, at: usize, write: &Write) {
        let terrain = if write.field == field::DELETED {
            sculpted_terrain(&self.sides.object(self.level, Side::Current, write.object))
        } else {
            (write.field == field::HEIGHT_RANGE || EXTENT.contains(&write.field)).then_some(write.object)
        };
        if let Some(terrain) = terrain
            && let Some(heightmap) = self.writes.position(terrain, &field::HEIGHTMAP)
            && self.creation(terrain).is_none()
        {
            self.need_each_other(at, heightmap);
        }
    }

    fn prefab_change(&self, node: Id) -> Option<usize> {
        self.writes.position(node, &field::PREFAB).filter(|_| self.creation(node).is_none())
    }

    fn unpacked_by(&mut self, node: Id) -> Option<usize> {
        let mut path = Vec::new();
        let mut next = node;
        let found = loop {
            if let Some(known) = self.unpacked.get(&next) {
                break *known;
            }
            // Noted at once, so that the walk ends at a cycle.
            self.unpacked.insert(next, None);
            path.push(next);
            match self.made_parent(next) {
                Some(parent) if self.creation_or_deletion(parent).is_some() => next = parent,
                parent => break parent.and_then(|parent| self.prefab_change(parent)),
            }
        };
        self.unpacked.extend(path.into_iter().map(|id| (id, found)));
        found
    }
}
