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
use setdress_model::{Field, Id, Kind, Level, Object, Value, field};

use super::geometry::{same_surface, slots};
use super::likeness::unless_gone;
use crate::blobs::{BlobSource, fetch};
use crate::error::Result;

/// The fields of each object that differ only for the reasons above.
pub fn unchanged(base: &Level, file: &Level, blobs: &dyn BlobSource) -> Result<HashMap<Id, Vec<Field>>> {
    let transform = [field::TRANSLATION, field::ROTATION, field::SCALE];
    let mut settled = HashMap::<Id, Vec<Field>>::default();
    for (skin, object) in file.of_kind(Kind::Skin) {
        let nodes: Vec<Id> = file.users_by(skin, field::SKIN).collect();
        let mut is_same = true;
        for node in &nodes {
            let rigs = || Ok(Rig::of(base, *node, blobs)?.zip(Rig::of(file, *node, blobs)?));
            is_same =
                is_same && unless_gone(rigs().map(|rigs| rigs.is_some_and(|(old, new)| old.matches(new))))?;
        }
        if !is_same {
            continue;
        }
        let mut settle = |id: Option<Id>, fields: &[Field]| {
            id.into_iter().for_each(|id| settled.entry(id).or_default().extend_from_slice(fields))
        };
        settle(Some(skin), &[field::NAME, field::JOINTS, field::SKELETON, field::INVERSE_BIND_MATRICES]);
        joints(object).into_iter().for_each(|joint| settle(Some(joint), &transform));
        for node in nodes {
            settle(Some(node), &[&[field::SKIN, field::PARENT], &transform[..]].concat());
            settle(file.object(node).and_then(|node| node.id(&field::MESH)), &[field::GEOMETRY]);
        }
    }
    Ok(settled)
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
            Some(hash) => Array::decode(&fetch(blobs, hash)?)?.elements([0.0; 16]),
            None => Vec::new(),
        };
        let matrices = matrices.iter().map(Mat4::from_cols_array).chain(std::iter::repeat(Mat4::IDENTITY));
        let geometry = slots(mesh).into_iter().map(|hash| Ok(Geometry::decode(&fetch(blobs, hash)?)?));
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
        let convert = |mut geometry: Geometry| {
            let influences = geometry
                .attribute(JOINTS_0, [0.0; 4])
                .into_iter()
                .flatten()
                .zip(geometry.attribute(WEIGHTS_0, [0.0; 4]).into_iter().flatten());
            let blends: Vec<_> = influences
                .map(|(joints, weights)| {
                    (0..4).map(|at| mark(joints[at]) * weights[at]).sum::<Vec4>().to_array()
                })
                .collect();
            geometry
                .attributes
                .retain(|name, _| !name.starts_with("JOINTS_") && !name.starts_with("WEIGHTS_"));
            geometry
                .attributes
                .extend((!blends.is_empty()).then(|| (WEIGHTS_0.to_owned(), Array::from_floats(&blends))));
            let targets = geometry
                .targets
                .iter_mut()
                .filter_map(|target| target.get_mut(POSITION))
                .map(|array| (array, 0.0));
            let own = geometry
                .attributes
                .iter_mut()
                .filter(|(name, _)| [POSITION, NORMAL].contains(&name.as_str()));
            for (array, w) in own.map(|(name, array)| (array, f32::from(name == POSITION))).chain(targets) {
                let moved = array
                    .elements([0.0; 3])
                    .into_iter()
                    .map(|vector| (shift * Vec3::from(vector).extend(w)).truncate().to_array());
                *array = Array::from_floats(&moved.collect::<Vec<_>>());
            }
            Rc::new(geometry)
        };
        self.geometry.into_iter().map(convert).collect()
    }
}
