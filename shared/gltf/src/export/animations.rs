//! Animations, without the channels whose targets are gone.

use std::collections::BTreeMap;

use foldhash::HashMap;
use setdress_geometry::{Curve, Curves, Interpolation};
use setdress_import::{Loss, Result};
use setdress_model::{Id, Object, Value, field};

use super::carried::Common;
use super::meshes::target_count;
use super::{Exporter, OwnFields};
use crate::file::document::{Animation, AnimationSampler, Channel, ChannelTarget, Uint};
use crate::file::writer::AccessorUsage;

impl Exporter<'_> {
    pub(super) fn animation(&mut self, id: Id, object: &Object) -> Result<Option<Animation>> {
        let curves = match object.get(&field::CURVES).and_then(|blob| blob.as_blob()) {
            Some(hash) => self.decoded(id, hash, Curves::decode)?.unwrap_or_default().0,
            None => Vec::new(),
        };
        let carried = self.carried_json(id, object);
        let mut channels = Vec::new();
        let mut orphaned = BTreeMap::new();
        let targets = object.channel_targets();
        for (index, channel) in object.list(&field::CHANNELS).iter().enumerate() {
            let sampler = Uint(channel.get("curve").and_then(Value::as_int).unwrap_or(0) as usize);
            let path = channel.get("property").and_then(Value::as_str).unwrap_or_default().to_owned();
            if targets[index].is_some_and(|target| !self.level.is_live(target)) {
                orphaned.entry(sampler).or_insert(true);
                continue;
            }
            let node_id = channel.get("node").and_then(Value::as_id);
            let node = self.indices.index(node_id);
            let target = self.part(&carried, &format!("target {index}"))?;
            let fits = curves
                .get(sampler.0)
                .is_some_and(|curve| path != "weights" || self.morphs_fit(node_id, curve));
            if !fits || target.is_incomplete || node_id.is_some() != node.is_some() {
                orphaned.entry(sampler).or_insert(true);
                continue;
            }
            orphaned.insert(sampler, false);
            let Common { extensions, extras, .. } = self.part(&carried, &format!("channel {index}"))?;
            let target = ChannelTarget { path, node, extensions: target.extensions, extras: target.extras };
            channels.push(Channel { sampler, target, extensions, extras });
        }
        if orphaned.into_values().any(|is_orphaned| is_orphaned) || channels.is_empty() {
            self.warn(
                id,
                Loss::LeftOut("animation of something that is deleted, or in a prefab with no instance, is not exported"),
            );
        }
        if channels.is_empty() {
            return Ok(None);
        }
        let Common { name, extensions, extras, .. } = self.common(&carried, object)?;
        Ok(Some(Animation { name, channels, samplers: self.samplers(&curves), extensions, extras }))
    }

    /// Whether the node's mesh has one morph target for each value of a keyframe.
    fn morphs_fit(&self, node: Option<Id>, curve: &Curve) -> bool {
        let document = &self.writer.document;
        let mesh = self.indices.index(node.and_then(|node| self.level.get(node)?.id(&field::MESH)));
        let per_target = if curve.interpolation == Interpolation::CubicSpline { 3 } else { 1 };
        mesh.is_some_and(|mesh| {
            target_count(&document.meshes[mesh.0].primitives) * per_target * curve.times.len()
                == curve.values.len()
        })
    }

    fn samplers(&mut self, curves: &[Curve]) -> Vec<AnimationSampler> {
        let mut inputs = HashMap::default();
        let samplers = curves.iter().map(|curve| AnimationSampler {
            input: *inputs
                .entry(&curve.times)
                .or_insert_with(|| self.writer.accessor(&curve.times, AccessorUsage::Times)),
            output: self.writer.accessor(&curve.values, AccessorUsage::Other),
            interpolation: Some(curve.interpolation.name().to_owned()),
        });
        samplers.collect()
    }
}
