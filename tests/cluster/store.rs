//! One suite, on every engine.

use std::{thread, time::Duration};

use setdress_model::{BlobHash, Delta, Held, Id, Kind, Object, Reason, field};
use setdress_protocol::api::{Origin, Role, Time};
use setdress_store::{Batch, Collected, Error, LevelRecord, Member, Position, Revision, Series, Store, Urls};
use tempfile::TempDir;

use crate::harness::limited_to;
use crate::site::{Site, noise};

const SUITE: [fn(&Store); 8] = [
    levels_have_unique_names_and_sort_by_their_bytes,
    the_journal_gives_back_what_was_appended_in_either_direction,
    levels_commit_side_by_side,
    records_keep_their_order_and_change_one_at_a_time,
    blobs_are_reached_only_through_their_levels,
    only_the_newest_checkpoint_of_a_room_is_kept,
    tokens_are_found_until_they_are_removed,
    collection_takes_what_is_abandoned_and_never_what_a_revision_names,
];

#[test]
fn the_suite_passes_on_sqlite_and_a_folder() {
    SUITE.iter().for_each(|test| test(&Store::open(TempDir::new().unwrap().path()).unwrap()));
}

#[test]
fn the_suite_passes_on_postgresql_and_s3() {
    let site = Site::with_s3();
    for (number, test) in SUITE.iter().enumerate() {
        let urls = site.fresh_urls(&format!("suite{number}"));
        test(&joined(Store::open_with(site.folder.path(), &urls).unwrap()));
    }
}

#[test]
fn sqlite_with_its_blobs_elsewhere_passes_too_and_does_not_open_without_them() {
    for test in SUITE {
        let folder = TempDir::new().unwrap();
        let urls = Urls { database: None, blobs: Some(format!("file://{}/far", folder.path().display())) };
        test(&Store::open_with(folder.path(), &urls).unwrap());
        assert!(Store::open(folder.path()).err().unwrap().to_string().contains("--blobs"));
    }
}

#[test]
fn only_the_current_term_of_a_lease_can_commit() {
    let site = Site::start();
    let (old, new) = (joined(site.store()), joined(site.store()));
    let earlier = create(&old, "yard");
    let unclaimed = new.level("yard").unwrap().unwrap();
    let has_lost_lease = |result: Result<(), Error>| matches!(result, Err(Error::LeaseLost(_)));
    assert!(has_lost_lease(new.claim(&unclaimed).map(drop)));
    assert!(has_lost_lease(new.append(&unclaimed, &batch(2, 2..=2))));

    let later = old.claim(&earlier).unwrap();
    old.release(&earlier).unwrap();
    assert!(has_lost_lease(old.append(&earlier, &batch(2, 2..=2))));
    assert!(has_lost_lease(old.put_record_under_lease(&earlier, "locks", "", &1)));
    old.append(&later, &batch(2, 2..=2)).unwrap();
    old.put_record_under_lease(&later, "locks", "", &2).unwrap();

    site.postgres.run("psql", &["main", "-c", "UPDATE servers SET expires = now()"]);
    thread::sleep(Duration::from_secs(1));
    assert_eq!(renew(&new, 1).members, [new.server_id().unwrap()]);
    assert!(!renew(&old, 60).continued);
    assert!(has_lost_lease(old.append(&later, &batch(3, 3..=3))));
    new.append(&new.claim(&unclaimed).unwrap(), &batch(3, 3..=3)).unwrap();
}

fn renew(store: &Store, seconds: u64) -> setdress_store::Renewal {
    let member =
        Member { id: store.server_id().unwrap(), address: "unused".to_owned(), certificate: Vec::new() };
    store.renew(&member, "own", Duration::from_secs(seconds)).unwrap()
}

fn joined(store: Store) -> Store {
    renew(&store, 600);
    store
}

fn revision(number: u64) -> Revision {
    Revision {
        number,
        author: "ana".into(),
        time: Time(number),
        label: format!("edit {number}"),
        previous_of_author: number - 1,
        ..Revision::default()
    }
}

fn batch_of(sequence: u64, revisions: impl IntoIterator<Item = Revision>) -> Batch {
    let mut batch = Batch::default();
    revisions.into_iter().for_each(|revision| batch.revisions.push(&revision));
    Batch { position: Position { revision: *batch.revisions.numbers().end(), sequence }, ..batch }
}

fn batch(sequence: u64, numbers: std::ops::RangeInclusive<u64>) -> Batch {
    batch_of(sequence, numbers.map(revision))
}

fn create(store: &Store, name: &str) -> LevelRecord {
    store.claim(&store.create_level(name, None, &batch(1, 1..=1)).unwrap()).unwrap()
}

fn levels_have_unique_names_and_sort_by_their_bytes(store: &Store) {
    let yard = create(store, "yard");
    let fork = Some(Origin { level: yard.id, revision: 1 });
    let branch = store.create_level("Étang", fork, &batch(1, 1..=1)).unwrap();
    create(store, "Zoo");
    assert!(matches!(store.create_level("yard", None, &batch(1, 1..=1)), Err(Error::Exists(_))));
    assert_eq!(store.level("Étang").unwrap(), Some(branch));
    assert!(["Yard", "' OR 1=1 --", "\0"].iter().all(|name| store.level(name).unwrap().is_none()));
    assert!(store.levels().unwrap().iter().map(|it| &it.name).eq(["Zoo", "yard", "Étang"]));
}

fn the_journal_gives_back_what_was_appended_in_either_direction(store: &Store) {
    let level = create(store, "yard");
    let without_revision =
        Batch { position: Position { revision: 4, sequence: 3 }, dismissed: vec![7], ..Batch::default() };
    for batch in [batch(2, 2..=4), without_revision, batch(4, 5..=5), batch(5, 6..=9)] {
        store.append(&level, &batch).unwrap();
    }
    assert!(store.append(&level, &batch(5, 6..=9)).is_err(), "no commit is there twice");
    assert_eq!(store.head(&level).unwrap(), Position { revision: 9, sequence: 5 });

    let mut seen = Vec::new();
    let stopped = store.replay(&level, Position { revision: 1, sequence: 1 }, |batch| {
        seen.push((batch.position.revision, batch.dismissed));
        if seen.len() < 3 { Ok(()) } else { Err(Error::Exists("enough".to_owned())) }
    });
    assert!(matches!(stopped, Err(Error::Exists(_))));
    assert_eq!(seen, [(4, vec![]), (4, vec![7]), (5, vec![])]);

    let rows = |number, towards, bytes| -> Vec<_> {
        store.revisions(&level, number, towards, bytes).unwrap().iter().map(|it| it.numbers()).collect()
    };
    assert_eq!(rows(3, 6, 1 << 20), [2..=4, 5..=5, 6..=9]);
    assert_eq!(rows(7, 3, 1 << 20), [6..=9, 5..=5, 2..=4]);
    assert_eq!(rows(5, 99, 1 << 20), [5..=5, 6..=9]);
    assert_eq!([rows(3, 3, 1 << 20), rows(3, 9, 1), rows(4, 1, 1)].concat(), [2..=4, 2..=4, 2..=4]);
    assert_eq!(store.revisions(&level, 3, 3, 0).unwrap()[0].get(3).unwrap(), revision(3));
    assert!(matches!(store.revisions(&level, 10, 10, 0), Err(Error::Damaged(_))));

    store.append(&level, &batch(7, 11..=11)).unwrap();
    assert!(matches!(store.replay(&level, Position::default(), |_| Ok(())), Err(Error::Damaged(_))), "a gap");
}

fn levels_commit_side_by_side(store: &Store) {
    // More of them than there are connections.
    let levels: Vec<_> = (0..24).map(|number| create(store, &number.to_string())).collect();
    thread::scope(|scope| {
        for level in &levels {
            scope.spawn(move || {
                (2..=10).for_each(|number| store.append(level, &batch(number, number..=number)).unwrap())
            });
        }
    });
    assert!(levels.iter().all(|level| store.head(level).unwrap() == Position { revision: 10, sequence: 10 }));
}

fn records_keep_their_order_and_change_one_at_a_time(store: &Store) {
    let (level, other) = (create(store, "yard"), create(store, "quay"));
    let set = |key: &str, value: &str| {
        store.change_record(&level, "tag", key, |_| Ok::<_, Error>(value.to_owned()))
    };
    for (key, value) in [("z", "first"), ("a?1", "zero \0 kept"), ("z", "changed")] {
        set(key, value).unwrap();
    }
    assert!(["\0", &"long".repeat(1000)].iter().all(|key| matches!(set(key, ""), Err(Error::Invalid(_)))));
    assert_eq!(store.record::<String>(&level, "tag", "\0").unwrap(), None);
    assert_eq!(store.records::<String>(&level, "tag").unwrap(), ["changed", "zero \0 kept"]);
    assert_eq!(store.record::<String>(&other, "tag", "z").unwrap(), None);

    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                store.add_record(&level, "thread", |number| number).unwrap();
                store.change_record(&level, "sum", "", |old| Ok::<_, Error>(old.unwrap_or(0) + 1)).unwrap();
            });
        }
    });
    assert_eq!(store.records::<u64>(&level, "thread").unwrap(), [1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(store.record(&level, "sum", "").unwrap(), Some(8));
}

fn blobs_are_reached_only_through_their_levels(store: &Store) {
    for bytes in [vec![], vec![7; 3 << 20], noise(10 << 20), noise(11 << 20)] {
        let hash = store.put_blob(&bytes.clone().into()).unwrap();
        assert!(!store.has_blob("yard", &hash).unwrap());
        store.grant_blobs("yard", [hash, hash]).unwrap();
        assert_eq!(store.put_blob(&bytes.clone().into()).unwrap(), hash);
        let granted = ["yard", "quay", "", "\0"].map(|level| store.has_blob(level, &hash).unwrap());
        assert_eq!(granted, [true, false, false, false]);
        assert!(store.blob(&hash).unwrap() == bytes);
    }
    assert_eq!(store.granted_blobs().unwrap().len(), 4);
    assert!(matches!(store.blob(&BlobHash::of(b"never stored")), Err(Error::Damaged(_))));
}

fn only_the_newest_checkpoint_of_a_room_is_kept(store: &Store) {
    let level = create(store, "yard");
    let put = |series, revision: u64| {
        let position = Position { revision, sequence: revision };
        store.put_checkpoint(&level, series, position, &[revision as u8; 300_000]).unwrap()
    };
    let [levels, rooms] = [Series::Level, Series::Room].map(|series| [put(series, 9), put(series, 10)]);
    assert_eq!(store.checkpoints(&level, Series::Level).unwrap(), levels);
    assert_eq!(store.checkpoints(&level, Series::Room).unwrap(), rooms[1..]);
    assert!(store.checkpoint(&level, &levels[0]).unwrap() == [9; 300_000]);
    store.remove_checkpoint(&level, &levels[0]).unwrap();
    assert!(store.checkpoint(&level, &levels[0]).is_err());
}

fn tokens_are_found_until_they_are_removed(store: &Store) {
    let grant = limited_to(&["yard"], "ana", Role::Editor);
    let invitation = store.add_token(&grant, &grant.name).unwrap();
    assert_eq!(store.find_token(&invitation.token).unwrap().unwrap().grant, grant);
    assert_eq!([(); 2].map(|()| store.remove_token(invitation.id, &grant.name).unwrap()), [true, false]);
    assert!(store.find_token(&invitation.token).unwrap().is_none());
    assert!(store.add_token(&grant, &grant.name).unwrap().id > invitation.id, "no id is used twice");
    assert_eq!([(); 2].map(|()| store.ensure_owner().unwrap()), [true, false]);
}

fn collection_takes_what_is_abandoned_and_never_what_a_revision_names(store: &Store) {
    let (level, today) = (create(store, "yard"), Time::now().0);
    let collect = |days: u64| store.collect(Time(today + days * 24 * 60 * 60 * 1000)).unwrap();
    let upload = |level: &str, bytes: &str| {
        let hash = store.put_blob(&bytes.as_bytes().to_vec().into()).unwrap();
        store.grant_blobs(level, [hash]).map(|()| hash).unwrap()
    };
    let [replaced, held, late, again, abandoned] =
        ["replaced", "held", "late", "again", "abandoned"].map(|it| upload("yard", it));
    let (unborn, stray) = (upload("unborn", "unborn"), store.put_blob(&b"stray".to_vec().into()).unwrap());
    upload("unborn", "replaced");
    let (image, cooked) =
        (|hash: BlobHash| Object::new(Kind::Texture, [(field::IMAGE, hash.into())]).unwrap(), Id::random());
    let changing = |number, before, after| Revision {
        deltas: vec![Delta { id: Id::LEVEL.derive("image"), before, after }],
        previous_of_object: vec![0],
        ..revision(number)
    };
    let conflict = Held {
        object: Id::LEVEL,
        field: field::IMAGE,
        value: Some(held.into()),
        reason: Reason::Changed,
        detail: String::new(),
        space: None,
    };
    let revisions = [
        changing(2, Object::default(), image(replaced)),
        changing(3, image(replaced), Object::default()),
        Revision { held: vec![conflict], ..revision(4) },
    ];
    store.append(&level, &batch_of(2, revisions)).unwrap();
    store.put_cooked(cooked, &b"result".to_vec().into()).unwrap();

    assert_eq!(collect(29), Collected::default());
    assert!(store.has_blob("yard", &abandoned).unwrap() && store.cooked(cooked).unwrap().is_some());
    assert_eq!(collect(31), Collected { blobs: 0, cooked: 1 });
    assert!(!store.has_blob("yard", &abandoned).unwrap() && store.cooked(cooked).unwrap().is_none());

    // An edit that was ruled on just before, and an upload that comes just after.
    store.append(&level, &batch_of(3, [changing(5, Object::default(), image(late))])).unwrap();
    store.put_blob(&b"again".to_vec().into()).unwrap();
    assert_eq!(collect(33).blobs, 3);
    assert!([abandoned, unborn, stray].iter().all(|hash| store.blob(hash).is_err()));
    assert!(store.blob(&again).is_ok());

    assert_eq!([collect(3650).blobs, collect(3652).blobs], [1, 0]);
    assert!(
        [replaced, held, late].iter().all(|it| store.blob(it).is_ok() && store.has_blob("yard", it).unwrap())
    );
}
