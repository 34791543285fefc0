//! What a scatter's sources draw, and the tables of where they draw it.

use foldhash::HashMap;
use glam::DAffine3;
use setdress_geometry::{Array, Component, Geometry, Mode, Shape};
use setdress_model::{Delta, Id, Kind, Level, Object, Transform, field};

use crate::Instance;

/// The attributes of a node's `instances`, which is a geometry of points. They are those of glTF's
/// `EXT_mesh_gpu_instancing`.
pub const INSTANCE_ATTRIBUTES: [&str; 3] = ["TRANSLATION", "ROTATION", "SCALE"];

/// How many meshes a scattered prefab may have.
const MAX_SOURCE_MESHES: usize = 64;

/// One mesh of a source.
pub(super) struct SourceMesh {
    /// The mesh, with the materials that replace its own.
    pub fields: Object,
    /// From the mesh's space to the instance's.
    pub matrix: DAffine3,
}

pub(super) fn source_meshes(level: &Level, source: Id) -> Result<Vec<SourceMesh>, String> {
    if level.kind(source) == Some(Kind::Mesh) {
        let fields = [(field::MESH, source.into())].into_iter().collect();
        return Ok(vec![SourceMesh { fields, matrix: DAffine3::IDENTITY }]);
    }
    let (mut level, instance) = (level.clone(), source.derive("scattered"));
    let node = [(field::KIND, Kind::Node.into()), (field::PREFAB, source.into())].into_iter().collect();
    level.apply(&[Delta::creating(instance, node)]);
    let mut shown = HashMap::from_iter([(instance, DAffine3::IDENTITY)]);
    let mut found = Vec::new();
    for part in level.parts(instance).iter().filter_map(|address| level.resolve(address)) {
        let above = part.object.id(&field::PARENT).and_then(|parent| shown.get(&parent));
        let ships = part.object.flag(&field::VISIBLE) && !part.object.flag(&field::EDITOR_ONLY);
        let Some(above) = above.filter(|_| ships) else { continue };
        let matrix = *above * Transform::of(&part.object).matrix();
        shown.insert(part.id, matrix);
        if part.object.id(&field::MESH).is_some_and(|mesh| level.is_live(mesh))
            && matrix.matrix3.determinant().is_normal()
        {
            let drawn = [field::MESH, field::MATERIALS, field::PARAMETERS, field::WEIGHTS];
            let fields = part.object.differing(&part.object.without(&drawn));
            found.push((part.id, SourceMesh { fields, matrix }));
        }
    }
    if found.len() > MAX_SOURCE_MESHES {
        return Err(format!(
            "it has {} meshes, and one that is scattered may have {MAX_SOURCE_MESHES}",
            found.len()
        ));
    }
    found.sort_unstable_by_key(|(id, _)| *id);
    Ok(found.into_iter().map(|(_, mesh)| mesh).collect())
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
