//! A million revisions of 100,000 objects, beside yrs snapshots and Loro's `checkout`.

use std::{hint::black_box, path::Path, time::Duration};

use anyhow::{Result, ensure};
use setdress_model::{Id, field};
use setdress_protocol::api::{Call, LogQuery};

use crate::{
    harness::{BenchRoom, disk_bytes, flat_level, id, median, moving, timed},
    peers,
};

const OBJECTS: usize = 100_000;
const REVISIONS: usize = 1_000_000;
const SEEKS: usize = 12;

/// The history that all three get.
pub struct Workload {
    pub moves: Vec<(Id, [f32; 3])>,
    /// The states to seek, in order, as counts of moves.
    pub targets: Vec<usize>,
}

impl Workload {
    /// Fails unless `place` gives the last move before `target`, so that no seek can be skipped.
    pub fn check(&self, target: usize, place: impl FnOnce(Id) -> Option<f32>) -> Result<()> {
        let (id, [x, ..]) = self.moves[target - 1];
        ensure!(place(id) == Some(x), "the state after {target} moves is wrong");
        Ok(())
    }
}

fn reading(bench: &BenchRoom, work: &Workload, made: usize) -> Result<[Duration; 2]> {
    let view = bench.room.view();
    let blame =
        median(500, |_| Ok(black_box(view.blame(work.moves[fastrand::usize(..made)].0, None)).map(drop)?))?;
    Ok([blame, median(200, |_| Ok(black_box(view.log(&LogQuery::default())).map(drop)?))?])
}

pub fn run() -> Result<()> {
    let (level, mut random) = (flat_level(OBJECTS), fastrand::Rng::with_seed(1));
    let moves = (0..REVISIONS)
        .map(|_| (id(random.usize(..OBJECTS)), [0; 3].map(|_| random.f32() * 1000.0)))
        .collect();
    let work = Workload { moves, targets: (0..SEEKS).map(|_| random.usize(1..REVISIONS)).collect() };

    // A commit for each revision is the slowest journal to read, and the largest.
    let (mut bench, mut early) = (BenchRoom::new(&level)?, [Duration::ZERO; 2]);
    for (index, (id, to)) in work.moves.iter().enumerate() {
        bench.call(index, Call::Edit(moving([*id], *to)))?;
        bench.checkpoint()?;
        if index == 1000 {
            early = reading(&bench, &work, index)?;
        }
    }
    let (view, late) = (bench.room.view(), reading(&bench, &work, REVISIONS)?);
    let (seeking, ()) = timed(|| {
        work.targets.iter().try_for_each(|target| {
            let state = view.state(*target as u64 + 1)?;
            work.check(*target, |id| Some(state.own(id, &field::TRANSLATION)?.as_floats::<3>()?[0]))
        })
    })?;
    let step = median(1000, |round| Ok(black_box(view.state((work.targets[0] + round) as u64)).map(drop)?))?;
    let in_checkpoints = |path: &Path| path.components().any(|part| part.as_os_str() == "checkpoints");
    let checkpoints = disk_bytes(bench.folder.path(), &in_checkpoints)?;
    let journal = disk_bytes(bench.folder.path(), &|path| !in_checkpoints(path))?;
    drop((view, bench));

    println!("| Seek to a random revision | Mean | Against Setdress |\n|---|---|---|");
    let row = |name: &str, time: Duration| {
        println!("| {name} | {:.1?} | {:.1} |", time / SEEKS as u32, time.div_duration_f64(seeking))
    };
    row("Setdress", seeking);
    row("yrs snapshot", peers::yrs(&level, &work)?);
    #[cfg(feature = "loro")]
    row("Loro checkout", peers::loro(&level, &work)?);
    #[cfg(not(feature = "loro"))]
    println!("Loro was skipped: add --features loro");
    println!("\nOne step: {step:.1?}\n\n| | 1,000 revisions | 1,000,000 revisions |\n|---|---|---|");
    println!(
        "| blame | {:.1?} | {:.1?} |\n| first page of the log | {:.1?} | {:.1?} |",
        early[0], late[0], early[1], late[1]
    );
    println!(
        "\nJournal: {} MB, {} bytes a revision. Checkpoints: {} MB.",
        journal / 1_000_000,
        journal / REVISIONS as u64,
        checkpoints / 1_000_000
    );
    Ok(())
}
