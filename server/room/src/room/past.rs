//! Earlier states of single objects, as the bases of merges.
//!
//! Each revision links to the one that changed each of its objects before. So an object's past is found by reading
//! its own changes alone, however much else has happened.

use std::{cell::RefCell, collections::hash_map::Entry, rc::Rc, sync::OnceLock};

use foldhash::HashMap;
use setdress_model::{Delta, Id, Object, field, merge::Base};
use setdress_store::{LevelRecord, Revision, Revisions, Store};

use crate::history::HistoryIndex;

/// A room's revisions, committed yet or not.
pub(super) struct Journal<'a> {
    store: &'a Store,
    record: &'a LevelRecord,
    pub index: &'a HistoryIndex,
    pub committed: u64,
    uncommitted: &'a Revisions,
    /// Where a failure to read goes. The room then commits nothing.
    fault: &'a OnceLock<setdress_store::Error>,
    read: RefCell<HashMap<u64, Rc<Revision>>>,
}

/// One revision's change to one object.
pub(super) struct ObjectChange(pub Rc<Revision>, usize);

impl ObjectChange {
    pub fn delta(&self) -> &Delta {
        &self.0.deltas[self.1]
    }

    fn previous(&self) -> u64 {
        self.0.previous_of_object[self.1]
    }

    /// The instance that took the object's place, if this change made a prefab of it.
    pub fn instance_in_its_place(&self) -> Option<Id> {
        let parent = self.delta().after.id(&field::PARENT)?;
        let mut made = self.0.deltas.iter().filter(|delta| delta.creates());
        made.find(|delta| delta.after.id(&field::PREFAB) == Some(parent)).map(|delta| delta.id)
    }

    pub fn undone(&self, object: &Object) -> Object {
        object.patched(&self.delta().after, &self.delta().before)
    }
}

impl<'a> Journal<'a> {
    pub fn new(
        store: &'a Store,
        record: &'a LevelRecord,
        index: &'a HistoryIndex,
        committed: u64,
        uncommitted: &'a Revisions,
        fault: &'a OnceLock<setdress_store::Error>,
    ) -> Self {
        Self { store, record, index, committed, uncommitted, fault, read: RefCell::default() }
    }

    pub fn revision(&self, number: u64) -> setdress_store::Result<Revision> {
        if number > self.committed {
            return self.uncommitted.get(number);
        }
        self.store.revisions(self.record, number, number, 0)?[0].get(number)
    }

    pub fn cached(&self, number: u64) -> Option<Rc<Revision>> {
        Some(match self.read.borrow_mut().entry(number) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unread) => unread
                .insert(self.revision(number).map_err(|error| self.fault.set(error)).ok()?.into())
                .clone(),
        })
    }

    /// An object's changes after `since`, newest first, starting with the one in revision `from`.
    pub fn changes(&self, id: Id, from: u64, since: u64) -> impl Iterator<Item = ObjectChange> {
        let change = move |number: u64| {
            if number <= since.max(1) {
                return None;
            }
            let revision = self.cached(number)?;
            let at = revision.deltas.binary_search_by_key(&id, |delta| delta.id).ok()?;
            Some(ObjectChange(revision, at))
        };
        let mut next = from;
        std::iter::from_fn(move || change(next).inspect(|change| next = change.previous()))
    }

    /// The latest revision after which an object was as `is_wanted` says, among its last `most` states.
    pub fn last_seen(
        &self,
        id: Id,
        now: &Object,
        most: usize,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Option<u64> {
        let mut object = now.clone();
        self.changes(id, self.index.last_revision_of(id), 0).take(most).find_map(|change| {
            object = change.undone(&object);
            is_wanted(&object).then_some(change.0.number - 1)
        })
    }
}

/// Takes objects back through time. Ask for later revisions first.
pub(super) struct Rewinder<'a> {
    journal: &'a Journal<'a>,
    /// How far each object has been taken back, and the revision that changed it before that.
    objects: RefCell<HashMap<Id, (Object, u64)>>,
}

impl<'a> Rewinder<'a> {
    pub fn new(journal: &'a Journal<'a>) -> Self {
        Self { journal, objects: RefCell::default() }
    }

    pub fn at(&self, revision: u64) -> impl Base {
        StateAt(self, revision)
    }
}

struct StateAt<'a>(&'a Rewinder<'a>, u64);

impl Base for StateAt<'_> {
    fn object(&self, id: Id, now: &Object) -> Object {
        let Self(Rewinder { journal, objects }, revision) = self;
        let mut objects = objects.borrow_mut();
        let (object, previous) =
            objects.entry(id).or_insert_with(|| (now.clone(), journal.index.last_revision_of(id)));
        for change in journal.changes(id, *previous, *revision) {
            (*object, *previous) = (change.undone(object), change.previous());
        }
        object.clone()
    }
}
