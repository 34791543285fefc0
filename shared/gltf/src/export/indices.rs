//! Which objects go into the file, and at which index.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use setdress_import::{Loss, Warnings};
use setdress_model::{Id, Kind, Level, Object, field, order};

use super::OwnFields;
use crate::carried::note;
use crate::file::document::Uint;

type Entry<'a> = (Id, &'a Object);

#[derive(Default)]
pub struct Indices<'a> {
    lists: HashMap<Kind, Vec<Entry<'a>>>,
    indices: HashMap<Id, Uint>,
    /// The children of each node and scene, with the level's roots under [`Id::LEVEL`].
    children: HashMap<Id, Vec<Uint>>,
    /// Children that go back to being GPU instances of their parent.
    instances: HashMap<Id, Vec<&'a Object>>,
    is_renumbered: OnceCell<bool>,
}

impl<'a> Indices<'a> {
    pub fn of(level: &'a Level, warnings: &mut Warnings) -> Self {
        // An import numbers objects as the file did. Those with no `order` came later.
        let mut objects: Vec<_> = (level.all().filter(|(id, _)| level.is_live(*id)))
            .filter_map(|(id, object)| {
                let kind = object.kind()?;
                let order = if kind == Kind::Node {
                    level.order(id)
                } else {
                    object.text(&field::ORDER).unwrap_or("~")
                };
                Some((order, id, kind, object))
            })
            .collect();
        objects.sort_unstable_by_key(|(order, id, ..)| (*order, *id));

        let mut indices = Self::default();
        let mut parents_with_one_mesh = HashMap::default();
        let mut instance_ids = HashSet::default();
        for (_, id, _, object) in &objects {
            if let Some(parent) = instanced_by(level, *id, object)
                && *parents_with_one_mesh.entry(parent).or_insert_with(|| without_place(object))
                    == without_place(object)
            {
                indices.instances.entry(parent).or_default().push(*object);
                instance_ids.insert(*id);
            }
        }
        for (_, id, kind, object) in objects.into_iter().filter(|(_, id, ..)| !instance_ids.contains(id)) {
            if let Some(reason) = why_unwritable(level, object) {
                warnings.add(level.title(id), Loss::LeftOut(reason));
                continue;
            }
            let list = indices.lists.entry(kind).or_default();
            indices.indices.insert(id, Uint(list.len()));
            if kind == Kind::Node {
                let parent = level.parent(id).unwrap_or(Id::LEVEL);
                indices.children.entry(parent).or_default().push(Uint(list.len()));
            }
            list.push((id, object));
        }
        indices
    }

    pub fn list(&self, kind: Kind) -> &[Entry<'a>] {
        self.lists.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The index of an object that is in the file.
    pub fn index(&self, id: Option<Id>) -> Option<Uint> {
        self.indices.get(&id?).copied()
    }

    /// Whether any object has another index than it had in the file that it came from.
    pub fn is_renumbered(&self) -> bool {
        let has_moved = |(index, (_, object)): (usize, &Entry)| {
            object.text(&field::ORDER).is_some_and(|own| own != order::nth(index))
        };
        // The main scene is not in the list of scenes.
        let mut lists = self.lists.iter().filter(|(kind, _)| **kind != Kind::Scene);
        *self.is_renumbered.get_or_init(|| lists.any(|(_, list)| list.iter().enumerate().any(has_moved)))
    }

    pub fn children(&self, parent: Id) -> Vec<Uint> {
        self.children.get(&parent).cloned().unwrap_or_default()
    }

    pub fn instances(&self, parent: Id) -> &[&'a Object] {
        self.instances.get(&parent).map_or(&[], Vec::as_slice)
    }
}

/// A node without its place.
fn without_place(node: &Object) -> Object {
    use field::*;
    node.without(&[PARENT, ORDER, TRANSLATION, ROTATION, SCALE, GLTF])
}

/// The parent of a node that came as a GPU instance, and has gained nothing that an instance cannot have.
fn instanced_by(level: &Level, id: Id, node: &Object) -> Option<Id> {
    node.get(&field::GLTF)?.get(note::INSTANCE)?;
    let parent = level.parent(id)?;
    let above = level.get(parent).filter(|above| above.kind() == Some(Kind::Node))?;
    let is_plain = without_place(node).without(&[field::KIND, field::MESH, field::WEIGHTS]).is_empty();
    let is_alone = level.live_children(Some(id)).chain(level.users(id)).next().is_none();
    (is_plain && is_alone && !above.has(&field::MESH) && level.is_live(node.id(&field::MESH)?))
        .then_some(parent)
}

pub fn why_unwritable(level: &Level, object: &Object) -> Option<&'static str> {
    match object.kind()? {
        Kind::Mesh if object.list(&field::GEOMETRY).is_empty() => {
            Some("a mesh with no geometry is not exported")
        }
        Kind::Skin => {
            let joints = object.list(&field::JOINTS);
            let is_whole = !joints.is_empty()
                && joints.iter().all(|joint| joint.as_id().is_some_and(|id| level.is_live(id)));
            (!is_whole).then_some("a skin whose joints are not all in the level is not exported")
        }
        _ => None,
    }
}
