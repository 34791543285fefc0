//! Levels of detail: shorter index lists over the same vertices.

use meshopt::{SimplifyOptions, SimplifyVertex, VertexDataAdapter};
use setdress_pack::{Bounds, Geometry, Lod, Topology};

/// Fewer triangles than this cost less to draw than to choose a level for.
const MIN_TRIANGLES: usize = 32;
/// Each level aims at a quarter of the triangles of the one before or, from this many down, at half:
/// small props are the ones that a level repeats by the thousand.
const FEW_TRIANGLES: usize = 256;
/// How far one level may stray from the one before, as a part of the geometry's size.
const MAX_ERROR: f32 = 0.3;
/// How much a change of normal counts against one of position, in geometry of few triangles and of
/// many. In the second, a normal that is smeared across a wide face would show as a streak.
const NORMAL_WEIGHTS: [f32; 2] = [0.15, 0.5];
const COLOR_WEIGHT: f32 = 0.5;

/// Geometry that bends or morphs gets none, since its shape at rest does not show which edges matter.
pub(super) fn add_lods(geometry: &mut Geometry) {
    let is_rigid = geometry.joints.is_empty() && geometry.morph_targets.is_empty();
    if geometry.topology != Topology::Triangles
        || !is_rigid
        || geometry.lods[0].indices.len() < MIN_TRIANGLES * 3
    {
        return;
    }
    let count = geometry.positions.len();
    let bytes = bytemuck::cast_slice(&geometry.positions);
    let positions =
        VertexDataAdapter::new(bytes, size_of::<[f32; 3]>(), 0).expect("the stride is a position's");
    let attributes: Vec<f32> = (0..count)
        .flat_map(|vertex| {
            let [x, y, z] = geometry.normals.get(vertex).copied().unwrap_or_default();
            let [red, green, blue, _] = geometry.colors.get(vertex).copied().unwrap_or_default();
            [x, y, z, red, green, blue]
        })
        .collect();
    let normal_weight = NORMAL_WEIGHTS[usize::from(geometry.lods[0].indices.len() > FEW_TRIANGLES * 3)];
    let weights = [[normal_weight; 3], [COLOR_WEIGHT; 3]];
    let weights = &weights.as_flattened()[..if geometry.colors.is_empty() { 3 } else { 6 }];
    let seams = texture_seams(geometry, &positions);
    let extent = Bounds::around(&geometry.positions).extent();
    // Borders stay, so that no gap opens to the next primitive. Hard edges may go.
    let options = SimplifyOptions::LockBorder | SimplifyOptions::Permissive;

    while let Some(last) = geometry.lods.last().filter(|lod| lod.indices.len() >= MIN_TRIANGLES * 3) {
        let mut error = 0.0;
        let is_few = last.indices.len() <= FEW_TRIANGLES * 3;
        let indices = meshopt::simplify_with_attributes_and_locks(
            &last.indices,
            &positions,
            &attributes,
            weights,
            size_of::<[f32; 6]>(),
            &seams,
            last.indices.len() / if is_few { 2 } else { 4 },
            MAX_ERROR,
            options,
            Some(&mut error),
        );
        if indices.is_empty() || indices.len() > last.indices.len() / 4 * if is_few { 3 } else { 2 } {
            break;
        }
        let indices = meshopt::optimize_vertex_cache_fifo(&indices, count, 16);
        geometry.lods.push(Lod { error: last.error + error * extent, indices });
    }
}

/// Protects the vertices that share a position but not their texture coordinates.
fn texture_seams(geometry: &Geometry, positions: &VertexDataAdapter) -> Vec<SimplifyVertex> {
    let firsts = meshopt::generate_position_remap(positions);
    let flag = |(vertex, &first): (usize, &u32)| {
        let is_seam = geometry.uvs.iter().any(|uvs| uvs.get(vertex) != uvs.get(first as usize));
        if is_seam { SimplifyVertex::Protect } else { SimplifyVertex::None }
    };
    firsts.iter().enumerate().map(flag).collect()
}
