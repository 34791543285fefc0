//! Skins and animations.

use glam::Mat4;
use setdress_geometry::{Array, Curves};
use setdress_model::{Id, Kind, Value, field};
use setdress_pack::{Animation, Channel, Skin};

use super::Kitchen;
use crate::Cause;
use crate::source::{Fields, pack_id};

impl Kitchen<'_> {
    pub(super) fn skin(&mut self, id: Id) -> Result<Skin, Cause> {
        let skin = self.object(id, Kind::Skin);
        let joints = skin.value(&field::JOINTS);
        let joints: Vec<_> =
            joints.as_list().unwrap_or_default().iter().filter_map(Value::as_id).map(pack_id).collect();
        let mut matrices = match skin.value(&field::INVERSE_BIND_MATRICES).as_blob() {
            Some(blob) => Array::decode(&(self.pantry.blobs)(blob)?)?.elements([0.0; 16]),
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
            extras: skin.extras(),
        })
    }

    /// Only the channels that drive a node are cooked.
    pub(super) fn animation(&mut self, id: Id) -> Result<Animation, Cause> {
        let animation = self.object(id, Kind::Animation);
        let Curves(curves) = match animation.value(&field::CURVES).as_blob() {
            Some(blob) => Curves::decode(&(self.pantry.blobs)(blob)?)?,
            None => Curves::default(),
        };
        let mut channels = Vec::new();
        for channel in animation.value(&field::CHANNELS).as_list().unwrap_or_default() {
            let Some(node) = channel.get("node").and_then(Value::as_id) else { continue };
            let index = channel.get("curve").and_then(Value::as_int).unwrap_or_default() as usize;
            let curve = curves.get(index).ok_or(Cause::Curve(index))?;
            channels.push(Channel {
                node: pack_id(node),
                path: channel.get("property").and_then(Value::as_str).unwrap_or_default().to_owned(),
                interpolation: curve.interpolation.name().to_owned(),
                times: curve.times.floats(),
                values: curve.values.floats(),
            });
        }
        Ok(Animation { name: animation.name().to_owned(), channels, extras: animation.extras() })
    }
}
