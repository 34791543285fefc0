//! The two plugins in `examples/plugins`.

use std::{fs, path::PathBuf, process};

use serde_json::{Value, json};
use setdress_geometry::{Array, Geometry, Mode};
use setdress_model::{Edit, Level, field};
use setdress_sdk::Remote;

use crate::harness::{RunToEnd, Server, current, id, upload};

pub fn example(name: &str) -> String {
    format!("{}/examples/plugins/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Installs the build that the tests share, which spares them the manifest's own release build.
fn install_align(server: &Server) {
    let mut cargo = process::Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--example", "align", "--message-format", "json"]);
    // What cargo sets for a test would make it build some dependencies again.
    let is_for_test = |name: &str| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST");
    for (name, _) in std::env::vars().filter(|(name, _)| is_for_test(name)) {
        cargo.env_remove(name);
    }
    let built = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).run().text();
    let executable =
        |line| serde_json::from_str::<Value>(line).ok()?["executable"].as_str().map(PathBuf::from);
    fs::create_dir_all(server.path("align/bin")).unwrap();
    fs::copy(built.lines().find_map(executable).unwrap(), server.path("align/bin/align")).unwrap();
    fs::copy(example("align/plugin.json"), server.path("align/plugin.json")).unwrap();
    server.run(["plugin", "install", "align", "--no-build"]).text();
}

async fn add(remote: &Remote, objects: &[(&str, &str, Value)]) {
    let add = |(kind, name, set): &(&str, &str, Value)| {
        let mut command = json!({ "op": "add", "kind": kind, "id": id(name), "set": set });
        command["set"]["name"] = set.get("name").cloned().unwrap_or_else(|| json!(name));
        command
    };
    let edit = json!({ "commands": objects.iter().map(add).collect::<Vec<_>>() }).to_string();
    assert_eq!(remote.edit(&serde_json::from_str::<Edit>(&edit).unwrap()).await.unwrap().held, []);
}

fn in_the_world(level: &Level, node: &str) -> [f64; 3] {
    let place = level.world_matrix(id(node), &mut Default::default()).translation;
    (place * 1000.0).round().to_array().map(|it| it / 1000.0)
}

#[tokio::test]
async fn align_and_distribute_work_in_the_world_s_space_by_origins_or_bounds() {
    let server = Server::start();
    install_align(&server);
    let yard = server.create("Hof-ä", &[]).await;
    let corners = Array::from_floats(&[[-1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]);
    let blob = Geometry::new(Mode::Triangles, None).with("POSITION", corners).encode().unwrap();
    let hash = upload(&yard, blob).await;
    let (mesh, half_turn) = (id("shape"), [0, 1, 0, 0]);
    let objects = [
        ("mesh", "shape", json!({ "geometry": [hash] })),
        ("prefab", "kit", json!({})),
        ("node", "piece", json!({ "parent": id("kit"), "mesh": mesh, "translation": [1, 0, 0] })),
        ("node", "deck", json!({ "translation": [10, 0, 0], "rotation": half_turn, "scale": [2, 2, 2] })),
        // Along x they reach from -1 to 1, from 2 to 6, and from 20 to 22.
        ("node", "a", json!({ "mesh": mesh, "translation": [0, 5, 0] })),
        ("node", "b", json!({ "mesh": mesh, "parent": id("deck"), "translation": [3, 0, 0] })),
        ("node", "c", json!({ "prefab": id("kit"), "translation": [20, 1, 3] })),
    ];
    add(&yard, &objects).await;

    let run = |line: &str| server.run(["plugin", "run", "Hof-ä", "align"].into_iter().chain(line.split(' ')));
    for (line, expected) in [
        ("align b a c", [[4, 5, 0], [4, 0, 0], [4, 1, 3]].map(|it| it.map(f64::from))),
        (
            "align a b c --set axis=y --set edge=max --set to=max",
            [[0.0, 5.0, 0.0], [4.0, 3.0, 0.0], [20.0, 5.0, 3.0]],
        ),
        ("align a b c --set edge=min --set to=last", [[21.0, 5.0, 0.0], [22.0, 0.0, 0.0], [20.0, 1.0, 3.0]]),
        ("distribute c a b", [[0.0, 5.0, 0.0], [10.0, 0.0, 0.0], [20.0, 1.0, 3.0]]),
        ("distribute a b c --set by=gap", [[0.0, 5.0, 0.0], [10.5, 0.0, 0.0], [20.0, 1.0, 3.0]]),
        ("align a deck b", [[0.0, 5.0, 0.0], [-6.0, 0.0, 0.0], [20.0, 1.0, 3.0]]),
    ] {
        assert!(run(line).text().contains(" (plugin align)"), "{line}");
        let level = current(&yard).await;
        assert_eq!(["a", "b", "c"].map(|node| in_the_world(&level, node)), expected, "{line}");
        yard.undo().await.unwrap();
    }
    assert!(run("align a b --set axis=z").text().starts_with("Nothing changed"));
    run("distribute a b").fails_with("Distribute needs a selection of at least 3");
    run("align a shape").fails_with("only nodes can be moved, and \"shape\"");
    run("align deck b").fails_with("the other nodes are inside \"deck\"");
}

#[tokio::test]
async fn the_naming_check_finds_what_tidy_mends() {
    let server = Server::start();
    server.run(["plugin", "install", &example("naming")]).text();
    let yard =
        server.create("yard", &["Crate", "crate", "Crate 2", " Lamp  post", "a/b", "Cube", "Tür"]).await;
    let exempt = json!({ "components": { "naming": {} } });
    let inner = json!({ "name": "Crate", "parent": id("Tür") });
    add(&yard, &[("node", "what?", exempt), ("node", "inner", inner)]).await;

    let found = async || {
        let findings = yard.checks(None).await.unwrap().findings;
        findings.into_iter().map(|it| format!("{:?} {}", it.severity, it.name.unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(found().await, ["Error crate", "Error  Lamp  post", "Error a/b", "Warning Cube"]);
    server.run(["plugin", "run", "yard", "naming", "tidy", "a/b"]).text();
    assert_eq!(found().await.len(), 3);
    let told = server.run(["plugin", "run", "yard", "naming", "tidy"]).text();
    assert_eq!(told, "Found 2 names to mend.\nRevision 4: Tidy names (plugin naming)\n");
    let level = current(&yard).await;
    let names = ["crate", " Lamp  post", "a/b"].map(|node| level.own(id(node), &field::NAME).unwrap());
    assert_eq!(names, ["crate 3", "Lamp post", "a_b"].map(Into::into));
    assert_eq!(found().await, ["Warning Cube"]);
}
