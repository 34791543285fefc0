//! Running a server: backups, checks, stored formats, logs, metrics and logins.

use std::{fs, time::Duration};

use reqwest::Method;
use serde_json::Value;
use setdress_model::{BlobHash, Command, Edit, Kind, field};
use setdress_sdk::{Remote, api::Role};

use crate::{
    durability::terminate,
    harness::{
        CommandOutput, RunToEnd, Server, copy_folder, current, eventually, fixture, image, setdress, upload,
    },
    socket::{YjsClient, metric, moving, place, request},
};

async fn add_texture(remote: &Remote) {
    let texture = Command::add(Kind::Texture).set(field::IMAGE, upload(remote, image("brick")).await);
    remote.edit(&Edit::new("Add a texture", [texture])).await.unwrap();
}

#[tokio::test]
async fn a_backup_taken_under_load_restores_to_one_moment_that_old_replicas_cannot_leak_into() {
    let (mut server, remote) = Server::with_level("yard", &["crate"]).await;
    let ana = server.invite("ana", Role::Editor).await;
    add_texture(&remote).await;
    remote.tag("first", None).await.unwrap();
    let mut backup = server.command("-");
    backup.args(["backup", "--data", "data", "copy"]).stdout(std::process::Stdio::null());
    let mut backup = backup.spawn().unwrap();
    let mut moves = 0;
    while backup.try_wait().unwrap().is_none() {
        moves += 1;
        remote.edit(&moving("crate", moves)).await.unwrap();
    }
    assert!(backup.wait().unwrap().success());
    remote.edit(&moving("crate", moves + 1)).await.unwrap();
    let replica = YjsClient::join(&ana, "yard").await.document;
    assert!(!server.path("copy/owner.token").exists());
    server.run(["check", "copy"]).text();
    server.run(["restore", "copy", "--data", "data"]).fails_with("not empty");

    server.lose_data();
    assert_eq!(
        server.run(["restore", "copy", "--keep-tokens", "--data", "data", "--json"]).json()["levels"],
        1
    );
    server.restart();

    assert!(server.path("data/owner.token").exists(), "the owner's token went with the disk");
    let (remote, owner) = (server.client(ana.token()).level("yard"), server.owner());
    assert_eq!(YjsClient::connect(&owner, "yard", replica).await.closed().await.0, 4409);
    let (revision, level) = remote.level_at(None).await.unwrap();
    assert!(place(&level, "crate") <= moves && revision == 2 + u64::from(place(&level, "crate")));
    assert_eq!(*YjsClient::join(&owner, "yard").await.document.level(), level);
    assert_eq!(remote.blob(BlobHash::of(&image("brick"))).await.unwrap(), image("brick"));
    assert_eq!(remote.tags().await.unwrap()[0].name, "first");
    remote.edit(&moving("crate", moves + 2)).await.unwrap();
    server.run(["check", "data"]).text();
}

#[tokio::test]
async fn an_old_replica_s_edit_that_is_still_on_its_way_when_it_is_closed_lands() {
    let (mut server, remote) = Server::with_level("yard", &["crate"]).await;
    let replica = YjsClient::join(&server.owner(), "yard").await.document;
    server.run_line("backup copy").text();
    server.restore("copy");
    let mut stock = YjsClient::connect(&server.owner(), "yard", replica).await;
    stock.receive().await.unwrap();

    // The server closes it after a silent second, and it has yet to read that.
    tokio::time::sleep(Duration::from_secs(5)).await;
    stock.put("crate", 7).await;

    assert_eq!(stock.closed().await.0, 4409);
    // It has not said which client it is, so its edit is offered and not made.
    eventually("its edit is kept", async || remote.conflicts().await.unwrap().len() == 1).await;
}

#[tokio::test]
async fn a_blob_of_the_first_release_is_checked_once_it_is_uploaded_again() {
    let (mut server, remote) = Server::with_level("yard", &[]).await;
    let bytes = b"no image".to_vec();
    let hash = upload(&remote, bytes.clone()).await;
    terminate(&mut server);
    let database = rusqlite::Connection::open(server.path("data/setdress.sqlite")).unwrap();
    assert_eq!(database.execute("DELETE FROM records WHERE space = 'forms'", []), Ok(1));
    drop(database);
    server.restart();
    let remote = server.owner().level("yard");

    upload(&remote, bytes).await;

    let texture = Edit::new("", [Command::add(Kind::Texture).set(field::IMAGE, hash)]);
    assert!(remote.edit(&texture).await.unwrap_err().to_string().contains("is not a PNG"));
}

#[tokio::test]
async fn a_damaged_blob_is_named_by_check_and_by_backup_which_still_saves_the_rest() {
    let server = Server::start();
    add_texture(&server.create("yard", &["crate"]).await).await;
    let hash = BlobHash::of(&image("brick")).to_string();
    server.write(&format!("data/blobs/{}/{hash}", &hash[..2]), "rot");

    let checked = server.run(["check", "data"]);
    checked.fails_with("damage was found");
    assert!(String::from_utf8_lossy(&checked.0.stdout).contains(&hash));
    server.run(["backup", "--data", "data", "copy"]).fails_with(&hash);
    assert!(server.path("copy/setdress.sqlite").exists());

    upload(&server.owner().level("yard"), image("brick")).await;
    server.run(["check", "data"]).text();
}

#[tokio::test]
async fn a_backup_whose_database_is_cut_off_is_refused_with_the_file_named_once() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    server.run_line("backup copy").text();
    let (path, bytes) = (server.path("copy/setdress.sqlite"), server.read("copy/setdress.sqlite"));
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    for line in ["check copy", "restore copy --data new"] {
        let refusal = server.run_line(line);
        refusal.fails_with("setdress.sqlite is cut off or corrupt");
        assert_eq!(refusal.messages().matches("malformed").count(), 1);
    }
}

#[tokio::test]
async fn a_data_folder_has_one_server_and_a_later_format_is_left_alone() {
    let mut server = Server::start();
    let serve = ["serve", "--data", "data", "--listen", "127.0.0.1:0"];
    server.run(serve).fails_with("another server is using");
    server.run(["check", "nowhere"]).fails_with("holds no Setdress data");
    terminate(&mut server);
    let database = rusqlite::Connection::open(server.path("data/setdress.sqlite")).unwrap();
    database.execute_batch("PRAGMA user_version = 99").unwrap();
    server.run(serve).fails_with("format 99");
}

#[tokio::test]
async fn a_data_folder_of_every_stored_format_opens_and_reads_as_it_did() {
    for folder in (1..=setdress_store::FORMAT).map(|format| fixture(&format!("format-{format}"))) {
        let mut server = Server::start();
        server.lose_data();
        copy_folder(&folder, &server.path("data"));
        server.restart();

        server.assert_shows(&folder.join("expected.json"));
        let remote = server.owner().level("yard");
        assert_eq!(remote.undo().await.unwrap().label.unwrap(), "Undo Remove the lamp");
        let replica = YjsClient::join(&server.owner(), "yard").await.document;
        assert_eq!(*replica.level(), current(&remote).await);
        assert!(!server.log().contains("damaged"), "{}", server.log());
        server.run(["check", "data"]).text();
    }
}

#[tokio::test]
async fn logs_are_json_on_request_and_metrics_count_the_work() {
    let server = Server::start_with(&["--no-worker", "--json"]);
    let remote = server.create("yard", &["crate"]).await;
    let _peer = YjsClient::join(&server.owner(), "yard").await;
    for x in 1..=3 {
        remote.edit(&moving("crate", x)).await.unwrap();
    }
    let expected = [("revisions_total", 3), ("batch_seconds_count", 3), ("rooms", 1), ("connections", 1)];
    for (name, value) in expected {
        assert_eq!(metric(&server, name).await, value, "{name}");
    }
    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().any(|line| line["fields"]["message"] == "opened" && line["fields"]["level"] == "yard")
    );
}

#[tokio::test]
async fn the_openapi_description_defines_all_that_it_refers_to() {
    let server = Server::start();
    let text =
        request(&server, &server.token, Method::GET, "/api/openapi.json", "").await.text().await.unwrap();
    let api: Value = serde_json::from_str(&text).unwrap();
    assert!(api["paths"]["/api/levels/{level}/edits"]["post"]["requestBody"].is_object());
    let references = text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap());
    let dangling: Vec<_> = references.filter(|pointer| api.pointer(pointer).is_none()).collect();
    assert_eq!(dangling, [""; 0]);
    let mut operations = std::collections::BTreeSet::new();
    for operation in text.split("\"operationId\":\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(operations.insert(operation), "{operation} names two operations");
    }
}

#[tokio::test]
async fn a_login_is_kept_privately_for_its_own_server_until_logout() {
    let (server, other) = (Server::start(), Server::start());
    server.create("yard", &["crate"]).await;
    let link = server.run(["invite", "ana", "--role", "viewer", "--json"]).json()["link"].take();
    let home = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| CommandOutput::of(setdress(home.path()).args(arguments), "sd_wrong\n");

    run(&["login", &server.url]).fails_with("not valid");
    assert!(run(&["login", link.as_str().unwrap()]).text().contains("as ana (viewer)"));
    assert_eq!(run(&["levels", "--json"]).json()[0]["name"], "yard");
    run(&["levels", "--server", &other.url]).fails_with("no token for");
    if let Ok(file) = fs::metadata(home.path().join(".config/setdress/logins.json")) {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file) & 0o077, 0);
    }
    run(&["logout"]).text();
    run(&["levels", "--server", &server.url]).fails_with("no token for");
}

#[test]
fn every_shell_gets_completions_and_bash_can_read_its_own() {
    let home = tempfile::tempdir().unwrap();
    for shell in ["fish", "zsh", "powershell", "bash"] {
        let script = setdress(home.path()).args(["completions", shell]).run().text();
        assert!(script.contains("backup") && script.contains("tls-cert"));
        if shell == "bash" {
            CommandOutput::of(std::process::Command::new("bash").arg("-n"), &script).text();
        }
    }
}
