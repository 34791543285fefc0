//! Finding who is in charge, through the time that a takeover takes.

use std::time::Duration;

use setdress_protocol::api::Problem;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{Cluster, Lease, lapsed, peer::PeerServer};
use crate::{App, rooms::stopping};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LAST_PAUSE: Duration = Duration::from_millis(320);
/// A request waits this many leases for an owner that answers.
const LEASES_TO_WAIT: u32 = 3;

/// Who is in charge as of now. `None` is this server.
pub(super) async fn locate(
    app: &App,
    cluster: &Cluster,
    lease: &Lease,
) -> Result<Option<PeerServer>, Problem> {
    let lease_guard = cluster.lease_guard()?;
    match lease {
        _ if app.stopping.is_cancelled() => Err(stopping()),
        Lease::Level(name) if app.rooms.is_open(name) => Ok(None),
        _ => lease_guard.run_until_cancelled(cluster.holder(lease)).await.unwrap_or_else(|| Err(lapsed())),
    }
}

/// One request's attempts.
pub(super) struct OwnerLookup<'a> {
    app: &'a App,
    cluster: &'a Cluster,
    lease: Lease,
    pause: Duration,
    deadline: Option<Instant>,
    /// Ends a pause early, when the server that was tried last has been removed.
    tried: CancellationToken,
}

impl<'a> OwnerLookup<'a> {
    pub fn new(app: &'a App, cluster: &'a Cluster, lease: Lease) -> Self {
        Self { app, cluster, lease, pause: FIRST_PAUSE, deadline: None, tried: CancellationToken::new() }
    }

    /// Whom to try now.
    pub async fn next(&mut self) -> Result<Option<PeerServer>, Problem> {
        loop {
            match locate(self.app, self.cluster, &self.lease).await {
                Ok(owner) => {
                    self.tried = owner.as_ref().map(|peer| peer.gone.clone()).unwrap_or_default();
                    return Ok(owner);
                }
                Err(problem) => self.failed(problem).await?,
            }
        }
    }

    /// Pauses after an attempt that did nothing, or gives up with its cause.
    pub async fn failed(&mut self, problem: Problem) -> Result<(), Problem> {
        let deadline =
            *self.deadline.get_or_insert_with(|| Instant::now() + LEASES_TO_WAIT * self.cluster.lease);
        if Instant::now() > deadline || self.app.stopping.is_cancelled() {
            return Err(problem);
        }
        // Either end of the wait is as good as the other.
        let _ = timeout(self.pause, std::mem::take(&mut self.tried).cancelled()).await;
        self.pause = LAST_PAUSE.min(2 * self.pause);
        Ok(())
    }
}
