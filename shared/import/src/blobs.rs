//! Where the bytes that a level names come from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use setdress_model::BlobHash;

use crate::error::{Problem, Result};

pub type Blobs = BTreeMap<BlobHash, Vec<u8>>;

/// A map of [`Blobs`], or a function that fetches one.
pub trait BlobSource {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>>;

    /// The same, with an error that names the blob.
    fn fetch(&self, hash: BlobHash) -> Result<Cow<'_, [u8]>> {
        self.blob(hash).map_err(|cause| Problem::Unreadable { path: format!("blob {hash}"), cause }.into())
    }
}

impl BlobSource for Blobs {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>> {
        self.get(&hash).map(Cow::from).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

impl<F: Fn(BlobHash) -> io::Result<Vec<u8>>> BlobSource for F {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>> {
        self(hash).map(Cow::from)
    }
}

/// The first source, and behind it the second.
impl BlobSource for (&dyn BlobSource, &dyn BlobSource) {
    fn blob(&self, hash: BlobHash) -> io::Result<Cow<'_, [u8]>> {
        match self.0.blob(hash) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.1.blob(hash),
            found => found,
        }
    }
}
