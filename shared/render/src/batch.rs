//! Culls a view, picks levels of detail, and sorts what is left into instanced draws.
//!
//! Two objects are always drawn in the same order, whatever else is in view. That is why a partial
//! redraw, or one with batching off, has the pixels of a full one even where surfaces coincide.

use std::ops::Range;

use foldhash::HashMap;
use glam::{Mat4, Vec3A};
use setdress_pack::{PassKind, Topology};

use crate::layouts::InstanceData;
use crate::resident::Resident;
use crate::scene::{Scene, SceneObject};
use crate::space::{Rectangle, RenderView};

/// A level of detail may stray from the full geometry by this many pixels, or shadow texels.
const LOD_ERROR_PIXELS: f32 = 0.75;

/// The cook states a typical error, and the worst is about this many times that.
const SAG_PER_ERROR: f32 = 2.0;

/// What objects must share to be one draw. The order of the fields is the order of drawing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DrawKey {
    pub program: u32,
    pub topology: Topology,
    pub texture_set: u32,
    /// Finer levels are nearer, and hide what follows.
    pub lod: u8,
    pub shape_rank: u32,
    pub is_mirrored: bool,
    pub window: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct DrawBatch {
    pub key: DrawKey,
    pub indices: Range<u32>,
    pub instances: Range<u32>,
}

/// The draws of one region of one view.
#[derive(Clone, Debug)]
pub(crate) struct DrawList {
    pub region: Rectangle,
    pub opaque: Vec<DrawBatch>,
    /// From back to front.
    pub blended: Vec<DrawBatch>,
}

impl DrawList {
    pub fn batches(&self) -> impl Iterator<Item = &DrawBatch> {
        self.opaque.iter().chain(&self.blended)
    }
}

/// Gathers the instances of every draw list of a frame into one buffer.
pub(crate) struct Batcher<'a> {
    pub scene: &'a Scene,
    pub resident: &'a Resident,
    pub instances: Vec<InstanceData>,
}

impl Batcher<'_> {
    pub fn list(&mut self, pass: PassKind, view: &RenderView, region: Rectangle) -> DrawList {
        let frustum = view.frustum(region);
        let tolerance = LOD_ERROR_PIXELS / view.pixels_per_metre();
        let blends = matches!(pass, PassKind::Forward | PassKind::Sunlit);
        let mut bins: HashMap<DrawKey, Vec<(f32, u32)>> = HashMap::default();
        let mut blended = Vec::new();
        for (index, object) in &self.scene.objects {
            if !frustum.meets(&object.bounds) || !view.reaches(&object.bounds) {
                continue;
            }
            let distance =
                if view.is_perspective() { object.bounds.distance(Vec3A::from_vec4(view.eye)) } else { 1.0 };
            let Some(key) = self.key(pass, object, tolerance * distance) else { continue };
            let entry = (view.depth(object.bounds.center()), index as u32);
            if blends && self.resident.materials[object.material as usize].is_blended {
                blended.push((key, entry));
            } else {
                bins.entry(key).or_default().push(entry);
            }
        }

        let objects = &self.scene.objects;
        let name = |index: u32| {
            let object = &objects[index as usize];
            (object.node, object.slot, object.copy)
        };
        let mut list = DrawList { region, opaque: Vec::new(), blended: Vec::new() };
        let mut bins: Vec<_> = bins.into_iter().collect();
        bins.sort_unstable_by_key(|(key, _)| *key);
        for (key, mut entries) in bins {
            // A depth map is the same in any order.
            if pass != PassKind::Shadow {
                entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| name(a.1).cmp(&name(b.1))));
            }
            for (_, index) in entries {
                self.push(&mut list.opaque, key, index);
            }
        }
        blended
            .sort_unstable_by(|(_, a), (_, b)| b.0.total_cmp(&a.0).then_with(|| name(a.1).cmp(&name(b.1))));
        for (key, (_, index)) in blended {
            self.push(&mut list.blended, key, index);
        }
        list
    }

    /// `None` for what the pass does not draw. `tolerance` is in metres.
    fn key(&self, pass: PassKind, object: &SceneObject, tolerance: f32) -> Option<DrawKey> {
        let shape = &self.resident.geometry.shapes[object.shape as usize];
        let is_shadow = pass == PassKind::Shadow;
        if is_shadow && shape.topology != Topology::Triangles {
            return None;
        }
        let material = &self.resident.materials[object.material as usize];
        let state = material.state(pass);
        let coarser = shape.lods[1..]
            .iter()
            .take_while(|lod| !material.displaces && lod.error * object.stretch <= tolerance);
        Some(DrawKey {
            program: state.program,
            topology: shape.topology,
            texture_set: state.texture_set,
            lod: coarser.take(u8::MAX.into()).count() as u8,
            shape_rank: shape.rank,
            is_mirrored: object.mirrored && !is_shadow,
            window: state.window,
        })
    }

    /// Adds an object to the last batch, or starts another.
    fn push(&mut self, batches: &mut Vec<DrawBatch>, key: DrawKey, index: u32) {
        let object = &self.scene.objects[index as usize];
        let position = self.instances.len() as u32;
        let [x, y, z, _] = Mat4::from(object.matrix).transpose().to_cols_array_2d();
        let block_row = self.resident.materials[object.material as usize].block_row;
        let lod = self.resident.geometry.shapes[object.shape as usize].lods[usize::from(key.lod)];
        let sag = lod.error * object.stretch * SAG_PER_ERROR;
        self.instances.push(InstanceData { rows: [x, y, z], block_row, id: index + 1, sag });
        match batches.last_mut() {
            Some(batch) if batch.key == key => batch.instances.end += 1,
            _ => {
                let first = lod.first_index[usize::from(key.is_mirrored)];
                let indices = first..first + lod.index_count;
                batches.push(DrawBatch { key, indices, instances: position..position + 1 });
            }
        }
    }
}
