//! A file's changes meet a colleague's, in the model's merge.

use serde_json::json;
use setdress_import::merge_verbatim;
use setdress_model::merge::Merge;
use setdress_model::{Command, Context, Id, Kind, Level, Op, field};

use crate::editor::{add_root, delete, index, reparent};
use crate::fake_server::FakeServer;
use crate::reimport::{NOTHING, changed_yard, server};
use crate::sample::{edit_glb, named};

/// Makes the same edit to the level's original file and to an export of it, each for a level of its own.
fn for_both_bases(edit: impl Fn(&mut serde_json::Value), test: impl Fn(FakeServer, &[u8], &str)) {
    test(server(), &changed_yard(&edit), "yard");
    let mut server = server();
    let file = edit_glb(&server.export(), edit);
    test(server, &file, "work");
}

fn group(server: &mut FakeServer, node: Id) -> Id {
    server.edit([Command::new(Op::Group, [node]).set(field::NAME, "Group")]);
    server.node("Group")
}

#[test]
fn a_move_of_a_node_that_a_colleague_has_grouped_lands_where_the_artist_put_it() {
    for place in [[3.0, 0.0, -5.0], [0.0; 3]] {
        for_both_bases(
            |json| named(json, "nodes", "North Wall")["translation"] = json!(place),
            |mut server, file, source| {
                let wall = server.node("North Wall");
                let group = group(&mut server, wall);
                assert_eq!(server.import(file, source).held, NOTHING);
                assert_eq!((server.level.parent(wall), server.place(wall)), (Some(group), place));
            },
        );
    }
}

#[test]
fn a_node_that_the_file_groups_stays_where_a_colleague_has_moved_it() {
    for_both_bases(
        |json| {
            let group = add_root(json, json!({"name": "Walls", "translation": [10, 0, 0]}));
            reparent(json, 1, Some(group));
            // With an editor's rounding.
            json["nodes"][1]["translation"] = json!([-10.00006, 0, -5]);
        },
        |mut server, file, source| {
            let wall = server.node("North Wall");
            server.set(wall, field::TRANSLATION, [1, 2, 3]);
            assert_eq!(server.import(file, source).held, NOTHING);
            assert_eq!(
                (server.level.parent(wall), server.place(wall)),
                (Some(server.node("Walls")), [1.0, 2.0, 3.0])
            );
        },
    );
}

#[test]
fn deleting_what_a_colleague_has_built_in_moved_or_referred_to_is_held() {
    let works: [fn(&mut FakeServer, Id); 3] = [
        |server, spawn| server.edit([Command::add(Kind::Node).set(field::PARENT, spawn)]),
        |server, spawn| server.set(spawn, field::TRANSLATION, [1, 1, 1]),
        |server, spawn| server.add_door(server.node("North Wall"), spawn),
    ];
    for work in works {
        for_both_bases(
            |json| delete(json, index(json, "Spawn")),
            |mut server, file, source| {
                let spawn = server.node("Spawn");
                work(&mut server, spawn);
                let outcome = server.import(file, source);
                assert_eq!((outcome.changes, outcome.held), (vec![], vec!["Spawn.deleted".into()]));
            },
        );
    }
}

#[test]
fn an_asset_that_a_colleague_has_deleted_comes_back_for_the_file_and_says_so() {
    for_both_bases(
        |json| named(json, "nodes", "Spawn")["mesh"] = json!(0),
        |mut server, file, source| {
            let mesh = server.find(Kind::Mesh, "Wall");
            let walls = ["North Wall", "South Wall"].map(|name| Command::delete(server.node(name)));
            server.edit(walls);
            server.edit([Command::delete(mesh)]);
            assert_eq!(server.import(file, source).held, ["Wall.deleted"]);
            assert!(server.level.is_live(mesh));
            assert_eq!(server.level.users(mesh).collect::<Vec<_>>(), [server.node("Spawn")]);
        },
    );
}

#[test]
fn a_node_added_in_a_group_that_a_colleague_has_deleted_is_held_whole() {
    for_both_bases(
        |json| {
            let flag = add_root(json, json!({"name": "Flag"}));
            reparent(json, flag, Some(index(json, "Spawn")));
        },
        |mut server, file, source| {
            server.edit([Command::delete(server.node("Spawn"))]);
            let outcome = server.import(file, source);
            assert_eq!(outcome.changes, NOTHING);
            assert!(outcome.ruling.held.iter().any(|held| held.value == Some("Flag".into())));
        },
    );
}

#[test]
fn what_the_files_own_earlier_imports_did_is_no_colleagues_work() {
    let mut server = server();
    let export = server.export();
    for place in [[4, 0, 0], [0, 0, 0], [5, 0, 0]] {
        let file = edit_glb(&export, |json| named(json, "nodes", "Spawn")["translation"] = json!(place));
        assert_eq!(server.import(&file, "work").changes, ["Spawn.translation"]);
    }
    let file = edit_glb(&export, |json| delete(json, index(json, "Spawn")));
    assert_eq!(server.import(&file, "work").changes, ["-Spawn"]);
}

#[test]
fn level_json_meets_a_colleagues_work_in_the_same_way() {
    let mut server = server();
    let (base, [wall, spawn]) = (server.level.clone(), ["North Wall", "Spawn"].map(|name| server.node(name)));
    server.edit([Command::update(wall).set(field::TRANSLATION, [3, 0, -5]), Command::delete(spawn)]);
    let (file, _) = Level::from_json(&server.level.to_json(1)).unwrap();
    server.level = base.clone();
    group(&mut server, wall);
    server.edit([Command::add(Kind::Node).set(field::PARENT, spawn)]);

    let writes = merge_verbatim(&server.level, &base, &file);
    let held = Merge::new(Some(&base), &Context::open()).run(&mut server.level, writes).ruling.held;
    assert_eq!(held.iter().map(|it| (it.object, &it.field)).collect::<Vec<_>>(), [(spawn, &field::DELETED)]);
    assert_eq!(server.place(wall), [3.0, 0.0, -5.0]);
}

#[test]
fn a_property_without_its_bare_component_comes_back_unchanged() {
    let mut server = server();
    server.add_door(server.node("North Wall"), server.node("Lamp"));
    server.set(server.node("Spawn"), "components.door.locked".into(), true);
    let export = server.export();
    assert_eq!(server.import(&export, "work").plan.writes, []);
    let (file, _) = Level::from_json(&server.level.to_json(1)).unwrap();
    assert_eq!(merge_verbatim(&server.level, &server.level, &file), []);

    let file = edit_glb(&export, |json| {
        named(json, "nodes", "Spawn")["extras"]["setdress_components"]["door"] = json!({})
    });
    assert_eq!(
        server.import(&file, "work").changes,
        ["Spawn.components.door", "Spawn.components.door.locked"]
    );
}
