//! Moving a data folder to PostgreSQL and S3, and back.

use anyhow::{Context as _, Result, ensure};
use setdress_model::shown_path;
use setdress_store::{Store, Urls};

use super::Context;
use crate::output::{Progress, counted};

/// What is kept somewhere else than in the data folder.
#[derive(clap::Args)]
pub struct StorageArgs {
    /// PostgreSQL in the place of SQLite, for servers to share: postgres://USER:PASSWORD@HOST/NAME
    #[arg(long, value_name = "URL", env = "SETDRESS_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// Where blobs are kept: s3://BUCKET/PREFIX or file:///FOLDER [default: the data folder]
    #[arg(long, value_name = "URL", env = "SETDRESS_BLOBS", hide_env_values = true)]
    blobs: Option<String>,
}

impl From<StorageArgs> for Urls {
    fn from(StorageArgs { database, blobs }: StorageArgs) -> Self {
        Self { database, blobs }
    }
}

/// Move the data folder's levels, history, blobs and tokens to PostgreSQL and S3, or back
///
/// Stop the servers first. All that is copied is read back and checked, and the original stays as it is.
#[derive(clap::Args)]
pub struct Migrate {
    #[command(flatten)]
    storage: StorageArgs,
    /// From the database to a new data folder, given by --data
    #[arg(long)]
    back: bool,
}

impl Migrate {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (folder, urls) = (context.connection.data_folder()?, Urls::from(self.storage));
        ensure!(urls.database.is_some() && urls.blobs.is_some(), "give both --database and --blobs");
        let (source, target) = if self.back {
            (Store::open_beside_with(&folder, &urls)?, Store::open(&folder)?)
        } else {
            // The first makes sure that there is a folder, and the second that no server has it.
            let source = Store::open_beside(&folder).and_then(|_| Store::open(&folder))?;
            (source, Store::open_with(&folder, &urls)?)
        };
        let progress = Progress::new("Copying");
        let moved = setdress_store::migrate(&source, &target, &|done, total| progress.set(done, total))?;
        drop(progress);
        let progress = Progress::new("Checking");
        for (done, level) in target.levels()?.iter().enumerate() {
            progress.set(done, moved.levels);
            setdress_room::check(&target, level)
                .with_context(|| format!("all was copied as it is, but {} is damaged", level.name))?;
        }
        drop(progress);
        let place = if self.back { shown_path(&folder) } else { "the database".to_owned() };
        context.output.print(&moved, |moved| {
            let (levels, blobs) = (counted(moved.levels, "level"), counted(moved.blobs, "blob"));
            [format!("Moved {levels} and {blobs} to {place}. Start no server on the original again.")]
        })
    }
}
