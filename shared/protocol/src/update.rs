//! Yjs v1 updates, as far as a level uses them: entries of one root map.
//!
//! yrs accepts some corrupt updates, half applies others and can abort on deep nesting, so nothing
//! reaches it that has not passed [`Update::parse`].

use std::{collections::BTreeMap, ops::Range};

use foldhash::HashMap;
use smallvec::SmallVec;
use yrs::{Any, encoding::read::Cursor};

use crate::{
    Malformed, ROOT,
    api::MAX_VALUES,
    clients::is_server,
    lib0::{Reader, Write},
};

/// An item takes as much memory as this many values in a list.
const ITEM_VALUES: usize = 4;

const DELETED: u8 = 1;
const BINARY: u8 = 3;
const ANY: u8 = 8;
const SKIP: u8 = 10;
const HAS_KEY: u8 = 0x20;
const HAS_RIGHT_ORIGIN: u8 = 0x40;
const HAS_ORIGIN: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ItemId {
    pub client: u64,
    pub clock: u32,
}

/// An item names its key only if it is the first that its author knew of there.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) enum ItemPlace<'a> {
    First(&'a str),
    After(ItemId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ItemContent<'a> {
    /// This many writes in a row whose values are gone.
    Tombstones(u32),
    Any(&'a [u8]),
    Binary(&'a [u8]),
}

impl ItemContent<'_> {
    pub fn decode(self) -> Option<Any> {
        match self {
            Self::Tombstones(_) => None,
            Self::Any(bytes) => Any::decode(&mut Cursor::new(bytes)).ok(),
            Self::Binary(bytes) => Some(Any::Buffer(bytes.into())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Item<'a> {
    pub id: ItemId,
    pub place: ItemPlace<'a>,
    pub content: ItemContent<'a>,
}

impl Item<'_> {
    /// Whether it makes an object.
    pub fn creates(&self) -> bool {
        matches!(self.place, ItemPlace::First(key) if !key.contains('/') || key.ends_with("/kind"))
    }

    /// The bytes of its key and its value.
    pub fn size(&self) -> usize {
        let key = if let ItemPlace::First(key) = self.place { key.len() } else { 0 };
        match self.content {
            ItemContent::Tombstones(_) => key,
            ItemContent::Any(value) | ItemContent::Binary(value) => key + value.len(),
        }
    }

    pub fn end(&self) -> u32 {
        self.id.clock + if let ItemContent::Tombstones(count) = self.content { count } else { 1 }
    }

    pub fn last(&self) -> ItemId {
        ItemId { clock: self.end() - 1, ..self.id }
    }

    /// What is left of it from `clock` on.
    pub fn from(self, clock: u32) -> Option<Self> {
        if clock <= self.id.clock {
            return Some(self);
        }
        (clock < self.end()).then(|| Self {
            id: ItemId { clock, ..self.id },
            place: ItemPlace::After(ItemId { clock: clock - 1, ..self.id }),
            content: ItemContent::Tombstones(self.end() - clock),
        })
    }
}

/// A checked update.
#[derive(Debug, Default)]
pub struct Update<'a> {
    /// Each client's items are together, in rising order.
    pub(crate) items: SmallVec<[Item<'a>; 1]>,
    /// No two overlap.
    pub(crate) deletes: Deletes,
    /// How many values it counts as.
    pub(crate) values: usize,
}

type Deletes = SmallVec<[(u64, Range<u32>); 1]>;

/// Sorts spans as Yjs does, and joins those that meet.
fn join(deletes: &mut Deletes) {
    deletes.sort_unstable_by_key(|(client, clocks)| (std::cmp::Reverse(*client), clocks.start));
    deletes.dedup_by(|(client, later), (first_client, first)| {
        let joins = client == first_client && later.start <= first.end;
        first.end = if joins { first.end.max(later.end) } else { first.end };
        joins
    });
}

impl<'a> Update<'a> {
    /// Encodes it with a tombstone in the place of each item whose value, as bytes, `is_erased`.
    pub fn without_values(&self, is_erased: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        let mut builder = UpdateBuilder::default();
        for item in &self.items {
            let content = match item.content {
                ItemContent::Any(bytes) | ItemContent::Binary(bytes) if is_erased(bytes) => {
                    ItemContent::Tombstones(1)
                }
                content => content,
            };
            builder.push(&Item { content, ..*item });
        }
        for (client, clocks) in &self.deletes {
            builder.delete(*client, clocks.clone());
        }
        builder.encode()
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        Self::parse_within(bytes, usize::MAX)
    }

    /// The same for one that a client has sent. A few bytes can stand for many times as much memory.
    pub fn parse_message(bytes: &'a [u8]) -> Result<Self, Malformed> {
        Self::parse_within(bytes, MAX_VALUES)
    }

    /// The same for one that may hold, beside what is new, up to `known` items that the server has had before.
    pub fn parse_repeating(bytes: &'a [u8], known: usize) -> Result<Self, Malformed> {
        Self::parse_within(bytes, MAX_VALUES + known * 3 * ITEM_VALUES)
    }

    fn parse_within(bytes: &'a [u8], limit: usize) -> Result<Self, Malformed> {
        let (mut update, mut reader) = (Self::default(), Reader(bytes));
        let mut clients = SmallVec::<[u64; 4]>::new();
        for _ in 0..reader.number()? {
            let count = reader.number()?;
            let mut next = ItemId { client: reader.number()?, clock: reader.clock()? };
            clients.push(next.client);
            for _ in 0..count {
                update.read_struct(&mut reader, &mut next, limit)?;
            }
        }
        clients.sort_unstable();
        if clients.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Malformed("a client is listed twice"));
        }
        for _ in 0..reader.number()? {
            let client = reader.number()?;
            for _ in 0..reader.number()? {
                let start = reader.clock()?;
                update.deletes.push((client, start..start + length(&mut reader)?));
                update.count(1, limit)?;
            }
        }
        join(&mut update.deletes);
        reader.end().map(|()| update)
    }

    fn count(&mut self, values: usize, limit: usize) -> Result<(), Malformed> {
        self.values += values;
        if self.values > limit { Err(Malformed::TOO_MANY_VALUES) } else { Ok(()) }
    }

    fn read_struct(
        &mut self,
        reader: &mut Reader<'a>,
        next: &mut ItemId,
        limit: usize,
    ) -> Result<(), Malformed> {
        let elsewhere = Malformed("only plain values in the root map \"level\" are allowed");
        let info = reader.byte()?;
        let advance = |next: &mut ItemId, count: u32| {
            next.clock += count;
            if next.clock < 1 << 31 { Ok(()) } else { Err(Malformed("a clock is over 31 bits")) }
        };
        if info == SKIP {
            return advance(next, length(reader)?);
        } else if info & HAS_RIGHT_ORIGIN != 0 || ![DELETED, BINARY, ANY].contains(&(info & 0x1f)) {
            return Err(elsewhere);
        }
        let mut place = if info & HAS_ORIGIN != 0 {
            ItemPlace::After(ItemId { client: reader.number()?, clock: reader.clock()? })
        } else if info & HAS_KEY != 0 && reader.byte()? == 1 && reader.text()? == ROOT {
            ItemPlace::First(reader.text()?)
        } else {
            return Err(elsewhere);
        };
        // Writes in a row to one key can arrive as one struct. Each becomes an item.
        for _ in 0..if info & 0x1f == ANY { length(reader)? } else { 1 } {
            let content = match info & 0x1f {
                ANY => ItemContent::Any(reader.any(&mut self.values)?),
                BINARY => ItemContent::Binary(reader.bytes()?),
                _ => ItemContent::Tombstones(length(reader)?),
            };
            let item = Item { id: *next, place, content };
            advance(next, item.end() - item.id.clock)?;
            place = ItemPlace::After(item.last());
            self.items.push(item);
            self.count(ITEM_VALUES, limit)?;
        }
        Ok(())
    }

    /// How far each client's items go.
    pub fn clocks(&self) -> Clocks {
        Clocks(self.items.iter().map(|item| (item.id.client, item.end())).collect())
    }

    /// Whether it has an item that is new to a document with `clock` of each client's items.
    pub fn adds_to(&self, clock: impl Fn(u64) -> u32) -> bool {
        self.items.iter().any(|item| item.end() > clock(item.id.client))
    }
}

fn length(reader: &mut Reader) -> Result<u32, Malformed> {
    Some(reader.clock()?).filter(|length| *length > 0).ok_or(Malformed("a length is zero"))
}

/// One client's items in a [`UpdateBuilder`].
#[derive(Clone, Debug)]
struct Section {
    clocks: Range<u32>,
    count: usize,
    bytes: Vec<u8>,
}

/// Merges items into one update, in time that grows with its size alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct UpdateBuilder {
    sections: BTreeMap<u64, Section>,
    deletes: Deletes,
    size: usize,
}

impl UpdateBuilder {
    /// Each client's items must come in order, with no gap.
    pub fn push(&mut self, item: &Item) {
        let clock = item.id.clock;
        let section = self.sections.entry(item.id.client).or_insert_with(|| Section {
            clocks: clock..clock,
            count: 0,
            bytes: Vec::with_capacity(128),
        });
        assert_eq!(section.clocks.end, clock, "items of one client follow each other");
        (section.clocks.end, section.count) = (item.end(), section.count + 1);
        let out = &mut section.bytes;
        let before = out.len();
        let info = HAS_KEY
            | match item.content {
                ItemContent::Tombstones(_) => DELETED,
                ItemContent::Any(_) => ANY,
                ItemContent::Binary(_) => BINARY,
            };
        match item.place {
            ItemPlace::After(origin) => {
                out.push(info | HAS_ORIGIN);
                out.number(origin.client);
                out.number(origin.clock);
            }
            ItemPlace::First(key) => {
                out.extend([info, 1]);
                out.bytes(ROOT.as_bytes());
                out.bytes(key.as_bytes());
            }
        }
        match item.content {
            ItemContent::Tombstones(count) => out.number(count),
            ItemContent::Binary(bytes) => out.bytes(bytes),
            ItemContent::Any(bytes) => {
                out.push(1);
                out.extend_from_slice(bytes);
            }
        }
        self.size += out.len() - before;
    }

    pub fn delete(&mut self, client: u64, clocks: Range<u32>) {
        self.deletes.push((client, clocks));
        self.size += 4;
    }

    /// Adds what was built after this.
    pub fn append(&mut self, later: Self) {
        for (client, next) in later.sections {
            let section = self.sections.entry(client).or_insert(Section {
                clocks: next.clocks.start..next.clocks.start,
                count: 0,
                bytes: Vec::new(),
            });
            assert_eq!(section.clocks.end, next.clocks.start, "items of one client follow each other");
            (section.clocks.end, section.count) = (next.clocks.end, section.count + next.count);
            section.bytes.extend(next.bytes);
        }
        self.deletes.extend(later.deletes);
        self.size += later.size;
    }

    /// About how many bytes it comes to.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.size + 16 * self.sections.len() + 16);
        out.count(self.sections.len());
        // Yjs writes higher ids first, which spares its readers some conflict scans.
        for (client, section) in self.sections.iter().rev() {
            out.count(section.count);
            out.number(*client);
            out.number(section.clocks.start);
            out.extend_from_slice(&section.bytes);
        }
        let mut deletes = self.deletes.clone();
        join(&mut deletes);
        let groups = || deletes.chunk_by(|a, b| a.0 == b.0);
        out.count(groups().count());
        for group in groups() {
            out.number(group[0].0);
            out.count(group.len());
            for (_, clocks) in group {
                out.number(clocks.start);
                out.number(clocks.end - clocks.start);
            }
        }
        out
    }
}

/// A state vector: how many of each client's items a replica has.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Clocks(pub(crate) HashMap<u64, u32>);

impl FromIterator<(u64, u32)> for Clocks {
    fn from_iter<I: IntoIterator<Item = (u64, u32)>>(clocks: I) -> Self {
        Self(clocks.into_iter().collect())
    }
}

impl Clocks {
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader(bytes);
        let clocks = (0..reader.number()?)
            .map(|_| Ok((reader.number()?, reader.clock()?)))
            .collect::<Result<_, _>>()?;
        reader.end().map(|()| Self(clocks))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.count(self.0.len());
        for (client, clock) in &self.0 {
            out.number(*client);
            out.number(*clock);
        }
        out
    }

    pub(crate) fn servers(&self) -> impl Iterator<Item = (u64, u32)> {
        let all = self.0.iter().map(|(client, clock)| (*client, *clock));
        all.filter(|(client, _)| is_server(*client, |other| self.get(other) > 0))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the later clock of each client.
    pub fn join(&mut self, other: &Self) {
        for (client, clock) in &other.0 {
            self.0.insert(*client, self.get(*client).max(*clock));
        }
    }

    /// Whether this replica has had any of the document with these clocks, whatever else it has.
    pub fn overlaps(&self, document: &Self) -> bool {
        self.descends_from(|client| document.get(client))
            || self.servers().any(|(id, _)| document.get(id) > 0)
    }

    pub fn items(&self) -> usize {
        self.0.values().map(|clock| *clock as usize).sum()
    }

    /// How many items were not written by a server.
    pub fn items_of_clients(&self) -> usize {
        self.items() - self.servers().map(|(_, clock)| clock as usize).sum::<usize>()
    }

    pub fn add_servers(&mut self, other: &Self) {
        self.0.extend(other.servers());
    }

    /// Whether this is a replica of the document with `source` of each client's items. What the server wrote
    /// tells, or else, for a replica that has had none of that, what it has sent.
    pub fn descends_from(&self, source: impl Fn(u64) -> u32) -> bool {
        match self.servers().next() {
            Some(_) => self.servers().all(|(client, clock)| clock <= source(client)),
            None => self.0.keys().any(|client| source(*client) > 0),
        }
    }

    pub fn get(&self, client: u64) -> u32 {
        self.0.get(&client).copied().unwrap_or(0)
    }
}
