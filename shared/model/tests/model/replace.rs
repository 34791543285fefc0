//! Replacing one asset with another, and folders.

use setdress_model::{Address, BlobHash, Op};

use super::*;

fn mesh(name: &str) -> Command {
    let geometry = Value::list([BlobHash::of(name.as_bytes())]);
    add(Kind::Mesh, name).set(field::GEOMETRY, geometry).set(field::MATERIALS.entry(0), id("stone"))
}

fn kit() -> Level {
    level_of([
        add(Kind::Texture, "grey"),
        add(Kind::Texture, "green"),
        add(Kind::Material, "stone").set(field::BASE_COLOR_TEXTURE, id("grey")),
        add(Kind::Material, "moss").set(field::BASE, id("stone")),
        mesh("block"),
        mesh("pillar"),
        add(Kind::Prefab, "wall"),
        node("brick", Some("wall")).set(field::MESH, id("block")),
        add(Kind::Prefab, "lit wall"),
        node("inner", Some("lit wall")).set(field::PREFAB, id("wall")),
        node("room", None),
        node("north", Some("room")).set(field::PREFAB, id("wall")),
        node("south", None).set(field::PREFAB, id("wall")),
        node("loose", None).set(field::MESH, id("block")),
        add(Kind::Scatter, "rubble").set(field::SOURCES, Value::list([id("wall"), id("block")])),
        update("south").part([id("brick")]).set(field::MATERIALS.entry(0), id("stone")),
    ])
}

fn everywhere(old: &str, new: &str) -> Command {
    Command::replace([Id::LEVEL], id(old), id(new))
}

fn brick(level: &Level, instance: &str) -> setdress_model::Object {
    level.resolve(&Address { object: id(instance), part: vec![id("brick")] }).unwrap().object
}

fn users(level: &Level, asset: &str) -> Vec<String> {
    let mut users: Vec<_> = level.dependants(id(asset)).map(|user| level.title(user)).collect();
    users.sort();
    users
}

#[test]
fn everywhere_leaves_no_user_but_what_the_new_asset_is_made_of() {
    let mut level = kit();
    make(
        &mut level,
        [everywhere("stone", "moss"), everywhere("wall", "lit wall"), everywhere("grey", "green")],
    );
    assert_eq!(users(&level, "wall"), ["inner"]);
    assert_eq!(users(&level, "lit wall"), ["north", "rubble", "south"]);
    assert_eq!(users(&level, "stone"), ["moss"]);
    assert_eq!(users(&level, "green"), ["stone"]);

    let mut level = kit();
    make(&mut level, [everywhere("stone", "moss")]);
    assert_eq!(brick(&level, "south").id(&field::MATERIALS.entry(0)), Some(id("moss")));
}

#[test]
fn a_selection_overrides_what_it_shares_and_nothing_outside_it_changes() {
    let mut level = kit();
    let (before, in_room) = (level.clone(), |old, new| Command::replace([id("room")], id(old), id(new)));
    make(&mut level, [in_room("block", "pillar"), in_room("stone", "moss"), in_room("grey", "green")]);
    let north = brick(&level, "north");
    let (material, parameters) = level.slot_material(&north, 0);
    assert_eq!((north.id(&field::MESH), material), (Some(id("pillar")), Some(id("moss"))));
    assert_eq!(parameters.id(&field::BASE_COLOR_TEXTURE), Some(id("green")));
    assert_eq!(before.diff(&level).len(), 1);

    make(&mut level, [Command::replace([id("south")], id("block"), id("pillar")).part([id("brick")])]);
    assert_eq!(brick(&level, "south").id(&field::MESH), Some(id("pillar")));
}

#[test]
fn a_prefab_and_a_mesh_stand_in_for_each_other() {
    let mut level = kit();
    make(&mut level, [everywhere("block", "wall")]);
    assert_eq!(users(&level, "block"), ["brick"]);
    assert_eq!(level.prefab_of(id("loose")), Some(id("wall")));
    make(&mut level, [Command::replace([id("loose")], id("wall"), id("pillar"))]);
    assert_eq!((level.prefab_of(id("loose")), users(&level, "pillar")), (None, vec!["loose".to_owned()]));
}

#[test]
fn what_cannot_be_replaced_is_refused_with_the_cause() {
    let mut level = kit();
    make(&mut level, [node("lamp", None).set(field::PREFAB, id("lit wall")), add(Kind::Prefab, "gate")]);
    let carrier = |name| node(name, None).set(field::TERRAIN, id("hills"));
    let layer = add(Kind::Layer, "rock").set(field::PARENT, id("hills")).set(field::MATERIAL, id("stone"));
    make(&mut level, [add(Kind::Terrain, "hills"), layer, carrier("east"), carrier("west")]);
    for (command, cause) in [
        (everywhere("stone", "grey"), "the texture grey cannot stand in for the material stone"),
        (Command::replace([id("east")], id("stone"), id("moss")), "hills is shared with west"),
        (everywhere("room", "south"), "room is a node"),
        (everywhere("stone", "stone"), "is the asset that is to be replaced"),
        (Command::new(Op::Replace, [Id::LEVEL]), "asset: it is missing"),
        (Command::replace([], id("stone"), id("moss")), "id: it is missing"),
        (Command::replace([id("lamp")], id("wall"), id("gate")), "inner is a part of lamp"),
    ] {
        assert_has(&refusal(&mut level, [command]), cause);
    }
}

#[test]
fn a_folder_has_one_spelling_and_a_variant_starts_in_that_of_its_base() {
    let mut level = kit();
    make(&mut level, [update("stone").set(field::FOLDER, "/ Dungeon\\\\Walls /")]);
    let variant = make(&mut level, [Command::new(Op::MakeVariant, [id("stone")])])[0];
    make(&mut level, [Command::new(Op::Revert, [variant])]);
    assert_eq!([level.folder(id("stone")), level.folder(variant)], ["Dungeon/Walls"; 2]);
    assert!(!level.resolve(&id("moss").into()).unwrap().object.has(&field::FOLDER));
}
