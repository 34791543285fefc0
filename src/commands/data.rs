//! Looking after a data folder. These commands work on its files, whether or not a server is running.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::json;
use setdress_store::Store;

use super::{Context, migrate::StorageArgs};
use crate::output::{Progress, counted, message};

/// Copy the data folder as of one moment, while the server runs on
#[derive(clap::Args)]
pub struct Backup {
    /// A new folder for the copy
    folder: PathBuf,
    #[command(flatten)]
    storage: StorageArgs,
}

impl Backup {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = Store::open_beside_with(&context.connection.data_folder()?, &self.storage.into())?;
        copy(context, "Backed up", &store, &self.folder, true)
    }
}

/// Make a new data folder, given by --data, from a backup
#[derive(clap::Args)]
pub struct Restore {
    /// The folder that `setdress backup` made
    backup: PathBuf,
    /// Let the backup's tokens work again, even those that have been revoked since it was made
    #[arg(long)]
    keep_tokens: bool,
}

impl Restore {
    pub async fn run(self, context: &Context) -> Result<()> {
        let backup = Store::open_beside(&self.backup)?;
        copy(context, "Restored", &backup, &context.connection.data_folder()?, self.keep_tokens)?;
        let accounts: BTreeSet<_> =
            backup.tokens()?.iter().map(|it| format!("{} ({})", it.grant.name, it.grant.role)).collect();
        if !self.keep_tokens && !accounts.is_empty() {
            message(format_args!(
                "No earlier token works, since any may have been revoked after the backup. The server writes a new \
                 owner's token as it starts. Invite the others again under the same names: {}",
                Vec::from_iter(accounts).join(", ")
            ));
        }
        Ok(())
    }
}

fn copy(context: &Context, verb: &str, source: &Store, folder: &Path, keeps_tokens: bool) -> Result<()> {
    let progress = Progress::new("Copying");
    let unread =
        setdress_store::copy(source, folder, keeps_tokens, &|done, total| progress.set(done, total))?;
    drop(progress);
    let levels = Store::open_beside(folder)?.levels()?.len();
    let result = json!({ "folder": folder.to_string_lossy(), "levels": levels });
    context
        .output
        .print_line(&result, format!("{verb} {} to {}.", counted(levels, "level"), folder.display()))?;
    unread.iter().for_each(message);
    ensure!(unread.is_empty(), "the copy lacks {} that could not be read", counted(unread.len(), "blob"));
    Ok(())
}

/// Check every level's whole history and every blob in a data folder or a backup
#[derive(clap::Args)]
pub struct Check {
    /// The folder [default: --data]
    folder: Option<PathBuf>,
    #[command(flatten)]
    storage: StorageArgs,
}

#[derive(Serialize)]
struct LevelCheck {
    level: String,
    revision: Option<u64>,
    error: Option<String>,
}

impl Check {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = match self.folder {
            Some(folder) => Store::open_beside(&folder)?,
            None => Store::open_beside_with(&context.connection.data_folder()?, &self.storage.into())?,
        };
        let progress = Progress::new("Checking");
        store.check_database()?;
        let (levels, mut checks) = (store.levels()?, Vec::new());
        for level in &levels {
            progress.set(checks.len(), levels.len());
            let checked = setdress_room::check(&store, level).map_err(|problem| problem.error);
            let (revision, error) = (checked.clone().ok(), checked.err());
            checks.push(LevelCheck { level: level.name.clone(), revision, error });
        }
        drop(progress);
        let plugins = store.plugins()?;
        let lost = plugins.iter().find_map(|it| Some((&it.manifest.name, store.blob(&it.package).err()?)));
        let row = |it: &LevelCheck| {
            let whole = || format!("whole, up to revision {}", it.revision.unwrap_or(0));
            [it.level.clone(), it.error.clone().unwrap_or_else(whole)]
        };
        context.output.print_table(&checks, row, "No levels.")?;
        match checks.iter().filter(|check| check.error.is_some()).count() {
            0 => lost.map_or(Ok(()), |(name, error)| bail!("install the plugin {name} again: {error}")),
            damaged => bail!("damage was found in {}", counted(damaged, "level")),
        }
    }
}
