//! A level: its objects, and the indexes that keep an edit's cost apart from the level's size.

mod animations;
mod blob_users;
mod generated;
mod graphs;
mod indexes;
mod instances;
mod json;
mod links;
mod parts;
mod references;
mod resolve;
mod touched;
mod tree;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use foldhash::HashSet;

pub use graphs::GRAPH_PLACE;
use indexes::Indexes;
pub use instances::{Instance, PartIndex};
pub use json::{JSON_FORMAT, LevelError, LevelJson};
pub use links::{FILING, Library, Link, PROVENANCE};
pub use parts::MAX_PARTS;
pub(crate) use resolve::MAX_PREFAB_DEPTH;
pub use resolve::{Address, Resolved};
pub use tree::Home;

use crate::{BlobHash, Delta, Field, Id, Kind, Object, SharedMap, Value, field, one_line};

/// A set of objects, deleted ones included. Cloning one is cheap whatever its size.
///
/// Any set of objects reads as a tree: a node in a cycle, or whose parent is missing, is a root.
#[derive(Clone, Debug, Default)]
pub struct Level {
    objects: SharedMap<Id, Object>,
    /// Built when first asked for, once for all clones: a level that is only cooked or sent needs none.
    indexes: Arc<OnceLock<Indexes>>,
    /// Worked out when first asked for, and again after anything in a prefab has moved.
    prefab_sizes: OnceLock<parts::PrefabSizes>,
    /// Where each object is that is not simply in the level.
    homes: SharedMap<Id, Home>,
    /// The nodes that are roots in spite of their `parent`.
    lifted: BTreeSet<Id>,
    /// The objects of each kind but nodes.
    kinds: BTreeMap<Kind, Arc<HashSet<Id>>>,
}

impl Level {
    /// The object's own fields, even if it is deleted.
    pub fn object(&self, id: Id) -> Option<&Object> {
        self.objects.get(&id)
    }

    /// The same, and none if there is no such object.
    pub fn own_fields(&self, id: Id) -> Object {
        self.object(id).cloned().unwrap_or_default()
    }

    /// The object's own fields, if it is live.
    pub fn get(&self, id: Id) -> Option<&Object> {
        self.object(id).filter(|_| self.is_live(id))
    }

    /// The object's own value of `field`.
    pub fn own(&self, id: Id, field: &Field) -> Option<Value> {
        self.object(id)?.get(field)
    }

    pub fn kind(&self, id: Id) -> Option<Kind> {
        if id == Id::LEVEL { Some(Kind::Level) } else { self.object(id)?.kind() }
    }

    pub fn name(&self, id: Id) -> &str {
        self.object(id).map_or("", Object::name)
    }

    /// What to call an object in a message: its name, or else its kind and the start of its id.
    pub fn title(&self, id: Id) -> String {
        let source = self.address_of(id).and_then(|address| address.part.last().copied()).unwrap_or(id);
        match (self.name(source), self.kind(source)) {
            (_, Some(Kind::Level)) => "the level".to_owned(),
            ("", Some(Kind::Stroke)) if let Some(holder) = self.parent(source) => {
                let tool = self.object(source).and_then(|it| it.text(&field::TOOL)).unwrap_or("paint");
                format!("{tool} stroke on {}", self.title(holder))
            }
            ("", kind) => format!("{} {:.8}", kind.map_or("object", Kind::name), source.to_string()),
            (name, _) => one_line(name),
        }
    }

    /// Whether the object exists, and neither it nor anything above it is deleted.
    pub fn is_live(&self, id: Id) -> bool {
        match self.kind(id) {
            None => false,
            Some(_) if self.home(id) == Home::Deleted => false,
            Some(Kind::Override) => {
                self.object(id).and_then(|it| it.id(&field::INSTANCE)).is_some_and(|instance| {
                    self.kind(instance) == Some(Kind::Node) && self.home(instance) != Home::Deleted
                })
            }
            Some(_) => true,
        }
    }

    /// Whether the object itself is deleted, whatever is above it.
    pub fn is_marked_deleted(&self, id: Id) -> bool {
        self.object(id).is_some_and(|object| object.flag(&field::DELETED))
    }

    /// Every object, deleted or not, in no particular order.
    pub fn all(&self) -> impl Iterator<Item = (Id, &Object)> {
        self.objects.iter().map(|(id, object)| (*id, object))
    }

    /// How many objects there are, deleted or not.
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The live objects in order of id, without overrides that override nothing and that nothing names.
    pub fn live(&self) -> Vec<(Id, &Object)> {
        let is_idle = |id, object: &Object| object.is_idle_override() && self.users(id).next().is_none();
        let mut live: Vec<_> =
            self.all().filter(|(id, object)| self.is_live(*id) && !is_idle(*id, object)).collect();
        live.sort_unstable_by_key(|(id, _)| *id);
        live
    }

    /// The objects of one kind, deleted or not, in no particular order. Only nodes have to be searched for.
    pub fn ids_of_kind(&self, kind: Kind) -> impl Iterator<Item = Id> {
        let searched = self.all().take(if kind == Kind::Node { usize::MAX } else { 0 });
        let nodes = searched.filter(|(_, object)| object.kind() == Some(Kind::Node)).map(|(id, _)| id);
        nodes.chain(self.kinds.get(&kind).into_iter().flat_map(|ids| ids.iter().copied()))
    }

    /// The live objects of one kind, in order of id.
    pub fn of_kind(&self, kind: Kind) -> Vec<(Id, &Object)> {
        let mut found: Vec<_> = self.ids_of_kind(kind).filter_map(|id| Some((id, self.get(id)?))).collect();
        found.sort_unstable_by_key(|(id, _)| *id);
        found
    }

    pub fn component_types(&self) -> impl Iterator<Item = Id> {
        self.of_kind(Kind::ComponentType).into_iter().map(|(id, _)| id)
    }

    /// Every blob that a live object names.
    pub fn blobs(&self) -> BTreeSet<BlobHash> {
        self.all().filter(|(id, _)| self.is_live(*id)).flat_map(|(_, object)| object.blobs()).collect()
    }

    /// Every blob that any object names, deleted or not.
    pub fn all_blobs(&self) -> BTreeSet<BlobHash> {
        self.all().flat_map(|(_, object)| object.blobs()).collect()
    }

    /// What turns this level into `other`, in order of id. It is quick where one is a clone of the other.
    pub fn diff(&self, other: &Self) -> Vec<Delta> {
        let nothing = Object::default();
        let changed = (other.objects.unshared(&self.objects))
            .filter_map(|(id, after)| Delta::between(*id, self.object(*id).unwrap_or(&nothing), after));
        let removed = (self.objects.unshared(&other.objects))
            .filter(|(id, _)| other.object(**id).is_none())
            .filter_map(|(id, before)| Delta::between(*id, before, &nothing));
        let mut deltas: Vec<_> = changed.chain(removed).collect();
        deltas.sort_unstable_by_key(|delta| delta.id);
        deltas
    }

    /// Makes these changes, unruled. Gives the objects whose [`Home`] changed, or that were lifted or let down.
    pub fn apply(&mut self, deltas: &[Delta]) -> Vec<Id> {
        self.patch(deltas.iter().map(|delta| (delta.id, &delta.before, &delta.after)))
    }

    /// Takes back what [`Self::apply`] did.
    pub fn unapply(&mut self, deltas: &[Delta]) -> Vec<Id> {
        self.patch(deltas.iter().rev().map(|delta| (delta.id, &delta.after, &delta.before)))
    }

    fn patch<'a>(&mut self, changes: impl Iterator<Item = (Id, &'a Object, &'a Object)>) -> Vec<Id> {
        let mut moved = Vec::new();
        for (id, unset, set) in changes {
            let new = self.object(id).map_or_else(|| set.clone(), |old| old.patched(unset, set));
            self.put(id, new, unset.is_placed_unlike(set), &mut moved);
        }
        self.settle(moved)
    }

    /// Becomes exactly these objects, given as their bytes. Those that are the same already cost little.
    pub fn assign(&mut self, objects: &[(Id, &[u8])]) {
        let mut moved = Vec::new();
        for &(id, bytes) in objects {
            let old = self.object(id);
            if old.is_none_or(|old| **old.bytes() != *bytes) {
                let new = Object::from_bytes(bytes);
                let placed = old.is_none_or(|old| old.is_placed_unlike(&new));
                self.put(id, new, placed, &mut moved);
            }
        }
        if self.len() > objects.len() {
            let kept: HashSet<Id> = objects.iter().map(|(id, _)| *id).collect();
            let surplus: Vec<Id> = self.all().map(|(id, _)| id).filter(|id| !kept.contains(id)).collect();
            surplus.into_iter().for_each(|id| self.put(id, Object::default(), true, &mut moved));
        }
        self.settle(moved);
    }

    /// Replaces an object. If its place in the indexes may have changed, it joins `moved`.
    fn put(&mut self, id: Id, new: Object, placed: bool, moved: &mut Vec<Id>) {
        if !placed && !new.is_empty() {
            self.objects.insert(id, new);
            return;
        }
        let old = self.own_fields(id);
        if matches!(self.home(id), Home::In(_)) || [old.kind(), new.kind()].contains(&Some(Kind::Prefab)) {
            self.prefab_sizes.take();
        }
        self.indexes_mut().replace(id, &old, &new);
        if new.is_empty() {
            self.objects.remove(&id);
        } else {
            self.objects.insert(id, new.clone());
        }
        if old.kind() != new.kind() {
            if let Some(ids) = self.ids_of_kind_mut(old.kind()) {
                ids.remove(&id);
            }
            if let Some(ids) = self.ids_of_kind_mut(new.kind()) {
                ids.insert(id);
            }
        }
        if old.is_empty()
            || [field::KIND, field::DELETED, field::PARENT].iter().any(|it| old.get(it) != new.get(it))
        {
            moved.push(id);
        }
        if new.is_empty() {
            moved.extend(self.indexes().children.to(id));
        }
    }

    /// Nodes are most of a level, and are not listed.
    fn ids_of_kind_mut(&mut self, kind: Option<Kind>) -> Option<&mut HashSet<Id>> {
        let kind = kind.filter(|kind| *kind != Kind::Node)?;
        Some(Arc::make_mut(self.kinds.entry(kind).or_default()))
    }

    fn indexes(&self) -> &Indexes {
        self.indexes.get_or_init(|| Indexes::of(self.all()))
    }

    fn indexes_mut(&mut self) -> &mut Indexes {
        self.indexes();
        Arc::make_mut(&mut self.indexes).get_mut().expect("they have just been built")
    }
}

/// The fields that make an override, as against those that it overrides.
pub static OVERRIDE_IDENTITY: [Field; 3] = [field::KIND, field::INSTANCE, field::PART];

/// Takes the objects as they are. [`validate`](crate::validate) says whether they make sense together.
impl FromIterator<(Id, Object)> for Level {
    fn from_iter<I: IntoIterator<Item = (Id, Object)>>(objects: I) -> Self {
        let objects = objects.into_iter().filter(|(_, object)| !object.is_empty()).collect();
        let mut level = Self { objects, ..Self::default() };
        let (mut unsettled, mut parents) = (Vec::new(), HashSet::default());
        for (&id, object) in level.objects.clone().iter() {
            let (kind, parent) = (object.kind(), object.id(&field::PARENT));
            if let Some(ids) = level.ids_of_kind_mut(kind) {
                ids.insert(id);
            }
            if kind == Some(Kind::Node) {
                parents.extend(parent);
            }
            if object.has(&field::DELETED) || kind != Some(Kind::Node) && parent.is_some() {
                unsettled.push(id);
            }
        }
        // All others are simply in the level.
        unsettled.extend(level.unusual(&parents).flat_map(|parent| level.indexes().children.to(parent)));
        level.settle(unsettled);
        level
    }
}

impl PartialEq for Level {
    fn eq(&self, other: &Self) -> bool {
        self.diff(other).is_empty()
    }
}
