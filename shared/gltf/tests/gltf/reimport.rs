//! A file comes in again, while the team has gone on working.

use serde_json::{Value as Json, json};
use setdress_gltf::{export, import};
use setdress_import::{ChosenBase, Loss, Placement, merge_verbatim, no_files};
use setdress_model::{Command, Context, Id, Kind, Level, Reason, Value, field, rule};

use crate::fake_server::FakeServer;
use crate::sample::{Sample, TRIANGLE, edit_glb, everything, named, yard};

pub const NOTHING: [&str; 0] = [];

pub fn server() -> FakeServer {
    FakeServer::new(import(&yard(1.0).bytes(), &no_files).unwrap(), "yard")
}

pub fn changed_yard(change: impl FnOnce(&mut Json)) -> Vec<u8> {
    let mut sample = yard(1.0);
    change(&mut sample.json);
    sample.bytes()
}

fn add_node(json: &mut Json, parent: usize, node: Json) {
    let index = json["nodes"].as_array().unwrap().len();
    json["nodes"].as_array_mut().unwrap().push(node);
    let children = json["nodes"][parent].as_object_mut().unwrap().entry("children").or_insert(json!([]));
    children.as_array_mut().unwrap().push(json!(index));
}

/// Takes out the last node, which is the spawn point.
fn remove_spawn(json: &mut Json) {
    json["nodes"].as_array_mut().unwrap().pop();
    json["nodes"][0]["children"].as_array_mut().unwrap().pop();
}

pub fn prop(name: &str, size: f32) -> Vec<u8> {
    let mut sample = Sample::new();
    sample.json["nodes"] = json!([{"name": name, "mesh": sample.mesh(name, size)}]);
    sample.bytes()
}

#[test]
fn an_unchanged_file_makes_no_revision_and_undoes_nothing() {
    for file in [yard(1.0).bytes(), everything().bytes()] {
        let mut server = FakeServer::new(import(&file, &no_files).unwrap(), "file");
        let yesterday = server.export();
        let children = server.level.children(server.level.children(None).first().copied());
        server.set(children[1], field::TRANSLATION, [7, 7, 7]);
        server.edit([Command::delete(children[2]), Command::add(Kind::Node).set(field::NAME, "New")]);
        for (file, source) in [(&file, "file"), (&file, "renamed"), (&yesterday, "export")] {
            assert_eq!(server.import(file, source).plan.writes, [], "{source}");
        }
    }
}

#[test]
fn a_mesh_and_a_skin_that_an_export_leaves_out_stay_on_their_node() {
    let mut server = server();
    server.edit([Kind::Mesh, Kind::Skin].map(|kind| Command::add(kind).set(field::NAME, "To do")));
    let (mesh, skin) = (server.find(Kind::Mesh, "To do"), server.find(Kind::Skin, "To do"));
    server.edit([Command::add(Kind::Node).set(field::MESH, mesh).set(field::SKIN, skin)]);
    server.assert_stable();
}

#[test]
fn a_reexported_wall_updates_every_instance_and_keeps_the_placements() {
    let mut server = server();
    let (north, mesh) = (server.node("North Wall"), server.find(Kind::Mesh, "Wall"));
    server.set(north, field::TRANSLATION, [9, 0, 0]);
    server.edit([Command::add(Kind::Node).set(field::MESH, mesh)]);
    for size in [2.0, 3.0, 1.0] {
        assert_eq!(server.import(&yard(size).bytes(), "yard").changes, ["Wall.geometry"]);
    }
    assert_eq!(server.level.users(mesh).count(), 3);
    assert_eq!(server.level.own(north, &field::TRANSLATION), Some([9f32, 0.0, 0.0].into()));
}

#[test]
fn reordered_vertices_are_no_edit_but_new_shading_or_winding_is() {
    let wall = |order: [usize; 3], normal: [f32; 3]| {
        let mut sample = yard(1.0);
        let corners = order.map(|corner| TRIANGLE.as_chunks::<3>().0[corner]);
        let attributes = json!({"POSITION": sample.floats(3, corners.as_flattened()), "NORMAL": sample.floats(3, &normal.repeat(3))});
        sample.json["meshes"][0]["primitives"][0]["attributes"] = attributes;
        server().import(&sample.bytes(), "yard").changes
    };
    assert_eq!(wall([1, 2, 0], [0.0, 0.0, 1.0]), NOTHING);
    assert_eq!(wall([1, 2, 0], [0.0, 0.6, 0.8]), ["Wall.geometry"]);
    assert_eq!(wall([2, 1, 0], [0.0, 0.0, 1.0]), ["Wall.geometry"]);
}

#[test]
fn a_field_that_both_changed_is_a_conflict_and_the_rest_lands() {
    let mut server = server();
    let file = edit_glb(&server.export(), |json| {
        named(json, "nodes", "North Wall")["translation"] = json!([1, 1, 1]);
        named(json, "nodes", "Spawn")["extras"]["team"] = json!(3);
        named(json, "materials", "Wall")["pbrMetallicRoughness"] = json!({});
    });
    server.set(server.node("North Wall"), field::TRANSLATION, [2, 2, 2]);
    server.set(server.node("Spawn"), field::EXTRAS.entry("wave"), 1);
    let outcome = server.import(&file, "edited");
    assert_eq!(outcome.changes, ["Spawn.extras.team", "Wall.roughness"]);
    assert_eq!(
        (outcome.held, outcome.ruling.held[0].reason),
        (vec!["North Wall.translation".into()], Reason::Changed)
    );
    assert_eq!(server.import(&file, "edited").plan.writes, []);
}

#[test]
fn one_export_can_be_edited_and_imported_again_and_again() {
    let mut server = server();
    let export = server.export();
    let edited = |x: u32| {
        edit_glb(&export, |json| {
            named(json, "nodes", "Lamp")["translation"] = json!([x, 0, 0]);
            add_node(json, 0, json!({"name": "Bench", "translation": [0, x, 0]}));
        })
    };
    assert_eq!(server.import(&edited(1), "work").changes, ["+Bench", "Lamp.translation"]);
    assert_eq!(server.import(&edited(2), "work").changes, ["Bench.translation", "Lamp.translation"]);
    assert_eq!(server.import(&edited(2), "saved as").plan.writes, []);
    assert_eq!(server.import(&export, "a colleague's").plan.writes, []);
}

#[test]
fn copies_of_a_file_under_other_names_never_take_back_each_others_edits() {
    let mut server = server();
    let with_lamp_at = |wall_size, x: u32| {
        let mut sample = yard(wall_size);
        sample.json["nodes"][6]["translation"] = json!([x, 0, 0]);
        sample.bytes()
    };
    assert_eq!(server.import(&with_lamp_at(2.0, 0), "ann").changes, ["Wall.geometry"]);
    assert_eq!(server.import(&with_lamp_at(1.0, 1), "bob").changes, ["Lamp.translation"]);
    assert_eq!(server.import(&yard(1.0).bytes(), "yard").plan.writes, []);
    assert_eq!(server.import(&with_lamp_at(1.0, 2), "bob 2").held, ["Lamp.translation"]);
}

#[test]
fn namesakes_are_told_apart_by_where_they_stand() {
    let mut server = server();
    let crates = server.level.children(Some(server.node("Yard")))[2..5].to_vec();
    let file = changed_yard(|json| {
        json["asset"]["generator"] = json!("Khronos glTF Blender I/O");
        json["nodes"][3] =
            json!({"name": "Crate", "mesh": 1, "translation": [3.00005, 0, 0], "rotation": [0, 0, 0, -1]});
        json["nodes"][4] = json!({"name": "Crate.001", "mesh": 1, "translation": [1, 0, 0]});
        json["nodes"][5] = json!({"name": "Crate.002", "mesh": 1, "translation": [2, 8, 0]});
    });
    let outcome = server.import(&file, "yard");
    assert_eq!(outcome.changes, ["Crate.translation"]);
    assert!(outcome.ruling.accepted.iter().any(|delta| delta.id == crates[1]));
}

#[test]
fn several_moved_namesakes_keep_their_identity() {
    for places in [[2.0, 3.0, 4.0], [1.1, 2.2, 2.9]] {
        let mut server = server();
        let crates = server.level.children(Some(server.node("Yard")))[2..5].to_vec();
        let file = changed_yard(|json| {
            (0..3).for_each(|index| json["nodes"][3 + index]["translation"] = json!([places[index], 0.1, 0]))
        });
        assert_eq!(server.import(&file, "yard").changes, ["Crate.translation"; 3]);
        let now = crates.iter().map(|id| server.level.own(*id, &field::TRANSLATION).unwrap());
        assert!(now.eq(places.map(|x| Value::from([x, 0.1f32, 0.0]))));
    }
}

#[test]
fn nodes_with_names_of_their_own_may_swap_places() {
    let row = |places: [u32; 2]| {
        let nodes = [("Post.001", places[0]), ("Post.002", places[1])]
            .map(|(name, x)| json!({"name": name, "translation": [x, 0, 0]}));
        json!({"asset": {"version": "2.0"}, "nodes": nodes}).to_string().into_bytes()
    };
    let mut server = FakeServer::new(import(&row([1, 2]), &no_files).unwrap(), "row");
    assert_eq!(server.import(&row([2, 1]), "row").changes, ["Post.001.translation", "Post.002.translation"]);
}

#[test]
fn a_duplicate_is_not_taken_for_a_deleted_namesake() {
    let mut server = server();
    let file = edit_glb(&server.export(), |json| {
        json["nodes"][5] = json["nodes"][3].clone();
        (json["nodes"][5]["name"], json["nodes"][5]["translation"]) = (json!("Crate.001"), json!([9, 0, 0]));
    });
    assert_eq!(server.import(&file, "edited").changes, ["+Crate.001", "-Crate"]);
}

#[test]
fn renaming_and_reparenting_keep_a_node_what_it_is() {
    let mut server = server();
    let file = changed_yard(|json| {
        json["nodes"][1]["name"] = json!("Gate");
        json["nodes"][0]["children"] = json!([1, 2, 3, 4, 5, 6]);
        json["nodes"][6]["children"] = json!([7]);
    });
    assert_eq!(server.import(&file, "yard").changes, ["Gate.name", "Spawn.parent"]);
}

#[test]
fn a_duplicate_with_a_copied_stamp_is_a_new_node() {
    let mut server = server();
    let file = edit_glb(&server.export(), |json| {
        let original = named(json, "nodes", "North Wall").clone();
        json["nodes"][1]["name"] = json!("North Wall.001");
        json["nodes"][1]["translation"] = json!([4, 0, 0]);
        add_node(json, 0, original);
    });
    assert_eq!(server.import(&file, "edited").changes, ["+North Wall.001"]);
}

#[test]
fn what_the_exporter_left_out_is_not_a_deletion() {
    let mut server = server();
    let bare = changed_yard(|json| {
        json["nodes"][6] = json!({"name": "Spawn"});
        json["extensions"] = json!({});
        remove_spawn(json);
    });
    let selection =
        changed_yard(|json| json["nodes"] = json!([{"name": "Yard", "children": [1]}, json["nodes"][1]]));
    for (file, spared) in [(&bare, 1), (&selection, 6)] {
        let plan = server.import(file, "yard").plan;
        assert_eq!((plan.writes, plan.spared.len()), (vec![], spared));
    }
    assert_eq!(server.import_with(&bare, "yard", Placement::AsBefore, true).changes, ["-Glow", "-Lamp"]);
}

#[test]
fn a_field_that_gltf_cannot_hold_is_listed_on_export_and_kept_on_import() {
    let mut server = server();
    server.set(Id::LEVEL, field::EXPOSURE, 2);
    let warnings = export(&server.level, &server.blobs, &Default::default()).unwrap().warnings;
    assert_eq!(warnings[0].loss, Loss::Inexpressible { format: "glTF", field: "exposure" });
    let file = server.export();
    assert_eq!(server.import(&file, "export").plan.writes, []);
}

#[test]
fn a_deletion_lands_unless_it_would_take_a_colleagues_work() {
    let file = changed_yard(remove_spawn);
    assert_eq!(server().import(&file, "yard").changes, ["-Spawn"]);

    let mut server = server();
    server.edit([Command::add(Kind::Node).set(field::PARENT, server.node("Spawn"))]);
    let outcome = server.import(&file, "yard");
    assert_eq!((outcome.changes, outcome.held), (vec![], vec!["Spawn.deleted".into()]));
}

#[test]
fn an_asset_goes_with_its_last_user_only() {
    let file = changed_yard(|json| {
        (3..6).for_each(|node| json["nodes"][node]["mesh"] = json!(0));
        ["meshes", "materials"].into_iter().for_each(|list| _ = json[list].as_array_mut().unwrap().pop());
    });
    assert_eq!(
        server().import(&file, "yard").changes,
        ["-Crate", "-Crate", "Crate.mesh", "Crate.mesh", "Crate.mesh"]
    );

    let mut server = server();
    server.edit([Command::add(Kind::Node).set(field::MESH, server.find(Kind::Mesh, "Crate"))]);
    assert_eq!(server.import(&file, "yard").changes, ["Crate.mesh"; 3]);
}

#[test]
fn a_stranger_with_the_same_names_is_added() {
    let mut server = FakeServer::new(import(&prop("Cube", 1.0), &no_files).unwrap(), "crate");
    let outcome = server.import(&prop("Cube", 5.0), "barrel");
    assert_eq!((outcome.plan.origin, outcome.changes), (ChosenBase::Unrelated, vec!["+Cube".to_owned(); 3]));
    assert_eq!(
        server.import_with(&prop("Cube", 1.0), "twin", Placement::Separate, false).changes,
        ["+Cube"; 3]
    );
}

#[test]
fn an_export_of_an_unknown_revision_overwrites_nothing() {
    let level = import(&yard(1.0).bytes(), &no_files).unwrap();
    let mut server = FakeServer::without_record(level.level, level.blobs);
    server.set(server.node("Lamp"), field::TRANSLATION, [2, 2, 2]);
    let outcome = server.import(&changed_yard(remove_spawn), "found");
    assert_eq!(
        (outcome.plan.origin, outcome.changes, outcome.held),
        (ChosenBase::Unknown, vec![], vec!["Lamp.translation".into()])
    );
}

#[test]
fn a_prop_placed_twice_shares_its_mesh_and_follows_its_file() {
    let mut server = server();
    let [first, second] = ["Lamp", "Spawn"].map(|name| Placement::Under(server.node(name)));
    assert_eq!(server.import_with(&prop("Urn", 1.0), "urn", first.clone(), false).changes, ["+Urn"; 3]);
    assert_eq!(server.import_with(&prop("Urn", 1.0), "urn", second, false).changes, ["+Urn"]);
    assert_eq!(server.import_with(&prop("Urn", 1.0), "urn", first.clone(), false).changes, NOTHING);
    assert_eq!(
        server.import(&prop("Vase", 2.0), "urn").changes,
        ["Vase.geometry", "Vase.name", "Vase.name", "Vase.name", "Vase.name"]
    );

    server.edit([Command::delete(server.level.children(Some(server.node("Lamp")))[0])]);
    assert_eq!(server.import_with(&prop("Vase", 2.0), "urn", first, false).changes, ["+Vase"]);
}

#[test]
fn edits_to_the_parts_of_an_instance_become_overrides() {
    let mut server = server();
    assert_eq!(
        server.import_with(&prop("Urn", 1.0), "urn", Placement::Prefab("Pot".into()), false).changes,
        ["+Pot", "+Urn", "+Urn", "+Urn"]
    );
    let (instance, source) = (Id::random(), server.node("Urn"));
    let add = Command::add(Kind::Node).id(instance).set(field::PREFAB, server.find(Kind::Prefab, "Pot"));
    server.edit([
        add,
        Command::update(instance).part([source]).set(field::PARAMETERS.entry("roughness"), 0.25),
    ]);
    let export = server.export();
    assert_eq!(server.import(&export, "export").plan.writes, []);

    let file = edit_glb(&export, |json| {
        let urn = json["nodes"].as_array().unwrap().iter().position(|node| node["name"] == "Urn").unwrap();
        json["nodes"][urn]["translation"] = json!([0, 3, 0]);
        add_node(
            json,
            urn,
            json!({"name": "Lid", "mesh": json["nodes"][urn]["mesh"], "translation": [0, 1, 0]}),
        );
    });
    let outcome = server.import(&file, "export");
    assert_eq!((outcome.changes, outcome.held), (vec!["+Lid".into(), "Urn.translation".into()], vec![]));
    assert_eq!(server.level.own(source, &field::TRANSLATION), None);
    let lid = server.level.get(server.node("Lid")).unwrap();
    let fields = [field::PARENT, field::TRANSLATION, field::MESH, field::PARAMETERS.entry("roughness")]
        .map(|field| lid.value(&field));
    assert_eq!(
        fields,
        [instance.into(), [0f32, 4.0, 0.0].into(), server.find(Kind::Mesh, "Urn").into(), Value::Float(0.25)]
    );
}

#[test]
fn repainting_what_a_node_overrides_changes_that_node_only() {
    let mut server = server();
    let [north, south] = ["North Wall", "South Wall"].map(|name| server.node(name));
    server.set(north, field::PARAMETERS.entry("roughness"), 0.25);
    server.set(south, field::MATERIALS.entry(0), server.find(Kind::Material, "Crate"));
    let file = edit_glb(&server.export(), |json| {
        let [north, south] = [1, 2].map(|node| json["nodes"][node]["mesh"].as_u64().unwrap() as usize);
        let material = json["meshes"][north]["primitives"][0]["material"].as_u64().unwrap() as usize;
        json["materials"][material]["pbrMetallicRoughness"]["roughnessFactor"] = json!(0.75);
        json["materials"].as_array_mut().unwrap().push(json!({"name": "Moss"}));
        json["meshes"][south]["primitives"][0]["material"] =
            json!(json["materials"].as_array().unwrap().len() - 1);
    });
    let outcome = server.import(&file, "edited");
    assert_eq!(outcome.changes, ["+Moss", "North Wall.parameters.0.roughness", "South Wall.materials.0"]);
}

#[test]
fn different_changes_to_two_copies_of_one_asset_both_survive() {
    for list in ["meshes", "materials"] {
        let mut server = server();
        let walls = ["North Wall", "South Wall"].map(|name| server.node(name));
        for (wall, roughness) in walls.into_iter().zip([0.25, 0.75]) {
            server.set(wall, field::PARAMETERS.entry("roughness"), roughness);
        }
        let asset = |json: &Json, node: usize| {
            let mesh = json["nodes"][node]["mesh"].as_u64().unwrap() as usize;
            let material = json["meshes"][mesh]["primitives"][0]["material"].as_u64().unwrap() as usize;
            if list == "meshes" { mesh } else { material }
        };
        let export = server.export();
        // The same file is edited twice, and the second time each change must find its own asset again.
        for lods in [[1, 2], [3, 4]] {
            let file = edit_glb(&export, |json| {
                for (node, lod) in [1, 2].into_iter().zip(lods) {
                    let index = asset(json, node);
                    json[list][index]["extras"]["lod"] = json!(lod);
                }
            });
            let outcome = server.import(&file, "edited");
            assert_eq!((outcome.held, outcome.plan.warnings), (vec![], vec![]));
            assert!(server.import(&file, "edited").plan.writes.is_empty());
            edit_glb(&server.export(), |json| {
                assert_eq!([1, 2].map(|node| json[list][asset(json, node)]["extras"]["lod"].clone()), lods);
            });
            let roughness = walls.map(|wall| server.level.own(wall, &field::PARAMETERS.entry("roughness")));
            assert_eq!(roughness, [0.25_f32, 0.75].map(|value| Some(value.into())));
        }
    }
}

#[test]
fn components_come_back_from_an_export_and_merge_key_by_key() {
    let mut server = server();
    let [north, south, lamp] = ["North Wall", "South Wall", "Lamp"].map(|name| server.node(name));
    server.add_door(north, lamp);
    let export = server.export();

    let copy = import(&export, &no_files).unwrap();
    assert_eq!(copy.level.own(north, &field::COMPONENTS), server.level.own(north, &field::COMPONENTS));
    let declared = |level: &Level| level.own(level.component_type("door").unwrap(), &field::PROPERTIES);
    assert_eq!((declared(&copy.level), copy.warnings), (declared(&server.level), vec![]));
    assert!(server.import(&export, "same").plan.writes.is_empty());

    server.set(north, "components.door.speed".into(), 3);
    let file = edit_glb(&export, |json| {
        json["nodes"][1]["extras"]["setdress_components"]["door"]["locked"] = json!(false);
        json["nodes"][2]["extras"]["setdress_components"] = json!({"door": {"speed": "fast"}});
    });
    let outcome = server.import(&file, "edited");
    assert_eq!(outcome.changes, ["North Wall.components.door.locked", "South Wall.components.door"]);
    assert_eq!(outcome.held, ["South Wall.components.door.speed"]);
    assert_eq!(server.level.own(north, &"components.door.speed".into()), Some(3.into()));
    assert_eq!(server.level.own(south, &"components.door.speed".into()), None);

    let bare = edit_glb(&export, |json| {
        for list in ["nodes", "scenes"] {
            json[list]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|it| _ = it.as_object_mut().unwrap().remove("extras"));
        }
    });
    assert!(!server.import(&bare, "bare").changes.iter().any(|change| change.contains("components")));

    let mut other = FakeServer::new(import(&prop("Urn", 1.0), &no_files).unwrap(), "urn");
    for source in ["first", "second"] {
        assert!(other.import_with(&export, source, Placement::Separate, false).held.is_empty());
    }
    assert_eq!(other.level.component_types().count(), 1);
    assert_eq!(other.level.all().filter(|(_, node)| node.has(&field::COMPONENTS)).count(), 2);
}

#[test]
fn level_json_merges_by_id() {
    let mut server = server();
    let (base, [lamp, spawn, wall]) =
        (server.level.clone(), ["Lamp", "Spawn", "North Wall"].map(|name| server.node(name)));
    server.edit([
        Command::update(lamp).set(field::NAME, "Torch"),
        Command::delete(spawn),
        Command::add(Kind::Light),
    ]);
    let (file, _) = Level::from_json(&server.level.to_json(1)).unwrap();
    server.level = base.clone();
    server.set(wall, field::NAME, "Gate");

    let writes = merge_verbatim(&server.level, &base, &file);
    assert_eq!(rule(&mut server.level, writes, &Context::open()).held, []);
    assert_eq!([server.level.name(lamp), server.level.name(wall)], ["Torch", "Gate"]);
    assert_eq!((server.level.is_live(spawn), server.level.of_kind(Kind::Light).len()), (false, 2));
    let writes = merge_verbatim(&server.level, &base, &file);
    let again = rule(&mut server.level, writes, &Context::open());
    assert_eq!((again.accepted, again.held), (vec![], vec![]));
}
