//! Component types that a level declares for itself.
//!
//! A node's components are keys of its `components` field: `door` says that it has one, `door.locked` is
//! a property, and `door.keys.gold` is one key of a map or struct property. So they merge, inherit and
//! undo like any other field.

use std::sync::Arc;

use super::{
    Kind, Type,
    types::{float, whole},
};
use crate::{Id, Level, Value, field};

/// Type, property and key.
pub(crate) const KEY_DEPTH: usize = 3;

pub(crate) fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.len() <= 64 && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

/// The canonical form of a component's value. It must not depend on the declaration, which can change.
pub(crate) fn canonical(key: &str, value: &Value) -> Result<Value, String> {
    match (key.splitn(KEY_DEPTH, '.').count(), value) {
        (1, Value::Bool(true)) => return Ok(value.clone()),
        (1, _) => return Err(format!("expected a map of properties, found {}", value.excerpt())),
        (2, Value::Map(_)) => return Err(format!("write its keys one by one, as \"components.{key}.KEY\"")),
        _ => {}
    }
    value.try_map_leaves(&|leaf| match leaf {
        Value::Int(_) | Value::Bool(_) | Value::Id(_) => Ok(leaf.clone()),
        Value::Text(text) => {
            Id::from_canonical(text).map_or_else(|| Type::Text.fit(leaf), |id| Ok(id.into()))
        }
        _ => (whole(leaf).map(Value::Int))
            .or_else(|| {
                let rounded = Value::Float(float(leaf, f32::MIN, f32::MAX)?);
                Some(whole(&rounded).map_or(rounded, Value::Int))
            })
            .ok_or_else(|| format!("{} is not a value that a component can hold", leaf.excerpt())),
    })
}

/// The type that a declaration such as `{"type": "list", "of": {"type": "text"}}` describes.
pub fn declared_type(declaration: &Value) -> Result<Type, String> {
    const KEYS: [&str; 12] =
        ["type", "min", "max", "size", "values", "kind", "of", "members", "default", "unit", "hint", "about"];
    let entries = declaration.as_map().ok_or("expected a declaration such as {\"type\": \"number\"}")?;
    if let Some((key, _)) = entries.iter().find(|(key, _)| !KEYS.contains(&&**key)) {
        return Err(format!("a declaration has no {key:?}; it takes {}", KEYS.join(", ")));
    }
    let option = |key: &str, ty: Type| {
        declaration.get(key).map(|value| ty.fit(value).map_err(|why| format!("{key}: {why}"))).transpose()
    };
    let needed = |key: &str| declaration.get(key).ok_or_else(|| format!("the declaration needs {key:?}"));
    let integer = |key, default, min, max| {
        option(key, Type::Integer { min, max }).map(|value| value.and_then(|n| n.as_int()).unwrap_or(default))
    };
    let bound = |key, default| integer(key, default, i64::MIN, i64::MAX);
    let number = |key, default| {
        option(key, Type::NUMBER).map(|value| value.and_then(|n| n.as_f32()).unwrap_or(default))
    };
    let ty = match needed("type")?.as_str().unwrap_or_default() {
        "boolean" => Type::Boolean,
        "integer" => Type::Integer { min: bound("min", i64::MIN)?, max: bound("max", i64::MAX)? },
        "number" => Type::Number { min: number("min", f32::MIN)?, max: number("max", f32::MAX)? },
        "vector" => Type::Vector(integer("size", 3, 2, 16)? as usize),
        "rotation" => Type::Rotation,
        "color" => Type::Color(integer("size", 4, 3, 4)? as usize),
        "text" => Type::Text,
        "enum" => {
            let values =
                Type::list(Type::Text).fit(needed("values")?).map_err(|why| format!("values: {why}"))?;
            Type::Enum(
                values.as_list().into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect(),
            )
        }
        "reference" => {
            let kind = declaration.get("kind").map(|kind| kind.as_str().unwrap_or_default().parse::<Kind>());
            Type::Reference(kind.transpose().map_err(|error| error.to_string())?.into_iter().collect())
        }
        "list" => Type::list(declared_type(needed("of")?)?),
        "map" => Type::map(declared_type(needed("of")?)?),
        "struct" => {
            let members = needed("members")?.as_map().ok_or("members: expected a map of declarations")?;
            let member = |(name, inner): &(Arc<str>, Value)| Ok((name.clone(), declared_type(inner)?));
            Type::Struct(members.iter().map(member).collect::<Result<_, String>>()?)
        }
        other => {
            return Err(format!(
                "{other:?} is not a type; use boolean, integer, number, vector, rotation, color, text, enum, \
                 reference, list, map or struct"
            ));
        }
    };
    option("default", ty.clone())?;
    Ok(ty)
}

impl Level {
    /// The component type called `name`.
    pub fn component_type(&self, name: &str) -> Option<Id> {
        self.component_types().filter(|id| self.name(*id) == name).min()
    }

    /// The declared type of the component entry `key`. A bare component has none.
    pub fn component_entry_type(&self, key: &str) -> Result<Option<Type>, String> {
        let mut names = key.splitn(KEY_DEPTH, '.');
        let name = names.next().unwrap_or_default();
        let id =
            self.component_type(name).ok_or_else(|| format!("the level declares no component {name:?}"))?;
        let Some(property) = names.next() else { return Ok(None) };
        let declaration = (self.inherited(id, &field::PROPERTIES.entry(property)))
            .ok_or_else(|| format!("the component {name:?} has no property {property:?}"))?;
        let ty = declared_type(&declaration)?;
        match names.next() {
            None => Ok(Some(ty)),
            Some(key) => {
                ty.member(key).cloned().map(Some).ok_or_else(|| format!("{key:?} is no member of {ty}"))
            }
        }
    }

    /// What a component's unset property reads as.
    pub(crate) fn component_default(&self, key: &str) -> Option<Value> {
        let mut names = key.splitn(KEY_DEPTH, '.');
        let id = self.component_type(names.next()?)?;
        let declaration = self.inherited(id, &field::PROPERTIES.entry(names.next()?))?;
        let default = declaration.get("default")?;
        canonical(key, names.next().map_or(Some(default), |member| default.get(member))?).ok()
    }
}
