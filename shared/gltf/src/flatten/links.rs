//! A prefab's node is in a file only as the parts of instances. Channels and carried links follow it there.

use setdress_import::{Loss, Warnings};
use setdress_model::{Address, Id, Level, Object, PartIndex, field};

pub struct Linker<'a> {
    pub level: &'a Level,
    pub index: &'a PartIndex,
    pub warnings: &'a mut Warnings,
}

impl Linker<'_> {
    /// The part that a link to a prefab's node leads to: in the user's own instance if that has one, and otherwise
    /// in the first. Any other target stays as it is.
    pub fn part_for(&mut self, target: Id, user: Option<&Address>) -> Id {
        if let Some(nearest) = user.and_then(|user| self.index.nearest(target, user)) {
            return nearest.id();
        }
        let parts = self.index.of(target);
        if parts.len() > 1 {
            let reason =
                "an extension names this node of a prefab once, so it reaches only the first instance";
            self.warnings.add(self.level.title(target), Loss::LeftOut(reason));
        }
        parts.first().map_or(target, Address::id)
    }

    /// The object with each link to a prefab's node led to a part. `user` is its address, if it is a part itself.
    pub fn follow(&mut self, object: Object, user: Option<&Address>) -> Object {
        let mut followed = Vec::new();
        for (pointer, target) in object.entries(&field::GLTF_LINKS) {
            let part = target.as_id().map(|target| self.part_for(target, user));
            if part != target.as_id() {
                followed.push((field::GLTF_LINKS.entry(pointer), part.into()));
            }
        }
        if followed.is_empty() { object } else { object.overlaid(&followed.into_iter().collect()) }
    }

    /// The animation with one channel for each instance, where it had one for a prefab's node.
    pub fn animation(&self, animation: &Object) -> Object {
        animation.with_channel_targets(|target| match target.map_or(&[][..], |node| self.index.of(node)) {
            [] => vec![target],
            parts => parts.iter().map(|part| Some(part.id())).collect(),
        })
    }
}
