//! The quick way to read a document, on all cores.
//!
//! It reads what exporters usually write. At anything else it gives up, and serde reads the file, to say
//! what is wrong with it or which properties are not kept.

use std::collections::BTreeMap;

use rayon::prelude::*;
use setdress_model::JsonCursor;

use super::document::{Raw, Whole};

/// How much of a long list one thread reads at a time.
const PIECE_BYTES: usize = 64 * 1024;

pub trait Scan: Sized + Send {
    /// Gives what serde would, or `None`.
    fn scan(cursor: &mut JsonCursor) -> Option<Self>;

    /// The same for a property of the document, which is where long lists are.
    fn scan_top(cursor: &mut JsonCursor) -> Option<Self> {
        Self::scan(cursor)
    }
}

impl Scan for Whole {
    #[inline]
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        cursor.number()?.natural().filter(|value| *value <= Self::MAX)?.try_into().ok().map(Self)
    }
}

impl Scan for f32 {
    #[inline]
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        cursor.number()?.float()
    }
}

impl Scan for f64 {
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        cursor.number()?.text.parse().ok().filter(|value: &Self| value.is_finite())
    }
}

impl Scan for bool {
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        if cursor.eat("true") { Some(true) } else { cursor.eat("false").then_some(false) }
    }
}

impl Scan for String {
    #[inline]
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        cursor.string().map(Into::into)
    }
}

impl Scan for Raw {
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        cursor.deserialize()
    }
}

impl<T: Scan> Scan for Box<T> {
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        T::scan(cursor).map(Self::new)
    }
}

/// A `null` is left to serde, unless it is to be kept as it was written.
impl<T: Scan> Scan for Option<T> {
    #[inline]
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        T::scan(cursor).map(Some)
    }
}

impl<T: Scan + Copy + Default, const LENGTH: usize> Scan for [T; LENGTH] {
    #[inline]
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        let mut array = [T::default(); LENGTH];
        let mut slots = array.iter_mut();
        cursor.items(|cursor| T::scan(cursor).zip(slots.next()).map(|(item, slot)| *slot = item))?;
        slots.next().is_none().then_some(array)
    }
}

impl<T: Scan> Scan for BTreeMap<String, T> {
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        let mut map = Self::new();
        cursor.members(|cursor, key| T::scan(cursor).map(|item| _ = map.insert(key.into(), item)))?;
        Some(map)
    }
}

impl<T: Scan> Scan for Vec<T> {
    fn scan(cursor: &mut JsonCursor) -> Option<Self> {
        let mut list = Self::new();
        cursor.items(|cursor| T::scan(cursor).map(|item| list.push(item)))?;
        Some(list)
    }

    /// Threads guess where an item starts and read on from there. A guess counts if the items before it end there.
    fn scan_top(cursor: &mut JsonCursor) -> Option<Self> {
        cursor.eat("[").then_some(())?;
        let (text, mut list) = (cursor.text, Self::new());
        let mut is_open = !cursor.eat("]") && read_on(cursor, cursor.position + PIECE_BYTES / 4, &mut list)?;
        let starts = (cursor.position..text.len()).step_by(PIECE_BYTES).filter(|_| is_open);
        let pieces: Vec<Piece<T>> = starts
            .collect::<Vec<_>>()
            .into_par_iter()
            .filter_map(|start| Piece::guess(text, start))
            .collect();
        list.reserve(pieces.iter().map(|piece| piece.items.len() + 2).sum());
        for mut piece in pieces {
            is_open = is_open && read_on(cursor, piece.start, &mut list)?;
            if is_open && cursor.position == piece.start {
                list.append(&mut piece.items);
                cursor.position = piece.end;
            }
        }
        if is_open {
            read_on(cursor, usize::MAX, &mut list)?;
        }
        Some(list)
    }
}

/// Reads items until one starts at or after `end`. Says whether the list goes on.
fn read_on<T: Scan>(cursor: &mut JsonCursor, end: usize, list: &mut Vec<T>) -> Option<bool> {
    while cursor.peek().map(|_| cursor.position)? < end {
        list.push(T::scan(cursor)?);
        if !cursor.eat(",") {
            return cursor.eat("]").then_some(false);
        }
    }
    Some(true)
}

/// Items that are each followed by another, if an item does begin at `start`.
struct Piece<T> {
    start: usize,
    end: usize,
    items: Vec<T>,
}

impl<T: Scan> Piece<T> {
    /// A wrong guess must cost little, so it sees only the text near `from`, and few are made.
    fn guess(text: &str, from: usize) -> Option<Self> {
        let (from, until) = (text.ceil_char_boundary(from), text.floor_char_boundary(from + PIECE_BYTES));
        let near = &text[..text.floor_char_boundary(from + 2 * PIECE_BYTES)];
        let after_objects = text.get(from..until)?.match_indices('}').filter_map(|(offset, _)| {
            let mut cursor = JsonCursor { text: near, position: from + offset + 1 };
            (cursor.eat(",") && cursor.peek() == Some(b'{')).then_some(cursor)
        });
        after_objects.take(8).find_map(|mut cursor| {
            let mut piece = Self { start: cursor.position, end: cursor.position, items: Vec::new() };
            while piece.end < until
                && let Some(item) =
                    T::scan(&mut cursor).filter(|_| cursor.eat(",") && cursor.peek().is_some())
            {
                if piece.items.is_empty() {
                    piece.items.reserve((PIECE_BYTES / (cursor.position - piece.start)).min(512));
                }
                piece.items.push(item);
                piece.end = cursor.position;
            }
            (!piece.items.is_empty()).then_some(piece)
        })
    }
}

/// The name of a property, made of its field's when the program is compiled.
pub struct CamelCase([u8; 32], usize);

impl CamelCase {
    pub const fn of(field: &str) -> Self {
        let (mut rest, mut name) = (field.as_bytes(), Self([0; 32], 0));
        loop {
            (name.0[name.1], rest) = match rest {
                [] => return name,
                [b'_', letter, rest @ ..] => (letter.to_ascii_uppercase(), rest),
                [b'r', b'#', letter, rest @ ..] | [letter, rest @ ..] => (*letter, rest),
            };
            name.1 += 1;
        }
    }

    #[inline]
    pub fn is(&self, key: &str) -> bool {
        self.0[..self.1] == *key.as_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::document::Document;

    #[test]
    fn long_lists_read_as_serde_reads_them_whatever_misleads_the_guesses() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut node = |index| match random.u8(..4) {
            0 => serde_json::json!({"name": "é},{},{\"name\":\"ü\"},{".repeat(random.usize(..40))}),
            1 => {
                serde_json::json!({"extras": vec![serde_json::json!({"name": "decoy"}); random.usize(..90)]})
            }
            2 => serde_json::json!({"translation": [random.f64(), -1, 1e-9], "children": [index]}),
            _ => serde_json::json!({}),
        };
        let nodes: Vec<_> = (0..2000).map(&mut node).collect();
        let json = serde_json::json!({"asset": {"version": "2.0"}, "nodes": nodes, "samplers": vec![serde_json::json!({"name": "n"}); 9000]});
        for text in [format!("{json}"), format!("{json:#}")] {
            let quick = Document::scan_top(&mut JsonCursor::new(&text)).unwrap();
            assert!(
                format!("{quick:?}") == format!("{:?}", serde_json::from_str::<Document>(&text).unwrap())
            );
        }
    }

    #[test]
    fn what_serde_would_refuse_or_report_is_left_to_it() {
        for node in
            [r#"{"mesh": 1, "mesh": 1}"#, r#"{"odd": 1}"#, r#"{"scale": [1, 1]}"#, r#"{"mesh": -1}"#, "{},"]
        {
            let text = format!(r#"{{"asset": {{"version": "2.0"}}, "nodes": [{node}]}}"#);
            assert!(Document::scan_top(&mut JsonCursor::new(&text)).is_none(), "{node}");
        }
    }
}
