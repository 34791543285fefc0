//! What the worker can say of a stretch of history: a time-lapse of it, which edit changed the picture, and
//! what each one cost.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use setdress_render::{Rectangle, Request};
use setdress_worker::{
    self as worker, AnimationFormat, BisectResult, CostReport, Costs, JobRequest, JobTarget, TimeLapse,
};

use super::{Context, history::log_row};
use crate::{
    files,
    jobs::{self, View},
    output::{counted, table},
    source::{LevelSource, state_since, state_until},
};

/// How many revisions `cost` goes through unless it is told where to start.
const COST_REVISIONS: u64 = 100;

/// The arguments of `replay -o`.
#[derive(clap::Args)]
#[command(next_help_heading = "Time-lapse")]
pub struct TimeLapseArgs {
    /// Write a captioned time-lapse instead: an animated .png, or a .gif
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The most frames; a longer history is sampled evenly
    #[arg(long, value_name = "COUNT", default_value_t = TimeLapse::default().frames_max, requires = "output")]
    frames: u64,
    /// Frames a second
    #[arg(long, value_name = "RATE", default_value_t = TimeLapse::default().frames_per_second, requires = "output")]
    fps: f32,
    #[command(flatten)]
    view: View,
}

impl TimeLapseArgs {
    pub async fn write(&self, path: &Path, from: &str, to: JobTarget, context: &Context) -> Result<()> {
        let format = match path.extension().map(|it| it.to_string_lossy().to_lowercase()).as_deref() {
            Some("png" | "apng") => AnimationFormat::Png,
            Some("gif") => AnimationFormat::Gif,
            _ => bail!(
                "a time-lapse is an animated PNG or a GIF, so its name should end in .png, .apng or .gif"
            ),
        };
        let (from, revision, view) =
            (to.find(from).await?, to.revision(), self.view.over(&to, TimeLapse::default().view).await?);
        let request = TimeLapse { view, from, frames_max: self.frames, frames_per_second: self.fps, format };
        let worker::TimeLapseFile { file, captions } =
            jobs::run(to, JobRequest::TimeLapse(request), "Filming").await?;
        files::write(path, &file.0)?;
        let report = json!({ "from": from, "to": revision, "frames": captions.len(), "bytes": file.0.len(), "captions": captions });
        let line = format!("Filmed revisions {from} to {revision} in {}.", counted(captions.len(), "frame"));
        context.output.print_line(&report, line)
    }
}

/// Find the edit that changed a region of the picture
///
/// The region is in the pixels of a preview of --to with the same camera and size.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  setdress bisect harbour --region 400,300,120x80 --from yesterday")]
pub struct Bisect {
    level: String,
    /// In pixels, from the top left [default: the whole picture]
    #[arg(long, value_name = "X,Y,WxH")]
    region: Option<Rectangle>,
    /// A state in which the region was still right
    #[arg(long, value_name = "STATE", value_parser = state_since, default_value = "1", visible_alias = "good")]
    from: String,
    /// A state in which it is not [default: the newest]
    #[arg(long, value_name = "STATE", value_parser = state_until, visible_alias = "bad")]
    to: Option<String>,
    /// By how much, out of 255, a pixel may differ and still count as the same
    #[arg(long, value_name = "AMOUNT", default_value_t = 2)]
    tolerance: u8,
    #[command(flatten)]
    view: View,
}

impl Bisect {
    pub async fn run(self, context: &Context) -> Result<()> {
        let target = JobTarget::at(context.connection.level(&self.level)?, self.to.as_deref()).await?;
        let (from, view) =
            (target.find(&self.from).await?, self.view.over(&target, Request::default()).await?);
        let region = self.region.unwrap_or(view.size.into());
        let request = worker::Bisect { region, view, from, tolerance: self.tolerance };
        let found: BisectResult = jobs::run(target, JobRequest::Bisect(request), "Bisecting").await?;
        context.output.print(&found, |BisectResult { entry, renders, changed_again }| {
            let again = format!(" The region changed again later: search on with --from {}.", entry.revision);
            let again = if *changed_again { &again } else { "" };
            [log_row(entry).join("  "), format!("Found in {}.{again}", counted(*renders as usize, "render"))]
        })
    }
}

/// Say which edits and authors made a level dearer to draw and to ship
///
/// It fails if the level passes a limit in its own `budget` field.
#[derive(clap::Args)]
pub struct Cost {
    #[command(flatten)]
    source: LevelSource,
    /// Count the edits after this state, and the patch against it [default: 100 revisions back, or the first]
    #[arg(long, value_name = "STATE", value_parser = state_since)]
    since: Option<String>,
}

impl Cost {
    pub async fn run(self, context: &Context) -> Result<()> {
        let target = jobs::target(&self.source, context).await?;
        let since = match (&self.since, &target) {
            (Some(state), _) => target.find(state).await?,
            (None, JobTarget::File(file)) => file.revision,
            (None, &JobTarget::Server(_, revision)) => {
                revision.saturating_sub(COST_REVISIONS).max(1).min(revision)
            }
        };
        let report: CostReport = jobs::run(target, JobRequest::Cost { since }, "Cooking").await?;
        context.output.print(&report, cost_lines)?;
        ensure!(report.over_budget.is_empty(), "the level is over budget: {}", report.over_budget.join("; "));
        Ok(())
    }
}

fn cost_lines(report: &CostReport) -> Vec<String> {
    let row = |[a, b, c, d, e]: [String; 5], what: String| [a, b, c, d, e, what];
    let change = |costs: Costs| {
        costs.amounts().map(|amount| if amount == 0 { String::new() } else { format!("{amount:+}") })
    };
    let revisions = report.revisions.iter().filter(|it| it.added != Costs::default()).map(|it| {
        row(change(it.added), format!("{}  {}: {}", it.entry.revision, it.entry.author, it.entry.label))
    });
    let authors =
        report.authors.iter().map(|author| row(change(author.added), format!("All by {}", author.author)));
    let total = format!("The level, with a patch against revision {}", report.since);
    let heading = row(Costs::NAMES.map(|name| name.replace('_', " ")), String::new());
    let total = row(report.total.amounts().map(|amount| amount.to_string()), total);
    let mut lines = table([heading].into_iter().chain(revisions).chain(authors).chain([total]), "");
    if let [first, ..] = report.broken[..] {
        let broken = counted(report.broken.len(), "revision");
        lines.push(format!(
            "From {first} on, {broken} could not ship, and had stand-ins for what was broken."
        ));
    }
    lines
}
