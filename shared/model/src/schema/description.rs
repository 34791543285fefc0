//! The schema as JSON for tools, and as a page for people.

use std::{fmt::Write, sync::Arc};

use super::{FieldSpec, Kind, KindSpec, Type, kinds::ABSTRACT};
use crate::{Level, Value, field};

fn kinds() -> impl Iterator<Item = &'static KindSpec> {
    ABSTRACT.into_iter().chain(Kind::ALL.iter().map(|kind| kind.spec()))
}

fn own_fields(kind: &'static KindSpec) -> impl Iterator<Item = &'static FieldSpec> {
    kind.fields.iter().filter_map(crate::Field::spec)
}

/// A type in the form in which levels declare their own. `details` has more to say of a struct's members.
fn declaration(ty: &Type, details: Option<&Value>) -> Vec<(&'static str, Value)> {
    let nested = |ty: &Type| Value::map(declaration(ty, None));
    let member = |(name, ty): &(Arc<str>, Type)| {
        let own = declaration(ty, None).into_iter().map(|(key, value)| (Arc::<str>::from(key), value));
        let more = details.and_then(|details| details.get(name)?.as_map()).unwrap_or_default();
        (name.clone(), Value::map(own.chain(more.iter().cloned())))
    };
    let size = |count: &usize| vec![("size", Value::Int(*count as i64))];
    let (name, mut entries) = match ty {
        Type::Boolean => ("boolean", vec![]),
        Type::Integer { min, max } => ("integer", vec![("min", (*min).into()), ("max", (*max).into())]),
        Type::Number { min, max } => {
            let bounds =
                [("min", *min), ("max", *max)].into_iter().filter(|(_, bound)| bound.abs() < f32::MAX);
            ("number", bounds.map(|(key, bound)| (key, bound.into())).collect())
        }
        Type::Vector(count) => ("vector", size(count)),
        Type::Size { min, max } => {
            ("vector", [size(&3), vec![("min", (*min).into()), ("max", (*max).into())]].concat())
        }
        Type::Rotation => ("rotation", vec![]),
        Type::Color(count) => ("color", size(count)),
        Type::Text => ("text", vec![]),
        Type::Order => ("order", vec![]),
        Type::Enum(names) => ("enum", vec![("values", Value::list(names.iter().cloned()))]),
        Type::Reference(kinds) => match kinds[..] {
            [kind] => ("reference", vec![("kind", kind.into())]),
            _ => ("reference", vec![]),
        },
        Type::Blob => ("blob", vec![]),
        Type::List(item) => ("list", vec![("of", nested(item))]),
        Type::Map(item) => ("map", vec![("of", nested(item))]),
        Type::Struct(members) => ("struct", vec![("members", Value::map(members.iter().map(member)))]),
        Type::Json => ("json", vec![]),
    };
    entries.push(("type", name.into()));
    entries
}

fn present<const N: usize>(
    entries: [(&'static str, Value); N],
) -> impl Iterator<Item = (&'static str, Value)> {
    entries.into_iter().filter(|(_, value)| *value != Value::Null)
}

/// The built-in kinds and the component types of `level`.
pub fn describe(level: &Level) -> Value {
    let describe_field = |spec: &FieldSpec| {
        let when = (spec.when.as_ref())
            .map(|when| Value::map([(when.field.to_string(), Value::list(when.values.iter().copied()))]));
        let details = present([
            ("number", i64::from(spec.number).into()),
            ("about", spec.about.into()),
            ("default", spec.default.clone().into()),
            ("unit", spec.unit.into()),
            ("hint", spec.hint.into()),
            ("when", when.into()),
        ]);
        (spec.name, Value::map(declaration(&spec.ty, spec.members.as_ref()).into_iter().chain(details)))
    };
    let kinds = kinds().map(|kind| {
        let details = present([
            ("about", kind.about.into()),
            ("extends", kind.extends.map(|base| base.name).into()),
            ("abstract", Kind::from_name(kind.name).is_none().then_some(true).into()),
            ("fields", Value::map(own_fields(kind).map(describe_field))),
        ]);
        (kind.name, Value::map(details))
    });
    let components = level.component_types().filter_map(|id| {
        let object = level.object(id)?;
        let details = present([
            ("id", id.into()),
            ("extends", object.id(&field::EXTENDS).map(|base| level.name(base)).into()),
            ("properties", Value::map(object.entries(&field::PROPERTIES))),
        ]);
        Some((level.name(id), Value::map(details)))
    });
    Value::map([("kinds", Value::map(kinds)), ("components", Value::map(components))])
}

/// The Markdown reference of the built-in kinds and the component types of `level`.
pub fn reference_page(level: &Level) -> String {
    let mut page = String::from(
        "# Schema\n\nEvery kind of object and its fields, as `setdress schema` prints them. Units and axes are \
         glTF's.\nAn unset field inherits, or else has its default. A map merges key by key.\n",
    );
    let mut line = |text: std::fmt::Arguments| writeln!(page, "{text}").expect("a string takes any text");
    let code = |value: Option<&Value>| value.map_or_else(String::new, |value| format!("`{value}`"));
    for kind in kinds() {
        let base = kind.extends.map_or_else(String::new, |base| format!(" It extends `{}`.", base.name));
        line(format_args!("\n## {}\n\n{}{base}", kind.name, kind.about));
        if !kind.fields.is_empty() {
            line(format_args!("\n| Field | Number | Type | Default | Meaning |\n|---|---|---|---|---|"));
        }
        for spec in own_fields(kind) {
            let FieldSpec { name, number, ty, about, .. } = spec;
            let unit = spec.unit.map_or_else(String::new, |unit| format!(", in {unit}"));
            let when = spec.when.as_ref().map_or_else(String::new, |when| format!(" Only while {when}."));
            line(format_args!(
                "| `{name}` | {number} | {ty}{unit} | {} | {about}{when} |",
                code(spec.default.as_ref())
            ));
        }
    }
    let mut components: Vec<_> = level.component_types().collect();
    components.sort_by_key(|id| level.name(*id));
    for id in components {
        line(format_args!(
            "\n## Component {}\n\n| Property | Type | Default |\n|---|---|---|",
            level.name(id)
        ));
        for (name, declared) in
            level.resolve(&id.into()).iter().flat_map(|it| it.object.entries(&field::PROPERTIES))
        {
            let ty = super::components::declared_type(&declared).map_or_else(|why| why, |ty| ty.to_string());
            line(format_args!("| `{name}` | {ty} | {} |", code(declared.get("default"))));
        }
    }
    page
}
