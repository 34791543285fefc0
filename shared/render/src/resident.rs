//! What stays on the GPU between frames, and the state that each material needs in each pass.

mod arena;
mod blocks;
mod geometry;
mod textures;

use std::collections::{BTreeMap, BTreeSet};

use setdress_pack::{AlphaMode, PassKind, Sampler};
use smallvec::SmallVec;
use wgpu::BindingResource;

use self::blocks::{BlockStore, ROW_BYTES};
use self::geometry::GeometryStore;
use self::textures::{Class, TextureStore};
use crate::gpu::Gpu;
use crate::layouts::{BLOCKS_BINDING, FRAME_GROUP, TEXTURES_GROUP, bind_group};
use crate::pipelines::{Pipelines, Program};
use crate::scene::{Scene, SceneMaterial};
use crate::{Error, Result};

const PASSES: [PassKind; 4] = [PassKind::Forward, PassKind::Sunlit, PassKind::Shadow, PassKind::Picking];

/// What must be bound to draw a material in one pass. Programs and texture sets are numbered in an
/// order that only their content decides, so sorting by number gives the same picture every time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DrawState {
    pub program: u32,
    pub texture_set: u32,
    /// The byte at which the uniform window onto the material blocks starts.
    pub window: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct DrawMaterial {
    /// Counted from the start of its window.
    pub block_row: u32,
    pub is_blended: bool,
    /// Its shader moves vertices, so every one of them matters.
    pub displaces: bool,
    states: [DrawState; PASSES.len()],
}

impl DrawMaterial {
    pub fn state(&self, pass: PassKind) -> DrawState {
        self.states[pass as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub slot: u32,
    pub class: Class,
    pub sampler: Sampler,
    pub array: u32,
}

type Slots = SmallVec<[Slot; 2]>;

pub(crate) struct TextureSet {
    pub slots: Slots,
    pub group: Option<wgpu::BindGroup>,
}

pub(crate) struct Resident {
    pub geometry: GeometryStore,
    pub blocks: BlockStore,
    /// By the material's index in the scene.
    pub materials: Vec<DrawMaterial>,
    pub programs: Vec<Program>,
    pub texture_sets: Vec<TextureSet>,
    textures: TextureStore,
    version: Option<u64>,
}

impl Resident {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            geometry: GeometryStore::new(gpu),
            blocks: BlockStore::new(gpu),
            materials: Vec::new(),
            programs: Vec::new(),
            texture_sets: Vec::new(),
            textures: TextureStore::default(),
            version: None,
        }
    }

    /// Uploads what the GPU lacks of `scene`, and returns how many bytes that was.
    pub fn sync(&mut self, gpu: &Gpu, scene: &Scene, pipelines: &mut Pipelines) -> Result<u64> {
        let mut uploaded = 0;
        if self.version != Some(scene.assets.version) {
            let bindings = scene.assets.materials.iter().flat_map(|(_, material)| &material.cooked.textures);
            let textures: BTreeSet<_> = bindings.map(|binding| binding.texture).collect();
            self.geometry.sync(gpu, &scene.assets, &mut uploaded)?;
            self.textures.sync(gpu, &scene.level, &textures, &mut uploaded)?;
            self.blocks.sync(gpu, &scene.assets, &self.textures, &mut uploaded)?;
            self.number_states(gpu, scene, pipelines)?;
            self.version = Some(scene.assets.version);
        }
        Ok(uploaded)
    }

    fn number_states(&mut self, gpu: &Gpu, scene: &Scene, pipelines: &mut Pipelines) -> Result<()> {
        self.materials = vec![DrawMaterial::default(); scene.assets.materials.capacity()];
        let mut programs: BTreeMap<Program, Vec<(usize, PassKind)>> = BTreeMap::new();
        let mut texture_sets: BTreeMap<Slots, Vec<(usize, PassKind)>> = BTreeMap::new();
        for (index, material) in &scene.assets.materials {
            let byte = u64::from(self.blocks.first_row(material.id)) * ROW_BYTES as u64;
            let window = gpu.uniform_window.map_or(0, |bytes| byte - byte % bytes);
            self.materials[index].block_row = ((byte - window) / ROW_BYTES as u64) as u32;
            self.materials[index].is_blended = material.cooked.alpha_mode == AlphaMode::Blend;
            self.materials[index].displaces = material.variant.reach > 0.0;
            for kind in PASSES {
                let (program, slots, reads_block) = self.needs(scene, material, kind, pipelines)?;
                programs.entry(program).or_default().push((index, kind));
                texture_sets.entry(slots).or_default().push((index, kind));
                self.materials[index].states[kind as usize].window =
                    if reads_block { window as u32 } else { 0 };
            }
        }
        self.programs.clear();
        for (number, (program, users)) in (0..).zip(programs) {
            for (material, pass) in users {
                self.materials[material].states[pass as usize].program = number;
            }
            self.programs.push(program);
        }
        self.texture_sets.clear();
        for (number, (slots, users)) in (0..).zip(texture_sets) {
            for (material, pass) in users {
                self.materials[material].states[pass as usize].texture_set = number;
            }
            let group = (!slots.is_empty()).then(|| self.bind(gpu, &slots, pipelines));
            self.texture_sets.push(TextureSet { slots, group });
        }
        pipelines.trim(&self.programs);
        Ok(())
    }

    /// A pass is bound only to what its stages read, so what they ignore breaks none of its batches.
    fn needs(
        &self,
        scene: &Scene,
        material: &SceneMaterial,
        kind: PassKind,
        pipelines: &mut Pipelines,
    ) -> Result<(Program, Slots, bool)> {
        let pass =
            material.variant.passes.iter().find(|pass| pass.kind == kind).ok_or_else(|| Error::Asset {
                kind: "material",
                id: material.id,
                problem: format!("its shader has no {kind:?} pass"),
            })?;
        let mut slots = Slots::new();
        let mut reads_block = false;
        for stage in pass.fragment.into_iter().chain([pass.vertex]) {
            for read in &pipelines.stage(&scene.level, stage)?.bindings {
                reads_block |= (read.group, read.binding) == (FRAME_GROUP, BLOCKS_BINDING);
                let mut bound = material.cooked.textures.iter().filter(|_| read.group == TEXTURES_GROUP);
                if let Some(binding) = bound.find(|binding| 2 * binding.slot == read.binding) {
                    let layer = self.textures.layers[&binding.texture];
                    slots.push(Slot {
                        slot: binding.slot,
                        class: layer.class,
                        sampler: binding.sampler,
                        array: layer.array,
                    });
                }
            }
        }
        let program = Program {
            kind,
            is_masked: material.cooked.alpha_mode != AlphaMode::Opaque,
            is_blended: material.cooked.alpha_mode == AlphaMode::Blend
                && matches!(kind, PassKind::Forward | PassKind::Sunlit),
            vertex: pass.vertex,
            fragment: pass.fragment,
            // Either side of a wall stops the light.
            is_double_sided: material.cooked.double_sided || kind == PassKind::Shadow,
            texture_slots: slot_bits(&slots),
        };
        Ok((program, slots, reads_block))
    }

    fn bind(&mut self, gpu: &Gpu, slots: &[Slot], pipelines: &mut Pipelines) -> wgpu::BindGroup {
        let mut resources = Vec::new();
        for slot in slots.iter() {
            let view = self.textures.view(slot.class, slot.array);
            resources.push((slot.slot, view, self.textures.sampler(gpu, slot.sampler)));
        }
        let entries = resources.iter().flat_map(|(slot, view, sampler)| {
            [
                (2 * slot, BindingResource::TextureView(view)),
                (2 * slot + 1, BindingResource::Sampler(sampler)),
            ]
        });
        bind_group(gpu, &pipelines.layouts.textures(gpu, slot_bits(slots)), entries)
    }
}

fn slot_bits(slots: &[Slot]) -> u16 {
    slots.iter().fold(0, |bits, slot| bits | 1 << slot.slot)
}
