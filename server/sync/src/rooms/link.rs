//! The bounded queue from a room to one connection.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering},
};

use setdress_protocol::api::{Code, Problem};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::room::Outgoing;

/// How far a peer may fall behind. The bytes are shared with every other peer's queue.
const MAX_QUEUED_BYTES: usize = 32 << 20;
/// What a message costs beside its bytes, and what a join is counted as.
const MESSAGE_BYTES: usize = 128;
const STREAM_BYTES: usize = MAX_QUEUED_BYTES / 16;

#[derive(Default)]
struct Shared {
    queued: AtomicUsize,
    cut: CancellationToken,
    cause: OnceLock<Problem>,
}

/// The room's end.
#[derive(Clone)]
pub(crate) struct Link(mpsc::UnboundedSender<Outgoing>, Arc<Shared>);

/// The connection's end.
pub(crate) struct Outlet(mpsc::UnboundedReceiver<Outgoing>, Arc<Shared>);

fn weight(outgoing: &Outgoing) -> usize {
    match outgoing {
        Outgoing::Message(message) => MESSAGE_BYTES + message.bytes().len(),
        Outgoing::Stream(_) => STREAM_BYTES,
        Outgoing::Close(_) => 0,
    }
}

impl Link {
    pub fn new() -> (Self, Outlet) {
        let (shared, (sender, receiver)) = (Arc::<Shared>::default(), mpsc::unbounded_channel());
        (Self(sender, shared.clone()), Outlet(receiver, shared))
    }

    /// A peer that is too far behind is never skipped: it is cut off, and syncs again when it returns.
    pub fn send(&self, outgoing: Outgoing) {
        if self.1.queued.fetch_add(weight(&outgoing), Ordering::Relaxed) > MAX_QUEUED_BYTES {
            self.cut(
                Code::Unavailable.because("the connection fell too far behind; connect again to catch up"),
            );
        } else {
            // The receiver goes with its connection, whose leaving is on the way to the room.
            drop(self.0.send(outgoing));
        }
    }

    /// Ends the connection ahead of all that is queued.
    pub fn cut(&self, problem: Problem) {
        self.1.cause.get_or_init(|| problem);
        self.1.cut.cancel();
    }

    pub async fn was_cut(&self) -> Problem {
        self.1.cut.cancelled().await;
        self.1.cause.get().cloned().expect("a cut has a cause")
    }
}

impl Outlet {
    /// Waits for something to send, and takes all that there is.
    pub async fn take(&mut self, into: &mut Vec<Outgoing>) {
        self.0.recv_many(into, 256).await;
        self.1.queued.fetch_sub(into.iter().map(weight).sum(), Ordering::Relaxed);
    }
}
