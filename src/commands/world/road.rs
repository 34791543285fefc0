//! Laying and moving roads.

use anyhow::{Result, ensure};
use setdress_model::{Kind, Op, field};
use setdress_world::{World, edit};

use super::{Points, evaluate, find, find_layer, load, submit};
use crate::{commands::Context, source::Loaded};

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
    /// The layer to paint on it [default: for a new road, the layer Road, which is added if need be]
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
        let loaded = load(context, &self.level).await?;
        let level = loaded.level.clone();
        let terrain = find(&level, &[Kind::Terrain], self.terrain.as_deref())?;
        let (layer, mut commands) = match self.layer {
            Some(text) => (Some(find_layer(&level, terrain, &text)?), Vec::new()),
            None if edit::find_child(&level, terrain, Kind::Road, &self.name).is_some() => (None, Vec::new()),
            None => {
                let (layer, commands) = edit::road_layer(&level, terrain);
                (Some(layer), commands)
            }
        };
        let mut world = World::default();
        if points.iter().any(|point| point.y.is_none()) {
            world = evaluate(&Loaded {
                level: edit::without_road(&level, terrain, &self.name),
                ..loaded.clone()
            })
            .await?;
        }
        let path: Vec<_> =
            points.into_iter().map(|point| point.on_ground(&world, terrain)).collect::<Result<_, _>>()?;
        let road = edit::lay_road(&level, terrain, &self.name, &path).set(field::LAYER, layer);
        let road = road.set(field::WIDTH, self.width).set(field::SHOULDER, self.shoulder);
        let verb = if road.op == Op::Add { "Lay" } else { "Move" };
        commands.push(road);
        submit(context, &self.level, loaded.edit(format!("{verb} {:.200}", self.name), commands)).await
    }
}
