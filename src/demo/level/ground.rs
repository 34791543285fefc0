//! The sea, the quay and the pier, modelled where they lie.

use glam::{Vec2, Vec3, Vec3Swizzles};

use super::land::land_height;
use super::palette::*;
use super::shape::Shape;

/// The height of the quay above the water.
pub const QUAY: f32 = 1.0;

/// Rings of triangles that grow towards the horizon, so that the waves look alike from the camera.
fn waves() -> Vec<[Vec3; 3]> {
    let (cells, spacing, growth) = (30, 1.5, 5.0);
    let point = |column: i32, row: i32| {
        let mut random = fastrand::Rng::with_seed((column * 1000 + row).cast_unsigned().into());
        let cell = Vec2::new(column as f32 + random.f32() * 0.5, row as f32 + random.f32() * 0.5);
        let place = cell * spacing * (1.0 + growth * (cell.length() / cells as f32).powi(4));
        // A round edge reads as a level horizon.
        let place = place.clamp_length_max((cells - 2) as f32 * spacing * growth);
        Vec3::new(place.x, (random.f32() - 0.5) * 0.26, place.y)
    };
    let cells = (-cells..cells).flat_map(|row| (-cells..cells).map(move |column| (column, row)));
    let triangles = cells.flat_map(|(column, row)| {
        let [a, b, c, d] =
            [(0, 1), (1, 1), (1, 0), (0, 0)].map(|(right, front)| point(column + right, row + front));
        if (column + row) % 2 == 0 { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] }
    });
    triangles.collect()
}

pub fn sea(shape: &mut Shape) {
    for triangle in waves() {
        if triangle.iter().any(|corner| land_height(corner.xz()) < 1.5) {
            shape.polygon(WATER, &triangle);
        }
    }
}

pub fn quay(shape: &mut Shape) {
    // The town's square, and the mole that leads out to the lighthouse.
    for ([x, z], [width, depth]) in
        [([-1.5, -6.5], [31.0, 15.0]), ([15.0, -1.5], [2.0, 5.0]), ([17.3, 1.0], [2.6, 10.0])]
    {
        shape.block(STONE, [x, -1.0, z], [width, QUAY + 0.85, depth]);
        shape.block(PAVING, [x, QUAY - 0.15, z], [width, 0.15, depth]);
        shape.block(FOAM, [x, -0.2, z], [width + 0.5, 0.26, depth + 0.5]);
    }
    for stone in 0..26 {
        shape.block(ROCK, [-16.4 + stone as f32 * 1.27, QUAY - 0.2, 0.85], [1.2, 0.27, 0.5]);
    }
    for step in 1..5 {
        let height = QUAY + 0.7 - step as f32 * 0.22;
        shape.block(STONE, [9.0 + step as f32 * 0.45, -0.5, 1.6], [0.45, height, 1.0]);
    }
}

/// Runs from the origin along +Z.
pub fn pier(shape: &mut Shape) {
    let mut random = fastrand::Rng::with_seed(8);
    for plank in 0..20 {
        let foot = [random.f32() * 0.14 - 0.07, QUAY - 0.16, 0.3 + plank as f32 * 0.44];
        shape.block(DECK, foot, [2.3, 0.1, 0.39]);
    }
    for x in [-1.1, 1.1] {
        shape.block(TIMBER, [x * 0.8, QUAY - 0.36, 4.4], [0.16, 0.2, 8.6]);
        for z in [0.6, 3.3, 6.0, 8.6] {
            shape.lathe(TIMBER, [x, 0.0, z], 6, &[[0.15, -0.5], [0.14, QUAY + 0.4], [0.0, QUAY + 0.44]]);
        }
    }
}
