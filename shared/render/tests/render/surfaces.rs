use setdress_pack::{Geometry, Kind, Material, MorphTarget, Skin, Topology, Wrap};
use setdress_render::{Renderer, Request};
use setdress_shader::{Shader, TextureUse};

use crate::builder::*;

/// Red, green, blue and white, in reading order.
const QUARTERS: [[u8; 4]; 4] = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [255; 4]];

#[test]
fn an_unlit_surface_shows_its_colour_times_its_vertex_colours_in_srgb() {
    let mut level = Builder::new();
    let tinted = Geometry { colors: vec![[1.0, 0.5, 0.0, 1.0]; 4], ..square() };
    level.add(&tinted, TestMaterial::unlit([0.5, 0.5, 0.5, 1.0]), [0.0; 3]);
    assert_near(color_at(&level.draw(&from_front()).picture, 0.0, 0.0), [188, 137, 0]);
}

#[test]
fn textures_follow_their_uv_set_transform_and_sampler() {
    let mut level = Builder::new();
    let upright = level.texture(true, &QUARTERS);
    let mut clamped = TextureUse { offset: [1.0, 0.0], ..upright.clone() };
    clamped.texture.1.wrap = [Wrap::Clamp; 2];
    let mut geometry = square();
    geometry.uvs[1] = vec![[0.25, 0.75]; 4];
    let cases = [
        (upright.clone(), [-3.0, 2.0], [255, 0, 0]),
        (TextureUse { uv_set: 1, ..upright.clone() }, [0.0, 2.0], [0, 0, 255]),
        (TextureUse { offset: [0.5, 0.5], ..upright.clone() }, [3.0, 2.0], [255, 255, 255]),
        // A quarter turn takes (0.25, 0.25) to (0.25, -0.25), which repeats to the bottom left.
        (TextureUse { rotation: std::f32::consts::FRAC_PI_2, ..upright }, [-3.0, -2.0], [0, 0, 255]),
        (clamped, [0.0, -2.0], [0, 255, 0]),
    ];
    for (texture, [x, y], _) in &cases {
        let material = TestMaterial::unlit(WHITE).texture("base_color_texture", texture.clone());
        level.add(&geometry, material, [*x, *y, 0.0]);
    }
    let picture = level.draw(&from_front()).picture;
    cases
        .into_iter()
        .for_each(|(_, [x, y], top_left)| assert_near(color_at(&picture, x - 0.5, y + 0.5), top_left));
}

#[test]
fn masks_cut_holes_and_blends_stack_from_back_to_front() {
    let mut level = Builder::new();
    level.add(&square(), TestMaterial::unlit(BLUE), [0.0, 0.0, -1.0]).transform.scale = [4.0; 3];
    level.add(&square(), TestMaterial::unlit([1.0, 0.0, 0.0, 0.4]).masked(0.5), [-3.0, 2.0, 0.0]);
    level.add(&square(), TestMaterial::unlit([1.0, 0.0, 0.0, 0.4]).masked(0.3), [0.0, 2.0, 0.0]);
    level.add(&square(), TestMaterial::unlit([1.0, 0.0, 0.0, 0.4]), [3.0, 2.0, 0.0]);
    for (x, red_depth, green_depth) in [(-2.0, 1.0, 2.0), (2.0, 2.0, 1.0)] {
        level.add(&square(), TestMaterial::unlit([1.0, 0.0, 0.0, 0.5]).blended(), [x, -2.0, red_depth]);
        level.add(&square(), TestMaterial::unlit([0.0, 1.0, 0.0, 0.5]).blended(), [x, -2.0, green_depth]);
    }
    let picture = level.draw(&from_front()).picture;
    assert_near(color_at(&picture, -3.0, 2.0), [0, 0, 255]);
    assert_near(color_at(&picture, 0.0, 2.0), [255, 0, 0]);
    assert_near(color_at(&picture, 3.0, 2.0), [255, 0, 0]);
    assert_near(color_at(&picture, -2.0, -2.0), [137, 188, 137]);
    assert_near(color_at(&picture, 2.0, -2.0), [188, 137, 137]);
}

#[test]
fn back_faces_show_only_if_double_sided_and_mirrors_keep_their_front() {
    let mut level = Builder::new();
    let turned = [0.0, 1.0, 0.0, 0.0];
    level.add(&square(), TestMaterial::matte(RED), [-3.0, 2.0, 0.0]);
    level.add(&square(), TestMaterial::matte(RED), [0.0, 2.0, 0.0]).transform.scale = [-1.0, 1.0, 1.0];
    let double_sided = TestMaterial { double_sided: true, ..TestMaterial::matte(RED) };
    level.add(&square(), double_sided, [3.0, 2.0, 0.0]).transform.rotation = turned;
    level.add(&square(), TestMaterial::matte(RED), [-3.0, -2.0, 0.0]).transform.rotation = turned;
    level.add(&square(), TestMaterial::matte(RED), [0.0, -2.0, 0.0]).transform.scale = [1.0, 1.0, -1.0];
    let picture = level.draw(&from_front()).picture;
    let (front, backdrop) = (color_at(&picture, -3.0, 2.0), color_at(&picture, 3.0, -2.0));
    assert!(front[0] > 150 && front[1] < 60, "{front:?}");
    assert_near(color_at(&picture, 0.0, 2.0), front);
    assert_near(color_at(&picture, 3.0, 2.0), front);
    assert_near(color_at(&picture, -3.0, -2.0), backdrop);
    assert_near(color_at(&picture, 0.0, -2.0), backdrop);
}

#[test]
fn a_normal_map_shades_like_the_normal_that_it_holds_with_or_without_tangents() {
    let mut level = Builder::new();
    let mapped = TestMaterial::matte([0.4, 0.4, 0.4, 1.0])
        .texture("normal_texture", level.texture(false, &[[66, 204, 209, 255]]));
    let tilted = Geometry { normals: vec![[-0.48, 0.6, 0.64]; 4], ..square() };
    let with_tangents = Geometry { tangents: vec![[1.0, 0.0, 0.0, 1.0]; 4], ..square() };
    for (x, geometry) in [(-3.0, square()), (0.0, with_tangents)] {
        level.add(&geometry, mapped.clone(), [x, 2.0, 0.0]);
        level.add(&geometry, mapped.clone(), [x, -2.0, 0.0]).transform.scale = [-1.0, 1.0, 1.0];
    }
    level.add(&tilted, TestMaterial::matte([0.4, 0.4, 0.4, 1.0]), [3.0, 2.0, 0.0]);
    level.add(&tilted, TestMaterial::matte([0.4, 0.4, 0.4, 1.0]), [3.0, -2.0, 0.0]).transform.scale =
        [-1.0, 1.0, 1.0];
    let picture = level.draw(&from_front()).picture;
    assert!(color_at(&picture, 3.0, 2.0)[0] > color_at(&picture, 3.0, -2.0)[0] + 15);
    for (x, y) in [(-3.0, 2.0), (0.0, 2.0), (-3.0, -2.0), (0.0, -2.0)] {
        assert_near(color_at(&picture, x, y), color_at(&picture, 3.0, y));
    }
}

#[test]
fn the_other_maps_scale_the_values_that_gltf_says() {
    let mut level = Builder::new();
    let grey = || TestMaterial::matte([0.5, 0.5, 0.5, 1.0]);
    let data = level.texture(false, &[[0, 102, 153, 255]]);
    let glow = level.texture(true, &[[188, 0, 255, 255]]);
    let metal = grey().with("metallic", &[1.0]).texture("metallic_roughness_texture", data.clone());
    level.add(&square(), metal, [-3.0, 2.0, 0.0]);
    level.add(&square(), grey().with("metallic", &[0.6]).with("roughness", &[0.4]), [-3.0, -2.0, 0.0]);
    let emissive = grey().with("emissive", &[0.1; 3]).with("emissive_strength", &[4.0]);
    level.add(&square(), emissive.texture("emissive_texture", glow), [0.0, 2.0, 0.0]);
    level.add(&square(), grey().with("emissive", &[0.2, 0.0, 0.4]), [0.0, -2.0, 0.0]);
    level.add(&square(), grey().texture("occlusion_texture", data), [3.0, 2.0, 0.0]);
    level.add(&square(), grey(), [3.0, -2.0, 0.0]);
    let picture = level.draw(&from_front()).picture;
    assert_near(color_at(&picture, -3.0, 2.0), color_at(&picture, -3.0, -2.0));
    assert_near(color_at(&picture, 0.0, 2.0), color_at(&picture, 0.0, -2.0));
    assert!(color_at(&picture, 0.0, 2.0)[2] > color_at(&picture, 3.0, -2.0)[2] + 30);
    assert!(color_at(&picture, 3.0, 2.0)[2] + 30 < color_at(&picture, 3.0, -2.0)[2]);
}

#[test]
fn points_and_lines_with_no_normals_are_unlit() {
    let mut level = Builder::new();
    let middle = 1.0 / 24.0;
    let line = geometry(vec![[-3.0, middle, 0.0], [3.0, middle, 0.0]], vec![0, 1]);
    level.add(&Geometry { topology: Topology::Lines, ..line }, TestMaterial::matte(RED), [0.0; 3]);
    let point = geometry(vec![[middle, middle, 0.0]], vec![0]);
    level.add(&Geometry { topology: Topology::Points, ..point }, TestMaterial::matte(GREEN), [0.0, 2.0, 0.0]);
    let picture = level.draw(&Request { antialiasing: false, ..from_front() }).picture;
    assert_near(color_at(&picture, 1.0, middle), [255, 0, 0]);
    assert_near(color_at(&picture, middle, 2.0 + middle), [0, 255, 0]);
}

#[test]
fn morph_weights_pose_a_mesh_and_equal_poses_are_instanced() {
    let mut level = Builder::new();
    let rise = MorphTarget { positions: vec![[0.0, 4.0, 0.0]; 4], normals: Vec::new() };
    let mesh = level.mesh(&Geometry { morph_targets: vec![rise], ..square() });
    let red = level.material(TestMaterial::unlit(RED));
    level.place(mesh, red, [-3.0, -2.0, 0.0]);
    level.place(mesh, red, [0.0, -2.0, 0.0]).weights = vec![1.0];
    level.place(mesh, red, [3.0, -2.0, 0.0]).weights = vec![1.0];
    let frame = level.draw(&Request { explain: true, ..from_front() });
    let is_red = |x, y| color_at(&frame.picture, x, y) == [255, 0, 0];
    assert!(is_red(-3.0, -2.0) && !is_red(0.0, -2.0) && is_red(0.0, 2.0) && is_red(3.0, 2.0));
    assert_eq!(frame.stats.passes.last().unwrap().batches.len(), 2);
}

#[test]
fn a_skinned_mesh_follows_its_joint() {
    let mut level = Builder::new();
    let (skin, joint) = (level.id(), level.node([0.0; 3]).id);
    let inverse_bind_matrices = vec![glam::Mat4::IDENTITY.to_cols_array()];
    let asset = Skin { joints: vec![joint], inverse_bind_matrices, ..Skin::default() };
    level.insert(Kind::Skin.key(skin), &asset);
    let rigged = Geometry { joints: vec![[0; 4]; 4], weights: vec![[1.0, 0.0, 0.0, 0.0]; 4], ..square() };
    // As glTF says, the skinned node's own place does not count.
    level.add(&rigged, TestMaterial::unlit(RED), [-3.0, 0.0, 0.0]).skin = Some(skin);
    let mut renderer = Renderer::default();
    for x in [0.0, 2.5] {
        level.nodes.get_mut(&joint).unwrap().transform.translation[0] = x;
        let picture = level.draw_with(&mut renderer, &from_front()).picture;
        let is_red = [-3.0, 0.0, 2.5].map(|at| color_at(&picture, at, 0.0) == [255, 0, 0]);
        assert_eq!(is_red, [false, x == 0.0, x == 2.5]);
    }
}

#[test]
fn vertices_that_a_shader_moves_are_neither_culled_nor_left_stale() {
    const SLIDE: &str = "
        import setdress::surface::{Fragment, Surface, plain_surface};
        struct Properties { slide: f32 }
        @reach(8) fn displace(world: vec3f, local: vec3f, material: Properties) -> vec3f {
            return vec3f(material.slide, 0.0, 0.0);
        }
        @unlit fn surface(fragment: Fragment, material: Properties) -> Surface { return plain_surface(fragment); }";
    let shader = Box::leak(Box::new(Shader::parse("slide", SLIDE).unwrap()));
    let mut level = Builder::new();
    let (mesh, material) = (level.mesh(&square()), level.material(TestMaterial::unlit(WHITE)));
    level.place(mesh, material, [6.0, 0.0, 0.0]);
    let mut renderer = Renderer::default();
    level.draw_with(&mut renderer, &from_front());
    for slide in [-4.0, -8.0] {
        let sliding = TestMaterial { shader, ..TestMaterial::unlit(WHITE) };
        level.set_material(material, sliding.with("slide", &[slide]));
        let picture = level.draw_with(&mut renderer, &from_front()).picture;
        let is_white = [2.0, -2.0].map(|x| color_at(&picture, x, 0.0) == [255; 3]);
        assert_eq!(is_white, [slide == -4.0, slide == -8.0]);
    }
}

#[test]
fn edges_are_smooth() {
    let mut level = Builder::new();
    level.settings.environment.ambient_intensity = 0.0;
    level.add(&square(), TestMaterial::unlit(WHITE), [0.0; 3]).transform.rotation =
        glam::Quat::from_rotation_z(0.3).into();
    let greys = |antialiasing| {
        let picture = level.draw(&Request { antialiasing, ..from_front() }).picture;
        picture.rgba.chunks(4).filter(|pixel| (10..245).contains(&pixel[0])).count()
    };
    assert!(greys(true) > 50 && greys(false) == 0);
}

#[test]
fn a_material_whose_shader_is_missing_is_drawn_as_the_default_and_reported() {
    let mut level = Builder::new();
    let (mesh, lost, variant) = (level.mesh(&square()), level.id(), level.id());
    level.insert(Kind::Material.key(lost), &Material { name: "Lava".into(), variant, ..Material::default() });
    level.place(mesh, lost, [-2.0, 0.0, 0.0]);
    level.place(mesh, level.settings.default_material, [2.0, 0.0, 0.0]);
    let frame = level.draw(&from_front());
    assert_near(color_at(&frame.picture, -2.0, 0.0), color_at(&frame.picture, 2.0, 0.0));
    let warning = &frame.stats.warnings[0];
    assert!(warning.contains("\"Lava\"") && warning.contains(&variant.to_string()));
}
