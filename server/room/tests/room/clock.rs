//! A clock that was wrong for a while, and locks through time.

use setdress_protocol::api::{Edge, LockRequest};
use setdress_room::Protocol;

use super::*;

const YEAR: u64 = 365 * 24 * 3600 * 1000;

fn lock(level: &mut Fixture, name: &str, seconds: u64) {
    let request = LockRequest { objects: vec![id(name)], subtree: false, seconds: Some(seconds) };
    level.call(ANA, Call::Lock(request)).unwrap();
}

fn restart_with_a_connections_lock(level: &mut Fixture) {
    level.store.add_token(&Grant::new(ANA, Role::Editor), &ANA.into()).unwrap();
    let request = LockRequest { objects: vec![id("crate")], subtree: false, seconds: Some(600) };
    level.room.call(&Caller { peer: Some(1), ..caller(ANA) }, Call::Lock(request)).unwrap();
    level.room.commit().unwrap();
    level.restart();
}

fn lock_count(level: &Fixture) -> usize {
    level.room.locks().iter().len()
}

#[test]
fn one_edit_under_a_clock_that_is_a_year_ahead_dates_no_other() {
    let (mut level, start) = (Fixture::yard(), Time::now().0 + 1000);
    for (x, time) in [(3, start), (4, start + YEAR), (5, start + 2000), (6, start + 4000)] {
        level.room.set_time(Time(time));
        level.make(ANA, [put("crate", [x, 0, 0])]);
    }
    level.restart();
    let found = [1000, 3000, 5000]
        .map(|later| level.room.view().find(Some(&Time(start + later).to_string()), Edge::End));
    assert_eq!(found, [Ok(3), Ok(5), Ok(6)]);
}

#[test]
fn one_edit_under_a_clock_that_is_behind_hides_no_other() {
    // The revisions that count must all be in the past.
    let (mut level, start) = (Fixture::yard(), Time::now().0 - YEAR / 2);
    let find =
        |level: &Fixture, later| level.room.view().find(Some(&Time(start + later).to_string()), Edge::End);
    for (x, time) in [(3, start), (4, start + 2000), (5, start + 4000), (6, start + 6000), (7, start - YEAR)]
    {
        level.room.set_time(Time(time));
        level.make(ANA, [put("crate", [x, 0, 0])]);
    }
    assert_eq!([1000, 3000, 7000].map(|later| find(&level, later)), [Ok(3), Ok(4), Ok(7)]);
    level.room.set_time(Time(start + 8000));
    level.make(ANA, [put("crate", [8, 0, 0])]);
    level.restart();
    assert_eq!([1000, 5000, 9000].map(|later| find(&level, later)), [Ok(3), Ok(5), Ok(8)]);
}

#[test]
fn a_lock_stays_with_its_holder_whichever_connection_is_back_first() {
    let mut level = Fixture::yard();
    restart_with_a_connections_lock(&mut level);
    level.room.join(2, caller(ANA).grant, Protocol::Yjs);
    level.room.leave(2);
    for peer in [3, 4] {
        level.room.join(peer, caller(ANA).grant, Protocol::Thin(Default::default()));
    }
    for (peer, left) in [(3, 1), (4, 0)] {
        level.room.leave(peer);
        assert_eq!(lock_count(&level), left);
    }
}

#[test]
fn a_lock_lasts_its_own_time_whatever_the_clock_said_before() {
    let (mut level, start) = (Fixture::yard(), Time::now().0);
    level.room.set_time(Time(start + YEAR));
    level.make(ANA, [put("crate", [1, 0, 0])]);
    lock(&mut level, "barrel", 1);
    level.room.set_time(Time(start));
    lock(&mut level, "crate", 1);
    assert_eq!(lock_count(&level), 1);
    level.room.set_time(Time(start + 1000));
    assert_eq!(lock_count(&level), 0);
}

#[test]
fn a_lock_outlives_a_restart_but_not_its_holders_last_token() {
    let mut level = Fixture::yard();
    let tokens =
        [(); 2].map(|()| level.store.add_token(&Grant::new(ANA, Role::Editor), &ANA.into()).unwrap().id);
    let expired = Grant { expires: Some(Time(1)), ..Grant::new(ANA, Role::Editor) };
    level.store.add_token(&expired, &ANA.into()).unwrap();
    lock(&mut level, "crate", 600);
    for (token, left) in tokens.into_iter().zip([1, 0]) {
        level.restart();
        assert_eq!(level.answer(BO, Call::Edit(Edit::new("", [put("crate", [1, 0, 0])]))).held.len(), 1);
        level.store.remove_token(token, &ANA.into()).unwrap();
        level.room.release_revoked_locks().unwrap();
        assert_eq!(lock_count(&level), left);
    }
}

#[test]
fn a_lock_whose_holder_never_came_back_does_not_return_with_the_next_opening() {
    let (mut level, start) = (Fixture::yard(), Time::now().0);
    restart_with_a_connections_lock(&mut level);
    for (later, left) in [(0, 1), (61_000, 0)] {
        level.room.set_time(Time(start + later));
        assert_eq!(lock_count(&level), left);
    }
    level.room.commit().unwrap();
    level.restart();
    assert_eq!(lock_count(&level), 0);
}
