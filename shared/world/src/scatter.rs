//! One scatter, evaluated. Each batch is kept under the hash of all that it was grown from.

mod batch;
mod exceptions;
mod placement;
mod rules;

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::IVec2;
use rayon::prelude::*;
use setdress_model::{BlobHash, Id, Kind, Object, Value, field, schema::world::MAX_SOURCES};

use batch::InstanceKey;
pub use batch::{Batch, Instance};
use exceptions::{Exceptions, SingleInstance};
use placement::{Face, ScatterPlacement};
use rules::{Exception, Rules};

use crate::Error;
use crate::grid::{CellRange, Grid, GroundRect};
use crate::reader::{Digest, LevelReader};
use crate::stroke::{Stroke, Tool};
use crate::terrain::Terrain;

/// How many cells a batch has to a side.
const BATCH_CELLS: i32 = 64;
/// How many batches the scatters of one level may have together.
pub(crate) const MAX_BATCHES: usize = 8192;
/// How many instances there is room for in those.
pub(crate) const MAX_INSTANCES: usize = MAX_BATCHES * (BATCH_CELLS * BATCH_CELLS) as usize;

/// Which batch: its face, row and column.
type BatchKey = (Face, i32, i32);

/// The batch that holds the instances that were moved by hand.
const MOVED: BatchKey = (Face(-1), 0, 0);
/// Stands for the face of a batch whose keys end in a layout's number, which then stands for its row.
const NUMBERED: Face = Face(6);

pub struct Scatter {
    pub id: Id,
    pub terrain: Option<Id>,
    /// The live meshes and prefabs, as the scatter lists them, and then those that only its exceptions name.
    pub sources: Vec<Id>,
    /// The fields that decide where candidates are and how they look.
    fields: Object,
    strokes: Vec<Arc<Stroke>>,
    /// Each with the hash of its inputs.
    batches: BTreeMap<BatchKey, (BlobHash, Arc<Batch>)>,
}

/// What all batches of a scatter are grown from.
struct BatchBuilder<'a> {
    rules: Rules,
    terrain: Option<&'a Terrain>,
    strokes: Vec<&'a Stroke>,
    exceptions: Exceptions,
}

impl Scatter {
    /// Evaluates a scatter in at most `max_batches` batches, and shares with `old` all that is the same.
    pub(crate) fn evaluate(
        reader: &mut LevelReader,
        (id, object): (Id, &Object),
        terrain: Option<&Terrain>,
        old: Option<&Self>,
        max_batches: usize,
    ) -> Result<Self, Error> {
        let fields =
            object.without(&[field::NAME, field::EXTRAS, field::ORDER, field::SOLID, field::EXCEPTIONS]);
        let known = old.filter(|old| old.fields == fields).map_or(&[][..], |old| &old.strokes);
        let strokes = Stroke::read_all(reader, (id, object), known)?;
        let (sources, numbers) = live_sources(reader, object);
        let layers = terrain.map_or(&[][..], |terrain| &terrain.layers);
        let mut shared = Digest::default();
        shared.add(fields.bytes()).add(numbers.iter().map(|it| it.unwrap_or(u8::MAX)).collect::<Vec<_>>());
        shared
            .add_all(&sources)
            .add_all(layers)
            .numbers(terrain.map_or([0.0; 3], Terrain::extent).as_slice());
        let paints = |stroke: &&Stroke| matches!(stroke.tool, Tool::Paint | Tool::Erase);
        let painting: Vec<&Stroke> = strokes.iter().map(Arc::as_ref).filter(paints).collect();
        let builder = BatchBuilder {
            rules: Rules::read(object, numbers.clone()),
            terrain,
            exceptions: Exceptions::read(object, &numbers, &sources, terrain.is_some(), &painting),
            strokes: painting,
        };
        let cell_length = if terrain.is_some() { 2 } else { 4 };
        let batch = |instances, suffix| Arc::new(Batch::new(instances, cell_length, suffix, sources.len()));
        let mut batches = BTreeMap::new();
        if let Some(reached) = builder.reached(max_batches) {
            let evaluate = |(batch_key, strokes): (&BatchKey, &Vec<&Stroke>)| {
                let inputs = builder.inputs(*batch_key, strokes, shared.clone());
                let kept = old.and_then(|old| old.batches.get(batch_key)).filter(|(old, _)| *old == inputs);
                let grow = || (inputs, batch(builder.grow_batch(*batch_key, strokes), None));
                (*batch_key, kept.cloned().unwrap_or_else(grow))
            };
            batches = reached.par_iter().map(evaluate).collect();
            for (&suffix, singles) in &builder.exceptions.singles {
                let instances = singles.par_iter().filter_map(|single| builder.grow_single(single)).collect();
                let batch_key = suffix.map_or(MOVED, |number| (NUMBERED, number, 0));
                batches.insert(batch_key, (shared.finish(), batch(instances, suffix)));
            }
        } else {
            let advice = "lower its density, or paint less of the ground";
            let why = format!("the level's scatters cover room for over {MAX_INSTANCES} instances; {advice}");
            reader.leave_out(id, why);
        }
        Ok(Self { id, terrain: terrain.map(|terrain| terrain.id), sources, fields, strokes, batches })
    }

    pub(crate) fn batch_count(&self) -> usize {
        self.batches.len()
    }

    /// The batches that hold anything, each with a name that lasts as it changes.
    pub fn batches(&self) -> impl Iterator<Item = (String, &Arc<Batch>)> {
        let name = |batch_key: BatchKey| match batch_key {
            MOVED => "moved".to_owned(),
            (NUMBERED, number, _) => format!("layout {number}"),
            (Face::UP, row, column) => format!("{column},{row}"),
            (Face(face), row, column) => format!("{column},{row},{face}"),
        };
        let filled = self.batches.iter().filter(|(_, (_, batch))| !batch.instances.is_empty());
        filled.map(move |(batch_key, (_, batch))| (name(*batch_key), batch))
    }

    /// Each instance, with the batch that knows its key.
    pub fn instances(&self) -> impl Iterator<Item = (&Batch, &Instance)> {
        self.batches.values().flat_map(|(_, batch)| batch.instances.iter().map(move |it| (&**batch, it)))
    }

    pub(crate) fn batch(&self, hash: BlobHash) -> Option<&Batch> {
        self.batches.values().map(|(_, batch)| &**batch).find(|batch| batch.hash == hash)
    }

    /// How many instances there are.
    pub fn count(&self) -> usize {
        self.batches.values().map(|(_, batch)| batch.instances.len()).sum()
    }
}

/// The live sources, and the number among those of each listed one. Deleting one leaves the others in place.
fn live_sources(reader: &LevelReader, object: &Object) -> (Vec<Id>, Vec<Option<u8>>) {
    let (listed, mut live) = (object.value(&field::SOURCES), Vec::new());
    let is_live =
        |id: &Id| matches!(reader.level.get(*id).and_then(Object::kind), Some(Kind::Mesh | Kind::Prefab));
    let number = |source: &Value| {
        live.push(source.as_id().filter(is_live)?);
        Some(live.len() as u8 - 1)
    };
    let numbers = listed.as_list().unwrap_or_default().iter().take(MAX_SOURCES).map(number).collect();
    for (_, exception) in object.entries(&field::EXCEPTIONS) {
        if let Some(source) = exception.get("source").and_then(Value::as_id).filter(is_live)
            && !live.contains(&source)
            && live.len() < usize::from(u8::MAX)
        {
            live.push(source);
        }
    }
    (live, numbers)
}

fn cells_of((_, row, column): BatchKey) -> CellRange {
    CellRange::square(IVec2::new(column, row), BATCH_CELLS)
}

impl<'a> BatchBuilder<'a> {
    /// The batches where anything can grow, each with the strokes that reach it, unless there are too many.
    fn reached(&self, max_batches: usize) -> Option<BTreeMap<BatchKey, Vec<&'a Stroke>>> {
        let grid = Grid { pitch: self.rules.grid.pitch * f64::from(BATCH_CELLS), ..self.rules.grid };
        let ground = self.terrain.map(|terrain| grid.area(terrain.bounds()));
        let mut reached = BTreeMap::<BatchKey, Vec<&Stroke>>::new();
        if let Some(ground) = ground
            && self.rules.coverage > 0.0
        {
            if ground.len() > max_batches {
                return None;
            }
            reached.extend(ground.places().map(|index| ((Face::UP, index.y, index.x), Vec::new())));
        }
        for &stroke in &self.strokes {
            let adds = stroke.tool == Tool::Paint;
            for segment in &stroke.segments {
                let faces = match self.terrain {
                    Some(_) => &[Face::UP][..],
                    None if adds => &[Face::of(segment.normal)],
                    None => &Face::ALL,
                };
                for &face in faces {
                    let line = face.line(segment);
                    let area = grid.area(GroundRect::around(line).grown(stroke.reach));
                    let area = area.within(ground.unwrap_or(area));
                    for index in grid.cells_near(line, stroke.reach, area) {
                        let batch_key = (face, index.y, index.x);
                        if !adds && !reached.contains_key(&batch_key) {
                            continue;
                        }
                        let strokes = reached.entry(batch_key).or_default();
                        if strokes.last().is_none_or(|last| !std::ptr::eq(*last, stroke)) {
                            strokes.push(stroke);
                        }
                        if reached.len() > max_batches {
                            return None;
                        }
                    }
                }
            }
        }
        Some(reached)
    }

    fn inputs(&self, batch_key: BatchKey, strokes: &[&Stroke], mut digest: Digest) -> BlobHash {
        digest.add_all(strokes.iter().map(|stroke| stroke.hash.0));
        for (_, key) in self.exceptions.taken.range((batch_key, [i32::MIN; 4])..=(batch_key, [i32::MAX; 4])) {
            digest.add(key.map(i32::to_le_bytes).as_flattened());
        }
        if let Some(terrain) = self.terrain {
            let bounds = self.rules.grid.bounds(cells_of(batch_key));
            digest.add_all(terrain.tiles_in(bounds).map(|tile| tile.hash.0));
            let distance = self.rules.min_road_distance.max(self.rules.max_road_distance.unwrap_or(0.0));
            for road in &terrain.roads {
                if road.spans_near(bounds, road.half_width + distance).next().is_some() {
                    digest.add(road.object.bytes());
                }
            }
        }
        digest.finish()
    }

    fn grow(
        &self,
        rules: &Rules,
        (face, cells): (Face, CellRange),
        strokes: &[&Stroke],
        exception: Option<Exception>,
    ) -> Vec<Instance> {
        let placement =
            ScatterPlacement { rules, cells, candidates: rules.candidates(cells), strokes, exception };
        match self.terrain {
            Some(terrain) => placement.on_terrain(terrain),
            None => placement.on_strokes(face),
        }
    }

    fn grow_batch(&self, batch_key: BatchKey, strokes: &[&Stroke]) -> Vec<Instance> {
        let mut instances = self.grow(&self.rules, (batch_key.0, cells_of(batch_key)), strokes, None);
        instances.retain(|instance| !self.exceptions.taken.contains(&(batch_key, instance.key)));
        instances
    }

    fn grow_single(&self, SingleInstance { key, rules, exception }: &SingleInstance) -> Option<Instance> {
        let cell = (Face(key[3]), CellRange::square(IVec2::new(key[0], key[1]), 1));
        self.grow(rules, cell, &self.strokes, *exception).into_iter().find(|it| it.key == *key)
    }
}
