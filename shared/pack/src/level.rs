//! A cooked level: the entries that a game or a renderer reads.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};

use crate::*;

/// The encoded form of one asset, and its hash.
#[derive(Clone, Debug)]
pub struct Entry {
    hash: Id,
    bytes: Bytes,
}

impl Entry {
    /// Encodes an asset.
    pub fn encode(asset: &impl Serialize) -> Self {
        let bytes = postcard::to_stdvec(asset).expect("assets have a known length");
        Self { hash: Id::of(&bytes), bytes: bytes.into() }
    }

    /// The hash of the encoded bytes.
    pub fn hash(&self) -> Id {
        self.hash
    }
}

/// What a level is once cooked, whether it comes from mounted packs or straight from the cook.
///
/// Each getter decodes its entry afresh, so keep what you need again.
#[derive(Clone, Debug, Default)]
pub struct CookedLevel {
    entries: BTreeMap<Key, Entry>,
}

impl CookedLevel {
    /// Adds or replaces an entry.
    pub fn insert(&mut self, key: Key, entry: Entry) {
        self.entries.insert(key, entry);
    }

    /// The hash of an entry, if the level has it.
    pub fn hash(&self, key: Key) -> Option<Id> {
        self.entries.get(&key).map(Entry::hash)
    }

    /// The ids of all entries of one kind, in order.
    pub fn ids(&self, kind: Kind) -> impl Iterator<Item = Id> {
        self.entries.range(kind.key(Id([0; 16]))..=kind.key(Id([0xff; 16]))).map(|(key, _)| key.id)
    }

    /// The keys that were added, changed or removed since `earlier`, in order.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Key> {
        let keys: std::collections::BTreeSet<_> = self.entries.keys().chain(earlier.entries.keys()).collect();
        keys.into_iter().copied().filter(|&key| self.hash(key) != earlier.hash(key)).collect()
    }

    /// A hash of what the level is, however it was split into packs.
    pub fn content(&self) -> Id {
        Entry::encode(&self.entries.iter().map(|(key, entry)| (key, entry.hash)).collect::<Vec<_>>()).hash
    }

    fn decode<T: DeserializeOwned>(&self, key: Key) -> Result<T, PackError> {
        let entry = self.entries.get(&key).ok_or(PackError::Missing(key))?;
        postcard::from_bytes(&entry.bytes)
            .map_err(|error| PackError::DamagedEntry { key, reason: error.to_string() })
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

    pub fn instances(&self, id: Id) -> Result<Instances, PackError> {
        self.decode(Kind::Instances.key(id))
    }

    pub fn geometry(&self, id: Id) -> Result<Geometry, PackError> {
        self.decode(Kind::Geometry.key(id))
    }

    pub fn texture(&self, id: Id) -> Result<Texture, PackError> {
        self.decode(Kind::Texture.key(id))
    }

    pub fn variant(&self, format: ShaderFormat, id: Id) -> Result<Variant, PackError> {
        self.decode(Kind::Variant(format).key(id))
    }

    pub fn stage(&self, format: ShaderFormat, id: Id) -> Result<Stage, PackError> {
        self.decode(Kind::Stage(format).key(id))
    }
}
