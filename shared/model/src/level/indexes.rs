//! The way back from an object to those that name it.

use std::sync::Arc;

use foldhash::HashSet;
use smallvec::SmallVec;

use crate::{Id, Object, SharedMap, field};

#[derive(Clone, Debug, Default)]
pub(super) struct Indexes {
    /// By `parent` as it is written, with the roots under [`Id::LEVEL`].
    pub children: Links,
    /// By every other reference.
    pub users: Links,
    /// No child of the key has a higher `order`.
    pub last_orders: SharedMap<Id, Arc<str>>,
}

impl Indexes {
    pub fn of<'a>(objects: impl Iterator<Item = (Id, &'a Object)>) -> Self {
        let (mut indexes, nothing) = (Self::default(), Object::default());
        objects.for_each(|(id, object)| indexes.replace(id, &nothing, object));
        indexes
    }

    pub fn replace(&mut self, id: Id, old: &Object, new: &Object) {
        let ((old_parent, old_uses), (new_parent, new_uses)) = (links(old), links(new));
        if old_parent != new_parent {
            if let Some(parent) = old_parent {
                self.children.remove(parent, id);
            }
            if let Some(parent) = new_parent {
                self.children.add(parent, id);
            }
        }
        if old_uses != new_uses {
            old_uses.into_iter().for_each(|target| self.users.remove(target, id));
            new_uses.into_iter().for_each(|target| self.users.add(target, id));
        }
        let order = new.text(&field::ORDER).unwrap_or("a0");
        if let Some(parent) = new_parent
            && self.last_orders.get(&parent).is_none_or(|last| **last < *order)
        {
            self.last_orders.insert(parent, order.into());
        }
    }
}

/// The objects that name each id.
#[derive(Clone, Debug, Default)]
pub(super) struct Links(SharedMap<Id, Arc<HashSet<Id>>>);

impl Links {
    fn add(&mut self, target: Id, source: Id) {
        Arc::make_mut(self.0.get_or_default(target)).insert(source);
    }

    fn remove(&mut self, target: Id, source: Id) {
        let Some(sources) = self.0.get_mut(&target).map(Arc::make_mut) else { return };
        sources.remove(&source);
        if sources.is_empty() {
            self.0.remove(&target);
        }
    }

    pub fn count(&self, target: Id) -> usize {
        self.0.get(&target).map_or(0, |sources| sources.len())
    }

    pub fn to(&self, target: Id) -> impl Iterator<Item = Id> + use<'_> {
        self.0.get(&target).into_iter().flat_map(|set| set.iter().copied())
    }
}

/// Where a node is listed as a child, and what else an object refers to.
fn links(object: &Object) -> (Option<Id>, SmallVec<[Id; 4]>) {
    let parent = object.id(&field::PARENT);
    let mut uses: SmallVec<[Id; 4]> = object.references().collect();
    if let Some(index) = uses.iter().position(|id| Some(*id) == parent) {
        uses.remove(index);
    }
    (super::tree::listed_under(object.kind(), parent), uses)
}
