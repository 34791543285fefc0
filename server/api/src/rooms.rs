//! The open levels. One task owns each, and unloads it when nobody has used it for a while, or when another level
//! needs its memory.

mod loading;
mod peer_queue;
mod task;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use dashmap::DashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;
use setdress_protocol::api::{Code, Fault, Grant, Problem, problem};
use setdress_room::{MemoryBudget, Message, PeerId, Protocol, Room, View};
use setdress_store::{ChangedLevel, Error, LevelRecord, Store, blocking};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::Instant,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use peer_queue::{PeerReceiver, PeerSender};
pub(crate) use task::stopping;

use crate::{activity::UnsavedInboxItems, cluster::Cluster, memory::Reservation, metrics::Metrics};

/// How many messages, and how many bytes of them, may wait for a room. Past that their senders wait.
const INBOX_MESSAGES: usize = 4096;
const INBOX_BYTES: usize = 256 << 20;

/// Runs in the room, and gives what to do once the batch is committed.
type Work = Box<dyn FnOnce(&mut Room) -> Box<dyn FnOnce() + Send> + Send>;

pub(crate) enum Input {
    Join(PeerId, Arc<Grant>, Protocol, PeerSender),
    /// With its share of the inbox and, if it is large, of the memory.
    Message(PeerId, Message, OwnedSemaphorePermit, Option<Reservation>),
    Leave(PeerId),
    Work(Work),
    /// Asks an idle room to unload now. It answers only if it has.
    Unload(oneshot::Sender<()>),
}

/// What a room's task tells those who hold its handle.
struct RoomStatus {
    /// Why the room ended.
    failure: OnceLock<Problem>,
    /// When it last had work, once it is loaded.
    used: Mutex<Option<Instant>>,
}

/// The way into a room. A room is not unloaded while anyone holds one.
#[derive(Clone)]
pub(crate) struct Handle {
    inbox: mpsc::Sender<Input>,
    bytes: Arc<Semaphore>,
    status: Arc<RoomStatus>,
    pub record: Arc<LevelRecord>,
    /// Ends the room once its level has begun a new generation.
    outdated: CancellationToken,
}

impl Handle {
    /// Whether this is its only handle, as the one in the list of open levels may be.
    fn is_idle(&self) -> bool {
        self.inbox.strong_count() == 1
    }

    fn failure(&self) -> Problem {
        self.status
            .failure
            .get()
            .cloned()
            .unwrap_or_else(|| problem!(Unavailable, "the level was closed; try again"))
    }

    pub async fn send(&self, input: Input) -> Result<(), Problem> {
        self.inbox.send(input).await.map_err(|_| self.failure())
    }

    pub async fn forward(
        &self,
        peer: PeerId,
        message: Message,
        memory: Option<Reservation>,
    ) -> Result<(), Problem> {
        let permit = self.bytes.clone().acquire_many_owned(message.bytes().len() as u32).await;
        let permit = permit.map_err(|_| self.failure())?;
        self.send(Input::Message(peer, message, permit, memory)).await
    }

    /// Runs `work` in the room. Its result comes once all that it did or saw is on disk.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Room) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (sender, receiver) = oneshot::channel();
        self.send(Input::Work(Box::new(|room| {
            let result = work(room);
            Box::new(move || drop(sender.send(result)))
        })))
        .await?;
        if let Ok(result) = receiver.await {
            return result;
        }
        self.inbox.closed().await;
        Err(self.failure())
    }

    pub async fn view(&self) -> Result<View, Problem> {
        self.run(|room| Ok(room.view())).await
    }
}

pub(crate) struct Rooms {
    store: Arc<Store>,
    cluster: Option<Arc<Cluster>>,
    open: DashMap<String, Handle>,
    metrics: Arc<Metrics>,
    pub standing: Arc<UnsavedInboxItems>,
    idle: Duration,
    budget: Arc<MemoryBudget>,
    /// Turns to make room in the budget, and to load a level of unknown size.
    freeing: tokio::sync::Mutex<()>,
    measuring: tokio::sync::Mutex<()>,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Rooms {
    pub fn new(
        store: Arc<Store>,
        cluster: Option<Arc<Cluster>>,
        metrics: Arc<Metrics>,
        idle: Duration,
        budget: Arc<MemoryBudget>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            cluster,
            open: DashMap::new(),
            metrics,
            standing: Arc::default(),
            idle,
            budget,
            freeing: Default::default(),
            measuring: Default::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
    }

    pub async fn open(self: &Arc<Self>, name: &str) -> Result<Handle, Problem> {
        if self.closing.is_cancelled() {
            return Err(task::stopping());
        }
        match self.open.get(name).map(|handle| handle.clone()) {
            Some(handle) if handle.outdated.is_cancelled() => handle.inbox.closed().await,
            Some(handle) => return Ok(handle),
            None => {}
        }
        let record = self.record(name).await?;
        let entry = self.open.entry(name.to_owned()).or_insert_with(|| {
            let (inbox, receiver) = mpsc::channel(INBOX_MESSAGES);
            let handle = Handle {
                inbox,
                bytes: Arc::new(Semaphore::new(INBOX_BYTES)),
                status: Arc::new(RoomStatus { failure: OnceLock::new(), used: Mutex::default() }),
                record: record.clone().into(),
                outdated: CancellationToken::new(),
            };
            self.tasks.spawn(task::run(
                self.clone(),
                record,
                receiver,
                handle.status.clone(),
                handle.outdated.clone(),
            ));
            handle
        });
        Ok(entry.clone())
    }

    /// Opens the level only as it was when a request was checked against it.
    pub async fn open_exactly(self: &Arc<Self>, level: &LevelRecord) -> Result<Handle, Problem> {
        match self.open(&level.name).await {
            Ok(room) if (room.record.id, room.record.generation) == (level.id, level.generation) => Ok(room),
            Err(problem) if problem.code != Code::NotFound => Err(problem),
            _ => Err(Error::Changed(level.name.clone()).into()),
        }
    }

    async fn record(&self, name: &str) -> Result<LevelRecord, Problem> {
        let (store, wanted) = (self.store.clone(), name.to_owned());
        let record = blocking(move || Ok(store.level(&wanted)?)).await?;
        record.ok_or_else(|| problem!(NotFound, "there is no level {name:?}"))
    }

    /// Any level as it is now. One that may be another server's is read from the store.
    pub async fn view(self: &Arc<Self>, name: &str) -> Result<View, Problem> {
        if self.cluster.is_none() || self.is_open(name) {
            return self.own_view(name).await;
        }
        self.stored_view(name).await
    }

    /// A level of this server's as it is now. Opening it may need a write, so on a full disk it is read from the store.
    pub async fn own_view(self: &Arc<Self>, name: &str) -> Result<View, Problem> {
        match self.open(name).await?.view().await {
            Err(problem)
                if problem.code == Code::Unavailable && problem.fault != Some(Fault::LevelMemory) =>
            {
                self.stored_view(name).await
            }
            view => view,
        }
    }

    async fn stored_view(&self, name: &str) -> Result<View, Problem> {
        let room = self.load(self.record(name).await?, Room::peek).await?;
        blocking(move || Ok(room.view())).await
    }

    /// Has each open level end the locks of accounts that have lost their tokens. The others do so as they open.
    pub async fn release_revoked_locks(&self) {
        let rooms: Vec<Handle> = self.open.iter().map(|room| room.clone()).collect();
        for released in join_all(rooms.iter().map(|room| room.run(Room::release_revoked_locks))).await {
            released
                .unwrap_or_else(|problem| tracing::warn!(%problem, "a level's locks could not be checked"));
        }
    }

    pub fn is_open(&self, name: &str) -> bool {
        self.open_record(name).is_some()
    }

    pub fn open_record(&self, name: &str) -> Option<Arc<LevelRecord>> {
        self.open.get(name).filter(|room| !room.outdated.is_cancelled()).map(|room| room.record.clone())
    }

    /// Ends the room that was opened before this change. Its peers come back, and send again what it had not committed.
    pub fn close_outdated(&self, level: &ChangedLevel) {
        for room in level.names.iter().filter_map(|name| self.open.get(name)) {
            if room.record.id == level.id && room.record.generation < level.generation {
                room.outdated.cancel();
            }
        }
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    /// Lets every room finish its batch, tell its peers and write a checkpoint.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

#[cfg(test)]
mod tests {
    use setdress_model::Level;
    use setdress_protocol::api::Role;

    use super::*;

    #[tokio::test]
    async fn a_panic_in_one_room_leaves_the_others_running_and_that_one_opens_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Arc::new(Store::open(folder.path()).unwrap());
        for name in ["doomed", "calm"] {
            setdress_room::create(&store, name, None, "ana".into(), String::new(), &Level::default())
                .unwrap();
        }
        let budget = MemoryBudget::new(1 << 30, 1 << 30);
        let rooms = Rooms::new(store, None, Arc::default(), Duration::from_secs(600), budget);
        let (doomed, calm) = (rooms.open("doomed").await.unwrap(), rooms.open("calm").await.unwrap());
        let (sender, mut receiver) = PeerSender::new();
        let grant = Grant::new("ana", Role::Editor);
        doomed.send(Input::Join(1, grant.into(), Protocol::Yjs, sender)).await.unwrap();

        let failure = doomed.run::<()>(|_| panic!("a bug")).await.unwrap_err();

        assert_eq!(failure.code, Code::Unavailable);
        let mut told = Vec::new();
        while !matches!(told.last(), Some(Some(setdress_room::Outgoing::Close(_)))) {
            told.clear();
            receiver.take(&mut told).await;
            assert!(!told.is_empty(), "the peer was never told");
        }
        assert_eq!(calm.run(|room| Ok(room.revision())).await, Ok(1));
        assert_eq!(rooms.open("doomed").await.unwrap().run(|room| Ok(room.revision())).await, Ok(1));
    }
}
