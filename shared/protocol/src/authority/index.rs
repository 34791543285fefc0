//! Which key each item belongs to. An overwrite does not say on the wire, and yrs does not tell.

use std::{hash::BuildHasher, ops::Range};

use foldhash::{HashMap, quality::FixedState};
use rangemap::RangeSet;
use smallvec::SmallVec;

use super::Rejection;
use crate::{
    Clocks, Key, SERVER_CLIENTS, Update,
    update::{Content, Item, ItemId, Place},
};

/// Items of one key, up to the next run.
struct Run {
    clock: u32,
    /// Tells a resent item from another one under a reused client id. Zero if the value is gone.
    digest: u32,
    key: Key,
}

#[derive(Default)]
struct Client {
    runs: Vec<Run>,
    end: u32,
    deleted: RangeSet<u32>,
}

impl Client {
    fn position(&self, clock: u32) -> usize {
        // Most runs are one item long, so there are few places that it can be in, and each costs a cache miss.
        let (clock_at, surplus) = (clock as usize, self.end as usize - self.runs.len());
        let (first, last) = (clock_at.saturating_sub(surplus), clock_at.min(self.runs.len() - 1));
        first + self.runs[first + 1..last + 1].partition_point(|run| run.clock <= clock)
    }
}

#[derive(Default)]
pub(super) struct Index(HashMap<u64, Client>);

impl Index {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn runs(&self) -> usize {
        self.0.values().map(|client| client.runs.len()).sum()
    }

    pub fn clock(&self, client: u64) -> u32 {
        self.0.get(&client).map_or(0, |client| client.end)
    }

    pub fn clocks(&self) -> Clocks {
        Clocks(self.0.iter().map(|(id, client)| (*id, client.end)).collect())
    }

    fn run(&self, id: ItemId) -> Option<&Run> {
        self.0
            .get(&id.client)
            .filter(|client| id.clock < client.end)
            .map(|it| &it.runs[it.position(id.clock)])
    }

    pub fn key(&self, id: ItemId) -> Option<&Key> {
        self.run(id).map(|run| &run.key)
    }

    fn key_at(&self, place: Place) -> Option<Key> {
        match place {
            Place::First(text) => Some(Key::parse(text)),
            Place::After(origin) => self.key(origin).cloned(),
        }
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
                    Place::After(origin) if origin.clock >= clock(&queues, origin.client) => {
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
        self.run(item.id).is_some_and(|run| {
            let same_value = run.digest == 0 || [0, run.digest].contains(&digest(item));
            same_value && self.key_at(item.place).as_ref() == Some(&run.key)
        })
    }

    /// Adds an item that [`Self::order`] gave, and gives its key.
    pub fn insert(&mut self, item: &Item) -> Key {
        let key = self.key_at(item.place).expect("an item comes after its origin");
        let client = self.0.entry(item.id.client).or_default();
        client.runs.push(Run { clock: item.id.clock, digest: digest(item), key: key.clone() });
        client.end = item.end();
        key
    }

    /// The parts of `clocks` that were not known to be deleted.
    pub fn undeleted(&self, client: u64, clocks: &Range<u32>) -> SmallVec<[Range<u32>; 1]> {
        self.0.get(&client).into_iter().flat_map(|client| client.deleted.gaps(clocks)).collect()
    }

    pub fn delete(&mut self, client: u64, clocks: Range<u32>) {
        self.0.entry(client).or_default().deleted.insert(clocks);
    }

    pub fn is_deleted(&self, id: ItemId) -> bool {
        self.0.get(&id.client).is_some_and(|client| client.deleted.contains(&id.clock))
    }

    /// The keys of these known items.
    pub fn keys(&self, client: u64, clocks: Range<u32>) -> impl Iterator<Item = &Key> {
        let client = &self.0[&client];
        client.runs[client.position(clocks.start)..]
            .iter()
            .take_while(move |run| run.clock < clocks.end)
            .map(|run| &run.key)
    }
}

/// Hashes the origin and the value, not their bytes: one value has several encodings, and a replica that
/// passes an item on may choose another.
fn digest(item: &Item) -> u32 {
    let hash = |bytes: &[u8]| FixedState::default().hash_one((item.place, bytes)) as u32 | 1;
    match item.content {
        _ if item.id.client >= SERVER_CLIENTS => 0,
        Content::Tombstones(_) => 0,
        Content::Binary(bytes) => hash(bytes),
        Content::Any(_) => match super::intake::content(item) {
            Some(yrs::Any::Buffer(bytes)) => hash(&bytes),
            any => {
                hash(&any.as_ref().and_then(crate::key::read_value).map(|it| it.pack()).unwrap_or_default())
            }
        },
    }
}
