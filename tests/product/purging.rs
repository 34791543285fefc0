//! Erasing an asset from all of history.

use std::{fs, path::PathBuf};

use serde_json::json;
use setdress_model::{BlobHash, Command, Edit, Kind, field};
use setdress_sdk::{
    Remote,
    api::{Code, PurgeRequest, Role},
};

use crate::{
    cooking::{set, yard},
    harness::{Server, apply, copy_folder, current, files_below, fixture, id, image, upload},
    together::rename,
};

/// The files below `folder` that have these bytes in them.
fn files_with(server: &Server, folder: &str, bytes: &[u8]) -> Vec<PathBuf> {
    let has = |file: &_| fs::read(file).is_ok_and(|it| memchr::memmem::find(&it, bytes).is_some());
    files_below(&server.path(folder)).into_iter().filter(has).collect()
}

fn purge_everywhere(server: &Server, what: &str) -> String {
    let preview = server.json(&format!("purge {what}"));
    server.run_line(&format!("purge {what} --yes --scope {}", preview["scope"].as_str().unwrap())).text()
}

/// Makes a level with the texture Logo and the shader Glow.
async fn licensed(server: &Server, name: &str) -> Remote {
    let remote = server.create(name, &[]).await;
    let asset = |kind, name: &str| Command::add(kind).id(id(name)).set(field::NAME, name);
    let logo = asset(Kind::Texture, "Logo").set(field::IMAGE, upload(&remote, image("LICENSED")).await);
    apply(&remote, [logo, asset(Kind::Shader, "Glow").set(field::SOURCE, "// SECRET")]).await;
    remote
}

/// Every revision exports and cooks, with none of `secret` in the export.
fn assert_history_is_whole(server: &Server, level: &str, secret: &[u8]) {
    let newest = server.json(&format!("show {level}"))["revision"].as_u64().unwrap();
    fs::create_dir(server.path("out")).unwrap();
    for at in 1..=newest {
        server.run_line(&format!("export {level} --at {at} -o out/{at}.glb")).text();
        server.run_line(&format!("export {level} --at {at} -o out/{at}.json")).text();
        server.run_line(&format!("cook {level} --at {at} --profile web -o out/{at}.pack")).text();
    }
    assert_eq!(files_with(server, "out", secret), Vec::<PathBuf>::new());
    fs::remove_dir_all(server.path("out")).unwrap();
    for line in ["log LEVEL --each", "diff LEVEL 1 head", "conflicts LEVEL", "check data"] {
        server.run_line(&line.replace("LEVEL", level)).text();
    }
}

#[tokio::test]
async fn every_version_of_a_texture_goes_from_history_branches_and_caches() {
    let server = Server::start_with(&[]);
    yard(&server).await;
    let (remote, night) = (server.owner().level("yard"), server.owner().level("night"));
    let versions = ["LICENSED-1", "LICENSED-2", "LICENSED-3"].map(image);
    let [first, second] =
        [upload(&remote, versions[0].clone()).await, upload(&remote, versions[1].clone()).await];
    let texture = |name: &str, hash| {
        Command::add(Kind::Texture).id(id(name)).set(field::NAME, name).set(field::IMAGE, hash)
    };
    let paint = Command::update(id("Paint")).set(field::BASE_COLOR_TEXTURE, id("Logo"));
    let kept = upload(&remote, image("ours")).await;
    apply(&remote, [texture("Logo", first), texture("Ours", kept), paint]).await;
    server.run_line("approve yard --profile web").text();
    server.run_line("export yard -o yard.glb").text();
    server.run_line("import yard.glb --level copy").text();
    apply(&remote, [Command::update(id("Logo")).set(field::IMAGE, second)]).await;
    remote.branch("night", None).await.unwrap();
    apply(&night, [Command::update(id("Logo")).set(field::IMAGE, upload(&night, versions[2].clone()).await)])
        .await;
    set(&server, "Paint", json!({ "base_color_texture": null })).json();
    server.run_line("edit yard delete Logo").text();
    server.run_line("approve yard --profile web").text();
    let session = remote.open().await.unwrap();

    let editor = server.invite("Ana", Role::Editor).await;
    server.run_as(&editor, ["purge", "yard", "Logo", "--yes"]).fails_with("ask an owner");
    server.run_line("purge copy Sign --yes").fails_with("purge what it uses: ");
    let preview = server.run_line("purge yard Logo").text();
    for part in
        ["3 files", "night, from revision 1", "copy, from", "approval of revision 2", "Nothing has changed"]
    {
        assert!(preview.contains(part), "{part:?} is not in {preview}");
    }
    let stale = PurgeRequest { asset: id("Logo"), confirm: true, scope: Some(id("Logo")) };
    assert_eq!(remote.purge(&stale).await.unwrap_err().code(), Some(Code::Conflict));
    assert_eq!(files_with(&server, "data/blobs", b"LICENSED").len(), 3);
    let cooked = || {
        files_below(&server.path("data/cache"))
            .iter()
            .any(|it| it.extension().is_some_and(|it| it == "cooked"))
    };
    assert!(cooked());

    let scope = preview.split("--scope ").last().unwrap().lines().next().unwrap();
    server.run_line(&format!("purge yard Logo --yes --scope {scope}")).text();

    assert!(files_with(&server, "data", b"LICENSED").is_empty() && !cooked());
    for version in &versions {
        assert_eq!(night.blob(BlobHash::of(version)).await.unwrap_err().code(), Some(Code::NotFound));
    }
    assert_eq!(remote.blob(kept).await.unwrap(), image("ours"));
    let purged: Vec<_> = remote
        .approvals_page(&setdress_sdk::api::ApprovalsQuery { withdrawn: true, ..Default::default() })
        .await
        .unwrap()
        .into_iter()
        .map(|it| it.purged)
        .collect();
    assert_eq!(purged, [Some("the texture Logo".to_owned()), None]);
    server.run_line("cook yard --approved -o approved.pack").text();
    session.edit(rename("Sign", "Later")).unwrap().saved().await.unwrap();
    session.sync().await.unwrap();
    assert_eq!(session.level(), current(&remote).await);
    server.run_line("revert yard --to 2").text();
    server.run_line("merge yard night").text();
    for level in ["yard", "night", "copy"] {
        assert_history_is_whole(&server, level, b"LICENSED");
    }
    server.run_line("preview yard --at 2 --size 32x32 -o old.png").text();
    server.run_line("backup backup").text();
    server.run_line("check backup").text();
    server.run_line("purge yard Logo --yes").fails_with("nothing to purge");
    assert!(server.run_line("audit").text().contains("owner purged the texture Logo from "));

    purge_everywhere(&server, "copy Board");
    assert_history_is_whole(&server, "yard", b"SDGE");
    server.run_line("import yard.glb --level copy").text();
    assert_eq!(files_with(&server, "data/blobs", b"LICENSED").len(), 1, "importing it again brings it back");
}

#[tokio::test]
async fn a_shader_goes_from_the_journal_and_its_materials_still_cook() {
    let mut server = Server::start();
    yard(&server).await;
    copy_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shaders/.").as_ref(), server.home.path());
    let water = fs::read_to_string(server.path("water.wesl")).unwrap();
    let import = |name: &str, source: &str| {
        server.write(name, source);
        server.json(&format!("import {name} --level yard"))["shader"].clone()
    };
    let shader = import("water.wesl", &format!("{water}// SECRET one"));
    set(&server, "Paint", json!({ "shader": shader, "values": { "ripple_size": 2 } })).json();
    import("lava.wesl", &water);
    import("water.wesl", &format!("{water}// SECRET two"));
    let (remote, shader) = (server.owner().level("yard"), shader.as_str().unwrap().parse().unwrap());
    let writing =
        |text: &str| Edit::new("", [Command::update(shader).set(field::SOURCE, format!("{water}// {text}"))]);
    let session = remote.open().await.unwrap();
    session.edit(writing("SECRET from a replica")).unwrap().saved().await.unwrap();
    let late = Edit { base: Some(2), ..writing("SECRET and held") };
    assert!(
        !server.invite("Ana", Role::Editor).await.level("yard").edit(&late).await.unwrap().held.is_empty()
    );
    remote.branch("night", None).await.unwrap();
    server.create("other", &[]).await;
    server.run_line("assets yard --copy water --to other").text();
    assert!(!files_with(&server, "data", b"SECRET").is_empty());

    let report = purge_everywhere(&server, "yard water");

    assert!(
        report.contains("other, from") && report.contains("A module stays in the shader lava in yard"),
        "{report}"
    );
    assert_eq!(files_with(&server, "data", b"SECRET"), Vec::<PathBuf>::new());
    session.edit(rename("Sign", "Later")).unwrap().saved().await.unwrap();
    session.sync().await.unwrap();
    assert_eq!(session.level(), current(&remote).await);
    server.restart();
    assert_history_is_whole(&server, "yard", b"SECRET");
    assert!(!server.run_line("conflicts yard --json").text().contains("SECRET"));
    assert!(server.run_line("show yard --object lava --json").text().contains("lib/noise"));
}

#[tokio::test]
async fn a_level_of_the_first_release_stays_whole_as_each_kind_of_data_goes() {
    let mut server = Server::start();
    server.lose_data();
    copy_folder(&fixture("release-0.1/data"), &server.path("data"));
    server.restart();
    let remote = server.owner().level("yard");
    let level = current(&remote).await;
    let meshes = level.of_kind(Kind::Mesh);
    let [first, second] = [0, 1].map(|index| meshes[index].1.blobs().next().unwrap());
    apply(&remote, [Command::add(Kind::Mesh).id(id("Both")).set(field::GEOMETRY, [first, second])]).await;
    let purge =
        async |asset| remote.purge(&PurgeRequest { asset, confirm: true, scope: None }).await.unwrap();

    let report = purge(meshes[0].0).await;
    assert!(report.levels.iter().any(|level| !level.shared_with.is_empty()));
    let slots: Vec<_> = current(&remote).await.own_fields(id("Both")).blobs().collect();
    assert!(slots[0] != first && slots[1] == second, "the slot that it does not share stays in its place");
    remote.blob(slots[0]).await.unwrap();
    for kind in [Kind::Animation, Kind::Skin, Kind::Texture] {
        purge(level.of_kind(kind)[0].0).await;
    }

    assert_history_is_whole(&server, "yard", b"SDCV");
    server.run_line("merge yard night --dry-run").text();
}

#[tokio::test]
async fn an_unrelated_level_keeps_the_data_unless_a_preview_that_names_it_is_agreed_to() {
    let server = Server::start();
    licensed(&server, "yard").await.branch("night", None).await.unwrap();
    let earlier = server.json("purge yard Logo");
    let (other, hash) = (licensed(&server, "other").await, BlobHash::of(&image("LICENSED")));
    let before = current(&other).await;
    let stale = format!("purge yard Logo --yes --scope {}", earlier["scope"].as_str().unwrap());
    server.run_line(&stale).fails_with("look again");
    assert!(server.run_line("purge yard Logo").text().contains("With --yes alone, the data stays in other."));

    for asset in ["Logo", "Glow"] {
        let report = server.run_line(&format!("purge yard {asset} --yes")).text();
        assert!(report.contains("night, from") && !report.contains("other, from"), "{report}");
        assert!(report.contains("until you purge it there: other."), "{report}");
    }

    assert_eq!(current(&other).await, before);
    assert_eq!(other.blob(hash).await.unwrap(), image("LICENSED"));
    for name in ["yard", "night"] {
        let remote = server.owner().level(name);
        assert_eq!(current(&remote).await.own(id("Logo"), &field::IMAGE), None);
        assert_eq!(remote.blob(hash).await.unwrap_err().code(), Some(Code::NotFound));
    }
    server.run_line("check data").text();
    for (asset, secret) in [("Logo", "LICENSED"), ("Glow", "SECRET")] {
        server.run_line(&format!("purge other {asset} --yes")).text();
        assert_eq!(files_with(&server, "data", secret.as_bytes()), Vec::<PathBuf>::new());
    }
}

#[tokio::test]
async fn an_interrupted_purge_is_finished_by_a_retry_or_by_the_next_start() {
    let mut server = Server::start();
    licensed(&server, "yard").await;
    let interrupt = |server: &Server, asset: &str, secret: &str| {
        fs::create_dir_all(server.path("data/cooked")).unwrap();
        server.write(&format!("data/cooked/{}", id(asset)), secret);
        // A file in the place of the cache's folder cannot be emptied.
        server.write("data/cache", "");
        server.run_line(&format!("purge yard {asset} --yes")).fails_with("cache");
        fs::remove_file(server.path("data/cache")).unwrap();
        assert!(!files_with(server, "data", secret.as_bytes()).is_empty());
    };

    interrupt(&server, "Logo", "LICENSED");
    assert!(server.run_line("purge yard Logo").text().contains("was interrupted"));
    assert!(server.run_line("purge yard Logo --yes").text().starts_with("Finished"));
    assert_eq!(files_with(&server, "data", b"LICENSED"), Vec::<PathBuf>::new());

    interrupt(&server, "Glow", "SECRET");
    server.kill();
    server.restart();
    assert_eq!(files_with(&server, "data", b"SECRET"), Vec::<PathBuf>::new());
    for asset in ["Logo", "Glow"] {
        server.run_line(&format!("purge yard {asset} --yes")).fails_with("nothing to purge");
    }
}
