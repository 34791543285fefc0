//! The server's document: the ruling, on a CRDT.
//!
//! An update cannot be turned down without forking its sender, and Yjs settles concurrent writes by
//! client id. So the server takes every update, rules on the writes in it, and, wherever the document
//! then differs from the level, writes the level's value as an ordinary edit: a correction.
//!
//! Between updates every key therefore holds the level's value, and no second copy of the values is needed
//! to tell which keys an update has put wrong. The [`Index`] has the document's shape, and the [`Log`] its bytes.

mod chain;
mod digest;
mod freshness;
mod index;
mod intake;
mod late;
mod log;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use setdress_model::{Delta, Id, Level, Object, SharedMap, field, merge::Merged};

pub use intake::{PendingUpdate, UpdateGrowth};
pub use late::LateWrites;
pub use log::{Catchup, Log};

use crate::{
    Clocks, Key, Malformed, Update, clients,
    document::has_record,
    key,
    lib0::Reader,
    update::{Item, ItemContent, ItemId, ItemPlace},
};
use digest::digest;
use freshness::{Freshness, KeyFreshness};
use index::{Index, KeyNumber};
use intake::{KeyContent, ValueOrigin};
use log::PendingItems;

/// Why an update was not taken. Nothing has changed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("bad update: {0}")]
    Malformed(#[from] Malformed),
    /// Normal for an edit just after connecting, or between two tabs. Ask again with SyncStep1.
    #[error("the update depends on one that has not arrived")]
    Gap,
    #[error(
        "this document is of another level, or from before a restore, and no edit of it was taken; start from an empty one"
    )]
    Foreign,
    #[error("client id {0} has been used by another document; start from an empty one with a new id")]
    ReusedClient(u64),
    #[error("this client cuts the document's client ids to 32 bits, as pycrdt does before 0.13; upgrade it")]
    NarrowIds,
    #[error("the update would take the level past its limit of objects")]
    TooManyObjects,
}

/// What a document gained in one batch, to journal and then to forward.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DocumentGrowth {
    /// In causal order, and usually just one.
    pub updates: Vec<Bytes>,
    /// The freshness of each key that changed, unless it is the usual one.
    pub marks: Bytes,
    /// Whether it is the first of its document, which takes the place of any before.
    pub begins: bool,
    /// How far replicas of earlier documents have handed in their edits with this batch.
    #[serde(default, skip_serializing_if = "Clocks::is_empty")]
    pub handed_in: Clocks,
}

/// A document at one moment. Taking one is cheap.
pub struct Snapshot {
    pub log: Log,
    marks: SharedMap<KeyNumber, KeyFreshness>,
}

impl Snapshot {
    /// All that [`Authority::replay`] needs, with the values of deleted items left out.
    pub fn compact(&mut self) -> Result<DocumentGrowth, Malformed> {
        self.log.compact()?;
        Ok(DocumentGrowth {
            updates: self.log.updates(),
            marks: freshness::encode(self.marks.iter().map(|(_, mark)| mark)),
            begins: true,
            ..DocumentGrowth::default()
        })
    }
}

pub struct Authority {
    client: u64,
    index: Index,
    /// Each freshness that is not the usual one, as of the last [`Self::progress`].
    marks: SharedMap<KeyNumber, KeyFreshness>,
    log: Log,
    /// What has been taken in or written since then, and the freshness of its keys.
    draft: PendingItems,
    freshness: HashMap<KeyNumber, Freshness>,
    /// The keys that must be written from the level. One that changes often in a batch is written once.
    due: Vec<KeyNumber>,
    begins: bool,
}

impl Authority {
    /// An empty document. `salt` picks its client id, and must be new for each one of a level.
    pub fn new(salt: u32) -> Self {
        Self {
            client: clients::server(salt.into()),
            index: Index::default(),
            marks: SharedMap::default(),
            log: Log::default(),
            draft: PendingItems::default(),
            freshness: HashMap::default(),
            due: Vec::new(),
            begins: false,
        }
    }

    /// Takes in what was journalled or checkpointed, in order.
    pub fn replay(&mut self, progress: DocumentGrowth) -> Result<(), Rejection> {
        for bytes in progress.updates {
            let update = Update::parse(&bytes)?;
            for item in self.index.order(&update)? {
                let slot = self.index.locate(item.place);
                self.marks.remove(&slot);
                let digest =
                    if self.is_server(item.id.client) { digest::UNKNOWN } else { digest(&item, None) };
                self.record(&item, slot, digest);
            }
            for (client, clocks) in update.deletes {
                self.index.delete(client, clocks.clone(), |_, _| {});
                self.draft.delete(client, clocks);
            }
            self.log.append(std::mem::take(&mut self.draft));
        }
        for mark in freshness::decode(&progress.marks)? {
            self.marks.insert(self.index.slot_of(mark.0).ok_or(Rejection::Gap)?, mark);
        }
        while self.clock(self.client) > 0 || self.clock(clients::witness(self.client)) > 0 {
            self.client = clients::server(self.client + 1);
        }
        Ok(())
    }

    fn is_server(&self, client: u64) -> bool {
        client == self.client || clients::is_server(client, |other| self.clock(other) > 0)
    }

    /// Starts an empty document from `level`. It always gains an item, by which its replicas are known.
    pub fn seed(&mut self, level: &Level) {
        let mut objects: Vec<_> =
            level.all().map(|(id, object)| Delta::creating(id, object.clone())).collect();
        objects.sort_unstable_by_key(|delta| delta.id);
        self.publish(&objects);
        self.begins = true;
        if objects.is_empty() {
            self.supersede(Key::Field(Id::LEVEL, field::NAME), self.client);
        }
    }

    /// The level that a new replica would read, unless the document has yet to be started.
    pub fn read_level(&mut self) -> Result<Option<Level>, Malformed> {
        let mut replica = crate::Document::new(self.client);
        self.log.snapshot().updates().iter().try_for_each(|update| replica.apply(update).map(drop))?;
        Ok((self.items() > 0).then(|| replica.level().clone()))
    }

    /// About how many items a replica holds: one for each object, and one for each write since.
    pub fn items(&self) -> usize {
        self.index.runs()
    }

    /// The objects that it has a record of.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        self.index.keys().filter_map(|key| if let Key::Record(id) = key { Some(*id) } else { None })
    }

    /// How many bytes its log has.
    pub fn log_bytes(&self) -> usize {
        self.log.size()
    }

    /// How many of a client's items it has.
    pub fn clock(&self, client: u64) -> u32 {
        self.index.clock(client)
    }

    pub fn clocks(&self) -> Clocks {
        self.index.clocks()
    }

    /// Checks a joining replica's state vector.
    ///
    /// One that has never synced, and yet shares a client id with this document, may have reused it. For
    /// that this gives a state vector to ask with, which makes it send those items to be compared.
    pub fn admit(&self, theirs: &Clocks) -> Result<Option<Clocks>, Rejection> {
        let descends = theirs.descends_from(|client| self.clock(client));
        match theirs.servers().next() {
            Some(_) if descends => Ok(None),
            Some(_) => Err(Rejection::Foreign),
            None => Ok(descends.then(Clocks::default)),
        }
    }

    /// Whether an update has any item that this document lacks.
    pub fn is_news(&self, update: &[u8]) -> Result<bool, Malformed> {
        Ok(Update::parse_message(update)?.adds_to(|client| self.clock(client)))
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
                self.due.push(self.index.find_or_add(Key::Record(delta.id)));
            }
            // A held write can have left a key that would hide a new record's value.
            if !recorded || self.index.has_fields() {
                for key in delta.fields().map(|field| Key::Field(delta.id, field)) {
                    if !recorded || self.index.find(&key).is_some() {
                        self.supersede(key, self.client);
                    }
                }
            }
        }
    }

    /// Has the server write `key`, for a value that `writer` chose.
    fn supersede(&mut self, key: Key, writer: u64) {
        let slot = self.index.find_or_add(key);
        self.freshness.entry(slot).or_default().reset(writer);
        self.due.push(slot);
    }

    /// A field key's freshness. It must be asked for before the key gains an item.
    fn freshness_of(&mut self, slot: KeyNumber) -> &mut Freshness {
        self.freshness.entry(slot).or_insert_with(|| match self.marks.get(&slot) {
            Some((_, freshness)) => freshness.clone(),
            None => Freshness::usual(self.index.tip(slot)),
        })
    }

    /// Notes how the writes of `intake` were merged, and where the document now differs from `level`.
    pub fn settle(&mut self, intake: PendingUpdate, merged: &Merged, level: &Level) {
        let Merged { ruling, rewritten, .. } = merged;
        let mut held: HashSet<_> = ruling.held.iter().map(|held| (held.object, &held.field)).collect();
        // What the merge wrote by itself reaches the document as a command's writes do.
        for (id, field) in rewritten {
            if held.insert((*id, field)) || ruling.delta(*id).is_some_and(|delta| delta.touches(field)) {
                self.supersede(Key::Field(*id, field.clone()), self.client);
            }
        }
        let equal: HashSet<_> = ruling.equal.iter().map(|(id, field)| (*id, field)).collect();
        for (id, field, source) in intake.sources {
            match (source, equal.contains(&(id, &field))) {
                _ if held.contains(&(id, &field)) => {}
                (ValueOrigin::Key(slot, item), true) => self.freshness_of(slot).join(item, item),
                (ValueOrigin::Key(slot, item), false) => {
                    *self.freshness_of(slot) = Freshness::usual(Some(item))
                }
                (ValueOrigin::Elsewhere(_), true) => {}
                (ValueOrigin::Elsewhere(writer), false) => self.supersede(Key::Field(id, field), writer),
            }
        }
        for (slot, shown) in intake.touched {
            let agrees = match (self.index.key(slot), shown) {
                (Key::Stray(_), shown) => matches!(shown, KeyContent::Nothing),
                (Key::Record(id), KeyContent::Nothing) => !level.object(*id).is_some_and(has_record),
                (Key::Record(id), KeyContent::Other(content)) => {
                    level.object(*id).is_some_and(|object| is_record_of(content, object))
                }
                (Key::Record(_), KeyContent::Same | KeyContent::Write) => true,
                // The next write to a removed key would follow an item that is not fresh.
                (Key::Field(..), KeyContent::Nothing | KeyContent::Other(_)) => false,
                (Key::Field(id, field), KeyContent::Write) => !held.contains(&(*id, field)),
                (Key::Field(id, field), KeyContent::Same) => {
                    !ruling.delta(*id).is_some_and(|delta| delta.touches(field))
                }
            };
            self.due.extend((!agrees).then_some(slot));
        }
    }

    /// Writes the keys that are due.
    fn flush(&mut self, level: &Level) {
        let mut due = std::mem::take(&mut self.due);
        due.sort_unstable();
        due.dedup();
        let witness = ItemId { client: clients::witness(self.client), clock: 0 };
        if !due.is_empty() && self.clock(witness.client) == 0 {
            let slot = self.index.find_or_add(Key::parse(clients::WITNESS_KEY));
            let place = self.index.tip(slot).map_or(ItemPlace::First(clients::WITNESS_KEY), ItemPlace::After);
            self.record(
                &Item { id: witness, place, content: ItemContent::Tombstones(1) },
                slot,
                digest::UNKNOWN,
            );
            self.draft.delete(witness.client, 0..1);
        }
        for slot in due {
            if let Some(ItemId { client, clock }) = self.index.shown(slot) {
                self.index.delete(client, clock..clock + 1, |_, _| {});
                self.draft.delete(client, clock..clock + 1);
            }
            let id = ItemId { client: self.client, clock: self.clock(self.client) };
            let (key, mut bytes) = (self.index.key(slot).clone(), Vec::new());
            let content = match &key {
                Key::Stray(_) => continue,
                Key::Record(id) => match level.object(*id).filter(|object| has_record(object)) {
                    Some(object) => ItemContent::Binary(object.bytes()),
                    None => continue,
                },
                Key::Field(object, field) => {
                    self.freshness_of(slot).join(id, id);
                    let value = level.own(*object, field).filter(|_| !field.is_whole_map());
                    key::write_value(field, value.as_ref()).encode(&mut bytes);
                    ItemContent::Any(
                        Reader(&bytes).any(&mut 0).expect("the server's own writes pass its check"),
                    )
                }
            };
            let text;
            let place = match self.index.tip(slot) {
                Some(tip) => ItemPlace::After(tip),
                None => {
                    text = key.to_string();
                    ItemPlace::First(&text)
                }
            };
            self.record(&Item { id, place, content }, slot, digest::UNKNOWN);
        }
    }

    fn record(&mut self, item: &Item, slot: KeyNumber, digest: u32) {
        self.draft.push(item);
        self.index.insert(item, slot, digest);
    }

    /// Ends a batch. An update and its corrections are in it together.
    pub fn progress(&mut self, level: &Level) -> DocumentGrowth {
        self.flush(level);
        let mut marked = Vec::new();
        for (slot, freshness) in std::mem::take(&mut self.freshness) {
            match self.index.tip(slot).filter(|tip| freshness != Freshness::usual(Some(*tip))) {
                Some(tip) => {
                    self.marks.insert(slot, (tip, freshness));
                    marked.push(slot);
                }
                None => drop(self.marks.remove(&slot)),
            }
        }
        let marks = freshness::encode(marked.iter().filter_map(|slot| self.marks.get(slot)));
        let draft = std::mem::take(&mut self.draft);
        let updates = draft.updates();
        self.log.append(draft);
        DocumentGrowth {
            updates,
            marks,
            begins: std::mem::take(&mut self.begins),
            ..DocumentGrowth::default()
        }
    }

    /// The document as of the last [`Self::progress`].
    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot { log: self.log.snapshot(), marks: self.marks.clone() }
    }

    /// Takes the compacted log of the latest [`Self::snapshot`] in place of what it covers.
    pub fn adopt(&mut self, compacted: Log) {
        self.log.adopt(compacted);
    }
}

/// Whether a record holds just what the level says, in a form that stock clients can use as it is.
fn is_record_of(content: ItemContent, object: &Object) -> bool {
    content == ItemContent::Binary(object.bytes())
        || content.decode().is_some_and(|any| {
            matches!(&any, yrs::Any::Buffer(bytes) if bytes == object.bytes())
                || key::record_fields(&any).is_some_and(|fields| fields.len() == object.fields().count())
                    && key::read_record(&any) == *object
        })
}
