//! Real files, each beside the same model in another format.

use std::fs;
use std::path::PathBuf;

use setdress_model::{Kind, field};

use crate::pose::{Corner, assert_same, at_rest, volume};
use crate::tools::{assert_valid_as_gltf, parse, read, texels};

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SETDRESS_CORPUS").expect("SETDRESS_CORPUS is not set")).join(path)
}

/// Each file's name without the ending, and its path.
fn files(folder: &str, ending: &str) -> Vec<(String, PathBuf)> {
    let paths = fs::read_dir(corpus(folder)).unwrap().map(|entry| entry.unwrap().path());
    let named = |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(ending)?.to_owned(), path));
    let mut files: Vec<_> = paths.filter_map(named).collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn each_piece_of_a_kit_has_the_triangles_and_the_look_of_its_gltf() {
    let (references, mut pieces) = (files("kits/kaykit-dungeon", ".glb"), Vec::new());
    for (name, path) in [files("fbx/kaykit-dungeon", ".fbx"), files("obj/kaykit-dungeon", ".obj")].concat() {
        // The chest's OBJ is only a part of it.
        if path.ends_with("chest.obj") {
            continue;
        }
        // The kit's atlas lies with its OBJ files.
        let beside = |relative: &str| fs::read(corpus("obj/kaykit-dungeon").join(relative));
        let file_name = path.file_name().unwrap().to_str().unwrap();
        let piece = parse(file_name, &fs::read(&path).unwrap(), &beside).unwrap();
        assert_eq!(piece.warnings, [], "{file_name}");
        let reference = read(&references.iter().find(|it| it.0.trim_end_matches(".gltf") == name).unwrap().1);
        // The kit's own exporters disagree on the normals at some bevels.
        let same_look =
            |a: &Corner, b: &Corner| a.uvs[0].abs_diff_eq(b.uvs[0], 1e-3) && a.normal.dot(b.normal) > 0.0;
        assert_same(file_name, &at_rest(&piece), &at_rest(&reference), same_look);

        let [found, expected] = [&piece, &reference].map(|file| file.level.of_kind(Kind::Material)[0].1);
        for field in
            [field::BASE_COLOR, field::METALLIC, field::EMISSIVE, field::ALPHA_MODE, field::DOUBLE_SIDED]
        {
            assert_eq!(found.value(&field), expected.value(&field), "{file_name}: {field}");
        }
        assert!(
            (found.float(&field::ROUGHNESS) - expected.float(&field::ROUGHNESS)).abs() < 0.03,
            "{file_name}"
        );
        let atlas = texels(&piece, found, &field::BASE_COLOR_TEXTURE).unwrap();
        assert!(Some(atlas) == texels(&reference, expected, &field::BASE_COLOR_TEXTURE), "{file_name}");
        pieces.push(piece);
    }
    assert_valid_as_gltf(&pieces);
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn each_exporters_fbx_is_where_its_obj_is() {
    let mut scenes = Vec::new();
    for (name, path) in files("fbx/exporters", ".fbx") {
        let (scene, reference) = (read(&path), read(&path.with_extension("obj")));
        // An OBJ is in its program's units and axes.
        let (metres, is_z_up) = match &*name {
            "max_geometry_transform" => (0.0254, true),
            _ if name.starts_with("blender") && name != "blender_279_nested_meshes" => (1.0, false),
            _ => (0.01, false),
        };
        let mut expected = at_rest(&reference);
        for corner in &mut expected {
            let at = corner.position * metres;
            corner.position = if is_z_up { glam::Vec3::new(at.x, at.z, -at.y) } else { at };
        }
        let mut found = at_rest(&scene);
        // That OBJ has only the first of two objects.
        if name == "blender_340_z_up" {
            let (triangles, count) = (found.chunks(3), found.len());
            let is_cube = |it: &&[Corner]| {
                it.iter().all(|a| expected.iter().any(|b| a.position.abs_diff_eq(b.position, 1e-4)))
            };
            found = triangles.filter(is_cube).flatten().cloned().collect();
            assert_eq!(count - found.len(), 14 * 3);
        }
        assert_same(&name, &found, &expected, |_, _| true);
        assert!(volume(&found) * volume(&expected) >= 0.0, "{name} is inside out");
        let nodes = scene.level.of_kind(Kind::Node);
        assert!(
            nodes.iter().all(|(_, it)| it.flag(&field::VISIBLE) && !it.name().starts_with("Producer")),
            "{name}"
        );
        scenes.extend([scene, reference]);
    }
    assert_valid_as_gltf(&scenes);
}
