//! Edits in each of their forms: commands, writes and Yjs updates. All go through the merge.

use foldhash::HashMap;
use setdress_blob::Form;
use setdress_model::{
    Author, Command, Edit, EditError, Field, Held, Id, Level, Object, Op, Plan, Reason, Seen, Value, Write,
    field,
    merge::{Merge, Merged, PLACEMENT, Space, TRANSFORM},
};
use setdress_protocol::{
    Rejection,
    api::{Answer, Problem, Right, problem},
};
use setdress_store::Action;

use super::{
    Caller, RevisionInfo, Room, Workspace,
    independence::SinceBase,
    past::{Journal, Rewinder},
    refusals::refuse,
    seen::SeenBy,
};
use crate::{
    Change, MAX_OBJECTS,
    history::{LastWrite, Timeline, check_object_count},
    memory,
};

/// How far back an object's history is searched for the value that an edit without a base expected.
const MAX_SEARCHED_CHANGES: usize = 1000;

impl Room {
    /// Makes an edit from commands.
    pub fn edit(&mut self, caller: &Caller, edit: Edit) -> Result<Answer, Problem> {
        caller.grant.role.require(Right::Edit)?;
        if let Some(answer) = self.earlier_answer(caller, edit.id)? {
            return Ok(answer);
        }
        let builds_on_held = || {
            let author = &caller.grant.name;
            self.index.conflict_count(author) > 0
                && edit.named().into_iter().any(|id| self.index.is_held_from_the_start(author, id))
        };
        let newest = edit.base.map(|_| self.index.revision);
        let base =
            self.checked_base(edit.base, edit.history)?.or_else(|| newest.filter(|_| builds_on_held()));
        self.check_blobs(&edit)?;
        let (merged, created) = self.with_workspace(caller, |work| work.merge_edit(&edit, base))?;
        let Edit { id, label, gesture, .. } = edit;
        let info = RevisionInfo { id: Some(id), gesture, created, ..RevisionInfo::new(Action::Edit, label) };
        Ok(self.publish(caller, info, merged))
    }

    /// Refuses an edit that gives a field a blob which could never be drawn there. One that has yet to be uploaded is
    /// held instead, since it can follow.
    fn check_blobs(&self, edit: &Edit) -> Result<(), Problem> {
        for (index, command) in edit.commands.iter().enumerate() {
            for (field, value) in command.set.iter().filter(|(field, _)| Form::is_needed_by(field)) {
                let write = Write {
                    object: Id::LEVEL,
                    field: field.clone(),
                    seen: Seen::Current,
                    value: field.fit(value).ok(),
                };
                for hash in write.blobs() {
                    if self.store.has_blob(&self.record.name, &hash)?
                        && let Some(why) = self.store.blob_fault(&self.record.name, field, &hash)?
                    {
                        return Err(refuse(
                            edit,
                            EditError::Command { index, why: format!("{field}: {why}") },
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// Merges a change that was prepared away from the room, and records the outcome.
    pub fn submit(&mut self, caller: &Caller, info: RevisionInfo, change: Change) -> Result<Answer, Problem> {
        let merged = self.merge(caller, change)?;
        Ok(self.publish(caller, info, merged))
    }

    /// The first half of [`Self::submit`]. The outcome must be published.
    pub(super) fn merge(&mut self, caller: &Caller, change: Change) -> Result<Merged, Problem> {
        grow_by_edit(&self.level, &self.timeline, &change.writes)?;
        Ok(self.with_workspace(caller, |work| change.merge_into(work.level, work.context)))
    }

    /// What a trial of a change needs to come out as [`Self::submit`] would.
    pub fn locks(&self) -> setdress_model::Locks {
        self.locks.clone()
    }

    /// Counts writes that a replica has made already. It cannot give them up, so no lack of memory is final.
    pub(super) fn grow_by_writes(&self, writes: &[Write]) -> Result<(), Problem> {
        self.timeline.grow(memory::growth(writes, count_created(&self.level, writes)?))
    }

    /// Makes an edit from writes that have been counted, whose author saw the revision `info.base`.
    pub(super) fn write(&mut self, caller: &Caller, info: RevisionInfo, mut writes: Vec<Write>) -> Answer {
        self.hold_forged_links(caller, &info, &mut writes);
        let merged = self.with_workspace(caller, |work| work.merge_writes(writes, &info));
        self.publish(caller, info, merged)
    }

    /// Applies a CRDT update, merges its writes and records the outcome.
    pub(super) fn take_update(
        &mut self,
        caller: &Caller,
        info: RevisionInfo,
        update: &[u8],
    ) -> Result<Answer, Rejection> {
        let mut intake =
            self.authority.receive(update, &self.level, || MAX_OBJECTS.saturating_sub(self.level.len()))?;
        let (mut writes, unruled) = (std::mem::take(&mut intake.writes), std::mem::take(&mut intake.held));
        self.hold_forged_links(caller, &info, &mut writes);
        let mut merged = self.with_workspace(caller, |work| work.merge_writes(writes, &info));
        self.authority.settle(intake, &merged, &self.level);
        merged.ruling.held.extend(unruled);
        Ok(self.record(caller, info, merged))
    }

    /// Tells the level's revisions from those of the same numbers that a restore from a backup has lost.
    pub(super) fn history(&self) -> u64 {
        self.record.epoch_start
    }

    /// The base to merge against. There is none if nothing has happened since it, and no lock can hold part of an edit.
    pub(super) fn checked_base(
        &self,
        base: Option<u64>,
        history: Option<u64>,
    ) -> Result<Option<u64>, Problem> {
        let Some(mut base) = base else { return Ok(None) };
        let newest = self.index.revision;
        // Its author has seen revisions that are no more, and none of those that took their place.
        if base > newest || history.is_some_and(|it| it != self.history()) {
            base = base.min(self.store.restored_at(&self.record)?.unwrap_or(base));
        }
        if base > newest {
            return Err(problem!(Invalid, "base: there is no revision {base}; the newest is {newest}"));
        }
        Ok(Some(base.max(1)).filter(|base| *base < newest || self.locks.iter().len() > 0))
    }
}

/// How many objects the writes make, unless that is too many.
fn count_created(level: &Level, writes: &[Write]) -> Result<usize, Problem> {
    match writes.iter().filter(|write| write.field == field::KIND).count() {
        0 => Ok(0),
        created => check_object_count(level.len() + created).map(|()| created),
    }
}

/// Counts the writes of an edit that its author can give up, unless there is no room for them.
pub(super) fn grow_by_edit(level: &Level, timeline: &Timeline, writes: &[Write]) -> Result<(), Problem> {
    grow(timeline, memory::growth(writes, count_created(level, writes)?))
}

/// The refusal of a large edit is final. A client would otherwise send it again and again, and hold up its small ones.
pub(super) fn grow(timeline: &Timeline, bytes: u64) -> Result<(), Problem> {
    timeline.grow(bytes).map_err(|problem| {
        if memory::is_large(bytes) { problem!(TooLarge, "with this edit, {problem}") } else { problem }
    })
}

impl Workspace<'_> {
    /// Gives what the commands made, too.
    fn merge_edit(self, edit: &Edit, base: Option<u64>) -> Result<(Merged, Vec<Id>), Problem> {
        let Self { level, context, journal, views, timeline } = self;
        let invalid = |error| refuse(edit, error);
        let mut plan = None;
        if base.is_none() {
            plan = Some(edit.plan(level).map_err(invalid)?);
        } else if let Some(base) = base
            && edit.commands.iter().all(|command| matches!(command.op, Op::Add | Op::Update | Op::Delete))
        {
            let planned = edit.plan(level).ok();
            let since = SinceBase { level, index: journal.index, author: context.author, base };
            plan = planned.filter(|plan| plan.writes.iter().all(|it| since.is_independent(it, true)));
        }
        if let Some(Plan { writes, created }) = plan {
            grow_by_edit(level, timeline, &writes)?;
            let mut merged = Merge::new(None, context).run(level, writes);
            if !merged.ruling.held.is_empty() {
                let mut expected = HashMap::default();
                for command in edit.commands.iter().rev() {
                    for id in command.id.iter().chain(&command.ids) {
                        expected.extend(
                            command.expect.iter().map(|(field, value)| ((*id, field.clone()), value)),
                        );
                    }
                }
                let expected =
                    |id, field: &Field| expected.get(&(id, field.clone())).map(|it| field.fit(it).ok());
                find_spaces(level, journal, &mut merged.ruling.held, expected);
            }
            return Ok((merged, created));
        }

        let base = base.unwrap_or_default();
        // An undo that its author has yet to be shown may have brought back a use of what they delete.
        let deletes =
            |command: &Command| command.op == Op::Delete || command.set.contains_key(&field::DELETED);
        let received = edit.commands.iter().any(deletes).then_some(base);
        let views = views.of(context.author, base, received);
        let mut seen = SeenBy::new(journal, context.author, views, Some(edit));
        let plan = match edit.plan_against(level, &seen) {
            Ok(plan) => plan,
            // Something that the commands do not name may be in their way, such as a new user of what they delete.
            Err(_) => {
                let mut whole = seen.whole_level(timeline, level)?;
                let follows_own_edits = journal.index.last_revision_and_stacks(context.author).0 > base;
                let plan = edit.plan(&mut whole).or_else(|error| {
                    follows_own_edits
                        .then(|| plan_holding_parents(edit, &mut whole, &error))
                        .flatten()
                        .ok_or(error)
                });
                plan.map_err(invalid)?.expecting(level, &seen)
            }
        };
        grow_by_edit(level, timeline, &plan.writes)?;
        Ok((Merge::new(Some(&seen), context).run(level, plan.writes), plan.created))
    }

    /// Each write says whether its author saw its own field. `info` tells about the rest of the level.
    fn merge_writes(self, mut writes: Vec<Write>, info: &RevisionInfo) -> Merged {
        let Self { level, context, journal, views, .. } = self;
        // The document takes a write for fresh if it follows one that happened to equal a colleague's.
        for write in writes.iter_mut().filter(|it| it.seen == Seen::Current && TRANSFORM.contains(&it.field))
        {
            let is_theirs = |(writer, last): (&Author, &LastWrite)| {
                **writer != *context.author && last.field == write.field
            };
            if let Some(shown) = info.placements.get(&write.object)
                && journal.index.writers(write.object).any(is_theirs)
            {
                write.seen = Seen::Value(shown.get(&write.field));
            }
        }
        let matters = |&base: &u64| {
            let since = SinceBase { level, index: journal.index, author: context.author, base };
            !writes.iter().all(|it| since.is_independent(it, false))
        };
        let has_other_parent = |(id, seen): (&Id, &Object)| seen.id(&field::PARENT) != level.parent(*id);
        let base = match info.placements.iter().any(has_other_parent) {
            true => info.base.or(Some(journal.index.revision)),
            false => info.base.filter(matters),
        };
        let Some(base) = base else {
            let mut merged = Merge::new(None, context).run(level, writes);
            find_spaces(level, journal, &mut merged.ruling.held, |_, _| None);
            return merged;
        };
        let views = views.of(context.author, base, Some(info.received.max(base)));
        let mut seen = SeenBy::new(journal, context.author, views, None);
        seen.placements = &info.placements;
        Merge::new(Some(&seen), context).run(level, writes)
    }
}

/// Plans an edit with its new parents held, if one of those is why it was refused. Its author may not have been shown
/// what their earlier edits came to, such as a prefab, and the rest of the edit does not depend on that.
fn plan_holding_parents(edit: &Edit, level: &mut Level, refusal: &EditError) -> Option<Plan> {
    let EditError::Command { why, .. } = refusal else { return None };
    let (mut rest, mut held) = (edit.clone(), Vec::new());
    let seen = Seen::Held(Reason::Changed, why.as_str().into());
    let sets_parent = |it: &&mut Command| it.op == Op::Update && it.set.contains_key(&field::PARENT);
    for command in rest.commands.iter_mut().filter(sets_parent) {
        for field in PLACEMENT {
            let Some(value) = command.set.remove(&field) else { continue };
            let value = Some(value).filter(|it| *it != Value::Null);
            for &object in command.id.iter().chain(&command.ids) {
                held.push(Write { object, field: field.clone(), seen: seen.clone(), value: value.clone() });
            }
        }
    }
    if held.is_empty() {
        return None;
    }
    let mut plan = rest.plan(level).ok()?;
    plan.writes.append(&mut held);
    Some(plan)
}

/// For held transforms that came with no base, finds the parent that their author saw in the node's history.
///
/// `expected` gives the value that a write expected, if it said.
fn find_spaces(
    level: &Level,
    journal: &Journal,
    held: &mut [Held],
    expected: impl Fn(Id, &Field) -> Option<Option<Value>>,
) {
    for held in held.iter_mut().filter(|held| TRANSFORM.contains(&held.field)) {
        let last_write = |field: &Field| {
            journal.index.writers(held.object).find(|(_, it)| it.field == *field).map(|(_, it)| it.revision)
        };
        let (Some(reparented), Some(now)) = (last_write(&field::PARENT), level.object(held.object)) else {
            continue;
        };
        if held.space.is_none_or(|space| space.parent != level.parent(held.object)) {
            continue;
        }
        let shown = |value: Option<_>| value.or(held.field.default_value());
        let seen = match expected(held.object, &held.field).map(shown) {
            Some(value) if value == shown(now.get(&held.field)) => None,
            Some(value) => journal
                .last_seen(held.object, now, MAX_SEARCHED_CHANGES, |it| shown(it.get(&held.field)) == value),
            None if held.reason != Reason::Changed => None,
            // Its author had not seen the value that came with the new parent.
            None => (last_write(&held.field) == Some(reparented)).then_some(reparented - 1),
        };
        if let Some(revision) = seen.filter(|revision| *revision < reparented) {
            held.space = Some(Space::at(level, &Rewinder::new(journal).at(revision), held.object));
        }
    }
}
