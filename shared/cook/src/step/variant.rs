//! The step that compiles one shader variant.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use setdress_model::Id;
use setdress_pack::{self as pack, Entry, Kind, ShaderFormat};
use setdress_shader::{Shader, Variant};

use super::StepOutput;

/// Two are equal if they compile to the same entries, whatever their shaders' comments and defaults.
#[derive(Clone)]
pub(crate) struct VariantStep {
    /// It outlives edits to the shader, so that a patch for one need not hold its materials.
    pub id: pack::Id,
    pub shader: Arc<Shader>,
    variant: Variant,
}

impl VariantStep {
    /// `origin` is the shader's id, unless it is built in.
    pub fn new(origin: Option<Id>, shader: &Arc<Shader>, variant: Variant) -> Self {
        let name = origin.map_or_else(|| shader.name().to_owned(), |id| id.to_string());
        let id = pack::Id::of(Variant { shader: name, ..variant.clone() }.to_string().as_bytes());
        Self { id, shader: shader.clone(), variant }
    }

    pub fn run(&self, formats: &[ShaderFormat]) -> setdress_shader::Result<StepOutput> {
        let mut entries = Vec::new();
        // Linking is most of the work, and GLSL ES 3.0 needs a link of its own. Many levels have one variant.
        let (own, others): (Vec<_>, Vec<_>) =
            formats.iter().partition(|format| **format == ShaderFormat::Essl300);
        let compile = |formats: &[_]| self.shader.compile(&self.variant, formats);
        let (others, own) = rayon::join(|| compile(&others), || compile(&own));
        for compiled in others?.into_iter().chain(own?) {
            entries.push((Kind::Variant(compiled.format).key(self.id), Entry::encode(&compiled.variant)));
            let stages = compiled.stages.iter();
            entries.extend(
                stages.map(|(&id, stage)| (Kind::Stage(compiled.format).key(id), Entry::encode(stage))),
            );
        }
        Ok(entries)
    }

    fn inputs(&self) -> (pack::Id, &str, [u8; 32]) {
        (self.id, self.shader.name(), self.shader.fingerprint())
    }
}

impl fmt::Debug for VariantStep {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.inputs().fmt(formatter)
    }
}

impl PartialEq for VariantStep {
    fn eq(&self, other: &Self) -> bool {
        self.inputs() == other.inputs()
    }
}

impl Eq for VariantStep {}

impl PartialOrd for VariantStep {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for VariantStep {
    fn cmp(&self, other: &Self) -> Ordering {
        self.inputs().cmp(&other.inputs())
    }
}

impl Hash for VariantStep {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.inputs().hash(state);
    }
}
