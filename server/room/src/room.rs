//! One open level, as a state machine: messages in, one commit, messages out.
//!
//! Callers feed it any number of messages and then call [`Room::commit`]. Nothing leaves the room before
//! that, so whatever anyone has been told is on disk. After a failed commit the room is ahead of its
//! journal, and must be dropped.

mod calls;
mod conflicts;
mod delivery;
mod editing;
mod epochs;
mod inbox;
mod independence;
mod links;
mod locks;
mod memory;
mod outdated_peers;
mod past;
mod peers;
mod presence;
mod refusals;
mod reviewed;
mod seen;
mod storage;
mod undo;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use setdress_model::{
    Author, BlobHash, Context, Field, Held, Id, Level, Locks, Object, Reason, Ruling, describe, field,
    merge::Merged,
};
use setdress_protocol::{
    Authority, DocumentGrowth,
    api::{Answer, Code, Event, Grant, Heading, Intent, Problem, Time, pack_deltas},
};
use setdress_store::{Action, Batch, LevelRecord, Notified, Position, Revision, Stacks, Store};

pub use delivery::{Listing, Message, Outgoing};
pub use peers::{Format, Protocol};
pub use storage::{Checkpoint, Checkpointed, check};

use crate::history::{HistoryIndex, Timeline, View, linked_libraries};
use delivery::Outbox;
use past::Journal;
use peers::Peer;
use seen::ViewCache;

/// A clock that goes back by less than this does not date a revision before the last. One that goes back further
/// has been put right.
const MAX_DRIFT_MILLISECONDS: u64 = 60_000;

/// Names one connection.
pub type PeerId = u64;

/// Who asks, and over which connection if any.
#[derive(Clone)]
pub struct Caller {
    pub grant: Arc<Grant>,
    pub peer: Option<PeerId>,
}

pub struct Room {
    store: Arc<Store>,
    record: Arc<LevelRecord>,
    timeline: Arc<Timeline>,
    level: Level,
    authority: Authority,
    index: HistoryIndex,
    /// How each author saw the objects of their latest edits.
    views: ViewCache,
    locks: Locks,
    kept_locks: locks::KeptLocks,
    presences: presence::PresenceTable,
    peers: BTreeMap<PeerId, Peer>,
    /// The stock clients of earlier documents, which are not among the peers.
    outdated_peers: BTreeMap<PeerId, outdated_peers::OutdatedPeer>,
    /// Where the journal ends on disk.
    committed: Position,
    growth: storage::JournalGrowth,
    batch: Batch,
    /// A failure of the store during a ruling, which is therefore not to be committed.
    fault: std::sync::OnceLock<setdress_store::Error>,
    outbox: Outbox,
    /// The accounts whose conflicts or deleted work may have changed since their inboxes were told.
    stale_inboxes: BTreeSet<Author>,
    now: Time,
}

/// The parts of a room that a merge works with.
struct Workspace<'a> {
    level: &'a mut Level,
    context: &'a Context<'a>,
    journal: &'a Journal<'a>,
    timeline: &'a Timeline,
    views: &'a mut ViewCache,
}

/// What a revision is to say of itself.
pub struct RevisionInfo {
    pub id: Option<Id>,
    pub label: String,
    pub gesture: Option<Id>,
    pub action: Action,
    pub intent: Intent,
    /// For an undo or a redo, the top of the stack that it took from, afterwards.
    pub remaining: u64,
    pub created: Vec<Id>,
    /// The revision that its author saw, if others have come since.
    pub base: Option<u64>,
    /// The last revision that a replica had. For its undo, that is later than the base.
    pub received: u64,
    /// Where a replica showed the nodes that it places, if the base does not tell.
    pub placements: BTreeMap<Id, Object>,
    /// For a revert, what it takes back of the level's branch merges.
    pub reverted: Vec<u64>,
    /// For a merge, who had made its changes.
    pub credits: Vec<setdress_store::Credit>,
}

impl RevisionInfo {
    pub fn new(action: Action, label: impl Into<String>) -> Self {
        let (gesture, intent, created) = (None, Intent::Edit, Vec::new());
        Self {
            id: None,
            label: label.into(),
            gesture,
            action,
            intent,
            remaining: 0,
            created,
            base: None,
            received: 0,
            placements: BTreeMap::new(),
            reverted: Vec::new(),
            credits: Vec::new(),
        }
    }

    fn of(heading: Heading) -> Self {
        Self {
            id: Some(heading.id),
            gesture: heading.gesture,
            intent: heading.intent,
            placements: heading.placements,
            ..Self::new(Action::Edit, heading.label)
        }
    }
}

impl Room {
    pub fn level(&self) -> &Level {
        &self.level
    }

    pub fn revision(&self) -> u64 {
        self.index.revision
    }

    /// The level and its history as they are now, to read without holding up the room.
    pub fn view(&self) -> View {
        View::new(self.timeline.clone(), self.level.clone(), &self.index)
    }

    /// Whether nobody is connected.
    pub fn is_unused(&self) -> bool {
        self.peers.is_empty() && self.outdated_peers.is_empty()
    }

    pub fn broadcast_event(&mut self, event: &Event) {
        self.outbox.events.extend(self.peers.keys().map(|peer| (*peer, event.clone())));
    }

    /// Tells the room the time, before each batch of messages.
    pub fn set_time(&mut self, now: Time) {
        let is_drift = self.index.time.0.saturating_sub(now.0) <= MAX_DRIFT_MILLISECONDS;
        self.now = if is_drift { now.max(self.index.time) } else { now };
        self.expire_locks(now);
        self.close_outdated_peers();
        self.presences.renew(now);
    }

    fn journal(&self) -> Journal<'_> {
        Journal::new(
            &self.store,
            &self.record,
            &self.index,
            self.committed.revision,
            &self.batch.revisions,
            &self.fault,
        )
    }

    /// Runs `work` with all that merging a change of the caller's needs.
    fn with_workspace<T>(&mut self, caller: &Caller, work: impl FnOnce(Workspace) -> T) -> T {
        let Self { store, record, index, committed, batch, fault, level, timeline, views, locks, .. } = self;
        let check_blob = |field: &Field, hash: &BlobHash| {
            let found = store.blob_fault(&record.name, field, hash).map_err(|error| fault.set(error));
            found.unwrap_or_default().map_or(Ok(()), Err)
        };
        work(Workspace {
            journal: &Journal::new(store, record, index, committed.revision, &batch.revisions, fault),
            context: &Context { author: &caller.grant.name, locks: Some(locks), check_blob: &check_blob },
            level,
            timeline,
            views,
        })
    }

    /// Records a merge whose writes did not come as a CRDT update, and so have yet to reach the document.
    fn publish(&mut self, caller: &Caller, step: RevisionInfo, merged: Merged) -> Answer {
        self.authority.publish(&merged.ruling.accepted);
        self.record(caller, step, merged)
    }

    /// Makes a revision of a merge that the level has applied.
    fn record(&mut self, caller: &Caller, step: RevisionInfo, merged: Merged) -> Answer {
        let author = &caller.grant.name;
        let notified = self.index.to_notify(&self.level, &merged, author, self.now);
        let Merged {
            ruling: Ruling { accepted, mut held, equal, .. }, held_structure, mut as_written, ..
        } = merged;
        let takes_back = matches!(step.action, Action::Undo | Action::Redo | Action::Revert)
            || step.intent != Intent::Edit;
        // Leaving a colleague's value alone needs no decision. Leaving a whole group or prefab does.
        // So does a deletion that a replica has shown already, since its later edits count on that.
        let is_skipped = |held: &mut Held| {
            let was_shown = step.id.is_some() && held.field == field::DELETED;
            takes_back
                && held.reason == Reason::Changed
                && !held_structure.contains(&held.object)
                && !was_shown
        };
        let skipped: Vec<Held> = held.extract_if(.., is_skipped).collect();
        as_written.sort_by_key(|delta| delta.id);
        if step.action == Action::Edit || step.id.is_some() {
            let settled = self.index.conflicts_on(author, &equal);
            self.dismiss(author, settled);
        }
        let moves_stack = matches!(step.action, Action::Undo | Action::Redo);
        let merges = matches!(step.action, Action::Merge(_)) && !equal.is_empty();
        if accepted.is_empty() && held.is_empty() && !moves_stack && !merges {
            let clashes = self.index.clashes(&self.level, author, None, &skipped);
            return Answer { revision: self.index.revision, skipped, clashes, ..Answer::default() };
        }

        let number = self.index.revision + 1;
        let (previous_of_author, stacks_before) = self.index.last_revision_and_stacks(author);
        let revision = Revision {
            number,
            id: step.id,
            author: author.clone(),
            time: self.now,
            label: if step.label.is_empty() { self.derive_label(&accepted, &held) } else { step.label },
            action: step.action,
            gesture: step.gesture,
            previous_of_author,
            stacks_before,
            stacks_after: match step.action {
                Action::Undo => Stacks { undo: step.remaining, redo: number },
                Action::Redo => Stacks { undo: number, redo: step.remaining },
                Action::Edit | Action::Revert | Action::Merge(_) => Stacks { undo: number, redo: 0 },
            },
            previous_of_object: accepted.iter().map(|delta| self.index.last_change(delta)).collect(),
            deltas: accepted,
            held,
            created: step.created,
            notified,
            as_written,
            reverted: step.reverted,
            credits: step.credits,
        };
        if let Err(error) = self.store.note_libraries(&self.record, linked_libraries(&revision.deltas)) {
            _ = self.fault.set(error);
        }
        self.batch.revisions.push(&revision);
        if self.index.add(&revision) {
            self.outbox.conflicts.insert(author.clone());
        }
        self.announce(caller, step.intent, &revision);
        let Revision { held, created, label, deltas, .. } = revision;
        let clashes = self.index.clashes(&self.level, author, Some(number), held.iter().chain(&skipped));
        Answer {
            revision: number,
            changed: deltas.len(),
            held,
            skipped,
            clashes,
            created,
            label: Some(label),
        }
    }

    fn derive_label(&self, accepted: &[setdress_model::Delta], held: &[Held]) -> String {
        let Some(first) = held.first().filter(|_| accepted.is_empty()) else {
            return describe(&self.level, accepted);
        };
        let is_new = |held: &&Held| held.field == field::NAME && self.level.kind(held.object).is_none();
        if let Some(name) = held.iter().filter(is_new).find_map(|held| held.value.as_ref()?.as_str()) {
            return format!("Add {name} (held)");
        }
        match held.iter().find(|held| held.field == field::DELETED && held.value.is_some()) {
            Some(held) => format!("Delete {} (held)", self.level.title(held.object)),
            None => format!("Change {} (held)", self.level.title(first.object)),
        }
    }

    fn dismiss(&mut self, author: &Author, conflicts: Vec<u64>) {
        if !conflicts.is_empty() {
            self.index.dismiss(&conflicts);
            self.batch.dismissed.extend(conflicts);
            self.outbox.conflicts.insert(author.clone());
        }
    }

    /// Queues what a revision means for those who are connected, beside the document's own update.
    fn announce(&mut self, caller: &Caller, intent: Intent, revision: &Revision) {
        if self.outbox.thin_peers > 0 {
            self.outbox.touched.extend(self.level.touched(&revision.deltas));
        }
        if matches!(revision.action, Action::Undo | Action::Redo | Action::Revert) || intent != Intent::Edit {
            // It may have brought back anyone's deleted work.
            self.stale_inboxes.extend(self.index.notified_accounts().cloned());
        }
        for Notified { author, kind, .. } in &revision.notified {
            self.stale_inboxes.insert(author.clone());
            let mut notices = self.index.notices(author, &self.level).into_iter();
            let notice = notices.rfind(|notice| notice.revision == revision.number && notice.kind == *kind);
            for (peer, _) in self.peers.iter().filter(|(_, peer)| peer.grant.name == *author) {
                self.outbox.events.extend(notice.clone().map(|notice| (*peer, Event::Notice(notice))));
            }
        }
        if self.outbox.replicas > 0 {
            // A replica has the steps that it wrote itself. Those that the server worked out have no id.
            let wrote = |peer: PeerId| caller.peer == Some(peer) && revision.id.is_some();
            let own = self
                .peers
                .iter()
                .filter(|(id, peer)| peer.is_replica() && peer.grant.name == revision.author && !wrote(**id));
            for (peer, _) in own {
                let heading = Heading {
                    id: self.step_id(revision),
                    gesture: revision.gesture,
                    intent,
                    ..Heading::new(revision.label.clone())
                };
                self.outbox
                    .events
                    .push((*peer, Event::Step { heading, deltas: pack_deltas(&revision.deltas).into() }));
            }
        }
    }

    /// The id that replicas know a revision by.
    fn step_id(&self, revision: &Revision) -> Id {
        revision.id.unwrap_or_else(|| self.record.id.derive(revision.number.to_le_bytes()))
    }

    /// Makes all that has happened durable, and gives what may now be sent.
    pub fn commit(&mut self) -> Result<Vec<(PeerId, Outgoing)>, Problem> {
        if let Some(fault) = self.fault.take() {
            return Err(fault.into());
        }
        self.save_locks()?;
        self.stale_inboxes.extend(self.outbox.conflicts.iter().cloned());
        let (mut batch, before) = (std::mem::take(&mut self.batch), self.committed.revision);
        batch.document =
            DocumentGrowth { handed_in: batch.document.handed_in, ..self.authority.progress(&self.level) };
        let DocumentGrowth { updates, handed_in, .. } = &batch.document;
        if batch.revisions.size() > 0
            || !updates.is_empty()
            || !handed_in.is_empty()
            || !batch.dismissed.is_empty()
        {
            batch.position =
                Position { revision: self.index.revision, sequence: self.committed.sequence + 1 };
            self.store.append(&self.record, &batch).map_err(|error| {
                let problem = Problem::from(error);
                let error = format!("the edit could not be saved: {problem}");
                Problem { code: Code::Unavailable, error, ..problem }
            })?;
            self.committed = batch.position;
            self.growth.add(&batch);
        }
        Ok(self.deliveries(&batch.document.updates, before))
    }
}
