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
        // An export leaves out a mesh or a skin that glTF cannot express.
        let was_left_out = |field: &Field| {
            let used = old.id(field).and_then(|id| base.get(id));
            !new.has(field) && used.is_some_and(|it| why_unwritable(base, it).is_some())
        };
        fields.extend([field::MESH, field::SKIN].into_iter().filter(was_left_out));
        fields
    }
}

impl RoundTrip for GltfRoundTrip {
    fn as_exported(&self, level: &Level) -> ExportedLevel {
        let mut exported = crate::flatten::flatten(level, &mut Warnings::default());
        // An export has no animation that drives nothing in it, so the file's author has not deleted those.
        let flat = &mut exported.level;
        let is_gone = |target: &Option<Id>| target.is_some_and(|id| !flat.is_live(id));
        let mut idle = flat.of_kind(Kind::Animation);
        idle.retain(|(_, animation)| animation.channel_targets().iter().all(is_gone));
        let removals: Vec<_> =
            idle.into_iter().filter_map(|(id, it)| Delta::between(id, it, &Object::default())).collect();
        flat.apply(&removals);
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
