use setdress_pack::{self as pack, Projection};
use setdress_render::{Camera, Renderer, Request, Size, Viewpoint};

use crate::builder::*;

fn error(level: &Builder, request: Request) -> String {
    let mut renderer = Renderer::default();
    renderer.load(&level.level()).unwrap();
    renderer.draw(&request).unwrap_err().to_string()
}

#[test]
fn sizes_are_parsed_as_typed_and_refused_past_the_limits() {
    assert_eq!(" 640 X 480".parse::<Size>().unwrap(), Size { width: 640, height: 480 });
    for text in ["640", "x", "-1x5", "1e3x5", "99999999999x1"] {
        assert!(text.parse::<Size>().unwrap_err().to_string().contains("such as 1280x720"), "{text}");
    }
    for (width, height) in [(0, 10), (8193, 1), (8192, 8192), (u32::MAX, u32::MAX)] {
        let message = error(&Builder::new(), Request { size: Size { width, height }, ..Request::default() });
        assert!(message.starts_with(&format!("cannot draw {width}x{height}")), "{message}");
    }
}

#[test]
fn the_first_camera_is_the_default_and_others_go_by_name() {
    let mut level = Builder::new();
    for (name, x, color) in [("Gate", 9.0, GREEN), ("Dock", 0.0, RED)] {
        level.add(&square(), TestMaterial::unlit(color), [x, 0.0, 0.0]);
        let node = level.node([x, 0.0, 3.0]);
        let projection = Projection::Perspective { vertical_field_of_view: 0.8, aspect_ratio: Some(2.0) };
        node.name = name.into();
        let lens = pack::Camera { name: "Lens".into(), projection, near: 0.1, far: Some(9.0), extras: None };
        node.camera = Some(Box::new(lens));
    }
    let request = |camera| Request { size: SIZE, camera, ..Request::default() };
    assert_near(color_at(&level.draw(&request(Camera::Level)).picture, 0.0, 0.0), [255, 0, 0]);
    assert_near(color_at(&level.draw(&request(Camera::Named("Gate".into()))).picture, 0.0, 0.0), [0, 255, 0]);
    let message = error(&level, request(Camera::Named("Tower".into())));
    assert_eq!(message, r#"the level has no camera named "Tower"; its cameras are ["Dock", "Gate"]"#);
    let blind = Viewpoint::looking_at([1.0; 3], [1.0; 3], 1.0);
    assert!(error(&level, request(Camera::At(blind))).contains("looks in no direction"));
}

#[test]
fn an_empty_level_and_absurd_transforms_still_give_a_picture() {
    let odd = Request { size: Size { width: 33, height: 1 }, ..Request::default() };
    assert!(Builder::new().draw(&odd).picture.rgba.chunks(4).all(|pixel| pixel[2] > 50 && pixel[3] == 255));

    let request = Request { size: SIZE, shadows: false, ..Request::default() };
    let (mut level, props, _) = yard(&mut fastrand::Rng::with_seed(6), 40);
    level.nodes.get_mut(&props[0]).unwrap().hidden = true;
    let expected = level.draw(&request).picture;
    level.add(&cube(1.0), TestMaterial::matte(RED), [1e7, 0.0, 0.0]);
    level.add(&cube(1.0), TestMaterial::matte(RED), [3e38, 0.0, 0.0]).transform.scale = [3e38; 3];
    level.add(&cube(1.0), TestMaterial::matte(RED), [0.0, 0.5, 0.0]).transform.scale = [0.0; 3];
    assert_eq!(level.draw(&request).picture, expected);
}

#[test]
fn more_instances_than_the_limit_are_refused_with_their_count() {
    let mut level = Builder::new();
    let (mesh, material, table) =
        (level.mesh(&square()), level.material(TestMaterial::unlit(RED)), level.id());
    level.insert(pack::Kind::Instances.key(table), &pack::Instances(vec![pack::Transform::default(); 4096]));
    for _ in 0..2500 {
        level.place(mesh, material, [0.0; 3]).instances = Some(table);
    }
    let message = Renderer::default().load(&level.level()).unwrap_err().to_string();
    assert!(message.contains("has 10240000 things to draw"), "{message}");
}
