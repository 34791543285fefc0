//! Running the server.

use std::{ffi::OsString, io::IsTerminal, net::Ipv4Addr, path::PathBuf, time::Duration};

use anyhow::{Context as _, Result};
use setdress_api::{Config, Server, StaticFile};
use setdress_store::{OWNER_TOKEN_FILE, SCRATCH};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::{Context, migrate::StorageArgs, start_worker};
use crate::{
    connection::{DEFAULT_ADDRESS, URL_FILE},
    files,
};

/// Run the server, with a worker inside it
#[derive(clap::Args)]
pub struct Serve {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    listen: String,
    #[command(flatten)]
    storage: StorageArgs,
    /// The host and port by which the other servers of the database reach this one [default: its own]
    #[arg(long, value_name = "ADDR", requires = "database", value_parser = host_and_port)]
    advertise: Option<String>,
    /// How long this server keeps its levels after the database last heard from it
    #[arg(long, value_name = "SECONDS", default_value = "4", value_parser = clap::value_parser!(u64).range(1..=600))]
    lease: u64,
    /// Leave previews and cooking to `setdress worker`
    #[arg(long)]
    no_worker: bool,
    /// Neither install nor run plugins
    #[arg(long)]
    no_plugins: bool,
    /// Let any owner's token install plugins, and so run programs on this machine
    #[arg(long, conflicts_with = "no_plugins")]
    remote_plugin_installs: bool,
    /// How much memory one request may take [default: half of what this process can have]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(64..1 << 30))]
    request_memory: Option<u64>,
    /// How much memory the open levels may take together [default: three eighths of what this process can have]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u64).range(1..1 << 30))]
    level_memory: Option<u64>,
    /// How much memory the server's own worker may use [default: what the server leaves of this machine's]
    #[arg(long, value_name = "MIB", conflicts_with = "no_worker", value_parser = clap::value_parser!(u64).range(64..1 << 30))]
    worker_memory: Option<u64>,
    /// The certificate chain, in PEM, to serve https and wss with
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long a level that nobody uses stays in memory
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    unload_after: Duration,
    /// How many websockets may be open at once
    #[arg(long, value_name = "COUNT", default_value_t = 10_000)]
    max_connections: u32,
    /// How many messages a websocket may send in a second
    #[arg(long, value_name = "COUNT", default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..))]
    max_rate: u32,
    /// How long a connection may stay silent, or not read, before it is closed
    #[arg(long, value_name = "SECONDS", default_value = "40", value_parser = seconds)]
    timeout: Duration,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let valid = |(host, port): (&str, &str)| url::Host::parse(host).is_ok() && port.parse::<u16>().is_ok();
    text.rsplit_once(':').is_some_and(valid).then(|| text.to_owned()).ok_or("give HOST:PORT")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e8).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds, from 0.001 to 100000000")
}

/// Logs go to standard error, at the level that `SETDRESS_LOG` gives for Setdress's own code.
///
/// Libraries are left out whatever it says: some log whole requests, tokens and all.
pub fn init_logs(json: bool, default: Level) {
    let level = std::env::var("SETDRESS_LOG").ok().and_then(|level| level.parse().ok());
    let filter = Targets::new().with_target("setdress", level.unwrap_or(default));
    let logs = tracing_subscriber::fmt()
        .with_max_level(Level::TRACE)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    if json {
        logs.json().finish().with(filter).init()
    } else {
        logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).finish().with(filter).init()
    }
}

/// Starts to listen for Ctrl+C and SIGTERM, and gives what waits for one.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut first, mut second) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut first, mut second) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = first.recv() => {}
            _ = second.recv() => {}
        }
    })
}

fn this_program() -> Result<OsString> {
    // That name holds even after an upgrade has replaced the file.
    Ok(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()?.into() })
}

/// The command that a server reads uploaded files with.
pub fn file_reader() -> Result<Vec<OsString>> {
    Ok(vec![this_program()?, "read-upload".into()])
}

/// The memory that all processes here share: the machine's, or their container's.
pub(super) fn shared_memory() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let mut limits = vec![system.total_memory()];
    limits.extend(system.cgroup_limits().map(|limits| limits.total_memory));
    limits.into_iter().filter(|limit| *limit > 0).min().unwrap_or(2 << 30)
}

/// The least of that, and of any limit on this process.
fn available_memory() -> u64 {
    #[cfg(unix)]
    let own = [rlimit::Resource::DATA, rlimit::Resource::AS].into_iter().flat_map(|limit| limit.get_soft());
    #[cfg(not(unix))]
    let own = std::iter::empty::<u64>();
    own.filter(|limit| *limit > 0).fold(shared_memory(), u64::min)
}

/// The command that a server with this configuration starts its plugins through.
pub fn supervisor(config: &Config) -> Result<Vec<OsString>> {
    let own =
        [dirs::config_dir(), dirs::data_local_dir()].into_iter().flatten().map(|it| it.join("setdress"));
    let blobs = config.urls.blobs.as_deref().and_then(|url| url::Url::parse(url).ok()?.to_file_path().ok());
    let key = config.tls.as_ref().map(|(_, key)| key.clone());
    let mut command = vec![this_program()?, "plugin".into(), "supervise".into()];
    for path in own.chain(files::cook_cache_folder()).chain(blobs).chain(key).chain([config.data.clone()]) {
        command.extend(["--hide".into(), std::path::absolute(path)?.into()]);
    }
    Ok(command)
}

/// The browser client, and the Blender extension that goes with this server.
pub fn client_files() -> Vec<StaticFile> {
    let page = setdress_web::FILES.iter();
    let page =
        page.map(|&setdress_web::File { path, media_type, bytes }| StaticFile { path, media_type, bytes });
    let extension = StaticFile {
        path: "/setdress-blender.zip",
        media_type: "application/zip",
        bytes: setdress_blender::ZIP,
    };
    page.chain([extension]).collect()
}

/// The allocator is set for commands that end soon. Left so, a server keeps what loading a level freed.
async fn keep_memory_small() {
    // A huge page cannot go back to the system while any of it is in use.
    // SAFETY: it takes no pointer.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize);
    }
    loop {
        tokio::time::sleep(Duration::from_secs(2)).await;
        drop(tokio::task::spawn_blocking(|| mimalloc::collect(true)).await);
    }
}

impl Serve {
    pub async fn run(self, context: &Context) -> Result<()> {
        init_logs(context.output.json, Level::INFO);
        let stop = stop_signal()?;
        // Past a limit on the size of files, a write then fails as on a full disk, and the process lives.
        #[cfg(unix)]
        let _survived =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(libc::SIGXFSZ))?;
        let mut config = Config {
            urls: self.storage.into(),
            advertise: self.advertise,
            lease: Duration::from_secs(self.lease),
            tls: self.tls_cert.zip(self.tls_key),
            idle: self.unload_after,
            max_connections: self.max_connections as usize,
            max_rate: self.max_rate,
            timeout: self.timeout,
            files: client_files(),
            remote_installs: self.remote_plugin_installs,
            file_reader: file_reader()?,
            request_memory: self.request_memory.map_or_else(|| available_memory() / 2, |it| it << 20),
            level_memory: self.level_memory.map_or_else(|| available_memory() / 8 * 3, |it| it << 20),
            ..Config::new(context.connection.data_folder()?, self.listen)
        };
        config.supervisor = (!self.no_plugins).then(|| supervisor(&config)).transpose()?;
        let files =
            rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit of open files")?;
        // Sockets must leave the store the files that it needs.
        if files / 4 * 3 < config.max_sockets() as u64 {
            config.max_connections = config.max_connections.min(files as usize / 3);
            tracing::warn!(
                "the limit of {files} open files allows only {} websockets",
                config.max_connections
            );
        }
        tokio::spawn(keep_memory_small());
        let server = Server::bind(&config).await?;
        // The system's temporary folder may be in memory.
        drop(tempfile::env::override_temp_dir(&std::path::absolute(config.data.join(SCRATCH))?));
        if let Some(gaps) = setdress_plugins::confinement_gaps().filter(|_| !self.no_plugins) {
            tracing::warn!("{gaps}");
        }
        let mut address = server.address();
        if config.tls.is_none() && !address.ip().is_loopback() {
            tracing::warn!(
                "tokens and levels cross the network in the clear; give --tls-cert and --tls-key, or use a TLS proxy"
            );
        }
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let url = format!("{}://{address}", if config.tls.is_some() { "https" } else { "http" });
        // With a full disk the levels can still be read.
        if let Err(error) = files::write(&config.data.join(URL_FILE), format!("{url}\n").as_bytes()) {
            tracing::warn!("{error:#}");
        }
        if server.made_owner {
            tracing::info!("the owner's token is in {}", config.data.join(OWNER_TOKEN_FILE).display());
        }
        if !self.no_worker {
            start_worker(&server, &config, self.worker_memory, context).await?;
        }
        tracing::info!(data = %config.data.display(), "listening on {url}");
        server.run(stop).await;
        tracing::info!("stopped");
        Ok(())
    }
}
