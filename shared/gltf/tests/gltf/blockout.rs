//! Shapes, grids, colliders and markers, out and in again.

use serde_json::{Value as Json, json};
use setdress_gltf::import;
use setdress_import::no_files;
use setdress_model::{Command, Id, Kind, Level, Object, Value, field};
use setdress_world::{COLLIDER_FIELDS, SHAPE_FIELDS};

use crate::blender::through_blender;
use crate::editor::index;
use crate::entries::collider;
use crate::fake_server::FakeServer;
use crate::sample::{at, edit_glb, file};

const PHYSICS: &str = "KHR_physics_rigid_bodies";

fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

fn add(kind: Kind, name: &str, fields: Json) -> Command {
    let set = serde_json::from_str(&fields.to_string()).unwrap();
    Command { set, ..Command::add(kind).id(id(name)) }.set(field::NAME, name)
}

/// Every shape and every sort of collider, some of them in a prefab.
fn arena() -> FakeServer {
    let mut server = FakeServer::of(&file("physics-ground"));
    let ground = server.level.own_fields(server.node("Ground")).id(&field::MESH);
    let node = |name, fields| add(Kind::Node, name, fields);
    server.edit([
        add(Kind::Material, "Orange", json!({"base_color": [1, 0.5, 0, 1], "metallic": 0, "grid": 0.5})),
        node("Wall", json!({"shape": "box", "size": [4, 3, 0.125], "collider": "convex", "steps": 3})),
        node("Twin", json!({"shape": "box", "size": [4, 3, 0.125], "materials.0": id("Orange")})),
        node("Floor", json!({"shape": "plane", "size": [20, 0, 20], "collider": "mesh", "parameters.roughness": 0.5})),
        node("Column", json!({"shape": "cylinder", "sides": 6, "parent": id("Floor"), "materials.0": id("Orange"),
            "parameters.metallic": 1, "collider": "capsule", "collider_height": 0.5, "collider_offset": [0, 0.5, 0]})),
        node("Goal", json!({"collider": "box", "collider_size": [2, 3, 4], "trigger": true, "collider_radius": 9})),
        node("Fence", json!({"collider": "mesh", "collider_mesh": ground})),
        node("Start", json!({"marker": "spawn", "translation": [0, 0, 5], "collider": "sphere", "collider_radius": 2})),
        add(Kind::Prefab, "Porch", json!({})),
        node("Steps", json!({"parent": id("Porch"), "shape": "stairs", "size": [2, 1, 2], "steps": 5})),
        node("Slope", json!({"parent": id("Porch"), "shape": "ramp", "size": [1, 1, 2], "translation": [1.5, 0, 0]})),
        node("Entry", json!({"prefab": id("Porch"), "collider": "convex"})),
    ]);
    server
}

fn built_ins(level: &Level, name: &str) -> Json {
    let (_, node) = level.of_kind(Kind::Node).into_iter().find(|(_, node)| node.name() == name).unwrap();
    let fields = [&SHAPE_FIELDS[..], &COLLIDER_FIELDS, &[field::MARKER, field::MESH]].concat();
    serde_json::from_str(&serde_json::to_string(&node.only(&fields)).unwrap()).unwrap()
}

fn physics<'a>(json: &'a Json, node: &str) -> &'a Json {
    &json["nodes"][index(json, node)]["extensions"][PHYSICS]
}

#[test]
fn any_reader_gets_meshes_a_grid_texture_and_the_physics_extensions() {
    let mut server = arena();
    let json = server.export_json();
    let shape = |holder: &Json| {
        at(&json, "/extensions/KHR_implicit_shapes/shapes", &holder["geometry"]["shape"]).clone()
    };
    let primitive = |name| &at(&json, "/meshes", &json["nodes"][index(&json, name)]["mesh"])["primitives"][0];

    assert_eq!(primitive("Wall")["attributes"], primitive("Twin")["attributes"]);
    assert_eq!(at(&json, "/accessors", &primitive("Wall")["attributes"]["POSITION"])["max"][1], 3.0);
    let texture =
        &at(&json, "/materials", &primitive("Twin")["material"])["pbrMetallicRoughness"]["baseColorTexture"];
    assert_eq!(texture["extensions"]["KHR_texture_transform"]["scale"][0], 2.0);
    assert_eq!(shape(&physics(&json, "Goal")["trigger"])["box"]["size"][2], 4.0);
    assert_eq!(shape(&physics(&json, "Collider (offset)")["collider"])["capsule"]["radiusTop"], 0.5);
    let wall = index(&json, "Wall");
    let own = json!({"node": wall, "mesh": json["nodes"][wall]["mesh"], "convexHull": true});
    assert_eq!(physics(&json, "Wall")["collider"]["geometry"], own);
    let joined = at(&json, "/meshes", &physics(&json, "Entry")["collider"]["geometry"]["mesh"]);
    assert_eq!(at(&json, "/accessors", &joined["primitives"][0]["attributes"]["POSITION"])["max"][0], 2.0);
    assert_eq!(json["nodes"][index(&json, "Start")]["extras"]["setdress_marker"], "spawn");
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_valid();
    server.assert_stable();
}

#[test]
fn a_new_level_made_from_an_export_has_them_as_fields_and_nothing_more() {
    let mut server = arena();
    let imported = import(&server.export(), &no_files).unwrap();
    let level = &imported.level;

    assert_eq!(imported.warnings, []);
    assert_eq!(
        built_ins(level, "Wall"),
        json!({"shape": "box", "size": [4, 3, 0.125], "collider": "convex"})
    );
    assert_eq!(built_ins(level, "Steps"), json!({"shape": "stairs", "size": [2, 1, 2]}));
    for name in ["Floor", "Fence", "Start", "Entry"] {
        assert_eq!(built_ins(level, name), built_ins(&server.level, name));
    }
    assert_eq!(built_ins(level, "Column")["collider_offset"], json!([0, 0.5, 0]));
    assert_eq!(built_ins(level, "Column")["sides"], 6);
    assert_eq!(level.own(id("Orange"), &field::GRID), Some(0.5_f32.into()));
    let counts = [Kind::Node, Kind::Mesh, Kind::Texture, Kind::Scene].map(|kind| level.of_kind(kind).len());
    assert_eq!(counts, [11, 1, 0, 0]);
}

#[test]
fn edits_in_the_file_come_back_as_edits_of_those_fields() {
    let mut server = arena();
    let edited = edit_glb(&server.export(), |json| {
        let [wall, twin, goal, start, column, offset] =
            ["Wall", "Twin", "Goal", "Start", "Column", "Collider (offset)"].map(|name| index(json, name));
        let mesh_of = |json: &Json, node: usize| json["nodes"][node]["mesh"].as_u64().unwrap() as usize;
        let [twin, column] = [twin, column].map(|node| mesh_of(json, node));
        let painted = json["meshes"][column]["primitives"][0]["material"].as_u64().unwrap() as usize;
        json["materials"][painted]["pbrMetallicRoughness"]["metallicFactor"] = json!(0.25);
        for key in ["attributes", "indices"] {
            json["meshes"][twin]["primitives"][0][key] = json["meshes"][column]["primitives"][0][key].clone();
        }
        json["nodes"][wall]["extras"]["setdress_marker"] = json!("point");
        json["nodes"][goal]["extensions"] = json!({});
        json["nodes"][start]["extras"].as_object_mut().unwrap().remove("setdress_marker");
        json["nodes"][offset]["translation"] = json!([0, 2, 0]);
    });

    let outcome = server.import(&edited, "edited");

    assert_eq!(outcome.held, [""; 0]);
    assert_eq!(built_ins(&server.level, "Wall")["marker"], "point");
    assert_eq!(built_ins(&server.level, "Start").get("marker"), None);
    assert_eq!(built_ins(&server.level, "Goal").get("collider"), None);
    assert_eq!(built_ins(&server.level, "Column")["collider_offset"], json!([0, 2, 0]));
    let (material, parameters) = server.level.slot_material(&server.level.own_fields(id("Column")), 0);
    assert_eq!((material, parameters.float(&field::METALLIC)), (Some(id("Orange")), 0.25));
    let twin = server.level.own_fields(id("Twin"));
    assert!(!twin.has(&field::SHAPE) && twin.has(&field::MESH), "a reshaped mesh is a mesh");
    server.assert_valid();
    server.assert_stable();
}

#[test]
fn another_tool_s_colliders_become_fields_and_the_rest_stays_carried() {
    let mut json = file("physics-ball");
    let node = |name: &str, physics: Json| json!({"name": name, "extensions": {PHYSICS: physics}});
    json["nodes"][0]["extensions"][PHYSICS]["motion"] = json!({"mass": 2});
    json["nodes"].as_array_mut().unwrap().extend([
        node("Barrel", json!({"collider": {"geometry": {"shape": 1}, "physicsMaterial": 0}})),
        node("Guard", json!({"trigger": {"geometry": {"shape": 2}}})),
        node("Rock", json!({"collider": {"geometry": {"mesh": 0, "convexHull": true}}})),
        node("Hill", json!({"collider": {"geometry": {"node": 5}}})),
        json!({"name": "Proxy", "mesh": 0}),
    ]);
    json["scenes"][0]["nodes"] = json!([0, 1, 2, 3, 4]);
    let shapes = json["extensions"]["KHR_implicit_shapes"]["shapes"].as_array_mut().unwrap();
    shapes.extend([
        json!({"type": "cylinder", "cylinder": {}}),
        json!({"type": "capsule", "capsule": {"height": 1}}),
    ]);
    let mut server = FakeServer::of(&json);
    let (ball, mesh) = (server.node("Ball"), built_ins(&server.level, "Ball")["mesh"].clone());

    assert_eq!(built_ins(&server.level, "Barrel"), json!({}));
    let guard =
        json!({"collider": "capsule", "collider_radius": 0.25, "collider_height": 1.5, "trigger": true});
    assert_eq!(built_ins(&server.level, "Guard"), guard);
    assert_eq!(built_ins(&server.level, "Rock"), json!({"collider": "convex", "collider_mesh": mesh}));
    assert_eq!(built_ins(&server.level, "Hill"), json!({"collider": "mesh", "collider_mesh": mesh}));

    server.edit([Command::update(ball).set(field::COLLIDER, "box").set(field::COLLIDER_OFFSET, [0, 1, 0])]);
    let json = server.export_json();
    assert_eq!(*physics(&json, "Ball"), json!({"motion": {"mass": 2}}));
    assert_eq!(collider(&json, "Collider (offset)"), json!(["box", 0.1]));
    assert_eq!(collider(&json, "Barrel"), json!(["cylinder", 0.1]));
    server.assert_valid();
    server.assert_stable();

    server.set(ball, field::TRIGGER, true);
    assert_eq!(physics(&server.export_json(), "Collider (offset)")["trigger"].as_object().unwrap().len(), 1);
    server.assert_stable();
    server.set(ball, field::COLLIDER, Value::Null);
    assert_eq!(*physics(&server.export_json(), "Ball"), json!({"motion": {"mass": 2}}));
    server.assert_stable();
}

#[test]
fn a_scattered_shape_is_baked_and_does_not_come_back() {
    let mut server = arena();
    server.edit([
        add(Kind::Terrain, "Field", json!({"columns": 9, "rows": 9})),
        add(Kind::Node, "Land", json!({"terrain": id("Field")})),
        add(
            Kind::Scatter,
            "Porches",
            json!({"parent": id("Field"), "sources": [id("Porch")], "coverage": 1}),
        ),
    ]);
    let json = server.export_json();
    let is_scattered = |node: &&Json| node["extensions"].get("EXT_mesh_gpu_instancing").is_some();
    let scattered = json["nodes"].as_array().unwrap().iter().find(is_scattered).unwrap();
    assert!(at(&json, "/meshes", &scattered["mesh"])["name"].as_str().unwrap().ends_with("x2 m (baked)"));
    server.assert_valid();
    server.assert_stable();
}

#[test]
#[ignore = "needs Blender: set SETDRESS_BPY to a Python that has bpy"]
fn a_trip_through_blender_brings_only_the_artists_edit() {
    for file in through_blender(&[arena().export()], &[["raise", "Wall"]]).as_flattened() {
        let mut server = arena();
        server.export();
        let outcome = server.import(file, "from blender");
        assert_eq!((outcome.changes, outcome.held), (vec!["Wall.translation".to_owned()], vec![]));
        let fresh = import(file, &no_files).unwrap().level;
        let is_shape = |(_, node): &(Id, &Object)| node.has(&field::SHAPE);
        assert_eq!(fresh.all().filter(is_shape).count(), 6);
    }
}
