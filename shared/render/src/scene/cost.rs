//! What a level costs to draw, from any camera and on any adapter.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use setdress_pack::{Id, Topology};

use super::Scene;
use crate::Result;

/// With everything in view, at full detail and without shadows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    pub objects: u64,
    /// One for each set of objects that can be instanced together.
    pub draw_calls: u64,
    pub triangles: u64,
    pub variants: u64,
    /// As cooked, with mips.
    pub texture_bytes: u64,
}

impl Scene {
    pub fn cost(&self) -> Result<Cost> {
        let mut textures = HashMap::default();
        let mut states = HashMap::default();
        let mut state_of_look = HashMap::default();
        for (index, look) in &self.assets.looks {
            let mut arrays = Vec::new();
            for binding in &look.material.textures {
                if !textures.contains_key(&binding.texture) {
                    let texture = self.level.texture(binding.texture)?;
                    let bytes: usize = texture.mips.iter().map(|mip| mip.len()).sum();
                    textures.insert(
                        binding.texture,
                        ((texture.format, texture.srgb, texture.width, texture.height), bytes),
                    );
                }
                arrays.push((textures[&binding.texture].0, binding.sampler));
            }
            let next = states.len();
            let state = (look.material.variant, look.material.double_sided, arrays);
            state_of_look.insert(index as u32, *states.entry(state).or_insert(next));
        }
        let mut batches = HashSet::default();
        let mut triangles = 0;
        for (_, object) in &self.objects {
            batches.insert((state_of_look[&object.look], object.shape, object.mirrored));
            let geometry = &self.assets.shapes[object.shape as usize].geometry;
            if geometry.topology == Topology::Triangles {
                triangles += geometry.lods[0].indices.len() as u64 / 3;
            }
        }
        let variants: HashSet<Id> = states.keys().map(|state| state.0).collect();
        Ok(Cost {
            objects: self.objects.len() as u64,
            draw_calls: batches.len() as u64,
            triangles,
            variants: variants.len() as u64,
            texture_bytes: textures.values().map(|&(_, bytes)| bytes as u64).sum(),
        })
    }
}
