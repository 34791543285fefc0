//! Writing a level to a file, once or whenever it changes.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use serde_json::json;
use setdress_formats::list_written;
use setdress_import::Base;
use setdress_model::{Delta, Id, field};
use setdress_sdk::{Remote, api::Code};

use super::{Context, stop_signal};
use crate::{
    files,
    level_file::{self, Written},
    output::{Progress, counted, message},
    source::{LevelSource, Loaded},
};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(about = format!("Write a level as {} or as level JSON", list_written(|format, _| format.name.into())))]
pub struct Export {
    #[command(flatten)]
    source: LevelSource,
    #[arg(long, short, value_name = "FILE", help = output_help())]
    output: PathBuf,
    /// Keep running, and write the file again whenever the level changes
    #[arg(long, conflicts_with = "at")]
    watch: bool,
    /// Leave the ids and the revision out of `extras`. A later import then matches by name and place
    #[arg(long)]
    no_stamps: bool,
}

fn output_help() -> String {
    let formats = list_written(|format, writer| match writer.companions {
        Some(companions) => format!("a .{} (with {companions})", format.extension),
        None => format!("a .{}", format.extension),
    });
    format!("{} or a .json (with FILE.blobs/)", formats.replacen('a', "A", 1))
}

impl Export {
    pub async fn run(self, context: &Context) -> Result<()> {
        let is_converted = level_file::output_format(&self.output)?.is_some();
        files::check_not_an_input(&self.output, self.source.file())?;
        if self.watch && self.source.file().is_some() {
            bail!("--watch needs a level on a server, and {} is a file", self.source.level);
        }
        let stop = self.watch.then(stop_signal).transpose()?;
        let mut loaded = self.source.load(context).await?;
        let Some(remote) = loaded.remote.clone() else {
            return self.write(context, &mut loaded, None).await.map(drop);
        };
        if is_converted {
            match remote.note_export(loaded.revision).await {
                // Whoever may not edit will not import either.
                Err(error) if error.code() == Some(Code::Forbidden) => {}
                // With the server's disk full, a copy matters more than finding its base again.
                Err(error) if error.code() == Some(Code::Unavailable) => {
                    message(format_args!("warning: the server could not note this export: {error}"));
                }
                noted => noted?,
            }
        }
        let level = remote.info(None).await?.id;
        let written = self.write(context, &mut loaded, Some(level)).await?;
        let Some(stop) = stop else { return Ok(()) };
        message(format_args!("Watching {}. Ctrl+C stops.", remote.name()));
        tokio::select! {
            () = stop => Ok(()),
            failure = self.follow(context, &remote, loaded, level, written) => failure,
        }
    }

    async fn write(&self, context: &Context, loaded: &mut Loaded, level: Option<Id>) -> Result<Written> {
        if !setdress_reader::is_json(&self.output) {
            // The records of imports are large, and only level JSON keeps them.
            let own = loaded.level.own_fields(Id::LEVEL);
            loaded.level.apply(Delta::between(Id::LEVEL, &own, &own.without(&[field::IMPORTS])).as_slice());
        }
        let named = loaded.level.blobs();
        loaded.blobs.retain(|hash, _| named.contains(hash));
        loaded.fetch_blobs(loaded.missing_blobs()).await?;
        let stamp =
            level.filter(|_| !self.no_stamps).map(|level| Base::of(level, loaded.revision, &loaded.level));
        let written = {
            let _progress = Progress::new("Writing the file");
            level_file::write(&self.output, &loaded.level, loaded.revision, &loaded.blobs, stamp)?
        };
        level_file::warn(&written.warnings);
        let warnings: Vec<_> = written.warnings.iter().map(ToString::to_string).collect();
        let (file, companions) = (self.output.display().to_string(), written.companions.len());
        let result = json!({"file": file, "revision": loaded.revision, "bytes": written.bytes, "companions": companions, "warnings": warnings});
        let beside = if companions == 0 {
            String::new()
        } else {
            format!(" and {} beside it", counted(companions, "file"))
        };
        let state = if level.is_some() { format!("revision {}, ", loaded.revision) } else { String::new() };
        let size = indicatif::HumanBytes(written.bytes);
        context.output.print_line(&result, format!("Wrote {file}{beside} ({state}{size})."))?;
        Ok(written)
    }

    /// Polls, so that a burst of edits costs one export. It waits out a server that is away.
    async fn follow(
        &self,
        context: &Context,
        remote: &Remote,
        mut loaded: Loaded,
        level: Id,
        mut last: Written,
    ) -> Result<()> {
        let (mut shown, mut is_away) = ((level, loaded.revision), false);
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let refresh = async {
                let info = remote.info(None).await?;
                if (info.id, info.revision) != shown || loaded.fetch_blobs(last.lost.clone()).await? {
                    (loaded.revision, loaded.level) = remote.level_at(None).await?;
                    let written = self.write(context, &mut loaded, Some(info.id)).await?;
                    written.remove_stale_companions(&last)?;
                    (shown, last) = ((info.id, loaded.revision), written);
                }
                anyhow::Ok(())
            };
            match refresh.await {
                Ok(()) => is_away = false,
                Err(error) if error.downcast_ref().is_some_and(setdress_sdk::Error::is_transient) => {
                    if !is_away {
                        message(format_args!("warning: {error}; waiting for it"));
                    }
                    is_away = true;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
