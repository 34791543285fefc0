//! Making a level from a file, or merging a file into one. The server does the merging.

pub mod wesl;

use std::path::{Path, PathBuf};

use anyhow::Result;
use setdress_import::Blobs;
use setdress_room::pack_upload;
use setdress_sdk::{
    Remote,
    api::{self, ChangeKind, Code, ImportQuery, ImportReport, PackedUpload, UploadFormat},
};

use super::{
    Context,
    editing::{WHOLLY_HELD, held_lines},
};
use crate::{
    files,
    level_file::{self, LevelFile},
    output::{self, Progress, counted},
    source::{find_optional, state_until},
};

/// How many changes are listed as text, unless it is a dry run.
const LISTED: usize = 20;
/// The server holds all of one request in memory.
const MAX_SENT_ALONG_BYTES: usize = 64 << 20;
/// A dry run goes further before it leaves blobs on the server.
const MAX_DRY_RUN_BYTES: usize = 256 << 20;

/// Make a level from a glTF or level JSON file, or merge the file's changes into it
///
/// Importing a file again brings in what has changed in the file since it was exported or last imported,
/// and keeps what the team has done meanwhile. A field that both have changed becomes a conflict.
#[derive(clap::Args)]
pub struct Import {
    /// A .glb, a .gltf, a level .json or a .wesl shader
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
    /// Update what a file of this name made before, even if this one looks unrelated to it
    #[arg(long, conflicts_with = "separate")]
    same_file: bool,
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
    /// Keep running, and import a shader again whenever its files change
    #[arg(long, conflicts_with = "dry_run")]
    watch: bool,
}

impl Import {
    pub async fn run(self, context: &Context) -> Result<()> {
        if wesl::is_shader(&self.file) {
            return self.run_for_shader(context).await;
        }
        anyhow::ensure!(!self.watch, "--watch is for .wesl shaders");
        let remote = context.connection.level(&self.level)?;
        let (mut upload, blobs) = match level_file::read(&self.file)? {
            LevelFile::Json { level, revision, state, blobs } => {
                let (level, format) = (api::pack_level(&level).into(), UploadFormat::Json { revision });
                (PackedUpload { level, blobs: Vec::new(), format, state, warnings: Vec::new() }, blobs)
            }
            LevelFile::Scene(mut file) => {
                let blobs = std::mem::take(&mut file.blobs);
                (pack_upload(file), blobs)
            }
        };
        // These have been shown already.
        let warnings = std::mem::take(&mut upload.warnings);
        let query = ImportQuery {
            name: Some(self.source()?),
            under: find_optional(&remote, self.under.as_ref()).await?,
            as_prefab: self.as_prefab.clone(),
            separate: self.separate,
            same_file: self.same_file,
            base: self.base.clone(),
            prune: self.prune,
            dry_run: self.dry_run,
            label: self.label.clone(),
        };
        upload.blobs = self.blobs_to_send(&remote, blobs).await?.into_values().map(Into::into).collect();
        let progress = Progress::new("Importing");
        let mut report = remote.import(&query, &upload).await?;
        drop(progress);
        level_file::warn(&report.warnings);
        report.warnings.splice(..0, warnings);
        context.output.print(&report, |report| self.lines(report))?;
        let has_landed = report.updated + report.deleted > 0 || !report.added.is_empty();
        anyhow::ensure!(has_landed || report.held.is_empty() || self.dry_run, WHOLLY_HELD);
        Ok(())
    }

    /// What the level remembers the file by. With its folder's name it is told from most other `scene.gltf`s, and is
    /// still the same in a colleague's checkout.
    fn source(&self) -> Result<String> {
        let path = std::fs::canonicalize(&self.file).or_else(|_| std::path::absolute(&self.file))?;
        let folder = path.parent().and_then(|folder| folder.file_name()).unwrap_or_default();
        Ok(format!("{}/{}", folder.display(), self.file.file_name().unwrap_or_default().display()))
    }

    /// The blobs to send along, of which the server keeps only those that it ends up using. A new level
    /// uses all, so they are uploaded one by one, as are more than fit one request.
    async fn blobs_to_send(&self, remote: &Remote, mut blobs: Blobs) -> Result<Blobs> {
        let missing = remote.missing_blobs(&blobs.keys().copied().collect::<Vec<_>>()).await?;
        let blobs: Blobs = missing.iter().filter_map(|hash| blobs.remove_entry(hash)).collect();
        let is_new = match remote.info(None).await {
            Err(error) if error.code() == Some(Code::NotFound) => true,
            Err(error) => return Err(error.into()),
            Ok(_) => false,
        };
        let most = if self.dry_run { MAX_DRY_RUN_BYTES } else { MAX_SENT_ALONG_BYTES };
        if (self.dry_run || !is_new) && blobs.values().map(Vec::len).sum::<usize>() < most {
            return Ok(blobs);
        }
        let progress = Progress::new("Uploading assets");
        let blobs = blobs.into_iter().map(|(hash, bytes)| (hash, bytes.into()));
        remote.upload(blobs, |done, total| progress.set(done, total)).await?;
        Ok(Blobs::new())
    }

    fn lines(&self, report: &ImportReport) -> Vec<String> {
        let (level, ImportReport { revision, updated, deleted, .. }) = (&self.level, report);
        let kinds: Vec<_> = report.added.iter().map(|(kind, count)| counted(*count, kind)).collect();
        let kinds = if kinds.is_empty() { "nothing".to_owned() } else { kinds.join(", ") };
        let added: usize = report.added.values().sum();
        let summary = format!("{added} added, {updated} updated, {deleted} deleted");
        let mut lines = vec![match (report.created, report.changed, self.dry_run) {
            (true, _, false) => format!("Made {level} with {kinds}."),
            (true, _, true) => format!("Would make {level} with {kinds}."),
            (_, false, _) => format!("Nothing changed. {level} is at revision {revision}."),
            (_, true, false) => format!("Revision {revision} of {level}: {summary}."),
            (_, true, true) => format!("Would change {level}: {summary}."),
        }];
        if let Some(base) = &report.compared_with {
            lines.push(format!("The file was compared with {base}."));
        }
        let shown = report.objects.len().min(if self.dry_run { usize::MAX } else { LISTED });
        for object in &report.objects[..shown] {
            let (kind, name) = (object.kind.map_or("object", |kind| kind.name()), &object.name);
            let fields: Vec<_> = object.fields.iter().map(|change| change.field.to_string()).collect();
            lines.push(match object.change {
                ChangeKind::Added => format!("  + {kind} {name}"),
                ChangeKind::Changed => format!("  ~ {kind} {name}: {}", fields.join(", ")),
                ChangeKind::Deleted => format!("  - {kind} {name}"),
            });
        }
        if !report.created && added + updated + deleted > shown {
            lines.push("  …".to_owned());
        }
        let (verb, hint) =
            if self.dry_run { ("would be held", "") } else { ("held", "; see `setdress conflicts`") };
        lines.extend(held_lines(&report.held, verb, hint));
        if report.base_unknown && !report.held.is_empty() {
            lines.push(
                "Say which state the file came from with --base, and only real conflicts are held."
                    .to_owned(),
            );
        }
        if let Some(first) = report.spared.first() {
            let count = counted(report.spared.len(), "node");
            lines.push(format!("Kept {count} that the exporter seems to have left out, such as {first}; --prune deletes them."));
        }
        lines
    }
}

/// For a server: turn a file on standard input into a packed upload, or print the refusal as JSON
#[derive(clap::Args)]
#[command(hide = true)]
pub struct ReadUpload {
    #[arg(long)]
    name: String,
}

impl ReadUpload {
    pub async fn run(self, _: &Context) -> Result<()> {
        let read = setdress_room::read_file(&self.name, &files::read(Path::new("-"))?);
        match read {
            Ok(upload) => output::bytes(&api::to_msgpack(&upload)),
            Err(problem) => output::bytes(&serde_json::to_vec(&problem)?).and(Err(problem.into())),
        }
    }
}
