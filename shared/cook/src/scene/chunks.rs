//! Chunks are the leaves of a binary trie over node ids.
//!
//! So a move changes one chunk, an addition splits at most one, and the same nodes give the same chunks in
//! whatever order they came.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashSet;
use rayon::prelude::*;
use setdress_model::{Id, Level, Object};
use setdress_pack::{self as pack, Chunk, CookedLevel, Entry, Kind};

use super::{SceneNode, node};
use crate::assets::AssetRequest;
use crate::counts::RefCounts;
use crate::reader::{LevelReader, Reads};

/// Few enough that the patch for one move is a few kilobytes.
const MAX_CHUNK_NODES: usize = 64;

#[derive(Default)]
pub(crate) struct Chunks {
    nodes: BTreeMap<u128, Object>,
    leaves: BTreeMap<IdPrefix, Dependencies>,
    /// What all chunks need and read.
    pub needs: RefCounts<AssetRequest>,
    reads: RefCounts<Id>,
}

/// What one chunk's nodes need and read.
struct Dependencies {
    needs: Vec<AssetRequest>,
    reads: Reads,
}

/// The ids that start with some prefix. It is written as the prefix and then a one bit, which is also the
/// chunk's id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct IdPrefix(u128);

impl IdPrefix {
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

impl Chunks {
    pub(super) fn contains(&self, id: Id) -> bool {
        self.nodes.contains_key(&number(id))
    }

    pub(super) fn replace_all(
        &mut self,
        mut nodes: Vec<SceneNode>,
        level: &Level,
        cooked: &mut CookedLevel,
    ) -> usize {
        self.remove_leaves(IdPrefix::ALL, cooked);
        nodes.par_sort_unstable_by_key(|node| number(node.id));
        self.nodes = nodes.into_iter().map(|node| (number(node.id), node.object)).collect();
        self.regroup(None, level, cooked)
    }

    /// Takes out the nodes with these `ids` and puts in `nodes`, which are among them. It also cooks again
    /// the chunks that read one of `assets`.
    pub(super) fn replace(
        &mut self,
        ids: &[Id],
        nodes: Vec<SceneNode>,
        assets: &HashSet<Id>,
        level: &Level,
        cooked: &mut CookedLevel,
    ) -> usize {
        let mut changed: Vec<_> = ids.iter().copied().map(number).collect();
        for id in &changed {
            self.nodes.remove(id);
        }
        self.nodes.extend(nodes.into_iter().map(|node| (number(node.id), node.object)));
        if assets.iter().any(|id| self.reads.contains(id)) {
            let readers = self.leaves.iter().filter(|(_, it)| it.reads.iter().any(|id| assets.contains(id)));
            changed.extend(readers.map(|(prefix, _)| prefix.0));
        }
        changed.sort_unstable();
        self.regroup(Some(&changed), level, cooked)
    }

    /// Cooks the chunks that hold the `changed` ids, or all chunks, and returns how many nodes they have.
    fn regroup(&mut self, changed: Option<&[u128]>, level: &Level, cooked: &mut CookedLevel) -> usize {
        let (mut leaves, mut total) = (Vec::new(), 0);
        let mut pending = vec![(IdPrefix::ALL, changed)];
        while let Some((prefix, changed)) = pending.pop() {
            if changed.is_some_and(<[_]>::is_empty) {
                continue;
            }
            let count = self.nodes.range(prefix.ids()).take(MAX_CHUNK_NODES + 1).count();
            if count <= MAX_CHUNK_NODES {
                self.remove_leaves(prefix, cooked);
                if count > 0 {
                    leaves.push(prefix);
                }
                total += count;
                continue;
            }
            // Both halves of a chunk that splits are new, whichever of them the change is in.
            let splits = self.leaves.contains_key(&prefix);
            if splits {
                self.remove_leaves(prefix, cooked);
            }
            let halves =
                changed.filter(|_| !splits).map(|ids| ids.split_at(ids.partition_point(|&id| id < prefix.0)));
            pending
                .extend(prefix.halves().into_iter().zip([halves.map(|ids| ids.0), halves.map(|ids| ids.1)]));
        }
        let chunks: Vec<_> =
            leaves.par_iter().with_min_len(4).map(|prefix| self.cook(*prefix, level)).collect();
        for (prefix, (entry, dependencies)) in leaves.into_iter().zip(chunks) {
            self.needs.add_all(&dependencies.needs);
            self.reads.add_all(&dependencies.reads);
            self.leaves.insert(prefix, dependencies);
            cooked.insert(prefix.key(), entry);
        }
        total
    }

    fn cook(&self, prefix: IdPrefix, level: &Level) -> (Entry, Dependencies) {
        let (mut reader, mut needs, mut nodes) = (LevelReader::new(level), Vec::new(), Vec::new());
        for (number, object) in self.nodes.range(prefix.ids()) {
            nodes.push(node::cook(Id::from_bytes(number.to_be_bytes()), object, &mut reader, &mut needs));
        }
        (Entry::encode(&Chunk { nodes }), Dependencies { needs, reads: reader.reads })
    }

    fn remove_leaves(&mut self, prefix: IdPrefix, cooked: &mut CookedLevel) {
        let inside = IdPrefix(*prefix.ids().start())..=IdPrefix(*prefix.ids().end());
        for (leaf, dependencies) in self.leaves.extract_if(inside, |_, _| true) {
            self.needs.remove_all(&dependencies.needs);
            self.reads.remove_all(&dependencies.reads);
            cooked.remove(leaf.key());
        }
    }
}
