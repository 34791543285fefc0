//! Making a level from files, or merging files into one. The server does the merging.

mod entries;

mod upload;
mod watch;
pub mod wesl;

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use setdress_formats::extensions;
use setdress_import::Blobs;
use setdress_model::shown_path;
use setdress_reader::{self as reader, AnyCase, ImportPath};
use setdress_sdk::{
    Remote,
    api::{ChangeKind, Code, ImportQuery, ImportReport, PackedUpload},
};

pub use self::upload::ReadUpload;
use self::watch::{stamp, watch};
use super::{
    Context,
    editing::{WHOLLY_HELD, held_lines},
};
use crate::{
    files, level_file,
    output::{Progress, counted, message},
    source::{find_optional, state_until},
};

/// How many changes are listed as text, unless it is a dry run.
const LISTED: usize = 20;
/// The server holds all of one request in memory.
const MAX_SENT_ALONG_BYTES: usize = 64 << 20;
/// A new level uses all its blobs, so sending them along only saves requests.
const MAX_NEW_LEVEL_BYTES: usize = 16 << 20;
/// A dry run goes further before it leaves blobs on the server.
const MAX_DRY_RUN_BYTES: usize = 256 << 20;

/// Make a level from files or folders, or merge their changes into it
///
/// All of it lands as one revision. A file that cannot be read is named, and the others are imported.
///
/// Importing a file again brings in what has changed in the file since it was exported or last imported,
/// and keeps what the team has done meanwhile. A field that both have changed becomes a conflict.
/// The files of a folder are followed when they are renamed or moved.
#[derive(clap::Args)]
pub struct Import {
    #[arg(help = format!("Models ({}), images, level .json, .wesl shaders, or folders of them", extensions()))]
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The level to make or to change
    #[arg(long)]
    level: String,
    /// Place the file's nodes below this node
    #[arg(long, value_name = "OBJECT", group = "place")]
    under: Option<String>,
    /// Make each model a prefab, to place instances of [default name: its file's]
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
    /// Delete all that the file lacks, even where the exporter seems to have left it out, and the unused assets of
    /// files that a folder no longer has
    #[arg(long)]
    prune: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// What the log shows [default: Import FILE]
    #[arg(long, short = 'm')]
    label: Option<String>,
    /// Keep running, and import again whenever the files change
    #[arg(long, conflicts_with_all = ["dry_run", "separate"])]
    watch: bool,
}

impl Import {
    pub async fn run(self, context: &Context) -> Result<()> {
        if matches!(&self.paths[..], [path] if reader::is_shader(path)) {
            return self.run_for_shader(context).await;
        }
        let (remote, entries) = (context.connection.level(&self.level)?, self.entries(level_file::warn)?);
        if self.watch {
            return self.watch_files(context, &remote).await;
        }
        self.import(context, &remote, &entries, &|_| (), &Mutex::default()).await
    }

    async fn watch_files(&self, context: &Context, remote: &Remote) -> Result<()> {
        ensure!(self.base.is_none(), "--base is for one import, and cannot go with --watch");
        ensure!(!self.paths.contains(&"-".into()), "--watch cannot follow standard input");
        // A model may name an image outside its folder. Such a file counts once its stamp is not the one
        // that it had when it was first read.
        let read = Mutex::new(BTreeMap::new());
        let on_read = |path: &Path| _ = read.lock().entry(path.to_owned()).or_insert_with(|| stamp(path));
        let look = || {
            let entries = self.entries(|_| ())?.into_iter();
            let mut stamps: BTreeMap<_, _> = entries.map(|it| (it.path.clone(), stamp(&it.path))).collect();
            let changed = read.lock().clone().into_iter().filter(|(path, then)| stamp(path) != *then);
            stamps.extend(changed.map(|(path, _)| (path.clone(), stamp(&path))));
            Ok(stamps)
        };
        let missing = Mutex::default();
        let import = async |_| {
            self.import(context, remote, &self.entries(level_file::warn)?, &on_read, &missing).await
        };
        let names: Vec<_> = self.paths.iter().map(shown_path).collect();
        watch(&names.join(", "), look, import).await
    }

    /// `last_missing` has the files that the import before it found to be gone, which are not named once more.
    async fn import(
        &self,
        context: &Context,
        remote: &Remote,
        entries: &[ImportPath],
        on_read: &(dyn Fn(&Path) + Sync),
        last_missing: &Mutex<Vec<String>>,
    ) -> Result<()> {
        let (mut upload, blobs) = self.read(entries, on_read)?;
        let query = ImportQuery {
            under: find_optional(remote, self.under.as_ref()).await?,
            as_prefab: self.as_prefab.clone(),
            separate: self.separate,
            same_file: self.same_file,
            base: self.base.clone(),
            prune: self.prune,
            dry_run: self.dry_run,
            label: self.label.clone(),
            ..ImportQuery::default()
        };
        upload.blobs = self.blobs_to_send(remote, blobs).await?.into_values().map(Into::into).collect();
        let doing = format!("Importing {}", counted(upload.files.len(), "file"));
        let report = Progress::during(&doing, remote.import(&query, &upload)).await?;
        level_file::warn(&report.warnings);
        let known = std::mem::replace(&mut *last_missing.lock(), report.missing.clone());
        context.output.print(&report, |report| self.lines(report, &known))?;
        let errors: Vec<_> = report.files.iter().filter_map(|file| file.error.as_ref()).collect();
        errors.iter().for_each(|error| message(format_args!("error: {error}")));
        ensure!(
            errors.is_empty(),
            "{} of {} could not be imported",
            errors.len(),
            counted(report.files.len(), "file")
        );
        let has_landed = report.updated + report.deleted > 0 || !report.added.is_empty();
        ensure!(has_landed || report.held.is_empty() || self.dry_run, WHOLLY_HELD);
        Ok(())
    }

    fn read(
        &self,
        entries: &[ImportPath],
        on_read: &(dyn Fn(&Path) + Sync),
    ) -> Result<(PackedUpload, Blobs)> {
        let (progress, any_case) = (Progress::new("Reading"), AnyCase::default());
        let named: HashSet<_> = self.paths.iter().collect();
        let read = |path: &Path| {
            let path = &any_case.find(path);
            on_read(path);
            // A file that the user names may be a pipe.
            match named.contains(path) {
                true => files::read(path).map_err(|error| io::Error::other(error.root_cause().to_string())),
                false => reader::read_regular(path),
            }
        };
        Ok(reader::read(entries, &read, |done| progress.set(done, entries.len()))?)
    }

    /// The blobs to send along, of which the server keeps only those that it ends up using. More than fit
    /// one request are uploaded one by one.
    async fn blobs_to_send(&self, remote: &Remote, mut blobs: Blobs) -> Result<Blobs> {
        let missing = remote.missing_blobs(&blobs.keys().copied().collect::<Vec<_>>()).await?;
        let blobs: Blobs = missing.iter().filter_map(|hash| blobs.remove_entry(hash)).collect();
        let is_new = match remote.info(None).await {
            Err(error) if error.code() == Some(Code::NotFound) => true,
            Err(error) => return Err(error.into()),
            Ok(_) => false,
        };
        let most = match (self.dry_run, is_new) {
            (true, _) => MAX_DRY_RUN_BYTES,
            (false, true) => MAX_NEW_LEVEL_BYTES,
            (false, false) => MAX_SENT_ALONG_BYTES,
        };
        if blobs.values().map(Vec::len).sum::<usize>() < most {
            return Ok(blobs);
        }
        let progress = Progress::new("Uploading assets");
        let blobs = blobs.into_iter().map(|(hash, bytes)| (hash, bytes.into()));
        remote.upload(blobs, |done, total| progress.set(done, total)).await?;
        Ok(Blobs::new())
    }

    fn lines(&self, report: &ImportReport, known_missing: &[String]) -> Vec<String> {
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
        if let Some(first) = report.skipped.first() {
            let count = counted(report.skipped.len(), "file");
            lines.push(format!("Skipped {count} of a kind that cannot be imported, such as {first}."));
        }
        if let Some(first) = report.missing.iter().find(|path| !known_missing.contains(path)) {
            let count = counted(report.missing.len(), "file");
            let advice = if self.prune {
                "they are in use, in the scene, or were added by a colleague"
            } else {
                "--prune deletes those that nothing uses"
            };
            lines.push(format!(
                "Kept the assets of {count} that the folder no longer has, such as {first}; {advice}."
            ));
        }
        if let Some(first) = report.spared.first() {
            let count = counted(report.spared.len(), "node");
            lines.push(format!("Kept {count} that the exporter seems to have left out, such as {first}; --prune deletes them."));
        }
        lines
    }
}
