//! Terrain and what belongs to it, as objects among the others.

use setdress_model::{Lock, Locks, Op, Reason};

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
fn a_layer_that_a_rule_names_is_deleted_only_by_force_and_paint_does_not_keep_it() {
    let mut level = hills();
    let on_snow = |kind, name| member(kind, name, "hills").set(field::LAYER, id("snow"));
    make(&mut level, [on_snow(Kind::Stroke, "drift"), on_snow(Kind::Scatter, "pines")]);

    assert_has(&refusal(&mut level, [Command::delete(id("snow"))]), "snow is used by pines");
    make(&mut level, [Command::delete(id("pines")), Command::delete(id("snow"))]);
}

#[test]
fn a_scatter_for_a_terrain_that_is_gone_has_nothing_to_grow_until_it_has_its_parent() {
    let mut level = hills();
    let scatter = member(Kind::Scatter, "pines", "hills").set(field::SOURCES, Value::list([id("pine")]));
    let writes = Edit::new("", [add(Kind::Prefab, "pine"), scatter]).plan(&mut level).unwrap().writes;
    make(&mut level, [Command::delete(id("land")), Command::delete(id("hills"))]);

    let held = rule(&mut level, writes, &Context::open()).held;

    assert_eq!(
        held.into_iter().map(|it| it.field).collect::<Vec<_>>(),
        [field::PARENT, field::ORDER, field::SOURCES]
    );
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
