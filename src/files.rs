//! Reading and writing users' files.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use setdress_blob::Payload;
use setdress_cook::CookCache;
use setdress_model::shown_path;

/// A file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    if path != Path::new("-") {
        return fs::read(path).with_context(|| format!("cannot read {}", shown_path(path)));
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(bytes)
}

/// Where the results of slow cooking steps are kept, unless a command is told otherwise.
pub fn cook_cache_folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("setdress").join("cook"))
}

pub fn cook_cache(folder: Option<PathBuf>) -> Option<CookCache> {
    Some(CookCache::new(folder.or_else(cook_cache_folder)?, CookCache::DEFAULT_MAX_BYTES))
}

/// Refuses an `output` that is one of the command's `inputs`, by whatever path.
pub fn check_not_an_input<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let Ok(file) = fs::canonicalize(output) else { return Ok(()) };
    ensure!(
        !inputs.into_iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == file)),
        "{} is an input of this command, and would be lost: give -o another file",
        shown_path(output)
    );
    Ok(())
}

/// Replaces a file in one step, so that a program that watches it never reads half.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes, 0o666)
}

/// The same for bytes that may not be in memory.
pub fn write_payload(path: &Path, payload: &Payload) -> Result<()> {
    replace(path, payload.reader(), 0o666)
}

/// The same, for a file that only its owner may read.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes, 0o600)
}

fn replace(path: &Path, mut bytes: impl Read, mode: u32) -> Result<()> {
    let mut replace = || {
        // A device or a pipe, such as /dev/stdout, is written to and not replaced.
        if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
            return io::copy(&mut bytes, &mut fs::File::create(path)?).map(drop);
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        let mut file = builder.tempfile_in(folder)?;
        io::copy(&mut bytes, &mut file)?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    replace().with_context(|| format!("cannot write {}", shown_path(path)))
}
