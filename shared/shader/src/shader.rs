//! A parsed surface shader, and the built-in ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use setdress_pack::{self as pack, Entry, Id, Pass, PassKind, ShaderFormat, Stage};

use crate::block::BlockLayout;
use crate::declaration::{Declaration, Property, Texture};
use crate::link::LinkTarget;
use crate::material::{ALPHA_BLEND, ALPHA_MASK, Variant};
use crate::{Error, Location, Result, ShaderSource, emit, link};

/// Changes whenever equal sources would compile to other bytes: a new wesl or naga, or a change to
/// the generated modules or the back ends' options.
const TOOLS: &str = "2 wesl-0.4 naga-31";

#[derive(Debug)]
pub struct Shader {
    pub(crate) source: ShaderSource,
    fingerprint: [u8; 32],
    pub(crate) declaration: Declaration,
    pub(crate) layout: BlockLayout,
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
    pub fn pbr() -> &'static Arc<Self> {
        static PBR: LazyLock<Arc<Shader>> =
            LazyLock::new(|| built_in("pbr", include_str!("../wesl/surfaces/pbr.wesl")));
        &PBR
    }

    /// The material of `KHR_materials_unlit`.
    pub fn unlit() -> &'static Arc<Self> {
        static UNLIT: LazyLock<Arc<Shader>> =
            LazyLock::new(|| built_in("unlit", include_str!("../wesl/surfaces/unlit.wesl")));
        &UNLIT
    }

    /// [`Self::pbr`] with the lines of a material's `grid`.
    pub fn grid() -> &'static Arc<Self> {
        static GRID: LazyLock<Arc<Shader>> = LazyLock::new(|| with_grid("grid", Shader::pbr()));
        &GRID
    }

    /// [`Self::unlit`] with the same.
    pub fn unlit_grid() -> &'static Arc<Self> {
        static GRID: LazyLock<Arc<Shader>> = LazyLock::new(|| with_grid("unlit_grid", Shader::unlit()));
        &GRID
    }

    /// Layers of terrain, blended by the weights in the vertex colours.
    pub fn terrain() -> &'static Arc<Self> {
        static TERRAIN: LazyLock<Arc<Shader>> =
            LazyLock::new(|| built_in("terrain", include_str!("../wesl/surfaces/terrain.wesl")));
        &TERRAIN
    }

    /// A shader of one file.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        Self::new(ShaderSource { name: name.to_owned(), text: text.to_owned(), ..ShaderSource::default() })
    }

    /// Reads what a surface shader declares. Its code is checked by [`Shader::compile`].
    pub fn new(source: ShaderSource) -> Result<Self> {
        let declaration = Declaration::parse(&source)?;
        let mut hasher = blake3::Hasher::new();
        let mut add = |text: &str| _ = hasher.update(text.as_bytes()).update(&[0]);
        add(TOOLS);
        for (_, text) in link::ENGINE_MODULES {
            add(text);
        }
        add(&format!("{:?}", (&declaration.textures, declaration.unlit, declaration.reach)));
        for (module, code) in &declaration.code {
            add(&format!("mod {module}"));
            code.split_whitespace().for_each(&mut add);
        }
        let layout = BlockLayout::of(&declaration.properties);
        Ok(Self { source, fingerprint: hasher.finalize().into(), declaration, layout })
    }

    pub fn name(&self) -> &str {
        &self.source.name
    }

    pub fn source(&self) -> &ShaderSource {
        &self.source
    }

    /// With the variant and the format, all that [`Shader::compile`] makes its code from. Comments, indentation
    /// and the properties' defaults are no part of it.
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

    /// The variant with these keywords, among which those of textures and alpha modes may be. The error is
    /// a keyword that the shader does not have.
    pub fn variant<'a>(&self, keywords: impl IntoIterator<Item = &'a str>) -> Result<Variant, &'a str> {
        let known: BTreeSet<String> = self.every_keyword().collect();
        let keywords = keywords.into_iter().map(|keyword| known.get(keyword).cloned().ok_or(keyword));
        Ok(Variant { shader: self.name().to_owned(), keywords: keywords.collect::<Result<_, _>>()? })
    }

    /// The variant with no keyword, and one for each keyword alone. They reach most of the shader's code.
    pub fn simple_variants(&self) -> impl Iterator<Item = Variant> {
        let keywords = [None].into_iter().chain(self.every_keyword().map(Some));
        keywords.map(|keyword| Variant {
            shader: self.name().to_owned(),
            keywords: keyword.into_iter().collect(),
        })
    }

    fn every_keyword(&self) -> impl Iterator<Item = String> {
        let automatic =
            self.textures().iter().map(Texture::keyword).chain([ALPHA_MASK, ALPHA_BLEND].map(Into::into));
        self.keywords().iter().cloned().chain(automatic)
    }

    /// With no place of its own, a failure is laid at `fn surface`: the engine's code fails only at its call.
    pub(crate) fn failure(&self, variant: &Variant, place: Option<Location>, problem: String) -> Error {
        let place = place.or_else(|| self.source.place(link::AUTHOR, self.declaration.surface?));
        Error::Compile { place: place.unwrap_or_default(), variant: variant.to_string(), problem }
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
                vacant => vacant.insert(link::link(self, variant, LinkTarget::Pack { uniform_blocks })?),
            };
            let mut ids = BTreeMap::new();
            let mut stages = BTreeMap::new();
            for (name, entry_point) in entry_points.iter() {
                let stage = emit::emit(entry_point, format).map_err(|problem| {
                    let problem = format!("it cannot be written as {}: {problem}", format.name());
                    self.failure(variant, None, problem)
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
            shader: self.name().to_owned(),
            keywords: variant.keywords.iter().cloned().collect(),
            properties: properties.collect(),
            textures: self.textures().iter().map(|texture| texture.name.clone()).collect(),
            reach: self.declaration.reach.unwrap_or_default(),
            passes: vec![
                pass(PassKind::Forward, "surface_vertex", &["forward_fragment"]),
                pass(PassKind::Sunlit, "surface_vertex", &["sunlit_fragment", "forward_fragment"]),
                pass(PassKind::Shadow, "shadow_vertex", &["shadow_fragment"]),
                pass(PassKind::Picking, "surface_vertex", &["picking_fragment"]),
            ],
        }
    }
}

/// A built-in surface with one more property and one more step. A keyword would do the same, but would change the
/// variants of every level that has no grid.
fn with_grid(name: &str, plain: &Shader) -> Arc<Shader> {
    let source = (plain.source.text)
        .replacen("struct Properties {", "struct Properties { @initial(1) grid: f32,", 1)
        .replacen("return out;", "out.color = with_grid(fragment, out.color, material.grid); return out;", 1);
    built_in(name, &(source + include_str!("../wesl/surfaces/grid.wesl")))
}

fn built_in(name: &str, source: &str) -> Arc<Shader> {
    Shader::parse(name, source).expect("the built-in shaders are valid").into()
}
