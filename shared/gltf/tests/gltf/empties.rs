//! What is empty is skipped, and the rest stays right.

use serde_json::json;

use crate::fake_server::{FakeServer, load};
use crate::sample::{at, file};

#[test]
fn an_empty_primitive_is_skipped_and_the_other_keeps_its_material() {
    let mut wall = file("empty-primitive");
    wall["meshes"][0]["primitives"][1]["extras"] = json!("drawn");
    let warnings = load(&wall).warnings.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(warnings, ["meshes[0].primitives[0]: a primitive with no vertices is skipped"]);
    let mut server = FakeServer::of(&wall);
    let json = server.export_json();
    let [primitive] = &json["meshes"][0]["primitives"].as_array().unwrap()[..] else { panic!("{json}") };
    let color = &at(&json, "/materials", &primitive["material"])["pbrMetallicRoughness"]["baseColorFactor"];
    assert_eq!((color, &primitive["extras"]), (&json!([1.0, 0.0, 0.0, 1.0]), &json!("drawn")));
    server.assert_valid();
    server.assert_stable();
}

#[test]
fn empty_meshes_skins_and_animations_are_skipped_and_their_nodes_stay() {
    let mut json = file("animation-pointer");
    json["accessors"]
        .as_array_mut()
        .unwrap()
        .push(json!({"componentType": 5126, "type": "SCALAR", "count": 0}));
    let empties = json!([{"attributes": {}}, {"attributes": {"POSITION": 0}, "indices": 7}]);
    json["meshes"] = json!([{"primitives": empties}, {"primitives": []}, json["meshes"][0]]);
    json["skins"] = json!([{"joints": []}]);
    json["nodes"] =
        json!([{"name": "Lift", "mesh": 2}, {"name": "Ghost", "mesh": 0, "skin": 0}, {"mesh": 1}]);
    json["scenes"][0]["nodes"] = json!([0, 1, 2]);
    let channel =
        |sampler: usize, path: &str| json!({"sampler": sampler, "target": {"node": 0, "path": path}});
    let samplers = json!([{"input": 7, "output": 7}, {"input": 5, "output": 6}]);
    json["animations"] = json!([
        {"channels": [], "samplers": []},
        {"name": "Bare"},
        {"name": "Grow", "samplers": samplers, "channels": [channel(0, "rotation"), channel(1, "scale")]},
    ]);
    let mut server = FakeServer::of(&json);
    let json = server.export_json();
    assert_eq!(["nodes", "meshes", "animations"].map(|list| json[list].as_array().unwrap().len()), [3, 1, 1]);
    assert_eq!([0, 1, 2].map(|node| json["nodes"][node]["mesh"].as_u64()), [Some(0), None, None]);
    assert_eq!(json["animations"][0]["channels"], json!([channel(0, "scale")]));
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_valid();
    server.assert_stable();
}
