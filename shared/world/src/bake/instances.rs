//! What a scatter's sources draw, and the tables of where they draw it.

use foldhash::HashMap;
use glam::DAffine3;
use setdress_geometry::{Array, Component, Geometry, Mode, Shape};
use setdress_model::{Delta, Id, Kind, Level, Object, Resolved, Transform, field};

use crate::{COLLIDER_FIELDS, Collider, Instance, SHAPE_FIELDS, Volume};

/// The attributes of a node's `instances`, which is a geometry of points. They are those of glTF's
/// `EXT_mesh_gpu_instancing`.
pub const INSTANCE_ATTRIBUTES: [&str; 3] = ["TRANSLATION", "ROTATION", "SCALE"];

/// How many meshes a scattered prefab may have.
const MAX_SOURCE_MESHES: usize = 64;

/// One mesh or collider of a source.
pub(super) struct SourceMesh {
    /// The fields of a node that has it.
    pub fields: Object,
    /// From the mesh's space to the instance's.
    pub matrix: DAffine3,
}

/// What a source draws and, `with_colliders`, what it collides with.
pub(super) fn source_meshes(
    level: &Level,
    source: Id,
    with_colliders: bool,
) -> Result<Vec<SourceMesh>, String> {
    if level.kind(source) == Some(Kind::Mesh) {
        let fields = [(field::MESH, source.into())].into_iter().collect();
        return Ok(vec![SourceMesh { fields, matrix: DAffine3::IDENTITY }]);
    }
    let (mut level, instance) = (level.clone(), source.derive("scattered"));
    let node = [(field::KIND, Kind::Node.into()), (field::PREFAB, source.into())].into_iter().collect();
    level.apply(&[Delta::creating(instance, node)]);
    let root = Inherited { matrix: DAffine3::IDENTITY, is_visible: true, collider: Object::default() };
    let (mut shipped, mut found) = (HashMap::from_iter([(instance, root)]), Vec::new());
    for Resolved { id, object: part, .. } in level.parts(instance).iter().filter_map(|it| level.resolve(it)) {
        let above = part.id(&field::PARENT).and_then(|parent| shipped.get(&parent));
        let Some(above) = above.filter(|_| !part.flag(&field::EDITOR_ONLY)) else { continue };
        let matrix = above.matrix * Transform::of(&part).matrix();
        let is_visible = above.is_visible && part.flag(&field::VISIBLE);
        let mut inherited =
            if part.flag(&field::VISIBLE) { above.collider.clone() } else { Object::default() };
        let (drawn, mut pieces) = (drawn_fields(&level, &part), Vec::new());
        if !drawn.is_empty() && is_visible {
            pieces.push(drawn.clone());
        }
        if !drawn.is_empty() && !inherited.is_empty() {
            pieces.push(inherited.overlaid(&drawn.with(field::VISIBLE, false)));
        }
        if let Some(collider) = Collider::of(&part).filter(|_| with_colliders) {
            let own = part.only(&COLLIDER_FIELDS);
            match collider.volume {
                Volume::Triangles { mesh, .. } if mesh.is_none_or(|mesh| !level.is_live(mesh)) => {
                    if drawn.is_empty() {
                        inherited = own;
                    } else {
                        pieces.push(own.overlaid(&drawn.with(field::VISIBLE, false)));
                    }
                }
                _ => pieces.push(own),
            }
        }
        if matrix.matrix3.determinant().is_normal() {
            found.extend(pieces.into_iter().map(|fields| (id, SourceMesh { fields, matrix })));
        }
        shipped.insert(id, Inherited { matrix, is_visible, collider: inherited });
    }
    let colliders = found.iter().filter(|(_, it)| it.fields.has(&field::COLLIDER)).count();
    for (count, what) in [(found.len() - colliders, "meshes"), (colliders, "colliders")] {
        if count > MAX_SOURCE_MESHES {
            return Err(format!(
                "it has {count} {what}, and one that is scattered may have {MAX_SOURCE_MESHES}"
            ));
        }
    }
    found.sort_by_key(|(id, _)| *id);
    Ok(found.into_iter().map(|(_, mesh)| mesh).collect())
}

/// What a part passes on to those below it.
struct Inherited {
    matrix: DAffine3,
    is_visible: bool,
    /// The fields of a collider that is made from all that is drawn below it. Each such mesh gets its own.
    collider: Object,
}

/// The part's shape or live mesh with its materials, or else nothing.
fn drawn_fields(level: &Level, part: &Object) -> Object {
    let look = part.only(&[field::MATERIALS, field::PARAMETERS]);
    if part.has(&field::SHAPE) {
        look.overlaid(&part.only(&SHAPE_FIELDS))
    } else if part.id(&field::MESH).is_some_and(|mesh| level.is_live(mesh)) {
        look.overlaid(&part.only(&[field::MESH, field::WEIGHTS]))
    } else {
        Object::default()
    }
}

/// Where a mesh is drawn for each of these instances. `matrix` must not shear.
pub(super) fn table(instances: &[Instance], matrix: DAffine3) -> Result<Geometry, setdress_geometry::Error> {
    let (scale, rotation, translation) = matrix.to_scale_rotation_translation();
    let (mut translations, mut rotations, mut scales) = (Vec::new(), Vec::new(), Vec::new());
    for instance in instances {
        let (turn, size) = (instance.orientation(), f64::from(instance.scale));
        let origin = crate::reader::vector(instance.translation);
        translations.push((origin + turn * (translation * size)).as_vec3().to_array());
        rotations.extend(Instance::packed(turn * rotation).map(i16::to_le_bytes).as_flattened());
        scales.push((scale * size).as_vec3().to_array());
    }
    let rotations = Array::new(Component::I16, Shape::Vec4, true, rotations)?;
    let arrays = [Array::from_floats(&translations), rotations, Array::from_floats(&scales)];
    let named = INSTANCE_ATTRIBUTES.into_iter().zip(arrays);
    Ok(named.fold(Geometry::new(Mode::Points, None), |table, (name, array)| table.with(name, array)))
}
