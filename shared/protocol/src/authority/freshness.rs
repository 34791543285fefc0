//! Whether the author of an item had seen its key's current value.

use std::ops::RangeInclusive;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{
    Malformed,
    lib0::{Reader, Write},
    update::{ItemId, Place},
};

/// Held writes to one key could grow the set for ever. Forgetting one can only hold a write.
const MAX_SPANS: usize = 256;

/// The items of one key that were written in sight of its current value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Freshness {
    /// The client whose write was last accepted. With none, the record's value stands, and an item with
    /// no origin has seen it.
    writer: Option<u64>,
    fresh: SmallVec<[(u64, RangeInclusive<u32>); 1]>,
    /// Some item of the key, by which the stored form names it.
    pub latest: ItemId,
}

impl Default for Freshness {
    fn default() -> Self {
        Self { writer: None, fresh: SmallVec::new(), latest: ItemId { client: 0, clock: 0 } }
    }
}

impl Freshness {
    fn contains(&self, item: ItemId) -> bool {
        self.fresh.iter().any(|(client, clocks)| *client == item.client && clocks.contains(&item.clock))
    }

    pub fn follows_fresh(&self, place: Place) -> bool {
        match place {
            Place::First(_) => self.writer.is_none(),
            Place::After(origin) => self.contains(origin),
        }
    }

    pub fn saw_current(&self, item: ItemId) -> bool {
        self.contains(item) || self.writer == Some(item.client)
    }

    /// Whether nobody but `client` has changed the value.
    pub fn is_left_to(&self, client: u64) -> bool {
        self.writer.is_none_or(|writer| writer == client)
    }

    pub fn join(&mut self, first: ItemId, last: ItemId) {
        self.latest = last;
        if self.contains(first) {
            return;
        }
        match self.fresh.last_mut() {
            Some((client, clocks)) if *client == first.client && clocks.end() + 1 == first.clock => {
                *clocks = *clocks.start()..=last.clock;
            }
            _ => self.fresh.push((first.client, first.clock..=last.clock)),
        }
        if self.fresh.len() > MAX_SPANS {
            self.fresh.remove(1);
        }
    }

    /// The key has a new value, which no item has seen yet.
    pub fn reset(&mut self, writer: u64) {
        self.writer = Some(writer);
        self.fresh.clear();
    }
}

/// The usual state, that of a key whose latest item was accepted, has a form of its own.
const SIMPLE: u64 = 0;

pub(super) fn encode<'a>(states: impl Iterator<Item = &'a Freshness>) -> Bytes {
    let mut out = Vec::new();
    for Freshness { writer, fresh, latest } in states {
        out.number(latest.client);
        out.number(latest.clock);
        if *writer == Some(latest.client) && fresh[..] == [(latest.client, latest.clock..=latest.clock)] {
            out.number(SIMPLE);
            continue;
        }
        out.count(fresh.len() + 1);
        out.push(writer.is_some().into());
        writer.inspect(|writer| out.number(*writer));
        for (client, clocks) in fresh {
            out.number(*client);
            out.number(*clocks.start());
            out.number(*clocks.end());
        }
    }
    out.into()
}

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<Freshness>, Malformed> {
    let (mut states, mut reader) = (Vec::new(), Reader(bytes));
    while !reader.0.is_empty() {
        let latest = ItemId { client: reader.number()?, clock: reader.clock()? };
        let mut state = Freshness { latest, ..Freshness::default() };
        match reader.number()? {
            SIMPLE => {
                state.reset(latest.client);
                state.join(latest, latest);
            }
            count => {
                state.writer = (reader.byte()? != 0).then(|| reader.number()).transpose()?;
                for _ in 1..count {
                    state.fresh.push((reader.number()?, reader.clock()?..=reader.clock()?));
                }
            }
        }
        states.push(state);
    }
    Ok(states)
}
