//! Stock Yjs clients of an earlier document, which must never merge into the present one.
//!
//! An outdated peer's updates go into a rebuilt copy of its own document, and what they write there is taken in as plain
//! writes. It is closed once it has fallen silent.

use std::{collections::BTreeSet, sync::Arc};

use setdress_model::{Context, Field, Id, Level, Reason, Seen, Write, rule};
use setdress_protocol::{
    Authority, Clocks, Frame, LateWrites, Rejection, Update,
    api::{Code, Fault, Grant, Problem, Time},
};
use setdress_store::Action;

use super::{
    Caller, PeerId, RevisionInfo, Room, calls::refusal, peers::MAX_FAILED_SYNCS,
    presence::MAX_STATES_PER_CONNECTION,
};
use crate::{
    history::Epoch,
    memory::{rebuilt_size, room_size},
};

/// An outdated peer is closed when it has not written for this long.
const SILENCE_MILLISECONDS: u64 = 1000;
/// It sees nothing of the level meanwhile, so one that never stops is closed after this long.
const STAY_MILLISECONDS: u64 = 10_000;
/// A rebuilt document is as large as it ever was, so outdated peers take turns. The others come back by themselves.
const MAX_REBUILT: usize = 2;
/// Set in a client id, which has at most 53 bits, to note how far its writes have been offered by someone else.
const OFFERED: u64 = 1 << 62;

/// A stock client of an earlier document.
pub(super) struct OutdatedPeer {
    grant: Arc<Grant>,
    /// None if its document began after the backup that the level is restored from.
    epoch: Option<usize>,
    /// Its document, and the level as that shows it. They are rebuilt only if it has anything new.
    document: Option<(Authority, Level)>,
    /// Its answer, while it has had nothing new. Its next write may follow one in there that an earlier visit handed in.
    unread: Vec<u8>,
    /// The client ids that its awareness has named.
    own_clients: Vec<u64>,
    /// Whether it has yet to answer a SyncStep1.
    asked: bool,
    failed_syncs: u32,
    came: Time,
    wrote: Time,
    /// What it has sent before it hears of that is still taken.
    is_closed: bool,
}

impl Room {
    /// Whether a document that the level has no trace of may yet be its own, and hold this peer's edits.
    pub(super) fn may_have_lost_document(&self, id: PeerId) -> bool {
        self.record.epoch_start > 0 && self.peers.get(&id).is_some_and(super::Peer::is_stock_editor)
    }

    /// Takes a peer off the list, and goes on to read its edits. It refuses one that has none to hand in this way.
    pub(super) fn keep_as_outdated(&mut self, id: PeerId, epoch: Option<usize>) -> Result<(), Problem> {
        let Some(peer) = self.peers.get(&id).filter(|peer| peer.is_stock_editor()) else {
            return Err(Code::Conflict.because("the level has begun a new document; start from an empty one"));
        };
        let outdated = OutdatedPeer {
            grant: peer.grant.clone(),
            epoch,
            document: None,
            unread: Vec::new(),
            own_clients: Vec::new(),
            asked: peer.asked,
            failed_syncs: 0,
            came: self.now,
            wrote: self.now,
            is_closed: false,
        };
        self.leave(id);
        self.outdated_peers.insert(id, outdated);
        Ok(())
    }

    pub(super) fn close_outdated_peers(&mut self) {
        for (id, peer) in self.outdated_peers.iter_mut().filter(|(_, it)| !it.is_closed) {
            let since = |time: Time| self.now.0.abs_diff(time.0);
            if peer.asked {
                // Its answer may be long on its way, and others need the turn. The document is rebuilt when it comes.
                peer.document.take_if(|_| since(peer.wrote) >= STAY_MILLISECONDS);
            } else if since(peer.wrote) >= SILENCE_MILLISECONDS || since(peer.came) >= STAY_MILLISECONDS {
                peer.is_closed = true;
                let why = "the level has begun a new document, and has this one's edits; start from an empty one, with disableBc";
                self.outbox.closing.push((*id, Code::Conflict.because(why)));
            }
        }
    }

    /// About how many bytes the outdated peers take.
    pub(super) fn outdated_peers_size(&self) -> u64 {
        let documents = self.outdated_peers.values().filter_map(|peer| peer.document.as_ref());
        documents
            .map(|(document, level)| room_size(level.len(), document.items(), document.log_bytes()))
            .sum::<u64>()
            + self.outdated_peers.values().map(|peer| peer.unread.len() as u64).sum::<u64>()
    }

    /// Takes a frame of an outdated peer's. After an error it is one no more.
    pub(super) fn receive_late(&mut self, id: PeerId, frame: Frame) -> Result<(), Problem> {
        let Some(mut peer) = self.outdated_peers.remove(&id) else { return Ok(()) };
        match frame {
            Frame::Awareness(entries) => {
                let room = MAX_STATES_PER_CONNECTION.saturating_sub(peer.own_clients.len());
                let present = entries.iter().filter(|entry| entry.state != "null");
                peer.own_clients.extend(present.take(room).map(|entry| entry.client));
            }
            Frame::SyncStep2(bytes) | Frame::Update(bytes) => {
                let answers = matches!(frame, Frame::SyncStep2(_));
                (peer.asked, peer.wrote) = (peer.asked && !answers, self.now);
                let epoch = peer.epoch.map(|epoch| &self.index.epochs[epoch]);
                let known = epoch.map_or(self.level.len(), |epoch| epoch.clocks.items_of_clients());
                let update = Update::parse_repeating(bytes, known).map_err(|error| refusal(error.into()))?;
                if let Some(clocks) = self.take_late_update(&mut peer, &update)?
                    && !std::mem::replace(&mut peer.asked, true)
                {
                    peer.failed_syncs += 1;
                    if peer.failed_syncs > MAX_FAILED_SYNCS {
                        return Err(Code::Unavailable.because(Rejection::Gap));
                    }
                    self.outbox.first.push((id, Frame::SyncStep1(&clocks.encode()).encode().into()));
                }
                if answers && peer.document.is_none() {
                    peer.unread = bytes.to_vec();
                }
            }
            _ => {}
        }
        self.outdated_peers.insert(id, peer);
        Ok(())
    }

    /// Takes in what an update adds to an outdated peer's document. If it depends on something that has yet to come,
    /// this gives the state vector to ask for that with.
    fn take_late_update(
        &mut self,
        peer: &mut OutdatedPeer,
        update: &Update,
    ) -> Result<Option<Clocks>, Problem> {
        let epoch = peer.epoch.map(|epoch| &self.index.epochs[epoch]);
        // A restore has lost what colleagues wrote after the backup, and a replica must not bring that back unasked.
        let is_restored = epoch.is_none_or(|epoch| epoch.end.sequence <= self.record.epoch_start);
        // Of an unknown document, nothing tells what even its own author saw.
        let is_own = |client| !is_restored || epoch.is_some() && peer.own_clients.contains(&client);
        // What has only been offered as a conflict is still its author's to hand in.
        let mark = |client| if is_own(client) { client } else { client | OFFERED };
        let taken = |client| {
            let handed_in = self.index.handed_in.get(client).max(self.index.handed_in.get(mark(client)));
            // Another tab can have filled it with this document too.
            epoch.map_or(0, |epoch| epoch.clocks.get(client)).max(handed_in).max(self.authority.clock(client))
        };
        if peer.document.is_none() && !update.adds_to(taken) {
            return Ok(None);
        }
        let (document, seen) = match &mut peer.document {
            Some(rebuilt) => rebuilt,
            None => {
                // One that has been closed for good will not come again.
                if !peer.is_closed {
                    self.check_turn_to_rebuild(epoch)?;
                }
                peer.document.insert(match epoch {
                    Some(epoch) => self.rebuild(epoch)?,
                    // Its client sends all of it.
                    None => (Authority::new(fastrand::u32(..)), self.level.clone()),
                })
            }
        };
        let unread = std::mem::take(&mut peer.unread);
        if let Ok(answer) = Update::parse(&unread)
            && let Ok(late) = document.receive_late(&answer, seen, taken, is_own)
        {
            rule(seen, late.earlier, &Context::open());
        }
        let LateWrites { earlier, own, others, clocks } =
            match document.receive_late(update, seen, taken, is_own) {
                Err(Rejection::Gap) => return Ok(Some(document.clocks())),
                received => received.map_err(refusal)?,
            };
        if epoch.is_none() && self.is_of_another_level(document) {
            // An edit can overtake the answer, which then holds it too.
            peer.document = None;
            return if peer.asked { Ok(None) } else { Err(refusal(Rejection::Foreign)) };
        }
        let clocks: Clocks = clocks.into_iter().map(|(client, clock)| (mark(client), clock)).collect();
        rule(seen, earlier, &Context::open());
        let expecting = |write| Some(self.expecting_shown(write, &peer.grant.name, epoch?, seen));
        let lost = Seen::Held(
            Reason::Changed,
            "it was written after the backup that the level is restored from".into(),
        );
        let batches: [Vec<Write>; 2] = [
            own.iter().filter_map(expecting).collect(),
            others.into_iter().map(|write| Write { seen: lost.clone(), ..write }).collect(),
        ];
        let written = Vec::from_iter(own.iter().map(|write| (write.object, write.field.clone())));
        rule(seen, own, &Context::open());
        let caller = Caller { grant: peer.grant.clone(), peer: None };
        // Neither may land alone, or it would land again with the next visit.
        for writes in &batches {
            match self.grow_by_writes(writes) {
                // It has been told that its edits are in. They count once they have landed.
                Err(problem) if peer.is_closed && problem.fault == Some(Fault::LevelMemory) => {}
                counted => counted?,
            }
        }
        for writes in batches.into_iter().filter(|writes| !writes.is_empty()) {
            self.write(&caller, RevisionInfo::new(Action::Edit, String::new()), writes);
        }
        if is_restored {
            self.dismiss_offers(&written);
        }
        self.index.handed_in.join(&clocks);
        self.batch.document.handed_in.join(&clocks);
        Ok(None)
    }

    /// Whether a document has none of the level's objects. Its edits must not show here, even as conflicts.
    fn is_of_another_level(&self, document: &Authority) -> bool {
        let is_here = |id| id != Id::LEVEL && self.level.object(id).is_some();
        self.level.all().any(|(id, _)| is_here(id)) && !document.objects().any(is_here)
    }

    /// Ends the conflicts in which colleagues' clients offered the very values that these fields now have.
    fn dismiss_offers(&mut self, fields: &[(Id, Field)]) {
        for account in self.index.last_revisions().into_keys().collect::<BTreeSet<_>>() {
            let is_offered = |(id, field): &&(Id, Field)| {
                let mut held = self.index.held_on(&account, *id);
                held.any(|(_, held)| held.field == *field && held.value == self.level.own(*id, field))
            };
            let offered = Vec::from_iter(fields.iter().filter(is_offered).cloned());
            self.dismiss(&account, self.index.conflicts_on(&account, &offered));
        }
    }

    /// A write that was fresh in its own document must still find the value that its author was `shown`.
    fn expecting_shown(&self, write: &Write, author: &str, epoch: &Epoch, shown: &Level) -> Write {
        // A client may have erased a value that it handed in before, and then `shown` lacks it.
        let since = epoch.end.revision.max(self.index.last_merge_by(author));
        let follows_own = (self.index.writers(write.object))
            .any(|(writer, last)| **writer == *author && last.field == write.field && last.revision > since);
        match write.seen {
            Seen::Current if !follows_own => {
                Write { seen: Seen::Value(shown.own(write.object, &write.field)), ..write.clone() }
            }
            _ => write.clone(),
        }
    }

    /// Refuses one more document while there is no room for it. Its client keeps its edits, and comes again.
    fn check_turn_to_rebuild(&self, epoch: Option<&Epoch>) -> Result<(), Problem> {
        if self.outdated_peers.values().filter(|it| it.document.is_some()).count() >= MAX_REBUILT {
            let why = "the level has begun a new document, and is taking in others' edits; connect again";
            return Err(Code::Unavailable.because(why));
        }
        let items = epoch.map_or(self.level.len(), |epoch| epoch.clocks.items());
        self.timeline.check_growth(self.outdated_peers_size() + rebuilt_size(&self.level, items))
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
