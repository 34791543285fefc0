//! A parsed surface shader, and the two built-in ones.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::block::Layout;
use crate::declaration::{Declaration, Property, Texture};
use crate::material::Variant;
use crate::stage::{Format, Pass, Stage, StageKind};
use crate::{Error, Result, emit, link};

/// Changes whenever equal sources would compile to other bytes: a new wesl or naga, or a change to
/// the generated modules or the back ends' options.
const TOOLS: &str = "1 wesl-0.4 naga-31";

#[derive(Debug)]
pub struct Shader {
    name: String,
    fingerprint: [u8; 32],
    pub(crate) declaration: Declaration,
    pub(crate) layout: Layout,
}

impl Shader {
    /// glTF's metallic-roughness material.
    pub fn pbr() -> &'static Self {
        static PBR: LazyLock<Shader> =
            LazyLock::new(|| built_in("pbr", include_str!("../wesl/surfaces/pbr.wesl")));
        &PBR
    }

    /// The material of `KHR_materials_unlit`.
    pub fn unlit() -> &'static Self {
        static UNLIT: LazyLock<Shader> =
            LazyLock::new(|| built_in("unlit", include_str!("../wesl/surfaces/unlit.wesl")));
        &UNLIT
    }

    /// Reads what a surface shader declares. Its code is checked by [`Shader::compile`].
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        let declaration = Declaration::parse(name, source)?;
        let mut hasher = blake3::Hasher::new();
        for text in [TOOLS, source].into_iter().chain(link::ENGINE_MODULES.map(|(_, text)| text)) {
            hasher.update(blake3::hash(text.as_bytes()).as_bytes());
        }
        let layout = Layout::of(&declaration.properties);
        Ok(Self { name: name.to_owned(), fingerprint: hasher.finalize().into(), declaration, layout })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// With the variant and the format, all that [`Shader::compile`] depends on.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.fingerprint
    }

    pub fn properties(&self) -> &[Property] {
        &self.declaration.properties
    }

    /// In slot order.
    pub fn textures(&self) -> &[Texture] {
        &self.declaration.textures
    }

    /// The keywords that a material may set.
    pub fn keywords(&self) -> &BTreeSet<String> {
        &self.declaration.keywords
    }

    /// Builds every stage of every pass. Stages that do the same thing have the same bytes,
    /// whatever their pass or variant.
    pub fn compile(&self, variant: &Variant, formats: &[Format]) -> Result<Vec<Stage>> {
        let mut stages: Vec<Stage> = Vec::new();
        for uniform_blocks in [false, true] {
            let formats: Vec<Format> = formats
                .iter()
                .copied()
                .filter(|&format| (format == Format::GlslEs300) == uniform_blocks)
                .collect();
            if formats.is_empty() {
                continue;
            }
            let module = link::link(self, variant, uniform_blocks)?;
            for (entry_point, kind, passes) in self.entry_points() {
                let Some(isolated) = link::isolate(&module, entry_point, variant)? else { continue };
                for &format in &formats {
                    let code = emit::emit(&isolated, format).map_err(|problem| Error::Emit {
                        variant: variant.to_string(),
                        format,
                        problem: problem.to_string(),
                    })?;
                    stages.extend(passes.iter().map(|&pass| Stage {
                        format,
                        pass,
                        kind,
                        entry_point: code.entry_point.clone(),
                        code: code.bytes.clone(),
                        bindings: code.bindings.clone(),
                    }));
                }
            }
        }
        stages.sort_by_key(|stage| (stage.format, stage.pass, stage.kind));
        Ok(stages)
    }

    /// Each entry point of `passes.wesl` with the passes that use it. A variant may lack some.
    fn entry_points(&self) -> [(&'static str, StageKind, &'static [Pass]); 6] {
        let forward: &[Pass] =
            if self.declaration.unlit { &[Pass::Forward, Pass::Sunlit] } else { &[Pass::Forward] };
        [
            ("surface_vertex", StageKind::Vertex, &[Pass::Forward, Pass::Sunlit, Pass::Picking]),
            ("forward_fragment", StageKind::Fragment, forward),
            ("sunlit_fragment", StageKind::Fragment, &[Pass::Sunlit]),
            ("shadow_vertex", StageKind::Vertex, &[Pass::Shadow]),
            ("shadow_fragment", StageKind::Fragment, &[Pass::Shadow]),
            ("picking_fragment", StageKind::Fragment, &[Pass::Picking]),
        ]
    }
}

fn built_in(name: &str, source: &str) -> Shader {
    Shader::parse(name, source).expect("the built-in shaders are valid")
}
