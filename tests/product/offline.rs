//! The Rust client with no connection.

use std::fs;

use setdress_model::{Command, Edit, Kind, field};
use setdress_sdk::{Error, SessionEvent, Status, api::Role};

use crate::{
    harness::{Server, apply, current, eventually, id},
    together::rename,
};

#[tokio::test]
async fn it_opens_edits_and_undoes_with_no_server_and_survives_its_own_crash() {
    let (mut server, team) = Server::with_level("yard", &["A", "B", "C"]).await;
    let remote = server.invite("Ana", Role::Editor).await.level("yard");
    let session = remote.open_in(server.path("laptop")).await.unwrap();
    remote.edit(&rename("C", "over HTTP")).await.unwrap();
    session.sync().await.unwrap();
    let second = remote.open_in(server.path("laptop")).await;
    assert!(matches!(second, Err(Error::Disk(why)) if why.contains("another session")));
    drop(session);
    team.edit(&rename("B", "the team's")).await.unwrap();
    server.kill();

    assert!(matches!(remote.open().await, Err(Error::Unreachable { .. })));
    let session = remote.open_in(server.path("laptop")).await.unwrap();
    session.undo().await.unwrap();
    let add = Edit::new("", [Command::add(Kind::Node).id(id("New"))]);
    for edit in [rename("A", "mine"), rename("B", "mine too"), add] {
        session.edit(edit).unwrap();
    }
    session.undo().await.unwrap();
    // A crash leaves the files as they are at this moment, with nothing closed.
    fs::create_dir(server.path("crashed")).unwrap();
    for file in fs::read_dir(server.path("laptop")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), server.path("crashed").join(file.file_name())).unwrap();
    }
    drop(session);

    let session = remote.open_in(server.path("crashed")).await.unwrap();
    let (level, mut events) = session.subscribe();
    assert_eq!(["A", "C"].map(|name| level.name(id(name))), ["mine", "C"]);
    assert!(!level.is_live(id("New")));
    session.redo().await.unwrap();
    let unsaved = session.unsaved();
    assert_eq!(session.status(), Status::Offline);
    assert_eq!((unsaved.len(), unsaved[1].label.as_str()), (6, "Rename mine"));

    server.restart();
    let mut saved = Vec::new();
    while saved.len() < unsaved.len() {
        if let SessionEvent::Saved { edit, answer } = events.next().await.unwrap() {
            saved.push((edit, answer.held.len()));
        }
    }
    assert_eq!(saved, unsaved.iter().map(|it| it.id).zip([0, 0, 1, 0, 0, 0]).collect::<Vec<_>>());
    let level = current(&team).await;
    assert_eq!(["A", "B", "C"].map(|name| level.name(id(name))), ["mine", "the team's", "C"]);
    assert!(level.is_live(id("New")));
    assert_eq!((session.level(), session.unsaved().len()), (level, 0));
    // The server's stacks have followed the steps that were taken offline.
    assert!(remote.undo().await.unwrap().label.unwrap().starts_with("Undo Add"));
    assert_eq!(remote.undo().await.unwrap().label.unwrap(), "Undo Rename mine too");
}

#[tokio::test]
async fn a_refused_token_keeps_the_unsaved_edits_for_a_new_one() {
    let (mut server, team) = Server::with_level("yard", &["A"]).await;
    let (old, new) = (server.invite("Ana", Role::Editor).await, server.invite("Ana", Role::Editor).await);
    drop(old.level("yard").open_in(server.path("laptop")).await.unwrap());
    server.run(["tokens", "--revoke", "2"]).text();
    server.kill();
    let session = old.level("yard").open_in(server.path("laptop")).await.unwrap();
    let receipt = session.edit(rename("A", "mine")).unwrap();
    server.restart();
    assert!(receipt.saved().await.unwrap_err().to_string().contains("not valid"));
    drop(session);

    server.create("other", &["A"]).await;
    for (remote, cause) in [(new.level("other"), "another level"), (team.clone(), "Ana's")] {
        let session = remote.open_in(server.path("laptop")).await.unwrap();
        assert!(session.sync().await.unwrap_err().to_string().contains(cause));
    }
    new.level("yard").open_in(server.path("laptop")).await.unwrap().sync().await.unwrap();
    assert_eq!(current(&team).await.name(id("A")), "mine");
}

#[tokio::test]
async fn a_replica_follows_many_edits_in_little_disk() {
    let (server, remote) = Server::with_level("yard", &["A"]).await;
    let session =
        server.invite("Ana", Role::Viewer).await.level("yard").open_in(server.path("laptop")).await.unwrap();
    assert!(session.edit(rename("A", "x")).is_err_and(|error| error.to_string().contains("may not edit")));
    for round in 0..60 {
        let notes = Command::update(id("A")).set("extras.notes", "x".repeat(500_000) + &round.to_string());
        apply(&remote, [notes.set(field::NAME, round.to_string())]).await;
    }
    eventually("all arrive", async || session.level().name(id("A")) == "59").await;
    drop(session);
    assert!(fs::metadata(server.path("laptop/replica.sqlite")).unwrap().len() < 12 << 20);
}

#[tokio::test]
async fn an_unsaved_delete_spares_what_came_after_a_restore_under_a_revision_number_that_it_had_seen() {
    let (mut server, team) = Server::with_level("yard", &["A", "B"]).await;
    let remote = server.invite("Ana", Role::Editor).await.level("yard");
    server.run(["backup", "--data", "data", "copy"]).text();
    team.edit(&rename("B", "lost")).await.unwrap();
    drop(remote.open_in(server.path("laptop")).await.unwrap());
    server.kill();
    let session = remote.open_in(server.path("laptop")).await.unwrap();
    session.edit(Edit::new("", [Command::delete(id("A"))])).unwrap();
    drop(session);

    server.restore("copy");
    apply(&team, [Command::add(Kind::Node).id(id("New")).set(field::PARENT, id("A"))]).await;
    remote.open_in(server.path("laptop")).await.unwrap().sync().await.unwrap();
    assert!(current(&team).await.is_live(id("New")));
    assert_eq!(remote.conflicts().await.unwrap()[0].field, field::DELETED);
}
