//! A hash map that is cheap to copy.

use std::{
    hash::{BuildHasher, Hash},
    sync::{Arc, LazyLock},
};

use foldhash::{HashMap, quality::RandomState};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const SHARDS: usize = 256;

/// One hasher for the process, so that equal keys are in the same shard of any two maps.
static SHARDING: LazyLock<RandomState> = LazyLock::new(RandomState::default);

type Shard<K, V> = Option<Arc<HashMap<K, V>>>;

/// A map in shards that copies share until one of them writes. Taking a snapshot of a million entries
/// costs 256 reference counts, so a room can hand its state to a slow reader and carry on.
#[derive(Clone, Debug)]
pub struct SharedMap<K, V> {
    /// Empty until the first write.
    shards: Vec<Shard<K, V>>,
    len: usize,
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { shards: Vec::new(), len: 0 }
    }
}

impl<K: Hash + Eq + Clone, V: Clone> SharedMap<K, V> {
    fn index(key: &K) -> usize {
        SHARDING.hash_one(key) as usize % SHARDS
    }

    fn shard_mut(&mut self, key: &K) -> &mut HashMap<K, V> {
        if self.shards.is_empty() {
            self.shards.resize(SHARDS, None);
        }
        Arc::make_mut(self.shards[Self::index(key)].get_or_insert_default())
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.shards.get(Self::index(key))?.as_ref()?.get(key)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.get(key)?;
        self.shard_mut(key).get_mut(key)
    }

    pub fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.len += usize::from(self.get(&key).is_none());
        self.shard_mut(&key).entry(key).or_default()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let old = self.shard_mut(&key).insert(key, value);
        self.len += usize::from(old.is_none());
        old
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.get(key)?;
        self.len -= 1;
        self.shard_mut(key).remove(key)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.shards.iter().flatten().flat_map(|shard| shard.iter())
    }

    /// The entries that `other` may not have alike: those outside the shards that the two share.
    pub fn unshared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a K, &'a V)> {
        let own = self.shards.iter().enumerate().filter_map(|(index, shard)| {
            let theirs = other.shards.get(index).and_then(Option::as_ref);
            shard.as_ref().filter(|shard| !theirs.is_some_and(|theirs| Arc::ptr_eq(shard, theirs)))
        });
        own.flat_map(|shard| shard.iter())
    }
}

impl<K: Hash + Eq + Clone, V: Clone> FromIterator<(K, V)> for SharedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        // Filling one shard at a time keeps it in the processor's cache.
        let entries = entries.into_iter();
        let room = entries.size_hint().0 / SHARDS * 9 / 8;
        let mut lists = Vec::from_iter((0..SHARDS).map(|_| Vec::with_capacity(room)));
        entries.for_each(|entry| lists[Self::index(&entry.0)].push(entry));
        let shard = |list: Vec<_>| (!list.is_empty()).then(|| Arc::new(HashMap::from_iter(list)));
        let shards: Vec<Shard<K, V>> = lists.into_iter().map(shard).collect();
        Self { len: shards.iter().flatten().map(|shard| shard.len()).sum(), shards }
    }
}

/// A list of pairs.
impl<K: Hash + Eq + Clone + Serialize, V: Clone + Serialize> Serialize for SharedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.iter().collect::<Vec<_>>().serialize(serializer)
    }
}

impl<'de, K: Hash + Eq + Clone + Deserialize<'de>, V: Clone + Deserialize<'de>> Deserialize<'de>
    for SharedMap<K, V>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from_iter)
    }
}
