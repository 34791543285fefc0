//! What a level remembers of an imported folder, and which of its files are which when it comes again.
//!
//! A file by itself is known by its name. In a folder it can be known better: by its path, or else by its content
//! or its name if the file that had those is gone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use setdress_import::file_name;
use setdress_model::Id;

/// How many earlier versions of a file are known again.
const KEPT_VERSIONS: usize = 8;
/// From this many files on, two folders of one name that have hardly any in common are different kits.
const TELLING_COUNT: usize = 4;

/// The version of each file, by its path in the folder. A file that cannot be read has none.
pub type Listing<'a> = BTreeMap<&'a str, Option<Version>>;

/// Fingerprints of what a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub whole: Id,
    /// Without a model's images, so that a renamed piece is known although the atlas has changed.
    pub own: Id,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The folder's name on disk.
    pub name: String,
    /// By path in the folder.
    pub files: BTreeMap<String, KnownFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownFile {
    /// What the record of its import is kept under. It stays when the file is renamed or moved.
    pub source: String,
    /// Its prefab or texture.
    pub asset: Option<Id>,
    /// The newest first.
    pub versions: Vec<Version>,
}

impl KnownFile {
    pub fn is_at(&self, version: Version) -> bool {
        self.versions.first() == Some(&version)
    }

    pub fn add_version(&mut self, version: Version) {
        self.versions.retain(|it| *it != version);
        self.versions.insert(0, version);
        self.versions.truncate(KEPT_VERSIONS);
    }
}

impl Manifest {
    /// For each file of the listing that was imported before, the path that it had then.
    pub fn earlier_paths<'a>(&self, listing: &Listing<'a>) -> BTreeMap<&'a str, &str> {
        let same_path = |path: &&'a str| Some((*path, self.files.get_key_value(*path)?.0.as_str()));
        let mut pairs: BTreeMap<_, _> = listing.keys().filter_map(same_path).collect();
        type Clue = fn(&str, Id) -> (Option<&str>, Option<Id>);
        let clues: [Clue; 3] = [
            |path, version| (Some(file_name(path)), Some(version)),
            |_, version| (None, Some(version)),
            |path, _| (Some(file_name(path)), None),
        ];
        for clue in clues {
            let paired: BTreeSet<&str> = pairs.values().copied().collect();
            let mut alike = BTreeMap::<_, (Vec<&str>, Vec<&'a str>)>::new();
            for (path, file) in self.files.iter().filter(|(path, _)| !paired.contains(path.as_str())) {
                if let Some(version) = file.versions.first() {
                    alike.entry(clue(path, version.own)).or_default().0.push(path);
                }
            }
            for (path, version) in listing.iter().filter(|(path, _)| !pairs.contains_key(*path)) {
                if let Some(version) = version {
                    alike.entry(clue(path, version.own)).or_default().1.push(path);
                }
            }
            for (gone, new) in alike.into_values() {
                if let ([gone], [new]) = (&gone[..], &new[..]) {
                    pairs.insert(new, gone);
                }
            }
        }
        pairs
    }

    /// How many files show that a folder is this one, if they are enough.
    pub fn likeness(&self, name: &str, listing: &Listing) -> Option<usize> {
        if name == self.name {
            // Many downloads are called `Models` or `gltf`.
            let (common, fewer) = (self.earlier_paths(listing).len(), self.files.len().min(listing.len()));
            return (fewer < TELLING_COUNT || common * TELLING_COUNT > fewer).then_some(common + 1);
        }
        // A colleague may call their checkout otherwise. The same paths alone could be another style of one kit.
        let is_equal = |(path, version): &(&&str, &Option<Version>)| {
            self.files.get(**path).zip(**version).is_some_and(|(file, it)| file.versions.contains(&it))
        };
        let equal = listing.iter().filter(is_equal).count();
        (equal * 2 > self.files.len().max(listing.len())).then_some(equal)
    }
}
