//! Bringing a shader into a level, and checking it there.

use std::collections::BTreeSet;

use rayon::prelude::*;
use setdress_model::{Field, Id, Kind, Level, Object, Resolved, Seen, Value, Write, field};
use setdress_pack::ShaderFormat;
use setdress_shader::{self as shader, Property, Shader, ShaderSource, Variant};

use super::{current_source, inputs, property_field, texture_field};
use crate::Profile;

/// What [`check_shader`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct ShaderReport {
    /// The first thing that is wrong with the shader.
    pub error: Option<shader::Error>,
    pub materials: usize,
    /// Those that its materials use. Each costs one pipeline bind in a pass.
    pub variants: BTreeSet<Variant>,
    pub stale: Vec<StaleField>,
}

/// A keyword, value or texture that a material sets, and that its shader no longer has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StaleField {
    pub material: Id,
    pub field: Field,
}

impl StaleField {
    /// The write that removes it, unless someone changes it first.
    pub fn removal(&self, level: &Level) -> Write {
        let seen = Seen::Value(level.own(self.material, &self.field));
        Write { object: self.material, field: self.field.clone(), seen, value: None }
    }
}

/// The object `id` of `level` as it is with this source, and what is wrong with the source.
///
/// A source with an error is kept too, beside the declarations and the last good version from before.
pub fn shader_object(
    level: &Level,
    id: Id,
    source: ShaderSource,
) -> Result<(Object, Option<shader::Error>), String> {
    let modules = Value::map(source.modules.iter().map(|(path, text)| (path.as_str(), text.as_str().into())));
    let mut replaced = vec![field::DELETED, field::MODULES];
    let mut fields = vec![
        (field::NAME, source.name.as_str().into()),
        (field::SOURCE, source.text.as_str().into()),
        (field::MODULES, modules.clone()),
    ];
    let good = Value::map([("source", source.text.as_str().into()), ("modules", modules)]);
    let checked = Shader::new(source).and_then(|shader| {
        compile(&shader, variants_in_use(level, &materials_of(level, id), &shader).0)?;
        Ok(shader)
    });
    if let Ok(shader) = &checked {
        replaced.push(field::PROPERTIES);
        fields.extend([(field::LAST_GOOD, good), (field::PROPERTIES, declarations(shader))]);
    }
    let kept = level.object(id).map(|object| object.without(&replaced)).unwrap_or_default();
    Ok((kept.overlaid(&Object::new(Kind::Shader, fields)?), checked.err()))
}

/// Compiles the shader `id` in every format, with each keyword alone and as its materials use it.
pub fn check_shader(level: &Level, id: Id) -> ShaderReport {
    let materials = materials_of(level, id);
    let (variants, stale, error) = match parse(level, id) {
        Err(error) => (BTreeSet::new(), Vec::new(), Some(error)),
        Ok(shader) => {
            let (variants, misfit) = variants_in_use(level, &materials, &shader);
            let error = compile(&shader, variants.clone()).err().or(misfit);
            (variants, stale_fields(level, &materials), error)
        }
    };
    ShaderReport { error, materials: materials.len(), variants, stale }
}

fn parse(level: &Level, id: Id) -> shader::Result<Shader> {
    Shader::new(level.object(id).map(current_source).unwrap_or_default())
}

fn materials(level: &Level) -> impl Iterator<Item = Resolved> {
    level.of_kind(Kind::Material).into_iter().filter_map(|(id, _)| level.resolve(&id.into()))
}

fn materials_of(level: &Level, shader: Id) -> Vec<Resolved> {
    materials(level).filter(|material| material.object.id(&field::SHADER) == Some(shader)).collect()
}

/// Also the first value that does not fit its property, which is the material's fault.
fn variants_in_use(
    level: &Level,
    materials: &[Resolved],
    shader: &Shader,
) -> (BTreeSet<Variant>, Option<shader::Error>) {
    let (mut variants, mut first_error) = (BTreeSet::new(), None);
    for material in materials {
        match shader.bind(&inputs(&material.object, shader, |id| level.get(id))) {
            Ok(bound) => _ = variants.insert(bound.variant),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    (variants, first_error)
}

fn compile(shader: &Shader, mut variants: BTreeSet<Variant>) -> shader::Result<()> {
    variants.extend(shader.simple_variants());
    let formats: BTreeSet<ShaderFormat> =
        Profile::ALL.iter().flat_map(|it| it.shader_formats).copied().collect();
    let formats = Vec::from_iter(formats);
    variants.par_iter().find_map_first(|variant| shader.compile(variant, &formats).err()).map_or(Ok(()), Err)
}

/// Every field of a material that the shader reads.
fn fields_read(shader: &Shader) -> impl Iterator<Item = Field> {
    let textures = shader.textures().iter().map(|texture| texture_field(&texture.name));
    let keywords = shader.keywords().iter().map(|keyword| field::KEYWORDS.entry(keyword));
    shader.properties().iter().map(property_field).chain(textures).chain(keywords)
}

/// The fields that `users` set or inherit, less those that some material's shader reads. A material whose
/// shader is broken counts as reading all of its fields.
fn stale_fields(level: &Level, users: &[Resolved]) -> Vec<StaleField> {
    let origins = |material: &Resolved| {
        let for_shaders = [field::VALUES, field::TEXTURES, field::KEYWORDS];
        let fields = material.object.names().filter(|field| for_shaders.contains(&field.whole()));
        let origin =
            |field| StaleField { material: material.from.get(&field).copied().unwrap_or(material.id), field };
        fields.map(origin).collect::<Vec<_>>()
    };
    let mut stale: BTreeSet<_> = users.iter().flat_map(origins).collect();
    let mut read = foldhash::HashMap::<Id, Option<BTreeSet<Field>>>::default();
    for material in materials(level) {
        let Some(id) = material.object.id(&field::SHADER) else { continue };
        let read = read.entry(id).or_insert_with(|| Some(fields_read(&parse(level, id).ok()?).collect()));
        for origin in
            origins(&material).iter().filter(|it| read.as_ref().is_none_or(|read| read.contains(&it.field)))
        {
            stale.remove(origin);
        }
    }
    stale.into_iter().collect()
}

/// What a material may set beyond its built-in fields, declared as a component's properties are.
fn declarations(shader: &Shader) -> Value {
    let declaration = |field: Field| {
        let name = field.key()?;
        let entries = match field.whole() {
            field::KEYWORDS => vec![("type", "boolean".into()), ("default", false.into())],
            field::TEXTURES => vec![("type", "reference".into()), ("kind", Kind::Texture.into())],
            _ => property_declaration(shader.properties().iter().find(|property| property.name == name)?),
        };
        Some((name.to_owned(), Value::map(entries)))
    };
    Value::map(fields_read(shader).filter_map(declaration))
}

fn property_declaration(property: &Property) -> Vec<(&'static str, Value)> {
    let mut entries = match property.default[..] {
        [default] => vec![("type", "number".into()), ("default", decimal(default))],
        ref default => {
            let is_color =
                property.color && default.len() > 2 && default.iter().all(|it| (0.0..=1.0).contains(it));
            let (kind, size) = (if is_color { "color" } else { "vector" }, default.len() as u32);
            vec![
                ("type", kind.into()),
                ("size", size.into()),
                ("default", Value::list(default.iter().copied().map(decimal))),
            ]
        }
    };
    if let Some((low, high)) = property.range {
        entries.extend([("min", decimal(low)), ("max", decimal(high))]);
    }
    if property.hidden {
        entries.push(("hint", "hidden".into()));
    } else if property.range.is_some() {
        entries.push(("hint", "slider".into()));
    }
    entries
}

/// The number as its author wrote it: 0.2, where widening the float would give 0.20000000298.
fn decimal(number: f32) -> Value {
    number.to_string().parse().unwrap_or(f64::from(number)).into()
}
