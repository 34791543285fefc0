//! Surface shaders in WESL, and their variants in each shader format.
//!
//! An author writes only a surface: its properties, its textures and a function that gives its colour.
//! This crate links that with the engine's passes and lighting, in `wesl/`, and has naga translate the
//! result. Every material's constants have the same form, so every shader batches, and errors are traced
//! back to the author's own lines.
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
mod loop_limit;
mod material;
mod shader;
mod source;
mod source_map;
mod viewport;

pub use declaration::{Property, Texture, TextureKind};
pub use material::{Alpha, Bound, BoundTexture, Material, TextureUse, Variant};
pub use shader::{Compiled, Shader};
pub use source::ShaderSource;
pub use viewport::ViewportVariant;

/// A line of one of the author's files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        // A line break in the name would start a line of the error.
        write!(formatter, "{}:{}", self.file.replace('\n', "\\n"), self.line)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{place}: {problem}")]
    Source { place: Location, problem: String },
    #[error("{place}: the shader cannot batch: {problem}")]
    Unbatchable { place: Location, problem: String },
    #[error("{place}: {problem} (in the variant {variant})")]
    Compile { place: Location, variant: String, problem: String },
    #[error("shader {shader}: property {property} takes {expected} finite numbers, not {given:?}")]
    Value { shader: String, property: String, expected: usize, given: Vec<f32> },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
