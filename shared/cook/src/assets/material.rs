//! Materials: a level's fields as a shader variant, constants and textures.

use setdress_model::{BlobHash, Field, Id, Kind, Object, Value, field};
use setdress_pack::{self as pack, AlphaMode, Filter, Material, Sampler, TextureBinding, Wrap};
use setdress_shader::{self as shader, Alpha, BoundTexture, Shader, TextureKind, TextureUse};

use super::Kitchen;
use crate::Cause;
use crate::source::{Fields, pack_id};
use crate::step::Step;
use crate::texture::{Content, Usage};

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

    pub(super) fn cook(&self, kitchen: &mut Kitchen) -> Result<Material, Cause> {
        let own = self.material.and_then(|id| kitchen.source.resolve(id, Kind::Material));
        let material = own.unwrap_or_default().overlaid(&self.parameters);
        let shader = if material.flag(&field::UNLIT) { Shader::unlit() } else { Shader::pbr() };
        let (alpha, alpha_mode) = match material.text(&field::ALPHA_MODE) {
            Some("mask") => (Alpha::Mask { cutoff: material.number(&field::ALPHA_CUTOFF) }, AlphaMode::Mask),
            Some("blend") => (Alpha::Blend, AlphaMode::Blend),
            _ => (Alpha::Opaque, AlphaMode::Opaque),
        };
        let values = (shader.properties().iter())
            .map(|property| (property.name.clone(), material.numbers(&Field::named(&property.name))))
            .filter(|(_, numbers)| !numbers.is_empty());
        let textures = (shader.textures().iter())
            .filter_map(|slot| Some((slot.name.clone(), texture_use(&material, &slot.name, kitchen)?)));
        let given = shader::Material {
            values: values.collect(),
            textures: textures.collect(),
            alpha,
            ..<_>::default()
        };
        let bound = shader.bind(&given)?;

        let binding = |BoundTexture { slot, kind, texture }: BoundTexture<TextureSource>| {
            let gives_opacity =
                Field::named(&shader.textures()[slot as usize].name) == field::BASE_COLOR_TEXTURE;
            let content = match kind {
                TextureKind::Color if gives_opacity && alpha_mode != AlphaMode::Opaque => {
                    Content::ColorAndOpacity
                }
                TextureKind::Color => Content::Color,
                TextureKind::Data => Content::Data,
                TextureKind::Normal => Content::Normals,
            };
            let usage = Usage { content, sharp: texture.sampler.magnify == Filter::Nearest };
            let cooked = kitchen.product(Step::Texture { blob: texture.image, usage }, texture.id);
            TextureBinding { slot, texture: cooked, sampler: texture.sampler }
        };
        Ok(Material {
            name: material.name().to_owned(),
            textures: bound.textures.into_iter().map(binding).collect(),
            variant: kitchen
                .product(Step::variant(shader, bound.variant), self.material.unwrap_or(Id::LEVEL)),
            alpha_mode,
            double_sided: material.flag(&field::DOUBLE_SIDED),
            constants: bound.constants,
            extras: material.extras(),
        })
    }
}

/// The texture in the field `name`, such as `normal_texture`, placed as `normal_uv` says.
fn texture_use(material: &Object, name: &str, kitchen: &mut Kitchen) -> Option<TextureUse<TextureSource>> {
    let (id, texture) = kitchen.source.follow(material, &Field::named(name), Kind::Texture)?;
    let image = texture.get(&field::IMAGE)?.as_blob()?;
    let plain = TextureUse::new(TextureSource { id, image, sampler: sampler(texture) });
    let uv = material.value(&Field::named(&name.replace("_texture", "_uv")));
    Some(TextureUse {
        uv_set: uv.get("set").and_then(Value::as_int).map_or(plain.uv_set, |set| set as u32),
        offset: uv.get("offset").and_then(Value::as_floats).unwrap_or(plain.offset),
        rotation: uv.get("rotation").and_then(Value::as_f32).unwrap_or(plain.rotation),
        scale: uv.get("scale").and_then(Value::as_floats).unwrap_or(plain.scale),
        ..plain
    })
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
