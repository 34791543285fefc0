//! Setdress packs, patches and shader libraries, and the loader that a game links.

mod error;
mod geometry;
mod key;
mod level;
mod material;
mod scene;
mod shader;
mod texture;

pub use error::*;
pub use geometry::*;
pub use key::*;
pub use level::*;
pub use material::*;
pub use scene::*;
pub use shader::*;
pub use texture::*;
