//! The Setdress server: rooms, history, review, and the HTTP and websocket endpoints.
//!
//! [`room`] holds all the logic of an open level and does no networking, so the simulation can drive it.
//! `rooms` gives each room a task, and `http` connects sockets and requests to those.

mod cluster;
mod collection;
mod history;
mod http;
mod jobs;
mod listener;
mod metrics;
mod plugins;
pub mod room;
mod rooms;
mod tokens;

use std::{ffi::OsString, io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use setdress_protocol::api::{Code, Problem};
use setdress_store::{Store, Urls};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use history::View;
pub use http::openapi;

use listener::Listener;

/// How long connections get to hear that the server is stopping.
const FAREWELL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Config {
    pub data: PathBuf,
    /// What is not kept in `data`. Servers with one database form a cluster.
    pub urls: Urls,
    /// The host and port that the other servers of a cluster reach this one by, if not by its own.
    pub advertise: Option<String>,
    /// How long a server of a cluster keeps its levels after it was last heard.
    pub lease: Duration,
    /// A host and port. Port 0 picks a free one.
    pub listen: String,
    /// The PEM files of the certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// How long a level that nobody uses stays in memory.
    pub idle: Duration,
    /// How many websockets may be open.
    pub max_connections: usize,
    /// How many messages a websocket may send in a second.
    pub max_rate: u32,
    /// How long a connection may stay silent, or not read, when it is its turn.
    pub patience: Duration,
    /// The command that plugins are started through, before `--` and their own. Without one, none runs.
    pub supervisor: Option<Vec<OsString>>,
}

impl Config {
    pub fn new(data: impl Into<PathBuf>, listen: impl Into<String>) -> Self {
        Self {
            data: data.into(),
            urls: Urls::default(),
            advertise: None,
            lease: Duration::from_secs(4),
            listen: listen.into(),
            tls: None,
            idle: Duration::from_secs(60),
            max_connections: 10_000,
            max_rate: 100_000,
            patience: Duration::from_secs(40),
            supervisor: None,
        }
    }

    /// The websockets, and room beside them for plain requests.
    pub fn max_sockets(&self) -> usize {
        self.max_connections.saturating_add(self.max_connections.clamp(32, 1024))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] setdress_store::Error),
    #[error("{0} is in use by another program; choose another address with --listen")]
    AddressInUse(String),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: String, source: io::Error },
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}

/// What all requests share.
pub(crate) struct App {
    store: Arc<Store>,
    cluster: Option<Arc<cluster::Cluster>>,
    rooms: Arc<rooms::Rooms>,
    tokens: tokens::Tokens,
    jobs: jobs::Jobs,
    programs: plugins::Programs,
    metrics: Arc<metrics::Metrics>,
    connections: TaskTracker,
    /// A permit for each websocket that may yet be opened.
    websockets: Arc<Semaphore>,
    /// Joins make their messages in turns, on half of the cores, so that a crowd of them cannot hold up edits.
    join_turns: Semaphore,
    config: Config,
    stopping: CancellationToken,
}

/// A server that has its data folder and its port, and has yet to run.
pub struct Server {
    app: Arc<App>,
    listener: Listener,
    /// Whether this start wrote the owner's token.
    pub made_owner: bool,
}

impl Server {
    pub async fn bind(config: &Config) -> Result<Self, Error> {
        let store = Arc::new(Store::open_with(&config.data, &config.urls)?);
        let listener =
            Listener::bind(&config.listen, config.tls.as_ref().map(|(chain, key)| (&**chain, &**key)))
                .await?;
        let made_owner = store.ensure_owner()?;
        let metrics = Arc::<metrics::Metrics>::default();
        let tokens = tokens::Tokens::new(store.clone());
        let cluster = cluster::Cluster::join(&store, config, listener.address, || tokens.add_worker())?;
        let app = App {
            rooms: rooms::Rooms::new(store.clone(), cluster.clone(), metrics.clone(), config.idle),
            cluster,
            tokens,
            jobs: jobs::Jobs::default(),
            programs: plugins::Programs::new(config.supervisor.clone()),
            store,
            metrics,
            connections: TaskTracker::new(),
            join_turns: Semaphore::new(
                std::thread::available_parallelism().map_or(1, |it| it.get().div_ceil(2)),
            ),
            websockets: Semaphore::new(config.max_connections).into(),
            config: config.clone(),
            stopping: CancellationToken::new(),
        };
        Ok(Self { app: Arc::new(app), listener, made_owner })
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// A way in for a worker in this process: a URL in the clear on loopback, whatever the server's own
    /// address and certificate, and a token that is stored nowhere. Both end with the server.
    pub async fn worker_access(&self) -> Result<(String, String), Error> {
        let url = Listener::serve_locally(self.app.clone()).await?;
        let token = self.app.cluster.as_ref().map(|cluster| cluster.token.clone());
        Ok((url, token.unwrap_or_else(|| self.app.tokens.add_worker())))
    }

    /// Serves until `stop` ends. Then each room finishes its batch and tells its peers to come back.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let app = self.app;
        tokio::spawn(self.listener.serve(app.clone()));
        tokio::spawn(collection::run(app.clone()));
        let closed = CancellationToken::new();
        let member = app.cluster.clone().map(|it| tokio::spawn(it.stay(app.clone(), closed.clone())));
        stop.await;
        app.stopping.cancel();
        app.rooms.close().await;
        closed.cancel();
        if let Some(member) = member
            && tokio::time::timeout(FAREWELL, member).await.is_err()
        {
            tracing::warn!("the database did not hear that this server has left");
        }
        app.connections.close();
        if tokio::time::timeout(FAREWELL, app.connections.wait()).await.is_err() {
            tracing::info!("some connections were still open at the end");
        }
    }
}

/// Runs work that reads the disk or takes a while. A panic in it fails only its caller.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Code::Unavailable.because(format_args!("the server failed: {error}")))?
}
