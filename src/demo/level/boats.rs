//! Boats. Each floats at the origin with its bow towards +X.

use glam::Vec3;

use super::palette::*;
use super::shape::Shape;

/// A hull whose deck lies `well` below its rail.
fn hull(shape: &mut Shape, paint: Paint, [length, freeboard, beam]: [f32; 3], well: f32) {
    const STARBOARD: [[f32; 2]; 5] = [[-0.5, 0.36], [-0.25, 0.48], [0.05, 0.5], [0.3, 0.36], [0.42, 0.18]];
    let port = STARBOARD.iter().rev().map(|[along, across]| [*along, -across]);
    let plan: Vec<_> = STARBOARD.into_iter().chain([[0.5, 0.0]]).chain(port).collect();
    let outline = |inset: f32, height: f32, sheer: f32| -> Vec<Vec3> {
        let rise = |along: f32| sheer * freeboard * (along + 0.15).powi(2);
        let (length, beam) = (length - inset * 2.4, beam - inset * 2.0);
        plan.iter()
            .map(|[along, across]| Vec3::new(along * length, height + rise(*along), across * beam))
            .collect()
    };
    let (wale, rail, inner) =
        (outline(0.02, freeboard * 0.78, 1.2), outline(0.0, freeboard, 1.2), outline(0.1, freeboard, 1.2));
    let deck = outline(0.16, freeboard - well, 0.0);
    shape.loft(paint, &outline(beam * 0.2, -0.3, 0.0), &wale);
    shape.loft(WHITE, &wale, &rail);
    shape.loft(TIMBER, &rail, &inner);
    shape.loft(OAK, &inner, &deck);
    shape.polygon(DECK, &deck);
}

pub fn trawler(shape: &mut Shape) {
    hull(shape, HULL_RED, [6.4, 1.0, 2.4], 0.3);
    shape.block(WHITE, [-1.1, 0.7, 0.0], [1.8, 1.45, 1.4]);
    shape.block(HULL_BLUE, [-1.05, 2.15, 0.0], [2.15, 0.12, 1.65]);
    for x in [-1.5, -0.75] {
        shape.block(WINDOW, [x, 1.5, 0.0], [0.5, 0.45, 1.44]);
    }
    shape.block(WINDOW, [-1.1, 1.5, 0.0], [1.84, 0.45, 1.0]);
    shape.lathe(IRON, [-1.5, 2.27, 0.0], 8, &[[0.17, 0.0], [0.17, 0.6], [0.0, 0.6]]);
    shape.bar(TIMBER, [1.2, 0.7, 0.0], [1.2, 4.2, 0.0], 0.12);
    shape.bar(TIMBER, [1.2, 1.7, 0.0], [-0.4, 3.2, 0.0], 0.08);
    shape.bar(IRON, [1.2, 4.1, 0.0], [3.1, 1.5, 0.0], 0.025);
    shape.bar(IRON, [1.2, 4.1, 0.0], [-0.4, 3.2, 0.0], 0.025);
    shape.block(CRATE_WOOD, [0.45, 0.7, 0.3], [0.7, 0.4, 0.6]);
    pennant(shape, OCHRE, [1.2, 4.2]);
}

pub fn sloop(shape: &mut Shape) {
    hull(shape, HULL_BLUE, [5.8, 0.75, 2.0], 0.2);
    shape.block(WHITE, [0.0, 0.55, 0.0], [1.8, 0.5, 1.0]);
    shape.block(WINDOW, [0.0, 0.78, 0.0], [1.2, 0.15, 1.03]);
    shape.bar(TIMBER, [0.6, 0.55, 0.0], [0.6, 6.4, 0.0], 0.11);
    shape.bar(TIMBER, [0.6, 1.45, 0.0], [-2.5, 1.5, 0.5], 0.09);
    sail(shape, [[0.52, 1.55, 0.0], [0.52, 6.1, 0.0], [-2.4, 1.6, 0.5]]);
    sail(shape, [[2.8, 1.2, 0.0], [0.7, 5.6, 0.0], [0.8, 1.4, 0.45]]);
    pennant(shape, RED, [0.6, 6.4]);
}

pub fn skiff(shape: &mut Shape) {
    hull(shape, SAGE, [3.0, 0.5, 1.3], 0.3);
    for x in [-0.75, 0.25] {
        shape.block(OAK, [x, 0.38, 0.0], [0.3, 0.05, 1.1]);
    }
    shape.bar(CRATE_WOOD, [-1.1, 0.47, 0.2], [0.9, 0.5, -0.2], 0.06);
}

/// A triangle with a belly, seen from both sides.
fn sail(shape: &mut Shape, corners: [[f32; 3]; 3]) {
    let corners = corners.map(Vec3::from);
    let belly = corners.iter().sum::<Vec3>() / 3.0 + Vec3::Z * 0.25;
    for (start, end) in [(0, 1), (1, 2), (2, 0), (1, 0), (2, 1), (0, 2)] {
        shape.polygon(CANVAS, &[corners[start], corners[end], belly]);
    }
}

fn pennant(shape: &mut Shape, paint: Paint, [x, y]: [f32; 2]) {
    shape.prism(paint, &[[x, y - 0.3, 0.0], [x, y, 0.0], [x - 0.8, y - 0.15, 0.0]], [0.0, 0.0, 0.02]);
}
