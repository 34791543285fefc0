//! Materials: a level's fields as a shader variant, constants and textures.

use std::sync::Arc;

use setdress_model::{BlobHash, Id, Kind, Object, field};
use setdress_pack::{self as pack, AlphaMode, Filter, Material, Sampler, TextureBinding, Wrap};
use setdress_shader::{self as shader, Alpha, BoundTexture, Shader, TextureKind};

use super::{AssetCooker, blend::blend_inputs};
use crate::Cause;
use crate::reader::{LevelReader, pack_id};
use crate::shading::{inputs, texture_field};
use crate::step::{CookStep, VariantStep};
use crate::texture::{ImageContent, TextureUsage};

/// A material, or else the default one, with the parameters that a node lays over it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct MaterialUse {
    pub material: Option<Id>,
    pub parameters: Object,
}

#[derive(Clone)]
struct TextureSource {
    id: Id,
    image: BlobHash,
    sampler: Sampler,
}

impl MaterialUse {
    pub fn plain(id: Id) -> Self {
        Self { material: Some(id), parameters: Object::default() }
    }

    /// Nodes with equal overrides share one cooked material.
    pub fn id(&self) -> pack::Id {
        let id = self.material.unwrap_or(Id::LEVEL);
        pack_id(if self.parameters.is_empty() { id } else { id.derive(self.parameters.bytes()) })
    }

    pub(super) fn cook(&self, cooker: &mut AssetCooker) -> Result<Material, Cause> {
        let own = self.material.and_then(|id| cooker.reader.resolve(id, Kind::Material));
        let material = own.unwrap_or_default().overlaid(&self.parameters);
        let Some((id, object)) = cooker.reader.follow(&material, &field::SHADER, Kind::Shader) else {
            let shader = match (material.flag(&field::UNLIT), material.float(&field::GRID) > 0.0) {
                _ if material.has(&field::BLEND) => Shader::terrain(),
                (false, false) => Shader::pbr(),
                (true, false) => Shader::unlit(),
                (false, true) => Shader::grid(),
                (true, true) => Shader::unlit_grid(),
            };
            return Ok(self.with_shader(&material, (None, shader), cooker)?);
        };
        let mut failure = None;
        for version in cooker.inputs.shaders.versions(id, object) {
            match version.and_then(|shader| self.with_shader(&material, (Some(id), &shader), cooker)) {
                Err(error) if !cooker.inputs.steps.for_previews => return Err(error.into()),
                Err(error) => _ = failure.get_or_insert(error),
                Ok(cooked) => {
                    cooker.warnings.extend(
                        failure.map(|error| format!("{error}; previews show the shader's last good version")),
                    );
                    return Ok(cooked);
                }
            }
        }
        cooker
            .warnings
            .extend(failure.map(|error| format!("{error}; previews show the default material in its place")));
        let default = Object::default().with(field::NAME, material.name());
        Ok(self.with_shader(&default, (None, Shader::pbr()), cooker)?)
    }

    /// `origin` is the shader's id, unless it is built in.
    fn with_shader(
        &self,
        material: &Object,
        (origin, shader): (Option<Id>, &Arc<Shader>),
        cooker: &mut AssetCooker,
    ) -> shader::Result<Material> {
        let given = match material.get(&field::BLEND) {
            Some(blend) => blend_inputs(blend.as_list().unwrap_or_default(), &mut cooker.reader, texture),
            None => inputs(material, shader, |id| texture(&mut cooker.reader, id)),
        };
        let bound = shader.bind(&given)?;
        let variant = cooker
            .variant(VariantStep::new(origin, shader, bound.variant), self.material.unwrap_or(Id::LEVEL))?;
        let alpha_mode = match given.alpha {
            Alpha::Opaque => AlphaMode::Opaque,
            Alpha::Mask { .. } => AlphaMode::Mask,
            Alpha::Blend => AlphaMode::Blend,
        };
        let binding = |BoundTexture { slot, kind, texture }: BoundTexture<TextureSource>| {
            let glows = texture_field(&shader.textures()[slot as usize].name) == field::EMISSIVE_TEXTURE;
            let content = match kind {
                TextureKind::Color if glows || alpha_mode == AlphaMode::Opaque => ImageContent::Color,
                TextureKind::Color => ImageContent::ColorAndOpacity,
                TextureKind::Data => ImageContent::Data,
                TextureKind::Normal => ImageContent::Normals,
            };
            let usage = TextureUsage { content, sharp: texture.sampler.magnify == Filter::Nearest };
            let cooked = cooker.require_step(CookStep::Texture { blob: texture.image, usage }, texture.id);
            TextureBinding { slot, texture: cooked, sampler: texture.sampler }
        };
        Ok(Material {
            name: material.name().to_owned(),
            textures: bound.textures.into_iter().map(binding).collect(),
            variant,
            alpha_mode,
            double_sided: material.flag(&field::DOUBLE_SIDED),
            constants: bound.constants,
            extras: material.json(&field::EXTRAS),
        })
    }
}

fn texture(reader: &mut LevelReader, id: Id) -> Option<TextureSource> {
    let texture = reader.get(id, Kind::Texture)?;
    Some(TextureSource { id, image: texture.get(&field::IMAGE)?.as_blob()?, sampler: sampler(texture) })
}

fn sampler(texture: &Object) -> Sampler {
    let filter = |name: &str| if name.starts_with("nearest") { Filter::Nearest } else { Filter::Linear };
    let wrap = |field| match texture.text(&field) {
        Some("clamp_to_edge") => Wrap::Clamp,
        Some("mirrored_repeat") => Wrap::Mirror,
        _ => Wrap::Repeat,
    };
    let minify = texture.value(&field::MIN_FILTER);
    let minify = minify.as_str().unwrap_or_default();
    Sampler {
        magnify: filter(texture.text(&field::MAG_FILTER).unwrap_or_default()),
        minify: filter(minify),
        mipmap: minify.split_once("_mipmap_").map(|(_, between)| filter(between)),
        wrap: [field::WRAP_U, field::WRAP_V].map(wrap),
    }
}
