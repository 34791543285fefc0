//! When two values are the same but for what a trip through an editor does to them.

use glam::DAffine3;
use setdress_model::{Field, Object, Transform, Value, field};

use crate::error::{Error, Problem, Result};

/// Blender moves an untouched transform by up to half of this.
const TOLERANCE: f64 = 2e-4;
/// Blender cuts names to this many bytes, and further to make room for a suffix.
pub const NAME_LIMIT: usize = 63;
const SUFFIX_ROOM: usize = 8;

/// A base can name blobs that the level has no more, as after a trip through level JSON. What cannot
/// be compared counts as changed.
pub fn false_if_blob_missing(is_same: Result<bool>) -> Result<bool> {
    match is_same {
        Err(Error { problem: Problem::Unreadable { cause, .. }, .. })
            if cause.kind() == std::io::ErrorKind::NotFound =>
        {
            Ok(false)
        }
        other => other,
    }
}

/// A name without the `.001` that tells namesakes apart, and no longer than a cut one.
pub fn stem(name: &str) -> &str {
    let is_counter = |suffix: &str| suffix.len() >= 3 && suffix.bytes().all(|byte| byte.is_ascii_digit());
    let stem = name.rsplit_once('.').filter(|(_, suffix)| is_counter(suffix)).map_or(name, |(stem, _)| stem);
    &stem[..stem.floor_char_boundary(NAME_LIMIT - SUFFIX_ROOM)]
}

/// How far apart two positions of this size may be and still count as one.
pub fn position_tolerance(magnitude: f64) -> f64 {
    TOLERANCE + magnitude.abs() * 4.0 * f64::from(f32::EPSILON)
}

pub fn same_position(first: &DAffine3, second: &DAffine3) -> bool {
    first.translation.abs_diff_eq(second.translation, position_tolerance(first.translation.length()))
}

/// Compares matrices, since a flipped quaternion or a mirror on another axis changes no pose.
pub fn same_pose(first: &DAffine3, second: &DAffine3) -> bool {
    (0..3).all(|axis| {
        let (first, second) = (first.matrix3.col(axis), second.matrix3.col(axis));
        first.abs_diff_eq(second, 2.0 * TOLERANCE * first.length())
    })
}

pub fn same_transform(first: &Object, second: &Object) -> bool {
    let [first, second] = [first, second].map(|node| Transform::of(node).matrix());
    same_position(&first, &second) && same_pose(&first, &second)
}

/// Whether two objects show the same in a field, set or by default.
pub fn same_field(first: &Object, second: &Object, field: &Field) -> bool {
    match field.whole() {
        _ if first.get(field) == second.get(field) => true,
        field::EXTRAS | field::COMPONENTS => false,
        field::TRANSLATION | field::ROTATION | field::SCALE => {
            let only = |node: &Object| Object::default().with(field.clone(), node.value(field));
            same_transform(&only(first), &only(second))
        }
        _ => same_numbers(&first.value(field), &second.value(field)),
    }
}

/// A file has a component as a map of its properties, which reads back with the bare `components.NAME` set. This is
/// `new` without that, wherever `old` had properties alone and `new` still has some.
pub fn without_implied_components(old: &Object, new: &Object) -> Object {
    if !old.has(&field::COMPONENTS) {
        return new.clone();
    }
    let has_properties =
        |object: &Object, name: &Field| object.names().any(|it| it != *name && name.contains(&it));
    let is_implied = |field: &Field| {
        field.whole() == field::COMPONENTS
            && field.key().is_some_and(|key| !key.contains('.'))
            && old.get(field).is_none()
            && has_properties(old, field)
            && has_properties(new, field)
    };
    new.fields().filter(|(field, _)| !is_implied(field)).collect()
}

/// Whether the values are equal but for rounding to 32 bits and back.
pub fn same_numbers(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::List(first), Value::List(second)) => {
            first.len() == second.len() && first.iter().zip(&**second).all(|(a, b)| same_numbers(a, b))
        }
        (Value::Map(first), Value::Map(second)) => {
            first.len() == second.len()
                && first.iter().zip(&**second).all(|(a, b)| a.0 == b.0 && same_numbers(&a.1, &b.1))
        }
        (Value::Int(first), Value::Int(second)) => first == second,
        _ => match first.as_f64().zip(second.as_f64()) {
            Some((first, second)) => (first - second).abs() <= 1e-5 * first.abs().max(1.0),
            None => first == second,
        },
    }
}
