//! The results of slow steps, on disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use setdress_pack::{Block, Id, Manifest, Pack, PackError};

use crate::step::StepOutput;

const EXTENSION: &str = "cooked";
/// Zstandard's level for speed above size.
const COMPRESSION_LEVEL: i32 = -1;

/// Where the caches of many machines meet. It deals with its own failures.
pub trait SharedCache: std::fmt::Debug + Send + Sync {
    fn fetch(&self, key: Id) -> Option<Vec<u8>>;

    fn offer(&self, key: Id, bytes: Vec<u8>);
}

/// A folder of results, each a small pack named by the hash of its inputs. Processes may share it.
///
/// It only ever saves time: a result that is damaged or cannot be stored is logged and cooked again.
#[derive(Clone, Debug)]
pub struct CookCache {
    folder: PathBuf,
    max_bytes: u64,
    grown: Arc<AtomicBool>,
    shared: Option<Arc<dyn SharedCache>>,
}

impl CookCache {
    pub const DEFAULT_MAX_BYTES: u64 = 4 << 30;

    /// Past `max_bytes`, the results that were used longest ago are removed.
    pub fn new(folder: impl Into<PathBuf>, max_bytes: u64) -> Self {
        Self { folder: folder.into(), max_bytes, grown: Arc::default(), shared: None }
    }

    /// Fetches what the folder lacks from `shared`, and offers it every new result.
    #[must_use]
    pub fn sharing(self, shared: impl SharedCache + 'static) -> Self {
        Self { shared: Some(Arc::new(shared)), ..self }
    }

    fn write(&self, key: Id, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // The suffix lets `trim` clear away what a killed process left.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        file.write_all(bytes)?;
        self.grown.store(true, Ordering::Relaxed);
        file.persist(self.path(key))?;
        Ok(())
    }

    fn path(&self, key: Id) -> PathBuf {
        self.folder.join(format!("{key}.{EXTENSION}"))
    }

    pub(crate) fn get(&self, key: Id) -> Option<StepOutput> {
        let read = || {
            if let Some(shared) = &self.shared
                && !self.path(key).exists()
                && let Some(bytes) = shared.fetch(key)
            {
                self.write(key, &bytes)?;
            }
            let pack = Pack::open(self.path(key))?;
            if pack.manifest.content != key {
                return Err(PackError::Damaged("it is another step's result".into()));
            }
            File::options().write(true).open(self.path(key))?.set_modified(SystemTime::now())?;
            Ok(pack.entries().collect())
        };
        match read() {
            Ok(entries) => return Some(entries),
            Err(PackError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                tracing::warn!("ignoring {} in the cook's cache: {error}", self.path(key).display())
            }
        }
        None
    }

    pub(crate) fn put(&self, key: Id, entries: &StepOutput) {
        let write = || {
            let entries: Vec<_> = entries.iter().map(|(key, entry)| (*key, entry)).collect();
            let blocks = vec![Arc::new(Block::compress(&entries, COMPRESSION_LEVEL)?)];
            let bytes =
                Pack { manifest: Manifest { content: key, ..Manifest::default() }, blocks }.to_bytes()?;
            self.write(key, &bytes)?;
            if let Some(shared) = &self.shared {
                shared.offer(key, bytes);
            }
            Ok::<_, PackError>(())
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write to the cook's cache {}: {error}", self.folder.display());
        }
    }

    /// Removes every result, unless that has been done already for the purge of this id.
    pub fn clear_for(&self, purge: setdress_model::Id) -> io::Result<()> {
        let mark = self.folder.join(format!("{purge}.purged"));
        if !mark.exists() {
            fs::create_dir_all(&self.folder)?;
            self.remove_oldest(0)?;
            File::create(mark)?;
        }
        Ok(())
    }

    pub(crate) fn trim(&self) {
        if self.grown.swap(false, Ordering::Relaxed)
            && let Err(error) = self.remove_oldest(self.max_bytes)
        {
            tracing::warn!("cannot trim the cook's cache {}: {error}", self.folder.display());
        }
    }

    fn remove_oldest(&self, max_bytes: u64) -> io::Result<()> {
        let mut files = Vec::new();
        for file in fs::read_dir(&self.folder)? {
            let path = file?.path();
            if path.extension().is_some_and(|extension| extension == EXTENSION)
                && let Some(metadata) = unless_gone(fs::metadata(&path))?
            {
                files.push((metadata.modified()?, metadata.len(), path));
            }
        }
        files.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > max_bytes {
                unless_gone(fs::remove_file(path))?;
            }
        }
        Ok(())
    }
}

/// Another process may be trimming too.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
