//! What ships of a level's nodes and assets.

use setdress_cook::Cooker;
use setdress_geometry::{Array, Curve, Curves, Interpolation};
use setdress_model::{Address, Delta, Id, Kind, Object, field, schema::Type};
use setdress_pack::{self as pack, CookedLevel, LightShape};

use crate::builder::*;

fn names(level: &CookedLevel) -> Vec<String> {
    let mut names: Vec<_> = world(level).nodes().map(|placed| placed.node.name.clone()).collect();
    names.sort();
    names
}

#[test]
fn empty_nodes_keep_their_names_extras_and_lights() {
    let mut builder = LevelBuilder::default();
    let extras = r#"{"big":123456789012345678901234567890,"none":null}"#;
    let light =
        builder.add(Kind::Light, [(field::LIGHT_TYPE, "spot".into()), (field::OUTER_CONE, 0.5.into())]);
    let spawn = builder.add(Kind::Node, [(field::NAME, "Spawn ❤".into()), (field::EXTRAS, json(extras))]);
    builder.set(spawn, field::LIGHT, light);
    builder.set(Id::LEVEL, field::EXTRAS.entry("music"), "waves");

    let cooked = mount(&[&file(&builder.cook(), None)]);
    let node = world(&cooked).node(packed(spawn)).unwrap().node.clone();
    assert_eq!((node.name.as_str(), node.extras.as_deref()), ("Spawn ❤", Some(extras)));
    assert_eq!(node.light.unwrap().shape, LightShape::Spot { inner_angle: 0.0, outer_angle: 0.5 });
    assert_eq!(cooked.settings().unwrap().extras.as_deref(), Some(r#"{"music":"waves"}"#));
}

#[test]
fn components_ship_with_their_defaults() {
    let mut builder = LevelBuilder::default();
    let properties =
        r#"{"locked": {"type": "boolean", "default": true}, "key": {"type": "text", "default": ""}}"#;
    builder.add(Kind::ComponentType, [(field::NAME, "door".into()), (field::PROPERTIES, json(properties))]);
    let gate = builder.add(Kind::Node, [(field::COMPONENTS, json(r#"{"door": {"key": "brass"}}"#))]);

    let components = world(&builder.cook()).node(packed(gate)).unwrap().node.components.clone();
    assert_eq!(components.as_deref(), Some(r#"{"door":{"key":"brass","locked":true}}"#));
}

#[test]
fn a_component_that_names_a_part_names_a_node_of_the_pack() {
    let mut builder = LevelBuilder::default();
    let properties = json(r#"{"opens": {"type": "reference"}}"#);
    builder.add(Kind::ComponentType, [(field::NAME, "lever".into()), (field::PROPERTIES, properties)]);
    let opens = |target: Id| (field::COMPONENTS, json(&format!(r#"{{"lever": {{"opens": "{target}"}}}}"#)));
    let prefab = builder.add(Kind::Prefab, []);
    let door = builder.add(Kind::Node, [(field::NAME, "Door".into()), (field::PARENT, prefab.into())]);
    let handle = builder.add(Kind::Node, [(field::PARENT, prefab.into()), opens(door)]);
    let instance = builder.add(Kind::Node, [(field::PREFAB, prefab.into())]);
    let [door, handle] = [door, handle].map(|node| Address { object: instance, part: vec![node] });
    builder.level.apply(&[Delta::creating(door.id(), door.empty_override())]);
    let lever = builder.add(Kind::Node, [opens(door.id())]);

    let cooked = builder.cook();
    for user in [lever, handle.id()] {
        let components = json(world(&cooked).node(packed(user)).unwrap().node.components.as_ref().unwrap());
        let named = components.get("lever").and_then(|it| it.get("opens")?.as_str()?.parse().ok()).unwrap();
        assert_eq!(world(&cooked).node(packed(named)).unwrap().node.name, "Door");
    }
}

#[test]
fn editor_only_nodes_and_unused_assets_are_stripped_but_hidden_nodes_ship() {
    let mut builder = LevelBuilder::default();
    let material = builder.add(Kind::Material, []);
    let mesh = builder.mesh(&grid(1), Some(material));
    let notes = builder.add(Kind::Node, [(field::NAME, "Notes".into()), (field::EDITOR_ONLY, true.into())]);
    builder.add(Kind::Node, [(field::PARENT, notes.into()), (field::MESH, mesh.into())]);
    let trap = builder.add(Kind::Node, [(field::NAME, "Trap".into()), (field::VISIBLE, false.into())]);
    let spike = builder.add(Kind::Node, [(field::NAME, "Spike".into()), (field::PARENT, trap.into())]);

    let cooked = builder.cook();
    assert_eq!(names(&cooked), ["Spike", "Trap"]);
    assert!(!world(&cooked).node(packed(spike)).unwrap().visible);
    let kinds = [pack::Kind::Mesh, pack::Kind::Geometry, pack::Kind::Material];
    assert_eq!(kinds.map(|kind| count(&cooked, kind)), [0, 0, 1]);
}

#[test]
fn every_kind_that_the_schema_lets_a_node_carry_is_cooked() {
    for spec in Kind::Node.spec().extends.unwrap().fields.iter().filter_map(|field| field.spec()) {
        let (Type::Reference(kinds), None) = (&spec.ty, &spec.when) else { continue };
        let mut builder = LevelBuilder::default();
        let (node, carried) = (builder.add(Kind::Node, []), builder.add(kinds[0], []));
        let without = file(&builder.cook(), None);
        builder.set(node, spec.field(), carried);
        assert!(file(&builder.cook(), None) != without, "scene/node.rs leaves out `{}`", spec.name);
    }
}

#[test]
fn prefabs_are_expanded_with_their_overrides() {
    let mut builder = LevelBuilder::default();
    let prefab = builder.add(Kind::Prefab, []);
    let lid = builder.add(Kind::Node, [(field::NAME, "Lid".into()), (field::PARENT, prefab.into())]);
    let chests = [10, 20].map(|x| {
        builder.add(Kind::Node, [(field::PREFAB, prefab.into()), (field::TRANSLATION, [x, 0, 0].into())])
    });
    let lids = chests.map(|chest| Address { object: chest, part: vec![lid] }.id());
    let fields = [
        (field::INSTANCE, chests[1].into()),
        (field::PART, [lid].into()),
        (field::TRANSLATION, [0, 1, 0].into()),
    ];
    builder.level.apply(&[Delta::creating(lids[1], Object::new(Kind::Override, fields).unwrap())]);

    let world = world(&builder.cook());
    let places = lids.map(|lid| world.node(packed(lid)).unwrap().matrix.translation.to_array());
    assert_eq!(places, [[10.0, 0.0, 0.0], [20.0, 1.0, 0.0]]);
    assert_eq!(world.nodes().count(), 4);
}

#[test]
fn inheritance_and_node_parameters_give_the_constants_of_a_plain_material() {
    let mut builder = LevelBuilder::default();
    let plain = builder.show([(field::METALLIC, 0.25.into()), (field::ROUGHNESS, 0.5.into())]);
    let base = builder.add(Kind::Material, [(field::METALLIC, 0.25.into())]);
    let heir = builder.show([(field::BASE, base.into()), (field::ROUGHNESS, 0.5.into())]);
    let mesh = builder.mesh(&grid(1), Some(base));
    let tinted = [(); 2].map(|_| {
        builder
            .add(Kind::Node, [(field::MESH, mesh.into()), (field::PARAMETERS.entry("roughness"), 0.5.into())])
    });

    let cooked = builder.cook();
    let overrides = tinted.map(|node| world(&cooked).node(packed(node)).unwrap().node.materials[0].material);
    let constants = |id| cooked.material(id).unwrap().constants;
    assert_eq!(overrides[0], overrides[1]);
    assert_eq!(constants(packed(heir)), constants(packed(plain)));
    assert_eq!(constants(overrides[0]), constants(packed(plain)));
    assert_ne!(constants(packed(base)), constants(packed(plain)));
}

/// Adds an animation that steps the scale of `node`.
fn add_scaling(builder: &mut LevelBuilder, node: Id, times: &[[f32; 1]], scales: &[[f32; 3]]) -> Id {
    let (times, values) = (Array::from_floats(times), Array::from_floats(scales));
    let curves = Curves(vec![Curve { interpolation: Interpolation::Step, times, values }]);
    let curves = builder.blob(curves.encode().unwrap());
    let channels = json(&format!(r#"[{{"curve": 0, "node": "{node}", "property": "scale"}}]"#));
    builder.add(Kind::Animation, [(field::CURVES, curves.into()), (field::CHANNELS, channels)])
}

#[test]
fn animations_keep_their_keyframes() {
    let mut builder = LevelBuilder::default();
    let node = builder.add(Kind::Node, []);
    let animation = add_scaling(&mut builder, node, &[[0.0], [2.0]], &[[0.0; 3], [1.0, 2.0, 3.0]]);

    let channel = builder.cook().animation(packed(animation)).unwrap().channels.remove(0);
    assert_eq!(channel.nodes, [packed(node)]);
    assert_eq!((&*channel.path, &*channel.interpolation), ("scale", "STEP"));
    assert_eq!((channel.times, channel.values), (vec![0.0, 2.0], vec![0.0, 0.0, 0.0, 1.0, 2.0, 3.0]));
}

#[test]
fn each_instance_of_a_prefab_is_posed_and_animated_by_its_own_joints() {
    let (mut builder, mut cooker) = (LevelBuilder::default(), Cooker::new(QUICK));
    let prefab = builder.add(Kind::Prefab, []);
    let (bone, outer) =
        (builder.add(Kind::Node, [(field::PARENT, prefab.into())]), builder.add(Kind::Node, []));
    let skin = builder.add(Kind::Skin, [(field::JOINTS, [bone, outer].into())]);
    let body = builder.add(Kind::Node, [(field::PARENT, prefab.into()), (field::SKIN, skin.into())]);
    let animation = add_scaling(&mut builder, bone, &[[0.0]], &[[1.0; 3]]);
    let driven =
        |cooked: &pack::CookedLevel| cooked.animation(packed(animation)).unwrap().channels.remove(0).nodes;
    let joints = |cooked: &pack::CookedLevel, instance: setdress_model::Id| {
        let skin = world(cooked).node(packed(instance.derive(body))).unwrap().node.skin.unwrap();
        cooked.skin(skin).unwrap().joints
    };
    assert_eq!(driven(&builder.cook_with(&mut cooker)), []);

    let [first, second] = [(); 2].map(|()| builder.add(Kind::Node, [(field::PREFAB, prefab.into())]));
    let cooked = builder.cook_with(&mut cooker);
    let mut bones = [first, second].map(|instance| packed(instance.derive(bone)));
    assert_eq!([first, second].map(|it| joints(&cooked, it)), bones.map(|bone| [bone, packed(outer)]));
    assert_eq!(driven(&builder.cook_with(&mut Cooker::new(QUICK).only(first))), [bones[0]]);
    bones.sort();
    assert_eq!(driven(&cooked), bones);

    builder.set(second, field::DELETED, true);
    builder.set(outer, field::PARENT, prefab);
    let cooked = builder.cook_with(&mut cooker);
    assert_eq!(joints(&cooked, first), [bone, outer].map(|joint| packed(first.derive(joint))));
    assert_eq!(cooked.changes_since(&builder.cook()), []);
}

#[test]
fn a_subtree_cooks_alone_and_keeps_its_place() {
    let mut builder = LevelBuilder::default();
    let (floor, wall) = (builder.mesh(&grid(1), None), builder.mesh(&grid(2), None));
    let town = builder.add(Kind::Node, [(field::NAME, "Town".into()), (field::MESH, floor.into())]);
    builder.set(town, field::SCALE, [2, 2, 2]);
    let house = builder.add(Kind::Node, [(field::NAME, "House".into()), (field::PARENT, town.into())]);
    builder.set(house, field::TRANSLATION, [1, 0, 0]);
    let prefab = builder.add(Kind::Prefab, [(field::NAME, "Kit".into())]);
    let part = builder.add(Kind::Node, [(field::NAME, "Wall".into()), (field::MESH, wall.into())]);
    builder.set(part, field::PARENT, prefab);
    builder.set(house, field::PREFAB, prefab);
    builder.add(Kind::Node, [(field::NAME, "Well".into()), (field::PARENT, town.into())]);

    let cooked = builder.cook_with(&mut Cooker::new(QUICK).only(house));
    assert_eq!(names(&cooked), ["House", "Town", "Wall"]);
    assert_eq!(cooked.ids(pack::Kind::Mesh).collect::<Vec<_>>(), [packed(wall)]);
    assert_eq!(world(&cooked).node(packed(house)).unwrap().matrix.translation.x, 2.0);
    assert_eq!(names(&builder.cook_with(&mut Cooker::new(QUICK).only(prefab))), ["Kit", "Wall"]);
}

#[test]
fn an_asset_cooks_alone_even_if_the_level_does_not_use_it() {
    let mut builder = LevelBuilder::default();
    builder.show([]);
    let texture = builder.texture(&image(2, 2, |_, _| [9; 4]));
    let material = builder.add(Kind::Material, [(field::BASE_COLOR_TEXTURE, texture.into())]);
    let mesh = builder.mesh(&grid(2), Some(material));
    for (asset, meshes) in [(texture, 0), (material, 0), (mesh, 1)] {
        let cooked = builder.cook_with(&mut Cooker::new(QUICK).only(asset));
        assert_eq!([pack::Kind::Texture, pack::Kind::Mesh].map(|kind| count(&cooked, kind)), [1, meshes]);
    }
    let light = builder.add(Kind::Light, []);
    assert_eq!(builder.try_cook(&mut Cooker::new(QUICK).only(light)).unwrap_err().asset, light);
}
