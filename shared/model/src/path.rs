//! The name of one thing that can be written.

use std::{convert::Infallible, fmt, str::FromStr, sync::Arc};

use crate::{
    Value, field, folder,
    schema::{self, FieldSpec, Type, components},
};

/// A field such as `name`, or one key of a map field such as `extras.health`: the unit of merging.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    pub(crate) number: u16,
    pub(crate) key: Option<Arc<str>>,
}

/// The number of every name that the schema lacks. The name itself is the key.
const UNKNOWN: u16 = 0;

impl Field {
    #[inline]
    pub(crate) const fn numbered(number: u16) -> Self {
        Self { number, key: None }
    }

    /// Any name is a field, so that a write to an unknown one can be held and shown to its author.
    pub fn named(name: &str) -> Self {
        let (head, key) = name.split_once('.').map_or((name, None), |(head, key)| (head, Some(key)));
        match schema::by_name(head) {
            Some(spec) if key.is_none() || spec.is_keyed() => {
                Self { number: spec.number, key: key.map(Into::into) }
            }
            _ => Self { number: UNKNOWN, key: Some(name.into()) },
        }
    }

    /// One key of this map field.
    pub fn entry(&self, key: impl fmt::Display) -> Self {
        let key = self.key.as_ref().map_or_else(|| key.to_string(), |outer| format!("{outer}.{key}"));
        Self { number: self.number, key: Some(key.into()) }
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The field that this is, or is a key of.
    pub fn whole(&self) -> Self {
        Self::numbered(self.number)
    }

    pub fn spec(&self) -> Option<&'static FieldSpec> {
        schema::by_number(self.number)
    }

    /// Whether this names a map field as a whole. Only its keys are ever written.
    pub fn is_whole_map(&self) -> bool {
        self.key.is_none() && self.spec().is_some_and(FieldSpec::is_keyed)
    }

    /// What the field reads as when it is unset and inherits nothing.
    pub fn default_value(&self) -> Option<Value> {
        self.spec().filter(|_| self.key.is_none())?.default.clone()
    }

    /// Whether `other` is this field or a key inside it.
    pub fn contains(&self, other: &Self) -> bool {
        self.number == other.number
            && match (self.key(), other.key()) {
                (None, _) => true,
                (Some(outer), Some(inner)) if self.number == field::COMPONENTS.number => {
                    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                }
                (outer, inner) => outer == inner,
            }
    }

    /// The canonical form of `value` for this field, or why it has none.
    ///
    /// This does not depend on the level, so every replica reads a value alike.
    pub fn fit(&self, value: &Value) -> Result<Value, String> {
        let spec = self.spec().ok_or("the schema has no such field")?;
        match (&spec.ty, self.key()) {
            // Level JSON nests a key's value inside its maps, and must stay within the limit too.
            (_, Some(_)) if value.depth() + components::KEY_DEPTH > crate::MAX_DEPTH => Err(format!(
                "the value nests deeper than the limit of {}",
                crate::MAX_DEPTH - components::KEY_DEPTH
            )),
            (Type::Map(_), None) => {
                Err(format!("expected a map, whose keys are written as \"{}.KEY\"", spec.name))
            }
            (_, Some(key)) if self.number == field::COMPONENTS.number => components::canonical(key, value),
            (_, Some(key)) if self.number == field::PARAMETERS.number => schema::parameter(key)?.fit(value),
            (_, Some(_)) if self.number == field::VALUES.number => match value.as_list() {
                Some(items) => Type::Vector(items.len().clamp(2, 4)).fit(value),
                None => Type::NUMBER.fit(value),
            },
            (_, Some(key)) if self.number == field::MATERIALS.number && schema::slot(key).is_none() => {
                Err(format!("{key:?} is not a slot number"))
            }
            (ty, None) if self.number == field::FOLDER.number => {
                Ok(folder::canonical(ty.fit(value)?.as_str().unwrap_or_default())?.into())
            }
            (Type::Map(item), Some(_)) => item.fit(value),
            (ty, _) => ty.fit(value),
        }
    }

    /// Splits a whole map into its keys, and passes anything else through. `None` unsets.
    ///
    /// `null` unsets, except inside a whole map of JSON, where it is a value to keep.
    pub fn split(&self, value: &Value, each: &mut impl FnMut(Field, Option<Value>)) {
        let in_component = self.number == field::COMPONENTS.number;
        let keyed = self.spec().is_some_and(FieldSpec::is_keyed);
        let depth = self.key().map_or(0, |key| key.split('.').count());
        match value {
            Value::Null => each(self.clone(), None),
            Value::List(slots) if *self == field::MATERIALS => {
                slots.iter().enumerate().for_each(|(slot, item)| self.entry(slot).split(item, each));
            }
            Value::Map(entries) if keyed && (depth == 0 || in_component && depth < components::KEY_DEPTH) => {
                if in_component && depth == 1 {
                    each(self.clone(), Some(true.into()));
                }
                let keeps_null = self.spec().is_some_and(FieldSpec::keeps_null);
                for (key, item) in entries.iter() {
                    if keeps_null {
                        each(self.entry(key), Some(item.clone()))
                    } else {
                        self.entry(key).split(item, each)
                    }
                }
            }
            value => each(self.clone(), Some(value.clone())),
        }
    }
}

impl FromStr for Field {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Self, Infallible> {
        Ok(Self::named(name))
    }
}

impl From<&str> for Field {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.spec(), self.key()) {
            (Some(spec), None) => formatter.write_str(spec.name),
            (Some(spec), Some(key)) => write!(formatter, "{}.{key}", spec.name),
            (None, Some(name)) => formatter.write_str(name),
            (None, None) => write!(formatter, "#{}", self.number),
        }
    }
}

impl utoipa::PartialSchema for Field {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}

impl utoipa::ToSchema for Field {}
