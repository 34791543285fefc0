//! Cooks a Setdress level to the entries of a pack.
//!
//! ```text
//! nodes ──▶ chunks
//!   └─ need ─▶ meshes, materials, skins ── need ─▶ steps: geometry, textures, shader variants
//! ```
//!
//! Nodes are gathered in small chunks. Each says which assets it needs, and those say which slow steps they
//! need. Needs are counted, so that only what the scene reaches is cooked and shipped.
//!
//! A [`Cooker`] notes which objects each chunk and asset read, and after an edit redoes only those that
//! read a changed one. Steps are pure functions that run in parallel, and a [`CookCache`] keeps their results
//! under the hash of their inputs. Equal levels therefore give equal entries, and [`pack`] makes a patch by
//! comparing hashes.
//!
//! ```
//! use setdress_cook::{Cooker, Packing, Profile, pack};
//! use setdress_model::Level;
//!
//! let no_blobs = |_| Err(std::io::ErrorKind::NotFound.into());
//! let mut cooker = Cooker::new(Profile::WEB);
//! let base = cooker.cook(&Level::default(), &no_blobs)?;
//! let edited = cooker.cook(&Level::default(), &no_blobs)?;
//! let patch = pack(&edited, Some(&base), &Packing::default())?.to_bytes()?;
//! assert!(patch.len() < 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assets;
mod cache;
mod cooker;
mod counts;
mod error;
mod geometry;
mod packing;
mod profile;
mod reader;
mod scene;
mod selection;
mod shading;
mod step;
mod texture;
mod unpacking;

pub use cache::{CookCache, SharedCache};
pub use cooker::{Blobs, CookCounts, Cooker, OnProgress};
pub use error::{Cause, CookError};
pub use packing::{PackSummary, Packing, ShaderShipping, library_name, pack};
pub use profile::{Compression, Profile};
pub use shading::{
    Compilers, CompilersError, ShaderReport, StaleField, check_shader, property_field, shader_object,
    texture_field,
};
pub use unpacking::Unpacker;
