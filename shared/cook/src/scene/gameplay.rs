//! A node's collider and marker.

use setdress_model::{Kind, Object, field};
use setdress_pack::{self as pack, Collider, ColliderShape, Gameplay, Marker};
use setdress_world::Volume;

use crate::assets::{Asset, AssetRequest};
use crate::reader::LevelReader;

/// `drawn` is the mesh that the node draws, if any.
pub(super) fn cook(
    node: &Object,
    drawn: Option<pack::Id>,
    reader: &mut LevelReader,
    needs: &mut Vec<AssetRequest>,
) -> Gameplay {
    let marker = match node.text(&field::MARKER) {
        Some("spawn") => Some(Marker::Spawn),
        Some(_) => Some(Marker::Point),
        None => None,
    };
    let Some(setdress_world::Collider { volume, center, is_trigger }) = setdress_world::Collider::of(node)
    else {
        return Gameplay { collider: None, marker };
    };
    let shape = match volume {
        Volume::Box { size } => ColliderShape::Box { center, size },
        Volume::Sphere { radius } => ColliderShape::Sphere { center, radius },
        Volume::Capsule { radius, height } => ColliderShape::Capsule { center, radius, height },
        Volume::Triangles { mesh, is_convex } => {
            let own = mesh.filter(|id| reader.get(*id, Kind::Mesh).is_some()).map(Asset::CollisionMesh);
            let mesh = own.as_ref().map(|asset| asset.key().id).or(drawn);
            needs.extend(own.map(AssetRequest::Asset));
            if is_convex { ColliderShape::Convex { mesh } } else { ColliderShape::Mesh { mesh } }
        }
    };
    Gameplay { collider: Some(Collider { shape, trigger: is_trigger }), marker }
}
