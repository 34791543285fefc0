//! Surface shaders in WESL, and their variants in each shader format.
//!
//! A [`Shader`] declares its properties and textures once. [`Shader::bind`] turns a material's
//! values into a normalised [`Variant`], a block of constants and texture bindings, and
//! [`Shader::compile`] builds every pass of a variant around that one block.
//!
//! ```
//! use setdress_shader::{Format, Material, Shader};
//!
//! let mut oak = Material::<()>::default();
//! oak.values.insert("roughness".into(), vec![0.8]);
//! let bound = Shader::pbr().bind(&oak)?;
//! let stages = Shader::pbr().compile(&bound.variant, &[Format::SpirV])?;
//! assert_eq!(bound.variant.to_string(), "pbr");
//! assert!(!stages.is_empty());
//! # Ok::<(), setdress_shader::Error>(())
//! ```

mod block;
mod declaration;
mod emit;
mod link;
mod material;
mod shader;
mod stage;

pub use declaration::{Property, Texture, TextureKind};
pub use material::{Alpha, Bound, BoundTexture, Material, TextureUse, Variant};
pub use shader::Shader;
pub use stage::{Binding, Format, Pass, Stage, StageKind};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("shader {shader}, line {line}: {problem}")]
    Declaration { shader: String, line: usize, problem: String },
    #[error("shader {shader}: property {property} takes {expected} finite numbers, not {given:?}")]
    Value { shader: String, property: String, expected: usize, given: Vec<f32> },
    #[error("shader variant {variant} does not compile: {problem}")]
    Compile { variant: String, problem: String },
    #[error("shader variant {variant} cannot be written as {format:?}: {problem}")]
    Emit { variant: String, format: Format, problem: String },
}

pub type Result<T> = std::result::Result<T, Error>;
