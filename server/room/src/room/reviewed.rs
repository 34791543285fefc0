//! Landing what a reviewer has approved.

use setdress_protocol::api::{Answer, Problem, problem};

use super::{Caller, RevisionInfo, Room, editing::grow_by_edit};
use crate::{Change, ReviewedChange};

impl Room {
    /// Lands all of it as one revision, or none of it. The approval is the caller's right to do so.
    pub fn land_reviewed(
        &mut self,
        caller: &Caller,
        label: String,
        outcome: ReviewedChange,
    ) -> Result<Answer, Problem> {
        let ReviewedChange { change, action, credits, .. } = outcome;
        self.submit_whole(caller, RevisionInfo { credits, ..RevisionInfo::new(action, label) }, change)
    }

    /// The same for any change. It is for one whose conflicts nobody would be there to settle.
    pub fn submit_whole(
        &mut self,
        caller: &Caller,
        info: RevisionInfo,
        change: Change,
    ) -> Result<Answer, Problem> {
        grow_by_edit(&self.level, &self.timeline, &change.writes)?;
        let (merged, level) = self.with_workspace(caller, |work| {
            let mut level = work.level.clone();
            (change.merge_into(&mut level, work.context), level)
        });
        if let Some(held) = merged.ruling.held.first() {
            return Err(problem!(Conflict, "nothing has changed, because {}", held.detail));
        }
        self.level = level;
        Ok(self.publish(caller, info, merged))
    }
}
