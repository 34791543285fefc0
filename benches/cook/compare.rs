//! The cook beside other tools, and beside itself after one edit.
//!
//! `cargo bench -p setdress-cook -- [geometry] [whole] [edit] [shipping] [shaders]` runs those parts, or all.
//! `$SETDRESS_CORPUS` adds real levels. Every cold figure is a fresh process, from a glTF file to a
//! file on disk, with no cache. It fails if a target is missed.

mod levels;
mod shaders;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use setdress_cook::{Cooker, Packing, Profile, pack};
use setdress_gltf::ExportOptions;
use setdress_import::{Blobs, Imported};
use setdress_model::{BlobHash, Delta, Kind, Level, field};
use setdress_pack::{CookedLevel, Pack};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The corpus's levels that `gltfpack` can read, which those in Draco are not, and its heaviest geometry.
const CORPUS: [&str; 6] = [
    "levels/decentraland-house/House.gltf",
    "levels/folio-areas/areas.glb",
    "levels/navcat-bridges/bridges.glb",
    "levels/tanks-world/World.glb",
    "godot/occlusion-rooms/room.glb",
    "khronos-samples/MetalRoughSpheresNoTextures/glTF-Binary/MetalRoughSpheresNoTextures.glb",
];

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [mode, input, output] = &arguments[..]
        && let Some(mode) = mode.strip_prefix("--cook=")
    {
        return cook_file(input.as_ref(), output.as_ref(), mode == "geometry");
    }
    let wanted = |part: &str| arguments.is_empty() || arguments.iter().any(|argument| argument == part);
    let folder = tempfile::tempdir()?;
    let corpus = env::var_os("SETDRESS_CORPUS").map(PathBuf::from);
    let mut files: Vec<_> = corpus.iter().flat_map(|root| CORPUS.map(|name| root.join(name))).collect();
    if corpus.is_none() {
        println!("Real levels are skipped: set SETDRESS_CORPUS.");
    }
    for (nodes, materials) in [(10_000, 5), (10_000, 1000), (100_000, 5), (100_000, 1000)] {
        let (level, blobs) = levels::generate(nodes, materials)?;
        let path = folder.path().join(format!("{nodes}-nodes-{materials}-materials.glb"));
        fs::write(&path, setdress_gltf::export(&level, &blobs, &ExportOptions::default())?.file.to_vec()?)?;
        files.push(path);
    }
    let mut targets = Targets::default();
    if wanted("geometry") {
        compare_geometry(&files, folder.path(), &mut targets)?;
    }
    if wanted("whole") {
        // The last level is left out to keep the run short.
        compare_whole(&files[..files.len() - 1], folder.path(), &mut targets)?;
    }
    if wanted("edit") {
        compare_edit(&mut targets)?;
    }
    if wanted("shipping") {
        shaders::compare_shipping(&mut targets)?;
    }
    if wanted("shaders") {
        shaders::compare_compilers(folder.path(), &mut targets)?;
    }
    folder.close()?;
    if targets.missed > 0 {
        eprintln!("{} targets were missed", targets.missed);
        std::process::exit(1);
    }
    Ok(())
}

#[derive(Default)]
struct Targets {
    missed: usize,
}

impl Targets {
    fn check(&mut self, figure: String, met: bool) -> String {
        self.missed += usize::from(!met);
        if met { figure } else { format!("{figure} (missed)") }
    }

    fn at_least(&mut self, ratio: f64, least: f64) -> String {
        self.check(format!("{ratio:.1}x"), ratio >= least)
    }
}

type SharedBlobs = BTreeMap<BlobHash, Bytes>;

fn shared(blobs: Blobs) -> SharedBlobs {
    blobs.into_iter().map(|(hash, bytes)| (hash, bytes.into())).collect()
}

fn cook(cooker: &mut Cooker, level: &Level, blobs: &SharedBlobs) -> Result<CookedLevel> {
    Ok(cooker.cook(level, &|hash| Ok(blobs.get(&hash).ok_or(io::ErrorKind::NotFound)?.clone()))?)
}

/// What `setdress cook` does with a file. `gltfpack` neither decodes images nor builds shaders, so beside
/// it every image is one texel and no shader is built.
fn cook_file(input: &Path, output: &Path, geometry_only: bool) -> Result<()> {
    let read_beside = |name: &str| fs::read(input.with_file_name(name));
    let Imported { mut level, mut blobs, .. } = setdress_gltf::import(&fs::read(input)?, &read_beside)?;
    let mut profile = Profile::DESKTOP;
    if geometry_only {
        let mut texel = io::Cursor::new(Vec::new());
        image::RgbaImage::new(1, 1).write_to(&mut texel, image::ImageFormat::Png)?;
        let hash = BlobHash::of(texel.get_ref());
        blobs.insert(hash, texel.into_inner());
        let textures = level.of_kind(Kind::Texture).into_iter();
        let deltas: Vec<_> =
            textures.filter_map(|(id, it)| Delta::between(id, it, &it.with(field::IMAGE, hash))).collect();
        level.apply(&deltas);
        profile.shader_formats = &[];
    }
    let (start, mut cooker, blobs) = (Instant::now(), Cooker::new(profile), shared(blobs));
    fs::write(output, pack(&cook(&mut cooker, &level, &blobs)?, None, &Packing::default())?.to_bytes()?)?;
    print!("{}", start.elapsed().as_secs_f64() * 1e3);
    std::process::exit(0)
}

/// The least wall time in milliseconds of at least `runs` runs, and what the command printed. A quick
/// command is run for half a second, since one stall of the machine can span several of its runs.
fn run(command: &mut Command, runs: usize) -> Result<(f64, String)> {
    let mut best = (f64::INFINITY, String::new());
    let began = Instant::now();
    for _ in (0..).take_while(|run| *run < runs || began.elapsed().as_millis() < 500) {
        let start = Instant::now();
        let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
        ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        let time = start.elapsed().as_secs_f64() * 1e3;
        if time < best.0 {
            best = (time, String::from_utf8(output.stdout)?);
        }
    }
    Ok(best)
}

/// The whole process's time, and the part of it that follows the import.
fn time_cook(mode: &str, input: &Path, output: &Path) -> Result<(f64, f64)> {
    let (time, printed) =
        run(Command::new(env::current_exe()?).arg(format!("--cook={mode}")).args([input, output]), 5)?;
    Ok((time, printed.parse()?))
}

fn name(file: &Path) -> String {
    file.file_name().unwrap_or_default().display().to_string()
}

fn compare_geometry(files: &[PathBuf], folder: &Path, targets: &mut Targets) -> Result<()> {
    println!(
        "\n| Geometry | Setdress | After import | gltfpack | Speed | Setdress | gltfpack | Size (1.25x) |"
    );
    let (ours, theirs) = (folder.join("out.pack"), folder.join("out.glb"));
    for file in files {
        let (our_time, after_import) = time_cook("geometry", file, &ours)?;
        let blocks = Pack::open(&ours)?.blocks;
        let blocks =
            blocks.iter().filter(|block| block.keys().all(|key| key.kind == setdress_pack::Kind::Geometry));
        let our_bytes: usize = blocks.map(|block| block.stored_bytes()).sum();

        let mut gltfpack = Command::new("gltfpack");
        let (their_time, log) =
            run(gltfpack.args(["-cc", "-mi", "-v", "-i"]).arg(file).arg("-o").arg(&theirs), 5)?;
        let size = |what| log.split_once(what)?.1.split(' ').next()?.parse::<usize>().ok();
        let sizes =
            size("buffers: vertex ").zip(size("bytes, index ")).context("gltfpack printed no sizes")?;
        let their_bytes = sizes.0 + sizes.1;

        // Nobody waits for a small level, so only the largest have a target.
        let speed = their_time / our_time;
        let has_target = name(file).starts_with("100000-");
        let speed = if has_target { targets.at_least(speed, 2.0) } else { format!("{speed:.1}x") };
        let ratio = our_bytes as f64 / their_bytes as f64;
        println!(
            "| {} | {our_time:.1} ms | {after_import:.1} ms | {their_time:.1} ms | {speed} | {} KB | {} KB | {} |",
            name(file),
            our_bytes / 1000,
            their_bytes / 1000,
            targets.check(format!("{ratio:.2}x"), ratio <= 1.25),
        );
    }
    Ok(())
}

fn compare_whole(files: &[PathBuf], folder: &Path, targets: &mut Targets) -> Result<()> {
    println!("\n| With textures and shaders | Setdress | gltf-transform | Speed (5x) |");
    let program =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/js/node_modules/.bin/gltf-transform");
    for file in files {
        let (ours, _) = time_cook("whole", file, &folder.join("out.pack"))?;
        let (theirs, _) =
            run(Command::new(&program).arg("optimize").arg(file).arg(folder.join("out.glb")), 1)?;
        let speed = targets.at_least(theirs / ours, 5.0);
        println!("| {} | {ours:.0} ms | {theirs:.0} ms | {speed} |", name(file));
    }
    Ok(())
}

/// From a level in memory to the bytes of a pack or a patch, as in a worker.
fn compare_edit(targets: &mut Targets) -> Result<()> {
    let (mut level, blobs) = levels::generate(100_000, 1000)?;
    let (mut cooker, blobs) = (Cooker::new(Profile::DESKTOP), shared(blobs));
    let mut timed = |level: &Level, base: Option<&CookedLevel>| {
        let start = Instant::now();
        let cooked = cook(&mut cooker, level, &blobs)?;
        let bytes = pack(&cooked, base, &Packing::default())?.to_bytes()?.len();
        anyhow::Ok((cooked, start.elapsed().as_secs_f64() * 1e3, bytes))
    };
    let (mut base, cold, bytes) = timed(&level, None)?;
    println!("\n| 100,000 nodes | Median time | Against cold (50x) | Largest file |");
    println!("| cold | {cold:.0} ms | | {bytes} bytes |");
    for (title, kind, change, limit) in [
        ("one move", Kind::Node, Some((field::TRANSLATION, [1.5, 2.5, 3.5])), 8 * 1024),
        ("one material edit", Kind::Material, Some((field::EMISSIVE, [1.0, 0.5, 0.0])), 8 * 1024),
        ("no change", Kind::Node, None, 1024),
    ] {
        let mut objects: Vec<_> =
            level.of_kind(kind).into_iter().map(|(id, object)| (id, object.clone())).collect();
        fastrand::Rng::with_seed(2).shuffle(&mut objects);
        let (mut times, mut largest) = (Vec::new(), 0);
        for (id, object) in objects.iter().take(500) {
            let edited =
                change.clone().map_or_else(|| object.clone(), |(field, value)| object.with(field, value));
            level.apply(Delta::between(*id, object, &edited).as_slice());
            let (cooked, time, bytes) = timed(&level, Some(&base))?;
            times.push(time);
            (base, largest) = (cooked, bytes.max(largest));
        }
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        let size = targets.check(format!("{largest} bytes"), largest < limit);
        println!("| {title} | {median:.2} ms | {} | {size} |", targets.at_least(cold / median, 50.0));
    }
    Ok(())
}
