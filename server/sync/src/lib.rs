//! The Setdress server: rooms, history, review, and the HTTP and websocket endpoints.
//!
//! [`room`] holds all the logic of an open level and does no networking, so the simulation can drive it.
//! `rooms` gives each room a task, and `http` connects sockets and requests to those.

mod history;
mod http;
mod jobs;
mod listener;
mod metrics;
pub mod room;
mod rooms;
mod tokens;

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::serve::Listener as _;
use setdress_protocol::api::{Code, Grant, Problem, Role};
use setdress_store::Store;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use http::openapi;

use listener::Listener;

/// How long connections get to hear that the server is stopping.
const FAREWELL: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct Config {
    pub data: PathBuf,
    /// A host and port. Port 0 picks a free one.
    pub listen: String,
    /// The PEM files of the certificate chain and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// How long a level that nobody uses stays in memory.
    pub idle: Duration,
    /// How many websockets may be open.
    pub max_connections: usize,
}

impl Config {
    pub fn new(data: impl Into<PathBuf>, listen: impl Into<String>) -> Self {
        Self {
            data: data.into(),
            listen: listen.into(),
            tls: None,
            idle: Duration::from_secs(60),
            max_connections: 10_000,
        }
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
    rooms: Arc<rooms::Rooms>,
    tokens: tokens::Tokens,
    jobs: jobs::Jobs,
    metrics: Arc<metrics::Metrics>,
    connections: TaskTracker,
    max_connections: usize,
    stopping: CancellationToken,
}

/// A server that has its data folder and its port, and has yet to run.
pub struct Server {
    app: Arc<App>,
    listener: Listener,
    address: SocketAddr,
    /// Whether this start wrote the owner's token.
    pub made_owner: bool,
}

impl Server {
    pub async fn bind(config: &Config) -> Result<Self, Error> {
        let store = Arc::new(Store::open(&config.data)?);
        let listener =
            Listener::bind(&config.listen, config.tls.as_ref().map(|(chain, key)| (&**chain, &**key)))
                .await?;
        let address = listener
            .local_addr()
            .map_err(|source| Error::Listen { address: config.listen.clone(), source })?;
        let made_owner = store.ensure_owner()?;
        let metrics = Arc::<metrics::Metrics>::default();
        let app = App {
            rooms: rooms::Rooms::new(store.clone(), metrics.clone(), config.idle),
            tokens: tokens::Tokens::new(store.clone()),
            jobs: jobs::Jobs::default(),
            store,
            metrics,
            connections: TaskTracker::new(),
            max_connections: config.max_connections,
            stopping: CancellationToken::new(),
        };
        Ok(Self { app: Arc::new(app), listener, address, made_owner })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A way in for a worker in this process: a URL in the clear on loopback, whatever the server's own
    /// address and certificate, and a token that is stored nowhere. Both end with the server.
    pub async fn worker_access(&self) -> Result<(String, String), Error> {
        let listener = Listener::bind("127.0.0.1:0", None).await?;
        let address = listener
            .local_addr()
            .map_err(|source| Error::Listen { address: "loopback".to_owned(), source })?;
        tokio::spawn(serve(listener, self.app.clone()));
        Ok((format!("http://{address}"), self.app.tokens.add_transient(Grant::new("worker", Role::Worker))))
    }

    /// Serves until `stop` ends. Then each room finishes its batch and tells its peers to come back.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let app = self.app;
        let serving = tokio::spawn(serve(self.listener, app.clone()));
        stop.await;
        app.stopping.cancel();
        app.rooms.close().await;
        app.connections.close();
        let farewell = async { tokio::join!(app.connections.wait(), serving) };
        if tokio::time::timeout(FAREWELL, farewell).await.is_err() {
            tracing::info!("some connections were still open at the end");
        }
    }
}

async fn serve(listener: Listener, app: Arc<App>) {
    let stopping = app.stopping.clone().cancelled_owned();
    if let Err(error) = axum::serve(listener, http::router(app)).with_graceful_shutdown(stopping).await {
        tracing::error!(%error, "the listener failed");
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
