//! Installing, running and confining plugins.
//!
//! A plugin is any program. It runs on the server that holds the level, and talks to that server over HTTP with
//! a token that lasts for one run and reads one level. What it edits is a private [`Draft`]. Only if the
//! program ends well does the draft land, as one edit of whoever ran it.
//!
//! Between the server and each program stands a [supervisor](supervise), which confines the program and ends
//! all that it started. This crate knows nothing of HTTP: it reaches the level and the tokens through [`Host`].

mod actions;
mod checks;
mod components;
mod confinement;
mod draft;
mod installing;
mod program;
mod supervisor;

use std::{ffi::OsString, sync::Arc};

use parking_lot::Mutex;
use setdress_protocol::api::{Plugin, Problem, problem};
use setdress_room::{Caller, Room};
use setdress_store::Store;
use slab::Slab;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

pub use actions::run_action;
pub use checks::{run_checks, run_checks_on};
pub use components::{declare_types, edit_declaring_types};
pub use confinement::{Confinement, confinement_gaps};
pub use draft::Draft;
pub use supervisor::{limit_memory, supervise};

/// How many runs may be under way or waiting for their turn.
const MAX_RUNS: usize = 256;

/// What the server provides for one caller's use of plugins on one level.
pub trait Host: Sync {
    fn plugins(&self) -> &Plugins;
    fn level(&self) -> &str;
    fn caller(&self) -> Caller;
    /// The caller's draft, if the caller is itself a plugin.
    fn draft(&self) -> Option<Arc<Draft>>;
    /// Runs `work` in the level's room. Its result comes once all that it did is on disk.
    fn in_room<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Room) -> Result<T, Problem> + Send + 'static,
    ) -> impl Future<Output = Result<T, Problem>> + Send;
    /// Where programs reach the server.
    fn url(&self) -> impl Future<Output = Result<String, Problem>> + Send;
    /// A token for one run, and what revokes it.
    fn add_token(&self, plugin: &str, draft: Arc<Draft>) -> (String, CancellationToken);
    fn remove_token(&self, token: &str);
    /// Waits until the server stops or the caller's own token ends.
    fn interrupted(&self) -> impl Future<Output = Problem> + Send;
}

/// A server's plugins, and their runs.
pub struct Plugins {
    store: Arc<Store>,
    /// The command that programs are started through. Without one, none runs.
    supervisor: Option<Vec<OsString>>,
    waiting: Semaphore,
    turns: Semaphore,
    /// Each run's plugin, and what revokes its token.
    running: Mutex<Slab<(Plugin, CancellationToken)>>,
}

impl Plugins {
    pub fn new(store: Arc<Store>, supervisor: Option<Vec<OsString>>) -> Self {
        let turns = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).max(4) * 2);
        Self { store, supervisor, waiting: Semaphore::new(MAX_RUNS), turns, running: Mutex::default() }
    }

    pub async fn installed(&self) -> Result<Vec<Plugin>, Problem> {
        self.store.run(|store| store.plugins()).await
    }

    pub async fn for_level(&self, level: &str) -> Result<Vec<Plugin>, Problem> {
        let mut plugins = self.installed().await?;
        plugins.retain(|plugin| plugin.covers(level));
        Ok(plugins)
    }

    async fn find(&self, level: &str, name: &str) -> Result<Plugin, Problem> {
        let found = self.for_level(level).await?.into_iter().find(|plugin| plugin.manifest.name == name);
        found.ok_or_else(|| problem!(NotFound, "{level} has no plugin {name:?}"))
    }

    fn supervisor(&self) -> Result<(&OsString, &[OsString]), Problem> {
        let command = self.supervisor.as_deref().and_then(<[_]>::split_first);
        command
            .ok_or_else(|| problem!(Failed, "this server runs no plugins: it was started with --no-plugins"))
    }

    /// Waits until one more program may run.
    async fn turn(&self) -> Result<[SemaphorePermit<'_>; 2], Problem> {
        let place = self
            .waiting
            .try_acquire()
            .map_err(|_| problem!(TooFast, "{MAX_RUNS} plugins are waiting to run; try again later"))?;
        Ok([place, self.turns.acquire().await.expect("the semaphore is never closed")])
    }
}
