//! Editors who each move their own objects, and check that every move reaches all of them.

use std::{
    cell::RefCell,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt, TryStreamExt, stream::FuturesUnordered};

use crate::{
    servers::Address,
    wire::{Connection, Protocol},
};

/// How long the last moves get to arrive.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Pace {
    /// This many moves a second each, whatever the server does.
    Hertz(f64),
    /// As fast as the server passes them on, with this many on their way for each editor.
    Outstanding(u64),
}

pub struct Outcome {
    pub edits: u64,
    pub took: Duration,
    /// From a move to each peer, sorted, in microseconds. Only for [`Pace::Hertz`].
    latencies: Vec<u32>,
}

impl Outcome {
    /// Runs that went side by side, as one.
    pub fn sum(outcomes: Vec<Self>) -> Self {
        let edits = outcomes.iter().map(|it| it.edits).sum();
        let took = outcomes.iter().map(|it| it.took).max().unwrap_or_default();
        let mut latencies: Vec<_> = outcomes.into_iter().flat_map(|it| it.latencies).collect();
        latencies.sort_unstable();
        Self { edits, took, latencies }
    }

    pub fn per_second(&self) -> f64 {
        self.edits as f64 / self.took.as_secs_f64()
    }

    /// In milliseconds.
    pub fn latency(&self, quantile: f64) -> f64 {
        f64::from(self.latencies[((self.latencies.len() - 1) as f64 * quantile) as usize]) / 1e3
    }
}

struct Editor {
    connection: Connection,
    index: usize,
    objects: Range<usize>,
    /// The last move of each object.
    last: Vec<Option<u64>>,
    /// How many of each editor's moves have arrived.
    seen: Vec<u64>,
}

/// What the editors know of each other outside the server.
struct MoveLog {
    /// When each move was sent.
    sent: Vec<Vec<Instant>>,
    latencies: Vec<u32>,
    editing: usize,
}

pub struct Team {
    editors: Vec<Editor>,
    log: RefCell<MoveLog>,
}

impl Team {
    /// Each fetches the whole level, one after another.
    pub async fn join(
        address: &Address,
        level: &str,
        protocol: Protocol,
        size: usize,
        objects: usize,
    ) -> Result<Self> {
        let (mut editors, share) = (Vec::new(), objects / size);
        for index in 0..size {
            let mut connection = Connection::open(address, level, protocol).await?;
            connection.join(objects, |_| {}).await?;
            let (objects, last) = (index * share..(index + 1) * share, vec![None; share]);
            editors.push(Editor { connection, index, objects, last, seen: vec![0; size] });
        }
        let log = MoveLog { sent: vec![Vec::new(); size], latencies: Vec::new(), editing: 0 };
        Ok(Self { editors, log: log.into() })
    }

    /// Edits for a while, and ends when everyone has everything.
    pub async fn edit(&mut self, pace: Pace, length: Duration) -> Result<Outcome> {
        let moves = |log: &MoveLog| log.sent.iter().map(Vec::len).sum::<usize>() as u64;
        let (before, started, size) = (moves(self.log.get_mut()), Instant::now(), self.editors.len());
        self.log.get_mut().editing = size;
        let all: FuturesUnordered<_> =
            self.editors.iter_mut().map(|editor| editor.run(&self.log, pace, started + length)).collect();
        let done = tokio::time::timeout(length + DRAIN_TIMEOUT, all.try_collect::<Vec<()>>()).await;
        done.context("some edits never arrived")??;
        let (took, log) = (started.elapsed(), self.log.get_mut());
        let mut latencies = std::mem::take(&mut log.latencies);
        latencies.sort_unstable();
        Ok(Outcome { edits: moves(log) - before, took, latencies })
    }

    pub async fn leave(self) {
        let close = async |mut editor: Editor| drop(editor.connection.socket.close(None).await);
        futures_util::stream::iter(self.editors).for_each(close).await;
    }
}

impl Editor {
    async fn run(&mut self, log: &RefCell<MoveLog>, pace: Pace, end: Instant) -> Result<()> {
        let (period, timed) = match pace {
            Pace::Hertz(rate) => (Duration::from_secs_f64(1.0 / rate), true),
            Pace::Outstanding(_) => (Duration::from_millis(100), false),
        };
        // People do not move in step.
        let phase = if timed { period.mul_f64(fastrand::f64()) } else { Duration::ZERO };
        let mut ticks = tokio::time::interval_at((Instant::now() + phase).into(), period);
        let mut over = std::pin::pin!(tokio::time::sleep_until(end.into()));
        loop {
            let ticked = tokio::select! {
                biased;
                () = &mut over => break,
                _ = ticks.tick() => true,
                message = self.connection.next() => self.receive(&message?, log, timed).map(|()| false)?,
            };
            let due = match pace {
                Pace::Hertz(_) => ticked.into(),
                Pace::Outstanding(limit) => {
                    limit + self.seen[self.index] - log.borrow().sent[self.index].len() as u64
                }
            };
            if due > 0 {
                self.send(due, log).await?;
            }
        }
        log.borrow_mut().editing -= 1;
        let has_all = |seen: &[u64], log: &MoveLog| {
            log.editing == 0 && seen.iter().zip(&log.sent).all(|(seen, sent)| *seen == sent.len() as u64)
        };
        while !has_all(&self.seen, &log.borrow()) {
            if let Ok(message) = tokio::time::timeout(Duration::from_millis(5), self.connection.next()).await
            {
                self.receive(&message?, log, timed)?;
            }
        }
        Ok(())
    }

    async fn send(&mut self, moves: u64, log: &RefCell<MoveLog>) -> Result<()> {
        let now = Instant::now();
        for _ in 0..moves {
            let count = log.borrow().sent[self.index].len() as u64;
            log.borrow_mut().sent[self.index].push(now);
            let object = fastrand::usize(self.objects.clone());
            let replaces = self.last[object - self.objects.start].replace(count);
            let message = self.connection.moving(self.index, count, object, replaces);
            self.connection.socket.feed(message).await?;
        }
        Ok(self.connection.socket.flush().await?)
    }

    fn receive(&mut self, message: &[u8], log: &RefCell<MoveLog>, timed: bool) -> Result<()> {
        let (now, MoveLog { sent, latencies, .. }) = (Instant::now(), &mut *log.borrow_mut());
        let mut skipped = false;
        self.connection.read(message, |author, first, end| {
            let seen = &mut self.seen[author];
            skipped |= first > *seen;
            if timed && author != self.index && end > *seen {
                let moves = &sent[author][*seen as usize..end as usize];
                latencies.extend(moves.iter().map(|sent| (now - *sent).as_micros() as u32));
            }
            *seen = end.max(*seen);
        });
        ensure!(!skipped, "an edit was skipped");
        Ok(())
    }
}
