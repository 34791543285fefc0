use setdress_pack::{Geometry, Lod};
use setdress_render::{Backend, Camera, CostMeter, GpuOptions, Renderer, Request, Size, Tier, Viewpoint};

use crate::builder::*;

fn overview() -> Request {
    Request { size: Size { width: 320, height: 200 }, ..Request::default() }
}

/// 10,000 objects of 20 geometries and 1,000 materials, half of them with one of 50 textures.
fn crowd() -> Builder {
    let mut level = Builder::new();
    let meshes: Vec<_> = (0..20).map(|index| level.mesh(&cube(0.2 + index as f32 * 0.01))).collect();
    let textures: Vec<_> = (0..50).map(|index| level.texture(true, &[[index * 5, 255, 128, 255]])).collect();
    let material = |index: usize| {
        let source = TestMaterial::matte([index as f32 / 1e3, 0.5, 0.2, 1.0]);
        let texture = textures[index % 50].clone();
        level.material(if index < 500 { source } else { source.texture("base_color_texture", texture) })
    };
    let materials: Vec<_> = (0..1000).map(material).collect();
    for index in 0..10_000 {
        let position = [(index % 100) as f32, 0.0, (index / 100) as f32];
        level.place(meshes[index / 500], materials[index % 1000], position);
    }
    level
}

#[test]
fn batching_off_draws_object_by_object_and_gives_the_same_pixels() {
    let (level, ..) = yard(&mut fastrand::Rng::with_seed(1), 300);
    let (on, off) = (level.draw(&overview()), level.draw(&Request { batching: false, ..overview() }));
    assert_eq!(on.picture, off.picture);
    assert_eq!((on.stats.objects, off.stats.draw_calls), (301, 2 * 301 + 1));
    assert!(on.stats.draw_calls < 70, "{}", on.stats.draw_calls);
}

#[test]
fn geometry_is_instanced_across_materials_and_textures_with_one_bind_a_variant() {
    let mut renderer = Renderer::new(GpuOptions { tier: Tier::Storage, ..GpuOptions::default() });
    let stats = crowd().draw_with(&mut renderer, &overview()).stats;
    // Twenty casters, twenty draws that each lie in one variant, and the backdrop.
    assert_eq!((stats.objects_drawn, stats.draw_calls, stats.pipeline_binds), (10_000, 41, 4));
    assert!(crowd().draw(&overview()).stats.draw_calls <= 61);
    let cost = CostMeter::default().measure(&crowd().level()).unwrap();
    assert_eq!((cost.draw_calls, cost.triangles, cost.variants, cost.texture_bytes), (20, 120_000, 2, 200));
}

#[test]
fn with_no_storage_buffers_the_picture_is_the_same() {
    let (mut lamplit, ..) = yard(&mut fastrand::Rng::with_seed(2), 40);
    lamplit.light(setdress_pack::LightShape::Point, 20.0, [0.0, 3.0, 0.0], [0.0, -1.0, 0.0]);
    for level in [crowd(), lamplit] {
        let draw = |backend, tier, antialiasing| {
            let mut renderer = Renderer::new(GpuOptions { backend, tier });
            level.draw_with(&mut renderer, &Request { antialiasing, ..overview() })
        };
        let with_storage = draw(Backend::Best, Tier::Storage, true).picture;
        assert_eq!(draw(Backend::Best, Tier::Es3, true).picture, with_storage);
        // GL mirrors the sample positions, so it is compared without them.
        let gl = draw(Backend::Gl, Tier::Es3, false);
        assert!(gl.stats.adapter.ends_with("on gl"), "{}", gl.stats.adapter);
        let count = differing(&gl.picture, &draw(Backend::Best, Tier::Storage, false).picture, 4);
        assert!(count < 300, "{count} pixels differ");
        assert!(differing(&draw(Backend::Gl, Tier::Es3, true).picture, &with_storage, 90) < 300);
    }
}

#[test]
fn an_edit_uploads_only_what_it_changed() {
    let (mut level, props, materials) = yard(&mut fastrand::Rng::with_seed(3), 50);
    let mut renderer = Renderer::default();
    assert!(level.draw_with(&mut renderer, &overview()).stats.uploaded_bytes > 1000);
    level.nodes.get_mut(&props[0]).unwrap().transform.translation[0] += 0.1;
    assert_eq!(level.draw_with(&mut renderer, &overview()).stats.uploaded_bytes, 0);
    level.set_material(materials[0], TestMaterial::matte(BLUE));
    assert_eq!(level.draw_with(&mut renderer, &overview()).stats.uploaded_bytes, 64);
}

#[test]
fn what_is_out_of_view_is_culled_and_what_is_far_is_simplified() {
    let mut level = Builder::new();
    let mut geometry: Geometry = cube(0.5);
    geometry.lods.push(Lod { error: 0.1, indices: vec![4, 5, 7] });
    let (mesh, red) = (level.mesh(&geometry), level.material(TestMaterial::matte(RED)));
    for position in [[0.0, 0.0, -3.0], [5.0, 0.0, -100.0], [0.0, 0.0, 9.0], [40.0, 0.0, -3.0]] {
        level.place(mesh, red, position);
    }
    let camera = Camera::At(Viewpoint::looking_at([0.0; 3], [0.0, 0.0, -1.0], 1.0));
    let stats = level.draw(&Request { camera, shadows: false, ..overview() }).stats;
    assert_eq!((stats.objects, stats.objects_drawn, stats.triangles), (4, 2, 13));
}

#[test]
fn explain_names_the_material_and_the_keyword_that_broke_each_batch() {
    let mut level = Builder::new();
    let named = |name: &str, source| TestMaterial { name: name.into(), ..source };
    let (small, large) = (level.texture(true, &[[9; 4]]), level.texture(true, &[[9; 4]; 4]));
    let masked = || TestMaterial::matte(RED).masked(0.0);
    let opaque = TestMaterial::matte(RED).texture("base_color_texture", small.clone());
    level.add(&square(), named("Oak", opaque), [0.0; 3]);
    level.add(&square(), named("Ivy", masked().texture("base_color_texture", small)), [1.0; 3]);
    level.add(&square(), named("Fern", masked().texture("base_color_texture", large)), [2.0; 3]);
    let stats = level.draw(&Request { explain: true, ..overview() }).stats;
    let passes: Vec<_> = stats.passes.iter().map(|pass| pass.name.as_str()).collect();
    assert_eq!(passes, ["sun shadow 0", "forward"]);
    assert!(stats.passes.iter().all(|pass| pass.cpu_ms > 0.0 && pass.gpu_ms > 0.0));
    let reasons: Vec<_> = stats.passes[1].batches.iter().map(|batch| batch.reason.as_str()).collect();
    let expected = [
        "first of its view",
        r#"material "Ivy" sets ALPHA_MASK, unlike "Oak""#,
        r#"the base_color_texture of material "Fern" is 2x2, not 1x1"#,
    ];
    assert_eq!(reasons, expected);
}
