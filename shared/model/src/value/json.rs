//! JSON text to the stored form and back, with no [`Value`] between them.

use std::{borrow::Cow, ops::Range};

use serde_json::value::RawValue;

use super::{
    JsonCursor, Value,
    packed::{self, Reader, Token},
};

/// Appends the stored form of `json`, which may nest `limit` deep, or says why it has none.
pub(crate) fn pack(out: &mut Vec<u8>, json: &RawValue, limit: usize) -> Result<(), String> {
    let mut packer = Packer { out, entries: Vec::new(), is_too_deep: false };
    packer.value(&mut JsonCursor::new(json.get()), limit).ok_or_else(|| match packer.is_too_deep {
        true => format!("a value nests deeper than the limit of {limit}"),
        // A `RawValue` has been checked for all else.
        false => "a text has half of a surrogate pair".to_owned(),
    })
}

struct Packer<'a> {
    out: &'a mut Vec<u8>,
    /// The keys of the maps that are open, each with its entry's place in `out`.
    entries: Vec<(Cow<'a, str>, Range<usize>)>,
    is_too_deep: bool,
}

impl<'a> Packer<'a> {
    fn value(&mut self, cursor: &mut JsonCursor<'a>, limit: usize) -> Option<()> {
        let start = self.out.len();
        match cursor.peek()? {
            b'[' | b'{' if limit == 0 => {
                self.is_too_deep = true;
                return None;
            }
            b'[' => {
                let mut length = 0;
                self.out.push(0);
                cursor.items(|cursor| self.value(cursor, limit - 1).map(|()| length += 1))?;
                self.head(start, length, packed::write_list);
            }
            b'{' => {
                let first = self.entries.len();
                self.out.push(0);
                cursor.members(|cursor, key| {
                    let start = self.out.len();
                    packed::write_text(self.out, &key);
                    self.value(cursor, limit - 1).map(|()| self.entries.push((key, start..self.out.len())))
                })?;
                let length = self.sort(first, start + 1);
                self.entries.truncate(first);
                self.head(start, length, packed::write_map);
            }
            b'"' => packed::write_text(self.out, &cursor.string()?),
            _ if cursor.eat("null") => packed::write(self.out, &Value::Null),
            _ if cursor.eat("true") => packed::write(self.out, &true.into()),
            _ if cursor.eat("false") => packed::write(self.out, &false.into()),
            _ => packed::write(self.out, &number(cursor.number()?.text)),
        }
        Some(())
    }

    /// Puts the head of a list or map in place of the byte that was kept for it at `start`.
    fn head(&mut self, start: usize, length: usize, write: fn(&mut Vec<u8>, usize)) {
        let end = self.out.len();
        write(self.out, length);
        if self.out.len() == end + 1 {
            self.out.swap_remove(start);
        } else {
            let head = self.out.split_off(end);
            self.out.splice(start..=start, head);
        }
    }

    /// Sorts the entries from `first` on, which begin at `start`, and gives how many are left. Of two with
    /// one key the later stands.
    fn sort(&mut self, first: usize, start: usize) -> usize {
        let entries = &mut self.entries[first..];
        if entries.is_sorted_by(|a, b| a.0 < b.0) {
            return entries.len();
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let end = self.out.len();
        let standing = entries.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
        let length =
            standing.map(|(_, span)| self.out.extend_from_within(span.clone())).fold(0, |sum, ()| sum + 1);
        self.out.drain(start..end);
        length
    }
}

/// The narrowest variant that prints as the same number as the JSON number `text`.
pub(super) fn number(text: &str) -> Value {
    let exact = if text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
        // Up to 15 digits always survive, so the usual number skips the comparison.
        let survives = |value: &f64| {
            let mut buffer = [0; 32];
            value.is_normal() && text.len() <= 15
                || value.is_finite()
                    && serde_json::to_writer(&mut buffer[..], value).is_ok()
                    && significant(&buffer).eq(significant(text.as_bytes()))
        };
        text.parse().ok().filter(survives).map(Value::Double)
    } else {
        text.parse().ok().map(Value::Int)
    };
    exact.unwrap_or_else(|| Value::Decimal(text.into()))
}

/// The digits of a number, less its exponent and the zeros at either end.
fn significant(number: &[u8]) -> impl Iterator<Item = &u8> {
    let mantissa = number.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let counts = |byte: &u8| matches!(byte, b'1'..=b'9');
    let span = mantissa.iter().position(counts).zip(mantissa.iter().rposition(counts));
    span.map_or(&[][..], |(first, last)| &mantissa[first..=last]).iter().filter(|byte| **byte != b'.')
}

/// Appends the next value of `reader` as [`Value`] displays it.
pub(crate) fn print(out: &mut Vec<u8>, reader: &mut Reader) -> Option<()> {
    let whole = reader.clone();
    let (length, is_map) = match reader.token()? {
        Token::Scalar(value) => return serde_json::to_writer(out, &value).ok(),
        Token::Text(text) if text.iter().all(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')) => {
            out.push(b'"');
            out.extend_from_slice(text);
            out.push(b'"');
            return Some(());
        }
        Token::Text(_) | Token::Extension(..) => return serde_json::to_writer(out, &{ whole }.value()?).ok(),
        Token::List(length) => (length, false),
        Token::Map(length) => (length, true),
    };
    out.push(if is_map { b'{' } else { b'[' });
    for index in 0..length {
        if index > 0 {
            out.push(b',');
        }
        if is_map {
            print(out, reader)?;
            out.push(b':');
        }
        print(out, reader)?;
    }
    out.push(if is_map { b'}' } else { b']' });
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_packed_and_printed_as_its_value_is() {
        let many = (0..300).rev().map(|key| format!(r#""{key}": [{key}]"#)).collect::<Vec<_>>().join(",");
        let json = format!(
            r#"{{"z": [1, -2.5, 1e400, 0.10000000149011612, null, true], "a": "line\n\"ü\"", "m": {{{many}}}, "z": {{}},
                "n": [0.1000000000000000000001, 18446744073709551616, {}0]}}"#,
            "false,".repeat(70_000)
        );
        let mut bytes = Vec::new();
        pack(&mut bytes, serde_json::from_str(&json).unwrap(), 3).unwrap();
        let value = Value::unpack(&bytes).unwrap();
        assert_eq!(value.pack(), bytes);
        let mut printed = Vec::new();
        print(&mut printed, &mut Reader(&bytes)).unwrap();
        assert_eq!(printed, value.to_string().into_bytes());
        assert!(printed.ends_with(br#"false,0],"z":{}}"#));
        assert!(
            pack(&mut bytes, serde_json::from_str(&json).unwrap(), 2).unwrap_err().contains("limit of 2")
        );
    }
}
