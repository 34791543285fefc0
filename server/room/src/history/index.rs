//! An index of the journal: each author's undo stacks, conflicts and notices, and who last wrote each field.
//!
//! It is built one revision at a time, and stored in the room's checkpoints by the order of its members.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use setdress_model::{Author, Delta, Field, Held, Id, Level, SharedMap, Value, field};
use setdress_protocol::{
    Clocks,
    api::{Clash, Conflict, PackedHeld, Time},
};
use setdress_store::{Action, Notified, Position, Revision, Stacks};
use smallvec::SmallVec;

use super::{clashes::BlamedLevel, merges::Merges, notices::StoredNotice};

/// How many of an author's edit ids are kept, so that an edit sent twice lands once.
const RECENT_EDITS: usize = 10_000;
const KEPT_NOTICES: usize = 100;
/// What a conflict takes beside its value and its texts.
const CONFLICT_BYTES: usize = 300;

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
    pub time: Time,
    pub(super) account: usize,
}

pub(crate) type LastWrites = SharedMap<Id, SmallVec<[LastWrite; 1]>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct StoredConflict {
    id: u64,
    revision: u64,
    label: Arc<str>,
    held: PackedHeld,
}

impl StoredConflict {
    fn size(&self) -> u64 {
        (CONFLICT_BYTES + self.held.size()) as u64
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct AuthorState {
    name: Author,
    last_revision: u64,
    last_merge: u64,
    /// The last revision that the server worked out for the author, such as an undo, and that is no edit of a client's.
    last_request: u64,
    stacks: Stacks,
    /// Edit ids with their revisions: the newer half, and the older.
    recent: [HashMap<Id, u64>; 2],
    conflicts: BTreeMap<(Id, Field), StoredConflict>,
    notices: VecDeque<StoredNotice>,
}

impl AuthorState {
    /// What to call an object whose making is held: its own name, or that of the part that it overrides.
    fn held_title(&self, level: &Level, id: Id) -> Option<String> {
        if level.kind(id).is_some() {
            return None;
        }
        let held = |field| Held::from(self.conflicts.get(&(id, field))?.held.clone()).value;
        match held(field::PART) {
            Some(part) => Some(level.title(*part.ids().last()?)),
            None => Some(held(field::NAME)?.as_str()?.to_owned()),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HistoryIndex {
    pub revision: u64,
    pub time: Time,
    authors: Vec<AuthorState>,
    author_indexes: HashMap<Author, usize>,
    conflicts_made: u64,
    pub last_writes: LastWrites,
    pub merges: Arc<Merges>,
    /// The documents before this one, oldest first, and where in the journal this one starts.
    pub epochs: Vec<Epoch>,
    epoch_start: Position,
    /// How far replicas of those have handed in their edits.
    pub handed_in: Clocks,
    /// The revisions that are dated before the one before them, since a clock had been put right.
    pub clock_resets: Vec<u64>,
    /// What the conflicts take. It is kept up once it has been asked for.
    #[serde(skip)]
    conflicts_size: OnceLock<u64>,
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
        if time < self.time {
            self.clock_resets.push(number);
        }
        (self.revision, self.time) = (number, time);
        let author_index = self.author_index(&revision.author);
        if number > 1 {
            revision.deltas.iter().for_each(|delta| self.note_writes(delta, number, time, author_index));
        }
        if self.merges.is_affected_by(revision) {
            Arc::make_mut(&mut self.merges).add(revision);
        }
        for Notified { author, objects, kind } in &revision.notified {
            let author_index = self.author_index(author);
            let notices = &mut self.authors[author_index].notices;
            notices.push_back(StoredNotice {
                revision: number,
                by: revision.author.clone(),
                time,
                objects: objects.clone(),
                kind: *kind,
            });
            notices.drain(..notices.len().saturating_sub(KEPT_NOTICES));
        }

        let account = &mut self.authors[author_index];
        (account.last_revision, account.stacks) = (number, revision.stacks_after);
        if matches!(revision.action, Action::Merge(_)) {
            account.last_merge = number;
        }
        if revision.id.is_none() {
            account.last_request = number;
        }
        if let Some(id) = revision.id {
            if account.recent[0].len() == RECENT_EDITS {
                account.recent[1] = std::mem::take(&mut account.recent[0]);
            }
            account.recent[0].insert(id, number);
        }
        let (count, mut added, mut freed) = (account.conflicts.len(), 0, 0);
        // Writing a field again settles its conflict. Taking back or merging other writes says nothing about it.
        if count > 0 && revision.action == Action::Edit {
            for delta in &revision.deltas {
                let settled =
                    delta.changes().filter_map(|(field, ..)| account.conflicts.remove(&(delta.id, field)));
                freed += settled.map(|it| it.size()).sum::<u64>();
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
            added += stored.size();
            freed +=
                account.conflicts.insert((held.object, held.field.clone()), stored).map_or(0, |it| it.size());
        }
        if let Some(size) = self.conflicts_size.get_mut() {
            *size = *size + added - freed;
        }
        account.conflicts.len() != count || !revision.held.is_empty()
    }

    fn note_writes(&mut self, delta: &Delta, revision: u64, time: Time, account: usize) {
        let last_writes = self.last_writes.get_or_default(delta.id);
        let mut last_write = |field: Field| {
            let last_write = LastWrite { field, revision, time, account };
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

    pub fn last_merge_by(&self, author: &str) -> u64 {
        self.account(author).map_or(0, |account| account.last_merge)
    }

    pub fn last_request_by(&self, author: &str) -> u64 {
        self.account(author).map_or(0, |account| account.last_request)
    }

    pub fn last_revisions(&self) -> HashMap<Author, u64> {
        self.authors.iter().map(|account| (account.name.clone(), account.last_revision)).collect()
    }

    /// The revision that last changed the object of a delta that has not been added yet.
    pub fn last_change(&self, delta: &Delta) -> u64 {
        if delta.creates() { 0 } else { self.last_revision_of(delta.id) }
    }

    /// The revision that an edit has landed as already.
    pub fn landed(&self, author: &str, edit: Id) -> Option<u64> {
        self.account(author)?.recent.iter().find_map(|half| half.get(&edit).copied())
    }

    /// The last write to each field of an object, with its author.
    pub fn writers(&self, id: Id) -> impl Iterator<Item = (&Author, &LastWrite)> {
        self.last_writes
            .get(&id)
            .into_iter()
            .flatten()
            .map(|write| (&self.authors[write.account].name, write))
    }

    /// The revision that last changed an object, or 1 if none has since the first.
    pub fn last_revision_of(&self, id: Id) -> u64 {
        self.last_writes.get(&id).into_iter().flatten().map(|write| write.revision).max().unwrap_or(1)
    }

    pub(super) fn stored_notices(&self, author: &str) -> impl Iterator<Item = &StoredNotice> {
        self.account(author).into_iter().flat_map(|account| &account.notices)
    }

    /// What is held for an author on one object, with the revision that held each.
    pub fn held_on(&self, author: &str, id: Id) -> impl Iterator<Item = (u64, Held)> {
        let all =
            self.account(author).into_iter().flat_map(move |it| it.conflicts.range((id, field::KIND)..));
        all.take_while(move |((object, _), _)| *object == id)
            .map(|(_, it)| (it.revision, it.held.clone().into()))
    }

    /// Whether an object does not exist because the author's making of it is held.
    pub fn is_held_from_the_start(&self, author: &str, id: Id) -> bool {
        self.account(author).is_some_and(|it| it.conflicts.contains_key(&(id, field::KIND)))
            && self.last_writes.get(&id).is_none()
    }

    /// All that is held for an author, sorted by object and field, with the id of each conflict.
    pub fn held_for(&self, author: &str) -> (Vec<u64>, Vec<Held>) {
        let all = self.account(author).into_iter().flat_map(|account| account.conflicts.values());
        all.map(|stored| (stored.id, stored.held.clone().into())).unzip()
    }

    pub fn conflict_count(&self, author: &str) -> usize {
        self.account(author).map_or(0, |account| account.conflicts.len())
    }

    /// The revision of the author's newest conflict.
    pub fn last_conflict(&self, author: &str) -> Option<u64> {
        self.account(author)?.conflicts.values().map(|stored| stored.revision).max()
    }

    /// The accounts that have notices.
    pub fn notified_accounts(&self) -> impl Iterator<Item = &Author> {
        self.authors.iter().filter(|account| !account.notices.is_empty()).map(|account| &account.name)
    }

    /// The ids of the author's conflicts on these fields.
    pub fn conflicts_on(&self, author: &str, fields: &[(Id, Field)]) -> Vec<u64> {
        fields.iter().filter_map(|key| Some(self.account(author)?.conflicts.get(key)?.id)).collect()
    }

    pub(super) fn accounts(&self) -> Vec<Author> {
        self.authors.iter().map(|account| account.name.clone()).collect()
    }

    /// The colleagues' work that is in the way of what was held for an author, in `revision` if that made one.
    pub fn clashes<'a>(
        &self,
        level: &Level,
        author: &str,
        revision: Option<u64>,
        held: impl IntoIterator<Item = &'a Held>,
    ) -> Vec<Clash> {
        let revived = |id: Id| {
            self.writers(id).find(|(_, it)| it.field == field::DELETED && Some(it.revision) == revision)?;
            let is_told = |it: &StoredNotice| Some(it.revision) == revision && it.objects.contains(&id);
            let deleter = self.authors.iter().find(|account| account.notices.iter().any(is_told));
            Some(deleter.map(|account| account.name.clone()))
        };
        BlamedLevel { level, last_writes: &self.last_writes, accounts: &self.accounts() }
            .clashes(author, held, revived)
    }

    /// About how many bytes everyone's conflicts take.
    pub fn conflicts_size(&self) -> u64 {
        let all = || self.authors.iter().flat_map(|account| account.conflicts.values());
        *self.conflicts_size.get_or_init(|| all().map(StoredConflict::size).sum())
    }

    /// The bytes of the values and texts that each chosen conflict is listed with.
    pub fn listed_conflict_sizes(
        &self,
        level: &Level,
        is_chosen: impl Fn(u64, &Author, u64) -> bool,
    ) -> impl Iterator<Item = usize> {
        let all =
            self.authors.iter().flat_map(|account| account.conflicts.iter().map(|it| (&account.name, it)));
        let chosen = all.filter(move |(author, (_, stored))| is_chosen(stored.id, author, stored.revision));
        chosen.map(|(_, ((object, field), stored))| {
            let theirs = level.value(*object, field).as_ref().map_or(0, Value::size);
            stored.held.size() + stored.label.len() + level.name(*object).len() + theirs
        })
    }

    /// How many objects an author's notices name, at most.
    pub fn noticed_objects(&self, author: &str) -> usize {
        self.stored_notices(author).map(|notice| notice.objects.len()).sum()
    }

    /// The conflicts that are chosen by their id, author and revision, edit by edit.
    pub fn conflicts(&self, level: &Level, is_chosen: impl Fn(u64, &Author, u64) -> bool) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        for account in &self.authors {
            let mut stored: Vec<&StoredConflict> = account.conflicts.values().collect();
            stored.sort_unstable_by_key(|it| it.id);
            let is_chosen = |it: &&StoredConflict| is_chosen(it.id, &account.name, it.revision);
            let edits = stored.chunk_by(|a, b| a.revision == b.revision);
            for edit in edits.filter(|edit| edit.iter().any(is_chosen)) {
                let held: Vec<Held> = edit.iter().map(|it| it.held.clone().into()).collect();
                let clashes = self.clashes(level, &account.name, Some(edit[0].revision), &held);
                let mut clashes: HashMap<_, _> =
                    clashes.into_iter().map(|it| ((it.object, it.field.clone()), it)).collect();
                let chosen = edit.iter().zip(held).filter(|(stored, _)| is_chosen(stored));
                for (stored, Held { object, field, value, reason, detail, .. }) in chosen {
                    conflicts.push(Conflict {
                        id: stored.id,
                        object,
                        name: account.held_title(level, object).unwrap_or_else(|| level.title(object)),
                        theirs: level.value(object, &field),
                        clash: clashes.remove(&(object, field.clone())),
                        field,
                        value,
                        author: account.name.clone(),
                        reason,
                        detail,
                        revision: stored.revision,
                        label: stored.label.to_string(),
                    });
                }
            }
        }
        conflicts.sort_unstable_by_key(|conflict| conflict.id);
        conflicts
    }

    pub fn dismiss(&mut self, ids: &[u64]) {
        let ids: foldhash::HashSet<_> = ids.iter().collect();
        if !ids.is_empty() {
            self.conflicts_size.take();
            self.authors
                .iter_mut()
                .for_each(|account| account.conflicts.retain(|_, stored| !ids.contains(&stored.id)));
        }
    }
}
