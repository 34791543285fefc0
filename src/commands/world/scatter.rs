//! Painting instances, and picking single ones out.

use anyhow::{Result, bail};
use serde::Serialize;
use setdress_model::{Command, Id, Kind, Level, Value, field};

use super::{Brush, evaluate, find, layer, load, numbers, submit};
use crate::{commands::Context, output::table, source::Source};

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
        source: Source,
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
        one: One,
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
    Remove(One),
    /// Put a moved or removed instance back
    Restore(One),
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
    Some(numbers(text)?)
        .filter(|[min, max]| min <= max)
        .ok_or_else(|| "the lesser number comes first".to_owned())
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
    fn fill(&self, mut command: Command, level: &Level, terrain: Option<Id>) -> Result<Command> {
        // A mesh is often called what its prefab is, and the prefab is the whole thing.
        let source = |text: &String| {
            find(level, &[Kind::Prefab], Some(text))
                .or_else(|_| find(level, &[Kind::Mesh, Kind::Prefab], Some(text)))
        };
        let sources: Vec<Id> = self.source.iter().map(source).collect::<Result<_>>()?;
        for (field, text) in [(field::LAYER, &self.layer), (field::AVOID_LAYER, &self.avoid_layer)] {
            match (text, terrain) {
                (Some(text), Some(terrain)) => command = command.set(field, layer(level, terrain, text)?),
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
struct One {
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
                if rules.source.is_empty() {
                    bail!("say what to scatter with --source");
                }
                let level = load(context, &level_name).await?.level;
                let is_free = free || terrain.is_none() && level.of_kind(Kind::Terrain).is_empty();
                let terrain =
                    (!is_free).then(|| find(&level, &[Kind::Terrain], terrain.as_deref())).transpose()?;
                let command = Command::add(Kind::Scatter).set(field::NAME, name).set(field::PARENT, terrain);
                submit(context, &level_name, String::new(), vec![rules.fill(command, &level, terrain)?]).await
            }
            Action::Set { level: level_name, name, rules } => {
                let level = load(context, &level_name).await?.level;
                let id = find(&level, &[Kind::Scatter], Some(&name))?;
                let command = rules.fill(Command::update(id), &level, level.parent(id))?;
                submit(context, &level_name, String::new(), vec![command]).await
            }
            Action::Paint(stroke) => stroke.run(context, "paint").await,
            Action::Erase(stroke) => stroke.run(context, "erase").await,
            Action::List { source, name, near, limit } => list(context, &source, &name, near, limit).await,
            Action::Move { one, by, turn, resize } => {
                let members = [
                    ("offset", by.into()),
                    ("turn", turn.map(f32::to_radians).into()),
                    ("resize", resize.into()),
                ];
                one.except(
                    context,
                    "Move",
                    members.into_iter().filter(|(_, it)| *it != Value::Null).collect(),
                )
                .await
            }
            Action::Remove(one) => one.except(context, "Remove", vec![("removed", true.into())]).await,
            Action::Restore(one) => one.except(context, "Restore", Vec::new()).await,
        }
    }
}

impl Stroke {
    async fn run(self, context: &Context, tool: &str) -> Result<()> {
        let loaded = load(context, &self.level).await?;
        let id = find(&loaded.level, &[Kind::Scatter], Some(&self.name))?;
        if let Some(terrain) = loaded.level.parent(id) {
            self.brush.check_reach(&loaded.level, terrain)?;
        }
        let count = self.brush.points.parse()?.len();
        let normals = self.normal.map(|normal| Value::list(vec![normal; count]));
        let commands = self.brush.commands(&loaded, id, tool, [(field::NORMALS, normals.into())]).await?;
        submit(context, &self.level, String::new(), commands).await
    }
}

impl One {
    /// Lays `members` over the instance's exception or, with none, drops that.
    async fn except(self, context: &Context, verb: &str, mut members: Vec<(&str, Value)>) -> Result<()> {
        let (mut loaded, key) = (load(context, &self.level).await?, field::EXCEPTIONS.entry(&self.key));
        let id = find(&loaded.level, &[Kind::Scatter], Some(&self.name))?;
        let old = loaded.level.own(id, &key);
        if old.is_none() {
            let world = evaluate(&mut loaded).await?;
            let mut batches = world.scatter(id).into_iter().flat_map(|scatter| scatter.batches());
            if !batches.any(|(_, batch)| batch.instances.iter().any(|it| batch.key(it) == self.key)) {
                bail!("{} has no instance {:?}; `setdress scatter list` gives the keys", self.name, self.key);
            }
        }
        if members.iter().any(|(name, _)| *name == "offset") {
            let last = loaded.level.children(Some(id)).pop();
            members.extend(last.map(|stroke| ("after", loaded.level.order(stroke).into())));
        }
        let kept = old
            .as_ref()
            .and_then(Value::as_map)
            .unwrap_or_default()
            .iter()
            .filter(|(name, _)| &**name != "removed");
        let kept = kept.map(|(name, value)| (&**name, value.clone()));
        let new = (!members.is_empty()).then(|| Value::map(kept.chain(members)));
        let command = Command::update(id).set(key.clone(), new).expect(key, old);
        submit(context, &self.level, format!("{verb} {} of {:.200}", self.key, self.name), vec![command])
            .await
    }
}

async fn list(
    context: &Context,
    source: &Source,
    name: &str,
    near: Option<[f32; 2]>,
    limit: usize,
) -> Result<()> {
    let mut loaded = source.load(context).await?;
    let (id, world) = (find(&loaded.level, &[Kind::Scatter], Some(name))?, evaluate(&mut loaded).await?);
    let mut all = Vec::new();
    if let Some(scatter) = world.scatter(id) {
        let batches = scatter.batches().map(|(_, batch)| batch);
        all.extend(batches.flat_map(|batch| batch.instances.iter().map(move |it| (scatter, batch, it))));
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
    context.output.print(&listed.collect::<Vec<_>>(), |listed| {
        let row = |Listed { key, source, translation: [x, y, z], scale, .. }: &Listed| {
            [
                key.clone(),
                loaded.level.title(*source),
                format!("at {x:.2},{y:.2},{z:.2}"),
                format!("scale {scale:.2}"),
            ]
        };
        table(listed.iter().map(row), "Nothing grows yet.")
    })
}
