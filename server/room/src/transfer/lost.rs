//! Blobs that a level names and that the store has lost.

use std::collections::BTreeMap;

use setdress_model::{BlobHash, Id, Level};
use setdress_protocol::api::{Code, Problem};
use setdress_store::{Error, Store};

/// How many lost blobs a check names.
const LISTED: usize = 10;

/// Reads each blob of a level's history, which is given with the last object that was made to name it.
pub fn check_blobs(store: &Store, level: &Level, blobs: &BTreeMap<BlobHash, Id>) -> Result<(), Problem> {
    let mut lost = Vec::new();
    for (hash, user) in blobs {
        match store.open_blob(hash) {
            Ok(_) => {}
            Err(error) if !error.is_fault_of_blob() => return Err(error.into()),
            Err(error) => lost.push((*hash, *user, error)),
        }
    }
    let describe = |(hash, user, error): &(BlobHash, Id, Error)| match level.blob_users(*hash) {
        Some(users) => format!("{error} (used by {users})"),
        None => format!("{error} (used by {} in earlier revisions)", level.blob_user(*user, *hash)),
    };
    let mut faults: Vec<_> = lost.iter().take(LISTED).map(describe).collect();
    if lost.len() > LISTED {
        faults.push(format!("and {} more", lost.len() - LISTED));
    }
    if faults.is_empty() {
        return Ok(());
    }
    faults.push("importing a blob's original file again mends it".to_owned());
    Err(Code::Unavailable.because(faults.join("; ")))
}
