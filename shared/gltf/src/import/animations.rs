//! Animations: the keyframes as one blob, and the channels that tie them to nodes.

use setdress_geometry::{Curve, Curves, Interpolation, Shape};
use setdress_import::{Place, Result, invalid};
use setdress_model::{Kind, Value, field};

use super::Importer;
use super::draft::{Draft, Part};
use crate::file::document::{Animation, AnimationSampler, Channel};

impl Importer<'_> {
    pub(super) fn animation(&mut self, animation: &Animation, draft: &mut Draft) -> Result<()> {
        draft.describe(&animation.name, &animation.extensions, &[], &animation.extras)?;
        let samplers = animation.samplers.iter().enumerate();
        let curves = samplers.map(|(index, sampler)| self.curve(sampler).at_entry("samplers", index));
        let curves = Curves(curves.collect::<Result<_>>()?);
        let channels = animation.channels.iter().enumerate();
        let channels = channels
            .map(|(index, channel)| self.channel(index, channel, &curves, draft).at_entry("channels", index));
        let channels = Value::list(channels.collect::<Result<Vec<_>>>()?);
        draft.set(field::CHANNELS, channels);
        draft.set(field::CURVES, self.store(curves.encode()?));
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

    fn channel(&self, index: usize, channel: &Channel, curves: &Curves, draft: &mut Draft) -> Result<Value> {
        channel.sampler.within(&curves.0, "samplers").at("sampler")?;
        let target = &channel.target;
        let part = Part::new(&channel.extensions, &[], channel.extras.as_ref())?;
        draft.carry(format_args!("channel {index}"), part);
        let part = Part::new(&target.extensions, &[], target.extras.as_ref()).at("target")?;
        draft.carry(format_args!("target {index}"), part);
        let node = self.optional_id(Kind::Node, "nodes", target.node).at("target.node")?;
        let members =
            [("curve", Value::Int(channel.sampler.0 as i64)), ("property", target.path.as_str().into())];
        Ok(Value::map(members.into_iter().chain(node.map(|node| ("node", node.into())))))
    }
}
