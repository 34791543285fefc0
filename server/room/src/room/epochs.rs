//! Epochs: starting the document afresh, because a replica never frees what has been overwritten.
//!
//! Only the document changes. History, undo, conflicts and thin clients know nothing of it. A replica of an
//! earlier document must never merge into this one. The Rust client hands in its unsent edits by itself. A stock
//! client becomes a [`Latecomer`]: its updates go into a rebuilt copy of its own document, and what they write
//! there is taken in as plain writes. It is closed once it has fallen silent.

use std::sync::Arc;

use setdress_model::{Context, Level, Reason, Seen, Write, rule};
use setdress_protocol::{
    Authority, Clocks, Frame, LateWrites, Rejection, Update,
    api::{Code, Grant, Problem, Right, Time},
};
use setdress_store::Action;

use super::{Caller, PeerId, Protocol, RevisionInfo, Room, calls::refusal};
use crate::history::Epoch;

/// Fewer overwrites than this are not worth an epoch, however small the level.
const LEAST_OVERWRITES: usize = 200_000;
/// An epoch closes stock Yjs clients for good, so with one connected it waits for this many times more.
const STOCK_CLIENT_FACTOR: usize = 5;
/// A latecomer is closed when it has not written for this long.
const SILENCE_MILLISECONDS: u64 = 1000;
/// It sees nothing of the level meanwhile, so one that never stops is closed after this long.
const STAY_MILLISECONDS: u64 = 10_000;
/// Tabs of one browser speak for each other.
const MAX_OWN_CLIENTS: usize = 16;

/// A stock client of an earlier document.
pub(super) struct Latecomer {
    grant: Arc<Grant>,
    epoch: usize,
    /// Its document, and the level as that shows it. They are rebuilt only if it has anything new.
    document: Option<(Authority, Level)>,
    /// The client ids that its awareness has named.
    own_clients: Vec<u64>,
    /// Whether it has yet to answer a SyncStep1.
    asked: bool,
    came: Time,
    wrote: Time,
    /// What it has sent before it hears of that is still taken.
    is_closed: bool,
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
            let is_admitted =
                self.peers[&id].live && self.keep_as_latecomer(id, self.index.epochs.len() - 1).is_ok();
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

    /// Takes a peer off the list, and goes on to read its edits. It refuses one that has none to hand in this way.
    pub(super) fn keep_as_latecomer(&mut self, id: PeerId, epoch: usize) -> Result<(), Problem> {
        let is_stock_editor = |peer: &&super::Peer| !peer.gets_events && peer.grant.role.has(Right::Edit);
        let Some(peer) = self.peers.get(&id).filter(is_stock_editor) else {
            return Err(Code::Conflict.because("the level has begun a new document; start from an empty one"));
        };
        let latecomer = Latecomer {
            grant: peer.grant.clone(),
            epoch,
            document: None,
            own_clients: Vec::new(),
            asked: peer.asked,
            came: self.now,
            wrote: self.now,
            is_closed: false,
        };
        self.leave(id);
        self.latecomers.insert(id, latecomer);
        Ok(())
    }

    pub(super) fn close_latecomers(&mut self) {
        for (id, latecomer) in self.latecomers.iter_mut().filter(|(_, it)| !it.is_closed && !it.asked) {
            let since = |time: Time| self.now.0.abs_diff(time.0);
            if since(latecomer.wrote) >= SILENCE_MILLISECONDS || since(latecomer.came) >= STAY_MILLISECONDS {
                latecomer.is_closed = true;
                let why = "the level has begun a new document, and has this one's edits; start from an empty one, with disableBc";
                self.outbox.closing.push((*id, Code::Conflict.because(why)));
            }
        }
    }

    /// Takes a frame of a latecomer's. After an error it is one no more.
    pub(super) fn receive_late(&mut self, id: PeerId, frame: Frame) -> Result<(), Problem> {
        let Some(mut latecomer) = self.latecomers.remove(&id) else { return Ok(()) };
        match frame {
            Frame::Awareness(entries) => {
                let room = MAX_OWN_CLIENTS.saturating_sub(latecomer.own_clients.len());
                let present = entries.iter().filter(|entry| entry.state != "null");
                latecomer.own_clients.extend(present.take(room).map(|entry| entry.client));
            }
            Frame::SyncStep2(bytes) | Frame::Update(bytes) => {
                let answers = matches!(frame, Frame::SyncStep2(_));
                (latecomer.asked, latecomer.wrote) = (latecomer.asked && !answers, self.now);
                let update = Update::parse_message(bytes).map_err(|error| refusal(error.into()))?;
                if let Some(clocks) = self.take_late_update(&mut latecomer, &update)?
                    && !std::mem::replace(&mut latecomer.asked, true)
                {
                    self.outbox.first.push((id, Frame::SyncStep1(&clocks.encode()).encode().into()));
                }
            }
            _ => {}
        }
        self.latecomers.insert(id, latecomer);
        Ok(())
    }

    /// Takes in what an update adds to a latecomer's document. If it depends on something that has yet to come,
    /// this gives the state vector to ask for that with.
    fn take_late_update(
        &mut self,
        latecomer: &mut Latecomer,
        update: &Update,
    ) -> Result<Option<Clocks>, Problem> {
        let epoch = &self.index.epochs[latecomer.epoch];
        // Another tab can have filled it with this document too.
        let taken = |client| {
            epoch.clocks.get(client).max(self.index.handed_in.get(client)).max(self.authority.clock(client))
        };
        if latecomer.document.is_none() && !update.adds_to(taken) {
            return Ok(None);
        }
        let (document, seen) = match &mut latecomer.document {
            Some(rebuilt) => rebuilt,
            None => latecomer.document.insert(self.rebuild(epoch)?),
        };
        // A restore has lost what colleagues wrote after the backup, and a replica must not bring that back unasked.
        let is_restored = epoch.end.sequence <= self.record.epoch_start;
        let is_own = |client| !is_restored || latecomer.own_clients.contains(&client);
        let LateWrites { earlier, own, others, clocks } =
            match document.receive_late(update, seen, taken, is_own) {
                Err(Rejection::Gap) => return Ok(Some(document.clocks())),
                received => received.map_err(refusal)?,
            };
        rule(seen, earlier, &Context::open());
        // A client may have erased a value that it handed in before, and then `seen` lacks it.
        let author = &latecomer.grant.name;
        let follows_own = |write: &Write| {
            let since = epoch.end.revision.max(self.index.last_merge_by(author));
            self.index
                .writers(write.object)
                .any(|(writer, last)| writer == author && last.field == write.field && last.revision > since)
        };
        let expecting = |write: &Write| match write.seen {
            Seen::Current if !follows_own(write) => {
                Write { seen: Seen::Value(seen.own(write.object, &write.field)), ..write.clone() }
            }
            _ => write.clone(),
        };
        let lost = Seen::Held(
            Reason::Changed,
            "it was written after the backup that the level is restored from".into(),
        );
        let batches: [Vec<Write>; 2] = [
            own.iter().map(expecting).collect(),
            others.into_iter().map(|write| Write { seen: lost.clone(), ..write }).collect(),
        ];
        rule(seen, own, &Context::open());
        let caller = Caller { grant: latecomer.grant.clone(), peer: None };
        for writes in batches.into_iter().filter(|writes| !writes.is_empty()) {
            self.write(&caller, RevisionInfo::new(Action::Edit, String::new()), writes)?;
        }
        self.index.handed_in.join(&clocks);
        self.batch.document.handed_in.join(&clocks);
        Ok(None)
    }

    /// An epoch's document and its last level. Only that can tell which keys an update writes, and what their author
    /// had seen.
    fn rebuild(&self, &Epoch { start, end, .. }: &Epoch) -> Result<(Authority, Level), Problem> {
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
        Ok((document, self.timeline.load(end.revision)?))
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
