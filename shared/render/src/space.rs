//! Boxes in the world, rectangles in a picture, and the views that lead from one to the other.

use std::fmt;
use std::str::FromStr;

use glam::{Affine3A, BVec3A, Mat4, Vec2, Vec3A, Vec4, Vec4Swizzles};
use serde::{Deserialize, Serialize};

use crate::{Error, Size};

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Aabb {
    pub min: Vec3A,
    pub max: Vec3A,
}

impl Aabb {
    pub const EMPTY: Self = Self { min: Vec3A::INFINITY, max: Vec3A::NEG_INFINITY };

    pub fn around(center: Vec3A, half: Vec3A) -> Self {
        Self { min: center - half, max: center + half }
    }

    pub fn of(points: impl IntoIterator<Item = Vec3A>) -> Self {
        points.into_iter().fold(Self::EMPTY, |all, point| all.union(Self { min: point, max: point }))
    }

    pub fn is_empty(self) -> bool {
        !self.min.cmple(self.max).all()
    }

    pub fn center(self) -> Vec3A {
        (self.min + self.max) * 0.5
    }

    pub fn half(self) -> Vec3A {
        (self.max - self.min) * 0.5
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }

    pub fn grown(self, margin: f32) -> Self {
        Self { min: self.min - margin, max: self.max + margin }
    }

    pub fn transformed(self, matrix: &Affine3A) -> Self {
        Self::around(matrix.transform_point3a(self.center()), matrix.matrix3.abs() * self.half())
    }

    pub fn corners(self) -> [Vec3A; 8] {
        std::array::from_fn(|bits| {
            Vec3A::select(BVec3A::new(bits & 1 != 0, bits & 2 != 0, bits & 4 != 0), self.max, self.min)
        })
    }

    /// How far the box reaches along `direction`.
    pub fn support(self, direction: Vec3A) -> f32 {
        Vec3A::select(direction.cmpge(Vec3A::ZERO), self.max, self.min).dot(direction)
    }

    pub fn distance(self, point: Vec3A) -> f32 {
        point.clamp(self.min, self.max).distance(point)
    }

    /// A power of two near a sixty-fourth of the box's longest side.
    pub fn grid(self) -> f32 {
        ((self.half().max_element() / 32.0).max(1e-9).log2().round()).exp2()
    }

    /// Grown to a coarse grid, so that most edits leave it, and what follows from it, as it was.
    pub fn snapped(self) -> Self {
        let grid = self.grid();
        Self { min: (self.min / grid).floor() * grid, max: (self.max / grid).ceil() * grid }
    }
}

/// Pixels, counted from the top left. It displays as `X,Y,WIDTHxHEIGHT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rectangle {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl Rectangle {
    /// Refuses a region that is empty or not inside a picture of `size`.
    pub fn check(self, size: Size) -> Result<Self, Error> {
        let fits = |start: u32, length: u32, side: u32| length > 0 && start.saturating_add(length) <= side;
        let is_inside = fits(self.x, self.width, size.width) && fits(self.y, self.height, size.height);
        if is_inside { Ok(self) } else { Err(Error::Region { region: self, size }) }
    }

    pub(crate) fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    pub(crate) fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        let right = (self.x + self.width).max(other.x + other.width);
        let bottom = (self.y + self.height).max(other.y + other.height);
        Self { x, y, width: right - x, height: bottom - y }
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        let union = self.union(other);
        union.width < self.width + other.width && union.height < self.height + other.height
    }

    fn origin(self) -> Vec2 {
        Vec2::new(self.x as f32, self.y as f32)
    }

    fn extent(self) -> Vec2 {
        Vec2::new(self.width as f32, self.height as f32)
    }
}

impl From<Size> for Rectangle {
    fn from(Size { width, height }: Size) -> Self {
        Self { x: 0, y: 0, width, height }
    }
}

/// Reads `X,Y,WIDTHxHEIGHT` or `X,Y,WIDTH,HEIGHT`, or `X,Y` for one pixel.
impl FromStr for Rectangle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Option<Vec<u32>> =
            text.split([',', 'x', 'X', '×']).map(|number| number.trim().parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[x, y]) => Ok(Self { x, y, width: 1, height: 1 }),
            Some(&[x, y, width, height]) => Ok(Self { x, y, width, height }),
            _ => Err(Error::RegionSyntax(text.to_owned())),
        }
    }
}

impl fmt::Display for Rectangle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{},{},{}x{}", self.x, self.y, self.width, self.height)
    }
}

/// What a camera or a light sees, and where on its target that lands. Depth is reversed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RenderView {
    pub clip_from_world: Mat4,
    /// A position (w = 1), or for a parallel projection the direction towards the viewer (w = 0).
    pub eye: Vec4,
    pub viewport: Rectangle,
    /// Nothing farther than this from `eye` matters: the range of a local light.
    pub reach: f32,
}

/// Points, lines, the samples of an antialiased pixel and the shadow lookups of a simplified surface
/// all stray from the geometry, by less than this.
const MARGIN_PIXELS: f32 = 4.0;

impl RenderView {
    pub fn is_perspective(&self) -> bool {
        self.eye.w > 0.5
    }

    pub fn reaches(&self, bounds: &Aabb) -> bool {
        self.reach.is_infinite() || bounds.distance(Vec3A::from_vec4(self.eye)) <= self.reach
    }

    /// How many pixels a metre covers: at a distance of one metre, in perspective.
    pub fn pixels_per_metre(&self) -> f32 {
        self.clip_from_world.row(1).xyz().length() * 0.5 * self.viewport.height as f32
    }

    /// Grows with the distance along the view.
    pub fn depth(&self, point: Vec3A) -> f32 {
        if self.is_perspective() {
            self.clip_from_world.row(3).dot(point.extend(1.0))
        } else {
            -Vec3A::from_vec4(self.eye).dot(point)
        }
    }

    /// The clip-space position of a point of the target.
    pub fn clip_at(&self, pixel: Vec2) -> Vec2 {
        ((pixel - self.viewport.origin()) / self.viewport.extent() - 0.5) * Vec2::new(2.0, -2.0)
    }

    /// What can show in `region`.
    pub fn frustum(&self, region: Rectangle) -> Frustum {
        let top_left = self.clip_at(region.origin() - MARGIN_PIXELS);
        let bottom_right = self.clip_at(region.origin() + region.extent() + MARGIN_PIXELS);
        let [x, y, _, w] = [0, 1, 2, 3].map(|row| self.clip_from_world.row(row));
        let planes = [x - w * top_left.x, w * bottom_right.x - x, y - w * bottom_right.y, w * top_left.y - y];
        let planes = Mat4::from_cols(planes[0], planes[1], planes[2], planes[3]).transpose();
        Frustum { planes, spans: planes.abs() }
    }

    /// The pixels that the convex hull of `points` can touch.
    pub fn project(&self, points: &[Vec3A]) -> Option<Rectangle> {
        if !self.frustum(self.viewport).meets(&Aabb::of(points.iter().copied())) {
            return None;
        }
        let (mut low, mut high) = (Vec2::INFINITY, Vec2::NEG_INFINITY);
        for point in points {
            let clip = self.clip_from_world * point.extend(1.0);
            if clip.w < 1e-6 || !clip.is_finite() {
                return Some(self.viewport);
            }
            let pixel = (clip.xy() / clip.w * Vec2::new(0.5, -0.5) + 0.5) * self.viewport.extent();
            (low, high) = (low.min(pixel), high.max(pixel));
        }
        let low = (low - MARGIN_PIXELS).floor().max(Vec2::ZERO);
        let size = (high + MARGIN_PIXELS).ceil().min(self.viewport.extent()) - low;
        (size.min_element() > 0.0).then(|| Rectangle {
            x: self.viewport.x + low.x as u32,
            y: self.viewport.y + low.y as u32,
            width: size.x as u32,
            height: size.y as u32,
        })
    }
}

/// Four side planes, one in each SIMD lane. There is no near plane, since casters before it count.
pub(crate) struct Frustum {
    planes: Mat4,
    spans: Mat4,
}

impl Frustum {
    pub fn meets(&self, bounds: &Aabb) -> bool {
        let reach = self.planes * bounds.center().extend(1.0) + self.spans * bounds.half().extend(0.0);
        reach.cmpge(Vec4::ZERO).all()
    }
}

/// Right and up for a view along `forward`. `shadows.wesl` makes the same choice.
pub(crate) fn basis(forward: Vec3A) -> (Vec3A, Vec3A) {
    let right = forward.cross(if forward.y.abs() < 0.9 { Vec3A::Y } else { Vec3A::X }).normalize();
    (right, right.cross(forward))
}

/// The row of a matrix that measures along `axis` from `origin`.
pub(crate) fn measure(axis: Vec3A, origin: Vec3A) -> Vec4 {
    axis.extend(-axis.dot(origin))
}

pub(crate) fn from_rows(rows: [Vec4; 4]) -> Mat4 {
    Mat4::from_cols(rows[0], rows[1], rows[2], rows[3]).transpose()
}
