//! What leaves the room after a commit. Each message is encoded once, for all who get it.

use std::{
    cell::{LazyCell, OnceCell},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use setdress_model::{Address, Author, Id, Level};
use setdress_protocol::{
    Clocks, Frame,
    api::{self, Changes, Code, Event, Problem, RESOLVED_BYTES, Request},
};

use super::{Format, PeerId, Protocol, Room};

/// How much memory one message of a thin client's join may take to make.
const PIECE_BYTES: u64 = 2000 * RESOLVED_BYTES;
/// A batch that takes more than this is sent in such pieces too. An edit to a prefab can reach millions of objects.
const WHOLE_BYTES: u64 = 100_000 * RESOLVED_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Binary(Bytes),
    /// UTF-8.
    Text(Bytes),
}

impl Message {
    pub fn bytes(&self) -> &Bytes {
        let (Self::Binary(bytes) | Self::Text(bytes)) = self;
        bytes
    }
}

pub enum Outgoing {
    Message(Message),
    /// A whole level, to encode away from the room and no faster than the peer reads.
    Stream(Box<dyn Iterator<Item = Message> + Send>),
    Listing(Box<Listing>),
    Close(Problem),
}

/// A request for a long list. Its connection is to make the call once there is memory for the reply.
pub struct Listing {
    pub request: Request,
    /// In bytes.
    pub cost: u64,
}

/// What is to be sent once the batch is on disk.
#[derive(Default)]
pub(super) struct Outbox {
    /// Yjs frames that go ahead of everything else.
    pub first: Vec<(PeerId, Bytes)>,
    pub welcomes: Vec<(PeerId, Event)>,
    /// Who is to be sent the level, and what they have of it.
    pub joining: Vec<(PeerId, Clocks)>,
    pub touched: BTreeMap<Id, Address>,
    pub locks: bool,
    /// Whose conflicts have changed.
    pub conflicts: BTreeSet<Author>,
    /// Replies come last, so that whoever has one has seen what the edit did.
    pub events: Vec<(PeerId, Event)>,
    pub listings: Vec<(PeerId, Listing)>,
    pub closing: Vec<(PeerId, Problem)>,
    /// Counts that let an edit skip the work that nobody is there for.
    pub thin_peers: usize,
    pub replicas: usize,
}

fn encode(event: &Event, protocol: Protocol) -> Message {
    match protocol {
        Protocol::Yjs => Message::Binary(Frame::Setdress(&api::to_msgpack(event)).encode().into()),
        Protocol::Thin(Format::Msgpack) => Message::Binary(api::to_msgpack(event).into()),
        Protocol::Thin(Format::Json) => {
            Message::Text(serde_json::to_vec(event).expect("an event has a JSON form").into())
        }
    }
}

impl Protocol {
    pub fn encode(self, event: &Event) -> Message {
        encode(event, self)
    }
}

/// An event for many, made and encoded only as far as someone is there to get it.
struct LazyEvent<F> {
    event: LazyCell<Event, F>,
    encoded: [OnceCell<Message>; 3],
}

impl<F: FnOnce() -> Event> LazyEvent<F> {
    fn new(make: F) -> Self {
        Self { event: LazyCell::new(make), encoded: Default::default() }
    }

    fn encoded_for(&self, protocol: Protocol) -> Message {
        let slot = if let Protocol::Thin(format) = protocol { 1 + format as usize } else { 0 };
        self.encoded[slot].get_or_init(|| encode(&self.event, protocol)).clone()
    }
}

/// All of a level for a thin client, and then `ready`.
fn thin_join(level: &Level, revision: u64, protocol: Protocol) -> impl Iterator<Item = Message> + use<> {
    let mut objects = level.resolved();
    let chunks = std::iter::from_fn(move || {
        let (mut changes, mut cost) = (Changes::empty(revision), 0);
        while cost < PIECE_BYTES
            && let Some(resolved) = objects.next()
        {
            cost += changes.insert(resolved);
        }
        (!changes.objects.is_empty()).then_some(Event::Changes(changes))
    });
    chunks.chain([Event::Ready { revision }]).map(move |event| encode(&event, protocol))
}

/// Many changes for a thin client. It is at the revision `before` until it has the last of them.
fn thin_changes(
    level: Level,
    touched: Arc<[(Id, Address)]>,
    [before, after]: [u64; 2],
    protocol: Protocol,
) -> impl Iterator<Item = Message> {
    let mut rest = (0..touched.len()).map(move |at| touched[at].clone());
    std::iter::from_fn(move || {
        (rest.len() > 0).then(|| {
            let piece = Changes::first(&level, before, &mut rest, PIECE_BYTES);
            let revision = if rest.len() > 0 { before } else { after };
            encode(&Event::Changes(Changes { revision, ..piece }), protocol)
        })
    })
}

impl Room {
    /// `before` is the revision that the batch began at.
    pub(super) fn deliveries(&mut self, updates: &[Bytes], before: u64) -> Vec<(PeerId, Outgoing)> {
        let counts = Outbox {
            thin_peers: self.outbox.thin_peers,
            replicas: self.outbox.replicas,
            ..Outbox::default()
        };
        let mut outbox = std::mem::replace(&mut self.outbox, counts);
        let mut out: Vec<_> = outbox
            .first
            .drain(..)
            .map(|(id, frame)| (id, Outgoing::Message(Message::Binary(frame))))
            .collect();
        self.send_events(outbox.welcomes.drain(..), &mut out);
        self.broadcast(updates, before, &mut outbox, &mut out);

        for (id, clocks) in outbox.joining {
            let Some(peer) = self.peers.get_mut(&id) else { continue };
            let stream: Box<dyn Iterator<Item = Message> + Send> = match peer.protocol {
                Protocol::Yjs => Box::new(self.authority.catchup(clocks).map(Message::Binary)),
                protocol => Box::new(thin_join(&self.level, self.index.revision, protocol)),
            };
            out.push((id, Outgoing::Stream(stream)));
            if peer.is_replica() {
                out.push((
                    id,
                    Outgoing::Message(encode(&Event::Ready { revision: self.index.revision }, peer.protocol)),
                ));
            }
            if !std::mem::replace(&mut peer.live, true) {
                let everyone = if peer.gets_events {
                    encode(&Event::Presence(self.presences.peers()), peer.protocol)
                } else {
                    Message::Binary(self.presences.awareness())
                };
                out.push((id, Outgoing::Message(everyone)));
            }
        }
        self.send_events(outbox.events.into_iter(), &mut out);
        let listings =
            outbox.listings.into_iter().filter(|(id, _)| self.peers.get(id).is_some_and(|it| it.gets_events));
        out.extend(listings.map(|(id, listing)| (id, Outgoing::Listing(listing.into()))));
        for (id, problem) in outbox.closing {
            // An outdated peer stays, since what it has sent meanwhile is still taken.
            if self.peers.contains_key(&id) {
                self.leave(id);
            }
            out.push((id, Outgoing::Close(problem)));
        }
        out
    }

    fn send_events(&self, events: impl Iterator<Item = (PeerId, Event)>, out: &mut Vec<(PeerId, Outgoing)>) {
        out.extend(events.filter_map(|(id, event)| {
            let peer = self.peers.get(&id).filter(|peer| peer.gets_events)?;
            Some((id, Outgoing::Message(encode(&event, peer.protocol))))
        }));
    }

    fn broadcast(
        &mut self,
        updates: &[Bytes],
        before: u64,
        outbox: &mut Outbox,
        out: &mut Vec<(PeerId, Outgoing)>,
    ) {
        let moved = self.presences.take_changes();
        let frames = OnceCell::<Vec<Bytes>>::new();
        let awareness = OnceCell::new();
        let touched: Arc<[_]> = std::mem::take(&mut outbox.touched).into_iter().collect();
        let fits = |cost| {
            if cost <= WHOLE_BYTES { Ok(()) } else { Err(Code::TooLarge.because("send it in pieces")) }
        };
        let whole = Changes::checked(&self.level, self.index.revision, touched.iter().cloned(), &fits);
        let changes = whole.ok().map(|(changes, _)| LazyEvent::new(|| Event::Changes(changes)));
        let presence = LazyEvent::new(|| Event::Presence(self.presences.peers_among(&moved.changed)));
        let ready = LazyEvent::new(|| Event::Ready { revision: self.index.revision });
        let locks = LazyEvent::new(|| Event::Locks(self.lock_list()));
        for (id, peer) in &self.peers {
            if peer.live && peer.protocol != Protocol::Yjs && changes.is_none() {
                let revisions = [before, self.index.revision];
                let messages = thin_changes(self.level.clone(), touched.clone(), revisions, peer.protocol);
                out.push((*id, Outgoing::Stream(Box::new(messages))));
            }
            let mut send = |message| out.push((*id, Outgoing::Message(message)));
            if peer.live && peer.protocol == Protocol::Yjs {
                let frames = frames.get_or_init(|| {
                    updates.iter().map(|update| Frame::Update(update).encode().into()).collect()
                });
                frames.iter().cloned().map(Message::Binary).for_each(&mut send);
                if peer.gets_events && !updates.is_empty() {
                    send(ready.encoded_for(peer.protocol));
                }
            } else if peer.live
                // A revision whose writes were all held changes nothing, and is still the newest.
                && (!touched.is_empty() || before < self.index.revision)
                && let Some(changes) = &changes
            {
                send(changes.encoded_for(peer.protocol));
            }
            if peer.live && !peer.gets_events && (moved.heartbeat || !moved.changed.is_empty()) {
                send(Message::Binary(awareness.get_or_init(|| self.presences.awareness_of(&moved)).clone()));
            } else if peer.live && !moved.changed.is_empty() {
                send(presence.encoded_for(peer.protocol));
            }
            if peer.gets_events && outbox.locks {
                send(locks.encoded_for(peer.protocol));
            }
            if peer.gets_events && outbox.conflicts.contains(&peer.grant.name) {
                send(encode(&Event::Conflicts(self.index.conflict_count(&peer.grant.name)), peer.protocol));
            }
        }
    }
}
