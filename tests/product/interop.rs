//! The examples, with the real `y-websocket` and pycrdt.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use setdress_model::{Edit, Kind, field};
use setdress_protocol::{Document, Frame};
use setdress_sdk::{Client, api::Role};

use crate::{
    harness::{CommandOutput, Process, Server, current, eventually, id},
    socket::{YjsClient, write},
};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn yjs() -> Command {
    let mut node = Command::new("node");
    // Read from standard input, it finds the packages of the folder that it runs in.
    node.args(["--input-type=module", "-"]).current_dir(repository("tests/js"));
    node.stdin(File::open(repository("examples/yjs/crate.mjs")).unwrap());
    node
}

fn python(script: &str) -> Command {
    let python =
        std::env::var_os("SETDRESS_PYTHON").map_or_else(|| repository(".venv/bin/python"), Into::into);
    assert!(python.exists(), "{} is needed, with tests/python/requirements.txt", python.display());
    let mut python = Command::new(python);
    python.arg(repository(script));
    python
}

fn pycrdt() -> Command {
    python("examples/pycrdt/crate.py")
}

fn with_server(mut example: Command, client: &Client) -> Command {
    example.args([&client.url().replacen("http", "ws", 1), "yard"]).env("SETDRESS_TOKEN", client.token());
    example
}

/// Runs an example, and waits until it has added its crate and has seen that renamed by the owner.
async fn collaborate(
    server: &Server,
    example: Command,
) -> (Process, impl FnMut(&str) + use<>, setdress_model::Id) {
    let (remote, ana) = (server.create("yard", &["lamp"]).await, server.invite("ana", Role::Editor).await);
    let mut process = Process(with_server(example, &ana).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    let mut prints =
        move |text: &str| assert!(lines.any(|line| line.unwrap().contains(text)), "it never printed {text}");
    prints("Crate");
    eventually("the crate lands", async || remote.info(None).await.unwrap().revision == 2).await;

    let level = current(&remote).await;
    let (id, node) = level.of_kind(Kind::Node).into_iter().find(|(_, node)| node.name() == "Crate").unwrap();
    assert_eq!(node.get(&field::TRANSLATION), Some([1.0_f32, 0.0, 2.5].into()));
    let entry = remote.log(&Default::default()).await.unwrap().entries.remove(0);
    assert_eq!((&*entry.author, &*entry.label, entry.held), ("ana", "Add Crate", 0));

    remote.edit(&rename(id, "Kiste für Äpfel")).await.unwrap();
    prints("Kiste für Äpfel");
    (process, prints, id)
}

fn rename(id: setdress_model::Id, name: &str) -> Edit {
    Edit::new("", [setdress_model::Command::update(id).set(field::NAME, name)])
}

#[tokio::test]
async fn y_websocket_edits_shows_its_presence_and_comes_back_after_a_crash() {
    let mut server = Server::start();
    let (_process, mut prints, id) = collaborate(&server, yjs()).await;
    let shows = async |server: &Server| {
        let peers = server.owner().level("yard").peers().await.unwrap();
        peers.into_iter().filter_map(|peer| peer.presence).any(|it| it.name == "ana" && it.selection == [id])
    };
    eventually("its selection shows", async || shows(&server).await).await;

    server.restart();

    let answer = server.owner().level("yard").edit(&rename(id, "Barrel")).await.unwrap();
    assert_eq!(answer.revision, 4);
    prints("Barrel");
    eventually("its selection shows again", async || shows(&server).await).await;
}

#[tokio::test]
async fn pycrdt_edits_and_hears_of_edits() {
    drop(collaborate(&Server::start(), pycrdt()).await);
}

#[tokio::test]
async fn pycrdt_0_12_which_reads_32_bits_of_an_id_overwrites_what_the_server_wrote_with_no_conflict() {
    let (server, remote) = Server::with_level("yard", &["lamp"]).await;
    let session = remote.open().await.unwrap();
    session.edit(rename(id("lamp"), "the Rust client's")).unwrap().saved().await.unwrap();
    remote.edit(&rename(id("lamp"), "the server's")).await.unwrap();
    let rename_with_old_pycrdt = |name: &str| {
        let mut script = with_server(python("tests/python/rename.py"), &server.owner());
        script.env("PYTHONPATH", repository(".venv/pycrdt-0.12")).args([&id("lamp").to_string(), name]);
        CommandOutput(script.output().unwrap())
    };
    assert!(rename_with_old_pycrdt("pycrdt's").text().starts_with("0.12."));
    let (revision, level) = remote.level_at(None).await.unwrap();
    assert_eq!((revision, level.name(id("lamp"))), (4, "pycrdt's"));
    assert_eq!(remote.conflicts().await.unwrap(), []);

    let mut wide = YjsClient::connect(&server.owner(), "yard", Document::new(1 << 50 | 7)).await;
    while !wide.receive().await.unwrap() {}
    let update = write(&mut wide.document, "lamp", field::NAME, "the wide one's");
    wide.socket.send(Frame::Update(&update).encode()).await;
    eventually("the wide id lands", async || remote.info(None).await.unwrap().revision == 5).await;
    rename_with_old_pycrdt("again").fails_with("32 bits");
    assert_eq!(remote.conflicts().await.unwrap(), []);
}

#[tokio::test]
async fn both_stop_with_the_cause_when_a_retry_cannot_help() {
    let (server, _) = Server::with_level("yard", &["lamp"]).await;
    let viewer = server.invite("vi", Role::Viewer).await;
    for example in [yjs(), pycrdt()] {
        CommandOutput(with_server(example, &viewer).output().unwrap())
            .fails_with("the role viewer may not edit");
    }
}
