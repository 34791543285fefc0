//! Scenes that Blender exports as FBX and OBJ, beside its glTF of the same.

use std::process::Command;

use glam::Vec3;
use setdress_import::Imported;
use setdress_model::{Field, Kind, Value, field};

use crate::pose::{animated, assert_same, at_rest, corners, same_look, volume, world};
use crate::tools::{assert_valid_as_gltf, find, read, repository, run, texels};

fn is_near(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| is_near(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| is_near(&a.1, &b.1))
        }
        _ => a.as_f64().zip(b.as_f64()).map_or(a == b, |(a, b)| (a - b).abs() <= 1e-3 * a.abs().max(1.0)),
    }
}

fn assert_same_fields(what: &str, file: &Imported, reference: &Imported, kind: Kind, fields: &[Field]) {
    for (_, expected) in reference.level.of_kind(kind) {
        let (name, (_, found)) = (expected.name(), find(file, kind, expected.name()));
        for field in fields {
            let [found, expected] = [found, expected].map(|it| it.value(field));
            assert!(is_near(&found, &expected), "{what}: {name}.{field} is {found}, not {expected}");
        }
    }
}

fn assert_same_materials(what: &str, file: &Imported, reference: &Imported) {
    use field::*;
    let fields = [BASE_COLOR, METALLIC, ROUGHNESS, EMISSIVE, EMISSIVE_STRENGTH, ALPHA_MODE, NORMAL_SCALE];
    assert_same_fields(what, file, reference, Kind::Material, &fields);
    for (_, expected) in reference.level.of_kind(Kind::Material) {
        let (_, found) = find(file, Kind::Material, expected.name());
        for (slot, channels) in
            [(BASE_COLOR_TEXTURE, 0..4), (NORMAL_TEXTURE, 0..3), (METALLIC_ROUGHNESS_TEXTURE, 1..3)]
        {
            let read = |file, material| -> Vec<_> {
                texels(file, material, &slot)
                    .iter()
                    .flatten()
                    .map(|it| it[channels.clone()].to_vec())
                    .collect()
            };
            assert_eq!(read(file, found), read(reference, expected), "{what}: {}.{slot}", found.name());
        }
    }
}

fn assert_same_stage(what: &str, file: &Imported, reference: &Imported) {
    use field::*;
    assert_same_fields(
        what,
        file,
        reference,
        Kind::Light,
        &[LIGHT_TYPE, COLOR, INTENSITY, INNER_CONE, OUTER_CONE],
    );
    let fields = [PROJECTION, FIELD_OF_VIEW, ASPECT_RATIO, NEAR, FAR, HALF_SIZE];
    assert_same_fields(what, file, reference, Kind::Camera, &fields);
    // A skinned mesh is placed by its joints alone.
    for (id, node) in reference.level.of_kind(Kind::Node).into_iter().filter(|(_, it)| !it.has(&SKIN)) {
        let matrices =
            [world(&file.level, find(file, Kind::Node, node.name()).0), world(&reference.level, id)];
        let points = [Vec3::ZERO, Vec3::NEG_Z, Vec3::Y];
        let count = if node.has(&CAMERA) { 3 } else { 1 + usize::from(node.has(&LIGHT)) };
        for point in &points[..count] {
            let [found, expected] = matrices.map(|matrix| matrix.transform_point3(*point));
            assert!(found.abs_diff_eq(expected, 1e-3), "{what}: {} has {point} at {found}", node.name());
        }
    }
}

#[test]
#[ignore = "needs Blender: set SETDRESS_BPY to a Python that has bpy"]
fn its_fbx_and_obj_give_what_its_gltf_gives() {
    let folder = tempfile::tempdir().unwrap();
    let python = std::env::var_os("SETDRESS_BPY").expect("SETDRESS_BPY is not set");
    run(Command::new(python).arg(repository("tests/python/fbx_scenes.py")).arg(folder.path()));
    let mut files = Vec::new();
    for scene in ["tree", "surfaces", "stage", "rig"] {
        let reference = read(&folder.path().join(format!("{scene}.glb")));
        for way in ["default", "embedded", "z_up"] {
            let what = &format!("{scene}.{way}.fbx");
            let file = read(&folder.path().join(what));
            assert_eq!(file.warnings, [], "{what}");
            for time in [0.0, 0.5, 1.0] {
                let [found, expected] = [&file, &reference].map(|it| corners(it, &animated(it, time)));
                assert_same(&format!("{what} at {time} s"), &found, &expected, same_look);
                assert!((volume(&found) / volume(&expected) - 1.0).abs() < 0.1, "{what}");
            }
            assert_same_materials(what, &file, &reference);
            assert_same_fields(what, &file, &reference, Kind::Material, &[field::BASE_COLOR_UV]);
            assert_same_fields(what, &file, &reference, Kind::Node, &[field::EXTRAS]);
            assert_same_stage(what, &file, &reference);
            let geometry = |file: &Imported| file.level.of_kind(Kind::Mesh).len();
            assert_eq!(geometry(&file), geometry(&reference), "{what}: meshes");
            files.push(file);
        }
        let obj = read(&folder.path().join(format!("{scene}.obj")));
        assert_same(scene, &at_rest(&obj), &at_rest(&reference), |a, b| a.color.abs_diff_eq(b.color, 0.01));
        assert_same_materials(&format!("{scene}.obj"), &obj, &reference);
        files.push(obj);
    }
    assert_valid_as_gltf(&files);
}
