//! Importing whole folders: sorting their assets into the level's folders, and following their files when they are
//! renamed, moved or removed.

mod manifest;

use std::collections::{BTreeMap, BTreeSet};

use setdress_import::{Blobs, FOLDER_KEY_END, file_name};
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object, Seen, Value, Write, field};

use self::manifest::{KnownFile, Listing, Manifest, Version};
use super::{Content, Import, UploadedFile};

/// The folders of one import.
#[derive(Default)]
pub(super) struct Folders {
    /// By the name that each has in the level.
    manifests: BTreeMap<String, Manifest>,
    /// The names of those that the import brings.
    imported: BTreeSet<String>,
    /// By [`UploadedFile::path_in_folder`].
    files: BTreeMap<String, FolderFile>,
    /// The folder and the path of each file that is no longer there.
    gone: Vec<(String, String)>,
    writes: Vec<Write>,
    has_moves: bool,
}

pub(super) struct FolderFile {
    folder: String,
    path: String,
    version: Option<Version>,
    /// The path that it had when it was last imported, and what is known of it.
    earlier: Option<(String, KnownFile)>,
}

impl FolderFile {
    pub fn is_known(&self) -> bool {
        self.earlier.is_some()
    }

    /// Why the file is passed over although it differs from the level. `is_own` is whether the caller imported it last.
    pub fn reason_to_pass(&self, level: &Level, is_own: bool) -> Option<&'static str> {
        let ((_, known), version) = self.earlier.as_ref().zip(self.version)?;
        if known.is_at(version) && known.asset.is_some_and(|asset| !level.is_live(asset)) {
            Some("it was deleted in the level and has not changed since; --same-file brings it back")
        } else if !is_own && !known.is_at(version) && known.versions.contains(&version) {
            Some("a colleague has imported a newer version, which stays; --same-file goes back to this one")
        } else {
            None
        }
    }

    /// The level's folder for the file at a path.
    fn folder_of(&self, path: &str) -> String {
        path.rsplit_once('/').map_or(self.folder.clone(), |(inner, _)| format!("{}/{inner}", self.folder))
    }
}

fn version(file: &UploadedFile) -> Option<Version> {
    Some(match file.content.as_ref().ok()? {
        Content::Model(file) | Content::Json { file, .. } => {
            let own = file.level.all().filter(|(_, object)| object.kind() != Some(Kind::Texture));
            let own: Level = own.map(|(id, object)| (id, object.clone())).collect();
            Version { whole: file.level.fingerprint(), own: own.fingerprint() }
        }
        Content::Shader(shader) => version_of(shader.bytes()),
        Content::Image(image) => version_of(&image.0),
    })
}

fn version_of(bytes: &[u8]) -> Version {
    let whole = Id::LEVEL.derive(bytes);
    Version { whole, own: whole }
}

/// What an import calls the asset of a file.
fn asset_name(path: &str) -> &str {
    let name = file_name(path);
    match name.rsplit_once('.') {
        Some((stem, _)) if setdress_formats::is_image(name.as_ref()) => stem,
        _ => setdress_formats::stem(name),
    }
}

impl Folders {
    /// Gives each file that the level knows the `source` that it knows it by.
    pub fn new(import: &Import, level: &Level, files: &mut [UploadedFile]) -> Self {
        let mut folders = Self::default();
        let mut listings = BTreeMap::<&str, Listing>::new();
        for file in files.iter() {
            if let Some((name, path)) = file.path_in_folder.as_deref().and_then(|it| it.split_once('/')) {
                listings.entry(name).or_default().insert(path, version(file));
            }
        }
        if listings.is_empty() || import.query.separate {
            return folders;
        }
        for (key, hash) in level.own_fields(Id::LEVEL).entries(&field::IMPORTS) {
            let read = || serde_json::from_slice(&import.stored_blob(hash.as_blob()?).ok()?).ok();
            folders
                .manifests
                .extend(key.strip_suffix(FOLDER_KEY_END).and_then(|it| Some((it.to_owned(), read()?))));
        }
        for (name, listing) in &listings {
            folders.add(name, listing);
        }
        let claims = folders.claims();
        for file in files {
            let Some(found) = file.path_in_folder.as_ref().and_then(|it| folders.files.get(it)) else {
                continue;
            };
            let full_path = format!("{}/{}", found.folder, found.path);
            // A subfolder that is imported by itself has the same files. Another kit only has namesakes.
            let is_nested = |other: &String| {
                other.ends_with(&format!("/{full_path}")) || full_path.ends_with(&format!("/{other}"))
            };
            match &found.earlier {
                Some((_, known)) => file.source = known.source.clone(),
                None if claims.get(file.source.as_str()).is_some_and(|it| !is_nested(it)) => {
                    let mut sources = std::iter::successors(Some(full_path), |it| Some(format!("new/{it}")));
                    file.source =
                        sources.find(|it| !claims.contains_key(it.as_str())).expect("they never end");
                }
                None => {}
            }
        }
        folders
    }

    /// The path of the file that has each source.
    fn claims(&self) -> BTreeMap<&str, String> {
        let files =
            self.manifests.iter().flat_map(|(folder, it)| it.files.iter().map(move |file| (folder, file)));
        files.map(|(folder, (path, file))| (file.source.as_str(), format!("{folder}/{path}"))).collect()
    }

    fn add(&mut self, name: &str, listing: &Listing) {
        let others = self.manifests.iter().filter(|(folder, _)| !self.imported.contains(*folder));
        let closest = others.filter_map(|(folder, it)| Some((it.likeness(name, listing)?, folder))).max();
        let folder = closest.map(|(_, folder)| folder.clone()).unwrap_or_else(|| {
            let mut names =
                [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name} {number}")));
            names.find(|it| !self.manifests.contains_key(it)).expect("they never end")
        });
        let new = || Manifest { name: name.to_owned(), ..Manifest::default() };
        let manifest = self.manifests.entry(folder.clone()).or_insert_with(new);
        let earlier_paths = manifest.earlier_paths(listing);
        for (path, version) in listing {
            let earlier = earlier_paths.get(path).map(|it| ((*it).to_owned(), manifest.files[*it].clone()));
            let file =
                FolderFile { folder: folder.clone(), path: (*path).to_owned(), version: *version, earlier };
            self.files.insert(format!("{name}/{path}"), file);
        }
        let paired: BTreeSet<&str> = earlier_paths.into_values().collect();
        let gone = manifest.files.keys().filter(|path| !paired.contains(path.as_str()));
        self.gone.extend(gone.map(|path| (folder.clone(), path.clone())));
        self.imported.insert(folder);
    }

    /// The sources of the known files that are gone or cannot be read.
    pub fn absent_sources(&self) -> impl Iterator<Item = String> {
        let gone = self.gone.iter().map(|(folder, path)| &self.manifests[folder].files[path]);
        let unread = self.files.values().filter(|file| file.version.is_none());
        gone.chain(unread.filter_map(|file| Some(&file.earlier.as_ref()?.1)))
            .map(|known| known.source.clone())
    }

    pub fn file(&self, path_in_folder: &str) -> Option<&FolderFile> {
        self.files.get(path_in_folder)
    }

    fn write(&mut self, object: Id, field: Field, value: impl Into<Value>) {
        // Only a path that is too long does not fit, and the asset then stays where it is.
        if let Ok(value) = field.fit(&value.into()) {
            self.writes.push(Write { object, field, seen: Seen::Current, value: Some(value) });
        }
    }

    /// Notes a file that has been imported, and the objects that it `created`. Says whether its asset moves with it.
    pub fn note(
        &mut self,
        key: &str,
        source: &str,
        asset: Option<Id>,
        created: &[Id],
        level: &Level,
    ) -> bool {
        let Some(file) = self.files.remove(key) else { return false };
        let folder = file.folder_of(&file.path);
        for &id in created {
            match level.kind(id) {
                // The files of all subfolders share these.
                Some(Kind::Material | Kind::Texture) if Some(id) != asset => {
                    self.write(id, field::FOLDER, file.folder.as_str());
                }
                Some(kind) if kind.has(&field::FOLDER) => self.write(id, field::FOLDER, folder.as_str()),
                _ => {}
            }
        }
        let (count, mut known) =
            (self.writes.len(), KnownFile { source: source.to_owned(), asset, versions: Vec::new() });
        if let Some((old_path, earlier)) = &file.earlier {
            known.versions.clone_from(&earlier.versions);
            self.manifests.entry(file.folder.clone()).or_default().files.remove(old_path);
            self.has_moves |= *old_path != file.path;
            if let Some(asset) = asset.filter(|it| *old_path != file.path && !created.contains(it)) {
                self.follow(&file, old_path, asset, level);
            }
        }
        file.version.into_iter().for_each(|version| known.add_version(version));
        self.manifests.entry(file.folder).or_default().files.insert(file.path, known);
        self.writes.len() > count
    }

    /// An asset takes its file's new name and folder, unless the team has given it others.
    fn follow(&mut self, file: &FolderFile, old_path: &str, asset: Id, level: &Level) {
        let (old_name, name) = (asset_name(old_path), asset_name(&file.path));
        if old_name != name && level.name(asset) == old_name {
            self.write(asset, field::NAME, name);
        }
        let (old_folder, folder) = (file.folder_of(old_path), file.folder_of(&file.path));
        let meshes =
            level.descendants(asset).into_iter().filter_map(|node| level.get(node)?.id(&field::MESH));
        for id in meshes.chain([asset]).collect::<BTreeSet<_>>() {
            if old_folder != folder
                && field::FOLDER.fit(&old_folder.as_str().into()) == Ok(level.folder(id).into())
            {
                self.write(id, field::FOLDER, folder.as_str());
            }
        }
    }

    /// Gives the files that are gone and whose assets stay. With `prune`, those that nothing uses are deleted.
    ///
    /// An image is not gone if it is one `of_models`, which come as a part of those.
    pub fn settle_gone(&mut self, level: &Level, prune: bool, of_models: &[BlobHash]) -> Vec<String> {
        let (mut level, mut missing) = (level.clone(), Vec::new());
        for (folder, path) in &self.gone {
            let files = &mut self.manifests.entry(folder.clone()).or_default().files;
            let is_there = of_models.iter().any(|image| files[path].is_at(version_of(&image.0)));
            let Some(asset) = files[path].asset.filter(|_| !is_there) else { continue };
            if prune {
                self.writes.extend(delete_unused(&mut level, asset));
            }
            if level.is_live(asset) {
                missing.push(format!("{folder}/{path}"));
            } else {
                files.remove(path);
            }
        }
        missing
    }

    /// All the writes, with those that store the manifests in `blobs`. Nothing is stored for its own sake, unless files
    /// have moved, so that an import that changes nothing makes no revision.
    pub fn finish(mut self, has_changes: bool, blobs: &mut Blobs) -> Vec<Write> {
        if has_changes || self.has_moves || !self.writes.is_empty() {
            for folder in std::mem::take(&mut self.imported) {
                let json = serde_json::to_vec(&self.manifests[&folder]).expect("a manifest's keys are text");
                let hash = BlobHash::of(&json);
                blobs.insert(hash, json);
                self.write(Id::LEVEL, field::IMPORTS.entry(format!("{folder}{FOLDER_KEY_END}")), hash);
            }
        }
        self.writes
    }
}

/// Deletes an asset unless it is in use, and then all that only it used.
fn delete_unused(level: &mut Level, asset: Id) -> Vec<Write> {
    let (mut pending, mut writes) = (vec![asset], Vec::new());
    while let Some(id) = pending.pop() {
        if level.is_live(id) && level.dependants(id).next().is_none() {
            let inside = level.descendants(id).into_iter().chain([id]);
            let used = inside.flat_map(|it| level.own_fields(it).uses()).map(|(_, used)| used);
            pending.extend(
                used.filter(|it| level.kind(*it).is_some_and(|kind| kind.is_asset() && kind != Kind::Prefab)),
            );
            level.apply(&[Delta::creating(id, Object::default().with(field::DELETED, true))]);
            writes.push(Write {
                object: id,
                field: field::DELETED,
                seen: Seen::Value(None),
                value: Some(true.into()),
            });
        }
    }
    writes
}
