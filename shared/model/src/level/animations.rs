//! What an animation's channels drive, and how they follow their targets to copies.
//!
//! A channel names a node, or carries a `KHR_animation_pointer` that links to any object. What channels carry is
//! keyed by their positions, as `channel N` and `target N`, so it has to move with them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Level;
use crate::{Field, Id, Kind, Object, Value, field};

/// The link to what the pointer of the channel at `index` drives.
fn pointer_key(index: usize) -> String {
    format!("/target {index}/extensions/KHR_animation_pointer/pointer")
}

/// Splits a key such as `/target 3/extras` into what comes before the channel's position, that, and the rest.
fn split_key(key: &str) -> Option<(&str, usize, &str)> {
    let start =
        ["target ", "channel ", "/target ", "/channel "].into_iter().find(|it| key.starts_with(it))?;
    let rest = &key[start.len()..];
    let (position, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((start, position.parse().ok()?, rest))
}

impl Object {
    /// What each channel of an animation drives.
    pub fn channel_targets(&self) -> Vec<Option<Id>> {
        let (channels, links) = (self.value(&field::CHANNELS), self.value(&field::GLTF_LINKS));
        let target = |(index, channel): (usize, &Value)| {
            channel.get("node").or_else(|| links.get(&pointer_key(index)))?.as_id()
        };
        channels.as_list().unwrap_or_default().iter().enumerate().map(target).collect()
    }

    /// Each channel's pointer, such as `/materials/{}/emissiveFactor`, if it has one.
    pub fn channel_pointers(&self) -> Vec<Option<Arc<str>>> {
        let carried = self.value(&field::GLTF);
        let pointer = |index: usize| {
            let extensions = carried.get(&format!("target {index}"))?.get("extensions")?;
            Some(extensions.get("KHR_animation_pointer")?.get("pointer")?.as_str()?.into())
        };
        (0..self.value(&field::CHANNELS).as_list().unwrap_or_default().len()).map(pointer).collect()
    }

    /// The animation with only the first of the pointers that drive one property of one object.
    pub fn without_repeated_pointers(&self) -> Self {
        let (mut pointers, mut seen) = (self.channel_pointers().into_iter(), HashSet::default());
        self.with_channel_targets(|target| {
            let is_repeated =
                target.zip(pointers.next().flatten()).is_some_and(|driven| !seen.insert(driven));
            if is_repeated { Vec::new() } else { vec![target] }
        })
    }

    /// The animation with each channel once for every target that `retarget` gives in place of its own.
    pub fn with_channel_targets(&self, mut retarget: impl FnMut(Option<Id>) -> Vec<Option<Id>>) -> Self {
        let Some(Value::List(old_channels)) = self.get(&field::CHANNELS) else { return self.clone() };
        let (mut channels, mut positions) = (Vec::new(), HashMap::<usize, Vec<_>>::default());
        for (old, (channel, target)) in old_channels.iter().zip(self.channel_targets()).enumerate() {
            for target in retarget(target) {
                positions.entry(old).or_default().push((channels.len(), target));
                channels.push(channel.map_ids(|own| target.unwrap_or(own)));
            }
        }
        let moved = |field: &Field| {
            let mut entries = Vec::new();
            for (key, value) in self.entries(field) {
                let Some((start, old, rest)) = split_key(&key) else {
                    entries.push((key, value));
                    continue;
                };
                for (new, target) in positions.get(&old).into_iter().flatten() {
                    let target = target.filter(|_| *key == *pointer_key(old));
                    let value = value.map_ids(|own| target.unwrap_or(own));
                    entries.push((format!("{start}{new}{rest}").into(), value));
                }
            }
            entries
        };
        let json = moved(&field::GLTF);
        let mut fields = vec![(field::CHANNELS, Value::list(channels))];
        fields.extend((!json.is_empty()).then(|| (field::GLTF, Value::map(json))));
        for field in [field::GLTF_LINKS, field::GLTF_BLOBS] {
            fields.extend(moved(&field).into_iter().map(|(key, value)| (field.entry(key), value)));
        }
        self.without(&[field::GLTF, field::GLTF_LINKS, field::GLTF_BLOBS])
            .overlaid(&fields.into_iter().collect())
    }
}

impl Level {
    /// Whether `id` may be a node that is not deleted. A part is one, and is no object until it has an override.
    pub(super) fn may_be_node(&self, id: Id) -> bool {
        self.kind(id).is_none_or(|kind| matches!(kind, Kind::Node | Kind::Override) && self.is_live(id))
    }

    /// The animation for the `copies` of what it drives, or none if there are no such copies. If all its nodes are
    /// copied, it also goes on driving the materials and lights that they share with the originals.
    pub fn animation_for(&self, animation: &Object, copies: impl Fn(Id) -> Vec<Id>) -> Option<Object> {
        let targets: Vec<Id> = animation.channel_targets().into_iter().flatten().collect();
        let is_copied = |id: &Id| !copies(*id).is_empty();
        let mut nodes = targets.iter().filter(|id| self.may_be_node(**id)).peekable();
        let is_whole = nodes.peek().is_some() && nodes.all(is_copied);
        targets.iter().any(is_copied).then(|| {
            animation.with_channel_targets(|target| {
                let copies = target.map(&copies).unwrap_or_default();
                let is_shared = target.is_none_or(|id| self.kind(id).is_some_and(Kind::is_asset));
                if copies.is_empty() && is_shared && is_whole {
                    return vec![target];
                }
                copies.into_iter().map(Some).collect()
            })
        })
    }
}
