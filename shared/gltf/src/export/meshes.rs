//! Meshes and skins.

use setdress_blob::placeholder;
use setdress_geometry::{Array, Geometry};
use setdress_import::{Loss, Result};
use setdress_model::{BlobHash, Id, Object, Value, field};

use super::carried::Common;
use super::{Exporter, OwnFields};
use crate::carried::DataList;
use crate::file::document::{Mesh, Primitive, Skin};

impl Exporter<'_> {
    pub(super) fn mesh(&mut self, id: Id, object: &Object) -> Result<Mesh> {
        let carried = self.carried_json(id, object);
        let Common { name, extensions, extras, .. } = self.common(&carried, object)?;
        let materials = object.value(&field::MATERIALS);
        let mut primitives = Vec::new();
        for (slot, hash) in object.geometry_slots().into_iter().enumerate() {
            let Common { extensions, extras, .. } = self.part(&carried, &format!("slot {slot}"))?;
            let material = self.indices.index(materials.get(&slot.to_string()).and_then(Value::as_id));
            primitives.push(Primitive { material, extensions, extras, ..self.primitive(id, hash)? });
        }
        let weights = self.weights(id, object, target_count(&primitives));
        Ok(Mesh { name, primitives, weights, extensions, extras })
    }

    fn primitive(&mut self, mesh: Id, hash: BlobHash) -> Result<Primitive> {
        if !self.primitives.contains_key(&hash) {
            let geometry = self.decoded(mesh, hash, Geometry::decode)?.unwrap_or_else(placeholder::geometry);
            let primitive = self.writer.primitive(&geometry);
            self.primitives.insert(hash, primitive);
        }
        Ok(self.primitives[&hash].clone())
    }

    /// The weights of a mesh or node, as many as there are morph targets.
    pub(super) fn weights(&mut self, id: Id, object: &Object, targets: usize) -> Vec<f32> {
        let mut weights = object.weights();
        if weights.len() > targets {
            self.warn(id, Loss::LeftOut("weights with no morph target are not exported"));
        }
        if !weights.is_empty() {
            weights.resize(targets, 0.0);
        }
        weights
    }

    pub(super) fn skin(&mut self, id: Id, object: &Object) -> Result<Skin> {
        let Common { name, extensions, extras, .. } = self.common(&self.carried_json(id, object), object)?;
        let matrices = match object.get(&field::INVERSE_BIND_MATRICES).and_then(|blob| blob.as_blob()) {
            Some(hash) => self.decoded(id, hash, Array::decode)?.map(|_| hash),
            None => None,
        };
        let matrices = matrices.map(|hash| self.write_blob(DataList::Accessors, hash)).transpose()?.flatten();
        let joints = object.list(&field::JOINTS);
        Ok(Skin {
            name,
            joints: joints.iter().filter_map(|joint| self.indices.index(joint.as_id())).collect(),
            inverse_bind_matrices: matrices,
            skeleton: self.indices.index(object.id(&field::SKELETON)),
            extensions,
            extras,
        })
    }
}

pub fn target_count(primitives: &[Primitive]) -> usize {
    primitives.first().map_or(0, |primitive| primitive.targets.len())
}
