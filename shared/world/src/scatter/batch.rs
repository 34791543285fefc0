//! Instances, in batches of neighbours.

use glam::{DQuat, Vec3};
use setdress_model::BlobHash;

use crate::reader::header;

/// The column and row of an instance's cell. On no terrain, its depth and the way that it faces follow.
pub(super) type InstanceKey = [i32; 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instance {
    pub(super) key: InstanceKey,
    /// Its number in [`Scatter::sources`](super::Scatter::sources).
    pub source: u8,
    pub translation: [f32; 3],
    /// A quaternion, times 32,767.
    pub rotation: [i16; 4],
    pub scale: f32,
}

impl Instance {
    pub(crate) fn packed(rotation: DQuat) -> [i16; 4] {
        rotation.normalize().to_array().map(|part| (part * f64::from(i16::MAX)).round() as i16)
    }

    pub fn orientation(&self) -> DQuat {
        DQuat::from_array(self.rotation.map(f64::from)).normalize()
    }
}

#[derive(Debug)]
pub struct Batch {
    /// Of what [`Self::encode`] gives.
    pub hash: BlobHash,
    /// In order of source.
    pub instances: Vec<Instance>,
    /// The least and the greatest corner of their origins.
    pub bounds: [[f32; 3]; 2],
    cell_length: usize,
    /// What follows the cell in each key.
    suffix: Option<i32>,
    source_count: usize,
}

impl Batch {
    pub(super) fn new(
        mut instances: Vec<Instance>,
        cell_length: usize,
        suffix: Option<i32>,
        source_count: usize,
    ) -> Self {
        instances.sort_by_key(|instance| instance.source);
        instances.shrink_to_fit();
        let origins = instances.iter().map(|instance| Vec3::from(instance.translation));
        let bounds = origins.fold([Vec3::MAX, Vec3::MIN], |[min, max], it| [min.min(it), max.max(it)]);
        let bounds = bounds.map(Into::into);
        let mut batch =
            Self { hash: BlobHash([0; 32]), instances, bounds, cell_length, suffix, source_count };
        batch.hash = BlobHash::of(&batch.encode());
        batch
    }

    /// The name of one of its instances in the scatter's `exceptions`.
    pub fn key(&self, instance: &Instance) -> String {
        self.key_numbers(instance).map(|number| number.to_string()).collect::<Vec<_>>().join(",")
    }

    fn key_numbers(&self, instance: &Instance) -> impl Iterator<Item = i32> + use<> {
        instance.key.into_iter().take(self.cell_length).chain(self.suffix)
    }

    pub fn of_source(&self, source: usize) -> &[Instance] {
        let start = |source| self.instances.partition_point(|it| usize::from(it.source) < source);
        &self.instances[start(source)..start(source + 1)]
    }

    /// The form that thin clients draw from.
    pub fn encode(&self) -> Vec<u8> {
        let counts = (0..self.source_count).map(|source| self.of_source(source).len());
        let key_length = self.cell_length + usize::from(self.suffix.is_some());
        let mut bytes = header(b"SDIN", [key_length, self.source_count].into_iter().chain(counts));
        let all = || self.instances.iter();
        bytes.extend(all().flat_map(|it| it.translation).flat_map(f32::to_le_bytes));
        bytes.extend(all().flat_map(|it| it.rotation).flat_map(i16::to_le_bytes));
        bytes.extend(all().flat_map(|it| it.scale.to_le_bytes()));
        bytes.extend(all().flat_map(|it| self.key_numbers(it)).flat_map(i32::to_le_bytes));
        bytes
    }
}
