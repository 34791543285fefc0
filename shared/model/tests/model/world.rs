//! Terrain and what belongs to it, as objects among the others.

use setdress_model::{Lock, Locks, Op, Reason, merge::Merge, point_key, schema::world::points};

use super::*;

fn member(kind: Kind, name: &str, parent: &str) -> Command {
    add(kind, name).set(field::PARENT, id(parent))
}

/// A terrain with a layer, which a node in a group places.
fn hills() -> Level {
    level_of([
        add(Kind::Terrain, "hills"),
        node("group", None),
        node("land", Some("group")).set(field::TERRAIN, id("hills")),
        member(Kind::Layer, "snow", "hills"),
    ])
}

#[test]
fn a_copy_keeps_the_order_of_strokes_that_were_made_at_once() {
    let mut level = hills();
    let stroke = |number: u8| member(Kind::Stroke, &number.to_string(), "hills").set(field::ORDER, "a5");
    make(&mut level, (0..20).map(stroke));

    let copy = make(&mut level, [Command::new(Op::Duplicate, [id("hills")])])[0];

    assert_eq!(names(&level, level.children(Some(copy))), names(&level, level.children(Some(id("hills")))));
}

#[test]
fn a_duplicate_of_a_node_has_a_terrain_of_its_own() {
    let mut level = hills();
    make(&mut level, [member(Kind::Stroke, "drift", "hills").set(field::LAYER, id("snow"))]);

    let land = make(&mut level, [Command::new(Op::Duplicate, [id("land")])])[0];

    let terrain = level.own_fields(land).id(&field::TERRAIN).unwrap();
    let [snow, drift] = level.children(Some(terrain))[..] else { panic!("a layer and a stroke") };
    assert_eq!(level.name(terrain), "hills 2");
    assert_eq!(level.own_fields(drift).id(&field::LAYER), Some(snow));
    assert_eq!(level.own(drift, &field::SEED), level.own(id("drift"), &field::SEED));
    assert_eq!(level.children(Some(id("hills"))), [id("snow"), id("drift")]);
}

#[test]
fn unsharing_copies_a_terrain_and_leaves_an_instance_packed() {
    let mut level = hills();
    let twin = node("twin", None).set(field::TERRAIN, id("hills")).set(field::PREFAB, id("hut"));
    make(&mut level, [add(Kind::Prefab, "hut"), node("wall", Some("hut")), twin]);
    assert_has(&refusal(&mut level, [Command::new(Op::Unpack, [id("land")])]), "not an instance");

    make(&mut level, [Command::new(Op::Unshare, [id("twin")])]);

    assert_eq!(level.name(level.own_fields(id("twin")).id(&field::TERRAIN).unwrap()), "hills 2");
    assert_eq!(level.prefab_of(id("twin")), Some(id("hut")));
    assert_has(&refusal(&mut level, [Command::new(Op::Unshare, [id("land")])]), "shares no terrain");
}

#[test]
fn unsharing_a_light_that_is_driven_is_refused() {
    let lamp = |name| node(name, None).set(field::LIGHT, id("glow"));
    let link = field::GLTF_LINKS.entry("/extensions/KHR_interactivity/graphs/0/variables/0/value/0");
    let mut level = level_of([add(Kind::Light, "glow"), lamp("left"), lamp("right")]);
    make(&mut level, [Command::update(Id::LEVEL).set(link, id("glow"))]);

    assert_has(&refusal(&mut level, [Command::new(Op::Unshare, [id("left")])]), "drives it");
}

#[test]
fn a_layer_that_a_rule_names_is_deleted_only_by_force_and_paint_does_not_keep_it() {
    let mut level = hills();
    let on_snow = |kind, name| member(kind, name, "hills").set(field::LAYER, id("snow"));
    make(&mut level, [on_snow(Kind::Stroke, "drift"), on_snow(Kind::Scatter, "pines")]);

    assert_has(&refusal(&mut level, [Command::delete(id("snow"))]), "snow is used by pines");
    make(&mut level, [Command::delete(id("pines")), Command::delete(id("snow"))]);
}

#[test]
fn a_scatter_for_a_terrain_that_is_gone_is_held_whole() {
    let mut level = hills();
    let scatter = member(Kind::Scatter, "pines", "hills").set(field::SOURCES, Value::list([id("pine")]));
    let writes = Edit::new("", [add(Kind::Prefab, "pine"), scatter]).plan(&mut level).unwrap().writes;
    make(&mut level, [Command::delete(id("land")), Command::delete(id("hills"))]);

    let held = Merge::new(None, &Context::open()).run(&mut level, writes).ruling.held;

    assert!(
        held.iter().any(|it| it.field == field::SOURCES)
            && held.iter().all(|it| it.detail == "hills is deleted")
    );
    assert_eq!(level.object(id("pines")), None);
}

#[test]
fn a_terrain_is_in_the_subtree_of_the_node_that_places_it() {
    let mut level = hills();
    assert_eq!(names(&level, level.subtree(id("group"))), ["group", "land", "hills", "snow"]);
    let lock = |object, holder: &str| {
        vec![Lock { object: id(object), holder: holder.into(), subtree: true, expires: 1, connection: None }]
    };

    let mut locks = Locks::default();
    locks.take(&level, lock("group", "ana")).unwrap();
    let edit = Edit::new("", [member(Kind::Stroke, "dent", "hills"), update("hills").set(field::SPACING, 2)]);
    let writes = edit.plan(&mut level).unwrap().writes;
    let ruling = rule(&mut level, writes, &Context { author: "ben", locks: Some(&locks), ..Context::open() });
    assert_eq!(ruling.held.iter().map(|held| held.reason).collect::<Vec<_>>(), [Reason::Locked; 3]);
    assert_eq!((level.parent(id("dent")), level.own(id("hills"), &field::SPACING)), (None, None));

    let mut locks = Locks::default();
    locks.take(&level, lock("snow", "ben")).unwrap();
    assert_eq!(locks.take(&level, lock("group", "ana")).unwrap_err().object, id("snow"));
}

#[test]
fn a_roads_new_key_sorts_where_it_is_wanted_and_stays_short_at_the_ends() {
    let mut keys = vec!["a0".to_owned(), "a1".to_owned()];
    for round in 0..1000 {
        let place = [0, keys.len(), round * 7919 % keys.len(), 2][round % 4];
        let low = keys[..place].last().map_or("", String::as_str);
        keys.insert(
            place,
            point_key(low, keys.get(place).map(String::as_str), &format!("#{round}")).unwrap(),
        );
    }
    assert!(keys.is_sorted_by(|a, b| a < b));
    assert!(keys[0].len().max(keys[1001].len()) < 10);
    assert_eq!(point_key("point 1", Some("point 2"), "#tag").unwrap(), "point 1#tag");
    assert_eq!(point_key("aé", Some("a~é"), ""), None);
    assert_eq!(point_key(&"z".repeat(1024), None, "#tag"), None);
}

#[test]
fn a_tag_adds_a_point_after_another_and_then_stands_for_it() {
    let mut level = hills();
    let path = json(r#"{"a0": [0, 0, 0], "a1Xq3z": [9, 0, 0]}"#);
    make(&mut level, [member(Kind::Road, "lane", "hills").set(field::PATH, path)]);
    let tag = |x: i32| format!("#{x:012}");
    let set = |name: i32, x: i32| update("lane").set(field::PATH.entry(tag(name)), [x, 0, 0]);
    let add = |x: i32, after: &str| Command { after: Some(after.to_owned()), ..set(x, x) };

    // Two people add after one point, and a third after a point that is gone.
    for command in [add(3, "a0"), add(2, "a0"), add(4, &tag(3)), add(1, ""), add(5, "a1"), set(10, 10)] {
        make(&mut level, [command]);
    }
    let moved = |x| set(4, x).expect(field::PATH.entry(tag(4)), [4, 0, 0]);
    make(&mut level, [moved(7)]);
    assert_eq!(ruled(&mut level, [moved(8)]).held[0].reason, Reason::Changed);

    let path = points(&level.get(id("lane")).unwrap().value(&field::PATH));
    assert_eq!(path.iter().map(|point| point[0] as i32).collect::<Vec<_>>(), [1, 0, 2, 3, 7, 5, 9, 10]);
}

#[test]
fn an_instance_remembers_the_last_stroke_before_its_first_move() {
    let mut level = hills();
    let pines = member(Kind::Scatter, "pines", "hills").set(field::SEED, 7);
    make(&mut level, [pines, member(Kind::Stroke, "first", "pines")]);
    let key = field::EXCEPTIONS.entry("1,2");
    let edit = |seen, new| {
        [Command::new(Op::EditInstance, [id("pines")])
            .set(key.clone(), json(new))
            .expect(key.clone(), json(seen))]
    };

    make(&mut level, edit("null", r#"{"offset": [0.1, 0, 0], "turn": 1}"#));
    make(&mut level, [member(Kind::Stroke, "second", "pines")]);
    make(&mut level, edit(r#"{"offset": [0.1, 0, 0], "turn": 1}"#, r#"{"offset": [2, 0, 0]}"#));

    let expected =
        r#"{"after": "a0", "offset": [2, 0, 0], "turn": 1, "layout": {"density": 0.1, "gap": 0, "seed": 7}}"#;
    assert_eq!(level.own(id("pines"), &key), Some(key.fit(&json(expected)).unwrap()));
    assert_eq!(ruled(&mut level, edit("null", r#"{"removed": true}"#)).held[0].reason, Reason::Changed);
}

#[test]
fn an_exception_that_states_no_layout_is_given_the_old_one_when_that_changes() {
    let (mut level, key) = (hills(), field::EXCEPTIONS.entry("1,2"));
    let pines = member(Kind::Scatter, "pines", "hills").set(field::SEED, 7);
    make(&mut level, [pines.set(key.clone(), json(r#"{"removed": true}"#))]);
    make(&mut level, [update("pines").set(field::SEED, 7)]);
    assert_eq!(level.own(id("pines"), &key), Some(json(r#"{"removed": true}"#)));

    make(&mut level, [update("pines").set(field::GAP, 3), update("pines").set(field::SEED, 8)]);

    let expected = json(r#"{"removed": true, "layout": {"density": 0.1, "gap": 0, "seed": 7}}"#);
    assert_eq!(level.own(id("pines"), &key), Some(key.fit(&expected).unwrap()));
}
