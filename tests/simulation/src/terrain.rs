//! Edits of terrain, roads and scatter. They crowd one hill, which lies across the seam of two tiles.

use anyhow::Result;
use fastrand::Rng;
use setdress_model::{BlobHash, Command, Id, Kind, Level, Object, Value, field, order};

/// What one party has evaluated, in the order in which it heard of the edits.
#[derive(Default)]
pub struct EvaluatedWorld(setdress_world::World);

impl EvaluatedWorld {
    /// Catches up with `level`, and gives its tiles and batches.
    pub fn follow(&mut self, level: &Level) -> Result<Vec<BlobHash>> {
        self.0.update(level, &|_| Err(std::io::ErrorKind::NotFound.into()))?;
        Ok(self.0.hashes().collect())
    }
}

/// A placed terrain with two layers, a road and a wood.
pub fn first_objects() -> Vec<(Id, Object)> {
    let id = |name: &str| Id::LEVEL.derive(name);
    let on_hill = || (field::PARENT, id("hill").into());
    let path =
        (0..2).map(|point| (field::PATH.entry(order::nth(point)), [50 + 20 * point as i32, 1, 0].into()));
    let objects = [
        ("hill", Kind::Terrain, vec![(field::COLUMNS, 136.into()), (field::ROWS, 9.into())]),
        ("ground", Kind::Node, vec![(field::TERRAIN, id("hill").into())]),
        ("grass", Kind::Layer, vec![on_hill()]),
        ("gravel", Kind::Layer, vec![on_hill(), (field::ORDER, order::nth(1).into())]),
        ("lane", Kind::Road, path.chain([on_hill(), (field::WIDTH, 2.into())]).collect()),
        ("tree", Kind::Prefab, vec![]),
        (
            "wood",
            Kind::Scatter,
            vec![
                on_hill(),
                (field::SOURCES, Value::list([id("tree")])),
                (field::DENSITY, 0.5.into()),
                (field::COVERAGE, 0.3.into()),
            ],
        ),
    ];
    objects.map(|(name, kind, fields)| (id(name), Object::new(kind, fields).expect("the fields fit"))).into()
}

/// A command whose values are unlike any other's.
pub fn command(level: &Level, random: &mut Rng, unique: u32) -> Option<Command> {
    let small = unique as f32 / 1024.0;
    let [from, to] = [(); 2].map(|()| [random.i32(52..68) as f32, small, random.i32(-4..4) as f32]);
    let (choice, tool) = (random.u8(..24), random.choice(["raise", "raise", "lower", "smooth", "flatten"])?);
    let (brush, key) = (random.choice(["paint", "erase"])?, random.usize(..4));
    let mut pick = |kind| random.choice(level.of_kind(kind)).map(|(id, _)| id);
    let stroke = |parent: Id, tool: &str| {
        let points = Value::list([from, to]);
        Command::add(Kind::Stroke)
            .set(field::PARENT, parent)
            .set(field::TOOL, tool)
            .set(field::POINTS, points)
    };
    let exception = field::EXCEPTIONS.entry(format_args!("{},0", 40 + key));
    Some(match choice {
        0..7 => stroke(pick(Kind::Terrain)?, tool),
        7..9 => stroke(pick(Kind::Terrain)?, brush).set(field::LAYER, pick(Kind::Layer)?),
        9..12 => stroke(pick(Kind::Scatter)?, brush),
        12 => Command::update(pick(Kind::Stroke)?).set(field::RADIUS, 2.0 + small),
        13 => Command::delete(pick(Kind::Stroke)?),
        14..17 => Command::update(pick(Kind::Road)?).set(field::PATH.entry(order::nth(key)), to),
        17 => Command::update(pick(Kind::Road)?).unset(field::PATH.entry(order::nth(key))),
        18 => Command::update(pick(Kind::Scatter)?).set(field::MAX_SLOPE, small),
        19 => {
            Command::update(pick(Kind::Scatter)?).set(exception, Value::map([("offset", [small; 3].into())]))
        }
        20 => Command::update(pick(Kind::Scatter)?).set(exception, Value::map([("removed", true.into())])),
        21 => Command::add(Kind::Layer).set(field::PARENT, pick(Kind::Terrain)?),
        22 => Command::delete(pick([Kind::Layer, Kind::Road, Kind::Scatter, Kind::Terrain][key])?),
        _ => Command::update(pick(Kind::Terrain)?).set(field::SPACING, 1.0 + small / 8.0),
    })
}
