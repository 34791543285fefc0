use setdress_render::{Rectangle, Renderer};

use crate::builder::*;

#[test]
fn the_id_buffer_gives_what_shows_and_a_ray_gives_every_hit() {
    let mut level = Builder::new();
    let wall = level.add(&square(), TestMaterial::matte(RED), [0.0, 0.0, -2.0]);
    wall.transform.scale = [3.0; 3];
    let wall = wall.id;
    let chest = level.add(&cube(0.5), TestMaterial::matte(GREEN), [1.0, 1.0, 0.0]).id;
    let hole = level.add(&square(), TestMaterial::matte([0.0; 4]).masked(0.5), [1.0, 1.0, 2.0]).id;
    let mut renderer = Renderer::default();
    renderer.load(&level.level()).unwrap();

    let mut pick = |right, up, side| {
        let [x, y] = pixel_at(right, up);
        renderer.pick(&from_front(), Rectangle { x, y, width: side, height: side }).unwrap()
    };
    assert_eq!(pick(1.0, 1.0, 1).nodes, [Some(chest)]);
    assert_eq!(pick(1.0, -1.0, 1).nodes, [Some(wall)]);
    assert_eq!(pick(3.5, 0.0, 1).nodes, [None]);
    assert_eq!(pick(-4.0, 4.0, 96).distinct(), [wall, chest].into());

    let hits = renderer.scene().cast_ray_through(&from_front().camera, SIZE, pixel_at(1.0, 1.0)).unwrap();
    let found: Vec<_> = hits.iter().map(|hit| (hit.node, (hit.position[2] * 100.0).round())).collect();
    assert_eq!(found, [(hole, 200.0), (chest, 50.0), (wall, -200.0)]);
    assert!(renderer.scene().cast_ray([1.0, 1.0, 9.0], [0.0, 0.0, 1.0]).is_empty());
    let outside = renderer.pick(&from_front(), Rectangle { x: 90, y: 0, width: 10, height: 1 });
    assert!(outside.unwrap_err().to_string().contains("not inside the 96x96 picture"));
}
