//! The shape of the document, without its values: the key of each item, and the item that each key shows.

use std::ops::Range;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::{
    Rejection,
    chain::{Chain, Depth},
    digest::{UNKNOWN, digest},
};
use crate::{
    Clocks, Key, Update, clients,
    update::{Item, ItemContent, ItemId, ItemPlace},
};

/// The number of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct KeyNumber(u32);

/// One item with a value, or some in a row without.
struct ItemRun {
    clock: u32,
    digest: u32,
    slot: KeyNumber,
    depth: Depth,
}

#[derive(Default)]
struct ClientItems {
    runs: Vec<ItemRun>,
    end: u32,
    /// A bit for each run that has a value and is not known to be deleted.
    live: Vec<u64>,
}

impl ClientItems {
    fn position(&self, clock: u32) -> usize {
        // Most runs are one item long, so there are few places that it can be in, and each costs a cache miss.
        let (clock_at, surplus) = (clock as usize, self.end as usize - self.runs.len());
        let (first, last) = (clock_at.saturating_sub(surplus), clock_at.min(self.runs.len() - 1));
        first + self.runs[first + 1..last + 1].partition_point(|run| run.clock <= clock)
    }
}

#[derive(Default)]
pub(super) struct Index {
    clients: HashMap<u64, ClientItems>,
    keys: IndexMap<Key, Chain, RandomState>,
    has_fields: bool,
    /// What the ids of over 32 bits come to in a client that reads no more.
    narrowed: HashSet<u64>,
}

impl Index {
    pub fn runs(&self) -> usize {
        self.clients.values().map(|client| client.runs.len()).sum()
    }

    /// Whether it has any key of a field.
    pub fn has_fields(&self) -> bool {
        self.has_fields
    }

    pub fn is_narrowed(&self, client: u64) -> bool {
        self.narrowed.contains(&client)
    }

    pub fn clock(&self, client: u64) -> u32 {
        self.clients.get(&client).map_or(0, |client| client.end)
    }

    pub fn clocks(&self) -> Clocks {
        Clocks(self.clients.iter().map(|(id, client)| (*id, client.end)).collect())
    }

    fn run(&self, id: ItemId) -> Option<&ItemRun> {
        let client = self.clients.get(&id.client).filter(|client| id.clock < client.end)?;
        Some(&client.runs[client.position(id.clock)])
    }

    pub fn slot_of(&self, id: ItemId) -> Option<KeyNumber> {
        self.run(id).map(|run| run.slot)
    }

    pub fn find(&self, key: &Key) -> Option<KeyNumber> {
        self.keys.get_index_of(key).map(|at| KeyNumber(at as u32))
    }

    pub fn find_or_add(&mut self, key: Key) -> KeyNumber {
        self.has_fields |= matches!(key, Key::Field(..));
        let entry = self.keys.entry(key);
        let slot = KeyNumber(entry.index() as u32);
        entry.or_default();
        slot
    }

    /// The key of an item that [`Self::order`] gave.
    pub fn locate(&mut self, place: ItemPlace) -> KeyNumber {
        match place {
            ItemPlace::First(text) => self.find_or_add(Key::parse(text)),
            ItemPlace::After(origin) => self.slot_of(origin).expect("an item comes after its origin"),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.keys()
    }

    pub fn key(&self, slot: KeyNumber) -> &Key {
        self.keys.get_index(slot.0 as usize).expect("no key is ever removed").0
    }

    /// The item that the next write to a key replaces.
    pub fn tip(&self, slot: KeyNumber) -> Option<ItemId> {
        self.keys[slot.0 as usize].tip()
    }

    /// The item whose value a key has, if it has any.
    pub fn shown(&self, slot: KeyNumber) -> Option<ItemId> {
        self.tip(slot).filter(|tip| self.is_live(*tip))
    }

    /// The items of `update` that are new, each after those that it depends on.
    pub fn order<'a>(&self, update: &Update<'a>) -> Result<SmallVec<[Item<'a>; 1]>, Rejection> {
        // Each client's next clock, and its items that are still to place.
        let mut queues = SmallVec::<[(u64, u32, &[Item]); 1]>::new();
        for items in update.items.chunk_by(|a, b| a.id.client == b.id.client) {
            let (client, known) = (items[0].id.client, self.clock(items[0].id.client));
            if items.iter().take_while(|item| item.id.clock < known).any(|item| !self.matches(item)) {
                return Err(Rejection::ReusedClient(client));
            }
            queues.push((client, known, &items[items.partition_point(|item| item.end() <= known)..]));
        }
        queues.sort_unstable_by_key(|(client, ..)| *client);
        let find = |queues: &[(u64, u32, _)], client| {
            queues.binary_search_by_key(&client, |(client, ..)| *client).ok()
        };
        let clock = |queues: &[(u64, u32, _)], client| {
            find(queues, client).map_or_else(|| self.clock(client), |at| queues[at].1)
        };

        let mut ordered = SmallVec::new();
        let mut waiting = SmallVec::<[usize; 4]>::new();
        for start in 0..queues.len() {
            while let Some(at) = waiting.pop().or((!queues[start].2.is_empty()).then_some(start)) {
                let (_, next, items) = queues[at];
                let item =
                    items.first().and_then(|item| item.from(next)).filter(|item| item.id.clock == next);
                let item = item.ok_or(Rejection::Gap)?;
                match item.place {
                    ItemPlace::After(origin) if origin.clock >= clock(&queues, origin.client) => {
                        // No real chain of waits is longer than the number of clients: this is a cycle.
                        let other = find(&queues, origin.client).filter(|_| waiting.len() < queues.len());
                        waiting.extend([at, other.ok_or(Rejection::Gap)?]);
                    }
                    _ => {
                        (queues[at].1, queues[at].2) = (item.end(), &items[1..]);
                        ordered.push(item);
                    }
                }
            }
        }
        let known = update.deletes.iter().all(|(client, clocks)| clocks.end <= clock(&queues, *client));
        if known { Ok(ordered) } else { Err(Rejection::Gap) }
    }

    /// Whether an item that has been seen before is the same again, as far as can be told.
    fn matches(&self, item: &Item) -> bool {
        let slot = match item.place {
            ItemPlace::First(text) => self.find(&Key::parse(text)),
            ItemPlace::After(origin) => self.slot_of(origin),
        };
        self.run(item.id).is_some_and(|run| {
            slot == Some(run.slot)
                && (run.digest == UNKNOWN || [UNKNOWN, run.digest].contains(&digest(item, None)))
        })
    }

    /// Adds an item that [`Self::order`] gave to the key that [`Self::locate`] gave.
    pub fn insert(&mut self, item: &Item, slot: KeyNumber, digest: u32) {
        let origin = match item.place {
            ItemPlace::First(_) => None,
            ItemPlace::After(origin) => self.run(origin).map(|run| (origin, run.depth)),
        };
        let depth = self.keys[slot.0 as usize].add(item, origin);
        if item.id.clock == 0 && item.id.client > u32::MAX.into() {
            self.narrowed.insert(clients::narrowed(item.id.client));
        }
        let client = self.clients.entry(item.id.client).or_default();
        let at = client.runs.len();
        client.runs.push(ItemRun { clock: item.id.clock, digest, slot, depth });
        client.end = item.end();
        client.live.resize(at / 64 + 1, 0);
        client.live[at / 64] |= u64::from(!matches!(item.content, ItemContent::Tombstones(_))) << (at % 64);
    }

    /// Deletes known items. `each` is told the clock and the key of those that were live.
    pub fn delete(&mut self, client: u64, clocks: Range<u32>, mut each: impl FnMut(u32, KeyNumber)) {
        let client = self.clients.get_mut(&client).expect("only known items are deleted");
        let (first, last) = (client.position(clocks.start), client.position(clocks.end - 1));
        for word in first / 64..=last / 64 {
            let (low, high) = (first.saturating_sub(word * 64), (last - word * 64).min(63));
            let mut dying = client.live[word] & (u64::MAX << low) & (u64::MAX >> (63 - high));
            client.live[word] ^= dying;
            while dying != 0 {
                let run = &client.runs[word * 64 + dying.trailing_zeros() as usize];
                each(run.clock, run.slot);
                dying &= dying - 1;
            }
        }
    }

    /// Whether [`Self::delete`] would find any of these items live. They need not be known.
    pub fn has_live(&self, client: u64, clocks: &Range<u32>) -> bool {
        let Some(client) = self.clients.get(&client).filter(|it| clocks.end <= it.end) else { return false };
        let mut runs = client.position(clocks.start)..=client.position(clocks.end - 1);
        runs.any(|at| client.live[at / 64] >> (at % 64) & 1 == 1)
    }

    /// Whether a known item has a value, and nobody has said that it is deleted.
    pub fn is_live(&self, id: ItemId) -> bool {
        let client = &self.clients[&id.client];
        let at = client.position(id.clock);
        client.live[at / 64] >> (at % 64) & 1 == 1
    }
}
