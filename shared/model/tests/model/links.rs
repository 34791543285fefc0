//! Linked assets are read-only, but for overrides.

use setdress_model::{
    Address, Command, Context, Edit, Kind, Level, Link, Op, Reason, Seen, Write, field, rule,
};

use crate::{add, assert_has, id, level_of, make, node, refusal, ruled, update};

fn link() -> Link {
    Link { level: id("kit"), revision: 3, through: id("kit"), version: 1 }
}

fn set_link(asset: &str, link: Link) -> Write {
    Write { object: id(asset), field: field::LIBRARY, seen: Seen::Current, value: Some(link.into()) }
}

fn park() -> Level {
    let mut level = level_of([
        add(Kind::Material, "Oak"),
        add(Kind::Prefab, "Bench"),
        node("Seat", Some("Bench")),
        node("Placed", None).set(field::PREFAB, id("Bench")),
        node("Stone", None),
    ]);
    rule(&mut level, vec![set_link("Oak", link()), set_link("Bench", link())], &Context::open());
    level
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
    let mut writes =
        Edit::new("", [update("Seat").set(field::NAME, "Plank")]).plan(&mut level).unwrap().writes;
    writes.push(set_link("Bench", link().next()));
    assert_eq!(rule(&mut level, writes, &Context::open()).held, []);
    assert_has(
        &refusal(&mut level, [update("Bench").set(field::LIBRARY, link())]),
        "only linking and updating",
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
