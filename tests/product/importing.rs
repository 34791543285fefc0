//! Several files and folders in one import, by the command line and as a form.

use std::fs;

use serde_json::{Value, json};
use setdress_model::{BlobHash, Command, Id, Kind, Level, field};
use setdress_sdk::api::{MAX_IMPORT_FILES, Role, Uses};

use crate::{
    harness::{Server, apply, current, image},
    transfer::triangle,
};

pub type File = (String, Vec<u8>);

pub fn file(path: &str, bytes: impl Into<Vec<u8>>) -> File {
    (path.to_owned(), bytes.into())
}

pub fn model(name: &str, atlas: &str) -> Value {
    json!({
        "asset": {"version": "2.0"},
        "nodes": [{"name": name, "mesh": 0}],
        "meshes": [{"name": name, "primitives": [{"attributes": {"POSITION": 0}, "material": 0}]}],
        "materials": [{"name": "Palette", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": atlas}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": "the%20shape.bin", "byteLength": 36}],
    })
}

/// A piece in the folder `kit`, with the files that it names. `atlas` chooses the image.
pub fn pieces(names: &[&str], atlas: &str) -> Vec<File> {
    let piece =
        |name: &&str| file(&format!("kit/{name}.gltf"), model(name, "Textures%2Fcolormap.png").to_string());
    let named = [file("kit/Textures/colormap.png", image(atlas)), file("kit/the shape.bin", triangle(1.0))];
    names.iter().map(piece).chain(named).collect()
}

/// As a browser gives files that are chosen one by one.
fn loose(files: Vec<File>) -> Vec<File> {
    files.into_iter().map(|(path, bytes)| file(path.rsplit('/').next().unwrap(), bytes)).collect()
}

pub async fn post_as(server: &Server, token: &str, level: &str, files: &[File], uses: Value) -> (u16, Value) {
    let part = |disposition: String, bytes: &[u8]| {
        [
            format!("--edge\r\nContent-Disposition: form-data; {disposition}\r\n\r\n").as_bytes(),
            bytes,
            b"\r\n",
        ]
        .concat()
    };
    let mut body = part("name=\"uses\"".to_owned(), uses.to_string().as_bytes());
    for (path, bytes) in files {
        body.extend(part(format!("name=\"file\"; filename=\"{path}\""), bytes));
    }
    body.extend(b"--edge--\r\n");
    // This installs the TLS provider that any HTTP client needs.
    drop(server.owner());
    let request = reqwest::Client::new().post(format!("{}/api/levels/{level}/import?auto=true", server.url));
    let request = request.bearer_auth(token).header("content-type", "multipart/form-data; boundary=edge");
    let response = request.body(body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

pub async fn post(server: &Server, files: &[File], uses: Value) -> Value {
    let (status, report) = post_as(server, &server.token, "yard", files, uses).await;
    assert_eq!(status, 200, "{report}");
    report
}

pub fn outcomes(report: &Value) -> Vec<&str> {
    report["files"].as_array().unwrap().iter().map(|file| file["outcome"].as_str().unwrap()).collect()
}

pub fn names(level: &Level, kind: Kind) -> Vec<&str> {
    let mut names: Vec<_> = level.of_kind(kind).into_iter().map(|(_, it)| it.name()).collect();
    names.sort_unstable();
    names
}

pub fn find(level: &Level, kind: Kind, name: &str) -> Id {
    level.of_kind(kind).into_iter().find(|(_, it)| it.name() == name).unwrap().0
}

pub fn material_of(level: &Level, mesh: &str) -> Id {
    level.own(find(level, Kind::Mesh, mesh), &field::MATERIALS.entry("0")).unwrap().as_id().unwrap()
}

pub fn shows(level: &Level, material: Id, name: &str) -> bool {
    let texture = level.own_fields(material).id(&field::BASE_COLOR_TEXTURE).unwrap();
    level.get(texture).unwrap().get(&field::IMAGE) == Some(BlobHash::of(&image(name)).into())
}

#[tokio::test]
async fn the_command_takes_a_folder_as_one_revision_and_names_the_bad_file() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let others = [
        file("kit/broken.glb", "glTF and then nothing"),
        file("kit/License.txt", "CC0"),
        file("kit/package.json", "{}"),
        file("kit/._wall.gltf", "what macOS leaves"),
        file("kit/glow.wesl", include_str!("../../examples/shaders/water.wesl")),
        file("kit/lib/noise.wesl", include_str!("../../examples/shaders/lib/noise.wesl")),
        file("moss.png", image("moss")),
    ];
    for (path, bytes) in pieces(&["wall", "door.gltf"], "day").into_iter().chain(others) {
        server.write(&path, bytes);
    }
    server.run_line("import kit --level yard --as-prefab=Wall").fails_with("one prefab name");
    let output = server.run_line("import kit moss.png --level yard --as-prefab").0;
    let [said, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(
        !output.status.success() && errors.contains("kit/broken.glb: ") && errors.contains("1 of 5 files"),
        "{errors}"
    );
    assert!(said.starts_with("Revision 2 of yard") && said.contains("Skipped 2 files"), "{said}");
    let level = current(&remote).await;
    assert_eq!(names(&level, Kind::Prefab), ["door", "wall"]);
    assert_eq!(names(&level, Kind::Texture), ["colormap", "moss"]);
    assert_eq!(names(&level, Kind::Material), ["Palette"]);
    assert_eq!(names(&level, Kind::Shader), ["glow"]);

    fs::remove_file(server.path("kit/broken.glb")).unwrap();
    assert!(
        server
            .run_line("import kit moss.png --level yard --as-prefab")
            .text()
            .starts_with("Nothing changed.")
    );
    server.run_line("undo yard").text();
    assert_eq!(current(&remote).await.live().iter().filter(|(id, _)| *id != Id::LEVEL).count(), 1);

    // With no placement, models that are much alike still each bring their own nodes.
    fs::copy(server.path("kit/wall.gltf"), server.path("kit/wall low.gltf")).unwrap();
    assert_eq!(server.json("import kit --level town")["added"]["node"], 3);
}

#[tokio::test]
async fn pieces_share_an_atlas_until_one_of_them_differs() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    post(&server, &pieces(&["door", "wall"], "day"), json!({})).await;
    post(&server, &loose(pieces(&["roof"], "day")), json!({})).await;
    let level = current(&remote).await;
    let palette = find(&level, Kind::Material, "Palette");
    assert!(["door", "roof", "wall"].iter().all(|mesh| material_of(&level, mesh) == palette));
    apply(&remote, [Command::update(palette).set(field::ROUGHNESS, 0.25)]).await;

    // The whole kit brings a new atlas, twice, in another order.
    for (order, atlas) in [(["door", "roof", "wall"], "dusk"), (["wall", "roof", "door"], "night")] {
        assert_eq!(post(&server, &pieces(&order, atlas), json!({})).await["held"], json!([]));
        let level = current(&remote).await;
        assert!(shows(&level, palette, atlas) && level.own_fields(palette).float(&field::ROUGHNESS) == 0.25);
        assert_eq!(
            [Kind::Prefab, Kind::Material, Kind::Texture].map(|kind| names(&level, kind).len()),
            [3, 1, 1]
        );
    }
    assert_eq!(post(&server, &pieces(&["wall"], "night"), json!({})).await["changed"], false);

    for piece in ["wall", "door"] {
        let report = post(&server, &loose(pieces(&[piece], "snow")), json!({})).await;
        assert_eq!((outcomes(&report), &report["held"]), (vec!["updated"], &json!([])));
    }
    let level = current(&remote).await;
    assert!(material_of(&level, "roof") == palette && shows(&level, palette, "night"));
    assert!(shows(&level, material_of(&level, "wall"), "snow"));
    assert_eq!(material_of(&level, "wall"), material_of(&level, "door"));
}

#[tokio::test]
async fn an_unnamed_material_is_known_again_although_its_texture_was_given_a_name() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let mut unused = model("wall", "Textures/colormap.png");
    unused["materials"][0].as_object_mut().unwrap().remove("name");
    unused["meshes"][0]["primitives"][0].as_object_mut().unwrap().remove("material");
    for (atlas, outcome) in [("day", "added"), ("day", "unchanged"), ("night", "updated")] {
        let mut files = pieces(&["wall"], atlas);
        files[0].1 = unused.to_string().into();
        assert_eq!(outcomes(&post(&server, &files, json!({})).await), [outcome]);
        let level = current(&remote).await;
        assert_eq!(
            (names(&level, Kind::Material), names(&level, Kind::Texture)),
            (vec![""], vec!["colormap"])
        );
    }
}

#[tokio::test]
async fn a_form_places_or_assigns_its_asset_in_the_same_revision() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let place = json!({"prefab": [{"op": "add", "kind": "node", "set": {"prefab": Uses::ASSET, "translation": [1, 0, 2]}}]});
    let report = post(&server, &pieces(&["wall"], "day"), place.clone()).await;
    assert_eq!((&report["revision"], &report["added"]["node"]), (&json!(2), &json!(2)));
    let level = current(&remote).await;
    let instance = level.users(find(&level, Kind::Prefab, "wall")).next().unwrap();
    assert_eq!(
        (level.name(instance), level.own_fields(instance).vector(&field::TRANSLATION)),
        ("wall", [1.0, 0.0, 2.0])
    );
    // A kit is not piled up at the point.
    assert_eq!(post(&server, &pieces(&["door", "roof"], "day"), place.clone()).await["added"]["node"], 2);
    // An image that has nothing to do with the model does not keep it from being placed.
    let files = [pieces(&["gate"], "day"), vec![file("kit/preview.png", image("preview"))]].concat();
    assert_eq!(outcomes(&post(&server, &files, place).await), ["added"; 2]);
    let level = current(&remote).await;
    assert_eq!(level.users_by(find(&level, Kind::Prefab, "gate"), field::PREFAB).count(), 1);

    let add = ["Bark", "Leaf"].map(|name| Command::add(Kind::Material).set(field::NAME, name));
    apply(&remote, add).await;
    let [bark, leaf] = ["Bark", "Leaf"].map(async |name| find(&current(&remote).await, Kind::Material, name));
    let (bark, leaf) = (bark.await, leaf.await);
    let assign = async |material: Id, version: &str| {
        let uses = json!({"texture": [{"op": "update", "id": material, "set": {"base_color_texture": Uses::ASSET}}]});
        post(&server, &[file("moss.png", image(version))], uses).await
    };
    assert_eq!(outcomes(&assign(bark, "green").await), ["added"]);
    assert_eq!(outcomes(&assign(bark, "greener").await), ["updated"]);
    assert_eq!(outcomes(&assign(leaf, "brown").await), ["added"]);
    let level = current(&remote).await;
    assert!(shows(&level, bark, "greener") && shows(&level, leaf, "brown"));

    // Every material has an albedo.png, so that name says nothing about which it is.
    for version in ["rock", "wood"] {
        assert_eq!(
            outcomes(&post(&server, &[file("albedo.png", image(version))], json!({})).await),
            ["added"]
        );
    }
    assert_eq!(
        names(&current(&remote).await, Kind::Texture),
        ["albedo", "albedo 2", "colormap", "moss", "moss 2", "preview"]
    );
}

#[tokio::test]
async fn a_drop_updates_a_level_from_its_own_files_and_holds_what_a_colleague_changed() {
    let server = Server::start();
    let toon =
        |more: &str| file("toon.wesl", format!("{}{more}", include_str!("../../examples/shaders/toon.wesl")));
    let mut files = pieces(&["hall"], "day");
    files.push(toon(""));
    assert_eq!(post(&server, &files, json!({})).await["added"].get("prefab"), None);

    let (remote, ben) = (server.owner().level("yard"), server.invite("Ben", Role::Editor).await);
    let hall = find(&current(&remote).await, Kind::Node, "hall");
    apply(&ben.level("yard"), [Command::update(hall).set(field::TRANSLATION, [5.0, 0.0, 0.0])]).await;
    assert_eq!(post_as(&server, ben.token(), "yard", &[toon("// Ben\n")], json!({})).await.1["updated"], 1);
    let mut moved = model("hall", "Textures/colormap.png");
    (moved["nodes"][0]["translation"], moved["nodes"][0]["scale"]) = (json!([1, 0, 0]), json!([2, 2, 2]));
    (files[0].1, files[3]) = (moved.to_string().into(), toon("// Mine\n"));
    let report = post(&server, &files, json!({})).await;
    let held: Vec<_> =
        report["held"].as_array().unwrap().iter().map(|it| it["field"].as_str().unwrap()).collect();
    assert!(held.contains(&"translation") && held.contains(&"source"), "{report}");
    let level = current(&remote).await;
    assert_eq!(
        [field::TRANSLATION, field::SCALE].map(|it| level.own_fields(hall).vector(&it)),
        [[5.0, 0.0, 0.0], [2.0; 3]]
    );

    server.run_line("export yard -o yard.json").text();
    let json = fs::read_to_string(server.path("yard.json")).unwrap().replace("Palette", "Paint");
    assert_eq!(post(&server, &[file("yard.json", json)], json!({})).await["updated"], 1);
}

#[tokio::test]
async fn a_form_reads_nothing_outside_itself_and_keeps_its_limits() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let refuses = async |files: &[File], status: u16, cause: &str| {
        let (got, problem) = post_as(&server, &server.token, "yard", files, json!({})).await;
        assert!(got == status && problem["error"].as_str().unwrap().contains(cause), "{got} {problem}");
    };
    // The image lies in the server's working folder.
    server.write("beside.png", image("beside"));
    for uri in ["beside.png", "../beside.png"] {
        let files = [file("wall.gltf", model("wall", uri).to_string()), file("the shape.bin", triangle(1.0))];
        refuses(&files, 400, "did not come along").await;
    }
    for path in ["../moss.png", "/moss.png"] {
        refuses(&[file(path, image("moss"))], 400, "not a relative path").await;
    }
    refuses(&[file("moss.png", image("a")), file("moss.png", image("b"))], 400, "two files are called").await;
    refuses(&[file("moss.png", "text"), file("bad.wesl", "fn (")], 400, "moss.png: it is not a PNG").await;
    refuses(&[file("a.txt", ""), file("b.txt", "")], 400, "no model, image, shader or level").await;
    let many: Vec<_> = (0..=MAX_IMPORT_FILES).map(|number| file(&format!("{number}.txt"), "")).collect();
    refuses(&many, 413, "at most 10000 files").await;
    let viewer = server.invite("Vera", Role::Viewer).await;
    assert_eq!(post_as(&server, viewer.token(), "yard", &pieces(&["wall"], "day"), json!({})).await.0, 403);
    assert_eq!(remote.info(None).await.unwrap().revision, 1);
}
