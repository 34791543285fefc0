//! What a merge needs to know about glTF and the programs that write it.

mod animations;
mod blender;
mod carried;
mod rigs;

use std::sync::Arc;

use foldhash::HashSet;
use setdress_import::{
    ExportedLevel, Imported, Loss, Quirks, Result, RoundTrip, SameTarget, Versions, Warnings,
};
use setdress_model::{Delta, Field, Id, Kind, Level, Object, field};
use setdress_world::{COLLIDER_FIELDS, SHAPE_FIELDS, SizedShape};

use crate::{export::why_unwritable, physics};

struct GltfRoundTrip {
    by_blender: bool,
    /// The extensions that the exporter is seen to write. It may have left out any other.
    extensions: HashSet<Arc<str>>,
    /// Likewise whether it writes markers.
    has_markers: bool,
}

pub fn of(file: &Imported) -> Box<dyn RoundTrip> {
    let any_has = |field| file.level.all().any(|(_, object)| object.has(&field));
    let extensions = file.level.all().flat_map(|(_, object)| carried::extensions(object));
    let extensions = extensions.chain(any_has(field::COLLIDER).then(|| physics::EXTENSION.into())).collect();
    // Where stamps have survived, so have all custom properties.
    let has_markers = !file.stamps.is_empty() || any_has(field::MARKER);
    Box::new(GltfRoundTrip { by_blender: file.generator.contains("Blender"), extensions, has_markers })
}

impl GltfRoundTrip {
    /// The fields of shapes, colliders, markers and grids that the file has no say in. It has only what they come
    /// to, and an editor may have left that out.
    fn unchanged_built_ins(&self, base: &Level, old: &Object, new: &Object) -> Vec<Field> {
        let mut fields = Vec::new();
        if SizedShape::of(old) == SizedShape::of(new) {
            fields.extend(SHAPE_FIELDS.iter().cloned().chain(old.has(&field::SHAPE).then_some(field::MESH)));
        }
        if !self.extensions.contains(physics::EXTENSION) || physics::same_collider(base, old, new) {
            fields.extend(COLLIDER_FIELDS.iter().cloned());
        }
        fields.extend((!self.has_markers).then_some(field::MARKER));
        fields.extend((!new.has(&field::GRID)).then_some(field::GRID));
        fields
    }
}

/// Removes what an export has no place for, so that the file's author is not taken to have deleted it: an animation
/// that drives nothing, and a mesh or a skin that glTF cannot express, with each node's use of it.
fn left_out(flat: &Level) -> Vec<Delta> {
    let is_gone = |target: &Option<Id>| target.is_some_and(|id| !flat.is_live(id));
    let is_left_out = |object: &Object| {
        object.kind() == Some(Kind::Animation) && object.channel_targets().iter().all(is_gone)
            || why_unwritable(flat, object).is_some()
    };
    let mut removals = Vec::new();
    for (id, object) in flat.all().filter(|(id, _)| flat.is_live(*id)) {
        let is_lost = |field: &Field| object.id(field).and_then(|it| flat.get(it)).is_some_and(is_left_out);
        let lost: Vec<_> = [field::MESH, field::SKIN].into_iter().filter(is_lost).collect();
        if is_left_out(object) {
            removals.extend(Delta::between(id, object, &Object::default()));
        } else if !lost.is_empty() {
            removals.extend(Delta::between(id, object, &object.without(&lost)));
        }
    }
    removals
}

impl RoundTrip for GltfRoundTrip {
    fn as_exported(&self, level: &Level) -> ExportedLevel {
        let mut exported = crate::flatten::flatten(level, &mut Warnings::default());
        let removals = left_out(&exported.level);
        exported.level.apply(&removals);
        exported
    }

    fn quirks(&self, versions: Versions) -> Result<Quirks> {
        Ok(Quirks {
            unchanged: if self.by_blender { rigs::unchanged(versions)? } else { Default::default() },
            // The names of morph targets.
            own_extras: &["targetNames"],
            adds_empty_scenes: self.by_blender,
            drops_animations: self.by_blender,
            renames_split_assets: self.by_blender,
        })
    }

    fn undo_quirks(&self, versions: Versions, old: &Object, mut new: Object) -> Result<Object> {
        if self.by_blender {
            new = blender::undo_quirks(versions, old, &new)?;
        }
        // Extras that are not a map have no room for these.
        if old.kind() == Some(Kind::Node) && new.value(&field::GLTF).get("extras").is_some() {
            new = with_old_values(old, &new, &[field::COMPONENTS, field::EDITOR_ONLY, field::MARKER]);
        }
        Ok(with_old_values(old, &new, &self.unchanged_built_ins(versions.base, old, &new)))
    }

    fn carried_fields(&self) -> &'static [Field] {
        static FIELDS: [Field; 4] = [field::GLTF, field::GLTF_LINKS, field::GLTF_BLOBS, field::GLTF_GRAPHS];
        &FIELDS
    }

    fn merge_carried(
        &self,
        base: &Level,
        old: &Object,
        new: &Object,
        same_target: SameTarget,
    ) -> Result<Object> {
        carried::merge(self, base, old, new, same_target)
    }

    fn add_carried(
        &self,
        level: &Object,
        exported: &Object,
        old: Option<&Object>,
        new: &Object,
        is_part: bool,
    ) -> (Object, Vec<Loss>) {
        carried::add(level, exported, old, new, is_part)
    }
}

fn with_old_values(old: &Object, new: &Object, fields: &[Field]) -> Object {
    new.without(fields).overlaid(&old.differing(&old.without(fields)))
}
