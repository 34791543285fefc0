//! Roads: splines, cut into short straight lines.

use std::sync::Arc;

use glam::{DVec2, DVec3, Vec3Swizzles};
use setdress_model::{Id, Kind, Object, field, schema::world::check_work};

use crate::grid::{CellRange, Grid, GroundRect, along};
use crate::reader::{LevelReader, points_in, vector};

/// A span is cut into lines of about this many metres, but into no more than [`MAX_LINES`].
const LINE_LENGTH: f64 = 2.0;
const MAX_LINES: f64 = 32.0;
/// The rise of a bank over its run, at the edge of the road.
const BANK_SLOPE: f64 = 0.3;

pub(crate) struct Road {
    id: Id,
    pub object: Object,
    pub half_width: f64,
    pub shoulder: f64,
    pub layer: Option<Id>,
    spans: Vec<Span>,
}

/// The curve from one point of the path to the next.
pub(crate) struct Span {
    bounds: GroundRect,
    points: Vec<DVec3>,
}

impl Span {
    fn lines(&self) -> impl Iterator<Item = [DVec3; 2]> {
        self.points.windows(2).map(|pair| [pair[0], pair[1]])
    }

    /// Whether its middle passes nearer to `point` than `distance`.
    pub fn passes(&self, point: DVec2, distance: f64) -> bool {
        self.bounds.grown(distance).meets(GroundRect::around([point]))
            && self.lines().any(|line| nearest(line, point).xz().distance(point) < distance)
    }
}

fn nearest(line: [DVec3; 2], point: DVec2) -> DVec3 {
    line[0].lerp(line[1], along(line.map(Vec3Swizzles::xz), point))
}

impl Road {
    /// The roads of a terrain, in order. Those of `known` that have not changed are shared.
    pub fn read_all(reader: &mut LevelReader, terrain: (Id, &Object), known: &[Arc<Self>]) -> Vec<Arc<Self>> {
        let mut roads = Vec::new();
        for (id, object) in reader.children(terrain.0, Kind::Road) {
            if let Some(road) = known.iter().find(|road| road.id == id && road.object == *object) {
                roads.push(road.clone());
                continue;
            }
            match Self::read(id, object, terrain.1) {
                Ok(road) => roads.push(Arc::new(road)),
                Err(why) => reader.leave_out(id, why),
            }
        }
        roads
    }

    /// How far the ground may be from the road's height at `distance` from its middle: a bank that steepens
    /// across the shoulder. Ground within that is left alone, so a road changes nothing in its own export.
    pub fn max_deviation(&self, distance: f64) -> f32 {
        let past_edge = distance - self.half_width;
        if past_edge <= 0.0 {
            return 0.0;
        }
        let rise = BANK_SLOPE * past_edge * self.shoulder / (self.shoulder - past_edge).max(0.0);
        rise.min(f32::MAX.into()) as f32
    }

    fn read(id: Id, object: &Object, terrain: &Object) -> Result<Self, String> {
        let path: Vec<DVec3> = points_in(object, &field::PATH).into_iter().map(vector).collect();
        let span = |end: usize| {
            let controls = [end.saturating_sub(2), end - 1, end, (end + 1).min(path.len() - 1)];
            let count = (path[end - 1].distance(path[end]) / LINE_LENGTH).ceil().clamp(1.0, MAX_LINES);
            let point = |step| catmull_rom(controls.map(|index| path[index]), f64::from(step) / count);
            let points: Vec<DVec3> = (0..=count as u32).map(point).collect();
            Span { bounds: GroundRect::around(points.iter().map(|point| point.xz())), points }
        };
        let road = Self {
            id,
            object: object.clone(),
            half_width: object.number(&field::WIDTH) / 2.0,
            shoulder: object.number(&field::SHOULDER),
            layer: object.id(&field::LAYER),
            spans: (1..path.len()).map(span).collect(),
        };
        let points = road.spans.iter().flat_map(|span| &span.points).map(|point| point.as_vec3().to_array());
        check_work(&points.collect::<Vec<_>>(), road.reach() as f32, terrain)?;
        Ok(road)
    }

    /// How far from its middle it changes the terrain.
    pub fn reach(&self) -> f64 {
        self.half_width + self.shoulder
    }

    pub fn spans_near(&self, bounds: GroundRect, distance: f64) -> impl Iterator<Item = &Span> {
        self.spans.iter().filter(move |span| span.bounds.grown(distance).meets(bounds))
    }

    /// For each place of `area`, the distance to the middle of the road and its height there. Places out of
    /// [reach](Self::reach) may have an infinite distance.
    pub fn nearest_points(&self, grid: Grid, area: CellRange) -> Option<Vec<(f64, f32)>> {
        let spans: Vec<&Span> = self.spans_near(grid.bounds(area), self.reach()).collect();
        if spans.is_empty() {
            return None;
        }
        let mut nearest_points = vec![(f64::INFINITY, 0.0); area.len()];
        for line in spans.into_iter().flat_map(Span::lines) {
            let bounds = GroundRect::around(line.map(Vec3Swizzles::xz)).grown(self.reach());
            for place in grid.area(bounds).within(area).places() {
                let point = grid.corner(place);
                let middle = nearest(line, point);
                let (distance, best) = (middle.xz().distance(point), &mut nearest_points[area.index(place)]);
                if distance < best.0 {
                    *best = (distance, middle.y as f32);
                }
            }
        }
        Some(nearest_points)
    }
}

/// The uniform Catmull-Rom spline, from `from` at 0 to `to` at 1.
fn catmull_rom([before, from, to, after]: [DVec3; 4], at: f64) -> DVec3 {
    let (leaving, arriving, step) = ((to - before) / 2.0, (after - from) / 2.0, to - from);
    from + (leaving + (3.0 * step - 2.0 * leaving - arriving + (leaving + arriving - 2.0 * step) * at) * at)
        * at
}
