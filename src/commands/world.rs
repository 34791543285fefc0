//! What the commands for terrain, roads and scatter share.

mod heightmap;
mod road;
mod scatter;
mod terrain;

use std::{collections::HashMap, path::Path};

use anyhow::{Result, anyhow, bail};
use setdress_model::{BlobHash, Command, Edit, Id, Kind, Level, Value, field};
use setdress_sdk::Remote;
use setdress_world::{
    Heightmap, World,
    edit::{self, Point},
};

pub use road::Road;
pub use scatter::Scatter;
pub use terrain::Terrain;

use super::{Context, editing::print_answer, numbers};
use crate::{
    files, level_file,
    output::Progress,
    source::{Loaded, find_object, has_path},
};

/// The live object of one of these kinds that `text` names or, with no text, the only one that there is.
fn find(level: &Level, kinds: &[Kind], text: Option<&str>) -> Result<Id> {
    let mut all: Vec<_> = kinds.iter().flat_map(|kind| level.of_kind(*kind)).collect();
    all.retain(|(id, _)| {
        text.is_none_or(|text| has_path(level, *id, text) || text.trim().parse().ok() == Some(*id))
    });
    // Deleting a node leaves its terrain as an asset, which nobody means while another is in the level.
    let is_placed = |(id, _): &(Id, _)| kinds == [Kind::Terrain] && level.users(*id).next().is_some();
    if all.iter().any(is_placed) {
        all.retain(is_placed);
    }
    let kind = kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ");
    match (text, &all[..]) {
        (_, [(only, _)]) => Ok(*only),
        (None, []) => bail!("the level has no {kind}; make one with `setdress {kind} create`"),
        (None, _) => bail!("the level has more than one {kind}; say which with --{kind}"),
        (Some(text), []) => bail!("no {kind} is called {text:?}"),
        (Some(text), _) => {
            find_object(&all.iter().map(|(id, object)| (*id, (*object).clone())).collect(), text)
        }
    }
}

fn find_layer(level: &Level, terrain: Id, text: &str) -> Result<Id> {
    edit::find_child(level, terrain, Kind::Layer, text).ok_or_else(|| {
        anyhow!("{} has no layer {text:?}; add it with `setdress terrain layer`", level.title(terrain))
    })
}

#[derive(clap::Args)]
struct Points {
    /// X,Z or X,Y,Z in metres from the terrain's centre. Give several with spaces between, or repeat the option
    #[arg(long, short, alias = "point", value_name = "X,Z", allow_hyphen_values = true, required = true)]
    points: Vec<String>,
}

impl Points {
    fn parse(&self) -> Result<Vec<Point>> {
        let point = |text: &str| match (numbers(text), numbers(text)) {
            (Ok([x, z]), _) => Ok(Point { x, y: None, z }),
            (_, Ok([x, y, z])) => Ok(Point { x, y: Some(y), z }),
            _ => bail!("{text:?} is not a point; write X,Z or X,Y,Z, such as \"0,0 -20,5\""),
        };
        let texts: Vec<String> = self.points.iter().map(|text| text.replace(", ", ",")).collect();
        let points: Vec<Point> =
            texts.iter().flat_map(|text| text.split_whitespace()).map(point).collect::<Result<_>>()?;
        if points.is_empty() { bail!("--points has no point") } else { Ok(points) }
    }
}

/// What every stroke takes.
#[derive(clap::Args)]
struct Brush {
    #[command(flatten)]
    points: Points,
    /// How far the brush reaches, in metres [default: 5]
    #[arg(long, short)]
    radius: Option<f32>,
    /// How much of its effect it has, from 0 to 1 [default: 1]
    #[arg(long)]
    strength: Option<f32>,
    /// The share of the radius that has the full effect [default: 0.3]
    #[arg(long)]
    hardness: Option<f32>,
    /// A texture to stamp at each point, or an image file to make one from
    #[arg(long, value_name = "TEXTURE")]
    brush: Option<String>,
    /// How far to turn that, in degrees
    #[arg(long, allow_negative_numbers = true, requires = "brush")]
    angle: Option<f32>,
}

impl Brush {
    fn stroke(&self, level: &Level, parent: Id, tool: &str) -> Result<Command> {
        let stroke = edit::add_stroke(level, parent, tool, &self.points.parse()?, self.radius)?;
        let stroke = stroke.set(field::STRENGTH, self.strength).set(field::HARDNESS, self.hardness);
        Ok(stroke.set(field::ANGLE, self.angle.map(f32::to_radians)))
    }

    /// Makes a stroke, with the texture or the image file that --brush names.
    async fn submit(&self, context: &Context, name: &str, seen: &Loaded, stroke: Command) -> Result<()> {
        let level = &seen.level;
        let (texture, add_texture) = match &self.brush {
            None => return submit(context, name, seen.edit("", [stroke])).await,
            Some(text) if Path::new(text).is_file() => {
                let (path, file) = (Path::new(text), files::read(Path::new(text))?);
                Heightmap::decode_brush(&file).map_err(|why| anyhow!("{text} is no brush: {why}"))?;
                let image = upload(&context.connection.level(name)?, file).await?;
                edit::brush_texture(level, &path.file_stem().unwrap_or_default().to_string_lossy(), image)
            }
            Some(text) => (find(level, &[Kind::Texture], Some(text))?, None),
        };
        let commands = add_texture.into_iter().chain([stroke.set(field::BRUSH, texture)]);
        submit(context, name, seen.edit("", commands)).await
    }
}

async fn upload(remote: &Remote, file: Vec<u8>) -> Result<BlobHash> {
    let hash = BlobHash::of(&file);
    remote.upload([(hash, file.into())], |_, _| {}).await?;
    Ok(hash)
}

/// The newest revision of a level on the server.
async fn load(context: &Context, level: &str) -> Result<Loaded> {
    let remote = context.connection.level(level)?;
    let (revision, level) = remote.level_at(None).await?;
    Ok(Loaded { level, revision, blobs: Default::default(), remote: Some(remote) })
}

/// Makes an edit. An option that was not given is null in its command, and leaves its field alone.
async fn submit(context: &Context, level: &str, mut edit: Edit) -> Result<()> {
    for command in &mut edit.commands {
        command.set.retain(|field, value| *value != Value::Null || field.key().is_some());
    }
    print_answer(context, &context.connection.level(level)?.edit(&edit).await?)
}

/// Evaluates here, so that a file needs no server.
async fn evaluate(loaded: &Loaded) -> Result<World> {
    let mut fetched = HashMap::new();
    if let Some(remote) = &loaded.remote {
        let hashes = World::needed_blobs(&loaded.level).into_iter().collect();
        fetched.extend(remote.blobs(hashes, |_, _| {}).await?);
    }
    let blob = |hash| {
        let bytes =
            fetched.get(&hash).map(|bytes| bytes.to_vec()).or_else(|| loaded.blobs.get(&hash).cloned());
        bytes.ok_or(std::io::ErrorKind::NotFound.into())
    };
    let (mut world, progress) = (World::default(), Progress::new("Evaluating"));
    world.update(&loaded.level, &blob)?;
    drop(progress);
    level_file::warn(world.warnings());
    Ok(world)
}
