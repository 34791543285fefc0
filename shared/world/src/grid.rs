//! Rectangles in metres and in whole places, and the grid that relates the two.

use std::ops::Range;

use glam::{DVec2, IVec2};

/// A rectangle in metres.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GroundRect {
    pub min: DVec2,
    pub max: DVec2,
}

impl GroundRect {
    pub fn around(points: impl IntoIterator<Item = DVec2>) -> Self {
        let nothing = Self { min: DVec2::INFINITY, max: DVec2::NEG_INFINITY };
        points.into_iter().fold(nothing, |all, it| Self { min: all.min.min(it), max: all.max.max(it) })
    }

    pub fn grown(self, by: f64) -> Self {
        Self { min: self.min - by, max: self.max + by }
    }

    pub fn meets(self, other: Self) -> bool {
        self.min.cmple(other.max).all() && other.min.cmple(self.max).all()
    }

    /// Whether some of it may be within `reach` of the line from `from` to `to`. It errs towards yes.
    pub fn is_near(self, [from, to]: [DVec2; 2], reach: f64) -> bool {
        let centre = self.min.midpoint(self.max);
        self.meets(Self::around([from, to]).grown(reach))
            && centre.distance(from.lerp(to, along([from, to], centre))) <= reach + centre.distance(self.max)
    }
}

/// How far along a line, from 0 to 1, its nearest point to `point` is.
#[inline]
pub(crate) fn along([from, to]: [DVec2; 2], point: DVec2) -> f64 {
    let step = to - from;
    let length = step.length_squared();
    if length > 0.0 { ((point - from).dot(step) / length).clamp(0.0, 1.0) } else { 0.0 }
}

/// The columns and rows from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CellRange {
    pub start: IVec2,
    pub end: IVec2,
}

impl CellRange {
    /// One of the squares of `side` places that the grid divides into.
    pub fn square(index: IVec2, side: i32) -> Self {
        Self { start: index * side, end: (index + 1) * side }
    }

    pub fn is_empty(self) -> bool {
        self.start.cmpge(self.end).any()
    }

    pub fn size(self) -> IVec2 {
        if self.is_empty() { IVec2::ZERO } else { self.end - self.start }
    }

    pub fn len(self) -> usize {
        self.size().x as usize * self.size().y as usize
    }

    pub fn grown(self, by: i32) -> Self {
        if self.is_empty() { self } else { Self { start: self.start - by, end: self.end + by } }
    }

    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    pub fn meets(self, other: Self) -> bool {
        !self.within(other).is_empty()
    }

    /// The least area that holds both.
    pub fn joined(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self { start: self.start.min(other.start), end: self.end.max(other.end) },
        }
    }

    pub fn columns(self) -> Range<i32> {
        self.start.x..self.end.x
    }

    pub fn rows(self) -> Range<i32> {
        self.start.y..self.end.y
    }

    /// Row by row.
    pub fn places(self) -> impl Iterator<Item = IVec2> {
        self.rows().flat_map(move |row| self.columns().map(move |column| IVec2::new(column, row)))
    }

    /// Where a place is among [`Self::places`].
    #[inline]
    pub fn index(self, place: IVec2) -> usize {
        (place.y - self.start.y) as usize * (self.end.x - self.start.x) as usize
            + (place.x - self.start.x) as usize
    }

    /// The indices of the [squares](Self::square) that it meets.
    pub fn squares(self, side: i32) -> Self {
        let side = IVec2::splat(side);
        if self.is_empty() {
            return Self::default();
        }
        Self { start: self.start.div_euclid(side), end: (self.end - 1).div_euclid(side) + 1 }
    }
}

/// A value for each place of an area.
#[derive(Clone, Debug)]
pub(crate) struct Samples {
    pub area: CellRange,
    pub values: Vec<f32>,
}

impl Samples {
    #[inline]
    pub fn at(&self, place: IVec2) -> f32 {
        self.values[self.area.index(place)]
    }

    /// The places whose value is above zero.
    #[inline]
    pub fn for_each_positive(&self, mut visit: impl FnMut(IVec2, f32)) {
        for (row, values) in self.area.rows().zip(self.values.chunks(self.area.size().x.max(1) as usize)) {
            for (column, &value) in self.area.columns().zip(values).filter(|(_, value)| **value > 0.0) {
                visit(IVec2::new(column, row), value);
            }
        }
    }
}

/// Square cells, of which the one at column and row zero has its least corner at `origin`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grid {
    pub origin: DVec2,
    pub pitch: f64,
}

impl Grid {
    #[inline]
    pub fn corner(self, place: IVec2) -> DVec2 {
        self.origin + place.as_dvec2() * self.pitch
    }

    /// The cells that meet `bounds`.
    pub fn area(self, bounds: GroundRect) -> CellRange {
        // Far inside what an `i32` holds, so that growing an area cannot overflow.
        let limit = DVec2::splat(f64::from(1 << 29));
        let cell =
            |point: DVec2| ((point - self.origin) / self.pitch).floor().clamp(-limit, limit).as_ivec2();
        CellRange { start: cell(bounds.min), end: cell(bounds.max) + 1 }
    }

    /// The cells of `within` that may be in `reach` of a line. Halving spares a long diagonal its whole box.
    pub fn cells_near(self, line: [DVec2; 2], reach: f64, within: CellRange) -> impl Iterator<Item = IVec2> {
        let mut pending = vec![within];
        std::iter::from_fn(move || {
            loop {
                let area = pending.pop()?;
                if area.is_empty() || !self.bounds(area).is_near(line, reach) {
                    continue;
                } else if area.len() == 1 {
                    return Some(area.start);
                }
                let half = area.size() / 2 * if area.size().x > area.size().y { IVec2::X } else { IVec2::Y };
                let start = area.start + half;
                let end = area.end - (area.size() - half) * half.signum();
                pending.extend([CellRange { start, ..area }, CellRange { end, ..area }]);
            }
        })
    }

    /// Around the cells of `area`, with room for rounding.
    pub fn bounds(self, area: CellRange) -> GroundRect {
        GroundRect { min: self.corner(area.start), max: self.corner(area.end) }.grown(self.pitch / 1024.0)
    }
}
