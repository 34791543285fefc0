//! One node, with its light, camera, components and material overrides.

use setdress_model::{Id, Kind, Object, Value, field, schema};
use setdress_pack::{Camera, Gameplay, Light, LightShape, Node, Projection, SlotOverride, Transform};
use setdress_world::SizedShape;

use super::gameplay;
use crate::assets::{Asset, AssetRequest, MaterialUse, ShapeUse, SkinUse, Tangents};
use crate::reader::{LevelReader, numbers, pack_id};

/// Cooks a resolved node, and adds what it asks of the assets to `needs`.
pub(super) fn cook(id: Id, object: &Object, reader: &mut LevelReader, needs: &mut Vec<AssetRequest>) -> Node {
    let mut target = |field, kind| object.id(&field).and_then(|id| Some((id, reader.get(id, kind)?)));
    let (mesh, skin) = (target(field::MESH, Kind::Mesh), target(field::SKIN, Kind::Skin));
    let setdress_model::Transform { translation, rotation, scale } = setdress_model::Transform::of(object);
    let mut node = Node {
        id: pack_id(id),
        name: object.name().to_owned(),
        order: object.value(&field::ORDER).as_str().unwrap_or_default().to_owned(),
        transform: Transform { translation, rotation, scale },
        light: target(field::LIGHT, Kind::Light).map(|(_, it)| Box::new(light(it))),
        camera: target(field::CAMERA, Kind::Camera).map(|(_, it)| Box::new(camera(it))),
        parent: object.id(&field::PARENT).filter(|_| !reader.is_lifted(id)).map(pack_id),
        hidden: !object.flag(&field::VISIBLE),
        weights: numbers(&object.value(&field::WEIGHTS)),
        extras: object.json(&field::EXTRAS),
        ..Node::default()
    };
    let shape = SizedShape::of(object);
    if let Some((skin, _)) = skin.filter(|_| shape.is_none()) {
        let skin = SkinUse::of(skin, object, reader);
        node.skin = Some(skin.id());
        needs.push(AssetRequest::Asset(Asset::Skin(skin)));
    }
    if let Some(shape) = shape {
        draw_shape(&mut node, shape, object, reader, needs);
    } else if let Some(mesh) = mesh {
        node.mesh = Some(pack_id(mesh.0));
        needs.push(AssetRequest::Asset(Asset::Mesh(mesh.0)));
        if object.has(&field::MATERIALS) || object.has(&field::PARAMETERS) {
            node.materials = slot_overrides(object, mesh, reader, needs);
        }
    }
    if let Some(table) = object.get(&field::INSTANCES).and_then(|it| it.as_blob()).map(Asset::Instances) {
        node.instances = Some(table.key().id);
        needs.push(AssetRequest::Asset(table));
    }
    if [field::COMPONENTS, field::COLLIDER, field::MARKER].iter().any(|field| object.has(field)) {
        let gameplay = gameplay::cook(object, node.mesh, reader, needs);
        node.components = Some(with_gameplay(components(object, reader), &gameplay).to_string());
    }
    node
}

/// Equal shapes share one mesh, so the material is always the node's.
fn draw_shape(
    node: &mut Node,
    shape: SizedShape,
    object: &Object,
    reader: &mut LevelReader,
    needs: &mut Vec<AssetRequest>,
) {
    let (material, mut parameters) = reader.slot_material(&object.without(&[field::MESH]), 0);
    if material.is_none() {
        parameters = SizedShape::default_material().with(field::NAME, "Grid").overlaid(&parameters);
    }
    let mesh =
        Asset::Shape(ShapeUse { shape, tangent_uv_set: reader.normal_map_uv_set(material, &parameters) });
    let material = MaterialUse { material, parameters };
    node.mesh = Some(mesh.key().id);
    node.materials = vec![SlotOverride { slot: 0, material: material.id() }];
    needs.extend([mesh, Asset::Material(material)].map(AssetRequest::Asset));
}

/// Only a file from elsewhere can bring a component whose name starts with `$`, which is left out.
fn with_gameplay(components: Option<Value>, gameplay: &Gameplay) -> Value {
    let text = serde_json::to_string(gameplay).expect("it has a JSON form");
    let (built_in, own) = (text.parse().unwrap_or(Value::Null), Value::from(components));
    let own = own.as_map().unwrap_or_default().iter().filter(|(name, _)| !name.starts_with('$'));
    Value::map(own.chain(built_in.as_map().unwrap_or_default()).cloned())
}

/// The slots in which the node names another material, or lays parameters over one.
fn slot_overrides(
    node: &Object,
    (mesh_id, mesh): (Id, &Object),
    reader: &mut LevelReader,
    needs: &mut Vec<AssetRequest>,
) -> Vec<SlotOverride> {
    let slot_count = mesh.value(&field::GEOMETRY).as_list().map_or(0, <[_]>::len);
    let mut slots: Vec<usize> = if node.has(&field::PARAMETERS) {
        (0..slot_count).collect()
    } else {
        node.entries(&field::MATERIALS).iter().filter_map(|(key, _)| schema::slot(key)).collect()
    };
    slots.retain(|&slot| slot < slot_count);
    slots.sort_unstable();
    let mut overrides = Vec::new();
    for slot in slots {
        let (material, parameters) = reader.slot_material(node, slot);
        let is_own = material.is_some() && material == node.id(&field::MATERIALS.entry(slot));
        if !is_own && parameters.is_empty() {
            continue;
        }
        if let Some(uv_set) = reader.normal_map_uv_set(material, &parameters) {
            needs.push(AssetRequest::Tangents(Tangents { mesh: mesh_id, slot, uv_set }));
        }
        let material = MaterialUse { material, parameters };
        overrides.push(SlotOverride { slot: slot as u32, material: material.id() });
        needs.push(AssetRequest::Asset(Asset::Material(material)));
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
        (key.clone(), merged(defaults.get(key).unwrap_or(&Value::Null), value, depth - 1))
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
