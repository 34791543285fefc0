//! Running a worker, on its own or as the server's child.

use std::{path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context as _, Result};
use setdress_api::{Config, Server};
use setdress_sdk::api::Right;
use setdress_worker::MemoryLimit;

use super::{Context, init_logs, serve::shared_memory, stop_signal};
use crate::files;

const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Run a worker, which cooks and draws for a server
///
/// Its token needs the role `worker` or `owner`. A server may have any number of workers.
#[derive(clap::Args)]
pub struct Worker {
    /// Where to keep slow results between runs [default: setdress/cook, in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Neither use nor add to the results that the server keeps for all its workers
    #[arg(long)]
    private_cache: bool,
    /// How much memory it may use. A job that needs more fails, and the worker ends [default: no limit]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(64..1 << 30))]
    worker_memory: Option<u64>,
    /// Say nothing at the start, and end when standard input does
    #[arg(long, hide = true)]
    child: bool,
}

impl Worker {
    pub async fn run(self, context: &Context) -> Result<()> {
        init_logs(context.output.json, tracing::Level::INFO);
        let (client, stop) = (context.connection.client()?, stop_signal()?);
        // A worker may well start before its server does, but a wrong token is worth saying at once.
        match client.me().await {
            Err(error) if error.is_transient() => {}
            grant => grant?.role.require(Right::Work)?,
        }
        if self.child {
            // If the machine runs out of memory, Linux should end the worker and not its server. Others have no such file.
            drop(std::fs::write("/proc/self/oom_score_adj", "1000"));
        } else {
            tracing::info!("working for {}", client.url());
        }
        let orphaned = async { tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await };
        let cache = files::cook_cache(self.cache);
        let shared = setdress_worker::ServerCache::new(client.clone(), tokio::runtime::Handle::current());
        let cache = cache.map(|cache| if self.private_cache { cache } else { cache.sharing(shared) });
        let fixed = self.worker_memory.map(|it| MemoryLimit::Fixed(it << 20));
        let memory = fixed.or_else(|| self.child.then(|| MemoryLimit::BesideParent(shared_memory())));
        tokio::select! {
            ended = setdress_worker::run(client, cache, memory) => {
                // The job's threads still run, in a graphics driver that an orderly exit would free under them.
                #[cfg(unix)]
                if let Err(error @ setdress_worker::Error::Memory(_)) = &ended {
                    tracing::error!("{error}");
                    // SAFETY: it takes no pointer, and does not return.
                    unsafe { libc::_exit(1) }
                }
                Ok(ended?)
            }
            () = stop => Ok(()),
            _ = orphaned, if self.child => Ok(()),
        }
    }
}

/// Starts the server's own worker, which caches what it cooks in the data folder.
///
/// It is a process apart, so that a crash in a graphics driver or an image decoder never takes the
/// server with it. It is started again whenever it ends, and it ends when the server does, however
/// that comes about, since its standard input then closes. `memory` is in MiB.
pub async fn start_worker(
    server: &Server,
    config: &Config,
    memory: Option<u64>,
    context: &Context,
) -> Result<()> {
    let (url, token) = server.worker_access().await?;
    let mut command =
        tokio::process::Command::new(std::env::current_exe().context("cannot find this program")?);
    command.args(["worker", "--child", "--cache"]).arg(config.data.join(setdress_store::COOK_CACHE));
    command.args(memory.map(|it| format!("--worker-memory={it}")));
    // On one machine, sharing would only keep each result twice on the same disk.
    command.args(config.urls.database.is_none().then_some("--private-cache"));
    command
        .args(context.output.json.then_some("--json"))
        .env("SETDRESS_URL", url)
        .env("SETDRESS_TOKEN", token);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).kill_on_drop(true);
    tokio::spawn(async move {
        loop {
            let life = async {
                let mut child = command.spawn()?;
                // Waiting would close it.
                let _input = child.stdin.take();
                child.wait().await
            };
            let end = life.await.map_or_else(|error| error.to_string(), |status| status.to_string());
            // Ctrl+C reaches both processes, and the server is gone before this pause is over.
            tokio::time::sleep(RESTART_PAUSE).await;
            tracing::warn!("the worker ended ({end}); starting another");
        }
    });
    Ok(())
}
