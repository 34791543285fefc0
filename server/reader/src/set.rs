//! A set of files, as one import.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt::Display,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
};

use parking_lot::Mutex;
use rayon::prelude::*;
use serde::{Deserialize, de::IgnoredAny};
use setdress_blob::{image, missing_content};
use setdress_cook::shader_object;
use setdress_import::{Blobs, ImageConverter};
use setdress_model::{BlobHash, Id, Level};
use setdress_protocol::api::{
    self, Code, MAX_IMPORT_FILES, PackedContent, PackedFile, PackedUpload, Problem,
};
use setdress_room::{failure_of_all, pack_model, refusal};
use setdress_shader::ShaderSource;

use crate::file::{LevelFile, ReadFile, is_json, is_level_file, is_shader, parse};

/// A file to import.
pub struct ImportPath {
    pub path: PathBuf,
    /// The whole path as far as it is known, which tells the file's folder.
    pub full_path: PathBuf,
    /// If it comes with a whole folder: its path, from that folder's name on.
    pub path_in_folder: Option<String>,
}

impl ImportPath {
    /// What the level remembers the file by. With its folder's name it is told from most other `scene.gltf`s, and is
    /// still the same in a colleague's checkout.
    fn source(&self, folders: usize) -> String {
        let mut names: Vec<_> =
            self.full_path.iter().rev().take(folders + 1).map(|it| it.to_string_lossy()).collect();
        names.reverse();
        names.join("/")
    }
}

/// Whether a file or folder belongs to a tool or to the system, like `.git` and macOS's `._wall.glb`.
pub fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

pub fn with_slashes(path: &Path) -> String {
    path.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
}

pub fn check_count(count: usize) -> Result<(), Problem> {
    if count > MAX_IMPORT_FILES {
        return Err(Code::TooLarge.because(format_args!("one import takes at most {MAX_IMPORT_FILES} files")));
    }
    Ok(())
}

/// The upload, and its blobs apart. It fails only if no file can be read.
///
/// Models come first, since the files that they name come with them and are not imported once more.
pub fn read(
    entries: &[ImportPath],
    read: ReadFile,
    on_progress: impl Fn(usize) + Sync,
) -> Result<(PackedUpload, Blobs), Problem> {
    let reader = SetReader::new(read, entries.len() == 1 && entries[0].path_in_folder.is_none());
    let done = AtomicUsize::new(0);
    let advance = || on_progress(done.fetch_add(1, Ordering::Relaxed) + 1);
    let (images, rest): (Vec<_>, Vec<_>) =
        entries.iter().partition(|it| setdress_formats::is_image(&it.path));
    let models = rest.into_par_iter().inspect(|_| advance()).filter(|entry| !is_shader(&entry.path));
    let models: Vec<_> = models.map(|entry| (entry, reader.level_file(&entry.path))).collect();

    let (mut found, mut others, mut image_names) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (entry, file) in models {
        match file.transpose() {
            Some(Ok(ReadModel { content, warnings, image_names: names })) => {
                names.into_iter().for_each(|(image, name)| _ = image_names.entry(image).or_insert(name));
                found.push((entry, Ok((content, warnings))));
            }
            Some(Err(problem)) => found.push((entry, Err(problem))),
            None => others.push(entry),
        }
    }
    found.extend(
        reader.shaders(entries).into_iter().map(|(entry, shader)| (entry, shader.map(|it| (it, Vec::new())))),
    );
    let of_models: HashSet<BlobHash> = reader.blobs.lock().keys().copied().collect();
    let mut model_images = Vec::new();
    for entry in images {
        advance();
        match reader.bytes(&entry.path).and_then(|bytes| reader.image(bytes)) {
            Ok(PackedContent::Image(hash)) if of_models.contains(&hash) => {
                model_images.extend(entry.path_in_folder.clone())
            }
            image => found.push((entry, image.map(|it| (it, Vec::new())))),
        }
    }

    let mut sources = HashMap::<String, usize>::new();
    found.iter().for_each(|(entry, _)| *sources.entry(entry.source(1)).or_default() += 1);
    let mut upload = PackedUpload {
        image_names: image_names.into_iter().collect(),
        model_images,
        ..PackedUpload::default()
    };
    for (entry, outcome) in found {
        let (content, warnings) =
            outcome.map_or_else(|problem| (Err(problem), Vec::new()), |(it, warnings)| (Ok(it), warnings));
        // Downloads often lie in `NAME/gltf/scene.gltf`.
        let source = entry.source(if sources[&entry.source(1)] > 1 { 2 } else { 1 });
        let (path, path_in_folder) = (entry.path.display().to_string(), entry.path_in_folder.clone());
        upload.files.push(PackedFile { path, source, content, warnings, path_in_folder });
    }
    if upload.files.iter().all(|file| file.content.is_err()) {
        let failures = upload.files.into_iter().filter_map(|file| Some((file.path, file.content.err()?)));
        return Err(failure_of_all(failures.collect()));
    }
    others.retain(|entry| !reader.named.lock().contains(&lower_case_name(&entry.path)));
    upload.skipped = others.iter().map(|entry| entry.path.display().to_string()).collect();
    Ok((upload, std::mem::take(&mut *reader.blobs.lock())))
}

/// A model or level JSON, without its blobs.
struct ReadModel {
    content: PackedContent,
    warnings: Vec<String>,
    image_names: Vec<(BlobHash, String)>,
}

impl From<PackedContent> for ReadModel {
    fn from(content: PackedContent) -> Self {
        Self { content, warnings: Vec::new(), image_names: Vec::new() }
    }
}

struct SetReader<'a> {
    read: ReadFile<'a>,
    /// A file that comes by itself is meant to be imported, whatever its ending.
    is_one: bool,
    blobs: Mutex<Blobs>,
    images: ImageConverter,
    /// The names of the files that others have named.
    named: Mutex<HashSet<String>>,
}

/// What any level JSON has, unlike the other JSON that lies around in a project.
#[derive(Deserialize)]
struct LevelOutline {
    #[serde(rename = "objects")]
    _objects: IgnoredAny,
    #[serde(rename = "format")]
    _format: IgnoredAny,
}

impl<'a> SetReader<'a> {
    fn new(read: ReadFile<'a>, is_one: bool) -> Self {
        Self {
            read,
            is_one,
            blobs: Mutex::default(),
            images: ImageConverter::default(),
            named: Mutex::default(),
        }
    }

    fn bytes(&self, path: &Path) -> Result<Vec<u8>, Problem> {
        (self.read)(path).map_err(unreadable)
    }

    fn image(&self, bytes: Vec<u8>) -> Result<PackedContent, Problem> {
        if !is_image(&bytes) && missing_content(&bytes).is_none() {
            return Err(
                Code::Invalid.because("it is not a PNG, JPEG, WebP, KTX2, TGA, TIFF, BMP, EXR or HDR image")
            );
        }
        let (hash, bytes) = self.images.stored(BlobHash::of(&bytes), bytes).map_err(unreadable)?;
        self.blobs.lock().insert(hash, bytes);
        Ok(PackedContent::Image(hash))
    }

    /// Nothing, if the file is neither a model nor level JSON.
    fn level_file(&self, path: &Path) -> Result<Option<ReadModel>, Problem> {
        if !self.is_one && !is_level_file(path) {
            return Ok(None);
        }
        let bytes = self.bytes(path)?;
        if self.is_one && is_image(&bytes) && !is_level_file(path) {
            return Ok(Some(self.image(bytes)?.into()));
        }
        let named = Mutex::new(BTreeMap::new());
        let beside = |path: &Path| {
            let bytes = (self.read)(path)?;
            let image = is_image(&bytes).then(|| BlobHash::of(&bytes));
            named.lock().insert(path.to_owned(), image);
            Ok(bytes)
        };
        let file = parse(path, &bytes, &beside, &self.images);
        let mut image_files = HashMap::new();
        for (path, image) in named.lock().iter() {
            self.named.lock().insert(lower_case_name(path));
            let image = image.map(|hash| self.images.stored_hash(hash));
            image_files.extend(image.zip(path.file_stem().map(|stem| stem.to_string_lossy().into_owned())));
        }
        let is_other_json = || is_json(path) && setdress_model::from_json::<LevelOutline>(&bytes).is_err();
        match file {
            Ok(LevelFile::Json { level, revision, state, blobs }) => {
                self.blobs.lock().extend(blobs);
                Ok(Some(
                    PackedContent::Json { level: api::pack_level(&level).into(), revision, state }.into(),
                ))
            }
            Ok(LevelFile::Scene(mut model)) => {
                let image_names = setdress_formats::image_names(path, &model, &image_files);
                self.blobs.lock().extend(std::mem::take(&mut model.blobs));
                let warnings = model.warnings.iter().map(ToString::to_string).collect();
                Ok(Some(ReadModel { content: pack_model(model), warnings, image_names }))
            }
            Err(_) if !self.is_one && is_other_json() => Ok(None),
            Err(error) => {
                let problem = error
                    .downcast()
                    .map_or_else(|error| Code::Invalid.because(format_args!("{error:#}")), refusal);
                let has_other_ending = path.extension().is_some() && !is_level_file(path);
                Err(if has_other_ending { unknown_format(&problem) } else { problem })
            }
        }
    }

    /// The shaders, compiled, without the modules that they import.
    fn shaders<'e>(
        &self,
        entries: &'e [ImportPath],
    ) -> Vec<(&'e ImportPath, Result<PackedContent, Problem>)> {
        let shaders = entries.iter().filter(|entry| is_shader(&entry.path));
        let sources: Vec<_> =
            shaders.map(|entry| (entry, ShaderSource::read_with(&entry.path, self.read))).collect();
        let mut modules = BTreeSet::new();
        for (entry, source) in &sources {
            let names = source.iter().flat_map(|source| source.modules.keys());
            let paths = names.map(|name| entry.path.with_file_name(format!("{name}.wesl")));
            modules.extend(paths.filter(|path| *path != entry.path));
        }
        let shaders = sources.into_iter().filter(|(entry, _)| !modules.contains(&entry.path));
        shaders.map(|(entry, source)| (entry, source.map_err(unreadable).and_then(compile))).collect()
    }
}

fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_image(file: &[u8]) -> bool {
    image::Format::of(file).is_some() || image::needs_converting(file)
}

fn unreadable(error: impl Display) -> Problem {
    Code::Invalid.because(format_args!("it cannot be read: {error}"))
}

/// `problem` is why the file is no model either.
fn unknown_format(problem: &Problem) -> Problem {
    let (models, images) = (setdress_formats::extensions(), setdress_formats::image_extensions());
    problem.code.because(format_args!(
        "an import takes models ({models}), images ({images}), level .json and .wesl shaders. Tried as a model: {problem}"
    ))
}

fn compile(source: ShaderSource) -> Result<PackedContent, Problem> {
    let id = Id::random();
    match shader_object(&Level::default(), id, source).map_err(|why| Code::Invalid.because(why))? {
        (_, Some(error)) => Err(Code::Invalid.because(error)),
        (shader, None) => {
            Ok(PackedContent::Shader { level: api::pack_level(&[(id, shader)].into_iter().collect()).into() })
        }
    }
}
