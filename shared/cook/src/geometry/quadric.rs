//! How far a point lies from a set of planes, after Garland and Heckbert's quadric error metric.

use glam::{Mat3A, Vec3A};

/// The weighted squares of the distances to some planes. It is kept about a point of its own, since small
/// errors far from the origin would drown in rounding.
#[derive(Clone, Copy)]
pub(super) struct Quadric {
    square: Mat3A,
    linear: Vec3A,
    constant: f32,
    pub weight: f32,
}

impl Quadric {
    pub const ZERO: Self = Self { square: Mat3A::ZERO, linear: Vec3A::ZERO, constant: 0.0, weight: 0.0 };

    /// Adds a plane through its own point.
    #[inline]
    pub fn add_plane(&mut self, normal: Vec3A, weight: f32) {
        let weighted = normal * weight;
        self.square += Mat3A::from_cols(weighted * normal.x, weighted * normal.y, weighted * normal.z);
        self.weight += weight;
    }

    /// Adds the planes of `other`, from whose point this one's lies at `offset`.
    pub fn absorb(&mut self, other: &Self, offset: Vec3A) {
        self.square += other.square;
        self.linear += other.linear + 2.0 * (other.square * offset);
        self.constant += other.sum(offset);
        self.weight += other.weight;
    }

    #[inline]
    fn sum(&self, offset: Vec3A) -> f32 {
        (self.square * offset + self.linear).dot(offset) + self.constant
    }

    /// The mean square of the distances, at `offset` from its own point.
    #[inline]
    pub fn error(&self, offset: Vec3A) -> f32 {
        self.sum(offset).abs() / self.weight.max(f32::MIN_POSITIVE)
    }
}
