//! A parsed surface shader, and the two built-in ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use setdress_pack::{self as pack, Entry, Id, Pass, PassKind, ShaderFormat, Stage};

use crate::block::Layout;
use crate::declaration::{Declaration, Property, Texture};
use crate::material::Variant;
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

/// A variant in one format, as a pack holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Compiled {
    pub format: ShaderFormat,
    pub variant: pack::Variant,
    /// The stages that the variant's passes name, by the hash of their entries. Stages that do the
    /// same thing are equal, whatever their variant.
    pub stages: BTreeMap<Id, Stage>,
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

    /// Builds every pass of a variant, in each of `formats`.
    pub fn compile(&self, variant: &Variant, formats: &[ShaderFormat]) -> Result<Vec<Compiled>> {
        // Linking is most of the work, and all formats with storage buffers share it.
        let mut linked = [None, None];
        let mut compiled = Vec::new();
        for &format in formats {
            let uniform_blocks = format == ShaderFormat::Essl300;
            let entry_points = match &mut linked[usize::from(uniform_blocks)] {
                Some(entry_points) => entry_points,
                vacant => vacant.insert(link::link(self, variant, uniform_blocks)?),
            };
            let mut ids = BTreeMap::new();
            let mut stages = BTreeMap::new();
            for (name, entry_point) in entry_points.iter() {
                let stage = emit::emit(entry_point, format).map_err(|problem| Error::Emit {
                    variant: variant.to_string(),
                    format,
                    problem: problem.to_string(),
                })?;
                let id = Entry::encode(&stage).hash();
                ids.insert(name.as_str(), id);
                stages.insert(id, stage);
            }
            compiled.push(Compiled { format, variant: self.describe(variant, &ids), stages });
        }
        Ok(compiled)
    }

    /// `stages` holds the entry points of `passes.wesl` that the variant has.
    fn describe(&self, variant: &Variant, stages: &BTreeMap<&str, Id>) -> pack::Variant {
        let pass = |kind, vertex: &str, fragments: &[&str]| Pass {
            kind,
            vertex: stages[vertex],
            fragment: fragments.iter().find_map(|name| stages.get(name).copied()),
        };
        let properties =
            self.properties().iter().zip(&self.layout.properties).map(|(property, &start)| pack::Property {
                name: property.name.clone(),
                offset_bytes: (start * size_of::<f32>()) as u32,
                components: property.default.len() as u32,
            });
        pack::Variant {
            shader: self.name.clone(),
            keywords: variant.keywords.iter().cloned().collect(),
            properties: properties.collect(),
            textures: self.textures().iter().map(|texture| texture.name.clone()).collect(),
            passes: vec![
                pass(PassKind::Forward, "surface_vertex", &["forward_fragment"]),
                pass(PassKind::Sunlit, "surface_vertex", &["sunlit_fragment", "forward_fragment"]),
                pass(PassKind::Shadow, "shadow_vertex", &["shadow_fragment"]),
                pass(PassKind::Picking, "surface_vertex", &["picking_fragment"]),
            ],
        }
    }
}

fn built_in(name: &str, source: &str) -> Shader {
    Shader::parse(name, source).expect("the built-in shaders are valid")
}
