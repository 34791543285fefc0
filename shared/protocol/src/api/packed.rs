//! Levels, changes and writes with their values packed, for Rust at both ends.
//!
//! This form is exact, carries deleted objects, and is many times quicker to read than JSON.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use setdress_model::{Delta, Field, Held, Id, Level, Object, Reason, Seen, Value, Write, merge::Space};

use crate::{
    Malformed,
    lib0::{Reader, Write as _},
};

/// The media type of this form.
pub const PACKED: &str = "application/x-setdress";

const VERSION: u8 = 1;

/// Reads what [`pack_deltas`] or [`pack_level`] wrote. The objects are as the sender says: see
/// [`checked`] for a sender that is not trusted.
pub fn unpack_deltas(bytes: &[u8]) -> Result<Vec<Delta>, Malformed> {
    let mut reader = versioned(bytes)?;
    std::iter::from_fn(|| (!reader.0.is_empty()).then(|| read_delta(&mut reader))).collect()
}

/// Each id in a packed level with its object's bytes, without copying them.
pub fn packed_objects(bytes: &[u8]) -> Result<Vec<(Id, &[u8])>, Malformed> {
    let mut reader = versioned(bytes)?;
    let next = |reader: &mut _| read_parts(reader).map(|(id, _, object)| (id, object));
    std::iter::from_fn(|| (!reader.0.is_empty()).then(|| next(&mut reader))).collect()
}

fn versioned(bytes: &[u8]) -> Result<Reader<'_>, Malformed> {
    let mut reader = Reader(bytes);
    if reader.byte()? == VERSION {
        Ok(reader)
    } else {
        Err(Malformed("the packed form is of another version"))
    }
}

fn read_parts<'a>(reader: &mut Reader<'a>) -> Result<(Id, &'a [u8], &'a [u8]), Malformed> {
    let id = reader.bytes()?.try_into().map_err(|_| Malformed("an id is not 16 bytes"))?;
    Ok((Id::from_bytes(id), reader.bytes()?, reader.bytes()?))
}

fn read_delta(reader: &mut Reader) -> Result<Delta, Malformed> {
    let (id, before, after) = read_parts(reader)?;
    Ok(Delta { id, before: Object::from_bytes(before), after: Object::from_bytes(after) })
}

fn pack<'a>(parts: impl Iterator<Item = (Id, &'a [u8], &'a [u8])>) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    out.push(VERSION);
    for (id, before, after) in parts {
        [&id.as_bytes()[..], before, after].into_iter().for_each(|part| out.bytes(part));
    }
    out
}

pub fn pack_deltas(deltas: &[Delta]) -> Vec<u8> {
    pack(deltas.iter().map(|delta| (delta.id, &delta.before.bytes()[..], &delta.after.bytes()[..])))
}

/// Every object, deleted ones too, as the change that makes them from nothing.
pub fn pack_level(level: &Level) -> Vec<u8> {
    pack(level.all().map(|(id, object)| (id, &[][..], &object.bytes()[..])))
}

pub fn unpack_level(bytes: &[u8]) -> Result<Level, Malformed> {
    Ok(packed_objects(bytes)?.into_iter().map(|(id, object)| (id, Object::from_bytes(object))).collect())
}

/// A packed object from anyone, made canonical, or why it is no object.
pub fn checked(bytes: &[u8]) -> Result<Object, String> {
    let fields = if bytes.is_empty() {
        Vec::new()
    } else {
        Object::read_record(bytes).ok_or("it is not a packed object")?
    };
    let fit = |(field, value): (Field, Value)| {
        Ok((field.clone(), field.fit(&value).map_err(|why| format!("{field}: {why}"))?))
    };
    fields.into_iter().map(fit).collect()
}

/// A value that may be unset. Plain forms cannot tell that from the `null` that extras may hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Bytes", try_from = "Bytes")]
pub struct PackedValue(pub Option<Value>);

impl From<PackedValue> for Bytes {
    fn from(value: PackedValue) -> Self {
        value.0.map(|value| value.pack()).unwrap_or_default().into()
    }
}

impl TryFrom<Bytes> for PackedValue {
    type Error = Malformed;

    fn try_from(bytes: Bytes) -> Result<Self, Malformed> {
        let value =
            (!bytes.is_empty()).then(|| Value::unpack(&bytes).ok_or(Malformed("a packed value is damaged")));
        value.transpose().map(Self)
    }
}

/// A [`Write`]. One that is stale is sent as having seen NaN, which no field holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackedWrite(Id, Field, Option<PackedValue>, PackedValue);

impl From<Write> for PackedWrite {
    fn from(write: Write) -> Self {
        let seen = match write.seen {
            Seen::Current => None,
            Seen::Value(value) => Some(PackedValue(value)),
            Seen::Stale | Seen::Held(..) => Some(PackedValue(Some(f64::NAN.into()))),
        };
        Self(write.object, write.field, seen, PackedValue(write.value))
    }
}

impl From<PackedWrite> for Write {
    fn from(PackedWrite(object, field, seen, value): PackedWrite) -> Self {
        Self { object, field, seen: seen.map_or(Seen::Current, |seen| Seen::Value(seen.0)), value: value.0 }
    }
}

/// A [`Held`] write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackedHeld(Id, Field, PackedValue, Reason, String, #[serde(default)] Option<Space>);

impl PackedHeld {
    /// About how many bytes its value and its texts take.
    pub fn size(&self) -> usize {
        let Self(_, field, PackedValue(value), _, detail, _) = self;
        field.to_string().len() + value.as_ref().map_or(0, Value::size) + detail.len()
    }
}

impl From<Held> for PackedHeld {
    fn from(held: Held) -> Self {
        Self(held.object, held.field, PackedValue(held.value), held.reason, held.detail, held.space)
    }
}

impl From<PackedHeld> for Held {
    fn from(PackedHeld(object, field, value, reason, detail, space): PackedHeld) -> Self {
        Self { object, field, value: value.0, reason, detail, space }
    }
}
