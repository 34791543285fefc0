//! Whether the author of an item had seen its key's current value.

use std::ops::RangeInclusive;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::{
    Malformed,
    lib0::{Reader, Write},
    update::{ItemId, ItemPlace},
};

/// Held writes to one key could grow the set for ever. Forgetting one can only hold a write.
const MAX_SPANS: usize = 256;

/// The items of one key that were written in sight of its current value.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Freshness {
    /// The client whose write was last accepted. With none, the record's value stands, and an item with
    /// no origin has seen it.
    writer: Option<u64>,
    fresh: SmallVec<[(u64, RangeInclusive<u32>); 1]>,
}

impl Freshness {
    /// The usual state, which needs no [`KeyFreshness`]: the key shows the item that was last accepted, if it has any.
    pub fn usual(tip: Option<ItemId>) -> Self {
        let fresh = tip.iter().map(|tip| (tip.client, tip.clock..=tip.clock)).collect();
        Self { writer: tip.map(|tip| tip.client), fresh }
    }

    fn contains(&self, item: ItemId) -> bool {
        self.fresh.iter().any(|(client, clocks)| *client == item.client && clocks.contains(&item.clock))
    }

    pub fn follows_fresh(&self, place: ItemPlace) -> bool {
        match place {
            ItemPlace::First(_) => self.writer.is_none(),
            ItemPlace::After(origin) => self.contains(origin),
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

/// A key's freshness, with an item of the key to name it by.
pub(super) type KeyFreshness = (ItemId, Freshness);

pub(super) fn encode<'a>(marks: impl Iterator<Item = &'a KeyFreshness>) -> Bytes {
    let mut out = Vec::new();
    for (item, Freshness { writer, fresh }) in marks {
        out.number(item.client);
        out.number(item.clock);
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

pub(super) fn decode(bytes: &[u8]) -> Result<Vec<KeyFreshness>, Malformed> {
    let (mut marks, mut reader) = (Vec::new(), Reader(bytes));
    while !reader.0.is_empty() {
        let (item, count) = (ItemId { client: reader.number()?, clock: reader.clock()? }, reader.number()?);
        // The stored form has a short way to say that the state is the usual one.
        if count == 0 {
            marks.push((item, Freshness::usual(Some(item))));
            continue;
        }
        let writer = (reader.byte()? != 0).then(|| reader.number()).transpose()?;
        let span = |_| Ok((reader.number()?, reader.clock()?..=reader.clock()?));
        marks.push((item, Freshness { writer, fresh: (1..count).map(span).collect::<Result<_, _>>()? }));
    }
    Ok(marks)
}
