//! Reads a set of files into what a server imports. The command does it on the user's machine, and a server does it for
//! an upload, in a process of its own.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use serde::{Deserialize, de::IgnoredAny};
use setdress_blob::image;
use setdress_cook::shader_object;
use setdress_import::Blobs;
use setdress_model::{BlobHash, Id, Level};
use setdress_room::{failure_of_all, pack_model, refusal};
use setdress_sdk::api::{self, Code, MAX_IMPORT_FILES, PackedContent, PackedFile, PackedUpload, Problem};
use setdress_shader::ShaderSource;

use super::wesl::is_shader;
use crate::level_file::{self, LevelFile, ReadFile};

/// A file to import.
pub struct Entry {
    pub path: PathBuf,
    /// The whole path as far as it is known, which tells the file's folder.
    pub full_path: PathBuf,
}

impl Entry {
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
    entries: &[Entry],
    read: ReadFile,
    on_file: impl Fn(usize),
) -> Result<(PackedUpload, Blobs), Problem> {
    let mut reader = Reader::new(read, entries.len() == 1);
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for (index, entry) in entries.iter().enumerate() {
        on_file(index);
        if is_shader(&entry.path) || setdress_formats::is_image(&entry.path) {
            continue;
        }
        match reader.level_file(&entry.path).transpose() {
            Some(file) => found.push((entry, file)),
            None => others.push(entry),
        }
    }
    found.extend(
        reader.shaders(entries).into_iter().map(|(entry, shader)| (entry, shader.map(|it| (it, Vec::new())))),
    );
    let of_models: HashSet<BlobHash> = reader.blobs.keys().copied().collect();
    for entry in entries.iter().filter(|entry| setdress_formats::is_image(&entry.path)) {
        match reader.bytes(&entry.path).map(|bytes| reader.image(bytes)) {
            Ok(PackedContent::Image(hash)) if of_models.contains(&hash) => {}
            image => found.push((entry, image.map(|it| (it, Vec::new())))),
        }
    }

    let mut sources = HashMap::<String, usize>::new();
    found.iter().for_each(|(entry, _)| *sources.entry(entry.source(1)).or_default() += 1);
    let mut upload =
        PackedUpload { image_names: reader.image_names.into_iter().collect(), ..PackedUpload::default() };
    for (entry, outcome) in found {
        let (content, warnings) =
            outcome.map_or_else(|problem| (Err(problem), Vec::new()), |(it, warnings)| (Ok(it), warnings));
        // Downloads often lie in `NAME/gltf/scene.gltf`.
        let source = entry.source(if sources[&entry.source(1)] > 1 { 2 } else { 1 });
        upload.files.push(PackedFile { path: entry.path.display().to_string(), source, content, warnings });
    }
    if upload.files.iter().all(|file| file.content.is_err()) {
        let failures = upload.files.into_iter().filter_map(|file| Some((file.path, file.content.err()?)));
        return Err(failure_of_all(failures.collect()));
    }
    others.retain(|entry| !reader.named.contains(entry.path.file_name().unwrap_or_default()));
    upload.skipped = others.iter().map(|entry| entry.path.display().to_string()).collect();
    Ok((upload, reader.blobs))
}

struct Reader<'a> {
    read: ReadFile<'a>,
    /// A file that comes by itself is meant to be imported, whatever its ending.
    is_one: bool,
    blobs: Blobs,
    image_names: BTreeMap<BlobHash, String>,
    /// The names of the files that others have named.
    named: HashSet<OsString>,
}

/// What any level JSON has, unlike the other JSON that lies around in a project.
#[derive(Deserialize)]
struct LevelOutline {
    #[serde(rename = "objects")]
    _objects: IgnoredAny,
    #[serde(rename = "format")]
    _format: IgnoredAny,
}

impl<'a> Reader<'a> {
    fn new(read: ReadFile<'a>, is_one: bool) -> Self {
        Self { read, is_one, blobs: Blobs::new(), image_names: BTreeMap::new(), named: HashSet::new() }
    }

    fn bytes(&self, path: &Path) -> Result<Vec<u8>, Problem> {
        (self.read)(path).map_err(unreadable)
    }

    fn image(&mut self, bytes: Vec<u8>) -> PackedContent {
        let hash = BlobHash::of(&bytes);
        self.blobs.insert(hash, bytes);
        PackedContent::Image(hash)
    }

    /// A model or level JSON with its warnings, or nothing if the file is neither.
    fn level_file(&mut self, path: &Path) -> Result<Option<(PackedContent, Vec<String>)>, Problem> {
        if !self.is_one && !level_file::is_level_file(path) {
            return Ok(None);
        }
        let bytes = self.bytes(path)?;
        if self.is_one && image::Format::of(&bytes).is_some() && !level_file::is_level_file(path) {
            return Ok(Some((self.image(bytes), Vec::new())));
        }
        let named = Mutex::new(BTreeMap::new());
        let beside = |path: &Path| {
            let bytes = (self.read)(path)?;
            let image = image::Format::of(&bytes).map(|_| BlobHash::of(&bytes));
            named.lock().expect("nothing panics under it").insert(path.to_owned(), image);
            Ok(bytes)
        };
        let file = level_file::parse(path, &bytes, &beside);
        let mut image_files = HashMap::new();
        for (path, image) in named.into_inner().expect("nothing panics under it") {
            self.named.extend(path.file_name().map(OsString::from));
            image_files.extend(image.zip(path.file_stem().map(|stem| stem.to_string_lossy().into_owned())));
        }
        let is_other_json =
            || level_file::is_json(path) && setdress_model::from_json::<LevelOutline>(&bytes).is_err();
        match file {
            Ok(LevelFile::Json { level, revision, state, blobs }) => {
                self.blobs.extend(blobs);
                Ok(Some((
                    PackedContent::Json { level: api::pack_level(&level).into(), revision, state },
                    Vec::new(),
                )))
            }
            Ok(LevelFile::Scene(mut model)) => {
                for (image, name) in setdress_formats::image_names(path, &model, &image_files) {
                    self.image_names.entry(image).or_insert(name);
                }
                self.blobs.extend(std::mem::take(&mut model.blobs));
                let warnings = model.warnings.iter().map(ToString::to_string).collect();
                Ok(Some((pack_model(model), warnings)))
            }
            Err(_) if !self.is_one && is_other_json() => Ok(None),
            Err(error) => {
                let problem = error
                    .downcast()
                    .map_or_else(|error| Code::Invalid.because(format_args!("{error:#}")), refusal);
                let has_other_ending = path.extension().is_some() && !level_file::is_level_file(path);
                Err(if has_other_ending { unknown_format(&problem) } else { problem })
            }
        }
    }

    /// The shaders, compiled, without the modules that they import.
    fn shaders<'e>(&self, entries: &'e [Entry]) -> Vec<(&'e Entry, Result<PackedContent, Problem>)> {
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

fn unreadable(error: io::Error) -> Problem {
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
