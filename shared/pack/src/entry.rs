//! An asset's bytes, in memory or still inside a pack.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Block, Id};

/// The encoded form of one asset, and its hash. Clones share the bytes.
#[derive(Clone, Debug)]
pub struct Entry {
    hash: Id,
    storage: Storage,
}

#[derive(Clone, Debug)]
enum Storage {
    Memory(Bytes),
    Packed(Arc<Block>, Range<usize>),
}

impl Entry {
    /// Encodes an asset.
    ///
    /// # Panics
    ///
    /// If a geometry's indices do not form whole primitives.
    pub fn encode(asset: &impl Serialize) -> Self {
        let bytes = Bytes::from(encode(asset));
        Self { hash: Id::of(&bytes), storage: Storage::Memory(bytes) }
    }

    pub(crate) fn packed(hash: Id, block: Arc<Block>, range: Range<usize>) -> Self {
        Self { hash, storage: Storage::Packed(block, range) }
    }

    /// The hash of the encoded bytes.
    pub fn hash(&self) -> Id {
        self.hash
    }

    /// The number of encoded bytes, before a pack's compression.
    pub fn size(&self) -> usize {
        match &self.storage {
            Storage::Memory(bytes) => bytes.len(),
            Storage::Packed(_, range) => range.len(),
        }
    }

    /// The encoded bytes, or how they are damaged.
    pub fn bytes(&self) -> Result<Bytes, String> {
        match &self.storage {
            Storage::Memory(bytes) => Ok(bytes.clone()),
            Storage::Packed(block, range) => {
                let bytes = block.decompress()?.slice(range.clone());
                if Id::of(&bytes) == self.hash { Ok(bytes) } else { Err("its hash does not match".into()) }
            }
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every stored type knows its length")
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        Ok(_) => Err("it has bytes after its end".into()),
        Err(error) => Err(format!("it does not decode ({error})")),
    }
}
