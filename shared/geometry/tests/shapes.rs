//! The shapes that a level is blocked out with.

use std::collections::HashMap;

use glam::Vec3;
use setdress_geometry::{BasicShape, Geometry, NORMAL, TEXCOORD_0};

const SIZE: [f32; 3] = [2.0, 3.0, 4.0];

fn triangles(geometry: &Geometry) -> Vec<[Vec3; 3]> {
    let positions = geometry.positions();
    geometry.triangles().iter().map(|it| it.map(|vertex| positions[vertex as usize].into())).collect()
}

#[test]
fn solids_are_closed_fill_their_size_and_face_outwards() {
    let solids = [
        (BasicShape::Box, 24.0),
        (BasicShape::Ramp, 12.0),
        (BasicShape::Stairs { steps: 4 }, 15.0),
        (BasicShape::Cylinder { sides: 12 }, 18.0),
    ];
    for (shape, volume) in solids {
        let geometry = shape.geometry(SIZE);
        assert_eq!(
            geometry.bounds().map(|it| it.corners()),
            Some([[-1.0, 0.0, -2.0], [1.0, 3.0, 2.0]]),
            "{shape:?}"
        );
        let normals = geometry.attribute(NORMAL, [0.0; 3]).unwrap();
        let (mut edges, mut found) = (HashMap::<_, i32>::new(), 0.0);
        for ([a, b, c], vertices) in triangles(&geometry).into_iter().zip(geometry.triangles()) {
            found += a.cross(b).dot(c) / 6.0;
            let facing = (b - a).cross(c - a).normalize();
            assert!(vertices.iter().all(|it| facing.dot(normals[*it as usize].into()) > 0.8), "{shape:?}");
            for edge in [[a, b], [b, c], [c, a]] {
                let [from, to] = edge.map(|end| (end * 1000.0).round().as_ivec3().to_array());
                *edges.entry((from.min(to), from.max(to))).or_default() += if from < to { 1 } else { -1 };
            }
        }
        assert!(edges.values().all(|count| *count == 0), "{shape:?} has a gap");
        assert!((found - volume).abs() < 1e-3, "{shape:?} holds {found}");
    }
}

#[test]
fn ramps_and_stairs_rise_towards_negative_z() {
    for shape in [BasicShape::Ramp, BasicShape::Stairs { steps: 4 }] {
        let positions = shape.geometry(SIZE).positions();
        assert!(positions.iter().filter(|it| it[1] == 3.0).all(|it| it[2] < 0.0));
    }
    assert_eq!([0.0, 1.0, 2.95, 1e5].map(BasicShape::usual_steps), [1, 5, 15, 256]);
}

#[test]
fn uvs_are_in_metres_and_never_mirrored() {
    for shape in [BasicShape::Box, BasicShape::Stairs { steps: 3 }, BasicShape::Plane] {
        let geometry = shape.geometry(SIZE);
        let uvs = geometry.attribute(TEXCOORD_0, [0.0; 2]).unwrap();
        for ([a, b, c], vertices) in triangles(&geometry).into_iter().zip(geometry.triangles()) {
            let [u, v, w] = vertices.map(|it| glam::Vec2::from(uvs[it as usize]));
            // V runs down, so an unmirrored triangle is clockwise.
            assert!(((b - a).cross(c - a).length() + (v - u).perp_dot(w - u)).abs() < 1e-4, "{shape:?}");
        }
    }
}

#[test]
fn a_shape_with_no_height_still_has_normals() {
    let normals = BasicShape::Plane.geometry([10.0, 0.0, 10.0]).attribute(NORMAL, [0.0; 3]).unwrap();
    assert!(normals.iter().all(|normal| Vec3::from(*normal).abs_diff_eq(Vec3::Y, 1e-6)));
}
