//! Flat-shaded modelling: polygons, blocks and turned shapes, gathered by material.

use std::f32::consts::TAU;

use glam::{Affine3A, Quat, Vec3};
use setdress_geometry::{Array, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};

use super::palette::Paint;

#[derive(Default)]
struct Surface {
    positions: Vec<[f32; 3]>,
    normals: Vec<[f32; 3]>,
    uvs: Vec<[f32; 2]>,
    indices: Vec<u32>,
}

/// A mesh in the making. Its slots are in the order in which their paints were first used.
#[derive(Default)]
pub struct Shape {
    slots: Vec<(Paint, Surface)>,
    transform: Affine3A,
}

impl Shape {
    /// Runs `build` in a frame that is moved and turned.
    pub fn within(&mut self, translation: impl Into<Vec3>, rotation: Quat, build: impl FnOnce(&mut Self)) {
        let outer = self.transform;
        self.transform = outer * Affine3A::from_rotation_translation(rotation, translation.into());
        build(self);
        self.transform = outer;
    }

    /// A convex polygon, anticlockwise from the front. Textures lie upright on it, in metres.
    pub fn polygon(&mut self, paint: Paint, corners: &[impl Into<Vec3> + Copy]) {
        let corners: Vec<Vec3> =
            corners.iter().map(|corner| self.transform.transform_point3((*corner).into())).collect();
        let area: Vec3 =
            corners.windows(2).map(|edge| (edge[0] - corners[0]).cross(edge[1] - corners[0])).sum();
        let Some(normal) = area.try_normalize() else {
            return;
        };
        let across = if normal.y.abs() > 0.99 { Vec3::X } else { Vec3::Y.cross(normal).normalize() };
        let down = across.cross(normal);

        let slot = self.slots.iter().position(|slot| slot.0 == paint).unwrap_or_else(|| {
            self.slots.push((paint, Surface::default()));
            self.slots.len() - 1
        });
        let surface = &mut self.slots[slot].1;
        let first = surface.positions.len() as u32;
        surface
            .indices
            .extend((2..corners.len() as u32).flat_map(|last| [first, first + last - 1, first + last]));
        for corner in corners {
            surface.positions.push(corner.into());
            surface.normals.push(normal.into());
            surface.uvs.push([across, down].map(|axis| corner.dot(axis) / paint.tile_size()));
        }
    }

    /// The wall between two outlines. Seen from `upper`'s side, they run anticlockwise.
    pub fn loft(&mut self, paint: Paint, lower: &[Vec3], upper: &[Vec3]) {
        for start in 0..lower.len() {
            let end = (start + 1) % lower.len();
            let mut corners = vec![lower[start], lower[end], upper[end], upper[start]];
            corners.dedup();
            self.polygon(paint, &corners);
        }
    }

    /// A convex outline pushed along `depth`, from whose side it runs anticlockwise.
    pub fn prism(&mut self, paint: Paint, outline: &[[f32; 3]], depth: [f32; 3]) {
        let mut lower: Vec<Vec3> = outline.iter().map(|corner| Vec3::from(*corner)).collect();
        let upper: Vec<Vec3> = lower.iter().map(|corner| corner + Vec3::from(depth)).collect();
        self.loft(paint, &lower, &upper);
        self.polygon(paint, &upper);
        lower.reverse();
        self.polygon(paint, &lower);
    }

    /// A box that stands on `foot`.
    pub fn block(&mut self, paint: Paint, [x, y, z]: [f32; 3], [width, height, depth]: [f32; 3]) {
        let outline = [[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]];
        let base = outline.map(|[right, front]| [x + right * width, y, z + front * depth]);
        self.prism(paint, &base, [0.0, height, 0.0]);
    }

    /// A square bar from one point to another.
    pub fn bar(&mut self, paint: Paint, from: impl Into<Vec3>, to: impl Into<Vec3>, thickness: f32) {
        let from = from.into();
        let (direction, length) = (to.into() - from).normalize_and_length();
        self.within(from, Quat::from_rotation_arc(Vec3::Y, direction), |shape| {
            shape.block(paint, [0.0; 3], [thickness, length, thickness])
        });
    }

    /// A profile of `[radius, height]`, from the bottom up, turned around the vertical through `foot`.
    pub fn lathe(&mut self, paint: Paint, foot: [f32; 3], sides: usize, profile: &[[f32; 2]]) {
        let ring = |[radius, height]: [f32; 2]| -> Vec<Vec3> {
            let angles = (0..sides).map(|side| (side as f32 + 0.5) / sides as f32 * TAU);
            angles
                .map(|angle| Vec3::from(foot) + Vec3::new(angle.sin() * radius, height, angle.cos() * radius))
                .collect()
        };
        for pair in profile.windows(2) {
            self.loft(paint, &ring(pair[0]), &ring(pair[1]));
        }
    }

    /// An uneven ball: a rock, a tree's crown or a cloud.
    pub fn lump(&mut self, paint: Paint, centre: [f32; 3], radii: [f32; 3], random: &mut fastrand::Rng) {
        const SIDES: usize = 7;
        let ring = |(index, [radius, height]): (usize, [f32; 2])| -> [Vec3; SIDES] {
            std::array::from_fn(|side| {
                let angle = (side as f32 + index as f32 / 2.0) / SIDES as f32 * TAU;
                let swell = if radius == 0.0 { 1.0 } else { 0.88 + 0.24 * random.f32() };
                Vec3::from(centre)
                    + Vec3::new(angle.sin() * radius, height, angle.cos() * radius)
                        * Vec3::from(radii)
                        * swell
            })
        };
        let profile = [[0.0, -0.9], [0.75, -0.6], [1.0, 0.05], [0.7, 0.68], [0.0, 0.95]];
        let rings: Vec<_> = profile.into_iter().enumerate().map(ring).collect();
        for (pair, side) in rings.windows(2).flat_map(|pair| (0..SIDES).map(move |side| (pair, side))) {
            let next = (side + 1) % SIDES;
            self.polygon(paint, &[pair[0][side], pair[0][next], pair[1][side]]);
            self.polygon(paint, &[pair[0][next], pair[1][next], pair[1][side]]);
        }
    }

    pub fn finish(self) -> impl Iterator<Item = (Paint, Geometry)> {
        self.slots.into_iter().map(|(paint, surface)| {
            let geometry = Geometry::new(Mode::Triangles, Some(surface.indices))
                .with(POSITION, Array::from_floats(&surface.positions))
                .with(NORMAL, Array::from_floats(&surface.normals))
                .with(TEXCOORD_0, Array::from_floats(&surface.uvs));
            (paint, geometry)
        })
    }
}
