//! One scatter, evaluated. Each batch is kept under the hash of all that it was grown from.

mod batch;
mod growth;
mod species;

use std::collections::BTreeMap;
use std::sync::Arc;

use glam::IVec2;
use rayon::prelude::*;
use setdress_model::{BlobHash, Id, Kind, Object, Value, field, schema::world::MAX_SOURCES};

use batch::Key;
pub use batch::{Batch, Instance};
use growth::{Face, Growth};
use species::{Exception, Species};

use crate::Error;
use crate::lattice::{Area, Bounds, Lattice};
use crate::reading::{Digest, Reading};
use crate::stroke::{Stroke, Tool};
use crate::terrain::Terrain;

/// How many cells a batch has to a side.
const BATCH_CELLS: i32 = 64;
/// How many batches the scatters of one level may have together.
pub(crate) const MAX_BATCHES: usize = 8192;

/// Which batch: its face, row and column.
type Plot = (Face, i32, i32);

/// The plot of the batch that holds the instances that were moved by hand.
const MOVED: Plot = (Face(-1), 0, 0);

pub struct Scatter {
    pub id: Id,
    pub terrain: Option<Id>,
    /// The live meshes and prefabs, as the scatter lists them.
    pub sources: Vec<Id>,
    /// The fields that decide where candidates are and how they look.
    fields: Object,
    strokes: Vec<Arc<Stroke>>,
    /// Each with the hash of its inputs.
    plots: BTreeMap<Plot, (BlobHash, Arc<Batch>)>,
}

/// What all batches of a scatter are grown from.
struct Grower<'a> {
    species: Species,
    terrain: Option<&'a Terrain>,
    strokes: Vec<&'a Stroke>,
    exceptions: BTreeMap<(Plot, Key), Exception>,
}

impl Scatter {
    /// Evaluates a scatter in at most `room` plots, and shares with `old` all that is the same.
    pub(crate) fn evaluate(
        reading: &mut Reading,
        (id, object): (Id, &Object),
        terrain: Option<&Terrain>,
        old: Option<&Self>,
        room: usize,
    ) -> Result<Self, Error> {
        let fields =
            object.without(&[field::NAME, field::EXTRAS, field::ORDER, field::SOLID, field::EXCEPTIONS]);
        let known = old.filter(|old| old.fields == fields).map_or(&[][..], |old| &old.strokes);
        let strokes = Stroke::read_all(reading, (id, object), known)?;
        let (sources, numbers) = live_sources(reading, object);
        let layers = terrain.map_or(&[][..], |terrain| &terrain.layers);
        let mut shared = Digest::default();
        shared.add(fields.bytes()).add(numbers.iter().map(|it| it.unwrap_or(u8::MAX)).collect::<Vec<_>>());
        layers.iter().for_each(|layer| _ = shared.add(layer));
        shared.numbers(terrain.map_or([0.0; 3], Terrain::extent).as_slice());
        let plants = |stroke: &&Stroke| matches!(stroke.tool, Tool::Paint | Tool::Erase);
        let planting: Vec<&Stroke> = strokes.iter().map(Arc::as_ref).filter(plants).collect();
        let grower = Grower {
            species: Species::read(object, numbers),
            terrain,
            exceptions: exceptions(object, terrain.is_some(), &planting),
            strokes: planting,
        };
        let batch =
            |instances| Arc::new(Batch::new(instances, if terrain.is_some() { 2 } else { 4 }, sources.len()));
        let mut plots = BTreeMap::new();
        if let Some(planted) = grower.planted(room) {
            let evaluate = |(plot, strokes): (&Plot, &Vec<&Stroke>)| {
                let inputs = grower.inputs(*plot, strokes, shared.clone());
                let kept = old.and_then(|old| old.plots.get(plot)).filter(|(old, _)| *old == inputs);
                (*plot, kept.cloned().unwrap_or_else(|| (inputs, batch(grower.grow_plot(*plot, strokes)))))
            };
            plots = planted.par_iter().map(evaluate).collect();
            plots.insert(MOVED, (shared.finish(), batch(grower.moved())));
        } else {
            let limit = MAX_BATCHES * (BATCH_CELLS * BATCH_CELLS) as usize;
            let why = "lower its density, or paint less of the ground";
            reading.leave_out(
                id,
                format_args!("the level's scatters cover room for over {limit} instances; {why}"),
            );
        }
        Ok(Self { id, terrain: terrain.map(|terrain| terrain.id), sources, fields, strokes, plots })
    }

    pub(crate) fn plot_count(&self) -> usize {
        self.plots.len()
    }

    /// The batches that hold anything, each with a name that lasts as it changes.
    pub fn batches(&self) -> impl Iterator<Item = (String, &Arc<Batch>)> {
        let name = |plot: Plot| match plot {
            MOVED => "moved".to_owned(),
            (Face::UP, row, column) => format!("{column},{row}"),
            (Face(face), row, column) => format!("{column},{row},{face}"),
        };
        let filled = self.plots.iter().filter(|(_, (_, batch))| !batch.instances.is_empty());
        filled.map(move |(plot, (_, batch))| (name(*plot), batch))
    }

    pub(crate) fn batch(&self, hash: BlobHash) -> Option<&Batch> {
        self.plots.values().map(|(_, batch)| &**batch).find(|batch| batch.hash == hash)
    }

    /// How many instances there are.
    pub fn count(&self) -> usize {
        self.plots.values().map(|(_, batch)| batch.instances.len()).sum()
    }
}

/// The live sources, and the number among those of each listed one. Deleting one leaves the others in place.
fn live_sources(reading: &Reading, object: &Object) -> (Vec<Id>, Vec<Option<u8>>) {
    let (listed, mut live) = (object.value(&field::SOURCES), Vec::new());
    let number = |source: &Value| {
        let is_live = |id: &Id| {
            matches!(reading.level.get(*id).and_then(Object::kind), Some(Kind::Mesh | Kind::Prefab))
        };
        live.push(source.as_id().filter(is_live)?);
        Some(live.len() as u8 - 1)
    };
    let numbers = listed.as_list().unwrap_or_default().iter().take(MAX_SOURCES).map(number).collect();
    (live, numbers)
}

fn exceptions(object: &Object, on_terrain: bool, strokes: &[&Stroke]) -> BTreeMap<(Plot, Key), Exception> {
    let read = |(name, value): (Arc<str>, Value)| {
        let numbers: Vec<i32> = name.split(',').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let key = match (&numbers[..], on_terrain) {
            (&[column, row], true) => [column, row, 0, 0],
            (&[column, row, depth, face @ 0..6], false) => [column, row, depth, face],
            _ => return None,
        };
        let plot = (Face(key[3]), key[1].div_euclid(BATCH_CELLS), key[0].div_euclid(BATCH_CELLS));
        (key[0].max(key[1]) < i32::MAX).then(|| ((plot, key), Exception::read(&value, strokes)))
    };
    object.entries(&field::EXCEPTIONS).into_iter().filter_map(read).collect()
}

fn cells_of((_, row, column): Plot) -> Area {
    Area::square(IVec2::new(column, row), BATCH_CELLS)
}

impl<'a> Grower<'a> {
    /// The plots where anything can grow, each with the strokes that reach it, unless they are over `room`.
    fn planted(&self, room: usize) -> Option<BTreeMap<Plot, Vec<&'a Stroke>>> {
        let lattice =
            Lattice { pitch: self.species.lattice.pitch * f64::from(BATCH_CELLS), ..self.species.lattice };
        let ground = self.terrain.map(|terrain| lattice.area(terrain.bounds()));
        let mut planted = BTreeMap::<Plot, Vec<&Stroke>>::new();
        if let Some(ground) = ground.filter(|_| self.species.coverage > 0.0) {
            (ground.len() <= room).then_some(())?;
            planted.extend(ground.places().map(|index| ((Face::UP, index.y, index.x), Vec::new())));
        }
        for &stroke in &self.strokes {
            let adds = stroke.tool == Tool::Paint;
            for step in &stroke.steps {
                let faces = match self.terrain {
                    Some(_) => &[Face::UP][..],
                    None if adds => &[Face::of(step.normal)],
                    None => &Face::ALL,
                };
                for &face in faces {
                    let line = face.line(step);
                    let area = lattice.area(Bounds::around(line).grown(stroke.reach));
                    for index in
                        lattice.cells_near(line, stroke.reach, ground.map_or(area, |it| area.within(it)))
                    {
                        let plot = (face, index.y, index.x);
                        let strokes = if adds {
                            Some(planted.entry(plot).or_default())
                        } else {
                            planted.get_mut(&plot)
                        };
                        if let Some(strokes) = strokes
                            && strokes.last().is_none_or(|last| !std::ptr::eq(*last, stroke))
                        {
                            strokes.push(stroke);
                        }
                        (planted.len() <= room).then_some(())?;
                    }
                }
            }
        }
        Some(planted)
    }

    fn inputs(&self, plot: Plot, strokes: &[&Stroke], mut digest: Digest) -> BlobHash {
        strokes.iter().for_each(|stroke| _ = digest.add(stroke.hash.0));
        for ((_, key), _) in self.exceptions.range((plot, [i32::MIN; 4])..=(plot, [i32::MAX; 4])) {
            digest.add(key.map(i32::to_le_bytes).as_flattened());
        }
        if let Some(terrain) = self.terrain {
            let bounds = self.species.lattice.bounds(cells_of(plot));
            terrain.tiles_in(bounds).for_each(|tile| _ = digest.add(tile.hash.0));
            let distance = self.species.min_road_distance.max(self.species.max_road_distance.unwrap_or(0.0));
            for road in &terrain.roads {
                if road.spans_near(bounds, road.half_width + distance).next().is_some() {
                    digest.add(road.object.bytes());
                }
            }
        }
        digest.finish()
    }

    fn grow(&self, face: Face, cells: Area, strokes: &[&Stroke], edit: Option<Exception>) -> Vec<Instance> {
        let growth =
            Growth { species: &self.species, cells, spots: self.species.spots(cells), strokes, edit };
        self.terrain.map_or_else(|| growth.on_strokes(face), |terrain| growth.on_terrain(terrain))
    }

    fn grow_plot(&self, plot: Plot, strokes: &[&Stroke]) -> Vec<Instance> {
        let mut instances = self.grow(plot.0, cells_of(plot), strokes, None);
        instances.retain(|instance| !self.exceptions.contains_key(&(plot, instance.key)));
        instances
    }

    fn moved(&self) -> Vec<Instance> {
        let grow = |((plot, key), edit): (&(Plot, Key), &Exception)| {
            let cell = Area::square(IVec2::new(key[0], key[1]), 1);
            self.grow(plot.0, cell, &self.strokes, Some(*edit)).into_iter().find(|it| it.key == *key)
        };
        self.exceptions.par_iter().filter(|(_, edit)| !edit.is_removed).filter_map(grow).collect()
    }
}
