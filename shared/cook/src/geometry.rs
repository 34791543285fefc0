//! One primitive: welded, ordered for the GPU's caches, with tangents and levels of detail.

mod lods;
mod outlines;
mod vertices;

use meshopt::TangentOptions;
use setdress_geometry::{self as source, Mode};
use setdress_pack::{Geometry, Lod, MorphTarget, Topology};

use crate::Cause;

const VERTEX_CACHE_SIZE: u32 = 16;

/// Cooks a geometry blob. With `tangent_uv_set` it keeps the tangents, or makes them from that UV set.
pub(crate) fn cook(
    blob: &[u8],
    tangent_uv_set: Option<usize>,
    has_siblings: bool,
) -> Result<Geometry, Cause> {
    let source = source::Geometry::decode(blob)?;
    let mut geometry = attributes(&source);
    if !geometry.positions.as_flattened().iter().all(|number| number.is_finite()) {
        return Err(Cause::NotFinite);
    }
    let mut indices = match geometry.topology {
        _ if geometry.positions.is_empty() => Vec::new(),
        Topology::Triangles => source.triangles().into_flattened(),
        Topology::Lines => source.lines().into_flattened(),
        Topology::Points => source.drawn_vertices(),
    };
    let has_surface = geometry.topology == Topology::Triangles && !indices.is_empty();
    if let Some(uv_set) = tangent_uv_set.filter(|_| has_surface && !geometry.normals.is_empty()) {
        match source.attribute(source::TANGENT, [0.0; 4]) {
            Some(tangents) => geometry.tangents = tangents,
            None => make_tangents(&mut geometry, &mut indices, uv_set),
        }
    }
    vertices::weld(&geometry, &mut indices);
    if has_surface {
        let mut triangles = indices.as_chunks::<3>().0.to_vec();
        triangles.retain(|[a, b, c]| a != b && b != c && c != a);
        let vertices = geometry.positions.len();
        indices = meshopt::optimize_vertex_cache_fifo(triangles.as_flattened(), vertices, VERTEX_CACHE_SIZE);
    }
    vertices::order_by_first_use(&mut geometry, &mut indices);
    geometry.lods = vec![Lod { error: 0.0, indices }];
    lods::add_lods(&mut geometry, has_siblings);
    Ok(geometry)
}

fn attributes(source: &source::Geometry) -> Geometry {
    let topology = match source.mode {
        Mode::Points => Topology::Points,
        Mode::Lines | Mode::LineLoop | Mode::LineStrip => Topology::Lines,
        Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan => Topology::Triangles,
    };
    let positions = source.positions();
    if positions.is_empty() {
        return Geometry { topology, ..Geometry::default() };
    }
    let vectors = |attributes: &source::Attributes, name| {
        attributes.get(name).map(|array| array.elements([0.0; 3])).unwrap_or_default()
    };
    let morph_target = |target| MorphTarget {
        positions: vectors(target, source::POSITION),
        normals: if source.attributes.contains_key(source::NORMAL) {
            vectors(target, source::NORMAL)
        } else {
            Vec::new()
        },
    };
    let (joints, weights) = strongest_joints(source);
    let mut colors = source.attribute(source::COLOR_0, [1.0; 4]).unwrap_or_default();
    if colors.iter().all(|&color| color == [1.0; 4]) {
        colors.clear();
    }
    Geometry {
        topology,
        positions,
        normals: vectors(&source.attributes, source::NORMAL),
        uvs: [source::TEXCOORD_0, source::TEXCOORD_1]
            .map(|name| source.attribute(name, [0.0; 2]).unwrap_or_default()),
        colors,
        joints,
        weights,
        morph_targets: source.targets.iter().map(morph_target).collect(),
        ..Geometry::default()
    }
}

/// The four joints with the most weight on each vertex, of however many sets the source has.
fn strongest_joints(source: &source::Geometry) -> (Vec<[u16; 4]>, Vec<[f32; 4]>) {
    let set = |name, index| source.attribute(&format!("{name}_{index}"), [0.0; 4]);
    let sets: Vec<_> = (0..).map_while(|index| set("JOINTS", index).zip(set("WEIGHTS", index))).collect();
    let strongest = |vertex: usize| {
        let mut all: Vec<_> =
            sets.iter().flat_map(|set| set.0[vertex].into_iter().zip(set.1[vertex])).collect();
        all.sort_by(|first, second| second.1.total_cmp(&first.1));
        let joint = |index: usize| if all[index].1 > 0.0 { all[index].0 as u16 } else { 0 };
        (std::array::from_fn(joint), std::array::from_fn(|index| all[index].1))
    };
    (0..sets.first().map_or(0, |set| set.0.len())).map(strongest).unzip()
}

/// MikkTSpace tangents, which are what normal maps are baked against. Each corner becomes a vertex.
fn make_tangents(geometry: &mut Geometry, indices: &mut Vec<u32>, uv_set: usize) {
    let Some(uvs) = geometry.uvs.get(uv_set).filter(|uvs| !uvs.is_empty()) else { return };
    let (positions, normals) = (&geometry.positions, &geometry.normals);
    let tangents =
        meshopt::generate_tangents(Some(indices), positions, normals, uvs, TangentOptions::Compatible);
    vertices::select(geometry, indices);
    // glTF's v runs down the image, and a normal map's y runs up.
    geometry.tangents = tangents.into_iter().map(|[x, y, z, sign]| [x, y, z, -sign]).collect();
    *indices = (0..indices.len() as u32).collect();
}
