//! Houses, the lighthouse and the market stall. Each stands on the origin and faces +Z.

use std::f32::consts::{FRAC_PI_2, TAU};

use glam::Quat;

use super::palette::*;
use super::shape::Shape;

const STOREY: f32 = 1.9;

/// A gabled house. Its walls are slot 0 and its roof slot 1, for each node to paint.
pub fn house(shape: &mut Shape, width: f32, storeys: usize) {
    const DEPTH: f32 = 5.0;
    let (half, front, eaves) = (width / 2.0, DEPTH / 2.0, storeys as f32 * STOREY + 0.5);
    let ridge = eaves + half * 1.05;
    let gable = [[-half, 0.0], [half, 0.0], [half, eaves], [0.0, ridge], [-half, eaves]];
    shape.prism(CREAM, &gable.map(|[x, y]| [x, y, -front]), [0.0, 0.0, DEPTH]);
    for side in [-1.0, 1.0] {
        let edge = [side * (half + 0.25), eaves - 0.26];
        let mut slope = [edge, [edge[0], edge[1] + 0.2], [0.0, ridge + 0.2], [0.0, ridge]];
        if side < 0.0 {
            slope.reverse();
        }
        shape.prism(ROOF, &slope.map(|[x, y]| [x, y, -front - 0.2]), [0.0, 0.0, DEPTH + 0.45]);
        shape.prism(WHITE, &slope.map(|[x, y]| [x, y - 0.02, front + 0.25]), [0.0, 0.0, 0.06]);
        shape.block(WHITE, [side * half, 0.0, front], [0.16, eaves, 0.16]);
        shape.within([0.0; 3], Quat::from_rotation_y(side * FRAC_PI_2), |shape| {
            for (storey, x) in (0..storeys).flat_map(|storey| [(storey, -1.1), (storey, 1.1)]) {
                window(shape, [x, 0.9 + storey as f32 * STOREY, half], WINDOW);
            }
        });
    }
    shape.block(STONE, [0.0, -1.5, 0.0], [width + 0.1, 1.9, DEPTH + 0.1]);
    shape.block(STONE, [half * 0.45, eaves, -0.8], [0.55, half * 1.05 + 0.5, 0.7]);

    let columns = (width / 1.25) as usize;
    for (storey, column) in (0..storeys).flat_map(|storey| (0..columns).map(move |column| (storey, column))) {
        let x = ((column as f32 + 0.5) / columns as f32 - 0.5) * (width - 0.4);
        if storey == 0 && column == columns / 2 {
            shape.block(WHITE, [x, 0.0, front], [0.98, 1.85, 0.14]);
            shape.block(TIMBER, [x, 0.0, front], [0.76, 1.73, 0.2]);
            shape.block(STONE, [x, 0.0, front + 0.25], [1.2, 0.15, 0.5]);
        } else {
            let is_lit = (storey * 3 + column + storeys) % 5 == 1;
            window(shape, [x, 0.9 + storey as f32 * STOREY, front], if is_lit { LAMP_GLASS } else { WINDOW });
        }
    }
    window(shape, [0.0, eaves + 0.05, front], WINDOW);
}

fn window(shape: &mut Shape, [x, y, z]: [f32; 3], glass: Paint) {
    shape.block(WHITE, [x, y, z], [0.72, 0.98, 0.1]);
    for [right, up] in [[-0.15, 0.09], [0.15, 0.09], [-0.15, 0.52], [0.15, 0.52]] {
        let corners = [[-0.12, 0.0], [0.12, 0.0], [0.12, 0.37], [-0.12, 0.37]];
        shape.polygon(glass, &corners.map(|[across, high]| [x + right + across, y + up + high, z + 0.06]));
    }
}

pub fn lighthouse(shape: &mut Shape) {
    const BANDS: usize = 5;
    const SIDES: usize = 12;
    const GALLERY: f32 = 7.6;
    let at = |band: usize| [1.45 - 0.11 * band as f32, 0.6 + (GALLERY - 0.6) * band as f32 / BANDS as f32];
    shape.lathe(STONE, [0.0; 3], SIDES, &[[2.3, -2.0], [2.1, 0.6], [0.0, 0.6]]);
    for band in 0..BANDS {
        shape.lathe([WHITE, RED][band % 2], [0.0; 3], SIDES, &[at(band), at(band + 1)]);
    }
    shape.block(TIMBER, [0.0, 0.6, 1.25], [0.65, 1.25, 0.35]);
    for band in [2, 4] {
        shape.block(WINDOW, [0.0, at(band)[1] + 0.4, at(band)[0] - 0.16], [0.32, 0.55, 0.2]);
    }
    let top = [0.0, GALLERY, 0.0];
    shape.lathe(IRON, top, SIDES, &[[0.9, -0.25], [1.4, 0.0], [1.4, 0.14], [0.0, 0.14]]);
    shape.lathe(LAMP_GLASS, top, 8, &[[0.62, 0.14], [0.62, 1.4]]);
    shape.lathe(RED, top, SIDES, &[[0.0, 1.4], [0.98, 1.4], [0.14, 2.2], [0.0, 2.8]]);
    let around = |radius: f32, turns: f32, height: f32| {
        [(turns * TAU).sin() * radius, GALLERY + height, (turns * TAU).cos() * radius]
    };
    for post in 0..8 {
        let (here, next) = ((post as f32 + 0.5) / 8.0, (post as f32 + 1.5) / 8.0);
        shape.bar(IRON, around(1.3, here, 0.1), around(1.3, here, 0.7), 0.05);
        shape.bar(IRON, around(1.3, here, 0.7), around(1.3, next, 0.7), 0.05);
        shape.bar(IRON, around(0.63, here, 0.1), around(0.63, here, 1.4), 0.06);
    }
}

pub fn stall(shape: &mut Shape) {
    shape.block(CRATE_WOOD, [0.0, 0.0, 0.2], [2.3, 0.8, 1.0]);
    for [x, z] in [[-1.2, -0.7], [1.2, -0.7], [-1.2, 0.75], [1.2, 0.75]] {
        shape.block(TIMBER, [x, 0.0, z], [0.09, 2.05 - z * 0.28, 0.09]);
    }
    for stripe in 0..7 {
        let x = -1.4 + stripe as f32 * 0.4;
        let paint = [RED, CANVAS][stripe % 2];
        let edge = [[x, 1.78, 1.05], [x, 2.3, -0.85], [x, 2.34, -0.85], [x, 1.82, 1.05]];
        shape.prism(paint, &edge, [0.4, 0.0, 0.0]);
        shape.block(paint, [x + 0.2, 1.6, 1.05], [0.4, 0.22, 0.03]);
    }
    let mut random = fastrand::Rng::with_seed(3);
    for (x, paint) in [(-0.7, RED), (0.0, LEAVES), (0.7, SAND)] {
        shape.lump(paint, [x, 0.85, 0.3], [0.3, 0.18, 0.3], &mut random);
    }
}
