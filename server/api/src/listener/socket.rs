//! One accepted socket: its place under the limit, and its signs of life.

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
const MAX_UNAUTHENTICATED: usize = 4096;

/// The sockets of one listener. Those without a token are closed to make room, so they cannot lock the team out.
pub(super) struct SocketLimiter {
    free: Arc<Semaphore>,
    /// Oldest first.
    unauthenticated: Mutex<BTreeMap<u64, CancellationToken>>,
    taken: AtomicU64,
    timeout: Duration,
}

impl SocketLimiter {
    pub fn new(count: usize, timeout: Duration) -> Arc<Self> {
        let free = Semaphore::new(count.min(Semaphore::MAX_PERMITS)).into();
        Arc::new(Self { free, unauthenticated: Mutex::default(), taken: AtomicU64::new(0), timeout })
    }

    pub async fn take(self: &Arc<Self>) -> Arc<SocketState> {
        let is_full =
            self.free.available_permits() == 0 || self.unauthenticated.lock().len() >= MAX_UNAUTHENTICATED;
        if is_full && let Some((_, evicted)) = self.unauthenticated.lock().pop_first() {
            evicted.cancel();
        }
        let permit = self.free.clone().acquire_owned().await.expect("the semaphore is never closed");
        let (number, evicted) = (self.taken.fetch_add(1, Ordering::Relaxed), CancellationToken::new());
        self.unauthenticated.lock().insert(number, evicted.clone());
        let active = AtomicBool::new(true);
        Arc::new(SocketState {
            limiter: self.clone(),
            number,
            evicted,
            active,
            excuses: AtomicU64::new(0),
            received: AtomicU64::new(0),
            _permit: permit,
        })
    }
}

/// What a request can know of the socket that it came on.
pub(crate) struct SocketState {
    limiter: Arc<SocketLimiter>,
    number: u64,
    evicted: CancellationToken,
    active: AtomicBool,
    /// How many waits of the server's own are under way.
    excuses: AtomicU64,
    received: AtomicU64,
    _permit: OwnedSemaphorePermit,
}

impl SocketState {
    /// How long the other end may do nothing when it is its turn.
    pub fn timeout(&self) -> Duration {
        self.limiter.timeout
    }

    /// It has shown a token, and is never closed to make room.
    pub fn mark_authenticated(&self) {
        self.limiter.unauthenticated.lock().remove(&self.number);
    }

    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }

    /// How many bytes have been read from it.
    pub fn received(&self) -> u64 {
        self.received.load(Ordering::Relaxed)
    }

    /// Whether the other end has done anything since the last call. Any bytes count, because a large
    /// message on a slow link can be long on its way, and no ping gets past it.
    pub fn take_activity(&self) -> bool {
        self.active.swap(false, Ordering::Relaxed) || self.excuses.load(Ordering::Relaxed) > 0
    }

    /// Waits for the server itself. Meanwhile the other end may be neither pinged nor heard, so that is no silence.
    pub async fn excusing<T>(&self, wait: impl Future<Output = T>) -> T {
        self.excuses.fetch_add(1, Ordering::Relaxed);
        let outcome = wait.await;
        self.active.store(true, Ordering::Relaxed);
        self.excuses.fetch_sub(1, Ordering::Relaxed);
        outcome
    }
}

impl Drop for SocketState {
    fn drop(&mut self) {
        self.mark_authenticated();
    }
}

/// A socket that notes its progress, and fails once the other end has stopped reading.
pub(super) struct MonitoredStream {
    stream: TcpStream,
    socket: Arc<SocketState>,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl MonitoredStream {
    pub fn new(stream: TcpStream, socket: Arc<SocketState>) -> Self {
        Self { stream, socket, stalled: None }
    }

    fn watch(&mut self, context: &mut Context, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if written.is_pending() {
            let stalled = self.stalled.get_or_insert_with(|| Box::pin(sleep(self.socket.timeout())));
            ready!(stalled.as_mut().poll(context));
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        // A write that did not have to wait says nothing: the system takes it for a dead peer too.
        if self.stalled.take().is_some() {
            self.socket.active.store(true, Ordering::Relaxed);
        }
        written
    }
}

impl AsyncRead for MonitoredStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = into.filled().len();
        let read = ready!(Pin::new(&mut self.stream).poll_read(context, into));
        self.socket.received.fetch_add((into.filled().len() - before) as u64, Ordering::Relaxed);
        self.socket.active.store(true, Ordering::Relaxed);
        Poll::Ready(read)
    }
}

impl AsyncWrite for MonitoredStream {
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
