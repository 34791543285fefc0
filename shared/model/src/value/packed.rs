//! Values as stored: MessagePack, with extension types for what plain MessagePack would blur.

use rmp::{Marker, encode};

use super::{MAX_DEPTH, Value, plain::decimal};
use crate::{BlobHash, Id};

const ID: i8 = 1;
const BLOB: i8 = 2;
const DECIMAL: i8 = 3;
const FLOAT: u8 = 0xca;
const ID_HEAD: [u8; 2] = [0xd8, ID as u8];

impl Value {
    pub fn pack(&self) -> Vec<u8> {
        let mut out = Vec::new();
        write(&mut out, self);
        out
    }

    /// Reads exactly one well-formed value.
    pub fn unpack(bytes: &[u8]) -> Option<Self> {
        let mut reader = PackedReader(bytes);
        reader.value().filter(|_| reader.0.is_empty())
    }
}

/// Writing to a `Vec` cannot fail.
fn written<T, E: std::fmt::Debug>(result: Result<T, E>) {
    result.expect("a vector takes any bytes");
}

pub(crate) fn write_map(out: &mut Vec<u8>, length: usize) {
    written(encode::write_map_len(out, length as u32));
}

pub(crate) fn write_int(out: &mut Vec<u8>, value: i64) {
    written(encode::write_sint(out, value));
}

pub(crate) fn write_text(out: &mut Vec<u8>, text: &str) {
    written(encode::write_str(out, text));
}

fn write_extension(out: &mut Vec<u8>, tag: i8, bytes: &[u8]) {
    written(encode::write_ext_meta(out, bytes.len() as u32, tag));
    out.extend_from_slice(bytes);
}

pub(crate) fn write(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Null => written(encode::write_nil(out)),
        Value::Bool(value) => written(encode::write_bool(out, *value)),
        Value::Int(value) => write_int(out, *value),
        Value::Float(value) => written(encode::write_f32(out, *value)),
        Value::Double(value) => written(encode::write_f64(out, *value)),
        Value::Decimal(text) => write_extension(out, DECIMAL, text.as_bytes()),
        Value::Text(text) => write_text(out, text),
        Value::Id(id) => write_extension(out, ID, id.as_bytes()),
        Value::Blob(hash) => write_extension(out, BLOB, &hash.0),
        Value::List(items) => {
            written(encode::write_array_len(out, items.len() as u32));
            items.iter().for_each(|item| write(out, item));
        }
        Value::Map(entries) => {
            write_map(out, entries.len());
            for (key, item) in entries.iter() {
                write_text(out, key);
                write(out, item);
            }
        }
    }
}

/// One scalar, or the head of a list or map.
pub(crate) enum Token<'a> {
    Scalar(Value),
    Text(&'a [u8]),
    Extension(i8, &'a [u8]),
    List(usize),
    Map(usize),
}

/// For each first byte, the size of its token and how many values follow inside it. The size is zero
/// where further bytes give it. Finding a field is mostly skipping, which this keeps free of decoding.
static SHAPES: [(u8, u8); 256] = {
    let mut shapes = [(0, 0); 256];
    let mut index = 0;
    while index < shapes.len() {
        shapes[index] = match Marker::from_u8(index as u8) {
            Marker::Null | Marker::True | Marker::False | Marker::FixPos(_) | Marker::FixNeg(_) => (1, 0),
            Marker::U8 | Marker::I8 => (2, 0),
            Marker::U16 | Marker::I16 => (3, 0),
            Marker::U32 | Marker::I32 | Marker::F32 => (5, 0),
            Marker::U64 | Marker::I64 | Marker::F64 => (9, 0),
            Marker::FixExt16 => (18, 0),
            Marker::FixStr(length) => (1 + length, 0),
            Marker::FixArray(length) => (1, length),
            Marker::FixMap(length) => (1, 2 * length),
            _ => (0, 0),
        };
        index += 1;
    }
    shapes
};

/// Every method gives `None` for bytes that are not well formed.
#[derive(Clone)]
pub(crate) struct PackedReader<'a>(pub &'a [u8]);

impl<'a> PackedReader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn length(&mut self, width: usize) -> Option<usize> {
        Some(self.0.split_off(..width)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
    }

    fn text_of(&mut self, length: usize) -> Option<Token<'a>> {
        self.0.split_off(..length).map(Token::Text)
    }

    fn extension_of(&mut self, length: usize) -> Option<Token<'a>> {
        Some(Token::Extension(i8::from_be_bytes(self.array()?), self.0.split_off(..length)?))
    }

    #[inline]
    pub fn token(&mut self) -> Option<Token<'a>> {
        let scalar = match Marker::from_u8(*self.0.split_off_first()?) {
            Marker::Null => Value::Null,
            Marker::True => Value::Bool(true),
            Marker::False => Value::Bool(false),
            Marker::FixPos(value) => Value::Int(value.into()),
            Marker::FixNeg(value) => Value::Int(value.into()),
            Marker::U8 => Value::Int(u8::from_be_bytes(self.array()?).into()),
            Marker::U16 => Value::Int(u16::from_be_bytes(self.array()?).into()),
            Marker::U32 => Value::Int(u32::from_be_bytes(self.array()?).into()),
            Marker::U64 => decimal(u64::from_be_bytes(self.array()?).to_string().as_bytes())?,
            Marker::I8 => Value::Int(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Value::Int(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Value::Int(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Value::Int(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Value::Float(f32::from_be_bytes(self.array()?)),
            Marker::F64 => Value::Double(f64::from_be_bytes(self.array()?)),
            Marker::FixStr(length) => return self.text_of(length.into()),
            Marker::Str8 => return self.length(1).and_then(|length| self.text_of(length)),
            Marker::Str16 => return self.length(2).and_then(|length| self.text_of(length)),
            Marker::Str32 => return self.length(4).and_then(|length| self.text_of(length)),
            Marker::FixArray(length) => return Some(Token::List(length.into())),
            Marker::Array16 => return self.length(2).map(Token::List),
            Marker::Array32 => return self.length(4).map(Token::List),
            Marker::FixMap(length) => return Some(Token::Map(length.into())),
            Marker::Map16 => return self.length(2).map(Token::Map),
            Marker::Map32 => return self.length(4).map(Token::Map),
            Marker::FixExt1 => return self.extension_of(1),
            Marker::FixExt2 => return self.extension_of(2),
            Marker::FixExt4 => return self.extension_of(4),
            Marker::FixExt8 => return self.extension_of(8),
            Marker::FixExt16 => return self.extension_of(16),
            Marker::Ext8 => return self.length(1).and_then(|length| self.extension_of(length)),
            Marker::Ext16 => return self.length(2).and_then(|length| self.extension_of(length)),
            Marker::Ext32 => return self.length(4).and_then(|length| self.extension_of(length)),
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 | Marker::Reserved => return None,
        };
        Some(Token::Scalar(scalar))
    }

    /// The bytes of a text, not checked to be UTF-8.
    #[inline]
    pub fn text_bytes(&mut self) -> Option<&'a [u8]> {
        let Token::Text(bytes) = self.token()? else { return None };
        Some(bytes)
    }

    #[inline]
    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.text_bytes()?).ok()
    }

    #[inline]
    pub fn map(&mut self) -> Option<usize> {
        // Every read of a field starts here, and an object rarely has more than fifteen.
        if let [marker @ 0x80..=0x8f, ref rest @ ..] = *self.0 {
            self.0 = rest;
            return Some(usize::from(marker & 0x0f));
        }
        let Token::Map(length) = self.token()? else { return None };
        Some(length)
    }

    pub fn id(&self) -> Option<Id> {
        self.0.strip_prefix(&ID_HEAD)?.first_chunk().copied().map(Id::from_bytes)
    }

    /// Passes over one token. Gives how many values it is the head of.
    #[inline]
    fn skip(&mut self) -> Option<usize> {
        let (size, inner) = SHAPES[usize::from(*self.0.first()?)];
        if size == 0 {
            return self.skip_long();
        }
        self.0 = self.0.get(usize::from(size)..)?;
        Some(inner.into())
    }

    #[cold]
    fn skip_long(&mut self) -> Option<usize> {
        match self.token()? {
            Token::List(length) => Some(length),
            Token::Map(length) => length.checked_mul(2),
            _ => Some(0),
        }
    }

    /// Passes over one value and gives its bytes.
    #[inline(always)]
    pub fn raw(&mut self) -> Option<&'a [u8]> {
        // Transforms, references and names are most of a level, and a guess that is checked is quicker than a walk.
        let size = match *self.0 {
            [0x93, FLOAT, _, _, _, _, FLOAT, _, _, _, _, FLOAT, ..] => 16,
            [0x94, FLOAT, _, _, _, _, FLOAT, _, _, _, _, FLOAT, _, _, _, _, FLOAT, ..] => 21,
            [0xd8, ..] => 18,
            [marker @ 0xa0..=0xbf, ..] => 1 + usize::from(marker & 0x1f),
            _ => return self.walk(),
        };
        self.0.split_off(..size)
    }

    fn walk(&mut self) -> Option<&'a [u8]> {
        let start = self.0;
        let mut left = 1_usize;
        while left > 0 {
            left = (left - 1).checked_add(self.skip()?)?;
        }
        Some(&start[..start.len() - self.0.len()])
    }

    /// The contents of the extensions of one type in all that is left.
    fn extensions<const N: usize>(mut self, head: &'static [u8]) -> impl Iterator<Item = [u8; N]> {
        std::iter::from_fn(move || {
            loop {
                let found = self.0.strip_prefix(head).and_then(<[u8]>::first_chunk).copied();
                self.skip()?;
                if found.is_some() {
                    return found;
                }
            }
        })
    }

    /// The references in all that is left, which [`write`] wrote.
    pub fn ids(self) -> impl Iterator<Item = Id> {
        self.extensions(&ID_HEAD).map(Id::from_bytes)
    }

    /// The blobs in all that is left, which [`write`] wrote.
    pub fn blobs(self) -> impl Iterator<Item = BlobHash> {
        self.extensions(&[0xc7, 32, BLOB as u8]).map(BlobHash)
    }

    pub fn value(&mut self) -> Option<Value> {
        self.value_at(0)
    }

    fn value_at(&mut self, depth: usize) -> Option<Value> {
        Some(match self.token()? {
            Token::Scalar(value) => value,
            Token::Text(bytes) => str::from_utf8(bytes).ok()?.into(),
            Token::Extension(ID, bytes) => Id::from_bytes(bytes.try_into().ok()?).into(),
            Token::Extension(BLOB, bytes) => BlobHash(bytes.try_into().ok()?).into(),
            Token::Extension(DECIMAL, bytes) => decimal(bytes)?,
            Token::Extension(..) => return None,
            Token::List(_) | Token::Map(_) if depth == MAX_DEPTH => return None,
            Token::List(length) => {
                let items: Option<smallvec::SmallVec<[Value; 4]>> =
                    (0..length).map(|_| self.value_at(depth + 1)).collect();
                Value::list(items?)
            }
            Token::Map(length) => {
                let entries = (0..length).map(|_| Some((self.text()?, self.value_at(depth + 1)?)));
                Value::map(entries.collect::<Option<Vec<_>>>()?)
            }
        })
    }
}
