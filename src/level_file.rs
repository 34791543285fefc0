//! A level as a file on disk, with the files that go beside it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use setdress_gltf::{Base, Blobs, Container, ExportOptions, Imported, Warning};
use setdress_model::{BlobHash, Level};

use crate::{
    files,
    output::{Progress, message},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Glb,
    Gltf,
    Json,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "glb" => Some(Self::Glb),
            "gltf" => Some(Self::Gltf),
            "json" => Some(Self::Json),
            _ => None,
        }
    }
}

pub enum LevelFile {
    Gltf(Imported),
    /// With those of its blobs that lay beside it.
    Json {
        level: Level,
        revision: u64,
        blobs: Blobs,
    },
}

/// Level JSON only names its blobs. They lie in this folder, each under its hash.
pub fn blob_folder(json: &Path) -> PathBuf {
    json.with_extension("blobs")
}

pub fn warn(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| message(format_args!("warning: {warning}")));
}

/// Reads level JSON if the name ends in `.json`, and otherwise glTF in either container.
pub fn read(path: &Path) -> Result<LevelFile> {
    let (bytes, progress) = (files::read(path)?, Progress::new("Reading the file"));
    let named = || path.display().to_string();
    if Format::of(path) == Some(Format::Json) {
        let (level, revision) = Level::from_json(&bytes).with_context(named)?;
        return Ok(LevelFile::Json { blobs: read_blobs(&level, &blob_folder(path))?, level, revision });
    }
    let imported = setdress_gltf::import(&bytes, &|relative| read_regular(&path.with_file_name(relative)))
        .with_context(named)?;
    drop(progress);
    warn(&imported.warnings);
    Ok(LevelFile::Gltf(imported))
}

/// A device or a pipe would never end.
fn read_regular(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_file() {
        fs::read(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn read_blobs(level: &Level, folder: &Path) -> Result<Blobs> {
    let mut blobs = Blobs::new();
    for hash in level.blobs() {
        let path = folder.join(hash.to_string());
        let bytes = match read_regular(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        ensure!(
            BlobHash::of(&bytes) == hash,
            "{} is damaged: its content does not match its name",
            path.display()
        );
        blobs.insert(hash, bytes);
    }
    Ok(blobs)
}

pub struct Written {
    pub bytes: usize,
    pub companions: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

pub fn output_format(path: &Path) -> Result<Format> {
    match Format::of(path) {
        Some(format) => Ok(format),
        None => bail!("{} must end in .glb, .gltf or .json, which says what to write", path.display()),
    }
}

/// Writes the file last, so that a program that watches it finds all that it names.
pub fn write(
    path: &Path,
    level: &Level,
    revision: u64,
    blobs: &Blobs,
    stamp: Option<Base>,
) -> Result<Written> {
    let container = match output_format(path)? {
        Format::Json => {
            let companions =
                blobs.iter().map(|(hash, bytes)| (blob_folder(path).join(hash.to_string()), &bytes[..]));
            return write_all(path, &level.to_json(revision), companions, Vec::new());
        }
        Format::Glb => Container::Glb,
        Format::Gltf => {
            let stem =
                path.file_stem().and_then(|stem| stem.to_str()).context("a .gltf needs a name in UTF-8")?;
            Container::Gltf { stem: stem.to_owned() }
        }
    };
    let exported = setdress_gltf::export(level, blobs, &ExportOptions { container, stamp })?;
    let companions = exported.companions.iter().map(|(name, bytes)| (path.with_file_name(name), &bytes[..]));
    write_all(path, &exported.file, companions, exported.warnings)
}

fn write_all<'a>(
    path: &Path,
    file: &[u8],
    companions: impl Iterator<Item = (PathBuf, &'a [u8])>,
    warnings: Vec<Warning>,
) -> Result<Written> {
    let mut written = Written { bytes: file.len(), companions: Vec::new(), warnings };
    for (path, bytes) in companions {
        // An engine imports a file anew whenever it is touched.
        if !read_regular(&path).is_ok_and(|old| old == bytes) {
            files::write(&path, bytes)?;
        }
        written.bytes += bytes.len();
        written.companions.push(path);
    }
    files::write(path, file)?;
    Ok(written)
}
