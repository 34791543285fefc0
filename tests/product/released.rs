//! What release 0.1.0 stored still opens whole. `tests/fixtures/README.md` says what is in each file.

use serde_json::{Value, json};
use setdress_model::Id;
use setdress_sdk::{
    Client,
    replica::{Replica, new_client_id},
};

use crate::harness::{RunToEnd, Server, copy_folder, current, fixture, id, setdress};

/// A server on the fixtures' `data`, or on their restored `backup`. A copy of them all is in `old`.
fn serve(source: &str) -> Server {
    let mut server = Server::start();
    server.lose_data();
    copy_folder(&fixture("release-0.1"), &server.path("old"));
    if source == "backup" {
        server.run(["restore", "old/backup", "--keep-tokens", "--data", "data"]).text();
    } else {
        copy_folder(&server.path("old/data"), &server.path("data"));
    }
    server.restart();
    server
}

fn read_json(server: &Server, name: &str) -> Value {
    serde_json::from_slice(&server.read(name)).unwrap()
}

fn ana(server: &Server) -> Client {
    let logins = read_json(server, "old/logins.json");
    Client::new(&server.url, logins["tokens"][logins["current"].as_str().unwrap()].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn a_data_folder_and_a_backup_keep_their_history_review_branches_and_plugins() {
    for server in ["data", "backup"].map(serve) {
        server.assert_shows(&fixture("release-0.1/expected.json"));
        server.run(["check", "data"]).text();
        assert_eq!(ana(&server).level("yard").notices().await.unwrap()[0].revision, 13);
        assert_eq!(server.json("plugin run yard greet hello")["message"], "Hello");
        assert_eq!(server.json("redo yard")["label"], "Redo Change Crate");
        // With the merge base lost, the branch's move of the crate would be held again.
        assert_eq!(server.json("merge yard night")["answer"]["held"], json!([]));
        assert_eq!(server.json("show yard --object Flag")["visible"], false);
        server.json("conflicts yard --apply all");
        assert_eq!(server.json("show yard --object Crate")["translation"], json!([9, 0, 0]));
    }
}

#[test]
fn a_stamped_export_and_an_imported_file_each_merge_from_their_own_base() {
    let server = serve("data");
    for (file, old, new) in [("old/stamped.glb", "Lamp", "Bulb"), ("old/source/yard.glb", "Pole", "Mast")] {
        let mut bytes = server.read(file);
        let start = memchr::memmem::find(&bytes, old.as_bytes()).unwrap();
        bytes[start..start + new.len()].copy_from_slice(new.as_bytes());
        server.write(file, bytes);
        let expected = server.json("show yard")["objects"].to_string().replace(old, new);

        server.json(&format!("import {file} --level yard"));
        assert_eq!(server.json("show yard")["objects"].to_string(), expected);
        assert_eq!(server.json("conflicts yard").as_array().unwrap().len(), 1, "only the branch's");
    }
}

#[test]
fn level_json_comes_in_whole_and_each_blob_form_is_read() {
    let server = Server::start();
    copy_folder(&fixture("release-0.1"), &server.path("old"));
    server.json("import old/yard.json --level yard");
    assert_eq!(server.json("show yard")["objects"], read_json(&server, "old/yard.json")["objects"]);

    server.json("export yard -o yard.gltf");
    let (gltf, binary) = (read_json(&server, "yard.gltf"), server.read("yard.bin"));
    let floats = |pointer: &str| -> Vec<f32> {
        let number = |value: &Value| value.as_u64().unwrap_or(0) as usize;
        let accessor = &gltf["accessors"][number(gltf.pointer(pointer).unwrap())];
        let view = &gltf["bufferViews"][number(&accessor["bufferView"])];
        let bytes = &binary[number(&view["byteOffset"])..][..number(&view["byteLength"])];
        bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    };
    assert_eq!(floats("/meshes/0/primitives/0/attributes/POSITION"), [0., 0., 0., 2., 0., 0., 0., 3., 0.]);
    assert_eq!(floats("/meshes/1/primitives/0/targets/0/POSITION")[3..6], [0., 0., 1.]);
    assert_eq!(floats("/skins/0/inverseBindMatrices")[12..], [0., -7., 0., 1.]);
    assert_eq!(floats("/animations/0/samplers/0/input"), [0., 1.5]);
    assert_eq!(floats("/animations/0/samplers/0/output")[3..], [0., 6., 0.]);
    let texture = image::open(server.path(gltf["images"][0]["uri"].as_str().unwrap())).unwrap();
    assert_eq!(texture.as_bytes()[..6], [255, 0, 0, 0, 255, 0]);
}

#[test]
fn a_pack_and_its_patch_mount_and_take_a_new_patch() {
    let server = serve("data");
    server.run(["verify", "--approved", "yard", "old/base.pack"]).text();
    let verified = server.json("verify old/base.pack old/patch.pack");
    assert_eq!(verified["content"], "cb7677e7-1ce5-4565-b6f8-7c7e50b16407");
    server.json("edit yard delete Crate");
    server.json("cook yard --base old/base.pack --base old/patch.pack -o new.pack");
    let whole = server.json("cook yard --profile web -o whole.pack");
    assert_eq!(server.json("verify old/base.pack old/patch.pack new.pack")["content"], whole["content"]);
}

#[test]
fn a_plugin_manifest_installs_and_a_saved_login_signs_in() {
    let server = serve("data");
    let offered = server.json("plugin list yard");
    server.json("plugin remove greet");
    server.json("plugin install old/plugin");
    assert_eq!(server.json("plugin list yard"), offered);

    let logins = read_json(&server, "old/logins.json");
    let moved = logins.to_string().replace(logins["current"].as_str().unwrap(), &server.url);

    server.write(".config/setdress/logins.json", moved);
    let undone = setdress(server.home.path()).args(["undo", "yard", "--json"]).run();
    assert_eq!(undone.json()["label"], "Undo Paint the pole");
}

#[tokio::test]
async fn a_replica_undoes_offline_and_sends_its_unsaved_edits() {
    for (source, folder) in [("data", "replica"), ("backup", "replica"), ("data", "replica-compacted")] {
        let server = serve(source);
        let folder = server.path("old").join(folder);
        let mut replica = Replica::open(&folder, new_client_id()).unwrap();
        let unsaved: Vec<_> = replica.unsaved().map(|heading| heading.label.as_str()).collect();
        assert_eq!(unsaved, ["Add the oar", "Rename the oar", "Undo Rename the oar"]);
        let mut step = |redo| replica.undo_or_redo(Id::random(), redo).unwrap().label.unwrap();
        assert_eq!([false, false].map(&mut step), ["Undo Add the oar", "Undo Paint the pole"]);
        assert_eq!([true, true, true].map(&mut step)[2], "Redo Rename the oar");
        drop(replica);

        let remote = ana(&server).level("yard");
        let session = remote.open_in(&folder).await.unwrap();
        session.sync().await.unwrap();
        let level = current(&remote).await;
        assert_eq!(level.name(id("Oar")), "Paddle");
        assert_eq!(session.level(), level);
    }
}
