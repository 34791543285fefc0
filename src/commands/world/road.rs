//! Laying and moving roads.

use std::sync::Arc;

use anyhow::{Result, ensure};
use setdress_model::{Command, Delta, Kind, Object, Value, field, order};
use setdress_world::World;

use super::{Point, Points, evaluate, find, ground, layer, load, member, submit};
use crate::commands::Context;

/// Lay a road through some points, or move the one of this name to them
#[derive(clap::Args)]
#[command(after_help = r#"A point with no Y takes the height that the ground has without this road.

Example:
  setdress road harbour "Coast road" -p "-120,0 0,40 120,10" --width 5 --layer Gravel"#)]
pub struct Road {
    level: String,
    name: String,
    #[command(flatten)]
    points: Points,
    /// How wide the level part is, in metres [default: 6]
    #[arg(long)]
    width: Option<f32>,
    /// How far on each side its bank may reach [default: 4]
    #[arg(long)]
    shoulder: Option<f32>,
    /// The layer to paint on it
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// Which terrain, if the level has several
    #[arg(long, value_name = "NAME")]
    terrain: Option<String>,
}

impl Road {
    pub async fn run(self, context: &Context) -> Result<()> {
        let points = self.points.parse()?;
        ensure!(points.len() > 1, "a road needs two points or more");
        let mut loaded = load(context, &self.level).await?;
        let terrain = find(&loaded.level, &[Kind::Terrain], self.terrain.as_deref())?;
        let layer = self.layer.map(|text| layer(&loaded.level, terrain, &text)).transpose()?;
        let mut old = Vec::new();
        let (verb, mut command) = match member(&loaded.level, terrain, Kind::Road, &self.name) {
            None => {
                ("Lay", Command::add(Kind::Road).set(field::PARENT, terrain).set(field::NAME, &*self.name))
            }
            Some(road) => {
                old = loaded.level.get(road).map(|road| road.entries(&field::PATH)).unwrap_or_default();
                loaded.level.apply(&[Delta::creating(road, Object::default().with(field::DELETED, true))]);
                (
                    "Move",
                    old.iter().fold(Command::update(road), |it, (key, _)| it.unset(field::PATH.entry(key))),
                )
            }
        };
        let needs_ground = points.iter().any(|point| point.y.is_none());
        let world = if needs_ground { evaluate(&mut loaded).await? } else { World::default() };
        for (key, point) in keys(&old, &points).into_iter().zip(points) {
            let y = point.y.map_or_else(|| ground(&world, terrain, point).map(|it| it.height), Ok)?;
            command = command.set(field::PATH.entry(key), [point.x, y, point.z]);
        }
        let command = command
            .set(field::WIDTH, self.width)
            .set(field::SHOULDER, self.shoulder)
            .set(field::LAYER, layer);
        submit(context, &self.level, format!("{verb} {:.200}", self.name), vec![command]).await
    }
}

/// A key for each point of a path that replaces `old`. A point that stays keeps its key, and so does one that
/// moves, so that the edit merges with a colleague's to other points.
fn keys(old: &[(Arc<str>, Value)], points: &[Point]) -> Vec<String> {
    let stays = |place: &Value, point: &Point| {
        place.as_floats().is_some_and(|[x, _, z]| (x, z) == (point.x, point.z))
    };
    let (mut keys, mut old, mut points) = (Vec::<String>::new(), old, points);
    let count = points.len();
    while !points.is_empty() {
        let anchor = points
            .iter()
            .enumerate()
            .find_map(|(new, point)| Some((old.iter().position(|(_, place)| stays(place, point))?, new)));
        let (passed, changed) = anchor.unwrap_or((old.len(), points.len()));
        keys.extend(old[..passed.min(changed)].iter().map(|(key, _)| key.to_string()));
        let (low, added) = (keys.last().cloned().unwrap_or_default(), changed.saturating_sub(passed));
        let Some((high, _)) = old.get(passed) else {
            keys.extend(
                std::iter::successors(Some(order::after(&low)), |key| Some(order::after(key))).take(added),
            );
            break;
        };
        keys.extend(order::spread(&low, high, added).into_iter().flatten().chain([high.to_string()]));
        (old, points) = (&old[passed + 1..], &points[changed + 1..]);
    }
    // Keys that were typed by hand may leave no room.
    if keys.len() == count && keys.is_sorted_by(|a, b| a < b) {
        keys
    } else {
        (0..count).map(order::nth).collect()
    }
}
