//! The base of a merge follows from history, so taking a merge back takes back its base.

use setdress_protocol::api::UnlockRequest;

use crate::*;

/// A branch that has added a lamp and moved the crate, merged into its level as revision 3.
fn merged() -> (Fixture, Fixture) {
    let (mut main, mut branch) = Fixture::yard().and_branch();
    branch.make(BO, [node("lamp", [0, 3, 0]), put("crate", [1, 2, 3])]);
    main.merge(&branch);
    (main, branch)
}

#[track_caller]
fn assert_has_the_work(level: &Fixture) {
    assert_eq!((level.at("lamp"), level.at("crate")), ([0, 3, 0], [1, 2, 3]));
}

#[test]
fn a_merge_that_was_taken_back_arrives_again_and_is_not_deleted_by_merging_back() {
    let reverts = [
        None,
        Some(Revert::Edit("3".into())),
        Some(Revert::Level { to: "2".into() }),
        Some(Revert::Author { name: ANA.into(), since: "2".into(), until: None }),
    ];
    for revert in reverts {
        for back_first in [true, false] {
            let (mut main, mut branch) = merged();
            match revert.clone() {
                None => main.undo(),
                Some(revert) => main.revert(ANA, revert),
            };
            main.restart();
            assert!(!main.has("lamp"));
            if back_first {
                assert_eq!(branch.merge(&main).answer.held, []);
            }
            assert_eq!(main.merge(&branch).answer.held, []);
            assert_eq!(branch.merge(&main).answer.held, []);
            assert_has_the_work(&main);
            assert_has_the_work(&branch);
        }
    }
}

#[test]
fn redoing_a_merge_brings_back_its_base() {
    let (mut main, branch) = merged();
    main.undo();
    main.answer(ANA, Call::Redo);
    main.make(BO, [put("lamp", [0, 9, 0])]);
    let merge = main.merge(&branch);
    assert_eq!((merge.changed, merge.answer.held), (0, vec![]));
}

#[test]
fn a_later_merge_does_not_hide_that_an_earlier_one_was_taken_back() {
    let (mut main, mut branch) = merged();
    branch.make(BO, [node("moon", [0, 50, 0])]);
    main.merge(&branch);
    main.make(BO, [put("barrel", [5, 0, 0])]);
    branch.merge(&main);
    main.revert(ANA, Revert::Edit("3".into()));
    branch.merge(&main);
    assert_has_the_work(&branch);
    main.merge(&branch);
    assert_has_the_work(&main);
}

#[test]
fn one_object_that_a_merge_deleted_comes_back_alone() {
    for revert in
        [Revert::Restore(vec![id("jar")]), Revert::Object { id: id("jar"), to: "3".into(), subtree: false }]
    {
        let mut main = Fixture::yard();
        main.make(BO, [child("jar", "shelf"), child("cup", "shelf")]);
        let mut branch = main.branch("night");
        branch.make(ANA, [delete("shelf"), delete("barrel"), put("crate", [1, 2, 3])]);
        main.merge(&branch);
        assert_eq!(main.revert(BO, revert).held, []);
        assert_eq!((main.at("jar"), main.at("crate")), ([0, 5, 0], [1, 2, 3]));
        assert!(!main.has("cup") && !main.has("barrel"));
    }
}

#[test]
fn a_node_that_a_branch_grouped_and_then_deleted_with_its_group_is_deleted() {
    let (mut main, mut branch) = Fixture::yard().and_branch();
    let group = branch.make(ANA, [op(Op::Group, &["crate"])])[0];
    branch.make(ANA, [Command::delete(group)]);
    assert_eq!((main.merge(&branch).answer.held, main.has("crate")), (vec![], false));
    branch.undo();
    assert_eq!((main.merge(&branch).answer.held, main.at("crate")), (vec![], [10, 0, 0]));
}

#[test]
fn a_group_that_was_held_in_one_level_is_not_emptied_by_merging_back() {
    let (mut main, mut branch) = Fixture::yard().and_branch();
    let group = branch.make(ANA, [op(Op::Group, &["crate", "barrel"])])[0];
    main.make(BO, [reparent("crate", "shelf")]);
    assert_ne!(main.merge(&branch).answer.held, []);
    assert_eq!((main.nodes(), main.parent("barrel")), (3, None));
    branch.merge(&main);
    assert_eq!(branch.level().children(Some(group)).len(), 2);
}

#[test]
fn what_a_lock_held_is_not_wiped_by_merging_back_and_arrives_once_it_is_unlocked() {
    for back_first in [true, false] {
        let (mut main, mut branch) = Fixture::yard().and_branch();
        branch.make(BO, [put("crate", [1, 2, 3])]);
        let group = branch.make(BO, [op(Op::Group, &["crate", "barrel"])])[0];
        main.lock("Cy", "crate");
        assert_ne!(main.merge(&branch).answer.held, []);
        if back_first {
            assert_eq!(branch.merge(&main).answer.held, []);
        }
        main.call("Cy", Call::Unlock(UnlockRequest::default())).unwrap();
        assert_eq!(main.merge(&branch).answer.held, []);
        for level in [&main, &branch] {
            assert_eq!((level.at("crate"), level.parent("barrel")), ([1, 2, 3], Some(group)));
        }
    }
}

#[test]
fn an_override_arrives_although_the_level_has_or_once_had_one_of_that_part() {
    for was_undone in [true, false] {
        let mut main = Fixture::yard();
        let instance = main.make(ANA, [op(Op::MakePrefab, &["crate"])])[1];
        let part = || Command { part: vec![id("crate")], ..Command::update(instance) };
        let mut branch = main.branch("night");
        branch.make(BO, [part().set(field::TRANSLATION, [1, 1, 1])]);
        if was_undone {
            main.merge(&branch);
            main.undo();
        } else {
            main.make(ANA, [part().set(field::NAME, "lid")]);
        }
        assert_eq!(main.merge(&branch).answer.held, []);
        assert_eq!(
            main.level().own_fields(instance.derive(id("crate"))).vector::<3>(&field::TRANSLATION),
            [1.0; 3]
        );
    }
}
