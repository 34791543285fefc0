//! The three sorts of client, as the world sees them.

mod replica;
mod stock;
mod thin;

use anyhow::Result;
use setdress_model::{Context, Delta, Edit, Id, Level, rule};
use setdress_protocol::api::Call;
use setdress_room::{Message, Protocol};

use crate::plan::ClientKind;

pub trait Client {
    fn protocol(&self) -> Protocol;
    /// The level that its artist sees, once there is one.
    fn shown(&self) -> Option<Level>;
    /// Whether it shows the server's level, as far as its sort can tell.
    fn agrees(&self, level: &Level) -> bool {
        self.shown().as_ref() == Some(level)
    }
    /// The revision that it has beside its own edits, if it knows.
    fn base(&self) -> Option<u64> {
        None
    }
    /// The base of the oldest edit that it still shows as it made it, for want of an answer.
    fn unanswered_since(&self) -> Option<u64> {
        self.base()
    }
    /// Whether it has sent an operation whose outcome it does not show yet.
    fn is_blind(&self) -> bool {
        false
    }
    /// Gives what the edit changed in what is shown. One that is refused changes nothing.
    fn edit(&mut self, edit: Edit) -> Vec<Delta>;
    /// Undoes or redoes without the server, if it can and must.
    fn take_back_offline(&mut self, _: Id, _redo: bool) -> Vec<Delta> {
        Vec::new()
    }
    /// Says whether it could ask.
    fn ask(&mut self, _: Call) -> bool {
        false
    }
    fn connected(&mut self);
    fn disconnected(&mut self) {}
    /// Its document has been closed for good.
    fn outdated(&mut self, _client: u64) {}
    /// Starts again from what it has on disk, if it has a disk.
    fn crash(&mut self, _client: u64) -> Result<()> {
        Ok(())
    }
    fn receive(&mut self, message: &Message) -> Result<()>;
    fn take_messages(&mut self) -> Vec<Message>;
}

pub fn new(kind: ClientKind, client: u64) -> Result<Box<dyn Client>> {
    Ok(match kind {
        ClientKind::Replica { on_disk } => Box::new(replica::Sdk::new(client, on_disk)?),
        ClientKind::Stock => Box::new(stock::Stock::new(client)),
        ClientKind::Thin { json } => Box::new(thin::Thin::new(json)),
    })
}

/// What an edit does to a level, if all of it lands there. An editor offers no edit that would not.
fn outcome(edit: &Edit, mut level: Level) -> Option<Vec<Delta>> {
    let writes = edit.plan(&mut level).ok()?.writes;
    Some(rule(&mut level, writes, &Context::open()))
        .filter(|ruling| ruling.held.is_empty())
        .map(|ruling| ruling.accepted)
}
