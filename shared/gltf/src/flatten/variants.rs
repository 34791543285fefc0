//! A node that overrides a mesh or a material has a copy of it in a file. What animates the original follows it there.

use std::collections::BTreeSet;

use foldhash::HashMap;
use setdress_import::{AssetVariant, Loss, Warnings};
use setdress_model::{Id, Kind, Level, Object, field};

use crate::carried::{Path, Targets, graph};
use crate::fields::TEXTURE_SLOTS;

pub struct VariantCopies<'a> {
    originals: &'a Level,
    /// By their source, in the order of their ids.
    copies: HashMap<Id, Vec<(Id, &'a Object)>>,
}

impl<'a> VariantCopies<'a> {
    pub fn of(
        originals: &'a Level,
        objects: &'a HashMap<Id, Object>,
        variants: &HashMap<Id, AssetVariant>,
    ) -> Self {
        let mut copies = HashMap::<Id, Vec<_>>::default();
        for (id, variant) in variants {
            copies.entry(variant.source).or_default().push((*id, &objects[id]));
        }
        copies.values_mut().for_each(|copies| copies.sort_unstable_by_key(|(id, _)| *id));
        Self { originals, copies }
    }

    pub fn sources(&self) -> BTreeSet<Id> {
        self.copies.keys().copied().collect()
    }

    /// The animation with a further channel for each copy that does not override what a pointer drives.
    pub fn animation(&self, animation: &Object) -> Object {
        if !animation.channel_targets().iter().flatten().any(|target| self.copies.contains_key(target)) {
            return animation.clone();
        }
        let mut pointers = animation.channel_pointers().into_iter();
        animation.with_channel_targets(|target| {
            let mut targets = vec![target];
            if let Some((source, pointer)) = target.zip(pointers.next().flatten())
                && let Some((original, copies)) = self.originals.get(source).zip(self.copies.get(&source))
            {
                let following = copies.iter().filter(|(_, copy)| !overrides(copy, original, &pointer));
                targets.extend(following.map(|(id, _)| Some(*id)));
            }
            targets
        })
    }
}

/// Whether the copy has a value of its own where the pointer leads.
fn overrides(copy: &Object, original: &Object, pointer: &str) -> bool {
    let keys: Vec<&str> = pointer.split('/').skip(3).collect();
    let field = match keys[..] {
        ["pbrMetallicRoughness", "baseColorFactor"] => field::BASE_COLOR,
        ["pbrMetallicRoughness", "metallicFactor"] => field::METALLIC,
        ["pbrMetallicRoughness", "roughnessFactor"] => field::ROUGHNESS,
        ["emissiveFactor"] => field::EMISSIVE,
        [.., "emissiveStrength"] => field::EMISSIVE_STRENGTH,
        ["alphaCutoff"] => field::ALPHA_CUTOFF,
        ["normalTexture", "scale"] => field::NORMAL_SCALE,
        ["occlusionTexture", "strength"] => field::OCCLUSION_STRENGTH,
        [.., texture, "extensions", "KHR_texture_transform", member] => {
            let Some(slot) = TEXTURE_SLOTS.iter().find(|slot| slot.property == texture) else { return false };
            let (own, shared) = (copy.value(&slot.uv), original.value(&slot.uv));
            // With none of these, the file has no transform to point into.
            let has_transform = ["offset", "rotation", "scale"].iter().any(|key| own.get(key).is_some());
            return own != shared && (own.get(member) != shared.get(member) || !has_transform);
        }
        _ => return false,
    };
    copy.value(&field) != original.value(&field)
}

/// A graph names a material once, so it cannot follow to the copies.
pub fn warn_of_graph(flat: &Level, copied: &BTreeSet<Id>, warnings: &mut Warnings) {
    let targets = Targets::of(&flat.own_fields(Id::LEVEL));
    let named = targets.within(&Path::pointer_of(&graph::PLACE)).filter_map(|(_, target)| target.as_id());
    for id in copied.intersection(&named.collect()).filter(|id| flat.kind(**id) == Some(Kind::Material)) {
        let reason = "the KHR_interactivity graph does not reach the copies that nodes with parameters have";
        warnings.add(flat.title(*id), Loss::LeftOut(reason));
    }
}
