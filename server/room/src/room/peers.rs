//! Connections: who is in the room, and what their messages mean.

use std::sync::Arc;

use setdress_protocol::{
    Clocks, Frame, Rejection, Update,
    api::{self, Call, Code, Event, Fault, Grant, Problem, Reply, Request, RequestOutline, Right},
};
use setdress_store::Action;

use super::{
    Caller, Listing, Message, PeerId, RevisionInfo, Room,
    calls::{only_reads, refusal},
};

/// How often in a row a replica may answer with an update that cannot be applied.
pub(super) const MAX_FAILED_SYNCS: u32 = 16;
/// A list that takes more memory than this is not queued, but made when its connection can send it.
const MAX_QUEUED_LIST_BYTES: u64 = 1 << 20;
/// A reply stays in memory until its peer has read it. At this cost it is about as large as a message may be.
const MAX_LIST_BYTES: u64 = 192 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Msgpack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Replicas, which speak the Yjs protocol.
    Yjs,
    /// Clients that send commands and get resolved objects.
    Thin(Format),
}

pub(super) struct Peer {
    pub grant: Arc<Grant>,
    pub protocol: Protocol,
    /// Whether it gets events. A stock Yjs client would not know them.
    pub gets_events: bool,
    /// Whether it has been sent the level, so that changes can follow.
    pub live: bool,
    /// Whether it has yet to answer a SyncStep1.
    pub asked: bool,
    failed_syncs: u32,
    /// Whether it only stays to be sent what this batch has done.
    is_closing: bool,
}

impl Peer {
    pub fn is_stock_editor(&self) -> bool {
        !self.gets_events && self.grant.role.has(Right::Edit)
    }

    pub fn is_replica(&self) -> bool {
        self.protocol == Protocol::Yjs && self.gets_events
    }
}

fn malformed(error: setdress_protocol::Malformed) -> Problem {
    Code::Invalid.because(format_args!("bad message: {error}"))
}

/// Parses a request, if its caller may make it and it fits in memory.
fn parse(caller: &Caller, bytes: &[u8], is_json: bool) -> Result<Request, Problem> {
    if bytes.len() as u64 > api::SMALL_MESSAGE_BYTES
        && !caller.grant.role.has(Right::Edit)
        && !RequestOutline::of(bytes, is_json).is_presence()
    {
        caller.grant.role.require(Right::Edit)?;
    }
    api::check_value_count(bytes, is_json)?;
    if is_json {
        setdress_model::from_json(bytes).map_err(|error| Code::Invalid.because(error))
    } else {
        api::from_msgpack(bytes)
    }
}

impl Room {
    pub fn join(&mut self, id: PeerId, grant: Arc<Grant>, protocol: Protocol) {
        self.peers.insert(
            id,
            Peer {
                grant,
                protocol,
                gets_events: false,
                live: false,
                asked: false,
                failed_syncs: 0,
                is_closing: false,
            },
        );
        match protocol {
            // This must come first. A replica that gets the state before it is asked for its own
            // erases the offline values that lost.
            Protocol::Yjs => self.request_updates(id, &self.wanted()),
            Protocol::Thin(_) => {
                self.welcome(id);
                self.outbox.joining.push((id, Clocks::default()));
            }
        }
    }

    pub fn leave(&mut self, id: PeerId) {
        self.outdated_peers.remove(&id);
        if self.peers.remove(&id).is_some() {
            self.count_peers();
            self.presences.leave(id);
            self.release_locks_of(id);
        }
    }

    /// Takes one websocket message. One that breaks the protocol ends its connection.
    pub fn receive(&mut self, id: PeerId, message: &Message) {
        if self.outdated_peers.contains_key(&id) {
            let frame = Frame::parse(message.bytes()).map_err(malformed);
            return frame
                .and_then(|frame| self.receive_late(id, frame))
                .unwrap_or_else(|why| self.close(id, why));
        }
        let Some(peer) = self.peers.get(&id).filter(|peer| !peer.is_closing) else { return };
        let caller = Caller { grant: peer.grant.clone(), peer: Some(id) };
        let outcome = match (peer.protocol, message) {
            (Protocol::Yjs, Message::Binary(bytes)) => self.receive_frame(id, &caller, bytes),
            (Protocol::Yjs, Message::Text(_)) => {
                Err(Code::Invalid.because("the Yjs protocol has no text messages"))
            }
            (Protocol::Thin(_), Message::Binary(bytes) | Message::Text(bytes)) => {
                let is_json = matches!(message, Message::Text(_));
                self.request(id, &caller, parse(&caller, bytes, is_json), || {
                    RequestOutline::of(bytes, is_json).id
                })
            }
        };
        let Err(problem) = outcome else { return };
        match self.peers.get_mut(&id) {
            // Its earlier edits have landed, so it gets their changes and their replies first.
            Some(peer) if problem.fault == Some(Fault::LevelMemory) => {
                peer.is_closing = true;
                self.outbox.closing.push((id, problem));
            }
            _ => self.close(id, problem),
        }
    }

    pub(super) fn close(&mut self, id: PeerId, problem: Problem) {
        self.leave(id);
        self.outbox.closing.push((id, problem));
    }

    fn request(
        &mut self,
        peer: PeerId,
        caller: &Caller,
        request: Result<Request, Problem>,
        request_id: impl FnOnce() -> Option<u64>,
    ) -> Result<(), Problem> {
        let cost = request.as_ref().map_or(0, |request| self.listing_cost(caller, &request.call));
        let (id, reply) = match request {
            Ok(Request { id, .. }) if cost > MAX_LIST_BYTES => (
                id,
                Err(Code::TooLarge.because("this list is too long for a websocket; make the call over HTTP")),
            ),
            // A call that changes anything keeps its place among the others.
            Ok(request) if cost > MAX_QUEUED_LIST_BYTES && only_reads(&request.call) => {
                let listing = request.id.map(|_| (peer, Listing { request, cost }));
                self.outbox.listings.extend(listing);
                return Ok(());
            }
            // A replica that holds an update which the room has not taken can never sync again.
            Ok(Request { id, call: call @ Call::Update(..) }) => (id, Ok(self.call(caller, call)?)),
            // An edit that must wait is sent again on a new connection, so that no later one overtakes it.
            Ok(Request { id, call: call @ (Call::Edit(_) | Call::Writes(..)) }) => {
                match self.call(caller, call) {
                    Err(problem) if problem.fault == Some(Fault::LevelMemory) => return Err(problem),
                    reply => (id, reply),
                }
            }
            Ok(Request { id, call }) => (id, self.call(caller, call)),
            Err(problem) => (request_id(), Err(problem)),
        };
        if id.is_some() || reply.is_err() {
            self.outbox.events.push((peer, Event::Reply { id, reply: reply.unwrap_or_else(Reply::Refused) }));
        }
        Ok(())
    }

    fn receive_frame(&mut self, id: PeerId, caller: &Caller, bytes: &[u8]) -> Result<(), Problem> {
        let writes = caller.grant.role.has(Right::Edit);
        match Frame::parse(bytes).map_err(malformed)? {
            Frame::SyncStep1(clocks) => {
                let clocks = Clocks::parse(clocks).map_err(malformed)?;
                let (epoch, admitted) = (self.epoch_of(&clocks), self.authority.admit(&clocks));
                if epoch.is_some() || admitted.is_err() && self.may_have_lost_document(id) {
                    return self.keep_as_outdated(id, epoch);
                }
                if let Some(probe) = admitted.map_err(refusal)?.filter(|_| writes) {
                    self.request_updates(id, &probe);
                }
                self.outbox.joining.retain(|(peer, _)| *peer != id);
                self.outbox.joining.push((id, clocks));
            }
            // Stock clients always answer, and may pass on what they have from another tab.
            Frame::SyncStep2(_) if !writes => {}
            Frame::Update(update) if !writes => {
                if self.authority.is_news(update).map_err(malformed)? {
                    caller.grant.role.require(Right::Edit)?;
                }
            }
            Frame::SyncStep2(update) => self.receive_update(id, caller, update, true)?,
            Frame::Update(update) => self.receive_update(id, caller, update, false)?,
            Frame::Awareness(entries) => {
                for renewal in self.presences.receive(caller, &entries)? {
                    self.outbox.first.push((id, renewal));
                }
            }
            Frame::QueryAwareness => self.outbox.first.push((id, self.presences.awareness())),
            Frame::Setdress(body) => self.request(id, caller, Ok(parse(caller, body, false)?), || None)?,
        }
        Ok(())
    }

    fn receive_update(
        &mut self,
        id: PeerId,
        caller: &Caller,
        update: &[u8],
        answers: bool,
    ) -> Result<(), Problem> {
        self.grow_by_update(update)?;
        let outcome = self.take_update(caller, RevisionInfo::new(Action::Edit, String::new()), update);
        let Some(peer) = self.peers.get_mut(&id) else { return Ok(()) };
        peer.asked &= !answers;
        match outcome {
            Ok(_) => peer.failed_syncs = 0,
            // The answer that is on its way was made after this update, and so holds it.
            Err(Rejection::Gap) if peer.asked => {}
            Err(Rejection::Gap) if peer.failed_syncs < MAX_FAILED_SYNCS => {
                peer.failed_syncs += 1;
                self.request_updates(id, &self.authority.clocks());
            }
            Err(Rejection::Gap) => return Err(Code::Unavailable.because(Rejection::Gap)),
            // Another tab has filled it with an earlier document.
            Err(Rejection::Foreign) => {
                let epoch = Update::parse(update).ok().and_then(|it| self.epoch_of(&it.clocks()));
                if epoch.is_none() && !self.may_have_lost_document(id) {
                    return Err(refusal(Rejection::Foreign));
                }
                self.keep_as_outdated(id, epoch)?;
                return self.receive_late(id, Frame::Update(update));
            }
            Err(rejection) => return Err(refusal(rejection)),
        }
        Ok(())
    }

    fn request_updates(&mut self, id: PeerId, clocks: &Clocks) {
        if let Some(peer) = self.peers.get_mut(&id) {
            peer.asked = true;
        }
        self.outbox.first.push((id, Frame::SyncStep1(&clocks.encode()).encode().into()));
    }

    pub(super) fn greet(&mut self, peer: Option<PeerId>) -> Result<(), Problem> {
        let id = peer.ok_or_else(|| Code::Invalid.because("only a websocket can be greeted"))?;
        self.welcome(id);
        Ok(())
    }

    fn welcome(&mut self, id: PeerId) {
        let Some(peer) = self.peers.get_mut(&id).filter(|peer| !peer.gets_events) else { return };
        peer.gets_events = true;
        let Grant { name, role, .. } = (*peer.grant).clone();
        // A stock Yjs client takes no locks, and is never welcomed.
        self.reclaim_locks(&name, id);
        let conflicts = Event::Conflicts(self.index.conflict_count(&name));
        let welcome = Event::Welcome {
            level: self.record.id,
            name,
            role,
            peer: self.presences.client_of(id),
            history: self.history(),
        };
        self.outbox.welcomes.push((id, welcome));
        self.outbox.events.extend([(id, Event::Locks(self.lock_list())), (id, conflicts)]);
        self.count_peers();
    }

    fn count_peers(&mut self) {
        self.outbox.replicas = self.peers.values().filter(|peer| peer.is_replica()).count();
        self.outbox.thin_peers = self.peers.values().filter(|peer| peer.protocol != Protocol::Yjs).count();
    }
}
