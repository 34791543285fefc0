//! From sending a one-object edit to holding the new preview's PNG, through a server and a worker.

use std::time::Instant;

use anyhow::{Context, Result};
use setdress_api::{Config, Server};
use setdress_import::Blobs;
use setdress_model::{Command, Edit, Kind, Level, Transform, field};
use setdress_sdk::{Client, api::Task};

pub const COUNT: usize = 31;

/// In milliseconds, with the default settings. Each edit moves a random prop by half a metre.
pub async fn time_edits(level: &Level, blobs: &Blobs) -> Result<Vec<f64>> {
    let data = tempfile::tempdir()?;
    let server = Server::bind(&Config::new(data.path(), "127.0.0.1:0")).await?;
    let (url, token) = server.worker_access().await?;
    let owner = std::fs::read_to_string(data.path().join(setdress_store::OWNER_TOKEN_FILE))?;
    let remote = Client::new(&url, &owner)?.level("bench");
    tokio::spawn(server.run(std::future::pending()));
    tokio::spawn(setdress_worker::run(Client::new(&url, &token)?, None, None));

    remote.upload(blobs.iter().map(|(hash, bytes)| (*hash, bytes.clone().into())), |_, _| {}).await?;
    remote.create("Start", level).await?;
    let preview = Task::Preview { width: 1280, height: 720, camera: None, view: None, against: None };
    remote.run(None, &preview).await?;

    let mut props = level.of_kind(Kind::Node);
    props.retain(|(_, node)| node.has(&field::MESH));
    fastrand::Rng::with_seed(1).shuffle(&mut props);
    let mut times = Vec::new();
    for (id, node) in props.get(..COUNT).context("the level has too few props")? {
        let [x, y, z] = Transform::of(node).translation;
        let edit = Edit::new("Move", [Command::update(*id).set(field::TRANSLATION, [x + 0.5, y, z])]);
        let started = Instant::now();
        remote.edit(&edit).await?;
        remote.run(None, &preview).await?;
        times.push(started.elapsed().as_secs_f64() * 1e3);
    }
    Ok(times)
}
