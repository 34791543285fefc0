//! How far a scene reaches, with and without its strays.

use glam::Vec3A;
use slab::Slab;

use super::SceneObject;
use crate::space::Aabb;

/// With fewer objects than this, none is a stray.
const CROWD: usize = 10;
/// A stray reaches this many times farther from the middle than nine objects in ten.
const STRAY_FACTOR: f32 = 6.0;
/// About this many objects are enough to find the middle.
const SAMPLE: usize = 2048;

/// Both boxes are snapped to a grid, so that most edits move neither the framing nor the cascades.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extent {
    pub all: Aabb,
    /// Without a sky dome, an endless floor or a prop that was flung away.
    pub core: Aabb,
}

impl Default for Extent {
    fn default() -> Self {
        let unit = Aabb::around(Vec3A::ZERO, Vec3A::ONE);
        Self { all: unit, core: unit }
    }
}

impl Extent {
    pub fn of(objects: &Slab<SceneObject>) -> Self {
        if objects.is_empty() {
            return Self::default();
        }
        let (middle, radius) = crowd(objects);
        let (mut all, mut core) = (Aabb::EMPTY, Aabb::EMPTY);
        for (_, SceneObject { bounds, .. }) in objects {
            all = all.union(*bounds);
            if reach(bounds, middle) <= radius * STRAY_FACTOR {
                core = core.union(*bounds);
            }
        }
        Self { all: all.snapped(), core: core.snapped() }
    }
}

fn reach(bounds: &Aabb, from: Vec3A) -> f32 {
    (bounds.min - from).abs().max((bounds.max - from).abs()).max_element()
}

/// The middle of the objects, and how far from it nine in ten of them reach.
fn crowd(objects: &Slab<SceneObject>) -> (Vec3A, f32) {
    // Sampling by id, not by position in the slab, makes the answer independent of the edit history.
    let mask = (objects.len() / SAMPLE).next_power_of_two() as u64 - 1;
    let is_sampled = |object: &SceneObject| {
        let id = u128::from_le_bytes(object.node.0) ^ u128::from(object.copy);
        (((id >> 64) as u64 ^ id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) & mask == 0
    };
    let sample: Vec<Aabb> =
        objects.iter().filter(|(_, object)| is_sampled(object)).map(|(_, object)| object.bounds).collect();
    if sample.len() < CROWD {
        return (Vec3A::ZERO, f32::INFINITY);
    }
    let quantile = |tenths: usize, value: &dyn Fn(&Aabb) -> f32| {
        let mut values: Vec<f32> = sample.iter().map(value).collect();
        *values.select_nth_unstable_by((sample.len() - 1) * tenths / 10, f32::total_cmp).1
    };
    let middle = Vec3A::from_array([0, 1, 2].map(|axis| quantile(5, &|bounds| bounds.center()[axis])));
    (middle, quantile(9, &|bounds| reach(bounds, middle)))
}
