//! What one more stroke costs on a large terrain, and what a million instances cost.
//!
//! `cargo bench -p setdress-world -- strokes`, or `patch`, or `instances`. With no name it runs all three.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use setdress_cook::{Cooker, Packing, Profile, pack};
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_model::{BlobHash, Command, Context, Delta, Edit, Id, Kind, Level, Value, field, rule};
use setdress_pack::Kind as Entry;
use setdress_protocol::Document;
use setdress_render::CostMeter;
use setdress_world::World;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SIDE: i32 = 4097;
const STROKES: usize = 10_000;
const TRIALS: usize = 101;
const LAYERS: [&str; 4] = ["grass", "rock", "sand", "clay"];

fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

fn no_blobs<T>(_: BlobHash) -> io::Result<T> {
    Err(io::ErrorKind::NotFound.into())
}

fn edit(level: &mut Level, commands: impl IntoIterator<Item = Command>) -> Result<Vec<Delta>> {
    let writes = Edit::new("", commands).plan(level)?.writes;
    let ruling = rule(level, writes, &Context::open());
    ensure!(ruling.held.is_empty(), "{:?}", ruling.held);
    Ok(ruling.accepted)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

/// A wandering drag of 16 points, with a radius of 8 to 64 metres.
fn stroke(random: &mut Rng, holder: Id, tool: &str) -> Command {
    let (radius, mut bearing) = (8.0 + random.f32() * 56.0, random.f32() * std::f32::consts::TAU);
    let mut point = [random.f32() - 0.5, 0.0, random.f32() - 0.5].map(|share| share * SIDE as f32);
    let step = |_| {
        bearing += random.f32() - 0.5;
        point = [point[0] + bearing.cos() * radius / 4.0, 0.0, point[2] + bearing.sin() * radius / 4.0];
        point
    };
    (Command::add(Kind::Stroke).set(field::POINTS, Value::list((0..16).map(step))))
        .id(id(&random.u64(..).to_string()))
        .set(field::PARENT, holder)
        .set(field::TOOL, tool)
        .set(field::RADIUS, radius)
}

/// One stroke in five smooths, and one in five paints.
fn terrain_stroke(random: &mut Rng) -> Command {
    let tools =
        ["raise", "raise", "raise", "lower", "lower", "flatten", "smooth", "smooth", "paint", "paint"];
    let tool = tools[random.usize(..tools.len())];
    (stroke(random, id("land"), tool).set(field::STRENGTH, 0.3 + random.f32() * 0.7))
        .set(field::HEIGHT, random.f32() * 10.0)
        .set(field::LAYER, (tool == "paint").then(|| id(LAYERS[random.usize(..LAYERS.len())])))
}

fn terrain(random: &mut Rng, strokes: usize) -> Result<Level> {
    let land = Command::add(Kind::Terrain).id(id("land")).set(field::COLUMNS, SIDE).set(field::ROWS, SIDE);
    let layers = LAYERS.map(|name| Command::add(Kind::Layer).id(id(name)).set(field::PARENT, id("land")));
    let mut level = Level::default();
    let node = Command::add(Kind::Node).set(field::TERRAIN, id("land"));
    edit(&mut level, [land, node].into_iter().chain(layers))?;
    edit(&mut level, (0..strokes).map(|_| terrain_stroke(random)))?;
    Ok(level)
}

fn changed_tiles(before: &World, after: &World) -> usize {
    before.hashes().zip(after.hashes()).filter(|(before, after)| before != after).count()
}

fn strokes() -> Result<()> {
    let random = &mut Rng::with_seed(1);
    let (mut level, mut world) = (terrain(random, STROKES)?, World::default());
    let (updated, whole) = timed(|| world.update(&level, &no_blobs));
    updated?;
    println!("| Change | Median | Slowest | Tiles, median | All of it takes |\n|---|---|---|---|---|");
    println!("| evaluate all | {whole:.2?} | | {} | |", world.hashes().count());
    let mut earlier: Vec<Id> = level.of_kind(Kind::Stroke).into_iter().map(|(id, _)| id).collect();
    for name in ["one more stroke", "undo of any earlier stroke"] {
        let (mut times, mut tiles) = (Vec::new(), Vec::new());
        for _ in 0..TRIALS {
            let command = if name.starts_with("undo") {
                Command::delete(earlier.pop().context("a stroke")?)
            } else {
                terrain_stroke(random)
            };
            edit(&mut level, [command])?;
            let before = world.clone();
            let (updated, time) = timed(|| world.update(&level, &no_blobs));
            updated?;
            times.push(time);
            tiles.push(changed_tiles(&before, &world));
        }
        times.sort_unstable();
        tiles.sort_unstable();
        let (median, slowest, tiles) = (times[TRIALS / 2], times[TRIALS - 1], tiles[TRIALS / 2]);
        let ratio = whole.div_duration_f64(median);
        println!("| {name} | {median:.1?} | {slowest:.1?} | {tiles} | {ratio:.0}x |");
    }
    let mut fresh = World::default();
    fresh.update(&level, &no_blobs)?;
    ensure!(changed_tiles(&fresh, &world) == 0, "following the edits gave another terrain");
    Ok(())
}

fn patch() -> Result<()> {
    let random = &mut Rng::with_seed(1);
    let (mut level, mut cooker) = (terrain(random, STROKES)?, Cooker::new(Profile::WEB));
    let (base, whole) = timed(|| cooker.cook(&level, &no_blobs));
    let mut base = base?;
    let bytes = pack(&base, None, &Packing::default())?.to_bytes()?.len();
    println!("| Cook | Time | Tiles | Bytes |\n|---|---|---|---|");
    println!("| all | {whole:.1?} | {} | {bytes} |", base.ids(Entry::Mesh).count());
    for _ in 0..5 {
        edit(&mut level, [stroke(random, id("land"), "raise")])?;
        let (cooked, time) = timed(|| cooker.cook(&level, &no_blobs));
        let cooked = cooked?;
        let patch = pack(&cooked, Some(&base), &Packing::default())?;
        let meshes = patch.entries().filter(|(key, _)| key.kind == Entry::Mesh);
        let tiles: Vec<_> = meshes.map(|(key, _)| cooked.mesh(key.id)).collect::<Result<_, _>>()?;
        let is_theirs = |id| tiles.iter().flat_map(|tile| &tile.primitives).any(|it| it.geometry == id);
        ensure!(
            patch.entries().all(|(key, _)| key.kind == Entry::Mesh || is_theirs(key.id)),
            "the patch holds more than its tiles"
        );
        println!("| one more stroke | {time:.1?} | {} | {} |", tiles.len(), patch.to_bytes()?.len());
        base = cooked;
    }
    Ok(())
}

/// Strokes of an artist's size paint a wood until it has a million trees.
fn instances() -> Result<()> {
    let random = &mut Rng::with_seed(2);
    let corners = Array::from_floats(&[[-1.0, 0.0, 1.0], [1.0, 0.0, 1.0], [0.0, 0.0, -1.0], [0.0, 6.0, 0.0]]);
    let spike = Geometry::new(Mode::Triangles, Some(vec![0, 1, 3, 1, 2, 3, 2, 0, 3]))
        .with(POSITION, corners)
        .encode()?;
    let (mut level, mut world, mut document) = (terrain(random, 0)?, World::default(), Document::new(1));
    let wood = [
        Command::add(Kind::Mesh).id(id("pine")).set(field::GEOMETRY, [BlobHash::of(&spike)]),
        (Command::add(Kind::Scatter)
            .id(id("wood"))
            .set(field::PARENT, id("land"))
            .set(field::SOURCES, [id("pine")]))
        .set(field::DENSITY, 0.25)
        .set(field::MAX_SCALE, 1.5),
    ];
    document.write(&Level::default().diff(&level), &[]);
    let (bare, mut strokes) = (document.state().len(), 0);
    document.write(&edit(&mut level, wood)?, &[]);
    let count = |world: &World| world.scatter(id("wood")).map_or(0, |wood| wood.count());
    while count(&world) < 1_000_000 {
        document.write(&edit(&mut level, [stroke(random, id("wood"), "paint")])?, &[]);
        world.update(&level, &no_blobs)?;
        strokes += 1;
    }
    let (updated, evaluation) = timed(|| World::default().update(&level, &no_blobs));
    updated?;
    let cooked = Cooker::new(Profile::DESKTOP).cook(&level, &|_| Ok(spike.clone().into()))?;
    let cost = CostMeter::default().measure(&cooked)?;
    println!("| {} instances from {strokes} strokes | |\n|---|---|", count(&world));
    println!("| added to the document | {} bytes |", document.state().len() - bare);
    println!("| evaluated in | {evaluation:.0?} |");
    println!("| the pack | {} bytes |", pack(&cooked, None, &Packing::default())?.to_bytes()?.len());
    println!("| draw calls, with the terrain's | {} |", cost.draw_calls);
    Ok(())
}

fn main() -> Result<()> {
    let names: Vec<String> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    type Benchmark = fn() -> Result<()>;
    for (name, run) in [("strokes", strokes as Benchmark), ("patch", patch), ("instances", instances)] {
        if names.is_empty() || names.iter().any(|asked| asked == name) {
            run()?;
            println!();
        }
    }
    Ok(())
}
