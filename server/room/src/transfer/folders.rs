//! Importing whole folders: sorting their assets into the level's folders, and following their files when they are
//! renamed, moved or removed.

mod gone;
mod manifest;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use setdress_import::{Blobs, FOLDER_KEY_END, file_name};
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Seen, Value, Write, field};
use setdress_protocol::api::{Problem, problem};

use self::manifest::{FolderManifest, KnownFile, Listing, Version};
use super::{Content, Import, Upload, UploadedFile};

/// The folders of one import.
#[derive(Default)]
pub(super) struct Folders {
    author: String,
    /// By the name that each has in the level.
    manifests: BTreeMap<String, FolderManifest>,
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
    /// The level's folder for the kit's assets, which the team may have renamed.
    top: String,
    path: String,
    version: Option<Version>,
    /// The image of each texture of a model.
    images: Vec<(Id, BlobHash)>,
    /// The path that it had when it was last imported, and what is known of it.
    earlier: Option<(String, KnownFile)>,
    /// Whether it comes to a folder that the level had already.
    is_later: bool,
    /// Whether it was gone, and its asset still is.
    is_back: bool,
    /// Whether it is surely the file that was imported under its source before, whatever it holds now.
    pub is_same_file: bool,
    /// Why it is not imported although it differs from the level.
    pub reason_to_pass: Option<&'static str>,
}

impl FolderFile {
    /// The prefab or texture that it surely became before.
    pub fn asset(&self) -> Option<Id> {
        self.earlier.as_ref().filter(|_| self.is_same_file)?.1.asset
    }

    /// Notes a model's images. Where a colleague has replaced one, the model gets theirs, so that its other changes can
    /// come in without taking that back.
    fn take_images(&mut self, file: &mut UploadedFile, import: &Import) -> Result<(), Problem> {
        let Ok(Content::Model(model)) = &mut file.content else { return Ok(()) };
        let known = self.earlier.as_ref().map(|(_, known)| known).filter(|_| !import.query.same_file);
        let mut deltas = Vec::new();
        for (id, texture) in model.level.of_kind(Kind::Texture) {
            let Some(mut image) = texture.get(&field::IMAGE).and_then(|it| it.as_blob()) else { continue };
            if let Some(newer) = known.and_then(|known| known.newer_image(id, image, &import.author))
                && import.store.has_blob(&import.name, &newer)?
            {
                image = newer;
                deltas.extend(Delta::between(id, texture, &texture.with(field::IMAGE, image)));
            }
            self.images.push((id, image));
        }
        if !deltas.is_empty() {
            model.level.apply(&deltas);
            self.version = version(file);
        }
        Ok(())
    }

    /// Spares the level what an outdated copy of the folder would take back.
    fn check_age(&mut self, level: &Level, author: &str, own_imports: &[String]) {
        let Some(((newest_path, known), version)) = self.earlier.as_ref().zip(self.version) else { return };
        if known.moves.iter().any(|(left, mover)| *left == self.path && mover != author) {
            self.path.clone_from(newest_path);
        }
        self.reason_to_pass = if !self.is_back
            && known.is_unchanged(version)
            && known.asset.is_some_and(|it| !level.is_live(it))
        {
            Some("it was deleted in the level and has not changed since; --same-file brings it back")
        } else if known.is_outdated(version) && !own_imports.contains(&known.source) {
            Some("a colleague has imported a newer version, which stays; --same-file goes back to this one")
        } else {
            None
        };
    }

    /// The level's folder for the file at a path.
    fn folder_of(&self, path: &str) -> String {
        path.rsplit_once('/').map_or(self.top.clone(), |(inner, _)| format!("{}/{inner}", self.top))
    }
}

fn version(file: &UploadedFile) -> Option<Version> {
    Some(match file.content.as_ref().ok()? {
        Content::Model(file) | Content::Json { file, .. } => {
            let without = |kinds: &[Kind]| {
                let rest =
                    file.level.all().filter(|(_, it)| !it.kind().is_some_and(|kind| kinds.contains(&kind)));
                rest.map(|(id, object)| (id, object.clone())).collect::<Level>().fingerprint()
            };
            let (untextured, own) = (without(&[Kind::Texture]), without(&[Kind::Texture, Kind::Material]));
            Version { whole: file.level.fingerprint(), untextured, own }
        }
        Content::Shader(shader) => version_of(shader.bytes()),
        Content::Image(image) => version_of(&image.0),
    })
}

fn version_of(bytes: &[u8]) -> Version {
    let whole = Id::LEVEL.derive(bytes);
    Version { whole, untextured: whole, own: whole }
}

/// What an import calls the asset of a file.
fn asset_name(path: &str) -> &str {
    let name = file_name(path);
    match name.rsplit_once('.') {
        Some((stem, _)) if setdress_formats::is_image(name.as_ref()) => stem,
        _ => setdress_formats::stem(name),
    }
}

fn read_manifests(import: &Import, level: &Level) -> Result<BTreeMap<String, FolderManifest>, Problem> {
    let mut manifests = BTreeMap::new();
    for (key, hash) in level.own_fields(Id::LEVEL).entries(&field::IMPORTS) {
        let Some((folder, hash)) = key.strip_suffix(FOLDER_KEY_END).zip(hash.as_blob()) else { continue };
        match import.stored_blob(hash) {
            // An upload can have had such a name, and the blob is then its record.
            Ok(json) => {
                manifests.extend(serde_json::from_slice(&json).ok().map(|it| (folder.to_owned(), it)))
            }
            // If it is lost for good, the files are still known by their names.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                return Err(problem!(
                    Unavailable,
                    "the list of the files of {folder} cannot be read: {error}"
                ));
            }
        }
    }
    Ok(manifests)
}

impl Folders {
    /// Gives each file that the level knows the `source` that it knows it by.
    pub fn new(
        import: &Import,
        level: &Level,
        own_imports: &[String],
        upload: &mut Upload,
    ) -> Result<Self, Problem> {
        let mut folders = Self { author: import.author.to_string(), ..Self::default() };
        let Upload { files, model_images, .. } = upload;
        let mut listings = BTreeMap::<&str, Listing>::new();
        for file in files.iter() {
            if let Some((name, path)) = file.path_in_folder.as_deref().and_then(|it| it.split_once('/')) {
                listings.entry(name).or_default().insert(path, version(file));
            }
        }
        if listings.is_empty() || import.query.separate {
            return Ok(folders);
        }
        folders.manifests = read_manifests(import, level)?;
        for (name, listing) in &listings {
            folders.add(name, listing, model_images, level);
        }
        for file in files.iter_mut() {
            let Some(found) = file.path_in_folder.as_ref().and_then(|it| folders.files.get_mut(it)) else {
                continue;
            };
            found.take_images(file, import)?;
            if !import.query.same_file {
                found.check_age(level, &import.author, own_imports);
            }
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
        Ok(folders)
    }

    /// The path of the file that has each source.
    fn claims(&self) -> BTreeMap<&str, String> {
        let files = self
            .manifests
            .iter()
            .flat_map(|(folder, it)| it.pruned.iter().chain(&it.files).map(move |file| (folder, file)));
        files.map(|(folder, (path, file))| (file.source.as_str(), format!("{folder}/{path}"))).collect()
    }

    fn add(&mut self, name: &str, listing: &Listing, model_images: &BTreeSet<String>, level: &Level) {
        let others = self.manifests.iter().filter(|(folder, _)| !self.imported.contains(*folder));
        let closest = others.filter_map(|(folder, it)| Some((it.likeness(name, listing)?, folder))).max();
        let folder = closest.map(|(_, folder)| folder.clone()).unwrap_or_else(|| {
            let mut names =
                [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name} {number}")));
            names.find(|it| !self.manifests.contains_key(it)).expect("they never end")
        });
        let new = || FolderManifest { name: name.to_owned(), ..FolderManifest::default() };
        let manifest = self.manifests.entry(folder.clone()).or_insert_with(new);
        let (earlier_paths, is_sure) = (manifest.earlier_paths(listing), manifest.is_surely(listing));
        let top = manifest.top_folder(&folder, level);
        let has_namesake =
            |source: &str| level.own(Id::LEVEL, &field::IMPORTS.entry(format!("{source} #2"))).is_some();
        for (path, version) in listing {
            let earlier = earlier_paths.get(path).map(|it| ((*it).to_owned(), manifest.files[*it].clone()));
            let pruned = manifest.pruned.get(*path).filter(|_| earlier.is_none());
            let earlier = earlier.or_else(|| Some(((*path).to_owned(), pruned?.clone())));
            let file = FolderFile {
                is_back: pruned.and_then(|it| it.asset).is_some_and(|asset| !level.is_live(asset)),
                folder: folder.clone(),
                top: top.clone(),
                path: (*path).to_owned(),
                version: *version,
                images: Vec::new(),
                is_later: !manifest.files.is_empty(),
                is_same_file: is_sure && earlier.as_ref().is_some_and(|(_, it)| !has_namesake(&it.source)),
                earlier,
                reason_to_pass: None,
            };
            self.files.insert(format!("{name}/{path}"), file);
        }
        let paired: BTreeSet<&str> = earlier_paths.into_values().collect();
        let is_there = |path: &String| {
            paired.contains(path.as_str()) || model_images.contains(&format!("{name}/{path}"))
        };
        let gone = manifest.files.keys().filter(|path| is_sure && !is_there(path));
        self.gone.extend(gone.map(|path| (folder.clone(), path.clone())));
        self.imported.insert(folder);
    }

    /// The sources of the known files that are gone, cannot be read or are passed over.
    pub fn absent_sources(&self) -> impl Iterator<Item = String> {
        let gone = self.gone.iter().map(|(folder, path)| &self.manifests[folder].files[path]);
        let unused =
            self.files.values().filter(|file| file.version.is_none() || file.reason_to_pass.is_some());
        gone.chain(unused.filter_map(|file| Some(&file.earlier.as_ref()?.1)))
            .map(|known| known.source.clone())
    }

    /// Whether a new image is one that the level has, and may be that of a model which cannot be read just now.
    pub fn is_of_broken_model(&self, file: &FolderFile, image: BlobHash, level: &Level) -> bool {
        file.earlier.is_none()
            && self.files.values().any(|other| other.version.is_none())
            && level.of_kind(Kind::Texture).iter().any(|(_, it)| it.get(&field::IMAGE) == Some(image.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.imported.is_empty()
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
                    self.write(id, field::FOLDER, file.top.as_str());
                }
                Some(kind) if kind.has(&field::FOLDER) => self.write(id, field::FOLDER, folder.as_str()),
                _ => {}
            }
        }
        let (count, mut known) = (self.writes.len(), KnownFile::default());
        if let Some((old_path, earlier)) = &file.earlier {
            self.manifests.entry(file.folder.clone()).or_default().files.remove(old_path);
            // The import may have found it to be a stranger at the same path.
            if file.is_same_file || earlier.asset == asset {
                known = earlier.clone();
            }
            if *old_path != file.path {
                self.has_moves = true;
                known.add_move(old_path, &self.author);
                asset
                    .iter()
                    .filter(|it| !created.contains(it))
                    .for_each(|it| self.follow(&file, old_path, *it, level));
            }
        }
        if !known.importers.is_empty() || file.is_later && file.earlier.is_none() {
            known.importers.insert(self.author.clone());
        }
        known.set_images(file.images, &self.author);
        (known.source, known.asset) = (source.to_owned(), asset);
        file.version.into_iter().for_each(|version| known.add_version(version));
        let manifest = self.manifests.entry(file.folder).or_default();
        manifest.pruned.retain(|path, pruned| *path != file.path && pruned.source != source);
        manifest.files.insert(file.path, known);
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
