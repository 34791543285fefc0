//! Meshes and skins.

use setdress_geometry::Shape;
use setdress_import::{AtPlace, Result, invalid};
use setdress_model::{BlobHash, Kind, Value, field};

use super::Importer;
use super::draft::{CarriedPart, ObjectDraft};
use crate::carried::DataList;
use crate::file::document::{DRACO, Mesh, Primitive, Skin};
use crate::file::primitive;

impl Importer<'_> {
    pub(super) fn meshes(&mut self) -> Result<()> {
        let (geometries, blobs) = primitive::read_all(self.data, |geometry| {
            let blob = geometry.encode()?;
            Ok((BlobHash::of(&blob), blob))
        })?;
        self.import_all(Kind::Mesh, "meshes", &self.data.document.meshes, |importer, mesh, draft| {
            let drawn =
                (0..mesh.primitives.len()).filter_map(|index| geometries.get(&(draft.index(), index)));
            let hashes: Vec<_> = drawn.map(|position| blobs[*position].0).collect();
            draft.set(field::GEOMETRY, Value::list(hashes));
            importer.mesh(mesh, draft)
        })?;
        self.blobs.extend(blobs);
        Ok(())
    }

    fn mesh(&mut self, mesh: &Mesh, draft: &mut ObjectDraft) -> Result<()> {
        draft.describe(&mesh.name, &mesh.extensions, &[], &mesh.extras)?;
        draft.set_weights(&mesh.weights);
        let data = self.data;
        let drawn = mesh.primitives.iter().enumerate().filter(|(_, it)| !primitive::is_empty(data, it));
        for (slot, (index, primitive)) in drawn.enumerate() {
            self.slot(slot, primitive, draft).at_entry("primitives", index)?;
        }
        Ok(())
    }

    fn slot(&mut self, slot: usize, primitive: &Primitive, draft: &mut ObjectDraft) -> Result<()> {
        let material = self.optional_id(Kind::Material, "materials", primitive.material).at("material")?;
        draft.set(field::MATERIALS.entry(slot), material);
        let part = CarriedPart::new(&primitive.extensions, &[DRACO], primitive.extras.as_ref())?;
        draft.carry(format_args!("slot {slot}"), part);
        self.use_accessors(primitive);
        Ok(())
    }

    pub(super) fn use_accessors(&mut self, primitive: &Primitive) {
        let attributes = primitive.targets.iter().chain([&primitive.attributes]).flat_map(|set| set.values());
        self.used.extend(attributes.chain(&primitive.indices));
    }

    pub(super) fn skin(&mut self, skin: &Skin, draft: &mut ObjectDraft) -> Result<()> {
        draft.describe(&skin.name, &skin.extensions, &[], &skin.extras)?;
        let joints = skin.joints.iter().map(|joint| self.id(Kind::Node, "nodes", *joint));
        draft.set(field::JOINTS, Value::list(joints.collect::<Result<Vec<_>>>().at("joints")?));
        draft.set(field::SKELETON, self.optional_id(Kind::Node, "nodes", skin.skeleton).at("skeleton")?);
        let Some(accessor) = skin.inverse_bind_matrices else { return Ok(()) };
        let mut store = || {
            let (matrices, joints) = (self.data.array_of(accessor, Shape::Mat4)?.len(), skin.joints.len());
            if matrices < joints {
                return Err(invalid!("there are {matrices} matrices for {joints} joints"));
            }
            self.store_entry(DataList::Accessors, accessor)
        };
        draft.set(field::INVERSE_BIND_MATRICES, store().at("inverseBindMatrices")?);
        Ok(())
    }
}
