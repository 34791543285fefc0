//! Copies of a store, taken while it is in use.

use std::{fs, path::Path};

use setdress_protocol::api::{AuditAction, AuditEntry, TokenInfo};

use crate::{
    Error, Result, Store, audit, blobs,
    database::{Database, Sqlite},
    files, migration,
    opening::PAIRING,
};

/// Copies a store or a backup, as of one moment, to a new folder that takes its name once it is whole.
/// Checkpoints and the owner's token stay behind. `progress` hears how many of how many blobs are done.
///
/// Each level of the copy starts a new document, because a replica may hold edits from after this moment,
/// which would otherwise leak back in unruled.
///
/// Gives what is wrong with each blob that could not be read. One such must not cost the copy of all else.
pub fn copy(
    store: &Store,
    folder: &Path,
    keeps_tokens: bool,
    progress: &dyn Fn(usize, usize),
) -> Result<Vec<Error>> {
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

    let database = match &store.database {
        Database::Sqlite(source) => source.copy_to(&partial)?,
        Database::Postgres(_) => Sqlite::open(&partial)?,
    };
    let copied = Store::unpaired(&partial, Database::Sqlite(database), None);
    if store.database.postgres().is_some() {
        store.database.snapshot(|source| migration::copy_tables(source, &copied.database))?;
    }
    // Its blobs are in it, wherever the original's are.
    copied.database.write(|it| it.execute("DELETE FROM records WHERE level = ?1", &[&PAIRING.level]))?;
    let (hashes, mut unread) = (copied.granted_blobs()?, Vec::new());
    for (done, hash) in hashes.iter().enumerate() {
        match store.open_blob(hash) {
            Ok(blob) => copied.objects.put(&blobs::name(hash), &blob)?,
            Err(error) if error.is_fault_of_blob() => unread.push(error),
            Err(error) => return Err(error),
        }
        progress(done + 1, hashes.len());
    }
    copied.start_epochs()?;
    if !keeps_tokens {
        for TokenInfo { id, grant, .. } in copied.tokens()? {
            let text = format!("revoked token {id} of {}, {}, in a restore", grant.name, grant.describe());
            let entry = AuditEntry::new(&"setdress restore".into(), AuditAction::Revoke, &grant.name, text);
            copied.database.write(|it| audit::add(it, &entry))?;
        }
        // A trial of a restore must not call the studio's own programs either.
        for table in ["tokens", "webhooks", "deliveries"] {
            copied.database.write(|it| it.execute(&format!("DELETE FROM {table}"), &[]))?;
        }
    }
    if let Database::Sqlite(sqlite) = &copied.database {
        sqlite.keep_log(false)?;
    }
    drop(copied);
    files::sync_folder(&partial)?;
    fs::rename(&partial, folder).map_err(files::at(folder))?;
    files::sync_folder(parent).map(|()| unread)
}

impl Store {
    /// SQLite's own check of every page and index. PostgreSQL has `pg_amcheck` for that.
    pub fn check_database(&self) -> Result<()> {
        let Database::Sqlite(sqlite) = &self.database else { return Ok(()) };
        let verdict: String =
            sqlite.read(|it| Ok(it.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?))?;
        if verdict == "ok" { Ok(()) } else { Err(Error::Damaged(verdict)) }
    }
}
