//! Posting events to webhooks. Every server takes from the one queue in the store, so each delivery is one
//! server's at a time and outlives them all. Edits are read from the journal, away from their rooms.

mod posting;

use std::{sync::Arc, time::Duration};

use dashmap::DashSet;
use foldhash::HashMap;
use setdress_model::Id;
use setdress_protocol::api::{Delivery, DeliveryState, Problem, Time};
use setdress_store::{Store, blocking};
use tokio::{sync::Notify, time::Instant};

pub(crate) use posting::{Receiver, check_url, new_secret};

use crate::App;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A run of edits is one event. It ends with a pause of `EDITS_REST`, or after `LONGEST_BATCH`.
const EDITS_REST: Duration = Duration::from_secs(2);
const LONGEST_BATCH: Duration = Duration::from_secs(30);
/// A delivery whose server has said nothing of it for this long is free again.
const TAKEN_FOR: Duration = Duration::from_secs(2 * posting::TIMEOUT.as_secs());
/// The pauses between attempts, which come to about a day.
const RETRY_SECONDS: [u64; 11] = [1, 4, 10, 30, 120, 600, 1800, 3600, 4 * 3600, 8 * 3600, 12 * 3600];

#[derive(Default)]
pub(crate) struct Webhooks {
    pub queued: Notify,
    /// This server posts one event at a time to each.
    busy: DashSet<u64>,
}

fn after(pause: Duration) -> Time {
    Time(Time::now().0 + pause.as_millis() as u64)
}

/// Notes how an attempt ended, and when to try again if there are `retries` left.
pub(crate) fn conclude(delivery: &mut Delivery, outcome: Result<String, String>, retries: &[u64]) {
    let pause = retries.get(delivery.attempts as usize).filter(|_| outcome.is_err());
    delivery.attempts += 1;
    delivery.next_attempt = pause.map(|seconds| after(Duration::from_secs(*seconds)));
    delivery.state = match (&outcome, pause) {
        (Ok(_), _) => DeliveryState::Delivered,
        (Err(_), Some(_)) => DeliveryState::Waiting,
        (Err(_), None) => DeliveryState::Failed,
    };
    delivery.outcome = Some(outcome.unwrap_or_else(|cause| cause));
}

/// Delivers what is due, until the server stops.
pub(crate) async fn deliver(app: Arc<App>) {
    let wait = || tokio::time::timeout(LOOK_EVERY, app.webhooks.queued.notified());
    while app.stopping.run_until_cancelled(wait()).await.is_some() {
        let due = app.store.run(move |store| store.due_webhooks(Time::now())).await;
        for id in due.into_iter().flatten().filter(|id| app.webhooks.busy.insert(*id)) {
            let app = app.clone();
            // A server that stops gives the attempt in hand a moment to end.
            app.connections.clone().spawn(async move {
                if let Err(problem) = deliver_to(&app, id).await {
                    tracing::warn!(webhook = id, %problem, "a webhook's queue could not be worked through");
                }
                app.webhooks.busy.remove(&id);
            });
        }
    }
}

async fn deliver_to(app: &App, id: u64) -> Result<(), Problem> {
    let store = app.store.clone();
    let receiver = blocking(move || Receiver::of(&store, id)).await?;
    while !app.stopping.is_cancelled() {
        let taken =
            app.store.run(move |store| store.take_delivery(id, Time::now(), after(TAKEN_FOR))).await?;
        let Some(mut attempt) = taken else { break };
        let outcome = receiver.post(attempt.delivery.id, &attempt.body).await;
        conclude(&mut attempt.delivery, outcome, &RETRY_SECONDS);
        if attempt.delivery.state == DeliveryState::Failed {
            tracing::warn!(webhook = id, outcome = attempt.delivery.outcome, "gave up a delivery");
        }
        app.store.run(move |store| store.finish_delivery(id, &attempt)).await?;
    }
    Ok(())
}

/// For each level in a run of edits: its revision at the last look, and when the run was first seen.
type Runs = HashMap<Id, (u64, Instant)>;

/// Queues an event for each run of edits, until the server stops.
pub(crate) async fn batch_edits(app: Arc<App>) {
    let mut runs = Runs::default();
    while app.stopping.run_until_cancelled(tokio::time::sleep(EDITS_REST)).await.is_some() {
        let store = app.store.clone();
        runs = blocking(move || announce_ended(&store, &runs)).await.unwrap_or_else(|problem| {
            tracing::debug!(%problem, "new edits could not be looked for");
            Runs::default()
        });
    }
}

/// Gives the runs that go on.
fn announce_ended(store: &Store, before: &Runs) -> Result<Runs, Problem> {
    let (mut runs, mut ended) = (Runs::default(), HashMap::default());
    for edits in store.new_edits()? {
        let (revision, since) = before.get(&edits.level).copied().unwrap_or((0, Instant::now()));
        if revision == edits.revision || since.elapsed() >= LONGEST_BATCH {
            ended.insert(edits.level, edits);
        } else {
            runs.insert(edits.level, (edits.revision, since));
        }
    }
    let levels = if ended.is_empty() { Vec::new() } else { store.levels()? };
    for level in levels {
        if let Some(Err(error)) = ended.get(&level.id).map(|edits| store.announce_edits(&level, edits)) {
            tracing::warn!(level = level.name, %error, "webhooks could not be told of edits");
        }
    }
    Ok(runs)
}
