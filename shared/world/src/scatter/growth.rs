//! Which candidates of some cells grow: on a terrain, or on the surfaces that strokes describe.

use glam::{DVec2, DVec3, IVec2, Vec3Swizzles};

use super::Instance;
use super::species::{Exception, Roll, Species};
use crate::lattice::{Area, Bounds, Lattice, along};
use crate::reading::vector;
use crate::road::Span;
use crate::stroke::{Step, Stroke, Tool};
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

    pub fn line(self, step: &Step) -> [DVec2; 2] {
        step.ends.map(|end| self.flatten(end).xy())
    }
}

pub(super) struct Growth<'a> {
    pub species: &'a Species,
    pub cells: Area,
    /// The candidate of each.
    pub spots: Vec<Option<DVec2>>,
    pub strokes: &'a [&'a Stroke],
    /// What was done by hand to the one cell that is asked for. Roads clear such an instance where it now
    /// stands, and the other rules spare it.
    pub edit: Option<Exception>,
}

impl Growth<'_> {
    fn exception(&self) -> Exception {
        self.edit.unwrap_or(Exception::NONE)
    }

    /// Each stroke, with how far from its candidate it finds an instance.
    fn strokes(&self) -> impl Iterator<Item = (&Stroke, DVec3)> {
        let Exception { offset, earlier_strokes, .. } = self.exception();
        self.strokes.iter().enumerate().map(move |(index, stroke)| {
            (
                *stroke,
                if stroke.tool == Tool::Erase && index >= earlier_strokes { offset } else { DVec3::ZERO },
            )
        })
    }

    fn marks(&self, stroke: &Stroke, cell: IVec2, weight: f32) -> bool {
        self.species.roll(cell, Roll::Stroke(stroke.seed)) < f64::from(weight)
    }

    fn suits(&self, height: f64, slope: f64) -> bool {
        self.species.heights.contains(&height) && self.species.slopes.contains(&slope)
    }

    pub fn on_terrain(&self, terrain: &Terrain) -> Vec<Instance> {
        let (species, cells, offset) = (self.species, self.cells, self.exception().offset);
        let spot = |cell| self.spots[cells.index(cell)];
        let mut painted: Vec<bool> =
            cells.places().map(|cell| species.roll(cell, Roll::Coverage) < species.coverage).collect();
        let moved = |by: DVec3| Lattice { origin: by.xz(), ..species.lattice };
        for (stroke, shift) in self.strokes() {
            let Some(weights) =
                stroke.mark(moved(shift), cells, |cell| spot(cell).unwrap_or_default() + shift.xz())
            else {
                continue;
            };
            weights.for_each_marked(|cell, weight| {
                if self.marks(stroke, cell, weight) {
                    painted[cells.index(cell)] = stroke.tool == Tool::Paint;
                }
            });
        }

        let bounds = moved(offset).bounds(cells);
        let cleared = Verges::near(terrain, bounds, species.min_road_distance);
        let lined = species.max_road_distance.map(|distance| Verges::near(terrain, bounds, distance));
        let grow = |cell: IVec2| {
            let spot = spot(cell)? + offset.xz();
            let ground = terrain.ground(spot.x, spot.y).filter(|_| !cleared.hold(spot))?;
            let obeys = self.suits(ground.height.into(), ground.slope.into())
                && species.layer.is_none_or(|layer| ground.layer == Some(layer))
                && species.avoided_layer.is_none_or(|layer| ground.layer != Some(layer))
                && lined.as_ref().is_none_or(|lined| lined.hold(spot));
            (obeys || self.edit.is_some()).then_some(())?;
            let position = DVec3::new(spot.x, f64::from(ground.height) + offset.y, spot.y);
            species.instance([cell.x, cell.y, 0, 0], position, vector(ground.normal), self.exception())
        };
        cells.places().filter(|cell| painted[cells.index(*cell)]).filter_map(grow).collect()
    }

    /// A cell can hold several instances here, such as one on each floor of a house.
    pub fn on_strokes(&self, face: Face) -> Vec<Instance> {
        let (species, cells, offset) = (self.species, self.cells, self.exception().offset);
        let mut stacks: Vec<Vec<(DVec3, DVec3)>> = vec![Vec::new(); cells.len()];
        for (stroke, shift) in self.strokes() {
            if stroke.tool == Tool::Erase {
                self.erase(stroke, shift, face, &mut stacks);
                continue;
            }
            for (cell, (weight, position, normal)) in cells.places().zip(self.surface(stroke, face)) {
                let stack = &mut stacks[cells.index(cell)];
                if self.marks(stroke, cell, weight)
                    && stack.iter().all(|(other, _)| other.distance(position) > species.lattice.pitch)
                {
                    stack.push((position, normal));
                }
            }
        }
        let grow = |cell: IVec2, (position, normal): (DVec3, DVec3)| {
            (self.edit.is_some() || self.suits(position.y, slope(normal))).then_some(())?;
            let depth = (face.flatten(position).z / species.lattice.pitch).round() as i32;
            species.instance([cell.x, cell.y, depth, face.0], position + offset, normal, self.exception())
        };
        let stacks = cells.places().zip(stacks);
        stacks.flat_map(|(cell, stack)| stack.into_iter().filter_map(move |it| grow(cell, it))).collect()
    }

    /// The cells that a step may reach once their instances are moved by `shift`.
    fn reached(&self, line: [DVec2; 2], reach: f64, shift: DVec2) -> Area {
        let (lattice, line) = (self.species.lattice, line.map(|end| end - shift));
        match lattice.bounds(self.cells).is_near(line, reach) {
            true => lattice.area(Bounds::around(line).grown(reach)).within(self.cells),
            false => Area::default(),
        }
    }

    /// For each cell, a stroke's weight at its candidate, which lies on the plane of the nearest step.
    fn surface(&self, stroke: &Stroke, face: Face) -> Vec<(f32, DVec3, DVec3)> {
        let mut found = vec![(0.0, DVec3::ZERO, DVec3::Y); self.cells.len()];
        let mut distances = vec![f64::MAX; self.cells.len()];
        for step in stroke.steps.iter().filter(|step| Face::of(step.normal) == face) {
            let (line, normal) = (face.line(step), face.flatten(step.normal));
            for cell in self.reached(line, stroke.reach, DVec2::ZERO).places() {
                let index = self.cells.index(cell);
                let Some(spot) = self.spots[index] else { continue };
                let centre = face.flatten(step.ends[0].lerp(step.ends[1], along(line, spot)));
                let across = spot - centre.xy();
                let offset = across.extend(-across.dot(normal.xy()) / normal.z);
                found[index].0 = stroke.weight(across, offset.length_squared()).max(found[index].0);
                if offset.length_squared() < distances[index] {
                    distances[index] = offset.length_squared();
                    (found[index].1, found[index].2) = (face.flatten(centre + offset), step.normal);
                }
            }
        }
        found
    }

    fn erase(&self, stroke: &Stroke, offset: DVec3, face: Face, stacks: &mut [Vec<(DVec3, DVec3)>]) {
        for step @ Step { ends: [from, to], .. } in &stroke.steps {
            let way = (to - from).normalize_or_zero();
            for cell in self.reached(face.line(step), stroke.reach, face.flatten(offset).xy()).places() {
                stacks[self.cells.index(cell)].retain(|(position, _)| {
                    let away = position + offset - from;
                    let away = away - way * away.dot(way).clamp(0.0, from.distance(*to));
                    !self.marks(stroke, cell, stroke.weight(face.flatten(away).xy(), away.length_squared()))
                });
            }
        }
    }
}

/// The ground within some distance of the edge of a road.
struct Verges<'a>(Vec<(&'a Span, f64)>);

impl<'a> Verges<'a> {
    fn near(terrain: &'a Terrain, bounds: Bounds, distance: f64) -> Self {
        let spans = terrain.roads.iter().flat_map(|road| {
            let distance = road.half_width + distance;
            road.spans_near(bounds, distance).map(move |span| (span, distance))
        });
        Self(spans.collect())
    }

    fn hold(&self, point: DVec2) -> bool {
        self.0.iter().any(|(span, distance)| span.passes(point, *distance))
    }
}
