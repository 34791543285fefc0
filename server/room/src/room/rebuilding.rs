//! Rebuilding the document of an [outdated peer](super::outdated_peers) from the journal.

use std::thread::{self, JoinHandle};

use setdress_model::Level;
use setdress_protocol::{
    Authority,
    api::{Code, Problem, problem},
};

use super::Room;
use crate::history::Epoch;

/// A document with more items than this would hold up the room.
const MAX_QUICK_ITEMS: usize = 20_000;

/// A thread that makes an epoch's document and its last level. Only those can tell which keys an update writes, and
/// what their author had seen.
pub(super) struct Rebuild {
    thread: JoinHandle<Result<(Authority, Level), Problem>>,
    /// Whether the room may as well wait for it.
    pub is_quick: bool,
}

impl Rebuild {
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn wait(self) -> Result<(Authority, Level), Problem> {
        self.thread.join().unwrap_or_else(|_| Err(problem!(Unavailable, "the server failed")))
    }
}

impl Room {
    pub(super) fn start_rebuild(&self, &Epoch { start, end, ref clocks }: &Epoch) -> Rebuild {
        let (store, record, timeline) = (self.store.clone(), self.record.clone(), self.timeline.clone());
        let (turn, mut document) = (self.rebuilds.clone(), Authority::new(fastrand::u32(..)));
        let thread = thread::spawn(move || {
            let _turn = turn;
            let replayed = store.replay(&record, start, |batch| {
                if batch.position > end {
                    return Err(ReplayStop::Reached);
                }
                document
                    .replay(batch.document)
                    .map_err(|error| ReplayStop::Failed(Code::Unavailable.because(error)))
            });
            if let Err(ReplayStop::Failed(problem)) = replayed {
                return Err(problem);
            }
            Ok((document, timeline.load(end.revision)?))
        });
        Rebuild { thread, is_quick: clocks.items() <= MAX_QUICK_ITEMS }
    }
}

/// Why a replay of part of the journal stopped.
enum ReplayStop {
    Reached,
    Failed(Problem),
}

impl From<setdress_store::Error> for ReplayStop {
    fn from(error: setdress_store::Error) -> Self {
        Self::Failed(error.into())
    }
}
