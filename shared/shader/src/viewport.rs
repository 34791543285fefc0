//! A variant as the browser's viewport draws it: the author's code and the engine's lighting, in the passes of
//! `wesl/viewport`. Nothing here ships in a pack.

use std::collections::BTreeMap;

use naga::{Expression, TypeInner};
use setdress_pack::Stage;

use crate::block::{ROW_FLOATS, TEXTURE_ROWS};
use crate::link::{self, Isolated, LinkTarget};
use crate::{Result, Shader, Variant, emit};

/// The viewport adds the time in seconds to a hidden number with one of these names.
const CLOCKS: [&str; 2] = ["time", "phase"];

/// A variant's stages for WebGL 2, and the layout of its material block. Offsets are in floats.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewportVariant {
    /// By entry point.
    pub stages: BTreeMap<String, Stage>,
    /// Of each of the shader's properties.
    pub property_offsets: Vec<usize>,
    /// Of the two rows of each of its textures.
    pub texture_offsets: Vec<usize>,
    pub alpha_cutoff_offset: usize,
    /// Of the properties that stand for time, if the variant reads them.
    pub clock_offsets: Vec<usize>,
    /// Whether its shadow changes with them.
    pub shadow_moves: bool,
    pub reach: f32,
    pub reads_uvs: bool,
}

impl Shader {
    /// With `terrain_layer`, the variant draws one layer of a terrain instead of a mesh.
    pub fn compile_for_viewport(&self, variant: &Variant, terrain_layer: bool) -> Result<ViewportVariant> {
        let entry_points = link::link(self, variant, LinkTarget::Viewport { terrain_layer })?;
        let mut stages = BTreeMap::new();
        for (name, entry_point) in &entry_points {
            let stage = emit::emit_for_viewport(entry_point).map_err(|problem| {
                self.failure(variant, None, format!("it cannot be written for WebGL: {problem}"))
            })?;
            stages.insert(name.clone(), stage);
        }

        let (mut clock_offsets, mut shadow_moves) = (Vec::new(), false);
        for (property, &offset) in self.properties().iter().zip(&self.layout.properties) {
            if !property.hidden || property.default.len() != 1 || !CLOCKS.contains(&property.name.as_str()) {
                continue;
            }
            let readers = entry_points.iter().filter(|(_, stage)| reads_member(stage, &property.name));
            let readers: Vec<&str> = readers.map(|(name, _)| name.as_str()).collect();
            if !readers.is_empty() {
                clock_offsets.push(offset);
            }
            shadow_moves |= readers.contains(&"surface_vertex") || readers.contains(&"shadow_fragment");
        }

        let texture_offset = |slot| (self.layout.property_rows + slot * TEXTURE_ROWS) * ROW_FLOATS;
        let has_textures =
            self.textures().iter().any(|texture| variant.keywords.contains(&texture.keyword()));
        Ok(ViewportVariant {
            stages,
            property_offsets: self.layout.properties.clone(),
            texture_offsets: (0..self.textures().len()).map(texture_offset).collect(),
            alpha_cutoff_offset: self.layout.alpha_cutoff,
            clock_offsets,
            shadow_moves,
            reach: self.declaration.reach.unwrap_or_default(),
            reads_uvs: self.declaration.reads_uvs || has_textures,
        })
    }
}

/// Whether any function of the stage reads a struct's member of this name.
fn reads_member(stage: &Isolated, name: &str) -> bool {
    let types = &stage.module.types;
    stage.module.functions.iter().any(|(handle, function)| {
        function.expressions.iter().any(|(_, expression)| {
            let &Expression::AccessIndex { base, index } = expression else { return false };
            let holder = match stage.info[handle][base].ty.inner_with(types) {
                TypeInner::Pointer { base, .. } => &types[*base].inner,
                value => value,
            };
            let TypeInner::Struct { members, .. } = holder else { return false };
            members[index as usize].name.as_deref() == Some(name)
        })
    })
}
