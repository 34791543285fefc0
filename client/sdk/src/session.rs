//! A replica that keeps itself connected.

mod connection;

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use setdress_model::{Edit, Id, Level};
use tokio::{
    sync::{Notify, broadcast, oneshot, watch},
    task::JoinHandle,
};

use crate::{
    Error, Remote, Result,
    api::{
        Activity, Answer, Call, Changes, Event, Heading, LockInfo, LockRequest, Notice, Presence, Reply,
        UnlockRequest,
    },
    replica::{Replica, ReplicaEvent, Status, new_client_id},
};

/// How far a reader of events may fall behind before it is told to read the level again.
const EVENT_BACKLOG: usize = 4096;

#[derive(Clone, Debug)]
pub enum SessionEvent {
    /// Resolved objects that have changed or gone, by this session's edits or by others'. A replica does
    /// not count revisions, so `revision` is zero.
    Changed(Arc<Changes>),
    /// Read all of [`Session::level`] again: events were missed.
    Reset,
    /// An edit is on the server's disk.
    Saved {
        edit: Id,
        answer: Answer,
    },
    Status(Status),
    /// [`Session::peers`] has changed.
    Peers,
    /// [`Session::locks`] has changed.
    Locks,
    /// How many conflicts this account has now.
    Conflicts(usize),
    Notice(Notice),
    /// The worker has drawn this revision's default preview.
    Preview(u64),
    /// A comment, a tag, an approval or the like. What happens while the session is offline is not sent later.
    Activity(Box<Activity>),
    /// The account's [inbox](crate::Client::inbox) has changed.
    Inbox,
    /// The offline copy can no longer be written. The session carries on in memory.
    DiskFailed(Error),
}

pub struct Events(broadcast::Receiver<SessionEvent>);

impl Events {
    /// `None` once the session has been dropped.
    pub async fn next(&mut self) -> Option<SessionEvent> {
        match self.0.recv().await {
            Ok(event) => Some(event),
            Err(broadcast::error::RecvError::Lagged(_)) => {
                self.0 = self.0.resubscribe();
                Some(SessionEvent::Reset)
            }
            Err(broadcast::error::RecvError::Closed) => None,
        }
    }
}

/// An edit that is in the replica. Dropping this does not stop it from being saved.
pub struct Receipt {
    pub edit: Id,
    /// What the commands made, in order.
    pub created: Vec<Id>,
    answer: oneshot::Receiver<Result<Answer>>,
}

impl Receipt {
    /// Waits until the edit is on the server's disk, through any time offline.
    pub async fn saved(self) -> Result<Answer> {
        let answer = self.answer.await.map_err(|_| Error::Offline)??;
        Ok(Answer { created: self.created, ..answer })
    }
}

struct Inner {
    replica: Replica,
    pending_edits: HashMap<Id, oneshot::Sender<Result<Answer>>>,
    pending_calls: HashMap<u64, oneshot::Sender<Reply>>,
    presence: Option<Presence>,
    peers: BTreeMap<u64, Presence>,
    locks: Vec<LockInfo>,
    /// Why the last attempt to connect failed.
    failure: Option<Error>,
}

/// The part of a session's state that callers can wait on.
#[derive(Clone, Default, PartialEq)]
struct SessionProgress {
    status: Status,
    loaded: bool,
    unsaved: usize,
    failure: Option<Error>,
}

struct Shared {
    inner: Mutex<Inner>,
    events: broadcast::Sender<SessionEvent>,
    progress: watch::Sender<SessionProgress>,
    /// There are frames to send.
    outgoing: Notify,
}

impl Shared {
    /// Runs `work`, and passes on all that came of it.
    fn with<T>(&self, work: impl FnOnce(&mut Inner) -> T) -> T {
        let inner = &mut *self.inner.lock();
        let result = work(inner);
        for event in inner.replica.take_events() {
            if let Some(event) = self.handle(inner, event) {
                self.announce(event);
            }
        }
        let before = self.progress.borrow().clone();
        let now = SessionProgress {
            status: inner.replica.status().clone(),
            loaded: inner.replica.is_loaded(),
            unsaved: inner.replica.unsaved().len(),
            failure: inner.failure.clone(),
        };
        if now != before {
            self.progress.send_replace(now.clone());
        }
        if now.status != before.status {
            self.announce(SessionEvent::Status(now.status));
        }
        self.outgoing.notify_one();
        result
    }

    fn announce(&self, event: SessionEvent) {
        // An event that nobody listens for is no failure.
        drop(self.events.send(event));
    }

    fn handle(&self, inner: &mut Inner, event: ReplicaEvent) -> Option<SessionEvent> {
        Some(match event {
            ReplicaEvent::Changed(_) if self.events.receiver_count() == 0 => return None,
            ReplicaEvent::Changed(touched) => {
                SessionEvent::Changed(Changes::of(inner.replica.level(), 0, touched).into())
            }
            ReplicaEvent::Saved(edit, answer) => {
                if let Some(receipt) = inner.pending_edits.remove(&edit) {
                    // The receipt may have been dropped.
                    drop(receipt.send(Ok(answer.clone())));
                }
                SessionEvent::Saved { edit, answer }
            }
            ReplicaEvent::Replied(id, reply) => {
                drop(inner.pending_calls.remove(&id)?.send(reply));
                return None;
            }
            ReplicaEvent::DiskFailed(error) => {
                tracing::error!(%error, "the session carries on in memory");
                SessionEvent::DiskFailed(error)
            }
            ReplicaEvent::Event(Event::Presence(peers)) => {
                for peer in peers {
                    match peer.presence {
                        Some(presence) => inner.peers.insert(peer.peer, presence),
                        None => inner.peers.remove(&peer.peer),
                    };
                }
                SessionEvent::Peers
            }
            ReplicaEvent::Event(Event::Locks(locks)) => {
                inner.locks = locks;
                SessionEvent::Locks
            }
            ReplicaEvent::Event(Event::Conflicts(count)) => SessionEvent::Conflicts(count),
            ReplicaEvent::Event(Event::Notice(notice)) => SessionEvent::Notice(notice),
            ReplicaEvent::Event(Event::Activity(activity)) => SessionEvent::Activity(activity),
            ReplicaEvent::Event(Event::Inbox { .. }) => SessionEvent::Inbox,
            ReplicaEvent::Event(Event::Preview { revision }) => SessionEvent::Preview(revision),
            ReplicaEvent::Event(Event::Reply { reply: Reply::Refused(problem), .. }) => {
                tracing::warn!(%problem, "the server refused this session's presence");
                return None;
            }
            ReplicaEvent::Event(_) => return None,
        })
    }
}

/// A level, open for editing. It reconnects by itself, and disconnects when it is dropped.
pub struct Session {
    shared: Arc<Shared>,
    remote: Remote,
    connection: JoinHandle<()>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.connection.abort();
        // The connection's task ends a moment later, and the folder must be free for the next session now.
        let inner = &mut *self.shared.inner.lock();
        inner.replica = Replica::new(new_client_id());
        inner.pending_edits.clear();
    }
}

impl Session {
    pub(crate) async fn open(remote: Remote, folder: Option<&Path>) -> Result<Self> {
        let replica = match folder {
            Some(folder) => Replica::open(folder, new_client_id())?,
            None => Replica::new(new_client_id()),
        };
        let remote = remote.client.level(remote.name());
        remote.pin(replica.level_id());
        let inner = Inner {
            replica,
            pending_edits: HashMap::new(),
            pending_calls: HashMap::new(),
            presence: None,
            peers: BTreeMap::new(),
            locks: Vec::new(),
            failure: None,
        };
        let events = broadcast::Sender::new(EVENT_BACKLOG);
        let shared = Arc::new(Shared {
            inner: inner.into(),
            events,
            progress: watch::Sender::default(),
            outgoing: Notify::new(),
        });
        shared.with(|_| ());
        let connection = tokio::spawn(connection::maintain(shared.clone(), remote.clone()));
        let session = Self { connection, shared, remote };
        let progress = session.until(|progress| progress.loaded || progress.failure.is_some()).await?;
        match progress.failure {
            Some(error) if !progress.loaded => Err(error),
            _ => Ok(session),
        }
    }

    async fn until(&self, reached: impl Fn(&SessionProgress) -> bool) -> Result<SessionProgress> {
        let mut progress = self.shared.progress.subscribe();
        let ended =
            |progress: &SessionProgress| reached(progress) || matches!(progress.status, Status::Refused(_));
        let progress = progress.wait_for(ended).await.map_err(|_| Error::Offline)?.clone();
        match progress.status {
            Status::Refused(problem) if !reached(&progress) => Err(problem.into()),
            _ => Ok(progress),
        }
    }

    /// The same level over HTTP, for conflicts, history, review and blobs.
    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// The level as it stands here, unsaved edits included. This is cheap whatever its size.
    pub fn level(&self) -> Level {
        self.shared.inner.lock().replica.level().clone()
    }

    /// The level now, and all that happens after it.
    pub fn subscribe(&self) -> (Level, Events) {
        let inner = self.shared.inner.lock();
        (inner.replica.level().clone(), Events(self.shared.events.subscribe()))
    }

    pub fn status(&self) -> Status {
        self.shared.progress.borrow().status.clone()
    }

    /// The edits that are not on the server's disk yet, oldest first.
    pub fn unsaved(&self) -> Vec<Heading> {
        self.shared.inner.lock().replica.unsaved().cloned().collect()
    }

    /// Waits until every edit is saved, and the level has all that the server had by then.
    pub async fn sync(&self) -> Result<()> {
        loop {
            self.until(|progress| progress.status == Status::Online && progress.unsaved == 0).await?;
            match self.call(Call::Hello).await {
                Err(Error::Offline) => {}
                other => return other.map(drop),
            }
        }
    }

    /// Makes an edit. It shows at once, and is in the offline copy when this returns.
    pub fn edit(&self, edit: Edit) -> Result<Receipt> {
        let (id, (sender, answer)) = (edit.id, oneshot::channel());
        self.shared.with(|inner| {
            if let Status::Refused(problem) = inner.replica.status() {
                return Err(problem.clone().into());
            }
            let created = inner.replica.edit(edit)?;
            inner.pending_edits.insert(id, sender);
            Ok(Receipt { edit: id, created, answer })
        })
    }

    /// Undoes the account's last step. Offline, that is the last one that this replica knows of, and the
    /// answer's `revision` is zero.
    pub async fn undo(&self) -> Result<Answer> {
        self.undo_or_redo(false).await
    }

    pub async fn redo(&self) -> Result<Answer> {
        self.undo_or_redo(true).await
    }

    async fn undo_or_redo(&self, redo: bool) -> Result<Answer> {
        if self.status() != Status::Online {
            return self.shared.with(|inner| inner.replica.undo_or_redo(Id::random(), redo));
        }
        match self.call(if redo { Call::Redo } else { Call::Undo }).await? {
            Reply::Answer(answer) => Ok(answer),
            other => Err(Error::protocol(format_args!("an undo was answered with {other:?}"))),
        }
    }

    async fn call(&self, call: Call) -> Result<Reply> {
        let (sender, reply) = oneshot::channel();
        self.shared
            .with(|inner| inner.replica.call(call, true).map(|id| inner.pending_calls.insert(id, sender)))?;
        match reply.await.map_err(|_| Error::Offline)? {
            Reply::Refused(problem) => Err(problem.into()),
            reply => Ok(reply),
        }
    }

    /// Takes locks, which end with their time or with the connection.
    pub async fn lock(&self, request: LockRequest) -> Result<()> {
        self.call(Call::Lock(request)).await.map(drop)
    }

    pub async fn unlock(&self, request: UnlockRequest) -> Result<()> {
        self.call(Call::Unlock(request)).await.map(drop)
    }

    pub fn locks(&self) -> Vec<LockInfo> {
        self.shared.inner.lock().locks.clone()
    }

    /// Shows this session to the others, now and after each reconnection.
    pub fn set_presence(&self, presence: Presence) {
        self.shared.with(|inner| {
            // Offline, it goes out with the next connection.
            drop(inner.replica.call(Call::Presence(presence.clone()), false));
            inner.presence = Some(presence);
        });
    }

    /// Everyone who shows a presence, this session too, by connection.
    pub fn peers(&self) -> BTreeMap<u64, Presence> {
        self.shared.inner.lock().peers.clone()
    }
}
