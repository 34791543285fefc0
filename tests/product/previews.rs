//! The worker and the picture commands, on a real server.

use std::{fs, io::Cursor, path::Path, process::Command};

use serde_json::json;
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_model::{Command as Change, Edit, Id, Kind, Level, Value, field};
use setdress_sdk::{
    Remote, SessionEvent,
    api::{Code, Role, Task},
};

use crate::harness::{
    CommandOutput, Process, RunToEnd, Server, TIMEOUT, apply, current, eventually, id, object, setdress,
    upload,
};

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];
/// From here the tiles `Left` and `Right` are at x = 30 and x = 90, y = 30.
const VIEW: [&str; 4] = ["--size", "120x60", "--view", "0,0,10,0,0,0,22.62"];

/// Two red tiles, four metres apart.
async fn tiles(server: &Server) -> Remote {
    let corners = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]];
    let tile = Geometry::new(Mode::Triangles, Some(vec![0, 1, 2, 0, 2, 3]))
        .with(POSITION, Array::from_floats(&corners));
    let remote = server.owner().level("yard");
    let blob = upload(&remote, tile.encode().unwrap()).await;
    let paint = |name, color: [f32; 4]| {
        object(name, Kind::Material, [(field::BASE_COLOR, color.into()), (field::UNLIT, true.into())])
    };
    let node = |name, x: f32| {
        let place = (field::TRANSLATION, [x, 0.0, 0.0].into());
        object(name, Kind::Node, [(field::MESH, id("Tile").into()), place])
    };
    let mesh = [(field::GEOMETRY, Value::list([blob])), (field::MATERIALS, Value::list([id("Red")]))];
    let objects = [
        paint("Red", [1.0, 0.0, 0.0, 1.0]),
        paint("Blue", [0.0, 0.0, 1.0, 1.0]),
        object("Tile", Kind::Mesh, mesh),
        node("Left", -2.0),
        node("Right", 2.0),
    ];
    remote.create("Start", &Level::from_iter(objects)).await.unwrap();
    remote
}

async fn paint(remote: &Remote, node: &str, material: &str) {
    let change = Change::update(id(node)).set(field::MATERIALS.entry(0), id(material));
    remote.edit(&Edit::new(format!("Paint {node}"), [change])).await.unwrap();
}

/// Its width and height, and its colours at y = 30.
fn read_png(bytes: &[u8]) -> ((u32, u32), Vec<[u8; 3]>) {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    let row = pixels.chunks(frame.line_size).nth(30).unwrap().chunks(frame.color_type.samples());
    ((frame.width, frame.height), row.map(|pixel| [pixel[0], pixel[1], pixel[2]]).collect())
}

fn tile_colors(path: &Path) -> [[u8; 3]; 2] {
    let (_, row) = read_png(&fs::read(path).unwrap());
    [row[30], row[90]]
}

fn preview(server: &Server, more: &[&str]) -> CommandOutput {
    server.run([&["preview", "yard", "-o", "out.png"], &VIEW[..], more].concat())
}

#[tokio::test]
async fn a_requests_picture_and_cost_are_those_of_what_would_land() {
    let server = Server::start_with(&[]);
    let yard = tiles(&server).await;
    server.run_line("branch yard night").text();
    let night = server.owner().level("night");
    // Only the branch has this blob.
    let corners = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [0.0, 1.0, 0.0]];
    let wedge = Geometry::new(Mode::Triangles, None).with(POSITION, Array::from_floats(&corners));
    let blob = upload(&night, wedge.encode().unwrap()).await;
    let add = |name: &str, mesh: &str, y: i32| {
        let node = Change::add(Kind::Node).id(id(name)).set(field::NAME, name).set(field::MESH, id(mesh));
        node.set(field::TRANSLATION, [0, y, 0])
    };
    let mesh = Change::add(Kind::Mesh).id(id("Wedge")).set(field::GEOMETRY, Value::list([blob]));
    apply(&night, [mesh, add("Roof", "Wedge", 2), add("Slip", "Tile", -2)]).await;
    paint(&night, "Left", "Blue").await;
    server.run_line("request new yard Night --branch night").text();
    apply(
        &yard,
        [add("Sign", "Tile", 4), Change::update(id("Left")).set(field::MATERIALS.entry(0), id("Red"))],
    )
    .await;
    server.run_line(r#"edit yard update --set budget={"triangles":7}"#).text();

    let choices = "yard 1 --take 1 --leave-out Slip";
    let cost = server.json(&format!("request cost {choices}"));
    assert_eq!([&cost["before"]["triangles"], &cost["after"]["triangles"]], [6, 7]);
    server.run_line("request cost yard 1").fails_with("triangles is 9, and the budget is 7");
    let sides = |line: &str| {
        server.run_line(&format!("{line} --size 120x60 -o out.png")).text();
        let (size, row) = read_png(&server.read("out.png"));
        assert_eq!(size, (240, 60));
        [row[..120].to_vec(), row[120..].to_vec()]
    };
    assert!(!sides("request preview yard 1 --plain")[1].contains(&BLUE));
    let [before, after] = sides(&format!("request preview {choices} --plain"));
    assert!(before.contains(&RED) && !before.contains(&BLUE) && after.contains(&BLUE));
    assert!(!sides(&format!("request preview {choices}"))[1].contains(&BLUE), "a changed tile is tinted");
    let [before, after] = sides(&format!("request preview {choices} --clash 1 --plain"));
    assert_eq!([before[60], after[60]], [RED, BLUE]);
    server.run_line("request preview yard 1 --area 9 -o out.png").fails_with("no such area");
    server.run_line("request cost yard 1 --outcome 3-0").fails_with("has changed since you looked");

    let task = json!({ "request_cost": { "of": { "request": 1, "query": {}, "branch": "night" } } });
    let refusal = yard.run(None, &serde_json::from_value(task).unwrap()).await.unwrap_err();
    assert!(refusal.to_string().contains("request's own path"), "{refusal}");

    let shown = server.json(&format!("request show {choices}"));
    server
        .run_line(&format!("request approve {choices} --outcome {}", shown["outcome"].as_str().unwrap()))
        .text();
    server.run_line("request merge yard 1").text();
    assert_eq!(server.json("request cost yard 1"), cost);
    let merged = server.json("cost yard --since 3");
    assert_eq!(merged["total"], cost["after"]);

    // In a range, the result is its end without what is to be taken back.
    server.run_line("request new yard Day --since 1").text();
    let cost = server.json("request cost yard 2 --leave-out Sign");
    assert_eq!([&cost["before"]["triangles"], &cost["after"]["triangles"]], [4, 5]);
    assert_eq!(setdress_cook::Profile::ALL.map(|it| it.name), setdress_sdk::api::PROFILES);
}

#[tokio::test]
async fn a_requests_picture_outlines_lamps_and_spawn_points() {
    let server = Server::start_with(&[]);
    let yard = tiles(&server).await;
    let node = |name: &str, x: i32| Change::add(Kind::Node).id(id(name)).set(field::TRANSLATION, [x, 0, 0]);
    let bulb = Change::add(Kind::Light).id(id("Bulb"));
    let lamp = node("Lamp", -1).set(field::LIGHT, id("Bulb"));
    apply(&yard, [bulb, lamp, node("Old", 0).set(field::MARKER, "spawn")]).await;
    yard.branch("night", None).await.unwrap();
    let dimmed = Change::update(id("Bulb")).set(field::INTENSITY, 0.5);
    let spawn = node("New", 1).set(field::MARKER, "spawn");
    apply(&server.owner().level("night"), [dimmed, Change::delete(id("Old")), spawn]).await;
    server.run_all(["request new yard Night --branch night", "request preview yard 1 -o out.png"]);

    let picture = image::open(server.path("out.png")).unwrap().into_rgb8();
    let sides = |color: [u8; 3]| {
        [0, 1].map(|side| picture.enumerate_pixels().any(|(x, _, it)| x / 640 == side && it.0 == color))
    };
    let [green, yellow, red] = [[40, 230, 90], [255, 190, 0], [255, 50, 50]].map(sides);
    assert_eq!([green, yellow, red], [[false, true], [true, true], [true, false]]);
}

fn without_adapter(command: &mut Command) -> &mut Command {
    command.env("WGPU_BACKEND", "vulkan");
    command.env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json")
}

fn default_preview() -> Task {
    Task::Preview { width: 1280, height: 720, camera: None, view: None, against: None }
}

async fn worker_is_there(remote: &Remote) {
    remote.run(None, &Task::Content { profile: "web".into() }).await.unwrap();
}

#[tokio::test]
async fn a_preview_shows_each_revision_the_same_from_the_worker_a_file_or_no_worker() {
    let mut pictures = Vec::new();
    for server in [Server::start_with(&[]), Server::start()] {
        let remote = tiles(&server).await;
        paint(&remote, "Left", "Blue").await;
        let report = preview(&server, &["--json"]).json();
        assert_eq!((&report["objects"], &report["revision"]), (&json!(2), &json!(2)));
        assert!(report["pipeline_binds"].as_u64() > Some(0) && report["adapter"].as_str() > Some(""));
        assert_eq!(tile_colors(&server.path("out.png")), [BLUE, RED]);
        pictures.push(server.read("out.png"));

        let unbatched = preview(&server, &["--json", "--batching", "off"]).json();
        assert!(unbatched["draw_calls"].as_u64() > report["draw_calls"].as_u64());
        pictures.push(server.read("out.png"));
        server.run(["export", "yard", "-o", "yard.glb"]).text();
        setdress(server.home.path()).args(["preview", "yard.glb", "-o", "file.png"]).args(VIEW).run().text();
        pictures.push(server.read("file.png"));

        preview(&server, &["--at", "1"]).text();
        assert_eq!(tile_colors(&server.path("out.png")), [RED, RED]);
    }
    assert!(pictures.iter().all(|picture| *picture == pictures[0]));
}

#[tokio::test]
async fn a_worker_on_its_own_follows_edits_and_outlives_the_server() {
    let mut server = Server::start();
    let remote = tiles(&server).await;
    let viewer = server.invite("vi", Role::Viewer).await;
    server.run_as(&viewer, ["worker"]).fails_with("may not take jobs");
    let token = server.invite("farm", Role::Worker).await;
    let _worker = Process(
        server.command(token.token()).arg("worker").stderr(std::process::Stdio::null()).spawn().unwrap(),
    );

    let view = Some(VIEW[3].to_owned());
    let task = Task::Preview { width: 120, height: 60, camera: None, view, against: None };
    for (node, expected) in [("Left", [BLUE, RED]), ("Right", [BLUE, BLUE])] {
        paint(&remote, node, "Blue").await;
        let (_, row) = read_png(&viewer.level("yard").run(None, &task).await.unwrap().1.bytes);
        assert_eq!([row[30], row[90]], expected);
        server.restart();
        eventually("the server answers", async || remote.info(None).await.is_ok()).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_servers_own_worker_is_replaced_if_it_crashes_and_ends_with_the_server() {
    let mut server = Server::start_with(&[]);
    let remote = tiles(&server).await;
    let server_pid = server.process.as_ref().unwrap().0.id();
    let child = || {
        let threads = fs::read_dir(format!("/proc/{server_pid}/task")).unwrap();
        let lists =
            threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok());
        lists.collect::<String>().trim().to_owned()
    };
    worker_is_there(&remote).await;
    let first = child();
    assert!(Command::new("sh").args(["-c", "kill -KILL $0", &first]).status().unwrap().success());
    eventually("another worker starts", async || ![first.as_str(), ""].contains(&child().as_str())).await;
    paint(&remote, "Left", "Blue").await;
    worker_is_there(&remote).await;

    let status = format!("/proc/{}/status", child());
    server.kill();
    let has_ended = async || fs::read_to_string(&status).map_or(true, |it| it.contains("zombie"));
    eventually("the worker ends", has_ended).await;
}

#[tokio::test]
async fn pictures_and_orders_come_over_http_and_new_previews_are_announced() {
    let server = Server::start_with(&[]);
    let remote = tiles(&server).await;
    let session = remote.open().await.unwrap();
    let (_, mut events) = session.subscribe();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let url = |path: &str| format!("{}/api/levels/yard/{path}", server.url);
    let get = async |path: &str| http.get(url(path)).bearer_auth(&server.token).send().await.unwrap();

    assert_eq!(read_png(&get("preview.png").await.bytes().await.unwrap()).0, (1280, 720));
    let announced = async { while !matches!(events.next().await, Some(SessionEvent::Preview(1))) {} };
    tokio::time::timeout(TIMEOUT, announced).await.unwrap();
    let thumbnail = get(&format!("thumbnail.png?object={}&size=60x60", id("Blue"))).await;
    let (size, row) = read_png(&thumbnail.bytes().await.unwrap());
    assert_eq!((size, row[30]), ((60, 60), BLUE));
    for (query, status) in
        [("size=8192x8192", 413), ("size=9x", 400), ("camera=None", 404), ("view=1,2", 400), ("at=7", 404)]
    {
        assert_eq!(get(&format!("preview.png?{query}")).await.status(), status, "{query}");
    }

    let order =
        async |order| http.post(url("orders")).bearer_auth(&server.token).json(&order).send().await.unwrap();
    let cost: serde_json::Value = order(json!({ "cost": { "since": 1 } })).await.json().await.unwrap();
    assert_eq!(cost["total"]["triangles"], 4);
    assert_eq!(order(json!({ "cost": { "since": 5 } })).await.status(), 400);
    assert_eq!(order(json!({ "dance": 1 })).await.status(), 400);
    assert_eq!(order(json!({ "compare": { "against": 99 } })).await.status(), 404);
}

#[tokio::test]
async fn a_reviewer_can_compare_film_bisect_pick_and_cost() {
    let server = Server::start_with(&[]);
    let remote = tiles(&server).await;
    worker_is_there(&remote).await;
    for (node, material) in [("Right", "Blue"), ("Right", "Red"), ("Left", "Blue"), ("Right", "Blue")] {
        paint(&remote, node, material).await;
    }
    let run = |arguments: &[&str]| server.run([arguments, &VIEW[..], &["--json"]].concat()).json();

    assert_eq!(preview(&server, &["--against", "4", "--json"]).json()["changed"], 1);
    assert_eq!(read_png(&server.read("out.png")).0, (240, 60));
    let film = run(&["replay", "yard", "-o", "film.png", "--from", "5", "--to", "3"]);
    assert_eq!(
        film["captions"],
        json!(["5 · owner: Paint Right", "4 · owner: Paint Left", "3 · owner: Paint Right"])
    );
    let animation = png::Decoder::new(Cursor::new(server.read("film.png"))).read_info().unwrap();
    assert_eq!(animation.info().animation_control.unwrap().num_frames, 3);
    assert_eq!(run(&["bisect", "yard", "--region", "20,20,20x20"])["revision"], 4);
    assert_eq!(run(&["pick", "yard", "90,30"])[0]["name"], "Right");
    assert!(server.run(["preview", "yard", "--explain"]).text().contains("first of its view"));
    server.run(["thumbnail", "yard", "Tile", "-o", "tile.png"]).text();

    assert_eq!(server.run(["cost", "yard", "--json"]).json()["revisions"].as_array().unwrap().len(), 4);
    let budget = Change::update(Id::LEVEL).set(field::BUDGET, Value::map([("triangles", 3.into())]));
    remote.edit(&Edit::new("Set a budget", [budget])).await.unwrap();
    server.run(["cost", "yard"]).fails_with("triangles is 4, and the budget is 3");
}

#[tokio::test]
async fn mistakes_get_one_clear_message_and_leave_no_file() {
    let server = Server::start();
    tiles(&server).await;
    for (arguments, cause) in [
        ("preview yard -o out.png --size 100000x100000", "a side is 1 to 8192 pixels"),
        ("preview yard -o out.png --camera Tower", "no camera named \"Tower\""),
        ("preview yard -o out.png --at 9", "no revision 9"),
        ("preview yard -o out.jpg", "should end in .png"),
        ("preview missing.glb -o out.png", "cannot read missing.glb"),
        ("replay yard -o out.mp4", "should end in .png, .apng or .gif"),
        ("bisect yard", "nothing to search"),
        ("pick yard 2000,5", "not inside the 1280x720 picture"),
    ] {
        server.run_line(arguments).fails_with(cause);
    }
    assert!(!server.path("out.png").exists());
}

#[tokio::test]
async fn with_no_adapter_pictures_fail_clearly_and_editing_and_cooking_work() {
    let mut server = Server::start_with(&[]);
    server.restart_by(without_adapter);
    let remote = tiles(&server).await;
    paint(&remote, "Left", "Blue").await;
    let refusal = remote.run(None, &default_preview()).await.unwrap_err();
    assert!(refusal.code() == Some(Code::Unavailable) && refusal.to_string().contains("no graphics adapter"));
    let ran =
        without_adapter(&mut server.command(&server.token)).args(["preview", "yard", "-o", "out.png"]).run();
    ran.fails_with("no graphics adapter");
    assert_eq!(ran.messages().lines().count(), 1);

    let pack = remote.run(None, &Task::Pack { profile: "web".into(), base: None }).await.unwrap().1;
    server.write("yard.pack", pack.bytes);
    server.run(["verify", "yard.pack"]).text();
    // A machine that has an adapter draws by itself.
    preview(&server, &[]).text();
    assert_eq!(tile_colors(&server.path("out.png")), [BLUE, RED]);
}

#[tokio::test]
async fn look_at_takes_a_part_of_an_instance_and_refuses_by_name() {
    let server = Server::start();
    let remote = tiles(&server).await;
    let level = current(&remote).await;
    let mesh = level.of_kind(Kind::Mesh)[0].0;
    let node = |name: &str, x: i32| {
        Change::add(Kind::Node).set(field::NAME, name).set(field::TRANSLATION, [x, 0, 0])
    };
    let part = |name, x| node(name, x).set(field::PARENT, id("suite")).set(field::MESH, mesh);
    let commands = [
        Change::add(Kind::Prefab).id(id("suite")).set(field::NAME, "Suite"),
        part("Sofa", 0),
        part("Lamp", 200),
        node("Sofa2", 900).set(field::PREFAB, id("suite")),
        Change::add(Kind::Scatter).set(field::NAME, "Pines"),
    ];
    apply(&remote, commands).await;
    server.run_line("export yard -o yard.json").text();
    let pick =
        |name: &str| server.run_line(&format!("pick yard.json 32,32 --size 64x64 --look-at {name} --json"));
    for (path, name) in [("Sofa2/Sofa", "Sofa"), ("Sofa2/Lamp", "Lamp"), ("Lamp", "Lamp")] {
        assert_eq!(pick(path).json()[0]["name"], name);
    }
    pick("Pines").fails_with("nothing to look at: \"Pines\"");
}
