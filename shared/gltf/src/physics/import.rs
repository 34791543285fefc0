//! Moves what a node's fields can express of its collider out of what it carries.

use foldhash::HashSet;
use glam::DAffine3;
use setdress_import::tolerance::{same_pose, same_position, stem};
use setdress_model::{BlobHash, Field, Id, Kind, Object, Transform, Value, field};
use setdress_world::COLLIDER_FIELDS;

use super::{COLLISION_MESH, EXTENSION, OFFSET_NODE, Piece, ROLES, drawn_below};
use crate::carried::entries::{ListEntry, SHAPES};
use crate::carried::{FIELDS, note};
use crate::rewrite::Rewrite;

pub fn import(file: &mut Rewrite) {
    let nodes = file.nodes(|node| {
        node.has(&field::GLTF_LINKS) || node.has(&field::GLTF_BLOBS) || node.name().starts_with("Collider (")
    });
    if nodes.is_empty() {
        return;
    }
    // A shape that an animation or a graph changes has to stay in its list.
    let drivers = file.level.of_kind(Kind::Animation).into_iter().map(|(id, _)| id).chain([Id::LEVEL]);
    let driven: HashSet<BlobHash> =
        drivers.filter_map(|id| file.level.object(id)).flat_map(Object::blobs).collect();
    for (id, node) in &nodes {
        if let Some(node) = ROLES.iter().find_map(|role| with_own_collider(file, (*id, node), role, &driven))
        {
            file.replace(*id, &node);
        }
    }
    for (id, node) in &nodes {
        match stem(node.name()) {
            OFFSET_NODE => _ = join_parent(file, *id),
            COLLISION_MESH => remove_holder(file, *id),
            _ => {}
        }
    }
    let meshes = file.level.of_kind(Kind::Mesh).into_iter();
    let joined: Vec<Id> =
        meshes.filter(|(_, it)| stem(it.name()) == COLLISION_MESH).map(|(id, _)| id).collect();
    for id in joined {
        file.remove_if_unused(id);
    }
}

fn has_only(json: &Value, keys: &[&str]) -> bool {
    json.as_map().is_some_and(|members| members.iter().all(|(key, _)| keys.contains(&&**key)))
}

fn with_own_collider(
    file: &Rewrite,
    (id, node): (Id, &Object),
    role: &str,
    driven: &HashSet<BlobHash>,
) -> Option<Object> {
    let mut carried = Piece::of(node);
    let geometry = carried.take(&["extensions", EXTENSION, role, "geometry"])?;
    if !has_only(&geometry.json, &["shape", "node", "mesh", "convexHull"]) {
        return None;
    }
    let mut fields = match geometry.targets.0.get("/shape").and_then(Value::as_blob) {
        Some(blob) if driven.contains(&blob) => return None,
        Some(blob) => shape(&ListEntry::decode(file.blobs.get(&blob)?).ok()?)?,
        None => triangles(file, (id, node), &geometry)?,
    };
    fields.push((field::TRIGGER, (role == "trigger").then_some(true).into()));
    Some(carried.carried_by(node).overlaid(&Object::fitted(fields).ok()?))
}

/// The defaults are the extension's.
fn shape(ListEntry { list, json, .. }: &ListEntry) -> Option<Vec<(Field, Value)>> {
    let name = json
        .get("type")?
        .as_str()
        .filter(|name| *list == SHAPES && has_only(json, &["type", "name", name]))?;
    let measures = json.get(name).cloned().unwrap_or_else(|| Value::Map([].into()));
    let number = |key, default| measures.get(key).map_or(Some(default), Value::as_f32);
    let mut fields = match name {
        "box" if has_only(&measures, &["size"]) => {
            vec![(field::COLLIDER_SIZE, measures.get("size").cloned().into())]
        }
        "sphere" if has_only(&measures, &["radius"]) => {
            vec![(field::COLLIDER_RADIUS, number("radius", 0.5)?.into())]
        }
        "capsule" if has_only(&measures, &["height", "radiusBottom", "radiusTop"]) => {
            let radius =
                number("radiusTop", 0.25).filter(|top| Some(*top) == number("radiusBottom", 0.25))?;
            let height = number("height", 0.5)? + 2.0 * radius;
            vec![(field::COLLIDER_RADIUS, radius.into()), (field::COLLIDER_HEIGHT, height.into())]
        }
        _ => return None,
    };
    fields.push((field::COLLIDER, name.into()));
    Some(fields)
}

fn triangles(file: &Rewrite, (id, node): (Id, &Object), geometry: &Piece) -> Option<Vec<(Field, Value)>> {
    let target =
        |pointer: &str| geometry.targets.0.get(pointer)?.as_id().filter(|it| file.level.is_live(*it));
    let own = file.follow(node, &field::MESH);
    let mesh = match (target("/node"), target("/mesh")) {
        (Some(holder), _) if holder == id && own.is_none() => None,
        (_, Some(mesh)) => Some(mesh),
        (Some(holder), None) => {
            let object = file.level.own_fields(holder);
            let matrix = Transform::of(&object).matrix();
            let is_in_place =
                same_pose(&DAffine3::IDENTITY, &matrix) && same_position(&DAffine3::IDENTITY, &matrix);
            let is_rigid = !object.has(&field::SKIN) && !object.has(&field::WEIGHTS);
            let is_one_mesh = drawn_below(&file.level, holder).next().is_none();
            Some(
                file.follow(&object, &field::MESH)
                    .filter(|_| (holder == id || is_in_place) && is_rigid && is_one_mesh)?,
            )
        }
        (None, None) => return None,
    };
    let is_convex = geometry.json.get("convexHull") == Some(&Value::Bool(true));
    Some(vec![
        (field::COLLIDER, if is_convex { "convex" } else { "mesh" }.into()),
        (field::COLLIDER_MESH, mesh.filter(|_| mesh != own).into()),
    ])
}

/// Gives an offset node's collider back to its parent, unless the node has become more than that. An editor that
/// knows no physics leaves the node with nothing at all.
fn join_parent(file: &mut Rewrite, id: Id) -> Option<()> {
    let (node, parent) = (file.level.own_fields(id), file.level.parent(id)?);
    let above = file
        .level
        .get(parent)
        .filter(|it| it.kind() == Some(Kind::Node) && !it.has(&field::COLLIDER))?
        .clone();
    let (mut rest, mut carried) = (Piece::of(&node), Piece::of(&above));
    let keys = ["extensions", EXTENSION, ROLES[usize::from(node.flag(&field::TRIGGER))]];
    let mut joined = above.clone();
    if node.has(&field::COLLIDER) {
        let is_volume = matches!(node.text(&field::COLLIDER), Some("box" | "sphere" | "capsule"));
        if !is_volume || carried.take(&keys).is_some() {
            return None;
        }
        if let Some(settings) = rest.take(&keys) {
            carried.put(&keys, settings);
        }
        let own = node.only(&COLLIDER_FIELDS).with(field::COLLIDER_OFFSET, node.value(&field::TRANSLATION));
        joined = carried.carried_by(&above).overlaid(&own);
    }
    let is_upright = same_pose(&DAffine3::IDENTITY, &Transform::of(&node).matrix());
    let is_bare = rest.json == Value::Null && has_nothing_but(&node.without(&FIELDS), &COLLIDER_FIELDS);
    if is_upright && is_bare && file.remove_if_unused(id) {
        file.replace(parent, &joined);
    }
    Some(())
}

/// Removes a node that only held a collider's mesh, and the scene of unlisted nodes with the last of them.
fn remove_holder(file: &mut Rewrite, id: Id) {
    let (node, parent) = (file.level.own_fields(id), file.level.parent(id));
    if has_nothing_but(&node, &[field::MESH])
        && file.remove_if_unused(id)
        && let Some(scene) = parent
        && file.level.own_fields(scene).value(&field::GLTF).get(note::UNLISTED).is_some()
    {
        file.remove_if_unused(scene);
    }
}

/// Beside its name and place.
fn has_nothing_but(node: &Object, fields: &[Field]) -> bool {
    use field::{KIND, NAME, ORDER, PARENT, ROTATION, SCALE, TRANSLATION};
    node.without(fields).without(&[KIND, NAME, PARENT, ORDER, TRANSLATION, ROTATION, SCALE]).is_empty()
}
