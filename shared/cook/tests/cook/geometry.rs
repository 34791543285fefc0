//! Cooked geometry.

use glam::{Mat4, Vec3};
use setdress_cook::Cooker;
use setdress_geometry::{self as source, Array, Mode, POSITION};
use setdress_model::{Kind, field};
use setdress_pack::{self as pack, CookedLevel, Geometry, Topology};

use crate::builder::*;

fn only_geometry(level: &CookedLevel) -> Geometry {
    assert_eq!(count(level, pack::Kind::Geometry), 1);
    level.geometry(level.ids(pack::Kind::Geometry).next().unwrap()).unwrap()
}

fn placed(geometry: &source::Geometry) -> (LevelBuilder, setdress_model::Id) {
    let mut builder = LevelBuilder::default();
    let mesh = builder.mesh(geometry, None);
    let node = builder.add(Kind::Node, [(field::MESH, mesh.into())]);
    (builder, node)
}

fn cook(geometry: &source::Geometry) -> Geometry {
    only_geometry(&placed(geometry).0.cook())
}

fn points(mode: Mode, positions: &[[f32; 3]]) -> source::Geometry {
    source::Geometry::new(mode, None).with(POSITION, Array::from_floats(positions))
}

#[test]
fn equal_geometry_ships_once_even_if_one_copy_has_no_indices() {
    let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
    let order = [0, 1, 2, 0, 2, 3];
    let (mut builder, _) = placed(&points(Mode::Triangles, &order.map(|index| corners[index as usize])));
    let indexed = source::Geometry { indices: Some(order.to_vec()), ..points(Mode::Triangles, &corners) };
    let mesh = builder.mesh(&indexed, None);
    builder.add(Kind::Node, [(field::MESH, mesh.into())]);
    assert_eq!(only_geometry(&builder.cook()).positions.len(), 4);
}

#[test]
fn every_mode_becomes_a_list() {
    let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
    for (mode, topology, indices) in [
        (Mode::Points, Topology::Points, 4),
        (Mode::Lines, Topology::Lines, 4),
        (Mode::LineLoop, Topology::Lines, 8),
        (Mode::LineStrip, Topology::Lines, 6),
        (Mode::Triangles, Topology::Triangles, 3),
        (Mode::TriangleStrip, Topology::Triangles, 6),
        (Mode::TriangleFan, Topology::Triangles, 6),
    ] {
        let cooked = cook(&points(mode, &corners));
        assert_eq!((cooked.topology, cooked.lods[0].indices.len()), (topology, indices), "{mode:?}");
    }
}

#[test]
fn geometry_that_draws_nothing_still_cooks() {
    let no_positions =
        source::Geometry::new(Mode::Triangles, None).with(source::NORMAL, Array::from_floats(&[[1.0; 3]; 3]));
    for geometry in [no_positions, points(Mode::Triangles, &[[1.0; 3]; 3]), points(Mode::Lines, &[[1.0; 3]])]
    {
        assert_eq!(cook(&geometry).lods[0].indices, [0_u32; 0]);
    }
}

#[test]
fn a_position_that_is_no_number_is_refused() {
    let (builder, _) = placed(&points(Mode::Points, &[[0.0, f32::NAN, 0.0]]));
    assert!(
        builder.try_cook(&mut Cooker::new(QUICK)).unwrap_err().to_string().contains("not a finite number")
    );
}

#[test]
fn pieces_of_different_sizes_still_meet_exactly() {
    let shared = [0.123_456_7, 7.654_321, -3.333_333];
    let [small, large] =
        [1.5, 150.0].map(|size| cook(&points(Mode::Lines, &[shared, [size; 3]])).positions[0]);
    assert_eq!(small, large);
    assert!(Vec3::from(small).abs_diff_eq(shared.into(), 1.0 / 32768.0));
}

#[test]
fn tiny_and_distant_geometry_keeps_its_shape() {
    for (origin, size) in [(0.0, 1e-6), (5e6, 8.0), (0.0, 1e12)] {
        let ends = [[origin + size * 0.375; 3], [origin + size; 3]];
        let cooked = cook(&points(Mode::Lines, &ends));
        assert!(Vec3::from(cooked.positions[0]).abs_diff_eq(ends[0].into(), size / 4096.0), "{cooked:?}");
    }
}

#[test]
fn tangents_are_made_only_for_normal_maps_and_point_as_gltf_says() {
    let (mut builder, node) = placed(&grid(2));
    assert_eq!(only_geometry(&builder.cook()).tangents.len(), 0);

    let texture = builder.texture(&image(1, 1, |_, _| [128, 128, 255, 255]));
    let material = builder.add(Kind::Material, [(field::NORMAL_TEXTURE, texture.into())]);
    builder.set(node, field::MATERIALS.entry(0), material);
    // With a sign of 1 the bitangent is +Z cross +X, which is +Y: up in the image.
    assert_eq!(only_geometry(&builder.cook()).tangents, [[1.0, 0.0, 0.0, 1.0]; 9]);
}

#[test]
fn each_level_of_detail_is_smaller_and_states_its_error() {
    let height = |x: f32, y: f32| (x * 6.0).sin() * (y * 5.0).cos() * 0.5;
    let hills: Vec<_> =
        grid(64).positions().iter().map(|&[x, y, _]| [x * 10.0, y * 10.0, height(x, y)]).collect();
    let cooked = cook(&grid(64).with(POSITION, Array::from_floats(&hills)));

    assert_eq!(cooked.lods[0].indices.len(), 64 * 64 * 6);
    assert!(cooked.lods.len() >= 3);
    for pair in cooked.lods.windows(2) {
        assert!(pair[1].indices.len() <= pair[0].indices.len() / 2 && pair[1].error > pair[0].error);
        let strays = pair[1].indices.as_chunks::<3>().0.iter().map(|corners| {
            let centre =
                corners.iter().map(|&index| Vec3::from(cooked.positions[index as usize])).sum::<Vec3>() / 3.0;
            (centre.z - height(centre.x / 10.0, centre.y / 10.0)).abs()
        });
        let mean = strays.sum::<f32>() / (pair[1].indices.len() / 3) as f32;
        assert!(mean <= pair[1].error, "{mean} against {}", pair[1].error);
    }
}

#[test]
fn levels_of_detail_keep_borders_texture_seams_and_the_rim_of_a_two_sided_sheet() {
    let flat = grid(32);
    let positions = flat.positions();
    let front: Vec<_> = flat.triangles().iter().map(|it| it.map(|at| positions[at as usize])).collect();
    let back = front.iter().map(|&[a, b, c]| [a, c, b]);
    let area = |[a, b, c]: [Vec3; 3]| (b - a).cross(c - a).length() / 2.0;
    for triangles in [front.clone(), front.iter().copied().chain(back).collect()] {
        // A square in the middle has another colour of a palette.
        let is_inside = |corner: &[f32; 3]| corner[..2].iter().all(|it| (0.25..=0.75).contains(it));
        let uvs = triangles.iter().flat_map(|it| [[f32::from(it.iter().all(is_inside)), 0.0]; 3]);
        let cooked = cook(
            &points(Mode::Triangles, triangles.as_flattened())
                .with(source::TEXCOORD_0, Array::from_floats(&uvs.collect::<Vec<_>>())),
        );
        let areas = |lod: &pack::Lod| {
            let mut areas = [0.0; 2];
            for corners in lod.indices.as_chunks::<3>().0 {
                let colors = corners.map(|at| cooked.uvs[0][at as usize][0] as usize);
                assert_eq!(colors, [colors[0]; 3]);
                areas[colors[0]] += area(corners.map(|at| cooked.positions[at as usize].into()));
            }
            glam::Vec2::from(areas)
        };
        assert!(cooked.lods[1].error < 1e-3);
        for lod in &cooked.lods[1..] {
            assert!(areas(lod).abs_diff_eq(areas(&cooked.lods[0]), 1e-3 + 8.0 * lod.error), "{}", lod.error);
        }
    }
}

#[test]
fn a_skin_and_morph_weights_pose_the_geometry() {
    let mut geometry = points(Mode::Points, &[[0.0, 1.0, 0.0]])
        .with("JOINTS_0", Array::from_floats(&[[0.0; 4]]))
        .with("WEIGHTS_0", Array::from_floats(&[[0.0; 4]]))
        .with("JOINTS_1", Array::from_floats(&[[0.0, 1.0, 0.0, 0.0]]))
        .with("WEIGHTS_1", Array::from_floats(&[[0.5, 0.5, 0.0, 0.0]]));
    geometry.targets.push([(POSITION.to_owned(), Array::from_floats(&[[0.0, 0.0, 4.0]]))].into());
    let (mut builder, node) = placed(&geometry);
    let joints = [0, 6].map(|x| builder.add(Kind::Node, [(field::TRANSLATION, [x, 0, 0].into())]));
    let matrices =
        [Mat4::IDENTITY, Mat4::from_translation(Vec3::X * -2.0)].map(|matrix| matrix.to_cols_array());
    let matrices = builder.blob(Array::from_floats(&matrices).encode().unwrap());
    let skin = builder
        .add(Kind::Skin, [(field::JOINTS, joints.into()), (field::INVERSE_BIND_MATRICES, matrices.into())]);
    builder.set(node, field::SKIN, skin);
    builder.set(node, field::WEIGHTS, [0.25]);

    let level = builder.cook();
    let (mut world, mut posed) = (world(&level), only_geometry(&level));
    world.pose(&level, packed(node), &mut posed).unwrap();
    assert_eq!(posed.positions, [[2.0, 1.0, 1.0]]);

    builder.set(joints[1], field::TRANSLATION, [7, 0, 0]);
    assert!(world.update(&builder.cook()).unwrap().contains(&packed(node)));
}
