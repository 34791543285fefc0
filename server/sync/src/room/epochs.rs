//! Epochs: starting the document afresh, because a replica never frees what has been overwritten.
//!
//! Only the document changes. History, undo, conflicts and thin clients know nothing of it. A replica of an
//! earlier document must never merge into this one, so its unsent edits are taken in as plain writes.

use serde::{Deserialize, Serialize};
use setdress_model::{Seen, Write};
use setdress_protocol::{
    Authority, Clocks, Rejection, Update,
    api::{Code, Problem, Time},
};
use setdress_store::{Action, Position};

use super::{Caller, Door, MAX_OBJECTS, Room, Step, calls::refusal};

/// Fewer overwrites than this are not worth an epoch, however small the level.
const LEAST_OVERWRITES: usize = 200_000;
/// An epoch closes stock Yjs clients for good, so with one connected it waits for this many times more.
const PATIENCE_WITH_STOCK_CLIENTS: usize = 5;

/// A document that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Epoch {
    /// Its commits are those after `start`, up to `end`.
    pub start: Position,
    pub end: Position,
    pub clocks: Clocks,
}

pub(super) fn ended() -> Problem {
    Code::Conflict
        .because("the level has begun a new document, and has this one's edits; start from an empty one")
}

impl Room {
    /// Whether overwrites outweigh the level, and nobody has edited it since `quiet_since`.
    pub fn wants_epoch(&self, quiet_since: Time) -> bool {
        let has_stock = self.peers.values().any(|peer| peer.door == Door::Yjs && !peer.greeted);
        let patience = if has_stock { PATIENCE_WITH_STOCK_CLIENTS } else { 1 };
        let outweigh =
            |objects: usize| self.authority.items() > objects + patience * objects.max(LEAST_OVERWRITES);
        self.books.time <= quiet_since && outweigh(0) && outweigh(self.level.len())
    }

    /// Starts a new document with the next commit. Call it just after one, with no checkpoint in hand.
    pub fn start_epoch(&mut self, salt: u32) {
        self.books.end_epoch(self.committed, self.authority.clocks());
        self.authority = Authority::new(salt);
        self.authority.seed(&self.level);
        self.growth.call_for_checkpoint();
        let replicas: Vec<_> =
            self.peers.iter().filter(|(_, peer)| peer.door == Door::Yjs).map(|(id, _)| *id).collect();
        for id in replicas {
            // They come back by themselves, and then hand in what they had on the way.
            self.close(id, Code::Unavailable.because("the level is beginning a new document"));
        }
    }

    /// What to ask a joining replica for. One of an earlier epoch need not send what the server wrote in it.
    pub(super) fn wanted(&self) -> Clocks {
        let mut clocks = self.authority.clocks();
        self.books.epochs.iter().for_each(|epoch| clocks.add_servers(&epoch.clocks));
        clocks
    }

    /// The earlier epoch that a replica is of, if it is of one.
    pub(super) fn epoch_of(&self, theirs: &Clocks) -> Option<usize> {
        let epochs = &self.books.epochs;
        let earlier =
            || epochs.iter().rposition(|epoch| theirs.descends_from(|client| epoch.clocks.get(client)));
        (!epochs.is_empty() && !theirs.descends_from(|client| self.authority.clock(client))).then(earlier)?
    }

    /// Takes in what `update` adds to an earlier epoch's document. That is rebuilt from the journal, since
    /// only it can tell which keys the update writes and what their author had seen.
    pub(super) fn salvage(&mut self, caller: &Caller, epoch: usize, update: &[u8]) -> Result<(), Problem> {
        let Epoch { start, end, ref clocks } = self.books.epochs[epoch];
        if !Update::parse(update).map_err(|error| refusal(error.into()))?.adds_to(|client| clocks.get(client))
        {
            return Ok(());
        }
        let mut document = Authority::new(fastrand::u32(..));
        self.store
            .replay(&self.record, start, |batch| match batch.position.cmp(&end) {
                std::cmp::Ordering::Greater => Err(Ended::Reached),
                _ => document
                    .replay(batch.document)
                    .map_err(|error| Ended::Failed(Code::Unavailable.because(error))),
            })
            .or_else(|ended| if let Ended::Failed(problem) = ended { Err(problem) } else { Ok(()) })?;
        let then = self.timeline.load(end.revision)?;
        let intake =
            document.receive(update, &then, || MAX_OBJECTS).map_err(|rejection| match rejection {
                Rejection::Gap => Code::Unavailable.because(rejection),
                other => refusal(other),
            })?;
        let expecting = |write: Write| match write.seen {
            Seen::Current => Write { seen: Seen::Value(then.own(write.object, &write.field)), ..write },
            _ => write,
        };
        self.submit(
            caller,
            Step::new(Action::Edit, String::new()),
            intake.writes.into_iter().map(expecting).collect(),
        )
        .map(drop)
    }
}

/// Why a replay of part of the journal stopped.
enum Ended {
    Reached,
    Failed(Problem),
}

impl From<setdress_store::Error> for Ended {
    fn from(error: setdress_store::Error) -> Self {
        Self::Failed(error.into())
    }
}
