//! Strokes on heights, and the least that must be done again when the strokes change.
//!
//! A stroke that comes after all others is applied to the heights as they stand. Any other change is
//! replayed from the heightmap, in the area that it can have reached. Only smoothing reads a neighbour, so only
//! smoothing widens that area: forwards to find what has changed, and backwards to find what that was made from.

use std::sync::Arc;

use rayon::prelude::*;

use super::heights::Heights;
use crate::grid::{CellRange, Grid, Samples};
use crate::stroke::{Stroke, Tool, differing};

/// More areas than this are replayed as one.
const MAX_AREAS: usize = 16;

pub(super) struct Sculptor<'a> {
    pub grid: Grid,
    /// The heights before any stroke.
    pub base: &'a Heights,
    pub strokes: &'a [Arc<Stroke>],
}

impl Sculptor<'_> {
    /// The heights after all strokes, given those after the `earlier` ones.
    pub fn sculpt(&self, mut heights: Heights, earlier: &[Arc<Stroke>]) -> Heights {
        let kept = earlier.iter().zip(self.strokes).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        if kept == earlier.len() {
            for stroke in &self.strokes[kept..] {
                self.apply(&mut heights, stroke, self.base.area);
            }
            return heights;
        }
        let changed = differing(earlier, self.strokes).into_iter().map(|stroke| self.area(stroke));
        let reached = merged(changed).into_iter().map(|area| self.spread(area, &self.strokes[kept..]));
        for area in merged(reached) {
            heights.copy(&self.replay(area), area);
        }
        heights
    }

    fn area(&self, stroke: &Stroke) -> CellRange {
        self.grid.area(stroke.bounds).within(self.base.area)
    }

    /// How many places away a stroke reads heights.
    fn kernel(&self, stroke: &Stroke) -> i32 {
        match stroke.tool {
            Tool::Smooth => ((stroke.radius / self.grid.pitch / 4.0) as i32).clamp(1, 8),
            _ => 0,
        }
    }

    /// Where a difference in `area` can have got to after these strokes.
    fn spread(&self, area: CellRange, strokes: &[Arc<Stroke>]) -> CellRange {
        let smoothing = strokes.iter().filter(|stroke| stroke.tool == Tool::Smooth);
        smoothing.fold(area, |area, it| area.joined(area.grown(self.kernel(it)).within(self.area(it))))
    }

    /// Heights that are right in `area`.
    fn replay(&self, mut needed: CellRange) -> Heights {
        let mut to_apply = Vec::new();
        for stroke in self.strokes.iter().rev() {
            let area = self.area(stroke).within(needed);
            if !area.is_empty() {
                to_apply.push((stroke, area));
                needed = needed.joined(area.grown(self.kernel(stroke)));
            }
        }
        let mut heights = self.base.clone();
        for (stroke, area) in to_apply.into_iter().rev() {
            self.apply(&mut heights, stroke, area);
        }
        heights
    }

    fn apply(&self, heights: &mut Heights, stroke: &Stroke, within: CellRange) {
        let pieces: Vec<CellRange> = heights.pieces(self.area(stroke).within(within)).collect();
        let sculpted = |piece| {
            let weights = stroke.weights(self.grid, piece, |place| self.grid.corner(place))?;
            let mut samples = heights.read(weights.area);
            let means =
                (stroke.tool == Tool::Smooth).then(|| means(heights, samples.area, self.kernel(stroke)));
            weights.for_each_positive(|place, weight| {
                let height = &mut samples.values[weights.area.index(place)];
                *height = match (stroke.tool, &means) {
                    (Tool::Raise(by), _) => *height + by * weight,
                    (Tool::Flatten(target), _) => blend(*height, target, weight),
                    (_, Some(means)) => blend(*height, means.at(place), weight),
                    _ => *height,
                };
            });
            Some(samples)
        };
        // All is read before anything is written, since smoothing reads across blocks.
        let changed: Vec<Samples> = pieces.into_par_iter().with_min_len(2).filter_map(sculpted).collect();
        for samples in &changed {
            heights.write(samples);
        }
    }
}

/// Exactly `to` at a weight of 1, and exactly `from` where the two are equal.
pub(super) fn blend(from: f32, to: f32, weight: f32) -> f32 {
    if weight >= 1.0 { to } else { from + (to - from) * weight }
}

/// The mean of the square around each place. Each sum is made afresh, so none depends on where `area` starts.
fn means(heights: &Heights, area: CellRange, kernel: i32) -> Samples {
    let (around, side) = (heights.read(area.grown(kernel)), 2 * kernel as usize + 1);
    let width = area.size().x as usize;
    let mut across = vec![0.0; width * around.area.size().y as usize];
    for (sums, row) in across.chunks_mut(width).zip(around.values.chunks(width + side - 1)) {
        for run in row.windows(width) {
            sums.iter_mut().zip(run).for_each(|(sum, height)| *sum += f64::from(*height));
        }
    }
    let mut sums = vec![0.0; area.len()];
    for run in across.windows(area.len()).step_by(width) {
        sums.iter_mut().zip(run).for_each(|(sum, line)| *sum += line);
    }
    Samples { area, values: sums.into_iter().map(|sum: f64| (sum / (side * side) as f64) as f32).collect() }
}

/// Few areas that hold all of these, and do not meet.
fn merged(areas: impl IntoIterator<Item = CellRange>) -> Vec<CellRange> {
    let mut apart: Vec<CellRange> = Vec::new();
    for mut area in areas.into_iter().filter(|area| !area.is_empty()) {
        let is_full = apart.len() == MAX_AREAS;
        while let Some(index) = apart.iter().position(|other| is_full || other.meets(area)) {
            area = area.joined(apart.swap_remove(index));
        }
        apart.push(area);
    }
    apart
}
