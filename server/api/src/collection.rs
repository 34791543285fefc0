//! Clearing away abandoned uploads and old cooked results, now and then, and checking blobs of earlier releases.

use std::{sync::Arc, time::Duration};

use setdress_blob::Form;
use setdress_protocol::api::{Problem, Time};
use setdress_store::{Collected, Error, blocking};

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
    let collected = app.store.run(move |store| store.collect(Time::now())).await?;
    note_forms(app).await.map(|()| collected)
}

/// Notes what each blob of an earlier release holds, so that a broken one cannot be given to a new asset.
async fn note_forms(app: &App) -> Result<(), Problem> {
    for hash in app.store.run(|store| store.blobs_without_form()).await? {
        let blob = match app.store.run(move |store| Ok(store.open_blob(&hash))).await? {
            Err(error) if error.is_fault_of_blob() => continue,
            blob => blob?,
        };
        let (store, measured, reading) =
            (app.store.clone(), blob.clone(), app.memory.reserve(2 * blob.size()).await);
        let cost = blocking(move || Ok(Form::cost(&measured).map_err(Error::from)?)).await?;
        drop(reading);
        if app.memory.check("", cost).is_ok() {
            let _decoding = app.memory.reserve(cost).await;
            blocking(move || Ok(store.note_form(&hash, &Form::of(&blob).map_err(Error::from)?)?)).await?;
        }
    }
    Ok(())
}
