//! The constants of every material, end to end in one buffer.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use setdress_pack::Id;
use wgpu::BufferUsages;

use super::arena::Arena;
use super::textures::TextureStore;
use crate::gpu::Gpu;
use crate::layouts::TEXTURE_SLOTS;
use crate::scene::{SceneAssets, SceneMaterial};
use crate::{Error, Result};

pub(crate) const ROW_BYTES: usize = 16;
/// A block ends with this many bytes for each texture slot; the last four of each are its array layer.
const SLOT_BYTES: usize = 2 * ROW_BYTES;
/// Smaller than any uniform window.
const BLOCK_BYTES_MAX: usize = 4096;

pub(crate) struct BlockStore {
    pub rows: Arena<1>,
    blocks: HashMap<Id, (Range<u32>, Vec<u8>)>,
}

impl BlockStore {
    pub fn new(gpu: &Gpu) -> Self {
        let usage = if gpu.uniform_window.is_some() { BufferUsages::UNIFORM } else { BufferUsages::STORAGE };
        Self { rows: Arena::new(gpu, "materials", usage, [ROW_BYTES]), blocks: HashMap::default() }
    }

    /// Uploads the blocks that differ from what the GPU has.
    pub fn sync(
        &mut self,
        gpu: &Gpu,
        assets: &SceneAssets,
        textures: &TextureStore,
        uploaded: &mut u64,
    ) -> Result<()> {
        let used: HashSet<Id> = assets.materials.iter().map(|(_, material)| material.id).collect();
        for (_, (rows, _)) in self.blocks.extract_if(|id, _| !used.contains(id)) {
            self.rows.release(rows);
        }
        for (_, material) in &assets.materials {
            let bytes = block(material, textures)?;
            if self.blocks.get(&material.id).is_some_and(|(_, resident)| *resident == bytes) {
                continue;
            }
            if let Some((rows, _)) = self.blocks.remove(&material.id) {
                self.rows.release(rows);
            }
            // Aligned to its own size, a block never straddles two uniform windows.
            let length = (bytes.len() / ROW_BYTES).next_power_of_two();
            let rows = self.rows.allocate(gpu, length, length as u32)?;
            *uploaded += self.rows.write(gpu, 0, rows.start, &bytes);
            self.blocks.insert(material.id, (rows, bytes));
        }
        Ok(())
    }

    pub fn first_row(&self, material: Id) -> u32 {
        self.blocks[&material].0.start
    }
}

/// The cooked constants, with each texture's layer filled in.
fn block(material: &SceneMaterial, textures: &TextureStore) -> Result<Vec<u8>> {
    let mut bytes = material.cooked.constants.clone();
    let slots = material.cooked.textures.iter().map(|binding| binding.slot as usize + 1).max().unwrap_or(0);
    let fits = (slots * SLOT_BYTES..=BLOCK_BYTES_MAX).contains(&bytes.len())
        && bytes.len().is_multiple_of(ROW_BYTES);
    if !fits || slots > TEXTURE_SLOTS as usize {
        let problem = "its constants are not a material block".to_owned();
        return Err(Error::Asset { kind: "material", id: material.id, problem });
    }
    for binding in &material.cooked.textures {
        let end = bytes.len() - (slots - 1 - binding.slot as usize) * SLOT_BYTES;
        bytes[end - 4..end].copy_from_slice(&(textures.layers[&binding.texture].layer as f32).to_le_bytes());
    }
    Ok(bytes)
}
