//! Types, and the one place where values become canonical.

use std::{fmt, sync::Arc};

use super::Kind;
use crate::{BlobHash, Id, Value, order};

/// The longest text, in bytes.
pub const MAX_TEXT: usize = 65_536;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Boolean,
    Integer {
        min: i64,
        max: i64,
    },
    Number {
        min: f32,
        max: f32,
    },
    Vector(usize),
    /// A length along each of the three axes.
    Size {
        min: f32,
        max: f32,
    },
    /// A quaternion, `[x, y, z, w]`. Readers normalise it.
    Rotation,
    /// Linear channels from 0 to 1.
    Color(usize),
    Text,
    /// A position among siblings: see [`order`].
    Order,
    Enum(Vec<Arc<str>>),
    /// The id of an object of one of these kinds, or of any kind if there are none.
    Reference(Vec<Kind>),
    Blob,
    List(Box<Type>),
    Map(Box<Type>),
    /// Named members, each optional.
    Struct(Vec<(Arc<str>, Type)>),
    /// Any JSON, kept exactly.
    Json,
}

impl Type {
    pub const NUMBER: Self = Self::Number { min: f32::MIN, max: f32::MAX };
    pub const NOT_NEGATIVE: Self = Self::Number { min: 0.0, max: f32::MAX };
    pub const FRACTION: Self = Self::Number { min: 0.0, max: 1.0 };

    pub fn one_of(names: &[&str]) -> Self {
        Self::Enum(names.iter().map(|name| (*name).into()).collect())
    }

    pub fn reference(kind: Kind) -> Self {
        Self::Reference(vec![kind])
    }

    pub fn list(item: Self) -> Self {
        Self::List(item.into())
    }

    pub fn map(item: Self) -> Self {
        Self::Map(item.into())
    }

    pub fn members<const N: usize>(members: [(&str, Self); N]) -> Self {
        Self::Struct(members.into_iter().map(|(name, ty)| (name.into(), ty)).collect())
    }

    /// Whether a value of it can name a blob.
    pub(crate) fn has_blob(&self) -> bool {
        match self {
            Self::List(item) | Self::Map(item) => item.has_blob(),
            Self::Struct(members) => members.iter().any(|(_, ty)| ty.has_blob()),
            other => *other == Self::Blob,
        }
    }

    /// The type of the value under `key`, for a map or struct.
    pub fn member(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(item) => Some(item),
            Self::Struct(members) => members.iter().find(|(name, _)| **name == *key).map(|(_, ty)| ty),
            _ => None,
        }
    }

    /// The canonical form of `value`, or why it has none.
    pub fn fit(&self, value: &Value) -> Result<Value, String> {
        let floats = |count: usize, min: f32, max: f32| {
            let items = value.as_list().filter(|items| items.len() == count)?;
            let valid = items.iter().all(|item| float(item, min, max).is_some());
            valid.then(|| Value::list(items.iter().map(|item| float(item, min, max))))
        };
        let fitted = match (self, value) {
            (Self::Boolean, Value::Bool(_))
            | (Self::Reference(_), Value::Id(_))
            | (Self::Blob, Value::Blob(_)) => Some(value.clone()),
            (Self::Integer { min, max }, _) => {
                whole(value).filter(|n| (min..=max).contains(&n)).map(Value::Int)
            }
            (Self::Number { min, max }, _) => float(value, *min, *max).map(Value::Float),
            (Self::Vector(count), _) => floats(*count, f32::MIN, f32::MAX),
            (Self::Size { min, max }, _) => floats(3, *min, *max),
            (Self::Color(count), _) => floats(*count, 0.0, 1.0),
            (Self::Rotation, _) => floats(4, -1e9, 1e9).filter(|list| {
                list.as_floats::<4>().is_some_and(|parts| parts.iter().any(|part| part.abs() > 1e-6))
            }),
            (Self::Text, Value::Text(text)) if text.len() > MAX_TEXT => {
                return Err(format!("the text is longer than the limit of {MAX_TEXT} bytes"));
            }
            (Self::Text, Value::Text(_)) => Some(value.clone()),
            (Self::Text, Value::Id(id)) => Some(id.to_string().into()),
            (Self::Order, Value::Text(text)) => order::is_valid(text).then(|| value.clone()),
            (Self::Enum(names), Value::Text(text)) => names.contains(text).then(|| value.clone()),
            (Self::Reference(_), Value::Text(text)) => text.parse::<Id>().ok().map(Value::Id),
            (Self::Blob, Value::Text(text)) => text.parse::<BlobHash>().ok().map(Value::from),
            (Self::List(item), Value::List(items)) => {
                let fit = |(index, value)| item.fit(value).map_err(|why| format!("item {index}: {why}"));
                Some(Value::List(items.iter().enumerate().map(fit).collect::<Result<_, _>>()?))
            }
            (Self::Map(_) | Self::Struct(_), Value::Map(entries)) => {
                let fit = |(key, value): &(Arc<str>, Value)| {
                    let ty = self.member(key).ok_or_else(|| format!("{key:?} is not a member of {self}"))?;
                    Ok((key.clone(), ty.fit(value).map_err(|why| format!("{key}: {why}"))?))
                };
                Some(Value::Map(entries.iter().map(fit).collect::<Result<_, String>>()?))
            }
            (Self::Json, _) => Some(value.try_map_leaves(&json_leaf)?),
            _ => None,
        };
        fitted.ok_or_else(|| format!("expected {self}, found {}", value.excerpt()))
    }

    /// Whether a value of this type can name an object.
    pub fn has_references(&self) -> bool {
        match self {
            Self::Reference(_) => true,
            Self::List(item) | Self::Map(item) => item.has_references(),
            Self::Struct(members) => members.iter().any(|(_, ty)| ty.has_references()),
            _ => false,
        }
    }

    /// Calls `visit` with each reference in `value`, and the kinds that it may name.
    pub fn for_each_reference(&self, value: &Value, visit: &mut impl FnMut(Id, &[Kind])) {
        match (self, value) {
            (Self::Reference(kinds), Value::Id(id)) => visit(*id, kinds),
            (Self::List(item), Value::List(items)) => {
                items.iter().for_each(|value| item.for_each_reference(value, visit));
            }
            (_, Value::Map(entries)) => {
                for (key, value) in entries.iter() {
                    if let Some(ty) = self.member(key) {
                        ty.for_each_reference(value, visit);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Adding zero turns -0 into 0. The range check also refuses NaN and the infinities.
pub(super) fn float(value: &Value, min: f32, max: f32) -> Option<f32> {
    value.as_f32().map(|float| float + 0.0).filter(|float| (min..=max).contains(float))
}

/// JavaScript has only floats, so a whole one counts as an integer.
pub(super) fn whole(value: &Value) -> Option<i64> {
    const EXACT: f64 = (1_u64 << 53) as f64;
    value
        .as_int()
        .or_else(|| value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() <= EXACT).map(|n| n as i64))
}

fn json_leaf(leaf: &Value) -> Result<Value, String> {
    Ok(match leaf {
        Value::Float(float) => return json_leaf(&Value::Double(f64::from(*float))),
        Value::Double(float) if !float.is_finite() => return Err(format!("{float} is not a finite number")),
        Value::Id(id) => id.to_string().into(),
        Value::Blob(hash) => hash.to_string().into(),
        other => other.clone(),
    })
}

fn joined<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Boolean => write!(out, "true or false"),
            Self::Integer { min: i64::MIN, max: i64::MAX } => write!(out, "a whole number"),
            Self::Integer { min, max: i64::MAX } => write!(out, "a whole number of at least {min}"),
            Self::Integer { min, max } => write!(out, "a whole number from {min} to {max}"),
            Self::Number { min: f32::MIN, max: f32::MAX } => write!(out, "a finite number"),
            Self::Number { min, max: f32::MAX } => write!(out, "a number of at least {min}"),
            Self::Number { min: f32::MIN, max } => write!(out, "a number of at most {max}"),
            Self::Number { min, max } => write!(out, "a number from {min} to {max}"),
            Self::Vector(count) => write!(out, "a list of {count} finite numbers"),
            Self::Size { min, max } => write!(out, "a list of 3 numbers from {min} to {max}"),
            Self::Rotation => write!(out, "a quaternion [x, y, z, w] that is not zero"),
            Self::Color(count) => write!(out, "a colour of {count} numbers from 0 to 1"),
            Self::Text => write!(out, "text"),
            Self::Order => write!(out, "an order key of ASCII letters and digits"),
            Self::Enum(names) => write!(out, "one of {}", joined(names, ", ")),
            Self::Reference(kinds) if kinds.is_empty() => write!(out, "the id of an object"),
            Self::Reference(kinds) => write!(out, "the id of a {}", joined(kinds, " or ")),
            Self::Blob => write!(out, "a blob hash"),
            Self::List(item) => write!(out, "a list, each item {item}"),
            Self::Map(item) => write!(out, "a map, each value {item}"),
            Self::Struct(members) => {
                write!(out, "{{{}}}", joined(members.iter().map(|(name, _)| name), ", "))
            }
            Self::Json => write!(out, "any JSON"),
        }
    }
}
