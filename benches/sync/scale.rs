//! Setdress alone, at its extremes: many joins, many rooms and very large levels.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use crate::{
    LEVEL, OBJECTS, RUN, SATURATION, SIXTY_HERTZ,
    load::{Outcome, Pace, Team},
    measure, prepare,
    servers::{Server, ServerKind, level},
    time_join,
    wire::{Connection, Protocol},
};

fn latencies(outcome: &Outcome) -> String {
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| outcome.latency(quantile));
    format!("p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms")
}

pub async fn thin_websocket() -> Result<()> {
    let server = prepare(ServerKind::Setdress, OBJECTS).await?;
    let first = time_join(&server, Protocol::Yjs, OBJECTS).await?;
    println!("  a warm join: {:.0} ms", time_join(&server, Protocol::Command, OBJECTS).await?.0);
    drop(first);
    let mut team = Team::join(&server.address, LEVEL, Protocol::Drag, 64, OBJECTS).await?;
    let (drags, cpu) = measure(&server, &mut team, SIXTY_HERTZ).await?;
    println!("  64 dragging as presence at 60 Hz: {cpu:.0} µs a move, {}", latencies(&drags));
    team.leave().await;

    let mut team = Team::join(&server.address, LEVEL, Protocol::Command, 64, OBJECTS).await?;
    let (steady, cpu) = measure(&server, &mut team, SIXTY_HERTZ).await?;
    println!("  64 sending commands at 60 Hz: {cpu:.0} µs an edit, {}", latencies(&steady));
    let (saturated, cpu) = measure(&server, &mut team, SATURATION).await?;
    println!("  at saturation: {:.0} edits a second, {cpu:.1} µs an edit", saturated.per_second());
    let revision = server.client()?.level(LEVEL).info(None).await?.revision;
    ensure!(revision == 1 + steady.edits + saturated.edits, "not every edit is a revision");
    Ok(())
}

pub async fn joins() -> Result<()> {
    let server = prepare(ServerKind::Setdress, OBJECTS).await?;
    let mut team = Team::join(&server.address, LEVEL, Protocol::Yjs, 16, OBJECTS).await?;
    let address = server.address.clone();
    // On a thread of their own, so that reading does not hold up the editors' clocks.
    let joiners = tokio::task::spawn_blocking(move || {
        let join =
            async |_| Connection::open(&address, LEVEL, Protocol::Yjs).await?.join(OBJECTS, |_| {}).await;
        let (runtime, started) =
            (tokio::runtime::Builder::new_current_thread().enable_all().build()?, Instant::now());
        runtime.block_on(try_join_all((0..150).map(join))).map(|_| started.elapsed())
    });
    let meanwhile = team.edit(SIXTY_HERTZ, Duration::from_secs(2)).await?;
    println!("  150 joins at once: {:.2?}, with {:.0} MB at most", joiners.await??, server.memory("VmHWM")?);
    println!("  16 editors at 60 Hz meanwhile: {}", latencies(&meanwhile));
    team.leave().await;

    let server = prepare(ServerKind::Setdress, OBJECTS).await?;
    let mut team = Team::join(&server.address, LEVEL, Protocol::Yjs, 16, OBJECTS).await?;
    let before = server.metric("setdress_checkpoints_total").await?;
    let outcome = team.edit(Pace::Hertz(1000.0), 2 * RUN).await?;
    let written = server.metric("setdress_checkpoints_total").await? - before;
    println!("  16 editors at 1,000 Hz, through {written} checkpoints: {}", latencies(&outcome));
    Ok(())
}

pub async fn rooms() -> Result<()> {
    let (server, small) = (Server::start(ServerKind::Setdress, &[])?, level(1000));
    let (client, mut teams) = (server.client()?, Vec::new());
    for name in (0..1000).map(|index| format!("room-{index}")) {
        client.level(&name).create("Start", &small).await?;
        teams.push(Team::join(&server.address, &name, Protocol::Yjs, 2, small.len()).await?);
    }
    let before = server.cpu()?;
    tokio::time::sleep(RUN).await;
    let (idle, memory) = ((server.cpu()? - before).div_duration_f64(RUN), server.memory("VmRSS")?);
    println!("  1,000 rooms of 1,000 objects and 2 editors: {memory:.0} MB, {:.1}% of a core", 100.0 * idle);
    let before = server.cpu()?;
    let outcomes = try_join_all(teams.iter_mut().map(|team| team.edit(Pace::Hertz(1.0), RUN))).await?;
    let outcome = Outcome::sum(outcomes);
    let cpu = (server.cpu()? - before).as_secs_f64() * 1e6 / outcome.edits as f64;
    println!("  all editing at 1 Hz: {cpu:.0} µs an edit, {}", latencies(&outcome));
    Ok(())
}

pub async fn cycles() -> Result<bool> {
    const SIZE: usize = 5000;
    let server = Server::start(ServerKind::Setdress, &["--unload-after", "0.001"])?;
    server.client()?.level(LEVEL).create("Start", &level(SIZE)).await?;
    let mut memory = Vec::new();
    for cycle in 1..=1000 {
        time_join(&server, Protocol::Yjs, SIZE).await?;
        while server.metric("setdress_rooms").await? > 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        if cycle % 100 == 0 {
            memory.push(server.memory("VmRSS")?.round());
        }
    }
    println!("  MB after each 100 of 1,000 opens and closes of 5,000 objects: {memory:?}");
    // One level left behind in each hundred would show.
    let (early, late) = memory.split_at(5);
    Ok(late.iter().sum::<f64>() <= 1.25 * early.iter().sum::<f64>())
}

pub async fn million() -> Result<bool> {
    const SIZE: usize = 1_000_000;
    let server = prepare(ServerKind::Setdress, SIZE).await?;
    let (cold, first) = time_join(&server, Protocol::Yjs, SIZE).await?;
    let warm = time_join(&server, Protocol::Yjs, SIZE).await?.0;
    drop(first);
    let mut team = Team::join(&server.address, LEVEL, Protocol::Yjs, 64, SIZE).await?;
    let (outcome, cpu) = measure(&server, &mut team, SIXTY_HERTZ).await?;
    let (now, most) = (server.memory("VmRSS")?, server.memory("VmHWM")?);
    println!("  1,000,000 objects: cold open and join {cold:.0} ms, warm join {warm:.0} ms");
    println!("  64 editors at 60 Hz: {cpu:.0} µs an edit, {}", latencies(&outcome));
    println!("  {now:.0} MB, and {most:.0} MB at most, for a target of 1,200");
    Ok(most < 1200.0)
}
