//! Following a library, and who may.

use setdress_model::{Command, Edit, Id, Library, Seen, Value, Write, field};
use setdress_sdk::api::{Role, Selection};

use super::{park, roughness, set_roughness, waits};
use crate::harness::{Server, apply, eventually, id, limited_to};

#[tokio::test]
async fn a_level_follows_across_a_restart_and_leaves_conflicts_to_a_person() {
    let mut server = Server::start();
    let (kit, park) = park(&server).await;
    // It has no bench placed, and shows when the server has dealt with a change.
    let witness = server.create("witness", &[]).await;
    server.run_line("follow park kit").text();
    server.run_line("link witness kit --follow").text();
    set_roughness(&kit, 0.5).await;
    server.restart();
    eventually("the park follows", async || roughness(&park).await == 0.5).await;
    assert!(server.run_line("log park").text().contains("library kit"));

    // An update that was taken back does not return with an edit of something else.
    server.run(["revert", "park", &park.info(None).await.unwrap().revision.to_string()]).text();
    apply(&kit, [Command::delete(id("Stool"))]).await;
    eventually("the witness follows", async || !waits(&witness).await).await;
    assert_eq!(roughness(&park).await, 1.0);

    apply(&kit, [Command::delete(id("Bench"))]).await;
    eventually("the follower is told", async || {
        server.run_line("inbox").text().contains("update from kit has conflicts")
    })
    .await;
    eventually("the witness follows", async || !waits(&witness).await).await;
    assert_eq!((waits(&park).await, park.conflicts().await.unwrap()), (true, vec![]));
}

#[tokio::test]
async fn only_those_who_may_open_a_library_link_update_or_follow_it() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    set_roughness(&kit, 0.5).await;
    let outsider = server.grant(limited_to(&["park"], "Olga", Role::Editor)).await;
    for line in ["link park kit", "update park", "update park --dry-run", "follow park kit"] {
        server.run_line_as(&outsider, line).fails_with("does not open");
    }
    assert!(!waits(&outsider.level("park")).await);
    server.run_as(&server.invite("Vera", Role::Viewer).await, ["update", "park"]).fails_with("may not edit");
    assert_eq!(
        server.grant(limited_to(&["kit"], "Kim", Role::Editor)).await.level("kit").linked_by().await.unwrap(),
        []
    );

    let invitation = server.owner().invite(&limited_to(&["park", "kit"], "Ana", Role::Editor)).await.unwrap();
    server.client(&invitation.token).level("park").follow_library("kit", true).await.unwrap();
    eventually("the park follows", async || roughness(&park).await == 0.5).await;
    server.owner().revoke(invitation.id).await.unwrap();
    let witness = server.create("witness", &[]).await;
    server.run_line("link witness kit --follow").text();
    set_roughness(&kit, 0.25).await;
    eventually("the witness follows", async || roughness(&witness).await == 0.25).await;
    assert!(server.run_line("libraries park").text().contains("paused: Ana may no longer"));
    assert_eq!(roughness(&park).await, 0.5);
}

#[tokio::test]
async fn nobody_widens_a_link_by_writing_it_but_a_replica_undoes_an_update() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    let entry = field::LIBRARIES.entry(kit.info(None).await.unwrap().id);
    let all = Value::from(Library { name: "kit".to_owned(), revision: 1, all: true });
    let eve = server.grant(limited_to(&["park"], "Eve", Role::Editor)).await.level("park");
    let edit = Edit::new("", [Command::update(Id::LEVEL).set(entry.clone(), all.clone())]);
    assert!(eve.edit(&edit).await.unwrap_err().to_string().contains("only linking and updating"));
    let write = Write { object: Id::LEVEL, field: entry, seen: Seen::Current, value: Some(all) };
    assert_eq!(eve.submit("", vec![write]).await.unwrap().held.len(), 1);
    assert_eq!(
        eve.apply_conflicts(&Selection { all: true, ..Selection::default() }).await.unwrap().changed,
        0
    );
    assert!(!park.libraries().await.unwrap()[0].all);

    let session = park.open().await.unwrap();
    set_roughness(&kit, 0.5).await;
    server.run_line("update park").text();
    session.sync().await.unwrap();
    session.undo().await.unwrap();
    session.sync().await.unwrap();
    assert_eq!((roughness(&park).await, waits(&park).await), (1.0, true));
    session.redo().await.unwrap();
    session.sync().await.unwrap();
    assert_eq!((roughness(&park).await, waits(&park).await), (0.5, false));
}
