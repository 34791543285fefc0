//! What can be asked of a room, by any client.

use setdress_model::{Id, Write};
use setdress_protocol::{
    Malformed, Rejection,
    api::{Answer, Call, Code, Heading, Problem, Reply, Right},
};
use setdress_store::Action;

use super::{Caller, Room};

pub(super) fn refusal(rejection: Rejection) -> Problem {
    match rejection {
        Rejection::Malformed(Malformed::TOO_MANY_VALUES) => Code::TooLarge,
        Rejection::Malformed(_) | Rejection::NarrowIds => Code::Invalid,
        Rejection::Gap | Rejection::Foreign | Rejection::ReusedClient(_) => Code::Conflict,
        Rejection::TooManyObjects => Code::TooLarge,
    }
    .because(rejection)
}

pub(super) fn only_reads(call: &Call) -> bool {
    matches!(
        call,
        Call::Hello | Call::Conflicts | Call::Notices | Call::Locks | Call::Presence(_) | Call::Peers
    )
}

impl Room {
    /// The reply may be passed on after the next [`Room::commit`].
    pub fn call(&mut self, caller: &Caller, call: Call) -> Result<Reply, Problem> {
        let right = if only_reads(&call) { Right::Read } else { Right::Edit };
        caller.grant.role.require(right).map_err(|problem| self.record.read_only().unwrap_or(problem))?;
        if let Some(answer) = self.repeated(caller, &call)? {
            return Ok(Reply::Answer(answer));
        }
        Ok(match call {
            Call::Hello => self.greet(caller.peer).map(|()| Reply::Done)?,
            Call::Edit(edit) => Reply::Answer(self.edit(caller, edit)?),
            Call::Writes(heading, writes) => {
                let step = self.revision_info(caller, heading)?;
                let writes: Vec<Write> = writes.into_iter().map(Into::into).collect();
                self.grow_by_writes(&writes)?;
                Reply::Answer(self.write(caller, step, writes))
            }
            Call::Update(heading, update) => {
                let step = self.revision_info(caller, heading)?;
                self.grow_by_update(&update)?;
                Reply::Answer(self.take_update(caller, step, &update).map_err(refusal)?)
            }
            Call::Undo => Reply::Answer(self.undo(caller, Action::Undo)?),
            Call::Redo => Reply::Answer(self.undo(caller, Action::Redo)?),
            Call::Conflicts => Reply::Conflicts(self.index.conflicts(&self.level, |_, _, _| true)),
            Call::ApplyConflicts(selection) => Reply::Answer(self.apply_conflicts(caller, &selection)?),
            Call::DismissConflicts(selection) => {
                Reply::Conflicts(self.dismiss_conflicts(caller, &selection)?)
            }
            Call::Notices => Reply::Notices(self.index.notices(&caller.grant.name, &self.level)),
            Call::Lock(request) => self.lock(caller, &request).map(|()| Reply::Locks(self.lock_list()))?,
            Call::Unlock(request) => {
                self.unlock(caller, &request).map(|()| Reply::Locks(self.lock_list()))?
            }
            Call::Locks => Reply::Locks(self.lock_list()),
            Call::Presence(presence) => self.presences.set(caller, presence).map(|()| Reply::Done)?,
            Call::Peers => Reply::Peers(self.presences.peers()),
        })
    }

    fn repeated(&self, caller: &Caller, call: &Call) -> Result<Option<Answer>, Problem> {
        let id = match call {
            Call::Writes(Heading { id, .. }, _) => *id,
            // An update with anything new must reach the document, whatever id it comes under.
            Call::Update(Heading { id, .. }, update) if self.authority.is_news(update) == Ok(false) => *id,
            _ => return Ok(None),
        };
        self.earlier_answer(caller, id)
    }

    /// The answer that the edit of this id got, if it has been sent before.
    pub fn earlier_answer(&self, caller: &Caller, id: Id) -> Result<Option<Answer>, Problem> {
        let Some(number) = self.index.landed(&caller.grant.name, id) else { return Ok(None) };
        let revision = self.journal().revision(number)?;
        let (held, created, label) = (revision.held, revision.created, Some(revision.label));
        let clashes = self.index.clashes(&self.level, &caller.grant.name, Some(number), &held);
        Ok(Some(Answer {
            revision: number,
            changed: revision.deltas.len(),
            held,
            skipped: Vec::new(),
            clashes,
            created,
            label,
        }))
    }
}
