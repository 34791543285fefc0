//! The shapes that a level is blocked out with.
//!
//! A shape stands on the origin, centred in X and Z. Its UVs are its positions in metres, seen along the axis
//! that each face most nearly faces. So a texture keeps its scale however the shape is resized.

use std::f64::consts::TAU;

use glam::Vec3;

use crate::{Array, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0};

/// No side is shorter, so that every face has a normal.
const MIN_LENGTH: f32 = 0.001;
const STEP_HEIGHT: f32 = 0.2;
const MAX_STEPS: u32 = 256;

/// Ramps and stairs rise towards -Z. A plane faces up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BasicShape {
    Box,
    Ramp,
    Stairs { steps: u32 },
    Cylinder { sides: u32 },
    Plane,
}

impl BasicShape {
    /// The shape that a node's `shape` names.
    pub fn named(name: &str, steps: u32, sides: u32) -> Option<Self> {
        match name {
            "box" => Some(Self::Box),
            "ramp" => Some(Self::Ramp),
            "stairs" => Some(Self::Stairs { steps: steps.max(1) }),
            "cylinder" => Some(Self::Cylinder { sides: sides.max(3) }),
            "plane" => Some(Self::Plane),
            _ => None,
        }
    }

    /// How many steps stairs of this height have unless told.
    pub fn usual_steps(height: f32) -> u32 {
        ((height / STEP_HEIGHT).round() as u32).clamp(1, MAX_STEPS)
    }

    /// Triangles with normals and UVs. All but a plane are closed.
    pub fn geometry(self, size: [f32; 3]) -> Geometry {
        let mut builder =
            ShapeBuilder { size: Vec3::from(size).max(Vec3::splat(MIN_LENGTH)), ..ShapeBuilder::default() };
        match self {
            Self::Box => builder.stairs(1),
            Self::Stairs { steps } => builder.stairs(steps),
            Self::Ramp => builder.prism(&[[-0.5, 0.0], [0.5, 0.0], [-0.5, 1.0]]),
            Self::Cylinder { sides } => builder.cylinder(sides),
            Self::Plane => builder.strip([0.5, 0.0], [-0.5, 0.0]),
        }
        Geometry::new(Mode::Triangles, Some(builder.indices))
            .with(POSITION, Array::from_floats(&builder.positions))
            .with(NORMAL, Array::from_floats(&builder.normals))
            .with(TEXCOORD_0, Array::from_floats(&builder.uvs))
    }
}

/// Takes the faces of a shape whose size is 1, and stretches them.
#[derive(Default)]
struct ShapeBuilder {
    size: Vec3,
    positions: Vec<[f32; 3]>,
    normals: Vec<[f32; 3]>,
    uvs: Vec<[f32; 2]>,
    indices: Vec<u32>,
}

impl ShapeBuilder {
    fn stairs(&mut self, steps: u32) {
        let share = |step: u32| step as f32 / steps as f32;
        let mut profile = vec![[-0.5, 0.0], [0.5, 0.0]];
        for step in 0..steps {
            profile.extend([[0.5 - share(step), share(step + 1)], [0.5 - share(step + 1), share(step + 1)]]);
        }
        self.prism(&profile);
    }

    /// A profile of Z and Y, drawn out along X. Its first corner must see all the others.
    fn prism(&mut self, profile: &[[f32; 2]]) {
        let mut side: Vec<Vec3> = profile.iter().map(|[z, y]| Vec3::new(-0.5, *y, *z)).collect();
        self.face(&side, |_| Vec3::NEG_X, Vec3::NEG_X);
        side[1..].reverse();
        side.iter_mut().for_each(|corner| corner.x = 0.5);
        self.face(&side, |_| Vec3::X, Vec3::X);
        for (from, to) in profile.iter().zip(profile.iter().cycle().skip(1)) {
            self.strip(*from, *to);
        }
    }

    /// The face across the whole width between two corners of a profile.
    fn strip(&mut self, [from_z, from_y]: [f32; 2], [to_z, to_y]: [f32; 2]) {
        let (from, to) = (Vec3::new(0.5, from_y, from_z), Vec3::new(0.5, to_y, to_z));
        let normal = Vec3::X.cross(to - from);
        self.face(&[from.with_x(-0.5), from, to, to.with_x(-0.5)], |_| normal, normal);
    }

    fn cylinder(&mut self, sides: u32) {
        let corner = |side: u32| {
            // Unlike the standard library's, this sine is the same on every platform.
            let (sine, cosine) = libm::sincos(TAU * f64::from(side) / f64::from(sides));
            Vec3::new(sine as f32, 0.0, cosine as f32) / 2.0
        };
        let ring: Vec<Vec3> = (0..sides).map(corner).collect();
        self.face(&ring.iter().map(|it| *it + Vec3::Y).collect::<Vec<_>>(), |_| Vec3::Y, Vec3::Y);
        self.face(&ring.iter().rev().copied().collect::<Vec<_>>(), |_| Vec3::NEG_Y, Vec3::NEG_Y);
        for (&from, &to) in ring.iter().zip(ring.iter().cycle().skip(1)) {
            // A few sides are meant to look flat, as on a hexagonal column.
            let normal = |corner: Vec3| if sides > 8 { corner.with_y(0.0) } else { from + to };
            self.face(&[from, to, to + Vec3::Y, from + Vec3::Y], normal, from + to);
        }
    }

    /// A fan of anticlockwise corners that faces `facing`, and is shaded with each corner's `normal`.
    fn face(&mut self, corners: &[Vec3], normal: impl Fn(Vec3) -> Vec3, facing: Vec3) {
        let first = self.positions.len() as u32;
        for &corner in corners {
            let position = corner * self.size;
            self.positions.push(position.to_array());
            self.normals.push((normal(corner) / self.size).normalize().to_array());
            self.uvs.push(project(position, facing / self.size));
        }
        let ends = first + 2..first + corners.len() as u32;
        self.indices.extend(ends.flat_map(|last| [first, last - 1, last]));
    }
}

/// A texture is upright on walls, and never mirrored.
fn project(position: Vec3, facing: Vec3) -> [f32; 2] {
    let along = facing.abs();
    if along.y >= along.x.max(along.z) {
        [position.x, position.z * facing.y.signum()]
    } else if along.x > along.z {
        [-position.z * facing.x.signum(), -position.y]
    } else {
        [position.x * facing.z.signum(), -position.y]
    }
}
