//! How much one message, or one page of a list, may hold.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};

use super::{Problem, from_msgpack, problem};

/// The largest websocket message or HTTP body, but for blobs and whole levels.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// The same for a role that may not edit.
pub const MAX_READER_MESSAGE_BYTES: usize = 8 << 20;
/// A message of this size or less takes no time or memory to speak of.
pub const SMALL_MESSAGE_BYTES: u64 = 16 << 10;
/// The largest blob, and the largest level that can be uploaded at once.
pub const MAX_BLOB_BYTES: usize = 1 << 30;
/// How many numbers, texts, lists, maps and keys a message may have. Each takes far more memory than bytes.
pub const MAX_VALUES: usize = 5_000_000;

/// The least memory that resolving an object, or a part of an instance, and writing it out takes.
pub const RESOLVED_BYTES: u64 = 1500;

/// Refuses work that would take this many bytes of memory, if that is too many.
pub type CostCheck<'a> = &'a dyn Fn(u64) -> Result<(), Problem>;

/// The memory that resolving this object and writing it out takes.
pub fn resolving_cost(object: &setdress_model::Object) -> u64 {
    RESOLVED_BYTES.max(8 * object.bytes().len() as u64)
}

/// How many entries a page of a list has, for the `limit` that was `asked` for.
pub fn page_size(asked: Option<usize>, default: usize, most: usize) -> Result<usize, Problem> {
    if asked.is_some_and(|limit| !(1..=most).contains(&limit)) {
        return Err(problem!(Invalid, "limit is from 1 to {most}; ask for the next page after that"));
    }
    Ok(asked.unwrap_or(default))
}

/// The most entries on a page of the threads, the tags, the approvals or the tokens.
const MAX_LIST_PAGE: usize = 100_000;

/// The same for those lists, which are whole unless they are given a limit.
pub fn optional_page_size(asked: Option<usize>) -> Result<usize, Problem> {
    page_size(asked, usize::MAX, MAX_LIST_PAGE)
}

/// The end of such a list, which has its oldest entry first.
pub fn newest<T>(mut list: Vec<T>, limit: Option<usize>) -> Result<Vec<T>, Problem> {
    Ok(list.split_off(list.len().saturating_sub(optional_page_size(limit)?)))
}

/// Refuses a message that has over [`MAX_VALUES`], and takes no memory to find out.
pub fn check_value_count(message: &[u8], is_json: bool) -> Result<(), Problem> {
    if message.len() > MAX_VALUES && count_values(message, is_json)? > MAX_VALUES {
        return Err(problem!(
            TooLarge,
            "the message is over the limit of {MAX_VALUES} values; send it in parts"
        ));
    }
    Ok(())
}

pub fn count_values(message: &[u8], is_json: bool) -> Result<usize, Problem> {
    let Count(count) = if is_json {
        setdress_model::from_json(message).map_err(|error| problem!(Invalid, "{error}"))?
    } else {
        from_msgpack(message)?
    };
    Ok(count)
}

/// The number of values in any value, with itself.
struct Count(usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(1))
    }
}

macro_rules! count_as_one {
    ($($method:ident($($ty:ty)?)),*) => {
        $(fn $method<E: Error>(self $(, _: $ty)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Count {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    count_as_one!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_bytes(&[u8])
    );

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Self, D::Error> {
        Self::deserialize(inner).map(|_| self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(count)) = items.next_element()? {
            self.0 += count;
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((Self(key), Self(value))) = entries.next_entry()? {
            self.0 += key + value;
        }
        Ok(self)
    }
}
