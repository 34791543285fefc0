//! Terrain, roads and scatter, from the command line to the picture, the pack and the file.

use serde_json::json;
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_model::{Command, Edit, Id, Kind, Value, field};
use setdress_pack::{Kind as Entry, Mounts, Pack};
use setdress_sdk::Remote;
use setdress_sdk::api::{Call, Code, Presence, Reply, Role, WorldManifest};

use crate::harness::{Server, apply, current, id, upload};
use crate::socket::{Socket, request};

pub fn height(server: &Server, place: &str) -> f64 {
    server.json(&format!("terrain height {place}"))[0]["height"].as_f64().unwrap()
}

/// The level "vale": green hills with a red road and a blue wood.
async fn vale(server: &Server) -> Remote {
    let remote = server.create("vale", &["crate"]).await;
    let corners = Array::from_floats(&[[-2.0, 0.0, 2.0], [2.0, 0.0, 2.0], [0.0, 0.0, -2.0], [0.0, 8.0, 0.0]]);
    let spike = Geometry::new(Mode::Triangles, Some(vec![0, 1, 3, 1, 2, 3, 2, 0, 3])).with(POSITION, corners);
    let blob = upload(&remote, spike.encode().unwrap()).await;
    let blue = Command::add(Kind::Material).id(id("blue")).set(field::BASE_COLOR, [0, 0, 1, 1]);
    let pine = Command::add(Kind::Mesh).set(field::NAME, "Pine").set(field::GEOMETRY, Value::list([blob]));
    apply(&remote, [blue.set(field::METALLIC, 0), pine.set(field::MATERIALS.entry(0), id("blue"))]).await;
    server.run_all([
        "terrain create vale Hills",
        "terrain layer vale Grass --color 0,1,0",
        "terrain layer vale Clay --color 1,0,0",
        "terrain raise vale -p -60,-60~-50,-70 --radius 40 --height 20",
        "road vale Lane -p -120,30 -p 0,50~120,30 --width 16 --layer Clay",
        "scatter create vale Wood --source Pine --density 0.05 --scale 1,2 --slope 0,30",
        "scatter paint vale Wood -p 50,30 --radius 60",
    ]);
    remote
}

fn stroke(terrain: Id, x: i32, height: i32) -> Edit {
    let stroke = Command::add(Kind::Stroke).set(field::PARENT, terrain).set(field::TOOL, "raise");
    Edit::new("", [stroke.set(field::POINTS, [[x, 0, -90]]).set(field::HEIGHT, height)])
}

#[tokio::test]
async fn layers_roads_and_trees_show_in_the_preview_and_alike_in_the_exported_file() {
    let server = Server::start();
    vale(&server).await;
    server.run_line("export vale -o vale.json").text();
    server.run_line("export vale -o vale.glb").text();
    let trees = server.json("terrain list vale")[4]["instances"].as_u64().unwrap();
    let shares = ["vale.json", "vale.glb"].map(|file| {
        let drawn = server.json(&format!("preview {file} -o shot.png --size 320x200"));
        assert!(drawn["objects"].as_u64() > Some(trees) && trees > 100, "{drawn}");
        assert!(drawn["draw_calls"].as_u64() < Some(trees / 3), "{drawn}");
        let picture = image::open(server.path("shot.png")).unwrap().into_rgb8();
        let leads = |it: &image::Rgb<u8>, channel: usize| {
            (1..3).all(|step| it[channel] / 2 > it[(channel + step) % 3])
        };
        [0, 1, 2].map(|channel| picture.pixels().filter(|pixel| leads(pixel, channel)).count())
    });
    for (level, file) in shares[0].into_iter().zip(shares[1]) {
        assert!(level > 100 && level.abs_diff(file) < level / 3, "{shares:?}");
    }
}

#[tokio::test]
async fn a_requests_picture_of_terrain_is_aimed_at_the_work_and_follows_the_choices() {
    let server = Server::start_with(&[]);
    vale(&server).await;
    server.run_all([
        "branch vale day",
        "road day Track -p -100,-20 -p -60,-20 --width 12 --layer Clay",
        "request new vale Track --branch day",
        "branch vale peak",
        "terrain raise peak -p -60,-60 --radius 6 --height 4",
        "request new vale Peak --branch peak",
    ]);
    let (top, bounds) =
        (height(&server, "peak -p -60,-60"), &server.json("request show vale 2")["areas"][0]["bounds"]);
    let [low, high] = [0, 1].map(|corner| bounds[corner][1].as_f64().unwrap());
    assert!(
        top > 20.0 && (top - 12.0..top).contains(&low) && (top..top + 6.0).contains(&high),
        "{top} {bounds}"
    );
    let count_on_each_side = |options: &str, counts: fn([u8; 3]) -> bool| {
        server
            .run_line(&format!("request preview vale 1 --area 1 --size 160x90 -o out.png {options}"))
            .text();
        let picture = image::open(server.path("out.png")).unwrap().into_rgb8();
        [0, 1].map(|side| {
            picture.enumerate_pixels().filter(|(x, _, it)| x / 160 == side && counts(it.0)).count()
        })
    };
    let is_clay = |[red, green, _]: [u8; 3]| red / 2 > green;
    let [before, after] = count_on_each_side("--plain", is_clay);
    assert!(after > before + 300, "{before} {after}");
    assert_eq!(count_on_each_side("--plain --leave-out Track", is_clay), [before; 2]);
}

#[tokio::test]
async fn the_patch_for_a_stroke_holds_one_tile_and_gives_what_a_whole_cook_gives() {
    let server = Server::start();
    vale(&server).await;
    server.run_line("cook vale -o base.pack --profile web").text();
    server.run_line("terrain raise vale -p 90,-90").text();
    server.run_line("cook vale -o patch.pack --base base.pack").text();
    let patch = Pack::open(server.path("patch.pack")).unwrap();
    assert_eq!(patch.entries().map(|(key, _)| key.kind).collect::<Vec<_>>(), [Entry::Mesh, Entry::Geometry]);
    server.run_line("cook vale -o whole.pack --profile web").text();
    let content = |packs| server.json(&format!("verify {packs}"))["content"].clone();
    assert_eq!(content("base.pack patch.pack"), content("whole.pack"));

    let mut mounts = Mounts::default();
    mounts.mount(&Pack::open(server.path("whole.pack")).unwrap()).unwrap();
    let level = mounts.level();
    let shipped: Vec<_> = level.ids(Entry::Instances).flat_map(|id| level.instances(id).unwrap().0).collect();
    let listed = server.json("scatter list vale Wood --limit 9999");
    assert_eq!(shipped.len(), listed.as_array().unwrap().len());
    let first: [f32; 3] = serde_json::from_value(listed[0]["translation"].clone()).unwrap();
    assert!(shipped.iter().any(|it| glam::Vec3::from(it.translation).distance(first.into()) < 0.001));

    server.run_line("terrain create vale Wide --spacing 100").text();
    server.run_line("scatter create vale Moss --terrain Wide --source Pine --coverage 1").text();
    server.run_line("cook vale -o never.pack").fails_with("lower its density");
}

#[tokio::test]
async fn importing_an_export_keeps_the_strokes_and_adds_nothing_baked() {
    let server = Server::start();
    let remote = vale(&server).await;
    let before = remote.level_at(None).await.unwrap();
    for options in ["", " --no-stamps"] {
        server.run_line(&format!("export vale -o vale.glb{options}")).text();
        for prune in ["", " --prune"] {
            server.run_line(&format!("import vale.glb --level vale{prune}")).text();
            assert_eq!(remote.level_at(None).await.unwrap(), before, "{options}{prune}");
        }
    }
    server.run_line("import vale.glb --level flat").text();
    let flat = server.owner().level("flat").level_at(None).await.unwrap().1;
    assert_eq!(flat.of_kind(Kind::Mesh).len(), 5, "where there are no strokes, the meshes are the terrain");

    server.run_line("export vale -o vale.json").text();
    server.run_line("import vale.json --level copy").text();
    let [original, copy] =
        [remote, server.owner().level("copy")].map(async |it| it.world(None).await.unwrap());
    let (original, copy) = (original.await, copy.await);
    assert_eq!((original.terrains, original.scatters), (copy.terrains, copy.scatters));
}

#[tokio::test]
async fn two_artists_sculpt_one_hill_offline_and_each_undoes_only_their_own() {
    let mut server = Server::start();
    let terrain = vale(&server).await.world(None).await.unwrap().terrains[0].id;
    let (ann, bob) = (server.invite("ann", Role::Editor).await, server.invite("bob", Role::Editor).await);
    let sessions = [ann.level("vale").open().await.unwrap(), bob.level("vale").open().await.unwrap()];
    server.kill();
    for (session, height) in sessions.iter().zip([3, 4]) {
        session.edit(stroke(terrain, 90, height)).unwrap();
    }
    server.restart();
    for session in &sessions {
        session.sync().await.unwrap();
    }
    assert_eq!(height(&server, "vale -p 90,-90"), 7.0);
    assert_eq!(server.json("conflicts vale"), json!([]));
    server.run_as(&ann, ["undo", "vale"]).text();
    assert_eq!(height(&server, "vale -p 90,-90"), 4.0);
}

#[tokio::test]
async fn strokes_branch_merge_revert_and_are_seen_at_any_revision() {
    let server = Server::start();
    let remote = vale(&server).await;
    let start = remote.world(None).await.unwrap();
    server.run_line("branch vale trial").text();
    server.run_line("terrain raise trial -p 90,-90 --height 2").text();
    let lowered = server.json("terrain lower vale -p 90,-90 --height 5")["revision"].clone();
    assert_eq!(server.json("log vale")[0]["label"], "Lower Hills");
    server.run_line("merge vale trial").text();
    assert_eq!(height(&server, "vale -p 90,-90"), -3.0);
    server.run_line(&format!("revert vale {lowered}")).text();
    assert_eq!(height(&server, "vale -p 90,-90"), 2.0);
    assert_eq!(height(&server, &format!("vale -p 90,-90 --at {lowered}")), -5.0);

    let before = remote.world(None).await.unwrap();
    let terrain = start.terrains[0].id;
    apply(&remote, [Command::delete(terrain).force()]).await;
    assert!(remote.world(None).await.unwrap().scatters.is_empty());
    remote.undo().await.unwrap();
    assert_eq!(remote.world(None).await.unwrap().scatters, before.scatters);
    assert_eq!(remote.world(Some(&start.revision.to_string())).await.unwrap(), start);
}

#[tokio::test]
async fn a_draft_shows_what_the_edit_will_give_and_changes_nothing() {
    let mut server = Server::start();
    let remote = vale(&server).await;
    let saved = remote.world(None).await.unwrap();
    let edit = stroke(saved.terrains[0].id, 90, 6);
    let draft = remote.draft_world(&edit).await.unwrap();
    let tile = draft.terrains[0].tiles[1].clone();
    assert_eq!((tile.high, remote.world(None).await.unwrap()), (6.0, saved.clone()));
    let data = remote.world_data(None, &[tile.hash, saved.scatters[0].batches[0].hash]).await.unwrap();
    assert_eq!(data.iter().map(|it| &it.as_ref().unwrap()[..4]).collect::<Vec<_>>(), [b"SDTL", b"SDIN"]);
    let elsewhere = server.create("shed", &[]).await;
    assert_eq!(elsewhere.world_data(None, &[tile.hash]).await.unwrap(), [None]);

    remote.edit(&edit).await.unwrap();
    assert_eq!(remote.world(None).await.unwrap().terrains, draft.terrains);
    server.restart();
    let remote = server.owner().level("vale");
    let (at, old) = (saved.revision.to_string(), saved.terrains[0].tiles[1].hash);
    assert!(remote.world_data(Some(&at), &[old]).await.unwrap()[0].is_some());
    let orphan = Edit::new("", [Command::add(Kind::Stroke)]);
    assert_eq!(remote.draft_world(&orphan).await.unwrap_err().code(), Some(Code::Invalid));
}

#[tokio::test]
async fn a_new_road_shows_in_the_preview_of_a_terrain_with_one_layer() {
    let (server, _) = Server::with_level("vale", &[]).await;
    let bare_pixels = |line: &str| {
        server.run_all([line, "export vale -o vale.json", "preview vale.json -o shot.png --size 160x100"]);
        let picture = image::open(server.path("shot.png")).unwrap().into_rgb8();
        picture.pixels().filter(|it| it[1] / 2 <= it[0]).count()
    };
    server.run_line("terrain create vale Hills --size 33").text();
    let before = bare_pixels("terrain layer vale Grass --color 0,0.4,0");
    assert!(bare_pixels("road vale Lane -p -15,0 -p 15,0") > before + 100);
}

#[tokio::test]
async fn anyone_can_watch_a_draft_that_an_editor_shows() {
    let server = Server::start();
    let terrain = vale(&server).await.world(None).await.unwrap().terrains[0].id;
    let (ada, val) = (server.invite("ada", Role::Editor).await, server.invite("val", Role::Viewer).await);
    let (mut drawing, mut watching) = (Socket::thin(&ada, "vale").await, Socket::thin(&val, "vale").await);
    let showing = |draft| Call::Presence(Presence { draft, ..Presence::default() });
    let raise = stroke(terrain, 90, 6).commands;
    let refused = watching.call(showing(raise.clone())).await.unwrap();
    assert!(matches!(refused, Reply::Refused(problem) if problem.code == Code::Forbidden));
    let refused = drawing.call(showing(vec![raise[0].clone(); 10_000])).await.unwrap();
    assert!(matches!(refused, Reply::Refused(problem) if problem.code == Code::TooLarge));

    drawing.call(showing(raise)).await.unwrap();
    let Reply::Peers(peers) = watching.call(Call::Peers).await.unwrap() else { panic!("no peers") };
    let watch = async |peers: &str| {
        let path = format!("/api/levels/vale/world/draft?peers={peers}");
        request(&server, val.token(), reqwest::Method::GET, &path, "").await
    };
    let peak = async || {
        let text = watch(&peers[0].peer.to_string()).await.text().await.unwrap();
        serde_json::from_str::<WorldManifest>(&text).unwrap().terrains[0].tiles[1].high
    };
    let flat = server.owner().level("vale").world(None).await.unwrap().terrains[0].tiles[1].high;
    assert!(peak().await == 6.0 && flat < 6.0);
    // A draft that cannot be made is its author's problem alone.
    drawing.call(showing(vec![Command::add(Kind::Stroke)])).await.unwrap();
    assert_eq!(peak().await, flat);
    assert_eq!(watch("ada").await.status(), 400);
    assert_eq!(watch("1,2,3,4,5,6,7,8,9").await.status(), 413);
}

#[tokio::test]
async fn one_tree_is_moved_removed_and_put_back_by_its_key() {
    let server = Server::start();
    vale(&server).await;
    let nearest = || server.json("scatter list vale Wood --near 50,-5 --limit 1")[0].clone();
    let tree = nearest();
    let key = tree["key"].as_str().unwrap();
    server.run_line(&format!("scatter move vale Wood {key} --by 0,2,0")).text();
    assert_eq!(nearest()["translation"][1], 2.0);
    let moved = nearest();
    server.run_line("scatter set vale Wood --density 0.2 --seed 4").text();
    assert!(server.json("scatter list vale Wood --limit 9999").as_array().unwrap().contains(&moved));
    server.run_line("undo vale").text();
    server.run_line(&format!("scatter remove vale Wood {key}")).text();
    assert_ne!(nearest()["key"], key);
    server.run_line(&format!("scatter restore vale Wood {key}")).text();
    assert_eq!(nearest(), tree);
    server.run_line("scatter remove vale Wood -99,4").fails_with("no instance");
}

#[tokio::test]
async fn textured_layers_fade_into_each_other_in_previews_and_cook_for_every_platform() {
    let (server, remote) = Server::with_level("vale", &[]).await;
    server.run_line("terrain create vale Hills --size 65").text();
    for (name, texel) in [("Red", [255, 0, 0]), ("Blue", [0, 0, 255])] {
        let mut file = std::io::Cursor::new(Vec::new());
        image::RgbImage::from_pixel(4, 4, texel.into()).write_to(&mut file, image::ImageFormat::Png).unwrap();
        let image = upload(&remote, file.into_inner()).await;
        let material = Command::add(Kind::Material).set(field::NAME, name).set(field::METALLIC, 0);
        let texture = Command::add(Kind::Texture).id(id(name)).set(field::IMAGE, image);
        apply(&remote, [texture, material.set(field::BASE_COLOR_TEXTURE, id(name))]).await;
        server.run_line(&format!("terrain layer vale {name} --material {name}")).text();
    }
    server.run_line("terrain paint vale Blue -p 0,0 --radius 25").text();
    server.run_line("export vale -o vale.json").text();
    server.run_line("preview vale.json -o shot.png --size 64x64 --view 0,60,1,0,0,0").text();
    let picture = image::open(server.path("shot.png")).unwrap().into_rgb8();
    let blueness = (6..=32).map(|x| picture[(x, 32)]).map(|it| i32::from(it[2]) - i32::from(it[0]));
    let blueness: Vec<i32> = blueness.collect();
    assert!(blueness[0] < -100 && blueness[26] > 100, "{blueness:?}");
    assert!(blueness.windows(2).all(|pair| (-8..70).contains(&(pair[1] - pair[0]))), "{blueness:?}");
    for profile in setdress_cook::Profile::ALL {
        server.run_line(&format!("cook vale -o vale.pack --profile {}", profile.name)).text();
        server.run_line("verify vale.pack").text();
    }
}

#[tokio::test]
async fn a_point_added_to_a_road_merges_with_a_move_of_another() {
    let (server, remote) = Server::with_level("vale", &[]).await;
    server.run_all([
        "terrain create vale Hills",
        "road vale Lane -p -70,10~0,50~70,20",
        "branch vale side",
        "road vale Lane -p -90,0~-70,10~0,50~40,40~70,20",
        "road side Lane -p -70,10~0,50~70,-20",
        "merge vale side",
    ]);
    let level = current(&remote).await;
    let path = setdress_model::schema::world::points(&level.of_kind(Kind::Road)[0].1.value(&field::PATH));
    let places: Vec<_> = path.iter().map(|[x, _, z]| [*x as i32, *z as i32]).collect();
    assert_eq!(places, [[-90, 0], [-70, 10], [0, 50], [40, 40], [70, -20]]);
}

#[tokio::test]
async fn the_name_of_a_terrain_covers_its_strokes_in_locks_and_history() {
    let (server, _) = Server::with_level("vale", &[]).await;
    let mika = server.invite("Mika", Role::Editor).await;
    server.run_all(["terrain create vale Hills", "terrain raise vale -p 0,0 --height 4", "lock vale Hills"]);
    server.write("flat.raw", [0; 8]);
    for line in ["terrain import vale flat.raw --clear --range 0,1", "terrain lower vale -p 0,0"] {
        let held = server.run_line_as(&mika, line);
        held.fails_with("nothing has landed");
        assert!(String::from_utf8_lossy(&held.0.stdout).contains("has locked Hills"), "{line}");
        assert_eq!(height(&server, "vale -p 0,0"), 4.0);
    }
    assert!(server.run_line("log vale --subtree Hills").text().contains("Raise Hills"));
    server.run_line("revert vale --subtree Hills --to 2").text();
    assert_eq!(height(&server, "vale -p 0,0"), 0.0);

    server.run_all(["edit vale delete Hills", "terrain create vale Hills", "terrain raise vale -p 0,0"]);
    assert_eq!(height(&server, "vale -p 0,0"), 1.0);
}

#[tokio::test]
async fn picking_gives_the_node_of_a_terrain_and_the_key_of_a_tree() {
    let server = Server::start();
    let level = vale(&server).await.level_at(None).await.unwrap().1;
    let named = |kind, name| json!(level.of_kind(kind).iter().find(|(_, it)| it.name() == name).unwrap().0);
    server.run_line("export vale -o vale.json").text();
    let tree = server.json("scatter list vale Wood --near 50,0")[0].clone();
    let [x, _, z]: [f32; 3] = serde_json::from_value(tree["translation"].clone()).unwrap();
    let pick = format!("pick vale.json 32,32 --size 64x64 --view={x},40,{},{x},0,{z} --json", z + 0.1);
    let expected = json!({"id": named(Kind::Scatter, "Wood"), "name": "Wood", "key": tree["key"]});
    assert_eq!(server.run_line(&pick).json(), json!([expected]));
    let behind = server.run_line(&format!("{pick} --ray")).json();
    assert_eq!(behind[0]["key"], tree["key"]);
    assert_eq!(behind.as_array().unwrap().last().unwrap()["id"], named(Kind::Node, "Hills"));
}
