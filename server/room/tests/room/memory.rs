//! Rooms whose budget is full.

use setdress_model::{Seen, Write};
use setdress_protocol::api::{Event, Fault, Heading, Request, from_msgpack, to_msgpack};
use setdress_room::{Format, MemoryBudget, Message, Outgoing, Protocol, noted_size};

use super::*;

impl Fixture {
    /// Gives it a budget of its own, which has this much left.
    pub fn leave_memory(&self, bytes: u64) -> Arc<MemoryBudget> {
        let budget = MemoryBudget::new(self.room.size() + bytes, self.room.size() + bytes);
        self.room.count_in(budget.add_level("main", None));
        budget
    }
}

fn note(round: usize, bytes: usize) -> Command {
    update("crate").set("extras.text", round.to_string() + &"x".repeat(bytes))
}

fn writing(node: &str, count: usize, value: &str) -> Call {
    let write = |key| Write {
        object: id(node),
        field: field::EXTRAS.entry(key),
        seen: Seen::Current,
        value: Some(value.into()),
    };
    Call::Writes(Heading::new(String::new()), (0..count).map(write).map(Into::into).collect())
}

#[test]
fn a_peer_that_is_closed_at_the_ceiling_first_hears_of_its_edits_that_landed() {
    let mut level = Fixture::yard();
    level.leave_memory(100_000);
    level.room.join(1, caller(ANA).grant, Protocol::Thin(Format::Msgpack));
    level.room.commit().unwrap();
    for (id, command) in (1..).zip([put("crate", [1, 0, 0]), note(0, 200_000), put("crate", [3, 0, 0])]) {
        let request = Request { id: Some(id), call: Call::Edit(Edit::new("", [command])) };
        level.room.receive(1, &Message::Binary(to_msgpack(&request).into()));
    }
    let mut sent = level.room.commit().unwrap();
    assert!(
        matches!(sent.pop(), Some((1, Outgoing::Close(problem))) if problem.fault == Some(Fault::LevelMemory))
    );
    let events = Vec::from_iter(sent.iter().map(|(_, outgoing)| match outgoing {
        Outgoing::Message(message) => from_msgpack::<Event>(message.bytes()).unwrap(),
        _ => panic!("only messages are due"),
    }));
    assert!(matches!(events[..], [Event::Changes(_), Event::Reply { id: Some(1), .. }]), "{events:?}");
    assert_eq!((level.at("crate"), level.room.is_unused()), ([1, 0, 0], true));
}

#[test]
fn a_large_refusal_in_one_level_has_another_give_up_its_overwrites() {
    let (mut bloated, mut refused) = (Fixture::yard(), Fixture::yard());
    for round in 0..4 {
        bloated.make(ANA, [note(round, 300_000)]);
    }
    let budget = bloated.leave_memory(200_000);
    refused.room.count_in(budget.add_level("main", None));
    let wants_epoch = |level: &Fixture| level.room.wants_epoch(Time::now());
    assert!(!wants_epoch(&bloated));
    let refusal = refused.call(ANA, writing("crate", 1, &"x".repeat(2 << 20))).unwrap_err();
    assert_eq!(refusal.fault, Some(Fault::LevelMemory));
    assert!(wants_epoch(&bloated) && !wants_epoch(&refused));
    bloated.room.start_epoch(7);
    bloated.room.commit().unwrap();
    assert!(!wants_epoch(&bloated));
}

#[test]
fn a_level_that_held_writes_take_past_the_ceiling_opens_again() {
    let mut level = Fixture::yard();
    let budget = level.leave_memory(1 << 20);
    let limit = level.room.size() + (1 << 20);
    assert_eq!(level.answer(ANA, writing("gone", 6000, "x")).held.len(), 6000);
    level.room.count_memory();
    assert!(level.room.size() > limit);
    let noted = noted_size(&level.store, &level.record).unwrap();
    drop(level);
    assert_eq!(budget.add_level("main", noted).reserve(noted.unwrap()), Ok(()));
}

#[test]
fn calls_that_answer_with_a_list_cost_what_is_in_it() {
    let mut level = Fixture::yard();
    let few = level.answer(ANA, writing("gone", 2, "x")).revision;
    level.answer(ANA, writing("lost", 8, "x"));
    level.lock(BO, "crate");
    let cost = |call| level.room.listing_cost(&caller(ANA), &call);
    let selection = Selection { revision: Some(few), ..Selection::default() };
    assert_eq!(cost(Call::DismissConflicts(selection)) * 5, cost(Call::Conflicts));
    assert!(cost(Call::Lock(Default::default())) > 0 && cost(Call::Unlock(Default::default())) > 0);
}
