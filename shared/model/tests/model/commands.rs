//! Commands, and the operations that are built from them.

use glam::DAffine3;
use setdress_model::{Op, describe, from_json};

use crate::*;

fn world(level: &Level, name: &str) -> DAffine3 {
    level.world_matrix(id(name), &mut Default::default())
}

#[test]
fn a_malformed_edit_is_refused_whole_with_the_command_and_field_named() {
    let mut level = level_of([node("a", None), add(Kind::Material, "oak")]);
    let mut second = |command| refusal(&mut level, [update("a").set(field::NAME, "b"), command]);
    assert_has(&second(update("a").set(field::SCALE, "big")), "commands[1]: scale: expected a list of 3");
    assert_has(&second(update("a").set("colour", 1)), "commands[1]: colour: a node has no such field");
    assert_has(&second(update("oak").set(field::ROUGHNESS, 2)), "roughness: expected a number from 0 to 1");
    assert_has(
        &second(update("a").set(field::MESH, id("oak"))),
        "commands[1]: mesh: expected the id of a mesh",
    );
    assert_has(&second(update("a").set(field::MESH, id("nothing"))), "commands[1]: mesh: there is no object");
    assert_has(&second(update("a").set(field::KIND, "mesh")), "kind: it is written once");
    assert_has(&second(update("nothing").set(field::NAME, "x")), "commands[1]: id: there is no object");
    assert_has(&second(node("a", None)), "exists already");
    assert_has(&second(Command::delete(id("a")).set(field::NAME, "x")), "set: this op does not take it");
    let parsed = from_json::<Edit>(br#"{"commands": [{"op": "add", "kind": "node"}, {"op": "move"}]}"#);
    assert_has(&parsed.unwrap_err().to_string(), "commands[1].op: unknown variant");
}

#[test]
fn an_edit_has_a_json_form_that_plans_to_the_same_writes() {
    let edit = Edit::new(
        "Dress",
        [Command::add(Kind::Node).set(field::TRANSLATION, [0.1_f32, 2.0, 3.0]), node("b", None)],
    );
    let again: Edit = from_json(&serde_json::to_vec(&edit).unwrap()).unwrap();
    let writes = |edit: &Edit| edit.plan(&mut Level::default()).unwrap().writes;
    assert_eq!(writes(&again), writes(&edit));
}

#[test]
fn a_command_may_name_what_a_later_one_adds() {
    let level = level_of([node("child", Some("parent")), node("parent", None)]);
    assert_eq!(level.parent(id("child")), Some(id("parent")));
}

#[test]
fn maps_merge_key_by_key() {
    let mut level = level_of([node("a", None).set(field::EXTRAS, json(r#"{"hp": 1, "team": "red"}"#))]);
    make(
        &mut level,
        [update("a").set(field::EXTRAS, json(r#"{"hp": 2, "loot": null}"#)).unset("extras.team")],
    );
    assert_eq!(level.own(id("a"), &field::EXTRAS), Some(json(r#"{"hp": 2, "loot": null}"#)));
    make(
        &mut level,
        [update("a").unset(field::EXTRAS), Command::update(Id::LEVEL).set("extras.gravity", 9.8)],
    );
    assert_eq!(level.own(id("a"), &field::EXTRAS), None);
    let (reread, _) = Level::from_json(&level.to_json(1)).unwrap();
    assert_eq!(reread.own(Id::LEVEL, &"extras.gravity".into()), Some(9.8.into()));
}

#[test]
fn a_duplicate_has_the_whole_subtree_and_refers_to_its_own_nodes() {
    let declaration = json(r#"{"target": {"type": "reference"}}"#);
    let mut level = level_of([
        add(Kind::ComponentType, "switch").set(field::PROPERTIES, declaration),
        node("house", None),
        node("lamp", Some("house")),
        node("button", Some("house")).set("components.switch.target", id("lamp")),
    ]);
    let copy = make(&mut level, [Command::new(Op::Duplicate, [id("house"), id("lamp")])]);
    let [lamp, button] = level.children(Some(copy[0]))[..] else { panic!("the copy has two children") };
    assert_eq!((copy.len(), level.children(None)), (1, vec![id("house"), copy[0]]));
    assert_eq!(level.own(button, &"components.switch.target".into()), Some(lamp.into()));
}

#[test]
fn reparenting_and_grouping_keep_nodes_where_they_are() {
    let turned = [0.0, 0.38268343, 0.0, 0.9238795];
    let mut level = level_of([
        node("p", None)
            .set(field::TRANSLATION, [1, 2, 3])
            .set(field::ROTATION, turned)
            .set(field::SCALE, [2, 2, 2]),
        node("a", None).set(field::TRANSLATION, [4, 0, 0]).set(field::SCALE, [1, -1, 3]),
        node("b", None).set(field::TRANSLATION, [0, 0, 8]),
        node("squashed", None).set(field::ROTATION, turned).set(field::SCALE, [1, 1, 5]),
    ]);
    let before = ["a", "b"].map(|name| world(&level, name));
    make(&mut level, [Command::reparent([id("a")], Some(id("p")))]);
    let group = make(&mut level, [Command::new(Op::Group, [id("b"), id("a")]).set(field::NAME, "both")])[0];
    let centre = level.own(group, &field::TRANSLATION).unwrap().as_floats::<3>().unwrap();
    assert_eq!(centre.map(f32::round), [2.0, 0.0, 4.0]);
    assert_eq!(names(&level, level.children(Some(group))), ["b", "a"]);
    assert!(
        ["a", "b"].iter().zip(before).all(|(name, before)| world(&level, name).abs_diff_eq(before, 1e-5))
    );
    let reparent = Command::reparent([id("b")], Some(id("squashed")));
    assert_has(&refusal(&mut level, [reparent]), "would have to shear");
}

#[test]
fn reordering_rewrites_only_what_moves_unless_there_is_no_room() {
    let mut level = level_of(["a", "b", "c", "d"].map(|name| node(name, None)));
    assert_eq!(ruled(&mut level, [Command::reorder([id("d"), id("c")], Some(id("b")))]).accepted.len(), 2);
    make(&mut level, [Command::reorder([id("a")], None)]);
    assert_eq!(names(&level, level.children(None)), ["d", "c", "b", "a"]);
    make(&mut level, [Command::new(Op::Update, ["a", "b", "c", "d"].map(id)).set(field::ORDER, "a0")]);
    let [first, second, third, last] = level.children(None)[..] else { panic!("there are four") };
    make(&mut level, [Command::reorder([last], Some(second))]);
    assert_eq!(level.children(None), [first, last, second, third]);
}

#[test]
fn deleting_an_asset_in_use_names_its_users() {
    let mut level = level_of([add(Kind::Mesh, "box"), node("Crate", None).set(field::MESH, id("box"))]);
    let refused = refusal(&mut level, [Command::delete(id("box"))]);
    assert_has(&refused, &format!("box is used by Crate ({})", id("Crate")));
    make(&mut level.clone(), [Command::delete(id("box")), Command::delete(id("Crate"))]);
    make(&mut level, [Command::delete(id("box")).force()]);
    assert_eq!(Level::from_json(&level.to_json(1)).unwrap().0.to_json(1), level.to_json(1));
}

#[test]
fn labels_say_what_was_done() {
    let mut level = level_of([node("Crate", None), node("Barrel", None)]);
    let mut label = |commands: Vec<Command>| {
        let deltas = ruled(&mut level, commands).accepted;
        describe(&level, &deltas)
    };
    assert_eq!(label(vec![update("Crate").set(field::TRANSLATION, [1, 0, 0])]), "Move Crate");
    assert_eq!(label(vec![update("Crate").set(field::VISIBLE, false)]), "Hide Crate");
    assert_eq!(label(vec![add(Kind::Mesh, "m"), node("Lamp", None).set(field::MESH, id("m"))]), "Add Lamp");
    let paint = |name| update(name).set(field::MATERIALS.entry(0), id("Oak"));
    let painted = vec![add(Kind::Material, "Oak"), paint("Crate"), paint("Barrel"), paint("Lamp")];
    assert_eq!(label(painted), "Change the material of 3 objects");
    let [moved, scaled] = [field::TRANSLATION, field::SCALE].map(|it| update("Crate").set(it, [2, 2, 2]));
    assert_eq!(label(vec![moved, node("Cup", None)]), "Add Cup and move Crate");
    let rough = update("Oak").set(field::ROUGHNESS, 0.5_f32);
    assert_eq!(
        label(vec![scaled, rough, Command::delete(id("Cup"))]),
        "Change the roughness of Oak, delete Cup and scale Crate"
    );
    assert_eq!(label(vec![Command::new(Op::Group, [id("Crate"), id("Barrel")])]), "Group 2 objects");
    assert_eq!(label(vec![Command::new(Op::Delete, [id("Crate"), id("Barrel")])]), "Delete 2 objects");
}
