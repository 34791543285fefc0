//! An axis-aligned box.

use glam::{DAffine3, DVec3};

/// In double precision, like a level's world matrices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    /// The smallest box around some points, if there are any.
    pub fn around(points: impl IntoIterator<Item = DVec3>) -> Option<Self> {
        points.into_iter().map(|point| Self { min: point, max: point }).reduce(Self::union)
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    #[must_use]
    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    #[must_use]
    pub fn grown(self, margin: f64) -> Self {
        Self { min: self.min - margin, max: self.max + margin }
    }

    #[must_use]
    pub fn transformed(self, matrix: DAffine3) -> Self {
        let (centre, half) =
            (matrix.transform_point3(self.centre()), matrix.matrix3.abs() * self.size() / 2.0);
        Self { min: centre - half, max: centre + half }
    }

    pub fn centre(self) -> DVec3 {
        self.min.midpoint(self.max)
    }

    pub fn size(self) -> DVec3 {
        self.max - self.min
    }

    /// The least and the greatest.
    pub fn corners(self) -> [[f64; 3]; 2] {
        [self.min.to_array(), self.max.to_array()]
    }
}
