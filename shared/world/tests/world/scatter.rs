//! Painted instances and their rules.

use glam::{DVec3, Vec3};
use serde_json::{Value, json};

use crate::{TestLevel, id};

fn wood(mut rules: Value) -> TestLevel {
    let mut test = TestLevel::new(json!({}));
    rules["sources"] = json!([id("pine")]);
    test.add("wood", "scatter", rules);
    test
}

fn brush(tool: &str, x: i32, radius: i32) -> Value {
    json!({"parent": id("wood"), "tool": tool, "points": [[x, 0, 0]], "radius": radius, "hardness": 1})
}

#[test]
fn painting_gives_the_density_once_and_erasing_takes_only_what_it_covers() {
    let mut test = wood(json!({"density": 0.5, "min_scale": 2, "max_scale": 3}));
    test.stroke(brush("paint", 0, 50));
    let painted = test.instances("wood");
    assert!(painted.len().abs_diff(3927) < 40, "{}", painted.len());
    let mean = painted.values().map(|it| it.scale).sum::<f32>() / painted.len() as f32;
    assert!(painted.values().all(|it| (2.0..=3.0).contains(&it.scale)) && (mean - 2.5).abs() < 0.03);
    let facing: DVec3 = painted.values().map(|it| it.orientation() * DVec3::X).sum();
    assert!(facing.length() < 200.0, "they face every way");

    test.stroke(brush("paint", 0, 50));
    assert_eq!(test.instances("wood"), painted);
    test.stroke(brush("erase", 30, 15));
    let mut expected = painted.clone();
    expected.retain(|_, it| Vec3::from(it.translation).distance(Vec3::X * 30.0) >= 15.0);
    assert!(expected.len() < painted.len() && test.instances("wood") == expected);
}

#[test]
fn a_height_offset_sinks_the_same_instances() {
    let mut test = wood(json!({"coverage": 1, "density": 0.01}));
    let mut expected = test.instances("wood");
    expected.values_mut().for_each(|it| it.translation[1] = -0.25);

    test.update("wood", json!({"height_offset": -0.25}));

    assert!(!expected.is_empty() && test.instances("wood") == expected);
}

#[test]
fn weak_strokes_add_up_since_each_has_its_own_seed() {
    let (mut test, mut half) = (wood(json!({"density": 1})), brush("paint", 0, 40));
    half["strength"] = json!(0.5);
    let counts = [(); 2].map(|()| {
        test.stroke(half.clone());
        test.instances("wood").len()
    });
    assert!(counts[0].abs_diff(2513) < 150 && counts[1].abs_diff(3770) < 150, "{counts:?}");
}

#[test]
fn instances_stand_on_the_ground_and_obey_slope_height_and_layer() {
    let mut test = wood(json!({"coverage": 1, "alignment": 1}));
    test.add_layers(&["grass", "sand"]);
    test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]], "radius": 60, "height": 30}));
    test.stroke(json!({"layer": id("sand"), "points": [[50, 0, 0]], "radius": 50}));
    let all = test.instances("wood");
    let plain = test.clone();
    let ground =
        |it: &setdress_world::Instance| plain.ground(it.translation[0].into(), it.translation[2].into());
    for instance in all.values() {
        assert!((instance.translation[1] - ground(instance).height).abs() < 1e-3);
        assert!(
            (instance.orientation() * DVec3::Y).as_vec3().distance(ground(instance).normal.into()) < 1e-3
        );
    }
    type Rule<'a> = (Value, &'a dyn Fn(setdress_world::Ground) -> bool);
    let rules: [Rule; 4] = [
        (json!({"min_slope": 0.1, "max_slope": 0.5}), &|it| (0.1..=0.5).contains(&it.slope)),
        (json!({"min_height": 5, "max_height": 20}), &|it| (5.0..=20.0).contains(&it.height)),
        (json!({"layer": id("sand")}), &|it| it.layer == Some(id("sand"))),
        (json!({"avoid_layer": id("sand")}), &|it| it.layer != Some(id("sand"))),
    ];
    for (rule, allows) in rules {
        let (mut test, mut expected) = (test.clone(), all.clone());
        test.update("wood", rule.clone());
        expected.retain(|_, instance| allows(ground(instance)));
        assert!((50..all.len() - 50).contains(&expected.len()), "{rule}");
        assert!(test.instances("wood") == expected, "{rule}");
    }
}

#[test]
fn instances_keep_the_gap_across_batches_and_stand_in_no_rows() {
    for (density, expected) in [(0.02, 1250..1350), (0.1, 2200..2900)] {
        let mut test = wood(json!({"density": density, "gap": 4, "coverage": 1}));
        let grown = test.instances("wood");
        let places: Vec<Vec3> = grown.values().map(|it| it.translation.into()).collect();
        let pairs =
            places.iter().enumerate().flat_map(|(index, a)| places[..index].iter().map(|b| a.distance(*b)));
        assert!((3.999..4.05).contains(&pairs.fold(f32::MAX, f32::min)));
        assert!(expected.contains(&places.len()), "{}", places.len());
        for strip in 0..4 {
            let within = places.iter().filter(|place| place.x.rem_euclid(4.0) as usize == strip).count();
            assert!(within > places.len() / 6, "{within} of {}", places.len());
        }
        let (key, tree) = grown.iter().min_by_key(|(key, _)| *key).unwrap();
        test.update("wood", json!({format!("exceptions.{key}"): {"resize": 2}}));
        let alone = test.instances("wood")[key].translation;
        assert_eq!(alone, tree.translation, "alone it has the same neighbours");
    }
}

#[test]
fn one_instance_is_removed_or_moved_and_the_rest_stay() {
    let mut test = wood(json!({}));
    test.stroke(json!({"tool": "raise", "points": [[100, 0, 0]], "radius": 20, "height": 7, "hardness": 1}));
    test.stroke(brush("paint", 0, 30));
    let grown = test.instances("wood");
    let moving = json!({"offset": [100, 1, 0], "resize": 2});
    test.update("wood", json!({"exceptions.1,1": {"removed": true}, "exceptions.0,0": moving}));
    let (mut found, mut expected) = (test.instances("wood"), grown.clone());
    let (moved, home) = (found.remove("0,0").unwrap(), expected.remove("0,0").unwrap());
    assert!(expected.remove("1,1").is_some() && found == expected);
    let step = Vec3::from(moved.translation) - Vec3::from(home.translation);
    assert!(step.distance(Vec3::new(100.0, 8.0, 0.0)) < 1e-4 && moved.scale == 2.0);

    test.add("where it grew", "stroke", brush("erase", 0, 8));
    assert!(test.instances("wood").contains_key("0,0"));
    test.add("where it stands", "stroke", brush("erase", 100, 8));
    assert!(!test.instances("wood").contains_key("0,0"));
    test.delete("where it grew");
    let last = test.level.order(id("where it stands")).to_owned();
    test.update("wood", json!({"exceptions.0,0": {"offset": [100, 0, 0], "after": last}}));
    assert!(test.instances("wood").contains_key("0,0"), "it can be moved into a clearing");
    test.update("wood", json!({"exceptions": null}));
    assert_eq!(test.instances("wood"), grown);
}

#[test]
fn instances_are_painted_on_floors_and_walls_where_there_is_no_terrain() {
    let mut test = wood(json!({"parent": null, "density": 4, "alignment": 1}));
    let mut dab = |tool, point: [i32; 3], normal: [i32; 3]| {
        let mut stroke = brush(tool, 0, 3);
        (stroke["points"], stroke["normals"]) = (json!([point]), json!([normal]));
        test.stroke(stroke);
        test.instances("wood")
    };
    let ground_floor = dab("paint", [0, 0, 0], [0, 1, 0]);
    assert!(
        ground_floor.len().abs_diff(113) < 10 && ground_floor.values().all(|it| it.translation[1] == 0.0)
    );
    assert_eq!(dab("paint", [0, 0, 0], [0, 1, 0]), ground_floor);
    assert_eq!(dab("paint", [0, 4, 0], [0, 1, 0]).len(), 2 * ground_floor.len());
    assert_eq!(dab("erase", [0, 4, 0], [0, 1, 0]), ground_floor);

    let mut wall = dab("paint", [20, 5, 0], [-1, 0, 0]);
    wall.retain(|key, _| !ground_floor.contains_key(key));
    assert!(wall.len() > 100);
    for instance in wall.values() {
        assert!(instance.translation[0] == 20.0 && (instance.orientation() * DVec3::Y).x < -0.999);
    }
    let (key, home) = wall.iter().next().unwrap();
    test.update("wood", json!({format!("exceptions.{key}"): {"offset": [-1, 0, 0]}}));
    assert_eq!(test.instances("wood")[key].translation, [19.0, home.translation[1], home.translation[2]]);
}

#[test]
fn deleting_one_source_leaves_the_instances_of_the_others_as_they_were() {
    let mut test = wood(json!({"coverage": 0.2}));
    test.add("oak", "mesh", json!({}));
    test.update("wood", json!({"sources": [id("pine"), id("oak")]}));
    let mut pines = test.instances("wood");
    let both = pines.len();
    pines.retain(|_, instance| instance.source == 0);
    test.delete("oak");
    assert!(pines.len().abs_diff(both / 2) < 60 && test.instances("wood") == pines);
}

#[test]
fn a_stroke_of_many_kilometres_erases_what_it_passes() {
    let mut test = wood(json!({"parent": null, "density": 100}));
    test.stroke(brush("paint", 0, 1));
    let mut wipe = brush("erase", 0, 2);
    wipe["points"] = json!([[-50_000, 0, -50_000], [50_000, 0, 50_000]]);
    assert!(!test.instances("wood").is_empty());
    test.stroke(wipe);
    assert!(test.instances("wood").is_empty() && test.world.warnings().is_empty());
}
