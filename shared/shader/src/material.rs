//! A material's values to a variant, a block of constants and texture bindings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::block::{ROW_FLOATS, TEXTURE_ROWS};
use crate::declaration::TextureKind;
use crate::{Error, Result, Shader};

pub(crate) const ALPHA_MASK: &str = "ALPHA_MASK";
pub(crate) const ALPHA_BLEND: &str = "ALPHA_BLEND";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Alpha {
    #[default]
    Opaque,
    Mask {
        cutoff: f32,
    },
    Blend,
}

/// A texture `T` and how it lies on the mesh, as in `KHR_texture_transform`.
#[derive(Clone, Debug, PartialEq)]
pub struct TextureUse<T> {
    pub texture: T,
    pub uv_set: u32,
    pub offset: [f32; 2],
    pub rotation: f32,
    pub scale: [f32; 2],
}

impl<T> TextureUse<T> {
    /// The texture on the first UV set, untransformed.
    pub fn new(texture: T) -> Self {
        Self { texture, uv_set: 0, offset: [0.0; 2], rotation: 0.0, scale: [1.0; 2] }
    }

    fn rows(&self) -> [f32; ROW_FLOATS * TEXTURE_ROWS] {
        // Rounded from double precision, so that every platform's libm cooks the same bytes.
        let (sine, cosine) = f64::from(self.rotation).sin_cos();
        let (sine, cosine) = (sine as f32, cosine as f32);
        let ([width, height], [u, v]) = (self.scale, self.offset);
        [cosine * width, -sine * width, sine * height, cosine * height, u, v, self.uv_set.min(1) as f32, 0.0]
    }
}

/// What a material sets. Whatever the shader does not declare is ignored.
#[derive(Clone, Debug, PartialEq)]
pub struct Material<T> {
    pub values: BTreeMap<String, Vec<f32>>,
    pub textures: BTreeMap<String, TextureUse<T>>,
    pub keywords: BTreeSet<String>,
    pub alpha: Alpha,
}

impl<T> Default for Material<T> {
    fn default() -> Self {
        Self {
            values: BTreeMap::new(),
            textures: BTreeMap::new(),
            keywords: BTreeSet::new(),
            alpha: Alpha::Opaque,
        }
    }
}

/// A shader with the keywords that really change it. Displays as `pbr+ALPHA_MASK+NORMAL_TEXTURE`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variant {
    pub shader: String,
    pub keywords: BTreeSet<String>,
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.shader)?;
        self.keywords.iter().try_for_each(|keyword| write!(formatter, "+{keyword}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct BoundTexture<T> {
    pub slot: u32,
    pub kind: TextureKind,
    pub texture: T,
}

/// A material as the GPU takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Bound<T> {
    pub variant: Variant,
    /// The material block: rows of four little-endian floats.
    pub constants: Vec<u8>,
    /// In slot order.
    pub textures: Vec<BoundTexture<T>>,
}

impl Shader {
    pub fn bind<T: Clone>(&self, material: &Material<T>) -> Result<Bound<T>> {
        let mut keywords: BTreeSet<String> =
            material.keywords.intersection(self.keywords()).cloned().collect();
        let mut floats = vec![0.0; self.layout.property_rows * ROW_FLOATS];
        for (property, &start) in self.properties().iter().zip(&self.layout.properties) {
            let value = material.values.get(&property.name).unwrap_or(&property.default);
            if value.len() != property.default.len() || !value.iter().all(|number| number.is_finite()) {
                return Err(Error::Value {
                    shader: self.name().to_owned(),
                    property: property.name.clone(),
                    expected: property.default.len(),
                    given: value.clone(),
                });
            }
            floats[start..][..value.len()].copy_from_slice(value);
        }
        match material.alpha {
            Alpha::Opaque => {}
            Alpha::Mask { cutoff } => {
                keywords.insert(ALPHA_MASK.to_owned());
                floats[self.layout.alpha_cutoff] = cutoff;
            }
            Alpha::Blend => {
                keywords.insert(ALPHA_BLEND.to_owned());
            }
        }
        let mut textures = Vec::new();
        for (slot, declared) in self.textures().iter().enumerate() {
            let Some(used) = material.textures.get(&declared.name) else { continue };
            keywords.insert(declared.keyword());
            floats.resize((self.layout.property_rows + slot * TEXTURE_ROWS) * ROW_FLOATS, 0.0);
            floats.extend(used.rows());
            textures.push(BoundTexture {
                slot: slot as u32,
                kind: declared.kind,
                texture: used.texture.clone(),
            });
        }
        Ok(Bound {
            variant: Variant { shader: self.name().to_owned(), keywords },
            // Adding zero turns -0 into 0, so that equal materials have equal bytes.
            constants: floats.iter().flat_map(|number| (number + 0.0).to_le_bytes()).collect(),
            textures,
        })
    }
}
