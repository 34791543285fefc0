//! A client that does what `y-websocket` does, and writes plain keys.

use anyhow::Result;
use setdress_model::{Delta, Edit, Level};
use setdress_protocol::{Document, Frame, ROOT};
use setdress_room::{Message, Protocol};
use yrs::{
    Any, ClientID, Doc, Map, Options, ReadTxn, StateVector, Transact, Update,
    updates::{decoder::Decode, encoder::Encode},
};

use super::Client;

pub struct Stock {
    doc: Doc,
    /// Gets the same updates, and reads them as a level.
    reader: Document,
    synced: bool,
    outgoing: Vec<Message>,
}

impl Stock {
    pub fn new(client: u64) -> Self {
        let doc =
            Doc::with_options(Options { skip_gc: true, ..Options::with_client_id(ClientID::new(client)) });
        doc.get_or_insert_map(ROOT);
        Self { doc, reader: Document::new(0), synced: false, outgoing: Vec::new() }
    }

    fn send(&mut self, frame: &Frame) {
        self.outgoing.push(Message::Binary(frame.encode().into()));
    }
}

impl Client for Stock {
    fn protocol(&self) -> Protocol {
        Protocol::Yjs
    }

    fn shown(&self) -> Option<Level> {
        self.synced.then(|| self.reader.level().clone())
    }

    fn edit(&mut self, edit: Edit) -> Vec<Delta> {
        let Some(deltas) = self.shown().and_then(|level| super::outcome(&edit, level)) else {
            return Vec::new();
        };
        let map = self.doc.get_or_insert_map(ROOT);
        let mut transaction = self.doc.transact_mut();
        for delta in &deltas {
            for (field, _, value) in delta.changes() {
                let value = value
                    .map_or(Any::Null, |value| Any::from_json(&value.to_string()).expect("a value is JSON"));
                map.insert(&mut transaction, format!("{}/{field}", delta.id), value);
            }
        }
        let update = transaction.encode_update_v1();
        drop(transaction);
        self.reader.apply(&update).expect("its own update passes the check");
        self.send(&Frame::Update(&update));
        deltas
    }

    fn connected(&mut self) {
        self.outgoing.clear();
        let clocks = self.doc.transact().state_vector().encode_v1();
        self.send(&Frame::SyncStep1(&clocks));
    }

    fn outdated(&mut self, client: u64) {
        *self = Self::new(client);
    }

    fn receive(&mut self, message: &Message) -> Result<()> {
        let frame = Frame::parse(message.bytes())?;
        self.synced |= matches!(frame, Frame::SyncStep2(_));
        match frame {
            Frame::SyncStep1(clocks) => {
                let lacking = self.doc.transact().encode_state_as_update_v1(&StateVector::decode_v1(clocks)?);
                self.send(&Frame::SyncStep2(&lacking));
            }
            Frame::SyncStep2(update) | Frame::Update(update) => {
                self.doc.transact_mut().apply_update(Update::decode_v1(update)?)?;
                self.reader.apply(update)?;
            }
            Frame::Awareness(_) => {}
            other => anyhow::bail!("a stock client got {other:?}"),
        }
        Ok(())
    }

    fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.outgoing)
    }
}
