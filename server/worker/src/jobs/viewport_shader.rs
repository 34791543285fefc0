//! Compiles a shader for the browser's viewport.
//!
//! The request holds the source itself, so its answer is the same in every level and revision.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use setdress_cook::{property_field, texture_field};
use setdress_pack::{Binding, Stage};
use setdress_shader::{self as shader, Alpha, Material, Shader, ShaderSource, TextureKind, TextureUse};

/// A shader, and those of a material's fields that choose its variant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShaderRequest {
    pub name: String,
    pub source: String,
    pub modules: BTreeMap<String, String>,
    /// Those that the shader does not have are ignored.
    pub keywords: BTreeSet<String>,
    /// The fields that hold a texture, such as `normal_texture` and `textures.foam`.
    pub textures: BTreeSet<String>,
    pub alpha_mode: String,
    pub terrain_layer: bool,
}

/// A mistake in the shader is an answer too, and is kept as one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShaderAnswer {
    Compiled(ViewportShader),
    Error(String),
}

/// A [`ViewportVariant`](shader::ViewportVariant), in terms of a material's fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewportShader {
    pub stages: BTreeMap<String, GlslStage>,
    pub properties: Vec<PropertyField>,
    /// Those that the variant reads.
    pub textures: Vec<TextureField>,
    pub alpha_cutoff_offset: usize,
    pub clock_offsets: Vec<usize>,
    pub shadow_moves: bool,
    pub reach: f32,
    pub reads_uvs: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GlslStage {
    pub code: String,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PropertyField {
    pub field: String,
    pub offset: usize,
    pub initial: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextureField {
    pub field: String,
    pub slot: u32,
    pub offset: usize,
    pub is_color: bool,
    pub is_normal: bool,
}

impl ShaderRequest {
    pub fn answer(&self) -> ShaderAnswer {
        match self.compile() {
            Ok(compiled) => ShaderAnswer::Compiled(compiled),
            Err(error) => ShaderAnswer::Error(error.to_string()),
        }
    }

    fn compile(&self) -> shader::Result<ViewportShader> {
        let source = ShaderSource {
            name: self.name.clone(),
            text: self.source.clone(),
            modules: self.modules.clone(),
        };
        let shader = Shader::new(source)?;
        let bound = shader.bind(&self.material(&shader))?;
        let compiled = shader.compile_for_viewport(&bound.variant, self.terrain_layer)?;

        let glsl = |Stage { code, bindings, .. }| GlslStage {
            code: String::from_utf8_lossy(&code).into_owned(),
            bindings,
        };
        let properties =
            shader.properties().iter().zip(compiled.property_offsets).map(|(property, offset)| {
                PropertyField {
                    field: property_field(property).to_string(),
                    offset,
                    initial: property.default.clone(),
                }
            });
        let textures = bound.textures.into_iter().map(|bound| TextureField {
            field: bound.texture,
            slot: bound.slot,
            offset: compiled.texture_offsets[bound.slot as usize],
            is_color: bound.kind == TextureKind::Color,
            is_normal: bound.kind == TextureKind::Normal,
        });
        Ok(ViewportShader {
            properties: properties.collect(),
            textures: textures.collect(),
            stages: compiled.stages.into_iter().map(|(name, stage)| (name, glsl(stage))).collect(),
            alpha_cutoff_offset: compiled.alpha_cutoff_offset,
            clock_offsets: compiled.clock_offsets,
            shadow_moves: compiled.shadow_moves,
            reach: compiled.reach,
            reads_uvs: compiled.reads_uvs,
        })
    }

    /// Each texture is the name of its field.
    fn material(&self, shader: &Shader) -> Material<String> {
        let mut material = Material { keywords: self.keywords.clone(), ..Material::default() };
        for texture in shader.textures() {
            let field = texture_field(&texture.name).to_string();
            if self.textures.contains(&field) {
                material.textures.insert(texture.name.clone(), TextureUse::new(field));
            }
        }
        material.alpha = match self.alpha_mode.as_str() {
            "mask" => Alpha::Mask { cutoff: 0.0 },
            "blend" => Alpha::Blend,
            _ => Alpha::Opaque,
        };
        material
    }
}
