//! The id of each object of a file.
//!
//! An id that an export stamped wins. Any other derives from the object's name and its parent's id,
//! not from its index, so that most ids survive an edit elsewhere in the file.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Deserialize;
use setdress_model::{Id, Kind};

use super::NODES_PER_TASK;
use super::scenes::Hierarchy;
use crate::error::Result;
use crate::file::document::{Document, Light, Raw, Whole};
use crate::names::stamp;

#[derive(Default)]
pub struct Identities {
    lists: HashMap<Kind, Vec<Id>>,
    taken: HashSet<Id>,
    /// How many namesakes have had each first-choice id.
    namesakes: HashMap<Id, u64>,
    pub stamps: HashMap<Id, Id>,
}

/// An object's name and stamp.
type Label<'a> = (&'a str, Option<Id>);

impl Identities {
    pub fn assign(document: &Document, lights: &[Light], hierarchy: &Hierarchy) -> Self {
        macro_rules! labels {
            ($($kind:ident: $list:expr),*) => {[$({
                let entries = $list.par_iter().with_min_len(4 * NODES_PER_TASK);
                let label = entries.map(|entry| (entry.name.as_deref().unwrap_or(""), stamp_in(&entry.extras)));
                (Kind::$kind, label.collect::<Vec<Label>>())
            }),*]};
        }
        let lists = labels! {
            Node: document.nodes, Mesh: document.meshes, Material: document.materials, Texture: document.textures,
            Light: lights, Camera: document.cameras, Skin: document.skins, Animation: document.animations,
            Scene: document.scenes
        };
        let mut identities = Self::default();
        identities.taken.reserve(lists.iter().map(|(_, labels)| labels.len()).sum());
        identities.taken.extend(lists.iter().flat_map(|(_, labels)| labels).filter_map(|(_, stamp)| *stamp));
        identities.stamps.reserve(identities.taken.len());
        for (kind, labels) in lists {
            let root = Id::LEVEL.derive(kind.name());
            let ids = match kind {
                Kind::Node => {
                    identities.name_all(&labels, root, &hierarchy.top_down, |node| hierarchy.parent(node))
                }
                _ => identities.name_all(&labels, root, &Vec::from_iter(0..labels.len()), |_| None),
            };
            identities.lists.insert(kind, ids);
        }
        identities
    }

    /// Goes through `order`, in which parents come first, a generation at a time: each is hashed on all cores.
    fn name_all(
        &mut self,
        labels: &[Label],
        root: Id,
        mut order: &[usize],
        parent: impl Fn(usize) -> Option<usize> + Sync,
    ) -> Vec<Id> {
        let mut ids = vec![Id::LEVEL; labels.len()];
        while !order.is_empty() {
            let is_ready = |index: &&usize| parent(**index).is_none_or(|parent| ids[parent] != Id::LEVEL);
            let generation;
            (generation, order) = order.split_at(order.iter().take_while(is_ready).count());
            let first_choice =
                |index: usize, ids: &[Id]| parent(index).map_or(root, |it| ids[it]).derive(labels[index].0);
            let choose = |&index: &usize| labels[index].1.unwrap_or_else(|| first_choice(index, &ids));
            let choices: Vec<_> = generation.par_iter().with_min_len(NODES_PER_TASK).map(choose).collect();
            for (&index, choice) in generation.iter().zip(choices) {
                let stamp = labels[index].1;
                ids[index] = match stamp {
                    None => self.unused(choice),
                    // Duplicating an object in an editor copies its stamp.
                    Some(stamp) if self.stamps.contains_key(&stamp) => self.unused(first_choice(index, &ids)),
                    Some(stamp) => stamp,
                };
                self.stamps.extend(stamp.map(|stamp| (ids[index], stamp)));
            }
        }
        ids
    }

    /// The next unused id for something called `name` in `parent`.
    pub fn fresh(&mut self, parent: Id, name: &str) -> Id {
        self.unused(parent.derive(name))
    }

    fn unused(&mut self, first_choice: Id) -> Id {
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

    /// The id of entry `index` of the list that the file calls `list`.
    pub fn get(&self, kind: Kind, list: &str, index: Whole) -> Result<Id> {
        index.within(self.of(kind), list).copied()
    }

    #[inline]
    pub fn optional(&self, kind: Kind, list: &str, index: Option<Whole>) -> Result<Option<Id>> {
        index.map(|index| self.get(kind, list, index)).transpose()
    }
}

/// A stamp that is not an id counts as none, as when someone has cleared it to make a new object.
fn stamp_in(extras: &Option<Raw>) -> Option<Id> {
    #[derive(Deserialize)]
    struct Stamped {
        setdress_id: Id,
    }
    let json = extras.as_ref()?.get();
    let stamped: Stamped = json.contains(stamp::ID).then(|| serde_json::from_str(json).ok())??;
    Some(stamped.setdress_id).filter(|id| *id != Id::LEVEL)
}
