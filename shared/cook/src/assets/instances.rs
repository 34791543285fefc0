//! The tables that baking gives to scattered meshes.

use setdress_geometry::Geometry;
use setdress_model::BlobHash;
use setdress_pack::{Instances, Transform};
use setdress_world::INSTANCE_ATTRIBUTES;

use super::AssetCooker;
use crate::Cause;

impl AssetCooker<'_> {
    pub(super) fn instances(&self, blob: BlobHash) -> Result<Instances, Cause> {
        let table = Geometry::decode(&(self.inputs.blobs)(blob)?)?;
        let [translations, rotations, scales] = INSTANCE_ATTRIBUTES;
        let vectors = |name| table.attribute(name, [0.0; 3]).unwrap_or_default().into_iter();
        let rotations = table.attribute(rotations, [0.0; 4]).unwrap_or_default();
        let all = vectors(translations).zip(rotations).zip(vectors(scales));
        Ok(Instances(
            all.map(|((translation, rotation), scale)| Transform { translation, rotation, scale }).collect(),
        ))
    }
}
