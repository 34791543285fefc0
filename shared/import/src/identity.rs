//! The id of each object of a file.
//!
//! An id that an export stamped wins. Any other derives from the object's name and its parent's id,
//! not from its index, so that most ids survive an edit elsewhere in the file.
//!
//! Unrelated files share such ids: each has a first unnamed texture. So in a level they are [salted](Salt).

use foldhash::{HashMap, HashSet};
use setdress_model::{Id, Kind};

use crate::Imported;

/// Gives the objects that a file adds to a level ids of their own, which derive from all that the file holds.
///
/// An import cannot see the ids that another takes on a branch, or at the same moment. This way, only the same file
/// takes the same ones. Later imports find the objects by matching, so nothing needs the salt again.
#[derive(Clone, Copy)]
pub(crate) struct Salt<'a> {
    file: &'a Imported,
    fingerprint: Id,
}

impl<'a> Salt<'a> {
    pub fn of(file: &'a Imported) -> Self {
        Self { file, fingerprint: file.level.fingerprint() }
    }

    pub fn derive(self, id: Id) -> Id {
        self.fingerprint.derive(id)
    }

    /// The id in a level for an object of the file. A stamp stands, and a component type is known by its name.
    pub fn new_id(self, id: Id) -> Id {
        let is_kept = id == Id::LEVEL
            || self.file.stamps.get(&id) == Some(&id)
            || self.file.level.kind(id).is_none_or(|kind| kind == Kind::ComponentType);
        if is_kept { id } else { self.derive(id) }
    }
}

#[derive(Default)]
pub struct Identities {
    lists: HashMap<Kind, Vec<Id>>,
    taken: HashSet<Id>,
    /// How many namesakes have had each first-choice id.
    namesakes: HashMap<Id, u64>,
    pub stamps: HashMap<Id, Id>,
}

/// An object's name and stamp.
pub type Label<'a> = (&'a str, Option<Id>);

impl Identities {
    /// `top_down` has the index of every node, each after its `parent`.
    pub fn assign(
        lists: &[(Kind, Vec<Label>)],
        top_down: &[usize],
        parent: impl Fn(usize) -> Option<usize>,
    ) -> Self {
        let stamps = lists.iter().flat_map(|(_, labels)| labels).filter_map(|(_, stamp)| *stamp);
        let mut identities = Self { taken: stamps.collect(), ..Self::default() };
        for (kind, labels) in lists {
            let root = Id::LEVEL.derive(kind.name());
            let mut ids = vec![Id::LEVEL; labels.len()];
            if *kind == Kind::Node {
                for &node in top_down {
                    ids[node] = identities.choose(parent(node).map_or(root, |it| ids[it]), labels[node]);
                }
            } else {
                ids = labels.iter().map(|label| identities.choose(root, *label)).collect();
            }
            identities.lists.insert(*kind, ids);
        }
        identities
    }

    fn choose(&mut self, parent: Id, (name, stamp): Label) -> Id {
        let Some(stamp) = stamp else { return self.fresh(parent, name) };
        // Duplicating an object in an editor copies its stamp.
        let id = if self.stamps.contains_key(&stamp) { self.fresh(parent, name) } else { stamp };
        self.stamps.insert(id, stamp);
        id
    }

    /// The next unused id for something called `name` in `parent`.
    pub fn fresh(&mut self, parent: Id, name: &str) -> Id {
        let first_choice = parent.derive(name);
        let mut id = first_choice;
        while !self.taken.insert(id) {
            let namesakes = self.namesakes.entry(first_choice).or_default();
            *namesakes += 1;
            id = first_choice.derive(namesakes.to_le_bytes());
        }
        id
    }

    pub fn of(&self, kind: Kind) -> &[Id] {
        self.lists.get(&kind).map_or(&[], Vec::as_slice)
    }
}
