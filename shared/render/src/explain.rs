//! The frame debugger: every batch, and why it could not join the one before.

use serde::{Deserialize, Serialize};
use setdress_pack::Topology;

use crate::batch::DrawBatch;
use crate::encode::FramePass;
use crate::layouts::InstanceData;
use crate::resident::Resident;
use crate::scene::{Scene, SceneMaterial, SceneObject};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PassReport {
    pub name: String,
    /// Culling, sorting, recording and submitting.
    pub cpu_ms: f64,
    /// From submitting the pass until the adapter had finished it.
    pub gpu_ms: f64,
    pub batches: Vec<BatchReport>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchReport {
    pub objects: u64,
    pub triangles: u64,
    /// The level of detail; 0 is the full geometry.
    pub lod: u8,
    /// The node, material and shader variant of its first object.
    pub node: String,
    pub material: String,
    pub variant: String,
    /// Why it is not part of the batch before.
    pub reason: String,
}

impl DrawBatch {
    pub(crate) fn triangles(&self) -> u64 {
        match self.key.topology {
            Topology::Triangles => self.indices.len() as u64 / 3 * self.instances.len() as u64,
            Topology::Lines | Topology::Points => 0,
        }
    }
}

pub(crate) struct Explainer<'a> {
    pub scene: &'a Scene,
    pub resident: &'a Resident,
    pub instances: &'a [InstanceData],
    pub batching: bool,
}

impl Explainer<'_> {
    pub fn batches(&self, pass: &FramePass) -> Vec<BatchReport> {
        let mut reports = Vec::new();
        for part in &pass.parts {
            let mut previous = None;
            for batch in part.list.batches() {
                let reason = previous
                    .replace(batch)
                    .map_or("first of its view".into(), |before| self.reason(before, batch));
                if self.batching {
                    reports.push(self.report(batch, reason));
                } else {
                    let singles = batch
                        .instances
                        .clone()
                        .map(|index| DrawBatch { instances: index..index + 1, ..batch.clone() });
                    reports.extend(singles.map(|single| self.report(&single, "batching is off".into())));
                }
            }
        }
        reports
    }

    fn report(&self, batch: &DrawBatch, reason: String) -> BatchReport {
        let (object, material) = self.object(batch.instances.start);
        let variant = [&material.variant.shader].into_iter().chain(&material.variant.keywords);
        BatchReport {
            objects: batch.instances.len() as u64,
            triangles: batch.triangles(),
            lod: batch.key.lod,
            node: self.scene.node_name(object.node).unwrap_or_default().to_owned(),
            material: material.cooked.name.clone(),
            variant: variant.map(String::as_str).collect::<Vec<_>>().join("+"),
            reason,
        }
    }

    fn object(&self, instance: u32) -> (&SceneObject, &SceneMaterial) {
        let object = &self.scene.objects[self.instances[instance as usize].id as usize - 1];
        (object, &self.scene.assets.materials[object.material as usize])
    }

    fn reason(&self, before: &DrawBatch, batch: &DrawBatch) -> String {
        let ((old_object, old_material), (object, material)) =
            (self.object(before.instances.end - 1), self.object(batch.instances.start));
        let (old, new) = (before.key, batch.key);
        let name = &material.cooked.name;
        let cause = if old.program != new.program {
            program_reason(old_material, material)
        } else if old.topology != new.topology {
            format!("{:?} after {:?}", new.topology, old.topology).to_lowercase()
        } else if old.texture_set != new.texture_set {
            let [old, new] =
                [old, new].map(|key| &self.resident.texture_sets[key.texture_set as usize].slots);
            let differing = old.iter().zip(new).find(|(old, new)| old != new);
            differing.map_or_else(String::new, |(old, new)| {
                let slot = material.variant.textures.get(new.slot as usize).map_or("texture", String::as_str);
                let [old_size, size] =
                    [old, new].map(|slot| format!("{}x{}", slot.class.width, slot.class.height));
                let difference = if size != old_size {
                    format!("is {size}, not {old_size}")
                } else if old.class != new.class {
                    "has another format".to_owned()
                } else if old.sampler != new.sampler {
                    "has another sampler".to_owned()
                } else {
                    "is in another texture array, since the first is full".to_owned()
                };
                format!("the {slot} of material {name:?} {difference}")
            })
        } else if old_object.shape != object.shape {
            "other geometry".to_owned()
        } else if old.lod != new.lod {
            format!("level of detail {} after {}", new.lod, old.lod)
        } else if old.is_mirrored != new.is_mirrored {
            "mirrored and unmirrored objects wind differently".to_owned()
        } else {
            format!("material {name:?} is in another window onto the uniform buffer of materials")
        };
        let is_sorted = self.resident.programs[new.program as usize].is_blended;
        if is_sorted { format!("{cause} (blended objects are drawn from back to front)") } else { cause }
    }
}

fn program_reason(before: &SceneMaterial, material: &SceneMaterial) -> String {
    let (old, new) = (&before.variant, &material.variant);
    let added = new.keywords.iter().filter(|it| !old.keywords.contains(it)).map(|it| format!("sets {it}"));
    let dropped = old.keywords.iter().filter(|it| !new.keywords.contains(it)).map(|it| format!("lacks {it}"));
    let keywords: Vec<String> = added.chain(dropped).collect();
    let difference = if old.shader != new.shader {
        format!("uses shader {}", new.shader)
    } else if !keywords.is_empty() {
        keywords.join(" and ")
    } else if material.cooked.double_sided {
        "is double-sided".to_owned()
    } else {
        "is single-sided".to_owned()
    };
    format!("material {:?} {difference}, unlike {:?}", material.cooked.name, before.cooked.name)
}
