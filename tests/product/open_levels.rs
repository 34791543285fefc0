//! Open levels share a budget of memory. Idle ones make way, and those in use are never disturbed.

use futures_util::future::join_all;
use reqwest::Method;
use setdress_model::{Command, Edit, Kind, Op, field};
use setdress_protocol::Frame;
use setdress_sdk::api::{Call, Code, Fault, Reply};

use crate::{
    harness::{Server, apply, current, eventually, id, level_of, object},
    socket::{Socket, YjsClient, metric, moving, place, request, write},
};

/// Two of [`create_large`]'s levels fit, and three do not.
const BUDGET: [&str; 3] = ["--no-worker", "--level-memory", "10"];

/// A level that takes 4 MiB when it is open.
async fn create_large(server: &Server, name: &str) {
    let notes = object("notes", Kind::Node, [(field::EXTRAS.entry("text"), "x".repeat(2 << 20).into())]);
    let level = level_of(&["crate"]).all().map(|(id, it)| (id, it.clone())).chain([notes]).collect();
    server.owner().level(name).create("Start", &level).await.unwrap();
}

async fn assert_edits(socket: &mut Socket, x: u32) {
    let reply = socket.call(Call::Edit(moving("crate", x))).await;
    assert!(matches!(&reply, Ok(Reply::Answer(answer)) if answer.changed == 1), "{reply:?}");
}

fn times_opened(server: &Server, level: &str) -> usize {
    server.log().matches(&format!(" opened level=\"{level}\"")).count()
}

#[tokio::test]
async fn idle_levels_make_way_and_a_level_is_refused_only_if_none_can() {
    let server = Server::start_with(&BUDGET);
    let level = |name| server.owner().level(name);
    for name in ["yard", "quay", "shed", "dock"] {
        create_large(&server, name).await;
    }
    let mut ana = Socket::thin(&server.owner(), "yard").await;
    for (name, x) in [("quay", 1), ("shed", 2), ("dock", 3)] {
        level(name).edit(&moving("crate", x)).await.unwrap();
        assert_edits(&mut ana, x).await;
        assert_eq!(metric(&server, "rooms").await, 2);
    }
    let places = ["quay", "shed", "dock"].map(async |name| place(&current(&level(name)).await, "crate"));
    assert_eq!(join_all(places).await, [1, 2, 3]);

    let mut bo = Socket::thin(&server.owner(), "quay").await;
    assert_edits(&mut bo, 4).await;
    let response = request(&server, &server.token, Method::GET, "/api/levels/shed", "").await;
    assert_eq!(response.status(), 503);
    let cause =
        "shed needs 5 MiB of memory, and levels in use have 9 of this server's 10 MiB (--level-memory)";
    assert!(response.text().await.unwrap().contains(cause));
    Socket::yjs(&server.owner(), "shed").await.is_closed_with(1013, cause).await;
    assert_eq!(metric(&server, "refused_levels_total").await, 2);

    // An edit that would add another 4 MiB is refused too, and everyday ones go on.
    let copying = Edit::new("", [Command::new(Op::Duplicate, [id("notes")])]);
    let refusal = level("yard").edit(&copying).await.unwrap_err();
    assert!(
        refusal.code() == Some(Code::TooLarge) && refusal.to_string().contains("--level-memory"),
        "{refusal}"
    );
    assert_edits(&mut ana, 5).await;
    assert_edits(&mut bo, 6).await;

    drop(bo);
    eventually("there is room again", async || level("shed").level_at(None).await.is_ok()).await;
    level("yard").edit(&copying).await.unwrap();
    eventually("the idle level has made up for it", async || metric(&server, "rooms").await == 1).await;
    assert_edits(&mut ana, 7).await;
    assert_eq!((times_opened(&server, "yard"), metric(&server, "room_failures_total").await), (1, 0));
}

#[tokio::test]
async fn past_states_make_way_too() {
    let server = Server::start_with(&BUDGET);
    create_large(&server, "yard").await;
    let (remote, mut ana) = (server.owner().level("yard"), Socket::thin(&server.owner(), "yard").await);
    for x in 1..=3 {
        assert_edits(&mut ana, x).await;
    }
    let assert_past = async || {
        for revision in 1..=3 {
            let (_, level) = remote.level_at(Some(&revision.to_string())).await.unwrap();
            assert_eq!(place(&level, "crate"), revision - 1);
        }
    };
    assert_past().await;
    assert_eq!(metric(&server, "level_memory_bytes").await >> 20, 7);

    server.run_line("branch yard trial").text();
    let _bo = Socket::thin(&server.owner(), "trial").await;
    assert_eq!(metric(&server, "level_memory_bytes").await >> 20, 8);
    assert_past().await;
    eventually("it is within its budget", async || metric(&server, "level_memory_bytes").await <= 10 << 20)
        .await;
}

#[tokio::test]
async fn terrain_counts_with_its_level_and_a_level_that_is_alone_may_pass_the_budget() {
    let server = Server::start_with(&BUDGET);
    server.create("vale", &["crate"]).await;
    server.run_line("terrain create vale Hills --size 1025").text();
    let level = |name| server.owner().level(name);
    for name in ["first", "second"] {
        server.run(["branch", "vale", name]).text();
    }
    for name in ["vale", "first", "second"] {
        assert_eq!(level(name).world(None).await.unwrap().terrains[0].columns, 1025);
        eventually("the others have closed", async || metric(&server, "rooms").await == 1).await;
        assert_eq!(metric(&server, "level_memory_bytes").await >> 20, 10);
    }

    let (mut ana, mut bo) =
        (Socket::thin(&server.owner(), "vale").await, Socket::thin(&server.owner(), "first").await);
    create_large(&server, "yard").await;
    let _cy = Socket::thin(&server.owner(), "yard").await;
    let refusal = level("first").world(None).await.unwrap_err();
    assert!(refusal.to_string().contains("needs 11 MiB of memory, and levels in use have 5 of"), "{refusal}");
    assert_edits(&mut ana, 1).await;
    assert_edits(&mut bo, 1).await;
}

#[tokio::test]
async fn a_past_terrain_is_costed_as_it_was() {
    let server = Server::start_with(&["--no-worker", "--request-memory", "64"]);
    let remote = server.create("vale", &[]).await;
    let terrain = |side| Command::update(id("hills")).set(field::COLUMNS, side).set(field::ROWS, side);
    let placed = Command::add(Kind::Node).set(field::TERRAIN, id("hills"));
    apply(&remote, [Command::add(Kind::Terrain).id(id("hills")), terrain(4097), placed]).await;
    apply(&remote, [terrain(65)]).await;
    for path in ["world".to_owned(), format!("terrains/{}/heightmap.png", id("hills"))] {
        for (at, status) in [(3, 200), (2, 413)] {
            let path = format!("/api/levels/vale/{path}?at={at}");
            assert_eq!(
                request(&server, &server.token, Method::GET, &path, "").await.status(),
                status,
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn requests_have_only_what_a_lone_level_leaves_of_their_budget() {
    let server = Server::start_with(&["--no-worker", "--level-memory", "1", "--request-memory", "64"]);
    let remote = server.create("yard", &["crate"]).await;
    let costing_56_mib = |round| noting("crate", round, 7 << 19);
    remote.edit(&costing_56_mib(0)).await.unwrap();
    for round in 1..4 {
        remote.edit(&noting("crate", round, 3 << 19)).await.unwrap();
    }
    let refusal = remote.edit(&costing_56_mib(4)).await.unwrap_err().to_string();
    assert!(refusal.contains("--request-memory"), "{refusal}");
}

fn noting(node: &str, round: usize, bytes: usize) -> Edit {
    Edit::new("", [Command::update(id(node)).set("extras.text", round.to_string() + &"x".repeat(bytes))])
}

/// Makes small edits until one is refused.
async fn fill(remote: &setdress_sdk::Remote) -> setdress_sdk::Error {
    for round in 0..100 {
        if let Err(refusal) = remote.edit(&noting("crate", round, 200_000)).await {
            return refusal;
        }
    }
    panic!("there is no ceiling")
}

#[tokio::test(flavor = "multi_thread")]
async fn at_the_ceiling_no_way_of_editing_grows_a_level_and_what_waits_lands_once_there_is_room() {
    const CAUSE: &str = "memory for open levels are full";
    let server = Server::start_with(&BUDGET);
    for name in ["yard", "quay"] {
        create_large(&server, name).await;
    }
    let (remote, other) = (server.owner().level("yard"), Socket::thin(&server.owner(), "quay").await);
    let (session, mut stock) = (remote.open().await.unwrap(), YjsClient::join(&server.owner(), "yard").await);
    let mut thin = Socket::thin(&server.owner(), "yard").await;
    let setdress_sdk::Error::Refused(refusal) = fill(&remote).await else { panic!("no refusal") };
    assert_eq!((refusal.code, refusal.fault), (Code::Unavailable, Some(Fault::LevelMemory)));
    let (used, revision) =
        (metric(&server, "level_memory_bytes").await, remote.info(None).await.unwrap().revision);
    assert!((10 << 20..12 << 20).contains(&used), "{used}");

    assert!(remote.undo().await.unwrap_err().to_string().contains(CAUSE));
    let closed = thin.call(Call::Edit(noting("crate", 100, 300_000))).await.unwrap_err();
    assert!(closed.0 == 1013 && closed.1.contains(CAUSE), "{closed:?}");
    let update = write(&mut stock.document, "crate", field::EXTRAS.entry("stock"), "x".repeat(300_000));
    stock.socket.send(Frame::Update(&update).encode()).await;
    assert_eq!(stock.closed().await.0, 1013);
    let receipt = session.edit(noting("notes", 0, 300_000)).unwrap();
    let mut reader = YjsClient::join(&server.owner(), "yard").await;
    assert_eq!(remote.info(None).await.unwrap().revision, revision);

    drop(other);
    receipt.saved().await.unwrap();
    let mut stock = YjsClient::connect(&server.owner(), "yard", stock.document).await;
    while !stock.receive().await.unwrap() {}
    reader.receive_until(|level| level.own(id("crate"), &field::EXTRAS.entry("stock")).is_some()).await;
}

#[tokio::test]
async fn levels_that_have_grown_to_the_ceiling_open_again_side_by_side() {
    let mut server = Server::start_with(&BUDGET);
    for name in ["yard", "quay"] {
        create_large(&server, name).await;
    }
    let _in_use =
        join_all(["yard", "quay"].map(async |name| Socket::thin(&server.owner(), name).await)).await;
    fill(&server.owner().level("yard")).await;
    server.restart();
    let _in_use =
        join_all(["yard", "quay"].map(async |name| Socket::thin(&server.owner(), name).await)).await;
    assert!(metric(&server, "level_memory_bytes").await > 10 << 20);
}

#[tokio::test]
async fn a_level_that_overwrites_have_filled_starts_a_new_document_and_goes_on() {
    let server = Server::start_with(&[&BUDGET[..], &["--unload-after", "2"]].concat());
    for name in ["yard", "quay"] {
        create_large(&server, name).await;
    }
    let remote = server.owner().level("yard");
    let _in_use =
        join_all(["yard", "quay"].map(async |name| Socket::thin(&server.owner(), name).await)).await;
    assert_eq!(fill(&remote).await.code(), Some(Code::Unavailable));
    eventually("it is smaller", async || remote.edit(&noting("crate", 100, 200_000)).await.is_ok()).await;
    assert!(server.log().contains("began a new document"));
}

#[tokio::test]
async fn a_large_undo_or_update_is_costed_before_it_is_done() {
    let server = Server::start_with(&BUDGET);
    for name in ["yard", "quay"] {
        create_large(&server, name).await;
    }
    let (remote, _other) = (server.owner().level("yard"), Socket::thin(&server.owner(), "quay").await);
    remote.edit(&noting("notes", 0, 0)).await.unwrap();
    let refusal = remote.undo().await.unwrap_err();
    assert!(refusal.code() == Some(Code::TooLarge) && refusal.to_string().contains("--level-memory"));
    let mut stock = YjsClient::join(&server.owner(), "yard").await;
    let update = write(&mut stock.document, "crate", field::EXTRAS.entry("text"), "x".repeat(1 << 20));
    stock.socket.send(Frame::Update(&update).encode()).await;
    stock.socket.is_closed_with(1013, "--level-memory").await;
    assert_eq!(remote.info(None).await.unwrap().revision, 2);
}
