//! A room, its clients, and the links between them.

use std::{collections::VecDeque, sync::Arc};

use anyhow::{Context as _, Result, bail, ensure};
use fastrand::Rng;
use setdress_model::{Delta, Id, Kind, validate};
use setdress_protocol::REPLICA_CLIENTS;
use setdress_protocol::api::{
    Call, Code, Grant, LockRequest, Problem, Reply, Role, Selection, Time, UnlockRequest,
};
use setdress_room::{Caller, Message, Outgoing, PeerId, Room};
use setdress_store::Store;

use crate::{
    branching::{ExportedFile, JudgedRoom},
    client::{self, Client},
    edits,
    oracle::{Counts, Intent},
    plan::{ClientKind, Operation, Plan},
    terrain::EvaluatedWorld,
};

/// More rounds than any exchange needs. Corrections that beget corrections would go past it.
const MAX_ROUNDS: usize = 16;

struct Participant {
    client: Box<dyn Client>,
    terrain: EvaluatedWorld,
    grant: Arc<Grant>,
    peer: Option<PeerId>,
    up: VecDeque<Message>,
    /// An error is the close frame.
    down: VecDeque<Result<Message, Problem>>,
}

/// Half of them win ties against the server, as those of a library with 53-bit ids do.
fn client_id(random: &mut Rng) -> u64 {
    let id = random.u64(1..1 << 48);
    if id.is_multiple_of(2) { id } else { id % REPLICA_CLIENTS.end }
}

pub struct Simulation<'a> {
    store: Arc<Store>,
    main: JudgedRoom,
    branch: JudgedRoom,
    exported: Option<ExportedFile>,
    participants: Vec<Participant>,
    random: Rng,
    now: Time,
    counts: &'a mut Counts,
}

impl<'a> Simulation<'a> {
    pub fn new(store: Arc<Store>, plan: &Plan, counts: &'a mut Counts) -> Result<Self> {
        let mut random = Rng::with_seed(plan.seed);
        let record = setdress_room::create(
            &store,
            &Id::random().to_string(),
            None,
            "start".into(),
            String::new(),
            &edits::first_level(plan.has_terrain),
        )?;
        let participant = |(index, kind): (usize, &ClientKind)| {
            let grant = Grant::new(&index.to_string(), Role::Editor).into();
            Ok(Participant {
                client: client::new(*kind, client_id(&mut random))?,
                terrain: EvaluatedWorld::default(),
                grant,
                peer: None,
                up: [].into(),
                down: [].into(),
            })
        };
        let participants = plan.clients.iter().enumerate().map(participant).collect::<Result<_>>()?;
        let mut main = JudgedRoom::open(&store, record, random.u32(..))?;
        let branch = main.room.view().branch(&Id::random().to_string(), None, "start".into())?;
        let stock = plan.clients.iter().enumerate().filter(|(_, kind)| **kind == ClientKind::Stock);
        main.oracle.fields.stock = stock.map(|(index, _)| index.to_string()).collect();
        Ok(Self {
            branch: JudgedRoom::open(&store, branch, random.u32(..))?,
            store,
            main,
            exported: None,
            participants,
            random,
            now: Time::now(),
            counts,
        })
    }

    pub fn run(mut self, plan: &Plan) -> Result<()> {
        self.settle()?;
        for (serial, step) in &plan.steps {
            self.now.0 += 100;
            self.main.room.set_time(self.now);
            self.step(*serial, *step, plan)?;
        }
        self.settle()?;
        let (level, revision) = (self.main.room.level().clone(), self.main.room.revision());
        validate(&level)?;
        let afresh = EvaluatedWorld::default().follow(&level)?;
        for Participant { client, terrain, grant, .. } in &mut self.participants {
            let shown = terrain.follow(&client.shown().unwrap_or_default())?;
            ensure!(shown == afresh, "client {} has another terrain or scatter", grant.name);
        }
        let conflicts = self.call(0, Call::Conflicts)?;

        // Coming back with nothing new changes nothing, whoever has restarted.
        self.restart()?;
        self.settle()?;
        ensure!(
            self.main.room.revision() == revision && *self.main.room.level() == level,
            "a restart changed the level"
        );
        ensure!(self.call(0, Call::Conflicts)? == conflicts, "a restart changed the conflicts");
        let Reply::Conflicts(conflicts) = conflicts else { bail!("{conflicts:?} is no list of conflicts") };
        self.main.judge(&self.store, &conflicts, plan.solo, self.counts)?;
        self.branch.judge(&self.store, &[], false, self.counts).context("on the branch")?;
        Ok(())
    }

    fn step(&mut self, serial: u32, step: Operation, plan: &Plan) -> Result<()> {
        match step {
            Operation::Edit(index, seed) => {
                let (shown, operations) =
                    (self.participants[index].client.shown(), plan.clients[index] != ClientKind::Stock);
                if let Some(edit) = shown.and_then(|level| edits::edit(&level, seed, serial, operations)) {
                    self.main.oracle.fields.note_operations(index, &edit);
                    self.watch(index, edit.id, false, |client| client.edit(edit));
                }
                let client = &self.participants[index].client;
                if let Some(level) = plan.has_terrain.then(|| client.shown()).flatten() {
                    self.participants[index].terrain.follow(&level)?;
                }
            }
            Operation::Undo(index) | Operation::Redo(index) => {
                let redo = matches!(step, Operation::Redo(_));
                let client = &mut self.participants[index].client;
                if !client.ask(if redo { Call::Redo } else { Call::Undo }) {
                    let id = Id::LEVEL.derive(serial.to_le_bytes());
                    self.watch(index, id, true, |client| client.take_back_offline(id, redo));
                } else if plan.solo {
                    // An editor waits for its undo, or its artist would be editing what is no longer there.
                    self.settle()?;
                }
            }
            Operation::Ask(index, seed) => {
                self.ask(index, &mut Rng::with_seed(seed));
                if plan.solo {
                    self.settle()?;
                }
            }
            Operation::Up(index, count) => self.up(index, count),
            Operation::Down(index, count) => self.down(index, count)?,
            Operation::Exchange(index) => {
                self.up(index, usize::MAX);
                self.commit()?;
                self.down(index, usize::MAX)?;
            }
            Operation::Commit => self.commit()?,
            Operation::Drop(index) => self.drop_link(index),
            Operation::Connect(index) => self.connect(index),
            Operation::Crash(index) => {
                self.drop_link(index);
                self.participants[index].client.crash(client_id(&mut self.random))?;
            }
            Operation::Checkpoint => {
                self.commit()?;
                let written = self.main.room.capture(true, self.random.bool()).write()?;
                self.main.room.adopt(written);
            }
            Operation::Epoch => {
                self.commit()?;
                self.main.room.start_epoch(self.random.u32(..));
                self.counts.epochs += 1;
                self.commit()?;
            }
            Operation::Restart => self.restart()?,
            Operation::WorkOnBranch(seed) => self.branch.work_alone(seed, serial)?,
            Operation::Merge(index, into_main) => self.as_account(index, plan, |this, author| {
                this.counts.merges += 1;
                if into_main {
                    this.main.merge(&this.branch, author)
                } else {
                    this.branch.merge(&this.main, "branch")
                }
            })?,
            Operation::Revert(index, seed) => self.as_account(index, plan, |this, author| {
                this.counts.reverts += 1;
                this.main.revert(author, &mut Rng::with_seed(seed))
            })?,
            // Baking a terrain would take most of the run.
            Operation::Export if plan.has_terrain => {}
            Operation::Export => {
                self.commit()?;
                self.exported = Some(self.main.export()?);
            }
            Operation::Reimport(index, seed) => self.as_account(index, plan, |this, author| {
                let Some(file) = this.exported.take() else { return Ok(()) };
                this.counts.imports += 1;
                this.main.reimport(&this.store, file, author, &mut Rng::with_seed(seed), serial * 2)
            })?,
        }
        Ok(())
    }

    /// Does something over HTTP, between two commits. A stock client's account is left to its own writes.
    fn as_account(
        &mut self,
        index: usize,
        plan: &Plan,
        work: impl FnOnce(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        let author =
            if plan.clients[index] == ClientKind::Stock { "lead".to_owned() } else { index.to_string() };
        self.commit()?;
        work(self, &author)?;
        self.branch.room.commit()?;
        self.commit()
    }

    /// Has a client make a change under `id`, and tells the oracle what its artist saw.
    fn watch(
        &mut self,
        index: usize,
        id: Id,
        is_undo: bool,
        change: impl FnOnce(&mut dyn Client) -> Vec<Delta>,
    ) {
        let client = &mut *self.participants[index].client;
        let (Some(seen), base, is_blind) = (client.shown(), client.base(), client.is_blind()) else { return };
        let unanswered_since = client.unanswered_since();
        let deltas = change(client);
        let mut made = seen.clone();
        made.apply(&deltas);
        let made = (!deltas.is_empty() || is_undo).then_some(made);
        if made.is_none() {
            self.main.oracle.fields.operations.insert(id);
        }
        self.main.oracle.edits.insert(id, Intent { base, unanswered_since, seen, made, is_blind });
        self.main.oracle.fields.wrote(index, &deltas, is_undo);
    }

    fn ask(&mut self, index: usize, random: &mut Rng) {
        let client = &mut self.participants[index].client;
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
        Ok(self
            .main
            .room
            .call(&Caller { grant: self.participants[index].grant.clone(), peer: None }, call)?)
    }

    fn connect(&mut self, index: usize) {
        let participant = &mut self.participants[index];
        if participant.peer.is_none() {
            let peer = *participant.peer.insert(self.random.u64(..));
            participant.client.connected();
            self.main.room.join(peer, participant.grant.clone(), participant.client.protocol());
        }
    }

    fn drop_link(&mut self, index: usize) {
        let participant = &mut self.participants[index];
        participant.peer.take().into_iter().for_each(|peer| self.main.room.leave(peer));
        participant.client.disconnected();
        (participant.up, participant.down) = Default::default();
    }

    fn restart(&mut self) -> Result<()> {
        (0..self.participants.len()).for_each(|index| self.drop_link(index));
        self.main.room = Room::load(self.store.clone(), self.main.record.clone(), self.random.u32(..))?;
        self.counts.restarts += 1;
        Ok(())
    }

    fn up(&mut self, index: usize, count: usize) {
        let participant = &mut self.participants[index];
        if let Some(peer) = participant.peer {
            participant.up.extend(participant.client.take_messages());
            participant
                .up
                .drain(..count.min(participant.up.len()))
                .for_each(|message| self.main.room.receive(peer, &message));
        }
    }

    fn down(&mut self, index: usize, count: usize) -> Result<()> {
        for _ in 0..count {
            let participant = &mut self.participants[index];
            match participant.down.pop_front() {
                None => break,
                Some(Ok(message)) => participant.client.receive(&message)?,
                Some(Err(problem)) => {
                    ensure!(problem.error.contains("new document"), "client {index} was closed: {problem}");
                    if problem.code == Code::Conflict {
                        // The server reads on until the client has answered the close frame.
                        self.up(index, usize::MAX);
                        self.commit()?;
                        self.participants[index].client.outdated(client_id(&mut self.random));
                    }
                    self.drop_link(index);
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        for (peer, outgoing) in self.main.room.commit()? {
            let Some(participant) =
                self.participants.iter_mut().find(|participant| participant.peer == Some(peer))
            else {
                continue;
            };
            match outgoing {
                Outgoing::Message(message) => participant.down.push_back(Ok(message)),
                Outgoing::Stream(messages) => participant.down.extend(messages.map(Ok)),
                Outgoing::Listing(_) => unreachable!("no long list is asked for"),
                Outgoing::Close(problem) => participant.down.push_back(Err(problem)),
            }
        }
        Ok(())
    }

    /// Connects everyone, and carries messages until there are none. Then all must show one level.
    fn settle(&mut self) -> Result<()> {
        let everyone = 0..self.participants.len();
        for round in 0.. {
            ensure!(round < MAX_ROUNDS, "the messages never end");
            everyone.clone().for_each(|index| self.connect(index));
            everyone.clone().for_each(|index| self.up(index, usize::MAX));
            // A stock client of an earlier document is closed once it has been silent for a second.
            self.now.0 += 1000;
            self.main.room.set_time(self.now);
            self.commit()?;
            if self.participants.iter().all(|participant| participant.down.is_empty()) {
                break;
            }
            everyone.clone().try_for_each(|index| self.down(index, usize::MAX))?;
        }
        for Participant { client, grant, .. } in &self.participants {
            let level = self.main.room.level();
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
