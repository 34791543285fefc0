//! Whether a file is the one that was imported under its name before.
//!
//! A name alone is no identity: every artist has an `untitled.glb`, and many downloads are a `scene.gltf`.
//! Taking an unrelated file for an update overwrites a prop, while the opposite mistake only adds one.

use foldhash::HashSet;
use setdress_model::{BlobHash, Id, Kind, Level, field};

use super::origin::{MeshSignature, count, resembles};
use crate::merge::record::{Record, was_called};
use crate::meshes::MeshComparer;
use crate::tolerance::stem;
use crate::{BlobSource, Merge, Placement, Result};

/// What programs and hurried people call files and objects, in lower case and with no number.
const DEFAULT_NAMES: &str = "asset circle cone cube cylinder default defaultmaterial download empty export \
    geometry gltf_scenerootnode icosphere material mesh model new node object out output plane prop root rootnode \
    scene sketchfab_model sphere suzanne temp test tmp torus untitled";

/// How many chosen names two files must share before that is no chance.
const TELLING_NAMES: usize = 3;

/// An earlier import of a file of the same name.
pub struct SameNameImport {
    /// Its key in the level's `imports`.
    pub key: String,
    pub record: Record,
    /// Whether the person who is importing now made it.
    pub is_own: bool,
}

/// The key of the record of the `number`th file called `source`, counted from 1.
fn key(source: &str, number: usize) -> String {
    if number == 1 { source.to_owned() } else { format!("{source} #{number}") }
}

/// The key for a further file called `source`.
pub fn free_key(level: &Level, source: &str) -> Option<String> {
    let is_free = |key: &String| level.own(Id::LEVEL, &field::IMPORTS.entry(key)).is_none();
    (1..).map(|number| key(source, number)).find(is_free)
}

/// The end of a path.
pub fn file_name(source: &str) -> &str {
    source.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// The file's name and number in a [`key`].
pub fn split_key(key: &str) -> (&str, usize) {
    let numbered = key.rsplit_once(" #").and_then(|(source, number)| Some((source, number.parse().ok()?)));
    numbered.unwrap_or((key, 1))
}

/// What ends a key of the level's `imports` that is about a whole folder, and not the record of a file.
pub const FOLDER_KEY_END: char = '/';

/// The key and blob of every record.
pub fn imports(level: &Level) -> Vec<(String, BlobHash)> {
    imports_where(level, |_| true)
}

fn imports_where(level: &Level, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, BlobHash)> {
    let imports = level.object(Id::LEVEL).map(|own| own.entries(&field::IMPORTS)).unwrap_or_default();
    let records = imports.into_iter().filter(|(key, _)| is_wanted(key) && !key.ends_with(FOLDER_KEY_END));
    records.filter_map(|(key, hash)| Some((key.to_string(), hash.as_blob()?))).collect()
}

/// The records of files called `source`, the newest first. A browser tells no folder for a file that is dropped by
/// itself. So if there are none, it gives those of that name where one side has no folder.
fn imports_of(level: &Level, source: &str) -> Vec<(String, BlobHash)> {
    // A kit has thousands of records, and this is asked for each of its files.
    let name = file_name(source);
    let mut found = imports_where(level, |key| key.contains(name));
    let is_known = found.iter().any(|(key, _)| split_key(key).0 == source);
    found.retain(|(key, _)| {
        let other = split_key(key).0;
        other == source || !is_known && (file_name(other) == source || other == file_name(source))
    });
    found.sort_by_key(|(key, _)| std::cmp::Reverse(split_key(key).1));
    found
}

/// What each earlier file called `source` was placed below, or `None` for the root.
pub fn places_of(level: &Level, blobs: &dyn BlobSource, source: &str) -> Vec<Option<Id>> {
    let records = imports_of(level, source).into_iter();
    let records = records.filter_map(|(_, hash)| Record::decode_head(&blobs.fetch(hash).ok()?));
    records.flat_map(|record| record.copies).map(|copy| copy.container).collect()
}

/// The ids of the objects that the earlier files called `source` held.
pub fn imported_ids(level: &Level, blobs: &dyn BlobSource, source: &str) -> Result<HashSet<Id>> {
    let imports = SameNameImport::all(level, blobs, source, &[])?;
    Ok(imports.iter().flat_map(|it| it.record.level.all()).map(|(id, _)| id).collect())
}

impl SameNameImport {
    /// The newest first.
    pub fn all(
        level: &Level,
        blobs: &dyn BlobSource,
        source: &str,
        own_imports: &[String],
    ) -> Result<Vec<Self>> {
        let found = imports_of(level, source);
        let is_only = found.len() == 1;
        let load = |(key, hash): (String, BlobHash)| {
            // Where the folder is in doubt, the content must show that it is the same file, as for a colleague's.
            let is_meant = split_key(&key).0 == source || is_only && file_name(source) == source;
            let is_own = is_meant && own_imports.contains(&key);
            Ok(Self { key, record: Record::decode(&blobs.fetch(hash)?)?, is_own })
        };
        found.into_iter().map(load).collect()
    }

    pub fn is_same_file(&self, merge: &Merge, meshes: &mut MeshComparer) -> Result<bool> {
        let (old, level) = (&self.record.level, merge.level);
        let (stem, _) = file_name(merge.source).rsplit_once('.').unwrap_or_default();
        let file_name = file_name(merge.source).split('.').next().unwrap_or_default();
        let containers = || self.record.copies.iter().map(|copy| copy.container);
        let is_same_place = match &merge.placement {
            Placement::Separate => return Ok(false),
            Placement::AsBefore => containers().any(|it| it.is_none()),
            Placement::Under(node) => containers().any(|it| it == Some(*node)),
            Placement::Prefab(name) => {
                let is_prefab = |id: &Id| level.is_live(*id) && level.kind(*id) == Some(Kind::Prefab);
                let prefab = containers().flatten().find(is_prefab);
                let is_called = |id, name: &str| level.name(id) == name || was_called(level, id, name);
                // Stored levels have the prefab of `wall.gltf.glb` as `wall.gltf`.
                if prefab.is_some_and(|id| !(is_called(id, name) || name == file_name && is_called(id, stem)))
                {
                    return Ok(false);
                }
                prefab.is_some()
            }
        };
        if merge.is_same_file {
            return Ok(true);
        }

        let files = [&merge.file.level, old];
        let [objects, meshes_alone, materials] =
            [&[Kind::Node, Kind::Mesh][..], &[Kind::Mesh], &[Kind::Material]]
                .map(|kinds| Names::of(files, kinds, |name| !is_default(name)));
        // The props of one kit share materials, and its characters share bones.
        let has_same_names = objects.shared * 2 > objects.fewer
            && (objects.shared >= TELLING_NAMES || objects.shared * 2 > objects.more)
            && !meshes_alone.are_others();
        let is_plain = if !self.is_own {
            has_same_names && objects.shared >= TELLING_NAMES && !is_default(file_name)
        } else if has_same_names {
            true
        } else if matches!(&merge.placement, Placement::Prefab(name) if is_same_place && name != file_name) {
            // They have named the prefab to update.
            true
        } else if is_default(file_name) {
            let made_up = Names::of(files, &[Kind::Node, Kind::Mesh], |name| !name.is_empty());
            is_same_place && objects.more == 0 && made_up.shared > 0 && !materials.are_others()
        } else {
            let is_one_mesh = files.iter().all(|it| count(it, Kind::Mesh) <= 1);
            (is_same_place || merge.placement == Placement::AsBefore)
                && (is_one_mesh || !objects.are_others())
        };
        Ok(is_plain || resembles(merge.file, old, MeshSignature::Surface, meshes)?)
    }
}

/// How many different names two files have, and how many of those are in both.
struct Names {
    fewer: usize,
    more: usize,
    shared: usize,
}

impl Names {
    fn of(files: [&Level; 2], kinds: &[Kind], counts: impl Fn(&str) -> bool) -> Self {
        let [new, old] = files.map(|file| {
            let names = kinds.iter().flat_map(|kind| file.ids_of_kind(*kind)).map(|id| stem(file.name(id)));
            names.filter(|name| counts(name)).collect::<HashSet<_>>()
        });
        let shared = new.intersection(&old).count();
        Self { fewer: new.len().min(old.len()), more: new.len().max(old.len()), shared }
    }

    fn are_others(&self) -> bool {
        self.shared == 0 && self.fewer > 0
    }
}

pub fn is_default(name: &str) -> bool {
    let word = name.trim_end_matches(|it: char| !it.is_alphabetic());
    word.is_empty() || DEFAULT_NAMES.split(' ').any(|default| default.eq_ignore_ascii_case(word))
}
