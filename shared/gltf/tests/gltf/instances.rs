//! Instances of prefabs, through an editor that knows only nodes.

use serde_json::{Value as Json, json};
use setdress_gltf::import;
use setdress_import::{Placement, copy_assets, no_files};
use setdress_model::{Address, Command, Context, Id, Kind, Level, Op, field, rule};

use crate::editor::{add_root, children, delete, duplicate, index, reparent, save_as_blender};
use crate::fake_server::{FakeServer, Outcome};
use crate::reimport::{prop, server};
use crate::sample::{edit_glb, named};

const OPENS: &str = "components.door.opens";

/// The yard with three urns and a barrel. The urn Left has a component that names its own part.
fn with_instances() -> FakeServer {
    let mut server = server();
    for (name, prefab, size) in [("Urn", "Pot", 1.0), ("Barrel", "Cask", 2.0)] {
        server.import_with(&prop(name, size), name, Placement::Prefab(prefab.into()), false);
    }
    for (name, prefab, x) in
        [("Left", "Pot", 1), ("Middle", "Pot", 2), ("Right", "Pot", 3), ("Store", "Cask", 4)]
    {
        let node = Command::add(Kind::Node).set(field::NAME, name).set(field::TRANSLATION, [x, 0, 0]);
        server.edit([node.set(field::PREFAB, server.find(Kind::Prefab, prefab))]);
    }
    let left = server.node("Left");
    server.edit([Command::update(left).part([server.node("Urn")]).set(field::SCALE, [2, 2, 2])]);
    server.add_door(left, part(&server, left));
    server
}

fn part(server: &FakeServer, instance: Id) -> Id {
    server.level.parts(instance)[0].id()
}

fn prefab_name(server: &FakeServer, instance: &str) -> String {
    server.level.title(server.level.prefab_of(server.node(instance)).expect("it is an instance"))
}

/// Runs a test on an edit of an export, with Blender's default options and with custom properties.
fn edited(edit: impl Fn(&mut Json), test: impl Fn(&mut FakeServer, Outcome)) {
    for with_extras in [false, true] {
        let mut server = with_instances();
        let file = edit_glb(&server.export(), |json| {
            edit(json);
            save_as_blender(json, with_extras);
        });
        let outcome = server.import(&file, "work");
        assert_eq!((&outcome.held, &outcome.plan.warnings), (&vec![], &vec![]), "{with_extras}");
        assert_eq!(server.import(&file, "work").plan.writes, [], "{with_extras}");
        test(&mut server, outcome);
    }
}

fn rename_and_move(json: &mut Json, node: usize, name: &str) {
    (json["nodes"][node]["name"], json["nodes"][node]["translation"]) = (json!(name), json!([9, 9, node]));
}

#[test]
fn an_untouched_export_of_instances_with_components_makes_no_revision() {
    edited(|_| {}, |_, outcome| assert_eq!(outcome.plan.writes, []));

    let mut server = with_instances();
    let [urn, barrel] = ["Urn", "Barrel"].map(|name| server.node(name));
    server.set(urn, "components.door.locked".into(), true);
    server.set(urn, OPENS.into(), urn);
    server.edit([Command::update(server.node("Store")).part([barrel]).set("components.door.speed", 2)]);
    let export = server.export();
    assert_eq!(server.import(&export, "work").plan.writes, []);
}

#[test]
fn an_instance_that_is_renamed_and_moved_stays_itself() {
    edited(
        |json| rename_and_move(json, index(json, "Left"), "Hero"),
        |_, outcome| assert_eq!(outcome.changes, ["Hero.name", "Hero.translation"]),
    );
}

#[test]
fn several_instances_that_are_renamed_and_moved_keep_their_own_components() {
    edited(
        |json| {
            for (old, new) in [("Left", "Zed"), ("Right", "Abe")] {
                rename_and_move(json, index(json, old), new);
            }
        },
        |server, outcome| {
            assert_eq!(outcome.changes, ["Abe.name", "Abe.translation", "Zed.name", "Zed.translation"]);
            assert!(server.level.own(server.node("Zed"), &OPENS.into()).is_some());
        },
    );
}

#[test]
fn an_instance_that_is_renamed_moved_and_grouped_or_added_to_stays_itself() {
    for is_grouped in [true, false] {
        edited(
            |json| {
                let store = index(json, "Store");
                rename_and_move(json, store, "Cellar");
                let new = add_root(json, json!({"name": "New", "mesh": 0}));
                if is_grouped { reparent(json, store, Some(new)) } else { reparent(json, new, Some(store)) }
            },
            |server, outcome| {
                assert_eq!(prefab_name(server, "Cellar"), "Cask");
                assert!(!outcome.changes.contains(&"-Store".into()), "{:?}", outcome.changes);
            },
        );
    }
}

#[test]
fn a_part_that_is_renamed_and_moved_is_overridden() {
    edited(
        |json| rename_and_move(json, children(json, index(json, "Store"))[0], "Keg"),
        |_, outcome| assert_eq!(outcome.changes, ["Barrel.name", "Barrel.translation"]),
    );
}

#[test]
fn a_duplicate_is_an_instance_with_its_originals_overrides_and_components() {
    for deleted in [None, Some("Right"), Some("Store")] {
        edited(
            |json| {
                let copy = duplicate(json, index(json, "Left"));
                json["nodes"][copy]["translation"] = json!([7, 0, 0]);
                if deleted == Some("Store") {
                    // It even takes the place of another prefab's instance.
                    json["nodes"][copy]["translation"] = named(json, "nodes", "Store")["translation"].clone();
                }
                if let Some(name) = deleted {
                    delete(json, index(json, name));
                }
            },
            |server, outcome| {
                let is_gone = deleted.is_none_or(|name| outcome.changes.contains(&format!("-{name}")));
                assert!(is_gone && prefab_name(server, "Left.001") == "Pot", "{:?}", outcome.changes);
                for instance in ["Left", "Left.001"].map(|name| server.node(name)) {
                    let part = part(server, instance);
                    assert_eq!(server.level.own(part, &field::SCALE), Some([2f32; 3].into()));
                    assert_eq!(server.level.own(instance, &OPENS.into()), Some(part.into()));
                    assert_eq!(server.level.children(Some(instance)), []);
                }
                assert!(server.level.is_live(server.find(Kind::Mesh, "Barrel")));
            },
        );
    }
}

#[test]
fn a_renamed_duplicate_is_an_instance_and_can_be_edited_and_deleted_later() {
    for with_extras in [false, true] {
        let mut server = with_instances();
        let export = server.export();
        let mut import = |height: Option<u32>| {
            let file = edit_glb(&export, |json| {
                if let Some(height) = height {
                    let copy = duplicate(json, index(json, "Store"));
                    rename_and_move(json, copy, "Spare");
                    let part = children(json, copy)[0];
                    json["nodes"][part]["translation"] = json!([0, height, 0]);
                }
                save_as_blender(json, with_extras);
            });
            server.import(&file, "work").changes
        };
        assert_eq!(import(Some(0)), ["+Spare"]);
        assert_eq!(import(Some(1)), ["Barrel.translation"]);
        assert_eq!(import(None), ["-Spare"]);
    }
}

#[test]
fn a_part_that_is_taken_out_of_its_instance_becomes_a_node() {
    for is_deleted in [false, true] {
        edited(
            |json| {
                reparent(json, children(json, index(json, "Store"))[0], None);
                if is_deleted {
                    delete(json, index(json, "Store"));
                }
            },
            |_, outcome| {
                assert_eq!(outcome.changes, ["+Barrel", if is_deleted { "-Store" } else { "Barrel.visible" }])
            },
        );
    }
}

#[test]
fn a_reference_to_a_part_survives_an_export_and_can_be_made_in_the_file() {
    let mut server = with_instances();
    let [left, right] = ["Left", "Right"].map(|name| server.node(name));
    let export = server.export();
    let copy = import(&export, &no_files).unwrap().level;
    assert_eq!(copy.parent(copy.get(left).unwrap().id(&OPENS.into()).unwrap()), Some(left));

    let target = part(&server, right);
    let file = edit_glb(&export, |json| {
        named(json, "nodes", "Left")["extras"]["setdress_components"]["door"]["opens"] =
            json!(target.to_string());
    });
    assert_eq!(server.import(&file, "work").changes, [format!("Left.{OPENS}")]);
    assert!(server.level.reaches(left, target));
}

#[test]
fn a_copied_prefab_brings_its_component_types_and_names_its_own_parts() {
    let mut source = with_instances();
    let left = source.node("Left");
    source.edit([Command::new(Op::MakePrefab, [left]).set(field::NAME, "Shrine")]);
    let urn = source.node("Urn");
    // It has no bare component, and names a node that stays behind.
    source.set(urn, "components.door.locked".into(), true);
    source.set(urn, OPENS.into(), source.node("Lamp"));
    let mut level = Level::default();
    // The second copy differs from the first, and so gets other ids.
    for speed in [1, 2] {
        source.set(left, "components.door.speed".into(), speed);
        let (writes, ids) = copy_assets(&level, &source.level, &[source.find(Kind::Prefab, "Shrine")]);
        assert_eq!(rule(&mut level, writes, &Context::open()).held, []);
        let instance = level.children(Some(ids[0]))[0];
        let named = level.get(instance).unwrap().id(&OPENS.into()).unwrap();
        assert_eq!(level.address_of(named), Some(Address { object: instance, part: vec![urn] }));
    }
    assert_eq!(level.component_types().count(), 1);
}
