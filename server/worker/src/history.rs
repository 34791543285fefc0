//! Where a level's revisions come from.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use setdress_blob::LostBlobs;
use setdress_model::{BlobHash, Level};
use setdress_sdk::Remote;
use setdress_sdk::api::{LogEntry, LogQuery, RequestResult};
use tokio::runtime::Handle;

use crate::{Error, Result};

/// Usually enough to reach back to the last job, which saves a request.
const RECENT_EDITS: usize = 8;

/// One level's history. Its methods block.
pub trait LevelHistory: Sync {
    fn level(&self, revision: u64) -> Result<Level>;

    /// Who made a revision, and what they called it.
    fn entry(&self, revision: u64) -> Result<LogEntry>;

    /// It gives [`io::ErrorKind::NotFound`] for one that is lost.
    fn blob(&self, hash: BlobHash) -> io::Result<Bytes>;
}

/// A level on a server. It is fetched once, and after that only what differs is.
pub struct ServerHistory {
    remote: Remote,
    runtime: Handle,
    last: Mutex<Option<(u64, Level)>>,
    last_result: Mutex<Option<(RequestResult, Level)>>,
    /// The newest edit as of the last [`ServerHistory::check_history`].
    newest: Option<LogEntry>,
    /// The blobs that were asked for, and that the server has lost.
    lost: Arc<LostBlobs>,
}

impl ServerHistory {
    /// It waits on `runtime`, so it must be used from a thread that is not running tasks.
    pub fn new(remote: Remote, runtime: Handle) -> Self {
        let (last, last_result, lost) = Default::default();
        Self { remote, runtime, last, last_result, newest: None, lost }
    }

    /// Another level on the same server.
    pub(crate) fn of_level(&self, name: &str) -> Self {
        Self { lost: self.lost.clone(), ..Self::new(self.remote.client().level(name), self.runtime.clone()) }
    }

    /// How many lost blobs have been asked for since the last call.
    pub(crate) fn take_lost_count(&self) -> usize {
        self.lost.take_count()
    }

    /// The state that a review request makes of `revision`.
    pub(crate) fn request_result(&self, revision: u64, of: &RequestResult) -> Result<Level> {
        let mut last = self.last_result.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, result)) = last.as_ref().filter(|(known, _)| known == of) {
            return Ok(result.clone());
        }
        let mut result = self.level(revision)?;
        result.apply(&self.runtime.block_on(self.remote.request_result(of.request, &of.query))?.1);
        Ok(last.insert((of.clone(), result)).1.clone())
    }

    /// Forgets the level if its history is no longer the one that was followed: after a restore from
    /// a backup, the same revision numbers name other edits.
    pub(crate) fn check_history(&mut self) -> Result<()> {
        let query = LogQuery { limit: Some(RECENT_EDITS), ..LogQuery::default() };
        let recent = self.runtime.block_on(self.remote.log(&query))?.entries;
        let is_same = match (&self.newest, recent.first()) {
            (Some(known), Some(newest)) if known.revision <= newest.revision => {
                recent.contains(known) || self.entry(known.revision)? == *known
            }
            _ => false,
        };
        if !is_same {
            (self.last, self.last_result) = Default::default();
        }
        self.newest = recent.into_iter().next();
        Ok(())
    }
}

impl LevelHistory for ServerHistory {
    fn level(&self, revision: u64) -> Result<Level> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let level = match last.take() {
            Some((known, level)) if known == revision => level,
            Some((known, mut level)) => {
                level.apply(&self.runtime.block_on(self.remote.deltas(known, revision))?);
                level
            }
            None => self.runtime.block_on(self.remote.level_at(Some(&revision.to_string())))?.1,
        };
        Ok(last.insert((revision, level)).1.clone())
    }

    fn entry(&self, revision: u64) -> Result<LogEntry> {
        let query = LogQuery { until: Some(revision.to_string()), limit: Some(1), ..LogQuery::default() };
        let newest = self.runtime.block_on(self.remote.log(&query))?.entries.pop();
        newest.ok_or_else(|| Error::Request(format!("no edit made revision {revision}")))
    }

    fn blob(&self, hash: BlobHash) -> io::Result<Bytes> {
        self.runtime.block_on(self.remote.blob(hash)).map_err(|error| {
            if !error.is_lost_blob() {
                return io::Error::other(error);
            }
            self.lost.add(hash);
            io::Error::new(io::ErrorKind::NotFound, error)
        })
    }
}
