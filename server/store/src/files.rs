//! Files that are there whole or not at all.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    panic::resume_unwind,
    path::Path,
    thread,
};

use crate::{Error, Result};

/// Where files are written before they take their names.
pub const SCRATCH: &str = "scratch";
/// A disk makes files durable together if it is asked for several at once.
const WRITERS: usize = 16;

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |cause| Error::File { path: path.to_owned(), cause }
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn make_private_folder(folder: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(at(folder))
}

/// Makes a folder's list of names durable.
pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    // Windows cannot open a folder, and journals renames by itself.
    if cfg!(unix) { File::open(folder).and_then(|it| it.sync_all()).map_err(at(folder)) } else { Ok(()) }
}

/// Durably writes `root/relative`, readable by its owner alone.
pub(crate) fn write(root: &Path, relative: &Path, bytes: impl Read) -> Result<()> {
    write_content(root, relative, bytes)?;
    sync_names(root, [relative])
}

/// The first half of [`write`]. Until [`sync_names`], a power cut may take the whole file.
pub(crate) fn write_content(root: &Path, relative: &Path, mut bytes: impl Read) -> Result<()> {
    let (path, scratch) = (root.join(relative), root.join(SCRATCH));
    make_private_folder(&scratch)?;
    make_private_folder(path.parent().unwrap_or(root))?;
    let mut file = tempfile::NamedTempFile::new_in(&scratch).map_err(at(&scratch))?;
    io::copy(&mut bytes, &mut file).and_then(|_| file.as_file().sync_all()).map_err(at(&path))?;
    file.persist(&path).map_err(|error| at(&path)(error.error))?;
    Ok(())
}

/// Syncs each folder that these files are in, once.
pub(crate) fn sync_names<'a>(root: &Path, relatives: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let folders: BTreeSet<_> = relatives.into_iter().flat_map(|it| it.ancestors().skip(1)).collect();
    several_at_once(&Vec::from_iter(folders), |folder| sync_folder(&root.join(folder))).map(drop)
}

/// Does work that waits for the disk.
pub(crate) fn several_at_once<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(WRITERS).max(1));
        let writers: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>())).collect();
        writers.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
