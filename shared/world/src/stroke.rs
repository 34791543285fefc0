//! Strokes, and how strongly each one marks a place.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use glam::{DVec2, DVec3, IVec2, Vec3Swizzles};
use setdress_model::{BlobHash, Id, Kind, Object, field, schema::world::check_work};

use crate::grid::{CellRange, Grid, GroundRect, Samples};
use crate::reader::{Digest, LevelReader, points_in, vector};
use crate::{Error, Heightmap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tool {
    /// By this many metres, which may be negative.
    Raise(f32),
    Flatten(f32),
    Smooth,
    Paint,
    Erase,
}

/// A straight part of a stroke. A stamp of a brush image has no length.
#[derive(Clone, Copy)]
pub(crate) struct StrokeSegment {
    pub ends: [DVec3; 2],
    pub normal: DVec3,
}

impl StrokeSegment {
    /// As seen from above.
    pub fn line(&self) -> [DVec2; 2] {
        self.ends.map(Vec3Swizzles::xz)
    }
}

pub(crate) struct Stroke {
    pub id: Id,
    object: Object,
    image: Option<BlobHash>,
    /// Of all that the stroke's effect depends on.
    pub hash: BlobHash,
    pub tool: Tool,
    pub layer: Option<Id>,
    pub seed: u64,
    pub segments: Vec<StrokeSegment>,
    pub radius: f64,
    /// How far from its segments it has any effect.
    pub reach: f64,
    pub bounds: GroundRect,
    strength: f64,
    hardness: f64,
    /// With what takes an offset in metres to the image's square from -1 to 1.
    brush: Option<(Arc<Heightmap>, DVec2)>,
}

impl Stroke {
    /// The strokes of a terrain or a scatter, in order. Those of `known` that have not changed are shared.
    pub fn read_all(
        reader: &mut LevelReader,
        (holder_id, holder): (Id, &Object),
        known: &[Arc<Self>],
    ) -> Result<Vec<Arc<Self>>, Error> {
        let known: HashMap<Id, &Arc<Self>> = known.iter().map(|stroke| (stroke.id, stroke)).collect();
        let mut strokes = Vec::new();
        for (id, object) in reader.children(holder_id, Kind::Stroke) {
            let texture = object.id(&field::BRUSH).and_then(|texture| reader.level.get(texture));
            let image = texture.and_then(|texture| texture.get(&field::IMAGE)?.as_blob());
            let brush = match image {
                Some(image) => Some(reader.brush(image, id)?),
                None => None,
            };
            if let Some(&known) = known.get(&id).filter(|it| it.object == *object && it.image == image) {
                strokes.push(known.clone());
                continue;
            }
            let brush = brush.transpose().map_err(|why| format!("its brush cannot be used, as {why}"));
            match brush.and_then(|brush| Self::read(id, object, holder, image.zip(brush))) {
                Ok(stroke) => strokes.push(Arc::new(stroke)),
                Err(why) => reader.leave_out(id, why),
            }
        }
        Ok(strokes)
    }

    fn read(
        id: Id,
        object: &Object,
        holder: &Object,
        brush: Option<(BlobHash, Arc<Heightmap>)>,
    ) -> Result<Self, String> {
        let (points, normals) = (points_in(object, &field::POINTS), points_in(object, &field::NORMALS));
        let radius = object.number(&field::RADIUS);
        check_work(&points, radius as f32, holder)?;
        let height = object.value(&field::HEIGHT).as_f32();
        let tool = match object.text(&field::TOOL) {
            Some("raise") => Tool::Raise(height.unwrap_or(1.0)),
            Some("lower") => Tool::Raise(-height.unwrap_or(1.0)),
            Some("flatten") => Tool::Flatten(height.or(points.first().map(|it| it[1])).unwrap_or_default()),
            Some("smooth") => Tool::Smooth,
            Some("erase") => Tool::Erase,
            _ => Tool::Paint,
        };
        let is_swept = brush.is_none() && points.len() > 1;
        let segment = |index: usize| StrokeSegment {
            ends: [points[index - usize::from(is_swept)], points[index]].map(vector),
            normal: normals.get(index).map_or(DVec3::Y, |normal| vector(*normal).normalize_or(DVec3::Y)),
        };
        let (image, brush) = brush.unzip();
        let reach = if brush.is_some() { radius * std::f64::consts::SQRT_2 } else { radius };
        let (sine, cosine) = libm::sincos(object.number(&field::ANGLE));
        Ok(Self {
            id,
            object: object.clone(),
            image,
            hash: Digest::default().add(object.bytes()).add(image.map_or([0; 32], |it| it.0)).finish(),
            tool,
            layer: object.id(&field::LAYER),
            seed: object.number(&field::SEED) as u64,
            segments: (usize::from(is_swept)..points.len()).map(segment).collect(),
            radius,
            reach,
            bounds: GroundRect::around(points.iter().map(|point| vector(*point).xz())).grown(reach),
            strength: object.number(&field::STRENGTH),
            hardness: object.number(&field::HARDNESS),
            brush: brush.map(|brush| (brush, DVec2::new(cosine, sine) / radius)),
        })
    }

    pub fn order(&self) -> &str {
        self.object.text(&field::ORDER).unwrap_or("a0")
    }

    /// The effect, from 0 to 1, at `offset` along the surface from a segment and this far from it, squared.
    #[inline]
    pub fn weight(&self, offset: DVec2, distance_squared: f64) -> f32 {
        if distance_squared >= self.reach * self.reach {
            return 0.0;
        }
        let shape = match &self.brush {
            None => falloff(distance_squared.sqrt(), self.radius * self.hardness, self.radius),
            Some((image, turn)) => match turn.rotate(offset) {
                place if place.abs().max_element() > 1.0 => 0.0,
                place => image.sample((place + 1.0) / 2.0 * image.last()),
            },
        };
        (shape * self.strength) as f32
    }

    pub fn is_near(&self, bounds: GroundRect) -> bool {
        self.bounds.meets(bounds)
            && self.segments.iter().any(|segment| bounds.is_near(segment.line(), self.reach))
    }

    /// The effect on each place of `within` that it may reach. `point` says where in its cell a place is.
    pub fn weights(&self, grid: Grid, within: CellRange, point: impl Fn(IVec2) -> DVec2) -> Option<Samples> {
        let bounds = grid.bounds(within);
        if !bounds.meets(self.bounds) {
            return None;
        }
        let lines =
            self.segments.iter().map(StrokeSegment::line).filter(|line| bounds.is_near(*line, self.reach));
        let covered = |line| grid.area(GroundRect::around(line).grown(self.reach)).within(within);
        let lines: Vec<_> = lines.map(|line| (line, covered(line))).collect();
        let area = lines.iter().fold(CellRange::default(), |all, (_, area)| all.joined(*area));
        if area.is_empty() {
            return None;
        } else if self.brush.is_some() {
            let mut values = vec![0.0_f32; area.len()];
            for ([centre, _], covered) in lines {
                for place in covered.places() {
                    let (offset, value) = (point(place) - centre, &mut values[area.index(place)]);
                    *value = value.max(self.weight(offset, offset.length_squared()));
                }
            }
            return Some(Samples { area, values });
        }
        // The round brush is strongest at the nearest segment, so only distances need comparing.
        let mut field = DistanceField::new(area, point);
        for (line, covered) in lines {
            field.add_line(line, covered);
        }
        let values = field.squares.into_iter().map(|it| self.weight(DVec2::ZERO, it)).collect();
        Some(Samples { area, values })
    }
}

/// The squared distance from each place to the nearest of some lines. Most of an evaluation is spent here, so
/// it is laid out for the compiler to vectorise.
struct DistanceField {
    area: CellRange,
    across: Vec<f64>,
    down: Vec<f64>,
    squares: Vec<f64>,
}

impl DistanceField {
    fn new(area: CellRange, point: impl Fn(IVec2) -> DVec2) -> Self {
        let (mut across, mut down) = (Vec::with_capacity(area.len()), Vec::with_capacity(area.len()));
        for row in area.rows() {
            across.extend(area.columns().map(|column| point(IVec2::new(column, row)).x));
            down.extend(area.columns().map(|column| point(IVec2::new(column, row)).y));
        }
        Self { area, across, down, squares: vec![f64::MAX; area.len()] }
    }

    fn add_line(&mut self, [from, to]: [DVec2; 2], covered: CellRange) {
        let step = to - from;
        let scaled = step / step.length_squared().max(f64::MIN_POSITIVE);
        // Unlike `min`, this has no care for NaN to slow it.
        let lesser = |first: f64, second: f64| if first < second { first } else { second };
        if covered.is_empty() {
            return;
        }
        for row in covered.rows() {
            let start = self.area.index(covered.start.with_y(row));
            let run = start..start + covered.size().x as usize;
            let points = self.across[run.clone()].iter().zip(&self.down[run.clone()]);
            for (square, (x, y)) in self.squares[run].iter_mut().zip(points) {
                let (x, y) = (x - from.x, y - from.y);
                let along = (x * scaled.x + y * scaled.y).clamp(0.0, 1.0);
                let (x, y) = (x - step.x * along, y - step.y * along);
                *square = lesser(x * x + y * y, *square);
            }
        }
    }
}

/// 1 up to `inner`, then smoothly down to 0 at `outer`.
#[inline]
pub(crate) fn falloff(distance: f64, inner: f64, outer: f64) -> f64 {
    if distance <= inner {
        return 1.0;
    }
    let left = ((outer - distance) / (outer - inner)).max(0.0);
    left * left * (3.0 - 2.0 * left)
}

/// What only one of the two lists holds. The rest is in the same order in both, since order is a field.
pub(crate) fn differing<'a, T>(old: &'a [Arc<T>], new: &'a [Arc<T>]) -> Vec<&'a T> {
    let same = old.iter().zip(new).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
    let only = |own: &'a [Arc<T>], other: &[Arc<T>]| {
        let other: HashSet<_> = other[same..].iter().map(Arc::as_ptr).collect();
        own[same..].iter().filter(move |it| !other.contains(&Arc::as_ptr(it))).map(Arc::as_ref)
    };
    only(old, new).chain(only(new, old)).collect()
}
