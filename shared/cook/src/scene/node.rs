//! One node, with its light, camera, components and material overrides.

use std::{mem, sync::LazyLock};

use setdress_model::{Id, Kind, Object, Value, field, schema};
use setdress_pack::{Camera, Light, LightShape, Node, Projection, SlotOverride, Transform};

use crate::assets::{Asset, MaterialUse, Need, SkinUse, Tangents};
use crate::reader::{LevelReader, numbers, pack_id};

static DEFAULT_ORDER: LazyLock<Value> = LazyLock::new(|| Object::default().value(&field::ORDER));

/// Cooks a resolved node into `node`, whose memory it uses again.
pub(super) fn cook(
    node: &mut Node,
    id: Id,
    object: &Object,
    reader: &mut LevelReader,
    needs: &mut Vec<Need>,
) {
    let texts = (mem::take(&mut node.name), mem::take(&mut node.order));
    *node = Node { id: pack_id(id), name: texts.0, order: texts.1, ..Node::default() };
    let (mut name, mut order, mut mesh, mut overrides) = (None, None, None, false);

    // One pass over the few fields that are set is several times quicker than asking for each one.
    for (field, value) in object.stored() {
        let mut target = |kind| value.as_id().and_then(|id| Some((id, reader.get(id, kind)?)));
        let Transform { translation, rotation, scale } = &mut node.transform;
        match field {
            field::NAME => name = value.as_str(),
            field::PARENT => node.parent = value.as_id().filter(|_| !reader.is_lifted(id)).map(pack_id),
            field::ORDER => order = value.as_str(),
            field::TRANSLATION => *translation = value.as_floats().unwrap_or(*translation),
            field::ROTATION => *rotation = value.as_floats().unwrap_or(*rotation),
            field::SCALE => *scale = value.as_floats().unwrap_or(*scale),
            field::MESH => mesh = target(Kind::Mesh),
            field::EXTRAS => node.extras = Some(value.to_json()),
            field::LIGHT => node.light = target(Kind::Light).map(|(_, it)| Box::new(light(it))),
            field::CAMERA => node.camera = target(Kind::Camera).map(|(_, it)| Box::new(camera(it))),
            field::VISIBLE => node.hidden = value.value() == false.into(),
            field::WEIGHTS => node.weights = numbers(&object.value(&field::WEIGHTS)),
            field::MATERIALS | field::PARAMETERS => overrides = true,
            field::COMPONENTS => node.components = components(object, reader).map(|all| all.to_string()),
            field::SKIN => {
                let skin = target(Kind::Skin).map(|(id, _)| id).map(|skin| SkinUse::of(skin, object, reader));
                node.skin = skin.as_ref().map(SkinUse::id);
                needs.extend(skin.map(|skin| Need::Asset(Asset::Skin(skin))));
            }
            _ => {}
        }
    }
    name.unwrap_or_default().clone_into(&mut node.name);
    order.or_else(|| DEFAULT_ORDER.as_str()).unwrap_or_default().clone_into(&mut node.order);
    if let Some(mesh) = mesh {
        node.mesh = Some(pack_id(mesh.0));
        needs.push(Need::Asset(Asset::Mesh(mesh.0)));
        if let Some(table) = object.get(&field::INSTANCES).and_then(|it| it.as_blob()).map(Asset::Instances) {
            node.instances = Some(table.key().id);
            needs.push(Need::Asset(table));
        }
        if overrides {
            node.materials = slot_overrides(object, mesh, reader, needs);
        }
    }
}

/// The slots in which the node names another material, or lays parameters over one.
fn slot_overrides(
    node: &Object,
    (mesh_id, mesh): (Id, &Object),
    reader: &mut LevelReader,
    needs: &mut Vec<Need>,
) -> Vec<SlotOverride> {
    let slot_count = mesh.value(&field::GEOMETRY).as_list().map_or(0, <[_]>::len);
    let has_parameters = node.has(&field::PARAMETERS);
    let mut slots: Vec<usize> = match has_parameters {
        true => (0..slot_count).collect(),
        false => node.entries(&field::MATERIALS).iter().filter_map(|(key, _)| schema::slot(key)).collect(),
    };
    slots.retain(|&slot| slot < slot_count);
    slots.sort_unstable();
    let mut overrides = Vec::new();
    for slot in slots {
        let parameters = if has_parameters { reader.parameters(node, slot) } else { Object::default() };
        let mut material_of = |object| reader.follow(object, &field::MATERIALS.entry(slot), Kind::Material);
        let own = material_of(node);
        if own.is_none() && parameters.is_empty() {
            continue;
        }
        let material = own.or_else(|| material_of(mesh)).map(|(id, _)| id);
        if let Some(uv_set) = reader.normal_map_uv_set(material, &parameters) {
            needs.push(Need::Tangents(Tangents { mesh: mesh_id, slot, uv_set }));
        }
        let material = MaterialUse { material, parameters };
        overrides.push(SlotOverride { slot: slot as u32, material: material.id() });
        needs.push(Need::Asset(Asset::Material(material)));
    }
    overrides
}

/// The node's components with their defaults filled in, since a game does not have the declarations.
fn components(node: &Object, reader: &mut LevelReader) -> Option<Value> {
    let (_, components) = node.nested().into_iter().find(|(name, _)| *name == field::COMPONENTS)?;
    let complete = components.as_map()?.iter().map(|(name, values)| {
        let properties = reader.component_type(name).unwrap_or_default().entries(&field::PROPERTIES);
        let defaults = properties.into_iter().filter_map(|(key, it)| Some((key, it.get("default")?.clone())));
        (name.clone(), merged(&Value::map(defaults), values, 2))
    });
    Some(Value::map(complete))
}

/// `values` over `defaults`, key by key for `depth` levels of maps.
fn merged(defaults: &Value, values: &Value, depth: usize) -> Value {
    let (Some(unset), Some(set), 1..) = (defaults.as_map(), values.as_map(), depth) else {
        return values.clone();
    };
    let set = set.iter().map(|(key, value)| {
        (
            key.clone(),
            defaults.get(key).map_or_else(|| value.clone(), |default| merged(default, value, depth - 1)),
        )
    });
    Value::map(unset.iter().cloned().chain(set))
}

fn light(light: &Object) -> Light {
    let shape = match light.text(&field::LIGHT_TYPE) {
        Some("directional") => LightShape::Directional,
        Some("spot") => LightShape::Spot {
            inner_angle: light.float(&field::INNER_CONE),
            outer_angle: light.float(&field::OUTER_CONE),
        },
        _ => LightShape::Point,
    };
    Light {
        name: light.name().to_owned(),
        shape,
        color: light.vector(&field::COLOR),
        intensity: light.float(&field::INTENSITY),
        range: light.value(&field::RANGE).as_f32(),
        casts_shadows: light.flag(&field::CASTS_SHADOWS),
        extras: light.json(&field::EXTRAS),
    }
}

fn camera(camera: &Object) -> Camera {
    let [half_width, half_height] = camera.vector(&field::HALF_SIZE);
    let projection = match camera.text(&field::PROJECTION) {
        Some("orthographic") => Projection::Orthographic { half_width, half_height },
        _ => Projection::Perspective {
            vertical_field_of_view: camera.float(&field::FIELD_OF_VIEW),
            aspect_ratio: camera.value(&field::ASPECT_RATIO).as_f32(),
        },
    };
    Camera {
        name: camera.name().to_owned(),
        projection,
        near: camera.float(&field::NEAR),
        far: camera.value(&field::FAR).as_f32(),
        extras: camera.json(&field::EXTRAS),
    }
}
