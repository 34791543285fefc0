//! Holding writes to deleted objects.

use foldhash::HashMap;

use super::{Candidate, Reason, by_object, named_parent, not_held, subject};
use crate::{Field, Home, Id, Level, field};

/// Holds writes to a deleted object, and moves into one, unless the same edit restores it.
///
/// `equal` lists the edit's writes that changed nothing.
pub(super) fn hold_deleted(level: &Level, candidates: &mut [Candidate], equal: &[(Id, Field)]) {
    let mut tree = RestoredTree::new(level, candidates, equal);
    for group in by_object(candidates) {
        let subject = subject(level, group);
        for Candidate { write, fault, .. } in not_held(group).filter(|it| !it.write.deletes()) {
            let mut needed = [subject].into_iter().chain(named_parent(write));
            if let Some(id) = needed.find(|id| tree.is_deleted(*id)) {
                *fault = Some((Reason::Deleted, format!("{} is deleted", level.title(id))));
            }
        }
    }
}

/// The level's tree as it will be once an edit has restored what it restores.
struct RestoredTree<'a> {
    level: &'a Level,
    /// Each restored object, with the parent that it will have.
    restored: HashMap<Id, Option<Id>>,
    /// The answers so far, so that no part of the tree is walked twice.
    deleted: HashMap<Id, bool>,
}

impl<'a> RestoredTree<'a> {
    fn new(level: &'a Level, candidates: &[Candidate], equal: &[(Id, Field)]) -> Self {
        let writes = || candidates.iter().filter(|it| it.fault.is_none()).map(|it| &it.write);
        let mut restored = HashMap::default();
        for write in writes().filter(|write| write.field == field::DELETED && !write.deletes()) {
            restored.insert(write.object, level.parent(write.object));
        }
        // A node that is gone only with its parent has no `deleted` to unset. Unsetting it all the same is how
        // an author asks to move the node out.
        for (id, field) in equal {
            if *field == field::DELETED && !level.is_marked_deleted(*id) {
                restored.insert(*id, level.parent(*id));
            }
        }
        for write in writes().filter(|write| write.field == field::PARENT) {
            if let Some(parent) = restored.get_mut(&write.object) {
                *parent = named_parent(write);
            }
        }
        Self { level, restored, deleted: HashMap::default() }
    }

    /// Walks up from `id` to the first object that settles the question.
    fn is_deleted(&mut self, id: Id) -> bool {
        if self.restored.is_empty() {
            return self.level.home(id) == Home::Deleted;
        }
        let mut path = Vec::new();
        let mut next = Some(id);
        let is_deleted = loop {
            let Some(id) = next else { break false };
            if let Some(known) = self.deleted.get(&id) {
                break *known;
            }
            // Noted at once, so that the walk ends at a cycle. That is held later, for being one.
            self.deleted.insert(id, false);
            path.push(id);
            next = match self.restored.get(&id) {
                _ if self.level.home(id) != Home::Deleted => break false,
                Some(new_parent) => *new_parent,
                None if self.level.is_marked_deleted(id) => break true,
                None => self.level.parent(id),
            };
        };
        self.deleted.extend(path.into_iter().map(|id| (id, is_deleted)));
        is_deleted
    }
}
