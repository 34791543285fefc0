//! The set fields of one object.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser::SerializeMap};
use smallvec::SmallVec;

use crate::{
    BlobHash, Field, Id, Kind, Value, field, schema,
    value::packed::{self, PackedReader, Token},
};

/// An immutable set of fields, held as its stored form: one MessagePack map, sorted by field number.
///
/// That is a third of the size of decoded values, and the level, the CRDT record and the journal can
/// all share it. Equal objects have equal bytes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Object(Arc<[u8]>);

/// One field, not yet decoded.
#[derive(Clone, Copy, PartialEq)]
struct RawField<'a> {
    place: (u16, Option<&'a str>),
    bytes: &'a [u8],
}

type Entries<'a> = SmallVec<[RawField<'a>; 12]>;

impl RawField<'_> {
    fn field(self) -> Field {
        Field { number: self.place.0, key: self.place.1.map(Into::into) }
    }

    fn decode(self) -> Option<(Field, Value)> {
        Some((self.field(), PackedReader(self.bytes).value()?))
    }
}

#[inline(always)]
fn read_number(reader: &mut PackedReader) -> Option<u16> {
    if let [number @ 0..0x80, ref rest @ ..] = *reader.0 {
        reader.0 = rest;
        return Some(number.into());
    }
    read_long_number(reader)
}

fn read_long_number(reader: &mut PackedReader) -> Option<u16> {
    match reader.token()? {
        Token::Scalar(Value::Int(number)) => number.try_into().ok(),
        // JavaScript objects have only text keys.
        Token::Text(digits) => str::from_utf8(digits).ok()?.parse().ok(),
        _ => None,
    }
}

fn read_entries(bytes: &[u8]) -> Option<Entries<'_>> {
    let mut entries = Entries::new();
    let mut reader = PackedReader(bytes);
    for _ in 0..reader.map()? {
        let number = read_number(&mut reader)?;
        if schema::by_number(number).is_some_and(schema::FieldSpec::is_keyed) {
            for _ in 0..reader.map()? {
                entries.push(RawField { place: (number, Some(reader.text()?)), bytes: reader.raw()? });
            }
        } else {
            entries.push(RawField { place: (number, None), bytes: reader.raw()? });
        }
    }
    reader.0.is_empty().then_some(entries)
}

impl Object {
    /// An object of `kind` with these fields made canonical. Map fields may be given whole.
    pub fn new(kind: Kind, fields: impl IntoIterator<Item = (Field, Value)>) -> Result<Self, String> {
        Self::built(Some(kind), fields)
    }

    /// These fields made canonical, whatever the kind.
    pub fn fitted(fields: impl IntoIterator<Item = (Field, Value)>) -> Result<Self, String> {
        Self::built(None, fields)
    }

    fn built(kind: Option<Kind>, fields: impl IntoIterator<Item = (Field, Value)>) -> Result<Self, String> {
        let mut flat = Vec::new();
        for (field, value) in fields {
            field.split(&value, &mut |field, value| flat.extend(value.map(|value| (field, value))));
        }
        for (field, value) in &mut flat {
            *value = field.fit(value).map_err(|why| format!("{field}: {why}"))?;
            if let Some(kind) = kind.filter(|kind| !kind.has(field)) {
                return Err(format!("{}: a {kind} has no such field", field.whole()));
            }
        }
        Ok(flat.into_iter().chain(kind.map(|kind| (field::KIND, kind.into()))).collect())
    }

    /// Takes back what [`Self::bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::default() } else { Self(bytes.into()) }
    }

    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.0
    }

    /// The fields of a record that anyone may have written, as they stand: none is checked.
    pub fn read_record(bytes: &[u8]) -> Option<Vec<(Field, Value)>> {
        read_entries(bytes)?.into_iter().map(RawField::decode).collect()
    }

    fn raw_entries(&self) -> Entries<'_> {
        read_entries(&self.0).unwrap_or_default()
    }

    /// Of two entries for one field the later stands.
    fn from_unsorted(mut entries: Entries) -> Self {
        entries.reverse();
        entries.sort_by_key(|entry| entry.place);
        entries.dedup_by_key(|entry| entry.place);
        Self::from_sorted(&entries)
    }

    fn from_sorted(entries: &[RawField]) -> Self {
        if entries.is_empty() {
            return Self::default();
        }
        let groups = || entries.chunk_by(|a, b| a.place.0 == b.place.0);
        let mut out = Vec::with_capacity(entries.iter().map(|entry| entry.bytes.len() + 8).sum());
        packed::write_map(&mut out, groups().count());
        for group in groups() {
            packed::write_int(&mut out, group[0].place.0.into());
            if group[0].place.1.is_some() {
                packed::write_map(&mut out, group.len());
            }
            for entry in group {
                entry.place.1.inspect(|key| packed::write_text(&mut out, key));
                out.extend_from_slice(entry.bytes);
            }
        }
        Self(out.into())
    }

    /// A reader at the value of `field`.
    fn seek(&self, field: &Field) -> Option<PackedReader<'_>> {
        let mut reader = PackedReader(&self.0);
        let mut left = reader.map()?;
        loop {
            left = left.checked_sub(1)?;
            match read_number(&mut reader)?.cmp(&field.number) {
                std::cmp::Ordering::Less => reader.raw()?,
                std::cmp::Ordering::Equal => break,
                std::cmp::Ordering::Greater => return None,
            };
        }
        let Some(key) = field.key() else { return Some(reader) };
        for _ in 0..reader.map()? {
            if reader.text_bytes()? == key.as_bytes() {
                return Some(reader);
            }
            reader.raw()?;
        }
        None
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, field: &Field) -> bool {
        self.seek(field).is_some()
    }

    /// The value of `field` if it is set.
    pub fn get(&self, field: &Field) -> Option<Value> {
        self.seek(field)?.value()
    }

    /// The value of `field`, or else its default, or else `Null`.
    pub fn value(&self, field: &Field) -> Value {
        self.get(field).or_else(|| field.default_value()).into()
    }

    pub fn text(&self, field: &Field) -> Option<&str> {
        self.seek(field)?.text()
    }

    pub fn id(&self, field: &Field) -> Option<Id> {
        self.seek(field)?.id()
    }

    pub fn flag(&self, field: &Field) -> bool {
        self.value(field) == Value::Bool(true)
    }

    /// The number in `field`, or else its default, or else zero.
    pub fn number(&self, field: &Field) -> f64 {
        self.value(field).as_f64().unwrap_or_default()
    }

    /// [`Self::number`] in the precision of graphics.
    pub fn float(&self, field: &Field) -> f32 {
        self.number(field) as f32
    }

    /// The vector or colour in `field`, or else its default, or else zeros.
    pub fn vector<const WIDTH: usize>(&self, field: &Field) -> [f32; WIDTH] {
        self.value(field).as_floats().unwrap_or([0.0; WIDTH])
    }

    /// The whole of `field` as JSON text, if it is set.
    pub fn json(&self, field: &Field) -> Option<String> {
        self.get(field).map(|value| value.to_string())
    }

    /// The geometry in each slot of a mesh.
    pub fn geometry_slots(&self) -> Vec<BlobHash> {
        self.value(&field::GEOMETRY).as_list().unwrap_or_default().iter().filter_map(Value::as_blob).collect()
    }

    pub fn kind(&self) -> Option<Kind> {
        // An edit asks this some fifty times, and mostly of nodes. The kind is the first field of a record.
        if let [_, 1, 0xa4, b'n', b'o', b'd', b'e', ..] = *self.0 {
            return Some(Kind::Node);
        }
        Kind::from_name(self.text(&field::KIND)?)
    }

    pub fn name(&self) -> &str {
        self.text(&field::NAME).unwrap_or_default()
    }

    /// Every set field in order, with a map field as its keys.
    pub fn fields(&self) -> impl Iterator<Item = (Field, Value)> {
        self.raw_entries().into_iter().filter_map(RawField::decode)
    }

    /// Which fields are set, in order.
    pub fn names(&self) -> impl Iterator<Item = Field> {
        self.raw_entries().into_iter().map(RawField::field)
    }

    /// Whether `other` may stand elsewhere in a level's indexes: it differs in kind, life, order or references.
    pub(crate) fn is_placed_unlike(&self, other: &Self) -> bool {
        let placing = |entry: &&RawField| {
            [field::KIND.number, field::DELETED.number, field::ORDER.number].contains(&entry.place.0)
                || PackedReader(entry.bytes).ids().next().is_some()
        };
        !self.raw_entries().iter().filter(placing).eq(other.raw_entries().iter().filter(placing))
    }

    /// The keys of one map field.
    pub fn entries(&self, field: &Field) -> Vec<(Arc<str>, Value)> {
        self.get(field).as_ref().and_then(Value::as_map).unwrap_or_default().to_vec()
    }

    /// Every id that a field names, perhaps more than once.
    pub fn references(&self) -> impl Iterator<Item = Id> {
        PackedReader(&self.0).ids()
    }

    /// Every blob that a field names, perhaps more than once.
    pub fn blobs(&self) -> impl Iterator<Item = BlobHash> {
        PackedReader(&self.0).blobs()
    }

    /// This object without the fields that `unset` has, and then with those of `set`.
    pub fn patched(&self, unset: &Self, set: &Self) -> Self {
        if self.is_empty() || self == unset {
            return set.clone();
        }
        let (unset, mut entries) = (unset.raw_entries(), set.raw_entries());
        let lacks = |list: &[RawField], entry: &RawField| {
            list.binary_search_by_key(&entry.place, |it| it.place).is_err()
        };
        let mut kept = self.raw_entries();
        kept.retain(|entry| lacks(&unset, entry) && lacks(&entries, entry));
        entries.extend(kept);
        entries.sort_unstable_by_key(|entry| entry.place);
        Self::from_sorted(&entries)
    }

    /// This object with the fields of `other` laid over it.
    pub fn overlaid(&self, other: &Self) -> Self {
        self.patched(&Self::default(), other)
    }

    /// This object with one canonical value set.
    pub fn with(&self, field: Field, value: impl Into<Value>) -> Self {
        self.overlaid(&[(field, value.into())].into_iter().collect())
    }

    /// This object without these whole fields.
    pub fn without(&self, fields: &[Field]) -> Self {
        let mut entries = self.raw_entries();
        entries.retain(|entry| fields.iter().all(|field| field.number != entry.place.0));
        Self::from_sorted(&entries)
    }

    /// This object with just these whole fields.
    pub fn only(&self, fields: &[Field]) -> Self {
        let mut entries = self.raw_entries();
        entries.retain(|entry| fields.iter().any(|field| field.number == entry.place.0));
        Self::from_sorted(&entries)
    }

    /// The fields of this object that `other` lacks or has another value for.
    pub fn differing(&self, other: &Self) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        let (mut entries, others) = (self.raw_entries(), other.raw_entries());
        entries.retain(|entry| {
            others.binary_search_by_key(&entry.place, |it| it.place).map_or(true, |at| others[at] != *entry)
        });
        Self::from_sorted(&entries)
    }

    /// This object with its references pointed elsewhere.
    pub fn map_ids(&self, change: impl Fn(Id) -> Id) -> Self {
        self.fields().map(|(field, value)| (field, value.map_ids(&change))).collect()
    }

    /// Every field as level JSON has it, with components nested.
    pub fn nested(&self) -> Vec<(Field, Value)> {
        let entries = self.raw_entries();
        let groups = entries.chunk_by(|a, b| a.place.0 == b.place.0).filter_map(|group| {
            let whole = Field::numbered(group[0].place.0);
            let keys =
                group.iter().filter_map(|entry| Some((entry.place.1?, PackedReader(entry.bytes).value()?)));
            let value = match group[0].place.1 {
                None => PackedReader(group[0].bytes).value()?,
                Some(_) if whole == field::COMPONENTS => nest(keys.collect(), 1),
                Some(_) => Value::map(keys),
            };
            Some((whole, value))
        });
        groups.collect()
    }
}

/// Turns dotted component keys into maps. A component's own marker becomes its map.
fn nest(entries: Vec<(&str, Value)>, depth: usize) -> Value {
    let mut leaves = Vec::new();
    let mut branches = BTreeMap::<&str, Vec<_>>::new();
    for (key, value) in entries {
        match key.split_once('.').filter(|_| depth < schema::components::KEY_DEPTH) {
            Some((head, rest)) => branches.entry(head).or_default().push((rest, value)),
            None if depth == 1 => _ = branches.entry(key).or_default(),
            None => leaves.push((key, value)),
        }
    }
    Value::map(
        leaves.into_iter().chain(branches.into_iter().map(|(key, inner)| (key, nest(inner, depth + 1)))),
    )
}

/// Collects values that are canonical already. Of two for one field the later stands.
impl FromIterator<(Field, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (Field, Value)>>(fields: I) -> Self {
        let mut bytes = Vec::with_capacity(64);
        let pack = |(field, value)| {
            let start = bytes.len();
            packed::write(&mut bytes, &value);
            (field, start..bytes.len())
        };
        let spans: SmallVec<[(Field, _); 8]> = fields.into_iter().map(pack).collect();
        let entries = (spans.iter()).map(|(field, span)| RawField {
            place: (field.number, field.key()),
            bytes: &bytes[span.clone()],
        });
        Self::from_unsorted(entries.collect())
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.fields()).finish()
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = self.nested();
        let mut map = serializer.serialize_map(Some(fields.len()))?;
        fields.iter().try_for_each(|(field, value)| map.serialize_entry(field, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::fitted(BTreeMap::<Field, Value>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl utoipa::PartialSchema for Object {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        utoipa::openapi::ObjectBuilder::new()
            .description(Some("Fields by name, as the schema declares them."))
            .into()
    }
}

impl utoipa::ToSchema for Object {}
