//! Who has claimed which objects.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{Author, Id, Level};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Lock {
    pub object: Id,
    #[schema(value_type = String)]
    pub holder: Author,
    /// Whether it covers everything below the object too.
    pub subtree: bool,
    /// When it ends, in milliseconds since 1970.
    pub expires: u64,
    /// The connection that it ends with, if it was taken over one.
    #[serde(skip)]
    pub connection: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Locks(BTreeMap<Id, Lock>);

impl Locks {
    /// Takes or renews all of these locks of one holder, or gives another's lock that is in the way.
    pub fn take(&mut self, level: &Level, locks: Vec<Lock>) -> Result<(), Lock> {
        if let Some(mut guard) = locks.first().and_then(|lock| self.guard(&lock.holder)) {
            let mut rival = |lock: &Lock| {
                guard
                    .covering(level, lock.object)
                    .or_else(|| lock.subtree.then(|| guard.below(level, lock.object))?)
            };
            if let Some(rival) = locks.iter().find_map(&mut rival) {
                return Err(rival.clone());
            }
        }
        self.0.extend(locks.into_iter().map(|lock| (lock.object, lock)));
        Ok(())
    }

    pub fn get(&self, object: Id) -> Option<&Lock> {
        self.0.get(&object)
    }

    /// Ends the locks that `ends` picks, and says if there were any.
    pub fn release(&mut self, ends: impl Fn(&Lock) -> bool) -> bool {
        let count = self.0.len();
        self.0.retain(|_, lock| !ends(lock));
        self.0.len() < count
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Lock> {
        self.0.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lock> {
        self.0.values_mut()
    }

    /// What stands in the way of `author`, if there are locks at all.
    pub(crate) fn guard<'a>(&'a self, author: &'a str) -> Option<Guard<'a>> {
        (!self.0.is_empty()).then(|| Guard {
            locks: self,
            author,
            enclosing: HashMap::default(),
            below: None,
        })
    }
}

impl FromIterator<Lock> for Locks {
    fn from_iter<I: IntoIterator<Item = Lock>>(locks: I) -> Self {
        Self(locks.into_iter().map(|lock| (lock.object, lock)).collect())
    }
}

/// Finds other people's locks, walking each part of the tree once.
pub(crate) struct Guard<'a> {
    locks: &'a Locks,
    author: &'a str,
    enclosing: HashMap<Id, Option<&'a Lock>>,
    below: Option<HashMap<Id, &'a Lock>>,
}

impl<'a> Guard<'a> {
    fn on(&self, id: Id) -> Option<&'a Lock> {
        self.locks.get(id).filter(|lock| *lock.holder != *self.author)
    }

    /// The lock that covers `id`.
    pub fn covering(&mut self, level: &Level, id: Id) -> Option<&'a Lock> {
        self.on(id).or_else(|| self.around(level, id))
    }

    /// The subtree lock on something above `id`. A terrain is inside each node that places it.
    fn around(&mut self, level: &Level, id: Id) -> Option<&'a Lock> {
        level.parent(id).into_iter().chain(level.placers(id)).find_map(|above| self.enclosing(level, above))
    }

    /// The subtree lock that covers what is inside `id`.
    pub fn enclosing(&mut self, level: &Level, id: Id) -> Option<&'a Lock> {
        let mut path = Vec::new();
        let found = [id].into_iter().chain(level.ancestors(id)).find_map(|id| {
            path.push(id);
            self.enclosing.get(&id).copied().or_else(|| self.on(id).filter(|lock| lock.subtree).map(Some))
        });
        let found = found.unwrap_or_else(|| self.around(level, *path.last()?));
        self.enclosing.extend(path.into_iter().map(|id| (id, found)));
        found
    }

    /// A lock on something below `id`.
    pub fn below(&mut self, level: &Level, id: Id) -> Option<&'a Lock> {
        let below = self.below.get_or_insert_with(|| {
            let mut below = HashMap::default();
            for lock in
                self.locks.iter().filter(|lock| *lock.holder != *self.author && level.is_live(lock.object))
            {
                let mut top = lock.object;
                let is_new = level.ancestors(lock.object).all(|above| {
                    top = above;
                    below.insert(above, lock).is_none()
                });
                for placer in level.placers(top).filter(|_| is_new) {
                    [placer]
                        .into_iter()
                        .chain(level.ancestors(placer))
                        .all(|above| below.insert(above, lock).is_none());
                }
            }
            below
        });
        below.get(&id).copied()
    }
}
