//! Removal yields to use, and no reference is left leading nowhere.

use crate::*;

fn instance(name: &str, prefab: Id) -> Command {
    add(Kind::Node, name).set(field::PREFAB, prefab)
}

/// What the lever's component names, in the level as it ships.
fn target(level: &Fixture) -> String {
    let shipped = level.level().flattened();
    let target = shipped.own(id("lever"), &"components.switch.target".into()).unwrap().as_id().unwrap();
    shipped.get(target).expect("the target ships").name().to_owned()
}

fn hills() -> Fixture {
    Fixture::new([
        add(Kind::Terrain, "hills"),
        node("land", [0, 0, 0]).set(field::TERRAIN, id("hills")),
        add(Kind::Layer, "snow").set(field::PARENT, id("hills")),
    ])
}

fn paint() -> Command {
    add(Kind::Stroke, "drift").set(field::PARENT, id("hills")).set(field::LAYER, id("snow"))
}

#[test]
fn a_prefab_that_a_colleague_has_placed_is_not_undone() {
    let mut level = Fixture::yard();
    let made = level.make(ANA, [op(Op::MakePrefab, &["crate"])]);
    level.make(BO, ["a", "b", "c"].map(|name| instance(name, made[0])));
    let before = level.level().clone();
    assert_ne!(level.undo().held, []);
    assert_eq!(*level.level(), before);
    assert!(level.conflicts()[0].detail.contains("is now used by"));
}

#[test]
fn a_prefab_is_not_emptied_from_under_a_colleagues_instance() {
    let mut level = Fixture::new([add(Kind::Prefab, "bench"), child("seat", "bench")]);
    level.make(BO, [instance("placed", id("bench"))]);
    for command in [delete("seat"), Command::reparent([id("seat")], None)] {
        assert_ne!(level.queued(2, [command]).held, []);
        assert_eq!(level.level().parts(id("placed")).len(), 1);
    }
}

#[test]
fn a_group_that_one_branch_deletes_and_the_other_builds_in_stays() {
    for into_main in [true, false] {
        let mut main = Fixture::new([node("town", [0, 0, 0]), child("well", "town")]);
        let mut branch = main.branch("night");
        branch.make(ANA, [delete("town")]);
        main.make(BO, (0..50).map(|count| child(&format!("house {count}"), "town")));
        let (target, source) = if into_main { (&mut main, &mut branch) } else { (&mut branch, &mut main) };
        let held = target.merge(source).answer.held;
        assert_eq!(
            held.iter().map(|it| (it.object, &it.field)).collect::<Vec<_>>(),
            [(id("town"), &field::DELETED)]
        );
        assert_eq!(source.merge(target).answer.held, []);
        assert_eq!((target.nodes(), source.nodes()), (52, 52));
        target.use_mine();
        assert_eq!(target.nodes(), 0);
    }
}

#[test]
fn one_branchs_delete_of_a_node_that_the_other_has_moved_is_a_conflict() {
    for into_main in [true, false] {
        let (mut main, mut branch) = Fixture::yard().and_branch();
        branch.make(ANA, [delete("crate"), delete("barrel")]);
        main.make(BO, [put("crate", [1, 2, 3])]);
        let (target, source) = if into_main { (&mut main, &mut branch) } else { (&mut branch, &mut main) };
        assert_eq!(target.merge(source).answer.held.len(), 1);
        source.merge(target);
        for level in [target, source] {
            assert_eq!((level.at("crate"), level.has("barrel")), ([1, 2, 3], false));
        }
    }
}

#[test]
fn an_asset_that_one_side_deletes_and_the_other_places_stays_with_all_that_it_uses() {
    let assets = ["bench", "seat", "plank", "oak"];
    for into_main in [true, false] {
        let mut main = Fixture::new([
            add(Kind::Material, "oak"),
            add(Kind::Mesh, "plank").set("materials.0", id("oak")),
            add(Kind::Prefab, "bench"),
            child("seat", "bench").set(field::MESH, id("plank")),
        ]);
        let mut branch = main.branch("night");
        branch.make("Cy", ["bench", "plank", "oak"].map(delete));
        main.make(BO, [instance("placed", id("bench"))]);
        let (target, source) = if into_main { (&mut main, &branch) } else { (&mut branch, &main) };
        assert_eq!(target.merge(source).answer.held.len(), 3);
        assert!(target.has("placed") && assets.iter().all(|name| target.has(name)));
        assert_eq!(target.notices("Cy").len(), usize::from(!into_main));
    }
}

#[test]
fn a_queued_edit_or_an_undo_that_needs_a_deleted_asset_brings_it_back() {
    let prop = || node("prop", [0, 0, 0]).set(field::MESH, id("rock"));
    let mut level = Fixture::new([add(Kind::Mesh, "rock")]);
    level.make(BO, [delete("rock")]);
    assert_eq!(level.queued(2, [prop()]).held.len(), 1);
    assert!(level.has("prop") && level.has("rock"));
    assert_eq!(level.notices(BO), [(NoticeKind::Restored, vec![id("rock")])]);

    level.make(ANA, [delete("prop")]);
    level.make(BO, [delete("rock")]);
    level.undo();
    assert!(level.has("prop") && level.has("rock"));
}

#[test]
fn a_queued_delete_of_an_asset_that_a_colleague_has_placed_is_a_conflict_and_no_refusal() {
    let mut level = Fixture::new([add(Kind::Mesh, "rock"), node("crate", [0, 0, 0])]);
    level.make(BO, [node("prop", [0, 0, 0]).set(field::MESH, id("rock"))]);
    assert_eq!(level.queued(2, [delete("rock"), put("crate", [1, 2, 3])]).held.len(), 1);
    assert_eq!((level.has("rock"), level.at("crate")), (true, [1, 2, 3]));
}

#[test]
fn a_queued_delete_of_a_lone_node_lands_unless_a_colleague_has_since_touched_it() {
    let placed = || {
        let lid = child("lid", "box");
        Fixture::new([add(Kind::Prefab, "box"), lid, instance("crate", id("box"))])
    };
    let cases = [
        (Fixture::yard(), put("barrel", [1, 0, 0]), "crate", true),
        (Fixture::yard(), put("crate", [1, 0, 0]), "crate", false),
        (Fixture::yard(), child("lid", "crate"), "crate", false),
        (placed(), put("crate", [1, 0, 0]).part([id("lid")]), "crate", false),
        (hills(), paint(), "land", false),
        (lever_and_door(), aim("handle"), "handle", false),
        (lever_and_door(), op(Op::MakePrefab, &["door"]), "handle", false),
    ];
    for (mut level, later, deleted, lands) in cases {
        level.make(BO, [later]);
        let answer = level.queued(2, [Command { force: true, ..delete(deleted) }]);
        assert_eq!((answer.held.is_empty(), level.has(deleted)), (lands, !lands), "{deleted}");
    }
}

#[test]
fn placing_an_asset_that_is_deleted_is_held_until_its_author_insists() {
    let mut level = Fixture::new([add(Kind::Mesh, "rock")]);
    level.make(BO, [delete("rock")]);
    level.answer(ANA, Call::Edit(Edit::new("", [node("prop", [1, 0, 0]).set(field::MESH, id("rock"))])));
    assert!(!level.has("prop"));
    level.use_mine();
    assert!(level.has("rock") && level.at("prop") == [1, 0, 0]);
}

#[test]
fn a_reference_follows_its_node_into_a_prefab_and_out_again() {
    for name in ["door", "handle"] {
        let mut level = lever_and_door();
        level.make(BO, [aim(name)]);
        let before = level.level().to_json(0);
        let first = level.make(ANA, [op(Op::MakePrefab, &["door"])])[1];
        assert_eq!(target(&level), name);
        assert_eq!(
            Level::from_json(&level.level().to_json(0)).unwrap().0.flattened().to_json(0),
            level.level().flattened().to_json(0)
        );
        assert!(level.refusal(None, [Command::delete(first)]).contains("is used by lever"));
        let outer = level.make(ANA, [Command::new(Op::MakePrefab, [first])])[1];
        assert_eq!(target(&level), name);
        level.make(ANA, [Command::new(Op::Unpack, [outer])]);
        assert_eq!(target(&level), name);
        for _ in 0..3 {
            assert_eq!(level.undo().held, []);
        }
        assert_eq!(level.level().to_json(0), before);
    }
}

#[test]
fn a_copy_of_a_lever_and_an_instance_refers_to_its_own_part() {
    let mut level = lever_and_door();
    level.make(BO, [aim("door")]);
    let instance = level.make(ANA, [op(Op::MakePrefab, &["door"])])[1];
    let copies = level.make(ANA, [Command::new(Op::Duplicate, [id("lever"), instance])]);
    assert_eq!(
        level.level().own(copies[0], &"components.switch.target".into()),
        Some(copies[1].derive(id("door")).into())
    );
}

#[test]
fn deleting_a_node_that_a_component_names_is_refused_with_the_user_named() {
    let mut level = lever_and_door();
    level.make(BO, [aim("handle")]);
    assert!(level.refusal(None, [delete("door")]).contains("handle is used by lever"));
    assert!(level.queued(2, [delete("door")]).held[0].detail.contains("handle is now used by lever"));
    level.make(ANA, [delete("door"), delete("lever")]);
}

#[test]
fn a_node_does_not_become_a_prefab_from_under_a_new_reference() {
    for into_main in [true, false] {
        let (mut main, mut branch) = lever_and_door().and_branch();
        branch.make(ANA, [op(Op::MakePrefab, &["door"])]);
        main.make(BO, [aim("door")]);
        if into_main {
            assert_ne!(main.merge(&branch).answer.held, []);
            assert_eq!(
                (target(&main), main.nodes(), main.level().of_kind(Kind::Prefab).len()),
                ("door".into(), 3, 0)
            );
        } else {
            assert_ne!(branch.merge(&main).answer.held, []);
            branch.use_mine();
            assert_eq!(target(&branch), "door");
        }
    }
}

#[test]
fn removing_a_layer_or_a_terrains_node_does_not_take_strokes_in_silence() {
    for name in ["snow", "land"] {
        let mut level = hills();
        level.make(BO, [paint()]);
        assert_eq!(level.queued(2, [delete(name)]).held.len(), 1);
        assert!(level.level().is_in_sight(id("drift")));

        level.use_mine();
        assert_eq!(level.notices(BO), [(NoticeKind::Deleted, vec![id("drift")])]);
        level.revert(BO, Revert::Restore(vec![id("drift")]));
        assert_eq!((level.has(name), level.notices(BO)), (true, vec![]));
    }
}

#[test]
fn a_queued_stroke_on_what_a_colleague_has_removed_is_kept() {
    for name in ["snow", "land"] {
        let mut level = hills();
        level.make(BO, [delete(name)]);
        assert_ne!(level.queued(2, [paint()]).held, []);
        assert!(!level.has("drift"));
        level.use_mine();
        assert!(level.level().is_in_sight(id("drift")));
    }
}

#[test]
fn a_group_or_a_prefab_of_a_locked_node_is_held_whole() {
    for operation in [Op::Group, Op::MakePrefab] {
        let mut level = Fixture::yard();
        level.lock(BO, "crate");
        let before = level.level().clone();
        let members: &[&str] = if operation == Op::Group { &["barrel", "crate"] } else { &["crate"] };
        let held = level.answer(ANA, Call::Edit(Edit::new("", [op(operation, members)]))).held;
        assert!(!held.is_empty() && held.iter().all(|it| it.detail == "Bo has locked crate"), "{held:?}");
        assert_eq!(*level.level(), before);

        // Choosing any part of it applies the whole.
        level.call(BO, Call::Unlock(Default::default())).unwrap();
        let one = level.conflicts().iter().find(|it| it.object == id("crate")).unwrap().id;
        level.answer(ANA, Call::ApplyConflicts(Selection { ids: vec![one], ..Selection::default() }));
        assert_eq!((level.conflicts(), level.nodes()), (vec![], 4));
    }
}

#[test]
fn dropping_a_parent_on_its_own_child_is_refused() {
    let mut level = lever_and_door();
    assert!(level.refusal(None, [reparent("door", "handle")]).contains("door would be inside itself"));
    assert_eq!(level.conflicts(), []);
}

#[test]
fn unpacking_is_not_undone_from_under_a_colleagues_edit_of_one_of_its_nodes() {
    let mut level = lever_and_door();
    let instance = level.make("Cy", [op(Op::MakePrefab, &["door"])])[1];
    level.make(ANA, [Command::new(Op::Unpack, [instance])]);
    let handle = level.level().descendants(instance)[1];
    level.make(BO, [Command::update(handle).set(field::NAME, "knob")]);
    let before = level.level().clone();
    level.undo();
    assert_eq!(*level.level(), before);
}

#[test]
fn a_redo_does_not_delete_what_a_colleague_has_added_since_the_undo() {
    let mut level = Fixture::yard();
    level.make(ANA, [delete("shelf")]);
    level.undo();
    level.make(BO, [child("jar", "shelf")]);
    assert_eq!(level.answer(ANA, Call::Redo).skipped.len(), 1);
    assert!(level.has("jar"));
}

#[test]
fn what_a_held_edit_was_to_stop_using_is_not_deleted_by_the_next() {
    let table = || node("table", [0, 0, 0]).set(field::PREFAB, id("kit"));
    let cases = [
        (child("cup", "table"), delete("table")),
        (update("table").set(field::PREFAB, id("theirs")), update("table").set(field::PREFAB, id("mine"))),
    ];
    for (theirs, first) in cases {
        let mut level = Fixture::new(
            ["kit", "mine", "theirs"].map(|it| add(Kind::Prefab, it)).into_iter().chain([table()]),
        );
        level.make(BO, [theirs]);
        assert_ne!(level.queued(2, [first]).held, []);
        level.queued(2, [delete("kit")]);
        let used = level.level().object(id("table")).unwrap().id(&field::PREFAB).unwrap();
        assert!(level.level().is_live(used));
    }
}

#[test]
fn a_node_whose_move_out_of_a_group_was_held_is_not_deleted_with_it() {
    let mut level = Fixture::new([node("town", [0, 0, 0]), child("well", "town"), node("farm", [0, 0, 0])]);
    level.make(BO, [delete("farm")]);
    assert_ne!(level.queued(2, [reparent("well", "farm")]).held, []);
    assert_eq!(level.queued(2, [delete("town")]).label.as_deref(), Some("Delete town (held)"));
    assert!(level.has("well"));
}

#[test]
fn a_notice_brings_back_all_of_a_large_deletion() {
    let houses = || (0..500).map(|count| format!("house {count}"));
    let mut level = Fixture::new([node("land", [0, 0, 0]), child("town", "land")]);
    level.make(
        BO,
        houses().map(|name| child(&name, "town")).chain([child("farm", "land"), child("barn", "farm")]),
    );
    level.make(ANA, [delete("land")]);
    let (_, objects) = level.notices(BO).remove(0);
    assert_eq!(objects.len(), 501, "the barn comes with its farm");
    level.revert(BO, Revert::Restore(objects));
    assert!(houses().all(|name| level.has(&name)) && level.has("barn"));
}

#[test]
fn undoing_a_delete_brings_back_what_a_colleagues_restore_left_behind() {
    let mut level = Fixture::new([node("town", [0, 0, 0]), child("well", "town"), child("inn", "town")]);
    level.make(ANA, [delete("town")]);
    level.revert(BO, Revert::Restore(vec![id("well")]));
    assert!(level.has("well") && !level.has("inn"));
    level.undo();
    assert!(level.has("well") && level.has("inn"));
}

#[test]
fn a_held_add_brings_back_its_parent_and_none_of_its_siblings() {
    let mut level = Fixture::new([node("town", [0, 0, 0]), child("well", "town")]);
    level.make(BO, [delete("town")]);
    level.queued(2, [child("inn", "town")]);
    level.use_mine();
    assert!(level.has("inn") && !level.has("well"));
}

#[test]
fn a_queued_delete_spares_what_its_own_author_has_merged_in_since() {
    let (mut main, mut branch) = Fixture::yard().and_branch();
    branch.make(BO, [child("jar", "shelf")]);
    main.merge(&branch);
    assert_ne!(main.queued(2, [delete("shelf")]).held, []);
    assert!(main.has("jar"));
}

#[test]
fn an_instance_that_both_unpack_has_its_parts_once() {
    let mut level =
        Fixture::new([add(Kind::Prefab, "bench"), child("seat", "bench"), instance("placed", id("bench"))]);
    level.make(BO, [op(Op::Unpack, &["placed"])]);
    assert_ne!(level.queued(2, [op(Op::Unpack, &["placed"])]).held, []);
    assert_eq!(level.level().live_children(Some(id("placed"))).count(), 1);
}

#[test]
fn a_node_is_not_taken_from_a_prefab_that_a_colleague_has_since_made_of_its_parent() {
    for command in [delete("well"), Command::reparent([id("well")], None)] {
        let mut level = Fixture::new([node("town", [0, 0, 0]), child("well", "town")]);
        let made = level.make(BO, [op(Op::MakePrefab, &["town"])]);
        assert_ne!(level.queued(2, [command]).held, []);
        assert_eq!(level.level().parts(made[1]).len(), 2);
    }
}

#[test]
fn an_override_of_a_part_that_was_unpacked_stays_a_conflict_when_applied() {
    let mut level =
        Fixture::new([add(Kind::Prefab, "bench"), child("seat", "bench"), instance("placed", id("bench"))]);
    level.make(BO, [op(Op::Unpack, &["placed"])]);
    level.queued(2, [put("placed", [1, 0, 0]).part([id("seat")])]);
    level.call(ANA, Call::ApplyConflicts(Selection { all: true, ..Selection::default() })).unwrap();
    assert!(level.conflicts().iter().any(|it| it.field == field::TRANSLATION));
}

#[test]
fn reverting_one_object_to_before_it_was_made_takes_nothing_older_with_it() {
    let to_start = |id| Revert::Object { id, to: "2".into(), subtree: false };
    let mut level = lever_and_door();
    let group = level.make(ANA, [op(Op::Group, &["door"])])[0];
    level.revert(ANA, to_start(group));
    assert!(!level.level().is_live(group) && level.at("door") == [3, 0, 0]);

    level.make(BO, [node("gate", [0, 0, 0]), aim("gate")]);
    let skipped = level.revert(ANA, to_start(id("gate"))).skipped;
    assert!(level.has("gate") && skipped[0].detail.contains("used by lever"));
}

#[test]
fn a_component_type_keeps_the_name_and_the_properties_that_a_colleague_has_begun_to_use() {
    let speed: Value = r#"{"type": "number"}"#.parse().unwrap();
    let declarations = [
        (add(Kind::ComponentType, "motor").set("properties.speed", speed.clone()), "components.motor.speed"),
        (update("switch").set("properties.speed", speed.clone()), "components.switch.speed"),
        (
            update("switch").set(field::NAME, "toggle").set("properties.speed", speed),
            "components.toggle.speed",
        ),
    ];
    for (declaration, property) in declarations {
        let mut level = lever_and_door();
        level.make(ANA, [declaration]);
        level.make(BO, [update("lever").set(property, 2)]);
        let answer = level.undo();
        let left: Vec<_> = answer.held.iter().chain(&answer.skipped).collect();
        assert!(left[0].detail.ends_with("is now used by lever"), "{left:?}");
        level.make(BO, [update("lever").set(property, 3)]);
    }
}

#[test]
fn a_queued_rename_of_a_component_type_does_not_orphan_a_colleagues_component() {
    let mut level = lever_and_door();
    level.make(BO, [aim("door")]);
    let answer = level.queued(2, [update("switch").set(field::NAME, "toggle")]);
    assert_eq!(answer.held[0].detail, "switch is now used by lever");
    assert_eq!(level.level().name(id("switch")), "switch");
}

#[test]
fn a_prefab_made_inside_a_prefab_keeps_what_instances_had_overridden_and_named() {
    let mut level = lever_and_door();
    let instance = level.make(BO, [op(Op::MakePrefab, &["door"])])[1];
    let handle = Command::update(instance).part([id("handle")]);
    level.make(BO, [handle.set(field::TRANSLATION, [0, 1, 0]).set(field::NAME, "knob")]);
    let knob = |level: &Fixture| level.level().resolved().find(|it| it.object.name() == "knob").unwrap();
    level.make(BO, [update("lever").set("components.switch.target", knob(&level).id)]);

    level.make(ANA, [op(Op::MakePrefab, &["handle"])]);
    let knob = knob(&level);
    let holder = level.level().resolved().find(|it| Some(it.id) == knob.object.id(&field::PARENT)).unwrap();
    assert_eq!([&holder, &knob].map(|it| it.object.vector(&field::TRANSLATION)), [[0., 1., 0.], [0.; 3]]);
    assert_eq!(target(&level), "knob");
}

#[test]
fn a_node_that_a_component_refers_to_is_not_moved_out_of_its_reach() {
    let mut level = lever_and_door();
    level.make(BO, [aim("door"), node("shed", [0, 0, 0])]);
    level.make(BO, [op(Op::MakePrefab, &["shed"])]);
    let edit = Edit::new("", [Command::reparent([id("door")], Some(id("shed")))]);
    let refusal = edit.plan(&mut level.level().clone()).unwrap_err().to_string();
    assert!(refusal.contains("lever refers to door"), "{refusal}");
}

#[test]
fn a_queued_move_into_what_its_author_has_just_made_a_prefab_is_held_and_the_rest_lands() {
    let mut level = lever_and_door();
    level.make(BO, [aim("door"), node("shelf", [0, 0, 0])]);
    level.queued(3, [op(Op::MakePrefab, &["shelf"])]);

    let answer = level.queued(3, [update("door").set(field::PARENT, id("shelf")), put("lever", [7, 0, 0])]);

    assert!(matches!(&answer.held[..], [held] if held.field == field::PARENT), "{answer:?}");
    assert_eq!((level.parent("door"), level.at("lever")), (None, [7, 0, 0]));
}

#[test]
fn a_prefab_made_inside_a_prefab_still_refers_to_its_old_neighbours() {
    let mut level = lever_and_door();
    level.make(BO, [aim("door")]);
    let both = level.make(BO, [op(Op::Group, &["lever", "door"])])[0];
    level.make(BO, [Command::new(Op::MakePrefab, [both])]);
    level.make(BO, [op(Op::MakePrefab, &["lever"])]);
    let shipped = level.level().flattened();
    let targets: Vec<Id> =
        shipped.all().filter_map(|(_, it)| it.id(&"components.switch.target".into())).collect();
    assert_eq!(targets.iter().map(|it| shipped.name(*it)).collect::<Vec<_>>(), ["door"]);
}

#[test]
fn a_node_does_not_become_a_prefab_while_what_refers_to_it_is_locked() {
    let mut level = lever_and_door();
    level.make(BO, [aim("door")]);
    level.lock(BO, "lever");
    let before = level.level().clone();
    assert_ne!(level.answer(ANA, Call::Edit(Edit::new("", [op(Op::MakePrefab, &["door"])]))).held, []);
    assert_eq!(*level.level(), before);
}

#[test]
fn a_reference_inside_a_prefab_leads_to_its_own_part_in_a_variant() {
    let mut level = lever_and_door();
    let group = level.make(BO, [aim("door"), op(Op::Group, &["lever", "door"])])[0];
    let prefab = level.make(BO, [Command::new(Op::MakePrefab, [group])])[0];
    let variant = level.make(BO, [Command::new(Op::MakeVariant, [prefab])])[0];
    level.make(BO, [node("gate", [9, 0, 0]).set(field::PREFAB, variant)]);

    let drawn = level.level().flattened();
    let in_gate =
        |name| drawn.descendants(id("gate")).into_iter().find(|it| drawn.name(*it) == name).unwrap();
    let target = drawn.own(in_gate("lever"), &"components.switch.target".into());
    assert_eq!(target, Some(in_gate("door").into()));
}
