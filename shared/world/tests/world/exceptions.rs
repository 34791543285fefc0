//! Instances that were edited by hand, as their scatter's density, gap and seed change.

use std::collections::HashMap;

use serde_json::{Value, json};
use setdress_model::{
    Context, Delta, Edit, from_json, rule,
    undo::{AfterStep, take_back},
};
use setdress_world::Instance;

use crate::{TestLevel, id};

fn woods() -> [TestLevel; 2] {
    [json!(id("land")), Value::Null].map(|parent| {
        let mut test = TestLevel::new(json!({"columns": 65, "rows": 65}));
        test.add("wood", "scatter", json!({"parent": parent, "sources": [id("pine")], "max_scale": 2}));
        test.stroke(json!({"parent": id("wood"), "points": [[0, 0, 0]], "radius": 30, "hardness": 1}));
        test
    })
}

/// The key of the instance in a cell, before anything is done by hand.
fn key(test: &TestLevel, cell: &str) -> String {
    if test.level.parent(id("wood")).is_some() { cell.to_owned() } else { format!("{cell},0,0") }
}

fn by_hand(key: &str, exception: Value) -> Value {
    json!({"op": "edit_instance", "id": id("wood"), "set": {format!("exceptions.{key}"): exception}})
}

fn undo(test: &mut TestLevel, step: Vec<Delta>) {
    let undone = take_back(&mut test.level, [(AfterStep::new(&step), step)], &Context::open());
    assert_eq!(undone.ruling.held, []);
    test.update_world();
}

fn same_trees(found: &HashMap<String, Instance>, expected: &HashMap<String, Instance>) -> bool {
    found.len() == expected.len() && expected.values().all(|tree| found.values().any(|it| it == tree))
}

#[test]
fn a_new_layout_leaves_a_moved_tree_as_it_is_and_touches_no_other() {
    for wood in woods() {
        let (moved, removed) = (key(&wood, "2,3"), key(&wood, "-3,2"));
        for layout in [json!({"density": 0.3}), json!({"gap": 4}), json!({"seed": 5})] {
            let (mut test, mut untouched) = (wood.clone(), wood.clone());
            test.try_edit(by_hand(&moved, json!({"offset": [1, 2, 0], "resize": 3}))).unwrap();
            // As a level has it that was made before exceptions stated their layout.
            test.update("wood", json!({format!("exceptions.{removed}"): {"removed": true}}));
            let before = test.instances("wood");
            let change = test.try_edit(json!({"op": "update", "id": id("wood"), "set": layout})).unwrap();
            untouched.update("wood", layout.clone());

            let mut found = test.instances("wood");
            assert_eq!(found.remove(&moved), Some(before[&moved]), "{layout}");
            assert!(same_trees(&found, &untouched.instances("wood")), "{layout}");
            assert_eq!(test.hashes(), test.afresh().hashes());
            undo(&mut test, change);
            assert_eq!(test.instances("wood"), before, "{layout}");
        }
    }
}

#[test]
fn both_trees_of_a_cell_are_edited_and_undone_by_their_keys() {
    for mut test in woods() {
        let old = key(&test, "2,3");
        let first_move = test.try_edit(by_hand(&old, json!({"offset": [0, 2, 0]}))).unwrap();
        test.update("wood", json!({"seed": 5}));
        let new = test.instances("wood").into_keys().find(|it| it.starts_with(&format!("{old},"))).unwrap();
        let second_move = test.try_edit(by_hand(&old, json!({"offset": [0, 3, 0]}))).unwrap();
        test.try_edit(by_hand(&new, json!({"offset": [0, 7, 0]}))).unwrap();
        let mut both = test.instances("wood");
        assert_eq!([&old, &new].map(|key| both[key].translation[1]), [3.0, 7.0]);

        undo(&mut test, second_move);
        undo(&mut test, first_move);
        both.remove(&old);
        assert_eq!(test.instances("wood"), both);
    }
}

#[test]
fn a_queued_exception_is_about_the_tree_that_its_author_saw() {
    for mut test in woods() {
        let (moved, removed) = (key(&test, "2,3"), key(&test, "-3,2"));
        let commands = [by_hand(&moved, json!({"turn": 1})), by_hand(&removed, json!({"removed": true}))];
        let queued: Edit = from_json(json!({"commands": commands}).to_string().as_bytes()).unwrap();
        let home = test.instances("wood")[&moved];
        let change = json!({"op": "update", "id": id("wood"), "set": {"seed": 5}});
        let change = test.try_edit(change).unwrap();
        let untouched = test.instances("wood");

        let base = AfterStep::new(&change.iter().map(Delta::inverse).collect::<Vec<_>>());
        let writes = queued.plan_against(&mut test.level, &base).unwrap().writes;
        assert_eq!(rule(&mut test.level, writes, &Context::open()).held, []);
        test.update_world();

        let mut found = test.instances("wood");
        assert_eq!(found.remove(&moved).unwrap().translation, home.translation);
        assert!(same_trees(&found, &untouched));
        undo(&mut test, change);
        assert_eq!(test.instances("wood").len(), test.afresh().instances("wood").len());
        assert!(!test.instances("wood").contains_key(&removed));
    }
}

#[test]
fn a_small_change_neither_doubles_a_moved_tree_nor_brings_back_a_removed_one() {
    for mut test in woods() {
        test.try_edit(by_hand(&key(&test, "2,3"), json!({"offset": [1, 0, 0]}))).unwrap();
        test.try_edit(by_hand(&key(&test, "-3,2"), json!({"removed": true}))).unwrap();
        let before = test.instances("wood");
        test.update("wood", json!({"gap": 0.001}));
        assert_eq!(test.instances("wood"), before);
        test.update("wood", json!({"density": 0.100_001}));
        assert!(test.instances("wood").keys().all(|key| before.contains_key(key)));
    }
}

#[test]
fn a_moved_tree_stays_what_it_was_as_the_sources_change() {
    for mut test in woods() {
        test.add("oak", "mesh", json!({}));
        let keys: Vec<String> = (-5..5).map(|column| key(&test, &format!("{column},1"))).collect();
        for key in &keys[..5] {
            test.try_edit(by_hand(key, json!({"offset": [0, 1, 0]}))).unwrap();
        }
        // As a level has them that was made before exceptions stated their source.
        for key in &keys[5..] {
            test.update("wood", json!({format!("exceptions.{key}"): {"offset": [0, 1, 0]}}));
        }
        for names in [&["pine", "oak"][..], &["oak", "pine"], &["oak"]] {
            test.update("wood", json!({"sources": names.iter().map(|name| id(name)).collect::<Vec<_>>()}));
            let (trees, sources) = (test.instances("wood"), &test.world.scatter(id("wood")).unwrap().sources);
            let source = |tree: &Instance| sources[usize::from(tree.source)];
            assert!(keys.iter().all(|key| source(&trees[key]) == id("pine")), "{names:?}");
            assert!(trees.values().any(|tree| source(tree) == id("oak")), "{names:?}");
            assert_eq!(test.hashes(), test.afresh().hashes());
        }
    }
}

#[test]
fn moving_a_tree_of_a_mixed_wood_keeps_its_source() {
    for mut test in woods() {
        test.add("oak", "mesh", json!({}));
        test.update("wood", json!({"sources": [id("pine"), id("oak")]}));
        let before = test.instances("wood");
        for key in (-5..5).map(|column| key(&test, &format!("{column},1"))).collect::<Vec<_>>() {
            test.try_edit(by_hand(&key, json!({"turn": 1}))).unwrap();
            assert_eq!(test.instances("wood")[&key].source, before[&key].source);
        }
    }
}
