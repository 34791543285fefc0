use std::path::{Path, PathBuf};

use image::RgbaImage;
use setdress_render::{Camera, Redraw, Request, Size, Viewpoint};
use setdress_worker::LevelWorker;

use crate::history::MemoryHistory;

/// Its alpha cutoff is above one.
const ALL_CUT_AWAY: &str = "Material_AlphaMask_03.gltf";

fn corpus() -> PathBuf {
    std::env::var_os("SETDRESS_CORPUS").expect("SETDRESS_CORPUS names the corpus").into()
}

fn open(path: &Path) -> MemoryHistory {
    let beside = |name: &str| std::fs::read(path.with_file_name(name));
    let imported = setdress_gltf::import(&std::fs::read(path).unwrap(), &beside).unwrap();
    MemoryHistory::of(imported.level, imported.blobs)
}

fn draw(worker: &mut LevelWorker, history: &MemoryHistory, view: &Request) -> RgbaImage {
    image::load_from_memory(&worker.preview(history, 1, view).unwrap().png.0).unwrap().into_rgba8()
}

#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn every_file_is_drawn_and_batching_changes_no_pixel() {
    let index = std::fs::read_to_string(corpus().join("index.tsv")).unwrap();
    let size = Size { width: 160, height: 90 };
    let view = Request { size, camera: Camera::Overview, redraw: Redraw::Everything, ..Request::default() };
    let mut worker = LevelWorker::new(None);
    let backdrop = draw(&mut worker, &MemoryHistory::of(Default::default(), Default::default()), &view);
    for name in index.lines().skip(1).filter_map(|line| line.split('\t').next()) {
        let history = open(&corpus().join(name));
        let picture = draw(&mut worker, &history, &view);
        assert_eq!(picture == backdrop, name.ends_with(ALL_CUT_AWAY), "{name}");
        let unbatched = draw(&mut worker, &history, &Request { batching: false, ..view.clone() });
        assert!(picture == unbatched, "{name}");
    }
}

/// The reference images were made with other lights, so the test is how well the two correlate.
#[test]
#[ignore = "needs the corpus: set SETDRESS_CORPUS"]
fn the_asset_generators_models_look_like_their_reference_images() {
    let mut worker = LevelWorker::new(None);
    let mut compared = 0;
    for group in ["Material_AlphaMask", "Node_Attribute", "Texture_Sampler"] {
        let folder = corpus().join("khronos-asset-generator").join(group);
        let manifest: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join("Manifest.json")).unwrap()).unwrap();
        for model in manifest["models"].as_array().unwrap() {
            let [file, image] = ["fileName", "sampleImageName"]
                .map(|key| folder.join(model[key].as_str().unwrap_or_default()));
            if !file.is_file() || file.ends_with(ALL_CUT_AWAY) {
                continue;
            }
            let reference = image::open(image).unwrap().into_rgba8();
            let position = serde_json::from_value(model["camera"]["translation"].clone()).unwrap();
            let camera = Camera::At(Viewpoint::looking_at(position, [0.0; 3], 0.8));
            let size = Size { width: reference.width(), height: reference.height() };
            let view = Request { size, camera, shadows: false, ..Request::default() };
            let backdrop =
                draw(&mut worker, &MemoryHistory::of(Default::default(), Default::default()), &view);
            let picture = draw(&mut worker, &open(&file), &view);
            let mut pairs = Vec::new();
            for ((ours, theirs), behind) in picture.pixels().zip(reference.pixels()).zip(backdrop.pixels()) {
                if ours != behind {
                    pairs.extend([0, 1, 2].map(|channel| [ours[channel], theirs[channel]].map(f64::from)));
                }
            }
            let likeness = correlation(&pairs);
            assert!(pairs.len() > 10_000 && likeness > 0.9, "{}: {likeness}", file.display());
            compared += 1;
        }
    }
    assert_eq!(compared, 7);
}

fn correlation(pairs: &[[f64; 2]]) -> f64 {
    let mean = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64);
    let moment =
        |a: usize, b: usize| pairs.iter().map(|pair| (pair[a] - mean[a]) * (pair[b] - mean[b])).sum::<f64>();
    moment(0, 1) / (moment(0, 0) * moment(1, 1)).sqrt()
}
