//! Small things that stand on the origin.

use super::palette::*;
use super::shape::Shape;

pub const CRATE_SIZE: f32 = 0.9;

pub fn cargo_crate(shape: &mut Shape) {
    let (edge, low, high) = (CRATE_SIZE / 2.0 - 0.05, 0.05, CRATE_SIZE - 0.05);
    shape.block(CRATE_WOOD, [0.0, 0.02, 0.0], [CRATE_SIZE - 0.06; 3]);
    let corners = [[-edge, edge], [edge, edge], [edge, -edge], [-edge, -edge], [-edge, edge]];
    for side in corners.windows(2) {
        let ([x, z], [next_x, next_z]) = (side[0], side[1]);
        shape.block(OAK, [x, 0.0, z], [0.11, CRATE_SIZE, 0.11]);
        for (from, to) in [(low, low), (high, high), (low, high)] {
            shape.bar(OAK, [x, from, z], [next_x, to, next_z], 0.09);
        }
    }
}

pub fn barrel(shape: &mut Shape) {
    let profile = [[0.3, 0.0], [0.38, 0.3], [0.38, 0.65], [0.3, 0.95], [0.26, 0.95], [0.26, 0.9], [0.0, 0.9]];
    shape.lathe(OAK, [0.0; 3], 10, &profile);
    for hoop in [[[0.365, 0.2], [0.39, 0.29]], [[0.39, 0.66], [0.365, 0.75]]] {
        shape.lathe(IRON, [0.0; 3], 10, &hoop);
    }
}

pub fn lamp(shape: &mut Shape) {
    shape.lathe(IRON, [0.0; 3], 6, &[[0.17, 0.0], [0.13, 0.4], [0.06, 0.55], [0.045, 2.4], [0.14, 2.5]]);
    shape.lathe(LAMP_GLASS, [0.0; 3], 6, &[[0.13, 2.5], [0.22, 2.9]]);
    shape.lathe(IRON, [0.0; 3], 6, &[[0.0, 2.9], [0.29, 2.9], [0.05, 3.1], [0.0, 3.25]]);
}

pub fn bollard(shape: &mut Shape) {
    shape.lathe(IRON, [0.0; 3], 8, &[[0.16, 0.0], [0.12, 0.3], [0.2, 0.34], [0.18, 0.44], [0.0, 0.48]]);
}

pub fn buoy(shape: &mut Shape) {
    shape.lathe(RED, [0.0; 3], 10, &[[0.35, -0.3], [0.5, 0.05], [0.5, 0.22], [0.36, 0.36], [0.0, 0.38]]);
    for [x, z] in [[-0.2, -0.2], [0.2, -0.2], [0.2, 0.2], [-0.2, 0.2]] {
        shape.bar(WHITE, [x, 0.3, z], [x * 0.3, 1.1, z * 0.3], 0.06);
    }
    shape.lathe(LAMP_GLASS, [0.0; 3], 6, &[[0.11, 1.1], [0.11, 1.28]]);
    shape.lathe(RED, [0.0; 3], 6, &[[0.0, 1.28], [0.18, 1.28], [0.0, 1.45]]);
}

pub fn cloud(shape: &mut Shape) {
    let mut random = fastrand::Rng::with_seed(9);
    for (x, radius) in [(-2.3, 1.0), (-0.6, 1.6), (1.3, 1.2), (2.8, 0.8)] {
        shape.lump(CLOUD, [x, radius * 0.45, 0.0], [radius * 1.3, radius * 0.7, radius], &mut random);
    }
}

pub fn tree(shape: &mut Shape) {
    let mut random = fastrand::Rng::with_seed(5);
    shape.lathe(TIMBER, [0.0; 3], 6, &[[0.26, -0.5], [0.13, 2.0]]);
    shape.lump(LEAVES, [0.0, 2.8, 0.0], [1.35, 1.3, 1.35], &mut random);
    shape.lump(LEAVES, [0.85, 2.1, 0.4], [0.85, 0.7, 0.85], &mut random);
}

pub fn pine(shape: &mut Shape) {
    shape.lathe(TIMBER, [0.0; 3], 5, &[[0.2, -0.8], [0.15, 1.0]]);
    for (radius, height) in [(1.35, 0.7), (1.05, 1.7), (0.72, 2.7)] {
        shape.lathe(NEEDLES, [0.0, height, 0.0], 7, &[[0.0, 0.0], [radius, 0.0], [0.0, 1.8]]);
    }
}

pub fn rock(shape: &mut Shape) {
    shape.lump(ROCK, [0.0, 0.1, 0.0], [1.15, 0.8, 0.95], &mut fastrand::Rng::with_seed(11));
}
