//! One model or level JSON, with the files that go beside it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use setdress_blob::missing_content;
use setdress_import::{Blobs, ImageConverter, Imported};
use setdress_model::{BlobHash, Id, Level, shown_path};

pub fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Whether the extension is one that a level is read from.
pub fn is_level_file(path: &Path) -> bool {
    is_json(path) || setdress_formats::by_extension(path).is_some()
}

pub fn is_shader(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wesl"))
}

pub enum LevelFile {
    Scene(Imported),
    /// With those of its blobs that lay beside it.
    Json {
        level: Level,
        revision: u64,
        /// The fingerprint that it states.
        state: Option<Id>,
        blobs: Blobs,
    },
}

/// Level JSON only names its blobs. They lie in this folder, each under its hash.
pub fn blob_folder(json: &Path) -> PathBuf {
    json.with_extension("blobs")
}

/// Gives the file at a path, from the disk or from an upload.
pub type ReadFile<'a> = &'a (dyn Fn(&Path) -> io::Result<Vec<u8>> + Sync);

/// Reads level JSON if the name ends in `.json`, and otherwise the format that its extension names.
pub fn parse(path: &Path, bytes: &[u8], beside: ReadFile, images: &ImageConverter) -> Result<LevelFile> {
    if is_json(path) {
        if let Some(why) = missing_content(bytes) {
            bail!(why);
        }
        let (level, revision, state) = Level::from_stamped_json(bytes)?;
        let blobs = read_blobs(&level, &blob_folder(path), beside)?;
        return Ok(LevelFile::Json { level, revision, state, blobs });
    }
    let format = setdress_formats::for_reading(path);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut model = (format.read)(&name, bytes, &|relative| beside(&path.with_file_name(relative)))?;
    images.convert_textures(&mut model)?;
    Ok(LevelFile::Scene(model))
}

/// A device or a pipe would never end.
pub fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_file() {
        fs::read(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn read_blobs(level: &Level, folder: &Path, read: ReadFile) -> Result<Blobs> {
    let mut blobs = Blobs::new();
    for hash in level.blobs() {
        let path = folder.join(hash.to_string());
        let bytes = match read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            read => read.with_context(|| format!("cannot read {}", shown_path(&path)))?,
        };
        let is_intact = BlobHash::of(&bytes) == hash;
        ensure!(is_intact, "{} is damaged: its content does not match its name", shown_path(&path));
        blobs.insert(hash, bytes);
    }
    Ok(blobs)
}
