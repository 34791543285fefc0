//! Files in and out of a level, by the command line and over HTTP.

use std::fs;

use serde_json::{Value, json};
use setdress_sdk::api::Role;

use crate::harness::{Server, column, eventually, limited_to};

/// Three corners as 32-bit floats.
pub fn triangle(size: f32) -> Vec<u8> {
    [0.0, 0.0, 0.0, size, 0.0, 0.0, 0.0, size, 0.0].iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn yard(buffer: &str) -> Value {
    json!({
        "asset": {"version": "2.0"},
        "nodes": [{"name": "Wall", "mesh": 0}, {"name": "Gate", "mesh": 0, "translation": [4, 0, 0]}, {"name": "Spawn"}],
        "meshes": [{"name": "Slab", "primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"name": "Brick"}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": buffer, "byteLength": 36}],
    })
}

/// A server whose level `yard` came from `yard.gltf`.
pub fn server_with_yard() -> Server {
    let server = Server::start();
    server.write("yard.gltf", yard("yard data.bin").to_string());
    server.write("yard data.bin", triangle(1.0));
    let made = server.run(["import", "yard.gltf", "--level", "yard"]).text();
    assert_eq!(made, "Made yard with 1 material, 1 mesh, 3 nodes.\n");
    server
}

pub fn set(server: &Server, level: &str, node: &str, assignment: &str) {
    server.run(["edit", level, "update", node, "--set", assignment]).text();
}

pub fn translation(server: &Server, level: &str, node: &str) -> Value {
    server.run(["show", level, "--object", node, "--json"]).json()["translation"].clone()
}

pub fn edit_file(server: &Server, name: &str, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&server.read(name)).unwrap();
    change(&mut json);
    server.write(name, json.to_string());
}

#[test]
fn a_changed_file_is_previewed_merged_and_undone() {
    let server = server_with_yard();
    set(&server, "yard", "Gate", "translation=[9,0,0]");
    server.write("yard data.bin", triangle(2.0));
    let import =
        |options: &[&str]| server.run([&["import", "yard.gltf", "--level", "yard"], options].concat()).text();
    assert!(import(&["--dry-run"]).contains("~ mesh Slab: geometry"));
    assert!(import(&[]).starts_with("Revision 3 of yard: 0 added, 1 updated, 0 deleted."));
    assert!(import(&[]).starts_with("Nothing changed."));
    assert_eq!(translation(&server, "yard", "Gate"), json!([9, 0, 0]));
    server.run(["undo", "yard"]).text();
    assert!(import(&[]).starts_with("Revision 5 of yard: 0 added, 1 updated"));
}

#[test]
fn yesterdays_export_does_not_undo_todays_work_with_or_without_stamps() {
    for options in [&[][..], &["--no-stamps"]] {
        let server = server_with_yard();
        set(&server, "yard", "Gate", "translation=[5,0,0]");
        server.run([&["export", "yard", "-o", "out/work.gltf"], options].concat()).text();
        set(&server, "yard", "Gate", "translation=[6,0,0]");
        server.run(["branch", "yard", "trial"]).text();
        edit_file(&server, "out/work.gltf", |json| json["nodes"][2]["translation"] = json!([0, 1, 0]));
        for level in ["yard", "trial"].into_iter().take(2 - options.len()) {
            let report = server.run(["import", "out/work.gltf", "--level", level, "--json"]).json();
            assert_eq!(
                (&report["compared_with"], &report["held"]),
                (&json!("the export of revision 2"), &json!([]))
            );
            assert_eq!(
                ["Gate", "Spawn"].map(|node| translation(&server, level, node)),
                [json!([6, 0, 0]), json!([0, 1, 0])]
            );
        }
    }
}

#[test]
fn level_json_round_trips_exactly_to_another_server_and_merges_back() {
    let (server, other) = (server_with_yard(), Server::start());
    let shown = server.run(["show", "yard", "--json"]).text();
    server.write("shown.json", &shown);
    server.run(["import", "shown.json", "--level", "twin"]).text();
    assert_eq!(server.run(["show", "twin", "--json"]).text(), shown);

    let import_elsewhere =
        |name| other.run(["import", server.path(name).to_str().unwrap(), "--level", "yard"]);
    import_elsewhere("shown.json").fails_with("neither came with it nor are on the server");
    server.run(["export", "yard", "-o", "yard.json"]).text();
    import_elsewhere("yard.json").text();
    assert_eq!(other.run(["show", "yard", "--json"]).text(), shown);

    set(&server, "yard", "Gate", "translation=[6,0,0]");
    server.write("yard.json", shown.replace("Spawn", "Start"));
    assert_eq!(server.run(["import", "yard.json", "--level", "yard", "--json"]).json()["updated"], 1);
    assert_eq!(
        ["Gate", "Start"].map(|node| translation(&server, "yard", node)),
        [json!([6, 0, 0]), Value::Null]
    );
}

#[test]
fn assets_are_searched_traced_and_copied() {
    let server = server_with_yard();
    let names = |line: &str| column(&server.json(&format!("assets {line}")), "name");
    assert_eq!(names("yard BRI"), json!(["Brick"]));
    assert_eq!(names("yard --users Brick"), json!(["Slab", "Gate", "Wall"]));

    server.run(["import", "yard.gltf", "--level", "kit", "--as-prefab=Corner"]).text();
    server.run(["create", "town"]).text();
    server.run(["assets", "kit", "--copy", "Corner", "--to", "town"]).text();
    assert_eq!(names("town --unused"), json!(["Corner"]));
    server.run(["edit", "town", "add", "--set", "name=North", "--set", "prefab=Corner"]).text();
    server.run(["import", "yard.gltf", "--level", "town", "--under", "North"]).text();
    server.run(["export", "town", "-o", "town.glb"]).text();
    assert!(server.run(["show", "town.glb"]).text().contains("7 nodes"));
}

#[test]
fn a_bad_file_gets_one_clear_message_and_makes_no_level() {
    let server = server_with_yard();
    let import = |name| server.run(["import", name, "--level", "new"]);
    import("missing.glb").fails_with("cannot read missing.glb");
    for (uri, cause) in [
        ("gone.bin", "cannot read \"gone.bin\""),
        ("../yard data.bin", "outside the glTF's folder"),
        ("data", "not a regular file"),
    ] {
        server.write("bad.gltf", yard(uri).to_string());
        import("bad.gltf").fails_with(cause);
    }
    server
        .run(["import", "yard.gltf", "--level", "yard", "--under", "Brick"])
        .fails_with("cannot hold nodes");
    server.run(["export", "yard", "-o", "yard.fbx"]).fails_with("must end in .glb, .gltf or .json");
    assert_eq!(server.run(["levels", "--json"]).json().as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_watched_export_follows_edits_across_a_restart() {
    let mut server = server_with_yard();
    let _watcher = server.spawn("export yard -o game/yard.gltf --watch");
    let path = server.path("game/yard.gltf");
    let shows = |name: &str| fs::read_to_string(&path).is_ok_and(|text| text.contains(name));
    eventually("the file is written", async || shows("Spawn")).await;
    server.restart();
    set(&server, "yard", "Spawn", "name=Start");
    eventually("the file follows", async || shows("Start")).await;
}

#[tokio::test]
async fn http_takes_and_gives_binary_gltf_and_reads_nothing_else() {
    let server = server_with_yard();
    // This installs the TLS provider that any HTTP client needs.
    let owner = server.owner();
    let (http, url) = (reqwest::Client::new(), |path: &str| format!("{}/api/levels/{path}", server.url));
    let post = async |token: &str, path: &str, body: Vec<u8>| {
        let response = http.post(url(path)).bearer_auth(token).body(body).send().await.unwrap();
        (response.status().as_u16(), response.json::<Value>().await.unwrap())
    };
    let export = http.get(url("yard/export.glb?at=1")).bearer_auth(&server.token).send().await.unwrap();
    let file = export.bytes().await.unwrap().to_vec();
    assert_eq!(post(&server.token, "yard/import", file.clone()).await.1["changed"], false);
    assert_eq!(post(&server.token, "copy/import", file.clone()).await.1["added"]["node"], 3);
    let (_, report) = post(&server.token, "copy/import?name=kit.glb&as_prefab=", file.clone()).await;
    assert_eq!(report["added"]["prefab"], 1);

    // The file lies in the server's working folder.
    let (status, refusal) =
        post(&server.token, "yard/import", yard("yard data.bin").to_string().into()).await;
    assert!(status == 400 && refusal["error"].as_str().unwrap().contains("did not come along"), "{refusal}");
    let viewer = server.invite("Vera", Role::Viewer).await;
    assert_eq!(post(viewer.token(), "yard/import", file).await.0, 403);
    let confined = limited_to(&["copy"], "Cora", Role::Editor);
    let request = json!({"from": "yard", "assets": []}).to_string();
    assert_eq!(
        post(&owner.invite(&confined).await.unwrap().token, "copy/assets/copy", request.into()).await.0,
        403
    );
}
