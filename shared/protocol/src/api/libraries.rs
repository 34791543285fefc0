//! Linking another level's assets, and taking its changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use setdress_model::{Author, Held, Id, Kind};
use utoipa::ToSchema;

use super::{Answer, ChangeCounts, ObjectChange, Problem};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkRequest {
    /// The level to link from.
    pub library: String,
    /// Each comes with all that it uses. Without this the level links all, and updates bring new ones.
    pub assets: Option<Vec<Id>>,
    /// A revision, tag or time of the library. Its newest revision unless given.
    pub at: Option<String>,
    /// Replaces those of the assets, and of what they use, that the level has made local. Otherwise they stay as they are.
    #[serde(default)]
    pub relink: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Linked {
    pub answer: Answer,
    /// The id in this level of each asset that was named.
    pub assets: Vec<Id>,
    /// How many of the assets that were asked for the level has made local, and keeps.
    pub local: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UpdateRequest {
    /// The name or id of the one library to update from. Without this it is all.
    pub library: Option<String>,
    /// A revision, tag or time of that library, which may be earlier than what the level has.
    pub at: Option<String>,
    /// Says what would change, and changes nothing.
    pub dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Updated {
    /// There is none for a dry run.
    pub answer: Option<Answer>,
    /// As they were before the update.
    pub libraries: Vec<LibraryStatus>,
}

/// A library that a level links.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LibraryStatus {
    pub id: Id,
    pub name: String,
    /// The library's revision at the last update.
    pub revision: u64,
    /// How many assets the level has from it.
    pub assets: usize,
    /// Whether updates bring the assets that it gains.
    pub all: bool,
    /// The account that has set the level to follow it.
    #[schema(value_type = Option<String>)]
    pub follower: Option<Author>,
    /// Why it is not being followed all the same.
    pub paused: Option<String>,
    /// Why nothing can be said of updates: it is deleted, it cannot be loaded, or the caller may not open it.
    pub problem: Option<Problem>,
    /// There is none if the level is up to date.
    pub update: Option<WaitingUpdate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WaitingUpdate {
    /// The library's revision. As `at`, it takes just this update.
    pub revision: u64,
    pub counts: ChangeCounts,
    /// Up to 1,000 of the changes: deletions, then changes, then additions.
    pub objects: Vec<ObjectChange>,
    /// The names of the objects that their values refer to.
    pub names: BTreeMap<Id, String>,
    /// What would become conflicts.
    pub held: Vec<Held>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowRequest {
    /// Its name or id.
    pub library: String,
    pub follow: bool,
}

/// Give one of the two.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UnlinkRequest {
    /// The name or id of a library, all of whose assets are to become the level's own.
    pub library: Option<String>,
    /// Assets of this level. What they use stays linked.
    pub assets: Vec<Id>,
}

/// One level's link to one asset of a library.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AssetLink {
    /// Its id in the library.
    pub asset: Id,
    pub kind: Kind,
    pub name: String,
    pub level: String,
    /// How many objects of that level name it, such as the instances of a prefab.
    pub users: usize,
}
