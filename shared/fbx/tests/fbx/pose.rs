//! What a level shows: its triangles in the world, animated, morphed and skinned by glTF's rules.

use glam::{Mat4, Quat, Vec2, Vec3, Vec4};
use setdress_geometry::{
    Array, COLOR_0, Curves, Geometry, JOINTS_0, NORMAL, POSITION, TEXCOORD_0, TEXCOORD_1, WEIGHTS_0,
};
use setdress_import::Imported;
use setdress_model::{Delta, Field, Id, Kind, Level, Object, Value, field};

#[derive(Clone, Debug)]
pub struct Corner {
    pub position: Vec3,
    pub normal: Vec3,
    pub uvs: [Vec2; 2],
    pub color: Vec4,
    pub material: String,
}

fn blob<'a>(file: &'a Imported, object: &Object, field: &Field) -> &'a [u8] {
    &file.blobs[&object.get(field).unwrap().as_blob().unwrap()]
}

/// The level with all its animations at `time`.
pub fn animated(file: &Imported, time: f32) -> Level {
    let mut level = file.level.clone();
    for (_, animation) in file.level.of_kind(Kind::Animation) {
        let curves = Curves::decode(blob(file, animation, &field::CURVES)).unwrap().0;
        for channel in animation.value(&field::CHANNELS).as_list().unwrap().iter() {
            let curve = &curves[channel.get("curve").unwrap().as_int().unwrap() as usize];
            let (times, values) = (curve.times.floats(), curve.values.floats());
            let keys: Vec<_> = values.chunks(values.len() / times.len()).collect();
            let next = times.partition_point(|it| *it < time).min(times.len() - 1);
            let last = next.saturating_sub(1);
            let share = ((time - times[last]) / (times[next] - times[last]).max(1e-9)).clamp(0.0, 1.0);
            let property = Field::from(channel.get("property").unwrap().as_str().unwrap());
            let value = if property == field::ROTATION {
                Quat::from_slice(keys[last]).slerp(Quat::from_slice(keys[next]), share).to_array().into()
            } else {
                Value::list(keys[last].iter().zip(keys[next]).map(|(a, b)| a + (b - a) * share))
            };
            let id = channel.get("node").unwrap().as_id().unwrap();
            let node = level.own_fields(id);
            level.apply(Delta::between(id, &node, &node.with(property, value)).as_slice());
        }
    }
    level
}

pub fn world(level: &Level, node: Id) -> Mat4 {
    glam::DMat4::from(level.world_matrix(node, &mut Default::default())).as_mat4()
}

/// Three for each triangle, anticlockwise from its front. `level` is the file's, as it is or [`animated`].
pub fn corners(file: &Imported, level: &Level) -> Vec<Corner> {
    let mut corners = Vec::new();
    for (id, node) in level.of_kind(Kind::Node) {
        let Some(mesh) = node.id(&field::MESH).and_then(|mesh| level.get(mesh)) else { continue };
        let morphs = node.get(&field::WEIGHTS).unwrap_or(mesh.value(&field::WEIGHTS));
        let morphs: Vec<_> = morphs.as_list().into_iter().flatten().filter_map(Value::as_f32).collect();
        let joints = node.id(&field::SKIN).and_then(|skin| level.get(skin)).map(|skin| {
            let bound =
                Array::decode(blob(file, skin, &field::INVERSE_BIND_MATRICES)).unwrap().elements([0.0; 16]);
            let pose = |(joint, bound): (&Value, _)| {
                world(level, joint.as_id().unwrap()) * Mat4::from_cols_array(&bound)
            };
            skin.value(&field::JOINTS).as_list().unwrap().iter().zip(bound).map(pose).collect::<Vec<_>>()
        });
        for (slot, hash) in mesh.geometry_slots().into_iter().enumerate() {
            let geometry = Geometry::decode(&file.blobs[&hash]).unwrap();
            let material = level.slot_material(node, slot).0.map_or("", |it| level.name(it));
            let vertices = vertices(&geometry, &morphs, joints.as_deref(), world(level, id), material);
            for mut triangle in geometry.triangles() {
                if joints.is_none() && world(level, id).determinant() < 0.0 {
                    triangle.reverse();
                }
                corners.extend(triangle.map(|vertex| vertices[vertex as usize].clone()));
            }
        }
    }
    corners
}

fn vertices(
    geometry: &Geometry,
    morphs: &[f32],
    joints: Option<&[Mat4]>,
    world: Mat4,
    material: &str,
) -> Vec<Corner> {
    let read = |name, fill: f32| -> Vec<Vec4> {
        let values = geometry.attribute(name, [fill; 4]).unwrap_or(vec![[fill; 4]; geometry.vertex_count()]);
        values.into_iter().map(Vec4::from).collect()
    };
    let [mut positions, normals, first_uvs, second_uvs, bones, shares] =
        [POSITION, NORMAL, TEXCOORD_0, TEXCOORD_1, JOINTS_0, WEIGHTS_0].map(|name| read(name, 0.0));
    for (target, weight) in geometry.targets.iter().zip(morphs) {
        for (position, offset) in positions.iter_mut().zip(target[POSITION].elements([0.0; 4])) {
            *position += Vec4::from(offset) * weight;
        }
    }
    let vertex = |(index, color): (usize, Vec4)| {
        let skinned =
            |joints: &[Mat4]| (0..4).map(|it| joints[bones[index][it] as usize] * shares[index][it]).sum();
        let matrix: Mat4 = joints.map_or(world, skinned);
        Corner {
            position: matrix.transform_point3(positions[index].truncate()),
            normal: matrix
                .inverse()
                .transpose()
                .transform_vector3(normals[index].truncate())
                .normalize_or_zero(),
            uvs: [first_uvs[index], second_uvs[index]].map(|uv| Vec2::new(uv.x, uv.y)),
            color,
            material: material.to_owned(),
        }
    };
    read(COLOR_0, 1.0).into_iter().enumerate().map(vertex).collect()
}

pub fn at_rest(file: &Imported) -> Vec<Corner> {
    corners(file, &file.level)
}

pub fn bounds(corners: &[Corner]) -> [Vec3; 2] {
    let positions = || corners.iter().map(|it| it.position);
    [positions().reduce(Vec3::min).unwrap(), positions().reduce(Vec3::max).unwrap()]
}

/// It is negative if the faces look inwards.
pub fn volume(corners: &[Corner]) -> f32 {
    corners.chunks(3).map(|it| it[0].position.dot(it[1].position.cross(it[2].position)) / 6.0).sum()
}

pub fn same_look(a: &Corner, b: &Corner) -> bool {
    a.normal.dot(b.normal) > 0.99
        && (0..2).all(|set| a.uvs[set].abs_diff_eq(b.uvs[set], 1e-3))
        && a.color.abs_diff_eq(b.color, 0.01)
        && a.material == b.material
}

/// Asserts that they have as many triangles, and that each corner of one is in the other.
#[track_caller]
pub fn assert_same(what: &str, found: &[Corner], expected: &[Corner], is_same: fn(&Corner, &Corner) -> bool) {
    assert_eq!(found.len() / 3, expected.len() / 3, "{what}: triangles");
    let [min, max] = bounds(expected);
    let tolerance = min.distance(max) * 2e-4;
    for (these, those) in [(found, expected), (expected, found)] {
        let mut those: Vec<_> = those.iter().collect();
        those.sort_by(|a, b| a.position.x.total_cmp(&b.position.x));
        for corner in these {
            let [start, end] = [-tolerance, tolerance]
                .map(|by| those.partition_point(|it| it.position.x < corner.position.x + by));
            let near =
                those[start..end].iter().filter(|it| it.position.abs_diff_eq(corner.position, tolerance));
            assert!(
                near.clone().any(|it| is_same(it, corner)),
                "{what}: {corner:?} is not among {:?}",
                Vec::from_iter(near)
            );
        }
    }
}
