//! Terrain, roads and scatter: evaluating them, and editing them.
//!
//! A level stores no heights and no trees. It stores what artists did, as objects: strokes, splines, rules and
//! seeds. Those are small, and merge and undo like any others. This crate computes the result from them.
//!
//! ```text
//! heightmap ─▶ strokes, in order ─▶ roads ─▶ tiles ─▶ rules ─▶ batches of instances ─▶ plain nodes
//! └───────────────────────────────── World ───────────────────────────────────────┘    └─ Baker ─┘
//! ```
//!
//! A [`World`] holds that result, and an update redoes only the tiles and batches that an edit reaches. A
//! [`Baker`] turns it into meshes and nodes, for all that knows nothing of terrain. [`edit`] goes the other
//! way, from what an artist asks for to commands.
//!
//! Equal levels give equal bytes on any machine: the arithmetic is IEEE's and `libm`'s, in a fixed order, and
//! all that is random is a hash of a seed and a place.
//!
//! ```
//! use setdress_model::{Command, Context, Edit, Id, Kind, Level, field, rule};
//! use setdress_world::World;
//!
//! let (mut level, hills) = (Level::default(), Id::random());
//! let edit = Edit::new("Raise a hill", [
//!     Command::add(Kind::Terrain).id(hills),
//!     Command::add(Kind::Node).set(field::TERRAIN, hills),
//!     (Command::add(Kind::Stroke).set(field::PARENT, hills).set(field::TOOL, "raise"))
//!         .set(field::POINTS, [[0, 0, 0]])
//!         .set(field::HEIGHT, 8),
//! ]);
//! let writes = edit.plan(&mut level)?.writes;
//! rule(&mut level, writes, &Context::open());
//!
//! let mut world = World::default();
//! world.update(&level, &|_| Err(std::io::ErrorKind::NotFound.into()))?;
//! assert_eq!(world.terrain(hills).and_then(|it| it.ground(0.0, 0.0)).map(|it| it.height), Some(8.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bake;
mod collider;
mod cost;
pub mod edit;
mod grid;
mod heightmap;
mod reader;
mod road;
mod scatter;
mod shape;
mod stroke;
mod terrain;
mod world;

use setdress_model::BlobHash;

pub use bake::{BAKED, BLENDED_LAYERS, BakedFrom, Baker, INSTANCE_ATTRIBUTES, baked_name};
pub use collider::{COLLIDER_FIELDS, Collider, Volume};
pub use heightmap::{ByteOrder, ExportedState, Heightmap, HeightmapMetadata, RawError};
pub use scatter::{Batch, Instance, Scatter};
pub use shape::{SHAPE_FIELDS, SizedShape};
pub use terrain::{Ground, TILE_CELLS, Terrain, Tile};
pub use world::World;

/// Gives the bytes of a heightmap or a brush image.
pub type Blobs<'a> = dyn Fn(BlobHash) -> std::io::Result<Vec<u8>> + 'a;

/// A blob that the level names cannot be had. What is wrong with the level itself is a
/// [warning](World::warnings).
#[derive(Debug, thiserror::Error)]
#[error("cannot read blob {hash} of {user}: {cause}")]
pub struct Error {
    pub user: String,
    pub hash: BlobHash,
    pub cause: std::io::Error,
}
