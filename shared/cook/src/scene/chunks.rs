//! Chunks are the leaves of a binary trie over node ids.
//!
//! So a move changes one chunk, an addition splits at most one, and the same nodes give the same chunks in
//! whatever order they came.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use rayon::prelude::*;
use setdress_model::Id;
use setdress_pack::{self as pack, CookedLevel, Entry, Kind};

use super::CookedNode;

/// Few enough that the patch for one move is a few kilobytes.
const MAX_CHUNK_NODES: usize = 64;

#[derive(Default)]
pub(super) struct Chunks {
    nodes: BTreeMap<u128, Box<CookedNode>>,
    leaves: BTreeSet<Span>,
}

/// The ids that start with some prefix. It is written as the prefix and then a one bit, which is also the
/// chunk's id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span(u128);

impl Span {
    const ALL: Self = Self(1 << 127);

    fn marker(self) -> u128 {
        1 << self.0.trailing_zeros()
    }

    fn ids(self) -> RangeInclusive<u128> {
        self.0 - self.marker()..=self.0 + (self.marker() - 1)
    }

    fn halves(self) -> [Self; 2] {
        [Self(self.0 - self.marker() / 2), Self(self.0 + self.marker() / 2)]
    }

    fn key(self) -> pack::Key {
        Kind::Chunk.key(pack::Id(self.0.to_be_bytes()))
    }
}

fn number(id: Id) -> u128 {
    u128::from_be_bytes(*id.as_bytes())
}

#[expect(clippy::vec_box, reason = "nodes are large, and are sorted and moved as boxes")]
impl Chunks {
    pub fn nodes(&self) -> impl Iterator<Item = &CookedNode> {
        self.nodes.values().map(Box::as_ref)
    }

    pub fn contains(&self, id: Id) -> bool {
        self.nodes.contains_key(&number(id))
    }

    pub fn replace_all(&mut self, nodes: Vec<Box<CookedNode>>, cooked: &mut CookedLevel) {
        self.remove_leaves(Span::ALL, cooked);
        let mut nodes: Vec<_> = nodes.into_par_iter().map(|node| (number(node.id), node)).collect();
        nodes.par_sort_unstable_by_key(|(number, _)| *number);
        self.nodes = nodes.into_iter().collect();
        self.regroup(None, cooked);
    }

    /// Takes out the nodes with these `ids`, which are in order, and puts in `nodes`, which are among them.
    pub fn replace(
        &mut self,
        ids: &[Id],
        nodes: Vec<Box<CookedNode>>,
        cooked: &mut CookedLevel,
    ) -> Vec<Box<CookedNode>> {
        let ids: Vec<_> = ids.iter().copied().map(number).collect();
        let old = ids.iter().filter_map(|id| self.nodes.remove(id)).collect();
        self.nodes.extend(nodes.into_iter().map(|node| (number(node.id), node)));
        self.regroup(Some(&ids), cooked);
        old
    }

    /// Writes the chunks that hold the `changed` ids, or all chunks.
    fn regroup(&mut self, changed: Option<&[u128]>, cooked: &mut CookedLevel) {
        let mut leaves = Vec::new();
        let mut pending = vec![(Span::ALL, changed)];
        while let Some((span, changed)) = pending.pop() {
            if changed.is_some_and(<[_]>::is_empty) {
                continue;
            }
            let count = self.nodes.range(span.ids()).take(MAX_CHUNK_NODES + 1).count();
            if count <= MAX_CHUNK_NODES {
                self.remove_leaves(span, cooked);
                leaves.extend((count > 0).then_some(span));
                continue;
            }
            // Both halves of a chunk that splits are new, whichever of them the change is in.
            let splits = self.leaves.remove(&span) && cooked.remove(span.key());
            let halves =
                changed.filter(|_| !splits).map(|ids| ids.split_at(ids.partition_point(|&id| id < span.0)));
            pending.extend(span.halves().into_iter().zip([halves.map(|ids| ids.0), halves.map(|ids| ids.1)]));
        }
        let encode = |span: &Span| {
            let nodes: Vec<_> = self.nodes.range(span.ids()).map(|(_, node)| &node.bytes[..]).collect();
            Entry::chunk(&nodes)
        };
        let entries: Vec<_> = leaves.par_iter().with_min_len(16).map(encode).collect();
        for (span, entry) in leaves.into_iter().zip(entries) {
            self.leaves.insert(span);
            cooked.insert(span.key(), entry);
        }
    }

    fn remove_leaves(&mut self, span: Span, cooked: &mut CookedLevel) {
        for leaf in self.leaves.extract_if(Span(*span.ids().start())..=Span(*span.ids().end()), |_| true) {
            cooked.remove(leaf.key());
        }
    }
}
