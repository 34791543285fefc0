//! Epochs: starting the document afresh, because a replica never frees what has been overwritten.
//!
//! Only the document changes. History, undo, conflicts and thin clients know nothing of it. A replica of an
//! earlier document must never merge into this one, so its unsent edits are taken in as plain writes.

use setdress_model::{Seen, Write};
use setdress_protocol::{
    Authority, Clocks, Rejection, Update,
    api::{Code, Problem, Time},
};
use setdress_store::Action;

use super::{Caller, Protocol, RevisionInfo, Room, calls::refusal};
use crate::{MAX_OBJECTS, history::Epoch};

/// Fewer overwrites than this are not worth an epoch, however small the level.
const LEAST_OVERWRITES: usize = 200_000;
/// An epoch closes stock Yjs clients for good, so with one connected it waits for this many times more.
const STOCK_CLIENT_FACTOR: usize = 5;

pub(super) fn ended() -> Problem {
    Code::Conflict
        .because("the level has begun a new document, and has this one's edits; start from an empty one")
}

impl Room {
    /// Whether overwrites outweigh the level, and nobody has edited it since `quiet_since`.
    pub fn wants_epoch(&self, quiet_since: Time) -> bool {
        let has_stock = self.peers.values().any(|peer| peer.protocol == Protocol::Yjs && !peer.gets_events);
        let factor = if has_stock { STOCK_CLIENT_FACTOR } else { 1 };
        let outweigh =
            |objects: usize| self.authority.items() > objects + factor * objects.max(LEAST_OVERWRITES);
        self.index.time <= quiet_since && outweigh(0) && outweigh(self.level.len())
    }

    /// Starts a new document with the next commit. Call it just after one, with no checkpoint in hand.
    pub fn start_epoch(&mut self, salt: u32) {
        self.index.end_epoch(self.committed, self.authority.clocks());
        self.authority = Authority::new(salt);
        self.authority.seed(&self.level);
        self.growth.call_for_checkpoint();
        let replicas: Vec<_> =
            self.peers.iter().filter(|(_, peer)| peer.protocol == Protocol::Yjs).map(|(id, _)| *id).collect();
        for id in replicas {
            // They come back by themselves, and then hand in what they had on the way.
            self.close(id, Code::Unavailable.because("the level is beginning a new document"));
        }
    }

    /// What to ask a joining replica for. One of an earlier epoch need not send what the server wrote in it.
    pub(super) fn wanted(&self) -> Clocks {
        let mut clocks = self.authority.clocks();
        self.index.epochs.iter().for_each(|epoch| clocks.add_servers(&epoch.clocks));
        clocks
    }

    /// The earlier epoch that a replica is of, if it is of one.
    pub(super) fn epoch_of(&self, theirs: &Clocks) -> Option<usize> {
        let epochs = &self.index.epochs;
        if epochs.is_empty() || theirs.descends_from(|client| self.authority.clock(client)) {
            return None;
        }
        epochs.iter().rposition(|epoch| theirs.descends_from(|client| epoch.clocks.get(client)))
    }

    /// Takes in what `update` adds to an earlier epoch's document. That is rebuilt from the journal, since
    /// only it can tell which keys the update writes and what their author had seen.
    pub(super) fn recover_edits(
        &mut self,
        caller: &Caller,
        epoch: usize,
        update: &[u8],
    ) -> Result<(), Problem> {
        let Epoch { start, end, ref clocks } = self.index.epochs[epoch];
        if !Update::parse(update).map_err(|error| refusal(error.into()))?.adds_to(|client| clocks.get(client))
        {
            return Ok(());
        }
        let mut document = Authority::new(fastrand::u32(..));
        let replayed = self.store.replay(&self.record, start, |batch| {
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
        self.write(
            caller,
            RevisionInfo::new(Action::Edit, String::new()),
            intake.writes.into_iter().map(expecting).collect(),
        )
        .map(drop)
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
