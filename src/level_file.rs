//! A level as a file on disk, with the files that go beside it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use setdress_blob::{Payload, missing_content};
use setdress_import::{Base, Blobs, ImageConverter, Imported, Warning, Writer};
use setdress_model::{BlobHash, Id, Level, shown_path};

use crate::{
    any_case::AnyCase,
    files,
    output::{Progress, message},
};

pub fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Whether the extension is one that a level is read from.
pub fn is_level_file(path: &Path) -> bool {
    is_json(path) || setdress_formats::by_extension(path).is_some()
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
fn blob_folder(json: &Path) -> PathBuf {
    json.with_extension("blobs")
}

pub fn warn(warnings: &[impl std::fmt::Display]) {
    for warning in warnings {
        message(format_args!("warning: {warning}"));
    }
}

/// Gives the file at a path, from the disk or from an upload.
pub type ReadFile<'a> = &'a (dyn Fn(&Path) -> io::Result<Vec<u8>> + Sync);

pub fn read(path: &Path) -> Result<LevelFile> {
    let (bytes, progress) = (files::read(path)?, Progress::new("Reading the file"));
    let any_case = AnyCase::default();
    let file = parse(path, &bytes, &|path| read_regular(&any_case.find(path)), &ImageConverter::default())
        .with_context(|| shown_path(path))?;
    drop(progress);
    if let LevelFile::Scene(imported) = &file {
        warn(&imported.warnings);
    }
    Ok(file)
}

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

pub struct Written {
    pub bytes: u64,
    pub companions: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

impl Written {
    /// Removes the files that only an `earlier` version of the file named.
    pub fn remove_stale_companions(&self, earlier: &Self) -> Result<()> {
        for stale in earlier.companions.iter().filter(|path| !self.companions.contains(path) && path.exists())
        {
            fs::remove_file(stale).with_context(|| format!("cannot remove {}", shown_path(stale)))?;
        }
        Ok(())
    }
}

/// The writer that an output's name asks for, or `None` for level JSON.
pub fn output_format(path: &Path) -> Result<Option<&'static Writer>> {
    let writer = setdress_formats::by_extension(path).and_then(|format| format.writer.as_ref());
    if writer.is_none() && !is_json(path) {
        let known = setdress_formats::list_written(|format, _| format!(".{}", format.extension));
        bail!("{} must end in {known} or .json, which says what to write", shown_path(path));
    }
    Ok(writer)
}

/// Writes the file last, so that a program that watches it finds all that it names.
pub fn write(
    path: &Path,
    level: &Level,
    revision: u64,
    blobs: &Blobs,
    stamp: Option<Base>,
) -> Result<Written> {
    let Some(writer) = output_format(path)? else {
        let companions = blobs
            .iter()
            .map(|(hash, bytes)| (blob_folder(path).join(hash.to_string()), bytes.clone().into()));
        let mut json = Vec::new();
        level.write_json(revision, stamp.and_then(|stamp| stamp.state), &mut json)?;
        return write_all(path, &json.into(), companions, Vec::new());
    };
    let exported = (writer.write)(level, blobs, path, stamp)?;
    let companions =
        exported.companions.into_iter().map(|(name, payload)| (path.with_file_name(name), payload));
    write_all(path, &exported.file, companions, exported.warnings)
}

fn write_all(
    path: &Path,
    file: &Payload,
    companions: impl Iterator<Item = (PathBuf, Payload)>,
    warnings: Vec<Warning>,
) -> Result<Written> {
    let mut written = Written { bytes: file.size(), companions: Vec::new(), warnings };
    for (path, payload) in companions {
        // An engine imports a file anew whenever it is touched.
        if read_regular(&path).ok().map(|old| BlobHash::of(&old)) != Some(payload.hash()?) {
            files::write_payload(&path, &payload)?;
        }
        written.bytes += payload.size();
        written.companions.push(path);
    }
    files::write_payload(path, file)?;
    Ok(written)
}
