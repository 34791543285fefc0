//! A broken asset is refused where it would come in, and one that is there already costs only itself.

use std::fs;

use serde_json::json;
use setdress_blob::placeholder;
use setdress_model::{BlobHash, Command, Edit, Kind, Level, Seen, Value, Write, field};
use setdress_sdk::api::Code;

use crate::harness::{Server, apply, current, id, image, object, upload};

fn cut_off() -> Vec<u8> {
    let whole = placeholder::image();
    whole[..whole.len() / 2].to_vec()
}

fn geometry() -> Vec<u8> {
    placeholder::geometry().encode().unwrap()
}

#[tokio::test]
async fn a_command_a_write_and_a_new_level_cannot_name_a_blob_that_its_field_cannot_use() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    for (kind, field, bytes, cause) in [
        (Kind::Texture, field::IMAGE, cut_off(), "it is cut off"),
        (Kind::Texture, field::IMAGE, geometry(), "it is geometry"),
        (Kind::Terrain, field::HEIGHTMAP, cut_off(), "it is cut off"),
        (Kind::Mesh, field::GEOMETRY, image("wall"), "is not geometry"),
        (Kind::Mesh, field::GEOMETRY, geometry()[..40].to_vec(), "cut short"),
        (Kind::Skin, field::INVERSE_BIND_MATRICES, geometry(), "is not an array"),
        (Kind::Animation, field::CURVES, b"text".to_vec(), "is not animation curves"),
    ] {
        let hash = upload(&remote, bytes.clone()).await;
        let value = if field == field::GEOMETRY { Value::list([hash]) } else { hash.into() };
        let add = Edit::new("", [Command::add(kind).set(field.clone(), value.clone())]);
        let refusal = remote.edit(&add).await.unwrap_err();
        assert!(refusal.code() == Some(Code::Invalid) && refusal.to_string().contains(cause), "{refusal}");

        let asset = apply(&remote, [Command::add(kind)]).await.created[0];
        let write =
            Write { object: asset, field: field.clone(), seen: Seen::Current, value: Some(value.clone()) };
        let answer = remote.submit("", vec![write]).await.unwrap();
        assert!(answer.changed == 0 && answer.held[0].detail.contains(cause), "{answer:?}");

        let other = server.owner().level("shed");
        upload(&other, bytes).await;
        let refusal =
            other.create("", &Level::from_iter([object("Bad", kind, [(field, value)])])).await.unwrap_err();
        assert!(refusal.to_string().contains("\"Bad\"") && refusal.to_string().contains(cause), "{refusal}");
    }
    assert!(current(&remote).await.blobs().is_empty());
}

#[tokio::test]
async fn a_file_with_an_image_that_cannot_be_drawn_is_refused_by_the_command_and_over_http() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    let avif = include_str!("files/avif.gltf");
    server.write("avif.gltf", avif);
    server.write("wall.png", cut_off());
    let textures = json!([{"name": "Wall", "source": 0}]);
    let file = json!({"asset": {"version": "2.0"}, "images": [{"uri": "wall.png"}], "textures": textures});
    server.write("cut.gltf", file.to_string());
    server.write("old wall.png", cut_off());
    let images = json!([{"uri": "wall.png"}, {"name": "Bricks", "uri": "old%20wall.png"}]);
    let file = json!({"asset": {"version": "2.0"}, "images": images, "textures": [{"source": 1}]});
    server.write("bare.gltf", file.to_string());
    for level in ["yard", "new"] {
        server.run(["import", "avif.gltf", "--level", level]).fails_with("AVIF cannot be drawn or cooked");
        server
            .run(["import", "cut.gltf", "--level", level])
            .fails_with(r#"images[0] in "wall.png" of the texture "Wall" cannot be read: it is cut off"#);
        server
            .run(["import", "bare.gltf", "--level", level])
            .fails_with(r#"images[1] "Bricks" in "old wall.png" of the texture "old wall" cannot be read"#);
        let path = format!("/api/levels/{level}/import");
        let response =
            crate::socket::request(&server, &server.token, reqwest::Method::POST, &path, avif).await;
        assert_eq!(response.status(), 400);
        let text = response.text().await.unwrap();
        assert!(text.contains("AVIF") && text.contains("images[0]") && !text.contains("base64"), "{text}");
    }
    let levels = server.owner().levels().await.unwrap();
    assert_eq!(levels.iter().map(|it| (&*it.name, it.revision)).collect::<Vec<_>>(), [("yard", 1)]);
}

#[tokio::test]
async fn a_stored_level_with_broken_assets_opens_and_is_drawn_and_exported_with_placeholders() {
    let server = Server::start_with(&[]);
    let blobs = [cut_off(), geometry(), b"text".to_vec()];
    let [cut, shape, text] = blobs.each_ref().map(|bytes| BlobHash::of(bytes));
    let mesh = |name, blob| {
        object(
            name,
            Kind::Mesh,
            [(field::GEOMETRY, Value::list([blob])), (field::MATERIALS, Value::list([id("Paint")]))],
        )
    };
    let level = Level::from_iter([
        object("Wall", Kind::Texture, [(field::IMAGE, cut.into())]),
        object("Paint", Kind::Material, [(field::BASE_COLOR_TEXTURE, id("Wall").into())]),
        mesh("Good", shape),
        mesh("Rubble", text),
        object("Wave", Kind::Animation, [(field::CURVES, text.into())]),
        object(
            "Rig",
            Kind::Skin,
            [(field::INVERSE_BIND_MATRICES, text.into()), (field::JOINTS, Value::list([id("A")]))],
        ),
        object("A", Kind::Node, [(field::MESH, id("Good").into())]),
        object("B", Kind::Node, [(field::MESH, id("Rubble").into()), (field::SKIN, id("Rig").into())]),
    ]);
    server.write("old.json", level.to_json(1));

    for bytes in blobs {
        server.write(&format!("old.blobs/{}", BlobHash::of(&bytes)), bytes);
    }
    let assert_names_all = |line: &str| {
        let result = server.run_line(line).json();
        let warnings = result["warnings"].to_string();
        assert!(["Wall", "Rubble", "Wave", "Rig"].iter().all(|name| warnings.contains(name)), "{warnings}");
        result
    };
    assert_names_all("import old.json --level yard --json");
    assert_eq!(assert_names_all("preview yard -o yard.png --size 64x64 --json")["objects_in_view"], 2);
    assert_names_all("export yard -o yard.glb --json");
    server.run_line("import yard.glb --level copy").fails_with("exported with placeholders");
    server.run_line("cook yard -o yard.pack").fails_with("cannot cook");

    let remote = server.owner().level("yard");
    let whole = upload(&remote, image("wall")).await;
    apply(&remote, [Command::update(id("Wall")).set(field::IMAGE, whole)]).await;
    let warnings = server.json("preview yard -o yard.png --size 64x64")["warnings"].to_string();
    assert!(!warnings.contains("Wall") && warnings.contains("Rubble"), "{warnings}");
}

fn blob_file(hash: BlobHash) -> String {
    format!("data/blobs/{:.2}/{hash}", hash.to_string())
}

#[tokio::test]
async fn lost_blobs_are_drawn_and_exported_as_placeholders_until_they_are_back() {
    let server = Server::start_with(&[]);
    let remote = server.create("yard", &[]).await;
    let shape = setdress_geometry::Geometry { indices: Some(vec![0, 1, 4]), ..placeholder::geometry() };
    let blobs = [image("wall"), shape.encode().unwrap(), placeholder::grid()];
    let [wall, rock, hills] = blobs.each_ref().map(|bytes| BlobHash::of(bytes));
    let upload_all = async || {
        for bytes in blobs.clone() {
            upload(&remote, bytes).await;
        }
    };
    upload_all().await;
    let add = |kind, name| Command::add(kind).id(id(name)).set(field::NAME, name);
    let commands = [
        add(Kind::Texture, "Wall").set(field::IMAGE, wall),
        add(Kind::Material, "Paint").set(field::BASE_COLOR_TEXTURE, id("Wall")),
        add(Kind::Mesh, "Rock").set(field::GEOMETRY, [rock]).set(field::MATERIALS, [id("Paint")]),
        add(Kind::Terrain, "Hills").set(field::HEIGHTMAP, hills).set(field::COLUMNS, 65).set(field::ROWS, 65),
        add(Kind::Node, "A").set(field::MESH, id("Rock")),
        add(Kind::Node, "B").set(field::TERRAIN, id("Hills")),
    ];
    apply(&remote, commands).await;
    let get = async |path: &str| {
        let path = format!("/api/levels/yard/{path}");
        let response = crate::socket::request(&server, &server.token, reqwest::Method::GET, &path, "").await;
        let response = response.error_for_status().unwrap();
        (format!("{:?}", response.headers()), response.bytes().await.unwrap())
    };
    server.run_line("export yard -o whole.json").text();
    [wall, rock].into_iter().for_each(|hash| fs::remove_file(server.path(&blob_file(hash))).unwrap());
    server.write(&blob_file(hills), "damaged");

    let preview = "preview yard -o yard.png --size 64x64";
    for line in [
        preview,
        "export yard -o yard.glb",
        "export yard -o bare.glb --no-stamps",
        "export yard -o yard.json",
    ] {
        let warnings = server.json(line)["warnings"].to_string();
        assert!(["Wall", "Rock", "Hills", "is lost"].iter().all(|it| warnings.contains(it)), "{warnings}");
        assert!(!warnings.contains("cut off") && !warnings.contains("not a blob"), "{warnings}");
    }
    assert!(get("export.glb").await.0.contains("is lost"));
    let (headers, with_placeholders) = get("preview.png?size=64x64").await;
    assert!(headers.contains("lost_blobs"), "{headers}");
    server.run_line("cook yard -o yard.pack").fails_with("importing its original file again mends it");

    upload_all().await;
    assert_ne!(get("preview.png?size=64x64").await.1, with_placeholders);
    assert_eq!(server.json(preview)["warnings"], json!([]));
    server.run_line("preview whole.json -o whole.png --size 64x64").text();
    assert_eq!(server.read("yard.png"), server.read("whole.png"));
    for line in ["import yard.glb --level yard", "import yard.glb --level copy", "cook bare.glb -o bare.pack"]
    {
        server.run_line(line).fails_with("exported with placeholders");
    }
    let mut unmarked = server.read("yard.glb");
    let mark = memchr::memmem::find(&unmarked, b"setdress_placeholders").unwrap();
    unmarked[mark] = b'x';
    server.write("yard.glb", unmarked);
    server.run_line("import yard.glb --level yard").text();
    let named = current(&remote).await.blobs();
    assert!([wall, rock, hills].iter().all(|hash| named.contains(hash)), "no placeholder comes back in");
    server.run_line("export yard -o yard.glb").text();
    server.run_line("import yard.glb --level copy").text();

    // A file that cannot be read just now is not lost, and the last good export stays.
    let good = server.read("yard.glb");
    fs::remove_file(server.path(&blob_file(wall))).unwrap();
    fs::create_dir(server.path(&blob_file(wall))).unwrap();
    server.run_line("export yard -o yard.glb").fails_with(&wall.to_string());
    assert_eq!(server.read("yard.glb"), good);
    let path = "/api/levels/yard/export.glb";
    let response = crate::socket::request(&server, &server.token, reqwest::Method::GET, path, "").await;
    assert_eq!(response.status(), 503);
}

#[tokio::test]
async fn a_check_reports_a_lost_blob_with_what_uses_it() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let (old, new) = (upload(&remote, image("old")).await, upload(&remote, image("new")).await);
    let add = Command::add(Kind::Texture).set(field::NAME, "Wall").set(field::IMAGE, old);
    let texture = apply(&remote, [add]).await.created[0];
    apply(&remote, [Command::update(texture).set(field::IMAGE, new)]).await;
    for hash in [old, new] {
        fs::remove_file(server.path(&blob_file(hash))).unwrap();
    }
    let store = setdress_store::Store::open_beside(&server.path("data")).unwrap();
    let text = setdress_room::check(&store, &store.levels().unwrap()[0]).unwrap_err().error;
    assert!(text.contains(&format!(r#"{new} is missing (used by the texture "Wall")"#)), "{text}");
    assert!(text.contains(&format!(r#"{old} is missing (used by the texture "Wall" in earlier"#)), "{text}");
}
