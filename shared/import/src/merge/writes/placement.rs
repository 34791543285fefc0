//! Where a file's nodes are, in the spaces of the parents that they have in the level.

use foldhash::HashMap;
use glam::DAffine3;
use setdress_model::{Id, Level, Object, Transform, field};

use super::PlanWriter;
use crate::tolerance::{same_pose, same_position};

/// The world matrices that have been worked out in one level.
pub type Places = HashMap<Id, DAffine3>;

impl PlanWriter<'_> {
    /// The object in the level's terms: variants become overrides, and no node hangs from a part.
    pub(super) fn in_level_terms(
        &self,
        id: Id,
        object: &Object,
        file: &Level,
        places: &mut Places,
    ) -> Object {
        let object = self.without_variants(object);
        let parts = &self.current.parts;
        let Some(part) =
            object.id(&field::PARENT).and_then(|it| parts.get(&it)).filter(|_| !parts.contains_key(&id))
        else {
            return object;
        };
        let relative = file.world_matrix(part.object, places).inverse() * file.world_matrix(id, places);
        placed(object.with(field::PARENT, part.object), relative)
    }
}

/// The node with `matrix` as its transform. Below a parent that is scaled to nothing, none gives that place.
fn placed(node: Object, matrix: DAffine3) -> Object {
    let old = Transform::of(&node);
    let changed =
        old.changed_to(matrix).into_iter().flat_map(|new| new.fields().into_iter().zip(old.fields()));
    match Object::fitted(changed.filter(|(new, old)| new != old).map(|(new, _)| new)) {
        Ok(transform) => node.overlaid(&transform),
        Err(_) => node,
    }
}

/// A node that was only given a new parent stays exactly where it `was`, since the merge allows for less rounding than
/// an editor makes.
pub fn unrounded(id: Id, node: Object, was: DAffine3, file: &Level, places: &mut Places) -> Object {
    let is = file.world_matrix(id, places);
    if !same_position(&was, &is) || !same_pose(&was, &is) {
        return node;
    }
    let parent =
        node.id(&field::PARENT).map_or(DAffine3::IDENTITY, |parent| file.world_matrix(parent, places));
    placed(node, parent.inverse() * was)
}
