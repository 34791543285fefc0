//! Animations: the keyframes as one blob, and the channels that tie them to nodes.

use foldhash::HashMap;
use setdress_geometry::{Curve, Curves, Interpolation, Shape};
use setdress_import::{AtPlace, Result, invalid};
use setdress_model::{Kind, Value, field};

use super::Importer;
use super::draft::{CarriedPart, ObjectDraft};
use super::empties::has_keyframes;
use crate::file::document::{Animation, AnimationSampler, Channel};

impl Importer<'_> {
    pub(super) fn animation(&mut self, animation: &Animation, draft: &mut ObjectDraft) -> Result<()> {
        draft.describe(&animation.name, &animation.extensions, &[], &animation.extras)?;
        let (data, mut channels) = (self.data, Vec::new());
        let mut kept = Vec::new();
        for (index, channel) in animation.channels.iter().enumerate() {
            let sampler = channel.sampler.within(&animation.samplers, "samplers").at("sampler");
            if has_keyframes(data, sampler.at_entry("channels", index)?) {
                kept.push((index, channel, self.origin_of_channel(channel)));
            }
        }
        // A sampler becomes one curve for each origin that its nodes have moved below.
        let mut origins = vec![Vec::new(); animation.samplers.len()];
        let mut copies = HashMap::default();
        for (_, channel, origin) in &kept {
            let origins = &mut origins[channel.sampler.0];
            copies.entry((channel.sampler, origin.map(|it| it.id))).or_insert_with(|| {
                origins.push(*origin);
                origins.len() - 1
            });
        }
        let (mut curves, mut first_curves) = (Vec::new(), Vec::new());
        for (index, (sampler, mut origins)) in animation.samplers.iter().zip(origins).enumerate() {
            first_curves.push(curves.len());
            if origins.is_empty() && has_keyframes(data, sampler) {
                origins.push(None);
            }
            for origin in origins {
                let curve = self.curve(sampler).at_entry("samplers", index)?;
                curves.push(match origin {
                    Some(origin) => origin.shift(curve),
                    None => curve,
                });
            }
        }
        for (index, channel, origin) in kept {
            let curve = first_curves[channel.sampler.0] + copies[&(channel.sampler, origin.map(|it| it.id))];
            channels.push(self.channel(channels.len(), channel, curve, draft).at_entry("channels", index)?);
        }
        draft.set(field::CHANNELS, Value::list(channels));
        draft.set(field::CURVES, self.store(Curves(curves).encode()?));
        Ok(())
    }

    fn curve(&mut self, sampler: &AnimationSampler) -> Result<Curve> {
        let name = sampler.interpolation.as_deref().unwrap_or("LINEAR");
        let curve = Curve {
            interpolation: Interpolation::from_name(name)
                .ok_or_else(|| invalid!("{name:?} is not known"))
                .at("interpolation")?,
            times: self.data.array_of(sampler.input, Shape::Scalar).at("input")?,
            values: self.data.array(sampler.output).at("output")?,
        };
        curve.check()?;
        if curve.times.floats().iter().any(|time| !time.is_finite()) {
            return Err(invalid!("a time is infinite or not a number")).at("input");
        }
        self.used.extend([sampler.input, sampler.output]);
        Ok(curve)
    }

    fn channel(
        &self,
        index: usize,
        channel: &Channel,
        curve: usize,
        draft: &mut ObjectDraft,
    ) -> Result<Value> {
        let target = &channel.target;
        let part = CarriedPart::new(&channel.extensions, &[], channel.extras.as_ref())?;
        draft.carry(format_args!("channel {index}"), part);
        let part = CarriedPart::new(&target.extensions, &[], target.extras.as_ref()).at("target")?;
        draft.carry(format_args!("target {index}"), part);
        let node = self.optional_id(Kind::Node, "nodes", target.node).at("target.node")?;
        let members = [("curve", Value::Int(curve as i64)), ("property", target.path.as_str().into())];
        Ok(Value::map(members.into_iter().chain(node.map(|node| ("node", node.into())))))
    }
}
