//! What is held, and why.

use setdress_model::{BlobHash, Lock, Locks, Reason, Seen, Write};

use crate::*;

/// Exactly these fields were held, each for this reason.
#[track_caller]
fn assert_held(ruling: &Ruling, fields: &[&str], reason: Reason) {
    let held: Vec<_> = ruling.held.iter().map(|held| (held.field.to_string(), held.reason)).collect();
    assert_eq!(held, Vec::from_iter(fields.iter().map(|field| (field.to_string(), reason))));
}

#[test]
fn only_the_field_that_its_author_had_not_seen_is_held() {
    let mut level = level_of([node("a", None).set(field::TRANSLATION, [5, 0, 0])]);
    let stale = update("a").set(field::TRANSLATION, [1, 0, 0]).expect(field::TRANSLATION, [0, 0, 0]);
    let ruling = ruled(&mut level, [stale.set(field::SCALE, [2, 2, 2]).expect(field::SCALE, [1, 1, 1])]);
    assert_held(&ruling, &["translation"], Reason::Changed);
    assert_eq!(level.own(id("a"), &field::SCALE).unwrap().as_floats(), Some([2.0; 3]));
}

#[test]
fn a_write_of_the_current_value_is_never_held_and_changes_nothing() {
    let mut level = level_of([node("a", None).set(field::TRANSLATION, [0.1, 0.0, 0.0])]);
    make(&mut level, [Command::delete(id("a"))]);
    let value = Some([f64::from(0.1_f32), -0.0, 0.0].into());
    let stale = Write { object: id("a"), field: field::TRANSLATION, seen: Seen::Stale, value };
    let ruling = rule(&mut level, vec![stale], &Context::open());
    assert_eq!((ruling.accepted.len(), ruling.held.len(), ruling.equal.len()), (0, 0, 1));
}

#[test]
fn writes_into_what_is_deleted_are_held_unless_the_edit_restores_it() {
    let mut level = level_of([node("top", None), node("below", Some("top")), node("free", None)]);
    make(&mut level, [Command::delete(id("top"))]);
    let rename = update("below").set(field::NAME, "x");
    assert_held(&ruled(&mut level, [rename.clone()]), &["name"], Reason::Deleted);
    assert_held(&ruled(&mut level, [update("below").unset(field::PARENT)]), &["parent"], Reason::Deleted);
    let moved = update("free")
        .set(field::PARENT, id("below"))
        .set(field::TRANSLATION, [1, 0, 0])
        .set(field::NAME, "y");
    assert_held(&ruled(&mut level, [moved.clone()]), &["parent", "translation"], Reason::Deleted);
    make(&mut level, [rename, moved, update("top").unset(field::DELETED)]);
    assert_eq!(names(&level, level.descendants(id("top"))), ["x", "y"]);
}

#[test]
fn only_the_final_state_of_an_edit_may_not_have_a_cycle() {
    let mut level = level_of([
        node("a", None),
        node("b", Some("a")),
        add(Kind::Material, "m"),
        add(Kind::Material, "n").set(field::BASE, id("m")),
    ]);
    assert_held(&ruled(&mut level, [update("a").set(field::PARENT, id("b"))]), &["parent"], Reason::Cycle);
    assert_held(&ruled(&mut level, [update("m").set(field::BASE, id("n"))]), &["base"], Reason::Cycle);
    make(&mut level, [update("a").set(field::PARENT, id("b")), update("b").unset(field::PARENT)]);
    assert_eq!(level.children(None), [id("b")]);
}

#[test]
fn a_write_may_name_only_a_blob_that_is_stored() {
    let mut level = level_of([add(Kind::Texture, "t")]);
    let writes =
        Edit::new("", [update("t").set(field::IMAGE, BlobHash::of(b"x"))]).plan(&mut level).unwrap().writes;
    let ruling = rule(
        &mut level,
        writes,
        &Context { check_blob: &|_, _| Err("it has not been uploaded".to_owned()), ..Context::open() },
    );
    assert_has(&ruling.held[0].detail, "has not been uploaded");
}

#[test]
fn a_lock_holds_everyone_but_its_holder() {
    let level = level_of([
        node("top", None),
        node("room", Some("top")),
        node("chair", Some("room")),
        node("free", None),
    ]);
    let lock = |name, holder: &str, subtree| Lock {
        object: id(name),
        holder: holder.into(),
        subtree,
        expires: 0,
        connection: None,
    };
    let mut locks = Locks::default();
    locks.take(&level, vec![lock("room", "Ana", true)]).unwrap();
    let is_held = |author, command| {
        let mut level = level.clone();
        let writes = Edit::new("", [command]).plan(&mut level).unwrap().writes;
        let context = Context { author, locks: Some(&locks), ..Context::open() };
        rule(&mut level, writes, &context).held.first().map(|it| it.detail.clone())
    };
    let blocked = [
        update("chair").set(field::NAME, "x"),
        update("free").set(field::PARENT, id("chair")),
        Command::delete(id("top")),
    ];
    for command in blocked {
        assert_eq!(is_held("Bo", command.clone()).as_deref(), Some("Ana has locked room"));
        assert_eq!(is_held("Ana", command), None);
    }
    assert_eq!(is_held("Bo", update("top").set(field::TRANSLATION, [1, 0, 0])), None);
    let overlapping = [lock("chair", "Bo", false), lock("top", "Bo", true)];
    assert!(overlapping.into_iter().all(|it| locks.take(&level, vec![it]).is_err()));
    assert_eq!(locks.take(&level, vec![lock("top", "Bo", false)]), Ok(()));
}
