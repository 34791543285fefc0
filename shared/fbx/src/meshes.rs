//! Meshes and skins.

use foldhash::{HashMap, HashSet};
use glam::{DAffine3, DMat4, Vec3};
use setdress_geometry::Array;
use setdress_import::{Draft, Loss, Result, invalid};
use setdress_model::{BlobHash, Id, Kind, Value, field};

use crate::geometry::{Triangulator, blend_channels};
use crate::importer::{Importer, place};
use crate::math::affine;
use crate::properties::draft_of;

/// A mesh's index in the scene, how many UV sets its materials need, and which slots its colours may tint.
type GeometryKey = (u32, usize, Vec<bool>);

#[derive(Default)]
pub struct Meshes {
    geometry: HashMap<GeometryKey, (Vec<BlobHash>, Vec3)>,
    /// As in glTF, a mesh comes once for each set of materials that its instances have. They share its blobs.
    assets: HashMap<(u32, Vec<Option<Id>>), Drawn>,
}

#[derive(Clone, Copy)]
pub struct Drawn {
    pub mesh: Id,
    /// Where the mesh is in its node's space.
    pub origin: Vec3,
}

impl Importer<'_> {
    /// The mesh as `node` draws it, unless it has no faces.
    pub fn mesh(&mut self, mesh: &ufbx::Mesh, node: &ufbx::Node) -> Result<Option<Drawn>> {
        let parts: Vec<_> = mesh.material_parts.iter().filter(|part| part.num_triangles > 0).collect();
        let name = self.attribute_name(&mesh.element, node);
        if parts.is_empty() {
            let loss = Loss::LeftOut("a mesh with no faces is not kept");
            self.warnings.add(place(Kind::Mesh, name), loss);
            return Ok(None);
        }
        self.budget.spend(parts.len(), 64)?;
        let (mut materials, mut uv_sets, mut tints) = (Vec::new(), 0, Vec::new());
        // A helper has the first instance's materials, and its parent has its own.
        let owner = node.parent.as_deref().filter(|_| node.is_geometry_transform_helper).unwrap_or(node);
        for part in &parts {
            let material = [owner, node].into_iter().find_map(|it| it.materials.get(part.index as usize));
            let material = material.map(|it| self.material(it, mesh)).transpose()?;
            uv_sets = uv_sets.max(material.map_or(0, |it| it.uv_sets));
            tints.push(mesh.color_sets.is_empty() || material.is_none_or(|it| it.is_grey));
            materials.push(material.map(|it| it.id));
        }
        let key = (mesh.element.typed_id, materials);
        if let Some(drawn) = self.meshes.assets.get(&key) {
            return Ok(Some(*drawn));
        }

        let mut draft = draft_of(&mesh.element);
        let geometry_key = (key.0, uv_sets.max(mesh.uv_sets.len()), tints);
        if !self.meshes.geometry.contains_key(&geometry_key) {
            let matrix = if self.is_folded(node) { affine(&node.node_to_parent) } else { DAffine3::IDENTITY };
            let mut triangulator =
                Triangulator::new(mesh, node, self.rigs[key.0 as usize], matrix, uv_sets, &self.budget)?;
            let encode =
                |(part, may_tint): (_, &bool)| Ok(triangulator.geometry(part, *may_tint)?.encode()?);
            let blobs = parts.into_iter().zip(&geometry_key.2).map(encode).collect::<Result<Vec<_>>>()?;
            let Triangulator { origin, losses, .. } = triangulator;
            draft.losses.extend(losses);
            let hashes = blobs.into_iter().map(|blob| self.store(blob)).collect();
            self.meshes.geometry.insert(geometry_key.clone(), (hashes, origin));
        }
        let (hashes, origin) = self.meshes.geometry[&geometry_key].clone();
        draft.set(field::GEOMETRY, Value::list(hashes));
        for (slot, material) in key.1.iter().enumerate() {
            draft.set(field::MATERIALS.entry(slot), *material);
        }
        let (names, weights): (Vec<_>, Vec<_>) =
            blend_channels(mesh).map(|it| (&*it.element.name, it.weight as f32)).unzip();
        draft.set_weights(&weights);
        draft.set(field::EXTRAS.entry("targetNames"), (!names.is_empty()).then(|| Value::list(names)));
        let drawn = Drawn { mesh: self.add_asset(Kind::Mesh, name, draft)?, origin };
        self.meshes.assets.insert(key, drawn);
        Ok(Some(drawn))
    }

    pub fn skin(&mut self, mesh: &ufbx::Mesh, node: &ufbx::Node) -> Result<Option<Id>> {
        let Some(rig) = self.rigs[mesh.element.typed_id as usize] else { return Ok(None) };
        self.budget.spend(rig.skin.clusters.len(), 128)?;
        let bound = rig.skin.clusters.iter().map(|cluster| &cluster.geometry_to_bone);
        let (mut joints, mut matrices, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
        for (joint, matrix) in rig.joints(node).into_iter().zip(bound.chain([&node.geometry_to_node])) {
            if seen.insert(joint.element.typed_id) {
                joints.push(
                    self.node(joint).ok_or_else(|| invalid!("its skin is bound to the scene's root"))?.id,
                );
                matrices.push(DMat4::from(affine(matrix)).as_mat4().to_cols_array());
            }
        }
        let (matrices, mut draft) = (Array::from_floats(&matrices), Draft::default());
        if !matrices.is_finite() {
            return Err(invalid!("its bind pose is infinite or not a number"));
        }
        draft.set(field::JOINTS, Value::list(joints));
        draft.set(field::INVERSE_BIND_MATRICES, self.store(matrices.encode()?));
        self.add_asset(Kind::Skin, &node.element.name, draft).map(Some)
    }
}
