//! The Rust client's own replica.

use anyhow::Result;
use setdress_model::{Delta, Edit, Id, Level};
use setdress_protocol::api::Call;
use setdress_room::{Message, Protocol};
use setdress_sdk::{Status, replica::Replica};
use tempfile::TempDir;

use super::Client;

pub struct Sdk {
    replica: Replica,
    folder: Option<TempDir>,
}

impl Sdk {
    pub fn new(client: u64, on_disk: bool) -> Result<Self> {
        let mut sdk =
            Self { replica: Replica::new(client), folder: on_disk.then(crate::scratch).transpose()? };
        sdk.crash(client).map(|()| sdk)
    }

    fn changes(&mut self, change: impl FnOnce(&mut Replica)) -> Vec<Delta> {
        let before = self.replica.level().clone();
        change(&mut self.replica);
        before.diff(self.replica.level())
    }
}

impl Client for Sdk {
    fn protocol(&self) -> Protocol {
        Protocol::Yjs
    }

    fn shown(&self) -> Option<Level> {
        self.replica.is_loaded().then(|| self.replica.level().clone())
    }

    fn base(&self) -> Option<u64> {
        self.replica.revision()
    }

    fn agrees(&self, level: &Level) -> bool {
        self.replica.level() == level && self.replica.unsaved().len() == 0
    }

    fn edit(&mut self, edit: Edit) -> Vec<Delta> {
        self.changes(|replica| drop(replica.edit(edit)))
    }

    fn take_back_offline(&mut self, id: Id, redo: bool) -> Vec<Delta> {
        self.changes(|replica| drop(replica.undo_or_redo(id, redo)))
    }

    fn ask(&mut self, call: Call) -> bool {
        *self.replica.status() == Status::Online && self.replica.call(call, true).is_ok()
    }

    fn connected(&mut self) {
        self.replica.connected();
    }

    fn disconnected(&mut self) {
        self.replica.disconnected(None);
    }

    fn outdated(&mut self, _: u64) {
        self.replica.outdated();
    }

    fn crash(&mut self, client: u64) -> Result<()> {
        if let Some(folder) = &self.folder {
            self.replica = Replica::new(client);
            self.replica = Replica::open(folder.path(), client)?;
        }
        Ok(())
    }

    fn receive(&mut self, message: &Message) -> Result<()> {
        self.replica.take_events();
        Ok(self.replica.receive(message.bytes())?)
    }

    fn take_messages(&mut self) -> Vec<Message> {
        self.replica.take_frames().into_iter().map(|frame| Message::Binary(frame.into())).collect()
    }
}
