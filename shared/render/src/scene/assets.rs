//! The geometry and the materials that a scene's objects use, decoded once and dropped with their
//! last user.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use glam::{Affine3A, Vec3A};
use setdress_pack::{CookedLevel, Geometry, Id, Key, Kind, Material, Mesh, PackError, ShaderFormat, Variant};
use slab::Slab;

use super::SceneObject;
use crate::space::Aabb;
use crate::{Error, Result};

const VARIANTS: Kind = Kind::Variant(ShaderFormat::Spirv);

/// Geometry as it is drawn: posed, if its node has a skin or morph weights.
pub(crate) struct PosedShape {
    /// A hash of the content.
    pub id: Id,
    pub geometry: Geometry,
    pub bounds: Aabb,
    pub has_mirrored_users: bool,
    users: isize,
}

/// A material with its shader variant.
pub(crate) struct SceneMaterial {
    pub id: Id,
    /// Changes with the material and with its shader.
    pub version: (Option<Id>, Option<Id>),
    pub cooked: Material,
    pub variant: Arc<Variant>,
    /// Set when the default material stands in.
    pub warning: Option<String>,
    users: isize,
}

#[derive(Default)]
pub(crate) struct SceneAssets {
    pub shapes: Slab<PosedShape>,
    pub materials: Slab<SceneMaterial>,
    /// Counts the changes to `shapes` and `materials`.
    pub version: u64,
    shapes_by_id: HashMap<Id, u32>,
    materials_by_id: HashMap<Id, u32>,
    meshes: HashMap<Id, Arc<Mesh>>,
    variants: HashMap<Id, Arc<Variant>>,
}

impl SceneAssets {
    /// Empty assets that no one can mistake for these.
    pub fn emptied(&self) -> Self {
        Self { version: self.version + 1, ..Self::default() }
    }

    /// Drops the decoded entries that `changes` outdates.
    pub fn forget(&mut self, changes: &[Key]) {
        for key in changes {
            match key.kind {
                Kind::Mesh => drop(self.meshes.remove(&key.id)),
                VARIANTS => drop(self.variants.remove(&key.id)),
                _ => {}
            }
        }
    }

    pub fn mesh(&mut self, level: &CookedLevel, id: Id) -> Result<Arc<Mesh>> {
        shared(&mut self.meshes, id, || level.mesh(id))
    }

    pub fn shape(&mut self, level: &CookedLevel, id: Id) -> Result<u32> {
        match self.shapes_by_id.get(&id) {
            Some(&index) => Ok(index),
            None => self.add_shape(id, level.geometry(id)?),
        }
    }

    /// Equal poses of one geometry are one shape, so they are instanced like any other.
    pub fn posed_shape(&mut self, rest: Id, posed: Geometry) -> Result<u32> {
        let parts =
            [&rest.0[..], bytemuck::cast_slice(&posed.positions), bytemuck::cast_slice(&posed.normals)];
        let id = Id::of(&parts.concat());
        match self.shapes_by_id.get(&id) {
            Some(&index) => Ok(index),
            None => self.add_shape(id, posed),
        }
    }

    fn add_shape(&mut self, id: Id, geometry: Geometry) -> Result<u32> {
        let vertices = geometry.positions.len();
        let has_bad_index =
            geometry.lods.iter().flat_map(|lod| &lod.indices).any(|&index| index as usize >= vertices);
        if has_bad_index || geometry.lods.is_empty() {
            let problem = "its indices do not fit its vertices".to_owned();
            return Err(Error::Asset { kind: "geometry", id, problem });
        }
        let bounds = Aabb::of(geometry.positions.iter().copied().map(Vec3A::from));
        let index =
            self.shapes.insert(PosedShape { id, geometry, bounds, has_mirrored_users: false, users: 0 })
                as u32;
        self.shapes_by_id.insert(id, index);
        self.version += 1;
        Ok(index)
    }

    pub fn material(&mut self, level: &CookedLevel, id: Id, default: Id) -> Result<u32> {
        if let Some(&index) = self.materials_by_id.get(&id) {
            return Ok(index);
        }
        let material = self.read_material(level, id, default)?;
        let index = self.materials.insert(material) as u32;
        self.materials_by_id.insert(id, index);
        self.version += 1;
        Ok(index)
    }

    fn read_material(&mut self, level: &CookedLevel, id: Id, default: Id) -> Result<SceneMaterial> {
        let mut material = level.material(id)?;
        let version = version_of(level, id, material.variant);
        let mut warning = None;
        if version.1.is_none() && id != default {
            warning = Some(format!(
                "material {:?} is drawn as the default material: no mounted library has its shader variant {}",
                material.name, material.variant
            ));
            material = Material { name: material.name, ..level.material(default)? };
        }
        let variant = shared(&mut self.variants, material.variant, || {
            level.variant(ShaderFormat::Spirv, material.variant)
        })?;
        Ok(SceneMaterial { id, version, cooked: material, variant, warning, users: 0 })
    }

    /// Around an object, wherever its shader may move its vertices.
    pub fn bounds(&self, shape: u32, material: u32, matrix: &Affine3A) -> Aabb {
        let reach = self.materials[material as usize].variant.reach;
        self.shapes[shape as usize].bounds.transformed(matrix).grown(reach)
    }

    pub fn count_user(&mut self, object: &SceneObject, change: isize) {
        self.materials[object.material as usize].users += change;
        let shape = &mut self.shapes[object.shape as usize];
        shape.users += change;
        if object.mirrored && !shape.has_mirrored_users {
            shape.has_mirrored_users = true;
            self.version += 1;
        }
    }

    /// Drops what no object uses and rereads the materials that `changes` touches, which it returns.
    pub fn refresh(&mut self, level: &CookedLevel, changes: &[Key], default: Id) -> Result<HashSet<u32>> {
        let count = self.shapes.len() + self.materials.len();
        self.shapes.retain(|_, shape| shape.users > 0);
        self.shapes_by_id.retain(|_, index| self.shapes.contains(*index as usize));
        self.materials.retain(|_, material| material.users > 0);
        self.materials_by_id.retain(|_, index| self.materials.contains(*index as usize));

        let mut stale = HashSet::default();
        if changes.iter().any(|key| key.kind == Kind::Material || key.kind == VARIANTS) {
            let is_stale = |material: &SceneMaterial| {
                material.version != version_of(level, material.id, material.cooked.variant)
            };
            let changed = self.materials.iter().filter(|(_, material)| is_stale(material));
            stale.extend(changed.map(|(index, _)| index as u32));
        }
        for &index in &stale {
            let SceneMaterial { id, users, .. } = self.materials[index as usize];
            self.materials[index as usize] =
                SceneMaterial { users, ..self.read_material(level, id, default)? };
        }
        if !stale.is_empty() || count != self.shapes.len() + self.materials.len() {
            self.version += 1;
        }
        Ok(stale)
    }
}

/// The entry `id` of `known`, decoded first if it is not there.
fn shared<T>(
    known: &mut HashMap<Id, Arc<T>>,
    id: Id,
    decode: impl FnOnce() -> Result<T, PackError>,
) -> Result<Arc<T>> {
    Ok(Arc::clone(match known.entry(id) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Arc::new(decode()?)),
    }))
}

fn version_of(level: &CookedLevel, material: Id, variant: Id) -> (Option<Id>, Option<Id>) {
    (level.hash(Kind::Material.key(material)), level.hash(VARIANTS.key(variant)))
}
