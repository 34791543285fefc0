//! Pictures of one state, and what is in them.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use serde_json::json;
use setdress_render::{PassReport, Rectangle, Redraw, Request, Size, Stats};
use setdress_worker::{Comparison, JobRequest, JobTarget, Picked, RenderedImage};

use super::Context;
use crate::{
    files,
    jobs::{self, View},
    level_file,
    output::{counted, table},
    source::{LevelSource, find_object, state_since},
};

/// Draw a level
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress preview harbour -o now.png
  setdress preview harbour -o today.png --against yesterday
  setdress preview harbour -o inn.png --look-at Inn
  setdress preview World.glb -o gate.png --view 0,2,12,0,1,0 --size 1920x1080"#)]
pub struct Preview {
    #[command(flatten)]
    source: LevelSource,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.png", value_parser = png_path, required_unless_present = "explain")]
    output: Option<PathBuf>,
    #[command(flatten)]
    view: View,
    /// Show an earlier state beside it, and mark what was added, changed and removed
    #[arg(long, value_name = "STATE", value_parser = state_since, conflicts_with = "explain")]
    against: Option<String>,
    /// With `off`, every object is drawn on its own; the pixels are the same
    #[arg(long, value_enum, default_value_t = Switch::On)]
    batching: Switch,
    #[arg(long, value_enum, default_value_t = Switch::On, help = "With `off`, nothing casts a shadow")]
    shadows: Switch,
    #[arg(long, value_enum, default_value_t = Switch::On, help = "With `off`, edges are not smoothed")]
    antialiasing: Switch,
    /// List each pass with its time, and each batch with why it is apart from the one before
    #[arg(long)]
    explain: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(Serialize)]
struct PreviewReport {
    revision: u64,
    #[serde(flatten)]
    size: Size,
    #[serde(flatten)]
    stats: Stats,
}

/// A PNG under another format's name would open in few programs.
pub fn png_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_png = Path::new(text).extension().is_none_or(|extension| extension.eq_ignore_ascii_case("png"));
    is_png.then(|| text.into()).ok_or("the picture is a PNG, so its name should end in .png")
}

impl Preview {
    pub async fn run(self, context: &Context) -> Result<()> {
        let target = jobs::target(&self.source, context).await?;
        let view = self
            .view
            .over(
                &target,
                Request {
                    batching: self.batching == Switch::On,
                    shadows: self.shadows == Switch::On,
                    antialiasing: self.antialiasing == Switch::On,
                    explain: self.explain,
                    // The figures of a partial redraw would depend on what the worker drew last.
                    redraw: if context.output.json { Redraw::Everything } else { Redraw::Changes },
                    ..Request::default()
                },
            )
            .await?;
        let (revision, size) = (target.revision(), view.size);
        let write = |png: &[u8]| match &self.output {
            Some(path) => files::write(path, png),
            None => Ok(()),
        };
        if let Some(state) = &self.against {
            let against = target.find(state).await?;
            let Comparison { png, added, removed, changed } =
                jobs::run(target, JobRequest::Compare { view, against }, "Drawing").await?;
            write(&png.0)?;
            let report = json!({ "from": against, "revision": revision, "added": added, "changed": changed, "removed": removed });
            let line = format!(
                "From revision {against} to {revision}: {added} added, {changed} changed, {removed} removed."
            );
            return context.output.print_line(&report, line);
        }
        let RenderedImage { png, stats } = draw_one(target, JobRequest::Views(vec![view])).await?;
        write(&png.0)?;
        level_file::warn(&stats.warnings);
        context.output.print(&PreviewReport { revision, size, stats }, |PreviewReport { stats, .. }| {
            let mut lines: Vec<_> = stats.passes.iter().flat_map(pass_lines).collect();
            if self.explain {
                let draws = counted(stats.draw_calls as usize, "draw call");
                let binds = counted(stats.pipeline_binds as usize, "pipeline bind");
                lines.push(format!("{draws} and {binds}, with one of each for the backdrop."));
            }
            let objects = counted(stats.objects as usize, "object");
            lines
                .push(format!("Drew {} of {objects} at {size} on {}.", stats.objects_in_view, stats.adapter));
            if stats.objects_in_view == 0 && stats.objects > 0 {
                lines.push(
                    "Nothing is in view. --overview frames the level, and --look-at one object.".to_owned(),
                );
            }
            lines
        })
    }
}

async fn draw_one(target: JobTarget, request: JobRequest) -> Result<RenderedImage> {
    let mut images: Vec<RenderedImage> = jobs::run(target, request, "Drawing").await?;
    images.pop().context("the worker gave no picture")
}

fn pass_lines(pass: &PassReport) -> Vec<String> {
    let heading = ["objects", "triangles", "lod", "first node", "material", "variant", "apart because"]
        .map(str::to_owned);
    let rows = pass.batches.iter().cloned().map(|batch| {
        let [objects, triangles, lod] =
            [batch.objects, batch.triangles, batch.lod.into()].map(|count| count.to_string());
        [objects, triangles, lod, batch.node, batch.material, batch.variant, batch.reason]
    });
    let count = counted(pass.batches.len(), "draw");
    let title = format!("{}: {count}, CPU {:.2} ms, GPU {:.2} ms", pass.name, pass.cpu_ms, pass.gpu_ms);
    let table = table([heading].into_iter().chain(rows), "").into_iter().map(|line| format!("  {line}"));
    [title].into_iter().chain(table).chain([String::new()]).collect()
}

/// Draw one mesh, material, prefab or node on its own
#[derive(clap::Args)]
pub struct Thumbnail {
    #[command(flatten)]
    source: LevelSource,
    object: String,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.png", value_parser = png_path)]
    output: PathBuf,
    /// The picture's size
    #[arg(long, value_name = "WxH", default_value = "256x256")]
    size: Size,
}

impl Thumbnail {
    pub async fn run(self, context: &Context) -> Result<()> {
        let target = jobs::target(&self.source, context).await?;
        let (id, revision) = (find_object(&target.level().await?, &self.object)?, target.revision());
        let request = JobRequest::Thumbnails { objects: vec![id], size: self.size };
        let RenderedImage { png, stats } = draw_one(target, request).await?;
        files::write(&self.output, &png.0)?;
        context.output.print(&PreviewReport { revision, size: self.size, stats }, |_| {
            [format!("Drew {} at {}.", self.object, self.size)]
        })
    }
}

/// Name the nodes at a pixel or in a region of a preview
#[derive(clap::Args)]
pub struct Pick {
    #[command(flatten)]
    source: LevelSource,
    /// In pixels, from the top left
    #[arg(value_name = "X,Y[,WxH]")]
    region: Rectangle,
    /// All that lies behind the pixel too, nearest first, and where the ray meets it
    #[arg(long)]
    ray: bool,
    #[command(flatten)]
    view: View,
}

impl Pick {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Self { region, ray, .. } = self;
        ensure!(!ray || (region.width, region.height) == (1, 1), "a ray goes through one pixel: give X,Y");
        let target = jobs::target(&self.source, context).await?;
        let request =
            JobRequest::Pick { view: self.view.over(&target, Request::default()).await?, region, ray };
        let picked: Vec<Picked> = jobs::run(target, request, "Picking").await?;
        let row = |node: &Picked| {
            let place = node.position.map(|[x, y, z]| format!("at {x:.3}, {y:.3}, {z:.3}"));
            let name = match &node.key {
                Some(key) => format!("{} {key}", node.name),
                None => node.name.clone(),
            };
            [node.id.clone(), name, place.unwrap_or_default()]
        };
        context.output.print_table(&picked, row, "Nothing is there.")
    }
}
