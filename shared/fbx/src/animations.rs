//! Animations. FBX has a curve for each axis of Euler angles, pivots and layers, so each take is baked to linear keys.

use foldhash::HashMap;
use setdress_geometry::{Array, Curve, Curves, Interpolation};
use setdress_import::{Draft, Loss, Result, invalid};
use setdress_model::{Id, Kind, Value, field};

use crate::geometry::blend_channels;
use crate::importer::{Importer, place};
use crate::math::{floats, quaternion, vector};

const WEIGHT: &str = "DeformPercent";

/// A node, its property and the keyframes.
type Channel = (Id, &'static str, Curve);

impl Importer<'_> {
    pub fn add_animation(&mut self, stack: &ufbx::AnimStack) -> Result<()> {
        let baked = crate::load::bake(self.scene, stack, &self.budget)?;
        let mut channels = Vec::new();
        for keys in &baked.nodes {
            channels.extend(self.transform_channels(keys));
        }
        let mut weights = HashMap::default();
        // Blender repeats each blend shape's curve on the mesh.
        let is_mesh = |index: u32| self.scene.elements[index as usize].type_ == ufbx::ElementType::Mesh;
        for element in baked.elements.iter().filter(|it| !is_mesh(it.element_id)) {
            for property in element.props.iter().filter(|it| !it.keys.is_empty()) {
                if &*property.name == WEIGHT {
                    weights.insert(element.element_id, &*property.keys);
                } else if !property.constant_value && !is_transform(&property.name) {
                    let loss = Loss::LeftOut("only the animation of transforms and blend shapes is kept");
                    self.warnings.add(place(Kind::Animation, &stack.element.name), loss);
                }
            }
        }
        if !weights.is_empty() {
            for node in &self.scene.nodes {
                channels.extend(self.weight_channel(node, &weights)?);
            }
        }
        if channels.is_empty() {
            channels.extend(baked.nodes.iter().find_map(|keys| self.still_channel(keys)));
        }
        if channels.is_empty() {
            return Ok(());
        }
        let (mut targets, mut curves) = (Vec::new(), Vec::new());
        for (node, property, curve) in channels {
            if !curve.times.is_finite() || !curve.values.is_finite() {
                return Err(invalid!("a keyframe is infinite or not a number"));
            }
            self.budget.spend(curve.times.bytes().len() + curve.values.bytes().len(), 1)?;
            let index = Value::Int(curves.len() as i64);
            targets.push(Value::map([
                ("curve", index),
                ("node", node.into()),
                ("property", property.into()),
            ]));
            curves.push(curve);
        }
        let mut draft = Draft::default();
        draft.set(field::CHANNELS, Value::list(targets));
        draft.set(field::CURVES, self.store(Curves(curves).encode()?));
        self.add_asset(Kind::Animation, &stack.element.name, draft).map(drop)
    }

    /// Exporters key every property of every node, so those that only hold the node's own value are left out.
    fn transform_channels(&self, keys: &ufbx::BakedNode) -> Vec<Channel> {
        let node = &self.scene.nodes[keys.typed_id as usize];
        let (Some(placed), rest) = (self.node(node), node.local_transform) else { return Vec::new() };
        let origin = placed.origin.map(|it| it.position).unwrap_or_default();
        let offset = |value| (vector(value) - origin).as_vec3().to_array();
        let translations = keys.translation_keys.iter().map(|key| (key.time, offset(key.value)));
        let rotations = keys.rotation_keys.iter().map(|key| (key.time, quaternion(key.value)));
        let scales = keys.scale_keys.iter().map(|key| (key.time, floats(key.value)));
        let curves = [
            ("translation", moving_curve(translations, offset(rest.translation))),
            ("rotation", moving_curve(rotations, quaternion(rest.rotation))),
            ("scale", moving_curve(scales, floats(rest.scale))),
        ];
        curves.into_iter().filter_map(|(property, curve)| Some((placed.id, property, curve?))).collect()
    }

    /// For a take that only holds the pose that the nodes have, since an animation needs a channel.
    fn still_channel(&self, keys: &ufbx::BakedNode) -> Option<Channel> {
        let node = &self.scene.nodes[keys.typed_id as usize];
        let id = self.node(node).filter(|_| !self.is_folded(node))?.id;
        Some((id, "rotation", linear(&[[0.0]], &[quaternion(node.local_transform.rotation)])))
    }

    /// glTF has one curve for all the morph targets of a node.
    fn weight_channel(
        &self,
        node: &ufbx::Node,
        weights: &HashMap<u32, &[ufbx::BakedVec3]>,
    ) -> Result<Option<Channel>> {
        let Some((mesh, id)) = node.mesh.as_ref().zip(self.node(node).and_then(|it| it.drawn_by)) else {
            return Ok(None);
        };
        let targets: Vec<_> =
            blend_channels(mesh).map(|it| (it.weight, weights.get(&it.element.element_id))).collect();
        let keys = targets.iter().filter_map(|(_, keys)| *keys).flat_map(|keys| keys.iter());
        let mut times: Vec<_> = keys.map(|key| [key.time.max(0.0) as f32]).collect();
        times.sort_by(|[a], [b]| a.total_cmp(b));
        times.dedup();
        self.budget.spend(times.len(), targets.len() * 4)?;
        let mut values = Vec::new();
        for [time] in &times {
            values.extend(targets.iter().map(|(rest, keys)| {
                [keys.map_or(*rest, |keys| ufbx::evaluate_baked_vec3(keys, f64::from(*time)).x / 100.0)
                    as f32]
            }));
        }
        let mut rests = targets.iter().cycle().zip(&values);
        let moves = rests.any(|((rest, _), [value])| !is_near(*rest as f32, *value));
        Ok(moves.then(|| (id, "weights", linear(&times, &values))))
    }
}

fn is_transform(property: &str) -> bool {
    ["Lcl ", "Rotation", "Scaling", "PreRotation", "PostRotation"]
        .iter()
        .any(|start| property.starts_with(start))
}

fn is_near(a: f32, b: f32) -> bool {
    (a - b).abs() <= 1e-6 * a.abs().max(1.0)
}

/// The keys as a curve, unless all have the value `rest`. glTF's times rise from zero, in 32 bits.
fn moving_curve<const WIDTH: usize>(
    keys: impl Iterator<Item = (f64, [f32; WIDTH])>,
    rest: [f32; WIDTH],
) -> Option<Curve> {
    let (mut times, mut values) = (Vec::<[f32; 1]>::new(), Vec::new());
    for (time, value) in keys {
        let time = time.max(0.0) as f32;
        times.push([times.last().map_or(time, |[last]| time.max(last.next_up()))]);
        values.push(value);
    }
    let moves = values.iter().any(|value| value.iter().zip(rest).any(|(a, b)| !is_near(*a, b)));
    moves.then(|| linear(&times, &values))
}

fn linear<const WIDTH: usize>(times: &[[f32; 1]], values: &[[f32; WIDTH]]) -> Curve {
    Curve {
        interpolation: Interpolation::Linear,
        times: Array::from_floats(times),
        values: Array::from_floats(values),
    }
}
