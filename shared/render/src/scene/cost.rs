//! What a level costs to draw, from any camera and on any adapter.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use setdress_pack::{CookedLevel, Id, Texture, TextureFormat, Topology};

use super::Scene;
use crate::Result;
use crate::damage::Damage;

/// With everything in view, at full detail and without shadows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// One for each set of objects that can be instanced together.
    pub draw_calls: u64,
    pub triangles: u64,
    pub variants: u64,
    /// As cooked, with mips.
    pub texture_bytes: u64,
}

/// What a texture must share with others to be in their array: format, sRGB, width and height.
type TextureClass = (TextureFormat, bool, u32, u32);

/// Measures one revision after another, without a GPU.
#[derive(Default)]
pub struct CostMeter {
    scene: Scene,
    /// With their bytes.
    textures: HashMap<Id, (TextureClass, u64)>,
}

impl CostMeter {
    pub fn measure(&mut self, level: &CookedLevel) -> Result<Cost> {
        self.scene.update(level, &mut Damage::Everything)?;
        let Scene { assets, objects, .. } = &self.scene;
        let mut textures = HashSet::default();
        let mut states = HashMap::default();
        let mut state_of_material = vec![0; assets.materials.capacity()];
        for (index, material) in &assets.materials {
            let mut arrays = Vec::new();
            for binding in &material.cooked.textures {
                if let Entry::Vacant(entry) = self.textures.entry(binding.texture) {
                    let Texture { format, srgb, width, height, mips } = level.texture(binding.texture)?;
                    let bytes = mips.iter().map(|mip| mip.len() as u64).sum();
                    entry.insert(((format, srgb, width, height), bytes));
                }
                textures.insert(binding.texture);
                arrays.push((self.textures[&binding.texture].0, binding.sampler));
            }
            let next = states.len();
            state_of_material[index] = *states
                .entry((material.cooked.variant, material.cooked.double_sided, arrays))
                .or_insert(next);
        }
        let mut batches = HashSet::default();
        let mut triangles = 0;
        for (_, object) in objects {
            batches.insert((state_of_material[object.material as usize], object.shape, object.mirrored));
            let geometry = &assets.shapes[object.shape as usize].geometry;
            if geometry.topology == Topology::Triangles {
                triangles += geometry.lods[0].indices.len() as u64 / 3;
            }
        }
        Ok(Cost {
            draw_calls: batches.len() as u64,
            triangles,
            variants: states.keys().map(|state| state.0).collect::<HashSet<Id>>().len() as u64,
            texture_bytes: textures.iter().map(|texture| self.textures[texture].1).sum(),
        })
    }
}
