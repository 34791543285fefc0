//! Meshes: geometry paired with materials.

use setdress_model::{Id, Kind, Object, field};
use setdress_pack::{Mesh, Primitive};
use setdress_world::SizedShape;

use super::{AssetCooker, MaterialUse};
use crate::reader::numbers;
use crate::step::CookStep;

/// A slot that is drawn with a normal map, and that map's UV set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tangents {
    pub mesh: Id,
    pub slot: usize,
    pub uv_set: usize,
}

/// A shape, with the UV set of the normal map that it is drawn with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ShapeUse {
    pub shape: SizedShape,
    pub tangent_uv_set: Option<usize>,
}

impl ShapeUse {
    pub fn id(self) -> Id {
        self.tangent_uv_set.map_or(self.shape.id(), |set| self.shape.id().derive([set as u8]))
    }
}

impl AssetCooker<'_> {
    pub(super) fn shape(&mut self, shape: ShapeUse) -> Mesh {
        let primitive =
            Primitive { geometry: self.require_step(CookStep::Shape(shape), Id::LEVEL), material: None };
        Mesh { name: shape.shape.to_string(), primitives: vec![primitive], ..Mesh::default() }
    }

    /// A mesh without its materials, which need not ship for a collider's sake.
    pub(super) fn collision_mesh(&mut self, id: Id) -> Mesh {
        let mesh = self.object(id, Kind::Mesh);
        let blobs = mesh.geometry_slots();
        let has_siblings = blobs.len() > 1;
        let primitive = |blob| Primitive {
            geometry: self.require_step(CookStep::Geometry { blob, tangent_uv_set: None, has_siblings }, id),
            material: None,
        };
        Mesh {
            name: mesh.name().to_owned(),
            primitives: blobs.into_iter().map(primitive).collect(),
            ..Mesh::default()
        }
    }

    pub(super) fn mesh(&mut self, id: Id) -> Mesh {
        let requests = self.inputs.tangents;
        let mesh = self.object(id, Kind::Mesh);
        let blobs = mesh.geometry_slots();
        let has_siblings = blobs.len() > 1;
        let primitive = |(slot, blob): (usize, _)| {
            let (material, _) = self.reader.slot_material(&mesh, slot);
            let request = |uv_set| Tangents { mesh: id, slot, uv_set };
            let requested = || requests.range(request(0)..=request(usize::MAX)).next().map(|it| it.uv_set);
            let tangent_uv_set =
                self.reader.normal_map_uv_set(material, &Object::default()).or_else(requested);
            Primitive {
                geometry: self.require_step(CookStep::Geometry { blob, tangent_uv_set, has_siblings }, id),
                material: material.map(|id| self.material(MaterialUse::plain(id))),
            }
        };
        Mesh {
            name: mesh.name().to_owned(),
            primitives: blobs.into_iter().enumerate().map(primitive).collect(),
            weights: numbers(&mesh.value(&field::WEIGHTS)),
            extras: mesh.json(&field::EXTRAS),
        }
    }
}
