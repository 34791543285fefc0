//! The places at which one node draws its mesh.

use serde::{Deserialize, Serialize, Serializer};

use crate::Transform;
use crate::packed_geometry::Stream;

/// A millimetre.
const TRANSLATION_STEP: f32 = 1.0 / 1024.0;
const ROTATION_STEP: f32 = 1.0 / 4096.0;
/// As a share of the least scale.
const SCALE_STEP: f32 = 1.0 / 1024.0;

/// Each is relative to the node, which is not drawn itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instances(pub Vec<Transform>);

#[derive(Serialize, Deserialize)]
pub(crate) struct PackedInstances {
    translations: Stream,
    rotations: Stream,
    scales: Stream,
}

impl Serialize for Instances {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let all = || self.0.iter();
        let scales: Vec<_> = all().map(|it| it.scale).collect();
        let least = scales.as_flattened().iter().fold(f32::MAX, |least, scale| least.min(scale.abs()));
        let packed = PackedInstances {
            translations: Stream::pack(&all().map(|it| it.translation).collect::<Vec<_>>(), TRANSLATION_STEP),
            rotations: Stream::pack(&all().map(|it| it.rotation).collect::<Vec<_>>(), ROTATION_STEP),
            scales: Stream::pack(&scales, least * SCALE_STEP),
        };
        packed.serialize(serializer)
    }
}

impl TryFrom<PackedInstances> for Instances {
    type Error = &'static str;

    fn try_from(packed: PackedInstances) -> Result<Self, Self::Error> {
        let count = packed.translations.differences.len() / 3;
        let (translations, rotations) = (packed.translations.unpack(count)?, packed.rotations.unpack(count)?);
        let all = translations.into_iter().zip(rotations).zip(packed.scales.unpack(count)?);
        let all: Vec<_> =
            all.map(|((translation, rotation), scale)| Transform { translation, rotation, scale }).collect();
        if all.len() == count { Ok(Self(all)) } else { Err("it lacks rotations or scales") }
    }
}
