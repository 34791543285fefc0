//! A terrain's heights, exported as an image and imported again.

use serde_json::json;
use setdress_model::{Id, Kind};
use setdress_sdk::{Client, api::Role};

use crate::harness::{Server, current};
use crate::world::height;

#[tokio::test]
async fn heightmaps_go_out_and_come_in_as_png_and_raw() {
    let (server, _) = Server::with_level("vale", &[]).await;
    let raw: Vec<u8> = (0..40 * 30_u16).flat_map(|index| (index * 53).to_le_bytes()).collect();
    server.write("in.r16", &raw);
    server.run_line("terrain create vale Hills --heightmap in.r16").fails_with("give its --size");
    server.run_line("terrain create vale Hills --heightmap in.r16 --size 40x30 --range -10,300").text();
    server.run_line("terrain export vale -o out.raw").text();
    assert_eq!(server.read("out.raw"), raw);

    server.run_line("terrain raise vale -p 0,0 --height 500").text();
    let peak = height(&server, "vale -p 0,0");
    server.run_line("terrain export vale -o out.png").text();
    server.run_line("terrain import vale out.png").text();
    assert!((height(&server, "vale -p 0,0") - peak).abs() < 0.01);
    let terrain = server.owner().level("vale").world(None).await.unwrap().terrains[0].id;
    let path = format!("/api/levels/vale/terrains/{terrain}/heightmap.png");
    let served = crate::socket::request(&server, &server.token, reqwest::Method::GET, &path, "").await;
    assert_eq!(served.headers()["content-type"], "image/png");
    let served = image::load_from_memory(&served.bytes().await.unwrap()).unwrap();
    assert_eq!(served, image::open(server.path("out.png")).unwrap());
    server.run_line("terrain height vale -p 99,0").fails_with("is off Hills");
    server.run_line("terrain raise vale -p 99,0~90,9").fails_with("is off Hills");
}

#[tokio::test]
async fn a_heightmap_that_comes_back_changes_neither_a_road_nor_the_extent() {
    let (server, _) = Server::with_level("vale", &[]).await;
    server.run_all([
        "terrain create vale Hills --size 65x33 --spacing 2",
        "terrain raise vale -p 0,0 --radius 30 --height 12",
        "road vale Lane -p -60,1,0~60,1,0 --shoulder 8",
        "terrain export vale -o out.png",
    ]);
    let bank =
        |level: &str| [4, 6, 8, 20].map(|z| (height(&server, &format!("{level} -p 0,{z}")) * 100.0).round());
    let before = bank("vale");
    let range = server.json("terrain export vale -o out.raw")["range"].clone();
    for file in [format!("out.raw --clear --range {},{}", range[0], range[1]), "out.png".to_owned()] {
        server.run_line(&format!("terrain import vale {file}")).text();
        assert_eq!(bank("vale"), before, "{file}");
        server.run_line("edit vale delete Lane").text();
        assert!((height(&server, "vale -p 0,0") - 12.0).abs() < 0.01, "{file} has left the road's cutting");
        for _ in 0..2 {
            server.run_line("undo vale").text();
        }
    }
    server.create("copy", &[]).await;
    server.run_line("terrain create copy Hills --heightmap out.png").text();
    assert_eq!(bank("copy"), before);

    server.write("small.raw", [0; 2 * 9 * 9]);
    server.run_line("terrain import copy small.raw --range 0,1").text();
    assert_eq!(height(&server, "copy -p 64,32"), 0.0);
}

#[tokio::test]
async fn an_export_that_comes_back_is_as_high_as_it_was_or_is_asked_about() {
    let (server, _) = Server::with_level("vale", &[]).await;
    server.run_all([
        "terrain create vale Hills --size 129x33",
        "terrain raise vale -p 0,0 --radius 15 --height 12",
        "terrain export vale -o out.png",
        "terrain export vale -o out.r16",
        "terrain raise vale -p 40,0 --height 3",
    ]);
    image::open(server.path("out.png")).unwrap().save(server.path("saved.png")).unwrap();
    let heights = || [0, 40].map(|x| (height(&server, &format!("vale -p {x},0")) * 100.0).round() / 100.0);
    for file in ["out.r16", "saved.png"] {
        server
            .run_line(&format!("terrain create vale Copy --heightmap {file}"))
            .fails_with("--range LOW,HIGH");
        server.run_line(&format!("terrain import vale {file}")).fails_with("has --range 0,12 now");
        server.run_line(&format!("terrain import vale {file} --range 0,12")).fails_with("--keep");
    }
    for _ in 0..2 {
        server.run_line("terrain import vale out.png").text();
        assert_eq!(heights(), [12.0, 3.0], "only the stroke that came after the export applies");
    }
    server.run_line("terrain import vale saved.png --keep --range 0,12").text();
    assert_eq!(heights(), [12.0, 3.0]);

    let mut big_endian = server.read("out.r16");
    big_endian.chunks_mut(2).for_each(<[u8]>::reverse);
    server.write("big.raw", big_endian);
    server.run_line("terrain import vale big.raw --clear --range 0,12").text();
    assert_eq!(heights(), [12.0, 0.0]);
}

#[tokio::test]
async fn a_raw_file_of_either_depth_gets_the_terrains_range_only_if_it_is_its_heightmap() {
    let (server, _) = Server::with_level("vale", &[]).await;
    let slope: Vec<u8> = (0..64 * 64).map(|index| (index % 64 + index / 64 * 3) as u8).collect();
    server.write("low.raw", slope);
    server.run_line("terrain create vale Hills --heightmap low.raw --range 12,0").fails_with("lower height");
    server.run_line("terrain create vale Hills --heightmap low.raw --range 0,25.5").text();
    let middle = || (height(&server, "vale -p 0.5,0.5") * 10.0).round() / 10.0;
    assert_eq!(middle(), 12.8);
    server.run_line("terrain raise vale -p 0.5,0.5 --radius 20 --height 30").text();
    let range = server.json("terrain export vale -o high.r16")["range"].take();
    server.run_line("undo vale").text();
    server.run_line("terrain import vale high.r16").fails_with("--range LOW,HIGH");
    server.run_line(&format!("terrain import vale high.r16 --range {},{}", range[0], range[1])).text();
    assert_eq!(middle(), 42.8);
    server.run_line("terrain import vale low.raw").fails_with("--range LOW,HIGH");
    server.run_line("terrain import vale high.r16").text();
    assert_eq!(middle(), 42.8);
}

/// The level "t" with a hill of 25 m, exported as k.png. It gives a colleague and the hill's stroke.
async fn exported_hill(server: &Server) -> (Client, Id) {
    let remote = server.create("t", &[]).await;
    server.run_all([
        "terrain create t Hills --size 129",
        "terrain raise t -p 0,0~20,-20 --radius 30 --height 25",
        "terrain export t -o k.png",
    ]);
    (server.invite("Ben", Role::Editor).await, current(&remote).await.of_kind(Kind::Stroke)[0].0)
}

/// The heights of that hill and of the ground beside it, in whole metres.
fn hills(server: &Server, level: &str) -> [f64; 2] {
    ["0,0", "-50,50"].map(|place| height(server, &format!("{level} -p {place}")).round())
}

#[tokio::test]
async fn an_import_is_held_whole_by_a_colleagues_later_work_and_is_applied_whole() {
    let server = Server::start();
    let (ben, stroke) = exported_hill(&server).await;
    let own_import =
        "terrain raise L -p -50,50 --height 9;terrain export L -o ben.png;terrain import L ben.png";
    let cases = [
        (own_import.to_owned(), [25.0, 9.0]),
        (format!("edit L update {stroke} --set height=40"), [40.0, 0.0]),
        (format!("edit L delete {stroke}"), [0.0, 0.0]),
        (format!("lock L {stroke}"), [25.0, 0.0]),
    ];
    // Each is in a branch, where the file's revision number means another state.
    for (number, (lines, expected)) in cases.into_iter().enumerate() {
        let level = format!("b{number}");
        server.run_line(&format!("branch t {level}")).text();
        for line in lines.split(';') {
            server.run_line_as(&ben, &line.replace(" L ", &format!(" {level} "))).text();
        }
        server.run_line(&format!("terrain import {level} k.png")).fails_with("nothing has landed");
        assert_eq!(hills(&server, &level), expected, "{lines}");
    }

    server.run_line_as(&ben, &format!("edit t update {stroke} --set height=40")).text();
    for _ in 0..2 {
        server.run_line("terrain import t k.png").fails_with("nothing has landed");
    }
    assert_eq!(hills(&server, "t"), [40.0, 0.0]);
    let conflict = server.json("conflicts t")[0]["id"].clone();
    server.run_line(&format!("conflicts t --apply {conflict}")).text();
    assert_eq!(hills(&server, "t"), [25.0, 0.0]);
    assert_eq!(server.json("conflicts t"), json!([]));
}

#[tokio::test]
async fn an_older_export_replaces_ones_own_import_unless_that_includes_a_colleagues_work() {
    let server = Server::start();
    let (ben, _) = exported_hill(&server).await;
    let (raise, owner) = ("terrain raise t -p -50,50 --height 9", server.owner());
    let raise_and_import = |author: &Client| {
        server.run_line_as(author, raise).text();
        server.run_all(["terrain export t -o later.png", "terrain import t later.png"]);
        server.run_line("terrain import t k.png")
    };
    raise_and_import(&owner).text();
    assert_eq!(hills(&server, "t"), [25.0, 0.0]);
    raise_and_import(&ben).fails_with("nothing has landed");
    assert_eq!(hills(&server, "t"), [25.0, 9.0]);
}

#[tokio::test]
async fn an_export_of_a_state_that_the_level_never_had_is_asked_about() {
    let server = Server::start();
    let (ben, stroke) = exported_hill(&server).await;
    server.run_line_as(&ben, &format!("edit t update {stroke} --set height=40")).text();
    server.run_line("branch t side").text();
    server.run_line("terrain import side k.png").fails_with("cannot be found in side");
    assert_eq!(hills(&server, "side"), [40.0, 0.0]);
    server.run_line("terrain import side k.png --clear").text();
    assert_eq!(hills(&server, "side"), [25.0, 0.0]);
}

#[tokio::test]
async fn an_export_is_not_taken_for_the_revision_that_has_its_number_after_a_restore() {
    let mut server = Server::start();
    let (ben, stroke) = exported_hill(&server).await;
    let set_height = |height| format!("edit t update {stroke} --set height={height}");
    server.run_all(["backup saved", &set_height(30), "terrain export t -o lost.png"]);
    server.restore("saved");
    server.run_line_as(&ben, &set_height(40)).text();
    server.run_line("terrain import t lost.png").fails_with("cannot be found in t");
    server.run_line("terrain import t k.png").fails_with("nothing has landed");
    assert_eq!(hills(&server, "t"), [40.0, 0.0]);
}

#[tokio::test]
async fn neither_a_merge_nor_an_undo_of_an_import_doubles_a_hill() {
    let server = Server::start();
    let (ben, stroke) = exported_hill(&server).await;
    server.run_all([
        "branch t changed",
        "branch t imported",
        "terrain import imported k.png",
        "terrain import t k.png",
    ]);
    server.run_line_as(&ben, &format!("edit changed update {stroke} --set height=40")).text();
    for (level, other, expected) in [("changed", "imported", 40.0), ("t", "changed", 25.0)] {
        server.run_line(&format!("merge {level} {other}"));
        assert_eq!(hills(&server, level), [expected, 0.0]);
        assert_ne!(server.json(&format!("conflicts {level}")), json!([]));
    }

    for line in [
        "terrain raise imported -p -50,50 --height 9",
        "terrain export imported -o ben.png",
        "terrain import imported ben.png",
    ] {
        server.run_line_as(&ben, line).text();
    }
    server.run_line("undo imported");
    assert_eq!(hills(&server, "imported"), [25.0, 9.0]);
}

#[tokio::test]
async fn an_import_takes_out_the_road_where_it_was_at_the_export() {
    let server = Server::start();
    let (ben, _) = exported_hill(&server).await;
    server.run_all(["road t Lane -p -60,0~0,10~60,0", "terrain export t -o k.png"]);
    server.run_line_as(&ben, "road t Lane -p -60,50~0,55~60,50").text();
    let ground = || {
        let found = server.json("terrain height t -p -40,3~-30,5~0,10~30,5~40,3~0,55");
        found.as_array().unwrap().iter().map(|it| it["height"].as_f64().unwrap()).collect::<Vec<_>>()
    };
    let before = ground();
    server.run_line("terrain import t k.png").text();
    let after = ground();
    assert!(before.iter().zip(&after).all(|(old, new)| (old - new).abs() < 0.01), "{before:?}, {after:?}");
    assert_eq!(current(&server.owner().level("t")).await.of_kind(Kind::Stroke).len(), 0);

    server.run_line("terrain export t -o k.r16").text();
    server.write("cut.r16", &server.read("k.r16")[..20_000]);
    server.run_line("terrain import t cut.r16 --range 0,25").fails_with("cut off");
}
