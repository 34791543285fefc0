//! Values as plain JSON or MessagePack, where ids and hashes are text.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor},
    ser,
};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, Value, json};

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Int(value) => value.serialize(serializer),
            // `1` reads better than `1.0`, and the schema makes a float of it again.
            Self::Float(value) if value.fract() == 0.0 && value.abs() < 1e7 => {
                (*value as i32).serialize(serializer)
            }
            Self::Float(value) if value.is_finite() => value.serialize(serializer),
            Self::Float(value) => serializer.collect_str(value),
            Self::Double(value) if value.is_finite() => value.serialize(serializer),
            Self::Double(value) => serializer.collect_str(value),
            Self::Decimal(text) if serializer.is_human_readable() => {
                RawValue::from_string(text.to_string()).map_err(ser::Error::custom)?.serialize(serializer)
            }
            Self::Decimal(text) => serializer.serialize_bytes(text.as_bytes()),
            Self::Text(text) => text.serialize(serializer),
            Self::Id(id) => id.serialize(serializer),
            Self::Blob(hash) => hash.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

/// In JSON this needs the raw text, so it does not work inside `flatten` or an internally tagged enum.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            json::parse(&Box::<RawValue>::deserialize(deserializer)?, 0).map_err(de::Error::custom)
        } else {
            Binary { depth: 0 }.deserialize(deserializer)
        }
    }
}

impl std::str::FromStr for Value {
    type Err = serde_json::Error;

    /// Parses JSON, keeping every number exactly.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        json::parse(serde_json::from_str(text)?, 0)
    }
}

pub(super) fn too_deep<E: de::Error>() -> E {
    E::custom(format_args!("a value nests deeper than the limit of {MAX_DEPTH}"))
}

/// A number from its JSON text, if that is what `bytes` are.
pub(super) fn decimal(bytes: &[u8]) -> Option<Value> {
    let text = serde_json::from_slice::<&RawValue>(bytes).ok()?.get();
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit()).then(|| json::number(text))
}

#[derive(Clone, Copy)]
struct Binary {
    depth: usize,
}

impl Binary {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth < MAX_DEPTH { Ok(Self { depth: self.depth + 1 }) } else { Err(too_deep()) }
    }
}

impl<'de> DeserializeSeed<'de> for Binary {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Binary {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON could hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or_else(|_| Value::Decimal(value.to_string().into()), Value::Int))
    }

    fn visit_f32<E>(self, value: f32) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Value, E> {
        decimal(bytes).ok_or_else(|| E::custom("binary data in a value must be the digits of a number"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut entries = Vec::new();
        while let Some(key) = access.next_key::<String>()? {
            entries.push((key, access.next_value_seed(inner)?));
        }
        Ok(Value::map(entries))
    }
}

impl utoipa::PartialSchema for Value {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        utoipa::openapi::ObjectBuilder::new()
            .schema_type(utoipa::openapi::schema::SchemaType::AnyValue)
            .into()
    }
}

impl utoipa::ToSchema for Value {}
