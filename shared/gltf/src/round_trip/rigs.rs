//! Whether a skinned mesh has come back from Blender unchanged.
//!
//! Blender renumbers the joints, puts them in their bind pose, moves the vertices into the armature's
//! space and hangs the mesh from the armature. Those changes fit only each other, so a rig is either
//! kept whole or taken whole.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use glam::{Mat4, Vec3, Vec4};
use setdress_geometry::{Array, Geometry, JOINTS_0, NORMAL, POSITION, WEIGHTS_0};
use setdress_import::meshes::same_surface;
use setdress_import::tolerance::false_if_blob_missing;
use setdress_import::{BlobSource, Result, Versions};
use setdress_model::{Field, Id, Kind, Level, Object, Value, field};

/// The fields of each object that differ only for the reasons above.
pub fn unchanged(versions: Versions) -> Result<HashMap<Id, Vec<Field>>> {
    let transform = [field::TRANSLATION, field::ROTATION, field::SCALE];
    let mut unchanged = HashMap::<Id, Vec<Field>>::default();
    let mut add = |id: Id, fields: &[Field]| unchanged.entry(id).or_default().extend_from_slice(fields);
    for (skin, object) in versions.file.of_kind(Kind::Skin) {
        let nodes: Vec<Id> = versions.file.users_by(skin, field::SKIN).collect();
        if !false_if_blob_missing(same_rigs(versions, &nodes))? {
            continue;
        }
        add(skin, &[field::NAME, field::JOINTS, field::SKELETON, field::INVERSE_BIND_MATRICES]);
        for joint in joints(object) {
            add(joint, &transform);
        }
        for node in nodes {
            add(node, &[field::SKIN, field::PARENT]);
            add(node, &transform);
            if let Some(mesh) = versions.file.object(node).and_then(|node| node.id(&field::MESH)) {
                add(mesh, &[field::GEOMETRY]);
                // Each armature gets a copy of a mesh that several shared.
                let old = versions.base.object(node).and_then(|node| node.id(&field::MESH));
                let materials = |level: &Level, mesh| level.own(mesh, &field::MATERIALS);
                if versions.base.object(mesh).is_none()
                    && old.is_some_and(|old| materials(versions.base, old) == materials(versions.file, mesh))
                {
                    add(node, &[field::MESH]);
                }
            }
        }
    }
    Ok(unchanged)
}

fn same_rigs(Versions { base, file, blobs }: Versions, nodes: &[Id]) -> Result<bool> {
    for node in nodes {
        let rigs = Rig::of(base, *node, blobs)?.zip(Rig::of(file, *node, blobs)?);
        if !rigs.is_some_and(|(old, new)| old.matches(new)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn joints(skin: &Object) -> Vec<Id> {
    skin.value(&field::JOINTS).as_list().unwrap_or_default().iter().filter_map(Value::as_id).collect()
}

struct Rig {
    /// Each joint with its inverse bind matrix.
    joints: Vec<(Id, Mat4)>,
    geometry: Vec<Geometry>,
}

impl Rig {
    fn of(level: &Level, node: Id, blobs: &dyn BlobSource) -> Result<Option<Self>> {
        let part = |field| level.get(level.get(node)?.id(&field)?);
        let Some((skin, mesh)) = part(field::SKIN).zip(part(field::MESH)) else { return Ok(None) };
        let matrices = match skin.value(&field::INVERSE_BIND_MATRICES).as_blob() {
            Some(hash) => Array::decode(&blobs.fetch(hash)?)?.elements([0.0; 16]),
            None => Vec::new(),
        };
        let matrices = matrices.iter().map(Mat4::from_cols_array).chain(std::iter::repeat(Mat4::IDENTITY));
        let geometry =
            mesh.geometry_slots().into_iter().map(|hash| Ok(Geometry::decode(&blobs.fetch(hash)?)?));
        Ok(Some(Self {
            joints: joints(skin).into_iter().zip(matrices).collect(),
            geometry: geometry.collect::<Result<_>>()?,
        }))
    }

    fn matches(self, new: Self) -> bool {
        // Every joint must agree on how the vertices were moved.
        let new_joints: BTreeMap<_, _> = new.joints.iter().copied().collect();
        let moves: Vec<Mat4> = self
            .joints
            .iter()
            .filter_map(|(joint, old)| Some(new_joints.get(joint)?.inverse() * *old))
            .collect();
        let Some(&shift) = moves.first() else { return false };
        let size = self.joints.iter().map(|(_, matrix)| matrix.w_axis.length()).fold(1.0, f32::max);
        moves.iter().all(|other| other.abs_diff_eq(shift, 1e-3 * size))
            && same_surface(&self.comparable(shift), &new.comparable(Mat4::IDENTITY))
    }

    /// The geometry moved by `shift`, with a blend of the joints' ids in place of their numbers.
    fn comparable(self, shift: Mat4) -> Vec<Rc<Geometry>> {
        let mark = |joint: f32| {
            let id = self.joints.get(joint as usize).map_or(Id::LEVEL, |(id, _)| *id);
            Vec4::from_array([0, 1, 2, 3].map(|byte| f32::from(id.as_bytes()[byte]) / 255.0))
        };
        // Directions have a `w` of 0, and positions of 1.
        let transform = |array: &mut Array, w: f32| {
            let moved = |vector| (shift * Vec3::from(vector).extend(w)).truncate().to_array();
            *array = Array::from_floats(&array.elements([0.0; 3]).into_iter().map(moved).collect::<Vec<_>>());
        };
        let blend = |(joints, weights): ([f32; 4], [f32; 4])| {
            (0..4).map(|at| mark(joints[at]) * weights[at]).sum::<Vec4>().to_array()
        };
        let convert = |mut geometry: Geometry| {
            let [joints, weights] =
                [JOINTS_0, WEIGHTS_0].map(|name| geometry.attribute(name, [0.0; 4]).unwrap_or_default());
            let blends: Vec<_> = joints.into_iter().zip(weights).map(blend).collect();
            let attributes = &mut geometry.attributes;
            attributes.retain(|name, _| !name.starts_with("JOINTS_") && !name.starts_with("WEIGHTS_"));
            if !blends.is_empty() {
                attributes.insert(WEIGHTS_0.to_owned(), Array::from_floats(&blends));
            }
            for (name, w) in [(POSITION, 1.0), (NORMAL, 0.0)] {
                if let Some(array) = attributes.get_mut(name) {
                    transform(array, w);
                }
            }
            for offsets in geometry.targets.iter_mut().filter_map(|target| target.get_mut(POSITION)) {
                transform(offsets, 0.0);
            }
            Rc::new(geometry)
        };
        self.geometry.into_iter().map(convert).collect()
    }
}
