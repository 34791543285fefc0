//! Files in and out of a level, and assets between levels.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use setdress_model::{BlobHash, Command, Edit, Held, Home, Id, Kind, Level, Object, field};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Code, ObjectChange, Origin, Problem};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportQuery {
    /// The name of a file that is the whole body, by which the level knows it at its next import.
    pub name: Option<String>,
    /// The node to place the file's nodes below.
    pub under: Option<Id>,
    /// Makes each model a prefab of this name or, if that is empty, of its file's.
    pub as_prefab: Option<String>,
    /// Makes each model a prefab, unless it alone makes the level or is a version of what the level has as its scene.
    pub auto: bool,
    /// Adds the file as new objects, even if it looks like something that the level has.
    pub separate: bool,
    /// Updates what a file of this name made before, even if this one looks unrelated to it.
    pub same_file: bool,
    /// The revision, tag or time that the file was exported from, in place of what its stamp says.
    pub base: Option<String>,
    /// Deletes all that the file lacks, even where the exporter seems to have left it out.
    pub prune: bool,
    /// Reports what would change, and changes nothing.
    pub dry_run: bool,
    pub label: Option<String>,
}

impl ImportQuery {
    /// Refuses options that contradict each other, before any file is read.
    pub fn check(&self) -> Result<(), Problem> {
        Edit::check_label(self.label.as_deref().unwrap_or_default())
            .map_err(|why| Code::Invalid.because(why))?;
        let placements =
            [self.under.is_some(), self.as_prefab.is_some(), self.separate, self.base.is_some(), self.auto];
        if placements.iter().filter(|given| **given).count() > 1 {
            return Err(Code::Invalid.because("give only one of under, as_prefab, separate, base and auto"));
        }
        if self.separate && self.same_file {
            return Err(Code::Invalid.because("give only one of separate and same_file"));
        }
        Ok(())
    }
}

/// The most files that one import takes.
pub const MAX_IMPORT_FILES: usize = 10_000;

/// Files that have been read, by the command line or by the server's own reader.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PackedUpload {
    pub files: Vec<PackedFile>,
    /// Those of their blobs that the level does not have. Only the ones that get used are kept.
    pub blobs: Vec<Bytes>,
    /// What to call a texture that its file leaves unnamed.
    pub image_names: Vec<(BlobHash, String)>,
    /// The paths of the files that are of no known kind, and that no other names.
    pub skipped: Vec<String>,
    /// [`Uses`], as JSON.
    pub uses: Option<String>,
    /// The [`PackedFile::path_in_folder`] of each image that is not among the files because a model has it.
    #[serde(default)]
    pub model_images: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PackedFile {
    /// For messages.
    pub path: String,
    /// What the level knows it by at its next import.
    pub source: String,
    pub content: Result<PackedContent, Problem>,
    /// What reading it could not keep.
    pub warnings: Vec<String>,
    /// If it comes with a whole folder: its path, from that folder's name on, as in `dungeon/walls/arch.glb`.
    #[serde(default)]
    pub path_in_folder: Option<String>,
}

/// Each `level` is as [`pack_level`](super::pack_level) gives it. A `state` is the fingerprint of the state that the
/// file says it was exported from.
#[derive(Debug, Serialize, Deserialize)]
pub enum PackedContent {
    Model {
        level: Bytes,
        base: Option<Origin>,
        state: Option<Id>,
        stamps: Vec<(Id, Id)>,
        generator: String,
        /// Where the file has each image, for messages.
        places: Vec<(BlobHash, String)>,
        /// The fields that the file does not tell.
        #[serde(default)]
        unknown: Vec<(Id, Vec<setdress_model::Field>)>,
    },
    Json {
        level: Bytes,
        revision: u64,
        state: Option<Id>,
    },
    /// It compiles, and is the level's only object.
    Shader {
        level: Bytes,
    },
    Image(BlobHash),
}

/// What to do with an import's one prefab or texture, in the same revision.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Uses {
    pub prefab: Vec<Command>,
    pub texture: Vec<Command>,
}

impl Uses {
    /// The value that stands for the asset in a command's `set`.
    pub const ASSET: &str = "ffffffff-ffff-ffff-ffff-ffffffffffff";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileOutcome {
    Added,
    Updated,
    Unchanged,
    Failed,
}

/// What became of one file of an import.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ImportedFile {
    pub path: String,
    pub outcome: FileOutcome,
    /// The prefab, texture or shader that it is in the level.
    pub asset: Option<Id>,
    /// Why it failed, after its path.
    pub error: Option<String>,
}

/// What an import did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    /// The import's revision or, if it made none, the level's.
    pub revision: u64,
    /// Whether the level is new.
    pub created: bool,
    /// Whether there is, or would be, a new revision.
    pub changed: bool,
    /// The file's base, in words.
    pub compared_with: Option<String>,
    /// Whether the file holds the level's objects as of no known state, so that every difference is held.
    pub base_unknown: bool,
    /// The prefab that holds the file's nodes. Of several files, this and `compared_with` say nothing.
    pub prefab: Option<Id>,
    /// Each model, image, shader and level JSON, without the files that only came with one.
    pub files: Vec<ImportedFile>,
    /// The paths of the files that are of no known kind, and that no other names.
    pub skipped: Vec<String>,
    /// The files that a folder had when it was imported before, and whose objects stay.
    pub missing: Vec<String>,
    /// How many objects of each kind are new.
    pub added: BTreeMap<String, usize>,
    pub updated: usize,
    pub deleted: usize,
    /// Up to 10,000 changes, the new objects last. It is empty for a new level.
    pub objects: Vec<ObjectChange>,
    pub held: Vec<Held>,
    /// The names of the nodes that the file lacks and that stay.
    pub spared: Vec<String>,
    /// What could not be kept, and what was unclear about the file's origin.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AssetQuery {
    /// A revision, tag or time. The newest revision unless given.
    pub at: Option<String>,
    /// Only those whose name has this text, in any case.
    pub search: Option<String>,
    pub kind: Option<Kind>,
    /// Only those that nothing uses.
    pub unused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Asset {
    pub id: Id,
    pub kind: Kind,
    pub name: String,
    pub folder: String,
    /// How many objects name it directly or, for an animation, are driven by it.
    pub users: usize,
    /// The library that it is linked from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// For a mesh: the one prefab whose nodes are all that use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefab: Option<Id>,
}

fn only_prefab_using(level: &Level, mesh: Id) -> Option<Id> {
    let mut prefabs = level.users(mesh).map(|user| level.prefab_around(Some(user)));
    prefabs.next()?.filter(|first| prefabs.all(|other| other == Some(*first)))
}

/// Nothing has to name an animation: what it drives uses it.
fn animated_by(level: &Level, asset: Id) -> BTreeSet<Id> {
    let animation = level.get(asset).filter(|it| it.kind() == Some(Kind::Animation));
    animation.into_iter().flat_map(Object::references).filter(|id| level.is_in_effect(*id)).collect()
}

impl AssetQuery {
    /// The matching assets of `level`, by kind and name.
    pub fn run(&self, level: &Level) -> Vec<Asset> {
        let search = self.search.as_deref().unwrap_or_default().to_lowercase();
        let users = |id, kind| match kind {
            Kind::ComponentType => level.referrers(id).count(),
            _ => level.users(id).count() + animated_by(level, id).len(),
        };
        let asset = |id| {
            let kind = level
                .get(id)?
                .kind()
                .filter(|kind| kind.is_asset() && self.kind.is_none_or(|it| it == *kind))?;
            let asset = Asset {
                id,
                kind,
                name: level.name(id).to_owned(),
                folder: level.folder(id).to_owned(),
                users: users(id, kind),
                library: level.library_name(id),
                prefab: if kind == Kind::Mesh { only_prefab_using(level, id) } else { None },
            };
            (asset.name.to_lowercase().contains(&search) && !(self.unused && asset.users > 0))
                .then_some(asset)
        };
        let mut assets: Vec<_> = level.all().filter_map(|(id, _)| asset(id)).collect();
        assets.sort_unstable_by(|a, b| (a.kind, &a.name, a.id).cmp(&(b.kind, &b.name, b.id)));
        assets
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AssetUser {
    pub id: Id,
    pub kind: Kind,
    /// After its parent's and a slash, for a node.
    pub name: String,
    /// The asset that it names: the one asked about, or one that leads to it.
    pub through: Id,
}

impl AssetUser {
    /// All that would change if the asset did, nearest first.
    pub fn all(level: &Level, asset: Id) -> Vec<Self> {
        let (mut found, mut seen, mut pending) =
            (Vec::new(), BTreeSet::from([asset]), VecDeque::from([asset]));
        while let Some(through) = pending.pop_front() {
            let mut direct: Vec<_> = level.users(through).chain(level.referrers(through)).collect();
            if through == asset {
                direct.extend(animated_by(level, asset));
            }
            direct.retain(|user| seen.insert(*user));
            direct.sort_by_cached_key(|user| (level.title(*user), *user));
            for (id, kind) in direct.into_iter().filter_map(|id| Some((id, level.kind(id)?))) {
                let instance = level.object(id).and_then(|object| object.id(&field::INSTANCE));
                let holder = level.parent(id).or(instance).map(|holder| level.title(holder) + "/");
                found.push(Self { id, kind, name: holder.unwrap_or_default() + &level.title(id), through });
                match level.home(instance.unwrap_or(id)) {
                    Home::In(prefab) if seen.insert(prefab) => pending.push_back(prefab),
                    _ => pending.extend(kind.is_asset().then_some(id)),
                }
            }
        }
        found
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CopyRequest {
    /// The level to copy from.
    pub from: String,
    /// A revision, tag or time of that level. Its newest revision unless given.
    #[serde(default)]
    pub at: Option<String>,
    /// Each comes with all that it uses.
    pub assets: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Copied {
    pub answer: Answer,
    /// The id of each asset in this level, whether it is new or was there already.
    pub copies: Vec<Id>,
}
