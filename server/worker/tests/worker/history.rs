//! A level's revisions, with no server.

use std::io;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use setdress_geometry::{Array, Geometry, Mode, POSITION};
use setdress_import::Blobs;
use setdress_model::{BlobHash, Delta, Field, Id, Kind, Level, Object, Value, field};
use setdress_sdk::api::LogEntry;
use setdress_worker::{JobRequest, LevelHistory, LevelWorker, Result};

pub struct MemoryHistory {
    /// By revision.
    states: Vec<(Level, String, String)>,
    blobs: Blobs,
}

pub fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

impl MemoryHistory {
    pub fn of(level: Level, blobs: Blobs) -> Self {
        let states = [Level::default(), level].map(|level| (level, "ada".to_owned(), "Import".to_owned()));
        Self { states: states.into(), blobs }
    }

    /// Revision 1 has a camera, and the unlit grey tiles `Left`, `Middle` and `Right` three metres apart.
    pub fn of_tiles() -> Self {
        let corners = [[-1.0, -1.0, 0.0], [1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [-1.0, 1.0, 0.0]];
        let tile = Geometry::new(Mode::Triangles, Some(vec![0, 1, 2, 0, 2, 3]))
            .with(POSITION, Array::from_floats(&corners));
        let blob = tile.encode().unwrap();
        let unlit = |color: [f32; 4]| vec![(field::BASE_COLOR, color.into()), (field::UNLIT, true.into())];
        let mesh = vec![
            (field::GEOMETRY, Value::list([BlobHash::of(&blob)])),
            (field::MATERIALS, Value::list([id("Grey")])),
        ];
        let lens = vec![(field::PROJECTION, "orthographic".into()), (field::HALF_SIZE, [5.0, 3.0].into())];
        let camera = vec![(field::CAMERA, id("Lens").into()), (field::TRANSLATION, [0.0, 0.0, 9.0].into())];
        let objects = [
            object("Grey", Kind::Material, unlit([0.2, 0.2, 0.2, 1.0])),
            object("Blue", Kind::Material, unlit([0.0, 0.0, 1.0, 1.0])),
            object("Tile", Kind::Mesh, mesh),
            object("Lens", Kind::Camera, lens),
            object("Camera", Kind::Node, camera),
            tile_at("Left", [-3.0, 0.0, 0.0]),
            tile_at("Middle", [0.0; 3]),
            tile_at("Right", [3.0, 0.0, 0.0]),
        ];
        Self::of(objects.into_iter().collect(), [(BlobHash::of(&blob), blob)].into())
    }

    pub fn head(&self) -> u64 {
        self.states.len() as u64 - 1
    }

    pub fn add(&mut self, author: &str, (id, object): (Id, Object)) {
        let label = format!("Add {}", object.name());
        self.commit(author, label, Some(Delta::creating(id, object)));
    }

    pub fn set(&mut self, author: &str, id: Id, field: Field, value: impl Into<Value>) {
        let before = self.states[self.head() as usize].0.own_fields(id);
        let label = format!("Edit {}", before.name());
        self.commit(author, label, Delta::between(id, &before, &before.with(field, value)));
    }

    fn commit(&mut self, author: &str, label: String, delta: Option<Delta>) {
        let mut level = self.states[self.head() as usize].0.clone();
        level.apply(delta.as_slice());
        self.states.push((level, author.to_owned(), label));
    }

    /// Carries out a request, given as its JSON, on the newest revision.
    pub fn run<T: DeserializeOwned>(&self, request: serde_json::Value) -> Result<T> {
        let request: JobRequest = serde_json::from_value(request).unwrap();
        Ok(serde_json::from_slice(&LevelWorker::new(None).execute(self, self.head(), &request)?).unwrap())
    }
}

pub fn object(name: &str, kind: Kind, mut fields: Vec<(Field, Value)>) -> (Id, Object) {
    fields.push((field::NAME, name.into()));
    (id(name), Object::new(kind, fields).unwrap())
}

pub fn tile_at(name: &str, place: [f32; 3]) -> (Id, Object) {
    object(name, Kind::Node, vec![(field::MESH, id("Tile").into()), (field::TRANSLATION, place.into())])
}

impl LevelHistory for MemoryHistory {
    fn level(&self, revision: u64) -> Result<Level> {
        Ok(self.states[revision as usize].0.clone())
    }

    fn entry(&self, revision: u64) -> Result<LogEntry> {
        let (_, author, label) = &self.states[revision as usize];
        let entry = serde_json::json!({ "revision": revision, "author": author, "label": label, "time": "2027-01-02T14:00:00Z" });
        Ok(serde_json::from_value(entry).unwrap())
    }

    fn blob(&self, hash: BlobHash) -> io::Result<Bytes> {
        Ok(self.blobs.get(&hash).ok_or(io::ErrorKind::NotFound)?.clone().into())
    }
}
