//! Levels of detail.

use std::collections::BTreeSet;

use glam::Vec3;
use setdress_geometry::{self as source, Array, Mode, POSITION};
use setdress_model::{Kind, field};
use setdress_pack::{self as pack, Geometry};

use crate::builder::*;
use crate::geometry::{cook, points};

fn triangles(geometry: &Geometry, lod: usize) -> Vec<[Vec3; 3]> {
    let corners = geometry.lods[lod].indices.as_chunks::<3>().0.iter();
    corners.map(|corners| corners.map(|at| geometry.positions[at as usize].into())).collect()
}

fn distance(point: Vec3, &[a, b, c]: &[Vec3; 3]) -> f32 {
    let (normal, edges) = ((b - a).cross(c - a).normalize(), [(a, b - a), (b, c - b), (c, a - c)]);
    if edges.iter().all(|&(from, along)| along.cross(point - from).dot(normal) >= 0.0) {
        return (point - a).dot(normal).abs();
    }
    let to_edge = |(from, along): (Vec3, Vec3)| {
        point.distance(from + along * ((point - from).dot(along) / along.length_squared()).clamp(0.0, 1.0))
    };
    edges.into_iter().map(to_edge).fold(f32::INFINITY, f32::min)
}

/// The renderer takes twice the stated error as the farthest that a level lies from the full surface. Only
/// strips that are thinner than the error may vanish altogether.
pub fn assert_errors_are_true(geometry: &Geometry) {
    for (index, lod) in geometry.lods.iter().enumerate().skip(1) {
        let (full, simple) = (triangles(geometry, 0), triangles(geometry, index));
        for (from, to) in [(&full, &simple), (&simple, &full)] {
            let (mut sampled, mut far) = (0.0, 0.0);
            for &[a, b, c] in from.iter().step_by(from.len().div_ceil(200)) {
                let area = (b - a).cross(c - a).length();
                sampled += area;
                if !to.iter().any(|it| distance((a + b + c) / 3.0, it) <= 2.0 * lod.error + 1e-3) {
                    far += area;
                }
            }
            assert!(far <= sampled * 0.01, "level {index}: {far} of {sampled} is far off");
        }
    }
}

/// Whether some level has at most this many triangles, and at most this share of its size as its error.
pub fn has_level(geometry: &Geometry, triangles: usize, error: f32) -> bool {
    let error = error * geometry.bounds.extent();
    geometry.lods.iter().any(|lod| lod.indices.len() <= triangles * 3 && lod.error <= error)
}

/// The edges that have a triangle on one side only.
fn border(geometry: &Geometry, lod: usize) -> BTreeSet<[[u32; 3]; 2]> {
    let corners = triangles(geometry, lod).into_iter().map(|it| it.map(|at| at.to_array().map(f32::to_bits)));
    let edges: BTreeSet<_> = corners.flat_map(|[a, b, c]| [[a, b], [b, c], [c, a]]).collect();
    edges.iter().copied().filter(|&[from, to]| !edges.contains(&[to, from])).collect()
}

/// Sixteen shallow, flat-shaded studs with open backs, on a square. Each stud has 32 faces.
fn studded_wall() -> source::Geometry {
    let mut faces = Vec::new();
    let mut add = |sheet: source::Geometry, place: &dyn Fn([f32; 3]) -> Vec3| {
        let positions = sheet.positions();
        faces.extend(sheet.triangles().iter().map(|it| it.map(|at| place(positions[at as usize]))));
    };
    add(grid(4), &Vec3::from);
    for stud in 0..16 {
        let corner = Vec3::new((stud % 4) as f32, (stud / 4) as f32, 0.0) * 0.2 + Vec3::new(0.1, 0.1, 0.001);
        add(grid(4), &|[x, y, _]| corner + Vec3::new(x, y, 2.0 * x * (1.0 - x) * y * (1.0 - y)) * 0.15);
    }
    let normals = faces.iter().flat_map(|&[a, b, c]| [(b - a).cross(c - a).normalize().to_array(); 3]);
    points(Mode::Triangles, bytemuck::cast_slice(&faces))
        .with(source::NORMAL, Array::from_floats(&normals.collect::<Vec<_>>()))
}

#[test]
fn a_flat_shaded_piece_gets_levels_and_still_meets_the_next_tile() {
    let wall = cook(&studded_wall());
    assert!(has_level(&wall, 544 / 3, 0.03), "{:?}", wall.lods);
    assert_errors_are_true(&wall);
    let mut rim = border(&wall, 0);
    rim.retain(|ends| ends.iter().all(|end| f32::from_bits(end[2]) == 0.0));
    assert_eq!(rim.len(), 16);
    assert!((1..wall.lods.len()).all(|lod| border(&wall, lod).is_superset(&rim)));
}

#[test]
fn a_sheet_of_any_outline_and_a_primitive_among_others_keep_every_border() {
    let mut builder = LevelBuilder::default();
    let leaning: Vec<_> =
        grid(48).positions().iter().map(|&[x, y, _]| [x + y, y - x, (x * y).sin()]).collect();
    let sheet = builder.mesh(&grid(48).with(POSITION, Array::from_floats(&leaning)), None);
    let walls = [studded_wall(), grid(8)].map(|geometry| builder.blob(geometry.encode().unwrap()));
    for mesh in [sheet, builder.add(Kind::Mesh, [(field::GEOMETRY, walls.into())])] {
        builder.add(Kind::Node, [(field::MESH, mesh.into())]);
    }
    let level = builder.cook();
    let cooked: Vec<_> = level.ids(pack::Kind::Geometry).map(|id| level.geometry(id).unwrap()).collect();
    assert!(cooked.len() == 3 && cooked.iter().filter(|geometry| geometry.lods.len() > 1).count() >= 2);
    for geometry in &cooked {
        assert!((1..geometry.lods.len()).all(|lod| border(geometry, lod) == border(geometry, 0)));
    }
}

#[test]
fn a_painted_spot_counts_as_error_and_numbers_that_are_not_finite_hide_nothing() {
    let spotted = |&[x, y, _]: &[f32; 3]| [f32::from((x - 0.5).hypot(y - 0.5) < 0.25), 0.0, 0.0, 1.0];
    let colors: Vec<_> = grid(32).positions().iter().map(spotted).collect();
    let broken = Array::from_floats(&vec![[f32::NAN; 2]; colors.len()]);
    let painted =
        cook(&grid(32).with(source::COLOR_0, Array::from_floats(&colors)).with(source::TEXCOORD_0, broken));
    assert!(painted.lods.len() > 1);
    for lod in &painted.lods {
        assert!(lod.error > 0.05 || lod.indices.iter().any(|&at| painted.colors[at as usize][0] == 1.0));
    }
}

#[test]
fn geometry_that_bends_or_morphs_keeps_its_full_detail() {
    let influences = Array::from_floats(&[[1.0, 0.0, 0.0, 0.0]; 17 * 17]);
    let skinned = grid(16).with("JOINTS_0", influences.clone()).with("WEIGHTS_0", influences);
    let mut morphed = grid(16);
    morphed.targets.push([(POSITION.to_owned(), Array::from_floats(&grid(16).positions()))].into());
    let has_levels = [grid(16), skinned, morphed].map(|geometry| cook(&geometry).lods.len() > 1);
    assert_eq!(has_levels, [true, false, false]);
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
        let uvs = Array::from_floats(&uvs.collect::<Vec<_>>());
        let cooked = cook(&points(Mode::Triangles, triangles.as_flattened()).with(source::TEXCOORD_0, uvs));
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
