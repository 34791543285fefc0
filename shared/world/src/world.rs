//! All terrains and scatters of a level, kept up to date with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use setdress_model::{BlobHash, Delta, Id, Kind, Level, Object, field, schema::world::MAX_SAMPLES};

use crate::reader::{Brushes, LevelReader};
use crate::scatter::MAX_BATCHES;
use crate::terrain::area_of;
use crate::{Blobs, Error, Scatter, Terrain};

/// How many heights the terrains of one level may have together.
pub(crate) const MAX_HEIGHTS: usize = 2 * (MAX_SAMPLES * MAX_SAMPLES) as usize;

/// The result depends on the level alone, not on earlier updates. A clone is cheap, and shares
/// all that does not change in either.
#[derive(Clone, Default)]
pub struct World {
    level: Level,
    /// Every terrain and scatter, deleted or not.
    known: BTreeSet<Id>,
    terrains: BTreeMap<Id, Arc<Terrain>>,
    scatters: BTreeMap<Id, Arc<Scatter>>,
    brushes: Brushes,
    warnings: Vec<String>,
}

impl World {
    /// Catches up with `level`, which may be any revision. After a failure it is as it was.
    pub fn update(&mut self, level: &Level, blobs: &Blobs) -> Result<(), Error> {
        self.update_with_deltas(level, blobs).map(drop)
    }

    /// The same, which also gives what has changed in the level if it has a world or had one.
    pub(crate) fn update_with_deltas(&mut self, level: &Level, blobs: &Blobs) -> Result<Vec<Delta>, Error> {
        let is_holder = |object: &Object| matches!(object.kind(), Some(Kind::Terrain | Kind::Scatter));
        let (mut known, mut deltas) = (self.known.clone(), Vec::new());
        if self.level.is_empty() {
            known.extend(level.ids_of_kind(Kind::Terrain).chain(level.ids_of_kind(Kind::Scatter)));
        } else {
            deltas = self.level.diff(level);
            known.extend(deltas.iter().filter(|delta| is_holder(&delta.after)).map(|delta| delta.id));
        }
        let matters = |delta: &Delta| match self.level.kind(delta.id).or(level.kind(delta.id)) {
            Some(Kind::Node) => [&self.level, level].iter().any(|level| places_a_terrain(level, delta)),
            Some(Kind::Mesh | Kind::Prefab | Kind::Scene | Kind::Texture) => true,
            kind => kind.is_some_and(Kind::is_world) || delta.touches(&field::KIND),
        };
        if !known.is_empty() && (self.level.is_empty() || deltas.iter().any(matters)) {
            *self = self.evaluate(level, known, blobs)?;
        }
        self.level = level.clone();
        Ok(deltas)
    }

    fn evaluate(&self, level: &Level, known: BTreeSet<Id>, blobs: &Blobs) -> Result<Self, Error> {
        let mut reader = LevelReader {
            level,
            blobs,
            known_brushes: &self.brushes,
            brushes: Brushes::default(),
            warnings: Vec::new(),
        };
        let live = |kind| {
            known
                .iter()
                .filter_map(move |id| Some((*id, level.get(*id).filter(|it| it.kind() == Some(kind))?)))
        };
        let (mut terrains, mut heights) = (BTreeMap::new(), 0);
        for (id, object) in live(Kind::Terrain) {
            if level.users_by(id, field::TERRAIN).next().is_none() {
                continue;
            } else if heights + area_of(object).len() > MAX_HEIGHTS {
                reader.leave_out(id, format_args!("the level's terrains have over {MAX_HEIGHTS} heights"));
                continue;
            }
            heights += area_of(object).len();
            let old = self.terrains.get(&id).map(Arc::as_ref);
            terrains.insert(id, Arc::new(Terrain::evaluate(&mut reader, (id, object), old)?));
        }
        let (mut scatters, mut max_batches) = (BTreeMap::new(), MAX_BATCHES);
        for (id, object) in live(Kind::Scatter).filter(|(_, object)| object.flag(&field::VISIBLE)) {
            let terrain = level.parent(id).and_then(|parent| terrains.get(&parent)).map(Arc::as_ref);
            if terrain.is_none() && level.parent(id).is_some() {
                continue;
            }
            let old = self.scatters.get(&id).map(Arc::as_ref);
            let scatter = Scatter::evaluate(&mut reader, (id, object), terrain, old, max_batches)?;
            max_batches = max_batches.saturating_sub(scatter.batch_count());
            scatters.insert(id, Arc::new(scatter));
        }
        let LevelReader { brushes, warnings, .. } = reader;
        Ok(Self { level: level.clone(), known, terrains, scatters, brushes, warnings })
    }

    /// The heightmaps and brush images that an update to `level` may read.
    pub fn needed_blobs(level: &Level) -> BTreeSet<BlobHash> {
        let brush = |(_, stroke): (Id, &Object)| level.get(stroke.id(&field::BRUSH)?);
        let brushes = level.of_kind(Kind::Stroke).into_iter().filter_map(brush);
        let terrains = level.of_kind(Kind::Terrain).into_iter().map(|(_, terrain)| terrain);
        brushes.chain(terrains).flat_map(Object::blobs).collect()
    }

    /// The level of the last update.
    pub fn level(&self) -> &Level {
        &self.level
    }

    /// The terrains that a node places, in order of id.
    pub fn terrains(&self) -> impl Iterator<Item = &Terrain> {
        self.terrains.values().map(Arc::as_ref)
    }

    pub fn terrain(&self, id: Id) -> Option<&Terrain> {
        self.terrains.get(&id).map(Arc::as_ref)
    }

    /// The visible scatters, in order of id.
    pub fn scatters(&self) -> impl Iterator<Item = &Scatter> {
        self.scatters.values().map(Arc::as_ref)
    }

    pub fn scatter(&self, id: Id) -> Option<&Scatter> {
        self.scatters.get(&id).map(Arc::as_ref)
    }

    /// What was left out because it is past a limit or its image is broken.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The hash of each tile and batch.
    pub fn hashes(&self) -> impl Iterator<Item = BlobHash> {
        let tiles = self.terrains().flat_map(|terrain| &terrain.tiles).map(|tile| tile.hash);
        tiles.chain(self.scatters().flat_map(Scatter::batches).map(|(_, batch)| batch.hash))
    }

    /// The encoded tile or batch with this hash.
    pub fn data(&self, hash: BlobHash) -> Option<Vec<u8>> {
        let tile = self.terrains().flat_map(|terrain| &terrain.tiles).find(|tile| tile.hash == hash);
        let batch = || self.scatters().find_map(|scatter| scatter.batch(hash));
        tile.map(|tile| tile.encode()).or_else(|| Some(batch()?.encode()))
    }
}

/// Whether a change to a node can make a terrain placed, or no longer so.
fn places_a_terrain(level: &Level, delta: &Delta) -> bool {
    let rehomes = [field::KIND, field::DELETED, field::PARENT].iter().any(|field| delta.touches(field));
    delta.touches(&field::TERRAIN)
        || rehomes
            && (level.own(delta.id, &field::TERRAIN).is_some() || !level.all_descendants(delta.id).is_empty())
}
