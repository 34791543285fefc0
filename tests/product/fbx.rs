//! FBX and OBJ at each entrance, and importing them again.

use std::fs;

use serde_json::json;
use setdress_model::{BlobHash, Command, Kind, field};

use crate::{
    harness::{Server, apply, current, image},
    importing::{file, find, material_of, names, outcomes, post, shows},
};

/// A wall and a door of one mesh. `save` is in the objects' ids, as they differ in each save.
fn fbx(save: u32, door_height: u32) -> String {
    format!(
        r#"; FBX 7.4.0 project file
FBXHeaderExtension: {{
    FBXVersion: 7400
}}
Objects: {{
    Geometry: {save}1, "Geometry::Panel", "Mesh" {{
        Vertices: *9 {{ a: 0,0,0, 100,0,0, 0,100,0 }}
        PolygonVertexIndex: *3 {{ a: 0,1,-3 }}
    }}
    Model: {save}2, "Model::Wall", "Mesh" {{
    }}
    Model: {save}3, "Model::Door", "Mesh" {{
        Properties70: {{
            P: "Lcl Translation", "Lcl Translation", "", "A",0,{door_height},0
        }}
    }}
    Material: {save}4, "Material::Brick", "" {{
        ShadingModel: "lambert"
    }}
    Texture: {save}5, "Texture::file1", "" {{
        FileName: "D:\Kay\art\BRICK.PNG"
    }}
}}
Connections: {{
    C: "OO",{save}2,0
    C: "OO",{save}3,0
    C: "OO",{save}1,{save}2
    C: "OO",{save}1,{save}3
    C: "OO",{save}4,{save}2
    C: "OO",{save}4,{save}3
    C: "OP",{save}5,{save}4,"DiffuseColor"
}}
"#
    )
}

const OBJ: &str = "mtllib Sail.MTL\no Sail\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl Cloth\nf 1 2 3\n";
const MTL: &str = "newmtl Cloth\nmap_Kd textures\\brick.png\n";

fn write_kit(server: &Server) {
    server.write("kit/Textures/brick.png", image("brick"));
    for (name, text) in [("house.fbx", &*fbx(1, 100)), ("sail.obj", OBJ), ("sail.mtl", MTL)] {
        fs::write(server.path("kit").join(name), text).unwrap();
    }
}

#[tokio::test]
async fn a_new_save_merges_with_a_colleagues_edits_and_a_lost_image_removes_nothing() {
    let server = Server::start();
    write_kit(&server);
    server.run_line("import kit/house.fbx --level yard").text();
    let remote = server.owner().level("yard");
    let level = current(&remote).await;
    let ([wall, door], brick) =
        (["Wall", "Door"].map(|it| find(&level, Kind::Node, it)), material_of(&level, "Panel"));
    assert!(shows(&level, brick, "brick"));
    apply(&remote, [Command::update(wall).set(field::TRANSLATION, [5, 0, 0])]).await;
    apply(&remote, [Command::update(brick).set(field::ROUGHNESS, 0.25)]).await;

    server.write("kit/house.fbx", fbx(2, 100));
    assert!(server.run_line("import kit/house.fbx --level yard").text().starts_with("Nothing changed."));

    server.write("kit/house.fbx", fbx(3, 300));
    fs::remove_dir_all(server.path("kit/Textures")).unwrap();
    let output = server.run_line("import kit/house.fbx --level yard");
    assert!(output.text().contains("0 added, 1 updated, 0 deleted"), "{}", output.text());
    assert!(output.messages().contains("\"BRICK.PNG\" was not found"));
    let level = current(&remote).await;
    let places = [wall, door].map(|node| level.own_fields(node).vector(&field::TRANSLATION));
    assert_eq!(places, [[5.0, 0.0, 0.0], [0.0, 3.0, 0.0]]);
    assert!(shows(&level, brick, "brick") && level.own_fields(brick).float(&field::ROUGHNESS) == 0.25);
}

#[tokio::test]
async fn dropped_files_find_each_other_and_one_that_comes_later_is_added() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let models = [file("house.fbx", fbx(1, 100)), file("sail.obj", OBJ)];
    let report = post(&server, &models, json!({})).await;
    assert_eq!(outcomes(&report), ["added"; 2]);
    assert!(report["warnings"].to_string().contains("Sail.MTL"), "{report}");

    let others = [file("sail.mtl", MTL), file("brick.png", image("brick"))];
    let report = post(&server, &[&models[..], &others].concat(), json!({})).await;
    assert_eq!((outcomes(&report), &report["skipped"]), (vec!["updated"; 2], &json!([])), "{report}");
    let level = current(&remote).await;
    assert_eq!(names(&level, Kind::Prefab), ["house", "sail"]);
    assert_eq!(names(&level, Kind::Texture).len(), 1);
    assert!(["Panel", "Sail"].iter().all(|mesh| shows(&level, material_of(&level, mesh), "brick")));

    assert_eq!(outcomes(&post(&server, &models, json!({})).await), ["unchanged"; 2]);
}

#[test]
fn a_file_stands_in_for_a_level_but_is_never_written() {
    let server = Server::start();
    write_kit(&server);
    for model in ["house.fbx", "sail.obj"] {
        server.run_line(&format!("export kit/{model} -o out.json")).text();
        assert!(server.path("out.blobs").join(BlobHash::of(&image("brick")).to_string()).exists());
        fs::remove_dir_all(server.path("out.blobs")).unwrap();
        server.run_line(&format!("cook kit/{model} -o out.pack")).text();
        server
            .run_line(&format!("export out.json -o kit/{model}"))
            .fails_with("must end in .glb, .gltf or .json");
    }
    assert!(!server.run_line("export --help").text().contains("FBX"));
}

#[tokio::test]
async fn a_piece_whose_nodes_are_renamed_and_moved_is_not_doubled() {
    let server = Server::start();
    let import = async |text: String| {
        server.write("house.fbx", text);
        server.run_line("import house.fbx --level yard --as-prefab --same-file").text();
        current(&server.owner().level("yard")).await
    };
    let door_alone = |height| {
        let text = fbx(1, height);
        let lines = text.lines().filter(|line| !line.contains("\"OO\"") || !line.contains(",12"));
        lines.collect::<Vec<_>>().join("\n").replace("Model: 12,", "Implementation: 12,")
    };
    let door = find(&import(door_alone(100)).await, Kind::Node, "Door");
    let level = import(door_alone(150).replace("Door", "SM_Door")).await;
    assert_eq!((names(&level, Kind::Node), level.name(door)), (vec!["SM_Door"], "SM_Door"));

    let level = import(fbx(1, 300).replace("Door", "Lid").replace("Panel", "Box")).await;
    assert_eq!(names(&level, Kind::Node), ["Lid", "Wall"]);
}
