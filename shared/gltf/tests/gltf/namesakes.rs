//! Files of one name.

use serde_json::json;
use setdress_import::Placement;
use setdress_model::{Kind, field};

use crate::fake_server::{FakeServer, load};
use crate::reimport::{NOTHING, prop, server};
use crate::sample::{edit_glb, named, yard};

const UNTITLED: &str = "Desktop/untitled.glb";

fn as_prefab(server: &mut FakeServer, file: &[u8], source: &str, name: &str) -> (Vec<String>, bool) {
    let outcome = server.import_with(file, source, Placement::Prefab(name.into()), false);
    assert_eq!(outcome.held, NOTHING);
    (outcome.changes, outcome.plan.is_beside_namesake)
}

#[test]
fn two_peoples_files_of_one_name_each_keep_and_update_their_own_prefab() {
    for (names, second) in
        [(["untitled"; 2], "+untitled 2"), (["Rock", "Tree"], "+Tree"), (["Rock"; 2], "+Rock 2")]
    {
        let mut server = server();
        as_prefab(&mut server, &prop("Cube", 1.0), UNTITLED, names[0]);
        let anns = server.find(Kind::Mesh, "Cube");
        server.author = "Bob";
        let (changes, is_beside) = as_prefab(&mut server, &prop("Cube", 2.0), UNTITLED, names[1]);
        assert_eq!(
            (changes, is_beside),
            (["+Cube", "+Cube", "+Cube", second].map(Into::into).to_vec(), true)
        );

        for (author, name, size) in [("Bob", names[1], 3.0), ("Ann", names[0], 4.0)] {
            let before = server.level.own(anns, &field::GEOMETRY);
            server.author = author;
            assert_eq!(as_prefab(&mut server, &prop("Cube", size), UNTITLED, name).0, ["Cube.geometry"]);
            assert_eq!(server.level.own(anns, &field::GEOMETRY) != before, author == "Ann");
        }
    }
}

#[test]
fn one_persons_downloads_of_one_name_stay_apart_wherever_they_go() {
    let spawn = server().node("Spawn");
    for placement in [Placement::AsBefore, Placement::Under(spawn), Placement::Prefab("scene".into())] {
        let mut server = server();
        let mut import = |name, size| {
            server.import_with(&prop(name, size), "scene.gltf", placement.clone(), false).changes
        };
        import("Anchor", 1.0);
        let changes = import("Barrel", 2.0);
        assert!(changes.len() >= 3 && changes.iter().all(|it| it.starts_with('+')), "{changes:?}");
        assert_eq!(import("Anchor", 3.0), ["Anchor.geometry"]);
        assert_eq!(import("Barrel", 4.0), ["Barrel.geometry"]);
    }
}

#[test]
fn props_of_one_kit_are_not_taken_for_each_other_by_their_material() {
    let mut server = server();
    for (name, size) in [("Anchor", 1.0), ("Barrel", 2.0)] {
        let mut file: serde_json::Value = serde_json::from_slice(&prop(name, size)).unwrap();
        file["materials"][0]["name"] = json!("Atlas");
        let (changes, _) = as_prefab(&mut server, file.to_string().as_bytes(), "scene.gltf", "scene");
        assert!(changes.len() == 4 && changes.iter().all(|it| it.starts_with('+')), "{changes:?}");
    }
}

#[test]
fn another_prefab_name_or_place_never_changes_the_first_prop() {
    let spawn = server().node("Spawn");
    for placement in [Placement::Prefab("Tree".into()), Placement::Under(spawn), Placement::AsBefore] {
        let mut server = server();
        as_prefab(&mut server, &prop("Cube", 1.0), UNTITLED, "Rock");
        let changes = server.import_with(&prop("Cube", 2.0), UNTITLED, placement, false).changes;
        assert!(changes.len() >= 3 && changes.iter().all(|it| it.starts_with('+')), "{changes:?}");
    }
}

#[test]
fn a_prop_that_its_maker_has_remodelled_updates_its_prefab_even_if_that_is_renamed() {
    for (source, name) in [(UNTITLED, "Rock"), ("props/rock.glb", "rock")] {
        let mut server = server();
        as_prefab(&mut server, &prop("Cube", 1.0), source, name);
        server.set(server.find(Kind::Prefab, name), field::NAME, "Boulder");
        let (changes, _) = as_prefab(&mut server, &prop("Icosphere", 7.0), source, name);
        assert_eq!(changes, ["Icosphere.geometry", "Icosphere.name", "Icosphere.name", "Icosphere.name"]);
    }
}

#[test]
fn a_colleagues_edit_of_a_shared_file_updates_it() {
    let mut server = server();
    server.author = "Bob";
    assert_eq!(server.import(&yard(2.0).bytes(), "yard").changes, ["Wall.geometry"]);
}

#[test]
fn two_peoples_edits_of_one_export_under_one_name_both_stay() {
    let mut server = server();
    let export = server.export();
    for (author, node, x) in
        [("Ann", "Lamp", 1), ("Bob", "Spawn", 2), ("Ann", "Lamp", 3), ("Bob", "Spawn", 4)]
    {
        server.author = author;
        let file = edit_glb(&export, |json| named(json, "nodes", node)["translation"] = json!([x, 0, 0]));
        assert_eq!(server.import(&file, UNTITLED).changes, [format!("{node}.translation")]);
    }
}

#[test]
fn a_file_finds_its_unnamed_and_unused_assets_again_whether_or_not_the_level_salted_their_ids() {
    let file = |wrap: u32| {
        let paint = |index: u32| json!({"pbrMetallicRoughness": {"baseColorTexture": {"index": index}}});
        load(&json!({
            "asset": {"version": "2.0"},
            "nodes": [{"name": "Shed"}],
            "materials": [paint(0), paint(1), {}, {}],
            "textures": [{"sampler": 0}, {}],
            "samplers": [{"wrapS": wrap}],
        }))
    };
    // A stamp keeps its id, as every object did in release 0.1.
    let mut unsalted = file(33071);
    unsalted.stamps = unsalted.level.all().map(|(id, _)| (id, id)).collect();
    for stored in [unsalted, file(33071)] {
        let mut server = FakeServer::new(stored, "shed.gltf");
        let mut import = |wrap| server.merge(file(wrap), "shed.gltf", Placement::AsBefore, false).changes;
        assert_eq!(import(33071), NOTHING);
        let changes = import(33648);
        assert!(matches!(&changes[..], [change] if change.starts_with("texture ")), "{changes:?}");
    }
}
