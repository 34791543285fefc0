//! Whole pictures against stored ones, loosely enough for any driver. After a change that is meant,
//! run these with `SETDRESS_BLESS=1` and look at the new pictures.

use std::path::Path;

use setdress_pack::LightShape;
use setdress_render::{Camera, Picture, Request, Size, Viewpoint};

use crate::builder::*;

const SIZE: Size = Size { width: 240, height: 150 };

#[track_caller]
fn assert_looks_like(name: &str, picture: &Picture) {
    let path = Path::new("tests/images").join(name);
    if std::env::var_os("SETDRESS_BLESS").is_some() {
        std::fs::write(&path, picture.to_png().unwrap()).unwrap();
    }
    let mut stored = Picture { size: SIZE, rgba: vec![0; picture.rgba.len()] };
    let file = std::io::Cursor::new(std::fs::read(path).unwrap());
    png::Decoder::new(file).read_info().unwrap().next_frame(&mut stored.rgba).unwrap();
    let count = differing(picture, &stored, 12);
    assert!(count < SIZE.pixels() as usize / 50, "{count} pixels of {name} differ");
}

#[test]
fn a_yard_looks_as_it_should_by_day_and_by_lamplight() {
    let (mut level, ..) = yard(&mut fastrand::Rng::with_seed(8), 40);
    let camera = Camera::At(Viewpoint::looking_at([3.0, 3.0, 5.0], [0.0; 3], 0.7));
    let request = Request { size: SIZE, camera, ..Request::default() };
    assert_looks_like("day.png", &level.draw(&request).picture);

    level.settings.environment.ambient_intensity = 0.05;
    level.light(LightShape::Point, 8.0, [-1.2, 1.8, 0.3], [0.0, -1.0, 0.0]);
    let spot = LightShape::Spot { inner_angle: 0.3, outer_angle: 0.45 };
    level.light(spot, 40.0, [3.5, 3.0, -1.0], [-0.5, -1.0, 0.3]).light.as_mut().unwrap().color =
        [0.3, 0.6, 1.0];
    assert_looks_like("night.png", &level.draw(&request).picture);
}
