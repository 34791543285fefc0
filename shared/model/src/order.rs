//! Fractional keys that order siblings, so that placing one node rewrites no other.
//!
//! Keys compare as bytes. Counting keys start with a letter that says how many digits follow
//! (`a0`…`az`, `b00`…), so appending keeps them short.

use crate::Id;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_LENGTH: usize = 256;

pub fn is_valid(key: &str) -> bool {
    (1..=MAX_LENGTH).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn digit(byte: u8) -> usize {
    DIGITS.partition_point(|digit| *digit < byte)
}

/// The key of the child at `index`, in a list that is numbered afresh.
pub fn nth(mut index: usize) -> String {
    let (mut width, mut keys) = (1, DIGITS.len());
    while index >= keys {
        (index, width, keys) = (index - keys, width + 1, keys.saturating_mul(DIGITS.len()));
    }
    let mut key = vec![b'a' + width as u8 - 1; width + 1];
    for digit in key[1..].iter_mut().rev() {
        (*digit, index) = (DIGITS[index % DIGITS.len()], index / DIGITS.len());
    }
    String::from_utf8(key).expect("digits are ASCII")
}

/// A short key above `key`. Only a key of 256 `z`s has none, and is given back.
pub fn after(key: &str) -> String {
    let mut bytes = key.as_bytes().to_vec();
    let Some(head @ b'a'..=b'z') = bytes.first().copied() else { return nth(0) };
    bytes.resize(usize::from(head - b'a') + 2, b'0');
    match bytes.iter().rposition(|byte| *byte != b'z') {
        Some(place) => {
            bytes[place] = DIGITS[digit(bytes[place]) + 1];
            bytes[place + 1..].fill(b'0');
            if place == 0 {
                bytes.push(b'0');
            }
            bytes.into_iter().map(char::from).collect()
        }
        None => Some(format!("{key}V")).filter(|longer| is_valid(longer)).unwrap_or_else(|| key.to_owned()),
    }
}

/// A short key below `key`, if there is room.
pub fn before(key: &str) -> Option<String> {
    let mut bytes = key.as_bytes().to_vec();
    bytes.resize(3, b'0');
    let Some(place) = bytes.iter().rposition(|byte| *byte != b'0') else { return between("", key) };
    bytes[place] = DIGITS[digit(bytes[place]) - 1];
    bytes[place + 1..].fill(b'z');
    Some(bytes.into_iter().map(char::from).collect())
}

/// A key strictly between two others, if there is room. `low` may be empty, for the very start.
pub fn between(low: &str, high: &str) -> Option<String> {
    if low >= high {
        return None;
    }
    let mut key = String::new();
    let mut bounded = true;
    for place in 0..MAX_LENGTH {
        let floor = low.as_bytes().get(place).map_or(0, |byte| digit(*byte));
        let ceiling = if bounded { digit(*high.as_bytes().get(place)?) } else { DIGITS.len() };
        key.push(DIGITS[floor.midpoint(ceiling)].into());
        if ceiling > floor + 1 {
            return Some(key);
        }
        bounded &= floor == ceiling;
    }
    None
}

/// `count` rising keys strictly between two others, if there is room.
pub fn spread(low: &str, high: &str, count: usize) -> Option<Vec<String>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let middle = between(low, high)?;
    let (mut keys, upper) = (spread(low, &middle, count / 2)?, spread(&middle, high, (count - 1) / 2)?);
    keys.push(middle);
    keys.extend(upper);
    Some(keys)
}

/// Gives each of some objects one of `copies` as its copy's id. Siblings with one key sort by id, so the copies
/// are given out in the order of the originals.
pub fn assign_copy_ids(
    originals: impl IntoIterator<Item = Id>,
    mut copies: Vec<Id>,
) -> impl Iterator<Item = (Id, Id)> {
    let mut originals: Vec<Id> = originals.into_iter().collect();
    originals.sort_unstable();
    copies.sort_unstable();
    originals.into_iter().zip(copies)
}
