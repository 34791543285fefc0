//! The pictures and the cost of what a review request would make of its level.

use std::io;

use bytes::Bytes;
use setdress_model::{BlobHash, Id, Level};
use setdress_render::Request;
use setdress_sdk::api::{Costs, LogEntry, RequestResult, ResultCost};

use crate::{CostReport, LevelHistory, LevelWorker, Result, ServerHistory};

/// A level's history up to `revision`, with a request's result as the next.
struct HistoryWithResult<'a> {
    history: &'a ServerHistory,
    revision: u64,
    result: Level,
    branch: Option<ServerHistory>,
}

impl<'a> HistoryWithResult<'a> {
    fn new(history: &'a ServerHistory, revision: u64, of: &RequestResult) -> Result<Self> {
        let branch = of.branch.as_deref().map(|name| history.of_level(name));
        Ok(Self { history, revision, result: history.request_result(revision, of)?, branch })
    }
}

impl LevelHistory for HistoryWithResult<'_> {
    fn level(&self, revision: u64) -> Result<Level> {
        if revision > self.revision { Ok(self.result.clone()) } else { self.history.level(revision) }
    }

    fn entry(&self, revision: u64) -> Result<LogEntry> {
        Ok(LogEntry { revision, ..LogEntry::default() })
    }

    fn blob(&self, hash: BlobHash) -> io::Result<Bytes> {
        match (self.history.blob(hash), &self.branch) {
            (Err(error), Some(branch)) if error.kind() != io::ErrorKind::NotFound => branch.blob(hash),
            (found, _) => found,
        }
    }
}

impl LevelWorker {
    /// A PNG of `revision` on the left and the result on the right.
    pub(crate) fn request_picture(
        &mut self,
        history: &ServerHistory,
        revision: u64,
        of: &RequestResult,
        view: &Request,
        marked: Option<Vec<Id>>,
    ) -> Result<Bytes> {
        let history = HistoryWithResult::new(history, revision, of)?;
        let title = format!("request {}", of.request);
        let marked = marked.map(|ids| ids.iter().map(|id| setdress_pack::Id(*id.as_bytes())).collect());
        Ok(self.side_by_side(&history, [revision, revision + 1], view, &title, marked.as_ref())?.png.0)
    }

    pub(crate) fn request_cost(
        &mut self,
        history: &ServerHistory,
        revision: u64,
        of: &RequestResult,
    ) -> Result<ResultCost> {
        let history = HistoryWithResult::new(history, revision, of)?;
        let CostReport { total, revisions, over_budget, .. } = self.cost(&history, revision, revision + 1)?;
        let before = Costs { patch_bytes: 0, ..total.plus(revisions[0].added, -1) };
        Ok(ResultCost { before, after: total, over_budget })
    }
}
