//! Making a level from a file, or merging a file into one.

mod gltf;
mod json;
mod report;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, bail};
use setdress_gltf::Blobs;
use setdress_model::{BlobHash, Level, Write};
use setdress_sdk::{
    Remote,
    api::{Code, LevelInfo},
};

use self::report::Report;
use super::Context;
use crate::{
    level_file::{self, LevelFile},
    output::Progress,
    source::state_until,
};

/// Make a level from a glTF or level JSON file, or merge the file's changes into it
///
/// Importing a file again brings in what has changed in the file since it was exported or last imported,
/// and keeps what the team has done meanwhile. A field that both have changed becomes a conflict.
#[derive(clap::Args)]
pub struct Import {
    /// A .glb, .gltf or level .json
    file: PathBuf,
    /// The level to make or to change
    #[arg(long)]
    level: String,
    /// Place the file's nodes below this node
    #[arg(long, value_name = "OBJECT", group = "place")]
    under: Option<String>,
    /// Make the file a prefab, to place instances of [default name: the file's]
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "", group = "place")]
    as_prefab: Option<String>,
    /// Add the file as new objects, even if it looks like something that the level has
    #[arg(long, group = "place")]
    separate: bool,
    /// The state that the file was exported from [default: what its stamp says, or the closest export]
    #[arg(long, value_name = "STATE", value_parser = state_until, group = "place")]
    base: Option<String>,
    /// Delete all that the file lacks, even where the exporter seems to have left it out
    #[arg(long)]
    prune: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// What the log shows [default: Import FILE]
    #[arg(long, short = 'm')]
    label: Option<String>,
}

/// The level as it stands.
struct Target {
    remote: Remote,
    info: LevelInfo,
    level: Level,
}

enum Change {
    Create(Level),
    Write(Vec<Write>),
}

impl Import {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let file = level_file::read(&self.file)?;
        let target = match remote.info(None).await {
            Err(error) if error.code() == Some(Code::NotFound) => None,
            info => {
                let (info, _progress) = (info?, Progress::new("Fetching the level"));
                let (revision, level) = remote.level_at(None).await?;
                Some(Target { remote: remote.clone(), info: LevelInfo { revision, ..info }, level })
            }
        };
        if target.is_none() && (self.under.is_some() || self.base.is_some()) {
            bail!("there is no level {:?} yet, so --under and --base have nothing to name", self.level);
        }
        let mut report =
            Report::new(&self.level, self.dry_run, target.as_ref().map(|target| target.info.revision));
        let (change, blobs) = match file {
            LevelFile::Gltf(file) => self.plan_gltf(file, target.as_ref(), &mut report).await?,
            LevelFile::Json { level, revision, blobs } => {
                self.plan_json(&remote, (level, revision), blobs, target.as_ref()).await?
            }
        };
        let label = self.label.clone().unwrap_or_else(|| format!("Import {}", self.file_name()));
        match change {
            Change::Create(level) => {
                report.count_level(&level);
                if !self.dry_run {
                    upload(&remote, blobs, &level.blobs()).await?;
                    let _progress = Progress::new("Making the level");
                    report.revision = remote.create(&label, &level).await?.revision;
                }
            }
            Change::Write(writes) => {
                report.foresee(target.map(|target| target.level).unwrap_or_default(), writes.clone());
                if !self.dry_run && !writes.is_empty() {
                    upload(&remote, blobs, &blobs_in(&writes)).await?;
                    let _progress = Progress::new("Saving the changes");
                    report.settle(remote.submit(&label, writes).await?);
                }
            }
        }
        context.output.print(&report, Report::lines)
    }

    fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

pub fn blobs_in(writes: &[Write]) -> BTreeSet<BlobHash> {
    let mut found = BTreeSet::new();
    writes
        .iter()
        .flat_map(|write| &write.value)
        .for_each(|value| value.for_each_leaf(&mut |leaf| found.extend(leaf.as_blob())));
    found
}

async fn upload(remote: &Remote, blobs: Blobs, named: &BTreeSet<BlobHash>) -> Result<()> {
    let progress = Progress::new("Uploading assets");
    let blobs =
        blobs.into_iter().filter(|(hash, _)| named.contains(hash)).map(|(hash, bytes)| (hash, bytes.into()));
    Ok(remote.upload(blobs, |done, total| progress.set(done, total)).await?)
}

/// Copies blobs from one level of a server to another. The server stores each only once.
pub async fn transfer(from: &Remote, to: &Remote, hashes: BTreeSet<BlobHash>) -> Result<()> {
    let missing = to.missing_blobs(&Vec::from_iter(hashes)).await?;
    let progress = Progress::new("Copying assets");
    let blobs = from.blobs(missing, |done, total| progress.set(done, total)).await?;
    Ok(to.upload(blobs, |done, total| progress.set(done, total)).await?)
}
