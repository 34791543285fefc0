//! A kit's folder over time, sorting and replacing its assets, and its images.

mod levels;

use std::{fs, io::Cursor};

use image::{DynamicImage, ImageFormat, Rgb, Rgb32FImage, RgbImage};
use serde_json::json;
use setdress_model::{BlobHash, Command, Edit, Id, Kind, Level, field};
use setdress_sdk::{Remote, api::Role};

use crate::{
    harness::{Server, apply, current, eventually, image},
    importing::{find, material_of, model, names, shows},
    transfer::triangle,
};

fn rename(server: &Server, from: &str, to: &str) {
    fs::rename(server.path(from), server.path(to)).unwrap();
}

/// Pieces in the subfolders `walls` and `props`, with one atlas.
fn write_kit(server: &Server, kit: &str, pieces: &[&str], size: f32) {
    server.write(&format!("{kit}/atlas.png"), image("stone"));
    for folder in ["walls", "props"] {
        server.write(&format!("{kit}/{folder}/the shape.bin"), triangle(size));
    }
    for piece in pieces {
        let name = piece.rsplit('/').next().unwrap();
        server.write(&format!("{kit}/{piece}.gltf"), model(name, "../atlas.png").to_string());
    }
}

fn import(server: &Server, kit: &str) -> String {
    server.run(["import", kit, "--level", "yard", "--as-prefab"]).text()
}

fn prefabs(level: &Level) -> Vec<String> {
    let path = |(id, _)| format!("{}/{}", level.folder(id), level.name(id));
    let mut paths: Vec<_> = level.of_kind(Kind::Prefab).into_iter().map(path).collect();
    paths.sort();
    paths
}

fn instance(prefab: Id) -> Command {
    Command::add(Kind::Node).set(field::NAME, "placed").set(field::PREFAB, prefab)
}

#[tokio::test]
async fn a_folder_is_followed_as_its_files_are_renamed_moved_changed_and_removed() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &["walls/arch", "walls/gate", "props/urn", "props/keg", "walls/well"], 1.0);
    import(&server, "kit");
    let first = current(&remote).await;
    assert_eq!(
        prefabs(&first),
        ["kit/props/keg", "kit/props/urn", "kit/walls/arch", "kit/walls/gate", "kit/walls/well"]
    );
    assert_eq!(first.folder(material_of(&first, "urn")), "kit");
    assert!(import(&server, "kit").starts_with("Nothing changed"));

    rename(&server, "kit/walls/arch.gltf", "kit/walls/bow.gltf");
    rename(&server, "kit/walls/gate.gltf", "kit/props/gate.gltf");
    server.write("kit/atlas.png", image("moss"));
    let renamed = import(&server, "kit");
    let level = current(&remote).await;
    assert_eq!(
        prefabs(&level),
        ["kit/props/gate", "kit/props/keg", "kit/props/urn", "kit/walls/bow", "kit/walls/well"],
        "{renamed}"
    );
    assert_eq!(find(&level, Kind::Prefab, "bow"), find(&first, Kind::Prefab, "arch"));
    assert!(level.len() == first.len() && shows(&level, material_of(&level, "urn"), "moss"));

    apply(&remote, [instance(find(&level, Kind::Prefab, "urn"))]).await;
    ["urn", "keg"]
        .iter()
        .for_each(|it| fs::remove_file(server.path(&format!("kit/props/{it}.gltf"))).unwrap());
    assert!(import(&server, "kit").contains("Kept the assets of 2 files"));
    server.write("kit/atlas.png", image("sand"));
    let pruned = server.run_line("import kit --level yard --as-prefab --prune").text();
    assert!(pruned.contains("1 file that the folder no longer has, such as kit/props/urn.gltf"), "{pruned}");
    let level = current(&remote).await;
    assert_eq!(names(&level, Kind::Mesh), ["arch", "gate", "urn", "well"]);
    assert_eq!(names(&level, Kind::Material), ["Palette"]);
    assert!(shows(&level, material_of(&level, "gate"), "sand"));

    apply(&remote, [Command::delete(find(&level, Kind::Prefab, "gate"))]).await;
    assert!(import(&server, "kit").starts_with("Nothing changed"));
}

#[tokio::test]
async fn later_files_follow_a_renamed_folder() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &["walls/arch", "walls/gate"], 1.0);
    import(&server, "kit");
    server.run_line("folders yard kit --rename art/Dungeon").text();
    write_kit(&server, "kit", &["props/urn"], 1.0);
    rename(&server, "kit/walls/gate.gltf", "kit/props/gate.gltf");
    import(&server, "kit");
    assert_eq!(
        prefabs(&current(&remote).await),
        ["art/Dungeon/props/gate", "art/Dungeon/props/urn", "art/Dungeon/walls/arch"]
    );
}

#[tokio::test]
async fn a_piece_that_is_moved_to_a_subfolder_finds_its_atlas() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    server.write("kit/Textures/atlas.png", image("stone"));
    server.write("kit/roads/the shape.bin", triangle(1.0));
    server.write("kit/roads/bend.gltf", model("bend", "Textures/atlas.png").to_string());
    import(&server, "kit");
    let level = current(&remote).await;
    assert!(names(&level, Kind::Texture) == ["atlas"] && shows(&level, material_of(&level, "bend"), "stone"));
}

#[tokio::test]
async fn a_file_that_reshapes_a_generated_mesh_is_held() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &["walls/arch", "props/urn"], 1.0);
    import(&server, "kit");
    let urn = find(&current(&remote).await, Kind::Mesh, "urn");
    apply(&remote, [Command::update(urn).set(field::GENERATED_BY, "Ada's Blender file")]).await;
    let before = current(&remote).await.own_fields(urn);
    server.write("kit/props/the shape.bin", triangle(2.0));
    server.run_line("import kit --level yard --as-prefab").fails_with("held");
    assert_eq!(current(&remote).await.own_fields(urn), before);
    assert!(remote.conflicts().await.unwrap()[0].detail.contains("generated by Ada's Blender file"));
}

#[test]
fn a_warning_that_many_files_have_is_given_once() {
    let server = Server::start();
    for size in 1..=5 {
        let model = format!("mtllib gone.mtl\nv 0 0 0\nv {size} 0 0\nv 0 1 0\nf 1 2 3\n");
        server.write(&format!("kit/{size}.obj"), model);
    }
    let report = server.json("import kit --level yard --as-prefab");
    let warnings = report["warnings"].as_array().unwrap();
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert!(warnings[0].as_str().unwrap().starts_with("kit/1.obj and 4 other files: "), "{warnings:?}");
}

#[tokio::test]
async fn a_colleagues_copy_is_the_same_kit_and_another_kit_is_not() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    let bo = server.invite("bo", Role::Editor).await;
    let pieces = ["walls/arch", "walls/gate", "props/urn"];
    ["kit", "checkout"].iter().for_each(|kit| write_kit(&server, kit, &pieces, 1.0));
    import(&server, "kit");
    let first = current(&remote).await;

    server.write("checkout/props/the shape.bin", triangle(2.0));
    let updated = server.run_as(&bo, ["import", "checkout", "--level", "yard", "--as-prefab"]).text();
    assert!(updated.contains("0 added, 1 updated"), "{updated}");
    assert!(import(&server, "kit").starts_with("Nothing changed"), "an outdated copy takes nothing back");

    server.write("kit/atlas.png", image("moss"));
    import(&server, "kit");
    server.write("checkout/props/the shape.bin", triangle(4.0));
    let updated = server.run_as(&bo, ["import", "checkout", "--level", "yard", "--as-prefab"]).text();
    assert!(updated.contains("0 added, 1 updated") && !updated.contains("texture"), "{updated}");

    write_kit(&server, "forest", &["props/urn", "props/log"], 3.0);
    let urn = find(&first, Kind::Mesh, "urn");
    let before = current(&remote).await.own_fields(urn);
    import(&server, "forest");
    let level = current(&remote).await;
    assert_eq!(prefabs(&level)[..3], ["forest/props/log", "forest/props/urn", "kit/props/urn"]);
    assert_eq!(level.own_fields(urn), before);
}

#[tokio::test]
async fn an_outdated_copy_with_a_new_atlas_takes_back_no_edit_rename_addition_or_deletion() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    let bo = server.invite("bo", Role::Editor).await;
    let pieces = ["walls/arch", "walls/gate", "walls/well", "walls/post", "props/urn"];
    ["kit", "bo/kit"].iter().for_each(|kit| write_kit(&server, kit, &pieces, 1.0));
    import(&server, "kit");
    write_kit(&server, "kit", &["walls/tower"], 1.0);
    server.write("kit/props/the shape.bin", triangle(2.0));
    rename(&server, "kit/walls/arch.gltf", "kit/walls/bow.gltf");
    import(&server, "kit");
    apply(&remote, [Command::delete(find(&current(&remote).await, Kind::Prefab, "gate"))]).await;
    let before = current(&remote).await;

    server.write("bo/kit/atlas.png", image("moss"));
    server.run_as(&bo, ["import", "bo/kit", "--level", "yard", "--as-prefab", "--prune"]).text();
    let level = current(&remote).await;
    let changed: Vec<_> =
        before.diff(&level).iter().filter_map(|delta| level.get(delta.id)?.kind()).collect();
    assert_eq!(changed, [Kind::Texture]);
    assert_eq!(prefabs(&level), prefabs(&before));
    assert!(shows(&level, material_of(&level, "arch"), "moss"));
}

#[tokio::test]
async fn a_download_in_a_folder_of_the_same_name_overwrites_and_prunes_nothing() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    for (name, file, size) in [("castle", "scene", 1.0), ("dragon", "scene", 2.0), ("troll", "troll", 3.0)] {
        server.write(&format!("{name}/gltf/{file}.gltf"), model(name, "paint.png").to_string());
        server.write(&format!("{name}/gltf/paint.png"), image(name));
        server.write(&format!("{name}/gltf/the shape.bin"), triangle(size));
        server.run_line(&format!("import {name}/gltf --level yard --as-prefab --prune")).text();
    }
    assert_eq!(names(&current(&remote).await, Kind::Mesh), ["castle", "dragon", "troll"]);
}

#[tokio::test]
async fn a_broken_model_leaves_no_stray_texture_and_pruning_spares_the_teams_assets() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &["walls/arch", "walls/gate"], 1.0);
    server.write("kit/walls/gate.gltf", model("gate", "iron.png").to_string());
    server.write("kit/walls/iron.png", image("iron"));
    import(&server, "kit");
    let level = current(&remote).await;
    let mossy = Id::random();
    let paint = Command::update(find(&level, Kind::Mesh, "gate")).set(field::MATERIALS.entry(0), mossy);
    let rename = Command::update(find(&level, Kind::Texture, "iron")).set(field::NAME, "rust");
    apply(&remote, [Command::add(Kind::Material).id(mossy), paint, rename]).await;

    server.write("kit/walls/gate.gltf", "{");
    server.run_line("import kit --level yard --as-prefab").fails_with("gate.gltf");
    assert_eq!(names(&current(&remote).await, Kind::Texture), ["atlas", "rust"]);

    fs::remove_file(server.path("kit/walls/gate.gltf")).unwrap();
    server.run_line("import kit --level yard --as-prefab --prune").text();
    let level = current(&remote).await;
    assert!(names(&level, Kind::Mesh) == ["arch"] && level.is_live(mossy));
}

#[tokio::test]
async fn an_atlas_by_itself_repaints_its_kit_and_a_linked_kit_is_overridden() {
    let (server, kit) = Server::with_level("yard", &[]).await;
    let town = server.create("town", &[]).await;
    write_kit(&server, "kit", &["walls/arch", "walls/gate", "walls/well"], 1.0);
    import(&server, "kit");
    server.write("kit/atlas.png", image("moss"));
    server.run_line("import kit/atlas.png --level yard").text();
    let level = current(&kit).await;
    assert!(names(&level, Kind::Texture) == ["atlas"] && shows(&level, material_of(&level, "arch"), "moss"));

    server.run_line("edit yard update gate --set name=door").text();
    server.run_line("edit yard delete kit/walls/well").text();
    assert_eq!(prefabs(&current(&kit).await), ["kit/walls/arch", "kit/walls/door"]);

    server.run_line("link town yard").text();
    let (level, mine) = (current(&town).await, Id::random());
    let material = Command::add(Kind::Material).id(mine).set(field::NAME, "Mine");
    apply(&town, [instance(find(&level, Kind::Prefab, "arch")), material]).await;
    assert!(!server.run_line("replace town Palette Mine").text().contains("held"));
    let level = current(&town).await;
    let part = level.resolve(&level.parts(find(&level, Kind::Node, "placed"))[0]).unwrap();
    assert_eq!(level.slot_material(&part.object, 0).0, Some(mine));
}

async fn has_prefabs(remote: &Remote, count: usize) -> bool {
    remote.level_at(None).await.is_ok_and(|(_, level)| prefabs(&level).len() == count)
}

#[tokio::test]
async fn watching_outlasts_a_broken_file_and_a_server_that_is_away() {
    let (mut server, remote) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &["walls/arch"], 1.0);
    server.write("kit/walls/gate.gltf", "{\"asset\":");
    let _watcher = server.spawn("import kit/walls --level yard --as-prefab --watch");
    eventually("the whole file comes in", async || has_prefabs(&remote, 1).await).await;

    server.kill();
    write_kit(&server, "kit", &["walls/gate"], 1.0);
    tokio::time::sleep(std::time::Duration::from_millis(700)).await;
    server.restart();
    eventually("the mended file comes in", async || has_prefabs(&remote, 2).await).await;

    server.write("kit/atlas.png", image("moss"));
    let is_moss = |level: Level| shows(&level, material_of(&level, "arch"), "moss");
    eventually("an image outside the folder is followed", async || is_moss(current(&remote).await)).await;
}

#[tokio::test]
async fn assets_are_sorted_and_replaced_without_touching_a_colleagues_work() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    write_kit(&server, "kit", &["walls/arch", "walls/gate", "props/urn"], 1.0);
    import(&server, "kit");
    server.run_line("folders yard kit/walls --rename doors").text();
    server.run_line("folders yard doors/small --add urn").text();
    let level = current(&remote).await;
    assert_eq!(prefabs(&level), ["doors/arch", "doors/gate", "doors/small/urn"]);
    assert!(import(&server, "kit").starts_with("Nothing changed"));

    let [arch, gate, urn] = ["arch", "gate", "urn"].map(|name| find(&level, Kind::Prefab, name));
    server.run_line("replace yard arch gate").fails_with("nothing uses the prefab arch");
    let placed = apply(&remote, [instance(arch), instance(arch)]).await;
    let shown = async || {
        let level = current(&remote).await;
        placed.created.iter().map(|id| level.prefab_of(*id).unwrap()).collect::<Vec<_>>()
    };
    server.run_line("replace yard arch doors/gate").text();
    assert_eq!(shown().await, [gate, gate]);
    let base = remote.undo().await.unwrap().revision;
    assert_eq!(shown().await, [arch, arch]);

    let bo = server.invite("bo", Role::Editor).await.level("yard");
    apply(&bo, [Command::update(placed.created[0]).set(field::PREFAB, urn)]).await;
    let late = Edit { base: Some(base), ..Edit::new("", [Command::replace([Id::LEVEL], arch, gate)]) };
    remote.edit(&late).await.unwrap();
    assert_eq!(shown().await, [urn, gate]);
}

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

#[tokio::test]
async fn images_of_other_formats_come_alone_or_with_a_model_and_floats_keep_their_range() {
    let (server, remote) = Server::with_level("yard", &[]).await;
    let (plain, bright) = (
        RgbImage::from_pixel(4, 4, Rgb([200, 90, 10])),
        Rgb32FImage::from_pixel(4, 4, Rgb([0.5, 0.0, 64.0])),
    );
    let exr = encoded(bright.clone(), ImageFormat::OpenExr);
    server.write("kit/paint.TGA", encoded(plain.clone(), ImageFormat::Tga));
    server.write("kit/bumps.exr", &exr);
    server.write("kit/sky.hdr", encoded(bright, ImageFormat::Hdr));
    server.write("kit/scan.tif", encoded(RgbImage::new(2, 2), ImageFormat::Tiff));
    server.write("kit/half.tga", &encoded(plain, ImageFormat::Tga)[..20]);
    server.write("kit/the shape.bin", triangle(1.0));
    let mut wall = model("wall", "paint.TGA");
    wall["images"] = json!([{"uri": "paint.TGA"}, {"uri": "bumps.exr"}]);
    wall["textures"] = json!([{"source": 0}, {"source": 1}]);
    wall["materials"][0]["normalTexture"] = json!({"index": 1});
    server.write("kit/wall.gltf", wall.to_string());
    server.run_line("import kit --level yard").fails_with("half.tga: it cannot be read: it is cut off");
    let level = current(&remote).await;
    assert_eq!(names(&level, Kind::Texture), ["bumps", "paint", "scan", "sky"]);
    assert_eq!(
        level.own(find(&level, Kind::Texture, "bumps"), &field::IMAGE),
        Some(BlobHash::of(&exr).into())
    );

    server.run_line("export yard -o out.gltf").text();
    let gltf: serde_json::Value = serde_json::from_slice(&server.read("out.gltf")).unwrap();
    let texel = |name: &str| {
        let texture = gltf["textures"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        let uri = &gltf["images"][texture["source"].as_u64().unwrap() as usize]["uri"];
        image::open(server.path(uri.as_str().unwrap())).unwrap().into_rgb8()[(0, 0)].0
    };
    assert_eq!(["paint", "bumps", "sky"].map(texel), [[200, 90, 10], [128, 0, 255], [188, 0, 255]]);
    assert!(server.run_line("import out.gltf --level yard").text().starts_with("Nothing changed"));
}
