//! Levels that hold what release 0.1 made of extensions.

use serde_json::{Value as Json, json};
use setdress_import::{Imported, Placement};
use setdress_model::{Id, Kind, Value, field};

use crate::entries::collider;
use crate::fake_server::{FakeServer, load};
use crate::graphs::graph;
use crate::sample::file;

/// The file with all extensions carried as they are, but that each `node` key links to that scene node.
fn stored(original: &Json) -> Imported {
    let mut imported = load(original);
    let nodes: Vec<Id> = imported.level.children(None);
    let mut top = json!({"file": {"extensions": original["extensions"]}, "extensions_used": original["extensionsUsed"]});
    let mut links = Vec::new();
    for (node, flow) in [(0, "out"), (1, "0")] {
        let pointer = format!("/file/extensions/KHR_interactivity/graphs/0/nodes/{node}/flows/{flow}/node");
        if let Some(index) = top.pointer_mut(&pointer) {
            links.push((field::GLTF_LINKS.entry(pointer), nodes[index.as_u64().unwrap() as usize].into()));
            *index = json!("{}");
        }
    }
    let carried = |json: &Json| json.to_string().parse::<Value>().unwrap();
    let objects = imported.level.all().map(|(id, object)| {
        let bare = object.without(&[field::GLTF, field::GLTF_LINKS, field::GLTF_BLOBS]);
        let node = nodes.iter().position(|node| *node == id).map(|index| &original["nodes"][index]);
        let object = match node.and_then(|node| node.get("extensions")) {
            Some(extensions) => bare.with(field::GLTF, carried(&json!({"extensions": extensions}))),
            None => bare,
        };
        (id, object)
    });
    let own = links.into_iter().chain([(field::GLTF, carried(&top))]).collect();
    imported.level = objects.filter(|(id, _)| *id != Id::LEVEL).chain([(Id::LEVEL, own)]).collect();
    imported
}

#[test]
fn a_graph_stored_with_wrong_guesses_is_exported_rightly() {
    let original = file("interactivity");
    let imported = stored(&original);
    let bare = FakeServer::without_record(imported.level.clone(), imported.blobs.clone());
    for mut server in [FakeServer::new(imported, "level"), bare] {
        server.delete(Kind::Node, "Rock");
        server.delete(Kind::Node, "Bush");
        let expected = graph(&original).to_string().replace("/nodes/2/", "/nodes/0/");
        assert_eq!(graph(&server.export_json()).to_string(), expected);
        assert_eq!(server.export_warnings(), [""; 0]);

        let export = server.export();
        assert_eq!(server.import(&export, "export").held, [""; 0]);
        assert_eq!(graph(&server.export_json()).to_string(), expected);
        server.assert_stable();
    }
}

#[test]
fn stored_lists_serve_their_nodes_beside_old_and_new_props() {
    for ball in [stored(&file("physics-ball")), load(&file("physics-ball"))] {
        let mut server = FakeServer::new(stored(&file("physics-ground")), "level");
        server.merge(ball, "ball", Placement::Under(server.node("Ground")), false);
        for _ in 0..2 {
            let json = server.export_json();
            assert_eq!(
                [collider(&json, "Ground"), collider(&json, "Ball")],
                [json!(["box", 0.9]), json!(["sphere", 0.1])]
            );
            let export = server.export();
            assert_eq!(server.import(&export, "export").held, [""; 0]);
        }
        server.assert_stable();
    }
}
