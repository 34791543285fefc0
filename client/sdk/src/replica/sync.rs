//! The sync protocol, from the replica's side.

use std::collections::VecDeque;

use bytes::Bytes;
use setdress_model::{Address, Id, Write};
use setdress_protocol::{Document, Frame};

use super::{Identity, Replica, ReplicaRecord, UndoEntry, new_client_id};
use crate::{
    Error, Result,
    api::{self, Answer, Call, Code, Event, Problem, Reply, Request},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    /// Edits wait in the outbox, and the session keeps trying to connect.
    #[default]
    Offline,
    CatchingUp,
    Online,
    /// The server has refused for good, as for a revoked token. Unsaved edits stay in the outbox.
    Refused(Problem),
}

#[derive(Debug)]
pub enum ReplicaEvent {
    /// These resolved objects have changed or gone.
    Changed(Vec<(Id, Address)>),
    Saved(Id, Answer),
    Replied(u64, Reply),
    /// Presence, locks, the count of conflicts or a notice.
    Event(Event),
    DiskFailed(Error),
}

#[derive(Default)]
pub(super) struct SyncState {
    status: Status,
    frames: Vec<Vec<u8>>,
    requests: u64,
    /// The request of each edit in the outbox that this connection has carried.
    in_flight: VecDeque<u64>,
    /// The server's document, while the replica's own is outdated.
    next_document: Option<Document>,
    /// The updates since the last revision that the server named, and that revision.
    pending: Vec<Bytes>,
    revision: Option<u64>,
    /// The history that the server's revisions are in.
    history: u64,
}

impl SyncState {
    fn send(&mut self, call: Call, wants_reply: bool) -> u64 {
        self.requests += 1;
        let request = Request { id: wants_reply.then_some(self.requests), call };
        self.frames.push(Frame::Setdress(&api::to_msgpack(&request)).encode());
        self.requests
    }
}

impl Replica {
    pub fn status(&self) -> &Status {
        &self.sync.status
    }

    /// The frames to send, in order.
    pub fn take_frames(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.sync.frames)
    }

    /// Call this when a connection has opened.
    pub fn connected(&mut self) {
        self.disconnected(None);
        self.sync.send(Call::Hello, false);
    }

    /// Call this when the connection has ended, with the refusal if it was final.
    pub fn disconnected(&mut self, refusal: Option<Problem>) {
        self.sync = SyncState {
            status: refusal.map_or(Status::Offline, Status::Refused),
            requests: self.sync.requests,
            ..SyncState::default()
        };
    }

    /// Call this when the server has closed with code 4409: it has begun a new document, or been restored.
    ///
    /// The old one stays in use, online or not, until the new one has arrived and has every edit.
    pub fn outdated(&mut self) {
        self.record(ReplicaRecord::Outdated);
    }

    /// Moves to the server's new document, once it has arrived and has every edit.
    fn switch_document(&mut self) {
        let ready = self.sync.status == Status::Online && self.state.outbox.is_empty();
        if let Some(next_document) = self.sync.next_document.take_if(|_| ready) {
            let deltas = self.document.level().diff(next_document.level());
            (self.document, self.state.outdated) = (next_document, false);
            (self.state.revision, self.state.history) = (self.sync.revision, Some(self.sync.history));
            self.report_changes(&deltas);
            self.compact();
        }
    }

    /// Asks the room something, after all edits so far. Gives the number that the reply will carry.
    pub fn call(&mut self, call: Call, wants_reply: bool) -> Result<u64> {
        match &self.sync.status {
            Status::CatchingUp | Status::Online => Ok(self.sync.send(call, wants_reply)),
            Status::Offline => Err(Error::Offline),
            Status::Refused(problem) => Err(problem.clone().into()),
        }
    }

    /// Sends the edits that this connection has not carried yet.
    pub(super) fn send_outbox(&mut self) -> Result<()> {
        if !matches!(self.sync.status, Status::CatchingUp | Status::Online) {
            return Ok(());
        }
        for unsaved in self.state.outbox.range(self.sync.in_flight.len()..) {
            let heading = unsaved.entry.heading.clone();
            let call = if self.state.outdated {
                match unsaved.entry.deltas() {
                    Ok(deltas) => {
                        Call::Writes(heading, deltas.iter().flat_map(Write::of).map(Into::into).collect())
                    }
                    // Later edits may build on this one, so they all stay in the outbox.
                    Err(problem) => {
                        self.disconnected(Some(problem.clone()));
                        return Err(problem.into());
                    }
                }
            } else {
                Call::Update(heading, unsaved.update.clone())
            };
            let request = self.sync.send(call, true);
            self.sync.in_flight.push_back(request);
        }
        Ok(())
    }

    /// Takes one frame. After an error, end the connection.
    pub fn receive(&mut self, frame: &[u8]) -> Result<()> {
        match Frame::parse(frame).map_err(Error::protocol)? {
            Frame::Update(update) if let Some(next_document) = &mut self.sync.next_document => {
                next_document.apply(update).map_err(Error::protocol)?;
            }
            // An edit's base must be all that it saw, so these wait until their revision is known.
            Frame::Update(update) if self.state.loaded => self.sync.pending.push(update.to_vec().into()),
            Frame::Update(update) => {
                self.document.apply(update).map_err(Error::protocol)?;
                self.record(ReplicaRecord::Received(update.to_vec().into()));
            }
            Frame::Setdress(body) => {
                return self.receive_event(api::from_msgpack(body).map_err(Error::protocol)?);
            }
            // The outbox is all that the server can lack. The end of a catch-up, and presence, come as events.
            Frame::SyncStep1(_) | Frame::SyncStep2(_) | Frame::Awareness(_) | Frame::QueryAwareness => {}
        }
        Ok(())
    }

    fn receive_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Welcome { level, name, role, history, .. } => {
                self.sync.history = history;
                self.welcomed(Identity { level, name, role })?;
            }
            Event::Ready { revision } => self.reach(revision)?,
            Event::Step { heading, deltas } => {
                self.record(ReplicaRecord::Stepped(UndoEntry { heading, deltas }))
            }
            Event::Reply { id: Some(id), reply } if self.sync.in_flight.front() == Some(&id) => match reply {
                Reply::Answer(answer) => {
                    let edit = self.state.outbox[0].entry.heading.id;
                    self.sync.in_flight.pop_front();
                    self.record(ReplicaRecord::Saved(edit));
                    self.switch_document();
                    self.events.push(ReplicaEvent::Saved(edit, answer));
                }
                Reply::Refused(problem) => return Err(problem.into()),
                other => return Err(Error::protocol(format_args!("an edit was answered with {other:?}"))),
            },
            Event::Reply { id: Some(id), reply } => self.events.push(ReplicaEvent::Replied(id, reply)),
            other => self.events.push(ReplicaEvent::Event(other)),
        }
        Ok(())
    }

    /// Takes in the updates that have arrived, which lead to `revision`.
    fn reach(&mut self, revision: u64) -> Result<()> {
        self.sync.revision = Some(revision);
        if self.sync.next_document.is_none() {
            let updates = std::mem::take(&mut self.sync.pending);
            for update in &updates {
                let deltas = self.document.apply(update).map_err(Error::protocol)?;
                self.report_changes(&deltas);
            }
            self.record(ReplicaRecord::Reached(revision, self.sync.history, updates));
        }
        self.sync.status = Status::Online;
        self.switch_document();
        if !self.state.loaded {
            self.record(ReplicaRecord::Loaded);
        }
        Ok(())
    }

    /// Nothing is sent before it is known to be for this level and from this account.
    fn welcomed(&mut self, identity: Identity) -> Result<()> {
        match &self.state.identity {
            Some(known) if known.level != identity.level => {
                return Err(Code::Invalid
                    .because("this replica is of another level; open this one in a new folder")
                    .into());
            }
            Some(known) if known.name != identity.name => {
                return Err(Code::Invalid
                    .because(format_args!("this replica is {}'s; open the level in a new folder", known.name))
                    .into());
            }
            Some(known) if *known == identity => {}
            _ => self.record(ReplicaRecord::Welcomed(identity)),
        }
        self.sync.status = Status::CatchingUp;
        self.sync.next_document = self.state.outdated.then(|| Document::new(new_client_id()));
        let clocks = self.sync.next_document.as_ref().unwrap_or(&self.document).clocks();
        self.sync.frames.push(Frame::SyncStep1(&clocks).encode());
        self.send_outbox()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replica::UnsavedEdit;

    #[test]
    fn a_damaged_edit_stays_in_the_outbox_and_is_not_sent_as_an_empty_one() {
        let mut replica = Replica::new(1);
        let entry = UndoEntry { heading: api::Heading::new("Move"), deltas: "rot".into() };
        replica.record(ReplicaRecord::Edited(UnsavedEdit { entry, update: Default::default() }));
        replica.outdated();

        let identity = Identity { level: Id::LEVEL, name: "Ana".into(), role: api::Role::Editor };
        let error = replica.welcomed(identity).unwrap_err();
        assert!(error.to_string().contains("copy of \"Move\" is damaged"), "{error}");
        assert!(matches!(replica.status(), Status::Refused(_)));
        assert_eq!((replica.take_frames().len(), replica.unsaved().len()), (0, 1));
    }
}
