//! Running a worker on its own.

use std::path::PathBuf;

use anyhow::Result;
use setdress_cook::Cache;
use setdress_sdk::api::Right;

use super::{Context, init_logs, stop_signal};
use crate::files;

/// Run a worker, which cooks and draws for a server
///
/// Its token needs the role `worker` or `owner`. A server may have any number of workers.
#[derive(clap::Args)]
pub struct Worker {
    /// Where to keep slow results between runs [default: setdress/cook, in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl Worker {
    pub async fn run(self, context: &Context) -> Result<()> {
        init_logs(context.output.json, "info");
        let (client, stop) = (context.connection.client()?, stop_signal()?);
        // A worker may well start before its server does, but a wrong token is worth saying at once.
        match client.me().await {
            Err(error) if error.is_transient() => {}
            grant => grant?.role.require(Right::Work)?,
        }
        tracing::info!("working for {}", client.url());
        let folder = self.cache.or_else(files::cook_cache);
        let cache = folder.map(|folder| Cache::new(folder, Cache::DEFAULT_MAX_BYTES));
        tokio::select! {
            ended = setdress_worker::run(client, cache) => Ok(ended?),
            () = stop => Ok(()),
        }
    }
}
