//! Every kind and field, declared once.
//!
//! Validation, JSON, the stored form, `/api/schema` and the reference page all come from these tables.
//! A field's name, number and default never change.

pub mod components;
mod description;
pub mod fields;
mod kinds;
mod types;
pub mod world;

use std::{fmt, sync::LazyLock};

use foldhash::HashMap;

pub use description::{describe, reference_page};
pub use kinds::{Kind, KindSpec};
pub use types::{MAX_TEXT, Type};

use crate::{Field, Object, Value};

/// How many material slots a mesh may have.
pub const MAX_SLOTS: usize = 65_536;

#[derive(Debug)]
pub struct FieldSpec {
    pub name: &'static str,
    pub number: u16,
    pub about: &'static str,
    pub ty: Type,
    pub default: Option<Value>,
    pub unit: Option<&'static str>,
    /// How an inspector should show it: `advanced`, `hidden` or `slider`.
    pub hint: Option<&'static str>,
    /// Whether its references may outlive their targets. Any other reference keeps its target from being deleted.
    pub weak: bool,
    /// When it has any effect. With none, it always does.
    pub when: Option<Condition>,
    /// What a struct's members have beside their types, such as a `default`, by name.
    pub members: Option<Value>,
}

/// Another field of the same object has one of some values.
#[derive(Debug)]
pub struct Condition {
    pub field: Field,
    /// With none listed, any value will do.
    pub values: &'static [&'static str],
}

impl FieldSpec {
    fn new(number: u16, name: &'static str, about: &'static str, ty: Type) -> Self {
        Self {
            name,
            number,
            about: about.trim(),
            ty,
            default: None,
            unit: None,
            hint: None,
            weak: false,
            when: None,
            members: None,
        }
    }

    fn default(self, value: impl Into<Value>) -> Self {
        let default = self.ty.fit(&value.into()).expect("a default fits its type");
        Self { default: Some(default), ..self }
    }

    fn unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    fn hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    fn weak(self, weak: bool) -> Self {
        Self { weak, ..self }
    }

    fn when(self, condition: Condition) -> Self {
        Self { when: Some(condition), ..self }
    }

    fn members(self, details: Value) -> Self {
        Self { members: Some(details), ..self }
    }

    /// Whether it has any effect in a resolved object.
    pub fn applies_to(&self, object: &Object) -> bool {
        self.when.as_ref().is_none_or(|Condition { field, values }| {
            object.value(field).as_str().is_some_and(|value| values.is_empty() || values.contains(&value))
        })
    }

    pub fn field(&self) -> Field {
        Field::numbered(self.number)
    }

    /// The kinds that it can name, if it is one reference.
    pub(crate) fn targets(&self) -> &[Kind] {
        if let Type::Reference(kinds) = &self.ty { kinds } else { &[] }
    }

    /// Whether it merges key by key.
    pub fn is_keyed(&self) -> bool {
        matches!(self.ty, Type::Map(_))
    }

    pub(crate) fn keeps_null(&self) -> bool {
        matches!(&self.ty, Type::Map(item) if **item == Type::Json)
            && ![fields::COMPONENTS.number, fields::PARAMETERS.number, fields::VALUES.number]
                .contains(&self.number)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.values {
            [] => write!(out, "`{}` is set", self.field),
            values => write!(out, "`{}` is {}", self.field, values.join(" or ")),
        }
    }
}

struct Tables {
    specs: Vec<Option<FieldSpec>>,
    numbers: HashMap<&'static str, u16>,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let mut tables = Tables { specs: Vec::new(), numbers: HashMap::default() };
    for spec in fields::declare() {
        let index = usize::from(spec.number);
        tables.specs.resize_with(tables.specs.len().max(index + 1), || None);
        assert!(tables.numbers.insert(spec.name, spec.number).is_none(), "{} is declared twice", spec.name);
        assert!(tables.specs[index].replace(spec).is_none(), "number {index} is used twice");
    }
    tables
});

pub fn by_number(number: u16) -> Option<&'static FieldSpec> {
    TABLES.specs.get(usize::from(number))?.as_ref()
}

/// The fields whose declarations pass a test.
pub(crate) fn fields_where(test: impl Fn(&FieldSpec) -> bool) -> Vec<Field> {
    TABLES.specs.iter().flatten().filter(|spec| test(spec)).map(FieldSpec::field).collect()
}

pub fn by_name(name: &str) -> Option<&'static FieldSpec> {
    by_number(*TABLES.numbers.get(name)?)
}

/// The slot that a key of `materials` names. Each slot has one spelling.
pub fn slot(key: &str) -> Option<usize> {
    key.parse().ok().filter(|slot: &usize| *slot < MAX_SLOTS && slot.to_string() == key)
}

/// The material field that a key of a node's `parameters` overrides: `roughness` or `2.roughness`.
pub(crate) fn parameter(key: &str) -> Result<Field, String> {
    let name = key.split_once('.').filter(|(head, _)| slot(head).is_some()).map_or(key, |(_, name)| name);
    Some(Field::named(name))
        .filter(|field| Kind::Material.spec().fields.contains(&field.whole()))
        .filter(|field| ![fields::BASE, fields::SHADER, fields::BLEND].contains(field))
        .ok_or_else(|| format!("{name:?} is not a material parameter"))
}
