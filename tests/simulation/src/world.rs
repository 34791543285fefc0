//! A room, its clients, and the links between them.

use std::{collections::VecDeque, sync::Arc};

use anyhow::{Result, anyhow, bail, ensure};
use fastrand::Rng;
use setdress_model::{Id, Kind, validate};
use setdress_protocol::api::{
    Call, Code, Grant, LockRequest, Problem, Reply, Role, Selection, Time, UnlockRequest,
};
use setdress_store::{LevelRecord, Position, Revision, Store};
use setdress_sync::room::{self, Caller, Message, Outgoing, PeerId, Room};

use crate::{
    client::{self, Client},
    edits,
    landscape::Landscape,
    oracle::{Oracle, Tally},
    plan::{Plan, Sort, Step},
};

/// More rounds than any exchange needs. Corrections that beget corrections would go past it.
const MAX_ROUNDS: usize = 16;

struct Seat {
    client: Box<dyn Client>,
    landscape: Landscape,
    grant: Arc<Grant>,
    peer: Option<PeerId>,
    /// The epochs in which its document and its connection began.
    epochs: [usize; 2],
    up: VecDeque<Message>,
    /// An error is the close frame.
    down: VecDeque<Result<Message, Problem>>,
}

impl Seat {
    fn is_handing_in(&self) -> bool {
        self.peer.is_some() && self.epochs[0] < self.epochs[1]
    }
}

pub struct World {
    store: Arc<Store>,
    record: LevelRecord,
    room: Room,
    seats: Vec<Seat>,
    oracle: Oracle,
    random: Rng,
    now: Time,
    tally: Tally,
}

impl World {
    pub fn new(store: Arc<Store>, plan: &Plan) -> Result<Self> {
        let mut random = Rng::with_seed(plan.seed);
        let record = room::create(
            &store,
            &Id::random().to_string(),
            None,
            "start".into(),
            String::new(),
            &edits::first_level(plan.outdoors),
        )?;
        let seat = |(index, sort): (usize, &Sort)| {
            let grant = Grant::new(&index.to_string(), Role::Editor).into();
            Ok(Seat {
                client: client::new(*sort, random.u64(1..1 << 48))?,
                landscape: Landscape::default(),
                grant,
                peer: None,
                epochs: [0; 2],
                up: [].into(),
                down: [].into(),
            })
        };
        let seats = plan.clients.iter().enumerate().map(seat).collect::<Result<_>>()?;
        let room = Room::load(store.clone(), record.clone(), random.u32(..))?;
        Ok(Self {
            store,
            record,
            room,
            seats,
            oracle: Oracle::default(),
            random,
            now: Time::now(),
            tally: Tally::default(),
        })
    }

    pub fn run(mut self, plan: &Plan) -> Result<Tally> {
        self.settle()?;
        for (serial, step) in &plan.steps {
            self.now.0 += 100;
            self.room.set_time(self.now);
            self.step(*serial, *step, plan)?;
        }
        self.settle()?;
        let (level, revision) = (self.room.level().clone(), self.room.revision());
        validate(&level)?;
        let afresh = Landscape::default().follow(&level)?;
        for Seat { client, landscape, grant, .. } in &mut self.seats {
            let shown = landscape.follow(&client.shown().unwrap_or_default())?;
            ensure!(shown == afresh, "client {} has another terrain or scatter", grant.name);
        }
        let conflicts = self.call(0, Call::Conflicts)?;

        // Coming back with nothing new changes nothing, whoever has restarted.
        self.restart()?;
        self.settle()?;
        ensure!(
            self.room.revision() == revision && *self.room.level() == level,
            "a restart changed the level"
        );
        ensure!(self.call(0, Call::Conflicts)? == conflicts, "a restart changed the conflicts");
        room::check(&self.store, &self.record)?;

        let mut revisions = Vec::new();
        self.store.replay(&self.record, Position::default(), |batch| {
            batch
                .revisions
                .numbers()
                .try_for_each(|number| batch.revisions.get(number).map(|it| revisions.push(it)))
        })?;
        let Reply::Conflicts(conflicts) = conflicts else { bail!("{conflicts:?} is no list of conflicts") };
        self.oracle.judge(&revisions, &conflicts, plan.solo, &mut self.tally).map_err(|error| {
            let line =
                |it: &Revision| format!("\n{} by {}, {}: {:?}", it.number, it.author, it.label, it.deltas);
            anyhow!("{error}{}", revisions[1..].iter().map(line).collect::<String>())
        })?;
        Ok(self.tally)
    }

    fn step(&mut self, serial: u32, step: Step, plan: &Plan) -> Result<()> {
        match step {
            // Nothing can save what a stock client writes between handing in its edits and being closed.
            Step::Edit(index, _)
                if plan.clients[index] == Sort::Stock && self.seats[index].is_handing_in() => {}
            Step::Edit(index, seed) => {
                let (client, fancy) =
                    (&mut self.seats[index].client, matches!(plan.clients[index], Sort::Replica { .. }));
                if let Some(edit) = client.shown().and_then(|level| edits::edit(&level, seed, serial, fancy))
                {
                    self.oracle.wrote(index, &client.edit(edit), false);
                }
                if let Some(level) = plan.outdoors.then(|| client.shown()).flatten() {
                    self.seats[index].landscape.follow(&level)?;
                }
            }
            Step::Undo(index) | Step::Redo(index) => {
                let redo = matches!(step, Step::Redo(_));
                let client = &mut self.seats[index].client;
                if !client.ask(if redo { Call::Redo } else { Call::Undo }) {
                    self.oracle.wrote(
                        index,
                        &client.take_back_offline(Id::LEVEL.derive(serial.to_le_bytes()), redo),
                        true,
                    );
                } else if plan.solo {
                    // An editor waits for its undo, or its artist would be editing what is no longer there.
                    self.settle()?;
                }
            }
            Step::Ask(index, seed) => self.ask(index, &mut Rng::with_seed(seed)),
            Step::Up(index, count) => self.up(index, count),
            Step::Down(index, count) => self.down(index, count)?,
            Step::Exchange(index) => {
                self.up(index, usize::MAX);
                self.commit()?;
                self.down(index, usize::MAX)?;
            }
            Step::Commit => self.commit()?,
            Step::Drop(index) => self.drop_link(index),
            Step::Connect(index) => self.connect(index),
            Step::Crash(index) => {
                self.drop_link(index);
                self.seats[index].client.crash(self.random.u64(1..1 << 48))?;
            }
            Step::Checkpoint => {
                self.commit()?;
                let written = self.room.capture(true, self.random.bool()).write()?;
                self.room.adopt(written);
            }
            Step::Epoch => {
                self.commit()?;
                self.room.start_epoch(self.random.u32(..));
                self.tally.epochs += 1;
                self.commit()?;
            }
            Step::Restart => self.restart()?,
        }
        Ok(())
    }

    fn ask(&mut self, index: usize, random: &mut Rng) {
        let client = &mut self.seats[index].client;
        let nodes = client
            .shown()
            .map(|level| level.of_kind(Kind::Node).iter().map(|(id, _)| *id).collect::<Vec<_>>());
        let objects = random.choice(nodes.unwrap_or_default()).into_iter().collect();
        client.ask(match random.u8(..4) {
            0 | 1 => Call::Lock(LockRequest { objects, subtree: random.bool(), seconds: Some(5) }),
            2 => Call::Unlock(UnlockRequest::default()),
            _ => Call::ApplyConflicts(Selection { all: true, ..Selection::default() }),
        });
    }

    fn call(&mut self, index: usize, call: Call) -> Result<Reply> {
        Ok(self.room.call(&Caller { grant: self.seats[index].grant.clone(), peer: None }, call)?)
    }

    fn connect(&mut self, index: usize) {
        let seat = &mut self.seats[index];
        if seat.peer.is_none() {
            let peer = *seat.peer.insert(self.random.u64(..));
            seat.epochs[1] = self.tally.epochs;
            seat.client.connected();
            self.room.join(peer, seat.grant.clone(), seat.client.door());
        }
    }

    fn drop_link(&mut self, index: usize) {
        let seat = &mut self.seats[index];
        seat.peer.take().into_iter().for_each(|peer| self.room.leave(peer));
        seat.client.disconnected();
        (seat.up, seat.down) = Default::default();
    }

    fn restart(&mut self) -> Result<()> {
        (0..self.seats.len()).for_each(|index| self.drop_link(index));
        self.room = Room::load(self.store.clone(), self.record.clone(), self.random.u32(..))?;
        self.tally.restarts += 1;
        Ok(())
    }

    fn up(&mut self, index: usize, count: usize) {
        let seat = &mut self.seats[index];
        if let Some(peer) = seat.peer {
            seat.up.extend(seat.client.take_messages());
            seat.up.drain(..count.min(seat.up.len())).for_each(|message| self.room.receive(peer, &message));
        }
    }

    fn down(&mut self, index: usize, count: usize) -> Result<()> {
        for _ in 0..count {
            let seat = &mut self.seats[index];
            match seat.down.pop_front() {
                None => break,
                Some(Ok(message)) => seat.client.receive(&message)?,
                Some(Err(problem)) => {
                    ensure!(problem.error.contains("new document"), "client {index} was closed: {problem}");
                    if problem.code == Code::Conflict {
                        seat.epochs[0] = self.tally.epochs;
                        seat.client.outdated(self.random.u64(1..1 << 48));
                    }
                    self.drop_link(index);
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        for (peer, outgoing) in self.room.commit()? {
            let Some(seat) = self.seats.iter_mut().find(|seat| seat.peer == Some(peer)) else { continue };
            match outgoing {
                Outgoing::Message(message) => seat.down.push_back(Ok(message)),
                Outgoing::Stream(messages) => seat.down.extend(messages.map(Ok)),
                Outgoing::Close(problem) => seat.down.push_back(Err(problem)),
            }
        }
        Ok(())
    }

    /// Connects everyone, and carries messages until there are none. Then all must show one level.
    fn settle(&mut self) -> Result<()> {
        let everyone = 0..self.seats.len();
        for round in 0.. {
            ensure!(round < MAX_ROUNDS, "the messages never end");
            everyone.clone().for_each(|index| self.connect(index));
            everyone.clone().for_each(|index| self.up(index, usize::MAX));
            self.commit()?;
            if self.seats.iter().all(|seat| seat.down.is_empty()) {
                break;
            }
            everyone.clone().try_for_each(|index| self.down(index, usize::MAX))?;
        }
        for Seat { client, grant, .. } in &self.seats {
            let level = self.room.level();
            ensure!(
                client.agrees(level),
                "client {} has diverged: {:?}",
                grant.name,
                client.shown().map(|shown| level.diff(&shown))
            );
        }
        Ok(())
    }
}
