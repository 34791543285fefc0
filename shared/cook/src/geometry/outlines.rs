//! The lines that every level of detail must keep, although no error would show their loss.
//!
//! A **border** is an edge with a triangle on one side only. It stays, so that no crack opens to a neighbour.
//! A mesh of loose pieces, such as a wall of open-backed bricks, could then hardly be simplified, so it keeps
//! only the borders on its bounding box, where the next tile meets it.
//!
//! A **seam** is an edge across which the texture or the colour jumps. On a crease the shape holds it in
//! place. On an even surface, as around a road marking, meshoptimizer would move it freely unless told not to.

use foldhash::{HashMap, HashSet};
use glam::Vec3;
use meshopt::SimplifyVertex;
use setdress_pack::{Bounds, Geometry};

/// The share of points on a border from which geometry counts as loose pieces, and not as one sheet.
const LOOSE_BORDER_SHARE: f32 = 0.125;
/// The cosine of the angle up to which two triangles are one even surface.
const EVEN_COSINE: f32 = 0.97;
/// A smaller jump in a colour or a texture coordinate does not show.
const MIN_SEAM_JUMP: f32 = 1.0 / 256.0;
/// Wider coordinates repeat a texture, which looks much the same on both sides of a seam.
const MAX_ATLAS_EXTENT: f32 = 2.0;

/// One side of a triangle.
#[derive(Clone, Copy)]
struct TriangleEdge {
    from: usize,
    to: usize,
    face_normal: Vec3,
}

/// `points` gives for each vertex the first one at the same position. `has_siblings` keeps every border.
pub(super) fn vertex_flags(geometry: &Geometry, points: &[u32], has_siblings: bool) -> Vec<SimplifyVertex> {
    let edges = geometry.lods[0].indices.as_chunks::<3>().0.iter().flat_map(|triangle| {
        let [a, b, c] = triangle.map(|vertex| vertex as usize);
        let position = |vertex: usize| Vec3::from(geometry.positions[vertex]);
        let face_normal = (position(b) - position(a)).cross(position(c) - position(a)).normalize_or_zero();
        [(a, b), (b, c), (c, a)].map(|(from, to)| TriangleEdge { from, to, face_normal })
    });
    let by_points: HashMap<_, _> =
        edges.clone().map(|edge| ((points[edge.from], points[edge.to]), edge)).collect();
    let atlases: Vec<_> = geometry.uvs.iter().filter(|uvs| uv_extent(uvs) <= MAX_ATLAS_EXTENT).collect();
    let jumps = |a, b| differ(&geometry.colors, a, b) || atlases.iter().any(|uvs| differ(uvs, a, b));

    let mut flags = vec![SimplifyVertex::None; points.len()];
    let mut border = HashSet::default();
    for TriangleEdge { from, to, face_normal } in edges {
        let Some(opposite) = by_points.get(&(points[to], points[from])) else {
            border.extend([points[from], points[to]]);
            continue;
        };
        if face_normal.dot(opposite.face_normal) >= EVEN_COSINE
            && (jumps(from, opposite.to) || jumps(to, opposite.from))
        {
            flags[from] = SimplifyVertex::Protect;
            flags[to] = SimplifyVertex::Protect;
        }
    }

    let point_count = (0..).zip(points).filter(|(vertex, point)| vertex == *point).count();
    let is_loose = !has_siblings && border.len() as f32 >= LOOSE_BORDER_SHARE * point_count as f32;
    let Bounds { min, max } = Bounds::around(&geometry.positions);
    for point in border {
        let position = geometry.positions[point as usize];
        let is_on_box = (0..3).any(|axis| position[axis] == min[axis] || position[axis] == max[axis]);
        if is_on_box || !is_loose {
            // This locks every vertex at that position.
            flags[point as usize] |= SimplifyVertex::Lock;
        }
    }
    flags
}

/// Whether an attribute, which may be absent, differs visibly between two vertices.
fn differ<const WIDTH: usize>(values: &[[f32; WIDTH]], a: usize, b: usize) -> bool {
    !values.is_empty() && values[a].iter().zip(values[b]).any(|(a, b)| (a - b).abs() > MIN_SEAM_JUMP)
}

/// How many times the coordinates span their texture.
pub(super) fn uv_extent(uvs: &[[f32; 2]]) -> f32 {
    Bounds::around(&uvs.iter().map(|&[u, v]| [u, v, 0.0]).collect::<Vec<_>>()).extent()
}
