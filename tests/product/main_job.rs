//! The whole path: import, edit together, crash, look back, preview and patch.

use std::{path::Path, process::Stdio};

use serde_json::{Value as Json, json};
use setdress_model::{Command, Edit, Id, Kind, Level, field};
use setdress_sdk::{Client, api::Role};
use tempfile::TempDir;

use crate::{
    clients::YWebsocket,
    harness::{Process, RunToEnd, Server, apply, current, files_below, setdress},
};

const ROUNDS: usize = 20;

/// The share of pixels that differ plainly between two pictures.
fn difference(a: &Path, b: &Path) -> f64 {
    let [a, b] = [a, b].map(|path| image::open(path).unwrap().into_rgb8());
    let differs =
        |(a, b): &(&image::Rgb<u8>, &image::Rgb<u8>)| a.0.iter().zip(b.0).any(|(a, b)| a.abs_diff(b) > 12);
    a.pixels().zip(b.pixels()).filter(differs).count() as f64 / f64::from(a.width() * a.height())
}

fn lifted(level: &Level, node: Id) -> [f32; 3] {
    let [x, y, z] = setdress_model::Transform::of(level.object(node).unwrap()).translation;
    [x, y + 2.0, z]
}

async fn run_the_main_job(file: &Path) {
    let mut server = Server::start_with(&[]);
    server.run(["import".as_ref(), file.as_os_str(), "--level".as_ref(), "level".as_ref()]).text();
    let remote = server.owner().level("level");
    let first = current(&remote).await;
    let is_prop = |id: &Id| first.own(*id, &field::MESH).is_some() && first.children(Some(*id)).is_empty();
    let props: Vec<Id> = first.of_kind(Kind::Node).into_iter().map(|(id, _)| id).filter(is_prop).collect();
    let materials: Vec<Id> = first.of_kind(Kind::Material).into_iter().map(|(id, _)| id).collect();

    // Three artists at once, none of whom waits for another.
    let open = async |name| server.invite(name, Role::Editor).await.level("level").open().await.unwrap();
    let sessions = [open("Ana").await, open("Bo").await];
    let mut stock = YWebsocket::start(&server.invite("Yjs", Role::Editor).await, "level", &[42]);
    stock.sync();
    let mut receipts = Vec::new();
    for (round, own) in props.chunks_exact(6).take(ROUNDS).enumerate() {
        let material = materials[round % materials.len()];
        for (session, own) in sessions.iter().zip(own.chunks(2)) {
            let commands = [
                Command::update(own[0]).set(field::TRANSLATION, lifted(&first, own[0])),
                Command::add(Kind::Node).set(field::MESH, first.own(own[0], &field::MESH)),
                Command::delete(own[1]),
                Command::update(material).set(field::BASE_COLOR, [1.0, 0.05, round as f32 / 32.0, 1.0]),
            ];
            receipts.extend(commands.map(|command| session.edit(Edit::new("", [command])).unwrap()));
        }
        stock.set(own[4], json!({ "translation": lifted(&first, own[4]) }));
        stock.set(Id::random(), json!({ "kind": "node", "name": "From Yjs" }));
        stock.set(own[5], json!({ "deleted": true }));
        stock.set(material, json!({ "roughness": 0.3 }));
        tokio::task::yield_now().await;
    }
    let mut acknowledged = Vec::new();
    for receipt in receipts.drain(..receipts.len() / 2) {
        let revision = receipt.saved().await.unwrap().revision;
        acknowledged.push((revision, remote.level_at(Some(&revision.to_string())).await.unwrap().1));
    }

    server.kill();
    let rename = Command::update(props[0]).set(field::NAME, "Survivor");
    sessions[0].edit(Edit::new("While it was down", [rename])).unwrap();
    stock.set(props[2], json!({ "name": "Survivor too" }));
    server.restart();
    for _ in 0..2 {
        stock.sync();
        for session in &sessions {
            session.sync().await.unwrap();
        }
    }
    let last = current(&remote).await;
    assert!(stock.level() == last && sessions.iter().all(|session| session.level() == last));
    assert_eq!([0, 2].map(|index| last.name(props[index])), ["Survivor", "Survivor too"]);
    for own in props.chunks_exact(2).take(3 * ROUNDS) {
        assert_eq!(last.own(own[0], &field::TRANSLATION).unwrap().as_floats(), Some(lifted(&first, own[0])));
        assert!(!last.is_live(own[1]));
    }
    for (revision, level) in acknowledged {
        assert!(remote.level_at(Some(&revision.to_string())).await.unwrap().1 == level);
    }

    let log = server.run(["log", "level", "--json"]).json();
    for author in ["Ana", "Bo", "Yjs"] {
        let edits = log.as_array().unwrap().iter().filter(|it| it["author"] == author);
        let labels: Vec<_> = edits.map(|it| it["label"].as_str().unwrap()).collect();
        for verb in ["Move", "Add", "Delete", "Change"] {
            assert!(labels.iter().any(|label| label.starts_with(verb)), "{author}: {verb}");
        }
    }
    assert_eq!(server.run(["show", "level", "--at", "1", "--json"]).text().into_bytes(), first.to_json(1));

    let preview = |source: &[&str], name: &str| {
        let stats =
            server.run([&["preview", "--size", "320x180", "--json", "-o", name], source].concat()).json();
        let [draws, binds] = ["draw_calls", "pipeline_binds"].map(|name| stats[name].as_u64());
        assert!(draws > Some(0) && binds <= draws, "{stats}");
        server.path(name)
    };
    let (before, after) = (preview(&["level", "--at", "1"], "before.png"), preview(&["level"], "after.png"));
    assert!(difference(&before, &preview(&[file.to_str().unwrap()], "file.png")) < 0.001);
    assert!(difference(&before, &after) > 0.002);

    let base = server.run(["cook", "level", "-o", "base.pack", "--json"]).json();
    let used = last.slot_material(last.object(props[0]).unwrap(), 0).0.unwrap();
    apply(&remote, [Command::update(used).set(field::ALPHA_MODE, "mask").set(field::UNLIT, true)]).await;
    let patch = server.run(["cook", "level", "-o", "patch.pack", "--base", "base.pack", "--json"]).json();
    server.run(["cook", "level", "-o", "full.pack"]).text();
    let shaders = |pack: &str| -> Vec<Vec<u8>> {
        server.run(["unpack", &format!("{pack}.pack"), "-o", pack]).text();
        let files = files_below(&server.path(pack));
        let spirv = files.iter().filter(|path| path.extension().is_some_and(|it| it == "spv"));
        spirv.map(|path| std::fs::read(path).unwrap()).collect()
    };
    let (in_base, in_patch) = (shaders("base"), shaders("patch"));
    assert!(!in_patch.is_empty() && in_patch.iter().all(|code| !in_base.contains(code)));
    assert!(patch["shaders"].as_u64() > Some(0) && patch["bytes"].as_u64() < base["bytes"].as_u64());
    let content =
        |packs: &[&str]| server.run([&["verify", "--json"], packs].concat()).json()["content"].clone();
    assert_eq!(content(&["base.pack", "patch.pack"]), content(&["full.pack"]));
}

#[tokio::test]
async fn the_demo_runs_and_the_main_job_runs_on_its_level() {
    let home = TempDir::new().unwrap();
    let mut command = setdress(home.path());
    command.args(["demo", "--listen", "127.0.0.1:0", "--json"]).stdout(Stdio::piped());
    let mut demo = Process(command.spawn().unwrap());
    let printed = serde_json::Deserializer::from_reader(demo.0.stdout.take().unwrap());
    let told: Json = printed.into_iter().next().unwrap().unwrap();
    let client = Client::new(told["server"].as_str().unwrap(), told["token"].as_str().unwrap()).unwrap();
    assert_eq!(client.level("harbour").peers().await.unwrap().len(), 3);
    let run = |arguments: &[&str]| {
        setdress(home.path())
            .args(arguments)
            .args(["--server", client.url(), "--token", client.token()])
            .run()
    };
    run(&["verify", "setdress-demo/base.pack", "setdress-demo/patch.pack"]).text();
    let [before, after] =
        ["before.png", "after.png"].map(|name| home.path().join("setdress-demo").join(name));
    assert!(difference(&before, &after) > 0.005);
    run(&["export", "harbour", "--at", "1", "-o", "harbour.glb"]).text();
    drop(demo);
    run_the_main_job(&home.path().join("harbour.glb")).await;
}

#[tokio::test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
async fn the_main_job_runs_on_corpus_levels() {
    let corpus = std::path::absolute(std::env::var_os("SETDRESS_CORPUS").unwrap()).unwrap();
    for file in ["levels/tanks-world/World.glb", "levels/folio-areas/areas.glb"] {
        run_the_main_job(&corpus.join(file)).await;
    }
}

#[tokio::test]
async fn each_mistake_gets_one_clear_message() {
    let (server, _) = Server::with_level("yard", &["A"]).await;
    server.write("broken.glb", b"glTF\x02\0\0\0\xff\0\0\0");
    let alone = |arguments: &[&str]| setdress(server.home.path()).args(arguments).run();
    let mistakes = [
        (server.run(["import", "missing.glb", "--level", "x"]), "cannot read missing.glb"),
        (server.run(["import", "broken.glb", "--level", "x"]), "broken.glb"),
        (server.run(["apply", "yard", "broken.glb"]), "the edit is malformed"),
        (server.run(["show", "nowhere"]), "there is no level \"nowhere\""),
        (server.run(["show", "yard", "--token", "wrong"]), "the token is not valid"),
        (alone(&["show", "yard", "--server", &server.url]), "no token for"),
        (
            alone(&["serve", "--data", "other", "--listen", &server.url["http://".len()..]]),
            "is in use by another program",
        ),
        (
            alone(&["serve", "--data", "data", "--listen", "127.0.0.1:0"]),
            "another server is using the data folder",
        ),
    ];
    for (ran, cause) in mistakes {
        ran.fails_with(cause);
        let lines = ran.messages().lines().count();
        assert_eq!((ran.0.stdout.len(), lines), (0, 1), "{cause}");
    }
    assert_eq!(alone(&["levels", "--data", "data"]).text(), "yard  revision 1\n");
}
