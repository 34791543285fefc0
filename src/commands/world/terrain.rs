//! Making, sculpting, painting and measuring terrain.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use setdress_model::{Edit, Id, Kind, field};
use setdress_world::{Ground, edit};

use super::heightmap::{Export, Grid, Import};
use super::{Brush, Points, evaluate, find, find_layer, load, numbers, submit};
use crate::{commands::Context, output::counted, source::LevelSource};

/// Make, sculpt and paint terrain
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress terrain create harbour Hills --size 513
  setdress terrain raise harbour -p "0,0 60,-20" --radius 40 --height 12
  setdress terrain layer harbour Grass --color 0.1,0.25,0.05
  setdress terrain paint harbour Rock -p 60,-20 --radius 15"#)]
pub struct Terrain {
    #[command(subcommand)]
    action: Action,
    /// Which terrain, if the level has several
    #[arg(long, global = true, value_name = "NAME")]
    terrain: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a terrain, and a node that places it
    Create {
        level: String,
        name: String,
        #[command(flatten)]
        grid: Grid,
        /// A greyscale PNG, or a .raw or .r16 of 8-bit or 16-bit values
        #[arg(long, value_name = "FILE")]
        heightmap: Option<PathBuf>,
        /// Where its centre goes
        #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
        position: Option<[f32; 3]>,
    },
    Import(Import),
    Export(Export),
    /// Add a layer to paint with, or change one. The first covers the whole terrain
    Layer {
        level: String,
        name: String,
        #[arg(long, value_name = "NAME")]
        material: Option<String>,
        /// Make it a plain material of this linear colour
        #[arg(long, value_name = "R,G,B", value_parser = numbers::<3>, conflicts_with = "material")]
        color: Option<[f32; 3]>,
        /// The metres after which its textures repeat [default: 4]
        #[arg(long)]
        tiling: Option<f32>,
    },
    /// Raise the ground by --height
    Raise(Sculpt),
    /// Lower the ground by --height
    Lower(Sculpt),
    /// Bring the ground to --height, or else to that of the first point
    Flatten(Sculpt),
    /// Even the ground out
    Smooth {
        level: String,
        #[command(flatten)]
        brush: Brush,
    },
    /// Paint a layer
    Paint(Paint),
    /// Take a layer off again
    Erase(Paint),
    /// Print the height, slope and layer at some points
    Height {
        #[command(flatten)]
        source: LevelSource,
        #[command(flatten)]
        points: Points,
    },
    /// List the terrains, layers, roads and scatters
    List(LevelSource),
}

#[derive(clap::Args)]
struct Sculpt {
    level: String,
    #[command(flatten)]
    brush: Brush,
    /// In metres
    #[arg(long, allow_negative_numbers = true)]
    height: Option<f32>,
}

#[derive(clap::Args)]
struct Paint {
    level: String,
    layer: String,
    #[command(flatten)]
    brush: Brush,
}

#[derive(Serialize)]
struct Measure {
    x: f32,
    z: f32,
    height: f32,
    normal: [f32; 3],
    /// In radians.
    slope: f32,
    layer: Option<String>,
}

#[derive(Serialize)]
struct Listed {
    id: Id,
    kind: Kind,
    name: String,
    terrain: Option<Id>,
    strokes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    instances: Option<usize>,
}

impl Terrain {
    pub async fn run(self, context: &Context) -> Result<()> {
        let terrain = self.terrain.as_deref();
        match self.action {
            Action::Create { level, name, grid, heightmap, position } => {
                let ([terrain, node], remote) = (edit::add_terrain(&name), context.connection.level(&level)?);
                let terrain = grid.create(terrain, &remote, heightmap.as_deref()).await?;
                submit(context, &level, Edit::new("", [terrain, node.set(field::TRANSLATION, position)]))
                    .await
            }
            Action::Import(import) => import.run(context, terrain).await,
            Action::Export(export) => export.run(context, terrain).await,
            Action::Layer { level: level_name, name, material, color, tiling } => {
                let loaded = load(context, &level_name).await?;
                let level = &loaded.level;
                let id = find(level, &[Kind::Terrain], terrain)?;
                let (plain_material, mut layer) = edit::set_layer(level, id, &name, color);
                if let Some(text) = material {
                    layer = layer.set(field::MATERIAL, find(level, &[Kind::Material], Some(&text))?);
                }
                let commands = plain_material.into_iter().chain([layer.set(field::TILING, tiling)]);
                submit(context, &level_name, loaded.edit(format!("Set the layer {name:.200}"), commands))
                    .await
            }
            Action::Raise(sculpt) => sculpt.run(context, terrain, "raise").await,
            Action::Lower(sculpt) => sculpt.run(context, terrain, "lower").await,
            Action::Flatten(sculpt) => sculpt.run(context, terrain, "flatten").await,
            Action::Smooth { level, brush } => {
                Sculpt { level, brush, height: None }.run(context, terrain, "smooth").await
            }
            Action::Paint(paint) => paint.run(context, terrain, "paint").await,
            Action::Erase(paint) => paint.run(context, terrain, "erase").await,
            Action::Height { source, points } => measure(context, &source, terrain, &points).await,
            Action::List(source) => list(context, &source).await,
        }
    }
}

impl Sculpt {
    async fn run(mut self, context: &Context, terrain: Option<&str>, tool: &str) -> Result<()> {
        let loaded = load(context, &self.level).await?;
        let id = find(&loaded.level, &[Kind::Terrain], terrain)?;
        let (stroke, first) = (self.brush.stroke(&loaded.level, id, tool)?, self.brush.points.parse()?[0]);
        if tool == "flatten" && self.height.is_none() && first.y.is_none() {
            self.height = Some(edit::ground(&evaluate(&loaded).await?, id, first)?.height);
        }
        self.brush.submit(context, &self.level, &loaded, stroke.set(field::HEIGHT, self.height)).await
    }
}

impl Paint {
    async fn run(self, context: &Context, terrain: Option<&str>, tool: &str) -> Result<()> {
        let loaded = load(context, &self.level).await?;
        let level = &loaded.level;
        let id = find(level, &[Kind::Terrain], terrain)?;
        let stroke =
            self.brush.stroke(level, id, tool)?.set(field::LAYER, find_layer(level, id, &self.layer)?);
        self.brush.submit(context, &self.level, &loaded, stroke).await
    }
}

async fn measure(
    context: &Context,
    source: &LevelSource,
    terrain: Option<&str>,
    points: &Points,
) -> Result<()> {
    let (points, loaded) = (points.parse()?, source.load(context).await?);
    let (id, world) = (find(&loaded.level, &[Kind::Terrain], terrain)?, evaluate(&loaded).await?);
    let measure = |point: edit::Point| {
        let Ground { height, normal, slope, layer } = edit::ground(&world, id, point)?;
        let layer = layer.map(|id| loaded.level.title(id));
        Ok(Measure { x: point.x, z: point.z, height, normal, slope, layer })
    };
    let row = |it: &Measure| {
        let (place, slope) = (format!("{},{}", it.x, it.z), format!("slope {:.1}°", it.slope.to_degrees()));
        [place, format!("height {:.3}", it.height), slope, it.layer.clone().unwrap_or_default()]
    };
    context.output.print_table(&points.into_iter().map(measure).collect::<Result<Vec<_>>>()?, row, "")
}

async fn list(context: &Context, source: &LevelSource) -> Result<()> {
    let world = evaluate(&source.load(context).await?).await?;
    let level = world.level();
    let terrains = level.of_kind(Kind::Terrain).into_iter();
    let members = terrains.flat_map(|(id, _)| [id].into_iter().chain(level.children(Some(id))));
    let free =
        level.of_kind(Kind::Scatter).into_iter().map(|(id, _)| id).filter(|id| level.parent(*id).is_none());
    let listed = |id: Id| {
        let kind = level.kind(id).filter(|kind| *kind != Kind::Stroke)?;
        let instances =
            (kind == Kind::Scatter).then(|| world.scatter(id).map_or(0, |scatter| scatter.count()));
        let (name, strokes) = (level.title(id), edit::strokes(level, id).count());
        Some(Listed { id, kind, name, terrain: level.parent(id), strokes, instances })
    };
    let all: Vec<_> = members.chain(free).filter_map(listed).collect();
    let row = |it: &Listed| {
        let size = world.terrain(it.id).map(|terrain| terrain.size());
        let size = size.map(|[columns, rows]| format!("{columns}x{rows} heights"));
        let strokes = if it.strokes == 0 { String::new() } else { counted(it.strokes, "stroke") };
        let amount = match (it.kind, world.scatter(it.id)) {
            (Kind::Terrain, _) => size.unwrap_or_else(|| "no node places it".to_owned()),
            (Kind::Scatter, Some(scatter)) => counted(scatter.count(), "instance"),
            (Kind::Scatter, None) => "hidden".to_owned(),
            _ => String::new(),
        };
        let indent = if it.terrain.is_some() { "  " } else { "" };
        [format!("{indent}{}", it.name), it.kind.to_string(), amount, strokes, it.id.to_string()]
    };
    context.output.print_table(&all, row, "There is no terrain or scatter.")
}
