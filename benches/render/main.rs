//! The renderer side by side with three.js: one driver, camera, size, shadow map and antialiasing.
//!
//! ```text
//! cargo bench --bench render -- [--alone] [--no-antialiasing] [LEVEL.glb | OBJECT_COUNT]...
//! ```
//!
//! A level must have no lights, and no camera but a perspective one.
//!
//! three.js needs `npm ci` in `benches/js`, and Debian's `chromium`, `xvfb` and `xauth`; `--alone`
//! leaves it out. Both sides' pictures are left in the system's temporary folder, to compare.

mod crowd;
mod edits;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use setdress_cook::Cooker;
use setdress_gltf::ExportOptions;
use setdress_import::Blobs;
use setdress_model::Level;
use setdress_render::{DEFAULT_SUN, Redraw, Renderer, Request};
use setdress_worker::PREVIEW_PROFILE;

fn main() -> Result<()> {
    // SAFETY: no other thread has started.
    unsafe { setdress_render::quieten_drivers() };
    let (flags, mut levels): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    if levels.is_empty() {
        levels = vec!["10000".to_owned(), "100000".to_owned()];
    }
    for name in levels {
        let (level, blobs) = match name.parse() {
            Ok(count) => crowd::crowd(count)?,
            Err(_) => {
                let path = Path::new(&name);
                let imported = setdress_gltf::import(&std::fs::read(path)?, &|file: &str| {
                    std::fs::read(path.with_file_name(file))
                })?;
                (imported.level, imported.blobs)
            }
        };
        let name = Path::new(&name).file_stem().context("a level needs a name")?.to_string_lossy();
        measure(&name, &level, &blobs, !has("--no-antialiasing"), has("--alone"))?;
    }
    Ok(())
}

fn measure(name: &str, level: &Level, blobs: &Blobs, antialiasing: bool, alone: bool) -> Result<()> {
    let fetch = |hash| Ok(blobs[&hash].clone().into());
    let mut renderer = Renderer::default();
    renderer.load(&Cooker::new(PREVIEW_PROFILE).cook(level, &fetch)?)?;
    let whole = Request { antialiasing, redraw: Redraw::Everything, ..Request::default() };
    let first = renderer.draw(&whole)?;
    let folder = std::env::temp_dir().join("setdress-render-bench");
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join(format!("{name}-setdress.png")), first.picture.to_png()?)?;

    let stats = first.stats;
    let frames = if stats.objects > 50_000 { 3 } else { 9 };
    let mut time_frames = |request: &Request| -> Result<[f64; 3]> {
        let runs =
            (0..frames).map(|_| timed(|| Ok(renderer.draw(request)?.stats))).collect::<Result<Vec<_>>>()?;
        let [frame, prepare, submit] = [0, 1, 2].map(|part| {
            median(runs.iter().map(|(ms, stats)| [*ms, stats.prepare_ms, stats.submit_ms][part]).collect())
        });
        Ok([frame, prepare, submit])
    };
    let [frame_ms, prepare_ms, submit_ms] = time_frames(&whole)?;
    let [unbatched_ms, _, unbatched_submit_ms] = time_frames(&Request { batching: false, ..whole.clone() })?;
    println!("\n{name}: {} objects on {}", stats.objects, stats.adapter);
    println!(
        "  draw calls {}, pipeline binds {}, triangles {}",
        stats.draw_calls, stats.pipeline_binds, stats.triangles
    );
    println!("  full frame      {frame_ms:9.2} ms, or {unbatched_ms:.2} with batching off");
    println!("  cull and sort   {prepare_ms:9.2} ms");
    println!(
        "  submit          {submit_ms:9.2} ms, or {unbatched_submit_ms:.2} with batching off: {:.1}x",
        unbatched_submit_ms / submit_ms
    );

    let viewpoint = renderer.scene().viewpoint(&whole.camera, whole.size)?;
    drop(renderer);
    let edits = tokio::runtime::Runtime::new()?.block_on(edits::time_edits(level, blobs))?;
    let (slowest_ms, edit_ms) = (edits.iter().copied().fold(0.0, f64::max), median(edits));
    println!("  edit to preview {edit_ms:9.2} ms, and {slowest_ms:.2} for the slowest of {}", edits::COUNT);
    if alone {
        return Ok(());
    }

    let environment = setdress_pack::Environment::default();
    let ambient = |color: [f32; 3]| color.map(|channel| channel * environment.ambient_intensity);
    let settings = json!({
        "width": whole.size.width, "height": whole.size.height, "antialias": antialiasing, "frames": frames,
        "viewpoint": viewpoint, "sun": { "direction": DEFAULT_SUN.towards, "color": DEFAULT_SUN.color },
        "sky": ambient(environment.sky_color), "ground": ambient(environment.ground_color),
    });
    let glb = setdress_gltf::export(level, blobs, &ExportOptions::default())?.file.to_vec()?;
    let three = three_js(&folder, name, &settings, &glb)?;
    let [plain_ms, instanced_ms] =
        ["plain_ms", "instanced_ms"].map(|key| three[key].as_f64().unwrap_or(f64::NAN));
    println!("  three.js on {}, {} samples", three["renderer"], three["samples"]);
    println!(
        "  plain           {plain_ms:9.2} ms: {:.2}x our frame, {:.1}x our edit",
        plain_ms / frame_ms,
        plain_ms / edit_ms
    );
    println!("  instanced       {instanced_ms:9.2} ms: {:.2}x our frame", instanced_ms / frame_ms);
    Ok(())
}

fn three_js(folder: &Path, name: &str, settings: &Value, glb: &[u8]) -> Result<Value> {
    let files = [".json", ".glb", "-three.png"].map(|ending| folder.join(format!("{name}{ending}")));
    std::fs::write(&files[0], settings.to_string())?;
    std::fs::write(&files[1], glb)?;
    let output = Command::new("xvfb-run")
        .args(["--auto-servernum", "node", "benches/js/render-three.mjs"])
        .args(files)
        .output()
        .context("cannot run xvfb-run; install xvfb, or pass --alone")?;
    let printed = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success(), "three.js failed: {printed}{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_str(&printed)?)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let started = Instant::now();
    let result = work()?;
    Ok((started.elapsed().as_secs_f64() * 1e3, result))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
