//! A level's shaders, and which of a material's fields they read.

mod authoring;
mod compilers;

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use setdress_model::{Field, Id, Kind, Object, Value, field};
use setdress_shader::{self as shader, Alpha, Property, Shader, ShaderSource, TextureUse};

pub use authoring::{ShaderReport, StaleField, check_shader, shader_object};
pub(crate) use compilers::NativeCompiler;
pub use compilers::{Compilers, CompilersError};

use crate::reader::numbers;

pub(crate) type Parsed = Result<Arc<Shader>, shader::Error>;

/// The level's shaders, each parsed once however many materials use it.
#[derive(Default)]
pub(crate) struct Shaders(Mutex<HashMap<Id, Vec<Parsed>>>);

impl Shaders {
    /// The shader as it stands, then its last good version if that has other code.
    pub fn versions(&self, id: Id, object: &Object) -> Vec<Parsed> {
        let parse = || {
            let mut sources = vec![current_source(object)];
            if let Some(good) = last_good_source(object)
                && good != sources[0]
            {
                sources.push(good);
            }
            let mut versions: Vec<_> =
                sources.into_iter().map(|source| Shader::new(source).map(Arc::new)).collect();
            versions.dedup_by_key(|version| version.as_ref().ok().map(|shader| shader.fingerprint()));
            versions
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert_with(parse).clone()
    }

    pub fn forget(&mut self, id: Id) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).remove(&id);
    }
}

fn source(shader: &Object, text: Option<&Value>, modules: Option<&Value>) -> ShaderSource {
    let owned = |text: Option<&Value>| text.and_then(Value::as_str).unwrap_or_default().to_owned();
    let modules = modules.and_then(Value::as_map).unwrap_or_default();
    let modules = modules.iter().map(|(path, text)| (path.to_string(), owned(Some(text)))).collect();
    ShaderSource { name: shader.name().to_owned(), text: owned(text), modules }
}

fn current_source(shader: &Object) -> ShaderSource {
    source(shader, shader.get(&field::SOURCE).as_ref(), shader.get(&field::MODULES).as_ref())
}

fn last_good_source(shader: &Object) -> Option<ShaderSource> {
    shader.get(&field::LAST_GOOD).map(|good| source(shader, good.get("source"), good.get("modules")))
}

/// A property is the built-in field of its name and width, if there is one, so that a material keeps its
/// colours when it is given another shader.
pub fn property_field(property: &Property) -> Field {
    let named = Field::named(&property.name);
    let width = named.default_value().map_or(0, |default| numbers(&default).len());
    let is_built_in = Kind::Material.has(&named) && width == property.default.len();
    if is_built_in { named } else { field::VALUES.entry(&property.name) }
}

/// The field of a material that holds a shader's texture of this name.
pub fn texture_field(name: &str) -> Field {
    let named = Field::named(name);
    if name.ends_with("_texture") && Kind::Material.has(&named) { named } else { field::TEXTURES.entry(name) }
}

/// What a resolved material sets of all that `shader` reads. `texture` looks up a texture by its id.
pub(crate) fn inputs<T>(
    material: &Object,
    shader: &Shader,
    mut texture: impl FnMut(Id) -> Option<T>,
) -> shader::Material<T> {
    let value = |property: &Property| {
        Some((property.name.clone(), numbers(&material.get(&property_field(property))?)))
    };
    let texture_use = |name: &String| {
        let plain = TextureUse::new(texture(material.id(&texture_field(name))?)?);
        let uv = material.value(&Field::named(&name.replace("_texture", "_uv")));
        let placed = TextureUse {
            uv_set: uv.get("set").and_then(Value::as_int).map_or(plain.uv_set, |set| set as u32),
            offset: uv.get("offset").and_then(Value::as_floats).unwrap_or(plain.offset),
            rotation: uv.get("rotation").and_then(Value::as_f32).unwrap_or(plain.rotation),
            scale: uv.get("scale").and_then(Value::as_floats).unwrap_or(plain.scale),
            ..plain
        };
        Some((name.clone(), placed))
    };
    let is_set = |keyword: &&String| material.flag(&field::KEYWORDS.entry(keyword));
    shader::Material {
        values: shader.properties().iter().filter_map(value).collect(),
        textures: shader.textures().iter().map(|slot| &slot.name).filter_map(texture_use).collect(),
        keywords: shader.keywords().iter().filter(is_set).cloned().collect(),
        alpha: match material.text(&field::ALPHA_MODE) {
            Some("mask") => Alpha::Mask { cutoff: material.float(&field::ALPHA_CUTOFF) },
            Some("blend") => Alpha::Blend,
            _ => Alpha::Opaque,
        },
    }
}
