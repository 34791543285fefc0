//! Pairing groups and instances by what is below them, where their own name and place have both changed.

use foldhash::HashSet;
use setdress_model::{Id, Kind, Level};

use super::{Matcher, Unpaired, full_name, signature};
use crate::tolerance::stem;

impl Matcher<'_> {
    /// Whether two nodes look like instances of different prefabs. One may have taken the other's place or name.
    pub(super) fn are_other_instances(&self, new: Id, old: Id) -> bool {
        if self.instance_outlines.is_empty() || self.stamps.get(&new) == Some(&old) {
            return false;
        }
        let outline =
            |side: usize, id| self.outlines[side].of(id).filter(|it| self.instance_outlines.contains(it));
        outline(0, new).zip(outline(1, old)).is_some_and(|(new, old)| new != old)
    }

    /// The unpaired nodes: of the base either its parts or the rest, and of the file all but duplicated instances.
    pub(super) fn loose_nodes(&self, parts: bool) -> Unpaired {
        let [mut new, mut old] = self.unpaired(Kind::Node);
        let instances = self.parts.values().map(|part| part.object).filter(|id| self.taken.contains(id));
        let instances: HashSet<Id> = instances.collect();
        let mut names: HashSet<&str> = instances.iter().map(|id| stem(self.base.name(*id))).collect();
        for id in old.iter().filter(|id| !self.parts.contains_key(id)) {
            names.remove(stem(self.base.name(*id)));
        }
        let is_duplicate = |id: &Id| match self.stamps.get(id).filter(|stamp| self.base.is_live(**stamp)) {
            Some(stamp) => instances.contains(stamp),
            None => self.outlines[0].of(*id).is_some() && names.contains(stem(self.file.name(*id))),
        };
        let mut duplicated = HashSet::default();
        for id in new.iter().copied().filter(|id| !instances.is_empty() && is_duplicate(id)) {
            if duplicated.insert(id) {
                duplicated.extend(self.file.descendants(id));
            }
        }
        new.retain(|id| !duplicated.contains(id));
        old.retain(|id| self.parts.contains_key(id) == parts);
        [new, old]
    }

    pub(super) fn by_outline(&mut self) {
        let sides = &mut self.loose_nodes(false);
        self.drop_duplicates(sides);
        let outline = |level: &Level, id| self.outlines[usize::from(!std::ptr::eq(level, self.file))].of(id);
        for [mut new, old] in self.group(sides, outline) {
            if new.len() == old.len() {
                // Blender has numbered their children, which are namesakes, in the order that they had.
                let names = |id: Id| self.file.live_children(Some(id)).map(|child| self.file.name(child));
                new.sort_by_cached_key(|id| names(*id).map(|name| (name.len(), name)).min());
                self.pair_in_order(&new, &old);
            } else {
                self.by_nearness([new, old]);
            }
        }
    }

    pub(super) fn within_instances(&mut self) {
        let loose = self.parts.iter().filter(|(id, _)| !self.taken.contains(id) && self.base.is_live(**id));
        let instances: HashSet<Id> = loose.map(|(_, part)| part.object).collect();
        let pairs = self.pairs.iter().filter(|(_, old)| instances.contains(old));
        let mut pairs: Vec<_> = pairs.map(|(new, old)| (*new, *old)).collect();
        pairs.sort_unstable();
        pairs.into_iter().for_each(|(new, old)| self.within_instance(new, old));
    }

    /// Pairs the parts that have another parent in the same instance.
    pub(super) fn within_instance(&mut self, new: Id, old: Id) {
        let sides = &mut [self.file.descendants(new), self.base.descendants(old)];
        self.drop_paired(sides);
        sides[1].retain(|id| self.parts.contains_key(id));
        self.by_unique(sides, |level, id| Some((stem(level.name(id)), signature(level, id))));
    }

    /// Pairs the parts that are left by name, and through them an instance that has also gained or lost some.
    pub(super) fn by_parts(&mut self) {
        if self.parts.is_empty() {
            return;
        }
        let key = |level, id| Some((stem(full_name(level, id)?), signature(level, id)));
        for [new, old] in self.group(&self.loose_nodes(true), key) {
            let (&[new], &[old]) = (&new[..], &old[..]) else { continue };
            let mut next = Some((new, old));
            while let Some((new, old)) = next
                && !self.pairs.contains_key(&new)
                && !self.taken.contains(&old)
            {
                self.pair(new, old);
                next = self
                    .file
                    .parent(new)
                    .zip(self.base.parent(old).filter(|_| self.parts.contains_key(&old)));
            }
        }
    }
}
