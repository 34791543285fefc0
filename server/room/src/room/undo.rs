//! Undo, redo and revert. Each author's stacks are links in the journal, so they outlive any restart.

use setdress_model::{Delta, Edit, Id, Level, Object, field, undo};
use setdress_protocol::api::{Answer, Code, Heading, Intent, Problem};
use setdress_store::{Action, Revision, Stacks};

use super::{
    Caller, RevisionInfo, Room,
    editing::grow,
    past::{Journal, Rewinder},
};
use crate::{PreparedRevert, memory::undo_growth};

fn top(stacks: Stacks, action: Action) -> u64 {
    if action == Action::Undo { stacks.undo } else { stacks.redo }
}

/// The deletions that stand for a step's own. When one child of what it deleted is brought back, the parent comes
/// too, and the other children are marked as deleted in its stead.
fn left_behind(journal: &Journal, level: &Level, number: u64, step: &[Delta]) -> Vec<Delta> {
    let marked_in = |id: Id| {
        journal.index.writers(id).find(|(_, it)| it.field == field::DELETED).map(|(_, it)| it.revision)
    };
    let mut found = Vec::new();
    for delta in step.iter().filter(|delta| delta.deletes() && level.is_live(delta.id)) {
        let Some(restoration) = marked_in(delta.id).filter(|it| *it > number) else { continue };
        for parent in [delta.id].into_iter().chain(level.descendants(delta.id)) {
            let marked = level.all_children(parent).filter(|it| level.is_marked_deleted(*it));
            found.extend(marked.filter(|it| marked_in(*it) == Some(restoration)));
        }
    }
    found.sort_unstable();
    found.dedup();
    found.retain(|id| step.binary_search_by_key(id, |delta| delta.id).is_err());
    let mark = Object::default().with(field::DELETED, true);
    found.into_iter().map(|id| Delta { id, before: Object::default(), after: mark.clone() }).collect()
}

impl Room {
    /// The revisions of the step on top of a stack, newest first, and the top below them.
    pub(super) fn top_step(&self, author: &str, action: Action) -> Result<(Vec<Revision>, u64), Problem> {
        let (mut step, mut next) =
            (Vec::<Revision>::new(), top(self.index.last_revision_and_stacks(author).1, action));
        while next != 0 && step.first().is_none_or(|first| first.gesture.is_some()) {
            let revision = self.journal().revision(next)?;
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
        self.take_back(caller, step, revisions.into_iter().map(|it| (it.number, it.deltas)).collect())
    }

    pub fn revert(&mut self, caller: &Caller, revert: PreparedRevert) -> Result<Answer, Problem> {
        let info =
            RevisionInfo { reverted: revert.merges, ..RevisionInfo::new(Action::Revert, revert.label) };
        match revert.change {
            Some(change) => self.submit(caller, info, change),
            None => self.take_back(caller, info, revert.steps),
        }
    }

    /// Takes back revisions, newest first. Each comes with its number.
    fn take_back(
        &mut self,
        caller: &Caller,
        info: RevisionInfo,
        mut steps: Vec<(u64, Vec<Delta>)>,
    ) -> Result<Answer, Problem> {
        grow(&self.timeline, undo_growth(steps.iter().flat_map(|(_, deltas)| deltas)))?;
        let merged = self.with_workspace(caller, |work| {
            for (number, deltas) in &mut steps {
                deltas.extend(left_behind(work.journal, work.level, *number, deltas));
            }
            let past = Rewinder::new(work.journal);
            undo::take_back(
                work.level,
                steps.into_iter().map(|(number, deltas)| (past.at(number), deltas)),
                work.context,
            )
        });
        Ok(self.publish(caller, info, merged))
    }

    /// The step that a heading describes. An undo that a replica made by itself moves the author's stacks
    /// too, unless they have moved on from another client: then it is an edit like any other.
    pub(super) fn revision_info(&self, caller: &Caller, heading: Heading) -> Result<RevisionInfo, Problem> {
        Edit::check_label(&heading.label).map_err(|error| Code::Invalid.because(error))?;
        let base = self.checked_base(heading.base, heading.history)?;
        let (action, target) = match heading.intent {
            Intent::Edit => return Ok(RevisionInfo { base, ..RevisionInfo::of(heading) }),
            Intent::Undo(target) => (Action::Undo, target),
            Intent::Redo(target) => (Action::Redo, target),
        };
        let (revisions, remaining) = self.top_step(&caller.grant.name, action)?;
        let on_top = revisions.first().filter(|newest| self.step_id(newest) == target);
        // The replica has no history to tell what others have done since the step, so it is held to that here.
        let step = on_top.map(|newest| newest.number).or(self.index.landed(&caller.grant.name, target));
        let received = base.unwrap_or(self.index.revision);
        let info =
            RevisionInfo { base: base.into_iter().chain(step).min(), received, ..RevisionInfo::of(heading) };
        Ok(if on_top.is_some() { RevisionInfo { action, remaining, ..info } } else { info })
    }
}
