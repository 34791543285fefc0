//! Taking and ending locks. They are stored, so that they outlive a restart or a move to another server.

use foldhash::HashSet;
use setdress_model::{Id, Lock, Locks};
use setdress_protocol::api::{Code, LockInfo, LockRequest, Problem, Right, Time, UnlockRequest};

use super::{Caller, PeerId, Room};
use crate::people;

const LOCK_SECONDS: u64 = 15 * 60;
const MAX_LOCK_SECONDS: u64 = 24 * 60 * 60;
const MAX_LOCKS: usize = 100_000;
/// The space and key of their record.
const LOCKS: &str = "locks";
/// Stands for a connection that ended with the room's last opening.
const LOST: PeerId = PeerId::MAX;
/// How long the holder of such a lock has to come back.
const RETURN_MILLISECONDS: u64 = 60_000;

/// A lock, and whether it ends with a connection.
type StoredLock = (Lock, bool);

#[derive(Default)]
pub(super) struct KeptLocks {
    /// Whether the record must be written with the next commit.
    is_stale: bool,
    /// Whether it has a lock whose holder never came back, which would block colleagues again at each opening.
    has_abandoned: bool,
    /// When the room was first told the time.
    opened: Option<Time>,
    /// The objects whose locks went to their holder's first new connection, which may not be the one that took them.
    reclaimed: HashSet<Id>,
}

impl Room {
    pub(super) fn load_locks(&mut self) -> Result<(), Problem> {
        let stored: Vec<StoredLock> = self.store.record(&self.record, LOCKS, LOCKS)?.unwrap_or_default();
        let lock =
            |(lock, was_connected): StoredLock| Lock { connection: was_connected.then_some(LOST), ..lock };
        self.locks = stored.into_iter().map(lock).collect::<Locks>();
        self.release_revoked_locks()?;
        // Saving that may fail, since an opening must work on a full disk.
        self.kept_locks.has_abandoned = std::mem::take(&mut self.kept_locks.is_stale);
        Ok(())
    }

    pub(super) fn save_locks(&mut self) -> Result<(), Problem> {
        let KeptLocks { is_stale, has_abandoned, .. } = &mut self.kept_locks;
        let (is_needed, is_wanted) = (std::mem::take(is_stale), std::mem::take(has_abandoned));
        if is_needed || is_wanted {
            let stored: Vec<StoredLock> =
                self.locks.iter().map(|lock| (lock.clone(), lock.connection.is_some())).collect();
            match self.store.put_record_under_lease(&self.record, LOCKS, LOCKS, &stored) {
                // Time alone must not close a level whose disk is full.
                Err(error) if !is_needed => tracing::warn!(%error, "abandoned locks could not be cleared"),
                saved => saved?,
            }
        }
        Ok(())
    }

    pub(super) fn release_locks(&mut self, ends: impl Fn(&Lock) -> bool) {
        if self.locks.release(ends) {
            (self.outbox.locks, self.kept_locks.is_stale) = (true, true);
        }
    }

    /// Ends the locks of each account that no token lets edit the level any more.
    pub fn release_revoked_locks(&mut self) -> Result<(), Problem> {
        if self.locks.iter().len() > 0 {
            let editors = people(&self.store.tokens()?, &self.record.name, Right::Edit);
            let is_read_only = self.record.read_only().is_some();
            self.release_locks(|lock| is_read_only || !editors.contains(&lock.holder));
        }
        Ok(())
    }

    pub(super) fn expire_locks(&mut self, now: Time) {
        let has_waited = now.0.abs_diff(self.kept_locks.opened.get_or_insert(now).0) > RETURN_MILLISECONDS;
        // One that would last longer than any can was taken under a clock that was ahead.
        let lasting = now.0 + 1..=self.now.0 + MAX_LOCK_SECONDS * 1000 + RETURN_MILLISECONDS;
        let has_abandoned = has_waited && self.locks.release(|lock| lock.connection == Some(LOST));
        self.kept_locks.has_abandoned |= has_abandoned;
        self.outbox.locks |= self.locks.release(|lock| !lasting.contains(&lock.expires)) || has_abandoned;
    }

    /// Gives an account's new connection the locks that its lost one had.
    pub(super) fn reclaim_locks(&mut self, holder: &str, peer: PeerId) {
        for lock in
            self.locks.iter_mut().filter(|lock| lock.connection == Some(LOST) && *lock.holder == *holder)
        {
            lock.connection = Some(peer);
            self.kept_locks.reclaimed.insert(lock.object);
        }
    }

    /// Ends the locks of a connection that has left. One that it had only reclaimed goes to another of its holder's.
    pub(super) fn release_locks_of(&mut self, peer: PeerId) {
        let reclaimed = &self.kept_locks.reclaimed;
        for lock in self.locks.iter_mut() {
            if lock.connection == Some(peer)
                && reclaimed.contains(&lock.object)
                && let Some((heir, _)) =
                    self.peers.iter().find(|(_, it)| it.gets_events && it.grant.name == lock.holder)
            {
                lock.connection = Some(*heir);
            }
        }
        self.release_locks(|lock| lock.connection == Some(peer));
    }

    pub(super) fn lock(&mut self, caller: &Caller, request: &LockRequest) -> Result<(), Problem> {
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
        let token_ends = caller.grant.expires.map_or(u64::MAX, |time| time.0);
        let (holder, expires) = (&caller.grant.name, token_ends.min(self.now.0 + seconds * 1000));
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
        request.objects.iter().for_each(|id| _ = self.kept_locks.reclaimed.remove(id));
        (self.outbox.locks, self.kept_locks.is_stale) = (true, true);
        Ok(())
    }

    pub(super) fn unlock(&mut self, caller: &Caller, request: &UnlockRequest) -> Result<(), Problem> {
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
        let named: HashSet<_> = request.objects.iter().collect();
        self.release_locks(|lock| {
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
