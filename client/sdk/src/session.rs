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
        Answer, Call, Changes, Event, Heading, LockInfo, LockRequest, Notice, Presence, Reply, UnlockRequest,
    },
    replica::{News, Replica, Status, new_client_id},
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
        Ok(Answer { created: self.created, ..self.answer.await.unwrap_or(Err(Error::Offline))? })
    }
}

struct Inner {
    replica: Replica,
    saving: HashMap<Id, oneshot::Sender<Result<Answer>>>,
    asking: HashMap<u64, oneshot::Sender<Reply>>,
    presence: Option<Presence>,
    peers: BTreeMap<u64, Presence>,
    locks: Vec<LockInfo>,
}

/// What can be waited for.
#[derive(Clone, Default, PartialEq)]
struct Standing {
    status: Status,
    loaded: bool,
    unsaved: usize,
    /// Why the last attempt to connect failed.
    failure: Option<Error>,
}

struct Shared {
    inner: Mutex<Inner>,
    events: broadcast::Sender<SessionEvent>,
    standing: watch::Sender<Standing>,
    /// There are frames to send.
    outgoing: Notify,
}

impl Shared {
    /// Runs `work`, and passes on all that came of it.
    fn with<T>(&self, work: impl FnOnce(&mut Inner) -> T) -> T {
        let inner = &mut *self.inner.lock();
        let result = work(inner);
        for news in inner.replica.take_news() {
            // An event that nobody listens for is no failure.
            drop(self.digest(inner, news).map(|event| self.events.send(event)));
        }
        let (status, loaded, unsaved) =
            (inner.replica.status(), inner.replica.is_loaded(), inner.replica.unsaved().len());
        self.standing.send_if_modified(|standing| {
            if standing.status != *status {
                drop(self.events.send(SessionEvent::Status(status.clone())));
            }
            let now = Standing { status: status.clone(), loaded, unsaved, failure: standing.failure.clone() };
            std::mem::replace(standing, now) != *standing
        });
        self.outgoing.notify_one();
        result
    }

    fn digest(&self, inner: &mut Inner, news: News) -> Option<SessionEvent> {
        Some(match news {
            News::Changed(_) if self.events.receiver_count() == 0 => return None,
            News::Changed(touched) => {
                SessionEvent::Changed(Changes::of(inner.replica.level(), 0, touched).into())
            }

            News::Saved(edit, answer) => {
                drop(inner.saving.remove(&edit).map(|waiter| waiter.send(Ok(answer.clone()))));
                SessionEvent::Saved { edit, answer }
            }
            News::Replied(id, reply) => {
                drop(inner.asking.remove(&id)?.send(reply));
                return None;
            }
            News::DiskFailed(error) => {
                tracing::error!(%error, "the session carries on in memory");
                SessionEvent::DiskFailed(error)
            }
            News::Event(Event::Presence(peers)) => {
                for peer in peers {
                    inner.peers.remove(&peer.peer);
                    inner.peers.extend(peer.presence.map(|presence| (peer.peer, presence)));
                }
                SessionEvent::Peers
            }
            News::Event(Event::Locks(locks)) => {
                inner.locks = locks;
                SessionEvent::Locks
            }
            News::Event(Event::Conflicts(count)) => SessionEvent::Conflicts(count),
            News::Event(Event::Notice(notice)) => SessionEvent::Notice(notice),
            News::Event(Event::Preview { revision }) => SessionEvent::Preview(revision),
            News::Event(_) => return None,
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
        inner.saving.clear();
    }
}

impl Session {
    pub(crate) async fn open(remote: Remote, folder: Option<&Path>) -> Result<Self> {
        let replica = folder.map_or_else(
            || Ok(Replica::new(new_client_id())),
            |folder| Replica::open(folder, new_client_id()),
        )?;
        let inner = Inner {
            replica,
            saving: HashMap::new(),
            asking: HashMap::new(),
            presence: None,
            peers: BTreeMap::new(),
            locks: Vec::new(),
        };
        let events = broadcast::Sender::new(EVENT_BACKLOG);
        let shared = Arc::new(Shared {
            inner: inner.into(),
            events,
            standing: watch::Sender::default(),
            outgoing: Notify::new(),
        });
        shared.with(|_| ());
        let session = Self {
            connection: tokio::spawn(connection::maintain(shared.clone(), remote.clone())),
            shared,
            remote,
        };
        let standing = session.until(|standing| standing.loaded || standing.failure.is_some()).await?;
        standing.failure.filter(|_| !standing.loaded).map_or(Ok(session), Err)
    }

    async fn until(&self, reached: impl Fn(&Standing) -> bool) -> Result<Standing> {
        let mut standing = self.shared.standing.subscribe();
        let ended = |standing: &Standing| reached(standing) || matches!(standing.status, Status::Refused(_));
        let standing = standing.wait_for(ended).await.map_err(|_| Error::Offline)?.clone();
        match standing.status {
            Status::Refused(problem) if !reached(&standing) => Err(problem.into()),
            _ => Ok(standing),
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
        self.shared.standing.borrow().status.clone()
    }

    /// The edits that are not on the server's disk yet, oldest first.
    pub fn unsaved(&self) -> Vec<Heading> {
        self.shared.inner.lock().replica.unsaved().cloned().collect()
    }

    /// Waits until every edit is saved, and the level has all that the server had by then.
    pub async fn sync(&self) -> Result<()> {
        loop {
            self.until(|standing| standing.status == Status::Online && standing.unsaved == 0).await?;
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
            inner.saving.insert(id, sender);
            Ok(Receipt { edit: id, created, answer })
        })
    }

    /// Undoes the account's last step. Offline, that is the last one that this replica knows of, and the
    /// answer's `revision` is zero.
    pub async fn undo(&self) -> Result<Answer> {
        self.take_back(false).await
    }

    pub async fn redo(&self) -> Result<Answer> {
        self.take_back(true).await
    }

    async fn take_back(&self, redo: bool) -> Result<Answer> {
        if self.status() != Status::Online {
            return self.shared.with(|inner| inner.replica.take_back(Id::random(), redo));
        }
        match self.call(if redo { Call::Redo } else { Call::Undo }).await? {
            Reply::Answer(answer) => Ok(answer),
            other => Err(Error::protocol(format_args!("an undo was answered with {other:?}"))),
        }
    }

    async fn call(&self, call: Call) -> Result<Reply> {
        let (sender, reply) = oneshot::channel();
        self.shared.with(|inner| inner.replica.call(call, true).map(|id| inner.asking.insert(id, sender)))?;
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
