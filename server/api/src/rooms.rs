//! The open levels. One task owns each, and unloads it when nobody has used it for a while.

mod peer_queue;
mod task;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use dashmap::DashMap;
use futures_util::future::join_all;
use setdress_protocol::api::{Code, Grant, Problem, problem};
use setdress_room::{Message, PeerId, Protocol, Room, View};
use setdress_store::{ChangedLevel, Error, LevelRecord, Store, blocking};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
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
}

/// The way into a room. A room is not unloaded while anyone holds one.
#[derive(Clone)]
pub(crate) struct Handle {
    inbox: mpsc::Sender<Input>,
    bytes: Arc<Semaphore>,
    /// Why the room ended.
    failure: Arc<OnceLock<Problem>>,
    pub record: Arc<LevelRecord>,
    /// Ends the room once its level has begun a new generation.
    outdated: CancellationToken,
}

impl Handle {
    fn failure(&self) -> Problem {
        self.failure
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
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Rooms {
    pub fn new(
        store: Arc<Store>,
        cluster: Option<Arc<Cluster>>,
        metrics: Arc<Metrics>,
        idle: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            cluster,
            open: DashMap::new(),
            metrics,
            standing: Arc::default(),
            idle,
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
                failure: Arc::default(),
                record: record.clone().into(),
                outdated: CancellationToken::new(),
            };
            self.tasks.spawn(task::run(
                self.clone(),
                record,
                receiver,
                handle.failure.clone(),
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
            Err(problem) if problem.code == Code::Unavailable => self.stored_view(name).await,
            view => view,
        }
    }

    async fn stored_view(&self, name: &str) -> Result<View, Problem> {
        let (store, record) = (self.store.clone(), self.record(name).await?);
        blocking(move || Ok(Room::peek(store, record, fastrand::u32(..))?.view())).await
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
        let rooms = Rooms::new(store, None, Arc::default(), Duration::from_secs(600));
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
