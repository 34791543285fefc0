//! Terrain, scatter and roads, through the crate's public API.

mod baking;
mod convergence;
mod exceptions;
mod heightmaps;
mod roads;
mod scatter;
mod terrain;

use std::collections::HashMap;
use std::io;

use serde_json::{Value, json};
use setdress_model::{BlobHash, Context, Delta, Edit, Id, Level, from_json, rule};
use setdress_world::{Ground, World};

/// The id that the tests give an object.
fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

/// A level with a terrain "land", and a world that is updated after every edit.
#[derive(Clone, Default)]
struct TestLevel {
    level: Level,
    world: World,
    blobs: HashMap<BlobHash, Vec<u8>>,
}

impl TestLevel {
    fn new(terrain: Value) -> Self {
        let mut test = Self::default();
        test.add("land", "terrain", terrain);
        test.add("place", "node", json!({"terrain": id("land")}));
        test.add("pine", "mesh", json!({}));
        test
    }

    fn blob(&mut self, bytes: Vec<u8>) -> BlobHash {
        *self.blobs.entry(BlobHash::of(&bytes)).insert_entry(bytes).key()
    }

    fn read(&self, hash: BlobHash) -> io::Result<Vec<u8>> {
        self.blobs.get(&hash).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn try_edit(&mut self, command: Value) -> Result<Vec<Delta>, String> {
        let edit: Edit = from_json(json!({"commands": [command]}).to_string().as_bytes()).unwrap();
        let plan = edit.plan(&mut self.level).map_err(|error| error.to_string())?;
        let ruling = rule(&mut self.level, plan.writes, &Context::open());
        self.update_world();
        ruling.held.first().map_or(Ok(ruling.accepted), |held| Err(held.detail.clone()))
    }

    fn update_world(&mut self) {
        let mut world = self.world.clone();
        world.update(&self.level, &|hash| self.read(hash)).unwrap();
        self.world = world;
    }

    /// What belongs to a terrain goes in "land" unless it names a parent.
    fn add(&mut self, name: &str, kind: &str, mut set: Value) -> Vec<Delta> {
        if ["layer", "stroke", "road", "scatter"].contains(&kind) && set.get("parent").is_none() {
            set["parent"] = json!(id("land"));
        }
        set["name"] = json!(name);
        self.try_edit(json!({"op": "add", "id": id(name), "kind": kind, "set": set})).unwrap()
    }

    fn add_layers(&mut self, names: &[&str]) {
        for name in names {
            self.add(name, "layer", json!({}));
        }
    }

    fn stroke(&mut self, set: Value) -> Vec<Delta> {
        self.add(&format!("stroke {}", self.level.len()), "stroke", set)
    }

    fn update(&mut self, name: &str, set: Value) {
        self.try_edit(json!({"op": "update", "id": id(name), "set": set})).unwrap();
    }

    fn delete(&mut self, name: &str) {
        self.try_edit(json!({"op": "delete", "id": id(name), "force": true})).unwrap();
    }

    fn ground(&self, x: f64, z: f64) -> Ground {
        self.world.terrain(id("land")).unwrap().ground(x, z).unwrap()
    }

    fn height(&self, x: f64, z: f64) -> f32 {
        self.ground(x, z).height
    }

    /// The instances of a scatter, by key.
    fn instances(&self, scatter: &str) -> HashMap<String, setdress_world::Instance> {
        let batches = self.world.scatter(id(scatter)).unwrap().batches();
        batches.flat_map(|(_, batch)| batch.instances.iter().map(|it| (batch.key(it), *it))).collect()
    }

    fn hashes(&self) -> Vec<BlobHash> {
        self.world.hashes().collect()
    }

    /// The same level, evaluated from nothing.
    fn afresh(&self) -> Self {
        let mut test = Self { world: World::default(), ..self.clone() };
        test.update_world();
        test
    }
}
