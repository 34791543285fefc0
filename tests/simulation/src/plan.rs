//! What happens in one run. Any step can be left out and the rest still runs, so a plan can shrink.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClientKind {
    /// The Rust client's replica, in memory or on disk.
    Replica {
        on_disk: bool,
    },
    /// A plain yrs document that speaks the Yjs protocol and nothing more.
    Stock,
    Thin {
        json: bool,
    },
}

/// The first number of a step is its client. A `u64` seeds what the step does.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Edit(usize, u64),
    Undo(usize),
    Redo(usize),
    /// Locks, unlocks, or applies its conflicts.
    Ask(usize, u64),
    /// The server gets this many of the client's messages.
    Up(usize, usize),
    /// The client gets this many of the server's.
    Down(usize, usize),
    /// The client's messages arrive, the room commits, and the client gets all that is for it.
    Exchange(usize),
    Commit,
    /// All that is on the way is lost, and the client stays offline until it connects.
    Drop(usize),
    Connect(usize),
    Crash(usize),
    Checkpoint,
    /// The server starts a new document.
    Epoch,
    /// The room loses what it has not committed.
    Restart,
    /// The branch's own artist edits or undoes.
    WorkOnBranch(u64),
    /// The client's account merges the branch in, or else the level into the branch.
    Merge(usize, bool),
    Revert(usize, u64),
    Export,
    /// The client's account edits the last export and imports it.
    Reimport(usize, u64),
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub clients: Vec<ClientKind>,
    /// Whether only the first client writes.
    pub solo: bool,
    /// Whether the level has a terrain, and most edits go to that.
    pub has_terrain: bool,
    /// Each with a number that makes its ids and values unique, and that shrinking leaves alone.
    pub steps: Vec<(u32, Operation)>,
}

impl Plan {
    pub fn from_seed(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let kind = |_| match random.u8(..10) {
            0..4 => ClientKind::Replica { on_disk: random.u8(..8) == 0 },
            4..7 => ClientKind::Stock,
            _ => ClientKind::Thin { json: random.bool() },
        };
        let clients: Vec<ClientKind> = (0..2 + seed % 7).map(kind).collect();
        let (solo, length, unreliable) = (random.u8(..8) == 0, random.usize(20..240), random.bool());
        let step = |_| {
            let client = random.usize(..clients.len());
            let writer = if solo { 0 } else { client };
            if !solo && random.u8(..100) < 14 {
                return match random.u8(..14) {
                    0..6 => Operation::WorkOnBranch(random.u64(..)),
                    6..9 => Operation::Merge(client, random.u8(..3) > 0),
                    9..12 => Operation::Revert(client, random.u64(..)),
                    12 => Operation::Export,
                    _ => Operation::Reimport(client, random.u64(..)),
                };
            }
            match random.u8(..if unreliable { 100 } else { 92 }) {
                0..32 => Operation::Edit(writer, random.u64(..)),
                32..37 => Operation::Undo(writer),
                37..39 => Operation::Redo(writer),
                39..42 => Operation::Ask(writer, random.u64(..)),
                42..54 => Operation::Up(client, random.usize(1..4)),
                54..66 => Operation::Down(client, random.usize(1..6)),
                66..76 => Operation::Exchange(client),
                76..83 => Operation::Commit,
                83..89 => Operation::Connect(client),
                89 if !solo && random.bool() => Operation::Epoch,
                89 => Operation::Checkpoint,
                90..97 => Operation::Drop(client),
                97 => Operation::Crash(client),
                _ => Operation::Restart,
            }
        };
        Self {
            seed,
            steps: (1..).zip((0..length).map(step)).collect(),
            clients,
            solo,
            has_terrain: seed.is_multiple_of(4),
        }
    }

    /// Leaves out ever smaller runs of steps for as long as the plan still fails.
    pub fn shrunk(&self, mut fails: impl FnMut(&Self) -> bool) -> Self {
        let mut least = self.clone();
        for size in [64, 32, 16, 8, 4, 2, 1, 2, 1] {
            let mut start = 0;
            while start < least.steps.len() {
                let mut trial = least.clone();
                trial.steps.drain(start..least.steps.len().min(start + size));
                if fails(&trial) { least = trial } else { start += size }
            }
        }
        least
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "clients: {:?}, solo: {}, outdoors: {}",
            self.clients, self.solo, self.has_terrain
        )?;
        self.steps.iter().try_for_each(|(serial, step)| writeln!(formatter, "  {serial}: {step:?}"))
    }
}
