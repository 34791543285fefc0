//! Which candidates of some cells grow: on a terrain, or on the surfaces that strokes describe.

use glam::{DVec2, DVec3, IVec2, Vec3Swizzles};

use super::Instance;
use super::rules::{Exception, RandomUse, Rules};
use crate::grid::{CellRange, Grid, GroundRect, along};
use crate::reader::vector;
use crate::road::Span;
use crate::stroke::{Stroke, StrokeSegment, Tool};
use crate::terrain::{Terrain, slope};

/// One of the six ways along an axis. A surface takes its cells from the plane that it most nearly faces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Face(pub i32);

impl Face {
    pub const UP: Self = Self(0);
    pub const ALL: [Self; 6] = [Self(0), Self(1), Self(2), Self(3), Self(4), Self(5)];

    pub fn of(normal: DVec3) -> Self {
        let facing = |face: &Self| face.flatten(normal).z * if face.0 < 3 { 1.0 } else { -1.0 };
        Self::ALL.into_iter().rev().max_by(|a, b| facing(a).total_cmp(&facing(b))).unwrap_or(Self::UP)
    }

    /// A point as its place in the plane and then its depth. It is its own inverse.
    pub fn flatten(self, point: DVec3) -> DVec3 {
        match self.0 % 3 {
            0 => point.xzy(),
            1 => point.zyx(),
            _ => point,
        }
    }

    pub fn line(self, segment: &StrokeSegment) -> [DVec2; 2] {
        segment.ends.map(|end| self.flatten(end).xy())
    }
}

pub(super) struct ScatterPlacement<'a> {
    pub rules: &'a Rules,
    pub cells: CellRange,
    /// The candidate of each.
    pub candidates: Vec<Option<DVec2>>,
    pub strokes: &'a [&'a Stroke],
    /// What was done by hand to the one cell that is asked for. Roads clear such an instance where it now
    /// stands, and the other rules spare it.
    pub exception: Option<Exception>,
}

impl ScatterPlacement<'_> {
    fn exception(&self) -> Exception {
        self.exception.unwrap_or(Exception::NONE)
    }

    /// Each stroke, with how far from its candidate it finds an instance.
    fn strokes(&self) -> impl Iterator<Item = (&Stroke, DVec3)> {
        let Exception { offset, earlier_strokes, .. } = self.exception();
        self.strokes.iter().enumerate().map(move |(index, stroke)| {
            let erases_after_move = stroke.tool == Tool::Erase && index >= earlier_strokes;
            (*stroke, if erases_after_move { offset } else { DVec3::ZERO })
        })
    }

    fn picks(&self, stroke: &Stroke, cell: IVec2, weight: f32) -> bool {
        self.rules.random(cell, RandomUse::Stroke(stroke.seed)) < f64::from(weight)
    }

    fn allows(&self, height: f64, slope: f64) -> bool {
        self.rules.heights.contains(&height) && self.rules.slopes.contains(&slope)
    }

    pub fn on_terrain(&self, terrain: &Terrain) -> Vec<Instance> {
        let (rules, cells, offset) = (self.rules, self.cells, self.exception().offset);
        let candidate = |cell| self.candidates[cells.index(cell)];
        let mut painted: Vec<bool> =
            cells.places().map(|cell| rules.random(cell, RandomUse::Coverage) < rules.coverage).collect();
        let moved = |by: DVec3| Grid { origin: by.xz(), ..rules.grid };
        for (stroke, shift) in self.strokes() {
            let shifted = |cell| candidate(cell).unwrap_or_default() + shift.xz();
            let Some(weights) = stroke.weights(moved(shift), cells, shifted) else { continue };
            weights.for_each_positive(|cell, weight| {
                if self.picks(stroke, cell, weight) {
                    painted[cells.index(cell)] = stroke.tool == Tool::Paint;
                }
            });
        }

        let bounds = moved(offset).bounds(cells);
        let too_near = RoadMargins::near(terrain, bounds, rules.min_road_distance);
        let near_enough =
            rules.max_road_distance.map(|distance| RoadMargins::near(terrain, bounds, distance));
        let grow = |cell: IVec2| {
            let point = candidate(cell)? + offset.xz();
            let ground = terrain.ground(point.x, point.y).filter(|_| !too_near.contains(point))?;
            let obeys = self.allows(ground.height.into(), ground.slope.into())
                && rules.layer.is_none_or(|layer| ground.layer == Some(layer))
                && rules.avoided_layer.is_none_or(|layer| ground.layer != Some(layer))
                && near_enough.as_ref().is_none_or(|near_enough| near_enough.contains(point));
            if !obeys && self.exception.is_none() {
                return None;
            }
            let position = DVec3::new(point.x, f64::from(ground.height) + offset.y, point.y);
            rules.instance(
                [cell.x, cell.y, 0, 0],
                position,
                vector(ground.normal),
                DVec3::Y,
                self.exception(),
            )
        };
        cells.places().filter(|cell| painted[cells.index(*cell)]).filter_map(grow).collect()
    }

    /// A cell can hold several instances here, such as one on each floor of a house.
    pub fn on_strokes(&self, face: Face) -> Vec<Instance> {
        let (rules, cells, offset) = (self.rules, self.cells, self.exception().offset);
        let mut stacks: Vec<Vec<(DVec3, DVec3)>> = vec![Vec::new(); cells.len()];
        for (stroke, shift) in self.strokes() {
            if stroke.tool == Tool::Erase {
                self.erase(stroke, shift, face, &mut stacks);
                continue;
            }
            for (cell, (weight, position, normal)) in cells.places().zip(self.surface(stroke, face)) {
                let stack = &mut stacks[cells.index(cell)];
                if self.picks(stroke, cell, weight)
                    && stack.iter().all(|(other, _)| other.distance(position) > rules.grid.pitch)
                {
                    stack.push((position, normal));
                }
            }
        }
        let grow = |cell: IVec2, (position, normal): (DVec3, DVec3)| {
            if self.exception.is_none() && !self.allows(position.y, slope(normal)) {
                return None;
            }
            let depth = (face.flatten(position).z / rules.grid.pitch).round() as i32;
            rules.instance(
                [cell.x, cell.y, depth, face.0],
                position + offset,
                normal,
                normal,
                self.exception(),
            )
        };
        let stacks = cells.places().zip(stacks);
        stacks.flat_map(|(cell, stack)| stack.into_iter().filter_map(move |it| grow(cell, it))).collect()
    }

    /// The cells that a segment may reach once their instances are moved by `shift`.
    fn reached(&self, line: [DVec2; 2], reach: f64, shift: DVec2) -> CellRange {
        let (grid, line) = (self.rules.grid, line.map(|end| end - shift));
        if !grid.bounds(self.cells).is_near(line, reach) {
            return CellRange::default();
        }
        grid.area(GroundRect::around(line).grown(reach)).within(self.cells)
    }

    /// For each cell, a stroke's weight at its candidate, which lies on the plane of the nearest segment.
    fn surface(&self, stroke: &Stroke, face: Face) -> Vec<(f32, DVec3, DVec3)> {
        let mut found = vec![(0.0, DVec3::ZERO, DVec3::Y); self.cells.len()];
        let mut distances = vec![f64::MAX; self.cells.len()];
        for segment in stroke.segments.iter().filter(|segment| Face::of(segment.normal) == face) {
            let (line, normal) = (face.line(segment), face.flatten(segment.normal));
            for cell in self.reached(line, stroke.reach, DVec2::ZERO).places() {
                let index = self.cells.index(cell);
                let Some(candidate) = self.candidates[index] else { continue };
                let centre = face.flatten(segment.ends[0].lerp(segment.ends[1], along(line, candidate)));
                let across = candidate - centre.xy();
                let offset = across.extend(-across.dot(normal.xy()) / normal.z);
                found[index].0 = stroke.weight(across, offset.length_squared()).max(found[index].0);
                if offset.length_squared() < distances[index] {
                    distances[index] = offset.length_squared();
                    (found[index].1, found[index].2) = (face.flatten(centre + offset), segment.normal);
                }
            }
        }
        found
    }

    fn erase(&self, stroke: &Stroke, offset: DVec3, face: Face, stacks: &mut [Vec<(DVec3, DVec3)>]) {
        for segment @ StrokeSegment { ends: [from, to], .. } in &stroke.segments {
            let way = (to - from).normalize_or_zero();
            for cell in self.reached(face.line(segment), stroke.reach, face.flatten(offset).xy()).places() {
                stacks[self.cells.index(cell)].retain(|(position, _)| {
                    let away = position + offset - from;
                    let away = away - way * away.dot(way).clamp(0.0, from.distance(*to));
                    !self.picks(stroke, cell, stroke.weight(face.flatten(away).xy(), away.length_squared()))
                });
            }
        }
    }
}

/// The ground within some distance of the edge of a road.
struct RoadMargins<'a>(Vec<(&'a Span, f64)>);

impl<'a> RoadMargins<'a> {
    fn near(terrain: &'a Terrain, bounds: GroundRect, distance: f64) -> Self {
        let spans = terrain.roads.iter().flat_map(|road| {
            let distance = road.half_width + distance;
            road.spans_near(bounds, distance).map(move |span| (span, distance))
        });
        Self(spans.collect())
    }

    fn contains(&self, point: DVec2) -> bool {
        self.0.iter().any(|(span, distance)| span.passes(point, *distance))
    }
}
