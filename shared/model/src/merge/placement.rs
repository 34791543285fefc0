//! Placement is one value: a node's parent, its order and its transform, which is in that parent's space.
//!
//! While neither side changes a node's parent, its fields merge one by one. Otherwise the sides are compared by
//! where they put the node in a **frame**: the nearest ancestor that they share. A side that only gave the node a
//! new parent has not moved it, so the other side's position stands, converted to that parent.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};
use glam::DAffine3;
use serde::{Deserialize, Serialize};

use super::{
    Attempt, Base, ChangeKind,
    sides::{Side, Sides},
};
use crate::{Delta, Field, Held, Id, Kind, Level, Object, Reason, Ruling, Seen, Transform, Write, field};

pub const TRANSFORM: [Field; 3] = [field::TRANSLATION, field::ROTATION, field::SCALE];
pub const PLACEMENT: [Field; 5] =
    [field::PARENT, field::ORDER, field::TRANSLATION, field::ROTATION, field::SCALE];

/// The parent that a held transform was written under, and where in the world that parent was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub parent: Option<Id>,
    matrix: [f64; 12],
    /// The prefab that the parent was in. The matrix then leads to that, and not to the world.
    #[serde(default)]
    pub(super) prefab: Option<Id>,
}

impl Space {
    /// The space that a node's transform was in, in an earlier state.
    pub fn at(level: &Level, base: &dyn Base, node: Id) -> Self {
        Self::of(level, &Sides::new(level, Some(base), &[]), node)
    }

    fn of(level: &Level, sides: &Sides, node: Id) -> Self {
        let parent = sides.parent(level, Side::Made, node);
        let matrix = sides.space(level, Side::Made, parent, None).unwrap_or_default();
        let is_prefab = |id: &Id| sides.object(level, Side::Made, *id).kind() == Some(Kind::Prefab);
        let prefab = sides.container(level, Side::Made, parent).filter(is_prefab);
        Self { parent, matrix: matrix.to_cols_array(), prefab }
    }

    pub(super) fn matrix(&self) -> DAffine3 {
        DAffine3::from_cols_array(&self.matrix)
    }
}

/// The placements from before `ruling`, which `level` has applied, of each node that it placed and of all above it.
pub fn placements_before(level: &Level, ruling: &Ruling) -> BTreeMap<Id, Object> {
    let places = |delta: &&Delta| !delta.creates() && PLACEMENT.iter().any(|field| delta.touches(field));
    let mut pending: Vec<Id> = ruling.accepted.iter().filter(places).map(|delta| delta.id).collect();
    let (mut placements, mut visited) = (BTreeMap::new(), HashSet::default());
    while let Some(id) = pending.pop() {
        if level.kind(id) != Some(Kind::Node) || !visited.insert(id) {
            continue;
        }
        let now = level.own_fields(id);
        let before = ruling.delta(id).map_or(now.clone(), |delta| now.patched(&delta.after, &delta.before));
        pending.extend([&before, &now].into_iter().filter_map(|it| it.id(&field::PARENT)));
        if !before.is_empty() {
            placements.insert(id, before.only(&PLACEMENT));
        }
    }
    placements
}

/// Notes the space of each held transform, so that it can be applied under any later parent.
pub(super) fn note_spaces(level: &Level, sides: Option<&Sides>, held: &mut [Held]) {
    let mut known = HashMap::default();
    for held in held.iter_mut().filter(|held| TRANSFORM.contains(&held.field)) {
        let unchanged = Sides::new(level, None, &[]);
        let sides = sides.unwrap_or(&unchanged);
        let parent = sides.parent(level, Side::Made, held.object);
        held.space = Some(*known.entry(parent).or_insert_with(|| Space::of(level, sides, held.object)));
    }
}

/// A node that has become a prefab since the base is placed by the instance that took its place, so a move of
/// the one is a move of the other. Gives the writes that it has redirected, as they were.
pub(super) fn redirect_to_instances(
    level: &Level,
    base: &dyn Base,
    writes: &mut [Write],
    rewritten: &mut HashSet<(Id, Field)>,
) -> Vec<Write> {
    let mut originals = Vec::new();
    let reparented: HashSet<Id> =
        writes.iter().filter(|it| it.field == field::PARENT).map(|it| it.object).collect();
    for write in
        writes.iter_mut().filter(|it| TRANSFORM.contains(&it.field) && !reparented.contains(&it.object))
    {
        let Some(prefab) = level.parent(write.object).filter(|it| level.kind(*it) == Some(Kind::Prefab))
        else {
            continue;
        };
        let Some(seen) = level.object(write.object).map(|now| base.object(write.object, now)) else {
            continue;
        };
        let parent = seen.id(&field::PARENT);
        if seen.is_empty() || parent == Some(prefab) {
            continue;
        }
        let took_its_place =
            |it: &Id| level.parent(*it) == parent && level.own(*it, &field::ORDER) == seen.get(&field::ORDER);
        if let Some(instance) = level.users_by(prefab, field::PREFAB).filter(took_its_place).min() {
            rewritten.extend([write.object, instance].map(|id| (id, write.field.clone())));
            originals.push(write.clone());
            write.object = instance;
            if matches!(write.seen, Seen::Current | Seen::Stale) {
                write.seen = Seen::Value(seen.get(&write.field));
            }
        }
    }
    originals
}

/// Where a node must end up, whichever parent it gets.
pub(super) struct Target {
    node: Id,
    frame: Option<Id>,
    /// From the node's space to the frame's.
    matrix: DAffine3,
    /// The size of the coordinates that went into it, which is what rounding errors grow with.
    extent: f64,
    /// Whether it is where the other side moved the node to.
    is_theirs: bool,
    is_converted: bool,
}

/// A node's parents on the three sides, compared.
#[derive(Clone, Copy)]
struct Parents {
    frame: Option<Id>,
    /// From each parent's space to the frame's: in the base, as made, and in the current level.
    spaces: [DAffine3; 3],
    /// The largest coordinate on the way. Those of a node and its parent may cancel out, but their errors do not.
    extent: f64,
}

impl Attempt<'_> {
    /// Decides for each node whose parent either side has changed. It runs before any ruling.
    pub(super) fn compare_placements(&mut self, level: &Level) {
        if self.merge.base.is_none() {
            return;
        }
        let placed = self.writes.0.iter().filter(|write| PLACEMENT.contains(&write.field));
        let mut nodes: Vec<Id> = placed.map(|write| write.object).collect();
        nodes.dedup();
        let (mut known, mut additions) = (HashMap::default(), Vec::new());
        for node in nodes.into_iter().filter(|id| level.kind(*id) == Some(Kind::Node)) {
            let objects =
                [Side::Base, Side::Made, Side::Current].map(|side| self.sides.object(level, side, node));
            let parents = objects.each_ref().map(|object| object.id(&field::PARENT));
            let [base, made, current] = parents;
            // Both sides of a branch merge can have a node that their base lacks.
            if objects[0].is_empty() && made != current && level.is_live(node) {
                self.hold_placement(
                    node,
                    &format!("someone else changed the parent of {}", level.title(node)).into(),
                );
            }
            if objects[0].is_empty() || base == made && base == current {
                continue;
            }
            let spaces = *known.entry(parents).or_insert_with(|| self.compare_parents(level, parents));
            if let Err(why) = self.compare_placement(level, node, &objects, spaces, &mut additions) {
                self.hold_placement(node, &format!("{why} {}", level.title(node)).into());
            }
        }
        self.rewrite(additions);
    }

    /// There is no comparing parents that are in different prefabs or scenes.
    fn compare_parents(&self, level: &Level, [base, made, current]: [Option<Id>; 3]) -> Option<Parents> {
        let sides = &self.sides;
        let mut starts = vec![(Side::Base, base), (Side::Made, made), (Side::Current, current)];
        let container = sides.container(level, Side::Base, base);
        let is_inside =
            |(side, start): &(Side, Option<Id>)| sides.container(level, *side, *start) == container;
        if !starts.iter().all(is_inside) {
            return None;
        }
        if made != base && made.is_none_or(|parent| level.is_live(parent)) {
            starts.extend(Some((Side::Current, made)).filter(is_inside));
        }
        let chains: Vec<HashSet<Id>> =
            starts.iter().map(|(side, start)| sides.chain(level, *side, *start).collect()).collect();
        let frame =
            sides.chain(level, Side::Base, base).find(|id| chains.iter().all(|chain| chain.contains(id)));
        let [base, made, current] = [0, 1, 2].map(|at| sides.space(level, starts[at].0, starts[at].1, frame));
        let mut extent = 1.0;
        for &(side, start) in &starts {
            for id in sides.chain(level, side, start).take_while(|id| Some(*id) != frame) {
                let local = Transform::of(&sides.object(level, side, id)).matrix();
                extent = local.translation.abs().max_element().max(extent);
            }
        }
        Some(Parents { frame, spaces: [base?, made?, current?], extent })
    }

    /// Gives the node a target if it needs one, or says what is in the way, in words that its name completes.
    fn compare_placement(
        &mut self,
        level: &Level,
        node: Id,
        [base, made, current]: &[Object; 3],
        parents: Option<Parents>,
        additions: &mut Vec<Write>,
    ) -> Result<(), &'static str> {
        let parent = |object: &Object| object.id(&field::PARENT);
        let (we_reparented, they_reparented) =
            (parent(made) != parent(base), parent(current) != parent(base));
        // An author who has yet to see their own change of parent may write it again.
        let writes_parent = we_reparented
            || self.merge.kind != ChangeKind::Branch && self.writes.get(node, &field::PARENT).is_some();
        if writes_parent && they_reparented && parent(made) != parent(current) {
            return Err("someone else changed the parent of");
        }
        if we_reparented && self.has_new_placement_override(level, node) {
            return Err("someone else moved an instance's part");
        }
        if !we_reparented {
            let detail = format!("someone else changed the parent of {}", level.title(node));
            self.writes.hold(node, &field::ORDER, Reason::Changed, &detail.into());
            if TRANSFORM.iter().all(|field| self.writes.get(node, field).is_none()) {
                return Ok(());
            }
            // Writing the same transform again is no move, even if the change moves the old parent.
            if Transform::of(made) == Transform::of(base) && self.writes.get(node, &field::PARENT).is_none() {
                return Err("someone else changed the parent of");
            }
        }
        let Some(Parents { frame, spaces, extent }) = parents else {
            if they_reparented && !we_reparented {
                return Err("someone else changed the parent of");
            }
            if !they_reparented && self.sides.has_changed_container(level, node) {
                return Err("someone else changed the prefab around");
            }
            let is_at = |object| Transform::of(object) == Transform::of(current);
            let is_as_expected = is_at(made) || !they_reparented && is_at(base);
            return if is_as_expected { Ok(()) } else { Err("someone else moved") };
        };
        let locals = [base, made, current].map(|object| Transform::of(object).matrix());
        let extent =
            spaces.iter().chain(&locals).map(|it| it.translation.abs().max_element()).fold(extent, f64::max);
        let [was, ours, theirs] = [0, 1, 2].map(|at| spaces[at] * locals[at]);
        let (we_moved, they_moved) = (!is_near(was, ours, extent), !is_near(was, theirs, extent));
        if we_moved && they_moved && !is_near(ours, theirs, extent) {
            return Err("someone else moved");
        }
        // This comparison takes the place of that of each field, unless the author saw something else.
        let saw_other = |field: &Field| match self.writes.get(node, field).map(|write| &write.seen) {
            Some(Seen::Value(seen)) => *seen != base.get(field) && *seen != current.get(field),
            _ => false,
        };
        if TRANSFORM.iter().any(saw_other) {
            return Err("someone else moved");
        }
        if we_reparented && let Some(order) = self.writes.position(node, &field::ORDER) {
            // Its place among its old siblings is nothing to keep.
            self.writes.0[order].seen = Seen::Current;
        }
        // A node that was put somewhere in its new parent goes with that parent, as a new one would.
        if they_moved || !(we_reparented && we_moved) {
            let matrix = if we_moved && !they_moved { ours } else { theirs };
            self.targets.push(Target {
                node,
                frame,
                matrix,
                extent,
                is_theirs: they_moved && !we_moved,
                is_converted: false,
            });
        }
        let mut written = TRANSFORM.into_iter().filter_map(|field| self.writes.get(node, &field));
        let held = written.find(|write| matches!(write.seen, Seen::Held(..))).map(|write| write.seen.clone());
        for field in TRANSFORM {
            match self.writes.position(node, &field).map(|at| &mut self.writes.0[at].seen) {
                Some(Seen::Held(..)) => {}
                Some(seen) => *seen = Seen::Current,
                None if made.value(&field) == current.value(&field) => {}
                None => additions.push(Write {
                    object: node,
                    value: made.get(&field),
                    field,
                    seen: held.clone().unwrap_or(Seen::Current),
                }),
            }
        }
        Ok(())
    }

    /// An override's transform is in the space of the parent that its node had.
    fn has_new_placement_override(&self, level: &Level, node: Id) -> bool {
        level.users(node).any(|id| {
            let [base, current] = [Side::Base, Side::Current].map(|side| self.sides.object(level, side, id));
            level.address_of(id).is_some_and(|address| address.part.last() == Some(&node))
                && TRANSFORM.iter().any(|field| base.get(field) != current.get(field))
        })
    }

    fn hold_placement(&mut self, node: Id, detail: &Arc<str>) -> bool {
        let mut revised = false;
        for field in &PLACEMENT {
            revised |= self.writes.hold(node, field, Reason::Changed, detail);
        }
        revised
    }

    /// Holds a node's new parent if that is in another prefab, or in none, than where the change's author had it.
    pub(super) fn hold_moves_into_other_prefabs(&mut self, level: &Level, ruling: &Ruling) -> bool {
        let mut revised = false;
        let reparented = ruling.accepted.iter().filter(|it| it.touches(&field::PARENT) && !it.creates());
        for node in reparented.map(|delta| delta.id) {
            let Some(parent) = level.parent(node).filter(|_| level.is_live(node)) else { continue };
            if self.sides.container(level, Side::Made, Some(parent))
                != self.sides.container(level, Side::Merged, Some(parent))
            {
                let detail = format!("{} has moved into or out of a prefab", level.title(parent));
                revised |= self.hold_placement(node, &detail.into());
            }
        }
        revised
    }

    /// Rewrites the transform of each node that is not at its target.
    pub(super) fn convert_placements(&mut self, level: &Level, ruling: &Ruling) -> bool {
        let held = held_placements(ruling);
        let (mut spaces, mut writes, mut impossible) = (HashMap::default(), Vec::new(), Vec::new());
        // Parents go first, and their children allow for what becomes of them.
        self.targets.sort_by_cached_key(|target| level.ancestors(target.node).count());
        let mut locals = HashMap::default();
        for target in self.targets.iter_mut().filter(|target| !held.contains(&target.node)) {
            let (node, parent) = (target.node, level.parent(target.node));
            let space = *spaces
                .entry((parent, target.frame))
                .or_insert_with(|| self.sides.space_with(level, Side::Merged, parent, target.frame, &locals));
            let written = Transform::of(&self.sides.object(level, Side::Merged, node));
            if space.is_some_and(|space| is_near(space * written.matrix(), target.matrix, target.extent)) {
                continue;
            }
            let current = self.sides.object(level, Side::Current, node);
            let Some(converted) = space.and_then(|space| written.changed_to(space.inverse() * target.matrix))
            else {
                impossible.push(node);
                continue;
            };
            // Rounding can keep a transform from coming any nearer.
            if converted == written {
                continue;
            }
            target.is_converted = true;
            locals.insert(node, converted.matrix());
            for (field, value) in converted.fields() {
                let value = if value == current.value(&field) { current.get(&field) } else { Some(value) };
                writes.push(Write { object: node, field, seen: Seen::Current, value });
            }
        }
        let mut revised = self.rewrite(writes);
        for node in impossible {
            let detail = format!("{} would have to shear to stay where it was put", level.title(node));
            revised |= self.hold_placement(node, &detail.into());
        }
        revised
    }

    /// Makes each held placement whole and as its author wrote it, and lists those that landed otherwise.
    pub(super) fn restore_held_placements(&mut self, level: &Level, ruling: &mut Ruling) {
        let held = held_placements(ruling);
        let placement = |side, node| self.sides.object(level, side, node).only(&PLACEMENT);
        for target in self.targets.iter().filter(|target| !held.contains(&target.node)) {
            let (before, after) = (placement(Side::Base, target.node), placement(Side::Made, target.node));
            if target.is_converted && target.is_theirs
                || level.parent(target.node) != after.id(&field::PARENT)
            {
                self.merged.as_written.push(Delta { id: target.node, before, after });
            }
            if target.is_theirs && ruling.delta(target.node).is_some_and(|it| it.touches(&field::PARENT)) {
                self.merged.kept_in_place.push(target.node);
            }
        }

        let mut causes = HashMap::<Id, (Reason, String)>::default();
        for held in ruling
            .held
            .extract_if(.., |held| {
                let is_across_parents = || {
                    let [made, current] =
                        [Side::Made, Side::Current].map(|side| self.sides.object(level, side, held.object));
                    !current.is_empty() && made.id(&field::PARENT) != current.id(&field::PARENT)
                };
                (TRANSFORM.contains(&held.field) || held.field == field::PARENT)
                    && held.reason != Reason::Invalid
                    && is_across_parents()
            })
            .collect::<Vec<_>>()
        {
            self.merged.rewritten.insert((held.object, held.field));
            causes.entry(held.object).or_insert((held.reason, held.detail));
        }
        for (node, (reason, detail)) in causes {
            let [base, made, current] =
                [Side::Base, Side::Made, Side::Current].map(|side| placement(side, node));
            let reparents = made.id(&field::PARENT) != base.id(&field::PARENT);
            for field in [field::PARENT].into_iter().chain(TRANSFORM) {
                // Under its own parent a transform must be whole. Under another, only what the author changed counts.
                let other = if reparents { &current } else { &base };
                if made.value(&field) != other.value(&field) {
                    ruling.held.push(Held::new(
                        node,
                        field.clone(),
                        made.get(&field),
                        reason,
                        detail.clone(),
                    ));
                }
            }
        }
        ruling.held.sort_by(|a, b| (a.object, &a.field).cmp(&(b.object, &b.field)));
    }
}

/// The nodes whose parent or transform is held.
fn held_placements(ruling: &Ruling) -> HashSet<Id> {
    let held =
        ruling.held.iter().filter(|held| held.field == field::PARENT || TRANSFORM.contains(&held.field));
    held.map(|held| held.object).collect()
}

/// Whether two transforms differ by no more than 32-bit rounding, where coordinates go up to `extent`.
pub(super) fn is_near(a: DAffine3, b: DAffine3, extent: f64) -> bool {
    const ROUNDING: f64 = 2e-6;
    let size = a.matrix3.abs().to_cols_array().into_iter().fold(0.0, f64::max);
    a.translation.abs_diff_eq(b.translation, ROUNDING * extent)
        && a.matrix3.abs_diff_eq(b.matrix3, 5.0 * ROUNDING * size)
}
