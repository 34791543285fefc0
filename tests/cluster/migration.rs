//! From a data folder to PostgreSQL and S3, and back.

use std::fs;

use serde_json::{Value, json};
use setdress_model::{BlobHash, Command, Edit, field};
use setdress_sdk::api::Role;

use crate::{
    harness::{Server, copy_folder, fixture, id, image},
    site::{Site, adding, labels, stop, uploading},
};

/// A server with some of everything, and an editor's token.
async fn populated_server() -> (Server, String) {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    let ana = server.invite("Ana Ñ", Role::Editor).await;
    let remote = ana.level("yard");
    remote.edit(&uploading(&remote, "moon").await.unwrap()).await.unwrap();
    // Large enough for checkpoints.
    let notes = Command::update(id("crate")).set(field::EXTRAS.entry("notes"), "wood ".repeat(80_000));
    remote.edit(&Edit::new("notes", [notes])).await.unwrap();
    for tag in ["zebra", "alpha"] {
        remote.tag(tag, Some("2")).await.unwrap();
    }
    remote.branch("Night", None).await.unwrap();
    (server, ana.token().to_owned())
}

/// All that a client can see.
async fn visible_state(server: &Server, token: &str) -> Value {
    let (client, mut seen) = (server.client(token), Vec::new());
    for info in client.levels().await.unwrap() {
        let remote = client.level(&info.name);
        assert_eq!(remote.blob(BlobHash::of(&image("moon"))).await.unwrap(), image("moon"));
        let at = |state| server.run_as(&client, ["show", &info.name, "--json", "--at", state]).json();
        let log = remote.log(&Default::default()).await.unwrap();
        seen.push(json!([info, at("1"), at("head"), log, remote.tags().await.unwrap()]));
    }
    seen.into()
}

fn text(path: &std::path::Path) -> &str {
    path.to_str().unwrap()
}

#[tokio::test]
async fn a_data_folder_moves_to_postgresql_and_back_whole() {
    let (site, (mut original, token)) = (Site::with_s3(), populated_server().await);
    let (data, before) = (original.path("data"), visible_state(&original, &token).await);
    let there = ["migrate", "--json", "--data", text(&data)];
    site.run(&there).fails_with("another server is using the data folder");
    stop(&mut original).await;

    assert_eq!(site.run(&there).json(), json!({ "levels": 2, "blobs": 1 }));
    site.run(&there).fails_with("there are levels at the destination already");

    let [mut server] = site.servers("60");
    assert_eq!(visible_state(&server, &token).await, before);
    let remote = server.client(&token).level("yard");
    remote.undo().await.unwrap();
    let quay = server.create("quay", &[]).await;
    quay.edit(&uploading(&quay, "moon").await.unwrap()).await.unwrap();
    let (before, mut home) = (visible_state(&server, &token).await, Server::start());
    home.kill();
    let data = home.path("data");
    let back = ["migrate", "--back", "--json", "--data", text(&data)];
    fs::remove_dir_all(&data).unwrap();
    site.run(&back).fails_with("stop them all first");

    site.run(&["backup", "copy"]).text();
    stop(&mut server).await;
    assert_eq!(site.run(&back).json(), json!({ "levels": 3, "blobs": 1 }));

    home.restart();
    assert_eq!(visible_state(&home, &token).await, before);
    let remote = home.client(&token).level("yard");
    remote.open().await.unwrap().edit(adding("lamp")).unwrap().saved().await.unwrap();
    assert_eq!(labels(&remote).await.len(), 4);

    home.kill();
    fs::remove_dir_all(&data).unwrap();
    home.run(["restore", text(&site.folder.path().join("copy")), "--keep-tokens", "--data", "data"]).text();
    home.restart();
    assert_eq!(
        visible_state(&home, &token).await,
        before,
        "a backup of the database restores like any other"
    );
}

#[test]
fn a_database_of_the_first_release_opens_and_reads_as_it_did() {
    let (site, old) = (Site::start(), fixture("release-0.1"));
    site.postgres.restore("main", &old.join("postgres/main.dump"));
    copy_folder(&old.join("postgres/objects"), &site.folder.path().join("main"));
    let [server] = site.servers("60");
    server.assert_shows(&old.join("expected.json"));
    site.run(&["check"]).text();
}

#[tokio::test]
async fn a_move_that_fails_leaves_no_level_behind_and_can_be_repeated() {
    let (site, (mut original, _)) = (Site::start(), populated_server().await);
    stop(&mut original).await;
    let (data, hash) = (original.path("data"), BlobHash::of(&image("moon")).to_string());
    let (blob, there) = (data.join("blobs").join(&hash[..2]).join(&hash), ["migrate", "--data", text(&data)]);

    fs::write(&blob, "mood").unwrap();
    site.run(&there).fails_with(&hash);
    assert_eq!(site.store().levels().unwrap(), []);
    site.run(&["migrate", "--data", "nowhere"]).fails_with("holds no Setdress data");

    fs::write(&blob, image("moon")).unwrap();
    assert!(site.run(&there).text().starts_with("Moved 2 levels and 1 blob"));
}
