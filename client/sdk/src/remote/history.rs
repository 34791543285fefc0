//! A level's past.

use futures_util::{Stream, TryStreamExt, stream};
use setdress_model::{Delta, Id};

use super::Remote;
use crate::{
    Error, Result,
    api::{
        self, Answer, Blame, BranchRequest, Diff, LevelInfo, LogPage, LogQuery, Merge, MergeRequest,
        RangeQuery, Replay, ReplayStep, Revert,
    },
};

impl Remote {
    pub async fn log(&self, query: &LogQuery) -> Result<LogPage> {
        self.get(&["log"], query).await
    }

    /// The newest revision up to `until` in which `author` changed an object, or else the one that made it.
    /// An edit of which a part was held does not count.
    pub async fn last_change_by(&self, author: &str, object: setdress_model::Id, until: u64) -> Result<u64> {
        let (mut next, mut earliest) = (Some(until), until);
        while let Some(until) = next {
            let query =
                LogQuery { object: Some(object), until: Some(until.to_string()), ..LogQuery::default() };
            let page = self.log(&query).await?;
            for entry in page.entries {
                if *entry.author == *author && entry.held == 0 {
                    return Ok(entry.revision);
                }
                earliest = entry.revision;
            }
            next = page.next;
        }
        Ok(earliest)
    }

    pub async fn diff(&self, query: &RangeQuery) -> Result<Diff> {
        self.get(&["diff"], query).await
    }

    /// What to [apply](setdress_model::Level::apply) to the level at one revision to have it at another,
    /// earlier or later. It costs what changed, so a level can be followed this way.
    pub async fn deltas(&self, from: u64, to: u64) -> Result<Vec<Delta>> {
        let (_, packed) = self.get_packed(&["diff"], &[("from", from), ("to", to)]).await?;
        api::unpack_deltas(&packed).map_err(Error::protocol)
    }

    /// Every step from one state to another, forwards or backwards, fetched as it is read.
    pub fn replay(&self, from: &str, to: Option<&str>) -> impl Stream<Item = Result<ReplayStep>> + use<> {
        let (from, to) = (Some(from.to_owned()), to.map(str::to_owned));
        let first = RangeQuery { from, to, ..RangeQuery::default() };
        let pages = stream::try_unfold((self.clone(), Some(first)), async |(remote, query)| {
            let Some(query) = query else { return Ok::<_, Error>(None) };
            let Replay { to, steps, .. } = remote.get(&["replay"], &query).await?;
            let reached = steps.last().map(|step| step.changes.revision).filter(|reached| *reached != to);
            let next = reached.map(|from| RangeQuery {
                from: Some(from.to_string()),
                to: Some(to.to_string()),
                ..query
            });
            Ok(Some((stream::iter(steps.into_iter().map(Ok)), (remote, next))))
        });
        pages.try_flatten()
    }

    pub async fn blame(&self, object: Id, at: Option<&str>) -> Result<Vec<Blame>> {
        self.get(&["blame", &object.to_string()], &[("at", at)]).await
    }

    pub async fn revert(&self, revert: &Revert) -> Result<Answer> {
        self.post(&["revert"], revert).await
    }

    /// Forks this level as a new one called `name`.
    pub async fn branch(&self, name: &str, at: Option<&str>) -> Result<LevelInfo> {
        self.post(&["branches"], &BranchRequest { name: name.to_owned(), at: at.map(str::to_owned) }).await
    }

    /// Merges the level called `from` into this one.
    pub async fn merge(&self, from: &str, dry_run: bool) -> Result<Merge> {
        self.merge_with(&MergeRequest { from: from.to_owned(), at: None, outcome: None, dry_run }).await
    }

    /// With the `source` and the `outcome` of a dry run, it merges just what that showed.
    pub async fn merge_with(&self, request: &MergeRequest) -> Result<Merge> {
        self.post(&["merge"], request).await
    }
}
