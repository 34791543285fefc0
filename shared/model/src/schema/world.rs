//! The limits of terrain, strokes, roads and scatter, which keep any one object quick to evaluate.

use crate::{BlobHash, Field, Id, Kind, Level, Object, Value, field};

/// How many heights a terrain may have along a side.
pub const MAX_SAMPLES: i64 = 8193;
/// How many points a stroke or a road may have.
pub const MAX_POINTS: usize = 1024;
/// How many meshes and prefabs a scatter may list.
pub const MAX_SOURCES: usize = 64;
/// How far from its origin a point may be along any axis, in metres.
pub const MAX_COORDINATE: f32 = 500_000.0;
/// How many heights or instances one stroke may pass over, counting each again for each of its points.
pub const MAX_STROKE_WORK: f64 = 500e6;

/// The fields of a terrain that say where its heights are.
pub const EXTENT: [Field; 3] = [field::COLUMNS, field::ROWS, field::SPACING];

/// The terrain whose heights an object changes, if it is a stroke that does.
pub fn sculpted_terrain(object: &Object) -> Option<Id> {
    let sculpts = matches!(object.text(&field::TOOL), Some("raise" | "lower" | "smooth" | "flatten"));
    object.id(&field::PARENT).filter(|_| sculpts)
}

/// A scatter's random number for one cell and one purpose, from 0 up to, but without, 1.
#[inline]
pub fn random(seed: u64, [column, row]: [i32; 2], purpose: u64) -> f64 {
    let place = u64::from(column as u32) << 32 | u64::from(row as u32);
    (mix(mix(mix(seed) ^ purpose) ^ place) >> 11) as f64 / (1_u64 << 53) as f64
}

/// The last step of SplitMix64.
#[inline]
fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}

/// Which of a scatter's sources a cell grows.
pub fn pick_source<T>(sources: &[T], seed: u64, cell: [i32; 2]) -> Option<&T> {
    const PURPOSE: u64 = 3;
    sources.get((random(seed, cell, PURPOSE) * sources.len() as f64) as usize)
}

/// The points of a list or a map, in order.
pub fn points(value: &Value) -> Vec<[f32; 3]> {
    let keyed = value.as_map().unwrap_or_default().iter().map(|(_, point)| point);
    value.as_list().unwrap_or_default().iter().chain(keyed).filter_map(Value::as_floats).collect()
}

/// The distance between the heights of a terrain, or the side of the square that a scatter gives an instance.
pub fn pitch(holder: &Object) -> f32 {
    let number = |field| holder.value(&field).as_f32().unwrap_or(1.0);
    match holder.kind() {
        Some(Kind::Terrain) => number(field::SPACING),
        _ => number(field::DENSITY).sqrt().recip().max(number(field::GAP)),
    }
}

/// The fields of a scatter that decide which instance a cell has. An exception is about the instance of one layout.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout([Value; 3]);

impl Layout {
    pub const FIELDS: [Field; 3] = [field::DENSITY, field::GAP, field::SEED];

    pub fn of(scatter: &Object) -> Self {
        Self(Self::FIELDS.map(|field| field.fit(&scatter.value(&field)).unwrap_or(Value::Null)))
    }

    /// The layout that an exception states, or else this one.
    #[must_use]
    pub fn stated_in(&self, exception: &Value) -> Self {
        let stated =
            |field: Field| Some((field.clone(), exception.get("layout")?.get(&field.to_string())?.clone()));
        Self::of(&self.fields().overlaid(&Self::FIELDS.into_iter().filter_map(stated).collect()))
    }

    pub fn fields(&self) -> Object {
        Self::FIELDS.into_iter().zip(self.0.clone()).collect()
    }

    pub(crate) fn to_value(&self) -> Value {
        Value::map(Self::FIELDS.iter().map(Field::to_string).zip(self.0.clone()))
    }

    /// What ends the key of one of its instances whose cell is the key of another layout's exception.
    pub fn number(&self) -> i32 {
        let [first, second, third, ..] = BlobHash::of(self.fields().bytes()).0;
        i32::from_le_bytes([first, second, third, 0])
    }
}

/// Refuses a stroke or a road that is too much work in `holder`, its terrain or scatter.
pub fn check_work(points: &[[f32; 3]], radius: f32, holder: &Object) -> Result<(), String> {
    let pitch = f64::from(pitch(holder));
    let side = |field| holder.value(&field).as_f64().unwrap_or_default();
    let all = match holder.kind() {
        Some(Kind::Terrain) => side(field::COLUMNS) * side(field::ROWS),
        _ => f64::MAX,
    };
    // Evaluation works in squares of this many to a side, so even a thin stroke costs their width.
    let across = 2.0 * f64::from(radius) / pitch + 64.0;
    let step = |(from, to): (&[f32; 3], &[f32; 3])| {
        let length: f64 = from.iter().zip(to).map(|(from, to)| f64::from((to - from).abs())).sum();
        ((length / pitch + across) * across).min(all)
    };
    let work: f64 = points.first().into_iter().chain(points).zip(points).map(step).sum();
    if work > MAX_STROKE_WORK {
        return Err(format!(
            "it passes over {work:.0} places, more than the limit of {MAX_STROKE_WORK}; use fewer points \
             or make it narrower"
        ));
    }
    Ok(())
}

/// Whether an instance's key is spelled as evaluation spells it: a cell, and perhaps the number of a layout.
fn is_instance_key(key: &str) -> bool {
    let is_number = |text: &str| text.parse::<i32>().is_ok_and(|number| number.to_string() == text);
    matches!(key.split(',').count(), 2..=5) && key.split(',').all(is_number)
}

/// What the type of a field cannot say about its value. `level` has it applied.
pub(crate) fn check(level: &Level, id: Id, field: &Field, value: &Value) -> Result<(), String> {
    let Some(object) = level.object(id) else { return Ok(()) };
    let at_most = |limit: usize, what: &str| {
        let keys = || object.names().filter(|it| it.number == field.number).take(limit + 1).count();
        let count = if field.key().is_some() { keys() } else { value.as_list().map_or(0, <[_]>::len) };
        if count > limit { Err(format!("there are more {what} than the limit of {limit}")) } else { Ok(()) }
    };
    let near = |value: &Value| {
        let mut farthest = 0.0_f32;
        value.for_each_leaf(&mut |leaf| farthest = farthest.max(leaf.as_f32().unwrap_or_default().abs()));
        if farthest > MAX_COORDINATE {
            return Err(format!("{farthest} is farther than the limit of {MAX_COORDINATE} metres"));
        }
        Ok(())
    };
    let work = || {
        let radius = object.value(&field::RADIUS).as_f32().unwrap_or_default();
        let holder = level.parent(id).and_then(|parent| level.object(parent));
        holder.map_or(Ok(()), |holder| check_work(&points(&object.value(&field::POINTS)), radius, holder))
    };
    match field.whole() {
        field::INSTANCES | field::BLEND => Err("only baking sets it, from a terrain or a scatter".to_owned()),
        field::POINTS => at_most(MAX_POINTS, "points").and_then(|()| near(value)).and_then(|()| work()),
        field::NORMALS => at_most(MAX_POINTS, "normals"),
        field::PATH => at_most(MAX_POINTS, "points").and_then(|()| near(value)),
        field::SOURCES => at_most(MAX_SOURCES, "sources"),
        field::HEIGHT_RANGE => near(value),
        field::RADIUS => work(),
        field::EXCEPTIONS if !field.key().is_some_and(is_instance_key) => {
            Err("the key of an instance is whole numbers with commas between, such as \"12,-34\"".to_owned())
        }
        field::EXCEPTIONS => ["offset", "turn"].iter().filter_map(|name| value.get(name)).try_for_each(near),
        _ => Ok(()),
    }
}
