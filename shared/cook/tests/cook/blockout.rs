//! Shapes, grids, colliders and markers.

use setdress_cook::{Cooker, Profile};
use setdress_model::{Id, Kind, Value, field};
use setdress_pack::{self as pack, Bounds, Collider, ColliderShape, CookedLevel, Marker, Node};

use crate::builder::*;

fn node(cooked: &CookedLevel, id: Id) -> Node {
    world(cooked).node(packed(id)).unwrap().node.clone()
}

fn add_box(builder: &mut LevelBuilder, size: [i32; 3]) -> Id {
    builder.add(Kind::Node, [(field::SHAPE, "box".into()), (field::SIZE, size.into())])
}

/// The box around a collider's triangles, and how many those are.
fn extent(cooked: &CookedLevel, id: Id) -> ([f32; 3], [f32; 3], usize) {
    let triangles = world(cooked).collider_triangles(cooked, packed(id)).unwrap();
    let Bounds { min, max } = Bounds::around(triangles.as_flattened());
    (min, max, triangles.len())
}

#[test]
fn equal_shapes_share_a_mesh_and_follow_their_size_and_material() {
    let (mut builder, mut cooker) = (LevelBuilder::default(), Cooker::new(QUICK));
    let [first, second] = [(); 2].map(|()| add_box(&mut builder, [4, 3, 2]));
    let stone = builder.add(Kind::Material, [(field::NAME, "Stone".into())]);
    builder.set(second, field::MATERIALS.entry(0), stone);

    let cooked = builder.cook_with(&mut cooker);
    let material = |id| cooked.material(node(&cooked, id).materials[0].material).unwrap().name;
    assert_eq!([material(first), material(second)], ["Grid", "Stone"]);
    assert_eq!([pack::Kind::Mesh, pack::Kind::Geometry].map(|kind| count(&cooked, kind)), [1, 1]);

    builder.set(first, field::SIZE, [2, 5, 2]);
    builder.set(stone, field::DELETED, true);
    let cooked = builder.cook_with(&mut cooker);
    let mesh = cooked.mesh(node(&cooked, first).mesh.unwrap()).unwrap();
    assert_eq!(cooked.geometry(mesh.primitives[0].geometry).unwrap().bounds.max, [1.0, 5.0, 1.0]);
    assert_eq!(cooked.content(), builder.cook().content());
}

#[test]
fn only_a_material_with_a_grid_has_the_grid_shader_which_compiles_to_every_format() {
    let mut builder = LevelBuilder::default();
    let looks = [(0, false, "pbr"), (2, false, "grid"), (2, true, "unlit_grid")];
    let ids = looks
        .map(|(grid, unlit, _)| builder.show([(field::GRID, grid.into()), (field::UNLIT, unlit.into())]));
    let cooked = builder.cook_with(&mut Cooker::new(Profile::DESKTOP));
    for (id, (.., shader)) in ids.into_iter().zip(looks) {
        let variant = cooked.material(packed(id)).unwrap().variant;
        assert_eq!(cooked.variant(pack::ShaderFormat::Spirv, variant).unwrap().shader, shader);
    }
}

#[test]
fn colliders_and_markers_ship_beside_components() {
    let mut builder = LevelBuilder::default();
    builder.add(Kind::ComponentType, [(field::NAME, "goal".into())]);
    let gate = builder.add(
        Kind::Node,
        [
            (field::COLLIDER, "capsule".into()),
            (field::COLLIDER_HEIGHT, 0.2.into()),
            (field::COLLIDER_OFFSET, [0, 1, 0].into()),
            (field::TRIGGER, true.into()),
            (field::MARKER, "spawn".into()),
            (field::COMPONENTS, json(r#"{"goal": {}}"#)),
        ],
    );

    let gate = node(&mount(&[&file(&builder.cook(), None)]), gate);

    let shape = ColliderShape::Capsule { center: [0.0, 1.0, 0.0], radius: 0.5, height: 1.0 };
    assert_eq!(gate.gameplay().unwrap().collider, Some(Collider { shape, trigger: true }));
    assert_eq!(gate.gameplay().unwrap().marker, Some(Marker::Spawn));
    assert_eq!(json(&gate.components.unwrap()).get("goal"), Some(&json("{}")));
}

#[test]
fn a_mesh_collider_has_its_own_mesh_or_what_its_node_draws_or_what_is_below() {
    let (mut builder, mut cooker) = (LevelBuilder::default(), Cooker::new(QUICK));
    let material = builder.add(Kind::Material, []);
    let proxy = builder.mesh(&grid(1), Some(material));
    let group =
        builder.add(Kind::Node, [(field::COLLIDER, "mesh".into()), (field::COLLIDER_MESH, proxy.into())]);
    let [wall, hidden] = [(); 2].map(|()| add_box(&mut builder, [2, 2, 2]));
    builder.set(wall, field::COLLIDER, "convex");
    builder.set(wall, field::TRANSLATION, [10, 0, 0]);
    builder.set(hidden, field::VISIBLE, false);
    builder.set(wall, field::PARENT, group);
    builder.set(hidden, field::PARENT, group);

    let cooked = builder.cook_with(&mut cooker);
    assert_eq!(extent(&cooked, group), ([0.0; 3], [1.0, 1.0, 0.0], 2));
    assert_eq!(extent(&cooked, wall), ([-1.0, 0.0, -1.0], [1.0, 2.0, 1.0], 12));
    assert!(cooked.material(packed(material)).is_err(), "a collider needs no material");

    let mut damaged = cooked.clone();
    let named = node(&cooked, group).gameplay().unwrap().collider.unwrap().shape.mesh();
    damaged.remove(pack::Kind::Mesh.key(named.unwrap()));
    assert!(damaged.verify().unwrap_err().to_string().contains("needs mesh"));

    builder.set(proxy, field::DELETED, true);
    assert_eq!(extent(&builder.cook_with(&mut cooker), group), ([9.0, 0.0, -1.0], [11.0, 2.0, 1.0], 12));
}

#[test]
fn a_scattered_prefab_keeps_its_shapes_and_its_colliders_if_it_is_solid() {
    let mut builder = LevelBuilder::default();
    let (terrain, post) =
        (builder.add(Kind::Terrain, [(field::COLUMNS, 9.into())]), builder.add(Kind::Prefab, []));
    builder.add(Kind::Node, [(field::TERRAIN, terrain.into())]);
    let part = add_box(&mut builder, [1, 7, 1]);
    builder.set(part, field::PARENT, post);
    builder.set(part, field::COLLIDER, "sphere");
    let scatter = builder.add(
        Kind::Scatter,
        [(field::PARENT, terrain.into()), (field::SOURCES, Value::list([post])), (field::COVERAGE, 1.into())],
    );
    let scattered = |builder: &LevelBuilder| {
        let (cooked, mut drawn, mut solid) = (builder.cook(), 0, 0);
        for pack::Placed { node, .. } in world(&cooked).nodes() {
            let copies = node.instances.map_or(0, |id| cooked.instances(id).unwrap().0.len());
            let is_post = node.mesh.is_some_and(|id| cooked.mesh(id).unwrap().name.starts_with("Box 1x7x1"));
            drawn += copies * usize::from(is_post);
            solid += copies * usize::from(node.gameplay().unwrap().collider.is_some());
        }
        (drawn, solid)
    };

    let (drawn, solid) = scattered(&builder);
    assert!(drawn > 100 && solid == drawn, "{drawn} {solid}");
    builder.set(scatter, field::SOLID, false);
    assert_eq!(scattered(&builder), (drawn, 0));
}
