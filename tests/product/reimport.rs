//! Importing again, where the server matters: who imports, locks, and restored backups.

use std::fs;

use serde_json::{Value, json};
use setdress_sdk::api::Role;

use crate::harness::{Server, image};
use crate::transfer::{edit_file, server_with_yard, set, translation, triangle};

/// Exports the yard with its spawn point renamed. Unless it `has_fingerprint`, the stamp is as release 0.1 wrote it.
fn export_and_edit(server: &Server, file: &str, has_fingerprint: bool) {
    server.json(&format!("export yard -o {file}"));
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
    server.restore("backup");
    server.json("edit yard add --set name=Bench");
    set(&server, "yard", "Gate", "translation=[6,0,0]");
    for (file, _) in FILES {
        let report = server.json(&format!("import {file} --level yard"));
        assert_eq!((&report["held"], &report["deleted"]), (&json!([]), &json!(0)), "{file}");
        assert!(report["warnings"].to_string().contains("compared with revision 2"), "{file}: {report}");
        let places = ["Bench", "Start", "Gate", "Wall"].map(|node| translation(&server, "yard", node));
        assert_eq!(places, [Value::Null, Value::Null, json!([6, 0, 0]), json!([2, 0, 0])], "{file}");
        server.json("undo yard");
    }
}

#[test]
fn an_export_made_after_a_restore_merges_from_its_own_revision() {
    let mut server = server_with_yard();
    server.run(["backup", "backup", "--data", "data"]).text();
    server.restore("backup");
    server.json("edit yard add --set name=Bench");
    set(&server, "yard", "Gate", "translation=[6,0,0]");
    FILES.iter().for_each(|(file, has_fingerprint)| export_and_edit(&server, file, *has_fingerprint));
    set(&server, "yard", "Gate", "translation=[7,0,0]");
    for (file, _) in FILES {
        let report = server.json(&format!("import {file} --level yard --dry-run"));
        let outcome = ["updated", "deleted", "held", "warnings"].map(|key| report[key].clone());
        assert_eq!(outcome, [json!(1), json!(0), json!([]), json!([])], "{file}");
    }
}

#[test]
fn a_bare_number_stands_after_a_restore_if_the_file_has_a_node_of_that_revision() {
    let mut server = server_with_yard();
    server.run(["backup", "backup", "--data", "data"]).text();
    server.restore("backup");
    server.json("edit yard add --set name=Bench");
    server.json("edit yard add --set name=Table");
    export_and_edit(&server, "old.json", false);
    edit_file(&server, "old.json", |json| {
        json["objects"].as_object_mut().unwrap().retain(|_, it| it["name"] != "Bench")
    });
    let report = server.json("import old.json --level yard");
    assert_eq!(
        [&report["deleted"], &report["held"], &report["warnings"]],
        [&json!(1), &json!([]), &json!([])]
    );
}

#[test]
fn a_lost_export_without_stamps_is_not_taken_for_a_later_one_of_its_number() {
    let mut server = server_with_yard();
    server.json("edit yard add --set name=Table");
    set(&server, "yard", "Gate", "translation=[5,0,0]");
    server.run(["backup", "backup", "--data", "data"]).text();
    set(&server, "yard", "Wall", "translation=[1,0,0]");
    server.json("export yard -o lost.gltf --no-stamps");
    server.restore("backup");
    server.json("edit yard add --set name=Bench");
    server.json("export yard -o later.gltf");
    let report = server.json("import lost.gltf --level yard");
    assert_eq!([&report["updated"], &report["deleted"], &report["held"]], [&json!(1), &json!(0), &json!([])]);
}

#[tokio::test]
async fn a_dry_run_shows_the_conflicts_of_the_real_run_locks_included() {
    let server = server_with_yard();
    server.json("export yard -o work.gltf");
    edit_file(&server, "work.gltf", |json| {
        json["nodes"][0]["translation"] = json!([1, 1, 1]);
        json["nodes"].as_array_mut().unwrap().pop();
        json["scenes"][0]["nodes"] = json!([0, 1]);
    });
    let bob = server.invite("Bob", Role::Editor).await;
    server.run_as(&bob, ["edit", "yard", "add", "--set", "parent=Spawn"]).text();
    server.run_as(&bob, ["lock", "yard", "Wall"]).text();
    let held = server.json("import work.gltf --level yard --dry-run")["held"].clone();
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
    server.write("yard data.bin", triangle(2.0));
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

/// Writes `NAME.gltf`. Two such files differ only in their mesh's size and their image.
fn write_prop(server: &Server, name: &str, size: f32) {
    fs::copy(server.path("yard.gltf"), server.path(&format!("{name}.gltf"))).unwrap();
    server.write(&format!("{name}.bin"), triangle(size));
    server.write(&format!("{name}.png"), image(name));
    edit_file(server, &format!("{name}.gltf"), |json| {
        json["buffers"][0]["uri"] = json!(format!("{name}.bin"));
        json["nodes"] = json!([{"name": "Cube", "mesh": 0}]);
        json["meshes"][0]["name"] = json!("Cube");
        json["materials"] = json!([{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]);
        json["textures"] = json!([{"source": 0}]);
        json["images"] = json!([{"uri": format!("{name}.png")}]);
    });
}

fn objects(server: &Server, level: &str) -> serde_json::Map<String, Value> {
    server.json(&format!("show {level}"))["objects"].as_object().unwrap().clone()
}

#[test]
fn unrelated_files_stay_apart_when_their_branches_merge_and_the_same_file_becomes_one() {
    let server = server_with_yard();
    write_prop(&server, "wall", 2.0);
    write_prop(&server, "fox", 3.0);
    for (case, (place, added)) in
        [("--under Gate", 4), ("--as-prefab=Prop", 5), ("--separate", 4)].into_iter().enumerate()
    {
        for (file, copies) in [("fox", 2), ("wall", 1)] {
            let [ours, theirs] = ["ours", "theirs"].map(|side| format!("{side}-{file}-{case}"));
            server.json(&format!("branch yard {ours}"));
            server.json(&format!("branch {ours} {theirs}"));
            server.json(&format!("import wall.gltf --level {ours} {place}"));
            server.json(&format!("import {file}.gltf --level {theirs} {place}"));
            let mut expected = objects(&server, &ours);
            expected.extend(objects(&server, &theirs));
            assert_eq!(expected.len(), 5 + added * copies, "{file} {place}");
            assert_eq!(
                server.json(&format!("merge {ours} {theirs}"))["answer"]["held"],
                json!([]),
                "{file} {place}"
            );
            assert_eq!(objects(&server, &ours), expected, "{file} {place}");
            for file in ["wall", file].into_iter().filter(|_| place != "--separate") {
                assert_eq!(
                    server.json(&format!("import {file}.gltf --level {ours} {place}"))["changed"],
                    false
                );
            }
        }
    }
}

#[test]
fn levels_that_unrelated_files_made_share_no_ids() {
    let server = server_with_yard();
    let [wall, fox] = [("wall", 2.0), ("fox", 3.0)].map(|(name, size)| {
        write_prop(&server, name, size);
        server.json(&format!("import {name}.gltf --level {name}"));
        objects(&server, name)
    });
    assert!(wall.len() == 4 && wall.keys().all(|id| !fox.contains_key(id)));
}

#[test]
fn an_asset_that_an_extension_names_is_in_use_and_so_is_an_animation_of_a_live_node() {
    let server = server_with_yard();
    write_prop(&server, "sofa", 2.0);
    edit_file(&server, "sofa.gltf", |json| {
        let coat = json!({"KHR_materials_clearcoat": {"clearcoatTexture": {"index": 0}}});
        json["materials"] = json!([{"name": "Grey", "extensions": coat}, {"name": "Blue"}]);
        json["textures"][0]["name"] = json!("Coat");
        json["extensions"] = json!({"KHR_materials_variants": {"variants": [{"name": "Sea"}]}});
        json["meshes"][0]["primitives"][0]["extensions"] =
            json!({"KHR_materials_variants": {"mappings": [{"material": 1, "variants": [0]}]}});
        json["accessors"].as_array_mut().unwrap().extend(
            ["SCALAR", "VEC3"]
                .map(|shape| json!({"bufferView": 0, "componentType": 5126, "type": shape, "count": 1})),
        );
        let channel = json!({"sampler": 0, "target": {"node": 0, "path": "translation"}});
        json["animations"] =
            json!([{"name": "Hop", "channels": [channel], "samplers": [{"input": 1, "output": 2}]}]);
    });
    server.json("import sofa.gltf --level sofa");
    assert_eq!(server.json("assets sofa --unused"), json!([]));
    assert_eq!(server.json("assets sofa --users Hop")[0]["name"], "Cube");
    server.run_line("edit sofa delete Blue").fails_with("Blue is used by Cube");
    server.run_line("edit sofa delete Coat").fails_with("Coat is used by Grey");
    server.json("edit sofa delete Blue --force");
    server.json("edit sofa delete Cube");
    assert_eq!(server.json("assets sofa --unused --kind animation")[0]["name"], "Hop");
}
