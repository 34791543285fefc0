//! Between blocking and asynchronous code. The store blocks, and its clients of PostgreSQL and S3 do not.

use std::sync::{Arc, LazyLock};

use setdress_protocol::api::{Problem, problem};
use tokio::runtime::{Builder, Runtime};

use crate::Store;

/// Its threads only move bytes. They are apart from the caller's, so that a busy server still renews its
/// lease, and they never start for SQLite and a folder.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(2).thread_name("store").enable_all().build();
    runtime.expect("the system has threads to spare")
});

/// Waits for a future, on any thread.
pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    let _entered = RUNTIME.enter();
    // If the caller is a task, it cannot yield from here.
    pollster::block_on(tokio::task::unconstrained(future))
}

/// Chooses the provider of TLS, unless the program has.
pub(crate) fn choose_cryptography() {
    drop(crate::tls::provider().install_default());
}

/// Runs work that reads the disk or takes a while, away from the caller's task. A panic fails only the caller.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| problem!(Unavailable, "the server failed: {error}"))?
}

impl Store {
    /// Runs `work` on the store as [`blocking`] does.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> crate::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let store = self.clone();
        blocking(move || Ok(work(&store)?)).await
    }
}
