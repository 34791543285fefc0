//! The entries of extensions' top-level lists go wherever their users go.

use serde_json::{Value as Json, json};
use setdress_import::{Placement, copy_assets};
use setdress_model::{Command, Context, Id, Kind, Op, field, rule};

use crate::editor::index;
use crate::fake_server::{FakeServer, load};
use crate::libraries::link;
use crate::sample::{at, edit_glb, file, index_in};

const PHYSICS: &str = "KHR_physics_rigid_bodies";

/// The type of a node's shape, and its friction.
pub fn collider(json: &Json, node: &str) -> Json {
    let collider = &json["nodes"][index(json, node)]["extensions"][PHYSICS]["collider"];
    let shape = at(json, "/extensions/KHR_implicit_shapes/shapes", &collider["geometry"]["shape"]);
    let material =
        at(json, "/extensions/KHR_physics_rigid_bodies/physicsMaterials", &collider["physicsMaterial"]);
    json!([shape["type"], material["staticFriction"]])
}

/// Each variant of a node's mesh with its material.
fn variants(json: &Json, node: &str) -> Json {
    let mesh = at(json, "/meshes", &json["nodes"][index(json, node)]["mesh"]);
    let mappings =
        mesh["primitives"][0]["extensions"]["KHR_materials_variants"]["mappings"].as_array().unwrap();
    let names = |mapping: &Json| {
        let variant = at(json, "/extensions/KHR_materials_variants/variants", &mapping["variants"][0]);
        json!([variant["name"], at(json, "/materials", &mapping["material"])["name"]])
    };
    mappings.iter().map(names).collect()
}

fn copy_prefab(source: &FakeServer, prefab: Id, target: &mut FakeServer) {
    let (writes, ids) = copy_assets(&target.level, &source.level, &[prefab]);
    target.blobs.extend(source.blobs.clone());
    assert_eq!(rule(&mut target.level, writes, &Context::open()).held, []);
    target.add_instance(ids[0], "Copied");
}

#[test]
fn a_prop_and_its_duplicate_keep_their_own_collider() {
    let mut server = FakeServer::of(&file("physics-ground"));
    let outcome = server.place_under(&file("physics-ball"), "ball", "Ground");
    assert_eq!(outcome.plan.warnings, []);
    // Nothing is written to the level itself, where another branch's prop would be in the way.
    assert!(outcome.changes.iter().all(|change| change.starts_with('+')), "{:?}", outcome.changes);
    server.edit([Command::new(Op::Duplicate, [server.node("Ball")]).set(field::NAME, "Twin")]);
    let json = server.export_json();
    assert_eq!(collider(&json, "Ground"), json!(["box", 0.9]));
    assert_eq!([collider(&json, "Ball"), collider(&json, "Twin")], [(); 2].map(|()| json!(["sphere", 0.1])));
    assert_eq!(json["extensions"]["KHR_implicit_shapes"]["shapes"].as_array().unwrap().len(), 2);
    server.assert_valid();
    server.assert_stable();
}

#[test]
fn an_edit_to_a_shape_changes_only_its_users() {
    let mut server = FakeServer::of(&file("physics-ground"));
    server.place_under(&file("physics-ball"), "ball", "Ground");
    let edited = edit_glb(&server.export(), |json| {
        let shapes = json["extensions"]["KHR_implicit_shapes"]["shapes"].as_array_mut().unwrap();
        *shapes.iter_mut().find(|shape| shape["type"] == "sphere").unwrap() = json!({"type": "capsule"})
    });
    let changes = server.import(&edited, "edited").changes;
    assert_eq!(changes, ["Ball.collider", "Ball.collider_height", "Ball.collider_radius"]);
    assert_eq!(collider(&server.export_json(), "Ball"), json!(["capsule", 0.1]));
}

#[test]
fn a_copied_or_linked_prefab_brings_its_shapes_and_its_undrawn_collider() {
    assert_brings_collider(copy_prefab);
    assert_brings_collider(|source, prefab, target| link(target, source, prefab, "Linked"));
}

fn assert_brings_collider(bring: fn(&FakeServer, Id, &mut FakeServer)) {
    let mut ball = file("physics-ball");
    ball["nodes"][0]["extensions"][PHYSICS]["trigger"] = json!({"geometry": {"node": 1}});
    ball["nodes"].as_array_mut().unwrap().push(json!({"name": "Hull", "mesh": 0}));
    let (mut source, mut target) = (FakeServer::of(&ball), FakeServer::of(&file("physics-ground")));
    let prefab = source.make_prefab("Ball");
    bring(&source, prefab, &mut target);
    let json = target.export_json();
    assert_eq!(collider(&json, "Ball"), json!(["sphere", 0.1]));
    let trigger = &json["nodes"][index(&json, "Ball")]["extensions"][PHYSICS]["trigger"];
    assert_eq!(at(&json, "/nodes", &trigger["geometry"]["node"])["name"], "Hull");
    assert_eq!(json["scenes"][0]["nodes"].as_array().unwrap().len(), 2);
    target.assert_stable();
}

#[test]
fn variants_of_one_name_become_one() {
    let mut server = FakeServer::of(&file("physics-ground"));
    server.place_under(&file("material-variants"), "sofa", "Ground");
    let mut chair = file("material-variants");
    chair["nodes"][0]["name"] = json!("Chair");
    chair["extensions"]["KHR_materials_variants"]["variants"] = json!([{"name": "Night"}, {"name": "Dusk"}]);
    let prefab = server.merge(load(&chair), "chair", Placement::Prefab("Seat".into()), false).plan.prefab;
    server.add_instance(prefab.unwrap(), "Seat");
    let json = server.export_json();
    assert_eq!(variants(&json, "Sofa"), json!([["Day", "Grey"], ["Night", "Blue"]]));
    assert_eq!(variants(&json, "Chair"), json!([["Night", "Grey"], ["Dusk", "Blue"]]));
    assert_eq!(json["extensions"]["KHR_materials_variants"]["variants"].as_array().unwrap().len(), 3);
    server.assert_valid();
    server.assert_stable();
}

/// Two equal emitters, of which the second is animated, and entries that nothing uses.
fn radio() -> Json {
    let mut json = file("animation-pointer");
    let emitter = json!({"type": "positional", "sources": [1]});
    json["extensions"] = json!({
        "KHR_audio_emitter": {
            "audio": [{"bufferView": 4, "mimeType": "audio/mpeg"}],
            "sources": [{"name": "Silence"}, {"name": "Music", "audio": 0}],
            "emitters": [emitter, emitter],
        },
        "KHR_xmp_json_ld": {"packets": [{"dc:title": "Unused"}, {"dc:title": "Radio", "node": 0}]},
    });
    json["nodes"] = json!([
        {"name": "Left", "extensions": {"KHR_audio_emitter": {"emitter": 0}, "KHR_xmp_json_ld": {"packet": 1}}},
        {"name": "Right", "extensions": {"KHR_audio_emitter": {"emitter": 1}}},
    ]);
    json["scenes"][0]["nodes"] = json!([0, 1]);
    json["animations"][0]["channels"][0]["target"]["extensions"]["KHR_animation_pointer"]["pointer"] =
        json!("/extensions/KHR_audio_emitter/emitters/1/gain");
    json
}

#[test]
fn lists_come_back_in_their_order_with_unused_and_repeated_entries() {
    let mut server = FakeServer::of(&radio());
    let mut json = server.export_json();
    json["extensions"]["KHR_audio_emitter"]["audio"][0]["bufferView"] = json!(4);
    assert_eq!(json["extensions"], radio()["extensions"]);
    server.assert_stable();
    server.delete(Kind::Node, "Left");
    server.assert_stable();
}

#[test]
fn entries_inside_entries_and_pointers_to_them_travel_with_a_prop() {
    let mut hall = file("physics-ground");
    hall["extensions"]["KHR_audio_emitter"] =
        json!({"sources": [{"name": "Wind"}], "emitters": [{"sources": [0]}]});
    hall["scenes"][0]["extensions"] = json!({"KHR_audio_emitter": {"emitters": [0]}});
    let mut server = FakeServer::of(&hall);
    server.place_under(&radio(), "radio", "Ground");
    let json = server.export_json();
    let audio = &json["extensions"]["KHR_audio_emitter"];
    let emitter = &json["nodes"][index(&json, "Right")]["extensions"]["KHR_audio_emitter"]["emitter"];
    let source = at(audio, "/sources", &at(audio, "/emitters", emitter)["sources"][0]);
    assert_eq!(source["name"], "Music");
    assert_eq!(
        at(&json, "/bufferViews", &at(audio, "/audio", &source["audio"])["bufferView"])["byteLength"],
        12
    );
    let target = &json["animations"][0]["channels"][0]["target"];
    assert_eq!(
        (index_in(&target["extensions"]["KHR_animation_pointer"]["pointer"]), emitter),
        (2, &json!(2))
    );
    server.assert_stable();
}
