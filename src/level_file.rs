//! A level as a file on disk, with the files that go beside it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use setdress_blob::{LostBlobs, Payload};
use setdress_import::{Base, Blobs, ImageConverter, Warning, Writer};
use setdress_model::{BlobHash, Level, shown_path};
use setdress_reader::{AnyCase, LevelFile, blob_folder, is_json, parse, read_regular};

use crate::{
    files,
    output::{Progress, message},
};

pub fn warn(warnings: &[impl std::fmt::Display]) {
    for warning in warnings {
        message(format_args!("warning: {warning}"));
    }
}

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

pub struct Written {
    /// The blobs that it had to do without.
    pub lost: Vec<BlobHash>,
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
    let lost: Vec<_> = level.blobs().into_iter().filter(|hash| !blobs.contains_key(hash)).collect();
    let Some(writer) = output_format(path)? else {
        let noted = LostBlobs::default();
        lost.iter().for_each(|hash| noted.add(*hash));
        let warnings = Warning::of_lost(&noted, level).into_iter().collect();
        let companions = blobs
            .iter()
            .map(|(hash, bytes)| (blob_folder(path).join(hash.to_string()), bytes.clone().into()));
        let mut json = Vec::new();
        level.write_json(revision, stamp.and_then(|stamp| stamp.state), &mut json)?;
        return Ok(Written { lost, ..write_all(path, &json.into(), companions, warnings)? });
    };
    let exported = (writer.write)(level, blobs, path, stamp)?;
    let companions =
        exported.companions.into_iter().map(|(name, payload)| (path.with_file_name(name), payload));
    Ok(Written { lost, ..write_all(path, &exported.file, companions, exported.warnings)? })
}

fn write_all(
    path: &Path,
    file: &Payload,
    companions: impl Iterator<Item = (PathBuf, Payload)>,
    warnings: Vec<Warning>,
) -> Result<Written> {
    let mut written = Written { bytes: file.size(), companions: Vec::new(), warnings, lost: Vec::new() };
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
