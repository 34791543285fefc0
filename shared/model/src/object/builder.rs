//! Making an object field by field, each packed as it comes.

use std::sync::LazyLock;

use serde_json::value::RawValue;

use super::{Object, read_entries};
use crate::{
    Field, Id, Kind, Value, field, order,
    schema::{self, Type},
    value::{json, packed},
};

/// Room for the head of a map of any length.
const HEAD: [u8; 5] = [0xdf, 0, 0, 0, 0];

/// For each kind, whether it has the field of each number.
static FIELDS_OF: LazyLock<Vec<Vec<bool>>> = LazyLock::new(|| {
    let fields_of = |kind: &Kind| {
        let numbers = kind.spec().lineage().flat_map(|spec| spec.fields).map(|field| field.number);
        (0..=numbers.max().unwrap_or(0)).map(|number| kind.has(&Field::numbered(number))).collect()
    };
    Kind::ALL.iter().map(fields_of).collect()
});

/// An object in the making. Of two values for one field the later stands.
///
/// It is quickest if fields come in order of number. The typed setters do what [`Self::set`] does, and spare
/// the usual value its allocations.
pub struct ObjectBuilder {
    kind: Option<Kind>,
    /// The stored form, but that fields are as they came.
    bytes: Vec<u8>,
    count: u32,
    /// The number of the last field, while each has been higher than the one before.
    rising_to: Option<u16>,
    /// What is wrong with the first value that does not fit.
    fault: Option<String>,
}

impl ObjectBuilder {
    /// For an object of `kind`, or else of any fields.
    #[inline]
    pub fn new(kind: Option<Kind>) -> Self {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend_from_slice(&HEAD);
        let mut builder = Self { kind, bytes, count: 0, rising_to: Some(0), fault: None };
        kind.inspect(|kind| packed::write_text(builder.start(&field::KIND), kind.name()));
        builder
    }

    /// Gives the bytes, for the value of `field` to be appended.
    #[inline]
    fn start(&mut self, field: &Field) -> &mut Vec<u8> {
        let lacks = |kind: &Kind| FIELDS_OF[*kind as usize].get(usize::from(field.number)) != Some(&true);
        if let Some(kind) = self.kind.filter(lacks) {
            self.refuse(&field.whole(), &format_args!("a {kind} has no such field"));
        }
        self.count += 1;
        self.rising_to = self.rising_to.filter(|last| *last < field.number).map(|_| field.number);
        packed::write_int(&mut self.bytes, field.number.into());
        if let Some(key) = field.key() {
            packed::write_map(&mut self.bytes, 1);
            packed::write_text(&mut self.bytes, key);
        }
        &mut self.bytes
    }

    #[cold]
    fn refuse(&mut self, field: &Field, why: &dyn std::fmt::Display) {
        self.fault.get_or_insert_with(|| format!("{field}: {why}"));
    }

    /// Sets a field to the canonical form of `value`. A map field may be given whole, and `Null` sets nothing.
    pub fn set(&mut self, field: Field, value: &Value) {
        field.split(value, &mut |field, value| match value.map(|value| field.fit(&value)) {
            Some(Ok(_)) if field == field::KIND && self.kind.is_some() => {}
            Some(Ok(value)) => packed::write(self.start(&field), &value),
            Some(Err(why)) => self.refuse(&field, &why),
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
        if fits { packed::write_text(self.start(&field), text) } else { self.set(field, &text.into()) }
    }

    #[inline]
    pub fn set_id(&mut self, field: Field, id: Id) {
        match field.spec().map(|spec| &spec.ty) {
            Some(Type::Reference(_)) => packed::write_id(self.start(&field), id),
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
        let bytes = self.start(&field);
        packed::write_list(bytes, N);
        // Adding zero turns -0 into 0.
        floats.into_iter().for_each(|float| packed::write_float(bytes, float + 0.0));
    }

    /// Sets all extras at once from a JSON object that nests at most `limit` deep, or says why not.
    pub fn set_extras(&mut self, extras: &RawValue, limit: usize) -> Result<(), String> {
        let members = extras.get().strip_prefix('{').ok_or("expected a map")?;
        // A map field is stored as a map of its keys, unless it has none.
        if members.trim_ascii_start().starts_with('}') {
            return Ok(());
        }
        self.bytes.reserve(members.len());
        let limit = limit.min(crate::MAX_DEPTH + 1 - schema::components::KEY_DEPTH);
        json::pack(self.start(&field::EXTRAS), extras, limit)
            .inspect_err(|why| self.refuse(&field::EXTRAS, why))
    }

    #[inline]
    pub fn finish(mut self) -> Result<Object, String> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        if self.rising_to.is_some() && (1..16).contains(&self.count) {
            self.bytes[HEAD.len() - 1] = rmp::Marker::FixMap(self.count as u8).to_u8();
            return Ok(Object::from_bytes(&self.bytes[HEAD.len() - 1..]));
        }
        self.bytes[1..HEAD.len()].copy_from_slice(&self.count.to_be_bytes());
        Ok(Object::from_unsorted(read_entries(&self.bytes).expect("what was just packed reads back")))
    }
}
