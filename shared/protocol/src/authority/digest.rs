//! What tells an item that is sent again from another one under a reused client id.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use yrs::{Any, any::Number};

use crate::update::{Item, ItemContent};

/// The digest of an item whose value is gone, or that only the server can have written.
pub(super) const UNKNOWN: u32 = 0;

/// Hashes the origin and the value, not their bytes: one value has several encodings, and a replica that
/// passes an item on may choose another. `value` is the item's own, if it has been decoded already.
pub(super) fn digest(item: &Item, value: Option<&Any>) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    item.place.hash(&mut hasher);
    match (item.content, value) {
        (ItemContent::Tombstones(_), _) => return UNKNOWN,
        (ItemContent::Binary(bytes), _) => bytes.hash(&mut hasher),
        (ItemContent::Any(_), Some(value)) => hash(value, &mut hasher),
        (content, None) => content.decode().iter().for_each(|value| hash(value, &mut hasher)),
    }
    hasher.finish() as u32 | 1
}

fn hash(value: &Any, hasher: &mut impl Hasher) {
    match value {
        Any::Null | Any::Undefined => 0_u8.hash(hasher),
        Any::Bool(value) => (1_u8, value).hash(hasher),
        Any::Number(Number::Int(value)) => (*value as f64).to_bits().hash(hasher),
        Any::Number(Number::Float(value)) if value.is_nan() => 2_u8.hash(hasher),
        // Adding zero makes -0 into 0.
        Any::Number(Number::Float(value)) => (value + 0.0).to_bits().hash(hasher),
        Any::String(text) => text.hash(hasher),
        Any::Buffer(bytes) => bytes.hash(hasher),
        Any::Array(items) => {
            items.len().hash(hasher);
            items.iter().for_each(|item| hash(item, hasher));
        }
        Any::Map(entries) => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            for (key, item) in entries {
                key.hash(hasher);
                hash(item, hasher);
            }
        }
    }
}
