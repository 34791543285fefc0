//! The task that owns a room: gather, work, commit, send.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use foldhash::HashMap;
use setdress_protocol::api::{Code, Problem, Time};
use setdress_store::LevelRecord;
use tokio::{
    sync::mpsc,
    task::JoinHandle,
    time::{Instant, sleep_until},
};

use super::{INBOX_MESSAGES, Input, Link, Rooms};
use crate::{
    blocking,
    room::{Checkpointed, Outgoing, PeerId, Room},
};

/// How often a silent room looks at its locks, heartbeats and checkpoints.
const TICK: Duration = Duration::from_secs(1);
/// A batch costs one socket write for each peer, whatever its size. So a room waits this long for each
/// peer from one batch to the next, which keeps writing to a small share of a core.
const PACE_PER_PEER: Duration = Duration::from_micros(40);
const MAX_PACE: Duration = Duration::from_millis(8);
/// A batch of this many messages for each peer has paid for its writes, and does not wait.
const FULL_PER_PEER: usize = 2;
/// After a checkpoint the next waits this many times as long as it took.
const CHECKPOINT_REST: u32 = 20;

pub(super) fn stopping() -> Problem {
    Code::Unavailable.because("the server is stopping")
}

pub(super) async fn run(
    rooms: Arc<Rooms>,
    record: LevelRecord,
    inbox: mpsc::Receiver<Input>,
    fate: Arc<OnceLock<Problem>>,
) {
    let name = record.name.clone();
    let mut task = Task {
        rooms: rooms.clone(),
        inbox,
        links: HashMap::default(),
        checkpoint: None,
        rested: Instant::now(),
    };
    let Err(problem) = task.serve(record).await else { return };
    if !rooms.closing.is_cancelled() {
        tracing::error!(level = name, %problem, "the room failed, and will be loaded again from its journal");
        rooms.metrics.room_failures.add(1);
    }
    // A checkpoint that is still being written must not race the next room's.
    drop(task.written().await);
    let problem = fate.get_or_init(|| problem);
    rooms.open.remove(&name);
    task.inbox.close();
    while let Some(input) = task.inbox.recv().await {
        if let Input::Join(peer, _, _, link) = input {
            task.links.insert(peer, link);
        }
    }
    task.links.values().for_each(|link| link.send(Outgoing::Close(problem.clone())));
}

struct Task {
    rooms: Arc<Rooms>,
    inbox: mpsc::Receiver<Input>,
    links: HashMap<PeerId, Link>,
    checkpoint: Option<JoinHandle<(Result<Checkpointed, Problem>, Instant)>>,
    /// When the next checkpoint may start.
    rested: Instant,
}

impl Task {
    /// Ends well only when the room has unloaded itself.
    async fn serve(&mut self, record: LevelRecord) -> Result<(), Problem> {
        let (store, name) = (self.rooms.store.clone(), record.name.clone());
        let mut room = blocking(move || Room::load(store, record, fastrand::u32(..)).map(Box::new)).await?;
        tracing::info!(level = name, revision = room.revision(), "opened");
        let closing = self.rooms.closing.clone();
        let mut closed = std::pin::pin!(closing.cancelled());
        let mut tick = tokio::time::interval(TICK.min(self.rooms.idle));
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut used, mut paced) = (Instant::now(), Instant::now());
        loop {
            let mut inputs = Vec::new();
            tokio::select! {
                biased;
                () = &mut closed => {
                    self.finish(&mut room).await;
                    return Err(stopping());
                }
                _ = self.inbox.recv_many(&mut inputs, INBOX_MESSAGES) => used = Instant::now(),
                _ = tick.tick() => {}
            }
            if inputs.is_empty() && room.is_vacant() {
                if used.elapsed() >= self.rooms.idle && self.unload(&name, &mut room).await {
                    tracing::info!(level = name, "unloaded");
                    return blocking(move || Ok(drop(room))).await;
                }
                self.tend_checkpoint(&mut room).await;
                continue;
            }
            if inputs.len() < FULL_PER_PEER * self.links.len() && paced > used + Duration::from_millis(1) {
                // Timers round up to the next millisecond.
                sleep_until(paced - Duration::from_micros(500)).await;
                inputs.extend(std::iter::from_fn(|| self.inbox.try_recv().ok()).take(INBOX_MESSAGES));
            }
            paced = Instant::now() + MAX_PACE.min(PACE_PER_PEER * self.links.len() as u32);
            room = self.work(room, inputs).await?;
            self.tend_checkpoint(&mut room).await;
        }
    }

    /// Works through one batch on a thread that may block, where a panic ends only this room.
    async fn work(&mut self, mut room: Box<Room>, inputs: Vec<Input>) -> Result<Box<Room>, Problem> {
        for input in &inputs {
            match input {
                Input::Join(peer, _, _, link) => drop(self.links.insert(*peer, link.clone())),
                Input::Leave(peer) => drop(self.links.remove(peer)),
                Input::Message(..) | Input::Ask(_) => {}
            }
        }
        let (started, revision) = (Instant::now(), room.revision());
        let (room, deliveries, answers) = blocking(move || {
            room.set_time(Time::now());
            let mut answers = Vec::new();
            for input in inputs {
                match input {
                    Input::Join(peer, grant, door, _) => room.join(peer, grant, door),
                    Input::Message(peer, message, _permit) => room.receive(peer, &message),
                    Input::Leave(peer) => room.leave(peer),
                    Input::Ask(ask) => answers.push(ask(&mut room)),
                }
            }
            let deliveries = room.commit()?;
            Ok((room, deliveries, answers))
        })
        .await?;
        self.rooms.metrics.count_batch(room.revision() - revision, started.elapsed());
        for (peer, outgoing) in deliveries {
            if let Some(link) = self.links.get(&peer) {
                link.send(outgoing);
            }
        }
        answers.into_iter().for_each(|answer| answer());
        Ok(room)
    }

    async fn tend_checkpoint(&mut self, room: &mut Room) {
        if self.checkpoint.as_ref().is_some_and(JoinHandle::is_finished) {
            self.written().await.into_iter().for_each(|written| room.adopt(written));
        }
        if self.checkpoint.is_none() && self.rested <= Instant::now() {
            self.start_checkpoint(room, false);
        }
    }

    fn start_checkpoint(&mut self, room: &mut Room, closing: bool) {
        self.checkpoint = room.checkpoint(closing).map(|checkpoint| {
            tokio::task::spawn_blocking(|| {
                let started = Instant::now();
                (checkpoint.write(), Instant::now() + started.elapsed() * CHECKPOINT_REST)
            })
        });
    }

    /// Waits for the checkpoint in hand. One that fails costs only time at the next load.
    async fn written(&mut self) -> Option<Checkpointed> {
        let (result, rested) = self.checkpoint.take()?.await.ok()?;
        self.rested = rested;
        result.inspect_err(|problem| tracing::warn!(%problem, "a checkpoint could not be written")).ok()
    }

    async fn finish(&mut self, room: &mut Room) {
        self.written().await.into_iter().for_each(|written| room.adopt(written));
        self.start_checkpoint(room, true);
    }

    /// Takes the room off the list, unless someone has come for it. Whoever comes later loads it afresh.
    async fn unload(&mut self, name: &str, room: &mut Room) -> bool {
        self.finish(room).await;
        self.written().await.into_iter().for_each(|written| room.adopt(written));
        self.rooms
            .open
            .remove_if(name, |_, handle| handle.inbox.strong_count() == 1 && self.inbox.is_empty())
            .is_some()
    }
}
