//! Which entries go in a pack, and which of them are compressed together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;
use setdress_pack::{Block, CookedLevel, Entry, Id, Key, Kind, LibraryName, Manifest, Pack, PackError};

/// A block is closed once it holds this much: enough to compress well, little to read for one entry.
const BLOCK_BYTES: usize = 512 * 1024;

/// How a pack is laid out. None of it changes what the mounted level is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Packing {
    pub shaders: ShaderShipping,
    /// The mount point and name of the pack's shader libraries.
    pub library: Option<LibraryName>,
}

/// Where the shaders of a pack's materials go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ShaderShipping {
    /// One library per format, of only the shaders that the bases lack.
    #[default]
    Shared,
    /// One library per format, of all that this pack's materials use.
    SelfContained,
    /// A copy beside each of these materials, if it is in the pack. The others share a library.
    Inline(BTreeSet<Id>),
}

/// What a pack holds.
#[derive(Clone, Debug, Serialize)]
pub struct PackSummary {
    /// How many shader stages, over all formats.
    pub shaders: usize,
    pub entries: usize,
    pub removed: usize,
    pub bytes_by_kind: BTreeMap<&'static str, usize>,
    pub content: Id,
    pub base: Option<Id>,
}

impl PackSummary {
    pub fn of(pack: &Pack) -> Self {
        let mut bytes_by_kind = BTreeMap::new();
        for block in &pack.blocks {
            if let Some(first) = block.keys().next() {
                *bytes_by_kind.entry(first.kind.name()).or_default() += block.stored_bytes();
            }
        }
        let Manifest { content, base, ref removed, .. } = pack.manifest;
        let (shaders, entries) = (pack.shader_count(), pack.entries().count());
        Self { shaders, entries, removed: removed.len(), bytes_by_kind, content, base }
    }
}

/// Fills in `{level}` and `{revision}` in the name of a shader library.
pub fn library_name(pattern: &str, level: &str, revision: u64) -> Result<LibraryName, PackError> {
    let level = level.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    pattern.replace("{level}", &level).replace("{revision}", &revision.to_string()).to_lowercase().try_into()
}

/// A pack of the whole `level`, or a patch that turns `base` into it. It reads only the hashes of `base`.
pub fn pack(level: &CookedLevel, base: Option<&CookedLevel>, packing: &Packing) -> Result<Pack, PackError> {
    let changes = level.changes_since(base.unwrap_or(&CookedLevel::default()));
    let (held, removed): (Vec<Key>, Vec<Key>) =
        changes.into_iter().partition(|&key| level.entry(key).is_some());
    let mut held = BTreeSet::from_iter(held);
    let mut groups = Vec::new();
    match &packing.shaders {
        ShaderShipping::Shared => {}
        ShaderShipping::SelfContained => held.extend(shaders_of(level, &materials_reached(level, &held)?)?),
        ShaderShipping::Inline(chosen) => {
            let (inline, others): (Vec<_>, Vec<_>) =
                materials_reached(level, &held)?.into_iter().partition(|id| chosen.contains(id));
            let shared = shaders_of(level, &others)?;
            for id in inline {
                let (material, shaders) = (Kind::Material.key(id), shaders_of(level, &[id])?);
                for key in shaders.difference(&shared).chain([&material]) {
                    held.remove(key);
                }
                groups.push([material].into_iter().chain(shaders).collect());
            }
        }
    }
    groups.extend(group(level, held));

    let compress = |keys: &Vec<Key>| {
        let entry = |&key| Ok((key, level.entry(key).ok_or(PackError::Missing(key))?));
        let entries: Vec<(Key, &Entry)> = keys.iter().map(entry).collect::<Result<_, PackError>>()?;
        Block::compress(&entries, compression_level(keys[0].kind)).map(Arc::new)
    };
    let blocks = groups.par_iter().with_max_len(1).map(compress).collect::<Result<_, _>>()?;
    let (base, content) = (base.map(CookedLevel::content), level.content());
    Ok(Pack { manifest: Manifest { base, content, library: packing.library.clone(), removed }, blocks })
}

/// The materials that are `held` themselves, or whose variant is because their shader was edited.
fn materials_reached(level: &CookedLevel, held: &BTreeSet<Key>) -> Result<Vec<Id>, PackError> {
    let variants = held.iter().filter(|key| matches!(key.kind, Kind::Variant(_)));
    let variants: BTreeSet<Id> = variants.map(|key| key.id).collect();
    let mut reached = Vec::new();
    for id in level.ids(Kind::Material) {
        if held.contains(&Kind::Material.key(id)) || variants.contains(&level.material(id)?.variant) {
            reached.push(id);
        }
    }
    Ok(reached)
}

/// The variants of these materials in every format, and their stages.
fn shaders_of(level: &CookedLevel, materials: &[Id]) -> Result<BTreeSet<Key>, PackError> {
    let variants: BTreeSet<Id> =
        materials.iter().map(|&id| Ok(level.material(id)?.variant)).collect::<Result<_, PackError>>()?;
    let mut keys = BTreeSet::new();
    for format in level.settings()?.shader_formats {
        for &id in &variants {
            keys.insert(Kind::Variant(format).key(id));
            keys.extend(level.variant(format, id)?.stages().map(|stage| Kind::Stage(format).key(stage)));
        }
    }
    Ok(keys)
}

/// Splits keys into blocks of one kind each. A texture is alone in its block, to be read on its own.
fn group(level: &CookedLevel, keys: BTreeSet<Key>) -> Vec<Vec<Key>> {
    let mut groups: Vec<Vec<Key>> = Vec::new();
    let mut bytes = 0;
    for key in keys {
        let size = level.entry(key).map_or(0, Entry::size);
        match groups.last_mut() {
            Some(open)
                if open[0].kind == key.kind && key.kind != Kind::Texture && bytes + size <= BLOCK_BYTES =>
            {
                open.push(key);
                bytes += size;
            }
            _ => {
                groups.push(vec![key]);
                bytes = size;
            }
        }
    }
    groups
}

/// Zstandard's level. Chunks and geometry are mostly ids and numbers, on which more effort gains little.
fn compression_level(kind: Kind) -> i32 {
    if matches!(kind, Kind::Chunk | Kind::Geometry) { 1 } else { 3 }
}
