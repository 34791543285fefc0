//! An edit's `base` protects every command, and nothing that was queued is discarded.

use crate::*;

#[test]
fn a_base_protects_what_others_have_changed_and_never_holds_ones_own() {
    let mut level = Fixture::yard();
    level.make(BO, [put("crate", [7, 0, 0])]);
    for x in 1..3 {
        let answer = level
            .queued(2, [put("crate", [x, 0, 0]).set(field::NAME, format!("{x}")), put("barrel", [x, 0, 0])]);
        assert_eq!((answer.held.len(), level.at("crate"), level.at("barrel")), (1, [7, 0, 0], [x, 0, 0]));
    }
    assert_eq!(level.level().name(id("crate")), "2");
    assert_eq!(level.queued(3, [put("crate", [9, 0, 0])]).held, []);
    assert_eq!(level.conflicts(), []);
}

#[test]
fn a_base_that_does_not_exist_and_an_edit_that_was_never_valid_are_refused() {
    let mut level = Fixture::yard();
    level.make(BO, [put("crate", [7, 0, 0])]);
    assert!(level.refusal(Some(9), [delete("crate")]).contains("base: there is no revision 9"));
    assert!(
        level.refusal(Some(2), [update("crate").set(field::SCALE, "big")]).contains("commands[0]: scale")
    );
}

#[test]
fn a_move_of_a_deleted_part_is_kept_and_the_rest_of_its_edit_lands() {
    for base in [Some(2), None] {
        let mut level = Fixture::new([
            add(Kind::Prefab, "house"),
            child("roof", "house"),
            child("door", "house"),
            node("placed", [0, 0, 0]).set(field::PREFAB, id("house")),
            node("rock", [0, 0, 0]),
        ]);
        level.make(BO, [delete("door")]);
        let commands = [put("rock", [1, 2, 3]), put("placed", [4, 0, 0]).part([id("door")])];
        let answer = level.answer(ANA, Call::Edit(Edit { base, ..Edit::new("", commands) }));
        assert!(answer.held.iter().all(|held| held.detail == "door is deleted"), "{:?}", answer.held);
        assert_eq!(level.at("rock"), [1, 2, 3]);
        level.use_mine();
        let part = level.level().flattened().own(id("placed").derive(id("door")), &field::TRANSLATION);
        assert_eq!(part.unwrap().as_floats(), Some([4.0, 0.0, 0.0]));
    }
}

#[test]
fn a_move_of_a_part_whose_instance_was_unpacked_is_kept() {
    let mut level = lever_and_door();
    let instance = level.make("Cy", [op(Op::MakePrefab, &["door"])])[1];
    level.make(BO, [Command::new(Op::Unpack, [instance])]);
    let moved = Command::update(instance).part([id("handle")]).set(field::TRANSLATION, [1, 0, 0]);
    assert_ne!(level.queued(3, [moved, put("lever", [1, 2, 3])]).held, []);
    assert_eq!(level.at("lever"), [1, 2, 3]);
}

#[test]
fn using_mine_on_a_deleted_object_brings_it_back_and_not_its_siblings() {
    let mut level = Fixture::yard();
    level.make("Cy", [child("jar", "shelf"), child("cup", "shelf")]);
    level.make(BO, [delete("shelf")]);
    assert_eq!(level.queued(3, [put("jar", [0, 1, 0])]).held.len(), 1);
    level.use_mine();
    assert_eq!((level.at("jar"), level.has("cup")), ([0, 7, 0], false));
}

#[test]
fn what_was_built_offline_inside_a_deleted_node_is_kept_whole() {
    let mut level = Fixture::yard();
    level.make(BO, [delete("shelf")]);
    level.queued(2, [child("jar", "shelf")]);
    level.queued(2, [put("jar", [0, 1, 0]), child("lid", "jar")]);
    assert_eq!(level.queued(2, [put("crate", [1, 2, 3])]).held, []);
    assert_eq!(level.nodes(), 2);
    level.use_mine();
    assert_eq!((level.at("lid"), level.parent("jar")), ([0, 7, 0], Some(id("shelf"))));
}

#[test]
fn a_queued_operation_on_a_deleted_node_is_not_refused() {
    for operation in [Op::Duplicate, Op::Group, Op::MakePrefab, Op::Reorder] {
        let mut level = Fixture::yard();
        level.make(BO, [delete("crate")]);
        let answer = level.queued(2, [op(operation, &["crate"]), put("barrel", [1, 2, 3])]);
        let lands = operation == Op::Duplicate;
        assert_eq!((answer.held.is_empty(), level.nodes()), (lands, 2 + usize::from(lands)), "{operation:?}");
        assert_eq!(level.at("barrel"), [1, 2, 3]);
    }
}

#[test]
fn a_queued_delete_does_not_take_what_a_colleague_has_since_done() {
    for work in [put("shelf", [0, 9, 0]), child("jar", "shelf"), reparent("crate", "shelf")] {
        let mut level = Fixture::yard();
        level.make(BO, [work]);
        let before = level.level().clone();
        assert_eq!(level.queued(2, [delete("shelf")]).held.len(), 1);
        assert_eq!(*level.level(), before);
    }
}

#[test]
fn a_queued_value_of_a_component_whose_type_is_gone_is_kept() {
    let mut level = lever_and_door();
    level.make(BO, [delete("switch")]);
    assert_eq!(level.queued(2, [aim("door"), put("door", [1, 2, 3])]).held.len(), 1);
    assert_eq!(level.at("door"), [1, 2, 3]);
}

#[test]
fn a_base_that_a_restore_lost_is_not_taken_for_the_revision_that_has_its_number_now() {
    let lost = Fixture::yard();
    let folder = Arc::new(tempfile::tempdir().unwrap());
    setdress_store::copy(&lost.store, folder.path(), true, &|_, _| {}).unwrap();
    let store = Arc::new(Store::open(folder.path()).unwrap());
    let mut level = Fixture::open(store.clone(), store.level("main").unwrap().unwrap(), folder);
    level.make(BO, [child("lid", "crate")]);
    level.make(BO, [child("tap", "barrel")]);

    // Ana had seen another revision 4, or one that has yet to come again.
    for (base, history, name) in [(4, Some(0), "crate"), (9, None, "barrel")] {
        let edit = Edit { base: Some(base), history, ..Edit::new("", [delete(name)]) };
        assert_eq!(level.answer(ANA, Call::Edit(edit)).held.len(), 1);
    }
    assert!(level.has("lid") && level.has("tap"));
}

#[test]
fn the_log_and_the_conflicts_name_prefabs_and_their_parts() {
    let mut level = lever_and_door();
    let made = level.answer(BO, Call::Edit(Edit::new("", [op(Op::MakePrefab, &["door"])])));
    assert_eq!(made.label.unwrap(), "Make a prefab of door");
    let instance = *made.created.iter().find(|it| level.level().kind(**it) == Some(Kind::Node)).unwrap();
    let unpacked = level.answer(BO, Call::Edit(Edit::new("", [Command::new(Op::Unpack, [instance])])));
    assert_eq!(unpacked.label.unwrap(), "Unpack door");

    level.queued(made.revision, [Command::update(instance).part([id("handle")]).set(field::VISIBLE, false)]);
    let names: Vec<_> = level.conflicts().into_iter().map(|it| it.name).collect();
    assert!(!names.is_empty() && names.iter().all(|name| name == "handle"), "{names:?}");
}

#[test]
fn a_queued_move_goes_on_from_one_that_landed_on_a_new_instance() {
    let mut level = Fixture::yard();
    level.make("Cy", [child("lid", "crate")]);
    level.make(BO, [reparent("lid", "shelf")]);
    level.make(BO, [op(Op::MakePrefab, &["crate"])]);
    level.queued(3, [put("crate", [30, 0, 0])]);
    // Ana means a place on the moved crate, and Bo has left the lid where the crate was.
    assert_eq!(level.queued(3, [put("lid", [0, 1, 0])]).held.len(), 1);
    assert_eq!(level.at("lid"), [10, 0, 0]);
    level.use_mine();
    assert_eq!(level.at("lid"), [30, 1, 0]);
}

#[test]
fn a_move_that_is_held_a_second_time_keeps_the_space_that_it_was_written_in() {
    let mut level = Fixture::yard();
    level.make("Cy", [child("lid", "crate")]);
    let base = level.answer("Cy", Call::Edit(Edit::new("", [put("crate", [30, 0, 0])]))).revision;
    level.make(BO, [reparent("lid", "shelf"), put("lid", [0, 5, 0])]);
    assert_eq!(level.queued(base, [put("lid", [0, 1, 0])]).held.len(), 1);

    let made = level.answer(BO, Call::Edit(Edit::new("", [op(Op::MakePrefab, &["shelf"])])));
    let all = Selection { all: true, ..Selection::default() };
    assert_eq!(level.answer(ANA, Call::ApplyConflicts(all)).held.len(), 1);
    level.revert(BO, Revert::Edit(made.revision.to_string()));
    level.use_mine();
    assert_eq!(level.at("lid"), [30, 1, 0]);
}

#[test]
fn a_new_parent_breaks_no_reference_however_it_is_given() {
    let mut level = lever_and_door();
    level.make(BO, [aim("handle"), add(Kind::Prefab, "gate")]);
    let into_gate = |name| update(name).set(field::PARENT, id("gate"));
    for command in [reparent("door", "gate"), into_gate("door")] {
        assert!(level.refusal(None, [command]).contains("lever refers to handle"));
    }
    level.make(ANA, [into_gate("door"), into_gate("lever")]);
    assert_eq!(level.parent("lever"), Some(id("gate")));
}

#[test]
fn an_edit_that_names_a_held_object_is_kept_even_if_its_base_is_the_newest() {
    let mut level = Fixture::yard();
    level.make(BO, [delete("shelf")]);
    let newest = level.queued(2, [child("jar", "shelf")]).revision;
    assert_ne!(level.queued(newest, [child("lid", "jar"), put("crate", [1, 2, 3])]).held, []);
    assert_eq!(level.at("crate"), [1, 2, 3]);
    level.use_mine();
    assert_eq!(level.parent("lid"), Some(id("jar")));
}

#[test]
fn a_queued_delete_yields_to_a_use_that_its_authors_own_undo_or_revert_brought_back() {
    for is_undo in [true, false] {
        let mut level = Fixture::yard();
        level.make("Cy", [add(Kind::Mesh, "box"), update("crate").set(field::MESH, id("box"))]);
        level.make(ANA, [update("crate").unset(field::MESH)]);
        let answer = if is_undo { level.undo() } else { level.revert(ANA, Revert::Edit("4".into())) };
        assert_eq!(answer.revision, 5);
        assert_eq!(level.queued(4, [update("box").set(field::DELETED, true)]).held.len(), 1);
        assert!(level.has("box"));
    }
}
