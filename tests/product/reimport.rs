//! Importing again, where the server matters: who imports, locks, and restored backups.

use std::fs;

use serde_json::{Value, json};
use setdress_sdk::api::Role;

use crate::harness::Server;
use crate::transfer::{edit_file, server_with_yard, set, translation, triangle};

fn run(server: &Server, line: &str) -> Value {
    server.run(line.split(' ').chain(["--json"])).json()
}

fn restore(server: &mut Server) {
    server.kill();
    fs::remove_dir_all(server.path("data")).unwrap();
    server.run(["restore", "backup", "--keep-tokens", "--data", "data"]).text();
    server.restart();
}

/// Exports the yard with its spawn point renamed. Unless it `has_fingerprint`, the stamp is as release 0.1 wrote it.
fn export_and_edit(server: &Server, file: &str, has_fingerprint: bool) {
    run(server, &format!("export yard -o {file}"));
    edit_file(server, file, |json| {
        *json = json.to_string().replace("Spawn", "Start").parse().unwrap();
        if has_fingerprint {
            assert!(json["state"].is_string() || json["scenes"][0]["extras"].to_string().contains('#'));
        } else if let Some(stamp) = json.pointer_mut("/scenes/0/extras/setdress_base") {
            *stamp = json!(stamp.as_str().unwrap().split('#').next());
        } else {
            json.as_object_mut().unwrap().remove("state");
        }
    });
}

const FILES: [(&str, bool); 4] =
    [("new.gltf", true), ("old.gltf", false), ("new.json", true), ("old.json", false)];

#[test]
fn an_export_of_a_revision_that_a_restore_lost_takes_nothing_from_its_successor() {
    let mut server = server_with_yard();
    set(&server, "yard", "Gate", "translation=[5,0,0]");
    server.run(["backup", "backup", "--data", "data"]).text();
    set(&server, "yard", "Wall", "translation=[1,0,0]");
    set(&server, "yard", "Wall", "translation=[2,0,0]");
    FILES.iter().for_each(|(file, has_fingerprint)| export_and_edit(&server, file, *has_fingerprint));
    restore(&mut server);
    run(&server, "edit yard add --set name=Bench");
    set(&server, "yard", "Gate", "translation=[6,0,0]");
    for (file, _) in FILES {
        let report = run(&server, &format!("import {file} --level yard"));
        assert_eq!((&report["held"], &report["deleted"]), (&json!([]), &json!(0)), "{file}");
        assert!(report["warnings"].to_string().contains("compared with revision 2"), "{file}: {report}");
        let places = ["Bench", "Start", "Gate", "Wall"].map(|node| translation(&server, "yard", node));
        assert_eq!(places, [Value::Null, Value::Null, json!([6, 0, 0]), json!([2, 0, 0])], "{file}");
        run(&server, "undo yard");
    }
}

#[test]
fn an_export_made_after_a_restore_merges_from_its_own_revision() {
    let mut server = server_with_yard();
    server.run(["backup", "backup", "--data", "data"]).text();
    restore(&mut server);
    run(&server, "edit yard add --set name=Bench");
    set(&server, "yard", "Gate", "translation=[6,0,0]");
    FILES.iter().for_each(|(file, has_fingerprint)| export_and_edit(&server, file, *has_fingerprint));
    set(&server, "yard", "Gate", "translation=[7,0,0]");
    for (file, _) in FILES {
        let report = run(&server, &format!("import {file} --level yard --dry-run"));
        let outcome = ["updated", "deleted", "held", "warnings"].map(|key| report[key].clone());
        assert_eq!(outcome, [json!(1), json!(0), json!([]), json!([])], "{file}");
    }
}

#[test]
fn a_bare_number_stands_after_a_restore_if_the_file_has_a_node_of_that_revision() {
    let mut server = server_with_yard();
    server.run(["backup", "backup", "--data", "data"]).text();
    restore(&mut server);
    run(&server, "edit yard add --set name=Bench");
    run(&server, "edit yard add --set name=Table");
    export_and_edit(&server, "old.json", false);
    edit_file(&server, "old.json", |json| {
        json["objects"].as_object_mut().unwrap().retain(|_, it| it["name"] != "Bench")
    });
    let report = run(&server, "import old.json --level yard");
    assert_eq!(
        [&report["deleted"], &report["held"], &report["warnings"]],
        [&json!(1), &json!([]), &json!([])]
    );
}

#[test]
fn a_lost_export_without_stamps_is_not_taken_for_a_later_one_of_its_number() {
    let mut server = server_with_yard();
    run(&server, "edit yard add --set name=Table");
    set(&server, "yard", "Gate", "translation=[5,0,0]");
    server.run(["backup", "backup", "--data", "data"]).text();
    set(&server, "yard", "Wall", "translation=[1,0,0]");
    run(&server, "export yard -o lost.gltf --no-stamps");
    restore(&mut server);
    run(&server, "edit yard add --set name=Bench");
    run(&server, "export yard -o later.gltf");
    let report = run(&server, "import lost.gltf --level yard");
    assert_eq!([&report["updated"], &report["deleted"], &report["held"]], [&json!(1), &json!(0), &json!([])]);
}

#[tokio::test]
async fn a_dry_run_shows_the_conflicts_of_the_real_run_locks_included() {
    let server = server_with_yard();
    run(&server, "export yard -o work.gltf");
    edit_file(&server, "work.gltf", |json| {
        json["nodes"][0]["translation"] = json!([1, 1, 1]);
        json["nodes"].as_array_mut().unwrap().pop();
        json["scenes"][0]["nodes"] = json!([0, 1]);
    });
    let bob = server.invite("Bob", Role::Editor).await;
    server.run_as(&bob, ["edit", "yard", "add", "--set", "parent=Spawn"]).text();
    server.run_as(&bob, ["lock", "yard", "Wall"]).text();
    let held = run(&server, "import work.gltf --level yard --dry-run")["held"].clone();
    assert_eq!(held.as_array().unwrap().len(), 2, "{held}");
    assert_eq!(server.run_line("import work.gltf --level yard --json").wholly_held()["held"], held);
}

#[tokio::test]
async fn a_colleagues_file_of_the_same_name_is_added_unless_they_say_that_it_is_the_same() {
    let server = server_with_yard();
    edit_file(&server, "yard.gltf", |json| {
        (json["nodes"], json["materials"]) = (json!([{"name": "Cube", "mesh": 0}]), json!([{}]));
    });
    let import = ["import", "yard.gltf", "--level", "kit", "--as-prefab=Rock", "--json"];
    let prefab = server.run(import).json()["prefab"].clone();
    fs::write(server.path("yard data.bin"), triangle(2.0)).unwrap();
    let bob = server.invite("Bob", Role::Editor).await;
    let apart = server.run_as(&bob, import.into_iter().chain(["--dry-run"])).json();
    assert!(
        apart["prefab"] != prefab && apart["warnings"].to_string().contains("added separately"),
        "{apart}"
    );
    let own = server.run(import.into_iter().chain(["--dry-run"])).json();
    let same = server.run_as(&bob, import.into_iter().chain(["--same-file"])).json();
    for report in [own, same] {
        assert_eq!(
            (&report["prefab"], &report["updated"], &report["added"]),
            (&prefab, &json!(1), &json!({}))
        );
    }
}
