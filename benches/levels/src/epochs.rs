//! Ten million edits to 100,000 objects, with a quiet moment after every 50,000.

use anyhow::Result;
use setdress_protocol::api::{Call, Time};

use crate::harness::{BenchRoom, flat_level, id, live_megabytes, median, moving};

const OBJECTS: usize = 100_000;
const EDITS: usize = 10_000_000;
const BETWEEN_PAUSES: usize = 50_000;
const BATCH: usize = 100;

fn report(name: &str, bench: &mut BenchRoom) -> Result<()> {
    let memory = live_megabytes();
    let join = median(3, |_| {
        let (peer, _) = bench.replica()?;
        bench.room.leave(peer);
        Ok(())
    })?;
    println!("| {name} | {memory:.0} MB | {join:.0?} |");
    Ok(())
}

pub fn run() -> Result<()> {
    let (mut bench, mut epochs) = (BenchRoom::new(&flat_level(OBJECTS))?, 0);
    println!("| Level | Room's heap | Join of a Rust client |\n|---|---|---|");
    report("fresh", &mut bench)?;
    for count in 1..=EDITS {
        bench.queue(count, Call::Edit(moving([id(fastrand::usize(..OBJECTS))], [count as f32, 0.0, 0.0])))?;
        if count % BATCH == 0 {
            bench.room.commit()?;
            bench.checkpoint()?;
        }
        if count % BETWEEN_PAUSES == 0 && bench.room.wants_epoch(Time::now()) {
            if count + 5 * BETWEEN_PAUSES > EDITS {
                report("just before its last epoch", &mut bench)?;
            }
            bench.room.start_epoch(fastrand::u32(..));
            epochs += 1;
            bench.room.commit()?;
        }
    }
    report(&format!("after 10,000,000 edits and {epochs} epochs"), &mut bench)
}
