//! What can be asked of a room, by any client.

use setdress_model::{Id, Lock};
use setdress_protocol::{
    Rejection,
    api::{Answer, Call, Code, Heading, LockInfo, LockRequest, Problem, Reply, Right, Time, UnlockRequest},
};
use setdress_store::Action;

use super::{Caller, Room};

const LOCK_SECONDS: u64 = 15 * 60;
const MAX_LOCK_SECONDS: u64 = 24 * 60 * 60;
const MAX_LOCKS: usize = 100_000;

pub(super) fn refusal(rejection: Rejection) -> Problem {
    match rejection {
        Rejection::Malformed(_) => Code::Invalid,
        Rejection::Gap | Rejection::Foreign | Rejection::ReusedClient(_) => Code::Conflict,
        Rejection::TooManyObjects => Code::TooLarge,
    }
    .because(rejection)
}

impl Room {
    /// The reply may be passed on after the next [`Room::commit`].
    pub fn call(&mut self, caller: &Caller, call: Call) -> Result<Reply, Problem> {
        let reads = matches!(
            call,
            Call::Hello | Call::Conflicts | Call::Notices | Call::Locks | Call::Presence(_) | Call::Peers
        );
        caller.grant.role.require(if reads { Right::Read } else { Right::Edit })?;
        if let Some(answer) = self.repeated(caller, &call)? {
            return Ok(Reply::Answer(answer));
        }
        Ok(match call {
            Call::Hello => self.greet(caller.peer).map(|()| Reply::Done)?,
            Call::Edit(edit) => Reply::Answer(self.edit(caller, edit)?),
            Call::Writes(heading, writes) => {
                let step = self.revision_info(caller, heading)?;
                Reply::Answer(self.write(caller, step, writes.into_iter().map(Into::into).collect())?)
            }
            Call::Update(heading, update) => {
                let step = self.revision_info(caller, heading)?;
                Reply::Answer(self.take_update(caller, step, &update).map_err(refusal)?)
            }
            Call::Undo => Reply::Answer(self.undo(caller, Action::Undo)?),
            Call::Redo => Reply::Answer(self.undo(caller, Action::Redo)?),
            Call::Conflicts => Reply::Conflicts(self.index.conflicts(&self.level)),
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
        Ok(Some(Answer { revision: number, held, skipped: Vec::new(), created, label }))
    }

    fn lock(&mut self, caller: &Caller, request: &LockRequest) -> Result<(), Problem> {
        let seconds = request.seconds.unwrap_or(LOCK_SECONDS);
        if !(1..=MAX_LOCK_SECONDS).contains(&seconds) {
            return Err(
                Code::Invalid.because(format_args!("a lock lasts from 1 to {MAX_LOCK_SECONDS} seconds"))
            );
        } else if request.objects.len() + self.locks.iter().len() > MAX_LOCKS {
            return Err(Code::TooLarge
                .because(format_args!("a level may have at most {MAX_LOCKS} locks; lock a subtree")));
        } else if let Some(id) = request.objects.iter().find(|id| !self.level.is_live(**id)) {
            return Err(Code::NotFound.because(format_args!("there is no object {id}")));
        }
        let (holder, expires) = (&caller.grant.name, self.now.0 + seconds * 1000);
        let lock = |id| Lock {
            object: id,
            holder: holder.clone(),
            // A terrain or a scatter is its strokes.
            subtree: request.subtree || self.level.kind(id).is_some_and(setdress_model::Kind::is_world),
            expires,
            connection: caller.peer,
        };
        self.locks.take(&self.level, request.objects.iter().copied().map(lock).collect()).map_err(
            |other| {
                Code::Conflict.because(format_args!(
                    "{} has locked {} until {}",
                    other.holder,
                    self.level.title(other.object),
                    Time(other.expires)
                ))
            },
        )?;
        self.outbox.locks = true;
        Ok(())
    }

    fn unlock(&mut self, caller: &Caller, request: &UnlockRequest) -> Result<(), Problem> {
        let name = &caller.grant.name;
        let mut named = request.objects.iter().filter_map(|id| self.locks.get(*id));
        if request.force {
            caller.grant.role.require(Right::Manage)?;
        } else if let Some(lock) = named.find(|lock| lock.holder != *name) {
            let title = self.level.title(lock.object);
            return Err(Code::Forbidden.because(format_args!(
                "{} holds the lock on {title}; an owner can break it by force",
                lock.holder
            )));
        }
        let named: foldhash::HashSet<_> = request.objects.iter().collect();
        self.outbox.locks |= self.locks.release(|lock| {
            if named.is_empty() { lock.holder == *name } else { named.contains(&lock.object) }
        });
        Ok(())
    }

    pub(super) fn lock_list(&self) -> Vec<LockInfo> {
        let info = |lock: &Lock| LockInfo {
            object: lock.object,
            name: self.level.title(lock.object),
            holder: lock.holder.clone(),
            subtree: lock.subtree,
            expires: Time(lock.expires),
        };
        self.locks.iter().map(info).collect()
    }
}
