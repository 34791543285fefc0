//! Links together with backups, reviews and stock clients.

use setdress_model::{Delta, Object, Reason, field};
use setdress_protocol::{Document, Frame};
use setdress_sdk::api::Role;

use super::{named, park, roughness, set_roughness, waits};
use crate::{
    harness::{Server, current, eventually},
    socket::YjsClient,
};

#[tokio::test]
async fn a_restore_brings_back_links_and_following_as_they_were() {
    let mut server = Server::start();
    let (kit, park) = park(&server).await;
    server.run_all(["follow park kit", "backup saved"]);
    set_roughness(&kit, 0.5).await;
    eventually("the park follows", async || roughness(&park).await == 0.5).await;
    server.run_line("unlink park kit").text();

    server.restore("saved");
    assert_eq!((roughness(&park).await, waits(&park).await), (1.0, false));
    // This revision has the number of one that was lost.
    set_roughness(&kit, 0.25).await;
    eventually("the park follows again", async || roughness(&park).await == 0.25).await;
    assert_eq!(kit.linked_by().await.unwrap()[0].level, "park");
}

#[tokio::test]
async fn an_update_on_a_branch_is_reviewed_and_merged() {
    let server = Server::start();
    let (kit, park) = park(&server).await;
    let lea = server.invite("Lea", Role::Reviewer).await;
    set_roughness(&kit, 0.5).await;
    server.run_all(["branch park fix", "update fix", "request new park Oak --branch fix --reviewer Lea"]);
    set_roughness(&kit, 0.25).await;
    let shown = server.run_line_as(&lea, "request show park 1 --json").json();
    assert_eq!(shown["clashes"], serde_json::json!([]));
    let outcome = shown["outcome"].as_str().unwrap();
    server.run_line_as(&lea, &format!("request approve park 1 --outcome {outcome}")).text();
    server.run_line("request merge park 1").text();
    assert_eq!((roughness(&park).await, waits(&park).await), (0.5, true));
    server.run_line("update park").text();
    assert_eq!((roughness(&park).await, park.conflicts().await.unwrap()), (0.25, vec![]));
}

#[tokio::test]
async fn a_plain_yjs_client_may_sort_a_linked_asset_but_not_change_it() {
    let server = Server::start();
    let (_, park) = park(&server).await;
    let oak = named(&current(&park).await, "Oak");
    let mut client = YjsClient::connect(&server.owner(), "park", Document::new(7)).await;
    while !client.receive().await.unwrap() {}
    let fields = Object::default().with(field::ROUGHNESS, 0.25_f32).with(field::FOLDER, "Wood");
    let update = client.document.write(&[Delta::creating(oak, fields)], &[]);
    client.socket.send(Frame::Update(&update).encode()).await;
    eventually("the folder lands", async || current(&park).await.folder(oak) == "Wood").await;
    let held: Vec<_> = park.conflicts().await.unwrap().into_iter().map(|it| (it.field, it.reason)).collect();
    assert_eq!((roughness(&park).await, held), (1.0, vec![(field::ROUGHNESS, Reason::Linked)]));
}
