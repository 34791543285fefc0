//! The keys of the root map, and the form of their values.

use std::{fmt, sync::Arc};

use setdress_model::{Field, Id, Object, Value};
use yrs::{Any, any::Number};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    /// `<uuid>`: the fields that the object was created with.
    Record(Id),
    /// `<uuid>/<field>`: a later value, which wins over the record.
    Field(Id, Field),
    /// Anything else, which means nothing.
    Stray(Arc<str>),
}

impl Key {
    pub fn parse(text: &str) -> Self {
        let (head, field) = text.split_once('/').map_or((text, None), |(head, field)| (head, Some(field)));
        match (Id::from_canonical(head), field) {
            (Some(id), None) => Self::Record(id),
            (Some(id), Some(field)) => Self::Field(id, Field::named(field)),
            (None, _) => Self::Stray(text.into()),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Record(id) => id.fmt(formatter),
            Self::Field(id, field) => write!(formatter, "{id}/{field}"),
            Self::Stray(text) => formatter.write_str(text),
        }
    }
}

/// What a field key holds, not yet checked against the schema. `None` unsets the field.
pub(crate) fn read_value(any: &Any) -> Option<Value> {
    match any {
        Any::Null | Any::Undefined => None,
        Any::Buffer(bytes) => Value::unpack(bytes).or_else(|| Some(from_plain(any))),
        _ => Some(from_plain(any)),
    }
}

fn from_plain(any: &Any) -> Value {
    const EXACT: f64 = (1_u64 << 53) as f64;
    match any {
        Any::Null | Any::Undefined => Value::Null,
        Any::Bool(value) => (*value).into(),
        // JavaScript cannot tell 1.0 from 1, so no replica may.
        Any::Number(Number::Float(value)) if value.fract() == 0.0 && value.abs() <= EXACT => {
            (*value as i64).into()
        }
        Any::Number(Number::Float(value)) => (*value).into(),
        Any::Number(Number::Int(value)) => (*value).into(),
        Any::String(text) => text.clone().into(),
        Any::Array(items) => Value::list(items.iter().map(from_plain)),
        Any::Map(entries) => Value::map(entries.iter().map(|(key, item)| (key.as_str(), from_plain(item)))),
        // No type takes this, so the write is held.
        Any::Buffer(_) => f64::NAN.into(),
    }
}

/// A canonical value as its key holds it: plain if that reads back exactly, and otherwise packed.
pub(crate) fn write_value(field: &Field, value: Option<&Value>) -> Any {
    let Some(value) = value else { return Any::Null };
    to_plain(value)
        .filter(|plain| read_value(plain).is_some_and(|read| field.fit(&read).as_ref() == Ok(value)))
        .unwrap_or_else(|| Any::Buffer(value.pack().into()))
}

fn to_plain(value: &Value) -> Option<Any> {
    Some(match value {
        Value::Null => Any::Null,
        Value::Bool(value) => Any::Bool(*value),
        Value::Int(value) if value.unsigned_abs() < 1 << 53 => Any::Number(Number::Int(*value)),
        Value::Int(_) | Value::Decimal(_) => return None,
        // Through its shortest digits, so that 0.8 is 0.8 in JavaScript as it is in level JSON.
        Value::Float(value) => Any::Number(Number::Float(value.to_string().parse().ok()?)),
        Value::Double(value) => Any::Number(Number::Float(*value)),
        Value::Text(text) => Any::String(text.clone()),
        Value::Id(id) => id.to_string().into(),
        Value::Blob(hash) => hash.to_string().into(),
        Value::List(items) => Any::Array(items.iter().map(to_plain).collect::<Option<_>>()?),
        Value::Map(entries) => {
            let entry = |(key, item): &(Arc<str>, Value)| {
                (&**key != "__proto__").then(|| Some((key.to_string(), to_plain(item)?)))?
            };
            Any::Map(Arc::new(entries.iter().map(entry).collect::<Option<_>>()?))
        }
    })
}

/// The fields in a record as they stand, if it is a record at all.
pub(crate) fn record_fields(any: &Any) -> Option<Vec<(Field, Value)>> {
    if let Any::Buffer(bytes) = any { Object::read_record(bytes) } else { None }
}

/// A record as every replica reads it: without what does not fit, and with fields of later versions.
pub(crate) fn read_record(any: &Any) -> Object {
    let fit = |(field, value): (Field, Value)| {
        let value = if field.spec().is_some() { field.fit(&value).ok()? } else { value };
        Some((field, value))
    };
    record_fields(any).into_iter().flatten().filter_map(fit).collect()
}
