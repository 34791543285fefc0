//! Stock Yjs clients, and the end of their document.

use setdress_model::Delta;
use setdress_protocol::{Document, Frame, api::Code};
use setdress_room::{Message, Outgoing, Protocol};

use super::*;

struct Stock {
    document: Document,
    peer: u64,
    closed: Option<Problem>,
}

impl Stock {
    fn join(level: &mut Fixture, client: u64) -> Self {
        let mut stock = Self { document: Document::new(client), peer: 0, closed: None };
        stock.connect(level);
        stock
    }

    fn connect(&mut self, level: &mut Fixture) {
        level.room.leave(self.peer);
        (self.peer, self.closed) = (fastrand::u64(..), None);
        level.room.join(self.peer, caller(ANA).grant, Protocol::Yjs);
        self.send(level, &Frame::SyncStep1(&self.document.clocks()));
        self.exchange(level);
    }

    fn send(&self, level: &mut Fixture, frame: &Frame) {
        level.room.receive(self.peer, &Message::Binary(frame.encode().into()));
    }

    /// Carries messages until there are none.
    fn exchange(&mut self, level: &mut Fixture) {
        loop {
            let mut messages = Vec::new();
            for (_, outgoing) in
                level.room.commit().unwrap().into_iter().filter(|(peer, _)| *peer == self.peer)
            {
                match outgoing {
                    Outgoing::Message(message) => messages.push(message),
                    Outgoing::Stream(stream) => messages.extend(stream),
                    Outgoing::Listing(_) => unreachable!("no long list is asked for"),
                    Outgoing::Close(problem) => self.closed = Some(problem),
                }
            }
            if messages.is_empty() {
                return;
            }
            for message in messages {
                match Frame::parse(message.bytes()).unwrap() {
                    Frame::SyncStep1(_) => self.send(level, &Frame::SyncStep2(&self.document.state())),
                    Frame::SyncStep2(update) | Frame::Update(update) => {
                        drop(self.document.apply(update).unwrap())
                    }
                    _ => {}
                }
            }
        }
    }

    fn write(&mut self, name: &str, x: i32) -> Vec<u8> {
        let after = [(field::TRANSLATION, [x as f32, 0.0, 0.0].into())].into_iter().collect();
        let deltas = [Delta::creating(id(name), after)];
        self.document.level_mut().apply(&deltas);
        self.document.write(&deltas, &[])
    }

    fn wait_until_closed(&mut self, level: &mut Fixture) {
        level.room.set_time(Time(Time::now().0 + 20_000));
        self.exchange(level);
        assert_eq!(self.closed.as_ref().map(|it| it.code), Some(Code::Conflict));
        level.room.set_time(Time::now());
    }
}

#[test]
fn a_client_that_writes_through_the_start_of_an_epoch_loses_nothing() {
    let mut level = Fixture::yard();
    let mut stock = Stock::join(&mut level, 5);
    for x in 1..=9 {
        let update = stock.write("crate", x);
        match x {
            3 => level.room.start_epoch(7),
            6 => stock.connect(&mut level),
            9 => stock.wait_until_closed(&mut level),
            _ => {}
        }
        stock.send(&mut level, &Frame::Update(&update));
        stock.exchange(&mut level);
        assert_eq!((level.at("crate"), level.room.revision()), ([x, 0, 0], 2 + x as u64));
    }
    assert_eq!(level.conflicts(), []);
}

#[test]
fn an_earlier_replica_lands_each_edit_once_whatever_comes_between_its_visits() {
    let mut level = Fixture::yard();
    let mut stock = Stock::join(&mut level, 5);
    level.room.leave(stock.peer);
    level.room.start_epoch(7);
    stock.write("crate", 1);
    stock.connect(&mut level);
    stock.wait_until_closed(&mut level);
    assert_eq!(level.at("crate"), [1, 0, 0]);
    level.answer(ANA, Call::Undo);
    for x in [None, Some(2), None] {
        level.restart();
        x.map(|x| stock.write("barrel", x));
        stock.connect(&mut level);
        stock.wait_until_closed(&mut level);
    }
    assert_eq!((level.at("crate"), level.at("barrel"), level.room.revision()), ([10, 0, 0], [2, 0, 0], 5));
    assert_eq!(level.conflicts(), []);
}

#[test]
fn a_new_tab_that_an_old_one_has_filled_hands_in_the_edits_of_both() {
    let mut level = Fixture::yard();
    let mut old = Stock::join(&mut level, 5);
    level.room.leave(old.peer);
    level.room.start_epoch(7);
    let mut new = Stock::join(&mut level, 6);
    old.write("crate", 1);
    let refill = old.document.state();
    new.document.apply(&refill).unwrap();
    new.send(&mut level, &Frame::Update(&refill));
    let update = new.write("barrel", 2);
    new.send(&mut level, &Frame::Update(&update));
    new.exchange(&mut level);
    new.wait_until_closed(&mut level);
    assert!(new.closed.unwrap().error.contains("disableBc"));
    assert_eq!((level.at("crate"), level.at("barrel")), ([1, 0, 0], [2, 0, 0]));
}

#[test]
fn outdated_peers_take_turns_and_lose_nothing() {
    let mut level = Fixture::yard();
    let mut clients = [5, 6, 8].map(|client| Stock::join(&mut level, client));
    level.room.start_epoch(7);
    for (stock, name) in clients.iter_mut().zip(["crate", "crate", "barrel"]) {
        let update = stock.write(name, 3);
        stock.send(&mut level, &Frame::Update(&update));
        stock.exchange(&mut level);
    }
    let [first, _, last] = &mut clients;
    assert_eq!(last.closed.as_ref().map(|it| it.code), Some(Code::Unavailable));
    level.room.leave(first.peer);
    last.connect(&mut level);
    assert_eq!((level.at("crate"), level.at("barrel")), ([3, 0, 0], [3, 0, 0]));
}

#[test]
fn a_returning_replica_whose_first_new_write_crosses_its_close_loses_nothing() {
    let mut level = Fixture::yard();
    let mut stock = Stock::join(&mut level, 5);
    level.room.start_epoch(7);
    stock.write("crate", 1);
    stock.connect(&mut level);
    stock.connect(&mut level);
    stock.wait_until_closed(&mut level);
    let update = stock.write("crate", 2);
    stock.send(&mut level, &Frame::Update(&update));
    assert_eq!(level.at("crate"), [2, 0, 0]);
}

#[test]
fn without_memory_a_returning_replica_waits_but_one_that_is_closed_already_loses_nothing() {
    let mut level = Fixture::yard();
    level.make(BO, [update("shelf").set("extras.text", "x".repeat(1 << 20))]);
    let [mut closed, mut waiting] = [5, 6].map(|client| Stock::join(&mut level, client));
    level.room.leave(waiting.peer);
    level.room.start_epoch(7);
    closed.wait_until_closed(&mut level);
    level.leave_memory(0);

    waiting.write("barrel", 1);
    waiting.connect(&mut level);
    let refusal = waiting.closed.unwrap();
    assert!(refusal.code == Code::Unavailable && refusal.error.contains("main needs"), "{refusal}");
    let update = closed.write("crate", 2);
    closed.send(&mut level, &Frame::Update(&update));
    assert_eq!((level.at("crate"), level.at("barrel")), ([2, 0, 0], [20, 0, 0]));
}
