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
    let node = builder.place(geometry, None);
    (builder, node)
}

pub fn cook(geometry: &source::Geometry) -> Geometry {
    only_geometry(&placed(geometry).0.cook())
}

pub fn points(mode: Mode, positions: &[[f32; 3]]) -> source::Geometry {
    source::Geometry::new(mode, None).with(POSITION, Array::from_floats(positions))
}

#[test]
fn equal_geometry_ships_once_even_if_one_copy_has_no_indices() {
    let corners = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [0.0, 1.0, 0.0]];
    let order = [0, 1, 2, 0, 2, 3];
    let (mut builder, _) = placed(&points(Mode::Triangles, &order.map(|index| corners[index as usize])));
    let indexed = source::Geometry { indices: Some(order.to_vec()), ..points(Mode::Triangles, &corners) };
    builder.place(&indexed, None);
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
