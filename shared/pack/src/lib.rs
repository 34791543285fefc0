//! Setdress packs, patches and shader libraries, and the loader that a game links.
//!
//! A cooked level is a set of entries, each under a [`Key`]. A [`Pack`] holds all of them, or, as a patch,
//! those that differ from its bases. [`Mounts`] stacks packs into a [`CookedLevel`], and [`World`] places
//! that level's nodes. `docs/pack-format.md` describes the bytes.
//!
//! ```no_run
//! use setdress_pack::{Mounts, Pack, World};
//!
//! let (mut mounts, mut world) = (Mounts::default(), World::default());
//! mounts.mount(&Pack::open("harbour.pack")?)?;
//! world.update(mounts.level())?;
//!
//! mounts.mount(&Pack::open("harbour-1.pack")?)?;
//! for id in world.update(mounts.level())? {
//!     println!("the patch changed {:?}", world.node(id).map(|placed| &placed.node.name));
//! }
//! mounts.unmount();
//! # Ok::<(), setdress_pack::PackError>(())
//! ```

mod entry;
mod error;
mod file;
mod gameplay;
mod geometry;
mod instances;
mod key;
mod level;
mod library;
mod material;
mod mounts;
mod packed_geometry;
mod scene;
mod shader;
mod texture;
mod verify;
mod world;

pub use entry::Entry;
pub use error::*;
pub use file::*;
pub use gameplay::*;
pub use geometry::*;
pub use instances::Instances;
pub use key::*;
pub use level::CookedLevel;
pub use library::*;
pub use material::*;
pub use mounts::*;
pub use scene::*;
pub use shader::*;
pub use texture::*;
pub use world::*;
