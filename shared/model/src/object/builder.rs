//! Making an object field by field, each packed as it comes.

use std::ops::Range;

use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::{Entries, Entry, Object};
use crate::{
    Field, Id, Kind, Value, field, order,
    schema::{self, FieldSpec, Type},
    value::{json, packed},
};

/// An object in the making. Of two values for one field the later stands.
///
/// The typed setters do what [`Self::set`] does, and spare the usual value its allocations.
pub struct ObjectBuilder {
    bytes: Vec<u8>,
    spans: SmallVec<[(Field, Range<usize>); 10]>,
    /// What is wrong with the first value that does not fit.
    fault: Option<String>,
}

impl Default for ObjectBuilder {
    fn default() -> Self {
        Self { bytes: Vec::with_capacity(256), spans: SmallVec::new(), fault: None }
    }
}

impl ObjectBuilder {
    #[inline]
    fn put<T>(&mut self, field: Field, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = self.bytes.len();
        let result = write(&mut self.bytes);
        self.spans.push((field, start..self.bytes.len()));
        result
    }

    /// Sets a value that is canonical already.
    pub(super) fn set_canonical(&mut self, field: Field, value: &Value) {
        self.put(field, |bytes| packed::write(bytes, value));
    }

    /// Sets a field to the canonical form of `value`. A map field may be given whole, and `Null` sets nothing.
    pub fn set(&mut self, field: Field, value: &Value) {
        field.split(value, &mut |field, value| match value.map(|value| field.fit(&value)) {
            Some(Ok(value)) => self.set_canonical(field, &value),
            Some(Err(why)) => _ = self.fault.get_or_insert_with(|| format!("{field}: {why}")),
            None => {}
        });
    }

    #[inline]
    pub fn set_text(&mut self, field: Field, text: &str) {
        let fits = match field.spec().map(|spec| &spec.ty) {
            Some(Type::Text) => text.len() <= schema::MAX_TEXT,
            Some(Type::Order) => order::is_valid(text),
            _ => false,
        };
        if fits {
            self.put(field, |bytes| packed::write_text(bytes, text))
        } else {
            self.set(field, &text.into())
        }
    }

    #[inline]
    pub fn set_id(&mut self, field: Field, id: Id) {
        match field.spec().map(|spec| &spec.ty) {
            Some(Type::Reference(_)) => self.put(field, |bytes| packed::write_id(bytes, id)),
            _ => self.set(field, &id.into()),
        }
    }

    #[inline]
    pub fn set_floats<const N: usize>(&mut self, field: Field, floats: [f32; N]) {
        let plainly_fits = match field.spec().map(|spec| &spec.ty) {
            Some(Type::Vector(count)) => *count == N && floats.iter().all(|float| float.is_finite()),
            Some(Type::Rotation) => {
                N == 4 && (0.5..2.0).contains(&floats.iter().map(|it| it * it).sum::<f32>())
            }
            _ => false,
        };
        if !plainly_fits {
            return self.set(field, &floats.into());
        }
        self.put(field, |bytes| {
            packed::write_list(bytes, N);
            // Adding zero turns -0 into 0.
            floats.into_iter().for_each(|float| packed::write_float(bytes, float + 0.0));
        });
    }

    /// Sets all extras at once from a JSON object that nests at most `limit` deep, or says why not.
    pub fn set_extras(&mut self, extras: &RawValue, limit: usize) -> Result<(), String> {
        if !extras.get().starts_with('{') {
            return Err("expected a map".to_owned());
        }
        let limit = limit.min(crate::MAX_DEPTH + 1 - schema::components::KEY_DEPTH);
        self.bytes.reserve(extras.get().len());
        // A map field is stored as a map of its keys, unless it has none.
        let start = self.bytes.len();
        let packed = self.put(field::EXTRAS, |bytes| json::pack(bytes, extras, limit));
        if packed.is_err() || self.bytes.len() == start + 1 {
            self.spans.pop();
        }
        packed
    }

    /// An object of `kind`, which must have all the fields.
    pub fn finish_as(mut self, kind: Kind) -> Result<Object, String> {
        let strays = self.spans.iter().map(|(field, _)| field).filter(|field| !kind.has(field));
        if let Some(field) = strays.min().and_then(Field::spec).map(FieldSpec::field) {
            self.fault.get_or_insert_with(|| format!("{field}: a {kind} has no such field"));
        }
        self.put(field::KIND, |bytes| packed::write_text(bytes, kind.name()));
        self.finish()
    }

    pub fn finish(mut self) -> Result<Object, String> {
        self.fault.take().map_or_else(|| Ok(self.object()), Err)
    }

    pub(super) fn object(&self) -> Object {
        let mut order: SmallVec<[_; 12]> = self.spans.iter().collect();
        order.sort_by(|a, b| a.0.cmp(&b.0));
        let standing = order.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
        let entries: Entries = standing
            .map(|(field, span)| Entry {
                place: (field.number, field.key()),
                bytes: &self.bytes[span.clone()],
            })
            .collect();
        Object::from_sorted(&entries)
    }
}
