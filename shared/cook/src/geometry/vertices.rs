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
    [positions, normals].into_iter().chain(offsets).for_each(|values| pick(values, chosen));
    [tangents, colors, weights].into_iter().for_each(|values| pick(values, chosen));
    uvs.iter_mut().for_each(|values| pick(values, chosen));
    pick(joints, chosen);
}

/// Points each index at the first of the vertices that equal its own.
pub(super) fn weld(geometry: &Geometry, indices: &mut [u32]) {
    let count = geometry.positions.len();
    if count == 0 {
        return;
    }
    let Geometry { positions, normals, tangents, uvs, colors, joints, weights, morph_targets, .. } = geometry;
    let offsets = morph_targets.iter().flat_map(|target| [&target.positions, &target.normals]);
    let mut streams: Vec<&[u8]> =
        [positions, normals].into_iter().chain(offsets).map(|it| cast_slice(it)).collect();
    streams.extend([tangents, colors, weights].map(|values| cast_slice(values)));
    streams.extend([cast_slice(&uvs[0]), cast_slice(&uvs[1]), cast_slice(joints)]);
    streams.retain(|stream| !stream.is_empty());

    let stride = streams.iter().map(|stream| stream.len() / count).sum();
    let mut interleaved = vec![0; stride * count];
    let mut offset = 0;
    for stream in streams {
        let width = stream.len() / count;
        let places = interleaved.chunks_exact_mut(stride).map(|vertex| &mut vertex[offset..]);
        match width {
            8 => scatter::<8>(stream, places),
            12 => scatter::<12>(stream, places),
            _ => scatter::<16>(stream, places),
        }
        offset += width;
    }
    let mut seen = foldhash::HashMap::with_capacity_and_hasher(count, <_>::default());
    let first: Vec<u32> = interleaved
        .chunks_exact(stride)
        .zip(0..)
        .map(|(bytes, vertex)| *seen.entry(bytes).or_insert(vertex))
        .collect();
    indices.iter_mut().for_each(|index| *index = first[*index as usize]);
}

/// Copies each value to the start of its place. With a known width, that takes no call.
fn scatter<'a, const WIDTH: usize>(values: &[u8], places: impl Iterator<Item = &'a mut [u8]>) {
    places
        .zip(values.as_chunks::<WIDTH>().0)
        .for_each(|(place, value)| place[..WIDTH].copy_from_slice(value));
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
