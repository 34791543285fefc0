//! Real files.

use std::fs;
use std::path::{Path, PathBuf};

use glam::{Vec3, Vec4, Vec4Swizzles};
use setdress_cook::{Cooker, Profile};
use setdress_geometry::{Geometry, TANGENT};
use setdress_model::{Home, Id, Kind, field};
use setdress_pack::{self as pack, CookedLevel};

use crate::builder::*;
use crate::lods::{assert_errors_are_true, has_level};

fn corpus() -> PathBuf {
    std::env::var_os("SETDRESS_CORPUS").expect("SETDRESS_CORPUS is not set").into()
}

fn read(path: &Path) -> LevelBuilder {
    let imported =
        setdress_gltf::import(&fs::read(path).unwrap(), &|name: &str| fs::read(path.with_file_name(name)));
    let imported = imported.unwrap();
    LevelBuilder { level: imported.level, blobs: imported.blobs }
}

fn area(positions: &[[f32; 3]], triangles: &[[u32; 3]]) -> f64 {
    let corners =
        triangles.iter().map(|triangle| triangle.map(|index| Vec3::from(positions[index as usize])));
    corners.map(|[a, b, c]| f64::from((b - a).cross(c - a).length())).sum()
}

fn assert_same_shape(builder: &LevelBuilder, cooked: &CookedLevel, name: &str) {
    for mesh in cooked.ids(pack::Kind::Mesh) {
        let blobs = builder.level.own(Id::from_bytes(mesh.0), &field::GEOMETRY).unwrap();
        for (blob, primitive) in blobs.as_list().unwrap().iter().zip(cooked.mesh(mesh).unwrap().primitives) {
            let source = Geometry::decode(&builder.blobs[&blob.as_blob().unwrap()]).unwrap();
            let geometry = cooked.geometry(primitive.geometry).unwrap();
            if geometry.topology == pack::Topology::Triangles {
                let before = area(&source.positions(), &source.triangles());
                let after = area(&geometry.positions, geometry.lods[0].indices.as_chunks().0);
                assert!((before - after).abs() <= before * 0.02, "{name}: area {before} became {after}");
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn every_file_cooks_and_verifies_with_its_nodes_and_shapes() {
    let index = fs::read_to_string(corpus().join("index.tsv")).unwrap();
    let names: Vec<_> = index.lines().skip(1).map(|line| line.split('\t').next().unwrap()).collect();
    assert!(!names.is_empty());
    // One cooker goes from file to file, so each is also a patch to the one before.
    for profile in [Profile::DESKTOP, Profile::MOBILE] {
        let (mut cooker, mut mounts) = (Cooker::new(profile), pack::Mounts::default());
        for (index, name) in names.iter().enumerate() {
            let builder = read(&corpus().join(name));
            let patch = file(&builder.cook_with(&mut cooker), (index > 0).then(|| mounts.level()));
            mounts.mount(&pack::Pack::from_bytes(patch).unwrap()).unwrap();
            mounts.level().verify().unwrap();

            let nodes = builder.level.of_kind(Kind::Node).into_iter();
            let nodes = nodes.filter(|(id, _)| builder.level.home(*id) == Home::Level);
            assert_eq!(world(mounts.level()).nodes().count(), nodes.count(), "{name}");
            assert_same_shape(&builder, mounts.level(), name);
        }
    }
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn flat_shaded_pieces_and_a_whole_map_get_good_levels_of_detail() {
    for (name, triangles, error) in [
        ("kits/kaykit-dungeon/barrel_large.gltf.glb", 187, 0.1),
        ("kits/kaykit-dungeon/wall.gltf.glb", 165, 0.04),
        ("kits/kenney-city/building-small-a.glb", 150, 0.12),
        ("lighting/zdm2.glb", 5000, 0.02),
    ] {
        let cooked = read(&corpus().join(name)).cook();
        let geometry = cooked.geometry(cooked.ids(pack::Kind::Geometry).next().unwrap()).unwrap();
        assert!(has_level(&geometry, triangles, error), "{name}");
        assert_errors_are_true(&geometry);
    }
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn basis_textures_look_like_the_files_that_they_were_made_from() {
    let [plain, basis] = ["areas.glb", "areas-compressed.glb"].map(|name| {
        let cooked = read(&corpus().join("levels/folio-areas").join(name)).cook();
        let materials = cooked.ids(pack::Kind::Material).map(|id| cooked.material(id).unwrap());
        let mean = |id| cooked.texture(id).unwrap().to_rgba8().mips.pop().unwrap();
        let mut means: Vec<_> =
            materials.filter_map(|it| Some((it.name, mean(it.textures.first()?.texture)))).collect();
        means.sort();
        means
    });
    assert!(!plain.is_empty() && plain.len() == basis.len());
    for ((name, plain), (_, basis)) in plain.iter().zip(basis) {
        let is_alike = plain.iter().zip(&basis).all(|(a, b)| a.abs_diff(*b) <= 8);
        assert!(is_alike, "{name}: {plain:?} and {basis:?}");
    }
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn made_tangents_agree_with_an_exporters() {
    let builder =
        read(&corpus().join("khronos-samples/AlphaBlendModeTest/glTF-Binary/AlphaBlendModeTest.glb"));
    let sources = builder.blobs.values().filter_map(|blob| Geometry::decode(blob).ok());
    let mut compared = 0;
    for with in sources.filter(|geometry| geometry.attributes.contains_key(TANGENT)) {
        let mut without = with.clone();
        without.attributes.remove(TANGENT);
        let [given, made] = [with, without].map(|geometry| {
            let mut builder = LevelBuilder::default();
            let texture = builder.texture(&image(1, 1, |_, _| [128, 128, 255, 255]));
            let material = builder.add(Kind::Material, [(field::NORMAL_TEXTURE, texture.into())]);
            let mesh = builder.mesh(&geometry, Some(material));
            let cooked = builder.cook_with(&mut Cooker::new(QUICK).only(mesh));
            cooked.geometry(cooked.ids(pack::Kind::Geometry).next().unwrap()).unwrap()
        });
        for (vertex, tangent) in made.tangents.iter().map(|&it| Vec4::from(it)).enumerate() {
            let agrees = |(other, given_tangent): (usize, &[f32; 4])| {
                (given.positions[other], given.normals[other])
                    == (made.positions[vertex], made.normals[vertex])
                    && given_tangent[3] == tangent.w
                    && Vec4::from(*given_tangent).xyz().dot(tangent.xyz()) > 0.99
            };
            assert!(given.tangents.iter().enumerate().any(agrees), "{tangent}");
            compared += 1;
        }
    }
    assert!(compared > 0);
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn a_damaged_image_of_any_format_cooks_or_is_named() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = [0, 0];
    for name in [
        "levels/folio-areas/areas-compressed.glb",
        "exporters/anex-room/room-transformed.glb",
        "levels/navcat-bridges/bridges.glb",
    ] {
        let source = read(&corpus().join(name));
        let textures = source.level.of_kind(Kind::Texture).into_iter();
        let images = textures.filter_map(|(_, it)| it.value(&field::IMAGE).as_blob());
        let mut images: Vec<_> = images.map(|hash| &source.blobs[&hash]).collect();
        images.sort_by_key(|image| image.len());
        for image in images.iter().take(3).cycle().take(3000) {
            let mut damaged = image.to_vec();
            for reach in [200, usize::MAX] {
                damaged[random.usize(..image.len().min(reach))] = random.u8(..);
            }
            let mut builder = LevelBuilder::default();
            let blob = builder.blob(damaged);
            let texture = builder.add(Kind::Texture, [(field::IMAGE, blob.into())]);
            let failure = builder.try_cook(&mut Cooker::new(QUICK).only(texture)).err();
            assert!(failure.as_ref().is_none_or(|error| error.asset == texture));
            outcomes[usize::from(failure.is_some())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}
