//! The pack file: a header, a manifest, then blocks of entries that are compressed together.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::entry::{decode, encode};
use crate::level::damaged;
use crate::{Entry, Id, Key, Kind, LibraryName, PackError};

const MAGIC: [u8; 8] = *b"SETDPACK";
/// The version of the file and of every entry's encoding.
pub const FORMAT_VERSION: u32 = 1;
/// The magic, the version, the manifest's length and the manifest's hash.
const HEADER_BYTES: usize = 32;
/// The most that one block may hold once decompressed.
pub const MAX_BLOCK_BYTES: usize = 1 << 30;

/// What a pack does to a level, apart from the entries that it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The [content](crate::CookedLevel::content) of the bases, which makes this pack a patch.
    pub base: Option<Id>,
    /// The content once this pack is mounted.
    pub content: Id,
    /// The mount point and name of this pack's shader libraries.
    pub library: Option<LibraryName>,
    /// The entries of the bases that the level no longer has.
    pub removed: Vec<Key>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct BlockListing {
    stored_bytes: u32,
    stored_hash: Id,
    entries: Vec<EntryListing>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct EntryListing {
    key: Key,
    /// Left out where it is the key's id.
    hash: Option<Id>,
    bytes: u32,
}

/// Entries that are compressed together, and decompressed when one of them is first read.
#[derive(Debug)]
pub struct Block {
    listing: BlockListing,
    /// Absent if only the manifest was read.
    stored: Option<Bytes>,
    decompressed: OnceLock<Bytes>,
}

impl Block {
    /// Compresses `entries` at a Zstandard level.
    pub fn compress(entries: &[(Key, &Entry)], level: i32) -> Result<Self, PackError> {
        let size = entries.iter().map(|(_, entry)| entry.size()).sum();
        if size > MAX_BLOCK_BYTES {
            return Err(PackError::TooLarge(size));
        }
        let mut plain = Vec::with_capacity(size);
        for (key, entry) in entries {
            plain.extend_from_slice(&entry.bytes().map_err(damaged(*key))?);
        }
        let stored = zstd::bulk::compress(&plain, level)?;
        let list = |&(key, entry): &(Key, &Entry)| {
            let hash = Some(entry.hash()).filter(|&hash| hash != key.id);
            EntryListing { key, hash, bytes: entry.size() as u32 }
        };
        let listing = BlockListing {
            stored_bytes: stored.len() as u32,
            stored_hash: Id::of(&stored),
            entries: entries.iter().map(list).collect(),
        };
        Ok(Self { listing, stored: Some(stored.into()), decompressed: OnceLock::new() })
    }

    /// The keys of the entries that it holds.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.listing.entries.iter().map(|entry| entry.key)
    }

    /// Its size in the file.
    pub fn stored_bytes(&self) -> usize {
        self.listing.stored_bytes as usize
    }

    pub(crate) fn decompress(&self) -> Result<Bytes, String> {
        if let Some(plain) = self.decompressed.get() {
            return Ok(plain.clone());
        }
        let stored = self.stored.as_ref().ok_or("only its pack's manifest was read")?;
        let size = self.listing.plain_bytes() as usize;
        let plain = zstd::bulk::decompress(stored, size)
            .map_err(|error| format!("its block does not decompress ({error})"))?;
        if plain.len() != size {
            return Err("its block has the wrong size".into());
        }
        // A lone entry is large and read once, so keeping it would only double the memory.
        let lone = self.listing.entries.len() == 1;
        Ok(if lone { plain.into() } else { self.decompressed.get_or_init(|| plain.into()).clone() })
    }
}

impl BlockListing {
    fn plain_bytes(&self) -> u64 {
        self.entries.iter().map(|entry| u64::from(entry.bytes)).sum()
    }
}

/// A whole level or a patch. Clones share the data.
#[derive(Clone, Debug)]
pub struct Pack {
    pub manifest: Manifest,
    pub blocks: Vec<Arc<Block>>,
}

impl Pack {
    /// Reads the file at `path`, as [`Pack::from_bytes`] does.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, PackError> {
        Self::from_bytes(std::fs::read(path)?)
    }

    /// Checks every byte against its hash, and decompresses nothing. To map a file and not read it,
    /// pass `Bytes::from_owner(map)`.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self, PackError> {
        let bytes: Bytes = bytes.into();
        let mut rest = &bytes[..];
        let (manifest, listings) = read_manifest(&mut rest)?;
        let mut blocks = Vec::new();
        for listing in listings {
            let stored = rest.split_off(..listing.stored_bytes as usize).ok_or(PackError::Truncated)?;
            if Id::of(stored) != listing.stored_hash {
                let first = listing.entries[0].key;
                return Err(PackError::Damaged(format!("the block that holds {first} has the wrong hash")));
            }
            let stored = Some(bytes.slice_ref(stored));
            blocks.push(Arc::new(Block { listing, stored, decompressed: OnceLock::new() }));
        }
        if !rest.is_empty() {
            return Err(PackError::Damaged("it has bytes after its end".into()));
        }
        Ok(Self { manifest, blocks })
    }

    /// Reads only the start of a pack. It mounts and serves as the base of a new patch, but its entries
    /// cannot be read.
    pub fn read_manifest(mut reader: impl Read) -> Result<Self, PackError> {
        let (manifest, listings) = read_manifest(&mut reader)?;
        let block = |listing| Arc::new(Block { listing, stored: None, decompressed: OnceLock::new() });
        Ok(Self { manifest, blocks: listings.into_iter().map(block).collect() })
    }

    /// The file's bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>, PackError> {
        let listings: Vec<_> = self.blocks.iter().map(|block| &block.listing).collect();
        let manifest = encode(&(&self.manifest, listings));
        let length = u32::try_from(manifest.len()).or(Err(PackError::TooLarge(manifest.len())))?;
        let (version, length, hash) = (FORMAT_VERSION.to_le_bytes(), length.to_le_bytes(), Id::of(&manifest));
        let mut parts = vec![&MAGIC[..], &version, &length, &hash.0, &manifest];
        for block in &self.blocks {
            parts.push(block.stored.as_ref().ok_or(PackError::Truncated)?);
        }
        Ok(parts.concat())
    }

    /// The entries in file order. Inline shaders come once for each material that carries them.
    pub fn entries(&self) -> impl Iterator<Item = (Key, Entry)> {
        self.blocks.iter().flat_map(|block| {
            let mut end = 0;
            block.listing.entries.iter().map(move |listing| {
                let start = end;
                end += listing.bytes as usize;
                let hash = listing.hash.unwrap_or(listing.key.id);
                (listing.key, Entry::packed(hash, block.clone(), start..end))
            })
        })
    }

    /// How many shader stages the file holds, over all formats.
    pub fn shader_count(&self) -> usize {
        let keys = self.blocks.iter().flat_map(|block| block.keys());
        keys.filter(|key| matches!(key.kind, Kind::Stage(_))).count()
    }
}

fn read_manifest(reader: &mut impl Read) -> Result<(Manifest, Vec<BlockListing>), PackError> {
    // The buffer grows as bytes arrive, since a length may lie.
    let mut read_up_to = |length: u64| {
        let mut bytes = Vec::new();
        reader.take(length).read_to_end(&mut bytes).map(|_| bytes)
    };
    let header = read_up_to(HEADER_BYTES as u64)?;
    if !header.starts_with(&MAGIC) {
        return Err(PackError::NotAPack);
    }
    if header.len() < HEADER_BYTES {
        return Err(PackError::Truncated);
    }
    let word = |offset: usize| u32::from_le_bytes(std::array::from_fn(|index| header[offset + index]));
    if word(8) != FORMAT_VERSION {
        return Err(PackError::Version(word(8)));
    }
    let bytes = read_up_to(word(12).into())?;
    if bytes.len() < word(12) as usize {
        return Err(PackError::Truncated);
    }
    if Id::of(&bytes).0 != header[16..] {
        return Err(PackError::Damaged("its manifest has the wrong hash".into()));
    }
    let (manifest, listings): (Manifest, Vec<BlockListing>) =
        decode(&bytes).map_err(|reason| PackError::Damaged(format!("in its manifest, {reason}")))?;
    if listings.iter().any(|block| block.entries.is_empty() || block.plain_bytes() > MAX_BLOCK_BYTES as u64) {
        return Err(PackError::Damaged("a block is empty or too large".into()));
    }
    Ok((manifest, listings))
}
