//! Servers that share PostgreSQL, which runs beside them and syncs each commit.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cluster/engines.rs"]
mod engines;

use std::time::{Duration, Instant};

use anyhow::Result;
use setdress_model::{Command, Edit, field};

use crate::{
    LEVEL, OBJECTS, RUN, SATURATION, SIXTY_HERTZ,
    load::{Outcome, Pace, Team},
    measure, prepare,
    servers::{Server, ServerKind, level, prop},
    wire::Protocol,
};

const EDITORS: usize = 64;
const LEAST_RATIO: f64 = 2.0;
const LONGEST_FAILOVER: Duration = Duration::from_secs(10);

struct Cluster {
    database: String,
    blobs: tempfile::TempDir,
    _postgres: engines::Postgres,
}

impl Cluster {
    fn start() -> Result<Self> {
        let postgres = engines::Postgres::start();
        Ok(Self { database: postgres.database("bench"), blobs: tempfile::tempdir()?, _postgres: postgres })
    }

    fn serve(&self) -> Result<Server> {
        let blobs = format!("file://{}", self.blobs.path().display());
        Server::start(ServerKind::Setdress, &["--no-worker", "--database", &self.database, "--blobs", &blobs])
    }

    /// A server that owns a new level.
    async fn owner(&self, name: &str, objects: usize) -> Result<Server> {
        let owner = self.serve()?;
        owner.client()?.level(name).create("Start", &level(objects)).await?;
        owner.client()?.level(name).info(None).await?;
        Ok(owner)
    }
}

/// A run, and each server's microseconds of CPU for each edit in it.
async fn measure_both(
    owner: &Server,
    other: &Server,
    team: &mut Team,
    pace: Pace,
) -> Result<(Outcome, String)> {
    let before = other.cpu()?;
    let (outcome, own) = measure(owner, team, pace).await?;
    let passing = (other.cpu()? - before).as_secs_f64() * 1e6 / outcome.edits as f64;
    Ok((outcome, format!("{own:.1} + {passing:.1} µs an edit")))
}

/// How long one edit over HTTP takes to be acknowledged, if it is sent again whenever it fails.
async fn time_edit(client: &setdress_sdk::Client) -> Result<Duration> {
    let edit = Edit::new("", [Command::update(prop(0)).set(field::TRANSLATION, [fastrand::f32(); 3])]);
    let started = Instant::now();
    loop {
        match client.level(LEVEL).edit(&edit).await {
            Err(error) if error.is_transient() && started.elapsed() < 6 * LONGEST_FAILOVER => {}
            outcome => return Ok(outcome.map(|_| started.elapsed())?),
        }
    }
}

/// One room on PostgreSQL, beside Hocuspocus on SQLite.
pub async fn postgres_throughput() -> Result<bool> {
    let saturate = async |server: Server| -> Result<f64> {
        let mut team = Team::join(&server.address, LEVEL, Protocol::Yjs, EDITORS, OBJECTS).await?;
        team.edit(SIXTY_HERTZ, Duration::from_secs(2)).await?;
        Ok(team.edit(SATURATION, RUN).await?.per_second())
    };
    let cluster = Cluster::start()?;
    let ours = saturate(cluster.owner(LEVEL, OBJECTS).await?).await?;
    drop(cluster);
    let theirs = saturate(prepare(ServerKind::Hocuspocus, OBJECTS).await?).await?;
    println!(
        "  {ours:.0} edits a second against {theirs:.0}: {:.1} times, for a target of {LEAST_RATIO}",
        ours / theirs
    );
    Ok(ours / theirs >= LEAST_RATIO)
}

/// What passing traffic on costs, and then how long the level takes to move, with those edits in its journal.
pub async fn passing_and_failover() -> Result<bool> {
    let cluster = Cluster::start()?;
    let (other, last) = (cluster.serve()?, cluster.serve()?);
    let mut owner = None;
    for (name, route) in [("direct", "direct"), (LEVEL, "passed on")] {
        let owner = &*owner.insert(cluster.owner(name, OBJECTS).await?);
        let entry = if name == LEVEL { &other } else { owner };
        let mut team = Team::join(&entry.address, name, Protocol::Yjs, EDITORS, OBJECTS).await?;
        let lone = team.edit(Pace::Hertz(20.0 / EDITORS as f64), Duration::from_secs(3)).await?.latency(0.5);
        let (steady, cpu) = measure_both(owner, &other, &mut team, SIXTY_HERTZ).await?;
        let [p50, p99] = [0.5, 0.99].map(|quantile| steady.latency(quantile));
        println!("  {route}: a lone edit {lone:.2} ms; at 60 Hz p50 {p50:.1} ms, p99 {p99:.1} ms, {cpu}");
        let (saturated, cpu) = measure_both(owner, &other, &mut team, SATURATION).await?;
        println!("  {route}: {:.0} edits a second at saturation, {cpu}", saturated.per_second());
    }
    drop(owner);
    let failover = time_edit(&other.client()?).await?;
    let revision = other.client()?.level(LEVEL).info(None).await?.revision;
    println!(
        "  from kill -9 to the next edit, at revision {revision}: {failover:.2?}, for a target of {LONGEST_FAILOVER:?}"
    );
    let (started, client) = (Instant::now(), last.client()?);
    other.terminate()?;
    // Until it has heard the signal, it would take the edit itself.
    while other.client()?.me().await.is_ok() {}
    time_edit(&client).await?;
    println!("  from SIGTERM to the next edit: {:.2?}", started.elapsed());
    Ok(failover <= LONGEST_FAILOVER)
}
