//! Roads, and what they do to terrain and scatter.

use serde_json::json;

use crate::{TestLevel, id};

fn hill_with_a_wood() -> TestLevel {
    let mut test = TestLevel::new(json!({"columns": 513, "rows": 513}));
    test.add_layers(&["grass", "gravel"]);
    test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]], "radius": 200, "height": 20}));
    test.add("wood", "scatter", json!({"sources": [id("pine")], "coverage": 1, "min_road_distance": 2}));
    test
}

fn straight(z: i32) -> serde_json::Value {
    json!({"a0": [-300, 5, z], "a1": [0, 5, z], "a2": [300, 5, z]})
}

#[test]
fn a_road_levels_and_paints_the_ground_under_it_whatever_is_sculpted_later() {
    let mut test = hill_with_a_wood();
    test.add("road", "road", json!({"path": straight(0), "layer": id("gravel")}));
    test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]], "radius": 50, "height": 3}));
    assert_eq!([-3.0, 0.0, 3.0, 7.0].map(|z| test.height(10.0, z)), [5.0, 5.0, 5.0, 23.0]);
    assert_eq!(test.height(10.0, 5.0), 6.2);
    assert_eq!([3.0, 5.0].map(|z| test.ground(10.0, z).layer), [Some(id("gravel")), Some(id("grass"))]);
}

#[test]
fn a_road_curves_through_its_points_at_their_heights() {
    let mut test = hill_with_a_wood();
    test.add("road", "road", json!({"path": {"a0": [-100, 0, 0], "a2": [100, 4, 0]}}));
    test.update("road", json!({"path.a1": [0, 2, 80]}));
    assert_eq!([(-100.0, 0.0), (0.0, 80.0), (100.0, 0.0)].map(|(x, z)| test.height(x, z)), [0.0, 2.0, 4.0]);
    assert!((test.height(-56.25, 45.0) - 0.875).abs() < 0.01, "halfway along the first span");
}

#[test]
fn moving_a_road_changes_the_trees_along_it_and_no_other() {
    let mut test = hill_with_a_wood();
    let whole = test.instances("wood");
    test.add("road", "road", json!({"path": straight(-100)}));
    for z in [-100, 60] {
        test.update("road", json!({"path": straight(z)}));
        let found = test.instances("wood");
        for (key, tree) in &whole {
            match (tree.translation[2] - z as f32).abs() {
                ..5.0 => assert!(!found.contains_key(key)),
                ..8.0 => assert_eq!(found[key].translation[0], tree.translation[0]),
                _ => assert_eq!(found[key], *tree),
            }
        }
    }
    test.delete("road");
    assert_eq!(test.instances("wood"), whole);
}

#[test]
fn an_avenue_follows_its_road() {
    let mut test = hill_with_a_wood();
    test.update("wood", json!({"max_road_distance": 6}));
    assert!(test.instances("wood").is_empty());
    test.add("road", "road", json!({}));
    for z in [-100, 60] {
        test.update("road", json!({"path": straight(z)}));
        let trees = test.instances("wood");
        assert!(trees.len() > 300);
        assert!(trees.values().all(|tree| (5.0..=9.0).contains(&(tree.translation[2] - z as f32).abs())));
    }
}
