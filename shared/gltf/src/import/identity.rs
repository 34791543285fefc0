//! The id of each object of a file.
//!
//! An id that an export stamped wins. Any other derives from the object's name and its parent's id,
//! not from its index, so that most ids survive an edit elsewhere in the file.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use setdress_model::{Id, Kind};

use super::scenes::Hierarchy;
use crate::error::Result;
use crate::file::document::{Document, Light, Name, Raw, Whole};
use crate::names::stamp;

#[derive(Default)]
pub struct Identities {
    lists: HashMap<Kind, Vec<Id>>,
    taken: HashSet<Id>,
    /// How many namesakes have had each first-choice id.
    namesakes: HashMap<Id, u64>,
    pub stamps: HashMap<Id, Id>,
}

type Labels<'a> = Vec<(&'a Name, &'a Option<Raw>)>;

impl Identities {
    pub fn assign(document: &Document, lights: &[Light], hierarchy: &Hierarchy) -> Self {
        macro_rules! labels {
            ($($kind:ident: $list:expr),*) => {
                [$((Kind::$kind, $list.iter().map(|entry| (&entry.name, &entry.extras)).collect::<Labels>())),*]
            };
        }
        let lists = labels! {
            Node: document.nodes, Mesh: document.meshes, Material: document.materials, Texture: document.textures,
            Light: lights, Camera: document.cameras, Skin: document.skins, Animation: document.animations,
            Scene: document.scenes
        };
        let stamps = lists
            .each_ref()
            .map(|(_, labels)| labels.iter().map(|(_, extras)| stamp_in(extras)).collect::<Vec<_>>());
        let mut identities =
            Self { taken: stamps.iter().flatten().flatten().copied().collect(), ..Self::default() };
        for ((kind, labels), stamps) in lists.into_iter().zip(stamps) {
            let mut ids = vec![Id::LEVEL; labels.len()];
            let root = Id::LEVEL.derive(kind.name());
            for position in 0..labels.len() {
                let index = if kind == Kind::Node { hierarchy.top_down[position] } else { position };
                let parent =
                    hierarchy.parent(index).filter(|_| kind == Kind::Node).map_or(root, |parent| ids[parent]);
                // Duplicating an object in an editor copies its stamp.
                let own = stamps[index].filter(|stamp| !identities.stamps.contains_key(stamp));
                ids[index] =
                    own.unwrap_or_else(|| identities.fresh(parent, labels[index].0.as_deref().unwrap_or("")));
                identities.stamps.extend(stamps[index].map(|stamp| (ids[index], stamp)));
            }
            identities.lists.insert(kind, ids);
        }
        identities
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

    /// The id of entry `index` of the list that the file calls `list`.
    pub fn get(&self, kind: Kind, list: &str, index: Whole) -> Result<Id> {
        index.within(self.of(kind), list).copied()
    }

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
