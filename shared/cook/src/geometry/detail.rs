//! Levels of detail: shorter index lists over the same vertices.

use glam::Vec3A;
use setdress_pack::{Bounds, Geometry, Lod, Topology};

use super::{simplifier::Simplifier, surface::Surface};

/// Fewer triangles than this cost less to draw than to choose a level for.
const MIN_TRIANGLES: usize = 32;
/// Each level aims at a quarter of the triangles of the one before or, from this many down, at half:
/// small props are the ones that a level repeats by the thousand.
const FEW_TRIANGLES: usize = 256;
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
    let weight = NORMAL_WEIGHTS[usize::from(geometry.lods[0].indices.len() > FEW_TRIANGLES * 3)];
    let normal =
        |vertex: usize| Vec3A::from(geometry.normals.get(vertex).copied().unwrap_or_default()) * weight;
    let color = |vertex: usize| Vec3A::from_slice(&geometry.colors[vertex]) * COLOR_WEIGHT;
    let coarser = match geometry.colors.is_empty() {
        true => coarser_levels(geometry, |vertex| [normal(vertex)]),
        false => coarser_levels(geometry, |vertex| [normal(vertex), color(vertex)]),
    };
    geometry.lods.extend(coarser);
}

/// All levels come from one run of collapses, each where it has got far enough.
fn coarser_levels<const SHADES: usize>(
    geometry: &Geometry,
    shades: impl Fn(usize) -> [Vec3A; SHADES],
) -> Vec<Lod> {
    let extent = Bounds::around(&geometry.positions).extent();
    let mut simplifier = Simplifier::new(Surface::new(geometry, extent, shades));
    let (mut lods, mut triangles, mut error) = (Vec::new(), geometry.lods[0].indices.len() / 3, 0.0);
    while triangles >= MIN_TRIANGLES {
        let is_few = triangles <= FEW_TRIANGLES;
        let strayed = simplifier.reduce_to(triangles / if is_few { 2 } else { 4 });
        let left = simplifier.surface.triangle_count;
        if left == 0 || left * 4 > triangles * if is_few { 3 } else { 2 } {
            break;
        }
        (triangles, error) = (left, error + strayed * extent);
        let indices =
            meshopt::optimize_vertex_cache_fifo(&simplifier.surface.indices(), geometry.positions.len(), 16);
        lods.push(Lod { error, indices });
    }
    lods
}
