//! An edit costs what it changes, and not what the level holds.

use std::time::Duration;

use anyhow::Result;
use setdress_model::{Command, Edit, Kind, Level, Op, field};
use setdress_protocol::api::Call;
use setdress_room::{Format, Protocol};

use crate::harness::{BenchRoom, flat_level, id, median, moving, timed};

const ROUNDS: usize = 2000;

/// A room with a thin client in it, so that every edit is also resolved and encoded.
fn watched(level: &Level) -> Result<BenchRoom> {
    let mut bench = BenchRoom::new(level)?;
    bench.join(Protocol::Thin(Format::Json));
    bench.room.commit()?;
    Ok(bench)
}

fn single_edits(count: usize) -> Result<[Duration; 6]> {
    let mut bench = watched(&flat_level(count))?;
    let any = || id(fastrand::usize(..count));
    let one = |command| Edit::new("", [command]);
    let unbased =
        median(ROUNDS, |round| bench.call(0, Call::Edit(moving([any()], [round as f32, 3.0, 0.0]))))?;
    let moved = median(ROUNDS, |round| bench.edit_behind(moving([any()], [round as f32, 1.0, 0.0])))?;
    let undone = median(ROUNDS, |_| bench.call(0, Call::Undo))?;
    let added = median(ROUNDS, |round| {
        bench
            .edit_behind(one(Command::add(Kind::Node).id(id(count + round)).set(field::MESH, id(usize::MAX))))
    })?;
    let deleted = median(ROUNDS, |round| bench.edit_behind(one(Command::delete(id(count + round)))))?;
    let (peer, mut replica) = bench.replica()?;
    let replicated = median(ROUNDS, |round| {
        replica.edit(moving([any()], [round as f32, 2.0, 0.0]))?;
        bench.exchange(peer, &mut replica)
    })?;
    Ok([moved, unbased, undone, added, deleted, replicated])
}

fn bulk_edits(count: usize) -> Result<[Duration; 7]> {
    let mut bench = watched(&flat_level(100_000))?;
    let mut time = |call| Ok::<_, anyhow::Error>(timed(|| bench.call(0, call))?.0);
    let edit = |commands: Vec<Command>| Call::Edit(Edit::new("", commands));
    let moved = time(Call::Edit(moving((0..count).map(id), [1.0, 2.0, 3.0])))?;
    let undone = time(Call::Undo)?;
    let chained = time(edit(
        (1..count).map(|index| Command::update(id(index)).set(field::PARENT, id(index - 1))).collect(),
    ))?;
    let moved_in_chain = time(Call::Edit(moving((0..count).map(id), [4.0, 5.0, 6.0])))?;
    let deleted = time(edit(vec![Command::delete(id(0))]))?;

    let (prefab, source) = (id(200_000), id(200_001));
    time(edit(vec![
        Command::add(Kind::Prefab).id(prefab),
        Command::add(Kind::Node).id(source).set(field::PARENT, prefab),
    ]))?;
    let instanced = time(edit(vec![
        Command::new(Op::Update, (50_000..50_000 + count).map(id)).set(field::PREFAB, prefab),
    ]))?;
    let inherited = time(Call::Edit(moving([source], [7.0, 8.0, 9.0])))?;
    Ok([moved, undone, chained, moved_in_chain, deleted, instanced, inherited])
}

fn print<const N: usize>(heading: &str, names: [&str; N], small: [Duration; N], large: [Duration; N]) {
    println!("\n| {heading} | Ratio |\n|---|---|---|---|");
    for ((name, small), large) in names.iter().zip(small).zip(large) {
        println!("| {name} | {small:.1?} | {large:.1?} | {:.1} |", large.div_duration_f64(small));
    }
}

pub fn run() -> Result<()> {
    let names =
        ["move", "move with no base", "undo", "add", "delete", "move in the Rust client, until it is saved"];
    print(
        "One edit | 1,000 objects | 1,000,000 objects",
        names,
        single_edits(1000)?,
        single_edits(1_000_000)?,
    );
    let names = [
        "move a selection",
        "undo that",
        "make a chain of parents",
        "move all of the chain",
        "delete the top of the chain",
        "make instances of a prefab",
        "move the prefab's node",
    ];
    print("In 100,000 objects | 1,000 | 10,000", names, bulk_edits(1000)?, bulk_edits(10_000)?);
    Ok(())
}
