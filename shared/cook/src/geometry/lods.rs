//! Levels of detail: shorter index lists over the same vertices, made by meshoptimizer.
//!
//! Its error is the typical distance by which the surface has moved, plus how much the normals, texture
//! coordinates and colours have changed over how wide an area. Both are shares of the geometry's size. So
//! it may cross a hard edge or a texture seam, as flat-shaded pieces need, and the error says what that cost.

use glam::Vec3;
use meshopt::{SimplifyOptions, VertexDataAdapter};
use setdress_pack::{Geometry, Lod, Topology};

use super::VERTEX_CACHE_SIZE;
use super::outlines::{uv_extent, vertex_flags};

/// Fewer triangles than this cost less to draw than to choose a level for.
const MIN_TRIANGLES: usize = 32;
/// A level is kept if it has a third of the triangles of the one before or, from this many down, half:
/// small props are the ones that a level repeats by the thousand.
const FEW_TRIANGLES: usize = 256;
/// The error that one level may add, at first and at most. It doubles whenever it allows too little, so
/// that no level spoils its shape to lose a last few triangles.
const FIRST_ERROR_LIMIT: f32 = 1.0 / 256.0;
const LAST_ERROR_LIMIT: f32 = 0.5;

const NORMAL_WEIGHT: f32 = 0.15;
const UV_WEIGHT: f32 = 1.0;
const COLOR_WEIGHT: f32 = 0.5;

/// Geometry that bends or morphs gets none, since its shape at rest does not show which edges matter.
/// `has_siblings` says that its mesh has other primitives, which may meet it along any border.
pub(super) fn add_lods(geometry: &mut Geometry, has_siblings: bool) {
    let is_rigid = geometry.joints.is_empty() && geometry.morph_targets.is_empty();
    let mut indices = geometry.lods[0].indices.clone();
    if geometry.topology != Topology::Triangles || !is_rigid || indices.len() < MIN_TRIANGLES * 3 {
        return;
    }
    let positions = VertexDataAdapter::new(bytemuck::cast_slice(&geometry.positions), size_of::<Vec3>(), 0)
        .expect("positions are whole vectors");
    let size = meshopt::simplify_scale(&positions);
    let flags = vertex_flags(geometry, &meshopt::generate_position_remap(&positions), has_siblings);
    let (attributes, weights) = weighted_attributes(geometry);

    let (mut limit, mut squared_error) = (FIRST_ERROR_LIMIT, 0.0);
    while indices.len() >= MIN_TRIANGLES * 3 && limit <= LAST_ERROR_LIMIT {
        let triangles = indices.len() / 3;
        let mut added_error = 0.0;
        let simpler = meshopt::simplify_with_attributes_and_locks(
            &indices,
            &positions,
            &attributes,
            &weights,
            size_of_val(&weights[..]),
            &flags,
            triangles / 4 * 3,
            limit,
            // Pruning is left off: it would cut holes where a small island meets another primitive.
            SimplifyOptions::Permissive | SimplifyOptions::PreserveFolds,
            Some(&mut added_error),
        );
        let most_triangles = if triangles <= FEW_TRIANGLES { triangles / 2 } else { triangles / 3 };
        if simpler.is_empty() || simpler.len() / 3 > most_triangles {
            limit *= 2.0;
            continue;
        }
        // Each level is made from the one before. Their errors are root mean squares, so the squares add.
        squared_error += added_error * added_error;
        indices = meshopt::optimize_vertex_cache_fifo(&simpler, geometry.positions.len(), VERTEX_CACHE_SIZE);
        geometry.lods.push(Lod { error: squared_error.sqrt() * size, indices: indices.clone() });
    }
}

/// The numbers that shade each vertex, one vertex after another, and how much each of them counts.
fn weighted_attributes(geometry: &Geometry) -> (Vec<f32>, Vec<f32>) {
    let mut streams = vec![
        (geometry.normals.as_flattened(), 3, NORMAL_WEIGHT),
        (geometry.colors.as_flattened(), 4, COLOR_WEIGHT),
    ];
    for uvs in &geometry.uvs {
        // Coordinates that tile count as if they spanned the texture once.
        streams.push((uvs.as_flattened(), 2, UV_WEIGHT / uv_extent(uvs).max(1.0)));
    }
    streams.retain(|(numbers, ..)| !numbers.is_empty());

    let mut attributes = Vec::new();
    for vertex in 0..geometry.positions.len() {
        for &(numbers, width, _) in &streams {
            // One number that is not finite would hide the error of every collapse near it.
            let own = &numbers[vertex * width..][..width];
            attributes.extend(own.iter().map(|&number| if number.is_finite() { number } else { 0.0 }));
        }
    }
    (attributes, streams.iter().flat_map(|&(_, width, weight)| vec![weight; width]).collect())
}
