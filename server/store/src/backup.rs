//! Copies of a data folder, taken while it is in use.

use std::{fs, path::Path};

use crate::{Error, Result, Store, blobs, database, files};

/// Copies the store as of one moment to a new folder. Checkpoints and the owner's token stay behind.
///
/// `progress` hears how many of how many blobs are done.
pub fn backup(store: &Store, folder: &Path, progress: &dyn Fn(usize, usize)) -> Result<()> {
    copy(store, folder, progress, |_| Ok(()))
}

/// Makes a new data folder from a backup.
///
/// Each level starts a new document, because a replica may hold edits from after the backup, which would
/// otherwise leak back in unruled.
pub fn restore(backup: &Path, folder: &Path, progress: &dyn Fn(usize, usize)) -> Result<()> {
    copy(&Store::open_beside(backup)?, folder, progress, Store::start_epochs)
}

/// The copy takes its name only once it is whole.
fn copy(
    store: &Store,
    folder: &Path,
    progress: &dyn Fn(usize, usize),
    finish: impl FnOnce(&Store) -> Result<()>,
) -> Result<()> {
    let listing = files::unless_missing(fs::read_dir(folder)).map_err(files::at(folder))?;
    if listing.is_some_and(|mut entries| entries.next().is_some()) {
        return Err(Error::NotEmpty(folder.to_owned()));
    }
    let folder = &std::path::absolute(folder).map_err(files::at(folder))?;
    let parent = folder.parent().unwrap_or(folder);
    files::make_private_folder(parent)?;
    let scratch = tempfile::tempdir_in(parent).map_err(files::at(parent))?;
    let partial = scratch.path().join("copy");
    files::make_private_folder(&partial)?;

    store.database.read(|source| {
        let mut target = rusqlite::Connection::open(partial.join(database::FILE))?;
        // In one step, so that it reads one snapshot and a busy server cannot make it start again.
        match rusqlite::backup::Backup::new(source, &mut target)?.step(-1)? {
            rusqlite::backup::StepResult::Done => Ok(()),
            other => Err(Error::Damaged(format!("the database could not be copied: {other:?}"))),
        }
    })?;
    let copied = Store::open_beside(&partial)?;
    let hashes = copied.granted_blobs()?;
    for (done, hash) in hashes.iter().enumerate() {
        files::write(&partial, &blobs::relative_path(hash), &store.blob(hash)?)?;
        progress(done + 1, hashes.len());
    }
    finish(&copied)?;
    drop(copied);
    files::sync_folder(&partial)?;
    fs::rename(&partial, folder).map_err(files::at(folder))?;
    files::sync_folder(parent)
}

impl Store {
    /// SQLite's own check of every page and index.
    pub fn check_database(&self) -> Result<()> {
        let verdict: String =
            self.database.read(|it| Ok(it.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?))?;
        if verdict == "ok" { Ok(()) } else { Err(Error::Damaged(verdict)) }
    }
}
