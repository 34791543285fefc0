//! Equal levels give equal worlds, however they came about.

use fastrand::Rng;
use serde_json::{Value, json};
use setdress_model::{BlobHash, Level};
use setdress_world::{Baker, Heightmap};

use crate::{TestLevel, id};

fn point(random: &mut Rng) -> [f32; 3] {
    [random.f32() * 160.0 - 80.0, random.f32() * 6.0, random.f32() * 120.0 - 60.0]
}

fn pick<'a>(random: &mut Rng, names: &[&'a str]) -> &'a str {
    names[random.usize(..names.len())]
}

fn stroke(random: &mut Rng) -> Value {
    let holder = pick(random, &["land", "land", "land", "land", "wood", "moss"]);
    let tools: &[_] = match holder {
        "land" => &["raise", "lower", "smooth", "smooth", "flatten", "paint", "erase"],
        _ => &["paint", "paint", "erase"],
    };
    let points: Vec<_> = (0..random.usize(1..3)).map(|_| point(random)).collect();
    json!({
        "parent": id(holder), "tool": pick(random, tools), "normals": [point(random), [0, 1, 0]], "points": points,
        "radius": 2.0 + random.f32() * 25.0, "strength": random.f32(), "height": random.f32() * 9.0,
        "layer": id(pick(random, &["grass", "rock", "sand"])), "order": format!("a{}", random.u8(..10)),
        "brush": (random.u8(..6) == 0).then(|| id("brush")),
    })
}

fn busy_level() -> TestLevel {
    let mut test = TestLevel::new(json!({"columns": 300, "rows": 200, "spacing": 0.5}));
    let image = test
        .blob(Heightmap { columns: 2, rows: 2, values: vec![0, 9000, 65_535, 300] }.to_png(None).unwrap());
    test.update("land", json!({"heightmap": image, "height_range": [0, 9]}));
    test.add("brush", "texture", json!({"image": image}));
    test.add("paint", "material", json!({}));
    for name in ["grass", "rock", "sand"] {
        test.add(name, "layer", json!({"material": id("paint")}));
    }
    test.add("road", "road", json!({"layer": id("sand")}));
    test.add("bush", "prefab", json!({}));
    test.add("twig", "node", json!({"parent": id("bush"), "mesh": id("pine")}));
    let rules = json!({"sources": [id("pine"), id("bush")], "density": 1, "max_slope": 0.4, "avoid_layer": id("rock")});
    test.add("wood", "scatter", rules);
    test.add("moss", "scatter", json!({"parent": null, "sources": [id("pine")], "density": 0.5}));
    test
}

/// Some edits fall on what is deleted, and are held.
fn edit_at_random(test: &mut TestLevel, random: &mut Rng) {
    let strokes = test.level.of_kind(setdress_model::Kind::Stroke);
    let earlier = random.choice(&strokes).map_or(id("road"), |(id, _)| *id);
    let named = ["land", "place", "grass", "rock", "road", "wood", "moss", "brush", "pine", "bush", "twig"];
    let gone = named.into_iter().find(|name| !test.level.is_live(id(name)));
    let update = |target, set| json!({"op": "update", "id": target, "set": set});
    let cell = format!("exceptions.{},{}", random.i8(-40..40), random.i8(-40..40));
    let command = match (random.u8(..20), gone) {
        (0..8, Some(name)) => update(id(name), json!({"deleted": null})),
        (0, _) => json!({"op": "delete", "id": id(pick(random, &named)), "force": true}),
        (1..4, _) => json!({"op": "delete", "id": earlier}),
        (4, _) => update(earlier, json!({"order": format!("a{}", random.u8(..10))})),
        (5 | 6, _) => update(id("road"), json!({format!("path.a{}", random.u8(..4)): point(random)})),
        (7, _) => {
            update(id("wood"), json!({"coverage": random.f32() / 2.0, "min_road_distance": random.u8(..9)}))
        }
        (8, _) => update(id("wood"), json!({cell: {"offset": point(random), "removed": random.bool()}})),
        (9, _) => update(id("paint"), json!({"base_color": [random.f32(), 0, 0, 1]})),
        (11, _) => update(id("paint"), json!({"normal_texture": random.bool().then(|| id("brush"))})),
        (10, _) => update(id("twig"), json!({"translation": point(random)})),
        _ => {
            json!({"op": "add", "kind": "stroke", "id": id(&random.u64(..).to_string()), "set": stroke(random)})
        }
    };
    if let Err(why) = test.try_edit(command) {
        assert!(why.contains("deleted"), "{why}");
    }
}

#[test]
fn updating_after_edits_gives_what_evaluating_and_baking_afresh_gives() {
    for seed in 0..6 {
        let (mut test, mut random, mut baker) = (busy_level(), Rng::with_seed(seed), Baker::for_cook());
        let mut past = Vec::new();
        for step in 0..60 {
            edit_at_random(&mut test, &mut random);
            if random.u8(..12) == 0 {
                test.level = random.choice(&past).cloned().unwrap_or(test.level);
                test.update_world();
            }
            past.push(test.level.clone());
            let (blobs, mut fresh) = (|hash| test.read(hash), Baker::for_cook());
            let (baked, expected) = (baker.bake(&test.level, &blobs), fresh.bake(&test.level, &blobs));
            assert_eq!(test.hashes(), fresh.world().hashes().collect::<Vec<_>>(), "seed {seed}, step {step}");
            assert_eq!(baked.unwrap().diff(&expected.unwrap()), [], "seed {seed}, step {step}");
        }
    }
}

/// A level of many strokes, the same on every machine.
fn finished_level() -> TestLevel {
    let (mut test, mut random) = (busy_level(), Rng::with_seed(7));
    test.update("road", json!({"path": {"a0": [-70, 2, -9], "a1": [3, 4, 20], "a2": [70, 1, 0]}}));
    for _ in 0..50 {
        test.stroke(stroke(&mut random));
    }
    test
}

#[test]
fn the_order_in_which_objects_arrive_and_the_number_of_threads_make_no_difference() {
    let test = finished_level();
    let mut objects: Vec<_> = test.level.live().into_iter().map(|(id, it)| (id, it.clone())).collect();
    for threads in [1, 5] {
        Rng::with_seed(threads as u64).shuffle(&mut objects);
        let mut other = TestLevel { blobs: test.blobs.clone(), ..TestLevel::default() };
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            for count in 1..=objects.len() {
                other.level = objects[..count].iter().cloned().collect::<Level>();
                other.update_world();
            }
        });
        assert_eq!(other.hashes(), test.afresh().hashes());
    }
}

/// Levels store strokes and seeds, so a change to this hash moves the hills and trees of every level.
#[test]
fn a_level_evaluates_as_it_always_has() {
    let hashes: Vec<u8> = finished_level().hashes().iter().flat_map(|hash| hash.0).collect();
    assert_eq!(format!("{:.16}", BlobHash::of(&hashes).to_string()), "f83364d3288d494e");
}
