//! The land behind the harbour: a terrain with painted layers, a road and a wood.

use glam::{Vec2, Vec3, Vec3Swizzles};
use setdress_model::{Field, Id, Kind, Value, field, order};
use setdress_world::Heightmap;

use super::builder::{Builder, Model};
use super::ground::QUAY;
use super::palette::*;

/// Where the terrain's middle is, and how many heights it has, a metre apart.
const CENTRE: Vec3 = Vec3::new(-5.0, 0.0, -35.0);
const SIZE: [u32; 2] = [145, 97];
const HEIGHT_RANGE: [f32; 2] = [-2.0, 18.0];
const SEA_BED: f32 = -1.6;
/// The x, z, radius and height of each hill.
const HILLS: [[f32; 4]; 5] = [
    [-16.0, -36.0, 19.0, 11.0],
    [5.0, -26.0, 13.0, 6.0],
    [-31.0, -10.0, 13.0, 6.5],
    [-48.0, -38.0, 20.0, 13.0],
    [48.0, -62.0, 11.0, 6.0],
];
pub const COTTAGES: [Vec2; 2] = [Vec2::new(-15.0, -21.0), Vec2::new(-23.0, -11.0)];

/// The height of the land before any stroke, which is negative under the sea.
pub fn land_height(place: Vec2) -> f32 {
    let hill = |[x, z, radius, height]: [f32; 4]| {
        height * (-(place.distance(Vec2::new(x, z)) / radius).powi(2)).exp()
    };
    // The town lies in a cutting.
    let from_town = ((place - Vec2::new(-1.5, -4.0)).abs() - Vec2::new(15.0, 9.5)).max(Vec2::ZERO).length();
    (HILLS.map(hill).iter().sum::<f32>() + SEA_BED).min(QUAY - 0.5 + from_town * 0.55)
}

/// The point of the land at a place in the level, in the terrain's space.
pub fn on_land(place: impl Into<Vec2>) -> [f32; 3] {
    let place = place.into();
    (Vec3::new(place.x, land_height(place), place.y) - CENTRE).to_array()
}

fn heightmap() -> Vec<u8> {
    let ([columns, rows], [low, high]) = (SIZE, HEIGHT_RANGE);
    let corner = CENTRE.xz() - Vec2::new(columns as f32 - 1.0, rows as f32 - 1.0) / 2.0;
    let sample = |index: u32| {
        let height = land_height(corner + Vec2::new((index % columns) as f32, (index / columns) as f32));
        ((height - low) / (high - low) * f32::from(u16::MAX)) as u16
    };
    let values = (0..columns * rows).map(sample).collect();
    Heightmap { columns: columns as usize, rows: rows as usize, values }
        .to_png(None)
        .expect("the values fill the image")
}

/// Adds a stroke through places in the level.
fn stroke(
    builder: &mut Builder,
    (parent, name): (Id, &str),
    (tool, radius): (&str, f32),
    places: &[[f32; 2]],
    more: &[(Field, Value)],
) {
    let fields = [
        (field::PARENT, parent.into()),
        (field::TOOL, tool.into()),
        (field::RADIUS, radius.into()),
        (field::POINTS, Value::list(places.iter().map(|place| on_land(*place)))),
    ];
    builder.add(Kind::Stroke, name, fields.into_iter().chain(more.iter().cloned()));
}

pub fn hills(builder: &mut Builder, [tree, pine]: [Model; 2]) {
    let fields = [
        (field::COLUMNS, SIZE[0].into()),
        (field::ROWS, SIZE[1].into()),
        (field::HEIGHTMAP, builder.blob(heightmap()).into()),
        (field::HEIGHT_RANGE, HEIGHT_RANGE.into()),
    ];
    let hills = builder.add(Kind::Terrain, "Hills", fields);
    let placing = [
        (field::PARENT, builder.add(Kind::Node, "Coast", []).into()),
        (field::TERRAIN, hills.into()),
        (field::TRANSLATION, CENTRE.to_array().into()),
    ];
    builder.add(Kind::Node, "Land", placing);
    let layers = [("Beach", SAND), ("Pasture", GRASS), ("Crag", ROCK), ("Track", GRAVEL)];
    let [_, pasture, crag, track] = layers.map(|(name, paint)| {
        let material = (field::MATERIAL, builder.material(paint).into());
        builder.add(Kind::Layer, name, [(field::PARENT, hills.into()), material])
    });

    for (number, [x, z, radius, height]) in (1..).zip(HILLS) {
        let to_the_beach = radius * (height / (0.3 - SEA_BED)).ln().sqrt();
        let paint = [(field::LAYER, pasture.into()), (field::HARDNESS, 0.85.into())];
        stroke(builder, (hills, &format!("Pasture {number}")), ("paint", to_the_beach), &[[x, z]], &paint);
    }
    let ridge = [[-52.0, -42.0], [-38.0, -41.0], [-20.0, -40.0]];
    stroke(builder, (hills, "Ridge"), ("raise", 7.0), &ridge, &[(field::HEIGHT, 2.5.into())]);
    stroke(builder, (hills, "Ridge rock"), ("paint", 6.5), &ridge, &[(field::LAYER, crag.into())]);
    for (number, place) in (1..).zip(COTTAGES) {
        let name = format!("Cottage yard {number}");
        stroke(builder, (hills, &name), ("flatten", 5.0), &[place.into()], &[(field::HARDNESS, 0.5.into())]);
    }

    let route = [
        [14.0, -14.5],
        [9.0, -20.0],
        [1.0, -22.0],
        [-6.0, -27.0],
        [-16.0, -29.0],
        [-30.0, -27.0],
        [-44.0, -27.0],
    ];
    let path = (route.into_iter().enumerate())
        .map(|(index, place)| (field::PATH.entry(order::nth(index)), on_land(place).into()));
    let road = [
        (field::PARENT, hills.into()),
        (field::WIDTH, 3.into()),
        (field::SHOULDER, 1.5.into()),
        (field::LAYER, track.into()),
    ];
    builder.add(Kind::Road, "Hill Road", path.chain(road));

    let woods = [("Oak Wood", tree, [1.2, 6.0]), ("Pine Wood", pine, [4.5, 13.0])];
    for (seed, (name, model, [low, high])) in (1..).zip(woods) {
        let rules = [
            (field::PARENT, hills.into()),
            (field::SOURCES, Value::list([model.id])),
            (field::SEED, Value::Int(seed)),
            (field::DENSITY, 0.075.into()),
            (field::GAP, 1.2.into()),
            (field::MIN_SCALE, 0.8.into()),
            (field::MAX_SCALE, 1.3.into()),
            (field::MIN_HEIGHT, low.into()),
            (field::MAX_HEIGHT, high.into()),
            (field::LAYER, pasture.into()),
            (field::MIN_ROAD_DISTANCE, 1.5.into()),
        ];
        let (wood, hard) = (builder.add(Kind::Scatter, name, rules), [(field::HARDNESS, 1.into())]);
        let sweep = [[-34.0, -10.0], [-42.0, -36.0], [-14.0, -36.0], [6.0, -34.0], [48.0, -62.0]];
        stroke(builder, (wood, &format!("{name} planting")), ("paint", 20.0), &sweep, &hard);
        let yards = [COTTAGES[0].into(), [-15.0, -16.0], COTTAGES[1].into(), [-22.0, -6.0]];
        stroke(builder, (wood, &format!("{name} clearing")), ("erase", 4.5), &yards, &hard);
    }
}
