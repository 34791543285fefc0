//! Epochs: starting the document afresh, because a replica never frees what has been overwritten.
//!
//! Only the document changes. History, undo, conflicts and thin clients know nothing of it. A replica of an
//! earlier document must never merge into this one. The Rust client hands in its unsent edits by itself, and a stock
//! client becomes an [outdated peer](super::outdated_peers).

use setdress_protocol::{
    Authority, Clocks,
    api::{Code, Time},
};

use super::{Protocol, Room};

/// Fewer overwrites than this are not worth an epoch, however small the level.
const LEAST_OVERWRITES: usize = 200_000;
/// An epoch closes stock Yjs clients for good, so with one connected it waits for this many times more.
const STOCK_CLIENT_FACTOR: usize = 5;

impl Room {
    /// Whether overwrites outweigh the level or fill the memory, and nobody has edited it since `quiet_since`.
    pub fn wants_epoch(&self, quiet_since: Time) -> bool {
        let has_stock = self.peers.values().any(|peer| peer.protocol == Protocol::Yjs && !peer.gets_events);
        let factor = if has_stock { STOCK_CLIENT_FACTOR } else { 1 };
        let outweigh =
            |objects: usize| self.authority.items() > objects + factor * objects.max(LEAST_OVERWRITES);
        self.index.time <= quiet_since
            && (outweigh(0) && outweigh(self.level.len()) || self.needs_smaller_document())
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
            let is_admitted =
                self.peers[&id].live && self.keep_as_outdated(id, Some(self.index.epochs.len() - 1)).is_ok();
            if !is_admitted {
                // It comes back by itself, and then finds out which document it has.
                self.close(id, Code::Unavailable.because("the level is beginning a new document"));
            }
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
        epochs.iter().rposition(|epoch| theirs.overlaps(&epoch.clocks))
    }
}
