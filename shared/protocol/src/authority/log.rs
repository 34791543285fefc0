//! The document as a list of encoded updates, so that a join or a checkpoint costs the room nothing.
//!
//! Encoding the state would stall the room for as long as the level is large. The log is in causal
//! order and in segments, so a slow link also hears something long before it has everything.

use bytes::Bytes;
use foldhash::HashMap;
use rangemap::RangeSet;

use crate::{
    Clocks, Frame, Malformed, Update,
    update::{Item, ItemContent, ItemPlace, UpdateBuilder},
};

/// About the most that one message holds.
const SEGMENT_BYTES: usize = 512 * 1024;

/// The items of one batch.
#[derive(Default)]
pub(super) struct PendingItems(Vec<UpdateBuilder>);

impl PendingItems {
    fn open(&mut self) -> &mut UpdateBuilder {
        if self.0.last().is_none_or(|builder| builder.size() >= SEGMENT_BYTES) {
            self.0.push(UpdateBuilder::default());
        }
        self.0.last_mut().expect("there is a builder")
    }

    pub fn push(&mut self, item: &Item) {
        self.open().push(item);
    }

    pub fn delete(&mut self, client: u64, clocks: std::ops::Range<u32>) {
        self.open().delete(client, clocks);
    }

    pub fn updates(&self) -> Vec<Bytes> {
        self.0.iter().map(|builder| builder.encode().into()).collect()
    }
}

/// An update, inside the frame that sends it.
#[derive(Clone)]
struct Segment {
    frame: Bytes,
    length: usize,
}

impl Segment {
    fn of(builder: &UpdateBuilder) -> Self {
        let update = builder.encode();
        Self { frame: Frame::Update(&update).encode().into_boxed_slice().into(), length: update.len() }
    }

    fn update(&self) -> Bytes {
        self.frame.slice(self.frame.len() - self.length..)
    }
}

#[derive(Default)]
pub struct Log {
    sealed: Vec<Segment>,
    open: UpdateBuilder,
    /// How many segments the latest snapshot covers.
    covered: usize,
}

impl Log {
    pub(super) fn size(&self) -> usize {
        self.sealed.iter().map(|segment| segment.length).sum::<usize>() + self.open.size()
    }

    pub(super) fn append(&mut self, draft: PendingItems) {
        for builder in draft.0 {
            self.append_builder(builder);
        }
    }

    fn append_builder(&mut self, builder: UpdateBuilder) {
        self.open.append(builder);
        if self.open.size() >= SEGMENT_BYTES / 2 {
            self.seal();
        }
    }

    fn seal(&mut self) {
        if self.open.size() > 0 {
            self.sealed.push(Segment::of(&std::mem::take(&mut self.open)));
        }
    }

    pub(super) fn updates(&self) -> Vec<Bytes> {
        self.sealed.iter().map(Segment::update).collect()
    }

    pub(super) fn snapshot(&mut self) -> Self {
        self.seal();
        self.covered = self.sealed.len();
        Self { sealed: self.sealed.clone(), ..Self::default() }
    }

    pub(super) fn adopt(&mut self, compacted: Self) {
        self.sealed.splice(..std::mem::take(&mut self.covered), compacted.sealed);
    }

    pub(super) fn catchup(&self, theirs: Clocks) -> Catchup {
        let open = (self.open.size() > 0).then(|| Segment::of(&self.open));
        Catchup {
            segments: self.sealed.iter().cloned().chain(open).collect::<Vec<_>>().into_iter(),
            theirs,
            ended: false,
        }
    }

    /// Drops the values of deleted items, and joins their tombstones where Yjs would.
    pub(super) fn compact(&mut self) -> Result<(), Malformed> {
        let mut deleted = HashMap::<u64, RangeSet<u32>>::default();
        for segment in &self.sealed {
            for (client, clocks) in Update::parse(&segment.update())?.deletes {
                deleted.entry(client).or_default().insert(clocks);
            }
        }
        for segment in std::mem::take(&mut self.sealed) {
            let bytes = segment.update();
            let Update { mut items, deletes, .. } = Update::parse(&bytes)?;
            let mut changed = false;
            for item in items.iter_mut().filter(|item| !matches!(item.content, ItemContent::Tombstones(_))) {
                if deleted.get(&item.id.client).is_some_and(|clocks| clocks.contains(&item.id.clock)) {
                    (item.content, changed) = (ItemContent::Tombstones(1), true);
                }
            }
            if !changed && segment.length >= SEGMENT_BYTES / 2 {
                self.seal();
                self.sealed.push(segment);
                continue;
            }
            items.dedup_by(|next, item| match (&mut item.content, next.content) {
                (ItemContent::Tombstones(count), ItemContent::Tombstones(more))
                    if next.id.client == item.id.client
                        && next.place
                            == ItemPlace::After(crate::update::ItemId {
                                clock: item.id.clock + *count - 1,
                                ..item.id
                            }) =>
                {
                    *count += more;
                    true
                }
                _ => false,
            });
            let mut builder = UpdateBuilder::default();
            items.iter().for_each(|item| builder.push(item));
            deletes.into_iter().for_each(|(client, clocks)| builder.delete(client, clocks));
            self.append_builder(builder);
        }
        self.seal();
        Ok(())
    }
}

/// The frames that bring one replica up to date, made as they are asked for. The last is SyncStep2.
pub struct Catchup {
    segments: std::vec::IntoIter<Segment>,
    theirs: Clocks,
    ended: bool,
}

impl Iterator for Catchup {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        for segment in self.segments.by_ref() {
            if self.theirs.0.is_empty() {
                return Some(segment.frame);
            }
            let bytes = segment.update();
            let update = Update::parse(&bytes).expect("the log holds checked updates");
            let mut lacking = UpdateBuilder::default();
            (update.items.iter().filter_map(|item| item.from(self.theirs.get(item.id.client))))
                .for_each(|item| lacking.push(&item));
            update.deletes.into_iter().for_each(|(client, clocks)| lacking.delete(client, clocks));
            if lacking.size() > 0 {
                return Some(Segment::of(&lacking).frame);
            }
        }
        (!std::mem::replace(&mut self.ended, true))
            .then(|| Frame::SyncStep2(&UpdateBuilder::default().encode()).encode().into())
    }
}
