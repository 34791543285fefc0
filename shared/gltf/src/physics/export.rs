//! Writes each collider into what its node carries.

use foldhash::HashMap;
use glam::{DAffine3, Vec3};
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_import::{BlobSource, Loss, Result, Warnings};
use setdress_model::{BlobHash, Id, Kind, Object, Value, field};
use setdress_world::{COLLIDER_FIELDS, Collider, Volume};

use super::{COLLISION_MESH, EXTENSION, OFFSET_NODE, Piece, drawn_below, role};
use crate::carried::entries::{ListEntry, SHAPES};
use crate::carried::{LINK, note};
use crate::rewrite::{Rewrite, named};

/// A larger joined mesh would be most of the file, so such a collider only names its node.
const MAX_JOINED_VERTICES: usize = 1 << 20;
/// glTF has no capsule that is all caps.
const MIN_CAPSULE_MIDDLE: f32 = 1e-6;

/// For a flattened level whose shapes are meshes already. `stored` has the blobs of its other meshes.
pub fn export(file: &mut Rewrite, stored: &dyn BlobSource, warnings: &mut Warnings) -> Result<()> {
    let mut exporter = ColliderExporter { file, stored, joined: HashMap::default() };
    for (id, node) in exporter.file.nodes(|node| node.has(&field::COLLIDER)) {
        let Some(collider) = Collider::of(&node) else { continue };
        let mut carried = Piece::of(&node);
        // Left in, a joint to something deleted would take the collider out of the file with it.
        if let Some(extension) = carried.take(&["extensions", EXTENSION]) {
            if extension.targets.0.values().filter_map(Value::as_id).all(|it| exporter.file.level.is_live(it))
            {
                carried.put(&["extensions", EXTENSION], extension);
            } else {
                let reason = "its motion, joint and physics material are left out, since KHR_physics_rigid_bodies \
                              names something that is no longer in the level";
                warnings.add(exporter.file.level.title(id), Loss::LeftOut(reason));
            }
        }
        let keys = ["extensions", EXTENSION, role(&collider)];
        let mut settings = carried.take(&keys).unwrap_or_else(|| Piece::new(Value::Null));
        settings.put(&["geometry"], exporter.geometry(id, &node, collider.volume)?);
        if collider.center == [0.0; 3] {
            carried.put(&keys, settings);
        } else {
            let mut moved = Piece::new(Value::Null);
            moved.put(&keys, settings);
            let child = last_child(OFFSET_NODE, id).with(field::TRANSLATION, collider.center);
            exporter.file.add(&moved.carried_by(&child));
        }
        exporter.file.replace(id, &carried.carried_by(&node.without(&COLLIDER_FIELDS)));
    }
    Ok(())
}

/// It sorts after the level's nodes, so that it moves none of them in the file.
fn last_child(name: &str, parent: Id) -> Object {
    named(Kind::Node, name).with(field::PARENT, parent).with(field::ORDER, "zz")
}

fn link(target: impl Into<Value>) -> Piece {
    let mut piece = Piece::new(LINK.into());
    piece.targets.0.insert(String::new(), target.into());
    piece
}

struct ColliderExporter<'a> {
    file: &'a mut Rewrite,
    stored: &'a dyn BlobSource,
    /// By the hash of what each is made from.
    joined: HashMap<BlobHash, Option<Id>>,
}

impl ColliderExporter<'_> {
    fn geometry(&mut self, id: Id, node: &Object, volume: Volume) -> Result<Piece> {
        let (name, measures): (_, Vec<(&str, Value)>) = match volume {
            Volume::Box { size } => ("box", vec![("size", size.into())]),
            Volume::Sphere { radius } => ("sphere", vec![("radius", radius.into())]),
            Volume::Capsule { radius, height } => {
                let middle = (height - 2.0 * radius).max(MIN_CAPSULE_MIDDLE);
                let radii = ["radiusBottom", "radiusTop"].map(|end| (end, radius.into()));
                ("capsule", [("height", middle.into())].into_iter().chain(radii).collect())
            }
            Volume::Triangles { mesh, is_convex } => return self.triangles(id, node, mesh, is_convex),
        };
        let json = Value::map([("type", name.into()), (name, Value::map(measures))]);
        let mut geometry = Piece::new(Value::Null);
        geometry.put(&["shape"], link(self.file.store(ListEntry { list: SHAPES, json, repeat: 0 }.encode())));
        Ok(geometry)
    }

    /// Earlier drafts of the extension name a node, which stands for all its meshes and those below it. Later ones
    /// name a mesh. This names both.
    fn triangles(&mut self, id: Id, node: &Object, chosen: Option<Id>, is_convex: bool) -> Result<Piece> {
        let level = &self.file.level;
        let has_geometry = |mesh: &Id| level.get(*mesh).is_some_and(|mesh| !mesh.geometry_slots().is_empty());
        let own = node.id(&field::MESH).filter(has_geometry);
        let (mesh, holder) = match chosen.filter(has_geometry).or(own) {
            None => (self.joined_below(id)?, id),
            mesh if mesh == own && drawn_below(level, id).next().is_none() => (mesh, id),
            Some(mesh) => {
                let unlisted = Value::map([(note::UNLISTED, true.into())]);
                let scene = self.file.add(&named(Kind::Scene, COLLISION_MESH).with(field::GLTF, unlisted));
                (Some(mesh), self.file.add(&last_child(COLLISION_MESH, scene).with(field::MESH, mesh)))
            }
        };
        let mut geometry = Piece::new(Value::map([("convexHull", is_convex.into())]));
        geometry.put(&["node"], link(holder));
        if let Some(mesh) = mesh {
            geometry.put(&["mesh"], link(mesh));
        }
        Ok(geometry)
    }

    /// One mesh of all that is drawn below a node. Instances that look alike share it.
    fn joined_below(&mut self, node: Id) -> Result<Option<Id>> {
        let level = &self.file.level;
        let mut meshes: Vec<_> = drawn_below(level, node)
            .map(|(id, it)| (id, level.own_fields(id).geometry_slots(), it))
            .collect();
        meshes.retain(|(_, blobs, _)| !blobs.is_empty());
        if let [(only, _, matrix)] = meshes[..]
            && matrix == DAffine3::IDENTITY
        {
            return Ok(Some(only));
        }
        let pieces = meshes.iter().flat_map(|(_, blobs, matrix)| blobs.iter().map(|blob| (*blob, *matrix)));
        let pieces: Vec<_> = pieces.collect();
        let mut inputs = Vec::new();
        for (blob, matrix) in &pieces {
            inputs.extend(
                blob.0.into_iter().chain(matrix.to_cols_array().into_iter().flat_map(f64::to_le_bytes)),
            );
        }
        let key = BlobHash::of(&inputs);
        if !self.joined.contains_key(&key) {
            let blob = self.join(&pieces)?.map(|geometry| geometry.encode()).transpose()?;
            let blob = blob.map(|bytes| self.file.store(bytes));
            let mesh =
                blob.map(|it| self.file.add(&named(Kind::Mesh, COLLISION_MESH).with(field::GEOMETRY, [it])));
            self.joined.insert(key, mesh);
        }
        Ok(self.joined[&key])
    }

    fn join(&self, pieces: &[(BlobHash, DAffine3)]) -> Result<Option<Geometry>> {
        let blobs: (&dyn BlobSource, _) = (&self.file.blobs, self.stored);
        let (mut positions, mut indices) = (Vec::new(), Vec::new());
        for (blob, matrix) in pieces {
            // The export of the mesh itself warns of one that is broken.
            let Ok(geometry) = Geometry::decode(&blobs.fetch(*blob)?) else { continue };
            let (first, is_mirrored) = (positions.len() as u32, matrix.matrix3.determinant() < 0.0);
            let placed = |point| matrix.transform_point3(Vec3::from(point).as_dvec3()).as_vec3().to_array();
            positions.extend(geometry.positions().into_iter().map(placed));
            if positions.len() > MAX_JOINED_VERTICES {
                return Ok(None);
            }
            for [a, b, c] in
                geometry.triangles().into_iter().filter(|_| geometry.attributes.contains_key(POSITION))
            {
                indices.extend(if is_mirrored { [a, c, b] } else { [a, b, c] }.map(|index| first + index));
            }
        }
        let has_triangles = !indices.is_empty();
        let joined =
            Geometry::new(Mode::Triangles, Some(indices)).with(POSITION, Array::from_floats(&positions));
        Ok(has_triangles.then_some(joined))
    }
}
