//! Whether two animations move things alike. Blender samples every curve anew, once a frame.

use foldhash::HashMap;
use glam::{Quat, Vec4};
use setdress_geometry::{Curve, Curves, Interpolation};
use setdress_import::{BlobSource, Result, Versions};
use setdress_model::{Field, Id, Object, Value, field};

/// Editors interpolate rotations component by component, where glTF turns at an even rate.
const TOLERANCE: f32 = 1e-2;
/// A frame at the slowest usual rate, in seconds.
const FRAME: f32 = 1.0 / 23.0;

struct Track {
    interpolation: Interpolation,
    times: Vec<f32>,
    values: Vec<f32>,
    is_rotation: bool,
}

impl Track {
    fn new(curve: &Curve, property: &str) -> Self {
        Self {
            interpolation: curve.interpolation,
            times: curve.times.floats(),
            values: curve.values.floats(),
            is_rotation: property == "rotation",
        }
    }

    fn at(&self, time: f32) -> Vec<f32> {
        let is_cubic = self.interpolation == Interpolation::CubicSpline;
        let stride = self.values.len() / self.times.len();
        let width = if is_cubic { stride / 3 } else { stride };
        let part = |key: usize, part: usize| {
            &self.values[key * stride + if is_cubic { part * width } else { 0 }..][..width]
        };
        let next = self.times.partition_point(|key| *key <= time + 1e-4);
        if next == 0 || next == self.times.len() || self.interpolation == Interpolation::Step {
            return part(next.saturating_sub(1), 1).to_vec();
        }
        let span = self.times[next] - self.times[next - 1];
        let (t, from, to) = ((time - self.times[next - 1]) / span, part(next - 1, 1), part(next, 1));
        if self.is_rotation && width == 4 && !is_cubic {
            return Quat::from_slice(from).slerp(Quat::from_slice(to), t).to_array().to_vec();
        }
        let (leaving, arriving, eased) = (part(next - 1, 2), part(next, 0), t * t * (3.0 - 2.0 * t));
        let value = |i: usize| {
            if !is_cubic {
                return from[i] + (to[i] - from[i]) * t;
            }
            let tangents = span * t * (1.0 - t) * ((1.0 - t) * leaving[i] - t * arriving[i]);
            from[i] + (to[i] - from[i]) * eased + tangents
        };
        (0..width).map(value).collect()
    }

    fn is_close(&self, first: &[f32], second: &[f32]) -> bool {
        if self.is_rotation && first.len() == 4 && second.len() == 4 {
            let [first, second] = [first, second].map(|parts| Vec4::from_slice(parts).normalize_or_zero());
            return first.abs_diff_eq(second * first.dot(second).signum(), TOLERANCE);
        }
        let size = first.iter().fold(0.1, |size, value| value.abs().max(size));
        first.len() == second.len()
            && first.iter().zip(second).all(|(a, b)| (a - b).abs() <= TOLERANCE * 0.1 * size)
    }

    fn end(&self) -> f32 {
        self.times.last().copied().unwrap_or(0.0)
    }
}

fn tracks(animation: &Object, blobs: &dyn BlobSource) -> Result<HashMap<(Id, String), Track>> {
    let Some(hash) = animation.value(&field::CURVES).as_blob() else { return Ok(HashMap::default()) };
    let curves = Curves::decode(&blobs.fetch(hash)?)?.0;
    let track = |channel: &Value| {
        let (node, property) = (channel.get("node")?.as_id()?, channel.get("property")?.as_str()?);
        let curve = curves.get(channel.get("curve")?.as_int()? as usize)?;
        Some(((node, property.to_owned()), Track::new(curve, property)))
    };
    Ok(animation.value(&field::CHANNELS).as_list().unwrap_or_default().iter().filter_map(track).collect())
}

/// Whether each keyframe of `new` lies on the curves of `old`. A property with no curve is at rest.
pub fn same_motion(Versions { base, file, blobs }: Versions, old: &Object, new: &Object) -> Result<bool> {
    let (mut old, new) = (tracks(old, blobs)?, tracks(new, blobs)?);
    // A file has no track for a node that it lacks, such as one of a prefab.
    old.retain(|(node, _), _| file.is_live(*node));
    let rest = |(node, property): &(Id, String)| -> Vec<f32> {
        let value = Value::from(base.value(*node, &Field::named(property)));
        value.as_list().unwrap_or_default().iter().filter_map(Value::as_f32).collect()
    };
    let follows = |(key, track): (&(Id, String), &Track), other: Option<&Track>| {
        track.times.iter().all(|time| {
            track.is_close(&track.at(*time), &other.map_or_else(|| rest(key), |other| other.at(*time)))
        })
    };
    // Keys on whole frames that were taken out leave the rest on the old curve.
    let covers = |entry: (&(Id, String), &Track)| match new.get(entry.0) {
        Some(other)
            if other.times.windows(2).all(|pair| pair[1] - pair[0] < FRAME) && other.times.len() > 2 =>
        {
            other.end() + FRAME > entry.1.end()
        }
        other => follows(entry, other),
    };
    Ok(new.iter().all(|entry| follows(entry, old.get(entry.0))) && old.iter().all(covers))
}
