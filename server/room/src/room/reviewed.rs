//! Landing what a reviewer has approved.

use setdress_protocol::api::{Answer, Problem, problem};

use super::{Caller, RevisionInfo, Room};
use crate::{ReviewedChange, history::check_object_count};

impl Room {
    /// Lands all of it as one revision, or none of it. The approval is the caller's right to do so.
    pub fn land_reviewed(
        &mut self,
        caller: &Caller,
        label: String,
        outcome: ReviewedChange,
    ) -> Result<Answer, Problem> {
        let ReviewedChange { change, action, credits, .. } = outcome;
        let (merged, level) = self.with_workspace(caller, |work| {
            let mut level = work.level.clone();
            (change.merge_into(&mut level, work.context), level)
        });
        if let Some(held) = merged.ruling.held.first() {
            return Err(problem!(Conflict, "nothing has changed, because {}", held.detail));
        }
        check_object_count(level.len())?;
        self.level = level;
        Ok(self.publish(caller, RevisionInfo { credits, ..RevisionInfo::new(action, label) }, merged))
    }
}
