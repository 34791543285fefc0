//! The states that a merge compares, one object at a time.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use glam::DAffine3;

use super::Base;
use crate::{Delta, Id, Kind, Level, Object, Transform, Write, field};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Base,
    /// The base with the change.
    Made,
    /// The level before the merge.
    Current,
    /// The level with what has been tried so far.
    Merged,
}

/// Each method takes the level, which may have a trial ruling applied.
pub(super) struct Sides<'a> {
    base: Option<&'a dyn Base>,
    /// The objects that the merge writes to, as they were before it.
    current: HashMap<Id, Object>,
    /// The objects that the change writes to, as its author left them.
    made: HashMap<Id, Object>,
    /// So that no part of a tree is walked twice. It has nothing of the merged level, which changes.
    live: RefCell<HashMap<(Side, Id), bool>>,
}

impl<'a> Sides<'a> {
    /// `writes` are sorted by object.
    pub fn new(level: &Level, base: Option<&'a dyn Base>, writes: &[Write]) -> Self {
        let mut sides = Self::unchanged(base);
        sides.add(level, writes);
        sides
    }

    /// Notes more that the change's author has written.
    pub fn add(&mut self, level: &Level, writes: &[Write]) {
        for writes in writes.chunk_by(|a, b| a.object == b.object) {
            let unset =
                writes.iter().filter(|it| !it.field.is_whole_map()).map(|it| (it.field.clone(), true.into()));
            let set = writes
                .iter()
                .filter_map(|it| Some((it.field.clone(), it.field.fit(it.value.as_ref()?).ok()?)));
            self.change(level, writes[0].object, &unset.collect(), &set.collect());
        }
    }

    pub fn of_deltas(level: &Level, base: &'a dyn Base, deltas: &[Delta]) -> Self {
        let mut sides = Self::unchanged(Some(base));
        for delta in deltas {
            sides.change(level, delta.id, &delta.before, &delta.after);
        }
        sides
    }

    fn unchanged(base: Option<&'a dyn Base>) -> Self {
        Self { base, current: HashMap::default(), made: HashMap::default(), live: RefCell::default() }
    }

    fn change(&mut self, level: &Level, id: Id, unset: &Object, set: &Object) {
        self.will_write(level, id);
        let mut start = self.object(level, Side::Made, id);
        // A change that makes again what was once taken back writes only where that differs from what is left.
        if start.is_empty() && set.kind().is_none() && unset.has(&field::DELETED) {
            start = self.object(level, Side::Current, id);
        } else if set.kind().is_some() && self.current[&id].is_empty() {
            // The writes have all of it. The base may have an older form, whose making was held.
            start = Object::default();
        }
        self.made.insert(id, start.patched(unset, set));
    }

    /// Call this before the merge first writes to an object of its own accord.
    pub fn will_write(&mut self, level: &Level, id: Id) {
        self.current.entry(id).or_insert_with(|| level.own_fields(id));
    }

    /// An object's own fields, which are none if it does not exist.
    pub fn object(&self, level: &Level, side: Side, id: Id) -> Object {
        match (side, self.base) {
            (Side::Made, _) => {
                self.made.get(&id).cloned().unwrap_or_else(|| self.object(level, Side::Base, id))
            }
            (Side::Base, Some(base)) => base.object(id, &self.object(level, Side::Current, id)),
            (Side::Base | Side::Current, _) => {
                self.current.get(&id).or(level.object(id)).cloned().unwrap_or_default()
            }
            (Side::Merged, _) => level.own_fields(id),
        }
    }

    pub fn parent(&self, level: &Level, side: Side, id: Id) -> Option<Id> {
        self.object(level, side, id).id(&field::PARENT)
    }

    /// `start`, its parent, and so on. A change may be invalid, so this stops at a cycle.
    pub fn chain(&self, level: &Level, side: Side, start: Option<Id>) -> impl Iterator<Item = Id> {
        let mut seen = HashSet::default();
        std::iter::successors(start, move |id| self.parent(level, side, *id))
            .take_while(move |id| seen.insert(*id))
    }

    /// The prefab, scene or terrain that `start` is or is in.
    pub fn container(&self, level: &Level, side: Side, start: Option<Id>) -> Option<Id> {
        let top = self.chain(level, side, start).last();
        // An override is in nothing, on a side that has it as on one that has yet to.
        let holds = |kind| !matches!(kind, Kind::Node | Kind::Override);
        top.filter(|top| self.object(level, side, *top).kind().is_some_and(holds))
    }

    /// Whether the other side has taken a node into or out of a prefab, by itself or with an ancestor.
    pub fn has_changed_container(&self, level: &Level, node: Id) -> bool {
        self.container(level, Side::Base, Some(node)) != self.container(level, Side::Current, Some(node))
    }

    /// The transform from the space of `start` to that of `frame`, if that is `start` or above it.
    pub fn space(&self, level: &Level, side: Side, start: Option<Id>, frame: Option<Id>) -> Option<DAffine3> {
        self.space_with(level, side, start, frame, &HashMap::default())
    }

    /// The same, where some nodes have these transforms in place of their own.
    pub fn space_with(
        &self,
        level: &Level,
        side: Side,
        start: Option<Id>,
        frame: Option<Id>,
        locals: &HashMap<Id, DAffine3>,
    ) -> Option<DAffine3> {
        let mut matrix = DAffine3::IDENTITY;
        for id in self.chain(level, side, start) {
            if Some(id) == frame {
                return Some(matrix);
            }
            let own = || Transform::of(&self.object(level, side, id)).matrix();
            matrix = locals.get(&id).copied().unwrap_or_else(own) * matrix;
        }
        frame.is_none().then_some(matrix)
    }

    pub fn is_live(&self, level: &Level, side: Side, id: Id) -> bool {
        if side == Side::Merged {
            return level.is_live(id);
        }
        let mut known = self.live.borrow_mut();
        let mut path = Vec::new();
        let mut next = id;
        let is_live = loop {
            if let Some(known) = known.get(&(side, next)) {
                break *known;
            }
            // Noted at once, so that the walk ends at a cycle.
            known.insert((side, next), true);
            path.push(next);
            let object = self.object(level, side, next);
            if next != Id::LEVEL && (object.kind().is_none() || object.flag(&field::DELETED)) {
                break false;
            }
            match object.id(&field::PARENT).or_else(|| object.id(&field::INSTANCE)) {
                Some(above) => next = above,
                None => break true,
            }
        };
        known.extend(path.into_iter().map(|id| ((side, id), is_live)));
        is_live
    }

    /// Whether the other side has made or changed an object. Its place in a list is nobody's work.
    pub fn other_side_changed(&self, level: &Level, id: Id) -> bool {
        let content = |side| self.object(level, side, id).without(&[field::ORDER]);
        let (base, current) = (content(Side::Base), content(Side::Current));
        let was_restored = base.flag(&field::DELETED) && !current.flag(&field::DELETED);
        was_restored || current != base && current != content(Side::Made).without(&[field::DELETED])
    }
}
