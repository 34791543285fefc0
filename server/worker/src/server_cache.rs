//! The cook cache that all workers share, through their server.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use setdress_cook::SharedCache;
use setdress_model::Id;
use setdress_sdk::Client;
use setdress_sdk::api::Code;
use tokio::runtime::Handle;

/// After a failure the worker cooks on its own for this long, so that not every step waits to fail.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub struct ServerCache {
    client: Client,
    runtime: Handle,
    failed: Mutex<Option<Instant>>,
}

impl ServerCache {
    /// It waits on `runtime`, so it must be used from threads that are not running tasks.
    pub fn new(client: Client, runtime: Handle) -> Self {
        Self { client, runtime, failed: Mutex::default() }
    }

    fn attempt<T>(&self, request: impl Future<Output = setdress_sdk::Result<T>>) -> Option<T> {
        let failed = || self.failed.lock().unwrap_or_else(PoisonError::into_inner);
        if failed().is_some_and(|failed| failed.elapsed() < PAUSE_AFTER_FAILURE) {
            return None;
        }
        match self.runtime.block_on(request) {
            Ok(value) => return Some(value),
            Err(error) if error.code() == Some(Code::NotFound) => {}
            Err(error) => {
                tracing::info!("cooking without the other workers' results: {error}");
                *failed() = Some(Instant::now());
            }
        }
        None
    }
}

impl std::fmt::Debug for ServerCache {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.client.url())
    }
}

impl SharedCache for ServerCache {
    fn fetch(&self, key: setdress_pack::Id) -> Option<Vec<u8>> {
        self.attempt(self.client.cooked(Id::from_bytes(key.0))).map(Vec::from)
    }

    fn offer(&self, key: setdress_pack::Id, bytes: Vec<u8>) {
        self.attempt(self.client.offer_cooked(Id::from_bytes(key.0), bytes));
    }
}
