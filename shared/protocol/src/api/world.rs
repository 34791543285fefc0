//! What a level's terrains and scatters come to, for clients that do not evaluate them.

use serde::{Deserialize, Serialize};
use setdress_model::{BlobHash, Command, Id};
use utoipa::ToSchema;

/// How many tiles and batches one request may ask for.
pub const MAX_WORLD_HASHES: usize = 256;
/// The header that gives the heights of a heightmap's black and white, with a comma between.
pub const HEIGHT_RANGE: &str = "setdress-height-range";

/// Every tile and batch of one state, by the hash of its data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WorldManifest {
    pub revision: u64,
    /// Those that a node places.
    pub terrains: Vec<TerrainManifest>,
    /// The visible ones.
    pub scatters: Vec<ScatterManifest>,
    /// What is left out, and why.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TerrainManifest {
    pub id: Id,
    pub columns: usize,
    pub rows: usize,
    pub spacing: f32,
    /// How many cells a whole tile has to a side.
    pub tile_cells: usize,
    /// In the order in which tiles number them.
    pub layers: Vec<Id>,
    /// Row by row, from the least X and Z.
    pub tiles: Vec<TileManifest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TileManifest {
    pub hash: BlobHash,
    pub low: f32,
    pub high: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScatterManifest {
    pub id: Id,
    /// Whose space its instances are in. With none, they are in the level's.
    pub terrain: Option<Id>,
    /// The meshes and prefabs, in the order in which batches count them.
    pub sources: Vec<Id>,
    pub batches: Vec<BatchManifest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BatchManifest {
    pub hash: BlobHash,
    pub count: usize,
    /// The least corner of the instances' origins.
    #[schema(min_items = 3, max_items = 3)]
    pub min: [f32; 3],
    #[schema(min_items = 3, max_items = 3)]
    pub max: [f32; 3],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorldDataRequest {
    pub hashes: Vec<BlobHash>,
    /// The state to evaluate if a hash is not in memory. The newest unless given.
    #[serde(default, deserialize_with = "state")]
    pub at: Option<String>,
}

/// A heightmap for a terrain, with the answers to what has been asked about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HeightmapImport {
    /// An image that has been uploaded.
    pub heightmap: BlobHash,
    /// The heights of its black and white.
    #[serde(default)]
    #[schema(min_items = 2, max_items = 2)]
    pub range: Option<[f32; 2]>,
    /// Whether to delete all sculpting strokes, or none.
    pub clear: Option<bool>,
}

/// The edit that imports a heightmap, or what must be answered first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HeightmapPlan {
    Edit {
        base: u64,
        /// The first updates the terrain.
        commands: Vec<Command>,
        warning: Option<String>,
    },
    NeedsRange {
        /// That of an export of the terrain as it is now.
        #[schema(min_items = 2, max_items = 2)]
        exported: Option<[f32; 2]>,
    },
    NeedsClear {
        /// How many sculpting strokes the terrain has.
        strokes: usize,
        /// Whether the file is an export of this terrain, in a state that the level does not have.
        is_from_elsewhere: bool,
    },
}

/// A manifest's revision is a number, and can be passed back as one.
fn state<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let state = Option::<setdress_model::Value>::deserialize(deserializer)?;
    Ok(state.map(|state| state.as_str().map_or_else(|| state.to_string(), str::to_owned)))
}
