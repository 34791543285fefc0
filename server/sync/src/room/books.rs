//! What a room knows beside the level: who stands where, who wrote what, and what is held.
//!
//! All of it follows from the journal, one revision at a time.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use setdress_model::{Author, Delta, Field, Held, Home, Id, Level, SharedMap, field};
use setdress_protocol::api::{Conflict, Notice, PackedHeld, Time};
use setdress_store::{Action, Position, Revision, Stacks};
use smallvec::SmallVec;

use super::epochs::Epoch;

/// How many of an author's edit ids are kept, so that an edit sent twice lands once.
const RECENT_EDITS: usize = 10_000;
/// For how long after working on an object an author is told of its deletion, in milliseconds.
const LATELY: u64 = 7 * 24 * 60 * 60 * 1000;
const KEPT_NOTICES: usize = 100;
const NOTICE_OBJECTS: usize = 100;

/// The last write to a field. One for `kind` stands for all that the object was created with, and an
/// object with none came with revision 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub field: Field,
    pub revision: u64,
    time: u64,
    account: usize,
}

pub(crate) type Stamps = SharedMap<Id, SmallVec<[Stamp; 1]>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Kept {
    id: u64,
    revision: u64,
    label: Author,
    held: PackedHeld,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Account {
    name: Author,
    last_revision: u64,
    stacks: Stacks,
    /// Edit ids with their revisions: the newer half, and the older.
    recent: [HashMap<Id, u64>; 2],
    conflicts: BTreeMap<(Id, Field), Kept>,
    notices: VecDeque<(u64, Author, u64, Vec<Id>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Books {
    pub revision: u64,
    pub time: Time,
    accounts: Vec<Account>,
    places: HashMap<Author, usize>,
    conflicts_made: u64,
    pub stamps: Stamps,
    /// For each level that has been merged in, its revision and the time of the latest merge.
    pub merges: HashMap<Id, (u64, Time)>,
    /// The documents before this one, oldest first, and where in the journal this one starts.
    pub epochs: Vec<Epoch>,
    epoch_start: Position,
}

impl Books {
    fn account(&self, author: &str) -> Option<&Account> {
        self.places.get(author).map(|place| &self.accounts[*place])
    }

    fn place(&mut self, author: &Author) -> usize {
        self.places.get(author).copied().unwrap_or_else(|| {
            self.places.insert(author.clone(), self.accounts.len());
            self.accounts.push(Account { name: author.clone(), ..Account::default() });
            self.accounts.len() - 1
        })
    }

    /// Takes in the next revision. Says whether its author's conflicts changed.
    pub fn absorb(&mut self, revision: &Revision) -> bool {
        let Revision { number, time, .. } = *revision;
        (self.revision, self.time) = (number, time);
        let place = self.place(&revision.author);
        if number > 1 {
            revision.deltas.iter().for_each(|delta| self.stamp(delta, number, time, place));
        }
        if let Action::Merge(origin) = revision.action {
            self.merges.insert(origin.level, (origin.revision, time));
        }
        for (author, objects) in &revision.notified {
            let place = self.place(author);
            let notices = &mut self.accounts[place].notices;
            notices.push_back((number, revision.author.clone(), time.0, objects.clone()));
            notices.drain(..notices.len().saturating_sub(KEPT_NOTICES));
        }

        let account = &mut self.accounts[place];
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
        let label: Option<Author> = revision.held.first().map(|_| revision.label.as_str().into());
        for (held, label) in revision.held.iter().zip(label.into_iter().cycle()) {
            self.conflicts_made += 1;
            let kept = Kept { id: self.conflicts_made, revision: number, label, held: held.clone().into() };
            account.conflicts.insert((held.object, held.field.clone()), kept);
        }
        account.conflicts.len() != count || !revision.held.is_empty()
    }

    fn stamp(&mut self, delta: &Delta, revision: u64, time: Time, account: usize) {
        let stamps = self.stamps.entry(delta.id).or_default();
        let mut stamp = |field: Field| {
            let stamp = Stamp { field, revision, time: time.0, account };
            match stamps.binary_search_by(|it| it.field.cmp(&stamp.field)) {
                Ok(at) => stamps[at] = stamp,
                Err(at) => stamps.insert(at, stamp),
            }
        };
        if delta.creates() { stamp(field::KIND) } else { delta.fields().for_each(stamp) }
    }

    /// Notes that a new document starts after `end`. The one before, if there was one, had reached `clocks`.
    pub fn end_epoch(&mut self, end: Position, clocks: setdress_protocol::Clocks) {
        let start = std::mem::replace(&mut self.epoch_start, end);
        self.epochs.extend((clocks != Default::default()).then_some(Epoch { start, end, clocks }));
    }

    /// The author's last revision and undo stacks.
    pub fn standing(&self, author: &str) -> (u64, Stacks) {
        self.account(author).map(|account| (account.last_revision, account.stacks)).unwrap_or_default()
    }

    pub fn last_revisions(&self) -> HashMap<Author, u64> {
        self.accounts.iter().map(|account| (account.name.clone(), account.last_revision)).collect()
    }

    /// The revision that last changed the object of a delta that has not been absorbed yet.
    pub fn last_change(&self, delta: &Delta) -> u64 {
        let stamped = self.stamps.get(&delta.id).and_then(|stamps| stamps.iter().map(|it| it.revision).max());
        stamped.unwrap_or_else(|| (!delta.creates()).into())
    }

    /// The revision that an edit has landed as already.
    pub fn landed(&self, author: &str, edit: Id) -> Option<u64> {
        self.account(author)?.recent.iter().find_map(|half| half.get(&edit).copied())
    }

    /// Who, beside `deleter`, has lately worked on those of these objects that are now deleted.
    pub fn bereaved(
        &self,
        level: &Level,
        rehomed: &[Id],
        deleter: &str,
        now: Time,
    ) -> Vec<(Author, Vec<Id>)> {
        let mut deleted: Vec<Id> =
            rehomed.iter().copied().filter(|id| level.home(*id) == Home::Deleted).collect();
        deleted.sort_unstable();
        let mut bereaved = BTreeMap::<&Author, Vec<Id>>::new();
        for id in deleted {
            for stamp in
                self.stamps.get(&id).into_iter().flatten().filter(|stamp| stamp.time + LATELY > now.0)
            {
                let objects = bereaved.entry(&self.accounts[stamp.account].name).or_default();
                if objects.last() != Some(&id) && objects.len() < NOTICE_OBJECTS {
                    objects.push(id);
                }
            }
        }
        bereaved
            .into_iter()
            .filter(|(author, _)| ***author != *deleter)
            .map(|(author, ids)| (author.clone(), ids))
            .collect()
    }

    /// Oldest first, without those whose objects are all back.
    pub fn notices(&self, author: &str, level: &Level) -> Vec<Notice> {
        let notice = |(revision, by, time, objects): &(u64, Author, u64, Vec<Id>)| {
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
            .accounts
            .iter()
            .flat_map(|account| account.conflicts.values().map(move |kept| (account, kept)));
        let mut conflicts: Vec<_> = all
            .map(|(account, kept)| {
                let Held { object, field, value, reason, detail } = kept.held.clone().into();
                let (name, theirs, author) =
                    (level.title(object), level.value(object, &field), account.name.clone());
                let (id, revision, label) = (kept.id, kept.revision, kept.label.to_string());
                Conflict { id, object, name, field, value, theirs, author, reason, detail, revision, label }
            })
            .collect();
        conflicts.sort_unstable_by_key(|conflict| conflict.id);
        conflicts
    }

    pub fn dismiss(&mut self, ids: &[u64]) {
        let ids: foldhash::HashSet<_> = ids.iter().collect();
        if !ids.is_empty() {
            self.accounts
                .iter_mut()
                .for_each(|account| account.conflicts.retain(|_, kept| !ids.contains(&kept.id)));
        }
    }
}
