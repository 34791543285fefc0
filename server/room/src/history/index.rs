//! An index of the journal: each author's undo stacks, conflicts and notices, and who last wrote each field.
//!
//! It is built one revision at a time, and stored in the room's checkpoints by the order of its members.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use setdress_model::{Author, Delta, Field, Held, Home, Id, Level, SharedMap, field};
use setdress_protocol::{
    Clocks,
    api::{Conflict, Notice, PackedHeld, Time},
};
use setdress_store::{Action, Position, Revision, Stacks};
use smallvec::SmallVec;

/// How many of an author's edit ids are kept, so that an edit sent twice lands once.
const RECENT_EDITS: usize = 10_000;
/// For how long after working on an object an author is told of its deletion, in milliseconds.
const NOTICE_WINDOW_MILLISECONDS: u64 = 7 * 24 * 60 * 60 * 1000;
const KEPT_NOTICES: usize = 100;
const NOTICE_OBJECTS: usize = 100;

/// A document that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Epoch {
    /// Its commits are those after `start`, up to `end`.
    pub start: Position,
    pub end: Position,
    pub clocks: Clocks,
}

/// The last write to a field. One for `kind` stands for all that the object was created with, and an
/// object with none came with revision 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LastWrite {
    pub field: Field,
    pub revision: u64,
    time: u64,
    account: usize,
}

pub(crate) type LastWrites = SharedMap<Id, SmallVec<[LastWrite; 1]>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct StoredConflict {
    id: u64,
    revision: u64,
    label: Arc<str>,
    held: PackedHeld,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct AuthorState {
    name: Author,
    last_revision: u64,
    stacks: Stacks,
    /// Edit ids with their revisions: the newer half, and the older.
    recent: [HashMap<Id, u64>; 2],
    conflicts: BTreeMap<(Id, Field), StoredConflict>,
    notices: VecDeque<StoredNotice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct StoredNotice {
    revision: u64,
    by: Author,
    time: u64,
    objects: Vec<Id>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HistoryIndex {
    pub revision: u64,
    pub time: Time,
    authors: Vec<AuthorState>,
    author_indexes: HashMap<Author, usize>,
    conflicts_made: u64,
    pub last_writes: LastWrites,
    /// For each level that has been merged in, its revision and the time of the latest merge.
    pub merges: HashMap<Id, (u64, Time)>,
    /// The documents before this one, oldest first, and where in the journal this one starts.
    pub epochs: Vec<Epoch>,
    epoch_start: Position,
}

impl HistoryIndex {
    fn account(&self, author: &str) -> Option<&AuthorState> {
        self.author_indexes.get(author).map(|author_index| &self.authors[*author_index])
    }

    fn author_index(&mut self, author: &Author) -> usize {
        if let Some(index) = self.author_indexes.get(author) {
            return *index;
        }
        self.author_indexes.insert(author.clone(), self.authors.len());
        self.authors.push(AuthorState { name: author.clone(), ..AuthorState::default() });
        self.authors.len() - 1
    }

    /// Takes in the next revision. Says whether its author's conflicts changed.
    pub fn add(&mut self, revision: &Revision) -> bool {
        let Revision { number, time, .. } = *revision;
        (self.revision, self.time) = (number, time);
        let author_index = self.author_index(&revision.author);
        if number > 1 {
            revision.deltas.iter().for_each(|delta| self.note_writes(delta, number, time, author_index));
        }
        if let Action::Merge(origin) = revision.action {
            self.merges.insert(origin.level, (origin.revision, time));
        }
        for (author, objects) in &revision.notified {
            let author_index = self.author_index(author);
            let notices = &mut self.authors[author_index].notices;
            notices.push_back(StoredNotice {
                revision: number,
                by: revision.author.clone(),
                time: time.0,
                objects: objects.clone(),
            });
            notices.drain(..notices.len().saturating_sub(KEPT_NOTICES));
        }

        let account = &mut self.authors[author_index];
        (account.last_revision, account.stacks) = (number, revision.stacks_after);
        if let Some(id) = revision.id {
            if account.recent[0].len() == RECENT_EDITS {
                account.recent[1] = std::mem::take(&mut account.recent[0]);
            }
            account.recent[0].insert(id, number);
        }
        let count = account.conflicts.len();
        // Writing a field again settles its conflict. Taking back an older write says nothing about it.
        if count > 0 && !matches!(revision.action, Action::Undo | Action::Redo) {
            for delta in &revision.deltas {
                delta.changes().for_each(|(field, ..)| drop(account.conflicts.remove(&(delta.id, field))));
            }
        }
        let mut label: Option<Arc<str>> = None;
        for held in &revision.held {
            let label = label.get_or_insert_with(|| revision.label.as_str().into()).clone();
            self.conflicts_made += 1;
            let stored = StoredConflict {
                id: self.conflicts_made,
                revision: number,
                label,
                held: held.clone().into(),
            };
            account.conflicts.insert((held.object, held.field.clone()), stored);
        }
        account.conflicts.len() != count || !revision.held.is_empty()
    }

    fn note_writes(&mut self, delta: &Delta, revision: u64, time: Time, account: usize) {
        let last_writes = self.last_writes.entry(delta.id).or_default();
        let mut last_write = |field: Field| {
            let last_write = LastWrite { field, revision, time: time.0, account };
            match last_writes.binary_search_by(|it| it.field.cmp(&last_write.field)) {
                Ok(at) => last_writes[at] = last_write,
                Err(at) => last_writes.insert(at, last_write),
            }
        };
        if delta.creates() { last_write(field::KIND) } else { delta.fields().for_each(last_write) }
    }

    /// Notes that a new document starts after `end`. The one before, if there was one, had reached `clocks`.
    pub fn end_epoch(&mut self, end: Position, clocks: Clocks) {
        let start = std::mem::replace(&mut self.epoch_start, end);
        if clocks != Clocks::default() {
            self.epochs.push(Epoch { start, end, clocks });
        }
    }

    /// The author's last revision and undo stacks.
    pub fn last_revision_and_stacks(&self, author: &str) -> (u64, Stacks) {
        self.account(author).map(|account| (account.last_revision, account.stacks)).unwrap_or_default()
    }

    pub fn last_revisions(&self) -> HashMap<Author, u64> {
        self.authors.iter().map(|account| (account.name.clone(), account.last_revision)).collect()
    }

    /// The revision that last changed the object of a delta that has not been absorbed yet.
    pub fn last_change(&self, delta: &Delta) -> u64 {
        let stamped = self
            .last_writes
            .get(&delta.id)
            .and_then(|last_writes| last_writes.iter().map(|it| it.revision).max());
        stamped.unwrap_or_else(|| (!delta.creates()).into())
    }

    /// The revision that an edit has landed as already.
    pub fn landed(&self, author: &str, edit: Id) -> Option<u64> {
        self.account(author)?.recent.iter().find_map(|half| half.get(&edit).copied())
    }

    /// Who, beside `deleter`, has lately worked on those of these objects that are now deleted.
    pub fn deletion_notices(
        &self,
        level: &Level,
        rehomed: &[Id],
        deleter: &str,
        now: Time,
    ) -> Vec<(Author, Vec<Id>)> {
        let mut deleted: Vec<Id> =
            rehomed.iter().copied().filter(|id| level.home(*id) == Home::Deleted).collect();
        deleted.sort_unstable();
        let mut by_author = BTreeMap::<Author, Vec<Id>>::new();
        for id in deleted {
            for write in self.last_writes.get(&id).into_iter().flatten() {
                let author = &self.authors[write.account].name;
                if write.time + NOTICE_WINDOW_MILLISECONDS <= now.0 || **author == *deleter {
                    continue;
                }
                let objects = by_author.entry(author.clone()).or_default();
                if objects.last() != Some(&id) && objects.len() < NOTICE_OBJECTS {
                    objects.push(id);
                }
            }
        }
        by_author.into_iter().collect()
    }

    /// Oldest first, without those whose objects are all back.
    pub fn notices(&self, author: &str, level: &Level) -> Vec<Notice> {
        let notice = |StoredNotice { revision, by, time, objects }: &StoredNotice| {
            let objects: Vec<Id> = objects.iter().copied().filter(|id| !level.is_live(*id)).collect();
            let others = if objects.len() > 1 { " and more" } else { "" };
            let text = format!(
                "{by} deleted {}{others} that you had worked on, in revision {revision}",
                level.title(*objects.first()?)
            );
            Some(Notice { revision: *revision, by: by.clone(), time: Time(*time), objects, text })
        };
        self.account(author).into_iter().flat_map(|account| &account.notices).filter_map(notice).collect()
    }

    pub fn conflict_count(&self, author: &str) -> usize {
        self.account(author).map_or(0, |account| account.conflicts.len())
    }

    /// The ids of the author's conflicts on these fields.
    pub fn conflicts_on(&self, author: &str, fields: &[(Id, Field)]) -> Vec<u64> {
        fields.iter().filter_map(|key| Some(self.account(author)?.conflicts.get(key)?.id)).collect()
    }

    /// Everyone's conflicts, edit by edit.
    pub fn conflicts(&self, level: &Level) -> Vec<Conflict> {
        let all = self
            .authors
            .iter()
            .flat_map(|account| account.conflicts.values().map(move |stored| (account, stored)));
        let mut conflicts: Vec<_> = all
            .map(|(account, stored)| {
                let Held { object, field, value, reason, detail } = stored.held.clone().into();
                let (name, theirs, author) =
                    (level.title(object), level.value(object, &field), account.name.clone());
                let (id, revision, label) = (stored.id, stored.revision, stored.label.to_string());
                Conflict { id, object, name, field, value, theirs, author, reason, detail, revision, label }
            })
            .collect();
        conflicts.sort_unstable_by_key(|conflict| conflict.id);
        conflicts
    }

    pub fn dismiss(&mut self, ids: &[u64]) {
        let ids: foldhash::HashSet<_> = ids.iter().collect();
        if !ids.is_empty() {
            self.authors
                .iter_mut()
                .for_each(|account| account.conflicts.retain(|_, stored| !ids.contains(&stored.id)));
        }
    }
}
