//! Cooking, verifying and unpacking, and a game that takes the result.

#[path = "../../examples/game/src/game.rs"]
mod game;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    thread,
};

use serde_json::{Value as Json, json};
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_model::{Kind, Level, field};

use crate::harness::{CommandOutput, Server, files_below, id, object, upload};
use setdress_sdk::api::Role;

/// The level `yard`: a node `Sign`, with a square mesh of the material `Paint`.
pub async fn yard(server: &Server) {
    let corners = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [-1.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
    let square = Geometry::new(Mode::TriangleStrip, None).with(POSITION, Array::from_floats(&corners));
    let remote = server.owner().level("yard");
    let blob = upload(&remote, square.encode().unwrap()).await;
    let paint = [(field::BASE_COLOR, [0.8, 0.2, 0.1, 1.0].into()), (field::DOUBLE_SIDED, true.into())];
    let level = Level::from_iter([
        object("Paint", Kind::Material, paint),
        object(
            "Board",
            Kind::Mesh,
            [(field::GEOMETRY, [blob].into()), (field::MATERIALS, [id("Paint")].into())],
        ),
        object("Sign", Kind::Node, [(field::MESH, id("Board").into())]),
    ]);
    remote.create("Start", &level).await.unwrap();
}

/// The answer to an edit that sets fields of the object with this name.
pub fn set(server: &Server, name: &str, fields: Json) -> CommandOutput {
    let edit = json!({ "commands": [{ "op": "update", "id": id(name), "set": fields }] });
    CommandOutput::of(server.command(&server.token).args(["apply", "yard", "-", "--json"]), &edit.to_string())
}

/// The names of the files below `folder` that end in `extension`.
fn files(folder: &Path, extension: &str) -> Vec<String> {
    let names = files_below(folder).into_iter().map(|path| path.file_name().unwrap().display().to_string());
    names.filter(|name| name.ends_with(extension)).collect()
}

#[tokio::test]
async fn a_patch_holds_only_new_shaders_and_verifies_as_the_full_cook_does() {
    let server = Server::start();
    yard(&server).await;
    let base = server.json("cook yard -o base.pack");
    assert_eq!(base["bytes"], fs::metadata(server.path("base.pack")).unwrap().len());
    set(&server, "Paint", json!({ "alpha_mode": "mask" })).json();
    let patch = server.json("cook yard -o patch.pack --base base.pack");
    let full = server.json("cook yard -o full.pack --no-cache");
    assert_eq!(server.json("verify base.pack patch.pack")["content"], full["content"]);
    server.run_line("cook yard --at 1 -o again.pack").text();
    assert!(server.read("again.pack") == server.read("base.pack"));

    server.run_line("unpack base.pack -o base").text();
    server.run_line("unpack patch.pack -o patch").text();
    let mut shaders = 0;
    for extension in [".spv", ".hlsl", ".metal", ".vert", ".frag"] {
        let [old, new] = ["base", "patch"].map(|folder| files(&server.path(folder), extension));
        assert!(!new.is_empty() && new.iter().all(|name| !old.contains(name)), "{extension}");
        shaders += new.len();
    }
    assert_eq!(patch["shaders"], shaders);
}

#[tokio::test]
async fn mistakes_with_packs_each_get_one_clear_message() {
    let server = Server::start();
    yard(&server).await;
    server.run_line("cook yard -o base.pack --profile web --library Shaders/{level}").text();
    set(&server, "Sign", json!({ "translation": [1, 0, 0] })).json();
    server.run_line("cook yard -o patch.pack --base base.pack").text();
    let base = server.read("base.pack");
    server.write("cut.pack", &base[..base.len() - 1]);
    server.write("notes.pack", "notes");
    server.run_line("export yard -o work.glb").text();
    let work = server.read("work.glb");
    for (line, cause) in [
        ("verify patch.pack", "patch.pack: this is a patch"),
        ("verify base.pack patch.pack patch.pack", "patch.pack: wrong base"),
        ("verify base.pack base.pack", "not a patch"),
        ("verify cut.pack", "cut.pack: the pack is cut short"),
        ("verify missing.pack", "cannot read missing.pack"),
        ("unpack notes.pack -o out", "not a Setdress pack"),
        ("cook yard -o base.pack --base ./base.pack", "would be lost"),
        ("cook yard -o work.glb", "is named as a level file"),
        ("export work.glb -o ./work.glb", "would be lost"),
        ("preview yard -o work.glb", ".png"),
        ("cook yard -o x.pack --base base.pack --profile mobile", "the bases are for web"),
        (
            "cook yard -o x.pack --base base.pack --library shaders/yard",
            "\"shaders/yard\" is mounted already",
        ),
        ("cook yard -o x.pack --library ../up", "cannot name a shader library"),
        ("cook yard -o x.pack --only Nothing", "no object is called"),
        ("cook yard -o x.pack --inline Sign", "no object is called"),
        ("cook yard -o x.pack --approved", "no revision of yard has been approved"),
    ] {
        server.run_line(line).fails_with(cause);
    }
    assert!(!server.path("x.pack").exists() && server.read("base.pack") == base);
    assert!(server.read("work.glb") == work);
}

#[tokio::test]
async fn what_was_approved_is_what_is_cooked_and_verified() {
    let server = Server::start_with(&[]);
    yard(&server).await;
    server.run_line("cook yard -o base.pack --profile web").text();
    set(&server, "Sign", json!({ "translation": [1, 0, 0] })).json();
    let approval = server.json("approve yard --profile web");
    set(&server, "Sign", json!({ "translation": [2, 0, 0] })).json();

    let patch = server.json("cook yard --approved --base base.pack -o approved.pack");
    assert_eq!((&patch["revision"], &patch["content"]), (&json!(2), &approval["content"]));
    let verified = server.json("verify base.pack approved.pack --approved yard");
    assert_eq!(verified["approval"], approval);
    server.run_line("cook yard --base base.pack -o newest.pack").text();
    server
        .run_line("verify base.pack newest.pack --approved yard")
        .fails_with("no approval of yard is for content");

    server
        .run_line("approve yard --check --profile web")
        .fails_with("revision 3 of yard is not approved for web");
    server.run_line("approve yard --check --at 2").fails_with("no revision of yard is approved for desktop");
    server.run_line("approve yard --check --profile web --at 2").text();
    server.run_line("approve yard --profile web").text();
    server.run_line("approve yard --profile web --at 1").text();
    assert_eq!(server.json("cook yard --approved -o x.pack")["revision"], 3);
    server.run_line("approve yard --profile web --at 1 --withdraw").text();
    let older = server.json("cook yard --approved --at 2 -o older.pack");
    assert_eq!(older["content"], approval["content"]);
    server.run_line("cook yard --approved --at 1 -o x.pack").fails_with("revision 1 of yard is not approved");

    let editor = server.invite("Eve", Role::Editor).await;
    server
        .run_as(&editor, ["approve", "yard", "--profile", "web", "--withdraw"])
        .fails_with("may not approve");
    let withdrawn = server.json("approve yard --profile web --withdraw -m Oops");
    assert_eq!((&withdrawn[0]["revision"], &withdrawn[0]["withdrawn"]["note"]), (&json!(3), &json!("Oops")));
    server.run_line("verify base.pack newest.pack --approved yard").fails_with("no approval of yard");
    assert_eq!(server.json("cook yard --approved -o x.pack")["revision"], 2);
    assert_eq!(server.json("approve yard --list"), json!([approval]));
    assert_eq!(server.json("approve yard --list --all")[1], withdrawn[0]);
}

/// Answers one request with `body`, and gives the address.
fn serve_once(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/patch.pack", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
        stream.write_all(&body).unwrap();
    });
    url
}

#[tokio::test]
async fn the_example_game_takes_a_patch_draws_what_the_worker_does_and_rolls_back() {
    let server = Server::start_with(&[]);
    yard(&server).await;
    server.run_line("cook yard -o base.pack").text();
    let toon = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shaders/toon.wesl");
    let toon = server.run(["import", toon, "--level", "yard", "--json"]).json();
    set(&server, "Paint", json!({ "shader": toon["shader"], "values.bands": 4 })).json();
    server.run_line("cook yard -o patch.pack --base base.pack").text();
    let preview = |at| {
        let url = format!("{}/api/levels/yard/preview.png?at={at}", server.url);
        let mut response =
            ureq::get(url).header("Authorization", format!("Bearer {}", server.token)).call().unwrap();
        response.body_mut().read_to_vec().unwrap()
    };
    let (before, after) = (preview(1), preview(3));
    assert!(before != after);

    let (mut game, picture) = (game::Game::default(), server.path("game.png"));
    let mut draw_after = |command: &str| {
        let accepted = game.run_command(command).is_ok();
        game.run_command(&format!("draw {}", picture.display())).unwrap();
        (accepted, fs::read(&picture).unwrap())
    };
    let patch = server.read("patch.pack");
    assert!(draw_after(&format!("mount {}", server.path("base.pack").display())) == (true, before.clone()));
    let cut_short = serve_once(patch[..patch.len() / 2].to_vec());
    assert!(draw_after(&format!("mount {cut_short}")) == (false, before.clone()));
    assert!(draw_after(&format!("mount {}", serve_once(patch))) == (true, after));
    assert!(draw_after("unmount") == (true, before));
}
