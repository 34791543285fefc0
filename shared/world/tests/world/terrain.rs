//! Heights and layers.

use std::sync::Arc;

use serde_json::json;
use setdress_model::{
    Context, describe,
    undo::{AfterStep, take_back},
};
use setdress_world::{Heightmap, HeightmapMetadata, World};

use crate::{TestLevel, id};

#[test]
fn each_height_tool_does_what_its_name_says_and_nothing_past_its_radius() {
    let mut test = TestLevel::new(json!({}));
    test.stroke(json!({"tool": "raise", "points": [[-20, 0, 0], [20, 0, 0]], "radius": 10, "height": 8}));
    assert_eq!([0.0, 3.0, 10.0].map(|z| test.height(7.0, z)), [8.0, 8.0, 0.0]);
    assert!((1.0..7.0).contains(&test.height(0.0, 7.0)));
    test.stroke(json!({"tool": "lower", "points": [[0, 0, 0]], "height": 6, "strength": 0.5}));
    assert_eq!(test.height(0.0, 0.0), 5.0);
    test.stroke(json!({"tool": "flatten", "points": [[15, 2.5, 0]], "hardness": 1}));
    assert_eq!([15.0, 19.0, 20.0].map(|x| test.height(x, 0.0)), [2.5, 2.5, 8.0]);
    test.stroke(json!({"tool": "smooth", "points": [[20, 0, 0]], "radius": 4}));
    assert!(test.height(19.0, 0.0) > 3.0 && test.height(20.0, 0.0) < 7.0);
    assert_eq!(test.height(-15.0, 0.0), 8.0);
}

#[test]
fn smoothing_across_tiles_gives_what_a_plain_grid_gives() {
    const SIDE: usize = 301;
    let (mut test, mut grid) =
        (TestLevel::new(json!({"columns": SIDE, "rows": SIDE})), vec![[0.0; SIDE]; SIDE]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (x, z, radius) = (random.i32(-160..160), random.i32(-160..160), random.i32(3..70));
        let smooths = random.bool();
        let tool = if smooths { "smooth" } else { "raise" };
        test.stroke(
            json!({"tool": tool, "points": [[x, 0, z]], "radius": radius, "hardness": 1, "height": 9}),
        );
        let (before, kernel) = (grid.clone(), (radius / 4).clamp(1, 8));
        let at = |column: i32, row: i32| before[row.clamp(0, 300) as usize][column.clamp(0, 300) as usize];
        for (row, column) in (0..301).flat_map(|row| (0..301).map(move |column| (row, column))) {
            if (column - 150 - x).pow(2) + (row - 150 - z).pow(2) < radius * radius {
                let line =
                    |down| (-kernel..=kernel).map(|across| at(column + across, row + down)).sum::<f64>();
                let mean = || (-kernel..=kernel).map(line).sum::<f64>() / f64::from(2 * kernel + 1).powi(2);
                grid[row as usize][column as usize] = if smooths { mean() } else { at(column, row) + 9.0 };
            }
        }
    }
    for (row, heights) in grid.iter().enumerate() {
        for (column, expected) in heights.iter().enumerate() {
            let found = test.height(column as f64 - 150.0, row as f64 - 150.0);
            assert!((f64::from(found) - expected).abs() < 1e-4, "{column},{row}: {found} for {expected}");
        }
    }
}

#[test]
fn a_stroke_and_its_undoing_redo_only_the_tiles_that_it_touches() {
    let mut test = TestLevel::new(json!({"columns": 1025, "rows": 1025}));
    test.add("early", "stroke", json!({"tool": "raise", "points": [[60, 0, 60]], "radius": 20}));
    test.stroke(json!({"tool": "smooth", "points": [[60, 0, 60], [-400, 0, 60]], "radius": 30}));
    let mut redone = |change: &dyn Fn(&mut TestLevel)| {
        let before = test.world.terrain(id("land")).unwrap().tiles.clone();
        change(&mut test);
        let after = &test.world.terrain(id("land")).unwrap().tiles;
        before.iter().zip(after).filter(|(before, after)| !Arc::ptr_eq(before, after)).count()
    };
    let diagonal = json!({"tool": "raise", "points": [[-320, 0, -320], [-190, 0, -190]], "radius": 2});
    assert_eq!(redone(&|test| drop(test.stroke(diagonal.clone()))), 4);
    assert_eq!(redone(&|test| test.delete("early")), 1);
    assert_eq!(redone(&|test| test.update("place", json!({"translation": [1, 2, 3]}))), 0);
}

#[test]
fn an_artist_undoes_only_their_own_stroke() {
    let mut test = TestLevel::new(json!({}));
    let first = test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]], "height": 3}));
    assert_eq!(describe(&test.level, &first), "Raise land");
    test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]], "height": 4}));
    assert!(
        take_back(&mut test.level, [(AfterStep::new(&first), first)], &Context::open())
            .ruling
            .held
            .is_empty()
    );
    test.update_world();
    assert_eq!(test.height(0.0, 0.0), 4.0);
}

#[test]
fn making_a_terrain_is_not_undone_from_under_a_later_stroke() {
    let mut test = TestLevel::new(json!({}));
    let made = setdress_model::Level::default().diff(&test.level);
    test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]]}));
    take_back(&mut test.level, [(AfterStep::new(&made), made)], &Context::open());
    test.update_world();
    assert_eq!((test.height(0.0, 0.0), test.level.is_live(id("pine"))), (1.0, false));
}

#[test]
fn a_terrain_is_deleted_restored_and_duplicated_with_all_that_is_in_it() {
    let mut test = TestLevel::new(json!({}));
    test.stroke(json!({"tool": "raise", "points": [[0, 0, 0]]}));
    test.add("wood", "scatter", json!({"sources": [id("pine")]}));
    test.add("planting", "stroke", json!({"parent": id("wood"), "points": [[0, 0, 0]], "radius": 30}));
    let whole = test.hashes();
    assert!(test.try_edit(json!({"op": "delete", "id": id("land")})).unwrap_err().contains("used by place"));
    test.delete("land");
    assert!(test.hashes().is_empty() && !test.level.is_live(id("planting")));
    assert_eq!(test.level.live().len(), 2);
    test.update("land", json!({"deleted": null}));
    assert_eq!(test.hashes(), whole);

    let made = test.try_edit(json!({"op": "duplicate", "id": id("land")})).unwrap();
    let copy = made.iter().find(|delta| delta.after.name() == "land").unwrap().id;
    test.update("place", json!({"terrain": copy}));
    assert_eq!(test.hashes(), whole);
}

#[test]
fn painting_covers_other_layers_and_erasing_bares_the_first() {
    let mut test = TestLevel::new(json!({}));
    test.add_layers(&["grass", "rock", "sand"]);
    test.stroke(json!({"layer": id("sand"), "points": [[0, 0, 0]], "radius": 40, "hardness": 1}));
    test.stroke(json!({"layer": id("rock"), "points": [[20, 0, 0]]}));
    test.stroke(json!({"layer": id("sand"), "tool": "erase", "points": [[-20, 0, 0], [20, 0, 0]]}));
    let layers = |test: &TestLevel| {
        [(0.0, 0.0), (20.0, 0.0), (0.0, 20.0), (0.0, 60.0)].map(|(x, z)| test.ground(x, z).layer)
    };
    assert_eq!(layers(&test), ["grass", "rock", "sand", "grass"].map(|name| Some(id(name))));
    test.delete("rock");
    assert_eq!(layers(&test), ["grass", "grass", "sand", "grass"].map(|name| Some(id(name))));
}

#[test]
fn a_brush_image_is_stamped_at_each_point_and_turns_as_a_node_does() {
    let mut test = TestLevel::new(json!({}));
    let right_half = Heightmap { columns: 4, rows: 1, values: vec![0, 0, 0xffff, 0xffff] };
    let image = test.blob(right_half.to_png(None).unwrap());
    test.add("brush", "texture", json!({"image": image}));
    let stamps = json!({"tool": "raise", "points": [[0, 0, 0], [40, 0, 0]], "brush": id("brush")});
    test.add("stamps", "stroke", stamps);
    assert_eq!([-4.0, 4.0, 20.0, 44.0].map(|x| test.height(x, 4.0)), [0.0, 1.0, 0.0, 1.0]);
    test.update("stamps", json!({"angle": std::f32::consts::FRAC_PI_2}));
    assert_eq!([-4.0, 4.0].map(|z| test.height(0.0, z)), [1.0, 0.0]);

    let broken = test.blob(b"no image".to_vec());
    test.update("brush", json!({"image": broken}));
    assert!(test.world.warnings()[0].contains("stamps"), "{:?}", test.world.warnings());
}

#[test]
fn a_heightmap_comes_back_with_all_its_sixteen_bits() {
    let mut random = fastrand::Rng::with_seed(2);
    let values = (0..200 * 131).map(|_| random.u16(9..65_000)).collect();
    let heightmap = Heightmap { columns: 200, rows: 131, values };
    let mut test =
        TestLevel::new(json!({"columns": 200, "rows": 131, "spacing": 2, "height_range": [-50, 900]}));
    let file = test.blob(heightmap.to_png(None).unwrap());
    test.update("land", json!({"heightmap": file}));
    let corner = -50.0 + 950.0 * f32::from(heightmap.values[199]) / 65_535.0;
    assert!((test.height(199.0, -130.0) - corner).abs() < 1e-3);
    assert_eq!(
        test.world.terrain(id("land")).unwrap().heightmap(),
        (
            heightmap,
            HeightmapMetadata {
                range: [-50.0, 900.0],
                spacing: 2.0,
                terrain: Some(id("land")),
                strokes: Vec::new(),
                state: None
            }
        )
    );

    test.stroke(json!({"tool": "flatten", "points": [[1, 1000, 0]]}));
    assert_eq!(test.world.terrain(id("land")).unwrap().heightmap().1.range, [-50.0, 1000.0]);
}

#[test]
fn what_is_past_a_limit_or_out_of_place_is_refused_with_its_cause() {
    let mut test = TestLevel::new(json!({"columns": 1025, "rows": 1025}));
    let land = id("land");
    let zigzag: Vec<_> = (0..1000).map(|index| [index % 2 * 500, 0, 0]).collect();
    for (kind, set, cause) in [
        ("terrain", json!({"columns": 8194}), "from 2 to 8193"),
        ("stroke", json!({"points": [[0, 0, 0]]}), "a stroke needs one"),
        ("stroke", json!({"parent": id("place")}), "holds no stroke"),
        ("node", json!({"parent": land}), "holds no node"),
        ("stroke", json!({"parent": land, "points": vec![[0; 3]; 1025]}), "limit of 1024"),
        ("stroke", json!({"parent": land, "points": [[1e9, 0, 0]]}), "limit of 500000 metres"),
        ("stroke", json!({"parent": land, "points": zigzag, "radius": 900}), "make it narrower"),
        ("scatter", json!({"exceptions.tree": {"removed": true}}), "12,-34"),
        ("node", json!({"instances": test.blob(Vec::new())}), "only baking"),
    ] {
        let why = test.try_edit(json!({"op": "add", "kind": kind, "set": set})).unwrap_err();
        assert!(why.contains(cause), "{why}");
    }
    test.add("grass", "scatter", json!({"sources": [id("pine")], "density": 100, "coverage": 1}));
    assert!(test.world.warnings()[0].contains("lower its density"));
}

#[test]
fn the_cost_of_a_world_is_told_without_evaluating_it() {
    let mut test = TestLevel::new(json!({}));
    test.add("unplaced", "terrain", json!({"columns": 8193, "rows": 8193}));
    let ground = World::cost(&test.level);
    assert_eq!(ground, 257 * 257 * 10);

    test.add("wood", "scatter", json!({"sources": [id("pine")], "density": 1, "coverage": 0.1}));
    let line = json!([[-50, 0, 0], [50, 0, 0]]);
    test.stroke(json!({"parent": id("wood"), "points": line, "radius": 20, "hardness": 1}));
    let held = (test.instances("wood").len() * size_of::<setdress_world::Instance>()) as u64;
    assert!((held..held * 5 / 4).contains(&(World::cost(&test.level) - ground)));
    test.update("wood", json!({"visible": false}));
    assert_eq!(World::cost(&test.level), ground);
}
