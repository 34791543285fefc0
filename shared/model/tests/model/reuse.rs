//! Prefabs, inheritance and components.

use setdress_model::{Address, Field, Op, Reason};

use crate::*;

/// A lamp prefab with a bulb, a street prefab with one lamp, and two streets.
fn town() -> Level {
    level_of([
        add(Kind::Prefab, "Lamp"),
        node("post", Some("Lamp")),
        node("bulb", Some("post")).set(field::TRANSLATION, [0, 3, 0]),
        add(Kind::Prefab, "Street"),
        node("lamp", Some("Street")).set(field::PREFAB, id("Lamp")),
        node("north", None).set(field::PREFAB, id("Street")),
        node("south", None).set(field::PREFAB, id("Street")),
    ])
}

fn bulb(street: &str) -> Address {
    Address { object: id(street), part: vec![id("lamp"), id("bulb")] }
}

fn height(level: &Level, street: &str) -> f32 {
    level.resolve(&bulb(street)).unwrap().object.value(&field::TRANSLATION).as_floats::<3>().unwrap()[1]
}

#[test]
fn a_change_of_the_source_reaches_all_that_do_not_override_it() {
    let mut level = town();
    make(&mut level, [update("north").part(bulb("north").part).set(field::TRANSLATION, [0, 9, 0])]);
    let deltas =
        ruled(&mut level, [update("bulb").set(field::TRANSLATION, [0, 4, 0]).set(field::VISIBLE, false)])
            .accepted;
    assert_eq!([height(&level, "north"), height(&level, "south")], [9.0, 4.0]);
    assert_eq!(level.resolve(&bulb("north")).unwrap().from.get(&field::VISIBLE), Some(&id("bulb")));
    assert_eq!(level.touched(&deltas).len(), 4);

    make(&mut level, [update("lamp").part([id("bulb")]).set(field::TRANSLATION, [0, 5, 0])]);
    assert_eq!([height(&level, "north"), height(&level, "south")], [9.0, 5.0]);
    make(&mut level, [Command::new(Op::Revert, [id("north")])]);
    assert_eq!(height(&level, "north"), 5.0);
}

#[test]
fn expecting_an_inherited_value_is_not_a_conflict() {
    let mut level = town();
    let lower = |seen| {
        update("north")
            .part(bulb("north").part)
            .set(field::TRANSLATION, [0, 1, 0])
            .expect(field::TRANSLATION, [0, seen, 0])
    };
    assert_eq!(ruled(&mut level.clone(), [lower(7)]).held[0].reason, Reason::Changed);
    make(&mut level, [lower(3)]);
}

#[test]
fn an_unpacked_instance_looks_the_same_and_no_longer_follows() {
    let mut level = town();
    make(&mut level, [update("north").part(bulb("north").part).set(field::TRANSLATION, [0, 9, 0])]);
    make(&mut level, [Command::new(Op::Unpack, [id("north")]), update("bulb").set(field::NAME, "changed")]);
    let nodes = level.descendants(id("north"));
    assert_eq!(names(&level, nodes.clone()), ["lamp", "post", "bulb"]);
    assert_eq!(level.own(nodes[2], &field::TRANSLATION).unwrap().as_floats(), Some([0.0, 9.0, 0.0]));
    assert_eq!(level.parts(id("north")), []);
}

#[test]
fn a_duplicate_of_an_instance_has_its_overrides() {
    let mut level = town();
    make(&mut level, [update("north").part(bulb("north").part).set(field::VISIBLE, false)]);
    let object = make(&mut level, [Command::new(Op::Duplicate, [id("north")])])[0];
    assert!(!level.resolve(&Address { object, ..bulb("north") }).unwrap().object.flag(&field::VISIBLE));
}

#[test]
fn making_a_prefab_and_a_variant_changes_nothing_that_is_seen() {
    let mut level =
        level_of([node("hut", None).set(field::TRANSLATION, [5, 0, 0]), node("door", Some("hut"))]);
    let [prefab, instance] = make(&mut level, [Command::new(Op::MakePrefab, [id("hut")])])[..] else {
        panic!("two are made")
    };
    let variant = make(&mut level, [Command::new(Op::MakeVariant, [prefab])])[0];
    make(
        &mut level,
        [Command::update(instance).set(field::PREFAB, variant), update("door").set(field::NAME, "gate")],
    );
    let flat = level.flattened();
    let leaf = *flat.descendants(instance).last().unwrap();
    assert_eq!(flat.name(leaf), "gate");
    assert_eq!(flat.world_matrix(leaf, &mut Default::default()).translation.x, 5.0);
}

#[test]
fn a_prefab_may_not_contain_itself_or_grow_without_bound() {
    let mut level = town();
    let mut reason = |command| ruled(&mut level, [command]).held[0].reason;
    assert_eq!(reason(update("bulb").set(field::PREFAB, id("Street"))), Reason::Cycle);
    assert_eq!(reason(update("north").set(field::PARENT, id("post"))), Reason::Cycle);
    let layer = |depth: usize| {
        let (name, inner) = (format!("p{depth}"), id(&format!("p{}", depth + 1)));
        let nodes: Vec<_> = (0..10)
            .map(|index| {
                node(&format!("{name}/{index}"), Some(&name)).set(field::PREFAB, (depth < 9).then_some(inner))
            })
            .collect();
        [add(Kind::Prefab, &name)].into_iter().chain(nodes)
    };
    assert_has(&refusal(&mut level, (0..10).flat_map(layer)), "more than the limit of 1000000 parts");
}

#[test]
fn materials_inherit_and_nodes_override_slots_and_parameters() {
    let mut level = level_of([
        add(Kind::Material, "oak").set(field::ROUGHNESS, 0.8).set(field::METALLIC, 0),
        add(Kind::Material, "wet").set(field::BASE, id("oak")).set(field::ROUGHNESS, 0.1),
        add(Kind::Mesh, "table").set(field::MATERIALS, [id("oak"), id("oak")]),
        node("a", None).set(field::MESH, id("table")).set("materials.1", id("wet")),
    ]);
    make(&mut level, [update("oak").set(field::ROUGHNESS, 0.5).set(field::METALLIC, 1)]);
    let wet = level.resolve(&id("wet").into()).unwrap().object;
    assert_eq!(
        (wet.name(), wet.value(&field::ROUGHNESS), wet.value(&field::METALLIC)),
        ("wet", 0.1_f32.into(), 1.0_f32.into())
    );

    make(&mut level, [update("a").set(field::PARAMETERS, json(r#"{"metallic": 0.25, "1.metallic": 0.75}"#))]);
    let slot = |slot| level.slot_material(level.object(id("a")).unwrap(), slot);
    assert_eq!(
        [slot(0), slot(1)].map(|(id, over)| (id, over.value(&field::METALLIC))),
        [(Some(id("oak")), 0.25_f32.into()), (Some(id("wet")), 0.75_f32.into())]
    );
    assert_has(&refusal(&mut level, [update("a").set("parameters.gloss", 1)]), "not a material parameter");
}

#[test]
fn declared_components_validate_extend_and_merge() {
    let door = r#"{"locked": {"type": "boolean", "default": false}, "speed": {"type": "number", "min": 0},
        "sound": {"type": "enum", "values": ["creak", "hiss"]}, "path": {"type": "list", "of": {"type": "vector"}},
        "hinge": {"type": "struct", "members": {"angle": {"type": "integer"}, "tint": {"type": "color"}}}}"#;
    let mut level = level_of([
        add(Kind::ComponentType, "door").set(field::PROPERTIES, json(door)),
        add(Kind::ComponentType, "gate")
            .set(field::EXTENDS, id("door"))
            .set("properties.keys", json(r#"{"type": "map", "of": {"type": "text"}}"#)),
        node("a", None).set(
            field::COMPONENTS,
            json(r#"{"gate": {"speed": 2.0, "hinge": {"angle": 90}, "keys": {"a.b": "gold"}}}"#),
        ),
    ]);
    make(
        &mut level,
        [update("a")
            .set("components.gate.hinge.tint", [1, 0, 0, 1])
            .set("components.gate.locked", true)
            .expect("components.gate.locked", false)],
    );
    let expected =
        r#"{"gate":{"hinge":{"angle":90,"tint":[1,0,0,1]},"keys":{"a.b":"gold"},"locked":true,"speed":2}}"#;
    assert_has(&String::from_utf8(level.to_json(1)).unwrap(), expected);
    assert_eq!(Level::from_json(&level.to_json(1)).unwrap().0, level);

    let mut refused =
        |key: &str, value: &str| refusal(&mut level, [update("a").set(Field::named(key), json(value))]);
    assert_has(&refused("components.gate.speed", "-1"), "at least 0");
    assert_has(&refused("components.gate.sound", r#""bang""#), "one of creak, hiss");
    assert_has(&refused("components.gate.path", "[[1, 2]]"), "item 0");
    assert_has(&refused("components.door.keys.x", r#""y""#), "no property");
    assert_has(&refused("components.window", "{}"), "declares no component");
    let unknown = update("door").set("properties.x", json(r#"{"type": "float"}"#));
    assert_has(&refusal(&mut level, [unknown]), "is not a type");
    assert_has(&refusal(&mut level, [Command::delete(id("gate"))]), "is used by a");
    make(&mut level, [update("a").unset("components.gate")]);
    assert_eq!(level.own(id("a"), &field::COMPONENTS), None);
}

#[test]
fn a_node_that_is_added_to_a_new_prefab_goes_after_its_root() {
    let mut level = level_of([node("hut", None)]);
    let prefab = make(&mut level, [Command::new(Op::MakePrefab, [id("hut")])])[0];
    make(&mut level, [add(Kind::Node, "porch").set(field::PARENT, prefab)]);
    assert!(level.order(id("hut")) < level.order(id("porch")));
}

fn apply(instance: &str) -> Command {
    Command::new(Op::Apply, [id(instance)])
}

#[test]
fn applying_an_override_changes_the_instance_s_own_prefab_and_no_other() {
    let mut level = town();
    let raised = update("north").part(bulb("north").part).set(field::TRANSLATION, [0, 9, 0]);
    make(&mut level, [raised.set(field::VISIBLE, false)]);

    let some = Command { fields: vec![field::TRANSLATION], ..apply("north").part(bulb("north").part) };
    let deltas = ruled(&mut level, [some]).accepted;

    assert_eq!(setdress_model::describe(&level, &deltas), "Apply north to Street");
    assert_eq!([height(&level, "north"), height(&level, "south")], [9.0, 9.0]);
    assert_eq!(level.own(id("bulb"), &field::TRANSLATION).unwrap().as_floats(), Some([0.0, 3.0, 0.0]));
    assert_eq!(level.own(bulb("north").id(), &field::TRANSLATION), None);
    assert!(level.resolve(&bulb("south")).unwrap().object.flag(&field::VISIBLE));

    make(&mut level, [apply("north"), apply("lamp")]);
    assert!(!level.own_fields(id("bulb")).flag(&field::VISIBLE));
    assert!(level.own_fields(bulb("north").id()).is_idle_override());
    assert_has(&refusal(&mut level, [apply("post")]), "post is not an instance");
}

#[test]
fn an_applied_reference_between_parts_means_each_instance_s_own() {
    let mut level = town();
    let (target, lamp) = (Field::named("components.switch.target"), [id("lamp")]);
    let switch = add(Kind::ComponentType, "switch").set("properties.target", json(r#"{"type":"reference"}"#));
    make(&mut level, [switch, update("north").part(bulb("north").part).set(field::VISIBLE, false)]);
    make(&mut level, [update("north").part(lamp).set(target.clone(), bulb("north").id())]);

    make(&mut level, [apply("north").part(lamp)]);

    let south = level.resolve(&Address { object: id("south"), part: lamp.to_vec() }).unwrap();
    assert_eq!(south.object.id(&target), Some(bulb("south").id()));

    make(&mut level, [node("sign", Some("Street"))]);
    make(&mut level, [update("lamp").part([id("post")]).set(target, id("sign"))]);
    assert_has(&refusal(&mut level, [apply("lamp").part([id("post")])]), "Lamp cannot refer to sign");
}

#[test]
fn instances_that_disagree_are_not_applied_together() {
    let mut level = town();
    let raise = |street, y| update(street).part(bulb(street).part).set(field::TRANSLATION, [0, y, 0]);
    make(&mut level, [raise("north", 8), raise("south", 9)]);
    let both = Command::new(Op::Apply, [id("north"), id("south")]);
    assert_has(&refusal(&mut level, [both]), "differ in the translation of bulb");
}

#[test]
fn a_duplicated_or_unpacked_node_has_its_own_light_unless_it_is_given_one() {
    let mut level = town();
    make(&mut level, [add(Kind::Light, "glow"), update("bulb").set(field::LIGHT, id("glow"))]);
    let light = |level: &Level, node| level.own_fields(node).id(&field::LIGHT).unwrap();

    make(&mut level, [Command::new(Op::Unpack, [id("north")])]);
    let unpacked = level.descendants(id("north"))[2];
    let copy = make(&mut level, [Command::new(Op::Duplicate, [unpacked])])[0];
    let linked = Command::new(Op::Duplicate, [id("bulb")]).set(field::LIGHT, id("glow"));
    let linked = make(&mut level, [linked])[0];

    assert_eq!(level.of_kind(Kind::Light).len(), 3);
    assert!(![id("glow"), light(&level, copy)].contains(&light(&level, unpacked)));
    assert_eq!(light(&level, linked), id("glow"));
}
