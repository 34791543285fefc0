//! Surface shaders in WESL, and their variants in each shader format.
//!
//! A [`Shader`] declares its properties and textures once. [`Shader::bind`] turns a material's
//! values into a normalised [`Variant`], a block of constants and texture bindings, and
//! [`Shader::compile`] builds every pass of a variant around that one block.
//!
//! ```
//! use setdress_pack::ShaderFormat;
//! use setdress_shader::{Material, Shader};
//!
//! let mut oak = Material::<()>::default();
//! oak.values.insert("roughness".into(), vec![0.8]);
//! let bound = Shader::pbr().bind(&oak)?;
//! let compiled = Shader::pbr().compile(&bound.variant, &[ShaderFormat::Spirv])?;
//! assert_eq!(bound.variant.to_string(), "pbr");
//! assert_eq!(compiled[0].variant.passes.len(), 4);
//! # Ok::<(), setdress_shader::Error>(())
//! ```

mod block;
mod declaration;
mod emit;
mod link;
mod material;
mod shader;

pub use declaration::{Property, Texture, TextureKind};
pub use material::{Alpha, Bound, BoundTexture, Material, TextureUse, Variant};
pub use shader::{Compiled, Shader};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("shader {shader}, line {line}: {problem}")]
    Declaration { shader: String, line: usize, problem: String },
    #[error("shader {shader}: property {property} takes {expected} finite numbers, not {given:?}")]
    Value { shader: String, property: String, expected: usize, given: Vec<f32> },
    #[error("shader variant {variant} does not compile: {problem}")]
    Compile { variant: String, problem: String },
    #[error("shader variant {variant} cannot be written as {}: {problem}", format.name())]
    Emit { variant: String, format: setdress_pack::ShaderFormat, problem: String },
}

pub type Result<T> = std::result::Result<T, Error>;
