//! One accepted socket: its seat among the others, and its signs of life.

use std::{
    collections::BTreeMap,
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Sleep, sleep},
};
use tokio_util::sync::CancellationToken;

/// How many sockets may be open that have yet to show a token.
const MAX_STRANGERS: usize = 4096;

/// The sockets of one listener. Strangers give way to newcomers, so they cannot lock the team out.
pub(super) struct Seats {
    free: Arc<Semaphore>,
    /// Oldest first.
    strangers: Mutex<BTreeMap<u64, CancellationToken>>,
    taken: AtomicU64,
    patience: Duration,
}

impl Seats {
    pub fn new(count: usize, patience: Duration) -> Arc<Self> {
        let free = Semaphore::new(count.min(Semaphore::MAX_PERMITS)).into();
        Arc::new(Self { free, strangers: Mutex::default(), taken: AtomicU64::new(0), patience })
    }

    pub async fn take(self: &Arc<Self>) -> Arc<Line> {
        if self.free.available_permits() == 0 || self.strangers.lock().len() >= MAX_STRANGERS {
            self.strangers.lock().pop_first().inspect(|(_, evicted)| evicted.cancel());
        }
        let seat = self.free.clone().acquire_owned().await.expect("the semaphore is never closed");
        let (number, evicted) = (self.taken.fetch_add(1, Ordering::Relaxed), CancellationToken::new());
        self.strangers.lock().insert(number, evicted.clone());
        Arc::new(Line { seats: self.clone(), number, evicted, stirred: AtomicBool::new(true), _seat: seat })
    }
}

/// What a request can know of the socket that it came on.
pub(crate) struct Line {
    seats: Arc<Seats>,
    number: u64,
    evicted: CancellationToken,
    stirred: AtomicBool,
    _seat: OwnedSemaphorePermit,
}

impl Line {
    /// How long the other end may do nothing when it is its turn.
    pub fn patience(&self) -> Duration {
        self.seats.patience
    }

    /// It has shown a token, and keeps its seat.
    pub fn vouch(&self) {
        self.seats.strangers.lock().remove(&self.number);
    }

    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }

    /// Whether the other end has done anything since the last call. Any bytes count, because a large
    /// message on a slow link can be long on its way, and no ping gets past it.
    pub fn has_stirred(&self) -> bool {
        self.stirred.swap(false, Ordering::Relaxed)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.vouch();
    }
}

/// A socket that tells its line of progress, and fails once the other end has stopped reading.
pub(super) struct Watched {
    stream: TcpStream,
    line: Arc<Line>,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl Watched {
    pub fn new(stream: TcpStream, line: Arc<Line>) -> Self {
        Self { stream, line, stalled: None }
    }

    fn watch(&mut self, context: &mut Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            ready!(
                self.stalled
                    .get_or_insert_with(|| Box::pin(sleep(self.line.patience())))
                    .as_mut()
                    .poll(context)
            );
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        // A write that did not have to wait says nothing: the system takes it for a dead peer too.
        if self.stalled.take().is_some() {
            self.line.stirred.store(true, Ordering::Relaxed);
        }
        written
    }
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.stream).poll_read(context, into));
        self.line.stirred.store(true, Ordering::Relaxed);
        Poll::Ready(read)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.watch(context, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
