//! Clearing away abandoned uploads and old cooked results, now and then.

use std::{sync::Arc, time::Duration};

use setdress_protocol::api::{Problem, Time};
use setdress_store::{Collected, blocking};

use crate::App;

/// Not at the start, when everyone is coming back.
const FIRST_AFTER: Duration = Duration::from_secs(10 * 60);
const EVERY: Duration = Duration::from_secs(6 * 60 * 60);

pub(crate) async fn run(app: Arc<App>) {
    let mut pause = FIRST_AFTER;
    while app.stopping.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
        pause = EVERY;
        match collect(&app).await {
            Ok(Collected { blobs: 0, cooked: 0 }) => {}
            Ok(Collected { blobs, cooked }) => tracing::info!(blobs, cooked, "removed what nothing needs"),
            Err(problem) => tracing::warn!(%problem, "what nothing needs could not be removed"),
        }
    }
}

async fn collect(app: &App) -> Result<Collected, Problem> {
    if let Some(cluster) = &app.cluster
        && !cluster.collects().await?
    {
        return Ok(Collected::default());
    }
    let store = app.store.clone();
    blocking(move || Ok(store.collect(Time::now())?)).await
}
