//! Which of a key's items shows, by Yjs's rule.
//!
//! A key's items form a tree, each below the one that it replaced. Yjs shows the item that is reached by
//! always going on to the child with the highest client id. An item that has left that path never returns
//! to it, so the path is all that there is to keep.

use std::ops::Range;

use smallvec::SmallVec;

use crate::update::{Item, ItemId};

/// The place in its chain that an item had when it arrived. It may have lost it since.
#[derive(Clone, Copy)]
pub(super) struct Depth(u32);

const LOST: Depth = Depth(u32::MAX);

#[derive(Default)]
pub(super) struct Chain(SmallVec<[(u64, Range<u32>); 1]>);

impl Chain {
    /// The item that shows, unless it is deleted.
    pub fn tip(&self) -> Option<ItemId> {
        self.0.last().map(|(client, clocks)| ItemId { client: *client, clock: clocks.end - 1 })
    }

    /// Adds an item that replaced `origin`, or else nothing.
    pub fn add(&mut self, item: &Item, origin: Option<(ItemId, Depth)>) -> Depth {
        let depth = origin.map_or(0, |(_, Depth(above))| above as usize + 1);
        let mut rival = self.0.get(depth).map(|(client, _)| *client);
        if let Some((origin, _)) = origin {
            match self.0.get(depth - 1) {
                Some((client, clocks)) if *client == origin.client && clocks.contains(&origin.clock) => {
                    rival = (origin.clock + 1 < clocks.end).then_some(*client).or(rival);
                }
                _ => return LOST,
            }
        }
        if rival >= Some(item.id.client) {
            return LOST;
        }
        self.0.truncate(depth);
        if let (Some((origin, _)), Some((_, clocks))) = (origin, self.0.last_mut()) {
            clocks.end = origin.clock + 1;
        }
        self.0.push((item.id.client, item.id.clock..item.end()));
        Depth(depth as u32)
    }
}

#[cfg(test)]
mod tests {
    use yrs::{Any, Doc, Map, Out, Transact, updates::decoder::Decode};

    use super::super::index::Index;
    use crate::{
        ROOT,
        update::{Item, ItemContent, ItemId, ItemPlace, UpdateBuilder},
    };

    #[test]
    fn the_tip_of_any_tree_of_items_is_what_yrs_shows() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut index, doc, mut known) = (Index::default(), Doc::new(), Vec::new());
            let map = doc.get_or_insert_map(ROOT);
            for _ in 0..20 {
                let client = random.u64(1..5);
                let id = ItemId { client, clock: index.clock(client) };
                let (value, recent) = ([client as u8, id.clock as u8], known.len().saturating_sub(6));
                let origin = known.get(random.usize(recent..=known.len()));
                let place = origin.map_or(ItemPlace::First("key"), |origin| ItemPlace::After(*origin));
                let erased = ItemContent::Tombstones(random.u32(1..4));
                let item = Item {
                    id,
                    place,
                    content: if random.u8(..4) == 0 { erased } else { ItemContent::Binary(&value) },
                };
                known.extend((id.clock..item.end()).map(|clock| ItemId { client, clock }));

                let slot = index.locate(place);
                index.insert(&item, slot, 0);
                let mut update = UpdateBuilder::default();
                update.push(&item);
                doc.transact_mut().apply_update(yrs::Update::decode_v1(&update.encode()).unwrap()).unwrap();

                let shown =
                    index.shown(slot).map(|tip| Any::Buffer([tip.client as u8, tip.clock as u8].into()));
                assert_eq!(map.get(&doc.transact(), "key"), shown.map(Out::Any), "seed {seed}");
            }
        }
    }
}
