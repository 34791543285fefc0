//! Commands say what happened, and take the names that people know.

use setdress_blob::placeholder;
use setdress_model::{Command, Id, Kind, Op, Value, field};
use setdress_sdk::api::Role;

use crate::harness::{Server, apply, current, id, upload};

#[tokio::test]
async fn an_edit_fails_only_if_all_of_it_is_held() {
    let (server, _) = Server::with_level("yard", &["crate", "barrel"]).await;
    server.run_as(&server.invite("Bo", Role::Editor).await, ["lock", "yard", "crate"]).text();
    assert_eq!(
        server.run_line("edit yard update crate --set visible=false --json").wholly_held()["changed"],
        0
    );
    assert_eq!(server.json("edit yard update crate barrel --set visible=false")["changed"], 1);
    server.run_line("edit yard update barrel --set visible=false").text();
}

#[tokio::test]
async fn a_component_takes_an_objects_name_and_its_type_counts_as_used() {
    let (server, remote) = Server::with_level("yard", &["lever", "door"]).await;
    let declare = |name: &str| {
        let property = |ty: &str| Value::map([("type", ty.into())]);
        let add = Command::add(Kind::ComponentType).set(field::NAME, name);
        add.set("properties.target", property("reference")).set("properties.code", property("text"))
    };
    apply(&remote, [declare("switch"), declare("spare")]).await;
    server
        .run_line(
            "edit yard update lever --set components.switch.target=door --set components.switch.code=42",
        )
        .text();
    let lever = current(&remote).await.own_fields(id("lever"));
    assert_eq!(lever.id(&"components.switch.target".into()), Some(id("door")));
    assert_eq!(lever.text(&"components.switch.code".into()), Some("42"));
    let unused = server.run_line("assets yard --unused").text();
    assert!(unused.contains("spare") && !unused.contains("switch"), "{unused}");
}

#[tokio::test]
async fn names_stand_for_objects_inside_lists_maps_and_whole_components() {
    let (server, remote) = Server::with_level("yard", &["gate", "chest", "post"]).await;
    let declared = r#"{"key": {"type": "reference"}, "label": {"type": "text"},
        "keys": {"type": "list", "of": {"type": "reference"}}}"#;
    let door = Command::add(Kind::ComponentType).set(field::NAME, "door");
    let oak = Command::add(Kind::Material).id(id("Oak")).set(field::NAME, "Oak");
    let moss = Command::add(Kind::Texture).id(id("Moss")).set(field::NAME, "Moss");
    apply(&remote, [door.set(field::PROPERTIES, declared.parse::<Value>().unwrap()), oak, moss]).await;
    for (set, field, expected) in [
        (
            r#"components.door.keys=["chest","post"]"#,
            "components.door.keys",
            Value::list([id("chest"), id("post")]),
        ),
        (r#"components.door={"key":"chest"}"#, "components.door.key", id("chest").into()),
        (r#"components.door={"label":"chest"}"#, "components.door.label", "chest".into()),
        (r#"components={"door":{"keys":["post"]}}"#, "components.door.keys", Value::list([id("post")])),
        (r#"materials={"0":"Oak"}"#, "materials.0", id("Oak").into()),
        ("parameters.0.normal_texture=Moss", "parameters.0.normal_texture", id("Moss").into()),
    ] {
        server.run(["edit", "yard", "update", "gate", "--set", set]).text();
        assert_eq!(current(&remote).await.own(id("gate"), &field.into()), Some(expected), "{set}");
    }
    server
        .run_line(r#"edit yard update gate --set components.door.keys=["well"]"#)
        .fails_with("called \"well\"");
}

#[tokio::test]
async fn a_wrong_file_or_object_is_refused_with_its_cause() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    for (content, cause) in [("", "the file is empty"), (pointer, "git lfs pull")] {
        for (file, command) in [
            ("wall.png", "import --level yard"),
            ("yard.json", "import --level yard"),
            ("hills.r16", "terrain create yard Hills --range 0,1 --heightmap"),
        ] {
            server.write(file, content);
            server.run_line(&format!("{command} {file}")).fails_with(cause);
        }
    }
    let mut ktx2 = b"\xabKTX 20\xbb\r\n\x1a\n".to_vec();
    ktx2.resize(120, 0);
    // Its size, and the offset and the length of its one level.
    (ktx2[20], ktx2[24], ktx2[80], ktx2[88]) = (4, 4, 104, 16);
    for (length, cause) in [(60, "it is cut off"), (119, "it is cut off"), (120, "Basis Universal data\n")] {
        server.write("wall.ktx2", &ktx2[..length]);
        server.run_line("import wall.ktx2 --level yard").fails_with(cause);
    }
    server.write("wall.psd", [0, 0, 2]);
    server.run_line("import wall.psd --level yard").fails_with("images (.png, .jpg");
    server.run_line("edit yard delete").fails_with("no object is given");
    apply(&remote, [Command::new(Op::MakePrefab, [id("crate")])]).await;
    server.run_line("edit yard update crate/lid --set visible=false").fails_with("\"crate\" and then --part");
}

#[cfg(unix)]
#[tokio::test]
async fn a_line_break_in_a_files_name_starts_no_line_of_an_error() {
    let (server, _) = Server::with_level("yard", &[]).await;
    server.write("good.png", placeholder::image());
    for ending in ["png", "glb", "wesl"] {
        server.write(&format!("x~y.{ending}").replace('~', "\n"), "text");
    }
    for line in [
        "import x~y.png --level yard",
        "import x~y.png good.png --level yard",
        "import x~y.glb --level yard",
        "import x~y.wesl --level yard",
        "import x~y.lost --level yard",
        "show x~y.glb",
        "apply yard x~y.lost",
        "export yard -o x~y.tga",
        "terrain create yard Hills --heightmap x~y.png",
        "restore x~y.lost --data fresh",
    ] {
        let refusal = server.run(line.split(' ').map(|word| word.replace('~', "\n")));
        refusal.fails_with("x\\ny");
        assert!(!refusal.messages().contains("x\n"), "{line}");
    }
}

#[tokio::test]
async fn the_levels_own_fields_are_set_with_no_object_or_by_its_name() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    for (object, exposure) in [("", 2.0_f32), (" yard", 3.0)] {
        server.run_line(&format!("edit yard update{object} --set exposure={exposure}")).text();
        assert_eq!(current(&remote).await.own(Id::LEVEL, &field::EXPOSURE), Some(exposure.into()));
    }
}

#[tokio::test]
async fn show_lists_a_terrains_layer_once() {
    let (server, _) = Server::with_level("yard", &[]).await;
    server.run_line("terrain create yard Hills --size 9").text();
    server.run_line("terrain layer yard Grass").text();
    assert_eq!(server.run_line("show yard").text().matches("Grass").count(), 1);
}

#[tokio::test]
async fn an_invitation_to_a_level_that_does_not_exist_must_say_so() {
    let (server, _) = Server::with_level("yard", &[]).await;
    server.run_line("invite ana --level yard --level yrad").fails_with("there is no level \"yrad\"");
    assert_eq!(server.owner().tokens().await.unwrap().len(), 1);
    let token = server.json("invite ana --level yard --new-level night")["token"].take();
    server.run_as(&server.client(token.as_str().unwrap()), ["create", "night"]).text();
}

#[tokio::test]
async fn a_line_break_in_a_name_starts_no_line_of_an_error() {
    let server = Server::start();
    let name = "crate\nerror: the disk is gone";
    server.create("yard", &[name]).await;
    server.run_as(&server.invite("Bo", Role::Editor).await, ["lock", "yard", name]).text();
    let refusal = server.run(["lock", "yard", name]);
    refusal.fails_with("crate\\nerror: the disk is gone");
    assert_eq!(refusal.messages().lines().count(), 1);
}

#[tokio::test]
async fn a_preview_counts_what_is_in_view_and_can_be_aimed_at_an_object() {
    let server = Server::start_with(&[]);
    let remote = server.create("yard", &["near", "far", "empty"]).await;
    let blob = upload(&remote, placeholder::geometry().encode().unwrap()).await;
    let mesh = Command::add(Kind::Mesh).id(id("gem")).set(field::GEOMETRY, Value::list([blob]));
    let inside = Command::add(Kind::Node).set(field::PARENT, id("far")).set(field::MESH, id("gem"));
    let far = Command::update(id("far")).set(field::TRANSLATION, [500, 0, 0]);
    apply(&remote, [mesh, Command::update(id("near")).set(field::MESH, id("gem")), far, inside]).await;
    let preview = |view: &str| server.run_line(&format!("preview yard -o yard.png --size 64x64 {view}"));
    let sky = preview("--view 0,9,0,0,20,1").text();
    assert!(sky.contains("Drew 0 of 2 objects") && sky.contains("Nothing is in view"), "{sky}");
    assert!(preview("--look-at far").text().contains("Drew 1 of 2 objects"));
    let picked = server.json("pick yard 32,32 --size 64x64 --look-at near");
    assert_eq!(picked[0]["name"], "near");
    preview("--look-at empty").fails_with("nothing to look at");
}
