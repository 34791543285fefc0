//! Linked assets are read-only, but for overrides.

use setdress_model::{Address, Command, Kind, Level, Link, Op, Reason, field};

use crate::{add, assert_has, id, level_of, make, node, ruled, update};

fn link() -> Link {
    Link { level: id("kit"), revision: 3, through: id("kit"), version: 1 }
}

fn park() -> Level {
    level_of([
        add(Kind::Material, "Oak").set(field::LIBRARY, link()),
        add(Kind::Prefab, "Bench").set(field::LIBRARY, link()),
        node("Seat", Some("Bench")),
        node("Placed", None).set(field::PREFAB, id("Bench")),
        node("Stone", None),
    ])
}

#[test]
fn every_way_into_a_linked_asset_is_held() {
    let mut level = park();
    make(&mut level, [update("Placed").part([id("Seat")]).set(field::VISIBLE, false)]);
    let before = level.clone();
    for command in [
        update("Oak").set(field::ROUGHNESS, 0.5),
        update("Seat").set(field::NAME, "Plank"),
        node("Leg", Some("Seat")),
        Command::delete(id("Seat")),
        Command::reparent([id("Seat")], None),
        Command::reparent([id("Stone")], Some(id("Bench"))),
    ] {
        let held = ruled(&mut level, [command.clone()]).held;
        assert!(
            !held.is_empty() && held.iter().all(|it| it.reason == Reason::Linked),
            "{command:?}: {held:?}"
        );
        assert_has(&held[0].detail, "is linked from a library");
        assert_eq!(level, before);
    }
}

#[test]
fn a_linked_asset_changes_together_with_its_link() {
    let mut level = park();
    make(
        &mut level,
        [update("Seat").set(field::NAME, "Plank"), update("Bench").set(field::LIBRARY, link().next())],
    );
    assert_eq!(level.name(id("Seat")), "Plank");
    make(&mut level, [update("Oak").unset(field::LIBRARY)]);
    make(&mut level, [update("Oak").set(field::ROUGHNESS, 0.5)]);
}

#[test]
fn copies_and_variants_of_a_linked_asset_are_the_levels_own() {
    let mut level = park();
    for op in [Op::Duplicate, Op::MakeVariant] {
        let made = make(&mut level, [Command::new(op, [id("Oak")])])[0];
        make(&mut level, [Command::update(made).set(field::ROUGHNESS, 0.5)]);
        assert_eq!(level.resolve(&Address::from(made)).unwrap().object.link(), None);
    }
}
