//! Skins and animations.

use glam::Mat4;
use setdress_geometry::{Array, Curves};
use setdress_model::{Id, Instance, Kind, Object, Value, field};
use setdress_pack::{self as pack, Animation, Channel, Skin};

use super::AssetCooker;
use crate::Cause;
use crate::reader::{LevelReader, pack_id};

/// A skin as a node uses it. A part of an instance is posed by that instance's own joints.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SkinUse {
    pub skin: Id,
    instance: Option<Box<Instance>>,
}

impl SkinUse {
    /// `node` is resolved.
    pub fn of(skin: Id, node: &Object, reader: &LevelReader) -> Self {
        Self { skin, instance: reader.instance_of(node).map(Box::new) }
    }

    pub fn id(&self) -> pack::Id {
        pack_id(self.instance.as_ref().map_or(self.skin, |instance| instance.address.id().derive(self.skin)))
    }
}

impl AssetCooker<'_> {
    pub(super) fn skin(&mut self, used: &SkinUse) -> Result<Skin, Cause> {
        let mut skin = self.object(used.skin, Kind::Skin);
        if let Some(instance) = &used.instance {
            skin = self.reader.skin_in(instance, &skin);
        }
        let joints = skin.value(&field::JOINTS);
        let joints = joints.as_list().unwrap_or_default().iter().filter_map(Value::as_id);
        let joints: Vec<_> = joints.map(pack_id).collect();
        let mut matrices = match skin.value(&field::INVERSE_BIND_MATRICES).as_blob() {
            Some(blob) => Array::decode(&(self.inputs.blobs)(blob)?)?.elements([0.0; 16]),
            None => vec![Mat4::IDENTITY.to_cols_array(); joints.len()],
        };
        if matrices.len() < joints.len() {
            return Err(Cause::Matrices { joints: joints.len(), matrices: matrices.len() });
        }
        matrices.truncate(joints.len());
        Ok(Skin {
            name: skin.name().to_owned(),
            joints,
            inverse_bind_matrices: matrices,
            extras: skin.json(&field::EXTRAS),
        })
    }

    /// Only the channels that drive a node are cooked.
    pub(super) fn animation(&mut self, id: Id) -> Result<Animation, Cause> {
        let animation = self.object(id, Kind::Animation);
        let Curves(curves) = match animation.value(&field::CURVES).as_blob() {
            Some(blob) => Curves::decode(&(self.inputs.blobs)(blob)?)?,
            None => Curves::default(),
        };
        let mut channels = Vec::new();
        // One that has been purged has no keyframes, and drives nothing.
        let driven =
            if animation.has(&field::CURVES) { animation.value(&field::CHANNELS) } else { Value::Null };
        for channel in driven.as_list().unwrap_or_default() {
            let Some(node) = channel.get("node").and_then(Value::as_id) else { continue };
            let index = channel.get("curve").and_then(Value::as_int).unwrap_or_default() as usize;
            let curve = curves.get(index).ok_or(Cause::Curve(index))?;
            channels.push(Channel {
                nodes: self.reader.appearances(node).into_iter().map(pack_id).collect(),
                path: channel.get("property").and_then(Value::as_str).unwrap_or_default().to_owned(),
                interpolation: curve.interpolation.name().to_owned(),
                times: curve.times.floats(),
                values: curve.values.floats(),
            });
        }
        Ok(Animation { name: animation.name().to_owned(), channels, extras: animation.json(&field::EXTRAS) })
    }
}
