//! What Blender changes in objects that nobody has touched.

use setdress_import::meshes::MeshComparer;
use setdress_import::tolerance::{NAME_LIMIT, false_if_blob_missing, same_numbers, stem};
use setdress_import::{Result, Versions};
use setdress_model::{Field, Kind, Level, Object, Value, field};

use super::animations::same_motion;
use super::with_old_values;
use crate::{carried, specular_glossiness};

/// `new`, with the values of `old` wherever the difference is Blender's doing.
pub fn undo_quirks(versions: Versions, old: &Object, new: &Object) -> Result<Object> {
    let mut fields = match old.kind() {
        Some(Kind::Node) => node(versions, old, new)?,
        Some(Kind::Material) => material(old, new),
        Some(Kind::Camera) => camera(old, new),
        // It has one filter for near and far, and always uses mipmaps.
        Some(Kind::Texture) if old.value(&field::MAG_FILTER) == new.value(&field::MAG_FILTER) => {
            vec![field::MIN_FILTER]
        }
        Some(Kind::Animation) if false_if_blob_missing(same_motion(versions, old, new))? => {
            vec![field::CURVES, field::CHANNELS]
        }
        // The level takes the name of Blender's scene.
        None => vec![field::NAME],
        _ => Vec::new(),
    };
    if old.name().is_empty() || is_renumbered(old.name(), new.name()) {
        fields.push(field::NAME);
    }
    Ok(with_old_components(old, with_old_extras(old, &with_old_values(old, new, &fields))))
}

fn node(Versions { base, file, blobs }: Versions, old: &Object, new: &Object) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    let is_root = |level: &Level, node: &Object| {
        node.id(&field::PARENT).is_none_or(|parent| level.kind(parent) == Some(Kind::Scene))
    };
    // It gathers the roots of all scenes in one.
    if is_root(base, old) && is_root(file, new) {
        fields.push(field::PARENT);
    }
    // It leaves out points and lines by default, and with them a mesh that has nothing else.
    if !new.has(&field::MESH)
        && let Some(mesh) = old.id(&field::MESH).and_then(|mesh| base.object(mesh))
        && MeshComparer::new(blobs).same(&mesh.geometry_slots(), &[])?
    {
        fields.push(field::MESH);
    }
    Ok(fields)
}

fn material(old: &Object, new: &Object) -> Vec<Field> {
    let color = |material: &Object| material.value(&field::BASE_COLOR).as_floats::<4>().unwrap_or_default();
    let (mode, [red, green, blue, alpha]) = (new.text(&field::ALPHA_MODE).unwrap_or("opaque"), color(new));
    // It drops the opacity of an opaque material.
    let has_color = |material: &Object| {
        let alpha = if mode == "opaque" { color(material)[3] } else { alpha };
        same_numbers(&color(material).into(), &[red, green, blue, alpha].into())
    };
    let mut fields = Vec::new();
    if has_color(old) {
        fields.push(field::BASE_COLOR);
    }
    if mode != "mask" {
        fields.push(field::ALPHA_CUTOFF);
    }
    // It makes a mask that hides everything out of the opacity.
    if mode == "mask" && alpha == 0.0 && old.value(&field::ALPHA_CUTOFF).as_f32() > Some(1.0) {
        fields.extend([field::BASE_COLOR, field::ALPHA_CUTOFF]);
    }
    if old.flag(&field::UNLIT) && new.flag(&field::UNLIT) {
        let shown = [
            field::BASE_COLOR,
            field::BASE_COLOR_TEXTURE,
            field::BASE_COLOR_UV,
            field::ALPHA_MODE,
            field::ALPHA_CUTOFF,
            field::DOUBLE_SIDED,
        ];
        fields.extend(Kind::Material.spec().fields.iter().filter(|field| !shown.contains(field)).cloned());
    }
    // It converts specular-glossiness to its own model.
    if let Some(converted) = specular_glossiness::fields(old) {
        let is_mapped = new.has(&field::METALLIC_ROUGHNESS_TEXTURE);
        if has_color(&converted)
            && (is_mapped || same_numbers(&converted.value(&field::ROUGHNESS), &new.value(&field::ROUGHNESS)))
        {
            fields.extend(specular_glossiness::FIELDS.iter().chain(&carried::FIELDS).cloned());
            fields.extend([
                field::BASE_COLOR_UV,
                field::METALLIC_ROUGHNESS_TEXTURE,
                field::METALLIC_ROUGHNESS_UV,
            ]);
        }
    }
    fields
}

/// Its cameras take their shape from the render settings, and always have a far plane.
fn camera(old: &Object, new: &Object) -> Vec<Field> {
    let size =
        |camera: &Object| Value::from(camera.value(&field::HALF_SIZE).as_floats().map(|[x, y]| x.max(y)));
    let mut fields = vec![field::ASPECT_RATIO];
    if !old.has(&field::FAR) {
        fields.push(field::FAR);
    }
    if same_numbers(&size(old), &size(new)) {
        fields.push(field::HALF_SIZE);
    }
    fields
}

/// Whether Blender may have made `new` of `old`, by numbering it or cutting it short.
fn is_renumbered(old: &str, new: &str) -> bool {
    let is_cut = old.len() > NAME_LIMIT && old.starts_with(new);
    stem(old) == stem(new)
        && (is_cut || new.rsplit_once('.').is_some_and(|(_, suffix)| suffix.parse::<u32>().is_ok()))
}

fn with_old_extras(old: &Object, new: &Object) -> Object {
    let (mut before, mut extras) = (old.entries(&field::EXTRAS), new.entries(&field::EXTRAS));
    if before == extras {
        return new.clone();
    }
    // It names morph targets that have no name.
    let is_made_up = |names: &Value| {
        let names = names.as_list().unwrap_or_default();
        names.iter().all(|name| name.as_str().is_some_and(|name| name.starts_with("target_")))
    };
    extras.retain(|(key, value)| &**key != "targetNames" || !is_made_up(value));
    let after = Value::map(extras.clone());
    // It never exports the property in which old versions kept their own settings.
    let is_dropped = |key: &str| key.len() > NAME_LIMIT || key == "glTF2ExportSettings";
    before.retain(|(key, value)| is_dropped(key) || same_custom_property(value, after.get(key)));
    extras.extend(before);
    new.without(&[field::EXTRAS])
        .overlaid(&extras.into_iter().map(|(key, value)| (field::EXTRAS.entry(key), value)).collect())
}

fn with_old_components(old: &Object, new: Object) -> Object {
    let before = old.entries(&field::COMPONENTS);
    // All of a node's components are one custom property, which becomes text if any part cannot be held.
    let is_lost = !new.has(&field::COMPONENTS) && before.iter().any(|(_, value)| !is_storable(value));
    let kept = before.into_iter().map(|(key, value)| (field::COMPONENTS.entry(key), value));
    let kept = kept.filter(|(key, value)| is_lost || same_custom_property(value, new.get(key).as_ref()));
    new.overlaid(&kept.collect())
}

/// Whether a custom property can hold the value: not null, an integer past 32 bits or a mixed list.
fn is_storable(value: &Value) -> bool {
    match value {
        Value::Null | Value::Decimal(_) => false,
        Value::Int(number) => i32::try_from(*number).is_ok(),
        Value::List(items) => items
            .iter()
            .all(|item| is_storable(item) && item.as_f64().is_some() == items[0].as_f64().is_some()),
        Value::Map(entries) => entries.iter().all(|(key, item)| key.len() <= NAME_LIMIT && is_storable(item)),
        _ => true,
    }
}

/// Whether `new` is what becomes of `old` as a custom property. What one cannot hold is rounded,
/// dropped or kept as its Python text.
fn same_custom_property(old: &Value, new: Option<&Value>) -> bool {
    match (old, new) {
        (Value::Map(entries), Some(new @ Value::Map(others))) => {
            entries.iter().all(|(key, item)| same_custom_property(item, new.get(key)))
                && others.iter().all(|(key, _)| old.get(key).is_some())
        }
        (Value::List(items), Some(Value::List(others))) => {
            items.len() == others.len()
                && items.iter().zip(&**others).all(|(item, other)| same_custom_property(item, Some(other)))
        }
        (Value::Bool(flag), Some(Value::Int(number))) => i64::from(*flag) == *number,
        (_, Some(new)) if old == new || old.as_f64().is_some() && old.as_f64() == new.as_f64() => true,
        (_, None | Some(Value::Text(_))) => !is_storable(old),
        _ => false,
    }
}
