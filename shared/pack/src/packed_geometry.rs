//! The stored form of geometry: attributes as differences between points on a grid, and indices in
//! meshoptimizer's codecs. Both leave small, repetitive numbers for the block's compression.

use bytes::Bytes;
use glam::{Vec2, Vec2Swizzles, Vec3, Vec3Swizzles};
use serde::{Deserialize, Serialize, Serializer};

use crate::{Bounds, Geometry, Lod, MorphTarget, Topology};

/// A sixteenth of a millimetre. One step for all usual sizes, on a grid through the origin, keeps the
/// seams between primitives and between modular pieces closed.
const POSITION_STEP: f32 = 1.0 / 16384.0;
/// Geometry outside this range of sizes is probably not in metres, so its step follows its size.
const USUAL_EXTENT: (f32, f32) = (0.5, 256.0);
const UV_STEP: f32 = 1.0 / 8192.0;
/// A texture transform may magnify a small range of coordinates, so such a range is kept finer.
const USUAL_UV_EXTENT: (f32, f32) = (0.25, 256.0);
const DIRECTION_STEP: f32 = 1.0 / 512.0;
const COLOR_STEP: f32 = 1.0 / 1024.0;
const WEIGHT_STEP: f32 = 1.0 / 1024.0;

#[derive(Serialize, Deserialize)]
pub(crate) struct PackedGeometry {
    topology: Topology,
    positions: Stream,
    normals: Stream,
    tangents: Stream,
    uvs: [Stream; 2],
    colors: Stream,
    joints: Stream,
    weights: Stream,
    morph_targets: Vec<[Stream; 2]>,
    lods: Vec<PackedLod>,
}

/// All first components, then all second ones, and so on, each as the difference from the one before.
/// A value is the running sum times 2 to the power of `exponent`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stream {
    exponent: i8,
    pub differences: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
struct PackedLod {
    error: f32,
    index_count: u32,
    indices: Bytes,
}

/// The exponent of the largest power of two that is not above `value`.
fn exponent_of(value: f32) -> i32 {
    (value.to_bits() >> 23 & 0xff) as i32 - 127
}

fn power_of_two(exponent: i8) -> f32 {
    f32::from_bits(((i32::from(exponent).max(-126) + 127) as u32) << 23)
}

/// `step`, scaled by as much as the extent of `values` lies outside `usual`.
fn fitted_step<const WIDTH: usize>(values: &[[f32; WIDTH]], step: f32, usual: (f32, f32)) -> f32 {
    let extent_along = |axis: usize| {
        let range = (f32::INFINITY, f32::NEG_INFINITY);
        let (low, high) = values.iter().fold(range, |(low, high), v| (low.min(v[axis]), high.max(v[axis])));
        high - low
    };
    let extent = (0..WIDTH).map(extent_along).fold(0.0, f32::max);
    step * (extent / extent.clamp(usual.0, usual.1))
}

impl Stream {
    pub fn pack<const WIDTH: usize>(values: &[[f32; WIDTH]], step: f32) -> Self {
        // A grid finer than the floats themselves would only overflow the integers.
        let largest = values.as_flattened().iter().fold(0.0, |largest, value| value.abs().max(largest));
        let exponent = exponent_of(step).max(exponent_of(largest) - 23).clamp(-126, 126) as i8;
        let scale = power_of_two(-exponent);
        let mut differences = Vec::with_capacity(values.len() * WIDTH);
        let mut previous = 0;
        for axis in 0..WIDTH {
            differences.extend(values.iter().map(|value| {
                // `round` would be a library call on most x86 targets.
                let scaled = f64::from(value[axis] * scale);
                let point = (scaled + 0.5_f64.copysign(scaled)) as i32;
                point.wrapping_sub(std::mem::replace(&mut previous, point))
            }));
        }
        Self { exponent, differences }
    }

    /// The values, of which there must be none or `count`.
    pub fn unpack<const WIDTH: usize>(&self, count: usize) -> Result<Vec<[f32; WIDTH]>, &'static str> {
        if self.differences.is_empty() {
            return Ok(Vec::new());
        }
        if self.differences.len() != count * WIDTH {
            return Err("an attribute's length is not the vertex count");
        }
        let step = power_of_two(self.exponent);
        let mut values = vec![[0.0; WIDTH]; count];
        let mut point = 0_i32;
        for (axis, differences) in self.differences.chunks(count).enumerate() {
            for (value, difference) in values.iter_mut().zip(differences) {
                point = point.wrapping_add(*difference);
                value[axis] = point as f32 * step;
            }
        }
        Ok(values)
    }
}

/// Mirrors the lower half of an octahedron into the corners of the unit square, or back.
fn fold(point: Vec2) -> Vec2 {
    (1.0 - point.yx().abs()).copysign(point)
}

fn to_octahedral(direction: [f32; 3]) -> [f32; 2] {
    let direction = Vec3::from(direction);
    let point = direction.xy() / direction.abs().element_sum().max(f32::MIN_POSITIVE);
    if direction.z < 0.0 { fold(point) } else { point }.into()
}

fn from_octahedral(point: [f32; 2]) -> Vec3 {
    let point = Vec2::from(point);
    let z = 1.0 - point.abs().element_sum();
    if z < 0.0 { fold(point) } else { point }.extend(z).normalize_or(Vec3::Z)
}

impl PackedLod {
    fn pack(lod: &Lod, topology: Topology, vertex_count: usize) -> Self {
        assert!(lod.indices.len().is_multiple_of(topology.corners()), "indices form whole primitives");
        let indices = match topology {
            Topology::Triangles => meshopt::encode_index_buffer(&lod.indices, vertex_count),
            _ => meshopt::encode_index_sequence(&lod.indices, vertex_count),
        };
        let indices = indices.expect("encoding indices cannot fail").into();
        Self { error: lod.error, index_count: lod.indices.len() as u32, indices }
    }

    fn unpack(&self, topology: Topology, vertex_count: usize) -> Result<Lod, &'static str> {
        let count = self.index_count as usize;
        // Both codecs spend a byte or more on each primitive, which bounds what is allocated.
        if !count.is_multiple_of(topology.corners()) || count / topology.corners() > self.indices.len() {
            return Err("an index count does not fit its data");
        }
        let indices: Vec<u32> = match topology {
            Topology::Triangles => meshopt::decode_index_buffer(&self.indices, count),
            _ => meshopt::decode_index_sequence(&self.indices, count),
        }
        .or(Err("its indices do not decode"))?;
        if indices.iter().any(|&index| index as usize >= vertex_count) {
            return Err("an index is past the last vertex");
        }
        Ok(Lod { error: self.error, indices })
    }
}

impl Serialize for Geometry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        PackedGeometry::from(self).serialize(serializer)
    }
}

impl From<&Geometry> for PackedGeometry {
    fn from(geometry: &Geometry) -> Self {
        let position_step = fitted_step(&geometry.positions, POSITION_STEP, USUAL_EXTENT);
        let uv_step = |uvs| fitted_step(uvs, UV_STEP, USUAL_UV_EXTENT).max(UV_STEP / 8.0);
        let normals: Vec<_> = geometry.normals.iter().copied().map(to_octahedral).collect();
        let tangent = |[x, y, z, sign]: [f32; 4]| {
            let [u, v] = to_octahedral([x, y, z]);
            [u, v, sign]
        };
        let tangents: Vec<_> = geometry.tangents.iter().copied().map(tangent).collect();
        let joints: Vec<_> = geometry.joints.iter().map(|joints| joints.map(f32::from)).collect();
        let morph_target = |target: &MorphTarget| {
            [Stream::pack(&target.positions, position_step), Stream::pack(&target.normals, DIRECTION_STEP)]
        };
        let lod = |lod| PackedLod::pack(lod, geometry.topology, geometry.positions.len());
        Self {
            topology: geometry.topology,
            positions: Stream::pack(&geometry.positions, position_step),
            normals: Stream::pack(&normals, DIRECTION_STEP),
            tangents: Stream::pack(&tangents, DIRECTION_STEP),
            uvs: geometry.uvs.each_ref().map(|uvs| Stream::pack(uvs, uv_step(uvs))),
            colors: Stream::pack(&geometry.colors, COLOR_STEP),
            joints: Stream::pack(&joints, 1.0),
            weights: Stream::pack(&geometry.weights, WEIGHT_STEP),
            morph_targets: geometry.morph_targets.iter().map(morph_target).collect(),
            lods: geometry.lods.iter().map(lod).collect(),
        }
    }
}

impl TryFrom<PackedGeometry> for Geometry {
    type Error = &'static str;

    fn try_from(packed: PackedGeometry) -> Result<Self, Self::Error> {
        if packed.lods.is_empty() {
            return Err("it has no indices");
        }
        let count = packed.positions.differences.len() / 3;
        let positions = packed.positions.unpack(count)?;
        let tangent = |[u, v, sign]: [f32; 3]| from_octahedral([u, v]).extend(sign).into();
        let summing_to_one = |weights: [f32; 4]| {
            let sum = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
            weights.map(|weight| weight / sum)
        };
        let morph_target = |[positions, normals]: &[Stream; 2]| {
            Ok(MorphTarget { positions: positions.unpack(count)?, normals: normals.unpack(count)? })
        };
        Ok(Self {
            topology: packed.topology,
            bounds: Bounds::around(&positions),
            positions,
            normals: packed.normals.unpack(count)?.into_iter().map(|at| from_octahedral(at).into()).collect(),
            tangents: packed.tangents.unpack(count)?.into_iter().map(tangent).collect(),
            uvs: [packed.uvs[0].unpack(count)?, packed.uvs[1].unpack(count)?],
            colors: packed.colors.unpack(count)?,
            joints: packed.joints.unpack(count)?.iter().map(|at| at.map(|joint| joint as u16)).collect(),
            weights: packed.weights.unpack(count)?.into_iter().map(summing_to_one).collect(),
            morph_targets: packed.morph_targets.iter().map(morph_target).collect::<Result<_, _>>()?,
            lods: packed
                .lods
                .iter()
                .map(|lod| lod.unpack(packed.topology, count))
                .collect::<Result<_, _>>()?,
        })
    }
}
