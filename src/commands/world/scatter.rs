//! Painting instances, and picking single ones out.

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use setdress_model::{Command, Id, Kind, Level, Value, field};
use setdress_world::edit;

use super::{Brush, evaluate, find, find_layer, load, numbers, submit};
use crate::{commands::Context, source::LevelSource};

/// Scatter meshes and prefabs by brush and by rule
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress scatter create harbour Pines --source Pine --density 0.05 --scale 0.8,1.3 --slope 0,30
  setdress scatter paint harbour Pines -p "0,40 80,60" --radius 30
  setdress scatter list harbour Pines --near 10,40
  setdress scatter remove harbour Pines 2,8"#)]
pub struct Scatter {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a scatter. Nothing grows until it is painted or has --coverage
    Create {
        level: String,
        name: String,
        /// Which terrain it is on, if the level has several
        #[arg(long, value_name = "NAME")]
        terrain: Option<String>,
        /// Put it on no terrain, to paint any surface. That is the default in a level with none
        #[arg(long, conflicts_with = "terrain")]
        free: bool,
        #[command(flatten)]
        rules: Rules,
    },
    /// Change what it scatters, or its rules
    Set {
        level: String,
        name: String,
        #[command(flatten)]
        rules: Rules,
    },
    /// Paint instances
    Paint(Stroke),
    /// Erase instances
    Erase(Stroke),
    /// List the instances, with the keys that `move` and `remove` take
    List {
        #[command(flatten)]
        source: LevelSource,
        name: String,
        /// The nearest to this point first
        #[arg(long, value_name = "X,Z", value_parser = numbers::<2>, allow_hyphen_values = true)]
        near: Option<[f32; 2]>,
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Move, turn or resize one instance, from how it grew
    Move {
        #[command(flatten)]
        instance: InstanceKey,
        /// On a terrain it keeps to the ground, and Y lifts it off that
        #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
        by: Option<[f32; 3]>,
        /// In degrees
        #[arg(long, allow_negative_numbers = true)]
        turn: Option<f32>,
        #[arg(long, value_name = "FACTOR")]
        resize: Option<f32>,
    },
    /// Remove one instance
    Remove(InstanceKey),
    /// Put a moved or removed instance back
    Restore(InstanceKey),
}

#[derive(clap::Args)]
struct Rules {
    /// A mesh or prefab to scatter. Repeat it for several
    #[arg(long, value_name = "NAME")]
    source: Vec<String>,
    /// Instances per square metre [default: 0.1]
    #[arg(long)]
    density: Option<f32>,
    /// The least distance between two, in metres
    #[arg(long)]
    gap: Option<f32>,
    /// The share of the density that grows all over the terrain, from 0 to 1
    #[arg(long)]
    coverage: Option<f32>,
    /// The range of the random scale
    #[arg(long, value_name = "MIN,MAX", value_parser = range)]
    scale: Option<[f32; 2]>,
    /// The range of the random turn, in degrees [default: 360]
    #[arg(long, value_parser = degrees::<360>)]
    spin: Option<f32>,
    /// The greatest random lean, in degrees
    #[arg(long, value_parser = degrees::<180>)]
    tilt: Option<f32>,
    /// How far instances lean with the surface, from 0 to 1
    #[arg(long)]
    alignment: Option<f32>,
    /// How far to lift instances off the surface. A negative number sinks them
    #[arg(long, value_name = "METRES", allow_negative_numbers = true)]
    height_offset: Option<f32>,
    /// The slopes to grow on, in degrees
    #[arg(long, value_name = "MIN,MAX", value_parser = slopes)]
    slope: Option<[f32; 2]>,
    /// The heights to grow at
    #[arg(long, value_name = "MIN,MAX", value_parser = range, allow_hyphen_values = true)]
    height: Option<[f32; 2]>,
    /// The only layer to grow on
    #[arg(long, value_name = "NAME")]
    layer: Option<String>,
    /// A layer not to grow on
    #[arg(long, value_name = "NAME")]
    avoid_layer: Option<String>,
    /// How far to keep from the edge of a road
    #[arg(long, value_name = "METRES")]
    min_road_distance: Option<f32>,
    /// How near to keep to one
    #[arg(long, value_name = "METRES")]
    max_road_distance: Option<f32>,
    #[arg(long)]
    seed: Option<u32>,
}

fn range(text: &str) -> Result<[f32; 2], String> {
    let [min, max] = numbers(text)?;
    if min <= max { Ok([min, max]) } else { Err("the lesser number comes first".to_owned()) }
}

fn degrees<const MOST: u16>(text: &str) -> Result<f32, String> {
    let angle = text.trim().parse().ok().filter(|angle| (0.0..=MOST.into()).contains(angle));
    angle.ok_or_else(|| format!("expected degrees from 0 to {MOST}"))
}

fn slopes(text: &str) -> Result<[f32; 2], String> {
    text.split(',').try_for_each(|text| degrees::<180>(text).map(drop))?;
    range(text)
}

impl Rules {
    fn set_fields(&self, mut command: Command, level: &Level, terrain: Option<Id>) -> Result<Command> {
        // A mesh is often called what its prefab is, and the prefab is the whole thing.
        let source = |text: &String| {
            find(level, &[Kind::Prefab], Some(text))
                .or_else(|_| find(level, &[Kind::Mesh, Kind::Prefab], Some(text)))
        };
        let sources: Vec<Id> = self.source.iter().map(source).collect::<Result<_>>()?;
        for (field, text) in [(field::LAYER, &self.layer), (field::AVOID_LAYER, &self.avoid_layer)] {
            match (text, terrain) {
                (Some(text), Some(terrain)) => {
                    command = command.set(field, find_layer(level, terrain, text)?)
                }
                (Some(_), None) => bail!("only a scatter on a terrain has layers to obey"),
                (None, _) => {}
            }
        }
        let ranges = [
            ([field::MIN_SCALE, field::MAX_SCALE], self.scale),
            ([field::MIN_SLOPE, field::MAX_SLOPE], self.slope.map(|it| it.map(f32::to_radians))),
            ([field::MIN_HEIGHT, field::MAX_HEIGHT], self.height),
        ];
        for ([min, max], range) in ranges {
            command = command.set(min, range.map(|it| it[0])).set(max, range.map(|it| it[1]));
        }
        Ok((command.set(field::SOURCES, (!sources.is_empty()).then(|| Value::list(sources))))
            .set(field::DENSITY, self.density)
            .set(field::GAP, self.gap)
            .set(field::COVERAGE, self.coverage)
            .set(field::SPIN, self.spin.map(f32::to_radians))
            .set(field::TILT, self.tilt.map(f32::to_radians))
            .set(field::ALIGNMENT, self.alignment)
            .set(field::HEIGHT_OFFSET, self.height_offset)
            .set(field::MIN_ROAD_DISTANCE, self.min_road_distance)
            .set(field::MAX_ROAD_DISTANCE, self.max_road_distance)
            .set(field::SEED, self.seed))
    }
}

#[derive(clap::Args)]
struct Stroke {
    level: String,
    name: String,
    #[command(flatten)]
    brush: Brush,
    /// On no terrain: which way the surface faces [default: 0,1,0]
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    normal: Option<[f32; 3]>,
}

#[derive(clap::Args)]
struct InstanceKey {
    level: String,
    name: String,
    /// As `list` prints it
    #[arg(allow_hyphen_values = true)]
    key: String,
}

#[derive(Serialize)]
struct Listed {
    key: String,
    source: Id,
    translation: [f32; 3],
    rotation: [f32; 4],
    scale: f32,
}

impl Scatter {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self.action {
            Action::Create { level: level_name, name, terrain, free, rules } => {
                ensure!(!rules.source.is_empty(), "say what to scatter with --source");
                let loaded = load(context, &level_name).await?;
                let level = &loaded.level;
                let is_free = free || terrain.is_none() && level.of_kind(Kind::Terrain).is_empty();
                let terrain =
                    (!is_free).then(|| find(level, &[Kind::Terrain], terrain.as_deref())).transpose()?;
                let command = Command::add(Kind::Scatter).set(field::NAME, name).set(field::PARENT, terrain);
                submit(context, &level_name, loaded.edit("", [rules.set_fields(command, level, terrain)?]))
                    .await
            }
            Action::Set { level: level_name, name, rules } => {
                let loaded = load(context, &level_name).await?;
                let level = &loaded.level;
                let id = find(level, &[Kind::Scatter], Some(&name))?;
                let command = rules.set_fields(Command::update(id), level, level.parent(id))?;
                submit(context, &level_name, loaded.edit("", [command])).await
            }
            Action::Paint(stroke) => stroke.run(context, "paint").await,
            Action::Erase(stroke) => stroke.run(context, "erase").await,
            Action::List { source, name, near, limit } => list(context, &source, &name, near, limit).await,
            Action::Move { instance, by, turn, resize } => {
                let turn = turn.map(f32::to_radians);
                let mut members =
                    vec![("offset", by.into()), ("turn", turn.into()), ("resize", resize.into())];
                members.retain(|(_, value)| *value != Value::Null);
                instance.edit(context, "Move", members).await
            }
            Action::Remove(instance) => {
                instance.edit(context, "Remove", vec![("removed", true.into())]).await
            }
            Action::Restore(instance) => instance.edit(context, "Restore", Vec::new()).await,
        }
    }
}

impl Stroke {
    async fn run(self, context: &Context, tool: &str) -> Result<()> {
        let loaded = load(context, &self.level).await?;
        let level = &loaded.level;
        let stroke = self.brush.stroke(level, find(level, &[Kind::Scatter], Some(&self.name))?, tool)?;
        let count = self.brush.points.parse()?.len();
        let normals = self.normal.map(|normal| Value::list(vec![normal; count]));
        self.brush.submit(context, &self.level, &loaded, stroke.set(field::NORMALS, normals)).await
    }
}

impl InstanceKey {
    async fn edit(self, context: &Context, verb: &str, members: Vec<(&str, Value)>) -> Result<()> {
        let Self { level, name, key } = self;
        let loaded = load(context, &level).await?;
        let id = find(&loaded.level, &[Kind::Scatter], Some(&name))?;
        if loaded.level.own(id, &field::EXCEPTIONS.entry(&key)).is_none() {
            let world = evaluate(&loaded).await?;
            if world.scatter(id).is_none_or(|it| it.instances().all(|(batch, it)| batch.key(it) != key)) {
                bail!("{name} has no instance {key:?}; `setdress scatter list` gives the keys");
            }
        }
        let command = edit::edit_instance(&loaded.level, id, &key, members);
        submit(context, &level, loaded.edit(format!("{verb} {key} of {name:.200}"), [command])).await
    }
}

async fn list(
    context: &Context,
    source: &LevelSource,
    name: &str,
    near: Option<[f32; 2]>,
    limit: usize,
) -> Result<()> {
    let loaded = source.load(context).await?;
    let (id, world) = (find(&loaded.level, &[Kind::Scatter], Some(name))?, evaluate(&loaded).await?);
    let mut all = Vec::new();
    if let Some(scatter) = world.scatter(id) {
        all.extend(scatter.instances().map(|(batch, it)| (scatter, batch, it)));
    }
    if let Some([x, z]) = near {
        all.sort_by_cached_key(|(.., it)| (it.translation[0] - x).hypot(it.translation[2] - z).to_bits());
    }
    let listed = all.into_iter().take(limit).map(|(scatter, batch, it)| Listed {
        key: batch.key(it),
        source: scatter.sources[usize::from(it.source)],
        translation: it.translation,
        rotation: it.orientation().as_quat().to_array(),
        scale: it.scale,
    });
    let row = |Listed { key, source, translation: [x, y, z], scale, .. }: &Listed| {
        let place = format!("at {x:.2},{y:.2},{z:.2}");
        [key.clone(), loaded.level.title(*source), place, format!("scale {scale:.2}")]
    };
    context.output.print_table(&listed.collect::<Vec<_>>(), row, "Nothing grows yet.")
}
