//! A replica's side of the conversation with its room.

use std::collections::VecDeque;

use setdress_model::{Address, Id, Write};
use setdress_protocol::{Document, Frame};

use super::{Identity, Record, Replica, Step, new_client_id};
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
pub enum News {
    /// These resolved objects have changed or gone.
    Changed(Vec<(Id, Address)>),

    Saved(Id, Answer),
    Replied(u64, Reply),
    /// Presence, locks, the count of conflicts or a notice.
    Event(Event),
    DiskFailed(Error),
}

#[derive(Default)]
pub(super) struct Link {
    status: Status,
    frames: Vec<Vec<u8>>,
    requests: u64,
    /// The request of each edit in the outbox that this connection has carried.
    in_flight: VecDeque<u64>,
    /// The server's document, while the replica's own is outdated.
    successor: Option<Document>,
}

impl Link {
    fn send(&mut self, call: Call, wants_reply: bool) -> u64 {
        self.requests += 1;
        let request = Request { id: wants_reply.then_some(self.requests), call };
        self.frames.push(Frame::Setdress(&api::to_msgpack(&request)).encode());
        self.requests
    }
}

impl Replica {
    pub fn status(&self) -> &Status {
        &self.link.status
    }

    /// The frames to send, in order.
    pub fn take_frames(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.link.frames)
    }

    /// Call this when a connection has opened.
    pub fn connected(&mut self) {
        self.disconnected(None);
        self.link.send(Call::Hello, false);
    }

    /// Call this when the connection has ended, with the refusal if it was final.
    pub fn disconnected(&mut self, refusal: Option<Problem>) {
        self.link = Link {
            status: refusal.map_or(Status::Offline, Status::Refused),
            requests: self.link.requests,
            ..Link::default()
        };
    }

    /// Call this when the server has closed with code 4409: it has begun a new document, or been restored.
    ///
    /// The old one stays in use, online or not, until the new one has arrived and has every edit.
    pub fn outdated(&mut self) {
        self.keep(Record::Outdated);
    }

    fn succeed(&mut self) {
        let ready = self.link.status == Status::Online && self.state.outbox.is_empty();
        if let Some(successor) = self.link.successor.take_if(|_| ready) {
            let deltas = self.document.level().diff(successor.level());
            (self.document, self.state.outdated) = (successor, false);
            self.report(&deltas);
            self.rewrite();
        }
    }

    /// Asks the room something, after all edits so far. Gives the number that the reply will carry.
    pub fn call(&mut self, call: Call, wants_reply: bool) -> Result<u64> {
        match &self.link.status {
            Status::CatchingUp | Status::Online => Ok(self.link.send(call, wants_reply)),
            Status::Offline => Err(Error::Offline),
            Status::Refused(problem) => Err(problem.clone().into()),
        }
    }

    pub(super) fn send_outbox(&mut self) {
        if !matches!(self.link.status, Status::CatchingUp | Status::Online) {
            return;
        }
        for unsaved in self.state.outbox.range(self.link.in_flight.len()..) {
            let heading = unsaved.step.heading.clone();
            let call = if self.state.outdated {
                Call::Writes(
                    heading,
                    unsaved.step.deltas().iter().flatten().flat_map(Write::of).map(Into::into).collect(),
                )
            } else {
                Call::Update(heading, unsaved.update.clone())
            };
            let request = self.link.send(call, true);
            self.link.in_flight.push_back(request);
        }
    }

    /// Takes one frame. After an error, end the connection.
    pub fn receive(&mut self, frame: &[u8]) -> Result<()> {
        match Frame::parse(frame).map_err(Error::protocol)? {
            Frame::Update(update) if let Some(successor) = &mut self.link.successor => {
                successor.apply(update).map_err(Error::protocol)?;
            }
            Frame::Update(update) => {
                let deltas = self.document.apply(update).map_err(Error::protocol)?;
                self.report(&deltas);
                self.keep(Record::Received(update.to_vec().into()));
            }
            // The level came in the updates before this.
            Frame::SyncStep2(_) => {
                self.link.status = Status::Online;
                self.succeed();
                if !self.state.loaded {
                    self.keep(Record::Loaded);
                }
            }
            Frame::Setdress(body) => {
                return self.receive_event(api::from_msgpack(body).map_err(Error::protocol)?);
            }
            // The outbox is all that the server can lack, and presence comes as events.
            Frame::SyncStep1(_) | Frame::Awareness(_) | Frame::QueryAwareness => {}
        }
        Ok(())
    }

    fn receive_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Welcome { level, name, role, .. } => self.welcomed(Identity { level, name, role })?,
            Event::Step { heading, deltas } => self.keep(Record::Stepped(Step { heading, deltas })),
            Event::Reply { id: Some(id), reply } if self.link.in_flight.front() == Some(&id) => match reply {
                Reply::Answer(answer) => {
                    let edit = self.state.outbox[0].step.heading.id;
                    self.link.in_flight.pop_front();
                    self.keep(Record::Saved(edit));
                    self.succeed();
                    self.news.push(News::Saved(edit, answer));
                }
                Reply::Refused(problem) => return Err(problem.into()),
                other => return Err(Error::protocol(format_args!("an edit was answered with {other:?}"))),
            },
            Event::Reply { id: Some(id), reply } => self.news.push(News::Replied(id, reply)),
            other => self.news.push(News::Event(other)),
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
            _ => self.keep(Record::Welcomed(identity)),
        }
        self.link.status = Status::CatchingUp;
        self.link.successor = self.state.outdated.then(|| Document::new(new_client_id()));
        let clocks = self.link.successor.as_ref().unwrap_or(&self.document).clocks();
        self.link.frames.push(Frame::SyncStep1(&clocks).encode());
        self.send_outbox();
        Ok(())
    }
}
