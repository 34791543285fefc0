//! A cooked level: the entries that a game or a renderer reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::entry::{decode, encode};
use crate::instances::PackedInstances;
use crate::packed_geometry::PackedGeometry;
use crate::*;

/// Entries whose ids start alike. Clones of a level share each shard until one of them changes it.
type Shard = Arc<BTreeMap<Id, Entry>>;

/// What a level is once cooked, whether it comes from mounted packs or straight from the cook.
///
/// Clones are cheap. Each getter decodes its entry afresh, so keep what you need again.
#[derive(Clone, Debug, Default)]
pub struct CookedLevel {
    shards: BTreeMap<(Kind, u8), Shard>,
}

fn shard_of(key: Key) -> (Kind, u8) {
    (key.kind, key.id.0[0] >> 2)
}

impl CookedLevel {
    /// Adds or replaces an entry.
    pub fn insert(&mut self, key: Key, entry: Entry) {
        Arc::make_mut(self.shards.entry(shard_of(key)).or_default()).insert(key.id, entry);
    }

    /// Removes an entry, and says whether the level had it.
    pub fn remove(&mut self, key: Key) -> bool {
        self.shards.get_mut(&shard_of(key)).and_then(|shard| Arc::make_mut(shard).remove(&key.id)).is_some()
    }

    /// An entry, if the level has it.
    pub fn entry(&self, key: Key) -> Option<&Entry> {
        self.shards.get(&shard_of(key))?.get(&key.id)
    }

    /// The hash of an entry, if the level has it.
    pub fn hash(&self, key: Key) -> Option<Id> {
        self.entry(key).map(Entry::hash)
    }

    /// All entries, in order of key.
    pub fn entries(&self) -> impl Iterator<Item = (Key, &Entry)> {
        (self.shards.iter())
            .flat_map(|(&(kind, _), shard)| shard.iter().map(move |(&id, entry)| (kind.key(id), entry)))
    }

    /// The ids of all entries of one kind, in order.
    pub fn ids(&self, kind: Kind) -> impl Iterator<Item = Id> {
        self.shards.range((kind, 0)..=(kind, u8::MAX)).flat_map(|(_, shard)| shard.keys().copied())
    }

    /// The keys that were added, changed or removed since `earlier`, in order.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Key> {
        let mut changes = BTreeSet::new();
        for (one, other) in [(self, earlier), (earlier, self)] {
            for (name, shard) in &one.shards {
                let counterpart = other.shards.get(name);
                if counterpart.is_some_and(|counterpart| Arc::ptr_eq(shard, counterpart)) {
                    continue;
                }
                let hash_there = |id| counterpart?.get(id).map(Entry::hash);
                let changed = shard.iter().filter(|(id, entry)| hash_there(id) != Some(entry.hash()));
                changes.extend(changed.map(|(&id, _)| name.0.key(id)));
            }
        }
        changes.into_iter().collect()
    }

    /// A hash of what the level is, however it was split into packs.
    pub fn content(&self) -> Id {
        let mut listing = Vec::new();
        for ((kind, _), shard) in &self.shards {
            let kind = encode(kind);
            for (id, entry) in shard.iter() {
                listing.extend_from_slice(&kind);
                listing.extend_from_slice(&id.0);
                listing.extend_from_slice(&entry.hash().0);
            }
        }
        Id::of(&listing)
    }

    /// An entry's encoded bytes, checked against its hash.
    pub fn bytes(&self, key: Key) -> Result<Bytes, PackError> {
        self.entry(key).ok_or(PackError::Missing(key))?.bytes().map_err(damaged(key))
    }

    fn decode<T: DeserializeOwned>(&self, key: Key) -> Result<T, PackError> {
        decode(&self.bytes(key)?).map_err(damaged(key))
    }

    pub fn settings(&self) -> Result<Settings, PackError> {
        self.decode(Key::SETTINGS)
    }

    pub fn chunk(&self, id: Id) -> Result<Chunk, PackError> {
        self.decode(Kind::Chunk.key(id))
    }

    pub fn mesh(&self, id: Id) -> Result<Mesh, PackError> {
        self.decode(Kind::Mesh.key(id))
    }

    pub fn material(&self, id: Id) -> Result<Material, PackError> {
        self.decode(Kind::Material.key(id))
    }

    pub fn skin(&self, id: Id) -> Result<Skin, PackError> {
        self.decode(Kind::Skin.key(id))
    }

    pub fn animation(&self, id: Id) -> Result<Animation, PackError> {
        self.decode(Kind::Animation.key(id))
    }

    pub fn variant(&self, format: ShaderFormat, id: Id) -> Result<Variant, PackError> {
        self.decode(Kind::Variant(format).key(id))
    }

    pub fn stage(&self, format: ShaderFormat, id: Id) -> Result<Stage, PackError> {
        self.decode(Kind::Stage(format).key(id))
    }

    pub fn geometry(&self, id: Id) -> Result<Geometry, PackError> {
        let key = Kind::Geometry.key(id);
        self.decode::<PackedGeometry>(key)?.try_into().map_err(damaged(key))
    }

    pub fn instances(&self, id: Id) -> Result<Instances, PackError> {
        let key = Kind::Instances.key(id);
        self.decode::<PackedInstances>(key)?.try_into().map_err(damaged(key))
    }

    pub fn texture(&self, id: Id) -> Result<Texture, PackError> {
        let key = Kind::Texture.key(id);
        let texture: Texture = self.decode(key)?;
        texture.check().map_err(damaged(key))?;
        Ok(texture)
    }

    /// A variant in `format` or, if no mounted library of that native format has it, in its portable one.
    pub fn best_variant(&self, format: ShaderFormat, id: Id) -> Result<(ShaderFormat, Variant), PackError> {
        let is_missing = self.entry(Kind::Variant(format).key(id)).is_none();
        let format = format.portable().filter(|_| is_missing).unwrap_or(format);
        Ok((format, self.variant(format, id)?))
    }
}

pub(crate) fn damaged<Reason: Into<String>>(key: Key) -> impl Fn(Reason) -> PackError {
    move |reason| PackError::DamagedEntry { key, reason: reason.into() }
}
