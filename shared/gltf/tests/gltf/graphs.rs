//! The behaviour graphs of `KHR_interactivity`.

use serde_json::{Value as Json, json};
use setdress_model::{Command, Kind, field};

use crate::editor::index;
use crate::fake_server::{FakeServer, load};
use crate::sample::{at, file, index_in, parent_of, position};

pub fn graph(json: &Json) -> &Json {
    &json["extensions"]["KHR_interactivity"]["graphs"][0]
}

pub fn pointer(json: &Json, node: usize) -> &Json {
    &graph(json)["nodes"][node]["configuration"]["pointer"]["value"][0]
}

/// Names Door, and the second of two animations, in every way that a graph can.
pub fn every_way() -> Json {
    let (mut json, lift) = (file("interactivity"), file("animation-pointer"));
    for list in ["buffers", "bufferViews", "accessors"] {
        json[list] = lift[list].clone();
    }
    let animation = |name: &str, node: usize| {
        let channel = json!({"sampler": 0, "target": {"node": node, "path": "translation"}});
        json!({"name": name, "samplers": lift["animations"][0]["samplers"], "channels": [channel]})
    };
    json["animations"] = json!([animation("Roll", 0), animation("Open", 2)]);
    let get = |template: &str, input: Json| json!({"declaration": 1, "configuration": {"pointer": {"value": [template]}}, "values": {"n": input}});
    json["extensions"]["KHR_interactivity"]["graphs"][0] = json!({
        "types": [{"signature": "int"}, {"signature": "ref"}],
        "variables": [{"type": 0, "value": [2]}, {"type": 1, "value": ["/nodes/2"]}, {"type": 0, "value": [2]}],
        "declarations": [
            {"op": "event/onSelect", "extension": "KHR_node_selectability"}, {"op": "pointer/get"},
            {"op": "variable/get"}, {"op": "animation/start"}, {"op": "variable/set"},
        ],
        "nodes": [
            {"declaration": 0, "configuration": {"nodeIndex": {"value": [2]}}, "flows": {"out": {"node": 5}}},
            get("/nodes/[n]/scale", json!({"type": 0, "value": [2]})),
            get("/nodes/{n}/scale", json!({"type": 1, "value": ["/nodes/2"]})),
            {"declaration": 2, "configuration": {"variable": {"value": [0]}}},
            get("/nodes/[n]/scale", json!({"node": 3})),
            {"declaration": 3, "values": {"animation": {"type": 1, "value": ["/animations/1"]}}},
            {"declaration": 3, "values": {"animation": {"type": 0, "value": [1]}}},
            {"declaration": 4, "configuration": {"variables": {"value": [1]}}, "values": {"1": {"type": 1, "value": ["/nodes/2"]}}},
        ],
    });
    json
}

#[test]
fn a_graph_follows_its_scene_nodes_and_keeps_its_own_flow() {
    let original = file("interactivity");
    let mut server = FakeServer::of(&original);
    server.delete(Kind::Node, "Rock");
    let json = server.export_json();
    assert_eq!((pointer(&json, 2), index(&json, "Door")), (&json!("/nodes/1/translation"), 1));
    assert_eq!(graph(&json).to_string(), graph(&original).to_string().replace("/nodes/2/", "/nodes/1/"));
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_stable();
}

#[test]
fn settings_references_animations_and_constants_follow_their_objects() {
    assert_eq!(load(&every_way()).warnings, []);
    let mut server = FakeServer::of(&every_way());
    // Roll goes out of the file with the only node that it moves.
    server.delete(Kind::Node, "Rock");
    let json = server.export_json();
    let expected = [
        ("/variables/0", json!(1)),
        ("/variables/1", json!("/nodes/1")),
        ("/variables/2", json!(2)),
        ("/nodes/0/configuration/nodeIndex", json!(1)),
        ("/nodes/1/values/n", json!(1)),
        ("/nodes/2/values/n", json!("/nodes/1")),
        ("/nodes/5/values/animation", json!("/animations/0")),
        ("/nodes/6/values/animation", json!(0)),
    ];
    for (place, value) in expected {
        assert_eq!(graph(&json).pointer(place).unwrap()["value"][0], value, "{place}");
    }
    assert_eq!(json["animations"][0]["name"], "Open");
}

#[test]
fn an_integer_with_no_value_follows_the_first_object() {
    let mut json = every_way();
    let places = ["/variables/0", "/nodes/1/values/n", "/nodes/6/values/animation"];
    for place in places {
        let place = format!("/extensions/KHR_interactivity/graphs/0{place}");
        *json.pointer_mut(&place).unwrap() = json!({"type": 0});
    }
    assert_eq!(load(&json).warnings, []);
    let mut server = FakeServer::of(&json);
    server.assert_stable();
    server.delete(Kind::Node, "Rock");
    let json = server.export_json();
    for place in places {
        assert_eq!(graph(&json).pointer(place).unwrap()["value"], json!([i32::MAX]), "{place}");
    }
}

#[test]
fn a_graph_that_misses_the_copies_of_its_material_is_reported() {
    let mut json = file("interactivity");
    json["extensions"]["KHR_interactivity"]["graphs"][0]["nodes"][2]["configuration"]["pointer"]["value"] =
        json!(["/materials/0/emissiveFactor"]);
    let mut server = FakeServer::of(&json);
    server.edit([Command::update(server.node("Door")).set("parameters.roughness", 0.25_f32)]);
    assert!(server.export_warnings()[0].contains("does not reach the copies"));
}

#[test]
fn an_index_that_is_computed_is_reported_on_import_and_once_it_may_be_wrong() {
    let mut json = every_way();
    json["extensions"]["KHR_interactivity"]["graphs"][0]["declarations"][2]["op"] = json!("math/add");
    assert!(load(&json).warnings[0].to_string().contains("works out an index as it runs"));
    let mut server = FakeServer::of(&json);
    assert_eq!(server.export_warnings(), [""; 0]);
    server.delete(Kind::Node, "Bush");
    assert!(server.export_warnings()[0].contains("indices in the extension KHR_interactivity"));
}

#[test]
fn a_graph_points_at_nothing_where_its_node_is_deleted() {
    let mut server = FakeServer::of(&file("interactivity"));
    server.delete(Kind::Node, "Door");
    assert_eq!(pointer(&server.export_json(), 2), "/nodes/2147483647/translation");
    assert!(server.export_warnings()[0].contains("points at nothing"));
    server.assert_stable();
}

#[test]
fn a_graph_follows_a_node_into_its_instance() {
    let mut server = FakeServer::of(&file("interactivity"));
    server.make_prefab("Door");
    let json = server.export_json();
    let door = index_in(pointer(&json, 2));
    assert_eq!((&json["nodes"][door]["name"], &json["nodes"][door]["mesh"]), (&json!("Door"), &json!(0)));
    assert_eq!([Some(door), parent_of(&json, door)].map(|node| position(&json, node).x), [6.0, 0.0]);
    server.assert_stable();
}

#[test]
fn a_level_without_a_graph_takes_a_props() {
    let mut server = FakeServer::of(&file("physics-ground"));
    assert_eq!(server.place_under(&file("interactivity"), "door", "Ground").plan.warnings, []);
    let json = server.export_json();
    assert_eq!(index_in(pointer(&json, 2)), index(&json, "Door"));
    server.assert_stable();
}

#[test]
fn the_graphs_of_props_join_the_levels() {
    let mut server = FakeServer::of(&file("interactivity"));
    for parent in ["Hall", "Cellar"] {
        server.edit([Command::add(Kind::Node).set(field::NAME, parent)]);
        assert_eq!(server.place_under(&every_way(), "door", parent).plan.warnings, []);
    }
    let json = server.export_json();
    let graph = graph(&json);
    let lengths =
        ["types", "variables", "declarations", "nodes"].map(|list| graph[list].as_array().unwrap().len());
    assert_eq!(lengths, [3, 6, 8, 19]);
    let mut parents = Vec::new();
    for (first, variable) in [(3, "1"), (11, "4")] {
        let (select, set) = (&graph["nodes"][first], &graph["nodes"][first + 7]["values"][variable]);
        let door = index_in(&set["value"][0]);
        assert_eq!(select["configuration"]["nodeIndex"]["value"][0], door);
        assert_eq!(json["nodes"][door]["name"], "Door");
        parents.push(parent_of(&json, door).unwrap());
        assert_eq!(at(graph, "/types", &set["type"])["signature"], "ref");
        let next = at(graph, "/nodes", &select["flows"]["out"]["node"]);
        assert_eq!(at(graph, "/declarations", &next["declaration"])["op"], "animation/start");
    }
    parents.sort_unstable();
    assert_eq!(parents, ["Hall", "Cellar"].map(|name| index(&json, name)));
    server.assert_stable();

    let mut changed = every_way();
    changed["extensions"]["KHR_interactivity"]["graphs"][0]["variables"][2]["value"] = json!([7]);
    assert_eq!(server.place_under(&changed, "door", "Hall").plan.warnings, []);
    let json = server.export_json();
    let variables = self::graph(&json)["variables"].as_array().unwrap();
    assert_eq!((variables.len(), [2, 5].map(|it| &variables[it]["value"][0])), (6, [&json!(7); 2]));
}
