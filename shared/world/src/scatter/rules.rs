//! A scatter's own fields: where its candidates are, which of them may grow, and how each one stands.
//!
//! The plane is cut into cells with one candidate each. All about a candidate is a hash of the seed and its
//! cell, and of those around it if there is a gap to keep. What grows in one cell never changes another.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use glam::{DQuat, DVec2, DVec3, IVec2};
use setdress_model::{Id, Object, Value, field, schema::world};

use super::{Instance, InstanceKey};
use crate::grid::{CellRange, Grid};
use crate::reader::vector;
use crate::stroke::Stroke;

/// How many places in its cell a candidate tries, to keep the gap.
const ATTEMPTS: u64 = 12;
/// The share of a cell's side that a candidate can shift by and still be taken for the same.
const SAME_PLACE: f64 = 0.1;

/// What a random number is for. Each has numbers of its own.
#[derive(Clone, Copy)]
pub(super) enum RandomUse {
    /// With the number of the try.
    Across(u64),
    Down(u64),
    Coverage,
    Scale,
    Spin,
    Lean,
    LeanDirection,
    /// Whether the stroke with this seed picks the cell.
    Stroke(u64),
}

pub(super) struct Rules {
    pub grid: Grid,
    pub coverage: f64,
    pub slopes: RangeInclusive<f64>,
    pub heights: RangeInclusive<f64>,
    pub layer: Option<Id>,
    pub avoided_layer: Option<Id>,
    pub min_road_distance: f64,
    pub max_road_distance: Option<f64>,
    seed: u64,
    gap: f64,
    /// For each listed source, its number among the live ones.
    sources: Vec<Option<u8>>,
    scales: [f64; 2],
    spin: f64,
    tilt: f64,
    alignment: f64,
    height_offset: f64,
}

/// What was done to one instance by hand.
#[derive(Clone, Copy)]
pub(super) struct Exception {
    pub is_removed: bool,
    pub offset: DVec3,
    /// How many of the strokes came before it was moved.
    pub earlier_strokes: usize,
    /// If it states a source, the number of that among the live ones.
    source: Option<Option<u8>>,
    turn: f64,
    resize: f64,
}

impl Exception {
    pub const NONE: Self = Self {
        is_removed: false,
        offset: DVec3::ZERO,
        earlier_strokes: 0,
        source: None,
        turn: 0.0,
        resize: 1.0,
    };

    pub fn read(value: &Value, strokes: &[&Stroke], live_sources: &[Id]) -> Self {
        let source_number = |id| live_sources.iter().position(|it| *it == id).map(|it| it as u8);
        let after = value.get("after").and_then(Value::as_str).unwrap_or_default();
        let number = |name| value.get(name).and_then(Value::as_f64);
        Self {
            is_removed: value.get("removed") == Some(&Value::Bool(true)),
            offset: value.get("offset").and_then(Value::as_floats).map_or(DVec3::ZERO, vector),
            earlier_strokes: strokes.partition_point(|stroke| stroke.order() <= after),
            source: value.get("source").and_then(Value::as_id).map(source_number),
            turn: number("turn").unwrap_or(0.0),
            resize: number("resize").unwrap_or(1.0),
        }
    }
}

impl Rules {
    pub fn read(object: &Object, sources: Vec<Option<u8>>) -> Self {
        let pitch = f64::from(world::pitch(object));
        let range = |min, max| {
            object.value(min).as_f64().unwrap_or(f64::MIN)..=object.value(max).as_f64().unwrap_or(f64::MAX)
        };

        Self {
            grid: Grid { origin: DVec2::ZERO, pitch },
            coverage: object.number(&field::COVERAGE),
            slopes: range(&field::MIN_SLOPE, &field::MAX_SLOPE),
            heights: range(&field::MIN_HEIGHT, &field::MAX_HEIGHT),
            layer: object.id(&field::LAYER),
            avoided_layer: object.id(&field::AVOID_LAYER),
            min_road_distance: object.number(&field::MIN_ROAD_DISTANCE),
            max_road_distance: object.value(&field::MAX_ROAD_DISTANCE).as_f64(),
            seed: object.number(&field::SEED) as u64,
            gap: object.number(&field::GAP),
            sources,
            scales: [object.number(&field::MIN_SCALE), object.number(&field::MAX_SCALE)],
            spin: object.number(&field::SPIN),
            tilt: object.number(&field::TILT),
            alignment: object.number(&field::ALIGNMENT),
            height_offset: object.number(&field::HEIGHT_OFFSET),
        }
    }

    /// From 0 up to, but without, 1.
    pub fn random(&self, cell: IVec2, purpose: RandomUse) -> f64 {
        let purpose = match purpose {
            RandomUse::Across(attempt) => attempt << 33,
            RandomUse::Down(attempt) => attempt << 33 | 1,
            RandomUse::Coverage => 2,
            // 3 picks the source.
            RandomUse::Scale => 4,
            RandomUse::Spin => 5,
            RandomUse::Lean => 6,
            RandomUse::LeanDirection => 7,
            RandomUse::Stroke(seed) => 8 + seed,
        };
        world::random(self.seed, cell.to_array(), purpose)
    }

    /// Where the candidate of each cell is. A cell has none if its neighbours leave no room.
    ///
    /// A cell is no narrower than the gap, so only the eight around it can be in its way, and none of those has
    /// its turn with it. Each of the four turns looks one cell out, so none depends on more than three away.
    pub fn candidates(&self, cells: CellRange) -> Vec<Option<DVec2>> {
        let attempt = |cell, number| {
            let inside = DVec2::new(
                self.random(cell, RandomUse::Across(number)),
                self.random(cell, RandomUse::Down(number)),
            );
            self.grid.corner(cell) + inside * self.grid.pitch
        };
        if self.gap == 0.0 {
            return cells.places().map(|cell| Some(attempt(cell, 0))).collect();
        }
        let all = cells.grown(3);
        let mut candidates: Vec<Option<DVec2>> = vec![None; all.len()];
        for turn in [IVec2::ZERO, IVec2::ONE, IVec2::X, IVec2::Y] {
            for cell in all.places().filter(|cell| cell & 1 == turn) {
                let around = CellRange::square(cell, 1).grown(1).within(all);
                let others = || around.places().filter_map(|other| candidates[all.index(other)]);
                let has_room = |candidate: &DVec2| {
                    others().all(|it| it.distance_squared(*candidate) >= self.gap * self.gap)
                };
                candidates[all.index(cell)] =
                    (0..ATTEMPTS).map(|number| attempt(cell, number)).find(has_room);
            }
        }
        cells.places().map(|cell| candidates[all.index(cell)]).collect()
    }

    /// Whether a cell has the same candidate under both, as after a small change of the gap or the density.
    pub fn shares_candidate(&self, other: &Self, cell: IVec2) -> bool {
        let place = |rules: &Self| rules.candidates(CellRange::square(cell, 1))[0];
        let is_near = |(own, other): (DVec2, DVec2)| own.distance(other) <= self.grid.pitch * SAME_PLACE;
        self.seed == other.seed && place(self).zip(place(other)).is_some_and(is_near)
    }

    /// The instance on a surface, unless its source is deleted. `up` is the way that it is lifted.
    pub fn instance(
        &self,
        key: InstanceKey,
        position: DVec3,
        normal: DVec3,
        up: DVec3,
        exception: Exception,
    ) -> Option<Instance> {
        let random = |purpose| self.random(IVec2::new(key[0], key[1]), purpose);
        let picked = || world::pick_source(&self.sources, self.seed, [key[0], key[1]]).copied();
        let source = exception.source.or_else(picked)??;
        let (sine, cosine) = libm::sincos(random(RandomUse::LeanDirection) * TAU);
        let rotation = aligned(normal, self.alignment)
            * about(DVec3::new(cosine, 0.0, sine), random(RandomUse::Lean) * self.tilt)
            * about(DVec3::Y, (random(RandomUse::Spin) - 0.5) * self.spin + exception.turn);
        let scale = self.scales[0] + (self.scales[1] - self.scales[0]) * random(RandomUse::Scale);
        let position = if self.height_offset == 0.0 { position } else { position + up * self.height_offset };
        Some(Instance {
            key,
            source,
            translation: position.as_vec3().to_array(),
            rotation: Instance::packed(rotation),
            scale: (scale * exception.resize) as f32,
        })
    }
}

/// Unlike glam's, this does not depend on the platform's sine.
fn about(axis: DVec3, angle: f64) -> DQuat {
    let (sine, cosine) = libm::sincos(angle / 2.0);
    DQuat::from_vec4((axis * sine).extend(cosine))
}

/// This share of the turn from up to `normal`.
fn aligned(normal: DVec3, share: f64) -> DQuat {
    about(DVec3::Y.cross(normal).normalize_or(DVec3::X), crate::terrain::slope(normal) * share)
}
