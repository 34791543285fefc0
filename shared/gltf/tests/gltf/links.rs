//! Carried links to nodes that become prefabs, and guesses about unknown extensions.

use serde_json::{Value as Json, json};
use setdress_model::{Command, Kind, field};

use crate::editor::index;
use crate::fake_server::{FakeServer, load};
use crate::sample::{at, edit_glb, file, index_in, parent_of, position};

/// The node that each channel drives.
fn driven(json: &Json) -> Vec<usize> {
    let node = |channel: &Json| match channel["target"]["node"].as_u64() {
        Some(node) => node as usize,
        None => index_in(&channel["target"]["extensions"]["KHR_animation_pointer"]["pointer"]),
    };
    json["animations"][0]["channels"].as_array().unwrap().iter().map(node).collect()
}

#[test]
fn an_animation_pointer_drives_every_instance() {
    let mut server = FakeServer::of(&file("animation-pointer"));
    let prefab = server.make_prefab("Lift");
    server.add_instance(prefab, "Second");
    let json = server.export_json();
    let parents =
        driven(&json).into_iter().map(|node| json["nodes"][parent_of(&json, node).unwrap()]["name"].clone());
    assert_eq!(parents.collect::<Vec<_>>(), ["Lift", "Second"]);
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_valid();
    server.assert_stable();

    let edited = edit_glb(&server.export(), |json| {
        drop(json["animations"][0]["channels"].as_array_mut().unwrap().remove(0))
    });
    assert_eq!(server.import(&edited, "edited").held, [""; 0]);
    assert_eq!(driven(&server.export_json()), driven(&json)[1..]);
}

#[test]
fn a_materials_animation_drives_each_copy_that_does_not_override_the_property() {
    let mut glow = file("animation-pointer");
    glow["animations"][0]["channels"][0]["target"]["extensions"]["KHR_animation_pointer"]["pointer"] =
        json!("/materials/0/emissiveFactor");
    glow["nodes"] = json!(["Plain", "Rough", "Red"].map(|name| json!({"name": name, "mesh": 0})));
    glow["scenes"][0]["nodes"] = json!([0, 1, 2]);
    let mut server = FakeServer::of(&glow);
    server.edit([
        Command::update(server.node("Rough")).set("parameters.roughness", 0.25_f32),
        Command::update(server.node("Red")).set("parameters.emissive", [1, 0, 0]),
    ]);
    let assert_driven = |json: &Json| {
        let material = |name| {
            let mesh = at(json, "/meshes", &json["nodes"][index(json, name)]["mesh"]);
            mesh["primitives"][0]["material"].as_u64().unwrap() as usize
        };
        assert_eq!(driven(json), ["Plain", "Rough"].map(material));
    };
    assert_driven(&server.export_json());
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_valid();
    server.assert_stable();

    let edited =
        edit_glb(&server.export(), |json| json["animations"][0]["channels"][0]["extras"] = json!({"a": 1}));
    assert_eq!(server.import(&edited, "edited").held, [""; 0]);
    let json = server.export_json();
    assert_driven(&json);
    assert_eq!(json["animations"][0]["channels"][1]["extras"], json!({"a": 1}));
}

#[test]
fn an_animated_node_moves_where_it_did_before_it_became_a_prefab() {
    for target in [None, Some(json!({"node": 0, "path": "translation"}))] {
        let mut lift = file("animation-pointer");
        lift["nodes"][0]["translation"] = json!([5, 0, 0]);
        if let Some(target) = target {
            lift["animations"][0]["channels"][0]["target"] = target;
        }
        let mut server = FakeServer::of(&lift);
        server.make_prefab("Lift");
        let json = server.export_json();
        let node = driven(&json)[0];
        assert_eq!([Some(node), parent_of(&json, node)].map(|node| position(&json, node).x), [5.0, 0.0]);
        server.assert_stable();
    }
}

#[test]
fn a_joint_follows_its_node_into_the_nearest_instance() {
    let joint = json!({"KHR_physics_rigid_bodies": {"joint": {"connectedNode": 2}}});
    let mut server = FakeServer::of(&json!({"asset": {"version": "2.0"}, "nodes": [
        {"name": "Gate", "children": [1, 2]}, {"name": "Hinge", "extensions": joint}, {"name": "Post"},
    ]}));
    server.make_prefab("Post");
    let gate = server.make_prefab("Gate");
    server.add_instance(gate, "Second");
    let json = server.export_json();
    let nodes = json["nodes"].as_array().unwrap().iter().enumerate();
    let hinges: Vec<_> = nodes.filter(|(_, node)| node["name"] == "Hinge").collect();
    assert_eq!(hinges.len(), 2);
    for (hinge, node) in hinges {
        let post = node["extensions"]["KHR_physics_rigid_bodies"]["joint"]["connectedNode"].as_u64().unwrap();
        let instance = parent_of(&json, post as usize).unwrap();
        assert_eq!(
            (&json["nodes"][instance]["name"], parent_of(&json, instance)),
            (&json!("Post"), parent_of(&json, hinge))
        );
    }
    assert_eq!(server.export_warnings(), [""; 0]);
    server.assert_stable();
}

#[test]
fn what_is_guessed_about_an_unknown_extension_is_said() {
    let mut json = file("physics-ground");
    json["nodes"] = json!([{"name": "Rock"}, {"name": "Lever", "extensions": {"ACME_lever": {"node": 2, "target": 2}}}, {"name": "Door"}]);
    json["scenes"][0]["nodes"] = json!([0, 1, 2]);
    assert_eq!(
        load(&json).warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "nodes[1]: the extension ACME_lever is not known; its \"node\" is guessed to be an index, and follows what it names",
            "nodes[1]: the extension ACME_lever is not known; whole numbers in it are left as they are, even if they are indices",
        ]
    );
    let mut server = FakeServer::of(&json);
    server.set(server.node("Door"), field::TRANSLATION, [1, 0, 0]);
    assert_eq!(server.export_warnings(), [""; 0]);
    server.delete(Kind::Node, "Rock");
    assert!(server.export_warnings()[0].starts_with("Lever: objects are numbered anew"));
    let json = server.export_json();
    assert_eq!(
        json["nodes"][index(&json, "Lever")]["extensions"]["ACME_lever"],
        json!({"node": 1, "target": 2})
    );
}

#[test]
fn a_level_of_detail_follows_its_node_and_stays_in_its_place() {
    let lod = json!({"MSFT_lod": {"ids": [1]}});
    let mut server = FakeServer::of(
        &json!({"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [
            {"name": "Tree", "translation": [5, 0, 0], "extensions": lod}, {"name": "Far", "translation": [5, 0, 0]},
        ]}),
    );
    server.make_prefab("Tree");
    server.make_prefab("Far");
    let json = server.export_json();
    let tree =
        json["nodes"].as_array().unwrap().iter().find(|node| node.get("extensions").is_some()).unwrap();
    let far = at(&json, "/nodes", &tree["extensions"]["MSFT_lod"]["ids"][0]);
    assert_eq!(
        (&far["name"], [tree, far].map(|node| node["translation"][0].as_f64())),
        (&json!("Far"), [Some(5.0); 2])
    );
}

#[test]
fn an_extension_that_an_export_left_out_is_not_deleted_by_its_return() {
    let mut json = file("physics-ball");
    let mut post = json["nodes"][0].clone();
    post["name"] = json!("Post");
    post["extensions"]["KHR_physics_rigid_bodies"]["collider"] = json!({"physicsMaterial": 0});
    json["nodes"][0]["extensions"]["KHR_physics_rigid_bodies"]["joint"] = json!({"connectedNode": 2});
    json["nodes"] = json!([json["nodes"][0], post, {"name": "Hook"}]);
    json["scenes"][0]["nodes"] = json!([0, 1, 2]);
    let mut server = FakeServer::of(&json);
    server.delete(Kind::Node, "Hook");
    assert!(
        server.export_warnings()[0].starts_with("Ball: its motion, joint and physics material are left out")
    );
    server.assert_stable();
}
