//! What a level remembers of an imported folder, and which of its files are which when it comes again.
//!
//! A file by itself is known by its name. In a folder it can be known better: by its path, or else by its content
//! if the file that had that is gone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use setdress_import::file_name;
use setdress_model::{BlobHash, Id, Level};

/// How many earlier versions of a file are known again, and how many earlier paths.
const KEPT_VERSIONS: usize = 8;
/// So many equal paths in folders of one name are no chance.
const TELLING_COUNT: usize = 4;

/// The version of each file, by its path in the folder. A file that cannot be read has none.
pub type Listing<'a> = BTreeMap<&'a str, Option<Version>>;

/// Fingerprints of what a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub whole: Id,
    /// Without a model's textures.
    pub untextured: Id,
    /// Without its materials too, which come from files that the whole kit shares.
    pub own: Id,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FolderManifest {
    /// The folder's name on disk.
    pub name: String,
    /// By path in the folder.
    pub files: BTreeMap<String, KnownFile>,
    /// Those that are gone, with their assets. They may return.
    #[serde(default)]
    pub pruned: BTreeMap<String, KnownFile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownFile {
    /// What the record of its import is kept under. It stays when the file is renamed or moved.
    pub source: String,
    /// Its prefab or texture.
    pub asset: Option<Id>,
    /// The newest first.
    pub versions: Vec<Version>,
    /// The paths that it has left, the newest first, each with who moved it.
    #[serde(default)]
    pub moves: Vec<(String, String)>,
    /// The image of each texture, by its id in the file.
    #[serde(default)]
    pub images: Vec<(Id, BlobHash)>,
    /// The images that it had before, the newest first, each with who replaced it.
    #[serde(default)]
    pub old_images: Vec<(BlobHash, String)>,
    /// Who has imported it, unless it was in the folder from the start. Others may have a copy from before it was added.
    #[serde(default)]
    pub importers: BTreeSet<String>,
}

impl KnownFile {
    /// Whether the file itself is as it last was. Its images may not be.
    pub fn is_unchanged(&self, version: Version) -> bool {
        self.versions.first().is_some_and(|newest| newest.own == version.own)
    }

    fn has_been(&self, version: Version) -> bool {
        self.versions.iter().any(|it| it.own == version.own)
    }

    /// Whether any part of it is as it was before a later import.
    pub fn is_outdated(&self, version: Version) -> bool {
        let Some((newest, older)) = self.versions.split_first() else { return false };
        let parts: [fn(&Version) -> Id; 3] = [|it| it.own, |it| it.untextured, |it| it.whole];
        parts
            .iter()
            .any(|part| part(newest) != part(&version) && older.iter().any(|it| part(it) == part(&version)))
    }

    /// The image that a colleague has put in the place of a texture's.
    pub fn newer_image(&self, texture: Id, image: BlobHash, author: &str) -> Option<BlobHash> {
        let is_replaced = self.old_images.iter().any(|(old, painter)| *old == image && painter != author);
        self.images.iter().find(|(id, _)| is_replaced && *id == texture).map(|(_, newest)| *newest)
    }

    pub fn set_images(&mut self, images: Vec<(Id, BlobHash)>, author: &str) {
        let replaced = self.images.iter().map(|(_, image)| (*image, author.to_owned()));
        self.old_images.splice(..0, replaced);
        self.old_images.retain(|(old, _)| images.iter().all(|(_, image)| image != old));
        self.old_images.truncate(KEPT_VERSIONS * images.len());
        self.images = images;
    }

    pub fn add_move(&mut self, from: &str, author: &str) {
        self.moves.retain(|(path, _)| path != from);
        self.moves.insert(0, (from.to_owned(), author.to_owned()));
        self.moves.truncate(KEPT_VERSIONS);
    }

    pub fn add_version(&mut self, version: Version) {
        self.versions.retain(|it| *it != version);
        self.versions.insert(0, version);
        self.versions.truncate(KEPT_VERSIONS);
    }
}

impl FolderManifest {
    /// For each file of the listing that was imported before, the path that it had then.
    pub fn earlier_paths<'a>(&self, listing: &Listing<'a>) -> BTreeMap<&'a str, &str> {
        let same_path = |path: &&'a str| Some((*path, self.files.get_key_value(*path)?.0.as_str()));
        let mut pairs: BTreeMap<_, _> = listing.keys().filter_map(same_path).collect();
        // Equal files are told apart by their names.
        let clues: [fn(&str) -> &str; 2] = [file_name, |_| ""];
        for clue in clues {
            let mut paired: BTreeSet<&str> = pairs.values().copied().collect();
            let mut alike = BTreeMap::<_, (Vec<&str>, Vec<&'a str>)>::new();
            for (path, file) in self.files.iter().filter(|(path, _)| !paired.contains(path.as_str())) {
                for own in file.versions.iter().map(|version| version.own).collect::<BTreeSet<_>>() {
                    alike.entry((clue(path), own)).or_default().0.push(path);
                }
            }
            for (path, version) in listing.iter().filter(|(path, _)| !pairs.contains_key(*path)) {
                if let Some(version) = version {
                    alike.entry((clue(path), version.own)).or_default().1.push(path);
                }
            }
            for (gone, new) in alike.into_values() {
                if let ([gone], [new]) = (&gone[..], &new[..])
                    && paired.insert(gone)
                {
                    pairs.insert(new, gone);
                }
            }
        }
        pairs
    }

    /// The level's folder for this kit: `first`, where it was put, unless all its assets have moved to another.
    pub fn top_folder(&self, first: &str, level: &Level) -> String {
        let mut common: Option<Vec<String>> = None;
        for (path, file) in &self.files {
            let Some(asset) = file.asset.filter(|asset| level.is_live(*asset)) else { continue };
            let folder = level.folder(asset);
            if folder.split('/').next() == Some(first) {
                return first.to_owned();
            }
            let inner = path.rsplit_once('/').map(|(inner, _)| format!("/{inner}")).unwrap_or_default();
            let names = folder.strip_suffix(&inner).unwrap_or(folder).split('/');
            let shared = common.get_or_insert_with(|| names.clone().map(str::to_owned).collect());
            let length = shared.iter().zip(names).take_while(|(a, b)| a == b).count();
            shared.truncate(length);
        }
        let top = common.unwrap_or_default().join("/");
        if top.is_empty() { first.to_owned() } else { top }
    }

    /// Whether more than a name and a few paths, such as `gltf/scene.gltf`, show that a folder is this one.
    pub fn is_surely(&self, listing: &Listing) -> bool {
        let pairs = self.earlier_paths(listing);
        let is_known =
            |(new, old): (&&str, &&str)| listing[*new].is_some_and(|it| self.files[*old].has_been(it));
        pairs.len() >= TELLING_COUNT || pairs.iter().any(is_known)
    }

    /// How many files show that a folder is this one, if they are enough.
    pub fn likeness(&self, name: &str, listing: &Listing) -> Option<usize> {
        if name == self.name {
            // Many downloads are called `Models` or `gltf`.
            let (common, fewer) = (self.earlier_paths(listing).len(), self.files.len().min(listing.len()));
            return (common > 0 && common * 2 >= fewer).then_some(common);
        }
        // A colleague may call their checkout otherwise. The same paths alone could be another style of one kit.
        let is_equal = |(path, version): &(&&str, &Option<Version>)| {
            self.files.get(**path).zip(**version).is_some_and(|(file, it)| file.versions.contains(&it))
        };
        let equal = listing.iter().filter(is_equal).count();
        (equal * 2 > self.files.len().max(listing.len())).then_some(equal)
    }
}
