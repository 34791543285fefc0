//! Several servers on one database. A single server has none of this.
//!
//! Each level has one owner, which holds its lease and runs its room exactly as a single server would.
//! Every other server passes that level's requests and sockets on, byte for byte. The job queue is owned
//! in the same way. Servers find each other through the database, and agree on nothing else.

mod lookup;
mod peer;
mod proxy;
mod queue;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use dashmap::DashMap;
use parking_lot::Mutex;
use setdress_model::Id;
use setdress_protocol::api::{Problem, problem};
use setdress_store::{LevelRecord, Member, Renewal, Store, blocking};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

pub(crate) use proxy::around;

use crate::{App, Config, Error, listener::Listener};
use peer::PeerServer;

/// A server renews this many times in the length of its lease.
const RENEWALS_PER_LEASE: u32 = 10;
/// And at least this often, since that is also when it learns of changed tokens and levels.
const MAX_RENEWAL: Duration = Duration::from_millis(500);

pub(crate) struct Cluster {
    store: Arc<Store>,
    own: Member,
    /// What this server and its worker show to the others.
    pub token: String,
    lease: Duration,
    state: Mutex<LeaseState>,
    peers: DashMap<Id, PeerServer>,
}

struct LeaseState {
    /// No other server can take a level from this one before then.
    until: Instant,
    /// Ends when the leases may have been lost. The rooms end with it, so that none shows a stale level.
    guard: CancellationToken,
    lagging_standbys: u64,
}

fn lapsed() -> Problem {
    problem!(Unavailable, "this server has been out of touch with its database; try again")
}

/// Where the others can reach a server that listens on `address`.
fn advertised(store: &Store, mut address: SocketAddr) -> Result<String, Error> {
    let seen = store.own_address()?.unwrap_or(Ipv4Addr::LOCALHOST.into());
    if address.ip().is_unspecified() {
        address.set_ip(seen);
    } else if address.ip().is_loopback() && !seen.is_loopback() {
        tracing::warn!("servers on other machines cannot reach {address}; give --listen or --advertise");
    }
    Ok(address.to_string())
}

impl Cluster {
    /// Joins the servers of the store's database, if it is one that they can share.
    pub fn join(
        store: &Arc<Store>,
        config: &Config,
        listener: &mut Listener,
        token: impl FnOnce() -> String,
    ) -> Result<Option<Arc<Self>>, Error> {
        let Some(id) = store.server_id() else { return Ok(None) };
        let address = config.advertise.clone().map_or_else(|| advertised(store, listener.address), Ok)?;
        let certificate = listener.certificate()?;
        let (own, token, lease) = (Member { id, address, certificate }, token(), config.lease);
        let state = LeaseState {
            until: Instant::now() + lease,
            guard: CancellationToken::new(),
            lagging_standbys: 0,
        };
        store.renew(&own, &token, lease)?;
        tracing::info!(address = own.address, "joined the servers of the database");
        let (store, state) = (store.clone(), state.into());
        Ok(Some(Arc::new(Self { store, own, token, lease, state, peers: DashMap::new() })))
    }

    pub fn lagging_standbys(&self) -> u64 {
        self.state.lock().lagging_standbys
    }

    fn renewal_interval(&self) -> Duration {
        MAX_RENEWAL.min(self.lease / RENEWALS_PER_LEASE)
    }

    /// What ends with this server's present hold on its leases.
    fn lease_guard(&self) -> Result<CancellationToken, Problem> {
        let state = self.state.lock();
        if state.until <= Instant::now() {
            state.guard.cancel();
        }
        if state.guard.is_cancelled() { Err(lapsed()) } else { Ok(state.guard.clone()) }
    }

    /// Runs a level's room for as long as this server holds its lease.
    pub async fn holding<Serving: Future<Output = Result<(), Problem>>>(
        &self,
        level: LevelRecord,
        serve: impl FnOnce(LevelRecord) -> Serving,
    ) -> Result<(), Problem> {
        let guard = self.lease_guard()?;
        let level = self.store.run(move |store| store.claim(&level)).await?;
        let Some(ended) = guard.run_until_cancelled(serve(level.clone())).await else {
            return Err(lapsed());
        };
        let release = self.store.run(move |store| store.release(&level));
        if let Some(Err(problem)) = guard.run_until_cancelled(release).await {
            tracing::debug!(%problem, "a level stays with this server");
        }
        ended
    }

    /// Waits until every server that is in touch has heard of a change to tokens or levels.
    pub async fn wait_for_renewals(&self) {
        sleep(2 * self.renewal_interval()).await;
    }

    /// Renews until `end`, and then leaves, so that the others need not wait for the lease to expire.
    pub async fn keep_lease(self: Arc<Self>, app: Arc<App>, end: CancellationToken) {
        let watching = async {
            loop {
                let until = self.state.lock().until;
                sleep_until(until.max(Instant::now() + self.renewal_interval())).await;
                drop(self.lease_guard());
            }
        };
        tokio::select! {
            () = self.renew_until(&app, &end) => {}
            () = watching => {}
        }
        if let Err(problem) = blocking(move || Ok(self.store.leave()?)).await {
            tracing::warn!(%problem, "the other servers must wait for this one's lease to expire");
        }
    }

    async fn renew_until(self: &Arc<Self>, app: &App, end: &CancellationToken) {
        let (mut changes, mut in_touch) = (None, true);
        while end.run_until_cancelled(sleep(self.renewal_interval())).await.is_some() {
            let (started, cluster) = (Instant::now(), self.clone());
            let renewed =
                blocking(move || Ok(cluster.store.renew(&cluster.own, &cluster.token, cluster.lease)?)).await;
            match &renewed {
                Err(problem) if in_touch => tracing::error!(%problem, "the lease cannot be renewed"),
                Ok(_) if !in_touch => tracing::info!("the lease is renewed again"),
                _ => {}
            }
            in_touch = renewed.is_ok();
            let Ok(renewal) = renewed else { continue };
            self.apply_renewal(&renewal, started);
            if changes != Some(renewal.changes) {
                // If this fails, it is tried again at the next renewal.
                let caught_up = tokio::time::timeout(self.renewal_interval(), app.catch_up()).await;
                changes = matches!(caught_up, Ok(Ok(()))).then_some(renewal.changes);
                let rooms = app.rooms.clone();
                tokio::spawn(async move { rooms.release_revoked_locks().await });
            }
        }
    }

    /// Takes in what a renewal that began at `started` has learnt.
    fn apply_renewal(&self, renewal: &Renewal, started: Instant) {
        let mut state = self.state.lock();
        if !renewal.continued || state.guard.is_cancelled() {
            tracing::warn!("this server's lease had lapsed, and it starts afresh");
            std::mem::take(&mut state.guard).cancel();
        }
        state.until = started + self.lease;
        if renewal.lagging_standbys > std::mem::replace(&mut state.lagging_standbys, renewal.lagging_standbys)
        {
            tracing::warn!(
                "PostgreSQL has a standby that is not synchronous, and promoting it can lose acknowledged edits; see synchronous_standby_names"
            );
        }
        drop(state);
        self.peers.retain(|id, peer| {
            if peer.first_seen < started && !renewal.members.contains(id) {
                peer.gone.cancel();
            }
            !peer.gone.is_cancelled()
        });
    }

    /// The server that holds a lease, which this one takes if it is free. `None` is this one, and also
    /// stands for a level that does not exist.
    async fn holder(&self, lease: &Lease) -> Result<Option<PeerServer>, Problem> {
        let (store, lease) = (self.store.clone(), lease.clone());
        let holder = blocking(move || {
            loop {
                match (store.holder(lease.name())?, &lease) {
                    (Some(holder), _) => return Ok(Some(holder)),
                    (None, Lease::Level(name)) if store.level(name)?.is_none() => return Ok(None),
                    (None, _) => store.reserve(lease.name())?,
                }
            }
        });
        let Some(member) = holder.await?.filter(|member| member.id != self.own.id) else { return Ok(None) };
        Ok(Some(self.peers.entry(member.id).or_try_insert_with(|| PeerServer::new(member))?.clone()))
    }

    /// Whether this server holds a level, which it takes if no other does.
    pub async fn holds(&self, level: &str) -> Result<bool, Problem> {
        Ok(self.holder(&Lease::Level(level.to_owned())).await?.is_none())
    }

    /// Whether this is the server that collects for all.
    pub async fn collects(&self) -> Result<bool, Problem> {
        Ok(self.holder(&Lease::Collection).await?.is_none())
    }
}

/// What one server at a time is in charge of.
#[derive(Clone)]
enum Lease {
    Level(String),
    Queue,
    Collection,
}

impl Lease {
    /// No level's name has a slash in it.
    fn name(&self) -> &str {
        match self {
            Self::Level(name) => name,
            Self::Queue => "/jobs",
            Self::Collection => "/collection",
        }
    }
}
