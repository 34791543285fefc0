//! A finished square of terrain: sculpted, painted, and levelled under its roads.

use std::sync::Arc;

use glam::{IVec2, Vec3};
use setdress_model::{BlobHash, Id};

use super::heights::Heights;
use super::sculpt::blend;
use crate::grid::{CellRange, Grid, Samples};
use crate::reader::header;
use crate::road::Road;
use crate::stroke::{Stroke, Tool, falloff};

/// How many cells a tile has to a side. Neighbours share the heights along their edge.
pub const TILE_CELLS: i32 = 128;

#[derive(Debug)]
pub struct Tile {
    /// Of what [`Self::encode`] gives.
    pub hash: BlobHash,
    /// The least and the greatest height.
    pub range: [f32; 2],
    pub(crate) area: CellRange,
    /// With one more all round, for the normals.
    pub(crate) heights: Samples,
    /// The layers that show here, each with its number and its share of each place.
    pub(crate) weights: Vec<(usize, Vec<u8>)>,
}

/// What tiles are made from.
pub(super) struct TileBuilder<'a> {
    pub grid: Grid,
    pub heights: &'a Heights,
    pub layers: &'a [Id],
    pub paint: &'a [Arc<Stroke>],
    pub roads: &'a [Arc<Road>],
}

impl TileBuilder<'_> {
    /// The places of the tile at `index`.
    pub fn area(&self, index: IVec2) -> CellRange {
        let square = CellRange::square(index, TILE_CELLS);
        CellRange { end: square.end + 1, ..square }.within(self.heights.area)
    }

    pub fn tile(&self, index: IVec2) -> Tile {
        let area = self.area(index);
        let mut heights = self.heights.read(area.grown(1));
        let mut paint = Paint { area, planes: vec![None; self.layers.len()] };
        let number = |layer: Option<Id>| self.layers.iter().position(|id| Some(*id) == layer);
        for stroke in self.paint {
            if let Some(weights) = stroke.weights(self.grid, area, |place| self.grid.corner(place))
                && let Some(layer) = number(stroke.layer)
            {
                paint.apply(layer, stroke.tool == Tool::Paint, &weights);
            }
        }
        let inside = heights.area.within(self.heights.area);
        for road in self.roads {
            let Some(nearest_points) = road.nearest_points(self.grid, inside) else { continue };
            for (place, height) in heights.area.places().zip(&mut heights.values) {
                let (distance, level) =
                    nearest_points[inside.index(place.clamp(inside.start, inside.end - 1))];
                if distance <= road.reach() {
                    let max_deviation = road.max_deviation(distance);
                    *height = height.clamp(level - max_deviation, level + max_deviation);
                }
            }
            if let Some(layer) = number(road.layer) {
                // The paint fades within one cell, which hides the steps of the grid.
                let edge = (road.half_width + self.grid.pitch).min(road.reach());
                let weight =
                    |place| falloff(nearest_points[inside.index(place)].0, road.half_width, edge) as f32;
                paint.apply(layer, true, &Samples { area, values: area.places().map(weight).collect() });
            }
        }
        let widen = |[low, high]: [f32; 2], place| [low.min(heights.at(place)), high.max(heights.at(place))];
        let range = area.places().fold([f32::MAX, f32::MIN], widen);
        let mut tile = Tile { hash: BlobHash([0; 32]), range, area, heights, weights: paint.finish() };
        tile.hash = BlobHash::of(&tile.encode());
        tile
    }
}

/// The share that each layer has of each place. The first layer has what the others leave.
struct Paint {
    area: CellRange,
    planes: Vec<Option<Vec<f32>>>,
}

impl Paint {
    fn apply(&mut self, layer: usize, adds: bool, weights: &Samples) {
        let area = self.area;
        if adds && layer > 0 {
            self.planes[layer].get_or_insert_with(|| vec![0.0; area.len()]);
        }
        for (number, plane) in self.planes.iter_mut().enumerate() {
            let Some(plane) = plane.as_mut().filter(|_| adds || number == layer) else { continue };
            let target = if adds && number == layer { 1.0 } else { 0.0 };
            weights.for_each_positive(|place, weight| {
                let share = &mut plane[area.index(place)];
                *share = blend(*share, target, weight);
            });
        }
    }

    fn finish(self) -> Vec<(usize, Vec<u8>)> {
        let mut rest = vec![u8::MAX; self.area.len()];
        let mut weights = Vec::new();
        for (number, plane) in self.planes.iter().enumerate() {
            let take = |(share, rest): (&f32, &mut u8)| {
                let share = ((share * 255.0 + 0.5) as u8).min(*rest);
                *rest -= share;
                share
            };
            weights.push((number, plane.iter().flatten().zip(&mut rest).map(take).collect::<Vec<_>>()));
        }
        if let Some((_, first)) = weights.first_mut() {
            *first = rest;
        }
        weights.retain(|(_, plane)| plane.iter().any(|&share| share > 0));
        weights
    }
}

impl Tile {
    /// The form that thin clients draw from.
    pub fn encode(&self) -> Vec<u8> {
        let sizes = [self.area.size().x as usize, self.area.size().y as usize, self.weights.len()];
        let mut bytes = header(b"SDTL", sizes.into_iter().chain(self.weights.iter().map(|it| it.0)));
        let start = bytes.len();
        bytes.resize(start + self.heights.values.len() * 4, 0);
        for (bytes, height) in bytes[start..].as_chunks_mut().0.iter_mut().zip(&self.heights.values) {
            *bytes = height.to_le_bytes();
        }
        for (_, plane) in &self.weights {
            bytes.extend(plane);
        }
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    }

    pub(crate) fn normal(&self, place: IVec2, spacing: f32) -> Vec3 {
        let fall = |step: IVec2| self.heights.at(place - step) - self.heights.at(place + step);
        Vec3::new(fall(IVec2::X), 2.0 * spacing, fall(IVec2::Y)).normalize_or(Vec3::Y)
    }

    /// The number of the layer with the most weight at a place. Of equals, the last.
    pub(crate) fn strongest(&self, place: IVec2) -> Option<usize> {
        self.weights.iter().max_by_key(|(_, plane)| plane[self.area.index(place)]).map(|(number, _)| *number)
    }

    pub(crate) fn weight(&self, layer: usize, place: IVec2) -> f32 {
        let plane = self.weights.iter().find(|(number, _)| *number == layer);
        plane.map_or(0.0, |(_, plane)| plane[self.area.index(place)].into())
    }
}
