//! Inverses.

use setdress_model::{
    Delta, Op, Reason,
    merge::writes_for,
    undo::{self, AfterStep},
};

use crate::*;

fn take_back(level: &mut Level, steps: &[&[Delta]]) -> Ruling {
    undo::take_back(level, steps.iter().map(|step| (AfterStep::new(step), step)), &Context::open()).ruling
}

#[test]
fn every_operation_undoes_and_redoes_to_the_same_level() {
    let start = level_of([
        add(Kind::Prefab, "p"),
        node("inner", Some("p")),
        node("a", None).set(field::PREFAB, id("p")),
        node("b", Some("a")).set(field::TRANSLATION, [1, 2, 3]),
        node("c", None),
    ]);
    let operations = [Op::Delete, Op::Duplicate, Op::Group, Op::Reorder, Op::MakePrefab, Op::Unpack]
        .map(|op| Command::new(op, [id("a")]));
    let others = [
        node("d", Some("b")),
        update("a").part([id("inner")]).set(field::NAME, "x"),
        Command::reparent([id("b")], Some(id("c"))),
        Command::new(Op::MakeVariant, [id("p")]),
    ];
    for command in operations.into_iter().chain(others) {
        let mut level = start.clone();
        let done = ruled(&mut level, [command.clone()]).accepted;
        let after = level.to_json(0);
        let undone = take_back(&mut level, &[&done]);
        assert!(
            undone.held.is_empty() && level.to_json(0) == start.to_json(0) && after != start.to_json(0),
            "{command:?}"
        );
        assert!(
            take_back(&mut level, &[&undone.accepted]).held.is_empty() && level.to_json(0) == after,
            "{command:?}"
        );
    }
}

#[test]
fn an_add_is_not_undone_from_under_later_work() {
    let mut level = Level::default();
    let added = ruled(
        &mut level,
        [
            add(Kind::Mesh, "m"),
            node("a", None),
            node("b", Some("a")).set(field::MESH, id("m")),
            node("c", None),
        ],
    );
    make(&mut level, [node("theirs", Some("b"))]);
    let undone = take_back(&mut level, &[&added.accepted]);
    assert!(undone.held.len() == 3 && undone.held.iter().all(|held| held.reason == Reason::Changed));
    assert_eq!(
        ["m", "a", "b", "theirs", "c"].map(|name| level.is_live(id(name))),
        [true, true, true, true, false]
    );
}

#[test]
fn taking_back_a_range_stops_at_a_colleagues_value() {
    let mut level = level_of([node("a", None)]);
    let [first, _theirs, second] = ["mine", "theirs", "mine again"]
        .map(|name| ruled(&mut level, [update("a").set(field::NAME, name)]).accepted);
    take_back(&mut level, &[&second, &first]);
    assert_eq!(level.name(id("a")), "theirs");
}

#[test]
fn restoring_gives_the_earlier_level_again() {
    let mut level = level_of([node("a", None), node("b", Some("a")), node("c", Some("a")), node("d", None)]);
    make(&mut level, [Command::delete(id("c"))]);
    let earlier = level.clone();
    make(
        &mut level,
        [update("c").unset(field::DELETED), node("e", Some("b")), update("d").set(field::PARENT, id("e"))],
    );
    make(&mut level, [Command::delete(id("a"))]);
    let writes = writes_for(&level, &level, &level.diff(&earlier));
    assert_eq!(rule(&mut level, writes, &Context::open()).held, []);
    assert_eq!(level.to_json(0), earlier.to_json(0));
}

#[test]
fn nodes_come_back_from_a_group_that_was_made_and_deleted_since() {
    let start = level_of([node("a", None), node("b", Some("a"))]);
    let mut level = start.clone();
    let grouped =
        ruled(&mut level, [node("group", None), update("a").set(field::PARENT, id("group"))]).accepted;
    let renamed =
        ruled(&mut level, [update("group").set(field::NAME, "x"), update("b").set(field::NAME, "y")])
            .accepted;
    let deleted = ruled(&mut level, [Command::delete(id("group"))]).accepted;
    let mut restored = level.clone();
    assert_eq!(
        rule(&mut restored, writes_for(&level, &level, &level.diff(&start)), &Context::open()).held,
        []
    );
    assert_eq!(take_back(&mut level, &[&deleted, &renamed, &grouped]).held, []);
    assert_eq!([restored.to_json(0), level.to_json(0)], [start.to_json(0), start.to_json(0)]);
}

#[test]
fn a_gesture_that_groups_inside_what_it_then_deletes_can_be_redone() {
    let mut level = level_of([node("top", None), node("a", Some("top"))]);
    let grouped =
        ruled(&mut level, [node("group", Some("top")), update("a").set(field::PARENT, id("group"))]).accepted;
    let deleted = ruled(&mut level, [Command::delete(id("top"))]).accepted;
    let done = level.clone();
    let undone = take_back(&mut level, &[&deleted, &grouped]).accepted;
    let redone = take_back(&mut level, &[&undone]);
    assert_eq!((redone.held, level.to_json(0)), (vec![], done.to_json(0)));
    take_back(&mut level, &[&redone.accepted]);
    assert_eq!(level.descendants(id("top")), [id("a")]);
}
