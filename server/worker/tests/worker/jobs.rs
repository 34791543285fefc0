use std::io::Cursor;

use image::{AnimationDecoder, RgbaImage};
use serde_json::{Value as Json, json};
use setdress_model::{Id, Kind, Value, field};
use setdress_render::{Request, Size};
use setdress_worker::{
    Base64, BisectResult, Comparison, CostReport, LevelWorker, Picked, RenderedImage, TimeLapseFile,
};

use crate::history::*;

const GREY: [u8; 4] = [124, 124, 124, 255];
const BLUE: [u8; 4] = [0, 0, 255, 255];
/// The tiles' middles are at x = 40, 100 and 160, y = 60, and each is 40 pixels a side.
const SIZE: Size = Size { width: 200, height: 120 };

fn view() -> Json {
    json!({ "size": SIZE })
}

fn decode(png: &Base64) -> RgbaImage {
    image::load_from_memory(&png.0).unwrap().into_rgba8()
}

#[track_caller]
fn assert_shows(image: &RgbaImage, x: u32, y: u32, expected: [u8; 4]) {
    let seen = image.get_pixel(x, y).0;
    let is_near = seen.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 6);
    assert!(is_near, "{seen:?} at {x}, {y} is not {expected:?}");
}

fn paint_blue(history: &mut MemoryHistory, author: &str, node: &str) {
    history.set(author, id(node), field::MATERIALS.entry(0), id("Blue"));
}

#[test]
fn a_preview_shows_its_revision_and_equal_content_is_not_drawn_again() {
    let mut history = MemoryHistory::of_tiles();
    paint_blue(&mut history, "bo", "Left");
    history.set("bo", id("Left"), field::MATERIALS.entry(0), id("Grey"));
    paint_blue(&mut history, "bo", "Left");
    let mut worker = LevelWorker::new(None);
    let view = Request { size: SIZE, ..Request::default() };
    let [first, second, _, fourth] =
        [1, 2, 3, 4].map(|revision| worker.preview(&history, revision, &view).unwrap());
    assert_shows(&decode(&first.png), 40, 60, GREY);
    assert_shows(&decode(&second.png), 40, 60, BLUE);
    assert!(second.stats.redrawn_pixels < first.stats.redrawn_pixels / 2);
    // Two frames never take exactly the same time.
    assert_eq!(fourth, second);
}

#[test]
fn the_levels_sky_and_exposure_reach_the_picture() {
    let mut history = MemoryHistory::of_tiles();
    let sky = |history: &MemoryHistory| {
        decode(&history.run::<Vec<RenderedImage>>(json!({ "views": [view()] })).unwrap()[0].png)
            .get_pixel(2, 2)
            .0
    };
    history.set("bo", Id::LEVEL, field::KIND, Kind::Level);
    history.set("bo", Id::LEVEL, field::SKY_COLOR, [1.0, 0.0, 0.0]);
    let [red, green, ..] = sky(&history);
    assert!(red > 200 && green < 10);
    history.set("bo", Id::LEVEL, field::EXPOSURE, 0.25);
    assert!(sky(&history)[0] < red - 60);
}

#[test]
fn one_order_draws_many_views_and_too_many_are_refused() {
    let history = MemoryHistory::of_tiles();
    let small = json!({ "size": { "width": 30, "height": 20 }, "camera": "overview" });
    let images: Vec<RenderedImage> = history.run(json!({ "views": [view(), small] })).unwrap();
    let sizes: Vec<_> = images.iter().map(|image| decode(&image.png).dimensions()).collect();
    assert_eq!(sizes, [(200, 120), (30, 20)]);
    let huge = vec![json!({ "size": { "width": 4096, "height": 4096 } }); 5];
    let refusal = history.run::<Json>(json!({ "views": huge })).unwrap_err();
    assert!(refusal.to_string().contains("the limit is 67108864"));
}

#[test]
fn a_comparison_marks_what_was_added_removed_and_changed_but_not_renamed() {
    let mut history = MemoryHistory::of_tiles();
    history.set("bo", id("Left"), field::DELETED, true);
    history.set("bo", id("Middle"), field::NAME, "Centre");
    history.set("bo", id("Grey"), field::NAME, "Gray");
    paint_blue(&mut history, "bo", "Right");
    history.add("bo", tile_at("New", [-1.5, 3.0, 0.0]));
    let comparison: Comparison = history.run(json!({ "compare": { "view": view(), "against": 1 } })).unwrap();
    assert_eq!((comparison.added, comparison.removed, comparison.changed), (1, 1, 1));
    let image = decode(&comparison.png);
    assert_eq!(image.dimensions(), (400, 120));
    assert_shows(&image, 19, 60, [255, 50, 50, 255]);
    assert_shows(&image, 200 + 49, 10, [40, 230, 90, 255]);
    for side in [0, 200] {
        assert_shows(&image, side + 100, 60, GREY);
        assert_shows(&image, side + 139, 60, [255, 190, 0, 255]);
    }
    assert!(image.get_pixel(200 + 160, 60)[2] > 190 && image.get_pixel(160, 60)[2] < 130);
}

#[test]
fn bisect_finds_the_edit_in_a_logarithmic_number_of_renders() {
    for cause in [2, 77, 200] {
        let mut history = MemoryHistory::of_tiles();
        for revision in 2..=200 {
            if revision == cause {
                paint_blue(&mut history, "cy", "Left");
            } else {
                // This moves the level's bounds, and the camera that would follow them.
                history.set("bo", id("Right"), field::TRANSLATION, [3.0 + revision as f32 / 50.0, 0.0, 0.0]);
            }
        }
        let bisect = |x| {
            history.run::<BisectResult>(json!({ "bisect": { "view": view(), "from": 1, "region": { "x": x, "y": 50, "width": 20, "height": 20 } } }))
        };
        let found = bisect(30).unwrap();
        assert_eq!((found.entry.revision, &*found.entry.author, found.changed_again), (cause, "cy", false));
        assert!(found.renders <= 10, "{}", found.renders);
        assert!(bisect(90).unwrap_err().to_string().contains("looks the same at revisions 1 and 200"));
        assert!(bisect(190).unwrap_err().to_string().contains("not inside"));
    }
}

#[test]
fn a_time_lapse_plays_each_revision_with_its_caption_in_either_format() {
    let mut history = MemoryHistory::of_tiles();
    paint_blue(&mut history, "bo", "Left");
    history.set("bo", id("Camera"), field::NAME, "Nothing to see");
    paint_blue(&mut history, "Zoë", "Right");
    for format in ["png", "gif"] {
        let time_lapse: TimeLapseFile =
            history.run(json!({ "time_lapse": { "view": view(), "format": format } })).unwrap();
        assert_eq!(
            time_lapse.captions,
            ["1 · ada: Import", "2 · bo: Edit Left", "3 · bo: Edit Camera", "4 · Zoë: Edit Right"]
        );
        let frames =
            if format == "png" { png_frames(&time_lapse.file.0) } else { gif_frames(&time_lapse.file.0) };
        assert_eq!(frames.len(), 4);
        let colors = [(GREY, GREY), (BLUE, GREY), (BLUE, GREY), (BLUE, BLUE)];
        for (frame, (left, right)) in frames.iter().zip(colors) {
            assert_shows(frame, 40, 60, left);
            assert_shows(frame, 160, 60, right);
        }
        let caption = |frame: &RgbaImage| {
            frame.pixels().skip(200 * 102).map(|pixel| pixel[0] > 150).collect::<Vec<_>>()
        };
        assert!(caption(&frames[1]).contains(&true) && caption(&frames[1]) != caption(&frames[2]));
    }
    let sampled: TimeLapseFile =
        history.run(json!({ "time_lapse": { "view": view(), "frames_max": 2 } })).unwrap();
    assert_eq!(sampled.captions, ["1 · ada: Import", "4 · Zoë: Edit Right (and 2 more)"]);
}

fn png_frames(file: &[u8]) -> Vec<RgbaImage> {
    let frames =
        image::codecs::png::PngDecoder::new(Cursor::new(file)).unwrap().apng().unwrap().into_frames();
    frames.map(|frame| frame.unwrap().into_buffer()).collect()
}

fn gif_frames(file: &[u8]) -> Vec<RgbaImage> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut screen = RgbaImage::new(SIZE.width, SIZE.height);
    let compose = |frame: Result<gif::Frame, _>| {
        let layer = RgbaImage::from_raw(SIZE.width, SIZE.height, frame.unwrap().buffer.into_owned()).unwrap();
        image::imageops::overlay(&mut screen, &layer, 0, 0);
        screen.clone()
    };
    options.read_info(file).unwrap().into_iter().map(compose).collect()
}

#[test]
fn picking_names_the_nodes_in_a_region_or_along_a_ray() {
    let mut history = MemoryHistory::of_tiles();
    history.add("bo", tile_at("Behind", [0.0, 0.0, -2.0]));
    let pick = |width, ray| {
        let request = json!({ "pick": { "view": view(), "ray": ray, "region": { "x": 100, "y": 60, "width": width, "height": 1 } } });
        history.run::<Vec<Picked>>(request).unwrap().into_iter().map(|picked| picked.name).collect::<Vec<_>>()
    };
    assert_eq!(pick(1, false), ["Middle"]);
    assert_eq!(pick(1, true), ["Middle", "Behind"]);
    assert!(pick(80, false).len() == 2 && pick(80, false).contains(&"Right".to_owned()));
}

#[test]
fn thumbnails_show_a_mesh_a_material_or_a_prefab_alone() {
    let mut history = MemoryHistory::of_tiles();
    history.add("bo", object("Sign", Kind::Prefab, Vec::new()));
    history.add("bo", tile_at("Board", [50.0, 0.0, 0.0]));
    history.set("bo", id("Board"), field::PARENT, id("Sign"));
    paint_blue(&mut history, "bo", "Board");
    let request = |objects: &[Id]| json!({ "thumbnails": { "objects": objects, "size": { "width": 48, "height": 48 } } });
    let images: Vec<RenderedImage> = history.run(request(&["Tile", "Blue", "Sign"].map(id))).unwrap();
    for (image, color) in images.iter().zip([GREY, BLUE, BLUE]) {
        assert_eq!(image.stats.objects, 1);
        assert_shows(&decode(&image.png), 24, 24, color);
    }
    assert!(history.run::<Json>(request(&[id("Lens")])).unwrap_err().to_string().contains("is not a mesh"));
}

#[test]
fn cost_says_who_added_what_and_which_budgets_are_passed() {
    let mut history = MemoryHistory::of_tiles();
    history.add("bo", tile_at("New", [0.0, 3.0, 0.0]));
    history.set("cy", id("Blue"), field::ALPHA_MODE, "blend");
    paint_blue(&mut history, "cy", "Left");
    history.set("ada", Id::LEVEL, field::KIND, Kind::Level);
    let budget = Value::map([("triangles", 7.into()), ("variants", 2.into())]);
    history.set("ada", Id::LEVEL, field::BUDGET, budget);
    let report: CostReport = history.run(json!({ "cost": { "since": 1 } })).unwrap();
    let authors = report.authors.iter();
    let added: Vec<_> = authors.map(|it| (it.author.as_str(), it.added.amounts()[..3].to_vec())).collect();
    assert_eq!(added, [("ada", vec![0, 0, 0]), ("bo", vec![0, 2, 0]), ("cy", vec![1, 0, 1])]);
    let patches: Vec<_> = report.revisions.iter().map(|revision| revision.added.patch_bytes).collect();
    assert!(patches[0] > 0 && patches[1] == 0 && patches[2] > 2 * patches[0], "{patches:?}");
    assert_eq!(report.over_budget, ["triangles is 8, and the budget is 7"]);
}
