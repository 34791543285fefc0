//! Manifests, who may install, what lasts, and component types.

use std::fs;

use serde_json::{Value, json};
use setdress_model::{Command, Edit, Kind, field};
use setdress_pack::{Mounts, Pack, World};
use setdress_sdk::api::{Code, Package, PackagedFile, Role, Time};
use setdress_store::Store;

use super::{examples::example, scripted::ScriptedPlugin};
use crate::harness::{CommandOutput, RunToEnd, Server, current, id, setdress};

pub fn install(server: &Server, manifest: &[u8], more: &[&str]) -> CommandOutput {
    fs::create_dir_all(server.path("mine")).unwrap();
    server.write("mine/plugin.json", manifest);
    server.run([&["plugin", "install", "mine", "--json"], more].concat())
}

pub fn manifest(more: Value) -> Vec<u8> {
    let mut manifest = json!({ "format": 1, "name": "mine", "command": ["true"] });
    manifest.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::to_vec_pretty(&manifest).unwrap()
}

fn install_key(server: &Server) -> String {
    fs::read_to_string(server.path("data/install.key")).unwrap()
}

#[tokio::test]
async fn an_owner_s_token_installs_only_on_the_server_s_machine_unless_the_server_allows_more() {
    const CAUSE: &str = "needs access to the server's own machine";
    let mut server = Server::start();
    let file = PackagedFile { executable: false, bytes: manifest(json!({})).into() };
    let package = Package { format: 1, files: [("plugin.json".to_owned(), file)].into() };
    let (owner, elsewhere) = (server.owner(), tempfile::tempdir().unwrap());
    let install_from_elsewhere = || {
        let mut command = setdress(elsewhere.path());
        command.args(["plugin", "install", &example("naming"), "--server", owner.url()]);
        command.env("SETDRESS_TOKEN", owner.token()).run()
    };

    // An emptied file must not make "no key" the right one.
    server.write("data/install.key", "\n");
    server.restart();
    for key in ["", "sd_wrong", owner.token()] {
        let refusal = owner.install_plugin(&package, &[], key).await.unwrap_err();
        assert!(refusal.code() == Some(Code::Forbidden) && refusal.to_string().contains(CAUSE), "{refusal}");
    }
    install_from_elsewhere().fails_with(CAUSE);
    // Its build would fail, if it ran.
    server.write("unbuilt/plugin.json", manifest(json!({ "build": ["false"] })));
    let mut unbuilt = setdress(elsewhere.path());
    unbuilt.args(["plugin", "install", "--server", owner.url()]).arg(server.path("unbuilt"));
    unbuilt.env("SETDRESS_TOKEN", owner.token()).run().fails_with(CAUSE);
    assert_eq!(owner.plugins().await.unwrap(), []);

    let key = install_key(&server);
    setdress(server.home.path())
        .args(["plugin", "install", &example("naming"), "--data", "data"])
        .run()
        .text();
    server.restart();
    server.owner().install_plugin(&package, &[], &key).await.unwrap();
    server.run(["backup", "saved"]).text();
    assert!(!server.path("saved/install.key").exists() && !server.log().contains(key.trim()));

    server.restart_by(|serve| serve.arg("--remote-plugin-installs"));
    install_from_elsewhere().text();
    server.owner().install_plugin(&package, &[], "").await.unwrap();
    let editor = server.invite("ana", Role::Editor).await;
    let refusal = editor.install_plugin(&package, &[], &key).await.unwrap_err();
    assert_eq!(refusal.code(), Some(Code::Forbidden));
}

#[tokio::test]
async fn a_faulty_manifest_is_refused_with_the_place_named() {
    let server = Server::start();
    server.run(["plugin", "install", "nowhere"]).fails_with("cannot read nowhere/plugin.json");
    install(&server, b"{\"format\": 1,\n}", &[]).fails_with("trailing comma at line 2");
    let parameter =
        |declaration| json!({ "actions": [{ "name": "go", "parameters": { "far": declaration } }] });
    for (more, cause) in [
        (json!({ "format": 2, "novelty": 1 }), "it has format 2"),
        (json!({ "comand": [] }), "unknown field `comand`"),
        (json!({ "name": "../up" }), "name: \"../up\" is no name"),
        (json!({ "command": "python3 main.py" }), "command: invalid type: string"),
        (json!({ "command": [] }), "command: give the program"),
        (
            json!({ "command": ["bin/absent"] }),
            "neither one of the plugin's files nor a program on the server",
        ),
        (json!({ "timeout": 0 }), "timeout: give seconds"),
        (json!({ "build": ["false"] }), "the plugin's build ended with exit status: 1"),
        (json!({ "checks": [{ "name": "a" }, { "name": "a" }] }), "checks: \"a\" is there twice"),
        (parameter(json!({ "type": "float" })), "actions[0].parameters.far: \"float\" is not a type"),
        (parameter(json!({ "type": "number", "max": 1, "default": 2 })), "far: default: expected a number"),
        (json!({ "components": { "a door": {} } }), "components.a door: name"),
        (json!({ "components": { "door": { "open": true } } }), "components.door: properties.open"),
    ] {
        install(&server, &manifest(more), &[]).fails_with(cause);
    }
    for path in ["../up", "/root", "a//b", "a\\b"] {
        let file = |bytes: Vec<u8>| PackagedFile { executable: false, bytes: bytes.into() };
        let files = [("plugin.json".to_owned(), file(manifest(json!({})))), (path.to_owned(), file(vec![]))];
        let (package, key) = (Package { format: 1, files: files.into() }, install_key(&server));
        let refusal = server.owner().install_plugin(&package, &[], &key).await;
        assert!(refusal.unwrap_err().to_string().contains("no plain path"), "{path}");
    }
    assert_eq!(server.owner().plugins().await.unwrap(), []);
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let server = Server::start();
    let clean = String::from_utf8(manifest(json!({ "about": "Größe" }))).unwrap();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n").replace(": 1,", ": 1.0,"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let read = [clean.as_bytes(), windows.as_bytes(), &wide]
        .map(|it| install(&server, it, &[]).json()["manifest"].take());
    assert!(read[0]["about"] == "Größe" && read.iter().all(|it| *it == read[0]), "{read:?}");
}

#[tokio::test]
async fn a_plugin_is_built_and_sent_without_hidden_files_and_can_be_limited_to_levels() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    let shed = server.create("shed", &[]).await;
    let build = r#"test -z "$SETDRESS_TOKEN" && mv ../tool . && touch .env"#;
    server.write("tool", "#!/bin/sh\necho '{\"message\": \"'$(ls -A)'\"}'");
    let more = json!({ "build": ["sh", "-c", build], "command": ["tool"], "actions": [{ "name": "list" }] });
    install(&server, &manifest(more), &["--level", "yard"]).text();

    let listed = yard.act("mine", "list", &Default::default()).await.unwrap();
    assert_eq!(listed.message.as_deref(), Some("plugin.json tool"));
    assert_eq!(shed.plugins().await.unwrap(), []);
    assert_eq!(shed.act("mine", "list", &Default::default()).await.unwrap_err().code(), Some(Code::NotFound));
}

#[tokio::test]
async fn only_an_owner_manages_plugins_and_others_see_only_what_is_offered() {
    let (server, _) = Server::with_level("yard", &[]).await;
    let (ana, naming) = (server.invite("ana", Role::Editor).await, example("naming"));
    let package = server.run(["plugin", "install", &naming, "--json"]).json()["package"].take();
    for command in [&["install", &naming][..], &["list"], &["remove", "naming"]] {
        server.run_as(&ana, [&["plugin"], command].concat()).fails_with("ask an owner");
    }
    let offered = server.run_as(&ana, ["plugin", "list", "yard", "--json"]).text();
    assert!(offered.contains("Tidy names") && !offered.contains("naming.py"), "{offered}");
    for level in ["yard", "/plugins"] {
        let refusal = ana.level(level).blob(package.as_str().unwrap().parse().unwrap()).await.unwrap_err();
        assert_eq!(refusal.code(), Some(Code::NotFound));
    }
}

#[tokio::test]
async fn a_plugin_outlives_collection_a_backup_and_a_restore() {
    let (mut server, _) = Server::with_level("yard", &["crate "]).await;
    server.run(["plugin", "install", &example("naming")]).text();
    let store = Store::open_beside(&server.path("data")).unwrap();
    let collect = |store: &Store| {
        let days = |count: u64| Time(Time::now().0 + count * 86_400_000);
        [40, 80].map(|count| store.collect(days(count)).unwrap().blobs).iter().sum::<usize>()
    };
    assert_eq!(collect(&store), 0);
    server.run(["backup", "--data", "data", "saved"]).text();
    server.run(["plugin", "remove", "naming"]).text();
    assert_eq!((collect(&store), fs::read_dir(server.path("data/plugins")).unwrap().count()), (1, 0));

    drop(store);
    server.lose_data();
    setdress(server.home.path()).args(["restore", "saved", "--data", "data"]).run().text();
    server.restart();
    assert!(
        server.run(["plugin", "run", "yard", "naming", "tidy"]).text().starts_with("Found 1 name to mend.")
    );
    fs::remove_dir_all(server.path("saved/blobs")).unwrap();
    server.run(["check", "saved"]).fails_with("install the plugin naming again");
}

#[tokio::test]
async fn a_component_type_is_checked_and_cooked_from_its_first_use_and_outlives_its_plugin() {
    let (server, yard) = Server::with_level("yard", &["gate", "hatch"]).await;
    let speed = json!({ "type": "number", "min": 0, "default": 1.5 });
    let door = json!({ "locked": { "type": "boolean" }, "speed": speed });
    ScriptedPlugin::install(&server, json!({ "components": { "door": door } })).await;
    install(&server, &manifest(json!({ "components": { "door": {} } })), &[])
        .fails_with("the component type door of the plugin scripted exists already");

    let set = |node, value| server.run(["edit", "yard", "update", node, "--json", "--set", value]);
    set("gate", "components.door.speed=-1")
        .fails_with("commands[0]: components.door.speed: expected a number");
    assert_eq!(set("gate", "components.door.locked=true").json()["created"], Value::Null);
    yard.undo().await.unwrap();
    assert_eq!(current(&yard).await.component_type("door"), None);
    assert_eq!(set("gate", "components.door.locked=true").json()["revision"], 4);
    set("hatch", "components.door={}").text();
    assert_eq!(current(&yard).await.of_kind(Kind::ComponentType).len(), 1);

    ScriptedPlugin::install(&server, json!({ "components": { "door": { "key": { "type": "text" } } } }))
        .await;
    set("gate", "components.door.key=gold").fails_with("has no property \"key\"");
    server.run(["plugin", "declare", "yard", "scripted"]).text();
    set("gate", "components.door.key=gold").text();

    let before = server.run(["show", "yard", "--json"]).text();
    server.run(["plugin", "remove", "scripted"]).text();
    assert_eq!(server.run(["show", "yard", "--json"]).text(), before);
    set("hatch", "components.door.speed=-1").fails_with("expected a number of at least 0");
    server.run(["cook", "yard", "-o", "yard.pack"]).text();
    let (mut mounts, mut world) = (Mounts::default(), World::default());
    mounts.mount(&Pack::open(server.path("yard.pack")).unwrap()).unwrap();
    world.update(mounts.level()).unwrap();
    let gate = &world.node(setdress_pack::Id(*id("gate").as_bytes())).unwrap().node;
    assert_eq!(gate.components.as_deref(), Some(r#"{"door":{"key":"gold","locked":true,"speed":1.5}}"#));
}

#[tokio::test]
async fn an_action_and_a_colleague_can_both_be_the_first_to_use_a_component_type() {
    let (server, yard) = Server::with_level("yard", &["gate", "hatch"]).await;
    let components = json!({ "door": { "open": { "type": "boolean" } } });
    let scripted = ScriptedPlugin::install(&server, json!({ "components": components })).await;
    let opening =
        |node| Edit::new("", [Command::update(id(node)).set(field::COMPONENTS.entry("door.open"), true)]);

    let (mut run, answer) = scripted.play(&yard).await;
    run.remote.edit(&opening("gate")).await.unwrap();
    yard.edit(&opening("hatch")).await.unwrap();
    run.end_with("").await;

    assert_eq!(answer.await.unwrap().unwrap().answer.held, []);
    let level = current(&yard).await;
    assert_eq!(level.own(id("gate"), &field::COMPONENTS.entry("door.open")), Some(true.into()));
    assert_eq!(level.of_kind(Kind::ComponentType).len(), 1);
}
