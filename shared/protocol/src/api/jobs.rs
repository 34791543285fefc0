//! Work that the server hands to workers.

use serde::{Deserialize, Serialize};
use setdress_model::Id;
use utoipa::{IntoParams, ToSchema};

use super::ResultQuery;

/// The platforms that a level can be cooked for.
pub const PROFILES: [&str; 3] = ["desktop", "mobile", "web"];
/// The most pixels along one side of a preview.
pub const MAX_PREVIEW_SIDE: u32 = 8192;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PreviewQuery {
    /// A revision, tag or time. The newest revision unless given.
    pub at: Option<String>,
    /// `WIDTHxHEIGHT`: 1280x720 unless given.
    pub size: Option<String>,
    /// The name of a camera node.
    pub camera: Option<String>,
    /// A viewpoint instead: `x,y,z,target x,target y,target z`, and if wanted the vertical field of
    /// view in degrees.
    pub view: Option<String>,
    /// An earlier state. The picture then shows both side by side, with the changes highlighted.
    pub against: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ThumbnailQuery {
    /// A mesh, material, prefab or node.
    pub object: Id,
    /// A revision, tag or time. The newest revision unless given.
    pub at: Option<String>,
    /// `WIDTHxHEIGHT`: 256x256 unless given.
    pub size: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// The result is a PNG.
    Preview { width: u32, height: u32, camera: Option<String>, view: Option<String>, against: Option<u64> },
    /// The result is a PNG of one mesh, material, prefab or node on its own.
    Thumbnail { object: Id, width: u32, height: u32 },
    /// `request` is an order in JSON, which only workers read: see `docs/previews.md`. The result is JSON.
    Picture { request: String },
    /// The result is the hash of the cooked content, in hexadecimal.
    Content { profile: String },
    /// The result is a pack, or a patch against the pack of revision `base`.
    Pack { profile: String, base: Option<u64> },
    /// The result is a PNG of the revision beside what a review request makes of it. `region` is two corners in metres.
    RequestPicture {
        of: Box<RequestResult>,
        width: u32,
        height: u32,
        #[schema(value_type = Option<Vec<Vec<i32>>>)]
        region: Option<[[i32; 3]; 2]>,
        /// The nodes and parts to mark if they differ. Unless given, all are.
        marked: Option<Vec<Id>>,
    },
    /// The result is a [`ResultCost`](super::ResultCost) in JSON.
    RequestCost { of: Box<RequestResult> },
}

/// How a worker fetches the state that a review request leads to, which is no revision of any level.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct RequestResult {
    pub request: u64,
    pub query: ResultQuery,
    /// It has the blobs that the level has yet to get.
    pub branch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: Id,
    /// The level's name.
    pub level: String,
    pub revision: u64,
    pub task: Task,
}

/// A job goes to another worker if its own is silent for this long.
pub const JOB_LEASE_SECONDS: u64 = 15;

/// Reads `WIDTHxHEIGHT`.
pub fn parse_size(text: &str) -> Result<(u32, u32), String> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=MAX_PREVIEW_SIDE).contains(side));
    (text.split_once(['x', 'X', '×']).and_then(|(width, height)| side(width).zip(side(height)))).ok_or_else(
        || format!("a size is WIDTHxHEIGHT, such as 1280x720, with each side from 1 to {MAX_PREVIEW_SIDE}"),
    )
}

impl Task {
    /// Whether its worker reads levels beside the job's own.
    pub fn reads_other_levels(&self) -> bool {
        matches!(self, Self::RequestPicture { .. } | Self::RequestCost { .. })
    }

    /// The media type of its result.
    pub fn media_type(&self) -> &'static str {
        match self {
            Self::Preview { .. } | Self::Thumbnail { .. } | Self::RequestPicture { .. } => "image/png",
            Self::Picture { .. } | Self::RequestCost { .. } => "application/json",
            Self::Content { .. } => "text/plain",
            Self::Pack { .. } => "application/octet-stream",
        }
    }
}

/// What a job made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub bytes: bytes::Bytes,
    /// Figures about it, as JSON in ASCII. HTTP carries them in the [`DETAILS`] header.
    pub details: String,
}

/// The [`Output::details`] of a result that has placeholders for lost blobs. It is not kept, since they may return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostBlobCount {
    pub lost_blobs: usize,
}

pub const DETAILS: &str = "setdress-details";
/// The header that says which revision a response shows.
pub const REVISION: &str = "setdress-revision";

/// Amounts, or changes in them. The names are those of the level's `budget`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Costs {
    pub draw_calls: i64,
    pub triangles: i64,
    pub variants: i64,
    pub texture_bytes: i64,
    pub patch_bytes: i64,
}

impl Costs {
    pub const NAMES: [&str; 5] = ["draw_calls", "triangles", "variants", "texture_bytes", "patch_bytes"];

    /// In the order of [`Costs::NAMES`].
    pub fn amounts(self) -> [i64; 5] {
        [self.draw_calls, self.triangles, self.variants, self.texture_bytes, self.patch_bytes]
    }

    pub fn from_amounts([draw_calls, triangles, variants, texture_bytes, patch_bytes]: [i64; 5]) -> Self {
        Self { draw_calls, triangles, variants, texture_bytes, patch_bytes }
    }

    #[must_use]
    pub fn plus(self, other: Self, sign: i64) -> Self {
        Self::from_amounts(std::array::from_fn(|index| self.amounts()[index] + sign * other.amounts()[index]))
    }
}
