//! Getting past blobs that a level names and that cannot be had. Each is read as no bytes, and so counts as broken.

use std::{collections::BTreeSet, io};

use parking_lot::Mutex;
use setdress_model::{BlobHash, Delta, Level, Value};

/// How many lost blobs a warning names the users of.
const NAMED: usize = 5;

/// The cause to give for what was read as no bytes. A decoder would name one that is not true.
pub const NO_DATA: &str = "its data is missing";

/// The blobs that a source has answered with [`io::ErrorKind::NotFound`].
#[derive(Default)]
pub struct LostBlobs(Mutex<BTreeSet<BlobHash>>);

impl LostBlobs {
    pub fn add(&self, hash: BlobHash) {
        self.0.lock().insert(hash);
    }

    /// Takes note of what a source gave, and says whether the blob is lost.
    pub fn note<T>(&self, hash: BlobHash, read: &io::Result<T>) -> bool {
        let is_lost = read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        if is_lost {
            self.add(hash);
        }
        is_lost
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// The same, and forgets them.
    pub fn take_count(&self) -> usize {
        std::mem::take(&mut *self.0.lock()).len()
    }

    /// The level with the empty blob in the place of each lost one. What is made from that is never cached under a
    /// lost blob's hash.
    pub fn emptied(&self, level: &Level) -> Level {
        let (lost, mut deltas) = (self.0.lock(), Vec::new());
        let replace = |value: &Value| match value.as_blob() {
            Some(hash) if lost.contains(&hash) => BlobHash::of(&[]).into(),
            _ => value.clone(),
        };
        for (id, object) in level.all().filter(|(_, object)| object.blobs().any(|hash| lost.contains(&hash)))
        {
            let fields = object.fields().map(|(field, value)| match value.as_list() {
                Some(items) => (field, Value::list(items.iter().map(replace))),
                None => (field, replace(&value)),
            });
            deltas.extend(Delta::between(id, object, &fields.collect()));
        }
        let mut level = level.clone();
        level.apply(&deltas);
        level
    }

    /// Says what uses them, if there are any.
    pub fn warning(&self, level: &Level) -> Option<String> {
        let lost = self.0.lock();
        let name = |hash: &BlobHash| level.blob_users(*hash).unwrap_or_else(|| format!("blob {hash}"));
        let mut names: Vec<_> = lost.iter().take(NAMED).map(name).collect();
        names.extend((lost.len() > NAMED).then(|| format!("{} more", lost.len() - NAMED)));
        (!lost.is_empty()).then(|| {
            format!(
                "the data of {} is lost, and importing its original file again mends it",
                names.join(" and ")
            )
        })
    }
}
