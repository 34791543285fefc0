//! The bounded queue from a room to one connection.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use setdress_protocol::api::{Problem, problem};
use setdress_room::Outgoing;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// How far a peer may fall behind. The bytes are shared with every other peer's queue.
const MAX_QUEUED_BYTES: usize = 32 << 20;
/// What a message costs beside its bytes, and what a join is counted as.
const MESSAGE_BYTES: usize = 128;
const STREAM_BYTES: usize = MAX_QUEUED_BYTES / 16;

#[derive(Default)]
struct QueueState {
    queued: AtomicUsize,
    cut: CancellationToken,
}

/// The room's end.
#[derive(Clone)]
pub(crate) struct PeerSender(mpsc::UnboundedSender<Option<Outgoing>>, Arc<QueueState>);

/// The connection's end.
pub(crate) struct PeerReceiver(mpsc::UnboundedReceiver<Option<Outgoing>>, Arc<QueueState>);

fn weight(outgoing: &Option<Outgoing>) -> usize {
    match outgoing {
        Some(Outgoing::Message(message)) => MESSAGE_BYTES + message.bytes().len(),
        Some(Outgoing::Stream(_)) => STREAM_BYTES,
        Some(Outgoing::Listing(_) | Outgoing::Close(_)) | None => MESSAGE_BYTES,
    }
}

impl PeerSender {
    pub fn new() -> (Self, PeerReceiver) {
        let (shared, (sender, receiver)) = (Arc::<QueueState>::default(), mpsc::unbounded_channel());
        (Self(sender, shared.clone()), PeerReceiver(receiver, shared))
    }

    /// Comes before each batch, which is queued whole however large it is. A peer that is too far behind
    /// is never skipped: it is cut off, and syncs again when it returns.
    pub fn disconnect_if_behind(&self) {
        if self.1.queued.load(Ordering::Relaxed) > MAX_QUEUED_BYTES {
            self.1.cut.cancel();
        }
    }

    pub fn send(&self, outgoing: Outgoing) {
        self.queue(Some(outgoing));
    }

    pub fn ping(&self) {
        self.queue(None);
    }

    fn queue(&self, outgoing: Option<Outgoing>) {
        self.1.queued.fetch_add(weight(&outgoing), Ordering::Relaxed);
        // The receiver goes with its connection, whose leaving is on the way to the room.
        drop(self.0.send(outgoing));
    }

    pub async fn disconnected(&self) -> Problem {
        self.1.cut.cancelled().await;
        problem!(Unavailable, "the connection fell too far behind; connect again to catch up")
    }
}

impl PeerReceiver {
    /// Waits for something to send, and takes all that there is. `None` is a ping.
    pub async fn take(&mut self, into: &mut Vec<Option<Outgoing>>) {
        self.0.recv_many(into, 256).await;
        self.1.queued.fetch_sub(into.iter().map(weight).sum(), Ordering::Relaxed);
    }
}
