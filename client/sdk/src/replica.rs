//! A level's replica, as a state machine: it takes edits and frames, and gives frames and events.
//!
//! [`Session`](crate::Session) connects one to a socket. Use this directly only to bring your own transport.

mod disk;
mod sync;
mod undo_stacks;

use std::{collections::VecDeque, path::Path};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use setdress_model::{
    Author, Context, Delta, Edit, Id, Level, Ruling, field,
    merge::{placements_before, writes_for},
    rule,
    undo::{self, AfterStep},
};
use setdress_protocol::{Document, REPLICA_CLIENTS};

pub use sync::{ReplicaEvent, Status};

use crate::{
    Error, Result,
    api::{self, Answer, Code, Heading, Intent, MAX_MESSAGE_BYTES, Right, Role},
};
use disk::Disk;
use sync::SyncState;
use undo_stacks::{UndoEntry, UndoStacks};

/// What a key and an item add to a field's value in an update, at most.
const FIELD_OVERHEAD_BYTES: usize = 96;

/// Whose replica of what this is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Identity {
    level: Id,
    name: Author,
    role: Role,
}

/// An edit that the server has yet to acknowledge.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct UnsavedEdit {
    entry: UndoEntry,
    update: Bytes,
}

/// All that a replica keeps beside its document.
#[derive(Clone, Default, Serialize, Deserialize)]
struct ReplicaState {
    identity: Option<Identity>,
    /// Whether the document has held the whole level.
    loaded: bool,
    /// Whether the server has moved on to another document, so that edits must reach it as writes.
    outdated: bool,
    outbox: VecDeque<UnsavedEdit>,
    undo_stacks: UndoStacks,
    /// The revision that the document has, beside its own edits. It is the base of the next one.
    #[serde(default)]
    revision: Option<u64>,
    /// Which of the level's histories that revision is in.
    #[serde(default)]
    history: Option<u64>,
}

/// One thing that happened to a replica. On disk, it is the list of these.
///
/// The names of the variants are stored, and so is the order of the fields in all that they hold.
#[derive(Serialize, Deserialize)]
enum ReplicaRecord {
    Whole(ReplicaState, Bytes),
    Welcomed(Identity),
    /// Part of a level that is arriving.
    Received(Bytes),
    /// The updates that lead to a revision, in a history.
    Reached(u64, u64, Vec<Bytes>),
    Loaded,
    Outdated,
    Edited(UnsavedEdit),
    Saved(Id),
    /// The account took a step elsewhere.
    Stepped(UndoEntry),
}

impl ReplicaState {
    fn apply(&mut self, record: ReplicaRecord) {
        match record {
            ReplicaRecord::Whole(state, _) => *self = state,
            ReplicaRecord::Welcomed(identity) => self.identity = Some(identity),
            ReplicaRecord::Received(_) => {}
            ReplicaRecord::Reached(revision, history, _) => {
                (self.revision, self.history) = (Some(revision), Some(history))
            }
            ReplicaRecord::Loaded => self.loaded = true,
            ReplicaRecord::Outdated => self.outdated = true,
            ReplicaRecord::Edited(unsaved) => {
                self.undo_stacks.push(unsaved.entry.clone());
                self.outbox.push_back(unsaved);
            }
            ReplicaRecord::Saved(id) => {
                drop(self.outbox.pop_front_if(|unsaved| unsaved.entry.heading.id == id))
            }
            ReplicaRecord::Stepped(entry) => self.undo_stacks.push(entry),
        }
    }
}

pub struct Replica {
    document: Document,
    state: ReplicaState,
    disk: Option<Disk>,
    sync: SyncState,
    events: Vec<ReplicaEvent>,
}

/// A client id that no other document has, below the server's.
pub fn new_client_id() -> u64 {
    let bytes = *Id::random().as_bytes();
    // The last six bytes of a uuid are all random.
    let random = bytes[10..].iter().fold(0, |id, byte| id << 8 | u64::from(*byte));
    REPLICA_CLIENTS.start + random % (REPLICA_CLIENTS.end - REPLICA_CLIENTS.start)
}

impl Replica {
    /// An empty replica in memory. `client` must be [new](new_client_id).
    pub fn new(client: u64) -> Self {
        Self {
            document: Document::new(client),
            state: ReplicaState::default(),
            disk: None,
            sync: SyncState::default(),
            events: Vec::new(),
        }
    }

    /// The replica that is kept in `folder`, or an empty one to keep there.
    pub fn open(folder: &Path, client: u64) -> Result<Self> {
        let mut replica = Self::new(client);
        let disk = Disk::open(folder, |record| {
            let updates = match &record {
                ReplicaRecord::Whole(_, update)
                | ReplicaRecord::Received(update)
                | ReplicaRecord::Edited(UnsavedEdit { update, .. }) => std::slice::from_ref(update),
                ReplicaRecord::Reached(.., updates) => updates,
                _ => &[],
            };
            for update in updates {
                replica.document.apply(update).map_err(|error| Error::Disk(error.to_string()))?;
            }
            replica.state.apply(record);
            Ok(())
        })?;
        Ok(Self { disk: Some(disk), ..replica })
    }

    /// The level with this replica's own edits in it, saved or not.
    pub fn level(&self) -> &Level {
        self.document.level()
    }

    /// The server's revision that the level has, beside this replica's unsaved edits.
    pub fn revision(&self) -> Option<u64> {
        self.state.revision
    }

    pub fn is_loaded(&self) -> bool {
        self.state.loaded
    }

    /// The edits that the server has yet to acknowledge, oldest first.
    pub fn unsaved(&self) -> impl ExactSizeIterator<Item = &Heading> {
        self.state.outbox.iter().map(|unsaved| &unsaved.entry.heading)
    }

    /// What has happened since this was last called.
    pub fn take_events(&mut self) -> Vec<ReplicaEvent> {
        std::mem::take(&mut self.events)
    }

    /// The resolved objects that `deltas`, the latest change, have touched.
    fn report_changes(&mut self, deltas: &[Delta]) {
        if self.state.loaded && !deltas.is_empty() {
            self.events.push(ReplicaEvent::Changed(self.document.level_mut().touched(deltas)));
        }
    }

    /// Notes a record, and writes it to disk. After a failure the replica lives on in memory, and what is
    /// on disk stays a consistent earlier state.
    fn record(&mut self, record: ReplicaRecord) {
        let is_edit = matches!(record, ReplicaRecord::Edited(_));
        let needs_compacting = match &mut self.disk {
            Some(disk) => disk.append(&record, is_edit),
            None => Ok(false),
        };
        self.state.apply(record);
        match needs_compacting {
            Ok(true) => self.compact(),
            Ok(false) => {}
            Err(error) => self.lose_disk(error),
        }
    }

    /// Replaces the records on disk with one that holds the whole state.
    fn compact(&mut self) {
        let Some(disk) = &mut self.disk else { return };
        if let Err(error) =
            disk.replace(&ReplicaRecord::Whole(self.state.clone(), self.document.state().into()))
        {
            self.lose_disk(error);
        }
    }

    fn lose_disk(&mut self, error: Error) {
        self.disk = None;
        self.events.push(ReplicaEvent::DiskFailed(error));
    }

    /// The level that it is of, once it has joined one.
    pub fn level_id(&self) -> Option<Id> {
        self.state.identity.as_ref().map(|identity| identity.level)
    }

    fn require_editable(&self) -> Result<()> {
        match &self.state.identity {
            Some(identity) if self.state.loaded => Ok(identity.role.require(Right::Edit)?),
            _ => Err(Code::Unavailable.because("the level has yet to arrive").into()),
        }
    }

    /// Makes an edit here, and queues it. One that would not land whole on this replica is refused.
    ///
    /// Gives what its commands made.
    pub fn edit(&mut self, edit: Edit) -> Result<Vec<Id>> {
        self.require_editable()?;
        if edit.base.is_some() {
            return Err(Code::Invalid
                .because("base: a replica gives its own; send this edit with `Remote`")
                .into());
        }
        let level = self.document.level_mut();
        let plan = edit.plan(level).map_err(|error| Code::Invalid.because(error))?;
        let ruling = rule(level, plan.writes, &Context::open());
        if let Some(held) = ruling.held.first() {
            level.unapply(&ruling.accepted);
            return Err(Code::Conflict.because(format_args!("{}: {}", held.field, held.detail)).into());
        }
        self.commit(Heading { id: edit.id, gesture: edit.gesture, ..Heading::new(edit.label) }, &ruling)?;
        Ok(plan.created)
    }

    /// Undoes, or redoes, the last step that this replica knows of, as the edit `id`. It needs no server.
    ///
    /// The answer has no revision yet.
    pub fn undo_or_redo(&mut self, id: Id, redo: bool) -> Result<Answer> {
        self.require_editable()?;
        let (heading, steps) = self.state.undo_stacks.top(redo)?;
        let level = self.document.level_mut();
        let steps = steps.iter().map(|step| (AfterStep::new(step), step));
        let Ruling { accepted, held, .. } = undo::take_back(level, steps, &Context::open()).ruling;
        // The server rules on it all as one edit, so it must be able to land as one.
        level.unapply(&accepted);
        let ruling = rule(level, writes_for(level, &AfterStep::default(), &accepted), &Context::open());
        let intent = if redo { Intent::Redo(heading.id) } else { Intent::Undo(heading.id) };
        let label = intent.label(&heading.label);
        self.commit(Heading { id, intent, ..Heading::new(label.clone()) }, &ruling)?;
        Ok(Answer { skipped: held, label: Some(label), ..Answer::default() })
    }

    /// Writes changes that the level has just taken into the document and the outbox.
    fn commit(&mut self, mut heading: Heading, ruling: &Ruling) -> Result<()> {
        let deltas = &ruling.accepted;
        (heading.base, heading.history) = (self.state.revision, self.state.history);
        if !self.state.outbox.is_empty() {
            heading.placements = placements_before(self.level(), ruling);
        }
        let placed: usize =
            heading.placements.values().map(|it| it.bytes().len() + FIELD_OVERHEAD_BYTES).sum();
        let size = |delta: &Delta| {
            let bytes = delta.after.bytes().len();
            if delta.creates() {
                bytes + FIELD_OVERHEAD_BYTES
            } else {
                2 * bytes + delta.fields().count() * FIELD_OVERHEAD_BYTES
            }
        };
        if placed + deltas.iter().map(size).sum::<usize>() > MAX_MESSAGE_BYTES / 4 * 3 {
            self.document.level_mut().unapply(deltas);
            return Err(Code::TooLarge
                .because("the edit is too large for one message; make it in parts")
                .into());
        }
        if heading.label.is_empty() {
            heading.label = setdress_model::describe(self.level(), deltas);
        }
        let restated =
            ruling.equal.iter().filter(|(id, field)| *field == field::DELETED && self.level().is_live(*id));
        let restored: Vec<Id> = restated.map(|(id, _)| *id).collect();
        let update = self.document.write(deltas, &restored).into();
        self.report_changes(deltas);
        self.record(ReplicaRecord::Edited(UnsavedEdit {
            entry: UndoEntry { heading, deltas: api::pack_deltas(deltas).into() },
            update,
        }));
        self.send_outbox()
    }
}
