//! Merging and reordering vertices, across all attributes at once.

use bytemuck::cast_slice;
use setdress_pack::Geometry;

const UNSEEN: u32 = u32::MAX;

/// Makes the vertices those at `chosen`, in that order.
pub(super) fn select(geometry: &mut Geometry, chosen: &[u32]) {
    fn pick<T: Copy>(values: &mut Vec<T>, chosen: &[u32]) {
        if !values.is_empty() {
            *values = chosen.iter().map(|&vertex| values[vertex as usize]).collect();
        }
    }
    let Geometry { positions, normals, tangents, uvs, colors, joints, weights, morph_targets, .. } = geometry;
    let offsets = morph_targets.iter_mut().flat_map(|target| [&mut target.positions, &mut target.normals]);
    for values in [positions, normals].into_iter().chain(offsets) {
        pick(values, chosen);
    }
    for values in [tangents, colors, weights] {
        pick(values, chosen);
    }
    for values in uvs {
        pick(values, chosen);
    }
    pick(joints, chosen);
}

/// Points each index at the first of the vertices that equal its own.
pub(super) fn weld(geometry: &Geometry, indices: &mut [u32]) {
    let count = geometry.positions.len();

    let Geometry { positions, normals, tangents, uvs, colors, joints, weights, morph_targets, .. } = geometry;
    let offsets = morph_targets.iter().flat_map(|target| [&target.positions, &target.normals]);
    let mut streams: Vec<&[u8]> =
        [positions, normals].into_iter().chain(offsets).map(|it| cast_slice(it)).collect();
    streams.extend([tangents, colors, weights].map(|values| cast_slice(values)));
    streams.extend([cast_slice(&uvs[0]), cast_slice(&uvs[1]), cast_slice(joints)]);

    let mut first_with_bytes = foldhash::HashMap::default();
    let mut first = Vec::with_capacity(count);
    for vertex in 0..count {
        let mut bytes = Vec::new();
        for stream in &streams {
            let width = stream.len() / count;
            bytes.extend_from_slice(&stream[vertex * width..][..width]);
        }
        first.push(*first_with_bytes.entry(bytes).or_insert(vertex as u32));
    }
    for index in indices {
        *index = first[*index as usize];
    }
}

/// Drops unused vertices and puts the others in the order in which they are drawn.
pub(super) fn order_by_first_use(geometry: &mut Geometry, indices: &mut [u32]) {
    let mut places = vec![UNSEEN; geometry.positions.len()];
    let mut order = Vec::with_capacity(places.len());
    for index in indices {
        let place = &mut places[*index as usize];
        if *place == UNSEEN {
            *place = order.len() as u32;
            order.push(*index);
        }
        *index = *place;
    }
    select(geometry, &order);
}
