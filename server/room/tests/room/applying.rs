//! Applying overrides to a prefab and duplicating a terrain, each of which lands and is undone whole.

use setdress_model::Address;

use crate::*;

/// Revision 3 is Ana's: she has raised the bulb of one lamp.
fn lamps() -> (Fixture, Id) {
    let lamp = add(Kind::Node, "lamp").set(field::PREFAB, id("Lamp"));
    let mut level = Fixture::new([add(Kind::Prefab, "Lamp"), child("bulb", "Lamp"), lamp]);
    level.make(ANA, [put("lamp", [0, 9, 0]).part([id("bulb")])]);
    (level, Address { object: id("lamp"), part: vec![id("bulb")] }.id())
}

fn height(level: &Fixture, id: Id) -> Option<f32> {
    Some(level.level().own(id, &field::TRANSLATION)?.as_floats::<3>()?[1])
}

#[test]
fn applying_is_one_step_and_leaves_a_colleague_s_newer_override() {
    let (mut level, part) = lamps();
    level.make(BO, [update("lamp").part([id("bulb")]).set(field::VISIBLE, false)]);

    assert_eq!(level.queued(3, [op(Op::Apply, &["lamp"])]).held, []);
    assert_eq!([height(&level, id("bulb")), height(&level, part)], [Some(9.0), None]);
    assert_eq!(level.level().own(id("bulb"), &field::VISIBLE), None);
    assert_eq!(level.level().own(part, &field::VISIBLE), Some(false.into()));

    level.undo();
    assert_eq!([height(&level, id("bulb")), height(&level, part)], [None, Some(9.0)]);
}

#[test]
fn an_override_stays_if_a_colleague_changed_the_prefab_or_the_override_meanwhile() {
    let (mut level, part) = lamps();
    level.make(BO, [put("bulb", [0, 4, 0])]);
    assert_eq!(level.queued(3, [op(Op::Apply, &["lamp"])]).held.len(), 2);
    assert_eq!([height(&level, id("bulb")), height(&level, part)], [Some(4.0), Some(9.0)]);
    level.use_mine();
    assert_eq!([height(&level, id("bulb")), height(&level, part)], [Some(9.0), None]);

    let (mut level, part) = lamps();
    level.make(BO, [put("lamp", [0, 4, 0]).part([id("bulb")])]);
    assert_eq!(level.queued(3, [op(Op::Apply, &["lamp"])]).held.len(), 2);
    assert_eq!([height(&level, id("bulb")), height(&level, part)], [None, Some(4.0)]);
}

#[test]
fn a_duplicated_terrain_is_undone_and_held_with_its_node() {
    let mut level = Fixture::new([
        add(Kind::Terrain, "hills"),
        node("island", [0, 0, 0]),
        child("land", "island").set(field::TERRAIN, id("hills")),
        add(Kind::Layer, "snow").set(field::PARENT, id("hills")),
    ]);
    let counts = |level: &Fixture| [Kind::Terrain, Kind::Layer].map(|kind| level.level().of_kind(kind).len());
    level.make(ANA, [op(Op::Duplicate, &["land"])]);
    assert_eq!(counts(&level), [2, 2]);
    level.undo();
    assert_eq!(counts(&level), [1, 1]);

    level.make(BO, [delete("island")]);
    assert_ne!(level.queued(4, [op(Op::Duplicate, &["land"])]).held, []);
    assert_eq!(counts(&level), [1, 1]);
}
