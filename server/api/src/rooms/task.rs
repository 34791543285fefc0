//! The task that owns a room: gather, work, commit, send.

use std::{collections::VecDeque, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::FutureExt;
use setdress_protocol::api::{Fault, Problem, Time, problem};
use setdress_room::{Checkpointed, Outgoing, PeerId, Room};
use setdress_store::{Error, LevelRecord, blocking};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{Handle, INBOX_MESSAGES, Input, PeerSender, RoomStatus, Rooms};

/// How often a silent room looks at its locks, heartbeats and checkpoints.
const TICK: Duration = Duration::from_secs(1);
/// A batch costs one socket write for each peer, whatever its size. So a room waits this long for each
/// peer from one batch to the next, which keeps writing to a small share of a core.
const PACE_PER_PEER: Duration = Duration::from_micros(70);
const MAX_PACE: Duration = Duration::from_millis(8);
/// A batch ends after this much work, so that sending it overlaps with working on the next, and so that
/// costly messages cannot pile up their replies. Where a commit takes longer, so does a batch, up to a point.
const BATCH_WORK: Duration = Duration::from_millis(1);
const MAX_BATCH_WORK: Duration = Duration::from_millis(50);
/// How long nobody must have edited for an epoch to start. It leaves replicas time to return after a restart.
const QUIET: Duration = Duration::from_secs(30);
/// After a checkpoint the next waits this many times as long as it took.
const CHECKPOINT_REST: u32 = 20;

pub(crate) fn stopping() -> Problem {
    problem!(Unavailable, "the server is stopping")
}

pub(super) async fn run(
    rooms: Arc<Rooms>,
    record: LevelRecord,
    inbox: mpsc::Receiver<Input>,
    status: Arc<RoomStatus>,
    outdated: CancellationToken,
) {
    let name = record.name.clone();
    let mut task = RoomTask {
        rooms: rooms.clone(),
        outdated: outdated.clone(),
        status: status.clone(),
        unload: None,
        inbox,
        inputs: VecDeque::new(),
        budget: BATCH_WORK,
        senders: HashMap::default(),
        checkpoint: None,
        rested: Instant::now(),
    };
    let serving = async {
        match &rooms.cluster {
            Some(cluster) => cluster.holding(record, |record| task.serve(record)).await,
            None => task.serve(record).await,
        }
    };
    let problem = match AssertUnwindSafe(serving).catch_unwind().await {
        Ok(Ok(())) => return,
        Ok(Err(problem)) => problem,
        Err(_) => problem!(Unavailable, "the server failed"),
    };
    // A commit may have found that out before this server was told.
    let is_outdated = outdated.is_cancelled() || problem.fault == Some(Fault::LevelChanged);
    if problem.fault == Some(Fault::LevelMemory) {
        tracing::warn!(level = name, %problem, "a level was not opened");
        rooms.metrics.refused_levels.add(1);
    } else if !rooms.closing.is_cancelled() && !is_outdated {
        tracing::error!(level = name, %problem, "the room failed, and will be loaded again from its journal");
        rooms.metrics.room_failures.add(1);
    }
    // A checkpoint that is still being written must not race the next room's.
    drop(task.finished_checkpoint().await);
    let problem = status.failure.get_or_init(|| problem);
    rooms.open.remove(&name);
    task.inbox.close();
    while let Some(input) = task.inbox.recv().await {
        task.take(input);
    }
    task.senders.values().for_each(|sender| sender.send(Outgoing::Close(problem.clone())));
}

struct RoomTask {
    rooms: Arc<Rooms>,
    outdated: CancellationToken,
    status: Arc<RoomStatus>,
    /// Who waits for the room to unload before its time.
    unload: Option<oneshot::Sender<()>>,
    inbox: mpsc::Receiver<Input>,
    /// What has been taken from the inbox for the next batch.
    inputs: VecDeque<Input>,
    /// How long the next batch may work.
    budget: Duration,
    senders: HashMap<PeerId, PeerSender>,
    checkpoint: Option<JoinHandle<(Result<Checkpointed, Problem>, Instant)>>,
    /// When the next checkpoint may start.
    rested: Instant,
}

impl RoomTask {
    /// Ends well only when the room has unloaded itself.
    async fn serve(&mut self, record: LevelRecord) -> Result<(), Problem> {
        let name = record.name.clone();
        let mut room = self.rooms.load(record, Room::load).await?;
        let mut outdated = std::pin::pin!(self.outdated.clone().cancelled_owned());
        tracing::info!(level = name, revision = room.revision(), "opened");
        let closing = self.rooms.closing.clone();
        let mut closed = std::pin::pin!(closing.cancelled());
        let mut tick = tokio::time::interval(TICK.min(self.rooms.idle));
        tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (opened, quiet) = (Instant::now(), QUIET.min(self.rooms.idle / 2));
        let (mut used, mut paced) = (Instant::now(), Instant::now());
        loop {
            *self.status.used.lock() = Some(used);
            let left_over = !self.inputs.is_empty();
            tokio::select! {
                biased;
                () = &mut closed => {
                    self.finish(&mut room).await;
                    return Err(stopping());
                }
                () = &mut outdated => return Err(Error::Changed(name).into()),
                () = std::future::ready(()), if left_over => {}
                Some(input) = self.inbox.recv() => self.take(input),
                _ = tick.tick() => {}
            }
            let unload = self.unload.take();
            if !self.inputs.is_empty() {
                self.gather(if left_over { used } else { paced }).await;
                let (started, has_several) = (Instant::now(), self.inputs.len() > 1);
                let writes;
                (room, writes) = self.work(room).await?;
                // One who is editing alone has nobody to wait for.
                paced = started + MAX_PACE.min(PACE_PER_PEER * if has_several { writes } else { 0 });
                used = Instant::now();
            } else if opened.elapsed() >= quiet
                && room.wants_epoch(Time(Time::now().0 - quiet.as_millis() as u64))
            {
                self.adopt_checkpoint(&mut room).await;
                self.take(Input::Work(Box::new(|room| {
                    room.start_epoch(fastrand::u32(..));
                    Box::new(|| ())
                })));
                (room, _) = self.work(room).await?;
                tracing::info!(level = name, "began a new document");
            } else if !room.is_unused() {
                // Time alone writes nothing to disk, so this needs no other thread.
                room.set_time(Time::now());
                self.deliver(room.commit()?);
            } else if (unload.is_some() || used.elapsed() >= self.rooms.idle)
                && self.unload(&name, &mut room).await
            {
                tracing::info!(level = name, "unloaded");
                return blocking(move || {
                    drop(room);
                    unload.map(|waiting| waiting.send(()));
                    Ok(())
                })
                .await;
            }
            self.poll_checkpoint(&mut room).await;
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Join(peer, _, _, ref sender) => drop(self.senders.insert(peer, sender.clone())),
            Input::Leave(peer) => drop(self.senders.remove(&peer)),
            Input::Unload(waiting) => return self.unload = Some(waiting),
            Input::Message(..) | Input::Work(_) => {}
        }
        self.inputs.push_back(input);
    }

    /// Takes what arrives until `paced`. A batch with a message for each peer has paid for its writes, and
    /// does not wait.
    async fn gather(&mut self, paced: Instant) {
        if paced > Instant::now() + Duration::from_millis(1) {
            // Timers round up to the next millisecond.
            let mut due = std::pin::pin!(sleep_until(paced - Duration::from_micros(500)));
            while self.inputs.len() < self.senders.len() {
                tokio::select! {
                    biased;
                    Some(input) = self.inbox.recv() => self.take(input),
                    () = &mut due => break,
                }
            }
        }
        while self.inputs.len() < INBOX_MESSAGES
            && let Ok(input) = self.inbox.try_recv()
        {
            self.take(input);
        }
    }

    /// Works through one batch on a thread that may block. Says how many peers it wrote to, at most.
    async fn work(&mut self, mut room: Box<Room>) -> Result<(Box<Room>, u32), Problem> {
        let (started, revision, mut inputs) =
            (Instant::now(), room.revision(), std::mem::take(&mut self.inputs));
        let (budget, standing) = (self.budget, self.rooms.standing.clone());
        let (room, left_over, deliveries, answers, committing) = blocking(move || {
            let _batch = room.guard_batch();
            room.set_time(Time::now());
            let (mut answers, end) = (Vec::new(), Instant::now() + budget);
            while let Some(input) = inputs.pop_front() {
                match input {
                    Input::Join(peer, grant, protocol, _) => room.join(peer, grant, protocol),
                    Input::Message(peer, message, _permit, _memory) => room.receive(peer, &message),
                    Input::Leave(peer) => room.leave(peer),
                    Input::Work(run) => answers.push(run(&mut room)),
                    Input::Unload(_) => {}
                }
                if Instant::now() > end {
                    break;
                }
            }
            let (worked, deliveries) = (Instant::now(), room.commit()?);
            standing.take_from(&mut room);
            room.count_memory();
            Ok((room, inputs, deliveries, answers, worked.elapsed()))
        })
        .await?;
        self.inputs = left_over;
        self.budget = committing.clamp(BATCH_WORK, MAX_BATCH_WORK);
        self.rooms.metrics.count_batch(room.revision() - revision, started.elapsed());
        let writes = deliveries.len().min(self.senders.len()) as u32;
        self.deliver(deliveries);
        answers.into_iter().for_each(|answer| answer());
        Ok((room, writes))
    }

    fn deliver(&self, deliveries: Vec<(PeerId, Outgoing)>) {
        self.senders.values().for_each(PeerSender::disconnect_if_behind);
        for (peer, outgoing) in deliveries {
            if let Some(sender) = self.senders.get(&peer) {
                sender.send(outgoing);
            }
        }
    }

    async fn poll_checkpoint(&mut self, room: &mut Room) {
        if self.checkpoint.as_ref().is_some_and(JoinHandle::is_finished) {
            self.adopt_checkpoint(room).await;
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
    async fn finished_checkpoint(&mut self) -> Option<Checkpointed> {
        let (result, rested) = self.checkpoint.take()?.await.ok()?;
        self.rested = rested;
        self.rooms.metrics.checkpoints.add(result.is_ok().into());
        result.inspect_err(|problem| tracing::warn!(%problem, "a checkpoint could not be written")).ok()
    }

    async fn adopt_checkpoint(&mut self, room: &mut Room) {
        if let Some(checkpoint) = self.finished_checkpoint().await {
            room.adopt(checkpoint);
        }
    }

    async fn finish(&mut self, room: &mut Room) {
        self.adopt_checkpoint(room).await;
        self.start_checkpoint(room, true);
    }

    /// Takes the room off the list, unless someone has come for it. Whoever comes later loads it afresh.
    async fn unload(&mut self, name: &str, room: &mut Room) -> bool {
        self.finish(room).await;
        self.adopt_checkpoint(room).await;
        let is_unused = |_: &_, handle: &Handle| handle.is_idle() && self.inbox.is_empty();
        self.rooms.open.remove_if(name, is_unused).is_some()
    }
}
