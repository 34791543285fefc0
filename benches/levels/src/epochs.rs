//! Ten million edits to 100,000 objects, with a quiet moment after every 50,000.

use anyhow::Result;
use setdress_protocol::api::{Call, Time};

use crate::rig::{Rig, flat_level, id, live_megabytes, median, moving};

const OBJECTS: usize = 100_000;
const EDITS: usize = 10_000_000;
const BETWEEN_PAUSES: usize = 50_000;
const BATCH: usize = 100;

fn report(name: &str, rig: &mut Rig) -> Result<()> {
    let memory = live_megabytes();
    let join = median(3, |_| {
        let (peer, _) = rig.replica()?;
        rig.room.leave(peer);
        Ok(())
    })?;
    println!("| {name} | {memory:.0} MB | {join:.0?} |");
    Ok(())
}

pub fn run() -> Result<()> {
    let (mut rig, mut epochs) = (Rig::new(&flat_level(OBJECTS))?, 0);
    println!("| Level | Room's heap | Join of a Rust client |\n|---|---|---|");
    report("fresh", &mut rig)?;
    for count in 1..=EDITS {
        rig.queue(count, Call::Edit(moving([id(fastrand::usize(..OBJECTS))], [count as f32, 0.0, 0.0])))?;
        if count % BATCH == 0 {
            rig.room.commit()?;
            rig.tend()?;
        }
        if count % BETWEEN_PAUSES == 0 && rig.room.wants_epoch(Time::now()) {
            if count + 5 * BETWEEN_PAUSES > EDITS {
                report("just before its last epoch", &mut rig)?;
            }
            rig.room.start_epoch(fastrand::u32(..));
            epochs += 1;
            rig.room.commit()?;
        }
    }
    report(&format!("after 10,000,000 edits and {epochs} epochs"), &mut rig)
}
