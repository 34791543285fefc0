//! A level on its way into or out of a file, while what glTF has no word for is put in other words.

use setdress_import::Blobs;
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object};

pub struct Rewrite {
    pub level: Level,
    /// On the way in, the file's. On the way out, those that the rewriting has made.
    pub blobs: Blobs,
}

impl Rewrite {
    /// The live nodes that pass a test, in order of id.
    pub fn nodes(&self, test: impl Fn(&Object) -> bool) -> Vec<(Id, Object)> {
        let passed = self.level.all().filter(|(id, it)| test(it) && self.level.is_live(*id));
        let mut nodes: Vec<_> =
            passed.filter(|(_, it)| it.kind() == Some(Kind::Node)).map(|(id, it)| (id, it.clone())).collect();
        nodes.sort_unstable_by_key(|(id, _)| *id);
        nodes
    }

    /// The live object that a field names.
    pub fn follow(&self, object: &Object, field: &Field) -> Option<Id> {
        object.id(field).filter(|id| self.level.is_live(*id))
    }

    pub fn replace(&mut self, id: Id, object: &Object) {
        let delta = Delta::between(id, &self.level.own_fields(id), object);
        self.level.apply(delta.as_slice());
    }

    /// Adds an object, unless it has been added. Its id derives from its fields.
    pub fn add(&mut self, object: &Object) -> Id {
        let mut id = Id::LEVEL.derive(object.bytes());
        // An earlier export's object may have become the level's own.
        while self.level.object(id).is_some_and(|other| other != object) {
            id = id.derive("again");
        }
        self.replace(id, object);
        id
    }

    /// Says whether it was unused, and so is gone.
    pub fn remove_if_unused(&mut self, id: Id) -> bool {
        let is_unused = self.level.users(id).chain(self.level.live_children(Some(id))).next().is_none();
        if is_unused {
            self.replace(id, &Object::default());
        }
        is_unused
    }

    pub fn store(&mut self, bytes: Vec<u8>) -> BlobHash {
        let hash = BlobHash::of(&bytes);
        self.blobs.insert(hash, bytes);
        hash
    }
}

pub fn named(kind: Kind, name: &str) -> Object {
    use setdress_model::field::{KIND, NAME};
    Object::default().with(KIND, kind).with(NAME, name)
}
