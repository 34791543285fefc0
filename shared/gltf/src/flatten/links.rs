//! A prefab's node is in a file only as the parts of instances. Channels and carried links follow it there.

use foldhash::HashMap;
use setdress_import::{Loss, Warnings};
use setdress_model::{Address, Id, Level, Object, Value, field};

use crate::carried::Targets;
use crate::file::document::ANIMATION_POINTER;

/// The parts that one node has become.
#[derive(Default)]
struct Copies<'a> {
    /// In the order of their instances.
    all: Vec<Id>,
    by_instance: HashMap<Id, Vec<&'a Address>>,
}

pub struct Linker<'a> {
    level: &'a Level,
    parts: &'a HashMap<Id, Address>,
    copies: HashMap<Id, Copies<'a>>,
    warnings: &'a mut Warnings,
}

impl<'a> Linker<'a> {
    pub fn new(level: &'a Level, parts: &'a HashMap<Id, Address>, warnings: &'a mut Warnings) -> Self {
        Self { level, parts, copies: HashMap::default(), warnings }
    }

    fn copies(&mut self, node: Id) -> &Copies<'a> {
        let (level, parts) = (self.level, self.parts);
        self.copies.entry(node).or_insert_with(|| {
            let mut found: Vec<_> =
                level.copies(node).keys().filter(|id| **id != node).filter_map(|id| parts.get(id)).collect();
            found.sort_by_key(|part| (level.order(part.object), *part));
            let mut copies = Copies::default();
            for part in found {
                copies.all.push(part.id());
                copies.by_instance.entry(part.object).or_default().push(part);
            }
            copies
        })
    }

    /// The object with each link to a prefab's node led to a part: in its own instance if that has one, and
    /// otherwise in the first.
    pub fn follow(&mut self, id: Id, object: Object) -> Object {
        let user = self.parts.get(&id);
        let mut followed = Vec::new();
        for (pointer, target) in object.entries(&field::GLTF_LINKS) {
            let Some(node) = target.as_id() else { continue };
            let copies = self.copies(node);
            let nearest = user.and_then(|user| {
                let shared =
                    |part: &&&Address| part.part.iter().zip(&user.part).take_while(|(a, b)| a == b).count();
                Some(copies.by_instance.get(&user.object)?.iter().max_by_key(shared)?.id())
            });
            let Some(part) = nearest.or(copies.all.first().copied()) else { continue };
            if nearest.is_none() && copies.all.len() > 1 {
                let reason =
                    "an extension names this node of a prefab once, so it reaches only the first instance";
                self.warnings.add(self.level.title(node), Loss::LeftOut(reason));
            }
            followed.push((field::GLTF_LINKS.entry(pointer), part.into()));
        }
        if followed.is_empty() { object } else { object.overlaid(&followed.into_iter().collect()) }
    }

    /// The animation with one channel for each instance, where it had one for a prefab's node.
    pub fn animation(&mut self, animation: &Object) -> Object {
        let Some(Value::List(channels)) = animation.get(&field::CHANNELS) else { return animation.clone() };
        let (json, old_targets) = (animation.value(&field::GLTF), Targets::of(animation));
        let pointer_of = |index: usize| format!("/target {index}/extensions/{ANIMATION_POINTER}/pointer");
        // What the channels carry is keyed by their positions.
        let mut members = json.as_map().unwrap_or_default().to_vec();
        members.retain(|(key, _)| !key.starts_with("target ") && !key.starts_with("channel "));
        let (mut all, mut targets) = (Vec::new(), Targets::default());
        for (key, _) in &members {
            targets.add_moved(&old_targets, &format!("/{key}"), &format!("/{key}"));
        }
        for (old, channel) in channels.iter().enumerate() {
            let pointed = old_targets.0.get(&pointer_of(old));
            let node = channel.get("node").or(pointed).and_then(Value::as_id);
            let copies = node.map_or(&[][..], |node| &self.copies(node).all);
            for copy in copies.iter().map(Some).chain(copies.is_empty().then_some(None)) {
                let new = all.len();
                for part in ["target", "channel"] {
                    let (from, to) = (format!("{part} {old}"), format!("{part} {new}"));
                    targets.add_moved(&old_targets, &format!("/{from}"), &format!("/{to}"));
                    members.extend(json.get(&from).map(|carried| (to.into(), carried.clone())));
                }
                if let Some(copy) = copy.filter(|_| pointed.is_some()) {
                    targets.0.insert(pointer_of(new), (*copy).into());
                }
                all.push(channel.map_ids(|own| copy.copied().unwrap_or(own)));
            }
        }
        let json = if members.is_empty() { Value::Null } else { Value::map(members) };
        targets.put_in(animation, json).with(field::CHANNELS, Value::list(all))
    }
}
