//! Following a library, and who may.

use setdress_model::Command;
use setdress_sdk::api::{Grant, Role};

use super::{park, roughness, set_roughness, waits};
use crate::harness::{Server, apply, eventually, id};

fn editor(name: &str, levels: &[&str]) -> Grant {
    Grant {
        levels: Some(levels.iter().map(|it| (*it).to_owned()).collect()),
        ..Grant::new(name, Role::Editor)
    }
}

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

    apply(&kit, [Command::delete(id("Bench"))]).await;
    eventually("the witness follows", async || !waits(&witness).await).await;
    assert_eq!((waits(&park).await, park.conflicts().await.unwrap()), (true, vec![]));
}

#[tokio::test]
async fn only_those_who_may_open_a_library_link_update_or_follow_it() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    set_roughness(&kit, 0.5).await;
    let outsider = server.grant(editor("Olga", &["park"])).await;
    for line in ["link park kit", "update park", "update park --dry-run", "follow park kit"] {
        server.run_as(&outsider, line.split(' ')).fails_with("does not open");
    }
    assert!(!waits(&outsider.level("park")).await);
    server.run_as(&server.invite("Vera", Role::Viewer).await, ["update", "park"]).fails_with("may not edit");
    assert_eq!(server.grant(editor("Kim", &["kit"])).await.level("kit").linked_by().await.unwrap(), []);

    let invitation = server.owner().invite(&editor("Ana", &["park", "kit"])).await.unwrap();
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
