//! A node stays in the world where its last mover put it, whoever changes its parent.

use crate::*;

/// Ana groups the crate and the barrel, around 15 on X.
fn grouped() -> (Fixture, Id) {
    let mut level = Fixture::yard();
    let group = level.make(ANA, [op(Op::Group, &["crate", "barrel"])])[0];
    (level, group)
}

#[test]
fn undoing_or_reverting_a_group_leaves_a_member_where_a_colleague_moved_it() {
    for is_undo in [true, false] {
        let (mut level, group) = grouped();
        level.make(BO, [put("crate", [-5, 0, 7])]);
        let answer = if is_undo { level.undo() } else { level.revert(ANA, Revert::Edit("3".into())) };
        assert_eq!((answer.held, answer.skipped), (vec![], vec![]));
        assert_eq!((level.at("crate"), level.at("barrel")), ([10, 0, 7], [20, 0, 0]));
        assert!(level.parent("crate").is_none() && !level.level().is_live(group));
        assert_eq!(level.notices(BO), [(NoticeKind::Reparented, vec![id("crate")])]);
    }
}

#[test]
fn redoing_a_group_leaves_a_member_where_a_colleague_moved_it() {
    let (mut level, group) = grouped();
    level.undo();
    level.make(BO, [put("crate", [1, 2, 3])]);
    level.answer(ANA, Call::Redo);
    assert_eq!((level.at("crate"), level.parent("crate")), ([1, 2, 3], Some(group)));
}

#[test]
fn undoing_a_reparent_keeps_a_colleagues_move_of_the_node_or_of_its_parent() {
    for (moved, expected) in [(put("crate", [0, 1, 0]), [0, 7, 0]), (put("shelf", [0, 9, 0]), [10, 4, 0])] {
        let mut level = Fixture::yard();
        level.make(ANA, [reparent("crate", "shelf")]);
        level.make(BO, [moved]);
        level.undo();
        assert_eq!((level.at("crate"), level.parent("crate")), (expected, None));
        assert_eq!(level.notices(BO).len(), 1);
    }
}

#[test]
fn a_group_that_a_colleague_has_moved_is_not_undone() {
    let (mut level, group) = grouped();
    level.make(BO, [Command::update(group).set(field::TRANSLATION, [15, 0, 30])]);
    assert_ne!(level.undo().held, []);
    assert_eq!((level.at("crate"), level.at("barrel")), ([10, 0, 30], [20, 0, 30]));
    assert_eq!(level.level().children(Some(group)).len(), 2);
}

#[test]
fn undoing_a_move_of_a_node_that_a_colleague_has_grouped_puts_it_back_inside_the_group() {
    let mut level = Fixture::yard();
    level.make(ANA, [put("crate", [0, 0, 4])]);
    let group = level.make(BO, [op(Op::Group, &["crate", "barrel"])])[0];
    level.undo();
    assert_eq!((level.at("crate"), level.parent("crate")), ([10, 0, 0], Some(group)));
}

#[test]
fn a_node_that_one_branch_groups_and_the_other_moves_is_where_it_was_moved() {
    for into_main in [true, false] {
        let (mut main, mut branch) = Fixture::yard().and_branch();
        let group = branch.make(ANA, [op(Op::Group, &["crate", "barrel"])])[0];
        main.make(BO, [put("crate", [1, 2, 3])]);
        let (target, source) = if into_main { (&mut main, &mut branch) } else { (&mut branch, &mut main) };
        assert_eq!(target.merge(source).answer.held, []);
        assert_eq!(source.merge(target).answer.held, []);
        for level in [target, source] {
            assert_eq!(
                (level.at("crate"), level.parent("crate"), level.at("barrel")),
                ([1, 2, 3], Some(group), [20, 0, 0])
            );
        }
    }
}

#[test]
fn a_group_follows_an_ancestor_that_the_other_side_moved() {
    let mut main =
        Fixture::new([node("room", [0, 0, 0]), child("chair", "room").set(field::TRANSLATION, [4, 0, 0])]);
    let mut branch = main.branch("night");
    let group = branch.make(ANA, [op(Op::Group, &["chair"])])[0];
    branch.make(ANA, [Command::update(group).set(field::TRANSLATION, [6, 0, 0])]);
    main.make(BO, [put("room", [0, 0, 100])]);
    assert_eq!((main.merge(&branch).answer.held, main.at("chair")), (vec![], [6, 0, 100]));
}

#[test]
fn a_queued_move_of_a_node_that_a_colleague_has_reparented_lands_where_it_was_meant() {
    let mut level = Fixture::yard();
    level.make(BO, [reparent("crate", "shelf")]);
    for (from, to) in [([10, 0, 0], [1, 2, 3]), ([1, 2, 3], [4, 5, 6])] {
        assert_eq!(level.queued(2, [put("crate", to).expect(field::TRANSLATION, from)]).held, []);
        assert_eq!((level.at("crate"), level.parent("crate")), (to, Some(id("shelf"))));
        level.restart();
    }
}

#[test]
fn an_author_who_groups_offline_and_then_moves_a_member_is_not_held() {
    for expects in [true, false] {
        let mut level = Fixture::yard();
        let group = level.queued(2, [op(Op::Group, &["crate", "barrel"])]).created[0];
        for (from, to) in [([10, 0, 0], [1, 2, 3]), ([1, 2, 3], [4, 5, 6])] {
            let moved =
                if expects { put("crate", to).expect(field::TRANSLATION, from) } else { put("crate", to) };
            assert_eq!(level.queued(2, [moved]).held, []);
            assert_eq!((level.at("crate"), level.parent("crate")), (to, Some(group)));
        }
    }
}

#[test]
fn a_move_after_ones_own_queued_reparent_is_in_the_space_that_it_expects() {
    for (seen, world) in [(None, [0, 7, 0]), (Some([10, 0, 0]), [0, 1, 0])] {
        let mut level = Fixture::yard();
        level.queued(2, [reparent("crate", "shelf")]);
        let moved =
            seen.into_iter().fold(put("crate", [0, 1, 0]), |it, seen| it.expect(field::TRANSLATION, seen));
        assert_eq!((level.queued(2, [moved]).held, level.at("crate")), (vec![], world));
    }
}

#[test]
fn using_mine_converts_a_held_move_to_the_present_parent() {
    for base in [None, Some(2)] {
        let mut level = Fixture::yard();
        level.make(BO, [put("crate", [7, 0, 0])]);
        level.make(BO, [op(Op::Group, &["crate", "barrel"])]);
        let moved = put("crate", [1, 2, 3]).expect(field::TRANSLATION, [10, 0, 0]);
        assert_eq!(level.answer(ANA, Call::Edit(Edit { base, ..Edit::new("", [moved]) })).held.len(), 1);
        assert_eq!(level.at("crate"), [7, 0, 0]);
        level.make(BO, [reparent("crate", "shelf")]);
        level.restart();
        level.use_mine();
        assert_eq!((level.at("crate"), level.parent("crate")), ([1, 2, 3], Some(id("shelf"))));
    }
}

#[test]
fn a_queued_reparent_does_not_replace_a_newer_one() {
    let expecting = reparent("crate", "barrel").expect(field::PARENT, None::<Id>);
    for (base, command) in [(None, expecting), (Some(2), reparent("crate", "barrel"))] {
        let mut level = Fixture::yard();
        level.make(BO, [reparent("crate", "shelf")]);
        assert_ne!(level.answer(ANA, Call::Edit(Edit { base, ..Edit::new("", [command]) })).held, []);
        assert_eq!((level.at("crate"), level.parent("crate")), ([10, 0, 0], Some(id("shelf"))));
        level.use_mine();
        assert_eq!((level.at("crate"), level.parent("crate")), ([10, 0, 0], Some(id("barrel"))));
    }
}

#[test]
fn a_queued_group_leaves_a_member_where_a_colleague_moved_it() {
    let mut level = Fixture::yard();
    level.make(BO, [put("crate", [1, 2, 3])]);
    let answer = level.queued(2, [op(Op::Group, &["crate", "barrel"])]);
    assert_eq!(
        (answer.held, level.at("crate"), level.parent("crate")),
        (vec![], [1, 2, 3], Some(answer.created[0]))
    );
}

#[test]
fn a_queued_move_of_a_node_that_has_become_a_prefab_moves_its_instance() {
    let mut level = Fixture::yard();
    let instance = level.make(BO, [op(Op::MakePrefab, &["crate"])])[1];
    assert_eq!(level.queued(2, [put("crate", [1, 2, 3])]).held, []);
    assert_eq!((level.position(instance), level.at("crate")), ([1, 2, 3], [0, 0, 0]));
}

#[test]
fn grouping_inside_a_prefab_leaves_a_moved_part_where_it_is() {
    let mut level = Fixture::new([
        add(Kind::Prefab, "house"),
        child("door", "house").set(field::TRANSLATION, [4, 0, 0]),
        node("placed", [0, 0, 0]).set(field::PREFAB, id("house")),
    ]);
    level.make(BO, [put("placed", [9, 0, 0]).part([id("door")])]);
    level.make(ANA, [op(Op::Group, &["door"])]);
    let part = id("placed").derive(id("door"));
    assert_eq!(level.level().flattened().world_matrix(part, &mut Default::default()).translation.x, 9.0);
}

#[test]
fn a_held_parent_is_applied_where_the_node_has_been_moved_to_since() {
    for author in [ANA, BO] {
        let mut level =
            Fixture::new([node("crate", [1, 0, 0]), node("cart", [10, 0, 0]), node("boat", [0, 0, 20])]);
        level.make(BO, [reparent("crate", "boat")]);
        assert_ne!(level.queued(2, [reparent("crate", "cart")]).held, []);
        level.make(author, [put("crate", [5, 0, 0])]);
        level.use_mine();
        assert_eq!((level.at("crate"), level.parent("crate")), ([5, 0, 20], Some(id("cart"))));
    }
}

#[test]
fn a_long_chain_of_queued_reparents_keeps_each_node_where_a_colleague_put_it() {
    let name = |count: i32| format!("link {count}");
    let mut level = Fixture::new((0..100).map(|count| node(&name(count), [count, 0, 0])));
    level.make(BO, (0..100).map(|count| put(&name(count), [count, count, 0])));
    assert_eq!(level.queued(2, (1..100).map(|count| reparent(&name(count), &name(count - 1)))).held, []);
    assert_eq!(level.at(&name(99)), [99, 99, 0]);
}

#[test]
fn a_group_is_merged_again_after_a_colleagues_move_and_an_undo() {
    let (mut main, mut branch) = Fixture::yard().and_branch();
    branch.make(ANA, [op(Op::Group, &["crate", "barrel"])]);
    main.merge(&branch);
    main.make(BO, [put("crate", [9, 0, 9])]);
    let place = main.at("crate");
    main.undo();
    assert_eq!(main.merge(&branch).answer.held, []);
    assert!(main.at("crate") == place && main.parent("crate").is_some());
}

#[test]
fn a_queued_move_follows_its_authors_reparent_into_what_a_colleague_has_moved() {
    let mut level = Fixture::new([node("crate", [1, 0, 0]), node("cart", [10, 0, 0])]);
    level.make(BO, [put("cart", [20, 0, 0])]);
    level.queued(2, [reparent("crate", "cart")]);
    assert_eq!(level.queued(2, [put("crate", [0, 1, 0])]).held, []);
    assert_eq!(level.at("crate"), [20, 1, 0]);
}

#[test]
fn a_group_is_undone_although_a_colleague_has_deleted_one_of_its_nodes() {
    let (mut level, group) = grouped();
    level.make(BO, [delete("barrel")]);
    assert!(level.undo().held.iter().all(|held| held.object == id("barrel")));
    assert!(level.parent("crate").is_none() && !level.level().is_live(group));
}

#[test]
fn an_override_is_held_if_its_part_has_another_parent_since() {
    let placed = add(Kind::Node, "placed").set(field::PREFAB, id("bench"));
    let mut level =
        Fixture::new([add(Kind::Prefab, "bench"), child("seat", "bench"), child("nail", "seat"), placed]);
    level.make(BO, [reparent("nail", "bench")]);
    assert_ne!(level.queued(2, [put("placed", [1, 0, 0]).part([id("nail")])]).held, []);
}

#[test]
fn a_node_stays_in_place_when_a_lock_holds_the_same_edits_move_of_its_new_parent() {
    let mut level = Fixture::yard();
    level.lock(BO, "barrel");
    let answer = level.queued(2, [put("barrel", [25, 0, 0]), reparent("crate", "barrel")]);
    assert_eq!(answer.held.len(), 1);
    assert_eq!((level.at("crate"), level.parent("crate")), ([10, 0, 0], Some(id("barrel"))));
}

#[test]
fn a_queued_reparent_moves_nothing_when_its_authors_view_has_a_cycle() {
    let mut level = Fixture::yard();
    level.make("Cy", [node("lamp", [1, 2, 3]), reparent("crate", "barrel")]);
    level.make(BO, [reparent("crate", "shelf")]);
    level.make(ANA, [reparent("barrel", "crate")]);
    assert_eq!(level.queued(3, [reparent("lamp", "barrel")]).held, []);
    assert_eq!((level.at("lamp"), level.parent("lamp")), ([1, 2, 3], Some(id("barrel"))));
}
