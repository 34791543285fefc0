//! One terrain, evaluated.

mod export;
mod heights;
mod sculpt;
mod tile;

use std::sync::Arc;

use glam::{DVec2, DVec3, IVec2};
use rayon::prelude::*;
use setdress_model::{Id, Kind, Object, field};

use heights::Heights;
use sculpt::Sculptor;
use tile::TileBuilder;
pub use tile::{TILE_CELLS, Tile};

use crate::grid::{CellRange, Grid, GroundRect};
use crate::reader::{LevelReader, vector};
use crate::road::Road;
use crate::stroke::{Stroke, Tool, differing};
use crate::{Error, Heightmap};

pub(crate) const MAX_LAYERS: usize = 16;

pub struct Terrain {
    pub id: Id,
    pub layers: Vec<Id>,
    /// Row by row.
    pub tiles: Vec<Arc<Tile>>,
    pub(crate) grid: Grid,
    pub(crate) roads: Vec<Arc<Road>>,
    base: Arc<BaseTerrain>,
    strokes: Vec<Arc<Stroke>>,
    sculpted: Heights,
}

/// A terrain before any stroke.
struct BaseTerrain {
    /// The fields that decide it.
    fields: Object,
    heights: Heights,
    /// Why the heightmap cannot be used.
    heightmap_error: Option<String>,
}

/// The surface at one point, as it is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ground {
    pub height: f32,
    pub normal: [f32; 3],
    /// The angle from the level, in radians.
    pub slope: f32,
    /// The strongest layer.
    pub layer: Option<Id>,
}

/// The places of a terrain's heights.
pub(crate) fn area_of(terrain: &Object) -> CellRange {
    let size = DVec2::new(terrain.number(&field::COLUMNS), terrain.number(&field::ROWS));
    CellRange { start: IVec2::ZERO, end: size.as_ivec2() }
}

impl BaseTerrain {
    fn read(reader: &LevelReader, id: Id, fields: Object) -> Result<Self, Error> {
        let file = fields.get(&field::HEIGHTMAP).and_then(|it| it.as_blob()).map(|it| reader.blob(it, id));
        let range = fields.value(&field::HEIGHT_RANGE).as_floats().unwrap_or_default().map(f64::from);
        let (heights, heightmap_error) = match file.transpose()?.map(|file| Heightmap::decode(&file)) {
            Some(Ok(heightmap)) => (Heights::of(area_of(&fields), &heightmap, range), None),
            other => (Heights::flat(area_of(&fields)), other.and_then(Result::err)),
        };
        Ok(Self { fields, heights, heightmap_error })
    }
}

/// The strokes that paint, and those that change heights.
fn by_purpose(strokes: &[Arc<Stroke>]) -> (Vec<Arc<Stroke>>, Vec<Arc<Stroke>>) {
    strokes.iter().cloned().partition(|stroke| matches!(stroke.tool, Tool::Paint | Tool::Erase))
}

impl Terrain {
    /// Evaluates a terrain, and shares with `old` all that is the same.
    pub(crate) fn evaluate(
        reader: &mut LevelReader,
        (id, object): (Id, &Object),
        old: Option<&Self>,
    ) -> Result<Self, Error> {
        let fields = object.without(&[field::NAME, field::EXTRAS]);
        let old = old.filter(|old| old.base.fields == fields);
        let base = match old {
            Some(old) => old.base.clone(),
            None => BaseTerrain::read(reader, id, fields)?.into(),
        };
        if let Some(why) = &base.heightmap_error {
            reader.warnings.push(format!("the heightmap of {} is left out: {why}", reader.level.title(id)));
        }
        let mut layers: Vec<Id> = reader.children(id, Kind::Layer).into_iter().map(|(id, _)| id).collect();
        for surplus in layers.split_off(layers.len().min(MAX_LAYERS)) {
            reader.leave_out(surplus, format_args!("a terrain may have at most {MAX_LAYERS} layers"));
        }
        let (old_strokes, old_roads) = old.map_or((&[][..], &[][..]), |old| (&old.strokes, &old.roads));
        let strokes = Stroke::read_all(reader, (id, object), old_strokes)?;
        let roads = Road::read_all(reader, (id, object), old_roads);
        let ((old_paint, old_sculpting), (paint, sculpting)) =
            (by_purpose(old_strokes), by_purpose(&strokes));

        let (area, pitch) = (base.heights.area, object.number(&field::SPACING));
        let grid = Grid { origin: (area.end - 1).as_dvec2() * pitch / -2.0, pitch };
        let before = old.map_or(&base.heights, |old| &old.sculpted);
        let sculptor = Sculptor { grid, base: &base.heights, strokes: &sculpting };
        let sculpted = sculptor.sculpt(before.clone(), &old_sculpting);

        let builder = TileBuilder { grid, heights: &sculpted, layers: &layers, paint: &paint, roads: &roads };
        let indices = tile_indices(area);
        let reusable = old.filter(|old| old.layers == layers);
        let mut reshaped = vec![false; indices.len()];
        for changed in reusable.map(|old| sculpted.changes(&old.sculpted)).unwrap_or_default() {
            let near = changed.grown(2).squares(TILE_CELLS).within(indices).places();
            for index in near.filter(|index| builder.area(*index).grown(1).meets(changed)) {
                reshaped[indices.index(index)] = true;
            }
        }
        let (repainted, rerouted) = (differing(&old_paint, &paint), differing(old_roads, &roads));
        let tile = |(number, index): (usize, IVec2)| {
            let bounds = grid.bounds(builder.area(index).grown(1));
            let is_reached = || {
                repainted.iter().any(|stroke| stroke.is_near(bounds))
                    || rerouted.iter().any(|road| road.spans_near(bounds, road.reach()).next().is_some())
            };
            match reusable {
                Some(old) if !reshaped[number] && !is_reached() => old.tiles[number].clone(),
                _ => Arc::new(builder.tile(index)),
            }
        };
        let tiles = indices.places().collect::<Vec<_>>().into_par_iter().enumerate().map(tile).collect();
        Ok(Self { id, layers, tiles, grid, roads, base, strokes, sculpted })
    }

    /// How many heights there are along X and along Z.
    pub fn size(&self) -> [usize; 2] {
        self.sculpted.area.end.to_array().map(|count| count as usize)
    }

    pub fn spacing(&self) -> f32 {
        self.grid.pitch as f32
    }

    pub(crate) fn bounds(&self) -> GroundRect {
        GroundRect { min: self.grid.origin, max: -self.grid.origin }
    }

    /// Numbers that say where its heights are.
    pub(crate) fn extent(&self) -> [f64; 3] {
        self.grid.origin.extend(self.grid.pitch).to_array()
    }

    /// The tiles that [`Self::ground`] reads within `bounds`.
    pub(crate) fn tiles_in(&self, bounds: GroundRect) -> impl Iterator<Item = &Tile> {
        let indices = tile_indices(self.sculpted.area);
        let met = self.grid.area(bounds).grown(1).squares(TILE_CELLS).within(indices);
        met.places().map(move |index| &*self.tiles[indices.index(index)])
    }

    /// The tile that has `place` and, unless that is on the terrain's far edge, the cell after it.
    fn tile_at(&self, place: IVec2) -> &Tile {
        let indices = tile_indices(self.sculpted.area);
        &self.tiles[indices.index((place / TILE_CELLS).min(indices.end - 1))]
    }

    /// The surface at a point of the terrain's own space, unless that is past its edge.
    pub fn ground(&self, x: f64, z: f64) -> Option<Ground> {
        let point = DVec2::new(x, z);
        if !point.abs().cmple(self.bounds().max).all() {
            return None;
        }
        let place = (point - self.grid.origin) / self.grid.pitch;
        let cell = place.as_ivec2().min(self.sculpted.area.end - 2);
        let (tile, inside) = (self.tile_at(cell), place - cell.as_dvec2());
        // The corner of the cell's triangle that has the right angle, and the way from there into the cell.
        let (corner, way) = if inside.element_sum() <= 1.0 { (cell, 1) } else { (cell + 1, -1) };
        let height = |step: IVec2| f64::from(tile.heights.at(corner + step * way));
        let rise = (DVec2::new(height(IVec2::X), height(IVec2::Y)) - height(IVec2::ZERO)) * f64::from(way);
        let normal = DVec3::new(-rise.x, self.grid.pitch, -rise.y).normalize().as_vec3().to_array();
        Some(Ground {
            height: (height(IVec2::ZERO) + rise.dot(place - corner.as_dvec2())) as f32,
            normal,
            slope: slope(vector(normal)) as f32,
            layer: tile.strongest(cell + inside.round().as_ivec2()).map(|number| self.layers[number]),
        })
    }
}

fn tile_indices(area: CellRange) -> CellRange {
    CellRange { end: area.end - 1, ..area }.squares(TILE_CELLS)
}

/// The angle between a normal and up.
pub(crate) fn slope(normal: DVec3) -> f64 {
    libm::atan2(normal.with_y(0.0).length(), normal.y)
}
