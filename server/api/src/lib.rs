//! The Setdress server: what stands between the network and the rooms.
//!
//! `listener` accepts sockets, and `http` turns requests and websockets into calls on a room. `rooms` gives each
//! open level a task, which gathers messages, has the room work through them, commits, and sends the results.
//! A handler checks the token, calls `setdress_room` or `setdress_plugins`, and encodes the answer.
//!
//! `memory` has requests take turns, and refuses one that would take too much.
//!
//! `activity` announces comments and the like, to open pages, to inboxes and, through `webhooks`, to other programs.
//!
//! `libraries` opens the levels that a level links, and `following` takes their updates for those that follow them.
//!
//! `jobs` is the queue that workers take previews and cooks from. With several servers on one database,
//! `cluster` passes each request on to the one that holds its level.

mod activity;
mod cluster;
mod collection;
mod following;
mod http;
mod import;
mod jobs;
mod levels;
mod libraries;
mod listener;
mod memory;
mod metrics;
mod rooms;
mod tokens;
mod webhooks;

use std::{
    ffi::OsString,
    io,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use setdress_plugins::Plugins;
use setdress_protocol::api::{Problem, problem};
use setdress_room::MemoryBudget;
use setdress_store::{LevelRecord, Store, Urls};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use http::{StaticFile, openapi};

use listener::Listener;

/// How long connections get to hear that the server is stopping.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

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
    pub timeout: Duration,
    /// The command that plugins are started through, before `--` and their own. Without one, none runs.
    pub supervisor: Option<Vec<OsString>>,
    /// Whether an owner's token is enough to install a plugin.
    pub remote_installs: bool,
    /// The command that turns a file on its standard input into a packed upload, given `--name`.
    pub file_reader: Vec<OsString>,
    /// How many bytes of memory one request may take.
    pub request_memory: u64,
    /// How many the open levels may take together. One that is alone may take a request's as well.
    pub level_memory: u64,
    /// What is served to anyone, such as the browser client.
    pub files: Vec<StaticFile>,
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
            timeout: Duration::from_secs(40),
            supervisor: None,
            remote_installs: false,
            file_reader: Vec::new(),
            request_memory: 1 << 30,
            level_memory: 768 << 20,
            files: Vec::new(),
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
    listeners: activity::Listeners,
    webhooks: webhooks::Webhooks,
    memory: memory::Memory,
    plugins: Plugins,
    /// What shows that a caller has access to this machine.
    install_key: String,
    /// Where plugins reach this server: on loopback, whatever its own address and certificate.
    local_url: OnceCell<String>,
    metrics: Arc<metrics::Metrics>,
    connections: TaskTracker,
    /// A permit for each websocket that may yet be opened.
    websockets: Arc<Semaphore>,
    /// Joins make their messages in turns, on half of the cores, so that a crowd of them cannot hold up edits.
    join_permits: Semaphore,
    /// The entry of the audit log that this server has caught up with.
    latest_change: AtomicU64,
    config: Config,
    stopping: CancellationToken,
}

impl App {
    async fn levels(&self) -> Result<Vec<LevelRecord>, Problem> {
        self.store.run(|store| store.levels()).await
    }

    /// Leave for one more websocket to be open.
    fn websocket_permit(&self) -> Result<OwnedSemaphorePermit, Problem> {
        self.websockets.clone().try_acquire_owned().map_err(|_| {
            let limit = self.config.max_connections;
            problem!(TooFast, "the server is at its limit of {limit} connections")
        })
    }
}

/// A server that has its data folder and its port, and has yet to run.
pub struct Server {
    app: Arc<App>,
    listener: Listener,
    /// Whether this start wrote the owner's token.
    pub made_owner: bool,
    last_announcement: u64,
}

impl Server {
    pub async fn bind(config: &Config) -> Result<Self, Error> {
        let store = Arc::new(Store::open_with(&config.data, &config.urls)?);
        // With a full disk the levels must still be served.
        if let Err(error) = store.finish_purges() {
            tracing::warn!(%error, "an interrupted purge could not be finished; run it again");
        }
        let mut listener =
            Listener::bind(&config.listen, config.tls.as_ref().map(|(chain, key)| (&**chain, &**key)))
                .await?;
        let (made_owner, last_announcement) = (store.ensure_owner()?, store.last_announcement()?);
        let metrics = Arc::<metrics::Metrics>::default();
        let tokens = tokens::Tokens::new(store.clone());
        let cluster = cluster::Cluster::join(&store, config, &mut listener, || tokens.add_worker())?;
        let budget = MemoryBudget::new(config.level_memory, config.level_memory + config.request_memory);
        let app = App {
            memory: memory::Memory::new(config.request_memory, budget.clone()),
            rooms: rooms::Rooms::new(store.clone(), cluster.clone(), metrics.clone(), config.idle, budget),
            cluster,
            tokens,
            jobs: jobs::Jobs::default(),
            listeners: activity::Listeners::default(),
            webhooks: webhooks::Webhooks::default(),
            plugins: Plugins::new(store.clone(), config.supervisor.clone()),
            install_key: store.install_key()?,
            local_url: OnceCell::new(),
            latest_change: store.latest_change()?.into(),
            store,
            metrics,
            connections: TaskTracker::new(),
            join_permits: Semaphore::new(
                std::thread::available_parallelism().map_or(1, |it| it.get().div_ceil(2)),
            ),
            websockets: Semaphore::new(config.max_connections).into(),
            config: config.clone(),
            stopping: CancellationToken::new(),
        };
        Ok(Self { app: Arc::new(app), listener, made_owner, last_announcement })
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
        tokio::spawn(app.rooms.clone().keep_within_budget());
        tokio::spawn(collection::run(app.clone()));
        tokio::spawn(activity::follow(app.clone(), self.last_announcement));
        tokio::spawn(webhooks::deliver(app.clone()));
        tokio::spawn(webhooks::batch_edits(app.clone()));
        tokio::spawn(following::run(app.clone()));
        let closed = CancellationToken::new();
        let member = app.cluster.clone().map(|it| tokio::spawn(it.keep_lease(app.clone(), closed.clone())));
        stop.await;
        app.stopping.cancel();
        app.rooms.close().await;
        let (standing, store) = (app.rooms.standing.clone(), app.store.clone());
        app.connections.spawn_blocking(move || standing.save(&store));
        closed.cancel();
        if let Some(member) = member
            && tokio::time::timeout(SHUTDOWN_GRACE, member).await.is_err()
        {
            tracing::warn!("the database did not hear that this server has left");
        }
        app.connections.close();
        if tokio::time::timeout(SHUTDOWN_GRACE, app.connections.wait()).await.is_err() {
            tracing::info!("some connections were still open at the end");
        }
    }
}
