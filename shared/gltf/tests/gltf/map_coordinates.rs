//! Translations with more digits than 32 bits hold.

use glam::DVec3;
use serde_json::{Value as Json, json};
use setdress_geometry::Curves;
use setdress_gltf::import;
use setdress_import::{Placement, no_files};
use setdress_model::{Kind, field};

use crate::editor::index;
use crate::fake_server::{FakeServer, load};
use crate::sample::{Sample, file, parent_of, position};

const WALL: DVec3 = DVec3::new(512345.678, 40.0, -5447439.21);
const SIGN: DVec3 = DVec3::new(512345.678, 40.0, -5447439.31);

#[track_caller]
fn assert_at(json: &Json, node: &str, expected: DVec3) {
    let found = position(json, Some(index(json, node)));
    assert!(found.distance(expected) < 2e-4, "{node} is at {found}");
}

#[test]
fn nodes_at_map_coordinates_come_back_where_they_were() {
    let mut as_matrix = file("map-coordinates");
    as_matrix["nodes"][1] =
        json!({"name": "Sign", "matrix": glam::DMat4::from_translation(SIGN).to_cols_array()});
    for original in [file("map-coordinates"), as_matrix] {
        assert!(load(&original).warnings[0].to_string().contains("below an origin node"));
        let mut server = FakeServer::of(&original);
        let json = server.export_json();
        assert_at(&json, "Wall", WALL);
        assert_at(&json, "Sign", SIGN);
        assert_eq!(json["nodes"].as_array().unwrap().len(), 3);
        server.assert_stable();
        assert_eq!(server.merge(load(&original), "level", Placement::AsBefore, false).plan.writes, []);

        let again = import(&server.export(), &no_files).unwrap();
        assert_eq!(again.warnings, []);
        assert_eq!(FakeServer::new(again, "again").export_json()["nodes"], json["nodes"]);
    }
}

#[test]
fn a_small_move_of_a_far_prop_is_an_edit() {
    let (mut server, mut prop) = (FakeServer::of(&file("physics-ground")), file("map-coordinates"));
    server.place_under(&prop, "map", "Ground");
    prop["nodes"][1]["translation"][2] = json!(-5447439.5);
    assert_eq!(server.place_under(&prop, "map", "Ground").changes, ["Sign.translation"]);
    assert_at(&server.export_json(), "Sign", SIGN.with_z(-5447439.5));
}

#[test]
fn a_node_that_was_moved_far_out_in_the_level_needs_no_origin() {
    let mut server = FakeServer::of(&file("physics-ground"));
    server.set(server.node("Ground"), field::TRANSLATION, [512345.6875, 0.0, 0.0]);
    assert_at(&server.export_json(), "Ground", DVec3::X * 512345.6875);
    server.assert_stable();
}

#[test]
fn animated_translations_move_below_the_origin_too() {
    let mut sample = Sample::new();
    let (input, tangent, value) = (sample.floats(1, &[0.0]), [1.0, 2.0, 3.0], [512345.5, 40.0, -5447439.0]);
    let output = sample.floats(3, [tangent, value, tangent].as_flattened());
    sample.json["nodes"] = json!([{"name": "Wall", "translation": WALL.to_array()}, {"name": "Sign", "translation": SIGN.to_array()}, {}]);
    let pointer = json!({"path": "pointer", "extensions": {"KHR_animation_pointer": {"pointer": "/nodes/1/translation"}}});
    let targets =
        [json!({"node": 0, "path": "translation"}), pointer, json!({"node": 2, "path": "translation"})];
    sample.json["animations"] = json!([{
        "samplers": [{"input": input, "output": output, "interpolation": "CUBICSPLINE"}],
        "channels": targets.map(|target| json!({"sampler": 0, "target": target})),
    }]);
    let mut server = FakeServer::new(import(&sample.bytes(), &no_files).unwrap(), "map");
    let json = server.export_json();
    let hash = server.level.of_kind(Kind::Animation)[0].1.value(&field::CURVES).as_blob().unwrap();
    let curves = Curves::decode(&server.blobs[&hash]).unwrap().0;
    for node in 0..3 {
        let curve = json["animations"][0]["channels"][node]["sampler"].as_u64().unwrap() as usize;
        let keys = curves[curve].values.elements([0.0; 3]);
        let world = position(&json, parent_of(&json, node)) + glam::Vec3::from(keys[1]).as_dvec3();
        assert_eq!([keys[0], world.as_vec3().to_array(), keys[2]], [tangent, value, tangent]);
    }
    server.assert_stable();
}
