//! The heights of a whole terrain, in blocks that copies share until one of them writes.

use std::sync::Arc;

use glam::{DVec2, IVec2};
use rayon::prelude::*;

use crate::Heightmap;
use crate::grid::{CellRange, Samples};

pub(super) const BLOCK: i32 = 64;

#[derive(Clone)]
pub(super) struct Heights {
    pub area: CellRange,
    blocks: Vec<Arc<[f32]>>,
}

impl Heights {
    pub fn flat(area: CellRange) -> Self {
        let block: Arc<[f32]> = vec![0.0; (BLOCK * BLOCK) as usize].into();
        Self { area, blocks: vec![block; area.squares(BLOCK).len()] }
    }

    /// A heightmap, stretched from corner to corner.
    pub fn of(area: CellRange, heightmap: &Heightmap, [low, high]: [f64; 2]) -> Self {
        let stretch: DVec2 = heightmap.last() / (area.end - 1).as_dvec2();
        let height =
            |place: IVec2| (low + heightmap.sample(place.as_dvec2() * stretch) * (high - low)) as f32;
        let indices: Vec<IVec2> = area.squares(BLOCK).places().collect();
        let block = |index| CellRange::square(index, BLOCK).places().map(height).collect();
        Self { area, blocks: indices.into_par_iter().map(block).collect() }
    }

    /// The parts of `area` that are each in one block.
    pub fn pieces(&self, area: CellRange) -> impl Iterator<Item = CellRange> + use<> {
        let area = area.within(self.area);
        area.squares(BLOCK).places().map(move |index| CellRange::square(index, BLOCK).within(area))
    }

    /// The number of the block that holds `place`, and the area that the block stands for.
    fn locate(&self, place: IVec2) -> (usize, CellRange) {
        (self.area.squares(BLOCK).index(place / BLOCK), CellRange::square(place / BLOCK, BLOCK))
    }

    /// A place past the terrain's edge has the height of the nearest one inside.
    pub fn read(&self, area: CellRange) -> Samples {
        let mut values = Vec::with_capacity(area.len());
        for row in area.rows() {
            let mut column = area.start.x;
            while column < area.end.x {
                let place = IVec2::new(column, row).clamp(IVec2::ZERO, self.area.end - 1);
                let (number, block) = self.locate(place);
                let end = if place.x == column { block.within(self.area).end.x } else { column + 1 };
                let count = end.min(area.end.x) - column;
                values.extend_from_slice(&self.blocks[number][block.index(place)..][..count as usize]);
                column += count;
            }
        }
        Samples { area, values }
    }

    /// `samples` must be in one block.
    pub fn write(&mut self, Samples { area, values }: &Samples) {
        let (number, block) = self.locate(area.start);
        let heights = Arc::make_mut(&mut self.blocks[number]);
        for (row, values) in area.rows().zip(values.chunks(area.size().x as usize)) {
            heights[block.index(area.start.with_y(row))..][..values.len()].copy_from_slice(values);
        }
    }

    /// Makes `area` as it is in `other`.
    pub fn copy(&mut self, other: &Self, area: CellRange) {
        for piece in self.pieces(area) {
            match self.locate(piece.start) {
                (number, _) if Arc::ptr_eq(&self.blocks[number], &other.blocks[number]) => {}
                (number, block) if block == piece => self.blocks[number] = other.blocks[number].clone(),
                _ => self.write(&other.read(piece)),
            }
        }
    }

    /// Areas that hold every place whose height is another in `other`.
    pub fn changes(&self, other: &Self) -> Vec<CellRange> {
        let blocks = self.area.squares(BLOCK).places().zip(self.blocks.iter().zip(&other.blocks));
        let changed =
            blocks.filter(|(_, (own, other))| !Arc::ptr_eq(own, other)).map(|(index, (own, other))| {
                let places = CellRange::square(index, BLOCK).places().zip(own.iter().zip(other.iter()));
                let differing = places.filter(|(_, (own, other))| own.to_bits() != other.to_bits());
                differing
                    .fold(CellRange::default(), |all, (place, _)| all.joined(CellRange::square(place, 1)))
            });
        changed.collect()
    }
}
