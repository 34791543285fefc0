//! What the commands for terrain, roads and scatter share.

mod heightmap;
mod road;
mod scatter;
mod terrain;

use anyhow::{Result, anyhow, bail};
use setdress_model::{Command, Edit, Field, Id, Kind, Level, Value, field};
use setdress_world::World;

pub use road::Road;
pub use scatter::Scatter;
pub use terrain::Terrain;

use super::{Context, editing::answer_lines};
use crate::{
    output::{Progress, message},
    source::{Loaded, find_object},
};

/// The live object of one of these kinds that `text` names or, with no text, the only one that there is.
fn find(level: &Level, kinds: &[Kind], text: Option<&str>) -> Result<Id> {
    let mut all: Vec<_> = kinds.iter().flat_map(|kind| level.of_kind(*kind)).collect();
    all.retain(|(id, it)| text.is_none_or(|text| it.name() == text || text.trim().parse().ok() == Some(*id)));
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

/// The layer or road of a terrain that has this name or id.
fn member(level: &Level, terrain: Id, kind: Kind, text: &str) -> Option<Id> {
    let is_meant =
        |id: &Id| level.kind(*id) == Some(kind) && (level.name(*id) == text || id.to_string() == text);
    level.children(Some(terrain)).into_iter().find(is_meant)
}

fn layer(level: &Level, terrain: Id, text: &str) -> Result<Id> {
    let Some(layer) = member(level, terrain, Kind::Layer, text) else {
        bail!("{} has no layer {text:?}; add it with `setdress terrain layer`", level.title(terrain))
    };
    Ok(layer)
}

/// `COUNT` numbers with commas between them.
fn numbers<const COUNT: usize>(text: &str) -> Result<[f32; COUNT], String> {
    let parsed: Option<Vec<f32>> =
        text.split(',').map(|it| it.trim().parse().ok().filter(|it: &f32| it.is_finite())).collect();
    parsed
        .and_then(|it| it.try_into().ok())
        .ok_or_else(|| format!("expected {COUNT} numbers with commas between"))
}

#[derive(Clone, Copy)]
struct Point {
    x: f32,
    y: Option<f32>,
    z: f32,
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

/// How far a terrain reaches from its centre along X and Z.
fn extent(level: &Level, terrain: Id) -> [f32; 2] {
    let number = |field| level.value(terrain, &field).and_then(|it| it.as_f32()).unwrap_or_default();
    [field::COLUMNS, field::ROWS].map(|count| (number(count) - 1.0) * number(field::SPACING) / 2.0)
}

fn off_terrain(level: &Level, terrain: Id, Point { x, z, .. }: Point) -> anyhow::Error {
    let [across, down] = extent(level, terrain);
    anyhow!("{x},{z} is off {}, which reaches {across},{down} from its centre", level.title(terrain))
}

impl Brush {
    /// Refuses a stroke that is all to one side of the terrain, as one in the level's coordinates can be.
    fn check_reach(&self, level: &Level, terrain: Id) -> Result<()> {
        let radius =
            self.radius.or(field::RADIUS.default_value().and_then(|it| it.as_f32())).unwrap_or_default();
        let (points, [across, down]) = (self.points.parse()?, extent(level, terrain).map(|it| it + radius));
        let beyond = |side: f32| {
            points.iter().all(|it| it.x * side > across) || points.iter().all(|it| it.z * side > down)
        };
        if beyond(1.0) || beyond(-1.0) { Err(off_terrain(level, terrain, points[0])) } else { Ok(()) }
    }

    /// The commands that add a stroke, which also has `fields`.
    async fn commands(
        &self,
        loaded: &Loaded,
        holder: Id,
        tool: &str,
        fields: impl IntoIterator<Item = (Field, Value)>,
    ) -> Result<Vec<Command>> {
        let (mut commands, mut brush) = (Vec::new(), None);
        if let Some(text) = &self.brush {
            let (texture, adding) = heightmap::brush(loaded, text).await?;
            commands.extend(adding);
            brush = Some(texture);
        }
        let points = self.points.parse()?.into_iter().map(|it| [it.x, it.y.unwrap_or_default(), it.z]);
        let stroke = (Command::add(Kind::Stroke).set(field::PARENT, holder).set(field::TOOL, tool))
            .set(field::POINTS, Value::list(points))
            .set(field::RADIUS, self.radius)
            .set(field::STRENGTH, self.strength)
            .set(field::HARDNESS, self.hardness)
            .set(field::BRUSH, brush)
            .set(field::ANGLE, self.angle.map(f32::to_radians));
        commands.push(fields.into_iter().fold(stroke, |stroke, (field, value)| stroke.set(field, value)));
        Ok(commands)
    }
}

/// The newest revision of a level on the server.
async fn load(context: &Context, level: &str) -> Result<Loaded> {
    let remote = context.connection.level(level)?;
    let (revision, level) = remote.level_at(None).await?;
    Ok(Loaded { level, revision, blobs: Default::default(), remote: Some(remote) })
}

/// Makes an edit. An option that was not given is null in its command, and leaves its field alone.
async fn submit(context: &Context, level: &str, label: String, mut commands: Vec<Command>) -> Result<()> {
    for command in &mut commands {
        command.set.retain(|field, value| *value != Value::Null || field.key().is_some());
    }
    context
        .output
        .print(&context.connection.level(level)?.edit(&Edit::new(label, commands)).await?, answer_lines)
}

/// Evaluates here, so that a file needs no server.
async fn evaluate(loaded: &mut Loaded) -> Result<World> {
    let level = &loaded.level;
    let brushes =
        level.of_kind(Kind::Stroke).into_iter().filter_map(|(_, it)| level.get(it.id(&field::BRUSH)?));
    let terrains = level.of_kind(Kind::Terrain).into_iter().map(|(_, terrain)| terrain);
    let images: std::collections::BTreeSet<_> =
        brushes.chain(terrains).flat_map(|object| object.blobs()).collect();
    if let Some(remote) = &loaded.remote {
        let fetched = remote.blobs(images.into_iter().collect(), |_, _| {}).await?;
        loaded.blobs.extend(fetched.into_iter().map(|(hash, bytes)| (hash, bytes.into())));
    }
    let (mut world, progress) = (World::default(), Progress::new("Evaluating"));
    world.follow(&loaded.level, &|hash| {
        loaded.blobs.get(&hash).cloned().ok_or(std::io::ErrorKind::NotFound.into())
    })?;
    drop(progress);
    world.warnings().iter().for_each(|warning| message(format_args!("warning: {warning}")));
    Ok(world)
}

fn placed(world: &World, terrain: Id) -> Result<&setdress_world::Terrain> {
    let Some(found) = world.terrain(terrain) else {
        bail!("no node places {}; give one the field `terrain`", world.level().title(terrain))
    };
    Ok(found)
}

/// The ground at a point, which must be on the terrain.
fn ground(world: &World, terrain: Id, point: Point) -> Result<setdress_world::Ground> {
    let found = placed(world, terrain)?.ground(point.x.into(), point.z.into());
    found.ok_or_else(|| off_terrain(world.level(), terrain, point))
}
