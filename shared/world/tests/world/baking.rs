//! A world as plain nodes and meshes.

use std::collections::{HashMap, HashSet};

use glam::{DAffine3, DQuat, DVec3, Vec3};
use serde_json::json;
use setdress_geometry::{Array, COLOR_0, Geometry, Mode, NORMAL, POSITION, TANGENT};
use setdress_model::{Kind, Level, Transform, Value, field};
use setdress_world::{Baker, INSTANCE_ATTRIBUTES};

use crate::{TestLevel, id};

fn bake(test: &TestLevel) -> (Baker, Level) {
    bake_with(test, Baker::default())
}

fn bake_with(test: &TestLevel, mut baker: Baker) -> (Baker, Level) {
    let baked = baker.bake(&test.level, &|hash| test.read(hash)).unwrap();
    (baker, baked)
}

fn geometry(baker: &Baker, blob: &Value) -> Geometry {
    Geometry::decode(&baker.blob(blob.as_blob().unwrap(), &|_| unreachable!()).unwrap().unwrap()).unwrap()
}

#[test]
fn tiles_cover_the_terrain_once_face_up_and_agree_where_they_meet() {
    let mut test = TestLevel::new(json!({"columns": 201, "rows": 151, "spacing": 2}));
    for (name, color) in [("grass", [0, 1, 0, 1]), ("rock", [1, 0, 0, 1]), ("sand", [0, 0, 1, 1])] {
        test.add(&format!("{name} look"), "material", json!({"base_color": color}));
        test.add(name, "layer", json!({"material": id(&format!("{name} look"))}));
    }
    test.stroke(json!({"tool": "raise", "points": [[50, 0, 100]], "radius": 60, "height": 30}));
    test.stroke(json!({"layer": id("rock"), "points": [[50, 0, 100]], "radius": 40}));
    test.stroke(json!({"layer": id("sand"), "points": [[0, 0, 125], [90, 0, 129]], "radius": 9}));
    let (baker, baked) = bake(&test);
    let (mut area, mut vertices, mut edges) = (0.0, HashMap::new(), HashSet::new());
    let place = |it: Vec3| ((it.x * 64.0).round() as i32, (it.z * 64.0).round() as i32);
    for (_, node) in baked.of_kind(Kind::Node) {
        let Some(mesh) = node.id(&field::MESH).and_then(|mesh| baked.get(mesh)) else { continue };
        for blob in mesh.value(&field::GEOMETRY).as_list().unwrap() {
            let (geometry, corner) = (geometry(&baker, blob), Vec3::from(Transform::of(node).translation));
            let positions: Vec<Vec3> =
                geometry.positions().into_iter().map(|it| corner + Vec3::from(it)).collect();
            for [a, b, c] in
                geometry.triangles().into_iter().map(|it| it.map(|index| positions[index as usize]))
            {
                area += f64::from((b - a).cross(c - a).y.abs()) / 2.0;
                assert!((b - a).cross(c - a).y > 0.0);
                assert!([[a, b], [b, c], [c, a]].into_iter().all(|edge| edges.insert(edge.map(place))));
                let centre = (a + b + c) / 3.0;
                assert!((test.height(centre.x.into(), centre.z.into()) - centre.y).abs() < 1e-3);
            }
            let [normals, colors] = [NORMAL, COLOR_0].map(|name| geometry.attribute(name, [0.0; 3]).unwrap());
            for (position, look) in positions.iter().zip(normals.into_iter().zip(colors)) {
                assert_eq!(*vertices.entry(place(*position)).or_insert(look), look);
            }
        }
    }
    assert!((area - 400.0 * 300.0).abs() < 0.1, "{area}");
    let open = edges.iter().filter(|[from, to]| !edges.contains(&[*to, *from]));
    assert_eq!(open.count(), 2 * (200 + 150), "only the rim has edges that no other triangle shares");
    let color = |x, z| vertices[&(x * 64, z * 64)].1;
    assert_eq!([color(50, 100), color(0, 0)], [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    assert!((0.2..0.8).contains(&color(76, 100)[0]), "the layers blend");
}

#[test]
fn a_scattered_prefab_is_a_table_for_each_of_its_meshes_that_ships() {
    let mut test = TestLevel::new(json!({"columns": 33, "rows": 33}));
    test.add("tree", "prefab", json!({}));
    let turned = json!({"parent": id("tree"), "translation": [1, 0, 0], "rotation": [0, 0, 0.6, 0.8], "scale": [2, 2, 2]});
    test.add("trunk", "node", turned);
    test.add("crown", "node", json!({"parent": id("trunk"), "mesh": id("pine"), "translation": [0, 3, 0]}));
    test.add("guide", "node", json!({"parent": id("trunk"), "mesh": id("pine"), "editor_only": true}));
    test.add("wood", "scatter", json!({"sources": [id("tree")], "coverage": 1, "max_scale": 3, "tilt": 0.3}));
    let (baker, baked) = bake(&test);

    let crown = test.level.world_matrix(id("crown"), &mut Default::default());
    let tip = |it: &setdress_world::Instance| {
        let (scale, origin) = (DVec3::splat(it.scale.into()), Vec3::from(it.translation).as_dvec3());
        (DAffine3::from_scale_rotation_translation(scale, it.orientation(), origin) * crown)
            .transform_point3(DVec3::ONE)
    };
    let mut expected: Vec<DVec3> = test.instances("wood").values().map(tip).collect();
    assert!(expected.len() > 80);
    for table in baked.of_kind(Kind::Node).iter().filter_map(|(_, node)| node.get(&field::INSTANCES)) {
        let [origins, turns, scales] =
            INSTANCE_ATTRIBUTES.map(|name| geometry(&baker, &table).attribute(name, [0.0; 4]).unwrap());
        for ((origin, turn), scale) in origins.iter().zip(turns).zip(scales) {
            let [origin, scale] = [origin, &scale].map(|it| Vec3::from_slice(it).as_dvec3());
            let found = origin + DQuat::from_array(turn.map(f64::from)).normalize() * scale;
            expected.swap_remove(expected.iter().position(|it| it.distance(found) < 0.01).unwrap());
        }
    }
    assert!(expected.is_empty());
}

#[test]
fn a_sheared_mesh_has_the_same_shape_scattered_as_placed() {
    let array = |vector: [f32; 3]| Array::from_floats(&[vector]);
    let mut leaf = Geometry::new(Mode::Points, None)
        .with(POSITION, array([0.2, 0.5, 0.1]))
        .with(NORMAL, array([0.6, 0.8, 0.0]))
        .with(TANGENT, Array::from_floats(&[[0.8, -0.6, 0.0, -1.0]]));
    let target = [(POSITION, [1.0, 0.0, 0.0]), (NORMAL, [0.0, 0.1, 0.5]), (TANGENT, [0.2, 0.0, 0.3])];
    leaf.targets.push(target.map(|(name, step)| (name.to_owned(), array(step))).into());
    // The position, normal and tangent in the level, without the morph target and with it.
    let shape = |geometry: &Geometry, matrix: DAffine3| {
        [0.0, 1.0].map(|weight| {
            let [position, normal, tangent] = [POSITION, NORMAL, TANGENT].map(|name| {
                let first = |array: &Array| Vec3::from(array.elements([0.0; 3])[0]).as_dvec3();
                first(&geometry.attributes[name]) + first(&geometry.targets[0][name]) * weight
            });
            let directions = [matrix.matrix3.inverse().transpose() * normal, matrix.matrix3 * tangent];
            [matrix.transform_point3(position), directions[0].normalize(), directions[1].normalize()]
        })
    };
    for stretch in [3, -3] {
        let mut test = TestLevel::new(json!({"columns": 9, "rows": 9}));
        let blob = test.blob(leaf.encode().unwrap());
        test.add("green", "material", json!({}));
        test.update("pine", json!({"geometry": [blob], "materials.0": id("green")}));
        test.add("bush", "prefab", json!({}));
        test.add(
            "wide",
            "node",
            json!({"parent": id("bush"), "translation": [0, 2, 0], "scale": [stretch, 1, 1]}),
        );
        let turned =
            json!({"parent": id("wide"), "mesh": id("pine"), "rotation": [0, 0, 0.382_683, 0.923_88]});
        test.add("leaf", "node", turned);
        test.add(
            "wood",
            "scatter",
            json!({"sources": [id("bush")], "coverage": 1, "max_scale": 3, "tilt": 0.3}),
        );
        let (baker, baked) = bake(&test);

        let batch = test.world.scatter(id("wood")).unwrap().batches().next().unwrap().1;
        let tree = batch.instances[0];
        let (scale, origin) = (DVec3::splat(tree.scale.into()), Vec3::from(tree.translation).as_dvec3());
        let placed = DAffine3::from_scale_rotation_translation(scale, tree.orientation(), origin)
            * test.level.world_matrix(id("leaf"), &mut Default::default());
        let nodes = baked.of_kind(Kind::Node);
        let is_it = |id| baker.origin(id, 0).and_then(|it| it.key) == Some(batch.key(&tree));
        let node = nodes.iter().find(|(id, _)| is_it(*id)).unwrap().1;
        let table = geometry(&baker, &node.value(&field::INSTANCES));
        let [origin, turn, scale] =
            INSTANCE_ATTRIBUTES.map(|name| table.attribute(name, [0.0; 4]).unwrap()[0]);
        let [origin, scale] = [origin, scale].map(|it| Vec3::from_slice(&it).as_dvec3());
        let turn = DQuat::from_array(turn.map(f64::from)).normalize();
        let scattered = DAffine3::from_scale_rotation_translation(scale, turn, origin);
        let mesh = baked.get(node.id(&field::MESH).unwrap()).unwrap();
        let copy = baker.blob(mesh.blobs().next().unwrap(), &|hash| test.read(hash)).unwrap().unwrap();
        let copy = Geometry::decode(&copy).unwrap();

        let (found, expected) = (shape(&copy, scattered), shape(&leaf, placed));
        for (found, expected) in found.as_flattened().iter().zip(expected.as_flattened()) {
            assert!(found.distance(*expected) < 2e-3, "{found} is not {expected}");
        }
        assert_eq!(scattered.matrix3.determinant() < 0.0, stretch < 0, "triangles face the same way");
        assert_eq!(copy.attribute(TANGENT, [0.0; 4]).unwrap()[0][3], -1.0);
        assert_eq!(mesh.id(&field::MATERIALS.entry(0)), Some(id("green")));
    }
}

#[test]
fn a_terrain_in_a_prefab_lies_in_each_instance_and_a_level_with_none_is_left_as_it_is() {
    let mut test = TestLevel::new(json!({"columns": 9, "rows": 9}));
    test.add("island", "prefab", json!({}));
    test.update("place", json!({"parent": id("island")}));
    for name in ["east", "west"] {
        test.add(name, "node", json!({"prefab": id("island")}));
    }
    let flat = bake(&test).1.flattened();
    assert_eq!(flat.of_kind(Kind::Node).iter().filter(|(_, node)| node.has(&field::MESH)).count(), 2);
    let (baker, tiles) = (bake(&test).0, flat.of_kind(Kind::Node));
    let origins: HashSet<_> = tiles
        .iter()
        .filter(|(_, it)| it.has(&field::MESH))
        .filter_map(|(tile, _)| Some(baker.origin(*tile, 0)?.id))
        .collect();
    assert!(["east", "west"].iter().all(|name| origins.contains(&id(name).derive(id("place")))));
    test.delete("island");
    assert_eq!(bake(&test).1, test.level);
}

#[test]
fn a_textured_layer_keeps_its_material_and_tints_no_neighbour() {
    let mut test = TestLevel::new(json!({"columns": 33, "rows": 33}));
    test.add("stones", "texture", json!({}));
    test.add("paving", "material", json!({"base_color_texture": id("stones")}));
    test.add("green", "material", json!({"base_color": [0, 1, 0, 1]}));
    test.add("grass", "layer", json!({"material": id("green")}));
    test.add("path", "layer", json!({"material": id("paving")}));
    test.stroke(json!({"layer": id("path"), "points": [[0, 0, 0]], "radius": 9}));
    let (baker, baked) = bake(&test);
    let tile = baked.of_kind(Kind::Mesh).into_iter().find(|(_, mesh)| mesh.has(&field::GEOMETRY)).unwrap().1;
    let colors = |slot: usize| {
        geometry(&baker, &tile.value(&field::GEOMETRY).as_list().unwrap()[slot]).attribute(COLOR_0, [0.0; 3])
    };
    assert!(colors(0).unwrap().iter().all(|color| Vec3::from(*color).distance(Vec3::Y) < 1e-5));
    assert_eq!((colors(1), tile.id(&field::MATERIALS.entry(1))), (None, Some(id("paving"))));
}

#[test]
fn blended_slots_cover_a_tile_once_and_hold_the_weights_of_their_layers() {
    let mut test = TestLevel::new(json!({"columns": 65, "rows": 65}));
    test.add("stones", "texture", json!({}));
    let names = ["grass", "rock", "sand", "clay", "moss", "lava"];
    for (index, name) in names.into_iter().enumerate() {
        let look = json!({"base_color_texture": id("stones"), "unlit": name == "lava"});
        test.add(&format!("{name} look"), "material", look);
        test.add(name, "layer", json!({"material": id(&format!("{name} look"))}));
        let point = [index as i32 % 3 * 14 - 14, 0, index as i32 / 3 * 14 - 7];
        test.stroke(json!({"layer": id(name), "points": [point], "radius": 13}));
    }
    let (baker, baked) = bake_with(&test, Baker::for_cook());
    let tile = baked.of_kind(Kind::Mesh).into_iter().find(|(_, mesh)| mesh.has(&field::GEOMETRY)).unwrap().1;
    let (mut area, mut blends, mut fading) = (0.0, 0, 0);
    for (slot, blob) in tile.value(&field::GEOMETRY).as_list().unwrap().iter().enumerate() {
        let (geometry, material) = (geometry(&baker, blob), tile.id(&field::MATERIALS.entry(slot)).unwrap());
        let positions: Vec<Vec3> = geometry.positions().into_iter().map(Vec3::from).collect();
        let corners = geometry.triangles().into_iter().map(|it| it.map(|index| positions[index as usize]));
        area += corners.map(|[a, b, c]| f64::from((b - a).cross(c - a).y) / 2.0).sum::<f64>();
        let Some(blend) = baked.own(material, &field::BLEND) else {
            assert_eq!(material, id("lava look"), "only what the shader cannot draw is cut out");
            continue;
        };
        blends += 1;
        for (position, weights) in positions.iter().zip(geometry.attribute(COLOR_0, [0.0; 3]).unwrap()) {
            let weights = Vec3::from(weights);
            fading += usize::from(weights.max_element() < 0.8);
            if weights.max_element() > 0.6 && position.fract() == Vec3::ZERO {
                let layer =
                    test.ground(f64::from(position.x) - 32.0, f64::from(position.z) - 32.0).layer.unwrap();
                let shown = blend.as_list().unwrap()[weights.max_position()].get("material").cloned();
                assert_eq!(shown, test.level.own(layer, &field::MATERIAL));
            }
        }
    }
    assert!((area - 64.0 * 64.0).abs() < 0.01 && blends > 1 && fading > 100, "{area}, {blends}, {fading}");
}
