//! Each author's undo and redo. The stacks are links in the journal, so they outlive any restart.

use setdress_model::{Delta, Edit, undo};
use setdress_protocol::api::{Answer, Code, Heading, Intent, Problem};
use setdress_store::{Action, Revision, Stacks};

use super::{Caller, RevisionInfo, Room};

fn top(stacks: Stacks, action: Action) -> u64 {
    if action == Action::Undo { stacks.undo } else { stacks.redo }
}

impl Room {
    /// A revision, committed yet or not.
    pub(super) fn read(&self, number: u64) -> Result<Revision, Problem> {
        if number > self.committed.revision {
            return Ok(self.batch.revisions.get(number)?);
        }
        Ok(self.store.revisions(&self.record, number, number, 0)?[0].get(number)?)
    }

    /// The revisions of the step on top of a stack, newest first, and the top below them.
    fn top_step(&self, author: &str, action: Action) -> Result<(Vec<Revision>, u64), Problem> {
        let (mut step, mut next) =
            (Vec::<Revision>::new(), top(self.index.last_revision_and_stacks(author).1, action));
        while next != 0 && step.first().is_none_or(|first| first.gesture.is_some()) {
            let revision = self.read(next)?;
            if step.first().is_some_and(|first| first.gesture != revision.gesture) {
                break;
            }
            next = top(revision.stacks_before, action);
            step.push(revision);
        }
        Ok((step, next))
    }

    /// Undoes or redoes the caller's last step, as a new revision.
    pub(super) fn undo(&mut self, caller: &Caller, action: Action) -> Result<Answer, Problem> {
        let (revisions, remaining) = self.top_step(&caller.grant.name, action)?;
        let Some(newest) = revisions.first() else {
            let verb = if action == Action::Undo { "undo" } else { "redo" };
            return Err(Code::Conflict.because(format_args!("{} has nothing to {verb}", caller.grant.name)));
        };
        let target = self.step_id(newest);
        let intent = if action == Action::Undo { Intent::Undo(target) } else { Intent::Redo(target) };
        let step =
            RevisionInfo { intent, remaining, ..RevisionInfo::new(action, intent.label(&newest.label)) };
        self.take_back(caller, step, revisions.into_iter().map(|revision| revision.deltas).collect())
    }

    /// Takes back `steps`, newest first.
    fn take_back(
        &mut self,
        caller: &Caller,
        step: RevisionInfo,
        steps: Vec<Vec<Delta>>,
    ) -> Result<Answer, Problem> {
        let writes =
            self.with_context(&caller.grant.name, |level, context| undo::take_back(level, steps, context));
        self.submit(caller, step, writes)
    }

    /// The step that a heading describes. An undo that a replica made by itself moves the author's stacks
    /// too, unless they have moved on from another client: then it is an edit like any other.
    pub(super) fn revision_info(&self, caller: &Caller, heading: Heading) -> Result<RevisionInfo, Problem> {
        Edit::check_label(&heading.label).map_err(|error| Code::Invalid.because(error))?;
        let (action, target) = match heading.intent {
            Intent::Edit => return Ok(RevisionInfo::of(heading)),
            Intent::Undo(target) => (Action::Undo, target),
            Intent::Redo(target) => (Action::Redo, target),
        };
        let (revisions, remaining) = self.top_step(&caller.grant.name, action)?;
        let on_top = revisions.first().is_some_and(|newest| self.step_id(newest) == target);
        Ok(if on_top {
            RevisionInfo { action, remaining, ..RevisionInfo::of(heading) }
        } else {
            RevisionInfo::of(heading)
        })
    }
}
