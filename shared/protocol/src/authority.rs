//! The server's document: the ruling, on a CRDT.
//!
//! An update cannot be turned down without forking its sender, and yrs settles concurrent writes by
//! client id. So the server applies every update, rules on the writes in it, and, wherever the document
//! then differs from the level, writes the level's value as an ordinary edit: a correction.

mod freshness;
mod index;
mod intake;
mod log;

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use setdress_model::{Delta, Field, Id, Level, Ruling, SharedMap, field};
use yrs::Any;

pub use intake::Intake;
pub use log::{Catchup, Log};

use crate::{
    Clocks, Key, Malformed, SERVER_CLIENTS, Update,
    document::{Entries, has_record},
    key,
    update::{Builder, Content, Item},
};
use freshness::Freshness;
use index::Index;
use log::Draft;

type FieldKey = Arc<(Id, Field)>;

/// Why an update was not taken. Nothing has changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("bad update: {0}")]
    Malformed(#[from] Malformed),
    /// Normal for an edit just after connecting, or between two tabs. Ask again with SyncStep1.
    #[error("the update depends on one that has not arrived")]
    Gap,
    #[error("this document is of another level, or from before a restore; start from an empty one")]
    Foreign,
    #[error("client id {0} has been used by another document; start from an empty one with a new id")]
    ReusedClient(u64),
    #[error("the update would take the level past its limit of objects")]
    TooManyObjects,
}

/// What a document gained in one batch, to journal and then to forward.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// In causal order, and usually just one.
    pub updates: Vec<Bytes>,
    /// The freshness of each key that changed.
    pub marks: Bytes,
    /// Whether it is the first of its document, which takes the place of any before.
    pub begins: bool,
}

/// A document at one moment. Taking one is cheap.
pub struct Snapshot {
    pub log: Log,
    freshness: SharedMap<FieldKey, Freshness>,
}

impl Snapshot {
    /// All that [`Authority::replay`] needs, with the values of deleted items left out.
    pub fn compact(&mut self) -> Result<Progress, Malformed> {
        self.log.compact()?;
        Ok(Progress {
            updates: self.log.updates(),
            marks: freshness::encode(self.freshness.iter().map(|(_, it)| it)),
            begins: true,
        })
    }
}

pub struct Authority {
    entries: Entries,
    client: u64,
    index: Index,
    freshness: SharedMap<FieldKey, Freshness>,
    log: Log,
    /// What has been taken in or written since the last [`Self::progress`].
    draft: Draft,
    marked: HashSet<FieldKey>,
    /// The keys that must be written from the level. yrs encodes a transaction in time that grows with
    /// the number of clients that there ever were, so they wait to go together.
    due: Vec<Key>,
    begins: bool,
}

impl Authority {
    /// An empty document. `salt` picks its client id, and must be new for each one of a level.
    pub fn new(salt: u32) -> Self {
        let client = SERVER_CLIENTS + u64::from(salt);
        Self {
            entries: Entries::new(client),
            client,
            index: Index::default(),
            freshness: SharedMap::default(),
            log: Log::default(),
            draft: Draft::default(),
            marked: HashSet::default(),
            due: Vec::new(),
            begins: false,
        }
    }

    /// Takes in what was journalled or checkpointed, in order.
    pub fn replay(&mut self, progress: Progress) -> Result<(), Rejection> {
        for bytes in progress.updates {
            let update = Update::parse(&bytes)?;
            let mut outline = Builder::default();
            for item in self.index.order(&update)? {
                // The level and the log have the records already. If one is ever written over, yrs only has to
                // know its place: without its value it reads as differing, and is written again.
                let blank = matches!(
                    (self.record(&item), item.content),
                    (Key::Record(_), Content::Any(_) | Content::Binary(_))
                );
                outline.push(&if blank { Item { content: Content::Binary(&[]), ..item } } else { item });
            }
            for (client, clocks) in update.deletes {
                self.index.delete(client, clocks.clone());
                self.draft.delete(client, clocks.clone());
                outline.delete(client, clocks);
            }
            self.entries.apply(&outline.encode())?;
            self.log.append(std::mem::take(&mut self.draft));
        }
        for freshness in freshness::decode(&progress.marks)? {
            let Some(Key::Field(key)) = self.index.key(freshness.latest) else { return Err(Rejection::Gap) };
            self.freshness.insert(key.clone(), freshness);
        }
        // The odds are one in four billion for each earlier start.
        if self.index.clock(self.client) > 0 { Err(Rejection::ReusedClient(self.client)) } else { Ok(()) }
    }

    /// Starts an empty document from `level`. It always gains an item, by which its replicas are known.
    pub fn seed(&mut self, level: &Level) {
        let mut objects: Vec<_> =
            level.all().map(|(id, object)| Delta::creating(id, object.clone())).collect();
        objects.sort_unstable_by_key(|delta| delta.id);
        self.publish(&objects);
        self.begins = true;
        if objects.is_empty() {
            self.due.push(Key::field(Id::LEVEL, field::NAME));
        }
    }

    /// The level that a new replica would read, unless the document has yet to be started.
    pub fn read_level(&mut self) -> Result<Option<Level>, Malformed> {
        let mut replica = crate::Document::new(self.client);
        self.log.snapshot().updates().iter().try_for_each(|update| replica.apply(update).map(drop))?;
        Ok((!self.index.is_empty()).then(|| replica.level().clone()))
    }

    /// About how many items yrs holds: one for each object, and one for each write since.
    pub fn items(&self) -> usize {
        self.index.runs()
    }

    pub fn clocks(&self) -> Clocks {
        self.index.clocks()
    }

    /// Checks a joining replica's state vector.
    ///
    /// One that has never synced, and yet shares a client id with this document, may have reused it. For
    /// that this gives a state vector to ask with, which makes it send those items to be compared.
    pub fn admit(&self, theirs: &Clocks) -> Result<Option<Clocks>, Rejection> {
        let mut servers = theirs.0.iter().filter(|(client, _)| **client >= SERVER_CLIENTS).peekable();
        if servers.peek().is_some() {
            let foreign = servers.any(|(client, clock)| *clock > self.index.clock(*client));
            return if foreign { Err(Rejection::Foreign) } else { Ok(None) };
        }
        Ok(theirs.0.keys().any(|client| self.index.clock(*client) > 0).then(Clocks::default))
    }

    /// Whether an update has any item that this document lacks.
    pub fn is_news(&self, update: &[u8]) -> Result<bool, Malformed> {
        Ok(Update::parse(update)?.items.iter().any(|item| item.end() > self.index.clock(item.id.client)))
    }

    /// What a replica at `theirs` lacks, as of the last [`Self::progress`].
    pub fn catchup(&mut self, theirs: Clocks) -> Catchup {
        self.log.catchup(theirs)
    }

    /// Notes changes that came as commands. They reach the document as the server's own writes.
    pub fn publish(&mut self, deltas: &[Delta]) {
        for delta in deltas {
            let recorded = has_record(&delta.after);
            if recorded {
                self.due.push(Key::Record(delta.id));
            }
            // A held write can have left a key that would hide a new record's value.
            if !recorded || !self.freshness.is_empty() {
                for (field, ..) in delta.changes() {
                    let key = Arc::new((delta.id, field));
                    if !recorded || self.freshness.get(&key).is_some() {
                        self.supersede(key, self.client);
                    }
                }
            }
        }
    }

    /// Has the server write `key`, for a value that `writer` chose.
    fn supersede(&mut self, key: FieldKey, writer: u64) {
        self.freshness_of(&key).reset(writer);
        self.due.push(Key::Field(key));
    }

    fn freshness_of(&mut self, key: &FieldKey) -> &mut Freshness {
        self.marked.insert(key.clone());
        self.freshness.entry(key.clone()).or_default()
    }

    /// Notes how the writes of `intake` were ruled, and where the document now differs from `level`.
    pub fn settle(&mut self, intake: Intake, ruling: &Ruling, level: &Level) {
        let held: HashSet<_> = ruling.held.iter().map(|held| (held.object, &held.field)).collect();
        let equal: HashSet<_> = ruling.equal.iter().map(|(id, field)| (*id, field)).collect();
        for (key, source) in intake.sources {
            let name = (key.0, &key.1);
            match source {
                _ if held.contains(&name) => {}
                intake::Source::Key(item) if equal.contains(&name) => {
                    self.freshness_of(&key).join(item, item)
                }
                _ if equal.contains(&name) => {}
                intake::Source::Key(item) => {
                    let freshness = self.freshness_of(&key);
                    freshness.reset(item.client);
                    freshness.join(item, item);
                }
                intake::Source::Elsewhere(writer) => self.supersede(key, writer),
            }
        }
        for key in intake.touched {
            if !self.agrees(&key, level) {
                self.due.push(key);
            }
        }
    }

    /// Whether a key holds what the level says, in a form that stock clients can use as it is.
    fn agrees(&self, key: &Key, level: &Level) -> bool {
        match (key, self.entries.get(key)) {
            (Key::Stray(_), entry) => entry.is_none(),
            (Key::Record(id), None) => !level.object(*id).is_some_and(has_record),
            (Key::Record(id), Some(any)) => level.object(*id).is_some_and(|object| {
                matches!(&any, Any::Buffer(bytes) if bytes == object.bytes())
                    || key::record_fields(&any).is_some_and(|fields| fields.len() == object.fields().count())
                        && key::read_record(&any) == *object
            }),
            // The next write to a removed key would follow an item that is not fresh.
            (Key::Field(_), None) => false,
            (Key::Field(key), Some(any)) => {
                key::read_value(&any).map(|value| key.1.fit(&value)).transpose() == Ok(own_value(level, key))
            }
        }
    }

    /// Writes the keys that are due.
    fn flush(&mut self, level: &Level) {
        if self.due.is_empty() {
            return;
        }
        let mut due = std::mem::take(&mut self.due);
        due.sort_unstable();
        due.dedup();
        let bytes = self.entries.write(due.into_iter().map(|key| {
            let value = match &key {
                Key::Stray(_) => None,
                Key::Record(id) => level
                    .object(*id)
                    .filter(|it| has_record(it))
                    .map(|object| Any::Buffer(object.bytes().clone())),
                Key::Field(key) => Some(key::write_value(&key.1, own_value(level, key).as_ref())),
            };
            (key, value)
        }));
        let update = Update::parse(&bytes).expect("the server's own writes pass its check");
        for item in &update.items {
            if let Key::Field(key) = self.record(item) {
                self.freshness_of(&key).join(item.id, item.last());
            }
        }
        for (client, clocks) in update.deletes {
            self.index.delete(client, clocks.clone());
            self.draft.delete(client, clocks);
        }
    }

    fn record(&mut self, item: &Item) -> Key {
        self.draft.push(item);
        self.index.insert(item)
    }

    /// Ends a batch. An update and its corrections are in it together.
    pub fn progress(&mut self, level: &Level) -> Progress {
        self.flush(level);
        let marked = std::mem::take(&mut self.marked);
        let marks = freshness::encode(marked.iter().filter_map(|key| self.freshness.get(key)));
        let draft = std::mem::take(&mut self.draft);
        let updates = draft.updates();
        self.log.append(draft);
        Progress { updates, marks, begins: std::mem::take(&mut self.begins) }
    }

    /// The document as of the last [`Self::progress`].
    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot { log: self.log.snapshot(), freshness: self.freshness.clone() }
    }

    /// Takes the compacted log of the latest [`Self::snapshot`] in place of what it covers.
    pub fn adopt(&mut self, compacted: Log) {
        self.log.adopt(compacted);
    }
}

fn own_value(level: &Level, (id, field): &(Id, Field)) -> Option<setdress_model::Value> {
    level.own(*id, field).filter(|_| !field.is_whole_map())
}
