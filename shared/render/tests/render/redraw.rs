use setdress_pack::LightShape;
use setdress_render::{Backend, Camera, GpuOptions, Redraw, Renderer, Request, Size, Viewpoint};

use crate::builder::*;

const SIZE: Size = Size { width: 320, height: 200 };

#[test]
fn a_partial_redraw_equals_a_full_one() {
    let inside = Camera::At(Viewpoint::looking_at([0.3, 1.4, 2.2], [0.0, 0.0, -2.0], 1.1));
    let cases = [
        (1, Camera::Overview, false, Backend::Best),
        (2, inside.clone(), false, Backend::Best),
        (3, inside, true, Backend::Best),
        (1, Camera::Overview, false, Backend::Gl),
    ];
    for (seed, camera, lamps, backend) in cases {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut level, props, materials) = yard(&mut random, 120);
        if lamps {
            level.light(LightShape::Directional, 1.0, [0.0; 3], [1.0, -0.4, 0.2]);
            let lamp = level.light(LightShape::Point, 3.0, [-1.0, 1.4, -2.2], [0.0, -1.0, 0.0]);
            lamp.light.as_mut().unwrap().range = Some(1.6);
        }
        let request = Request { size: SIZE, camera, ..Request::default() };
        let [mut partial, mut full, mut fresh] =
            [(); 3].map(|()| Renderer::new(GpuOptions { backend, ..GpuOptions::default() }));
        let mut partial_frames = 0;
        for step in 0..16 {
            let frame = level.draw_with(&mut partial, &request);
            let expected =
                level.draw_with(&mut full, &Request { redraw: Redraw::Everything, ..request.clone() });
            assert_eq!(differing(&frame.picture, &expected.picture, 0), 0, "seed {seed}, step {step}");
            partial_frames += u32::from((1..SIZE.pixels() / 2).contains(&frame.stats.redrawn_pixels));
            for _ in 0..random.usize(1..3) {
                let node = level.nodes.get_mut(&props[random.usize(..props.len())]).unwrap();
                match random.u8(..8) {
                    0 => node.hidden = !node.hidden,
                    1 => node.materials[0].material = materials[random.usize(..materials.len())],
                    2 => node.transform.scale[2] *= -1.0,
                    3 => level.set_material(materials[0], TestMaterial::matte([random.f32(), 0.2, 0.2, 1.0])),
                    _ => node.transform.translation = spot(&mut random),
                }
            }
        }
        assert!(partial_frames >= 4, "seed {seed} redrew in part only {partial_frames} times");
        let expected = level.draw_with(&mut fresh, &request).picture;
        assert_eq!(level.draw_with(&mut partial, &request).picture, expected, "seed {seed}");
    }
}

#[test]
fn an_edit_that_cannot_be_seen_draws_nothing() {
    let (mut level, props, _) = yard(&mut fastrand::Rng::with_seed(4), 10);
    let mut renderer = Renderer::default();
    let before = level.draw_with(&mut renderer, &from_above());
    level.nodes.get_mut(&props[0]).unwrap().name = "Renamed".into();
    let after = level.draw_with(&mut renderer, &from_above());
    assert_eq!((after.stats.draw_calls, after.picture), (0, before.picture));
}

#[test]
fn textures_and_geometry_that_come_and_go_keep_their_own_pixels() {
    let mut level = Builder::new();
    let mut renderer = Renderer::default();
    let mut nodes = Vec::new();
    for step in 0..12 {
        let texture = level.texture(true, &[[step * 20, 255 - step * 20, 0, 255]]);
        let mut geometry = square();
        // Enough vertices that the arena has to grow.
        geometry.positions.resize(1000 + usize::from(step) * 100, [0.0; 3]);
        (geometry.normals, geometry.uvs) = Default::default();
        let source = TestMaterial::unlit(WHITE).texture("base_color_texture", texture);
        let position = [f32::from(step % 4) * 2.0 - 3.0, f32::from(step / 4) * 2.0 - 2.0, 0.0];
        nodes.push((level.add(&geometry, source, position).id, position, step));
        if step % 3 == 2 {
            level.nodes.remove(&nodes.remove(0).0);
        }
        let picture = level.draw_with(&mut renderer, &from_front()).picture;
        nodes.iter().for_each(|&(_, [x, y, _], step)| {
            assert_near(color_at(&picture, x, y), [step * 20, 255 - step * 20, 0])
        });
    }
}

#[test]
fn a_lost_device_is_opened_again() {
    let (mut level, props, _) = yard(&mut fastrand::Rng::with_seed(5), 20);
    let mut renderer = Renderer::default();
    level.draw_with(&mut renderer, &from_above());
    renderer.lose_device();
    level.nodes.remove(&props[0]);
    assert_eq!(level.draw_with(&mut renderer, &from_above()).picture, level.draw(&from_above()).picture);
}
