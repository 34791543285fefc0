//! What evaluating a level would take, told from its fields alone.

use std::f64::consts::PI;

use setdress_model::{Id, Kind, Level, Object, field, schema::world::pitch};

use crate::reader::{points_in, vector};
use crate::scatter::MAX_INSTANCES;
use crate::terrain::area_of;
use crate::world::MAX_HEIGHTS;
use crate::{Instance, World};

/// A height is kept as sculpted and again in its tile, beside the weights of its layers.
const BYTES_PER_HEIGHT: usize = 10;

impl World {
    /// About how many bytes of memory an update from nothing to `level` takes at its peak. It evaluates nothing.
    pub fn cost(level: &Level) -> u64 {
        let is_placed = |terrain: Id| level.users_by(terrain, field::TERRAIN).next().is_some();
        let terrains = level.of_kind(Kind::Terrain).into_iter().filter(|(id, _)| is_placed(*id));
        let heights: usize = terrains.map(|(_, terrain)| area_of(terrain).len()).sum();
        let mut instances = 0.0;
        for (id, scatter) in level.of_kind(Kind::Scatter) {
            let terrain = level.parent(id);
            if scatter.flag(&field::VISIBLE) && terrain.is_none_or(is_placed) {
                let ground = covered_ground(level, (id, scatter), terrain.and_then(|id| level.get(id)));
                instances += ground / f64::from(pitch(scatter)).powi(2);
            }
        }
        let instances = (instances as usize).min(MAX_INSTANCES);
        (heights.min(MAX_HEIGHTS) * BYTES_PER_HEIGHT + instances * size_of::<Instance>()) as u64
    }
}

/// The square metres that a scatter grows on, as if no strokes overlapped and no rule or eraser thinned it.
fn covered_ground(level: &Level, (id, scatter): (Id, &Object), terrain: Option<&Object>) -> f64 {
    let strokes = crate::edit::strokes(level, id).filter_map(|stroke| level.get(stroke));
    let painted: f64 = strokes.filter(|it| it.text(&field::TOOL) != Some("erase")).map(swept_ground).sum();
    let Some(terrain) = terrain else { return painted };
    let whole = area_of(terrain).len() as f64 * terrain.number(&field::SPACING).powi(2);
    whole.min(whole * scatter.number(&field::COVERAGE) + painted)
}

fn swept_ground(stroke: &Object) -> f64 {
    let (points, radius) = (points_in(stroke, &field::POINTS), stroke.number(&field::RADIUS));
    let length: f64 = points.windows(2).map(|pair| vector(pair[0]).distance(vector(pair[1]))).sum();
    (PI * radius + 2.0 * length) * radius * stroke.number(&field::STRENGTH)
}
