//! `KHR_materials_pbrSpecularGlossiness`, the retired shading model that older Sketchfab files use.
//!
//! A material with no fallback would be drawn as white metal. So its fields are filled from the
//! extension, which is exported again for as long as nobody has edited them.

use setdress_model::{Field, Object, Value, field};

pub const EXTENSION: &str = "KHR_materials_pbrSpecularGlossiness";

pub static FIELDS: [Field; 4] =
    [field::BASE_COLOR, field::METALLIC, field::ROUGHNESS, field::BASE_COLOR_TEXTURE];

/// Marks, in the `gltf` field, a material whose [`FIELDS`] came from the extension.
pub const DERIVED: &str = "derived_surface";

/// The nearest values of [`FIELDS`] to the extension that `material` carries.
pub fn fields(material: &Object) -> Option<Object> {
    let carried = material.get(&field::GLTF)?;
    let extension = carried.get("extensions")?.get(EXTENSION)?;
    let diffuse = extension.get("diffuseFactor").and_then(Value::as_floats::<4>).unwrap_or([1.0; 4]);
    let glossiness = extension.get("glossinessFactor").and_then(Value::as_f32).unwrap_or(1.0);
    let texture =
        material.get(&field::GLTF_LINKS.entry(format_args!("/extensions/{EXTENSION}/diffuseTexture/index")));
    let values = [
        diffuse.map(|channel| channel.clamp(0.0, 1.0)).into(),
        0.into(),
        (1.0 - glossiness).clamp(0.0, 1.0).into(),
        texture.into(),
    ];
    Object::fitted(FIELDS.iter().cloned().zip(values)).ok()
}

/// A material as it was read, with its fields filled if the file had none of them.
pub fn imported(material: Object) -> Object {
    match fields(&material).filter(|_| !FIELDS.iter().any(|field| material.has(field))) {
        Some(fields) => {
            with_members(&material.overlaid(&fields), |members| members.push((DERIVED.into(), true.into())))
        }
        None => material,
    }
}

/// A material as it is to be written, and whether it has lost the extension to an edit.
pub fn exported(material: &Object) -> (Object, bool) {
    if material.value(&field::GLTF).get(DERIVED).is_none() {
        return (material.clone(), false);
    }
    let bare = material.without(&FIELDS);
    match fields(material) {
        Some(fields) if bare.overlaid(&fields) == *material => (bare, false),
        _ => (without_extension(material), true),
    }
}

pub fn without_extension(material: &Object) -> Object {
    with_members(material, |members| {
        members.retain(|(key, _)| &**key != DERIVED);
        for (_, extensions) in members.iter_mut().filter(|(key, _)| &**key == "extensions") {
            let all = extensions.as_map().unwrap_or_default().iter();
            *extensions = Value::map(all.filter(|(name, _)| &**name != EXTENSION).cloned());
        }
    })
}

fn with_members(material: &Object, change: impl FnOnce(&mut Vec<(std::sync::Arc<str>, Value)>)) -> Object {
    let mut members = material.entries(&field::GLTF);
    change(&mut members);
    material.with(field::GLTF, Value::map(members))
}
