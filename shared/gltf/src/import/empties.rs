//! Primitives, meshes, skins and animations with nothing in them. glTF forbids them, but exporters write them.

use setdress_import::Loss;
use setdress_model::Kind;

use super::Importer;
use crate::file::accessor::Data;
use crate::file::document::{AnimationSampler, Channel, Node};
use crate::file::primitive;

pub fn has_keyframes(data: Data, sampler: &AnimationSampler) -> bool {
    !data.is_empty(sampler.input)
}

impl Importer<'_> {
    /// Reports all that is empty, and notes the objects that have nothing else.
    pub(super) fn skip_empties(&mut self) {
        let data = self.data;
        for (index, mesh) in data.document.meshes.iter().enumerate() {
            let mut drawn = mesh.primitives.len();
            for (slot, empty) in
                mesh.primitives.iter().enumerate().filter(|(_, it)| primitive::is_empty(data, it))
            {
                let loss = Loss::LeftOut("a primitive with no vertices is skipped");
                self.warnings.add(format_args!("meshes[{index}].primitives[{slot}]"), loss);
                self.use_accessors(empty);
                drawn -= 1;
            }
            if drawn == 0 {
                self.skip(
                    Kind::Mesh,
                    "meshes",
                    index,
                    "a mesh with no vertices is skipped, and its nodes stay",
                );
            }
        }
        for (index, _) in data.document.skins.iter().enumerate().filter(|(_, skin)| skin.joints.is_empty()) {
            self.skip(Kind::Skin, "skins", index, "a skin with no joints is skipped");
        }
        for (index, animation) in data.document.animations.iter().enumerate() {
            let is_idle = |channel: &&Channel| {
                animation.samplers.get(channel.sampler.0).is_some_and(|sampler| !has_keyframes(data, sampler))
            };
            let idle = animation.channels.iter().filter(is_idle).count();
            if idle == animation.channels.len() {
                self.skip(Kind::Animation, "animations", index, "an animation that moves nothing is skipped");
            } else if idle > 0 {
                let loss = Loss::LeftOut("a channel with no keyframes is skipped");
                self.warnings.add(format_args!("animations[{index}]"), loss);
            }
        }
    }

    fn skip(&mut self, kind: Kind, list: &str, index: usize, reason: &'static str) {
        self.skipped.insert(self.ids.of(kind)[index]);
        self.warnings.add(format_args!("{list}[{index}]"), Loss::LeftOut(reason));
    }

    pub(super) fn has_empty_mesh(&self, node: &Node) -> bool {
        let mesh = node.mesh.and_then(|mesh| self.ids.of(Kind::Mesh).get(mesh.0));
        mesh.is_some_and(|id| self.skipped.contains(id))
    }
}
