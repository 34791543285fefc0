//! Landing what a reviewer has approved.

use setdress_protocol::api::{Answer, Problem, problem};

use super::{Caller, RevisionInfo, Room, editing::check_growth};
use crate::ReviewedChange;

impl Room {
    /// Lands all of it as one revision, or none of it. The approval is the caller's right to do so.
    pub fn land_reviewed(
        &mut self,
        caller: &Caller,
        label: String,
        outcome: ReviewedChange,
    ) -> Result<Answer, Problem> {
        let ReviewedChange { change, action, credits, .. } = outcome;
        check_growth(&self.level, &self.timeline, &change.writes)?;
        let (merged, level) = self.with_workspace(caller, |work| {
            let mut level = work.level.clone();
            (change.merge_into(&mut level, work.context), level)
        });
        if let Some(held) = merged.ruling.held.first() {
            return Err(problem!(Conflict, "nothing has changed, because {}", held.detail));
        }
        self.level = level;
        Ok(self.publish(caller, RevisionInfo { credits, ..RevisionInfo::new(action, label) }, merged))
    }
}
