//! The value of a field.

mod json;
pub(crate) mod packed;
mod plain;

use std::{fmt, sync::Arc};

use crate::{BlobHash, Id};

/// How deep lists and maps may nest in one value.
pub const MAX_DEPTH: usize = 64;

/// A value as it arrived, or, after [`Field::fit`](crate::Field::fit), in its one canonical form.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// The schema's floats.
    Float(f32),
    /// A float as it arrived, and as extras keep it.
    Double(f64),
    /// A JSON number that neither `Int` nor `Double` holds exactly.
    Decimal(Arc<str>),
    Text(Arc<str>),
    Id(Id),
    Blob(Arc<BlobHash>),
    List(Arc<[Value]>),
    /// Sorted by key, with no key twice. Build one with [`Value::map`].
    Map(Arc<[(Arc<str>, Value)]>),
}

impl Value {
    pub fn list(items: impl IntoIterator<Item: Into<Value>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// Of two equal keys the later one stands.
    pub fn map<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let mut entries: Vec<(Arc<str>, _)> =
            entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self::Map(entries.into())
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(f64::from(*value)),
            Self::Double(value) => Some(*value),
            Self::Decimal(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub fn as_f32(&self) -> Option<f32> {
        self.as_f64().map(|value| value as f32)
    }

    pub fn as_floats<const N: usize>(&self) -> Option<[f32; N]> {
        let items: &[Value; N] = self.as_list()?.try_into().ok()?;
        let mut floats = [0.0; N];
        for (float, item) in floats.iter_mut().zip(items) {
            *float = item.as_f32()?;
        }
        Some(floats)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_id(&self) -> Option<Id> {
        if let Self::Id(id) = self { Some(*id) } else { None }
    }

    pub fn as_blob(&self) -> Option<BlobHash> {
        if let Self::Blob(hash) = self { Some(**hash) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&[(Arc<str>, Value)]> {
        if let Self::Map(entries) = self { Some(entries) } else { None }
    }

    /// One member of a map.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let entries = self.as_map()?;
        entries.binary_search_by(|(name, _)| (**name).cmp(key)).ok().map(|index| &entries[index].1)
    }

    /// How deep lists and maps nest in it.
    pub fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(entries) => 1 + entries.iter().map(|(_, item)| item.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// About how many bytes it takes when it is stored.
    pub fn size(&self) -> usize {
        8 + match self {
            Self::Text(text) | Self::Decimal(text) => text.len(),
            Self::List(items) => items.iter().map(Self::size).sum(),
            Self::Map(entries) => entries.iter().map(|(key, item)| key.len() + item.size()).sum(),
            _ => 0,
        }
    }

    /// Calls `visit` with every value inside this one that is no list or map.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Value)) {
        match self {
            Self::List(items) => items.iter().for_each(|item| item.for_each_leaf(visit)),
            Self::Map(entries) => entries.iter().for_each(|(_, item)| item.for_each_leaf(visit)),
            leaf => visit(leaf),
        }
    }

    /// Every id inside this value.
    pub fn ids(&self) -> Vec<Id> {
        let mut ids = Vec::new();
        self.for_each_leaf(&mut |leaf| ids.extend(leaf.as_id()));
        ids
    }

    /// This value with every leaf replaced by what `change` makes of it.
    pub fn try_map_leaves<E>(&self, change: &impl Fn(&Value) -> Result<Value, E>) -> Result<Value, E> {
        Ok(match self {
            Self::List(items) => {
                Self::List(items.iter().map(|item| item.try_map_leaves(change)).collect::<Result<_, _>>()?)
            }
            Self::Map(entries) => Self::Map(
                entries
                    .iter()
                    .map(|(key, item)| Ok((key.clone(), item.try_map_leaves(change)?)))
                    .collect::<Result<_, _>>()?,
            ),
            leaf => change(leaf)?,
        })
    }

    /// This value with its references pointed elsewhere.
    pub fn map_ids(&self, change: impl Fn(Id) -> Id) -> Value {
        let Ok(value) = self.try_map_leaves::<std::convert::Infallible>(&|leaf| {
            Ok(leaf.as_id().map_or_else(|| leaf.clone(), |id| change(id).into()))
        });
        value
    }

    /// The start of this value's JSON, for a message.
    pub fn excerpt(&self) -> String {
        let text = self.to_string();
        match text.char_indices().nth(60) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i32 => Int, u32 => Int, i64 => Int, f32 => Float, f64 => Double);
value_from!(&str => Text, String => Text, Arc<str> => Text, Id => Id, BlobHash => Blob);

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Self {
        Self::list(items)
    }
}

impl From<crate::Kind> for Value {
    fn from(kind: crate::Kind) -> Self {
        kind.name().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
