//! Blocking out a level from the command line, and all that is made from it.

use std::fs;

use serde_json::{Value as Json, json};
use setdress_geometry::Geometry;

use crate::harness::{Server, files_below};

#[tokio::test]
async fn shapes_colliders_and_markers_go_from_the_command_line_to_a_pack() {
    let (server, _) = Server::with_level("yard", &[]).await;
    let edit = |rest: &str| server.run_line(&format!("edit yard {rest}"));
    edit("add --set name=Wall --set shape=box --set size=4,3,0.5 --set collider=convex").text();
    edit("add --set name=Start --set marker=spawn --set translation=0,0,5").text();
    edit("add --set name=Goal --set collider=sphere --set collider_radius=2 --set trigger=true").text();
    edit("add --set shape=cube").fails_with("one of box, ramp, stairs, cylinder, plane");
    edit("update Wall --set size=4,-3,1").fails_with("a list of 3 numbers from 0 to 100000");
    edit("update Wall --set steps=4").fails_with("`steps` has no effect unless `shape` is stairs");

    let made = edit("make-prefab Wall --set name=Panel --json").json();
    let instance = made["created"][1].as_str().unwrap();
    edit(&format!("update {instance} --part Wall --set size=6,3,0.5")).text();
    assert!(edit(&format!("apply {instance} --field size")).text().contains("Apply Wall to Panel"));

    server.run_line("cook yard -o yard.pack").text();
    server.run_line("verify yard.pack").text();
    server.run_line("unpack yard.pack -o unpacked").text();
    let read = |folder| -> Json {
        serde_json::from_slice(&fs::read(&files_below(&server.path(folder))[0]).unwrap()).unwrap()
    };
    let chunk = read("unpacked/chunk");
    let components = chunk["nodes"].as_array().unwrap().iter().filter_map(|node| node["components"].as_str());
    let components: Vec<Json> = components.map(|text| serde_json::from_str(text).unwrap()).collect();
    assert!(components.contains(&json!({"$marker": {"type": "spawn"}})), "{components:?}");
    assert!(
        components.iter().any(|it| it["$collider"]["radius"] == 2.0 && it["$collider"]["trigger"] == true)
    );
    assert_eq!(read("unpacked/mesh")["name"], "Box 6x3x0.5 m");
}

#[tokio::test]
async fn the_server_describes_when_fields_apply_and_gives_the_geometry_of_shapes() {
    let server = Server::start();
    let get = async |path: &str| {
        let path = format!("/api/{path}");
        let response = crate::socket::request(&server, &server.token, reqwest::Method::GET, &path, "").await;
        (response.status().as_u16(), response.bytes().await.unwrap())
    };
    let kinds = serde_json::from_slice::<Json>(&get("schema").await.1).unwrap()["kinds"].take();
    assert_eq!(kinds["placed"]["fields"]["steps"]["when"], json!({"shape": ["stairs"]}));
    assert_eq!(kinds["material"]["fields"]["normal_uv"]["members"]["scale"]["default"], json!([1, 1]));

    let stairs = Geometry::decode(&get("shapes/stairs?steps=2&size=2,3,4").await.1).unwrap();
    assert_eq!((stairs.triangles().len(), stairs.bounds().unwrap().max.to_array()), (20, [1.0, 3.0, 2.0]));
    assert_eq!(get("shapes/cylinder?sides=100000").await.0, 400);
}

#[tokio::test]
async fn a_duplicated_terrain_has_the_same_instances_until_one_is_changed() {
    let (server, _) = Server::with_level("land", &[]).await;
    server.run_line("terrain create land Meadow").text();
    server.run_line("edit land add --set name=Post --set shape=box").text();
    server.run_line("edit land make-prefab Post").text();
    server.run_line("scatter create land Posts --source Post --coverage 1 --density 0.001").text();
    server.run_line("edit land duplicate Meadow --set name=Copy").text();
    let list = |terrain: &str| server.json(&format!("scatter list land {terrain}/Posts"));
    let before = list("Meadow");
    assert_eq!(list("Copy"), before);

    server.run_line("scatter set land Copy/Posts --height-offset -0.5").text();

    assert_eq!(list("Copy")[0]["translation"][1], -0.5);
    assert_eq!(list("Meadow"), before);
    server.run_line("scatter list land Posts").fails_with("give a path");
}
