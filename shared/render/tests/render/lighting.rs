use std::f32::consts::{FRAC_PI_2, PI};

use setdress_pack::LightShape;
use setdress_render::{Camera, Picture, Request, Size, Viewpoint};

use crate::builder::*;

const DOWN: [f32; 3] = [0.0, -1.0, 0.0];

/// A floor with no ambient light, so that whatever is in shadow is black.
fn dark_floor() -> Builder {
    let mut level = Builder::new();
    level.settings.environment.ambient_intensity = 0.0;
    level.floor();
    level
}

/// Undoes sRGB. The tone curve leaves mid tones alone.
fn radiance(picture: &Picture, right: f32, up: f32) -> f32 {
    ((f32::from(color_at(picture, right, up)[1]) / 255.0 + 0.055) / 1.055).powf(2.4)
}

fn is_lit(picture: &Picture, right: f32, up: f32) -> bool {
    color_at(picture, right, up)[1] > 20
}

#[test]
fn a_sun_lights_by_lamberts_law_in_any_band_of_units_and_exposure_scales_it() {
    for (lux, exposure, height, expected) in [
        (0.5 * PI, 1.0, 1e3, 0.5),
        (0.5 * PI, 1.0, 1.0, 0.354),
        (0.5 * PI, 0.5, 1e3, 0.25),
        (0.5 * PI * 683.0, 1.0, 1e3, 0.5),
    ] {
        let mut level = dark_floor();
        level.settings.environment.exposure = exposure;
        level.light(LightShape::Directional, lux, [0.0; 3], [1.0, -height, 0.0]);
        let seen = radiance(&level.draw(&from_above()).picture, 0.0, 0.0);
        assert!((seen / expected - 1.0).abs() < 0.05, "{lux} lux gave {seen}, not {expected}");
    }
}

#[test]
fn a_point_light_falls_with_the_square_of_distance_and_ends_at_its_range() {
    let mut level = dark_floor();
    let lamp = level.light(LightShape::Point, 2.0 * PI, [0.0, 2.0, 0.0], DOWN).id;
    let picture = level.draw(&from_above()).picture;
    assert!((radiance(&picture, 0.0, 0.0) - 0.5).abs() < 0.03);
    assert!((radiance(&picture, 2.0, 0.0) - 0.25 * 0.707).abs() < 0.02);
    level.nodes.get_mut(&lamp).unwrap().light.as_mut().unwrap().range = Some(2.7);
    let picture = level.draw(&from_above()).picture;
    assert!(is_lit(&picture, 0.5, 0.0) && !is_lit(&picture, 2.0, 0.0));
}

#[test]
fn a_spot_light_keeps_to_its_cone_and_casts_a_shadow() {
    let mut level = dark_floor();
    level.light(LightShape::Spot { inner_angle: 0.6, outer_angle: 0.65 }, 30.0, [0.0, 4.0, 0.0], DOWN);
    level.add(&cube(0.15), TestMaterial::matte(WHITE), [1.0, 2.0, 0.0]);
    let picture = level.draw(&from_above()).picture;
    assert!(is_lit(&picture, -2.0, 0.0) && is_lit(&picture, 0.0, 2.0) && !is_lit(&picture, 0.0, 3.5));
    assert!(!is_lit(&picture, 2.0, 0.0));
}

#[test]
fn a_point_light_casts_shadows_through_every_face_of_its_cube() {
    let mut level = dark_floor();
    level.light(LightShape::Point, 40.0, [0.0, 2.0, 0.0], DOWN);
    let shadows = [(3.0, 1.0), (-3.0, 1.0), (1.0, 3.0), (1.0, -3.0), (-1.2, -1.2)];
    for (x, up) in shadows {
        level.add(&cube(0.1), TestMaterial::matte(WHITE), [x / 2.0, 1.0, -up / 2.0]);
    }
    let picture = level.draw(&from_above()).picture;
    for (x, up) in shadows {
        assert!(!is_lit(&picture, x, up), "no shadow at {x}, {up}");
    }
    let lit = [(3.0, -1.0), (-3.0, -1.0), (-1.0, 3.0), (-1.0, -3.0), (1.2, 1.2)];
    assert!(lit.iter().all(|&(x, up)| is_lit(&picture, x, up)));
}

#[test]
fn each_of_many_small_lights_reaches_its_own_spot() {
    let mut level = dark_floor();
    let spots: Vec<(f32, f32)> =
        (0..49).map(|index| ((index % 7 - 3) as f32, (index / 7 - 3) as f32)).collect();
    for &(x, up) in &spots {
        level.light(LightShape::Point, 0.2, [x, 0.25, -up], DOWN).light.as_mut().unwrap().range = Some(0.5);
    }
    let picture = level.draw(&from_above()).picture;
    assert!(spots.iter().all(|&(x, up)| is_lit(&picture, x, up) && !is_lit(&picture, x + 0.5, up + 0.5)));
}

#[test]
fn sun_shadows_come_from_masked_and_far_casters_but_not_from_holes_or_glass() {
    let mut level = dark_floor();
    level.light(LightShape::Directional, 3.0, [0.0; 3], [1.0, -1.0, 0.0]);
    let holes = level.texture(true, &[[255; 4], [255; 4], [0; 4], [0; 4]]);
    let lattice = TestMaterial::matte(WHITE).texture("base_color_texture", holes).masked(0.5);
    let flat = glam::Quat::from_rotation_x(-FRAC_PI_2).into();
    level.add(&square(), lattice, [-2.5, 3.0, -2.0]).transform.rotation = flat;
    let glass = TestMaterial::matte([1.0, 1.0, 1.0, 0.2]).blended();
    level.add(&square(), glass, [-2.5, 3.0, 2.0]).transform.rotation = flat;
    // With a crowd, the caster 5 km away is a stray that lies before the light's near plane.
    (0..12).for_each(|index| {
        level.add(&cube(0.1), TestMaterial::matte(WHITE), [index as f32 * 0.5 - 3.0, -1.0, 0.0]);
    });
    level.add(&cube(0.3), TestMaterial::matte(WHITE), [-4997.0, 5000.0, 0.0]);
    let picture = level.draw(&from_above()).picture;
    assert!(!is_lit(&picture, 0.5, 2.5) && is_lit(&picture, 0.5, 1.5) && is_lit(&picture, 0.5, -2.0));
    assert!(!is_lit(&picture, 3.0, 0.0) && is_lit(&picture, 3.0, 1.0));
}

#[test]
fn a_bare_floor_does_not_shadow_itself_under_any_light() {
    for (shape, height) in
        [(LightShape::Directional, 0.1), (LightShape::Directional, 1.0), (LightShape::Point, 0.4)]
    {
        let mut level = dark_floor();
        level.light(shape, 8.0, [0.0, height, 0.0], [1.0, -height, 0.3]);
        let unshadowed = level.draw(&Request { shadows: false, ..from_above() }).picture;
        assert_eq!(differing(&level.draw(&from_above()).picture, &unshadowed, 2), 0, "{shape:?} at {height}");
    }
}

#[test]
fn a_simplified_surface_is_not_shadowed_by_its_own_finer_caster() {
    let mut level = dark_floor();
    level.nodes.clear();
    level.light(LightShape::Directional, 3.0, [0.0; 3], DOWN);
    let corners =
        vec![[-3.0, 0.0, 3.0], [3.0, 0.0, 3.0], [3.0, 0.0, -3.0], [-3.0, 0.0, -3.0], [0.0, 0.06, 0.0]];
    let mut mound = geometry(corners, vec![0, 1, 4, 1, 2, 4, 2, 3, 4, 3, 0, 4]);
    mound.lods.push(setdress_pack::Lod { error: 0.05, indices: vec![0, 1, 2, 0, 2, 3] });
    level.add(&mound, TestMaterial::matte(WHITE), [0.0; 3]);
    let frame = level.draw(&from_above());
    assert_eq!(frame.stats.triangles, 4 + 2);
    assert!(is_lit(&frame.picture, 0.0, 0.0));
}

#[test]
fn cascades_keep_a_near_shadow_sharp_in_a_wide_level() {
    let mut level = dark_floor();
    level.nodes.values_mut().for_each(|floor| floor.transform.scale = [400.0; 3]);
    level.light(LightShape::Directional, 3.0, [0.0; 3], DOWN);
    level.add(&cube(0.15), TestMaterial::matte(WHITE), [0.0, 5.0, 0.0]);
    let camera = Camera::At(Viewpoint::looking_at([0.0, 1.7, 3.0], [0.0; 3], 0.8));
    let size = Size { width: 97, height: 97 };
    let frame = level.draw(&Request { size, camera, explain: true, ..Request::default() });
    assert_eq!(frame.stats.passes.len(), 4);
    assert!(frame.picture.pixel(48, 48)[1] < 20 && frame.picture.pixel(60, 48)[1] > 200);
}

#[test]
fn a_level_with_no_light_or_camera_is_framed_and_lit() {
    for scale in [1e-3, 1.0, 1e4] {
        let mut level = Builder::new();
        level.add(&cube(scale), TestMaterial::matte([0.6, 0.0, 0.0, 1.0]), [7.0 * scale, 0.0, 0.0]);
        let picture = level.draw(&Request { size: SIZE, ..Request::default() }).picture;
        let is_cube = |x, y| picture.pixel(x, y)[0] > picture.pixel(x, y)[1].saturating_add(40);
        assert!((0..96).all(|at| !is_cube(at, 0) && !is_cube(at, 95) && !is_cube(0, at) && !is_cube(95, at)));
        let [top, front, side] = [(48, 28), (36, 56), (68, 54)].map(|(x, y)| picture.pixel(x, y)[0]);
        assert!(is_cube(68, 54) && top > front + 10 && front > side + 10, "{top} {front} {side}");
    }
}
